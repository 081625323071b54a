"""Every form of perf.data, whole and damaged."""
import csv
import os
import random
import re
import resource
import struct
import subprocess

import perf_file
import pytest
from perf_file import COMPRESSED, COMPRESSED2, HARDWARE, KERNEL, USER, USER_DEFERRED, Event, Recording, record, words
from reports import report, samples_by
from support import build, hotfield, is_sanitized, need, outside, run

PARTIAL = 3
FORMS = [(form, compress) for form in ("file", "pipe", "directory") for compress in (None, COMPRESSED, COMPRESSED2)]


def numbered(count, *events, **options):
    """Sample n is at address n + 1."""
    recording = Recording(*events, **options)
    recording.comm("demo")
    for number in range(count):
        recording.sample(number + 1)
    return recording


def addresses(path, **options):
    return [int(word, 16) for word in hotfield("script", "-i", path, "-F", "ip", **options).stdout.split()]


def sample_count(path, **options):
    return int(re.search(r"SAMPLE events: +(\d+)", hotfield("report", "--stats", "-i", path, **options).stdout)[1])


@pytest.mark.parametrize("form, compress", FORMS)
def test_every_form_gives_its_samples_in_time_order(tmp_path, form, compress):
    recording, times = Recording(), list(range(1, 301))
    random.Random(1).shuffle(times)
    for time in times:
        recording.sample(time, time=time, raw=random.Random(time).randbytes(200) * 40)
    path = recording.write(tmp_path / "data", form, compress, piece_size=1001)
    assert addresses(path) == sorted(times)
    assert len({hotfield("report", "-i", path, "-j", threads).stdout for threads in (1, 3)}) == 1


@pytest.mark.parametrize("compress", [None, COMPRESSED2])
def test_a_recording_larger_than_the_address_space(tmp_path, compress):
    """Holes that claim to be hardware traces, each larger than a window, lie between the samples."""
    made, trace_size, count = numbered(400), 10 << 20, 400
    with open(tmp_path / "data", "wb") as file:
        file.write(made.pipe_bytes(b""))
        for one in made.records():
            file.write(perf_file.compressed_records(one, compress, 4000) if compress else one)
            file.write(record(71, words(trace_size, 0, 0, 0, 0)))
            file.seek(trace_size, os.SEEK_CUR)
        file.truncate()
    limit = resource.RLIM_INFINITY if is_sanitized() else 1 << 30
    assert addresses("data", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))) == list(
        range(1, count + 1))


def test_a_directory_with_more_files_than_descriptors(tmp_path):
    made = numbered(3)
    path = made.write(tmp_path / "data", "directory")
    for number in range(3, 100):
        (path / f"data.{number}").write_bytes(made.records()[-1])
    assert sample_count(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 1024))) == 100


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_standard_input_and_named_pipes(tmp_path, form):
    path = numbered(50).write(tmp_path / "data", form)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert sample_count("-", stdin=cat.stdout, env={"TMPDIR": str(tmp_path)}) == 50
    with path.open() as file:
        assert sample_count("-", stdin=file) == 50
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert sample_count(f"/dev/fd/{cat.stdout.fileno()}", pass_fds=[cat.stdout.fileno()]) == 50
    assert os.listdir(tmp_path) == ["data"]


@pytest.mark.parametrize("form", ["file", "pipe"])
@pytest.mark.parametrize("size", [64, 96, 112, 136, 144, 176])
def test_old_and_new_attribute_sizes(tmp_path, form, size):
    assert addresses(numbered(3, attr_size=size).write(tmp_path / "data", form)) == [1, 2, 3]


def test_any_choice_of_fields_leaves_the_others_in_place(tmp_path):
    values = {"address": 5, "stream_id": 6, "cpu": 7, "callchain": [USER, 9], "raw": b"abcde", "stack": b"x" * 20,
              "branches": [(1, 2), (3, 4)], "registers": {}, "interrupt_registers": {}, "transaction": 8, "cgroup": 1,
              "physical_address": 9, "data_page_size": 4096, "code_page_size": 4096, "aux": b"trace"}
    choose = random.Random(2)
    events = [Event(f"event{n}", branch_type=choose.choice([0, perf_file.BRANCH_HW_INDEX, perf_file.BRANCH_COUNTERS]))
              for n in range(40)]
    recording, l2_hit = Recording(*events), (0x20 | 0x02) << 5
    for index in range(len(events)):
        weight = choose.choice([{"weight": 77}, {"weight_struct": 5 << 32 | 77}])
        chosen = dict(choose.sample(sorted(values.items()), choose.randrange(len(values) + 1)))
        recording.sample(9, event=index, period=index + 1, data_source=l2_hit, **weight, **chosen)
    found = report(recording.write(tmp_path / "data"), "mem", "--no-children")["events"]
    assert [(event["name"], [(row["period"], row["weight"], row["mem"]) for row in event["rows"]]) for event in found] \
        == [(f"event{n}", [(n + 1, 77, "L2 hit")]) for n in range(40)]


