"""hotfield save: a saved profile answers as its recordings do, merges in any order, and is never trusted."""
import itertools
import json
import os
import shutil
import struct
from pathlib import Path

import pytest
from advice_support import Run
from known_profile import known_recording, program
from perf_file import Event, Recording
from reports import report, samples_by
from support import build, hotfield, run

VIEWS = [
    "report", "report --header -s pid,cpu,symoff -n", "report -s typeoff,srcline --type-stat --format=json",
    "report -H -s type,typecln,srcfile", "report -s sym -g caller,srcline", "report --no-inline --max-stack 1",
    "report -s time,tid,buildid --time-quantum 1ms", "report -s typeoff --time 20%-45%", "report -s sym -C 0",
    "annotate --data-type", "annotate --data-type --format=json", "advise --percent-limit 0",
    "advise --format=json --time 50%", "advise --emit=c", "sharing --format=json", "sharing --percent-limit 0",
    "export --format=jsonl", "export --format=folded --fields", "export --format=folded", "export",
    "report --html -",
]
HEADER_SIZE = 28


def answers(*inputs):
    named = [word for path in inputs for word in ("-i", path)]
    return {view: hotfield(*view.split(), *named, text=False).stdout for view in VIEWS}


def save(output, *inputs, **options):
    hotfield("save", "-i", *inputs, "-o", output, **options)
    return Path(output)


@pytest.mark.parametrize("source, flags, words", [
    ("contend.c", ("-pthread",), "-g -- ./program same-line 150"), ("ring_walk.c", (), "-- ./program"),
    ("stacks/fields.c", (), "--call-graph dwarf -- ./program")])
def test_it_answers_without_the_recording_or_the_binaries(source, flags, words):
    binary = shutil.copy(build(source, flags=("-O2", "-g", *flags)), "program")
    hotfield("record", "-N", "-e", "cpu-clock:u", "-F", "999", *words.split())
    expected = answers("perf.data")
    assert b"struct " in expected["annotate --data-type"]
    save("app.hf", "perf.data")
    os.remove("perf.data")
    os.remove(binary)
    found = answers("app.hf")
    assert [view for view in VIEWS if found[view] != expected[view]] == []


def test_diff_takes_saved_profiles():
    save("old.hf", known_recording("old.data"))
    save("new.hf", known_recording("new.data", stacks=True))
    for key in "typeoff", "sym":
        direct = hotfield("diff", "-s", key, "old.data", "new.data").stdout
        assert "read_key" in direct or "(key)" in direct
        assert hotfield("diff", "-s", key, "old.hf", "new.hf").stdout.replace(".hf", ".data") == direct


def three_recordings():
    uses = build("advice/uses.c")
    first = Run(uses).sample("count_bytes", 80, pointer=0x7000_0000_1000)
    other = Recording(Event("cycles", type=0, precise=2), Event(precise=2))
    other.sample(other.load(program()).address("read_key"), 7, exact=True)
    other.sample(0x1234, 2, event=1)
    return [first.recording.write(Path("a.data")), known_recording("b.data", stacks=True), other.write(Path("c.data"))]


def test_merging_gives_one_result_in_any_order_and_grouping():
    recordings = three_recordings()
    whole = save("whole.hf", *recordings).read_bytes()
    saved = [save(path.with_suffix(".hf"), path) for path in recordings]
    for first, second, third in itertools.permutations(saved):
        assert save("all.hf", third, save("two.hf", first, second)).read_bytes() == whole
    assert save("all.hf", saved[2], recordings[1], saved[0], "-j1").read_bytes() == whole
    assert {event["name"]: event["samples"] for event in report("whole.hf", "sym")["events"]} == {
        "cpu-clock": 182, "cycles": 7}


def test_a_profile_can_grow_in_place_and_a_repeat_counts_again():
    save("app.hf", known_recording())
    save("app.hf", "app.hf", "perf.data")
    assert samples_by("app.hf", "sym", "symbol")["read_key"] == 60


def test_filters_choose_what_is_saved():
    save("writer.hf", known_recording(), "--tid=1001")
    assert samples_by("writer.hf", "sym", "symbol") == {"write_key": 10, "set_dirty": 8}
    assert b"read_previous" not in run("zstd", "-dc", "writer.hf", text=False).stdout
    save("early.hf", save("all.hf", "perf.data"), "--time=0%-25%")
    assert samples_by("early.hf", "sym", "symbol") == samples_by("perf.data", "sym", "symbol", options=["--time=25%"])


def test_runs_that_each_stay_in_the_cache_do_so_together():
    paths = []
    for number in range(8):
        one = Run(build("advice/uses.c"))
        for index in range(200):
            one.sample("count_bytes", 1, pointer=0x7000_0000_0000 + (number << 30) + index % 40 * 256)
        paths.append(one.recording.write(Path(f"{number}.data")))
    (advice,) = json.loads(hotfield("advise", "--format=json", "-i", save("all.hf", *paths)).stdout)["types"]
    assert (advice["advice"], advice["samples"]) == ("leave", 1600)


