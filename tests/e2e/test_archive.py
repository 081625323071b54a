"""Taking builds to another machine, listing them, and pruning the cache of them."""
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from perf_file import PID, Recording
from recorder_support import record
from support import PROGRAMS, build, hotfield, need, run

FAULTS = ("-e", "faults:u", "-c", "1")
TEXT = 0x7f0000000000


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def unpack(*inputs, status=0):
    said = hotfield("archive", *inputs, status=status).stderr
    Path("store").mkdir(exist_ok=True)
    assert run("tar", "-xf", "builds.tar", "-C", "store").stderr == ""
    return said


def strip_to_debug_file():
    run("objcopy", "--only-keep-debug", "program", "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program")


def share_by_dwz():
    need("dwz")
    shutil.copy("program", "twin")
    run("dwz", "-m", "shared.debug", "program", "twin")


def make_package():
    need("dwp")
    run("dwp", "-e", "program")
    for unit in Path().glob("*.dwo"):
        unit.unlink()


@pytest.mark.parametrize("flags, finish", [
    (["-gz"], None), ([], strip_to_debug_file), (["-Wl,--build-id=none"], strip_to_debug_file),
    (["-gsplit-dwarf"], None), (["-gsplit-dwarf", "-gdwarf-4"], make_package), ([], share_by_dwz)])
def test_the_unpacked_archive_gives_the_same_report(flags, finish, monkeypatch):
    home = Path("long" * 30, ".hidden").resolve()
    home.mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.chdir(home)
        run("gcc", "-O2", "-g", "-pthread", *flags, PROGRAMS / "rotating.c", "-o", "program")
        if finish:
            finish()
    record(*FAULTS, "-N", "--call-graph=dwarf", "--", home / "program", 1)
    words = ["report", "-s", "typeoff,srcline,sym", "-d", "program"]
    expected = hotfield(*words).stdout
    assert "struct page +0 (number)" in expected
    unpack()
    shutil.rmtree(home)
    assert "struct page" not in hotfield(*words).stdout
    found = hotfield(*words, "--buildid-dir", "store")
    assert found.stdout == expected and "warning" not in found.stderr


def made_up(path, *binaries):
    """Each binary has a process, and all but the last have samples."""
    recording = Recording()
    for number, binary in enumerate(binaries):
        program = recording.load(binary, pid=PID + number, build_id=bytes.fromhex(build_id(binary)))
        if number < max(len(binaries) - 1, 1):
            recording.sample(program.address("main"), count=3, pid=PID + number)
    return recording.write(Path(path))


def programs():
    return [Path(shutil.copy(build(name), ".")).resolve() for name in ("ring_walk.c", "tuned.c", "views.c")]


def test_each_needed_build_is_listed_and_packed_once():
    first, second, idle = programs()
    inputs = [made_up("a.data", first, second, idle), made_up("b.data", first)]
    assert hotfield("buildid-list", *inputs).stdout == f"{build_id(first)} {first}\n{build_id(second)} {second}\n"
    assert json.loads(hotfield("buildid-list", "--format=json", *inputs).stdout)["builds"][0] == {
        "build_id": build_id(first), "path": str(first), "samples": 6}
    unpack(*inputs)
    assert run("tar", "-tf", "builds.tar").stdout.count("/elf\n") == 2
    assert {line.split()[0] for line in hotfield("buildid-cache", "--buildid-dir", "store").stdout.splitlines()} == {
        build_id(first), build_id(second)}
    second.unlink()
    assert f"{second} has samples, and is not in the archive" in unpack(*inputs, status=3)


def test_perf_reads_the_store():
    need("perf")
    program = programs()[0]
    unpack(made_up("perf.data", program))
    program.unlink()
    assert run("perf", "--buildid-dir", Path("store").resolve(), "script", "-F", "ip,sym").stdout.count(" main") == 3


