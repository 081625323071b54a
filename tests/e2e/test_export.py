"""`hotfield export`, read back without the code that wrote it."""
import gzip
import json
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

import pytest

from perf_file import HARDWARE, USER, Event, Recording
from support import build, hotfield, run

HOSTILE = '=<script>"a",b;\x1b[2J\n'
Sample = namedtuple("Sample", "functions values labels")


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7f) << shift, shift + 7
        if byte < 0x80:
            yield value
            value = shift = 0


def message(data):
    """Each field's values by its number: integers, or bytes."""
    fields, source = defaultdict(list), iter(data)
    for tag in varints(source):
        assert tag & 7 in (0, 2)
        value = next(varints(source))
        fields[tag >> 3].append(bytes(next(source) for _ in range(value)) if tag & 7 else value)
    return fields


def one(fields, number):
    return fields[number][-1] if fields[number] else 0


class Pprof:
    """By the field numbers of pprof's profile.proto. A reference to anything that is missing raises."""

    def __init__(self, path):
        profile = message(gzip.decompress(Path(path).read_bytes()))
        self.strings = [text.decode() for text in profile[6]]
        assert self.strings[0] == ""
        self.types = [(self.text(kind, 1), self.text(kind, 2)) for kind in map(message, profile[1])]
        self.mappings, self.locations, self.functions = (
            {one(item, 1): item for item in map(message, profile[number])} for number in (3, 4, 5))
        for location in self.locations.values():
            mapping = self.mappings[one(location, 2)] if one(location, 2) else None
            assert not mapping or one(mapping, 2) <= one(location, 3) < one(mapping, 3)
        self.samples = [self.sample(message(sample)) for sample in profile[2]]

    def text(self, fields, number):
        return self.strings[one(fields, number)]

    def sample(self, fields):
        lines = [message(line) for location in varints(b"".join(fields[1])) for line in self.locations[location][4]]
        values = list(varints(b"".join(fields[2])))
        assert len(values) == len(self.types)
        labels = {self.text(label, 1): self.text(label, 2) or one(label, 3) for label in map(message, fields[3])}
        return Sample([self.text(self.functions[one(line, 1)], 2) for line in lines], values, labels)


def totals(pairs):
    counter = Counter()
    for key, value in pairs:
        counter[key] += value
    return counter


def report_rows(*options):
    lines = hotfield("report", "-q", "-n", "--show-total-period", "--no-children", "-g", "none", "-t", "\t", *options)
    rows = [[cell.strip() for cell in line.split("\t")] for line in lines.stdout.splitlines() if line]
    return {row[3]: (int(row[1]), int(row[2])) for row in rows}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "fields.data"
    hotfield("record", "--call-graph", "dwarf", "-F", "4000", "-o", path, "--", build("stacks/fields.c"))
    return path


def test_pprof_totals_equal_the_reports(recorded):
    hotfield("export", "-i", recorded, "-o", "profile.pb.gz")
    profile = Pprof("profile.pb.gz")
    assert profile.types[0] == ("samples", "count")
    assert profile.text(profile.mappings[1], 5) == str(build("stacks/fields.c"))
    for column in (0, 1):
        by_type = totals((sample.labels["type"], sample.values[column]) for sample in profile.samples)
        assert by_type == {name: counts[column] for name, counts in report_rows("-i", recorded, "-s", "type").items()}
    left = [sample for sample in profile.samples
            if sample.labels.get("field") == "left" and "left_of" in sample.functions]
    assert left[0].functions[:3] == ["left_of", "follow_left", "main"] and left[0].functions[-1] == "_start"
    assert {key: left[0].labels[key] for key in ("comm", "type", "offset", "access")} == {
        "comm": "fields", "type": "struct node", "offset": 0, "access": "read"}


def test_folded_totals_equal_the_reports(recorded):
    def folded(*options):
        lines = hotfield("export", "-i", recorded, "--format=folded", *options).stdout.splitlines()
        return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}

    samples, period = report_rows("-i", recorded, "-s", "sym")["[.] follow_left"]
    assert sum(count for stack, count in folded("--no-inline").items() if stack.endswith("main;follow_left")) == samples
    assert sum(count for stack, count in folded("--no-inline", "--period").items()
               if stack.endswith("follow_left")) == period
    assert any(stack.startswith("fields;_start;") and stack.endswith(";left_of;struct node +0 (left)")
               for stack in folded("--fields"))


