"""Sites, their types, and the views of a recording with the heap."""
import csv
import json
import re
from pathlib import Path

import pytest

from heap_support import heap, pick, program, record_heap, sites
from reports import samples_by
from support import PROGRAMS, build, hotfield, run
from test_export import Pprof

SESSIONS = 3 * 40 * 512


def line_of(name, text):
    return next(number for number, line in enumerate((PROGRAMS / "heap" / name).read_text().splitlines(), 1)
                if text in line)


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """The recording, and the share of make_busy that the program itself measured."""
    path = tmp_path_factory.mktemp("split") / "perf.data"
    busy, quiet = map(int, record_heap("-o", path, program("split.c")).stdout.split())
    return path, 100 * busy / (busy + quiet)


def test_sites_of_one_type_get_their_share_and_freed_objects_none(split):
    path, expected = split
    report = json.loads(hotfield("report", "-i", path, "-s", "alloc", "-S", "visit", "--format=json").stdout)
    samples = {row["alloc_function"]: row["samples"] for row in report["events"][0]["rows"]}
    assert "make_idle" not in samples
    assert samples["make_busy"] + samples["make_quiet"] > 0.9 * sum(samples.values())
    assert abs(100 * samples["make_busy"] / (samples["make_busy"] + samples["make_quiet"]) - expected) < 3


def test_the_figures_of_a_type(split):
    summary = heap("-i", split[0])
    session = summary["types"][0]
    assert pick(session, "type", "type_size", "shape", "allocations") == ("struct session", 128, "single", 3 * SESSIONS)
    objects = session["peak_objects"]
    assert 512 <= objects <= 3 * 512
    assert pick(session, "peak_bytes", "hole_bytes", "unused_bytes", "touched_bytes", "size_class_bytes") == \
        tuple(objects * size for size in (128, 7, 104, 64, 8))
    assert session["agreeing_samples"] > 500 and session["disagreeing_samples"] == 0
    busy, _, idle = session["sites"]
    assert busy["site"] == f"make_busy (split.c:{line_of('split.c', 'MAKER(make_busy')})"
    assert busy["lifetime_ns"] > idle["lifetime_ns"]
    assert re.search(r"struct session, 128 bytes: [\d.]+ KB touched", hotfield("heap", "-i", split[0]).stdout)


def test_callers_and_csv(split):
    rows = list(csv.DictReader(hotfield("heap", "-i", split[0], "--callers", "--format=csv").stdout.splitlines()))
    busy, = (row for row in rows if row["function"] == "make_busy" and row["allocations"] != "0")
    assert int(busy["allocations"]) == SESSIONS
    assert busy["callers"].endswith(f"work (split.c:{line_of('split.c', 'live(make_busy')})")


def test_time_in_the_allocator_goes_to_the_site():
    record_heap(program("lives.c"), "long")
    site, kinds = sites()["in_long_run"], heap()["samples_by_kind"]
    assert site["allocating_percent"] > 0 and site["freeing_percent"] > 0
    assert site["allocating_percent"] + site["freeing_percent"] >= 90 * kinds["allocator"] / sum(kinds.values())


def test_the_preloaded_library_has_a_label_and_no_types():
    record_heap(program("lives.c"), "long")
    assert list(samples_by("perf.data", "type", "type", options=("-d", "libhotfield-heap.so"))) == \
        ["(tracking the heap)"]


def test_data_outside_the_heap_has_labels():
    record_heap(program("lives.c"), "outside")
    kinds = heap("-S", "poke_blindly")["samples_by_kind"]
    assert kinds["heap"] == 0
    assert min(kinds[kind] for kind in ("stack", "global", "file", "untracked")) > 0.1 * sum(kinds.values())


def test_types_from_constructors_and_containers():
    record_heap(program("family.cc"), status=7)
    assert pick(sites()["by_new"], "type", "shape") == ("struct Circle", "single")
    drawn = {(kind["type"], kind["shape"], site["owner"]) for kind in heap()["types"] for site in kind["sites"]
             if site["function"] == "draw"}
    assert drawn == {("struct Point", "array", "Drawing.points"),
                     ("struct std::_Rb_tree_node<std::pair<int const, Point> >", "single", None)}


