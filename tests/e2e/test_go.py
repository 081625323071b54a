"""Go programs, with the `go` on the path; and the pprof export in Go's own tools."""
import fcntl
import hashlib
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from binary_support import instructions, record_at
from stack_support import names, stacks_of
from support import BUILT, PROGRAMS, build, hotfield, need, run

SHOP = PROGRAMS / "go" / "shop.go"
STRIPPED = ("-ldflags=-s -w",)


def go(*arguments, **environment):
    need("go")
    return run("go", *arguments, env={**os.environ, "GOCACHE": str(BUILT / "go"), "CGO_ENABLED": "0", **environment})


def go_is_at_least(minor):
    return int(re.match(r"go1\.(\d+)", go("env", "GOVERSION").stdout)[1]) >= minor


def shop(*flags):
    key = hashlib.sha256(repr((flags, SHOP.read_bytes(), go("version").stdout)).encode()).hexdigest()[:16]
    binary = BUILT / key / "shop"
    binary.parent.mkdir(parents=True, exist_ok=True)
    with open(binary.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not binary.exists():
            go("build", *flags, "-o", binary, SHOP)
    return binary


def line_of(comment):
    return next(number for number, line in enumerate(SHOP.read_text().splitlines(), 1) if line.endswith(comment))


def sites():
    return [json.loads(row) for row in hotfield("export", "--format=jsonl").stdout.splitlines()]


@pytest.mark.parametrize("function, expected", [
    ("main.(*Node).Sum", {"Node.Key", "Node.Next"}),
    ("main.credit", {"Account.Balance", "Large.Total"}),
    ("main.secondKey", {"Node.Key", "Node.Next"}),
    ("main.(*Queue).Front", {"Queue.array", "Queue.len", "Queue.cap"}),
])
def test_fields_through_receivers_maps_and_results(function, expected):
    record_at(shop(), instructions(shop(), function))
    assert {f"{site['type'].removeprefix('struct main.')}.{site['field']}" for site in sites()
            if site["type"].startswith("struct main.")} == expected


def test_a_type_is_found_without_its_package():
    record_at(shop(), instructions(shop(), "main.credit"))
    assert "Annotate type: 'struct main.Account'" in hotfield("annotate", "--data-type=Account").stdout


def test_a_stripped_binary_has_the_same_names_and_lines():
    addresses = instructions(shop(), "main.(*Node).Sum", "main.walk", "main.credit")
    places = []
    for binary in shop(), shop(*STRIPPED):
        record_at(binary, addresses)
        places.append([(site["address"], site["symbol"], site["file"], site["line"]) for site in sites()])
    assert places[0] == places[1]
    assert ("main.(*Node).Sum", str(SHOP), line_of("in mix")) in [place[1:] for place in places[1]]


@pytest.mark.parametrize("flags", [(), STRIPPED, ("-buildmode=pie", *STRIPPED)], ids=["plain", "stripped", "pie"])
@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_a_leaf_keeps_its_caller(flags, method):
    hotfield("record", "-e", "cpu-clock:u", "--call-graph", method, "--", shop(*flags))
    chains = Counter(" ".join(names(stack)) for stack in stacks_of("perf.data", "--no-inline")
                     if stack[0].name == "main.(*Node).Sum")
    assert {re.sub(r"\.abi0$", "", chain) for chain in chains} == {
        "main.(*Node).Sum main.walk main.main runtime.main runtime.goexit",
        "main.(*Node).Sum main.main runtime.main runtime.goexit"}
    event, = json.loads(hotfield("report", "--format=json", "-s", "sym").stdout)["events"]
    assert sum(end["samples"] for end in event["stacks"] if end["end"] == "complete") >= chains.total()


def test_the_compiler_takes_the_export_for_its_profile():
    if not go_is_at_least(23):
        pytest.skip("`go tool preprofile` came with Go 1.23")
    hotfield("record", "-e", "cpu-clock:u", "-g", "--", shop())
    hotfield("export", "-o", "default.pgo")
    edges = go("tool", "preprofile", "-i", "default.pgo").stdout
    assert f"main.walk\nmain.(*Node).Sum\n{line_of('in walk') - line_of('walk starts')} " in edges


def test_pprof_finds_a_function_of_a_program_from_lld_and_its_first_line():
    need("ld.lld")
    program = build("tracing/callees.c", compiler="clang-19", flags=["-O2", "-g", "-fuse-ld=lld"])
    addresses = instructions(program, "in_library")[:-1]  # pprof leaves out the last.
    record_at(program, addresses)
    hotfield("export", "-o", "profile.pb.gz")
    first_line = (PROGRAMS / "tracing/callees.c").read_text().partition("void in_library(")[0].count("\n") + 1
    raw = go("tool", "pprof", "-raw", "profile.pb.gz").stdout
    assert set(re.findall(r"in_library \S+ s=(\d+)", raw)) == {str(first_line)}
    listing = go("tool", "pprof", "-sample_index=0", "-disasm=in_library", program, "profile.pb.gz").stdout
    assert [int(address, 16) for address in re.findall(r"^ +1 +1 +([0-9a-f]+):", listing, re.M)] == addresses


def test_pprof_keeps_the_names_of_inlined_trait_methods():
    Path("equal.rs").write_text("#[no_mangle] #[inline(never)] fn same(a: &[u8; 8], b: &[u8; 8]) -> bool { a == b }\n"
                                "fn main() { std::hint::black_box(same as fn(_, _) -> _); }")
    need("rustc")
    run("rustc", "-O", "-g", "equal.rs")
    program = Path("equal").resolve()
    record_at(program, instructions(program, "same"))
    hotfield("export", "-o", "profile.pb.gz")
    assert re.search(r"<.* as .*>::spec_eq", go("tool", "pprof", "-top", "profile.pb.gz").stdout)
