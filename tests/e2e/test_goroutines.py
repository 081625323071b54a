"""Sharing and advice go by goroutines, whichever threads run them."""
import json
import re
from pathlib import Path

import pytest
from advice_support import Run
from support import hotfield, run
from test_go import go

PROGRAM = """package main

type Stats struct {
\tHits, Bytes int64
\tNext *Stats
\tAll map[string][]*Stats
}

//go:noinline
func hit(it *Stats) { it.Hits++ }

//go:noinline
func count(it *Stats) { it.Bytes++ }

func main() { it := &Stats{}; hit(it); count(it) }
"""
FIRST, SECOND = 0xc000002340, 0xc0000024e0


def two_writers(*writers):
    """Each is a thread and a goroutine; without one, the sample has no registers."""
    Path("main.go").write_text(PROGRAM)
    go("build", "-o", "program", "main.go")
    made = Run(Path("program").absolute())
    listings = [run("objdump", f"--disassemble=main.{name}", made.binary).stdout for name in ("hit", "count")]
    for _ in range(60):
        for listing, (tid, goroutine) in zip(listings, writers):
            address = made.loaded.bias + int(re.search(r"(\w+):.*inc.*\(%rax\)", listing)[1], 16)
            registers = {"interrupt_registers": {"ax": 0xc000100000, "r14": goroutine}} if goroutine else {}
            made.recording.sample(address, tid=tid, exact=True, **registers)
    return made


def findings():
    return json.loads(hotfield("sharing", "--format=json").stdout)["findings"]


@pytest.mark.parametrize("writers", [[(11, FIRST), (12, FIRST)], [(11, FIRST), (11, SECOND)]])
def test_it_takes_two_goroutines_on_two_threads_to_share(writers):
    assert two_writers(*writers).advice()["Stats"]["advice"] == "leave" and not findings()


def test_threads_alone_are_no_reason_to_pad():
    assert two_writers((11, None), (12, None)).advice()["Stats"]["advice"] == "leave"


def test_two_goroutines_are_kept_apart_in_gos_syntax():
    made = two_writers((11, FIRST), (12, SECOND))
    assert made.advice()["Stats"]["advice"] == "pad"
    assert [user["goroutine"] for user in findings()[0]["threads"]] == [0x2340, 0x24e0]
    text = made.advise().stdout
    assert "Next *Stats" in text and "All map[string][]*Stats" in text and "]byte" in text
    run("patch", "-p1", input=made.advise("--emit=patch").stdout)
    assert "]byte" in Path("main.go").read_text()
    go("build", "-o", "program", "main.go")