def test_a_load_that_overwrites_its_address_is_found_by_a_copy_of_it():
    Path("walk.cc").write_text("""#include <map>
        int main() {
            std::map<long, long> tree;
            long sum = 0;
            for (long i = 0; i < 20000; i++) tree[i * 7919 % 20011] = i;
            for (int round = 0; round < 300; round++) for (auto &entry : tree) sum += entry.second;
            return !sum;
        }""")
    run("g++", "-O2", "-g", "walk.cc", "-o", "walk")
    record_heap("./walk")
    kinds = heap("-S", "std::_Rb_tree_increment")["samples_by_kind"]
    assert kinds["heap"] > 3 * kinds["no_address"]


def test_a_site_without_samples_is_not_touched():
    record_heap(program("lives.c"), "buffers")
    found = sites()
    assert (found["used_buffer"]["touched_bytes"], found["idle_buffer"]["touched_bytes"]) == (4096, 0)


def test_wrappers_with_a_header_and_an_output_parameter_and_a_pool():
    record_heap(program("lives.c"), "wrappers")
    assert pick(sites()["through_wrappers"], "type", "shape", "allocated_bytes") == ("struct cell", "single", 72)
    assert pick(sites()["fill_pool"], "type", "owner") == (None, "free_blocks")


def test_rust():
    record_heap(build("heap/boxes.rs", compiler="rustc", flags=("-O", "-g")))
    found = sites()
    assert pick(found["boxes::make_order"], "type", "shape", "allocations") == ("struct boxes::Order", "single", 500)
    assert pick(found["boxes::make_ticks"], "type", "shape", "largest") == ("struct boxes::Tick", "array", 1024 * 16)
    assert pick(found["boxes::make_index"], "type", "owner") == ("struct (u64, u32)", None)
    assert pick(found["boxes::make_label"], "type", "shape") == ("char", "array")


def test_a_saved_profile_gives_the_same_and_two_add_up(split):
    hotfield("save", split[0], "-o", "one.hf")
    assert heap("-i", "one.hf", "--callers") == heap("-i", split[0], "--callers")
    record_heap(program("split.c"), "2")
    hotfield("save", "one.hf", "perf.data", "-o", "both.hf")
    assert sites("-i", "both.hf")["make_busy"]["allocations"] == SESSIONS + 3 * 2 * 512


def test_diff_by_site(split):
    record_heap(program("split.c"), "2")
    assert re.search(r"-\d+\.\d+%.* make_busy$", hotfield("diff", "-s", "alloc", split[0], "perf.data").stdout, re.M)
    assert re.search(r" 61.4k -> 3.07k +make_busy$", hotfield("diff", split[0], "perf.data").stdout, re.M)
    changes = json.loads(hotfield("diff", "--format=json", split[0], "perf.data").stdout)["heap"]
    busy, = (row for row in changes["rows"] if row["function"] == "make_busy")
    assert (busy["old"]["allocated_bytes"], busy["new"]["allocated_bytes"]) == (128 * SESSIONS, 128 * 3 * 2 * 512)
    assert changes["total"]["new"]["peak_bytes"] == heap()["total"]["peak_bytes"]


def test_pprof_has_labels_and_heap_sample_types(split):
    hotfield("export", "-i", split[0], "--format=pprof", "-o", "out.pb.gz")
    profile = Pprof("out.pb.gz")
    names = [name for name, _ in profile.types]
    assert names[-4:] == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
    busy = [sample.values for sample in profile.samples if sample.labels.get("alloc", "").startswith("make_busy (")]
    sums = [sum(column) for column in zip(*busy)]
    assert sums[0] == sites("-i", split[0])["make_busy"]["samples"] and sums[-4:-2] == [SESSIONS, 128 * SESSIONS]


def test_sharing_names_two_objects_by_their_sites():
    record_heap(program("neighbours.c"))
    text = hotfield("sharing").stdout
    for name in ("reader", "writer"):
        site = f"make_{name} (neighbours.c:{line_of('neighbours.c', f'SIDE({name}')})"
        assert f"from {site}" in text and f"In {site}, declare the first member of struct {name} with" in text


def test_run_shows_the_heap():
    text = hotfield("run", "--heap", "--all-user", "-N", program("split.c"), "4").stdout
    assert "make_busy (split.c:" in text and "Next: hotfield heap" in text


def test_a_recording_that_was_cut_short_says_so(split):
    data = Path(split[0]).read_bytes()
    Path("perf.data").write_bytes(data[:len(data) // 2])
    assert "the recorder did not finish" in hotfield("heap", status=None).stderr