def test_it_holds_no_register_or_stack_contents():
    made, secret = Recording(), 0x5ec2e75ec2e7
    made.sample(made.load(program()).address("compute"), 5, registers={"r12": secret, "sp": 0x7000},
                stack=b"PASSWORD" * 8)
    unpacked = run("zstd", "-dc", save("app.hf", made.write(Path("perf.data"))), text=False).stdout
    varint = bytes(secret >> shift & 0x7f | 0x80 for shift in range(0, 42, 7))
    assert b"compute" in unpacked
    assert not any(trace in unpacked for trace in (b"PASSWORD", struct.pack("<Q", secret)[:6], varint))


def test_a_typedef_still_finds_its_record():
    Path("alias.c").write_text("typedef struct tagged { long count; } alias;\n"
                               "long peek(alias *a) { return a->count; }\nint main(void) { return 0; }\n")
    made = Recording(Event(precise=2))
    made.sample(made.load(build(Path("alias.c").absolute(), flags=("-O2", "-g", "-fcf-protection=none")))
                .address("peek"), 5, exact=True)
    for path in made.write(Path("perf.data")), save("app.hf", "perf.data"):
        assert "'struct tagged'" in hotfield("annotate", "--data-type=alias", "-i", path).stdout
        assert samples_by(path, "sym", "symbol", options=["--types=alias"]) == {"peek": 5}


@pytest.mark.parametrize("command, says", [
    ("annotate", "holds no code"), ("report --explain", "holds no code"), ("report --insn-stat", "holds no code"),
    ("script", "not a recording"), ("report --stats", "not a recording"),
    ("report -s type --keep-skid", "skid undone")])
def test_what_needs_more_says_so(command, says):
    done = hotfield(*command.split(), "-i", save("app.hf", known_recording()), status=1)
    assert "app.hf" in done.stderr and says in done.stderr and not done.stdout


def test_a_partial_result_stays_partial():
    whole = known_recording("whole.data")
    Path("cut.data").write_bytes(whole.read_bytes()[:3000])
    save("merged.hf", save("cut.hf", "cut.data", status=3), whole, status=3)
    for command in "report", "annotate --data-type", "advise", "sharing":
        done = hotfield(*command.split(), "-i", "merged.hf", "--format=json", status=None)
        assert done.returncode == 1 or (done.returncode == 3 and json.loads(done.stdout)["partial"])
        assert "cut.data" in done.stderr
    assert "partial" not in report(whole, "sym")
    Path("cut.json").write_text(json.dumps(report("cut.hf", "typeoff", status=3)))
    for old in "cut.hf", "cut.json":
        assert "(partial" in hotfield("diff", old, whole, status=3).stdout.splitlines()[0]
        assert json.loads(hotfield("diff", whole, old, "--format=json", status=3).stdout)["partial"]


@pytest.mark.parametrize("damage, says", [
    (lambda data: data[:len(data) // 2], "truncated"), (lambda data: data[:26], "header"),
    (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "damaged"), (lambda data: data * 2, "joined"),
    (lambda data: data[:24] + struct.pack("<I", 2) + data[28:], "later hotfield")])
def test_damage_is_named(damage, says):
    Path("bad.hf").write_bytes(damage(save("app.hf", known_recording()).read_bytes()))
    assert says in hotfield("report", "-i", "app.hf", "-i", "bad.hf", status=3).stderr
    # To skip it here would be to lose it.
    message = hotfield("save", "app.hf", "bad.hf", "-o", "bad.hf", status=1).stderr
    assert "bad.hf" in message and says in message and len(message.splitlines()) == 2


def test_a_row_that_names_no_row_is_refused():
    saved = save("app.hf", known_recording())
    inner = run("zstd", "-dc", saved, text=False).stdout.replace(b"\x0a\x09locations", b"\x0a\x09forgotten")
    Path("inner").write_bytes(inner)
    saved.write_bytes(saved.read_bytes()[:HEADER_SIZE] + run("zstd", "-c", "inner", text=False).stdout)
    assert "has no valid 'sampled'" in hotfield("report", "-i", saved, status=1).stderr


@pytest.mark.parametrize("command", ["report --html", "export -o", "save -o", "archive -o"])
def test_no_output_replaces_a_recording(command):
    monday = known_recording("monday.data")
    before = monday.read_bytes()
    known_recording()
    assert "would overwrite a recording" in hotfield(*command.split(), monday, status=2).stderr
    assert monday.read_bytes() == before


def test_only_save_replaces_a_saved_profile():
    before = save("app.hf", known_recording()).read_bytes()
    assert "saved profile" in hotfield("report", "--html", "app.hf", status=2).stderr
    assert Path("app.hf").read_bytes() == before
