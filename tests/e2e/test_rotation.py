"""Recording without end: several files, a duration, a duty cycle and cgroups. Page faults make the counts exact."""
import contextlib
import json
import os
import platform
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from heap_support import sites
from recorder_support import LONG, needs_bursts, perf_script, record, recorder, started, subject, wait_until
from support import ROOT, build, hotfield, need, run

FAULTS = ("-e", "faults:u", "-c", "1")
PAGES, STEPS = 20, 6


def rotating():
    return build("rotating.c", flags=("-O2", "-g", "-pthread"))


def files():
    return sorted(Path().glob("perf.data.*"))


def rows(path, *options):
    events = json.loads(hotfield("report", "-i", path, "--format=json", "--no-children", *options).stdout)["events"]
    return [row for event in events for row in event["rows"]]


def touches(paths, names_all=True):
    """By thread name. Each file is read alone."""
    found = Counter()
    for path in paths:
        for row in rows(path, "-s", "comm,sym"):
            assert not names_all or (row["dso"] != "[unknown]" and row["comm"][0] != ":"), (path, row)
            found[row["comm"]] += row["samples"] if row["symbol"] == "touch" else 0
    return +found


def assert_all_touches(found, runs=1):
    """The first call may also fault for its code and its stack."""
    assert found["helper"] == runs * PAGES * STEPS
    assert 0 <= found["rotating"] - runs * 2 * PAGES * STEPS <= runs * (STEPS + 2)


@pytest.mark.parametrize("options, words", [(["--switch-output=signal"], ["switch"]),
                                            (["--switch-output=30ms", "-z"], []),
                                            (["--switch-output=20K", "-g"], [])])
def test_each_sample_is_in_one_file_that_stands_alone(options, words):
    said = record(*FAULTS, *options, "--label", "zone=eu", "--", rotating(), STEPS, *words).stderr
    assert len(files()) > 1 and sorted(os.listdir()) == [path.name for path in files()]
    assert re.findall(r"samples to (\S+)", said) == [path.name for path in files()]
    found = touches(files())
    assert_all_touches(found)
    addresses = Counter(tuple(line.split()) for path in files()
                        for line in perf_script("tid,time,ip,sym", "-G", "--ns", "-i", path).splitlines())
    assert set(addresses.values()) == {1} and len(addresses) == int(re.search(r"in all, (\d+)", said)[1])
    assert sum(line[-1] == "touch" for line in addresses) == found.total()
    assert {row["label:zone"] for path in files() for row in rows(path, "-s", "label:zone")} == {"eu"}


def test_a_later_file_unwinds_and_names_a_deleted_program():
    program = Path("program")
    program.write_bytes(rotating().read_bytes())
    program.chmod(0o700)
    record(*FAULTS, "--call-graph=dwarf", "--switch-output", "--", "./program", STEPS, "switch")
    program.unlink()
    stacks = [line for path in files()[1:]
              for line in hotfield("export", "--format=folded", "-i", path).stdout.splitlines() if ";touch " in line]
    assert stacks and all(re.search(";(main|help);touch_pages;touch ", line) for line in stacks)


def test_objects_outlive_files_and_allocations_are_counted_once():
    record(*FAULTS, "--heap", "--switch-output", "--", rotating(), STEPS, "switch")
    each = [sites("-i", path) for path in files()]
    assert sum(found.get("make_small_objects", {}).get("allocations", 0) for found in each) == 10 * STEPS
    pages = [found["make_pages"] for found in each if "make_pages" in found]
    assert len(pages) > 1 and {row["type"] for row in pages if row["samples"]} == {"struct page"}
    assert (sum(row["allocations"] for row in pages), sum(row["samples"] for row in pages)) == (3, 3 * PAGES * STEPS)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_a_later_file_has_the_names_of_jit_code():
    with recorder("-e", "faults:u", "-c", "1", "--switch-output", "--", build("stacks/toy_jit.c"), "dump", "wait",
                  stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGUSR2)
        wait_until(files)
        process.stdin.close()
        assert process.wait() == 0
    for dump in Path().glob("jit-*.dump"):
        dump.unlink()
    names = [{row["symbol"] for row in rows(path) if "[JIT]" in row["dso"]} for path in files()]
    assert names == [{"first"}, {"second"}]


def until_files(count, *arguments):
    with recorder(*arguments) as process:
        said = [next(line for line in process.stderr if "wrote" in line) for _ in range(count)]
        process.terminate()
        assert process.wait() == 0
        return said + [line for line in process.stderr if "wrote" in line]


@needs_bursts
def test_bursts_go_on_in_later_files():
    until_files(3, "-b", "--switch-output=8K", "--", subject(), "spin", LONG)
    assert "in_main" in hotfield("fdo", "--binary", subject(), "-i", files()[2], "-o", "-").stdout


def test_only_the_latest_of_its_own_files_stay():
    others = [Path("perf.data"), Path("perf.data.2001010100000000")]
    for path in others:
        path.write_text("kept")
    said = until_files(5, "--switch-output=20ms", "--switch-max-files=2", "--", "sleep", 1000)
    assert [path.name for path in files()[1:]] == [line.split()[-3] for line in said[-2:]]
    assert [path.read_text() for path in others] == ["kept", "kept"]


def test_the_folder_is_made_and_files_of_earlier_runs_are_named():
    options = ("--switch-output", "--switch-max-files=1", "-o", "new/folder/", "--", "true")
    assert "earlier runs" not in record(*options).stderr
    assert "earlier runs left: 1 of" in record(*options).stderr and len(os.listdir("new/folder")) == 2


