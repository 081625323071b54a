"""hotfield advise --emit=c: the new declaration compiles in place of the old, and has the layout that was promised."""
import json
import os
import random
import re
from pathlib import Path

import pytest
from advice_support import Run, accesses
from support import PROGRAMS, build, hotfield, need, run

OLD = re.compile(r"/\* OLD (\w+)( SOURCE)? \*/\n(.*?)/\* END \*/", re.S)
COMPILERS = {"declarations.c": ("gcc", "clang"), "classes.cc": ("g++", "clang++")}


def sampled(binary):
    made = Run(binary)
    for function in accesses(binary):
        if function.startswith("visit_"):
            made.sample(function)
    return made


def built_here(text, name, compiler, output="program"):
    need(compiler)
    Path(name).write_text(text)
    run(compiler, "-O2", "-g", "-Wall", "-Werror", name, "-o", output)
    return Path(output).absolute()


def layouts(binary):
    sampled(binary).advise()
    types = json.loads(hotfield("annotate", "--data-type", "--format=json").stdout)["events"][0]["types"]
    return {each["type"]: (each["size"], {member["name"]: member["offset"] for member in each["members"]
                                          if member["depth"] == 1 and member["entry"] == "member" and member["name"]})
            for each in types}


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize("name, compiler", [(name, each) for name in COMPILERS for each in COMPILERS[name]])
def test_it_compiles_to_the_promised_layout(name, compiler, has_source):
    text = (PROGRAMS / "advice" / name).read_text()
    made = sampled(built_here(text, name, compiler))
    if not has_source:
        Path(name).unlink()
    advice = made.advice()
    changed = [old[1] for old in OLD.finditer(text) if has_source or not old[2]]
    new = {each: made.advise(f"--data-type={each}", "--emit=c").stdout for each in changed}
    for each in changed:
        assert advice[each]["advice"] == "reorder" and advice[each]["declaration"] == new[each]
        assert each != "Basket" or "Base" in advice[each]["visits"][0]["fields"], "a method needs the vtable pointer"
        assert advice[each]["new_size"] <= advice[each]["size"]
        assert bool(advice[each]["declaration_caveat"]) == (not has_source), each
    for other in COMPILERS[name]:
        rebuilt = built_here(OLD.sub(lambda old: new.get(old[1], old[0]), text), name, other, f"by-{other}")
        run(rebuilt)
        found = layouts(rebuilt)
        for each in changed if other == compiler or name.endswith(".c") else []:
            size, offsets = found[advice[each]["type"]]
            promised = {member["name"]: member["offset"] for member in advice[each]["members"]}
            assert size == advice[each]["new_size"] and offsets and offsets.items() <= promised.items(), each


def random_struct(number, chooser):
    """Three hot scalars, a line apart, among cold members of many sizes and alignments."""
    scalars = ["char", "short", "int", "long"]
    members = []
    for hot in "abc":
        for cold in range(chooser.randrange(4)):
            shape = chooser.choice(["", "", "[3]", f" : {chooser.randint(1, 7)}"])
            members.append(f"{chooser.choice(scalars)} {hot}{cold}{shape};")
        members += [f"char {hot}_text[{chooser.randint(64, 71)}];", f"{chooser.choice(scalars)} {hot};"]
    return (f"/* OLD s{number} */\nstruct s{number} {{ {' '.join(members)} }};\n/* END */\n"
            f"long visit_{number}(struct s{number} *it) {{ return (long)it->a + it->b + it->c + {number}; }}\n"
            f"long rare_{number}(struct s{number} *it) {{ return (long)it->a_text[1] + it->c_text[2] + {number}; }}\n")


def test_any_mix_of_members_gets_a_better_order_that_is_no_larger():
    chooser = random.Random(1)
    text = "".join(random_struct(number, chooser) for number in range(150)) + "int main(void) {}\n"
    made = sampled(built_here(text, "many.c", "gcc"))
    for number in range(0, 150, 2):
        made.sample(f"rare_{number}", 1)
    advice = made.advice("--percent-limit=0")
    assert len(advice) == 150 and all(each["lines_after"] <= 1.3 for each in advice.values())
    found = layouts(built_here(OLD.sub(lambda old: advice[old[1]]["declaration"], text), "many.c", "gcc", "new"))
    for each in advice.values():
        size, offsets = found[each["type"]]
        assert offsets.items() >= {(member["name"], member["offset"]) for member in each["members"]}
        assert size == each["new_size"] <= each["size"]


@pytest.fixture
def advice():
    return sampled(build("advice/declarations.c")).advice()


