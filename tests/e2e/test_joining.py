"""From samples to sites: skid, exact offsets, and several recordings as one."""
import pytest
from perf_file import HARDWARE, Event, Recording
from reports import report, samples_by
from support import build, hotfield

SHELF = 0x7000_0000_1000


def start(*events):
    recording = Recording(*events)
    return recording, recording.load(build("sites.c"), comm="sites")


def by_field(recording, tmp_path, *options):
    return samples_by(recording.write(tmp_path / "data"), "typeoff", "field", options=options)


@pytest.mark.parametrize("event, exact, options, field", [
    (Event(), False, [], "count"),
    (Event("cpu-clock:ppp", precise=3), False, [], "count"),
    (Event("cycles", HARDWARE), False, [], "count"),
    (Event("cycles:p", HARDWARE, precise=1), True, [], "total"),
    (Event("cycles:pp", HARDWARE, precise=2), True, [], "total"),
    (Event("cycles:pp", HARDWARE, precise=2), False, [], "count"),
    (Event("page-faults", config=2), False, [], "total"),
    (Event(), False, ["--keep-skid"], "total"),
])
def test_only_imprecise_samples_move_back(tmp_path, event, exact, options, field):
    recording, program = start(event)
    recording.sample(program.address("load_total"), exact=exact)
    assert by_field(recording, tmp_path, *options) == {field: 1}


def test_registers_choose_the_element(tmp_path):
    recording, program = start()
    for index in (2, 2, 5):
        recording.sample(program.address("load_slot_done"), registers={"di": SHELF, "si": 16 * index})
    assert by_field(recording, tmp_path) == {"slots[2].value": 2, "slots[5].value": 1}


def test_without_registers_the_index_stays_open(tmp_path):
    recording, program = start()
    recording.sample(program.address("load_slot_done"))
    assert by_field(recording, tmp_path) == {"slots[].value": 1}


def test_recordings_merge_by_event_name(tmp_path):
    first, program = start(Event("a"), Event("b"))
    first.sample(program.address("load_count_done"), count=2, event=1)
    second = Recording(Event("b"))
    second.sample(second.load(program.path, base=0x6000_0000).address("load_count_done"), count=3)
    merged = report(first.write(tmp_path / "1"), "typeoff", "-i", second.write(tmp_path / "2"))
    assert [(event["name"], row["field"], row["samples"]) for event in merged["events"] for row in event["rows"]] \
        == [("b", "count", 5)]


def test_threads_leave_no_trace_in_the_output(tmp_path):
    recording, program = start()
    labels = ["load_count_done", "load_total_done", "store_count_done", "load_slot_done", "main"]
    for number in range(400):
        recording.sample(program.address(labels[number % 5]), tid=number % 7, cpu=number % 3, raw=bytes(16000),
                         registers={"di": SHELF, "si": 16 * (number % 11), "flags": number})
    path = recording.write(tmp_path / "data")
    assert len({hotfield("report", "-i", path, "-s", "pid,cpu,symoff,typeoff", "-j", j).stdout for j in (1, 2, 5)}) == 1
