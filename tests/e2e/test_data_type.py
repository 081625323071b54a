"""annotate --data-type, the evidence views, and the summary of run."""
import csv
import io
import json
import re
from pathlib import Path

import pytest
from known_profile import FLAGS, known_recording, line_of, program
from perf_file import Event, Recording
from support import build, hotfield


@pytest.fixture(autouse=True)
def recording(in_scratch_folder):
    known_recording()


def annotated(*arguments):
    return [" ".join(line.split()) for line in hotfield("annotate", *arguments).stdout.splitlines()]


def test_the_whole_layout():
    lines = [re.sub(r"; most at \S+", "", line) for line in annotated("--data-type=item", "-n", "-q")]
    assert lines[0] == f"Annotate type: 'struct item' in {program()} (82 samples):"
    assert re.fullmatch(rf"82.00% of the event; 128 bytes, 2 cache lines; declared at \S+views.c:"
                        rf"{line_of('struct item {')}", lines[1])
    assert [re.sub(r"union .*\{", "union {", line) for line in lines[3:]] == [
        "Samples offset size field",
        "82 0 0x80 struct item { /* 88% reads, 22% writes */",
        "0 0 0x1 char tag;",
        "/* 7-byte hole at 0x1 */",
        "40 0x8 0x8 long int key; /* 75% reads, 25% writes */",
        "20 0x10 0x10 struct link lru { /* reads */",
        "0 0x10 0x8 struct link *next;",
        "20 0x18 0x8 struct link *previous; /* reads */",
        "};",
        "8 0x20 0x1 unsigned int dirty:1; /* from bit 0; reads and writes */",
        "0 0x20 0x1 unsigned int level:3; /* from bit 1 */",
        "/* 7-byte hole at 0x21 */",
        "2 0x28 0x8 union { /* reads */",
        "2 0x28 0x8 double weight; /* reads */",
        "0 0x28 0x1 unsigned char kind;",
        "};",
        "0 0x30 0x28 char name[40];",
        "/* --- cache line 1 boundary (0x40) was 24 bytes ago --- */",
        "12 0x58 0x20 struct slot slots[4] { /* reads */",
        "0 0x58 0x4 int hits;",
        "12 0x5c 0x4 int misses; /* reads */",
        "};",
        "0 0x78 0x2 short int tail;",
        "/* 6-byte padding at 0x7a */",
        "};",
        "",
    ]


def test_base_classes():
    made = Recording(Event(precise=2))
    loaded = made.load(build("views_classes.cc", compiler="g++", flags=FLAGS))
    made.sample(loaded.address("read_id"), exact=True)
    made.write(Path("perf.data"))
    assert [re.sub(r"; most at \S+", "", line) for line in annotated("--data-type=Order", "-q")][4:] == [
        "100.00 0 0x20 struct shop::Order<double> { /* reads */",
        "100.00 0 0x8 struct shop::Entity { /* base class; reads */",
        "100.00 0 0x8 long int id; /* reads */",
        "};",
        "0.00 0x8 0x10 struct shop::Address address;",
        "0.00 0x18 0x8 double price;",
        "};",
        "",
    ]


def test_choosing_types():
    def names(*arguments):
        return re.findall(r"Annotate type: '(.*)'", hotfield("annotate", *arguments).stdout)
    assert names("--data-type") == ["struct item", "struct link"]
    assert names("--data-type", "--percent-limit=10") == ["struct item"]
    assert names("--data-type=struct link") == names("--data-type", "link") == ["struct link"]
    assert names("--data-type", "-s", "read_next") == ["struct link"]
    assert "did you mean 'item'?" in hotfield("annotate", "--data-type=itme", status=1).stderr
    assert "did you mean 'read_key'?" in hotfield("annotate", "read_kye", status=1).stderr
    assert not any(line.startswith("0.00") for line in annotated("--data-type", "--skip-empty"))