@pytest.mark.parametrize("extras", [0, perf_file.READ_TIMES | perf_file.READ_LOST])
def test_a_group_read_gives_each_member_what_it_counted(tmp_path, extras):
    read_format = perf_file.READ_GROUP | perf_file.READ_ID | extras
    recording = Recording(*(Event(name, read_format=read_format) for name in ("leader", "member")))
    for totals in ((100, 7), (250, 7), (300, 19)):
        recording.sample(1, counters=list(enumerate(totals)))
    events = report(recording.write(tmp_path / "data"), "sym")["events"]
    assert [(event["samples"], event["period"]) for event in events] == [(3, 300), (2, 19)]


def test_deferred_chains_join_by_thread_and_cookie(tmp_path):
    recording, kernel = Recording(), 0xffffffff81000000
    for tid, cookie in ((1, 70), (2, 70), (1, 71), (1, 99)):
        recording.sample(kernel, tid=tid, mode=perf_file.KERNEL_MODE, callchain=[KERNEL, kernel, USER_DEFERRED, cookie])
    for tid, cookie, caller in ((2, 70, 0x200), (1, 71, 0x300), (1, 70, 0x100)):
        recording.deferred_chain(cookie, [caller], tid=tid)
    assert addresses(recording.write(tmp_path / "data")) == [kernel, 0x100, kernel, 0x200, kernel, 0x300, kernel]


def test_payloads_and_unknown_records_are_skipped(tmp_path):
    recording = numbered(1)
    recording.add_bytes(record(71, words(24, 0, 0, 0, 0)) + record(9, bytes(16)))
    recording.add_bytes(record(66, struct.pack("<II", 16, 0)) + b"\xff" * 16)
    for kind in (40, 84, 85, 86, 200):
        recording.add_bytes(record(kind, bytes(24)))
    recording.features[99] = b"from the future"
    recording.sample(2)
    assert addresses(recording.write(tmp_path / "data")) == [1, 2]


def test_events_without_names_get_perfs(tmp_path):
    exclude_kernel_and_hypervisor, exclude_guest = 3 << 5, 1 << 20
    recording = Recording(Event(None, HARDWARE, 1, precise=2, flags=exclude_kernel_and_hypervisor),
                          Event(None, perf_file.CACHE, 0x10002, flags=exclude_guest))
    recording.sample(1)
    recording.sample(1, event=1)
    names = [event["name"] for event in report(recording.write(tmp_path / "data"), "sym")["events"]]
    assert names == ["instructions:upp", "LLC-load-misses"]


def test_lost_samples_are_reported_once(tmp_path):
    recording = numbered(3, Event(read_format=perf_file.READ_LOST))
    recording.add(2, words(1, 9))
    recording.add(13, words(9))
    assert "9 samples were lost" in hotfield("report", "-i", recording.write(tmp_path / "data")).stderr


@pytest.mark.parametrize("form, compress", FORMS[:6])
def test_any_prefix_gives_a_prefix_of_the_samples(tmp_path, form, compress):
    recording, choose = Recording(), random.Random(3)
    for number in range(60):
        recording.sample(number + 1, raw=choose.randbytes(300) * 30 if compress else b"")
    whole = recording.write(tmp_path / "whole", form, compress, piece_size=500).read_bytes()
    counts = []
    for size in sorted(choose.sample(range(len(whole)), 12)):
        (tmp_path / "cut").write_bytes(whole[:size])
        done = hotfield("script", "-i", tmp_path / "cut", "-F", "ip", status=None)
        found = [int(word, 16) for word in done.stdout.split()]
        assert found == list(range(1, len(found) + 1))
        # A pipe that ends between two records looks whole.
        if (form, done.returncode) != ("pipe", 0):
            assert done.returncode in (1, PARTIAL) and "truncated" in done.stderr
        counts.append(len(found))
    assert counts == sorted(counts) and counts[-1] > 20


def test_a_cut_loses_only_the_sample_that_it_hits(tmp_path):
    recording = numbered(10)
    whole = recording.write(tmp_path / "data").read_bytes()
    (tmp_path / "data").write_bytes(whole[:whole.index(recording.records()[-1]) + 39])
    assert sample_count(tmp_path / "data", status=PARTIAL) == 9


