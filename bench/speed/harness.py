"""What benchmark cases are made of. Each bench/speed/cases_*.py registers its own:

    @case("flat", "Flat report, 1,000,000 samples", peer="perf 6.12", target="8 times as fast")
    def flat(bench: Bench) -> Row:
        recording = bench.cached("flat.data", lambda path: ...)
        return bench.compare([bench.hotfield, "report", "-i", recording], [bench.tool("perf"), "report", ...])

A case whose result is no timing returns Row(note="...").
"""
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parents[2]
Command = Sequence[Union[str, int, Path]]


class Missing(Exception):
    """The case needs something that was not given; it is listed as skipped."""


class Failed(Exception):
    """A command failed, or gave a result that is not the right one."""


@dataclass(frozen=True)
class Cost:
    wall: float  # Seconds.
    cpu: float
    memory: float  # Peak resident size in MB, mapped files included.


@dataclass(frozen=True)
class Row:
    ours: Optional[Cost] = None
    peer: Optional[Cost] = None
    note: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    work: str
    peer: str
    target: str
    run: Callable[["Bench"], Row]


CASES: list[Case] = []
# Things from outside the project, each given as --NAME PATH.
OUTSIDE = {
    "perf": "perf 6.12, built with libdw",
    "samply": "the samply program",
    "sqlite": "SQLite's amalgamation, sqlite3.c",
    "redis": "the folder of Redis 7's source, as `apt-get source redis` unpacks it",
    "ninja": "the folder of Ninja's source, from Debian's ninja-build",
    "kernel": "a folder with a kernel recording's perf.data, vmlinux and kallsyms",
    "released": "the hotfield program of the last release",
    "advice-workload": "a C file whose hottest struct is to be reordered, in place of examples/orders.c",
}


def case(name: str, work: str, peer: str = "", target: str = "") -> Callable[[Callable[["Bench"], Row]], None]:
    return lambda run: CASES.append(Case(name, work, peer, target, run))


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs),
                statistics.median(cost.memory for cost in costs))


@dataclass
class Bench:
    hotfield: Path
    work: Path
    runs: int
    outside: dict[str, Optional[Path]]

    def given(self, name: str) -> Path:
        """What the user named with --NAME."""
        path = self.outside[name]
        if path is None:
            raise Missing(f"needs --{name}")
        return path

    def tool(self, name: str) -> Path:
        """A program: the one named with --NAME where there is such an option, or else the one on the PATH."""
        if name in self.outside:
            return self.given(name)
        found = shutil.which(name)
        if not found:
            raise Missing(f"needs {name}")
        return Path(found)

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder in the work folder, which `make` writes unless an earlier run did."""
        path, finished = self.work / name, self.work / f".{name}.finished"
        if not finished.exists():
            make(path)
            finished.touch()
        return path

    def run(self, command: Command, **options: Any) -> str:
        """Runs a command that must succeed, untimed, and returns its output."""
        options = {"cwd": self.work, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        done = subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, text=True, errors="replace",
                              **options)
        if done.returncode:
            raise Failed(f"{' '.join(done.args)} exited with {done.returncode}: {done.stderr[-500:]}")
        return done.stdout or ""

    def measure_once(self, command: Command, is_cold: bool = True, **options: Any) -> Cost:
        """hotfield's cache is on, so that filling it counts. It starts empty unless that is declined."""
        cache = self.work / "cache"
        if is_cold:
            shutil.rmtree(cache, ignore_errors=True)
        options["env"] = {**options.get("env", os.environ), "XDG_CACHE_HOME": str(cache), "HOTFIELD_CACHE_MB": ""}
        # A child's peak memory starts at that of the process that forked it, so a small one must stand between.
        with tempfile.NamedTemporaryFile("r") as peak:
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            self.run([self.tool("time"), "-f", "%M", "-o", peak.name, *command], stdout=subprocess.DEVNULL, **options)
            wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            return Cost(wall, cpu, int(peak.read()) * 1024 / 1e6)

    def measure(self, *commands: Command, **options: Any) -> list[Cost]:
        """Each command's median cost. They take turns, after a run that warms the page cache; one that takes over
        five seconds is not repeated."""
        first = [self.measure_once(command, **options) for command in commands]
        costs = [[cost] if cost.wall > 5 else [] for cost in first]
        for _ in range(self.runs):
            for command, warm_up, repeats in zip(commands, first, costs):
                if warm_up.wall <= 5:
                    repeats.append(self.measure_once(command, **options))
        return [median_cost(repeats) for repeats in costs]

    def compare(self, ours: Command, peer: Command, note: str = "", **options: Any) -> Row:
        our_cost, peer_cost = self.measure(ours, peer, **options)
        return Row(our_cost, peer_cost, note)
