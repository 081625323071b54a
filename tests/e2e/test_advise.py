"""hotfield advise: what it proposes. test_declarations.py covers --emit=c."""
import csv

import pytest
from advice_support import Run, lines_of
from support import build, hotfield

HEAP = 0x7000_0000_1000


@pytest.fixture
def run():
    return Run(build("advice/uses.c"))


def test_fields_without_samples_are_hot_where_the_loop_uses_them(run):
    advice = run.sample("tick", access=1).advice()["session"]
    assert (advice["advice"], advice["lines_before"], advice["lines_after"]) == ("reorder", 3, 1)
    assert [(visit["symbol"], visit["fields"]) for visit in advice["visits"]] == [("tick", ["id", "state", "deadline"])]
    assert {member["name"] for member in advice["members"] if member["hot"]} == {"id", "state", "deadline"}
    assert lines_of(advice, "id", "state", "deadline") == [0, 0, 0] and advice["new_size"] == 256


def test_a_visit_goes_on_from_the_end_of_a_loop_to_its_start(run):
    advice = run.sample("tick_while_open", access=-1).sample("tick_while_open", 5, access=-3).advice()["session"]
    assert [visit["fields"] for visit in advice["visits"]] == [["state", "deadline"]]


def test_hot_fields_of_different_objects_are_not_used_together(run):
    advice = run.sample("two_objects").sample("two_objects", access=1).advice()["session"]
    assert advice["advice"] == "leave" and sorted(each["fields"] for each in advice["visits"]) == [["deadline"], ["id"]]


def test_a_pointer_is_followed_into_the_functions_that_a_loop_calls(run):
    assert run.sample("id_of").sample("deadline_of").advice()["session"]["advice"] == "leave"
    advice = run.sample("tick_by_calls", 2).advice()["session"]
    assert (advice["advice"], advice["lines_before"], advice["lines_after"]) == ("reorder", 2, 1)
    assert [(each["symbol"], each["samples"], each["fields"]) for each in advice["visits"]] == [
        ("tick_by_calls", 200, ["id", "deadline"])]


def test_an_array_that_is_walked_is_split(run):
    advice = run.sample("move").advice()["particle"]
    assert (advice["advice"], advice["new_size"], advice["lines_after"]) == ("split", 16, 0.25)
    assert "struct particle_cold {\n\tchar looks[112];\n};" in advice["split_declaration"]
    emitted = run.advise("--emit=c")
    assert not emitted.stdout and "a split would gain most" in emitted.stderr


@pytest.mark.parametrize("function, name, reason", [
    ("look_up", "compact", "no order of its fields"), ("read_word", "word", "a union's members")])
def test_leave_it(run, function, name, reason):
    advice = run.sample(function).advice()[name]
    assert advice["advice"] == "leave" and advice["gain_percent"] == 0 and advice["declaration"] is None
    assert f"Leave it: {reason}" in run.advise().stdout and not run.advise("--emit=c").stdout


@pytest.mark.parametrize("objects, expected", [(40, "leave"), (400, "reorder")])
def test_a_few_objects_stay_in_the_cache(run, objects, expected):
    for number in range(400):
        run.sample("count_bytes", 1, pointer=HEAP + number % objects * 256)
    assert run.advice()["session"]["advice"] == expected


def test_lines_are_counted_from_where_the_objects_lie(run):
    for number in range(400):
        run.sample("look_up", 1, pointer=HEAP + 56 + number * 128)
    advice = run.advice()["compact"]
    assert advice["lines_before"] == 2 and "aligned to 64 bytes, a visit would touch 1.00" in advice["summary"]


def test_what_different_threads_write_stays_apart_whoever_set_it_up(run):
    advice = run.sample("clear", 30).take_turns(("count_bytes", None), ("count_errors", None)).advice()["session"]
    id_line, bytes_line, state_line, errors_line = lines_of(advice, "id", "bytes", "state", "errors")
    assert id_line == bytes_line != state_line == errors_line


def test_what_one_thread_writes_comes_together(run):
    advice = run.sample("clear", 30).sample("count_bytes").sample("count_errors").advice()["session"]
    assert lines_of(advice, "id", "bytes", "state", "errors") == [0] * 4


