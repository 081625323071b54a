"""report: sort keys, perf's shapes, filters, and JSON and CSV."""
import csv
import io
import json
import re
from pathlib import Path

import pytest
from known_profile import known_recording, line_of, program
from perf_file import Event, Recording
from support import hotfield, need, run


@pytest.fixture(autouse=True)
def recording(in_scratch_folder):
    known_recording()


def body(*arguments):
    return [line for line in hotfield("report", *arguments).stdout.splitlines() if line and line[0] != "#"]


def shares(keys, *arguments):
    rows = [line.split(";") for line in body("-s", keys, "-t", ";", *arguments)]
    return [(float(row[0].strip(" %")), *(cell.strip() for cell in row[1:])) for row in rows]


def test_the_default_table_is_perfs():
    lines = hotfield("report", "--stdio", "--no-children", "-g", "none").stdout.splitlines()
    start = lines.index("# Samples: 100  of event 'cpu-clock'")
    assert lines[start + 1:start + 9] == [
        "# Event count (approx.): 25000000",
        "# Precision: precise samples, charged where they landed",
        "#",
        "# Overhead  Command  Shared Object  Symbol",
        "# ........  .......  .............  .................",
        "#",
        "    30.00%  reader   views          [.] read_key",
        "    20.00%  reader   views          [.] read_previous",
    ]


@pytest.mark.parametrize("keys", ["comm,dso,sym", "pid,cpu", "srcline"])
def test_rows_agree_with_perf(keys):
    need("perf")
    theirs = run("perf", "report", "-i", "perf.data", "--stdio", "-q", "-n", "-s", keys).stdout.splitlines()
    assert [line.split() for line in body("-n", "-s", keys)] == [line.split() for line in theirs if line.strip()]


@pytest.mark.parametrize("key, first_rows", [
    ("comm", [(82, "reader"), (18, "writer")]),
    ("pid", [(82, "1000:reader"), (18, "1001:writer")]),
    ("cpu", [(82, "000"), (18, "001")]),
    ("dso", [(100, "views")]),
    ("symbol", [(30, "[.] read_key")]),
    ("symoff", [(30, "[.] read_key+0x0")]),
    ("srcline", [(30, f"views.c:{line_of('return item->key')}")]),
    ("srcfile", [(100, "views.c")]),
    ("type", [(82, "struct item"), (7, "struct link"), (6, "(unknown)")]),
    ("typecln", [(70, "struct item: cache-line 0"), (12, "struct item: cache-line 1")]),
    ("typeoff", [(40, "struct item +0x8 (key)"), (20, "struct item +0x18 (lru.previous)"),
                 (12, "struct item +0x5c (slots[].misses)"), (8, "struct item +0x20 (dirty)"),
                 (7, "struct link +0 (next)"), (6, "(unknown) +0 (no field)")]),
])
def test_each_sort_key(key, first_rows):
    assert shares(key)[:len(first_rows)] == first_rows


def test_the_memory_level_key():
    load, hit, level_1, local_ram = 2, 2 << 5, 8 << 5, 0x80 << 5
    made = Recording(Event(precise=2))
    address = made.load(program()).address("read_key")
    made.sample(address, 3, exact=True, data_source=load | hit | level_1)
    made.sample(address, 1, exact=True, data_source=load | hit | local_ram)
    made.write(Path("perf.data"))
    assert shares("mem") == [(75, "L1 hit"), (25, "Local RAM hit")]
    assert "L1 hit         [.] read_key  views          struct item +0x8 (key)" in hotfield("mem", "report").stdout


def test_keys_as_people_type_them():
    assert shares(" Type, sym,,type") == shares("type,sym")
    assert shares("+type") == shares("comm,dso,sym,type")


def test_widths_and_separators():
    assert body("-s", "pid,typeoff", "-t", ";", "-w", "10,20,5")[0] == \
        " 30.00%   ;   1000:reader      ;struct item +0x8 (key)"
    assert body("-s", "sym", "-w", "0,6", "-n")[0] == "    30.00%      30  [.] read_key"
    assert body("-s", "sym", "-w", "0,6")[0] == "    30.00%  [.] re"
    assert body("-s", "sym", "-t", "_")[0].endswith("_[.] read.key")


def test_hierarchy():
    assert body("-H", "-s", "type,typeoff,comm", "--percent-limit", "15") == [
        "    82.00%        struct item",
        "       40.00%        struct item +0x8 (key)",
        "          30.00%        reader",
        "       20.00%        struct item +0x18 (lru.previous)",
        "          20.00%        reader",
    ]


