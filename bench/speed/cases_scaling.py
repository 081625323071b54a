"""How time and memory grow at ten times the size. The recordings are made up, over hotfield's own code."""
import random
import sys
from pathlib import Path
from typing import Callable, Optional

from harness import ROOT, Bench, Command, Row, case

sys.path.append(str(ROOT / "tests" / "e2e"))
from perf_file import COMPRESSED, PID, Recording, code_segments, symbols  # noqa: E402

LINEAR = "at most 10x"
DISTINCT_SAMPLES = 50_000


def code_addresses(binary: Path) -> list[int]:
    _, start, size = code_segments(binary)[1][0]
    return sorted(address for address in symbols(binary).values() if start <= address < start + size)


def many_samples(bench: Bench, path: Path, count: int, form: str, compress: Optional[int]) -> None:
    recording, choose = Recording(), random.Random(1).choice
    bias, addresses = recording.load(subject(bench), comm="subject").bias, code_addresses(subject(bench))
    first_sample = len(recording.pending)
    for _ in range(DISTINCT_SAMPLES):
        recording.sample(bias + choose(addresses))
    records = recording.records()
    samples = [b"".join(records[first_sample:])] * (count // DISTINCT_SAMPLES)
    recording.write(path, form, compress, piece_size=60_000, records=records[:first_sample] + samples)


def many_processes(bench: Bench, path: Path, count: int) -> None:
    """Each inherits 200 mappings, and every other one then runs a program of its own."""
    recording, choose = Recording(), random.Random(2).choice
    bias, addresses = recording.load(subject(bench), comm="parent").bias, code_addresses(subject(bench))
    for library in range(200):
        recording.load(subject(bench), base=0x7000_0000_0000 + (library << 28))
    for pid in range(PID + 1, PID + 1 + count):
        recording.fork(pid)
        if pid % 2:
            recording.comm("child", pid, exec=True)
            recording.load(subject(bench), pid)
        for _ in range(20):
            recording.sample(bias + choose(addresses), pid=pid)
        recording.exit(pid)
    recording.write(path)


def many_mappings(bench: Bench, path: Path, count: int) -> None:
    """Half of them replace an earlier one."""
    recording, choose = Recording(), random.Random(3)
    addresses = code_addresses(subject(bench))
    offset, start, size = code_segments(subject(bench))[1][0]
    bases: list[int] = []
    for number in range(count):
        bases.append(choose.choice(bases) if number % 2 else 0x1000_0000_0000 + (number << 28))
        recording.mmap(subject(bench), bases[-1] + start, size, offset)
        for _ in range(4):
            recording.sample(choose.choice(bases) + choose.choice(addresses))
    recording.write(path)


def subject(bench: Bench) -> Path:
    """A copy, so that the cached recordings outlive a rebuild."""
    return bench.cached("subject", lambda path: path.write_bytes(bench.hotfield.read_bytes()))


def growth(bench: Bench, name: str, size: int, make: Callable[[Path, int], None], piped: bool = False,
           keys: str = "comm,dso,sym") -> Row:
    def command(count: int) -> Command:
        recording = bench.cached(f"{name}-{count}.data", lambda path: make(path, count))
        if piped:
            return ["sh", "-c", f'cat "$1" | "$0" report -i - -s {keys}', bench.hotfield, recording]
        return [bench.hotfield, "report", "-i", recording, "-s", keys]

    small, large = bench.measure(command(size // 10), command(size))
    return Row(large, note=f"{large.wall / small.wall:.1f}x the time and {large.memory / small.memory:.1f}x the memory "
                           "of a tenth the size")


def plain_samples(bench: Bench) -> Callable[[Path, int], None]:
    return lambda path, count: many_samples(bench, path, count, "file", None)


@case("scaling-flat", "Flat report, 10,000,000 samples", target=LINEAR)
def flat(bench: Bench) -> Row:
    return growth(bench, "samples", 10_000_000, plain_samples(bench))


@case("scaling-fields", "Report by field, 10,000,000 samples", target=LINEAR)
def fields(bench: Bench) -> Row:
    return growth(bench, "samples", 10_000_000, plain_samples(bench), keys="typeoff")


@case("scaling-pipe", "Flat report, 10,000,000 samples from a pipe", target=LINEAR)
def pipe(bench: Bench) -> Row:
    return growth(bench, "pipe", 10_000_000, lambda path, count: many_samples(bench, path, count, "pipe", None), True)


@case("scaling-zstd", "Flat report, 10,000,000 compressed samples", target=LINEAR)
def compressed(bench: Bench) -> Row:
    return growth(bench, "zstd", 10_000_000, lambda path, count: many_samples(bench, path, count, "file", COMPRESSED))


@case("scaling-processes", "Flat report, 5,000 processes", target=LINEAR)
def processes(bench: Bench) -> Row:
    return growth(bench, "processes", 5_000, lambda path, count: many_processes(bench, path, count))


@case("scaling-mappings", "Flat report, 50,000 mappings", target=LINEAR)
def mappings(bench: Bench) -> Row:
    return growth(bench, "mappings", 50_000, lambda path, count: many_mappings(bench, path, count))