@pytest.mark.parametrize("pointer", [HEAP, None])
def test_false_sharing_is_padded_in_the_struct_that_has_the_fields(run, pointer):
    advice = run.take_turns(("produce", pointer), ("consume", pointer)).advice()
    assert [(name, each["advice"]) for name, each in advice.items()] == [("ring", "pad"), ("server", "leave")]
    assert advice["ring"]["declaration"] == "struct ring {\n\tlong head;\n\t_Alignas(64) long tail;\n};\n"
    assert advice["ring"]["new_size"] == 128 and "aligned_alloc" in advice["ring"]["warnings"][0]


def test_the_standard_library_is_seen_through():
    run = Run(build("advice/queue.cc", compiler="g++")).take_turns(("push", HEAP), ("pop", HEAP))
    (advice,) = run.advice().values()
    assert "\tstd::atomic<long> head{0};\n\talignas(64) std::atomic<long> tail{0};\n" in advice["declaration"]
    text = hotfield("sharing").stdout
    assert "Move tail to another cache line than head:" in text and "queue.cc:10 (push)" in text


def test_a_field_that_all_read_leaves_the_line_that_all_write(run):
    for _ in range(30):
        for tid in (1001, 1002):
            run.sample("advance", 1, tid=tid, pointer=HEAP).sample("peek", 1, tid=tid, pointer=HEAP)
    assert lines_of(run.advice()["ring"], "head", "tail") == [0, 1]


def test_neighbours_of_different_threads_get_a_line_each(run):
    advice = run.take_turns(("advance", HEAP), ("advance", HEAP + 16)).advice()["ring"]
    assert advice["declaration"] == "struct __attribute__((aligned(64))) ring {\n\tlong head, tail;\n};\n"


@pytest.mark.parametrize("turns, reason", [([("advance", HEAP), ("advance", HEAP)], "hotfield sharing"),
                                           ([("advance", HEAP), ("peek", HEAP + 64)], "few objects")])
def test_no_padding_without_false_sharing(run, turns, reason):
    advice = run.take_turns(*turns).advice()["ring"]
    assert advice["advice"] == "leave" and reason in advice["summary"]


def test_ranking_and_system_headers(run):
    run.sample("look_up", 500).sample("read_status", 400).sample("tick", 50, access=1).sample("move", 100)
    assert list(run.advice()) == ["particle", "session", "compact"] and "--system-types" in run.advise().stdout
    advice = run.advice("--system-types")
    assert list(advice) == ["particle", "session", "stat", "compact"]
    assert "system header" in advice["stat"]["warnings"][0] and not advice["session"]["warnings"]
    assert "struct stat" not in run.advise("--emit=c").stdout


def test_choosing_types(run):
    run.sample("look_up", 1000).sample("tick", 2, access=1)
    assert list(run.advice()) == ["compact"] and len(run.advice("--percent-limit=0")) == 2
    assert list(run.advice("--data-type=session")) == list(run.advice("--data-type=struct session")) == ["session"]
    assert "no sample touches" in run.advise("--data-type=ring", status=1).stderr
    assert "takes no --format" in run.advise("--emit=c", "--format=json", status=2).stderr


def test_a_small_gain_is_shown_only_on_request(run):
    run.sample("look_up", 988).sample("tick", 12, access=1)
    assert "would save under 1%" in run.advice()["session"]["summary"] and not run.advise("--emit=c").stdout
    assert run.advice("--data-type=session")["session"]["advice"] == "reorder"


def test_text_and_csv(run):
    text = run.sample("tick", access=1).sample("move", 300).advise().stdout
    assert "Cache lines for each visit: 3.00 before, 1.00 after" in text and "): id, state, deadline\n" in text
    split, reorder = csv.DictReader(run.advise("--format=csv").stdout.splitlines())
    assert (split["advice"], split["order"], split["cold_part"]) == ("split", "position, speed", "looks")
    assert (reorder["type"], reorder["percent"], reorder["gain_percent"]) == ("struct session", "25", "16.6667")
    assert reorder["order"].startswith("id, state, deadline, ")