def test_filters():
    assert shares("typeoff", "--comms", "writer") == [(10, "struct item +0x8 (key)"), (8, "struct item +0x20 (dirty)")]
    assert shares("type", "--symbols", "read_key, read_next") == [(30, "struct item"), (7, "struct link")]
    assert shares("type", "-S", "read_key,write_key", "--percentage=relative") == [(100, "struct item")]
    assert shares("dso,comm", "--dsos", program()) == [(82, "reader"), (18, "writer")]
    done = hotfield("report", "--dsos", "other")
    assert "%" not in done.stdout and "no sample was taken in" in done.stderr


def test_a_list_from_a_file():
    Path("names").write_bytes(b"\xef\xbb\xbfread_key \r\n\r\n  read_next")
    assert shares("type", "--symbols", "file://names") == [(30, "struct item"), (7, "struct link")]
    assert "gone" in hotfield("report", "--symbols", "file://gone", status=1).stderr
    typed = '# hot\n"read_key"\nread_next'
    piped = hotfield("report", "-i", "perf.data", "--symbols", "file:///dev/stdin", input=typed)
    assert piped.stdout == hotfield("report", "--symbols", "file://names").stdout
    Path("names").write_text("read_key\nread_next", encoding="utf-16")
    assert "UTF-16" in hotfield("report", "--symbols", "file://names", status=1).stderr


def test_one_type_in_two_binaries_is_one_row_and_two_of_one_name_are_two():
    made = Recording(Event(precise=2))
    for pid, binary in enumerate([program(), program("-DLONGER_TWIN")], 1):
        loaded = made.load(binary, pid)
        made.sample(loaded.address("read_key"), 3, pid, exact=True)
        made.sample(loaded.address("read_twin"), 2 * pid - 1, pid, exact=True)
    made.write(Path("perf.data"))
    assert shares("type") == [(60, "struct item"), (30, "struct twin"), (10, "struct twin")]
    assert re.search(r"100.00 +0x8 +0x8 +long int key;", hotfield("annotate", "--data-type=item").stdout)


def test_each_event_has_a_table_and_says_how_precise_it_is():
    made = Recording(Event("timer"), Event("loads", precise=2), Event("unused"))
    loaded = made.load(program())
    made.sample(loaded.address("read_key") + 4, 2, event=0)
    made.sample(loaded.address("read_next"), 3, event=1, exact=True)
    made.write(Path("perf.data"))
    _, timer, loads = hotfield("report", "-s", "typeoff").stdout.split("# Samples:")
    assert "skid was undone" in timer and "100.00%  struct item +0x8 (key)" in timer
    assert "Precision: precise" in loads and "100.00%  struct link +0 (next)" in loads
    assert "skid is kept" in hotfield("report", "-s", "typeoff", "--keep-skid").stdout


def test_stats():
    assert re.search(r"^ +SAMPLE events: +100  \(", hotfield("report", "--stats").stdout, re.M)
    assert json.loads(hotfield("report", "--stats", "--format=json").stdout)["inputs"][0]["records"]["SAMPLE"] == 100
    assert "perf.data,cpu-clock,SAMPLE,100\n" in hotfield("report", "--stats", "--format=csv").stdout
    assert "# arch : x86_64\n" in hotfield("report", "--header-only").stdout


def test_json_and_csv_have_the_same_rows():
    arguments = ["report", "-s", "pid,sym,srcline,typeoff"]
    document = json.loads(hotfield(*arguments, "--format=json").stdout)
    assert (document["schema"], document["schema_version"]) == ("hotfield/report", 1)
    (event,) = document["events"]
    assert (event["name"], event["samples"], event["period_unit"]) == ("cpu-clock", 100, "ns")
    assert event["rows"][0].items() >= {"percent": 30, "samples": 30, "period": 7_500_000, "tid": 1000, "offset": 8,
                                        "symbol": "read_key", "type": "struct item", "field": "key"}.items()

    def cell(value):
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)
    assert list(csv.DictReader(io.StringIO(hotfield(*arguments, "--format=csv").stdout))) == [
        {"event": "cpu-clock", **{name: cell(value) for name, value in row.items()}} for row in event["rows"]]


def test_a_recording_without_samples():
    Recording().write(Path("perf.data"))
    done = hotfield("report", "--format=json")
    assert json.loads(done.stdout)["events"] == [] and "perf.data has no samples" in done.stderr


def test_the_output_is_the_same_for_any_number_of_jobs():
    known_recording(stacks=True)
    for arguments in (["report", "-s", "sym,typeoff"], ["report", "--html", "-"], ["annotate", "--data-type"]):
        assert hotfield(*arguments, "-j1").stdout == hotfield(*arguments, "-j4").stdout
