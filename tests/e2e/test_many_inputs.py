"""Folders and lists of recordings, bad files among them, and several builds at once."""
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from fleet_support import build_id, service, write_fleet
from perf_file import USER, Event, Recording
from reports import report, samples_by
from support import build, hotfield, run

COUNT = 24  # More than stay open at once.


@pytest.fixture
def builds():
    return [service(), service("RELEASE=2"), service("RELEASE=3")]


def by_build_and_field(source, **options):
    return samples_by(source, "buildid,typeoff", "build_id", "type", "field", **options)


@pytest.mark.parametrize("stacks", [False, True])
def test_a_folder_or_a_list_is_each_file_in_it(builds, stacks):
    totals = write_fleet("in", builds, COUNT, stacks=stacks)
    Path("in/.hidden").write_text("x")
    Path("in/rack-0/0.data.77.part").write_text("x")
    os.mkfifo("in/pipe")
    os.symlink("..", "in/rack-1/loop")
    files = sorted(Path("in").glob("*/*.data"))
    Path("in/.list").write_bytes(b"\xef\xbb\xbf# all\r\n\r\n" + b"".join(
        f" {path.relative_to('in')} \r\n".encode() for path in files))
    assert by_build_and_field("in") == by_build_and_field("@in/.list") == totals
    assert samples_by("in/", "comm", "comm").keys() == {"service-0", "service-1"}
    assert hotfield("script", "-G", "-i", "in").stdout.count("\n") == sum(totals.values())
    assert len(json.loads(hotfield("report", "--stats", "--format=json", "-i", "in").stdout)["inputs"]) == COUNT
    assert "read_state" in hotfield("annotate", "-i", "in").stdout


def test_callers_belong_to_their_own_recording():
    """The recordings have one address for different code, and each is closed before the next is opened."""
    for number in range(COUNT):
        recording = Recording(Event(precise=2))
        shutil.copy(service(f"RELEASE={number % 2 + 1}"), f"app{number % 2}")
        loaded = recording.load(Path(f"app{number % 2}").absolute(), comm="app")
        address = loaded.address("read_state")
        recording.sample(address, callchain=[USER, address, loaded.address("main") + 1])
        Path("in").mkdir(exist_ok=True)
        recording.write(Path(f"in/{number}"))
    stacks = hotfield("script", "-i", "in", "-F", "ip,dso").stdout.strip().split("\n\n")
    assert [set(re.findall(r"app\d", stack)) for stack in stacks] == [{f"app{n % 2}"} for n in range(COUNT)]


def test_a_directory_that_perf_wrote_is_one_recording(builds):
    totals = write_fleet("in", builds, 1)
    recording = Recording()
    recording.sample(0x1000, 9)
    recording.write(Path("in/threads"), "directory")
    assert report("in", "dso")["events"][0]["samples"] == sum(totals.values()) + 9


@pytest.mark.parametrize("command", [["report", "-s", "typeoff"], ["report", "--stats"], ["script"], ["advise"],
                                     ["export", "--format=jsonl"], ["save"], ["fdo", "-o", "out/"]])
def test_bad_files_are_skipped(builds, command):
    write_fleet("in", builds, 3)
    good = hotfield(*command, "-i", "in")
    Path("in/empty").touch()
    Path("in/text").write_text("not a recording")
    os.symlink("nowhere", "in/gone")
    done = hotfield(*command, "-i", "in", status=3)
    assert done.stdout.replace(',"partial":true', "") == good.stdout
    assert sorted(re.findall(r"in/(\w+): .*it is skipped", done.stderr)) == ["empty", "gone", "text"]
    assert "none of the 2 inputs" in hotfield(*command, "-i", "in/empty", "-i", "in/text", status=1).stderr
    assert "skipped" not in hotfield(*command, "-i", "in/empty", status=1).stderr


def test_a_damaged_saved_profile_is_skipped_and_the_result_stays_partial(builds):
    totals = write_fleet("in", builds, 3)
    hotfield("save", "-i", "in", "-o", "whole.hf")
    Path("cut.hf").write_bytes(Path("whole.hf").read_bytes()[:-20])
    Path("list").write_text("cut.hf\nwhole.hf\nmissing.hf\n")
    hotfield("save", "-i", "@list", "-o", "all.hf", status=3)
    assert by_build_and_field("all.hf", status=3) == totals


def test_an_empty_folder_or_a_wrong_list_is_an_error():
    Path("in").mkdir()
    Path("list").write_text("some words\n")
    assert "without recordings" in hotfield("report", "-i", "in", status=1).stderr
    assert "line 1" in hotfield("report", "-i", "@list", status=1).stderr


@pytest.mark.parametrize("form, suffix", [("text", "prof"), ("gcov", "afdo")])
def test_fdo_writes_each_build_as_it_would_alone(builds, form, suffix):
    for number in range(9):
        recording = Recording(Event())
        first = recording.load(builds[number % 3], build_id=bytes.fromhex(build_id(builds[number % 3])))
        second = recording.load(builds[0], base=0x7000_0000_0000, build_id=bytes.fromhex(build_id(builds[0])))
        one, other = first.address("read_state"), second.address("read_bytes")
        recording.sample(one, number + 1, branches=[(other + 4, one), (one + 3, other), (other + 4, one)])
        Path("in").mkdir(exist_ok=True)
        recording.write(Path(f"in/{number}"))
    hotfield("fdo", "-i", "in", f"--format={form}", "-o", "out/")
    assert sorted(os.listdir("out")) == sorted(f"{build_id(each)}.{suffix}" for each in builds)
    for binary in builds:
        hotfield("fdo", "-i", "in", f"--format={form}", "-b", binary, "-o", "alone")
        assert Path(f"out/{build_id(binary)}.{suffix}").read_bytes() == Path("alone").read_bytes()
    hotfield("fdo", "-i", "in", "-b", build_id(builds[1]), "-o", "one/")
    assert os.listdir("one") == [f"{build_id(builds[1])}.prof"]


