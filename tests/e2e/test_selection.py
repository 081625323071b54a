"""Choosing samples by time, task, CPU and type, on every command that reads them."""
import json
from pathlib import Path

import pytest
from advice_support import Run
from chromium import data_of
from known_profile import SAMPLES, known_recording, program
from perf_file import HARDWARE, Event, Recording
from reports import report, samples_by
from support import build, hotfield

SECOND = 10**9


@pytest.fixture(params=["recording", "saved"])
def phases(request):
    """Sample n, from 0 to 100, is at 5000 + n / 10 seconds: 50 in read_key, then 51 in write_key of process 2000."""
    made = Recording(Event(precise=2))
    loaded = made.load(program())
    made.fork(2000)
    for number in range(101):
        made.sample(loaded.address("read_key" if number < 50 else "write_key"), pid=1000 if number < 50 else 2000,
                    time=5000 * SECOND + number * SECOND // 10, cpu=number % 4, exact=True)
    path = made.write(Path("perf.data"))
    if request.param == "saved":
        hotfield("save", "-o", path := Path("app.hf"))
    return path


@pytest.mark.parametrize("options, reads, writes", [
    ("--time=5001,5002", 11, 0), ("--time=5009.95,", 0, 1), ("--time=,5000.25", 3, 0), ("--time=5004.9", 1, 51),
    ("--time=5000,5000.1 5009,5010", 2, 11), ("--time=5001, 5002", 11, 0), ("--time=20%-45%", 25, 0),
    ("--time=20-45%", 25, 0), ("--time=10%/10", 0, 11), ("--time=10%", 10, 0), ("--time=10%/5,10%/6", 10, 10),
    ("--time=0%-50%, 50%-100%", 50, 51), ("-C0,2-3", 37, 39), ("--pid=2000", 0, 51), ("--tid=1000 2000", 50, 51),
])
def test_times_tasks_and_cpus(phases, options, reads, writes):
    found = samples_by(phases, "sym", "symbol", options=[options])
    assert (found.get("read_key", 0), found.get("write_key", 0)) == (reads, writes)


def test_shares_are_of_the_chosen_time_but_of_all_tasks(phases):
    assert report(phases, "sym", "--time=50%")["events"][0]["rows"][0]["percent"] == 100
    assert report(phases, "sym", "--pid=1000")["events"][0]["rows"][0]["percent"] == pytest.approx(100 * 50 / 101, 0.01)
    assert "no sample passes" in hotfield("report", "-i", phases, "--time=1,2").stderr


def test_time_as_a_key_keeps_its_order(phases):
    rows = report(phases, "time,sym", "--time-quantum=4s")["events"][0]["rows"]
    assert [(row["time_ns"] // SECOND, row["symbol"], row["samples"]) for row in rows] == [
        (5000, "read_key", 40), (5004, "write_key", 30), (5004, "read_key", 10), (5008, "write_key", 21)]
    assert "5000.100000" in hotfield("report", "-i", phases, "-s", "time").stdout


@pytest.mark.parametrize("option", ["--time=soon", "--time=2,1", "--time=120%", "--time=45%-20%", "--time=",
                                    "--time=10%,5", "--pid=redis", "--pid=", "--tid=-1", "-Cx", "--time-quantum=0"])
def test_a_filter_that_makes_no_sense_is_refused(option):
    known_recording()
    assert hotfield("report", option, status=2).stderr.startswith("hotfield: error: --")


def test_a_filter_needs_what_it_asks_about():
    made = Recording(Event(fields={"ip", "tid"}, timed=False))
    made.sample(0x1000)
    made.write(Path("perf.data"))
    assert "have no time" in hotfield("report", "--time=10%", status=1).stderr
    assert "name no CPU" in hotfield("script", "-C0", status=1).stderr


@pytest.mark.parametrize("option", ["--tid=1001", "-C1"])
def test_every_command_takes_them(option):
    known_recording()
    assert len(hotfield("script", option).stdout.splitlines()) == 18
    assert hotfield("export", "--format=folded", option).stdout == "writer;set_dirty 8\nwriter;write_key 10\n"
    assert sum(json.loads(row)["samples"] for row in hotfield("export", "--format=jsonl", option).stdout.splitlines()) \
        == 18
    assert "(18 samples)" in hotfield("annotate", "--data-type", option).stdout
    assert "read_key" not in hotfield("annotate", option).stdout
    assert "read_key" not in data_of(hotfield("report", "--html=-", option).stdout)
    assert json.loads(hotfield("advise", "--format=json", option).stdout)["types"][0]["samples"] == 18
    total = json.loads(hotfield("diff", "perf.data", "perf.data", "--format=json", option).stdout)["events"][0]["total"]
    assert total["old_samples"] == 18


def test_sharing_and_advice_see_only_the_chosen_threads():
    made = Recording()
    loaded = made.load(build("sites.c"))
    for _ in range(10):
        for tid, label in (1, "store_count_done"), (2, "store_total_done"):
            made.sample(loaded.address(label), tid=tid, registers={"di": 0x7000_0000_1000})
    made.write(Path("perf.data"))
    assert [len(json.loads(hotfield("sharing", "--format=json", tids).stdout)["findings"])
            for tids in ("--tid=1,2", "--tid=1")] == [1, 0]


def test_a_type_is_found_inside_others_too():
    known_recording()
    expected = {name: SAMPLES[name] for name in ("read_previous", "read_next")}
    assert samples_by("perf.data", "sym", "symbol", options=["--types=link"]) == expected
    assert samples_by("perf.data", "sym", "symbol", options=["--data-type", "struct link"]) == expected
    assert len(hotfield("script", "--types=link").stdout.splitlines()) == 27
    (layout,) = json.loads(hotfield("annotate", "--data-type=link", "--format=json").stdout)["events"][0]["types"]
    assert {member["name"]: member["samples"] for member in layout["members"]} == {None: 27, "next": 7, "previous": 20}


def test_threads_and_builds_as_keys():
    known_recording()
    assert samples_by("perf.data", "tid", "tid", "comm") == {(1000, "reader"): 82, (1001, "writer"): 18}
    ((build_id, samples),) = samples_by("perf.data", "buildid", "build_id").items()
    assert samples == 100 and bytes.fromhex(build_id) in program().read_bytes()


@pytest.mark.parametrize("options", ["--html page --stats", "--html page --header-only", "--stats --header-only",
                                     "--stats --time=10%", "--header-only --format=json"])
def test_options_that_exclude_each_other_are_refused(options):
    known_recording()
    assert "does not go with" in hotfield("report", *options.split(), status=2).stderr


def test_advice_leaves_helpers_out_and_joins_kinds_of_core():
    one = Run(build("advice/uses.c"))
    names = ["cpu_core/mem-loads-aux/", "cpu_core/mem-loads,ldlat=30/", "cpu_atom/mem-loads,ldlat=30/P", "cycles"]
    one.recording = Recording(*(Event(name, HARDWARE, precise=2) for name in names))
    one.loaded = one.recording.load(one.binary)
    for event, count in enumerate([900, 60, 50, 100]):
        one.recording.sample(one.loaded.address("count_bytes"), count, event=event, exact=True)
    for options, event, samples in ([], f"{names[1]} + {names[2]}", 110), (["-e", "cycles"], "cycles", 100), (
            ["-e", names[2]], names[2], 50), (["-e", "mem-loads"], f"{names[1]} + {names[2]}", 110):
        advice = json.loads(one.advise("--format=json", *options).stdout)
        assert (advice["event"], advice["samples"]) == (event, samples)
    assert "cycles" in one.advise("-e", "cycle", status=2).stderr
