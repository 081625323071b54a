"""Data that is named by what a caller passed, and its owner. The samples are page faults, so their number is known."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from reports import samples_by
from support import HOTFIELD, PROGRAMS, build, hotfield, need, run

TOUCHES = 40
IN_LIBRARY = ["buffers.compared[]", "buffers.copied[]", "buffers.measured[]", "record.name[]", "buffers.cleared[]"]
IN_HELPERS = ["buffers.nested[]", "buffers.jumped[]", "buffers.pointed[]", "record.hits", "buffers.fetched[]"]
IN_TEMPORARIES = ["wrapper.text[]", "view.bytes[]"]


def record(program, *options, recorder=HOTFIELD):
    run(recorder, "record", "-e", "page-faults:u", "-c", 1, *options, "-o", "perf.data", "--", program)


def rows(*options):
    return [json.loads(line) for line in hotfield("export", "--format=jsonl", *options).stdout.splitlines()]


def data_name(row):
    name = re.sub(r"^(struct |class )?(\w+::)?", "", row["type"])
    return re.sub(r"\[\d+\]", "[]", f"{name}.{row['field']}") if row["field"] else name


def counts(key, *options):
    found = Counter()
    for row in rows(*options):
        found[key(row)] += row["samples"]
    return found


def each_has_its_touches(found, names):
    assert {name: found[name] for name in names} == dict.fromkeys(names, TOUCHES)


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-O2"]), ("clang-19", ["-O2"]), ("gcc", ["-O2", "-fno-plt"]),
                                             ("gcc", ["-O2", "-static"]), ("gcc", ["-O0"])])
def test_the_default_recording_names_what_callees_touch(compiler, flags):
    record(build("tracing/callees.c", compiler=compiler, flags=["-g", *flags]))
    each_has_its_touches(counts(data_name), IN_LIBRARY + IN_HELPERS + IN_TEMPORARIES)
    each_has_its_touches(counts(lambda row: row["owner"]), ["buffers.wrapped", "buffers.viewed", "buffers.jumped"])


def test_a_library_without_symbols_is_followed_too():
    program = build("tracing/callees.c")
    libc = Path(re.search(r"libc\.so\S* => (\S+)", run("ldd", program).stdout)[1])
    need("objcopy")
    run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, libc.name)
    record(build("tracing/callees.c", flags=["-O2", "-g", "-Wl,-rpath,."]))
    assert not any(row["symbol"] for row in rows() if data_name(row) == "buffers.compared[]")
    each_has_its_touches(counts(data_name), IN_LIBRARY + ["buffers.jumped[]"])


def test_perfs_stack_copies_are_used():
    need("perf")
    record(build("tracing/callees.c"), "--call-graph", "dwarf,1024", "-m", "256", recorder="perf")
    each_has_its_touches(counts(data_name), IN_LIBRARY + IN_HELPERS + IN_TEMPORARIES)


def test_a_chain_that_skips_the_caller_gives_no_wrong_name():
    record(build("tracing/callees.c", flags=["-O2", "-g", "-fno-omit-frame-pointer"]), "-g")
    found = counts(data_name)
    each_has_its_touches(found, ["buffers.compared[]", "buffers.copied[]", "buffers.nested[]", "record.hits"])
    assert all(found[name] in (0, TOUCHES) for name in IN_LIBRARY + IN_HELPERS + IN_TEMPORARIES)
    assert not found["buffers.decoy[]"] and not found["wrapper.unread"]


def test_without_the_stack_callees_stay_unnamed():
    record(build("tracing/callees.c"), "--call-graph", "none")
    found = counts(data_name)
    assert not any(found[name] for name in IN_LIBRARY) and found["buffers.fetched[]"] == TOUCHES


def test_the_top_of_the_stack_makes_no_call_graph():
    record(build("tracing/callees.c"))
    assert "Children" not in hotfield("report").stdout
    assert "\n\t" not in hotfield("script").stdout


def test_answers_do_not_depend_on_jobs():
    record(build("tracing/callees.c"))
    assert rows("-j", 1) == rows("-j", 5)


def test_the_explanation_names_the_caller():
    record(build("tracing/callees.c"))
    told = hotfield("report", "-s", "type", "--explain").stdout
    assert "in a call from in_library; by what was passed there, it is buffers.compared[]" in told


@pytest.mark.parametrize("compiler, level", [("g++", "-O2"), ("clang++-19", "-O2")])
def test_owners(compiler, level):
    record(build("tracing/owners.cc", compiler=compiler, flags=["-g", level]))
    found = counts(lambda row: row["owner"] if data_name(row) in ("Page.first", "Link.next") else None)
    each_has_its_touches(found, ["Store.hot", "Store.cold", "Store.searched", "Store.by_id", "Job.queued", "spare",
                                 "main::local", "Store.pooled", "Value.as.page"])
    by_key = samples_by("perf.data", "owner", "owner")
    assert by_key["Store.hot"] == TOUCHES
    hotfield("save", "-o", "saved")
    assert samples_by("saved", "owner", "owner") == by_key


def test_run_shows_the_owner_and_the_programs_own_line():
    shown = hotfield("run", "-e", "page-faults:u", "-c", 1, "--", build("tracing/callees.c")).stdout
    assert re.search(r"buffers\.c\w+\[\] .*\n +callees\.c:\d+ in \w+: .*mem(cmp|cpy|set)\(", shown)
    shown = hotfield("run", "-e", "page-faults:u", "-c", 1, "--", build("tracing/owners.cc", compiler="g++")).stdout
    assert re.search(r"\(next\).* of Job\.queued", shown) and "Store.cold" in shown.split("Hottest owners:")[1]


def test_a_line_in_a_library_gives_way_to_the_programs():
    record(build("tracing/callees.c"))
    (place,) = {(row["own_file"], row["own_line"]) for row in rows() if data_name(row) == "buffers.compared[]"}
    assert place[0] == str(PROGRAMS / "tracing/callees.c")
    assert "memcmp(" in Path(place[0]).read_text().splitlines()[place[1] - 1]


@pytest.mark.parametrize("source, compiler, flags, first, second", [
    ("folded.c", "gcc", ["-O2", "-g", "-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all"], "apple.weight",
     "order.price"),
    ("merged.rs", "rustc", ["-O", "-g"], "Coin.value", "Stamp.width")])
def test_folded_functions_are_decided_by_the_caller_or_listed(source, compiler, flags, first, second):
    program = build(f"tracing/{source}", compiler=compiler, flags=flags)
    record(program)
    found = counts(data_name)
    assert (found[first], found[second]) == (TOUCHES, 2 * TOUCHES)
    assert len({row["address"] for row in rows() if data_name(row) in (first, second)}) == 1
    record(program, "--call-graph", "none")
    assert counts(lambda row: re.sub(r"\w+::", "", row["type"]))[f"{first}|{second}"] == 3 * TOUCHES
