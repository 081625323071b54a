"""hotfield diff."""
import csv
import json

import pytest
from perf_file import HARDWARE, Event, Recording
from support import build, hotfield

REGRESSED = 4


def recorded(path, counts, event=None, reordered=False):
    recording = Recording(event or Event(period=1_000_000))
    flags = ("-O2", "-g", "-DREORDERED") if reordered else ("-O2", "-g")
    program = recording.load(build("sites.c", flags=flags, name="rebuilt" if reordered else None))
    for label, count in counts.items():
        recording.sample(program.address(f"{label}_done"), count=count)
    return recording.write(path)


def saved(recording, keys, *options):
    path = recording.with_suffix(".json")
    path.write_text(hotfield("report", "-i", recording, "-s", keys, "--format=json", *options).stdout)
    return path


def compared(*arguments):
    (event,) = json.loads(hotfield("diff", "--format=json", *arguments).stdout)["events"]
    return event


@pytest.fixture
def pair(tmp_path):
    return (recorded(tmp_path / "perf.data.old", {"load_count": 100, "load_total": 900, "store_count": 50}),
            recorded(tmp_path / "perf.data", {"load_count": 160, "load_total": 300, "load_slot": 65}, reordered=True))


def test_fields_match_by_name_though_their_offsets_move(pair):
    event = compared(*pair)
    assert [(row["field"], row["delta"] // 10**6, row["within_noise"]) for row in event["rows"]] == [
        ("total", -600, False), ("slots[].value", 65, False), ("count", 10, True)]
    assert (event["total"]["change_percent"], event["total"]["within_noise"]) == (-50, False)


def test_by_symbol_across_a_renamed_binary(pair):
    assert {row["symbol"]: row["change_percent"] for row in compared("-s", "sym", *pair)["rows"]} == {
        "read_both": -54, "read_slot": None, "write_both": -100}


def test_text_and_default_files(pair):
    lines = [" ".join(line.split()) for line in hotfield("diff", cwd=pair[0].parent).stdout.splitlines()]
    assert "Total: 1050.0 ms -> 525.0 ms, -50.0% (+-7.6%): 2.00 times as fast" in lines
    assert "900.0 ms 300.0 ms -600.0 ms -66.7% struct shelf (total)" in lines
    assert "150.0 ms 160.0 ms +10.0 ms +6.7% ~ struct shelf (count)" in lines


def test_csv_starts_with_the_total(pair):
    rows = list(csv.DictReader(hotfield("diff", "--format=csv", *pair).stdout.splitlines()))
    assert [(row["type"], row["field"], int(row["delta"])) for row in rows[:2]] == [
        ("(total)", "", -525_000_000), ("struct shelf", "total", -600_000_000)]


@pytest.mark.parametrize("keys, key", [("sym,typeoff", "typeoff"), ("type", "type"), ("comm,dso,sym", "sym")])
def test_saved_reports_give_what_their_recordings_give(pair, keys, key):
    old, new = (saved(recording, keys) for recording in pair)
    old.write_text("\ufeff\r\n" + old.read_text())
    assert compared(old, new) == compared(old, pair[1]) == compared("-s", key, *pair)


def test_time_is_absolute_whatever_the_rate(tmp_path):
    old = recorded(tmp_path / "old", {"load_count": 100}, Event("cpu-clock:u", period=400_000))
    new = recorded(tmp_path / "new", {"load_count": 400}, Event("task-clock", config=1, period=100_000))
    assert compared(old, new)["total"]["delta"] == 0


@pytest.mark.parametrize("old, new, limit, status", [
    (1000, 1300, "10", REGRESSED), (1000, 1300, "40%", 0), (1300, 1000, "0", 0), (10, 13, "10", 0)])
def test_fail_above(tmp_path, old, new, limit, status):
    paths = recorded(tmp_path / "old", {"load_count": old}), recorded(tmp_path / "new", {"load_count": new})
    assert "Total:" in hotfield("diff", f"--fail-above={limit}", *paths, status=status).stdout


def test_different_events_are_refused(tmp_path, pair):
    cycles = recorded(tmp_path / "cycles", {"load_count": 5}, Event("cycles", HARDWARE))
    assert "cannot be compared" in hotfield("diff", pair[0], cycles, status=1).stderr


def test_a_report_with_a_limit_gets_a_warning(pair):
    assert "leaves out" in hotfield("diff", saved(pair[0], "typeoff", "--percent-limit=50"), pair[1]).stderr


@pytest.mark.parametrize("change, cause", [
    (lambda text: text[:len(text) // 2], "truncated"),
    (lambda text: text + "{}", "more follows"),
    (lambda text: '{"a":' * 100, "nesting"),
    (lambda text: text.replace("hotfield/report", "other"), "not a saved report"),
    (lambda text: text.replace('"schema_version": 1', '"schema_version": 9'), "version 9"),
    (lambda text: text.replace('"period": ', '"period": -'), "lacks"),
    (lambda text: text.replace('"typeoff"', '"comm"'), "-s typeoff"),
])
def test_bad_reports(pair, change, cause):
    path = saved(pair[0], "typeoff")
    path.write_text(change(path.read_text()))
    message = hotfield("diff", "-s", "typeoff", path, pair[1], status=1).stderr
    assert cause in message and path.name in message
