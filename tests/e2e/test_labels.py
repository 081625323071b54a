"""Labels, from the recorder to every view, and what JSON Lines says of a sample's origin."""
import datetime
import json
import platform
import time
from collections import Counter

import pytest

from recorder_support import perf_script, record, subject, written
from support import hotfield

FLEET = {"a": ["zone=eu", "service=web, \"shop\""], "b": ["zone=asia", "zone=us", "service=db"], "c": []}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """For each name, the options that read the recording, and its number of samples."""
    folder, made = tmp_path_factory.mktemp("fleet"), {}
    for name, labels in FLEET.items():
        done = record("-N", "-g", "-o", folder / name, *(f"--label={label}" for label in labels), "--",
                      subject(), "deep", 40)
        made[name] = written(done.stderr)
    return [word for name in FLEET for word in ("-i", folder / name)], made


@pytest.fixture(scope="module", params=["recordings", "saved"])
def inputs(request, fleet, tmp_path_factory):
    if request.param == "recordings":
        return fleet[0]
    path = tmp_path_factory.mktemp("saved") / "all.hf"
    hotfield("save", *fleet[0], "-o", path)
    return ["-i", path]


def report(*options):
    return json.loads(hotfield("report", "--no-children", "--format=json", *options).stdout)["events"][0]


def lines(*options):
    return [json.loads(line) for line in hotfield("export", "--format=jsonl", *options).stdout.splitlines()]


def test_perf_still_reads_a_labelled_recording(fleet):
    assert len(perf_script("tid", "-G", *fleet[0][:2]).splitlines()) == fleet[1]["a"]


def test_a_label_is_a_sort_key(fleet, inputs):
    rows = report(*inputs, "-s", "label:zone,label:service,host")["rows"]
    assert {(row["label:zone"], row["label:service"], row["host"]): row["samples"] for row in rows} == {
        ("eu", 'web, "shop"', platform.node()): fleet[1]["a"], ("us", "db", platform.node()): fleet[1]["b"],
        (None, None, platform.node()): fleet[1]["c"]}
    assert "[none]" in hotfield("report", *inputs, "-s", "label:zone").stdout
    assert "# label : zone=us\n" in hotfield("report", *inputs, "--header-only").stdout


@pytest.mark.parametrize("labels, names", [(["zone=eu"], "a"), (["zone=eu", "zone=us"], "ab"), (["zone="], "c"),
                                           (["zone=eu", "zone=us", "service=db"], "b")])
def test_a_label_chooses_the_samples_that_shares_are_of(fleet, inputs, labels, names):
    event = report(*inputs, *(f"--label={label}" for label in labels))
    assert event["samples"] == sum(row["samples"] for row in event["rows"]) == sum(fleet[1][name] for name in names)


def test_the_filter_reaches_script_and_save(fleet, inputs):
    assert len(hotfield("script", "-G", *fleet[0], "--label", "zone=us").stdout.splitlines()) == fleet[1]["b"]
    hotfield("save", *inputs, "--label", "zone=us", "-o", "us.hf")
    assert report("-i", "us.hf")["samples"] == fleet[1]["b"]


def test_the_filter_reaches_fdo(fleet):
    def convert(*options, **how):
        return hotfield("fdo", "--binary", subject(), "-o", "-", *options, **how)

    assert convert(*fleet[0], "--label=zone=eu").stdout == convert(*fleet[0][:2]).stdout != convert(*fleet[0]).stdout
    assert "no recording has the labels" in convert(*fleet[0], "--label=zone=e", status=1).stderr


@pytest.mark.parametrize("command", ["report", "script", "annotate", "advise", "sharing", "save", "heap", "archive",
                                     "buildid-list"])
def test_a_label_that_nothing_has_is_an_error(fleet, command):
    assert "no recording has the labels" in hotfield(command, *fleet[0], "--label", "zone=e", status=1).stderr


@pytest.mark.parametrize("words", [["record", "--label", "zone", "true"], ["record", "--label", "a b=c", "true"],
                                   ["record", "--label", "a=b\nc=d", "true"], ["report", "--label", "=x"],
                                   ["record", "--label", "a=" + "b" * 20000, "true"], ["report", "-s", "label:"],
                                   ["report", "-s", ",".join(f"label:k{n}" for n in range(40))]])
def test_what_is_no_label_is_refused(words):
    hotfield(*words, status=2)


def test_json_lines_say_where_and_when(fleet, inputs):
    rows, samples = lines(*inputs), Counter()
    for row in rows:
        samples[json.dumps(row["labels"]), row["host"], row["pid"], row["time"]] += row["samples"]
        assert 0 <= time.time() - datetime.datetime.fromisoformat(row["time"]).timestamp() < 3000
    assert {key[0]: count for key, count in samples.items()} == {
        json.dumps({"service": 'web, "shop"', "zone": "eu"}): fleet[1]["a"],
        json.dumps({"service": "db", "zone": "us"}): fleet[1]["b"], "{}": fleet[1]["c"]}
    assert any(row["stack"].count("descend") > 10 and row["symbol"] in row["stack"][:3] for row in rows)
    fine = lines(*inputs, "--time-quantum=10ms", "--no-stacks")
    assert sum(row["samples"] for row in fine) == sum(fleet[1].values())
    assert len({row["time"] for row in fine}) >= 9 and {row["time_ns"] % 10**7 for row in fine} == {0}
    assert {row["stack"] for row in fine} == {None}