def test_jsonl_has_rows_for_each_recording(recorded):
    def rows(*options):
        return [json.loads(line) for line in hotfield("export", "--format=jsonl", *options).stdout.splitlines()]

    once, twice = rows("-i", recorded), rows("-i", recorded, "-i", recorded)
    assert sorted(map(json.dumps, 2 * once)) == sorted(map(json.dumps, twice))
    assert totals((row["type"], row["samples"]) for row in once) == {
        name: counts[0] for name, counts in report_rows("-i", recorded, "-s", "type").items()}
    assert all(list(row) == list(once[0]) for row in once)
    row = next(row for row in once if row["field"] == "right" and row["symbol"] == "follow_right")
    assert f"Build ID: {row['build_id']}\n" in run("readelf", "-n", row["binary"]).stdout
    assert (row["offset"], row["width"], row["access"], Path(row["file"]).name) == (8, 8, "read", "fields.c")


@pytest.fixture
def two_events():
    recording = Recording(Event(), Event("cycles", HARDWARE, period=7))
    program = recording.load(build("stacks/fields.c"), comm="fields")
    recording.sample(program.address("main"), count=3)
    recording.sample(program.address("follow_left"), count=2, event=1)
    recording.sample(0x1234, event=1)
    return recording.write(Path("perf.data"))


def test_several_events_without_stacks(two_events):
    hotfield("export", "--no-types", "-o", "profile.pb.gz")
    profile = Pprof("profile.pb.gz")
    assert profile.types == [("cpu-clock_samples", "count"), ("cpu-clock", "nanoseconds"), ("cycles_samples", "count"),
                             ("cycles", "count")]
    assert sorted((sample.functions[-1:], sample.values) for sample in profile.samples) == [
        ([], [0, 0, 1, 7]), (["follow_left"], [0, 0, 2, 14]), (["main"], [3, 750_000, 0, 0])]
    first = hotfield("export", "--format=folded")
    assert first.stdout == "fields;main 3\n" and "'cycles'" in first.stderr
    assert hotfield("export", "--format=folded", "--no-inline", "-e", "cycles").stdout == (
        "fields;[unknown] 1\nfields;follow_left 2\n")
    assert "cycles" in hotfield("export", "-e", "cycle", status=2).stderr


def test_failures_leave_files_whole(two_events):
    before = two_events.read_bytes()
    assert "would overwrite a recording" in hotfield("export", "-o", "./perf.data", status=2).stderr
    assert two_events.read_bytes() == before
    Path("old.pb.gz").write_text("earlier")
    hotfield("export", "-i", "missing.data", "-o", "old.pb.gz", status=1)
    assert Path("old.pb.gz").read_text() == "earlier"
    assert "No space left" in hotfield("export", "--format=jsonl", "-o", "/dev/full", status=1).stderr


def test_hostile_names_stay_text():
    run("objcopy", f"--redefine-sym=main={HOSTILE[1:]}", build("stacks/fields.c"), HOSTILE)
    recording = Recording()
    program = recording.load(Path(HOSTILE).resolve(), comm=b"a;b\n\x1b\xff")
    main = program.bias + Recording().load(build("stacks/fields.c"), base=0).address("main") + 1
    recording.sample(main, callchain=[USER, main, main])
    recording.write(Path("perf.data"))
    spelled = '<script>"a",b;\\x1b[2J\\x0a'

    folded = spelled.replace(";", ":")
    assert hotfield("export", "--format=folded").stdout == f"a:b\\x0a\\x1b\\xff;{folded};{folded} 1\n"
    hotfield("export", "-o", "profile.pb.gz")
    sample, = Pprof("profile.pb.gz").samples
    assert sample.functions == [spelled] * 2 and sample.labels["comm"] == "a;b\\x0a\\x1b\\xff"
    line = hotfield("export", "--format=jsonl").stdout
    assert json.loads(line)["symbol"] == HOSTILE[1:] and line.count("\n") == 1 and "\x1b" not in line
    for command in (["script", "--show-mmap-events"], ["report", "-g", "caller"], ["report", "-g", "folded"]):
        text = hotfield(*command).stdout
        assert spelled in text and "\x1b" not in text