def test_a_recorded_path_cannot_lead_out_of_the_store():
    program = programs()[0]
    Path("inner").mkdir()
    unpack(made_up("perf.data", f"/../..{program.parent}/inner/../{program.name}"))
    assert not re.search(r"(?m)^/|(^|/)\.\./", run("tar", "-tf", "builds.tar").stdout)
    program.unlink()
    assert "main" in hotfield("report", "--buildid-dir", "store").stdout


def test_a_jit_map_that_the_recording_lacks_is_packed():
    Path("root/tmp").mkdir(parents=True)
    Path(f"root/tmp/perf-{PID}.map").write_text(f"{TEXT:x} 40 compiled_loop\n")
    recording = Recording()
    recording.mmap("//anon", TEXT, 0x1000, TEXT)
    recording.sample(TEXT + 8)
    recording.write(Path("perf.data"))
    unpack("--symfs", "root")
    assert "compiled_loop" in hotfield("report", "--buildid-dir", "store").stdout


def test_a_failed_archive_leaves_files_as_they_were():
    made_up("perf.data", programs()[0])
    Path("builds.tar").write_text("earlier")
    hotfield("archive", "-i", "missing.data", status=1)
    assert "recording" in hotfield("archive", "-o", "perf.data", status=2).stderr
    assert "plain tar" in hotfield("archive", "-o", "builds.tar.gz", status=2).stderr
    assert Path("builds.tar").read_text() == "earlier"


@pytest.fixture
def cache():
    """Three builds, last used 1, 10 and 100 days ago, among files that are not the cache's."""
    made = programs()
    unpack(*(made_up(f"{program.name}.data", program) for program in made))
    strays = [Path(f"store{made[2]}/{build_id(made[2])}/notes"), Path("store/abcdef/elf"),
              Path("store/.build-id/x.debug")]
    for stray in strays:
        stray.parent.mkdir(exist_ok=True)
        stray.write_text("kept")
    for program, days in zip(made, (1, 10, 100)):
        os.utime(f"store{program}/{build_id(program)}", (0, time.time() - days * 86400))
    yield made
    assert [stray.read_text() for stray in strays] == ["kept"] * 3


def cached(*options, **how):
    said = hotfield("buildid-cache", "--buildid-dir", "store", *options, **how).stdout
    return [Path(line.split()[1]).name for line in said.splitlines()]


@pytest.mark.parametrize("options, removed", [
    ("--older-than=5d", ["views", "tuned"]), ("--older-than=5d --keep views.data", ["tuned"]),
    ("--purge ring_walk", ["ring_walk"]), ("--max-size=1G", []), ("--max-size=1K", ["views", "tuned", "ring_walk"])])
def test_pruning_removes_only_what_was_asked(cache, options, removed):
    everything = ["views", "tuned", "ring_walk"]
    assert cached("--dry-run", *options.split()) == removed and cached() == everything
    assert cached(*options.split()) == removed
    assert cached() == [name for name in everything if name not in removed]


def test_a_size_limit_takes_the_least_lately_used(cache):
    assert cached(f"--max-size={sum(program.stat().st_size for program in cache) - 1}B") == ["views"]


def test_nothing_is_pruned_in_doubt(cache):
    Path("empty.data").touch()
    for options, status in (("--older-than=30", 2), ("--max-size=5", 2), ("--max-size=1K --keep missing.data", 1),
                            ("--max-size=1K --keep views.data --keep empty.data", 1)):
        cached(*options.split(), status=status)
    assert len(cached()) == 3


def test_recording_a_build_again_makes_it_recent():
    program = build("rotating.c", flags=("-O2", "-g", "-pthread"))
    record(*FAULTS, "--buildid-dir", "store", "--", program, 1)
    for folder in Path("store").rglob("*"):
        os.utime(folder, (0, 1))
    assert "rotating" in cached("--older-than=1d", "--dry-run")
    record(*FAULTS, "--buildid-dir", "store", "--", program, 1)
    assert "rotating" not in cached("--older-than=1d")
