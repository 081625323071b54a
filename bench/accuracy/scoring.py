"""Asks a profiler about each traced instruction, and weighs the judge's verdicts."""
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from judge import Answer, Judge
from lines import HERE, run

sys.path.append(str(HERE.parents[1] / "tests" / "e2e"))
from perf_file import HARDWARE, PID, Event, Recording, code_segments  # noqa: E402

ROW = re.compile(r";\s*(\d+):[^;]*;\s*((.*?)(?: \+(\?|0x[0-9a-f]+|0)(?: .*?)?)?)\s*$", re.MULTILINE)
FIRST_THREAD = PID + 1
ARM64_MACHINE = 183


@dataclass
class Trace:
    """What one binary's code did; tracer/trace.h describes the file."""
    binary: Path
    mappings: list[tuple[int, int, int]] = field(default_factory=list)
    accesses: dict[int, Counter[tuple[str, int]]] = field(default_factory=dict)

    def link_address(self, instruction: int) -> int:
        offset = next(instruction - start + offset for start, end, offset in self.mappings
                      if start <= instruction < end)
        return int(next(offset - start + address for start, address, size in code_segments(self.binary)[1]
                        if start <= offset < start + size))


def read_trace(path: Path, binary: Path) -> Trace:
    trace = Trace(binary)
    for kind, *numbers, name in (line.split(" ", 4) for line in path.read_text().splitlines()):
        first, second, offset = (int(number, 16) for number in numbers)
        if kind == "map" and Path(name).name == binary.name:
            trace.mappings.append((first, second, offset))
        elif kind == "access" and any(start <= first < end for start, end, _ in trace.mappings):
            name, _, part_start = name.partition("+")  # "TYPE+1c" tracks a part of an object.
            trace.accesses.setdefault(first, Counter())[name, int(part_start or "0", 16) + offset] += second
    if not trace.accesses:
        raise SystemExit(f"{path} has no access by {binary} to a tracked object")
    return trace


def write_recording(trace: Trace, path: Path) -> Path:
    """One precise sample for each instruction, in a thread of its own, by which its answer is found."""
    with trace.binary.open("rb") as binary:
        arch = "aarch64" if binary.read(19)[18] == ARM64_MACHINE else "x86_64"
    recording = Recording(Event("cycles:ppp", HARDWARE, precise=3), arch=arch)
    recording.comm("workload")
    for start, end, offset in trace.mappings:
        recording.mmap(trace.binary, start, end - start, offset)
    for index, instruction in enumerate(sorted(trace.accesses)):
        recording.sample(instruction, tid=FIRST_THREAD + index, exact=True)
    recording.write(path)
    return path


def read_answers(report: str, trace: Trace) -> dict[int, Answer]:
    instructions = sorted(trace.accesses)
    return {instructions[int(thread) - FIRST_THREAD]:
            Answer(name, None if offset in ("", "?") else int(offset, 16), text)
            for thread, text, name, offset in ROW.findall(report)}


def ask(profiler: Path, recording: Path) -> str:
    return run(profiler, "report", "-i", recording, "--stdio", "-s", "pid,typeoff", "-t", ";", "-w", "10,30,4000")


@dataclass
class Miss:
    count: int
    verdict: str
    address: int
    truth: str
    answer: str


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    misses: list[Miss] = field(default_factory=list)

    def share(self, count: int) -> float:
        return 100 * count / self.counts.total()


def score(trace: Trace, answers: dict[int, Answer], judge: Judge) -> Score:
    result = Score()
    for instruction, truths in trace.accesses.items():
        answer = answers.get(instruction)
        misses: dict[str, Miss] = {}
        for (name, offset), count in truths.most_common():
            verdict = judge.verdict(name, offset, answer)
            result.counts[verdict] += count
            if verdict != "right" and verdict not in misses:
                misses[verdict] = Miss(0, verdict, trace.link_address(instruction), judge.describe(name, offset),
                                       answer.text if answer else "nothing")
            if verdict != "right":
                misses[verdict].count += count
        result.misses += misses.values()
    result.misses.sort(key=lambda miss: (-miss.count, miss.address))
    return result
