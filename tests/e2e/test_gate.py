"""hotfield diff as a gate: several runs for each side, limits for types, and the check of layouts."""
import json
from pathlib import Path

import pytest

from fleet_support import service, write_recording
from support import build, hotfield

REGRESSED = 4
HOT = {"read_state": 60, "read_bytes": 30, "read_opened_at": 1, "read_served": 9}


def runs(folder, states, served=(0,) * 5):
    """A sample stands for a whole period, so large counts would only be slow: a report in JSON stands in for each."""
    Path(folder).mkdir()
    for number, counts in enumerate(zip(states, served)):
        rows = [{"type": name, "field": field, "samples": count, "period": count * 1000}
                for (name, field), count in zip([("struct conn", "state"), ("struct stats", "served")], counts)]
        event = {"name": "cpu-clock", "period_unit": "ns", "samples": sum(counts), "period": sum(counts) * 1000}
        Path(folder, f"{number}.json").write_text(json.dumps({
            "schema": "hotfield/report", "schema_version": 1, "sort": ["typeoff"],
            "events": [{**event, "rows": rows}]}))
    return folder


STEADY = (10000, 10100, 9900, 10050, 9950)


@pytest.mark.parametrize("old, new, status", [
    (STEADY, (11000, 11100, 10900, 11050, 10950), REGRESSED),
    (STEADY, (11000, 11100, 10900, 30000, 10950), REGRESSED),  # A disturbed run hides nothing,
    (STEADY, (10000, 10100, 9900, 30000, 9950), 0),  # and makes nothing up.
    ((8000, 10000, 12000, 9000, 11000), (9000, 11000, 13000, 10000, 12000), 0),
    (STEADY, (10300, 10400, 10200, 10350, 10250), 0),  # Sure, but within the limit.
    ((10000,), (11000, 11100, 10900, 11050, 10950), REGRESSED),
    ((10000,), (9000, 11000, 13000, 10000, 12000), 0)])
def test_runs_are_judged_by_their_spread(old, new, status):
    hotfield("diff", "--fail-above=5", runs("old", old), runs("new", new), status=status)


def test_costs_are_those_of_a_typical_run():
    document = json.loads(hotfield("diff", "--format=json", runs("old", STEADY), runs("new", (20000,) * 3)).stdout)
    (row,) = document["events"][0]["rows"]
    assert (document["old_runs"], document["new_runs"]) == (5, 3)
    assert (row["old_samples"], row["old_period"], row["change_percent"]) == (50000, 10**7, 100)
    assert "in 5 runs" in hotfield("diff", "old", "new").stdout


def test_a_bad_run_is_skipped_and_a_rise_still_fails():
    for side, count in ("old", 200), ("new", 400):
        for number in range(3):
            write_recording(f"{side}/{number}", service(), {"read_state": count + number})
    Path("new/empty").touch()
    write_recording("new/idle", service(), {})
    Path("list").write_text("old/0\nold/1\n")
    assert hotfield("diff", "@list", "new", status=3).stderr.count("it is skipped") == 2
    hotfield("diff", "--fail-above=5", "old", "new", status=REGRESSED)


def test_a_sum_of_recordings_is_not_taken_for_one_run():
    one = write_recording("one", service(), HOT)
    hotfield("save", one, write_recording("two", service(), HOT, 1), "-o", "both.hf")
    assert "different numbers of recordings" in hotfield("diff", "both.hf", one).stderr


@pytest.mark.parametrize("limit, status, says", [
    ("stats=20", REGRESSED, "cpu-clock in stats rose by 50.0%"), ("struct stats=60%", 0, ""), ("conn=0", 0, ""),
    ("stat=5", 1, "'stat'"), ("stats", 2, "TYPE=PERCENT"), ("stats=x", 2, "--limit-type")])
def test_a_limit_for_one_type(limit, status, says):
    old, new = runs("old", STEADY, (400,) * 5), runs("new", STEADY, (600,) * 5)
    assert says in hotfield("diff", "--fail-above=5", f"--limit-type={limit}", old, new, status=status).stderr


@pytest.mark.parametrize("from_binary", [False, True])
@pytest.mark.parametrize("define, size, lines, says", [
    ("RELEASE=2", 128, 1, ""), ("GROWN", 192, 1, "struct conn grew from 128 to 192 bytes"),
    ("SPREAD", 128, 2, "struct conn went from 1 to 2 cache lines")])
def test_layouts_against_a_baseline(define, size, lines, says, from_binary):
    hotfield("save", write_recording("old", service(), HOT), "-o", "baseline.hf")
    # Which fields the new run happens to sample does not matter.
    new = service(define) if from_binary else write_recording("new", service(define), {"read_opened_at": 1})
    status = REGRESSED if says else 0
    done = hotfield("diff", "--check-layout", "--format=json", "baseline.hf", new, status=status)
    conn, stats = json.loads(done.stdout)["layouts"]
    assert (conn["hot_fields"], conn["old_hot_lines"], conn["new_size"], conn["new_hot_lines"]) == (
        "state, bytes", 1, size, lines)
    assert says in done.stderr and ("struct stats is not checked" in done.stderr) != from_binary
    assert stats["new_size"] == (8 if from_binary else None)
    assert f"128 -> {size}" in hotfield("diff", "--check-layout", "baseline.hf", new, status=status).stdout


def test_a_check_of_layouts_that_could_not_fail_is_refused():
    old = write_recording("old", service(), HOT)
    Path("old.json").write_text(hotfield("report", "-i", old, "-s", "typeoff", "--format=json").stdout)
    assert "hotfield save" in hotfield("diff", "--check-layout", "old.json", old, status=1).stderr
    idle = write_recording("idle", service(), {"main": 5})
    assert "no struct is hot" in hotfield("diff", "--check-layout", idle, old, status=1).stderr
    assert "has none of the structs" in hotfield("diff", "--check-layout", old, idle, status=1).stderr
    hotfield("diff", "--check-layout", "--fail-above=5", old, service(), status=2)


def test_a_struct_is_told_from_another_of_its_name():
    Path("other.c").write_text("struct conn { char text[500]; } other_conn;")
    new = build(Path("other.c").absolute(), "service.c", flags=("-O2", "-g", "-DGROWN"))
    done = hotfield("diff", "--check-layout", write_recording("old", service(), HOT), new, status=REGRESSED)
    assert "grew from 128 to 192" in done.stderr