def test_a_killed_recorder_leaves_every_whole_sample(tmp_path):
    recording = numbered(10)
    whole = bytearray(recording.write(tmp_path / "data").read_bytes())
    whole[48:56] = bytes(8)
    (tmp_path / "data").write_bytes(whole[:whole.index(recording.records()[-1]) + 40] + b"\x09\0\0")
    assert sample_count(tmp_path / "data", status=PARTIAL) == 10
    assert "killed" in hotfield("report", "-i", tmp_path / "data", status=PARTIAL).stderr


@pytest.mark.parametrize("damage, survivors, cause", [
    (struct.pack("<IHH", 9, 0, 0), [1, 2], "impossible type or size"),
    (record(9, words(7)), [1, 2, 3], "too short"),
    (record(10, words(7)), [1, 2, 3], "too short"),
    (record(COMPRESSED, b"not zstd at all!"), [1, 2, 3], "compressed data is damaged"),
    (record(COMPRESSED2, words(999, 0)), [1, 2, 3], "shorter than its data"),
])
def test_damaged_records(tmp_path, damage, survivors, cause):
    recording = numbered(2)
    recording.add_bytes(damage)
    recording.sample(3)
    path = recording.write(tmp_path / "data")
    assert addresses(path, status=PARTIAL) == survivors
    assert cause in hotfield("report", "-i", path, status=PARTIAL).stderr


@pytest.mark.parametrize("contents, cause", [
    (b"", "is empty"),
    (b"#!/bin/sh\necho this is no recording\n", "not a perf.data file"),
    (b"\x1f\x8b\x08" + bytes(20), "gzip -dc"),
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFILE2" + words(104), "truncated"),
    (b"PERFILE2" + words(16), "describes no event"),
    (b"PERFILE2" + words(104, 0, 104, 0, 104, 0) + bytes(48), "header is damaged"),
])
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "data").write_bytes(contents)
    message = hotfield("report", "-i", tmp_path / "data", status=1).stderr
    assert cause in message and str(tmp_path / "data") in message


def test_a_decompression_bomb_is_refused(tmp_path):
    one_byte_repeated = record(0x4040, b"\x40" * 0x4038, 0x4040)
    path = Recording().write(tmp_path / "data", compress=COMPRESSED, records=[one_byte_repeated] * 9000)
    assert "limit" in hotfield("report", "-i", path, status=1).stderr


def test_a_bomb_of_long_call_chains_is_refused(tmp_path):
    recording = Recording()
    recording.sample(1, callchain=[2**64 - 1] * 8000)
    path = recording.write(tmp_path / "data", compress=COMPRESSED, records=recording.records() * 3000)
    assert "limit" in hotfield("report", "-i", path, status=1).stderr


def test_equal_stack_copies_are_no_bomb(tmp_path):
    recording = Recording()
    recording.sample(1, stack=bytes(65000))
    path = recording.write(tmp_path / "data", compress=COMPRESSED, records=recording.records() * 3000)
    assert 3000 * 65000 > 2**26 + 5000 * path.stat().st_size
    assert sample_count(path) == 3000


def test_joined_recordings_are_not_taken_for_one(tmp_path):
    path = numbered(4).write(tmp_path / "data")
    path.write_bytes(path.read_bytes() * 2)
    assert "several recordings" in hotfield("report", "-i", path, status=PARTIAL).stderr


def test_other_architectures_get_symbols_and_a_word_on_types(tmp_path):
    recording = Recording(arch="riscv64")
    recording.sample(recording.load(build("sites.c")).address("main"))
    path = recording.write(tmp_path / "data")
    assert samples_by(path, "sym", "symbol") == {"main": 1}
    assert "not supported on riscv64" in hotfield("report", "-i", path, "-s", "type").stderr


@pytest.mark.parametrize("options", [[], ["-z"], ["--threads"], ["--threads", "-z", "-g"]])
def test_perfs_own_recordings(tmp_path, options):
    need("perf")
    program, path = build("contend.c", flags=("-O2", "-g", "-pthread")), tmp_path / "data"
    command = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", *options, "-o", path]
    if run(*command, program, "apart", 20, status=None).returncode:
        pytest.skip("perf cannot record here")
    expected = re.search(r"SAMPLE events: +(\d+)", run("perf", "report", "--stats", "-i", path).stdout)[1]
    assert sum(samples_by(path, "sym", "symbol").values()) == int(expected)


def test_public_recordings_give_perfs_counts():
    folder = outside("HOTFIELD_SHARED") / "recordings"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        assert sample_count(folder / row["file"]) == int(row["samples"])
        events = report(folder / row["file"], "comm,dso")["events"]
        assert ";".join(f"{e['name']}={e['samples']}" for e in events if e["samples"]) == row["samples_per_event"]
