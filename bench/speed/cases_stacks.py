"""Call-graph reports of CPython, from 50,000 stack copies that perf recorded (400 MB)."""
import re
from pathlib import Path

from harness import Bench, Command, Failed, Row, case
from workloads import BUSY_PYTHON

SECONDS, SAMPLES_A_SECOND = 5, 10_000
Stack = list[tuple[str, str]]


def recording(bench: Bench) -> Path:
    return bench.cached("cpython-stacks.data", lambda path: bench.run(
        [bench.tool("perf"), "record", "-e", "cpu-clock", "-F", SAMPLES_A_SECOND, "--call-graph", "dwarf",
         "-o", path, "/usr/bin/python3", BUSY_PYTHON, SECONDS]))


def report(bench: Bench, program: Path, *options: str) -> Command:
    return [program, "report", "-i", recording(bench), "--stdio", "--children", *options]


@case("call-graph", "Call-graph report, 50,000 DWARF stacks", peer="samply import",
      target="2 times as fast, under 100 MB")
def without_inlines(bench: Bench) -> Row:
    samply: Command = [bench.tool("samply"), "import", "--save-only", "-o", bench.work / "samply.json",
                       recording(bench)]
    return bench.compare(report(bench, bench.hotfield, "--no-inline"), samply)


@case("call-graph-reading", "The same", peer="cat", target="at most 3.5 times as long")
def beside_reading(bench: Bench) -> Row:
    ours, reading = bench.measure(report(bench, bench.hotfield, "--no-inline"), [bench.tool("cat"), recording(bench)])
    return Row(ours, reading, f"{ours.wall / reading.wall:.1f} times as long")


@case("call-graph-inlines", "The same with inlined frames", peer="perf 6.12", target="20 times as fast")
def with_inlines(bench: Bench) -> Row:
    return bench.compare(report(bench, bench.hotfield), report(bench, bench.tool("perf")))


def stacks(bench: Bench, program: Path) -> list[Stack]:
    """Each frame's address and symbol."""
    text = bench.run([program, "script", "-i", recording(bench), "-F", "tid,ip,sym", "--no-inline"])
    return [re.findall(r"^\t *(\w+) (.*)$", sample, re.MULTILINE) for sample in text.strip().split("\n\n")]


def is_complete(stack: Stack) -> bool:
    return bool(stack) and stack[-1][1] == "_start"


@case("call-graph-frames", "The frames of those stacks", peer="perf 6.12",
      target="the same wherever perf completes one")
def same_frames(bench: Bench) -> Row:
    ours, theirs = stacks(bench, bench.hotfield), stacks(bench, bench.tool("perf"))
    if len(ours) != len(theirs):
        raise Failed(f"{len(ours)} samples, where perf has {len(theirs)}")
    pairs = [(mine, other) for mine, other in zip(ours, theirs) if is_complete(other)]
    same = sum([address for address, _ in mine] == [address for address, _ in other] for mine, other in pairs)
    return Row(note=f"the same addresses in {same:,} of the {len(pairs):,} stacks that perf follows to _start; "
                    f"hotfield follows {sum(map(is_complete, ours)):,} of {len(ours):,} there")