def test_the_command_outlives_a_failure_to_write():
    script = "mv out moved; until test -e go; do sleep 0.02; done; touch finished"
    with recorder("--switch-output=20ms", "-o", "out/", "--", "sh", "-c", script) as process:
        assert any("the command runs on" in line for line in process.stderr)
        Path("go").touch()
        assert process.wait() == 1
    assert Path("finished").exists()


def test_a_file_has_no_name_until_it_is_whole():
    with recorder("--switch-output", "--", subject(), "spin", LONG) as process:
        wait_until(lambda: any(path.stat().st_size > 20000 for path in Path().iterdir()))
        assert files() == []
        process.send_signal(signal.SIGUSR2)
        wait_until(files)
        process.kill()
    assert len(files()) == 1 and rows(files()[0]) == rows(".")


def test_a_duration_ends_it_and_leaves_a_running_process_alone():
    with started(subject(), "serve") as server:
        record("-p", server.stdout.readline().strip(), "--duration=0.2")
        assert server.poll() is None
    assert rows("perf.data")


def test_a_duty_cycle_samples_only_in_its_windows_and_misses_no_mapping():
    """The shell calls exec between two windows."""
    until_files(4, "--duty-cycle=40ms/200ms", "--switch-output", "-c", 1000000, "--", "sh", "-c",
                f"until [ -e perf.data.2* ]; do sleep 0.01; done 2>/dev/null; exec {subject()} spin {LONG}")
    times = [float(line.split(":")[0]) for path in files() for line in perf_script("time", "-i", path).splitlines()]
    assert max(later - earlier for earlier, later in zip(times, times[1:])) > 0.01
    assert touches(files()) == {} and "in_main" in {row["symbol"] for path in files()[1:] for row in rows(path)}


@pytest.fixture
def cgroup(tmp_path):
    """The name of one that is the test's own, and its folder."""
    need("findmnt")
    roots = [run("findmnt", "-no", "TARGET", *kind, status=None).stdout.split()
             for kind in (["-t", "cgroup", "-O", "perf_event"], ["-t", "cgroup2"])]
    name = f"hotfield-test-{os.getpid()}"
    try:
        folder = Path((roots[0] + roots[1])[0], name)
        (folder / "inner").mkdir(parents=True)
    except (IndexError, OSError):
        pytest.skip("needs the right to make a cgroup")
    yield name, folder
    wait_until(lambda: not folder.exists() or not any(path.read_text() for path in folder.rglob("cgroup.procs")))
    for path in (folder / "inner", folder):
        with contextlib.suppress(FileNotFoundError):
            path.rmdir()


def test_a_cgroup_is_sampled_with_those_below_it_and_nothing_else(cgroup):
    name, folder = cgroup
    enter = f"echo $$ >{folder}/inner/cgroup.procs; exec {rotating()} {STEPS}"
    record(*FAULTS, "-G", f"{name}/inner,/{name}", "-G", folder, "--switch-output=50ms", "--", "sh", "-c",
           f"sh -c '{enter}' & {subject()} spin 10; {rotating()} 1; wait")
    assert_all_touches(touches(files(), names_all=False))  # Not the shell, between its move and its exec.
    assert {row["comm"] for row in rows(".", "-s", "comm") if row["comm"][0] != ":"} <= {"sh", "rotating", "helper"}


def test_the_example_unit_records(cgroup):
    unit = (ROOT / "examples" / "hotfield@.service").read_text().replace("\\\n", "")
    for specified, meant in (("system.slice/%i.service", cgroup[0]), ("%S/hotfield/%i/%H", "perf"), ("%i", "shop")):
        unit = unit.replace(specified, meant)
    hotfield(*re.search(r"ExecStart=hotfield (.*)", unit)[1].split(), "--duration=0.1")
    assert "# label : service=shop" in hotfield("report", "--header-only", "-i", *files()).stdout


def test_a_process_that_moves_in_gets_names_and_a_removed_cgroup_ends_it(cgroup):
    name, folder = cgroup
    with recorder("-G", name, "--switch-output=20K") as process:
        with started(subject(), "serve") as server:
            wait_until(os.listdir)
            (folder / "cgroup.procs").write_text(server.stdout.readline())
            wait_until(lambda: len(files()) > 1)
        (folder / "inner").rmdir()
        folder.rmdir()
        assert process.wait() == 0 and "was removed" in process.stderr.read()
    assert touches(files()) == {} and {"in_main", "in_thread"} & {row["symbol"] for row in rows(files()[0])}


@pytest.mark.parametrize("options, status, cause", [
    ("--switch-output=10", 2, "needs a unit"), ("--switch-output=5x", 2, "such as 100M"),
    ("--switch-output=0K", 2, "such as 100M"), ("--switch-max-files=3", 2, "needs --switch-output"),
    ("--switch-output -o -", 1, "pipe or a device"), ("--switch-output -o missing/app.data", 1, "No such file"),
    ("--duration=1ms", 2, "less than 20ms"), ("--duration=-1", 2, "length of time"),
    ("--duty-cycle=10s", 2, "two times"), ("--duty-cycle=1m/60s", 2, "not shorter"),
    ("-G hotfield-has-no-such-group", 1, "cgroup"), ("-G ,", 2, "empty"), ("-G a -p 999999999", 2, "give one")])
def test_what_makes_no_sense_is_refused_before_the_command_runs(options, status, cause):
    assert cause in record(*options.split(), "--", "touch", "ran", status=status).stderr
    assert os.listdir() == []