def test_fdo_names_the_builds_that_get_no_profile(builds):
    run("strip", "-g", builds[1], "-o", "bare")
    write_fleet("in", [builds[0], Path("bare").absolute()], 2)
    assert f"{build_id(builds[1])} gets no profile" in hotfield("fdo", "-i", "in", "-o", "out/").stderr
    assert os.listdir("out") == [f"{build_id(builds[0])}.prof"]
    assert "no sample is in a build" in hotfield("fdo", "-i", "in", "-b", "other", "-o", "none/", status=1).stderr


def test_one_layout_is_one_row_and_others_are_told_apart(builds):
    totals = write_fleet("in", [*builds, service("GROWN"), service("SPREAD")], 5)
    done = hotfield("report", "-i", "in", "-s", "type", "-n")
    rows = {name: int(count) for count, name in re.findall(r"% +(\d+) +(struct .*?) *$", done.stdout, re.M)}
    assert rows.keys() == {"struct stats", *(f"struct conn [layout {number}]" for number in (1, 2, 3))}
    assert sum(rows.values()) == sum(totals.values())
    assert f"layout 3 has 192 bytes, in service {build_id(service('GROWN'))[:12]}\n" in done.stderr
    assert "struct conn has 3 layouts" in done.stderr and "struct stats" not in done.stderr
    write_fleet("same", builds, 3)
    done = hotfield("report", "-i", "same", "-s", "typeoff")
    assert done.stdout.count("struct conn +0 (state)") == 1 and "layout" not in done.stdout + done.stderr


def test_many_recordings_are_saved_compact_in_any_grouping(builds):
    totals = write_fleet("in", builds, 104, stacks=True)
    assert "compact" in hotfield("save", "-i", "in", "-o", "all.hf").stderr
    os.mkdir("racks")
    for rack in range(4):
        flags = ["--compact"] if rack == 1 else []
        hotfield("save", *flags, "-i", f"in/rack-{rack}", "-o", f"racks/{rack}.hf")
    hotfield("save", "-i", "racks", "-o", "merged.hf")
    assert Path("merged.hf").read_bytes() == Path("all.hf").read_bytes()
    assert by_build_and_field("all.hf") == totals
    assert samples_by("all.hf", "comm", "comm") == samples_by("in", "comm", "comm")
    assert "--no-compact" in hotfield("report", "-i", "all.hf", "--pid=1000", status=1).stderr
    for view in ["advise"], ["report", "-s", "tid"], ["report", "-s", "host"], ["report", "--html", "page"]:
        assert "is compact" in hotfield(*view, "-i", "all.hf").stderr
    hotfield("save", "--no-compact", "-i", "in", "-o", "full.hf")
    assert len(samples_by("full.hf", "host", "host")) == 104
    hotfield("save", "--pid=1000", "-i", "full.hf", "-o", "one.hf")
    assert by_build_and_field("one.hf") == by_build_and_field("in", options=["--pid=1000"])


def test_a_recording_that_is_named_twice_is_noticed(builds):
    write_fleet("in", builds, 2)
    assert "counts twice" not in hotfield("report", "-i", "in").stderr
    Path("in/latest").symlink_to(next(Path("in").glob("*/*.data")).absolute())
    assert "counts twice" in hotfield("report", "-i", "in").stderr


def test_an_archive_that_was_not_unpacked_is_noticed(builds):
    write_fleet("in", builds, 1)
    hotfield("archive", "-i", "in")
    assert "unpack an archive" in hotfield("report", "-i", "in", "--buildid-dir", "builds.tar").stderr


def test_a_profile_beside_its_recordings_is_noticed(builds):
    write_fleet("in", builds, 2)
    hotfield("save", "-i", "in", "-o", "in/all.hf")
    assert "counts twice" in hotfield("report", "-i", "in").stderr


def test_answers_do_not_depend_on_the_other_recordings():
    """Each build has a wrapper that a pointer may hold, and only some of the recordings show callers."""
    os.mkdir("in")
    program = build("tracing/callees.c")
    for number in range(6):
        copy = Path(f"app{number}")
        copy.write_bytes(program.read_bytes().replace(bytes.fromhex(build_id(program)), bytes([number + 1]) * 20))
        copy.chmod(0o755)
        hotfield("record", "-e", "page-faults:u", "-c", 1, *([] if number else ["--call-graph", "none"]),
                 "-o", f"in/{number}", "--", copy.absolute())
    apart = Counter()
    for path in Path("in").iterdir():
        apart.update(samples_by(path, "typeoff", "type", "field"))
    assert any("wrapper.text[" in name for name, _ in apart)
    assert samples_by("in", "typeoff", "type", "field") == apart