def test_json_and_csv():
    document = json.loads(hotfield("annotate", "--data-type", "--format=json").stdout)
    item = document["events"][0]["types"][0]
    assert (document["schema"], item["type"], item["size"], item["samples"]) == \
        ("hotfield/annotate", "struct item", 128, 82)
    members = {member["field"]: member for member in item["members"]}
    assert (members["key"]["read_samples"], members["key"]["write_samples"]) == (30, 10)
    assert [(line["symbol"], line["line"]) for line in members["key"]["lines"]] == \
        [("read_key", line_of("return item->key")), ("write_key", line_of("item->key = key"))]
    assert members["slots[]"]["array_length"] == 4 and members["level"]["bit_size"] == 3
    rows = csv.DictReader(io.StringIO(hotfield("annotate", "--data-type=item", "--format=csv").stdout))
    assert [(row["entry"], int(row["offset"]), int(row["samples"])) for row in rows] == \
        [(member["entry"], member["offset"], member["samples"]) for member in item["members"]]


def test_type_and_instruction_statistics():
    lines = annotated("--data-type", "--type-stat", "--insn-stat")
    assert lines[lines.index("Annotate data type stats:") + 1] == "total 9, ok 7 (77.8%), bad 2 (22.2%)"
    assert lines[lines.index("Annotate data type stats by samples:") + 1] == "total 100, ok 89 (89.0%), bad 11 (11.0%)"
    assert any(line.startswith("6 : void_pointer bad") for line in lines)
    assert "mov : 5 1 79 6" in lines
    (event,) = json.loads(hotfield("report", "--type-stat", "--insn-stat", "--format=json").stdout)["events"]
    assert {"outcome": "void_pointer", "ok": False, "addresses": 1, "samples": 6} in event["type_stats"]
    assert sum(each["good_samples"] for each in event["instruction_stats"]) == 89


def test_explanations():
    text = hotfield("report", "--explain", "-S", "read_key").stdout
    assert text == hotfield("report", "--debug", "type-profile", "-S", "read_key").stdout
    assert text == hotfield("--debug", "type-profile", "--no-pager", "report", "-S", "read_key").stdout
    evidence = text.split("data-type: struct item +0x8 (key)\n")[1]
    assert "item" in evidence and "rdi" in evidence
    assert "void" in hotfield("report", "--explain", "-S", "read_anything").stdout.split("data-type: (unknown)")[1]
    assert hotfield("annotate", "--data-type=link", "--explain").stdout.count("data-type: ") == 2  # One in an item.


def test_a_program_without_debug_information_gets_the_cure():
    made = Recording(Event(precise=2))
    made.sample(made.load(program("-g0")).address("read_key"), 5, exact=True)
    made.write(Path("perf.data"))
    message = hotfield("report", "-s", "type").stderr
    assert "100% of cpu-clock has no type" in message and "-g" in message


def test_another_architecture_gets_one_clear_word():
    made = Recording(arch="riscv64")
    made.sample(0x1000)
    made.write(Path("perf.data"))
    (message,) = hotfield("annotate", "--data-type").stderr.splitlines()
    assert "types are not supported on riscv64" in message


def test_run_names_the_field_and_its_line():
    done = hotfield("run", "-e", "cpu-clock:u", "--", build("ring_walk.c"))
    hottest, source = done.stdout.split("Hottest fields:\n")[1].splitlines()[:2]
    assert "struct node +0 (next)" in hottest and "node = node->next;" in source and "ring_walk.c:" in source
    assert len(done.stdout.splitlines()) <= 24
    assert "struct node" in hotfield("report", "-s", "type").stdout


def test_run_says_what_to_do_and_passes_on_the_status():
    done = hotfield("run", "-e", "cpu-clock:u", "--", build("ring_walk.c", flags=("-O2",)), "fail", status=7)
    assert "-g" in done.stdout.split("unknown")[1] and "status 7" in done.stderr
    assert "ordinary file" in hotfield("run", "-o", "-", "true", status=2).stderr
