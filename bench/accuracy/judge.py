"""Decides whether a profiler's answer names what an access truly touched. docs/reference/accuracy.md has the rules."""
import re
from typing import Iterator, NamedTuple, Optional

from layouts import Declarations, Layout
from traces import Access, Span, Trace

VERDICTS = ("right", "wrong", "vague", "unknown")
DATA = "(data)"
KEYWORDS = re.compile(r"^((const|volatile|struct|class|union|enum) )+")
ROBIN_BUCKET = re.compile(r"tsl::detail_robin_hash::bucket_entry<(.*), \w+>")
STANDARD_LIBRARY = re.compile(r"(std|__gnu_cxx|core|alloc|hashbrown)::")
INDEXES = re.compile(r"\[\d*\](?=[.\[|]|$)")


class Answer(NamedTuple):
    type: str
    offset: Optional[int]  # None for "+?".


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


def layouts_at(layout: Layout, offset: int) -> Iterator[tuple[Layout, int]]:
    """It, and everything in it that holds the byte."""
    yield layout, offset
    if layout.element:
        yield from layouts_at(layout.element, offset % max(layout.element.size, 1))
    for _, start, part in parts_at(layout, offset):
        yield from layouts_at(part, offset - start)


def is_scalar(layout: Layout) -> bool:
    return layout.members is None and layout.element is None


def is_same(first: Layout, second: Layout) -> bool:
    """Go compiles a generic type once for each shape of its arguments, and the code knows no more than that."""
    if first.members is None or first.size != second.size:
        return False
    is_shape = "[go.shape." in first.name + second.name
    return first.name == second.name or (is_shape and first.name.partition("[")[0] == second.name.partition("[")[0])


def holds(outer: Layout, outer_offset: int, inner: Layout, inner_offset: Optional[int]) -> bool:
    return any(is_same(record, inner) and (inner_offset is None or folded(record, offset) & folded(inner, inner_offset))
               for record, offset in layouts_at(outer, outer_offset))


def contains(outer: Layout, inner: Layout) -> bool:
    parts = [outer.element] if outer.element else [part for _, _, part in outer.members or []]
    return is_same(outer, inner) or any(contains(part, inner) for part in parts)


def field_paths(layout: Layout, offset: int) -> list[str]:
    """One for each reading of the unions on the way."""
    if layout.element:
        return ["[]" + path for path in field_paths(layout.element, offset % max(layout.element.size, 1))]
    return [("." if name else "") + name + path for name, start, part in parts_at(layout, offset)
            for path in field_paths(part, offset - start)] or [""]


def fill_raw_storage(records: dict[str, list[Layout]]) -> None:
    """Gives the bytes in which robin-map keeps a value that value's type."""
    for name, found in records.items():
        if (bucket := ROBIN_BUCKET.fullmatch(name)) and bucket[1] in records:
            found[0].members = [(member, start, records[bucket[1]][0] if member == "m_value" else part)
                                for member, start, part in found[0].members or []]


class Member(NamedTuple):
    """An answer such as `Page.bytes[]`."""
    records: list[Layout]
    paths: list[str]  # Without indexes; several where it lists a union's members.

    def lies_at(self, layout: Layout, offset: int) -> bool:
        return any(f"{INDEXES.sub('', path)}.".startswith(f".{told}.")
                   for record, inner in layouts_at(layout, offset) if any(is_same(record, r) for r in self.records)
                   for path in field_paths(record, inner) for told in self.paths)


