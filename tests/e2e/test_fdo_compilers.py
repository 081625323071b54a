"""hotfield fdo on what particular compilers and linkers leave in a binary."""
import os
import re
import struct
from pathlib import Path

import pytest

from binary_support import instructions
from fdo_support import convert, read_profile
from perf_file import Recording
from support import PROGRAMS, build, hotfield, need, outside, run


def sample_every_instruction(binary, functions, count=1):
    recording = Recording()
    bias = recording.load(binary).bias
    for address in instructions(binary, *functions):
        recording.sample(bias + address, count)
    return recording.write(Path("perf.data"))


def built_as_by(producer, discriminators=()):
    """One function, with an instruction on its second line for each discriminator."""
    body = "".join(f".loc 1 3 0 discriminator {number}\\nnop\\n" for number in discriminators)
    Path("app.c").write_text(f'\nint main(void) {{\n__asm__ volatile("{body}");\n}}\n')
    code = run("gcc", "-O2", "-g", "-S", "app.c", "-o", "-").stdout
    Path("app.s").write_text(re.sub(r'"GNU C[^"]*"', f'"{producer}"', code))
    run("gcc", "app.s", "-o", "app")
    return Path("app").resolve()


@pytest.mark.parametrize("producer, options, version", [
    ("GNU C17 11.4.0 -O2", [], 1), ("GNU C++17 15.2.0", [], 2), ("GNU GIMPLE 16.1.0", [], 3),
    ("clang version 19.1.7", [], 2), ("GNU C23 16.1.0", ["--gcov_version=2"], 2),
])
def test_the_gcov_version_is_the_one_that_the_compiler_reads(producer, options, version):
    binary = built_as_by(producer)
    convert(binary, sample_every_instruction(binary, ["main"]), "--format=gcov", *options)
    assert struct.unpack_from("<4sI", Path("out").read_bytes()) == (b"adcg", version)


def test_copies_from_gcc_16_are_scaled_and_added_under_their_base():
    base, vector, scalar = 3, 4 << 8 | 1 << 15, 2 << 15
    binary = built_as_by("GNU C23 16.1.0", [base | vector, base | vector, base | scalar])
    convert(binary, sample_every_instruction(binary, ["main"], 100), "--format=gcov")
    assert struct.pack("<IIQ", 1 << 16 | base, 0, 4 * 100 + 100) in Path("out").read_bytes()


def test_other_releases_of_gcc_read_the_count_of_a_vector_loop():
    for compiler in str(outside("HOTFIELD_OTHER_GCCS")).split(os.pathsep):
        binary = build("fdo_vector.c", compiler=compiler, flags=("-O3", "-g"))
        hotfield("record", "-b", "-F", "1000", "--", binary)
        convert(binary, "perf.data", "--format=gcov")
        assert not run(compiler, "-O3", "-g", "-fauto-profile=out", "-fdump-ipa-afdo-details-blocks=dump", "-c",
                       PROGRAMS / "fdo_vector.c").stderr
        entry, body, *_ = map(int, re.findall(r"basic block \d+, loop depth \d+, count (\d+)",
                                              Path("dump").read_text().split("\nvoid add (")[-1]))
        # Each call makes 25 turns of the vector loop, which stand for 100 of the source's.
        assert body > 15 * entry > 0, compiler


@pytest.mark.parametrize("compiler, linker", [("clang", "lld"), ("gcc", "lld"), ("gcc", "gold"), ("clang", "mold")])
def test_folded_functions_keep_the_lines_of_their_name(compiler, linker):
    need(f"ld.{linker}")
    unfolded = ["-fno-ipa-icf"] if compiler == "gcc" else []
    binary = build("fdo_folded.c", compiler=compiler,
                   flags=("-O2", "-g", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all", *unfolded))
    recording = Recording()
    program = recording.load(binary)
    assert program.address("first") == program.address("second")
    recording.sample(program.address("first"))
    convert(binary, recording.write(Path("perf.data")))
    [(name, counts)] = read_profile().items()
    assert counts.body == {{"first": "2", "second": "3"}[name]: 1}


def test_a_call_without_a_probe_gets_a_profile_of_its_own():
    binary = build("fdo_coroutine.cc", compiler="clang++-19",
                   flags=("-std=c++20", "-O2", "-g", "-fpseudo-probe-for-profiling"))
    convert(binary, sample_every_instruction(binary, ["_Z7foreverv.resume"]))
    assert not re.search(r"^ +0: \D", Path("out").read_text(), re.M)
    assert any("await_suspend_wrapper" in name and counts.total for name, counts in read_profile().items())
