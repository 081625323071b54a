"""An index of names spares the reading of other units, and never changes an answer."""
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from binary_support import instructions, patch, record_at, report, section_place
from support import PROGRAMS, hotfield, need, run

UNITS = ("user", "owner", "rival", "keeper", "bystander")
SPARED = {"use_record": "Hidden +0x8 (secret)", "use_agreed": "agreed +0x8 (same)", "use_global": "tally +0x8 (count)",
          "use_static": "keeping +0x8 (held)"}
DISPUTED = ("use_twin", "use_overridden", "use_nested")
NAMES, GNU, GDB_INDEX = "-gpubnames", "-ggnu-pubnames", "-Wl,--gdb-index"
# The compiler, its flags and the linker's. Without the last, GDB adds the index.
INDEXES = {
    "names": ("clang-19", [NAMES], []),
    "names-merged": ("clang-19", [NAMES], ["-fuse-ld=lld", "-Wl,--debug-names"]),
    "names-dwarf64": ("clang-19", [NAMES, "-gdwarf64"], []),
    "names-split": ("clang-19", [NAMES, "-gsplit-dwarf"], []),
    "clang-lld": ("clang-19", [GNU], ["-fuse-ld=lld", GDB_INDEX]),
    "gcc-gold": ("gcc", [], ["-fuse-ld=gold", GDB_INDEX]),
    "gcc-mold": ("gcc", [GNU], ["-fuse-ld=mold", GDB_INDEX]),
    "gcc-gdb": ("gcc", [], None),
}


def build_indexed(kind, language="c", rival_flags=None):
    compiler, flags, link = INDEXES[kind]
    need(compiler, "ld.lld-19", "mold", "gdb-add-index")
    for unit in UNITS:
        its_flags = rival_flags if unit == "rival" and rival_flags is not None else flags
        run(compiler, "-O1", "-g", "-fno-pie", *its_flags, "-x", "c" if unit == "keeper" else language, "-c",
            PROGRAMS / f"indexed/{unit}.c")
    run("objcopy", "--globalize-symbol=kept", "keeper.o")
    run(compiler, "-no-pie", *(f"{unit}.o" for unit in UNITS), *(link or []), "-o", "program")
    if link is None:
        run("gdb-add-index", "program")
    return Path("program").resolve()


def remove_index(binary):
    run("objcopy", "-R", ".debug_names", "-R", ".gdb_index", binary)


def fields(binary, *functions):
    record_at(binary, instructions(binary, *functions))
    return report("sym,typeoff")


def answers(binary):
    """Each disputed name has a run of its own, since the index is not asked once every unit has been read."""
    return ([fields(binary, *SPARED), *(fields(binary, name) for name in DISPUTED if instructions(binary, name))],
            hotfield("coverage", "--list", binary).stdout)


def damage_last_unit(binary):
    listing = run("readelf", "--debug-dump=info", binary).stdout
    patch(binary, section_place(binary, ".debug_info")[0] + int(re.findall(r"<1><(\w+)>.*DW_TAG", listing)[-1], 16),
          "<B", 0x7f)


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("kind", INDEXES)
def test_an_index_changes_no_answer_and_spares_other_units(kind, language):
    binary = build_indexed(kind, language)
    shutil.copy(binary, "indexed")
    indexed = answers(binary)
    remove_index(binary)
    assert answers(binary) == indexed
    for function, field in SPARED.items():
        assert any(row[0] == function and row[1].endswith(field) for row in indexed[0][0][0]), function

    shutil.copy("indexed", binary)
    if kind == "names-split":
        Path("bystander.dwo").unlink()
    else:
        damage_last_unit(binary)
    # GDB lists one unit for a name, which proves nothing of a record or of an external variable.
    functions = ["use_static"] if kind == "gcc-gdb" else SPARED
    rows, notices = fields(binary, *functions)
    assert not notices
    remove_index(binary)
    all_read = fields(binary, *functions)
    assert all_read[0] == rows and re.search("malformed|not found", all_read[1])


@pytest.mark.parametrize("kind", ["names", "clang-lld"])
def test_a_unit_that_the_index_does_not_cover_still_counts(kind):
    binary = build_indexed(kind, rival_flags=[])
    indexed = answers(binary)
    remove_index(binary)
    assert answers(binary) == indexed and "owners" not in str(indexed)


@pytest.mark.parametrize("kind, section", [("names-merged", ".debug_names"), ("clang-lld", ".gdb_index")])
def test_a_damaged_index_is_passed_over(kind, section):
    binary = build_indexed(kind)
    expected, _ = fields(binary, *SPARED)
    sound, chance = binary.read_bytes(), random.Random(1)
    start, size = section_place(binary, section)
    # The header, and the end, where the lists of units are.
    for offset in [*range(0, 40, 4), *range(size - 400, size - 4, 40)]:
        binary.write_bytes(sound)
        patch(binary, start + offset, "<I", chance.getrandbits(32))
        assert report("sym,typeoff")[0] == expected


def test_version_9_of_the_gdb_index():
    """It has one more area, before the pool of names."""
    binary = build_indexed("gcc-gdb")
    start, size = section_place(binary, ".gdb_index")
    old = binary.read_bytes()[start:start + size]
    version, *starts = struct.unpack_from("<6I", old)
    if version == 8:
        header = struct.pack("<7I", 9, *(offset + 4 for offset in starts), starts[-1] + 12)
        Path("index").write_bytes(header + old[24:starts[-1]] + bytes(8) + old[starts[-1]:])
        run("objcopy", "--update-section", ".gdb_index=index", binary)
    damage_last_unit(binary)
    rows, notices = fields(binary, "use_static")
    assert ("use_static", "struct keeping +0x8 (held)") in rows and not notices
