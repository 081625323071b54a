"""The layouts of a binary's records, read from readelf's listing, so that no part of hotfield judges hotfield."""
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Optional

ENTRY = re.compile(r" <(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
ATTRIBUTE = re.compile(r" +<[0-9a-f]+> +DW_AT_(\w+) *: (?:\((?:\w+|offset: \w+)\):? )*(.*)")
ADDRESS = re.compile(r"\(DW_OP_addr: ([0-9a-f]+)\)")
RECORDS = {"structure_type", "class_type", "union_type"}
ALIASES = {"typedef", "const_type", "volatile_type", "restrict_type", "atomic_type"}
POINTERS = {"pointer_type", "reference_type", "rvalue_reference_type", "ptr_to_member_type"}
WANTED = RECORDS | ALIASES | POINTERS | {
    "namespace", "member", "inheritance", "variant_part", "variant", "template_type_param", "array_type",
    "subrange_type", "base_type", "enumeration_type", "variable", "formal_parameter", "subroutine_type"}


@dataclass(eq=False)
class Layout:
    """A record (it has `members`), an array (it has an `element`) or a scalar."""
    size: int
    name: str = ""
    members: Optional[list[tuple[str, int, "Layout"]]] = None
    element: Optional["Layout"] = None
    is_pointer: bool = False


@dataclass
class Declarations:
    """What a binary declares, by name."""
    records: dict[str, list[Layout]] = field(default_factory=dict)  # Typedefs and `tracked_` pointers too.
    scalar_sizes: dict[str, int] = field(default_factory=dict)
    variables: dict[str, bool] = field(default_factory=dict)  # Whether any of that name can point to something.
    globals: list[tuple[int, str, Layout]] = field(default_factory=list)  # With their link-time addresses.


@dataclass(slots=True)
class Entry:
    tag: str
    parent: Optional["Entry"]
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)

    def number(self, name: str, default: int = 0) -> int:
        found = re.match(r"<?(0x[0-9a-f]+|\d+)", self.attributes.get(name, ""))
        return int(found[1], 0) if found else default

    def qualified_name(self) -> str:
        own = self.attributes.get("name", "(anonymous namespace)" if self.tag == "namespace" else "(anonymous)")
        return f"{self.parent.qualified_name()}::{own}" if self.parent else own


def read_entries(binary: Path) -> dict[int, Entry]:
    entries: dict[int, Entry] = {}
    open_entries: list[Optional[Entry]] = []
    entry = None
    command = ["readelf", "--wide", "--debug-dump=info", "--debug-dump=no-follow-links", str(binary)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                          errors="replace") as readelf:
        for line in readelf.stdout or ():
            if line[1:2] == "<" and (start := ENTRY.match(line)):
                del open_entries[int(start[1]):]
                parent = open_entries[-1] if open_entries else None
                entry = Entry(start[3], parent) if start[3] in WANTED else None
                open_entries.append(entry)
                if entry:
                    entries[int(start[2], 16)] = entry
                if entry and parent:
                    parent.children.append(entry)
            elif entry and (attribute := ATTRIBUTE.match(line)):
                entry.attributes[attribute[1]] = attribute[2]
    return entries


class Reader:
    def __init__(self, entries: dict[int, Entry]) -> None:
        self.entries = entries
        self.records: dict[object, Layout] = {}
        self.definitions = {entry.qualified_name(): entry for entry in entries.values()
                            if entry.tag in RECORDS and "declaration" not in entry.attributes}

    def target(self, entry: Entry) -> Optional[Entry]:
        return self.entries.get(entry.number("type", -1))

    def layout(self, entry: Optional[Entry]) -> Layout:
        if entry is None:
            return Layout(0)
        if entry.tag in ALIASES:
            layout = self.layout(self.target(entry))
            if entry.tag == "typedef" and layout.name.endswith("(anonymous)"):
                layout.name = entry.qualified_name()
            return layout
        if entry.tag == "array_type":
            layout = self.layout(self.target(entry))
            for bounds in reversed(entry.children):
                layout = Layout(layout.size * bounds.number("count", bounds.number("upper_bound", -1) + 1),
                                element=layout)
            return layout
        if entry.tag in RECORDS:
            is_declared = "declaration" in entry.attributes
            return self.record(self.definitions.get(entry.qualified_name(), entry) if is_declared else entry)
        return Layout(entry.number("byte_size", 8), is_pointer=entry.tag in POINTERS)

    def record(self, entry: Entry) -> Layout:
        name, size = entry.qualified_name(), entry.number("byte_size")
        if re.match(r"__aligned_(membuf|buffer)<", entry.attributes.get("name", "")):
            return next((self.layout(self.target(child)) for child in entry.children
                         if child.tag == "template_type_param"), Layout(size))
        key = (name, size) if "name" in entry.attributes else id(entry)
        if key not in self.records:
            self.records[key] = layout = Layout(size, name, [])
            layout.members = sorted(self.members(entry), key=lambda member: member[1])
        return self.records[key]

    def members(self, entry: Entry) -> Iterator[tuple[str, int, Layout]]:
        for child in entry.children:
            if child.tag in ("variant_part", "variant"):
                yield from self.members(child)
            elif child.tag in ("member", "inheritance") and not {"declaration", "virtuality"} & set(child.attributes):
                offset = child.number("data_member_location") + child.number("data_bit_offset") // 8
                layout = self.layout(self.target(child))
                if "data_bit_offset" in child.attributes:
                    layout = Layout((child.number("data_bit_offset") % 8 + child.number("bit_size") + 7) // 8)
                yield child.attributes.get("name", ""), offset, layout


def can_point(layout: Layout) -> bool:
    return can_point(layout.element) if layout.element else layout.is_pointer or layout.members is not None


def add_record(declarations: Declarations, entry: Entry, layout: Layout) -> None:
    """With and without its scope."""
    for spelling in {entry.attributes["name"], entry.qualified_name()} if layout.members else ():
        known = declarations.records.setdefault(spelling, [])
        if not any((layout.name, layout.size) == (other.name, other.size) for other in known):
            known.append(layout)


def add_variable(declarations: Declarations, entry: Entry, reader: Reader) -> None:
    name, layout = entry.attributes["name"], reader.layout(reader.target(entry))
    declarations.variables[name] = declarations.variables.get(name, False) or can_point(layout)
    if address := ADDRESS.search(entry.attributes.get("location", "")):
        declarations.globals.append((int(address[1], 16), name, layout))
    if name.startswith("tracked_") and (pointer := reader.target(entry)):
        add_record(declarations, entry, reader.layout(reader.target(pointer)))


def with_inherited(entry: Entry, entries: dict[int, Entry]) -> dict[str, str]:
    """A global that a header has declared, or that LTO has placed, repeats neither its name nor its type."""
    origin = entries.get(entry.number("abstract_origin", entry.number("specification", -1)))
    return with_inherited(origin, entries) | entry.attributes if origin else entry.attributes


def read_declarations(binary: Path) -> Declarations:
    reader = Reader(read_entries(binary))
    declarations = Declarations()
    for entry in reader.entries.values():
        if ADDRESS.search(entry.attributes.get("location", "")):
            entry.attributes = with_inherited(entry, reader.entries)
        if "name" not in entry.attributes:
            continue
        if entry.tag in ("variable", "formal_parameter"):
            add_variable(declarations, entry, reader)
        elif entry.tag in RECORDS | {"typedef", "base_type", "enumeration_type"}:
            layout = reader.layout(entry)
            add_record(declarations, entry, layout)
            if layout.members is None:
                declarations.scalar_sizes[entry.qualified_name()] = layout.size
    return declarations
