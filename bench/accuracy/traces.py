"""Reads a trace; tracer/trace.h describes the file."""
import gzip
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests" / "e2e"))
from perf_file import code_segments  # noqa: E402

RUNTIME_LIBRARY = re.compile(r"(libc|libm|libstdc\+\+|libgcc_s|ld-linux.*)\.so")
Span = tuple[int, str]  # Where an array of objects starts, and their type.


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: Path

    def link_address(self, instruction: int) -> int:
        offset = instruction - self.start + self.offset
        return int(next(offset - start + address for start, address, size in code_segments(self.path)[1]
                        if start <= offset < start + size))


class Access(NamedTuple):
    instruction: int
    manner: str
    address: int
    span: Span
    offset: int
    owner: str
    in_runtime_library: bool


class Interrupt(NamedTuple):
    instruction: int
    registers: bytes
    stack: bytes


@dataclass
class Trace:
    mappings: list[Mapping] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    holders: dict[Span, set[tuple[Span, int]]] = field(default_factory=dict)  # What has pointed into each span.

    def mapping_at(self, instruction: int) -> Mapping:
        return next(mapping for mapping in self.mappings if mapping.start <= instruction < mapping.end)

    def bias(self, binary: Path) -> int:
        mapping = next(mapping for mapping in self.mappings if mapping.path.name == binary.name)
        start, address, _ = code_segments(mapping.path)[1][0]
        return int(mapping.start - mapping.offset + start - address)


def rows(path: Path) -> Iterator[list[str]]:
    with gzip.open(path, "rt") as lines:
        yield from (line.rstrip("\n").split("\t") for line in lines)


def read_trace(path: Path) -> Trace:
    trace = Trace()
    for kind, *row in rows(path):
        if kind == "map":
            trace.mappings.append(Mapping(int(row[0], 16), int(row[1], 16), int(row[2], 16), Path(row[3])))
        elif kind == "pointer":
            holder = (int(row[0], 16), row[1]), int(row[2], 16)
            trace.holders.setdefault((int(row[3], 16), row[4]), set()).add(holder)
        else:
            instruction = int(row[0], 16)
            in_library = bool(RUNTIME_LIBRARY.match(trace.mapping_at(instruction).path.name))
            trace.accesses.append(Access(instruction, row[1], int(row[2], 16), (int(row[3], 16), row[4]),
                                         int(row[5], 16), row[6], in_library))
    if not trace.accesses:
        raise SystemExit(f"{path} has no access to a tracked object")
    return trace


def read_interrupts(path: Path) -> Iterator[Interrupt]:
    """One for each of the trace's accesses."""
    for row in rows(path):
        if row[0] == "access":
            yield Interrupt(int(row[8], 16), bytes.fromhex(row[9]), bytes.fromhex(row[10]))
