"""`report --tui`, in a pseudo-terminal."""
import os
import re
import signal
from pathlib import Path

import pytest
from known_profile import hostile_recording, known_recording, line_of, program
from perf_file import Event, Recording
from permissions import need_sampling
from support import HOTFIELD, build, hotfield, need
from terminal import DOWN, END, ENTER, ESCAPE, Terminal


def browser(*options, **settings):
    terminal = Terminal(HOTFIELD, "report", "--tui", *options, **settings)
    terminal.shows(r"\[1 Types\]", "q quit")
    return terminal


@pytest.mark.parametrize("saved", [False, True])
def test_from_a_type_to_its_code_and_back(saved):
    known_recording(stacks=True)
    if saved:
        hotfield("save", "-o", "app.hf")
    with browser("-i", "app.hf" if saved else "perf.data") as shown:
        shown.shows(r"82\.00%.* 128 B . struct item$", r"7\.00%.* 16 B . struct link$", r"\(no memory access\)")
        shown.press(ENTER, "Types > struct item", r"48\.78%.* 0x8 +8 +long key", "hole", "cache line 1")
        assert " key" in shown.chosen
        shown.press(ENTER, "struct item > key", r"^40\.00% of the samples \(40\)", "^Owners",
                    rf"75\.00%.* views.c:{line_of('return item->key')} in read_key", "return item->key;",
                    r"^Callers\n +75\.00%.* read_key < main")
        shown.press(ENTER, "key > read_key", r"= struct item \+0x8 \(key\); evidence: variable",
                    "a saved profile holds no code" if saved else
                    r"100\.00%.*mov +0x8\(%rdi\),%rax[\s\S]*parameter 'item'")
        shown.press(ESCAPE, "^Source lines")
        shown.press(ESCAPE, "cache line 1")
        shown.press("+", " key", absent="char name")
        shown.press(ESCAPE, "^Types$")
        shown.press("q")
        assert shown.ends() == 0 and shown.is_restored()


def test_functions_calls_and_analyses_are_one_key_away_on_their_threads():
    known_recording(stacks=True)
    with browser() as shown:
        shown.press("2", r"30\.00%.* views +read_key$")
        shown.press("+", "read_key < main")
        shown.press("a", "Functions > read_key", "mov")
        shown.press("3", r"100\.00%.*- main", r"30\.00%.*- read_key", r"item\.key \(data\)", absent=r"link\.next")
        shown.press("/read_next\r+", r"- read_next")
        shown.press(ESCAPE, r"link\.next \(data\)")
        shown.press("4", "record --heap")
        shown.press("5", "A visit is one path", "struct item")
        shown.press("6", "neither data addresses nor registers")
        shown.press("5651", "^Types$", "struct link")
        shown.press("?", "Annotate the row's hottest code")


def test_the_heap_and_a_fields_allocation_sites():
    hotfield("record", "--heap", "--", build(Path(__file__).parents[2] / "examples" / "orders.c"))
    with browser(columns=160, rows=40) as shown:
        shown.press("4", "struct order", r"new_order \(orders\.c:\d+\)")
        shown.press("1" + ENTER + ENTER, r"^Allocation sites\n.*new_order \(orders\.c:\d+\)")
        shown.press("/(orders.c:\r" + ENTER, r"^\[alloc new_order .*\] Types", r"100\.00%.* struct order")


def test_a_search_finds_a_type_by_its_member():
    known_recording()
    with browser() as shown:
        shown.press("/PREVIOUS\r", "1 row has", "struct link", absent="struct item")
        shown.press(ESCAPE, "struct item", "struct link")


def test_every_page_follows_a_thread_and_a_binary():
    known_recording()
    with browser() as shown:
        shown.press("t", r"82\.00%.* 1000 reader", r"18\.00%.* 1001 writer")
        shown.press(DOWN + ENTER, r"^\[thread writer 1001\] Types", r"100\.00%.* struct item", absent="struct link")
        shown.press("2", r"55\.56%.* write_key", "^18 of 100 ", absent="read_key")
        shown.press("d", r"^\[thread writer 1001\] \[binary views\] Functions")
        shown.press("t", r"^\[binary views\] Functions", "read_key")
        shown.press("d", "^Functions$")


def record_two_phases():
    made = Recording(Event(precise=2))
    loaded = made.load(program())
    for number in range(800):
        made.sample(loaded.address("read_key" if number < 600 else "read_next"),
                    time=10**12 + number * 10**7, exact=True)
    made.write(Path("perf.data"))


def test_the_timeline_shows_phases_and_zooms_into_them():
    record_two_phases()
    with browser() as shown:
        shown.shows("^A{60}B{20}$", "A struct item", "B struct link")
        shown.press("T", r"0\.00s +40 .*struct item; read_key")
        shown.press(END + " kkkk" + ENTER, r"^\[time 75%-100%\] Types", "^-{60}B{20}$", r"100\.00%.* struct link",
                    absent="struct item")
        shown.press("2", r"100\.00%.* read_next")
        shown.press(ESCAPE, r"^Functions$", r"75\.00%.* read_key")


