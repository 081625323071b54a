"""Threads and mappings over time."""
import random
from collections import Counter

import pytest
from perf_file import GUEST_MODE, KERNEL_MODE, PID, Event, Recording, code_segments
from reports import report, samples_by
from support import build

HUGE_PAGE = 2 << 20


def by_dso(recording, tmp_path):
    return samples_by(recording.write(tmp_path / "data"), "dso", "dso")


def test_a_later_mapping_covers_only_its_own_part(tmp_path):
    recording = Recording()
    recording.mmap("/missing/under", 0x10000, 0x3000)
    recording.sample(0x11000)
    recording.mmap("/missing/over", 0x11000, 0x1000)
    for address in (0x10fff, 0x11000, 0x11fff, 0x12000, 0x13000):
        recording.sample(address)
    assert by_dso(recording, tmp_path) == {"under": 3, "over": 2, "[unknown]": 1}


def test_time_outranks_the_order_in_the_file(tmp_path):
    recording = Recording()
    recording.sample(0x1000, time=30, count=3)
    recording.mmap("/missing/second", 0x1000, 0x1000, time=20)
    recording.sample(0x1000, time=15)
    recording.mmap("/missing/first", 0x1000, 0x1000, time=10)
    assert by_dso(recording, tmp_path) == {"first": 1, "second": 3}


@pytest.mark.parametrize("event", [Event(timed=False), Event(fields={"ip", "tid"})])
def test_without_times_the_file_gives_the_order(tmp_path, event):
    recording = Recording(event, arch=None)
    for name, count in (("first", 1), ("second", 2)):
        recording.mmap(f"/missing/{name}", 0x1000, 0x1000)
        recording.sample(0x1000, count=count, tid=7777)
    assert by_dso(recording, tmp_path) == {"first": 1, "second": 2}


def test_names_follow_fork_and_rename(tmp_path):
    recording = Recording()
    recording.comm("parent")
    recording.fork(PID, tid=PID + 1)
    recording.comm("renamed")
    recording.sample(1, tid=PID + 1)
    recording.comm("worker", tid=PID + 1)
    recording.exit(PID)
    for pid, tid in ((PID, PID + 1), (PID, PID), (PID, 5), (0, 0)):
        recording.sample(1, pid=pid, tid=tid)
    assert samples_by(recording.write(tmp_path / "data"), "pid", "tid", "comm") == {
        (PID + 1, "parent"): 1, (PID + 1, "worker"): 1, (PID, "renamed"): 1, (5, ":5"): 1, (0, "swapper"): 1}


@pytest.mark.parametrize("seed", range(3))
def test_random_histories_agree_with_a_plain_model(tmp_path, seed):
    choose, recording, expected = random.Random(seed), Recording(), Counter()
    pages = {PID: {}}
    for step in range(3000):
        pid, page, action = choose.choice(list(pages)), choose.randrange(1, 40), choose.random()
        if action < 0.2:
            length = choose.randrange(1, 12)
            recording.mmap(f"/missing/lib{step}", page << 12, length << 12, pid=pid)
            pages[pid].update({page + n: f"lib{step}" for n in range(length)})
        elif action < 0.23 and (child := PID + choose.randrange(20)) != pid:
            recording.fork(child, pid)
            pages[child] = dict(pages[pid])
        elif action < 0.24:
            recording.comm("other", pid, exec=True)
            pages[pid] = {}
        else:
            recording.sample(page << 12 | 0x123, pid=pid)
            expected[pid, pages[pid].get(page, "[unknown]")] += 1
    records = recording.records()
    choose.shuffle(records)
    assert samples_by(recording.write(tmp_path / "data", records=records), "pid,dso", "pid", "dso") == expected


def test_the_kernel_and_its_modules_belong_to_every_process(tmp_path):
    recording, text = Recording(), 0xffffffff81000000
    recording.kernel_mmap("[kernel.kallsyms]_stext", 0, text + 0x100000, text)  # As perf 3 wrote it.
    recording.kernel_mmap("/missing/ext4.ko", 0xffffffffc0000000, 0x1000)
    recording.sample(text + 5, pid=1, mode=KERNEL_MODE)
    recording.sample(0xffffffffc0000010, pid=2, mode=KERNEL_MODE)
    recording.sample(text + 5, mode=GUEST_MODE)
    recording.sample(0x400000)
    assert by_dso(recording, tmp_path) == {"[kernel.kallsyms]": 1, "[ext4]": 1, "[unknown]": 2}


@pytest.mark.parametrize("was_running", [False, True])
def test_text_on_huge_pages_keeps_its_symbols(tmp_path, was_running):
    program, recording, base = build("sites.c"), Recording(), 0x7000_0000_0000
    offset, address, _ = code_segments(program)[1][0]
    assert offset == address
    if was_running:
        recording.mmap("/anon_hugepage (deleted)", base, HUGE_PAGE, time=0)
        recording.mmap(program, base + HUGE_PAGE, 0x1000, HUGE_PAGE, time=0)
    else:
        recording.mmap(program, base, HUGE_PAGE + 0x1000)
        recording.mmap("//anon", base, HUGE_PAGE, protection=3)
        recording.mmap("//anon", base, HUGE_PAGE)
    recording.sample(Recording().load(program, base=base).address("read_slot"))
    assert samples_by(recording.write(tmp_path / "data"), "sym", "symbol") == {"read_slot": 1}


@pytest.mark.parametrize("timed, fields", [(True, {"period"}), (False, {"id", "cpu"})])
def test_many_alike_samples_are_added_up_without_crossing_a_change(tmp_path, timed, fields):
    """Enough of them to be folded, with more at one address than a sum holds, and more addresses than sums."""
    events = [Event(name, timed=timed, fields={"ip", "tid", "time", *fields}) for name in ("first", "second")]
    recording, choose, expected = Recording(*events), random.Random(1), Counter()

    def sample(name, address, count, tid=PID, event=0, exact=False):
        period = choose.randrange(1, 1000) if "period" in fields else events[event].period
        given = {"period": period} if "period" in fields else {}
        recording.sample(address, count, tid=tid, event=event, exact=exact, **given)
        expected[events[event].name, name, tid, "samples"] += count
        expected[events[event].name, name, tid, "period"] += count * period

    for name in ("old", "new"):
        recording.mmap(f"/missing/{name}", 0x10000, 0x10000)
        for _ in range(12_000):
            sample(name, 0x10000 + choose.randrange(0x4000), choose.choice([1, 2]), PID + choose.randrange(2),
                   choose.random() < 0.1, choose.random() < 0.5)
    sample("new", 0x10000, 66_000)
    path = recording.write(tmp_path / "data")
    for jobs in (1, 2):
        found = Counter()
        for event in report(path, "dso,tid", "-j", jobs)["events"]:
            for row in event["rows"]:
                for column in ("samples", "period"):
                    found[event["name"], row["dso"], row["tid"], column] += row[column]
        assert found == expected
