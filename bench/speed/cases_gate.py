"""How often diff's gate fails a program that has not changed, and how often it catches one that does 10% more work."""
import json
import statistics
import subprocess
from pathlib import Path

from harness import ROOT, Bench, Failed, Row, case

TRIALS, RUNS, REGRESSED = 20, 5, 4
TARGET = "at most 1 and at least 18 of 20"


def fails(bench: Bench, old: Path, new: Path) -> bool:
    done = subprocess.run([bench.hotfield, "diff", "-s", "sym", "--fail-above=5", old, new], capture_output=True)
    if done.returncode not in (0, REGRESSED):
        raise Failed(done.stderr.decode(errors="replace"))
    return done.returncode == REGRESSED


def trials(bench: Bench, connections: int, rounds: int) -> Row:
    old, same, slow = sides = [bench.work / "gate" / side for side in ("old", "same", "slow")]
    for side in sides:
        side.mkdir(parents=True, exist_ok=True)
        # More rounds would leave the cost of starting as it is, and slow the whole by less.
        count = connections * 11 // 10 if side == slow else connections
        bench.run([bench.tool("gcc"), "-O2", "-g", f"-DCONN_COUNT={count}", ROOT / "tests/programs/service.c",
                   "-o", side.with_suffix(".out")])
    alarms = catches = single_alarms = 0
    rises = []
    for _ in range(TRIALS):
        for run in range(RUNS):
            for side in sides:
                (side / str(run)).unlink(missing_ok=True)
                bench.run([bench.hotfield, "record", "-o", side / str(run), "--", side.with_suffix(".out"), rounds])
        compared = json.loads(bench.run([bench.hotfield, "diff", "-s", "sym", "--format=json", old, slow]))
        rises.append(compared["events"][0]["total"]["change_percent"])
        alarms += fails(bench, old, same)
        catches += fails(bench, old, slow)
        single_alarms += sum(fails(bench, old / str(run), same / str(run)) for run in range(RUNS))
    return Row(note=f"unchanged: {alarms} of {TRIALS} fail; 10% more work, which took "
                    f"{statistics.mean(rises):.1f}% longer: {catches} of {TRIALS} fail; "
                    f"unchanged, one run a side: {single_alarms} of {TRIALS * RUNS} fail")


@case("gate", "diff --fail-above=5, five runs a side, data in the cache", target=TARGET)
def gate(bench: Bench) -> Row:
    return trials(bench, 2048, 20_000)


@case("gate-memory", "The same, with 32 MB of data", target=TARGET)
def gate_memory(bench: Bench) -> Row:
    return trials(bench, 262_144, 50)