@pytest.mark.parametrize("name", ["perf.data", "profile.hf"])
def test_a_zoom_stays_within_the_command_lines_filters(name):
    record_two_phases()
    hotfield("save")
    with browser("-i", name, "--time", "50%-100%") as shown:
        shown.shows("^ {40}A{20}B{20}$|^ {40}B{20}A{20}$", r"50\.00%.* struct link", "^400 ")
        shown.press("T" + ENTER, r"^\[time 0%-5%\]", "No samples here", "^0 of 400 ")
    with browser("-i", name, "--pid", 1) as shown:
        shown.shows("No sample passes the filters")


def test_a_search_unfolds_the_calls_that_it_finds():
    known_recording(stacks=True)
    with browser() as shown:
        shown.press("3", r"\+ read_next", absent=r"link\.next")
        shown.press("/wrong\x15link.next\r", "1 row has", r"link\.next \(data\)")
        shown.press(ESCAPE, "- read_next", "- main")
        shown.until(lambda: "link.next" in shown.chosen)


def test_keys_that_it_does_not_know_do_not_act_as_others():
    known_recording()
    control_down, function_key = "\x1b[1;5B", "\x1b[25;6~"
    with browser() as shown:
        shown.press(function_key + control_down + ENTER, "^Types > struct link")
        shown.press(ESCAPE + "k" + ENTER + "/char name\r" + ENTER, "This member has no samples", "char name")


def test_a_line_of_ones_own_opens_the_librarys_code_that_it_reached():
    need_sampling()
    Path("own.cpp").write_text("""#include <list>
        std::list<long> numbers(1000);
        __attribute__((noipa)) long count(std::list<long> &list) {
            return std::distance(++list.begin(), list.end()); }
        int main() { for (int i = 0; i < 50000; i++) count(numbers); }""")
    hotfield("record", "-e", "cpu-clock:u", "--",
             build(Path("own.cpp").absolute(), compiler="g++"))
    with browser() as shown:
        shown.press("/_M_next\r" + ENTER + ENTER, "^Reached from your own lines")
        shown.press("/own.cpp:4\r" + ENTER, "> count", "evidence")


def test_many_warnings_are_folded():
    made = Recording(Event(precise=2))
    for number in range(8):
        made.mmap(Path(f"gone{number}").absolute(), 0x10000 * (number + 1), 0x1000)
        made.sample(0x10000 * (number + 1))
    made.write(Path("perf.data"))
    with browser() as shown:
        shown.shows(r"^\+ \d+ warnings", absent="Warning:")
        shown.until(lambda: "(unknown)" in shown.chosen)
        shown.press("k" + ENTER, r"^Warning:[\s\S]*gone0")


def test_warnings_are_on_the_screen():
    damaged = known_recording()
    damaged.write_bytes(damaged.read_bytes()[:3000])
    with browser() as shown:
        shown.shows("^Warning: perf.data", "^PARTIAL")
        shown.press("q")
        assert shown.ends() == 3


def test_it_follows_the_size_of_the_terminal():
    known_recording()
    with browser() as shown:
        shown.press(ENTER, "cache line 1")
        for columns, rows in (3, 2), (120, 40), (50, 10):
            shown.resize(columns, rows)
            shown.until(lambda: shown.screen.display[-1].startswith("100")
                        and shown.screen.buffer[rows - 1][columns - 1].reverse)
        assert " key" in shown.chosen


@pytest.mark.parametrize("variables, has_colour, bar", [({}, True, "█"),
                                                        ({"NO_COLOR": "1", "LC_ALL": "C"}, False, "#")])
def test_colour_and_unicode_only_where_they_are_wanted(variables, has_colour, bar):
    known_recording()
    with browser(**variables) as shown:
        shown.shows(f"{bar}{{7}} .*struct item")
        assert bool(re.search(rb"\x1b\[3[1-7]m", shown.written)) == has_colour
        assert shown.written.isascii() == (bar == "#")


def test_names_stay_text():
    hostile_recording()
    with browser(columns=200) as shown:
        for keys in "", ENTER, ENTER, ENTER, "2", "3", "t":
            shown.press(keys, re.escape("<img src=x>\\x1b[2J\\x0a\\xc2\\x9b\\xff"), r"1 Types", absent="Analysing")
        assert b"\x1b[2J\n" not in shown.written and b"\x9b" not in shown.written


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1])
def test_a_signal_gives_the_terminal_back(number):
    known_recording()
    with browser() as shown:
        shown.process.send_signal(number)
        assert shown.ends() == -number and shown.is_restored()


def test_ctrl_z_gives_the_terminal_back_until_fg():
    need("dash")
    known_recording()
    with Terminal("dash", "-i", PS1="ready> ", ENV="") as shell:
        shell.press(f"{HOTFIELD} report --tui\r", "struct item")
        shell.press("\x1a", "Stopped")
        assert shell.is_restored()
        shell.press("fg\r", r"\[1 Types\]", absent="Stopped")
        shell.press(ENTER, "Types > struct item")
        shell.press("q")
        shell.until(shell.is_restored)


def test_without_a_terminal_it_says_so():
    known_recording()
    assert "needs a terminal" in hotfield("report", "--tui", status=1).stderr
    with Terminal(HOTFIELD, "report", "--tui", TERM="dumb") as shown:
        assert shown.ends() == 1 and "cannot move its cursor" in shown.text
    assert "--html" in hotfield("report", "--tui", "--html", os.devnull, status=2).stderr
