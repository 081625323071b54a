"""hotfield advise on loops that go from one object to the next, and the changes beyond an order of fields."""
import json

import pytest
from advice_support import Run, accesses, lines_of
from support import build, hotfield


@pytest.fixture(params=["gcc", "clang"])
def made(request):
    return Run(build("advice/walks.c", compiler=request.param, flags=("-O2", "-g", "-fno-unroll-loops")))


def opportunities(made, *functions):
    for function in functions:
        for access in range(len(accesses(made.binary)[function])):
            made.sample(function, access=access)
    return json.loads(made.advise("--format=json").stdout)["opportunities"]


@pytest.mark.parametrize("function", ["search", "search_counting"])
def test_a_key_and_the_links_of_the_next_round_are_one_visit(made, function):
    assert not opportunities(made, function)
    advice = made.advice()["node"]
    assert advice["advice"] == "reorder" and lines_of(advice, "key", "next") == [0, 0]


def test_a_chain_of_two_misses_is_to_be_inlined(made):
    found, = opportunities(made, "look_up")
    assert (found["advice"], found["subject"], found["symbol"]) == ("inline", "entry.key[]", "look_up")
    assert found["line"] == 24 and found["gain_percent"] == found["percent"] < 50
    assert "entry.key[] in look_up (walks.c:24)" in made.advise().stdout


def test_an_array_of_pointers_is_to_be_prefetched(made):
    found, = opportunities(made, "weigh")
    assert (found["advice"], found["subject"], found["line"]) == ("prefetch", "struct body", 37)


def test_holes_that_cost_a_size_class_are_to_be_filled(made):
    found, = opportunities(made, "read_holed")
    assert found["advice"] == "shrink" and "(b, d, f, a, c, e)" in found["summary"]
    assert "from 48 to 32 bytes" in found["evidence"] and found["gain_percent"] == 25


def test_short_lived_objects_want_a_pool():
    hotfield("record", "-N", "--heap", "--", build("advice/churn.c"))
    found, = json.loads(hotfield("advise", "--format=json").stdout)["opportunities"]
    assert (found["advice"], found["symbol"], found["line"]) == ("pool", "main", 13)
    assert "3000000 objects of 48 bytes" in found["evidence"] and "pool" in found["summary"]


def test_a_chain_gives_the_sizes_that_the_heap_showed():
    hotfield("record", "-N", "--heap", "--", build("advice/chains.c"))
    advice = json.loads(hotfield("advise", "--format=json").stdout)
    found, = (each for each in advice["opportunities"] if each["advice"] == "inline")
    assert (found["subject"], found["symbol"], found["line"]) == ("entry.key[]", "count_matches", 19)
    assert "40 to 90 bytes: store it inside" in found["summary"]
