"""Fields of arm64 programs, from recordings that name binaries on another machine."""
import shutil

import pytest

from decoded import functions_of
from perf_file import HARDWARE, Event, Recording
from support import build, hotfield, need

BUILDS = [
    ("aarch64-linux-gnu-gcc",),
    ("aarch64-linux-gnu-gcc", "-fPIC", "-shared", "-mbranch-protection=standard"),
    ("clang-19", "--target=aarch64-linux-gnu", "-fuse-ld=lld"),
]
FIELDS = {
    "by_index": "struct item +0x10 (price)",
    "by_page": "struct item +0x8 (weight)",
    "by_thread": "struct totals +0x8 (failures)",
    "by_own_thread": "struct totals +0x8 (failures)",
    "by_pair": "struct item +0x8 (weight)",
    "by_write_back": "struct item +0x8 (weight)",
    "by_two_ints": "struct point +0x8 (x)",
    "by_atomic": "struct totals +0x8 (failures)",
}


def last_data_access(function):
    return [insn.address for insn in function.insns() if insn.accesses and "[sp" not in insn.accesses][-1]


@pytest.mark.parametrize("is_precise", [True, False])
@pytest.mark.parametrize("command", BUILDS, ids=" ".join)
def test_fields_through_symfs(command, is_precise, tmp_path):
    need("aarch64-linux-gnu-gcc")
    binary = build("arm64_fields.c", compiler=command[0], flags=[*command[1:], "-O2", "-g", "-march=armv8.1-a"])
    recorded = shutil.copy(binary, tmp_path / "program")
    recording = Recording(Event("cycles:ppp", HARDWARE, precise=3) if is_precise else Event(), arch="aarch64")
    program = recording.load(recorded)
    for function in functions_of(binary):
        if function.name in FIELDS:
            offset = last_data_access(function) - function.insns()[0].address
            recording.sample(program.address(function.name) + offset + (0 if is_precise else 4), exact=is_precise)
    recording.write(tmp_path / "perf.data")
    copy = tmp_path / "root" / recorded.relative_to("/")
    copy.parent.mkdir(parents=True)
    recorded.rename(copy)

    table = hotfield("report", "--symfs", "root", "-s", "sym,typeoff", "-t", ";", "-q").stdout
    rows = [[cell.strip() for cell in line.split(";")] for line in table.splitlines() if ";" in line]
    assert {symbol.split()[-1]: field for _, symbol, field in rows} == FIELDS
    code = hotfield("annotate", "--symfs", "root", "-s", "by_atomic", "--code-with-type").stdout
    [line] = [line for line in code.splitlines() if "ldaddal" in line]
    assert line.split()[0] == "100.00" and line.endswith("# data-type: struct totals +0x8 (failures)")
