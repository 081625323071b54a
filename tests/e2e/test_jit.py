"""The code of JIT compilers: jitdump files and perf maps, in recordings and beside them."""
import os
import platform
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from binary_support import report, save
from perf_file import PID, Recording
from permissions import need_permission_for
from reports import samples_by
from stack_support import names, stacks_of
from support import HOTFIELD, build, hotfield, need, run

TEXT = 0x7f0000000000
FAULTS = ("-e", "page-faults:u", "-c", "1")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def toy():
    return build("stacks/toy_jit.c")


def load(address, name, when, number=0, size=64):
    body = struct.pack("<6Q", when, 0, address, address, size, number) + name.encode() + b"\0" + bytes([0x90] * size)
    return struct.pack("<II", 0, 8 + len(body)) + body


def move(address, when, number, size=64):
    return struct.pack("<II7Q", 1, 64, when, 0, address, 0, address, size, number)


def record_dump(records, samples, is_monotonic=True):
    """`samples` are pairs of a time and an offset in the code."""
    dump = Path(f"jit-{PID}.dump").resolve()
    dump.write_bytes(struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, PID, 0, 0) + b"".join(records))
    recording = Recording()
    recording.events[0].clock = time.CLOCK_MONOTONIC if is_monotonic else None
    recording.mmap(dump, 0x1000, 0x1000, time=1)
    recording.mmap("//anon", TEXT, 0x1000, TEXT, time=2)
    recording.mmap("//anon", TEXT, 0x1000, TEXT, time=250)
    for when, offset in samples:
        recording.sample(TEXT + offset, time=when)
    save(recording)


def test_a_dump_names_the_code_that_was_there_at_the_time():
    record_dump([load(TEXT, "old", 100), load(TEXT + 32, "new", 200, 1), move(TEXT + 512, 300, 0),
                 load(TEXT + 512, "last", 400, 2)],
                [(50, 40), (150, 40), (210, 40), (260, 40), (260, 90), (260, 8), (350, 520), (450, 520)])
    found = hotfield("script", "-F", "ip,sym").stdout.split()[1::2]
    assert found == ["old", "old", "new", "new", "new", "old", "old", "last"]
    assert not report("sym")[1]


def test_no_file_is_suggested_for_the_types_of_its_code():
    record_dump([load(TEXT, "compiled", 100)], [(150, 8)])
    notices = report("type")[1]
    assert "has no type" in notices and "-s sym" in notices and "--symfs" not in notices


def test_without_a_common_clock_the_last_name_stands_with_a_warning():
    record_dump([load(TEXT, "old", 100), load(TEXT, "new", 200, 1)], [(150, 8)], is_monotonic=False)
    found, notices = report("sym")
    assert found == {"new"} and "-k mono" in notices


@pytest.mark.parametrize("ending, complaint", [(load(TEXT + 64, "cut", 5)[:-9], ""), (bytes(64), ""),
                                               (struct.pack("<IIQ", 0, 24, 0) + bytes(8), "is damaged")])
def test_a_dump_is_read_up_to_its_damage(ending, complaint):
    record_dump([load(TEXT, "whole", 3), ending], [(9, 8)])
    found, notices = report("sym")
    assert found == {"whole"} and complaint in notices and bool(notices) == bool(complaint)
    os.remove(f"jit-{PID}.dump")
    assert ".dump was not found" in report("sym")[1]


@on_x86
@pytest.mark.parametrize("options", [("-k", "mono"), ("-k", "CLOCK_MONOTONIC", "-z")])
def test_the_recording_keeps_the_dump_and_stacks_pass_through_its_code(options):
    hotfield("record", *FAULTS, "-m", "4M", "--call-graph", "dwarf,1024", "-N", *options, "--", toy(), "dump")
    next(Path().glob("jit-*.dump")).unlink()
    stacks = Counter(tuple(names(stack)[:3]) for stack in stacks_of("perf.data") if "perf-" in stack[0].binary)
    assert stacks == {("first", "run", "main"): 32, ("second", "run", "main"): 32}


@on_x86
def test_perf_reads_a_pipe_that_holds_a_dump_and_can_inject_a_file():
    need("perf")
    Path("pipe").write_bytes(hotfield("record", *FAULTS, "-o", "-", "--", toy(), "dump", text=False).stdout)
    with open("pipe") as pipe:
        assert "toy_jit" in run("perf", "script", "-i", "-", "-F", "comm", stdin=pipe).stdout
    hotfield("record", *FAULTS, "-k", "1", "--", toy(), "dump")
    run("perf", "inject", "--jit", "-i", "perf.data", "-o", "injected", env={**os.environ, "HOME": os.getcwd()})
    assert samples_by("injected", "sym", "symbol")["second"] == 32


@on_x86
def test_the_map_of_a_container_outlives_it(tmp_path):
    contain = ("unshare", "-rpfm", "sh", "-c", 'exec 3<"$0" && mount -t tmpfs none /tmp && exec "$@"')
    if run(*contain, "/dev/null", "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    command = [str(word) for word in (HOTFIELD, "record", *FAULTS, "--", *contain, toy(), "/dev/fd/3", "map", "wait")]
    need_permission_for(command)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        while recorder.poll() is None and b"//anon" not in Path("perf.data").read_bytes():
            time.sleep(0.01)
        recorder.stdin.close()
    found, notices = report("sym", "--dsos", next(row for row in report("dso")[0] if "[JIT]" in row))
    assert found == {"first"} and not notices


def test_an_unknown_clock_is_refused():
    assert "clock" in hotfield("record", "-k", "sundial", "--", "true", status=2).stderr
