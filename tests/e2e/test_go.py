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
from perf_file import Recording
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
