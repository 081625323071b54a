"""annotate's view of code: shares, source lines and types for each instruction."""
import csv
import json
import platform
import re
import shutil

import pytest

from decoded import functions_of
from perf_file import Recording
from support import build, hotfield, outside

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")


@pytest.fixture
def binary(tmp_path):
    """With perf.data beside it: 6 timer samples just after tick's load, 2 in its cold part and 2 in main."""
    copy = shutil.copy(build("annotated.c"), tmp_path / "annotated")
    recording = Recording()
    program = recording.load(copy)
    [tick] = functions_of(copy, "tick")
    load, after = tick.blocks[0].insns[:2]
    assert load.accesses == "r8 [rdi+8]"
    recording.sample(program.address("tick") + after.address - load.address, count=6)
    recording.sample(program.address("tick.cold") + 5, count=2)
    recording.sample(program.address("main"), count=2)
    recording.write(tmp_path / "perf.data")
    return copy


def test_shares_lines_and_types(binary):
    text = hotfield("annotate", "-s", "tick", "--code-with-type").stdout
    assert " Percent |\tSource code & Disassembly of annotated for cpu-clock (8 samples, percent: local period)" in text
    assert re.search(r": 15 +long bytes = conn->bytes;\n +75\.00 : +\w+: +mov +0x8\(%rdi\),%r\w+ +"
                     r"# data-type: struct conn \+0x8 \(bytes\)\n", text)
    assert re.search(r"call +\w+ <complain>", text) and "(%rip)  # total" in text
    assert "<tick.cold>:" in text and "<tick>:" in text and "<main>" not in text


def test_plain_annotate_has_no_types_and_the_hottest_function_first(binary):
    text = hotfield("annotate", "-n").stdout
    assert "data-type" not in text and text.index("<tick>:") < text.index("<main>:")
    assert re.search(r"^ +6 : +\w+: +mov +0x8\(%rdi\)", text, re.MULTILINE)
    assert "<main>:" not in hotfield("annotate", "--percent-limit", "21").stdout
    assert "<main>:" in hotfield("annotate", "--percent-limit", "20").stdout


def test_explanations_follow_their_access(binary):
    text = hotfield("annotate", "-s", "tick", "--explain").stdout
    assert re.search(r"\(bytes\)\n +: +.*'conn'", text)


def test_json_and_csv_agree(binary):
    [event] = json.loads(hotfield("annotate", "--code-with-type", "--format=json").stdout)["events"]
    assert [(function["symbol"], function["samples"]) for function in event["functions"]] == [("tick", 8), ("main", 2)]
    insns = [insn for function in event["functions"] for insn in function["instructions"]]
    assert [(insn["field"], insn["line"], insn["percent"]) for insn in insns if insn["samples"] == 6] == [
        ("bytes", 15, 75)]
    rows = list(csv.DictReader(hotfield("annotate", "--code-with-type", "--format=csv").stdout.splitlines()))
    assert [(row["address"], int(row["samples"])) for row in rows] == [
        (insn["address"], insn["samples"]) for insn in insns]


def test_a_missing_binary_is_said(binary):
    binary.unlink()
    assert "100.00% of the event is in code without a symbol" in hotfield("annotate").stdout


@pytest.mark.parametrize("walk, function", [("key", "hash_keys"), ("next", "count_steps")])
def test_timer_samples_go_to_the_field_that_stalled(walk, function):
    program = build(outside("HOTFIELD_SHARED") / "programs" / "stalls.c")
    hotfield("record", "-e", "cpu-clock:u", "-F", "1000", program, walk)
    [event] = json.loads(hotfield("annotate", "-s", function, "--code-with-type", "--format=json").stdout)["events"]
    [hot] = event["functions"]
    assert sum(insn["percent"] for insn in hot["instructions"] if insn["field"] == walk) >= 90
