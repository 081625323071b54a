"""Decides whether a profiler's answer names the field that an access truly touched."""
import re
from dataclasses import dataclass
from typing import Iterator, Optional

from layouts import Layout

VERDICTS = ("right", "wrong", "vague", "unknown")
KEYWORDS = re.compile(r"^((const|volatile|struct|class|union) )+")
ROBIN_BUCKET = re.compile(r"tsl::detail_robin_hash::bucket_entry<(.*), \w+>")


@dataclass(frozen=True)
class Answer:
    type: str
    offset: Optional[int]  # None for "+?".
    text: str


def parts_at(record: Layout, offset: int) -> Iterator[tuple[str, int, Layout]]:
    """The members that hold the byte: several in a union. An array at the end runs on."""
    members = record.members or []
    for index, (name, start, part) in enumerate(members):
        runs_on = index == len(members) - 1 and offset >= start + part.size and ends_in_array(part)
        if start <= offset and (offset < start + part.size or runs_on):
            yield name, start, part


def ends_in_array(layout: Layout) -> bool:
    if layout.element:
        return layout.size <= layout.element.size
    return bool(layout.members and ends_in_array(layout.members[-1][2]))


def folded(layout: Layout, offset: int) -> set[int]:
    """The offset with every array index set to 0, for each reading of the unions on the way."""
    if layout.element:
        return folded(layout.element, offset % max(layout.element.size, 1))
    return {start + inner for _, start, part in parts_at(layout, offset)
            for inner in folded(part, offset - start)} or {offset}


def records_at(layout: Layout, offset: int) -> Iterator[tuple[Layout, int]]:
    if layout.element:
        yield from records_at(layout.element, offset % max(layout.element.size, 1))
    elif layout.members is not None:
        yield layout, offset
        for _, start, part in parts_at(layout, offset):
            yield from records_at(part, offset - start)


def holds(outer: Layout, outer_offset: int, inner: Layout, inner_offset: Optional[int]) -> bool:
    return any((record.name, record.size) == (inner.name, inner.size)
               and (inner_offset is None or folded(record, offset) & folded(inner, inner_offset))
               for record, offset in records_at(outer, outer_offset))


def field_path(layout: Layout, offset: int) -> str:
    if layout.element:
        return "[]" + field_path(layout.element, offset % max(layout.element.size, 1))
    for name, start, part in parts_at(layout, offset):
        return ("." if name else "") + name + field_path(part, offset - start)
    return ""


def fill_raw_storage(layouts: dict[str, list[Layout]]) -> None:
    """Gives the bytes in which robin-map keeps a value that value's type."""
    for name, found in layouts.items():
        if (bucket := ROBIN_BUCKET.fullmatch(name)) and bucket[1] in layouts:
            found[0].members = [(member, start, layouts[bucket[1]][0] if member == "m_value" else part)
                                for member, start, part in found[0].members or []]


class Judge:
    def __init__(self, layouts: dict[str, list[Layout]]) -> None:
        self.layouts = layouts
        fill_raw_storage(layouts)

    def truth(self, name: str) -> Layout:
        found = self.layouts.get(KEYWORDS.sub("", name), [])
        if len(found) != 1:
            raise SystemExit(f"the tracked type {name} has {len(found)} definitions in the binary")
        return found[0]

    def describe(self, name: str, offset: int) -> str:
        truth = self.truth(name)
        return f"{KEYWORDS.sub('', name)}{field_path(truth, offset)}"

    def verdict(self, true_name: str, true_offset: int, answer: Optional[Answer]) -> str:
        if answer is None or answer.type.startswith("(unknown"):
            return "unknown"
        if answer.type.startswith(("(stack", "(spill", "(constant", "(global offset", "(no memory")):
            return "wrong"
        truth, candidates = self.truth(true_name), self.layouts.get(KEYWORDS.sub("", answer.type))
        if not candidates:
            return "vague"
        if answer.offset is None:
            is_related = any(holds(truth, true_offset, told, None)
                             or any(holds(told, offset, truth, None) for offset in range(min(told.size, 4096)))
                             for told in candidates)
            return "vague" if is_related else "wrong"
        is_right = any(holds(truth, true_offset, told, answer.offset) or holds(told, answer.offset, truth, true_offset)
                       for told in candidates)
        return "right" if is_right else "wrong"
