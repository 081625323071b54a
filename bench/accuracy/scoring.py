"""Asks a profiler about a recording, and counts the judge's verdicts."""
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from judge import Answer, Judge
from lines import run
from traces import Access

ROW = re.compile(r";\s*(\d+):[^;]*;\s*(.*?)\s*$", re.MULTILINE)
FIELD = re.compile(r"(.*?)(?: \+(\?|0x[0-9a-f]+|0)(?: .*)?)?")


def ask(profiler: Path, recording: Path, key: str) -> str:
    return run(profiler, "report", "-i", recording, "--stdio", "-s", f"pid,{key}", "-t", ";", "-w", "10,30,4000")


def by_thread(report: str) -> dict[int, str]:
    return {int(thread): text for thread, text in ROW.findall(report)}


def field_answer(text: Optional[str]) -> Optional[Answer]:
    parts = FIELD.fullmatch(text) if text else None
    return Answer(parts[1], None if parts[2] in (None, "?") else int(parts[2], 16)) if parts else None


@dataclass(eq=False)
class Miss:
    count: int
    verdict: str
    instruction: int
    truth: str
    answer: str


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    misses: dict[tuple[str, int, str], Miss] = field(default_factory=dict)

    def share(self, count: int) -> float:
        return 100 * count / max(self.counts.total(), 1)

    def add(self, verdict: str, instruction: int, truth: str, answer: Optional[str], count: int) -> None:
        self.counts[verdict] += count
        if verdict != "right":
            miss = Miss(0, verdict, instruction, truth, answer or "nothing")
            self.misses.setdefault((verdict, instruction, miss.answer), miss).count += count

    def heaviest_misses(self, limit: int) -> list[Miss]:
        """Up to `limit` wrong answers, since those matter most, and as many of the others."""
        misses = sorted(self.misses.values(), key=lambda miss: (-miss.count, miss.instruction))
        return ([miss for miss in misses if miss.verdict == "wrong"][:limit]
                + [miss for miss in misses if miss.verdict != "wrong"][:limit])


def told(accesses: list[Access], threads: list[int], report: str) -> list[tuple[tuple[Access, Optional[str]], int]]:
    return Counter(zip(accesses, map(by_thread(report).get, threads))).most_common()


def score_fields(accesses: list[Access], threads: list[int], report: str, judge: Judge) -> Score:
    result = Score()
    for (access, text), count in told(accesses, threads, report):
        verdict = judge.field_verdict(access, field_answer(text))
        result.add(verdict, access.instruction, "" if verdict == "right" else judge.describe(access), text, count)
    return result


def score_owners(accesses: list[Access], threads: list[int], report: str, judge: Judge) -> Score:
    result = Score()
    for (access, text), count in told(accesses, threads, report):
        if access.owner:
            result.add(judge.owner_verdict(access, text), access.instruction, access.owner, text, count)
    return result
