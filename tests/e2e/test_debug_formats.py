"""Debug information in every shape that it ships in gives the answers of a plain build."""
import functools
import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from binary_support import LEDGER, instructions, patch, record_at, report, section_place
from support import PROGRAMS, build, hotfield, need, run

KEYS = "symoff,typeoff,srcline"
FIELDS = {"struct entry +0 (next)", "struct entry +0x8 (amount)", "struct entry +0x10 (booked.seconds)",
          "struct ledger +0 (first)", "struct ledger +0x8 (total)", "struct ledger +0x10 (latest)"}
SPLIT, TYPES, V4 = "-gsplit-dwarf", "-fdebug-types-section", "-gdwarf-4"
CXX = ("-x", "c++")


def compile_here(compiler, flags, second_flags=None, link=()):
    need(compiler)
    for source, its_flags in zip(LEDGER, (flags, flags if second_flags is None else second_flags)):
        run(compiler, "-O2", "-g", *its_flags, "-c", PROGRAMS / source)
    run(compiler, "-O2", "-g", "ledger.o", "main.o", *link, "-o", "program")
    return Path("program").resolve()


def answers(binary, **options):
    is_cxx = b"_Z7balance" in binary.read_bytes()
    names = ("_Z7balanceP6ledger", "_Z7prependP6ledgerP5entryPKc") if is_cxx else ("balance", "prepend")
    record_at(binary, instructions(binary, *names))
    return report(KEYS, **options)


@functools.cache
def plain_answers(compiler, is_cxx):
    rows, _ = answers(compile_here(compiler, CXX if is_cxx else ()))
    assert FIELDS <= {row[1] for row in rows}
    assert {"ledger.h", "ledger.c", "main.c"} <= {row[2].split(":")[0] for row in rows}
    return rows


def compress(kind):
    return lambda: run("objcopy", f"--compress-debug-sections={kind}", "program")


def dwz(*options):
    def share():
        need("dwz")
        shutil.copy("program", "twin")
        run("dwz", *options, "-m", "common.debug", "program", "twin")
        assert b"booked" not in Path("program").read_bytes()
    return share


def package(tool):
    def pack():
        need(tool)
        run(tool, "ledger.dwo", "main.dwo", "-o", "program.dwp")
        os.remove("ledger.dwo")
        os.remove("main.dwo")
    return pack


def link_debug_file():
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", "program", "program.dbg")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=program.dbg", "program")


EITHER = {
    "dwarf2": (["-gdwarf-2"], None),
    "dwarf3": (["-gdwarf-3"], None),
    "dwarf4": ([V4], None),
    "dwarf64": (["-gdwarf64"], None),
    "zlib": ([], compress("zlib")),
    "zlib-gnu": ([], compress("zlib-gnu")),
    "zstd": ([], compress("zstd")),
    "debuglink": ([], link_debug_file),
    "dwo4": ([SPLIT, V4], None),
    "dwo5": ([SPLIT], None),
    "types4": ([*CXX, TYPES, V4], None),
    "types5": ([*CXX, TYPES], None),
    "dwo-types4": ([*CXX, SPLIT, TYPES, V4], None),
    "dwo-types5": ([*CXX, SPLIT, TYPES], None),
}
FORMATS = {
    **{f"{compiler}-{name}": (compiler, *how) for compiler in ("gcc", "clang-19") for name, how in EITHER.items()},
    "gcc-c-types": ("gcc", [TYPES], None),
    "gcc-dwz": ("gcc", [], dwz()),
    "gcc-dwz-sup": ("gcc", [], dwz("-5")),
    "gcc-dwp4": ("gcc", [SPLIT, V4], package("dwp")),
    "gcc-dwp-types4": ("gcc", [*CXX, SPLIT, TYPES, V4], package("dwp")),
    "clang-dwz": ("clang-19", [V4], dwz()),
    "clang-dwp4": ("clang-19", [SPLIT, V4], package("llvm-dwp-19")),
    "clang-dwp5": ("clang-19", [SPLIT], package("llvm-dwp-19")),
    "clang-dwp-types5": ("clang-19", [*CXX, SPLIT, TYPES], package("llvm-dwp-19")),
    "clang-dwo-in-object": ("clang-19", ["-gsplit-dwarf=single"], None),
    "clang-dwo-inlining": ("clang-19", [SPLIT, V4, "-fsplit-dwarf-inlining"], None),
}


@pytest.mark.parametrize("name", FORMATS)
def test_format_gives_the_plain_answers(name):
    compiler, flags, finish = FORMATS[name]
    expected = plain_answers(compiler, "c++" in flags)
    binary = compile_here(compiler, flags)
    if finish:
        finish()
    assert answers(binary) == (expected, "")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_units_of_different_formats_mix(compiler):
    expected = plain_answers(compiler, False)
    assert answers(compile_here(compiler, ["-gdwarf-3"], [SPLIT])) == (expected, "")


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-flto"]), ("clang-19", ["-flto", "-fuse-ld=lld"]),
                                             ("clang-19", ["-flto=thin", "-fuse-ld=lld"])])
