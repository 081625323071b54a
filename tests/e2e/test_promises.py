"""The two promises: what the release offered keeps working, and what users stored with it opens whole."""
import csv
import json
import os
import platform
import shutil
from collections import Counter
from pathlib import Path

import pytest

import released
from fdo_support import read_profile
from known_profile import known_recording
from support import HOTFIELD, build, hotfield, run

# Today's program may add a key, but not drop one or change its type.
DOCUMENTS = [
    "report -s comm,pid,cpu,dso,sym,symoff,srcline,type,typeoff,typecln,mem", "report --stats",
    "annotate --data-type", "annotate --code-with-type --explain", "advise", "sharing", "diff",
]


@pytest.fixture(scope="module", autouse=True)
def built_release():
    released.prepare()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))


def old(*arguments, **options):
    return run(released.PROGRAM, *arguments, **options)


@pytest.mark.parametrize("command", [*released.COMMANDS, *released.ALIASES])
def test_every_command_and_flag_is_still_taken(command):
    forms = released.accepted_flags(command)
    assert ["--no-pager"] in forms and ["--color", "never"] in forms
    assert hotfield(*command.split(), "--help", *(word for form in forms for word in form)).stdout.startswith("Usage: ")
    # A flag that had come to need a value would have swallowed the word after it.
    for form in forms if command in released.COMMANDS else []:
        if len(form) == 1 and not form[0].startswith("--no-"):
            hotfield(command, "--help", *form)


@pytest.mark.parametrize("command", released.COMMANDS)
def test_every_abbreviation_keeps_its_meaning(command):
    """Tries each that a newer option also starts with. Alone, or with a bad value, it is refused by its whole name."""
    names = released.long_names(command)
    newer = set(released.long_names(command, HOTFIELD)) - set(names)
    opposites = [f"--{name}" for at, name in enumerate(names) if f"no-{name}" in names[:at]]
    assert "--pager" in opposites
    for words in (opposites, [f"{name}=true" for name in opposites], *([name] for name in opposites)):
        assert hotfield(command, "--help", *words).stdout.startswith("Usage: ")
    for start in sorted({name[:length] for name in newer for length in range(1, len(name) + 1)}):
        meant = [name for name in names if name.startswith(start)]
        if len(meant) != 1 or start in names:
            continue
        for dashes in ("--", "-") if command == "fdo" else ("--",):
            for value in ("",) if f"--{meant[0]}" in opposites else ("", "=?"):
                short, whole = (hotfield(command, "--help", f"{dashes}{name}{value}", status=None)
                                for name in (start, meant[0]))
                assert short.returncode == whole.returncode, short.stderr
                assert short.stderr.replace(f"'{dashes}{start}'", f"'{dashes}{meant[0]}'") == whole.stderr


@pytest.mark.parametrize("name", ["create_llvm_prof", "create_gcov"])
def test_the_other_names_still_work(name):
    Path(name).symlink_to(HOTFIELD)
    assert "--binary" in run(f"./{name}", "--help").stdout


def samples_in(program, recording, binary):
    """Those in the binary, by all that the release could say of them."""
    [event] = json.loads(run(program, "report", "-i", recording, "-s", "comm,symoff,srcline,typeoff", "--no-children",
                             "--format=json").stdout)["events"]
    counts = Counter()
    for row in event["rows"]:
        if row["dso"] == binary and row["symbol"] == "walk":
            counts[row["comm"], row["address"], row["line"], row["field"]] += row["samples"]
    return event["name"], event["samples"], counts


def stacks_in(program, recording):
    lines = run(program, "export", "--format=folded", "-i", recording).stdout.splitlines()
    return [line for line in sorted(lines) if line.split()[0].endswith("walk")]


@pytest.mark.parametrize("options", ["", "-g", "--call-graph dwarf -z", "-o -"])
def test_its_recordings_give_the_same_answers_from_its_cache_alone(options):
    shutil.copy(build("ring_walk.c"), "app")
    with open("perf.data" if options == "-o -" else os.devnull, "w") as output:
        old("record", "-q", "-e", "cpu-clock:u", *options.split(), "--", "./app", capture_output=False, stdout=output)
    os.remove("app")
    expected = samples_in(released.PROGRAM, "perf.data", "app")
    assert any(field == "next" for *_, field in expected[2])
    assert samples_in(HOTFIELD, "perf.data", "app") == expected
    assert stacks_in(HOTFIELD, "perf.data") == stacks_in(released.PROGRAM, "perf.data")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_its_bursts_give_the_same_branches():
    binary = build("ring_walk.c")
    old("record", "-b", "-F", "1000", "--", binary)
    hottest = []
    for program in (released.PROGRAM, HOTFIELD):
        run(program, "fdo", f"--binary={binary}", "--out=out")
        [body] = [counts.body for name, counts in read_profile().items() if name == "walk"]
        hottest.append({position for position, count in body.items() if count > max(body.values()) / 2})
    assert hottest[0] == hottest[1] != set()
    assert samples_in(HOTFIELD, "perf.data", binary.name) == samples_in(released.PROGRAM, "perf.data", binary.name)


def shape_of(value, path=""):
    """Each path in a document, with the types that it has; null stands for any."""
    if isinstance(value, dict):
        return {(path, "object")}.union(*(shape_of(member, f"{path}.{key}") for key, member in value.items()))
    if isinstance(value, list):
        return {(path, "array")}.union(*(shape_of(item, f"{path}[]") for item in value))
    kind = {bool: "boolean", int: "number", float: "number", str: "string"}.get(type(value))
    return {(path, None), (path, kind)}


@pytest.fixture(scope="module")
def contended(tmp_path_factory):
    """It gives every command something to say."""
    path = tmp_path_factory.mktemp("contended") / "perf.data"
    old("record", "-q", "-N", "-g", "-e", "cpu-clock:u", "-o", path, "--",
        build("contend.c", flags=("-O2", "-g", "-pthread")), "false", "100")
    return path


@pytest.mark.parametrize("command", DOCUMENTS)
def test_json_and_csv_keep_their_schemas(command, contended):
    words = [*command.split(), *([contended, contended] if command == "diff" else ["-i", contended])]
    before, now = (json.loads(run(program, *words, "--format=json").stdout) for program in (released.PROGRAM, HOTFIELD))
    assert (now["schema"], now["schema_version"]) == (before["schema"], before["schema_version"])
    assert shape_of(before) - shape_of(now) == set()
    table = old(*words, "--format=csv", status=None)
    if table.returncode == 0:
        columns = [next(csv.reader(done.stdout.splitlines())) for done in (table, hotfield(*words, "--format=csv"))]
        assert set(columns[0]) <= set(columns[1])


def test_json_lines_keep_every_key_and_value():
    recording = known_recording(stacks=True)
    before, now = (run(program, "export", "--format=jsonl", "-i", recording).stdout.splitlines()
                   for program in (released.PROGRAM, HOTFIELD))
    assert len(before) == len(now) > 5
    for line, todays in zip(map(json.loads, before), map(json.loads, now)):
        assert shape_of(line) <= shape_of(todays)
        if line.get("field"):
            assert {key: todays[key] for key in line} == line


def test_a_report_that_it_saved_is_still_a_baseline():
    recording = known_recording()
    Path("baseline.json").write_text(old("report", "-s", "typeoff,sym", "--format=json").stdout)
    [event] = json.loads(hotfield("diff", "-s", "sym", "--format=json", "baseline.json", recording).stdout)["events"]
    assert len(event["rows"]) > 5 and all(row["old_samples"] == row["new_samples"] for row in event["rows"])
