"""What recording costs the program that is recorded, the recorder's own work included."""
import re
from pathlib import Path
from typing import Union

from harness import Bench, Cost, Failed, Row, case
from workloads import HERE, sqlite_program

Words = list[Union[str, int, Path]]


def workload(bench: Bench) -> Words:
    return [sqlite_program(bench, "gcc"), HERE / "fdo" / "training.sql"]


def overhead(recorded: Cost, plain: Cost) -> str:
    return f"{100 * (recorded.wall / plain.wall - 1):+.1f}% wall, {100 * (recorded.cpu / plain.cpu - 1):+.1f}% CPU"


def sampled(bench: Bench, recording: str) -> str:
    """As perf counts them, in the last run."""
    perf = bench.tool("perf")
    samples = re.search(r"SAMPLE events: +(\d+)", bench.run([perf, "report", "--stats", "-i", recording]))
    if not samples:
        raise Failed(f"{recording} has no samples")
    events = bench.run([perf, "script", "--show-lost-events", "-F", "tid", "-i", recording])
    lost = sum(int(count) for count in re.findall(r"PERF_RECORD_LOST lost (\d+)", events))
    return f"{samples[1]} samples, {lost} lost, {(bench.work / recording).stat().st_size / 1e6:.1f} MB"


def beside_perf(bench: Bench, *options: str) -> Row:
    program = workload(bench)
    common: Words = ["record", "-N", "-e", "cpu-clock", "-F", 4000, *options]
    plain, ours, peer = bench.measure(program, [bench.hotfield, *common, "-o", "ours.data", "--", *program],
                                      [bench.tool("perf"), *common, "-o", "peer.data", "--", *program])
    return Row(ours, peer, f"hotfield: {overhead(ours, plain)}, {sampled(bench, 'ours.data')}; "
                           f"perf: {overhead(peer, plain)}, {sampled(bench, 'peer.data')}")


@case("record", "Recording SQLite at 4 kHz", peer="perf record", target="no more overhead, no lost samples")
def plain_samples(bench: Bench) -> Row:
    return beside_perf(bench)


@case("record-stacks", "Recording SQLite at 4 kHz with DWARF stacks", peer="perf record",
      target="no more overhead, no lost samples")
def stack_samples(bench: Bench) -> Row:
    return beside_perf(bench, "--call-graph", "dwarf")


@case("record-bursts", "Recording SQLite's branches by software bursts", peer="not recorded", target="at most 15% more")
def bursts(bench: Bench) -> Row:
    program = workload(bench)
    plain, ours = bench.measure(program, [bench.hotfield, "record", "-N", "-b", "-o", "ours.data", "--", *program])
    return Row(ours, plain, f"{overhead(ours, plain)}, {sampled(bench, 'ours.data')}")