def test_comments_macros_and_conditionals_move_with_their_members(advice):
    declaration = advice["commented"]["declaration"]
    for part in ("typedef struct commented { /* A comment with } and ; in it. */\n#define TEXT_SIZE",
                 "\tlong first; /* Stays with first,\n\t             * over two lines. */\n",
                 "\t/* Stays with flags. */\n\tunsigned flags;\n#define FLAG_OPEN 1\n"
                 "#ifdef NEVER\n\tint disabled;\n#endif",
                 "#if !WITH_LIMIT\n\tshort limit;\n#else\n\tlong limit;\n#endif\n", "\tint last; // Stays with last.\n",
                 "\tchar text[TEXT_SIZE];\n", "\tBITMAP(map, 256);\n", "\n} commented_t, *commented_pointer;\n"):
        assert part in declaration


def test_what_may_be_an_abi_is_named_and_keeps_its_place(advice):
    warned = {name: each["warnings"] for name, each in advice.items() if each["warnings"]}
    assert set(warned) == {"derived", "with_macro", "packed", "packed_by_two"}
    assert all(len(warnings) == 1 and "ABI" in warnings[0] for warnings in warned.values())
    assert advice["derived"]["members"][0]["name"] == "base" and advice["flexible"]["members"][-1]["name"] == "items"
    assert "\tCOMMON_HEAD;\n\tint last;\n" in advice["with_macro"]["declaration"]


SMALL = ("struct job {\n\tlong first;\n\tchar text[100];\n\tlong last_of_all_fields;\n};\n"
         "long visit_job(struct job *job) { return job->first + job->last_of_all_fields; }\nint main(void) {}\n")
REORDERED = "struct job {\n\tlong first;\n\tlong last_of_all_fields;\n\tchar text[100];\n};\n"


@pytest.mark.parametrize("edited, is_used", [
    ("\n" * 30 + "/* struct job { */" + SMALL, True), (SMALL.replace("\n", "\r\n"), True), ("\ufeff" + SMALL, True),
    (SMALL.replace("first", "renamed"), False), (SMALL[:40], False), ("", False), ("#if\n{(" * 1000, False)],
    ids=["moved", "CRLF", "BOM", "renamed", "cut", "empty", "garbage"])
def test_a_source_that_changed_after_the_build(edited, is_used):
    made = sampled(built_here(SMALL, "job.c", "gcc"))
    Path("job.c").write_text(edited)
    emitted = made.advise("--emit=c")
    assert emitted.stdout.replace(" /* hot */", "").replace("long int", "long") == REORDERED
    assert ("debug information" not in emitted.stderr) == is_used


def test_code_that_may_rely_on_the_order_is_pointed_out():
    text = f"#include <stddef.h>\n{SMALL}size_t cleared = offsetof(struct job, text);\n"
    assert "job.c:9 takes offsetof()" in sampled(built_here(text, "job.c", "gcc")).advise("--emit=c").stderr


def test_hostile_text_neither_drives_a_terminal_nor_becomes_code():
    binary = built_here(SMALL.replace("first;", "first; /* \x1b[2J */", 1), "job.c", "gcc")
    assert "first; /* \\x1b[2J */" in sampled(binary).advise("--emit=c").stdout
    binary.write_bytes(binary.read_bytes().replace(b"last_of_all_fields", b"x;}\n#include<e>//\x1b"))
    assert "\tlong int x____include<e>___; /* hot */\n" in sampled(binary).advise("--emit=c").stdout


@pytest.mark.parametrize("command", ["advise", "annotate"])
def test_a_type_can_be_named_by_its_typedef(command):
    sampled(built_here(f"typedef struct job job_t;\n{SMALL}job_t *current;\n", "job.c", "gcc")).advise()
    assert "last_of_all_fields" in hotfield(command, "--data-type=job_t").stdout


def test_spaces_in_template_arguments_do_not_matter():
    made = sampled(built_here((PROGRAMS / "advice/classes.cc").read_text(), "classes.cc", "clang++"))
    assert "struct Box" in made.advise("--data-type=Box<long,100>", "--emit=c").stdout


def test_without_debug_information_nothing_is_called_fine():
    binary = built_here(SMALL, "job.c", "gcc")
    made = sampled(binary)
    run("strip", "--strip-debug", binary)
    notes = made.advise("--emit=c").stderr
    assert "-g" in notes and "leave it" not in notes


def test_source_that_is_newer_than_the_recording_is_pointed_out():
    sampled(built_here(SMALL, "job.c", "gcc")).advise()
    assert "newer" not in hotfield("annotate").stderr
    os.utime("job.c", (0, Path("perf.data").stat().st_mtime + 1))
    assert "job.c is newer than the recording" in hotfield("annotate").stderr
