"""hotfield sharing."""
import csv
import json

import pytest
from perf_file import HARDWARE, PID, Event, Recording
from support import PROGRAMS, build, hotfield

HEAP = 0x7000_0000_1000
LOAD_HITM = 0x02 | 0x10 << 19


def findings(path, *options):
    return json.loads(hotfield("sharing", "-i", path, "--format=json", *options).stdout)["findings"]


def summary(path):
    return [(finding["sharing"], finding["fields"]) for finding in findings(path)]


def taking_turns(tmp_path, *turns, rounds=10, program=None):
    """Each turn is a thread, the label of an access, and the address of its struct shelf."""
    recording = Recording()
    loaded = recording.load(program or build("sites.c"), comm="sites")
    for _ in range(rounds):
        for tid, label, shelf in turns:
            address = loaded.address(shelf) if isinstance(shelf, str) else shelf
            recording.sample(loaded.address(f"{label}_done"), tid=tid, registers={"di": address})
    return recording.write(tmp_path / "data")


@pytest.mark.parametrize("turns, expected", [
    ([(1, "store_count", HEAP), (2, "store_total", HEAP)], [("false", "count, total")]),
    ([(1, "store_count", HEAP), (2, "load_total", HEAP)], [("false", "count, total")]),
    ([(1, "store_count", HEAP), (2, "load_count", HEAP)], [("true", "count")]),
    ([(1, "load_count", HEAP), (2, "load_count", HEAP)], []),
    ([(1, "store_count", HEAP), (1, "store_total", HEAP)], []),
    ([(1, "store_count", HEAP), (2, "store_count", HEAP + 320)], []),
    ([(1, "store_count", HEAP + 56), (2, "store_total", HEAP + 56)], []),
    # Both threads write both fields, as with a lock and what it guards.
    ([(tid, label, HEAP) for tid in (1, 2) for label in ("store_count", "store_total")], [("true", "count, total")]),
    # A field that is only read suffers from a neighbour that all threads write.
    ([(tid, label, HEAP) for tid in (1, 2) for label in ("store_count", "load_total")],
     [("false", "count, total"), ("true", "count")]),
])
def test_kinds(tmp_path, turns, expected):
    assert summary(taking_turns(tmp_path, *turns)) == expected


def test_a_line_that_is_handed_over_once_is_not_shared(tmp_path):
    turns = [(1, "store_count", HEAP)] * 20 + [(2, "store_total", HEAP)] * 20
    assert summary(taking_turns(tmp_path, *turns, rounds=1)) == []


def test_objects_that_are_alike_are_one_finding(tmp_path):
    turns = [(tid, label, HEAP + 4096 * n) for n in (0, 1, 1, 2)
             for tid, label in ((1, "store_count"), (2, "store_total"))]
    (finding,) = findings(taking_turns(tmp_path, *turns))
    assert (finding["cache_lines"], finding["samples"]) == (3, 80)
    assert finding["objects"] == f"struct shelf at {HEAP + 4096:#x}"
    assert "Move total" in finding["fix"] and "allocate" in finding["fix"]


def test_without_debug_information_symbols_name_the_data(tmp_path):
    path = taking_turns(tmp_path, (1, "store_count", "shelves"), (2, "store_total", "shelves"),
                        program=build("sites.c", flags=("-O2",)))
    assert summary(path) == [("false", "shelves, shelves+0x8")]


@pytest.mark.parametrize("physical, expected", [(0, []), (0x5000, [("true", "count")])])
def test_processes_share_only_physical_memory(tmp_path, physical, expected):
    recording = Recording()
    program = recording.load(build("sites.c"))
    recording.fork(PID + 1)
    for pid in [PID, PID + 1] * 10:
        recording.sample(program.address("store_count"), pid=pid, exact=True, address=HEAP, physical_address=physical)
    assert summary(recording.write(tmp_path / "data")) == expected


def test_hitm_needs_no_sampled_write_and_ranks_first(tmp_path):
    recording = Recording(Event("mem-loads", HARDWARE, precise=2))
    program = recording.load(build("sites.c"))
    for tid in [1, 2] * 20:
        recording.sample(program.address("store_count"), tid=tid, exact=True, address=HEAP + 4096, data_source=0)
    recording.sample(program.address("load_count"), count=2, tid=1, exact=True, address=HEAP, data_source=LOAD_HITM)
    recording.sample(program.address("load_total"), count=3, tid=2, exact=True, address=HEAP + 8,
                     data_source=LOAD_HITM)
    path = recording.write(tmp_path / "data")
    assert [(finding["sharing"], finding["hitm"]) for finding in findings(path)] == [("false", 5), ("true", 0)]
    assert "HITM" in hotfield("c2c", "report", "-i", path).stdout


def test_a_recording_without_addresses_is_no_all_clear(tmp_path):
    recording = Recording()
    recording.sample(recording.load(build("sites.c")).address("store_count_done"))
    assert "--user-regs" in hotfield("sharing", "-i", recording.write(tmp_path / "data"), status=1).stderr


def test_hostile_names_stay_text(tmp_path):
    recording = Recording()
    program = recording.load(build("sites.c"))
    for tid in [1, 2] * 5:
        recording.comm("=\x1b[2J\"\n", tid=tid)
        recording.sample(program.address("store_count_done"), tid=tid, registers={"di": HEAP})
    path = recording.write(tmp_path / "data")
    assert "(=\\x1b[2J\"\\x0a)" in hotfield("sharing", "-i", path).stdout
    assert findings(path)[0]["threads"][0]["comm"] == "=\x1b[2J\"\n"


@pytest.mark.parametrize("mode, expected", [
    ("two-fields", [("false", "sent, received")]), ("same-field", [("true", "sent")]), ("apart", [])])
def test_a_running_program(tmp_path, mode, expected):
    program, path = build("contend.c", flags=("-O2", "-g", "-pthread")), tmp_path / "data"
    hotfield("record", "-N", "-e", "cpu-clock:u", "-o", path, "--", program, mode, 100)
    rows = list(csv.reader(hotfield("c2c", "-i", path, "--format=csv", "--percent-limit=5").stdout.splitlines()))
    found = [dict(zip(rows[0], row)) for row in rows[1:]]
    assert rows[0][0] == "sharing" and [(row["sharing"], row["fields"]) for row in found] == expected
    line = next(n for n, text in enumerate((PROGRAMS / "contend.c").read_text().splitlines(), 1) if "SENDS" in text)
    for row in found:
        assert row["objects"] == "links[0]" and len(row["threads"].split(",")) == 2
        assert f"contend.c:{line} (send_packets)" in row["sources"]


def test_a_contended_mutex_is_named_with_its_callers():
    hotfield("record", "-N", "-e", "cpu-clock:u", "--", build("locks.c", flags=("-O2", "-g", "-pthread")))
    found = findings("perf.data")[0]
    line = next(n for n, text in enumerate((PROGRAMS / "locks.c").read_text().splitlines(), 1) if "TAKES" in text)
    assert found["lock"] == "server.busy_lock" and "copy" not in found["fix"]
    assert not any("__data" in finding["fix"] for finding in findings("perf.data")), "a lock has no parts to move"
    assert ("serve", line) in [(caller["symbol"], caller["line"]) for caller in found["callers"]]
    assert "lock contention on server.busy_lock" in hotfield("sharing").stdout