class Judge:
    def __init__(self, declarations: Declarations, trace: Trace, bias: int) -> None:
        self.declared, self.holders, self.bias = declarations, trace.holders, bias
        fill_raw_storage(declarations.records)
        types = {access.span[1] for access in trace.accesses} | {name for _, name in trace.holders}
        self.tracked = [self.truth(name, 0)[0] for name in types]

    def truth(self, tracked_as: str, offset: int) -> tuple[Layout, int]:
        if tracked_as == DATA:
            return Layout(0, DATA), 0
        name, _, part_start = tracked_as.removesuffix("...").partition("+")
        found = [record for one in name.split("|") for record in self.declared.records.get(KEYWORDS.sub("", one), [])]
        if len(found) != 1:
            raise SystemExit(f"the tracked type {name} has {len(found)} definitions in the binary")
        return found[0], int(part_start or "0", 16) + offset

    def describe(self, access: Access) -> str:
        truth, offset = self.truth(access.span[1], access.offset)
        if truth.name == DATA:
            return f"the data of {access.owner or 'a global'}"
        return KEYWORDS.sub("", access.span[1]).partition("|")[0] + field_paths(truth, offset)[0]

    def global_at(self, address: int) -> Optional[tuple[str, Layout, int]]:
        return next(((name, layout, address - self.bias - start) for start, name, layout in self.declared.globals
                     if 0 <= address - self.bias - start < layout.size), None)

    def member(self, name: str) -> Optional[Member]:
        for dot in re.finditer(r"\.", name):
            if records := self.declared.records.get(name[:dot.start()]):
                return Member(records, INDEXES.sub("", name[dot.end():]).split("|"))
        return None

    def held_by(self, span: Span, member: Member, depth: int = 1) -> bool:
        """Whether the member has pointed into the span, through that many pointers at most."""
        return any(member.lies_at(*self.truth(holder[1], offset))
                   or (depth > 1 and holder[1] == DATA and self.held_by(holder, member, depth - 1))
                   for holder, offset in self.holders.get(span, ()))

    def is_watched(self, member: Member) -> bool:
        return any(contains(tracked, record) for tracked in self.tracked for record in member.records)

    def record_verdict(self, access: Access, told: Layout, told_offset: Optional[int]) -> str:
        truth, offset = self.truth(access.span[1], access.offset)
        found = "vague" if told_offset is None else "right"
        if holds(truth, offset, told, told_offset):
            return found
        if (around := self.global_at(access.address)) and holds(around[1], around[2], told, told_offset):
            return found
        if contains(told, truth) and (told_offset is None or holds(told, told_offset, truth, offset)):
            if told.size == truth.size and STANDARD_LIBRARY.match(told.name):
                return found
            return "vague" if access.span[1].endswith("...") else "wrong"
        # The string functions read whole vectors, past the end of what they were given.
        may_overrun = access.in_runtime_library and access.manner == "vector"
        return "vague" if may_overrun and contains(truth, told) else "wrong"

    def pointer_verdict(self, access: Access, name: str, member: Member) -> str:
        truth, offset = self.truth(access.span[1], access.offset)
        # An arena's pointer leads to the objects in it without pointing into any.
        is_arena = name.endswith(".arena[]") and name.removesuffix("[]") in access.owner.split()
        if is_arena or self.held_by(access.span, member, 2 if name.endswith("[][]") else 1):
            is_array = any(part.element and is_scalar(part.element) for part, _ in layouts_at(truth, offset))
            return "right" if truth.name == DATA or is_array else "vague"
        return "wrong" if self.is_watched(member) else "vague"

    def choice_verdict(self, access: Access, choice: str, is_pointed_to: bool) -> str:
        member = self.member(choice)
        assert member
        if member.lies_at(*self.truth(access.span[1], access.offset)):
            return "right"
        is_pointed_to = is_pointed_to or choice.endswith("[]")
        return self.pointer_verdict(access, choice.removesuffix("[]") + "[]", member) if is_pointed_to else "wrong"

    def scalar_verdict(self, access: Access, name: str) -> str:
        """For the name of a variable or of a scalar type."""
        truth, offset = self.truth(access.span[1], access.offset)
        bare, around = name.partition("[")[0], self.global_at(access.address)
        if around and around[0] == bare.rpartition("::")[2] and name.count("[") <= 1:
            return "right" if truth.name == DATA else "vague"
        if size := 8 if "*" in name else self.declared.scalar_sizes.get(bare):
            sizes = {part.size for part, _ in layouts_at(truth, offset) if is_scalar(part)}
            return "vague" if size == 1 or truth.name == DATA or size in sizes else "wrong"
        # A name without brackets claims that the variable itself was touched.
        is_pointer = name.endswith("[]") and (access.in_runtime_library or self.declared.variables.get(bare, True))
        return "vague" if is_pointer else "wrong"

    def listed_verdict(self, access: Access, choice: str) -> str:
        if self.member(choice):
            return self.choice_verdict(access, choice, False)
        return self.scalar_verdict(access, choice)

    def field_verdict(self, access: Access, answer: Optional[Answer]) -> str:
        if answer is None or answer.type.startswith("(unknown"):
            return "unknown"
        if answer.type.startswith("(stack operation") and access.manner == "push":
            return "vague"
        if answer.type.startswith(("(stack", "(spill", "(constant", "(global offset", "(no memory")):
            return "wrong"
        name = KEYWORDS.sub("", answer.type)
        if records := self.declared.records.get(name):
            verdicts = {self.record_verdict(access, told, answer.offset) for told in records}
            return next(verdict for verdict in ("right", "vague", "wrong") if verdict in verdicts)
        choices = name.removesuffix("[]").split("|")
        if len(choices) > 1 and all(map(self.member, choices)):  # "table.head|entry.next": one of these.
            verdicts = {self.choice_verdict(access, choice, name.endswith("[]")) for choice in choices}
            return verdicts.pop() if len(verdicts) == 1 else "vague"
        # "Order.quantity|limit" and "Job.name[]|buffer[]", but not a union's "Value.text|bytes[]".
        if len(choices) > 1 and (choices[0].endswith("[]") or not name.endswith("[]")):
            verdicts = {self.listed_verdict(access, choice) for choice in name.split("|")}
            return verdicts.pop() if len(verdicts) == 1 else "vague"
        if name.endswith("[]") and (member := self.member(name)):
            return self.pointer_verdict(access, name, member)
        return self.scalar_verdict(access, name)

    def leads_to(self, member: Member, span: Span) -> bool:
        """Through any number of pointers, but not back through an object like the member's own."""
        seen, waiting = {span}, [span]
        while waiting:
            for holder, offset in self.holders.get(waiting.pop(), ()):
                layout, offset = self.truth(holder[1], offset)
                if member.lies_at(layout, offset):
                    return True
                if holder not in seen and not any(contains(layout, record) for record in member.records):
                    seen.add(holder)
                    waiting.append(holder)
        return False

    def one_owner_verdict(self, span: Span, declared: str, told: str) -> str:
        def is_among(names: str) -> bool:
            return any(re.search(rf"(^|\W){re.escape(name)}($|\W)", told) for name in names.split())

        owners, _, further = declared.partition(" in ")
        if is_among(owners):
            return "right"
        member, truth = self.member(told), self.truth(span[1], 0)[0]
        if is_among(further) or not member or not self.is_watched(member):
            return "vague"
        is_own_link = any(contains(truth, record) for record in member.records)
        return "vague" if is_own_link or self.leads_to(member, span) else "wrong"

    def owner_verdict(self, access: Access, told: Optional[str]) -> str:
        if not told or told.startswith("("):
            return "unknown"
        verdicts = {self.one_owner_verdict(access.span, access.owner, one) for one in told.split("|")}
        return verdicts.pop() if len(verdicts) == 1 else "vague"