def test_link_time_optimisation_keeps_the_fields(compiler, flags):
    need(compiler, *(["ld.lld-19"] if "clang" in compiler else []))
    # Exported, the functions keep their names and parameters.
    rows, notices = answers(build(*LEDGER, compiler=compiler, flags=("-O2", "-g", "-rdynamic", *flags)))
    assert FIELDS <= {row[1] for row in rows} and not notices


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_dwarf_of_dropped_code_claims_nothing(linker):
    expected = plain_answers("gcc", False)
    binary = compile_here("gcc", ["-ffunction-sections", V4], link=[f"-fuse-ld={linker}", "-Wl,--gc-sections"])
    assert "audit" not in run("nm", binary).stdout
    assert answers(binary) == (expected, "")


def test_moved_dwo_files_are_found_beside_the_binary(tmp_path):
    expected = plain_answers("gcc", False)
    compile_here("gcc", [SPLIT])
    (tmp_path / "moved").mkdir()
    for name in ("program", "ledger.dwo", "main.dwo"):
        shutil.move(name, "moved")
    assert answers(tmp_path / "moved" / "program") == (expected, "")


def test_a_missing_or_stale_dwo_costs_types_but_not_lines():
    expected = plain_answers("gcc", False)
    binary = compile_here("gcc", [SPLIT])
    run("gcc", "-O0", "-g", SPLIT, "-c", PROGRAMS / LEDGER[0])
    os.remove("main.dwo")
    rows, notices = answers(binary)
    assert "ledger.dwo is from another build" in notices and ".dwo files were not found" in notices
    assert not FIELDS & {row[1] for row in rows}
    assert {row[::2] for row in rows} == {row[::2] for row in expected}


def test_a_missing_dwz_file_is_named():
    binary = compile_here("gcc", [])
    dwz()()
    os.remove("common.debug")
    assert "common.debug, which was not found" in answers(binary)[1]


@pytest.mark.parametrize("offset, layout, value", [(4, "<H", 99), (12, "<B", 0x7f), (8, "<I", 0xfffffff)],
                         ids=["version", "first entry", "abbreviations"])
def test_a_malformed_unit_costs_only_itself(offset, layout, value):
    expected = plain_answers("gcc", False)
    binary = compile_here("gcc", [])
    patch(binary, section_place(binary, ".debug_info")[0] + offset, layout, value)
    rows, notices = answers(binary)
    assert "DWARF unit at 0x0 " in notices and "malformed" in notices
    assert {row for row in expected if row[0].startswith("prepend")} <= rows


@pytest.mark.parametrize("entry, target, cause", [
    (r"member\).*: booked", r"structure_type\).*: entry", "a struct contains itself"),
    (r"member\).*: seconds", r"structure_type\).*: entry", "a struct contains itself"),
    (r"array_type", r"structure_type\).*: entry", "a struct contains itself"),
    (r"array_type", r"array_type", "a type is defined by itself"),
    (r"pointer_type", r"pointer_type", "a type is defined by itself"),
])
def test_a_cycle_costs_only_its_unit(entry, target, cause):
    expected = plain_answers("gcc", False)
    binary = compile_here("gcc", [])
    entries = run("readelf", "--debug-dump=info", binary).stdout.split("\n <")
    changed, wanted = (next(text for text in entries if re.search(f"DW_TAG_{pattern}", text, re.DOTALL))
                       for pattern in (entry, target))
    place, value = re.search(r"<(\w+)> +DW_AT_type", changed)[1], re.match(r"\d+><(\w+)>", wanted)[1]
    patch(binary, section_place(binary, ".debug_info")[0] + int(place, 16), "<I", int(value, 16))
    rows, notices = answers(binary)
    assert "DWARF unit at 0x0 " in notices and cause in notices
    assert {row for row in expected if row[0].startswith("prepend")} <= rows


def test_damaged_sections_never_crash_or_hang():
    binary = compile_here("gcc", [])
    answers(binary)
    sound, chance = binary.read_bytes(), random.Random(1)
    for name in ("info", "abbrev", "line", "aranges", "rnglists", "loclists"):
        start, size = section_place(binary, f".debug_{name}")
        for _ in range(4):
            data = bytearray(sound)
            for _ in range(4):
                struct.pack_into("B", data, start + chance.randrange(size), chance.randrange(256))
            binary.write_bytes(data)
            assert "balance" in hotfield("report", "-s", KEYS, timeout=60).stdout


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("gcc", (V4,)), ("clang-19", ())])
def test_a_debug_file_that_was_linked_at_another_base(compiler, flags):
    link = ("-no-pie", "-Wl,--build-id=0x0123456789abcdef")
    compile_here(compiler, flags, link=(*link, "-Wl,-Ttext-segment=0x900000"))
    run("objcopy", "--only-keep-debug", "program", "other.debug")
    binary = compile_here(compiler, flags, link=link)
    expected, _ = answers(binary)
    run("objcopy", "--strip-all", "--add-gnu-debuglink=other.debug", "program")
    Path("perf.data").touch()  # A binary that is newer than a made-up recording is doubted.
    assert FIELDS <= {row[1] for row in expected} and report(KEYS) == (expected, "")
