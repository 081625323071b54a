"""report --html, driven in headless Chromium."""
import json
import re
from pathlib import Path

import pytest
from chromium import Browser
from known_profile import FLAGS, hostile_recording, known_recording, line_of, program
from perf_file import USER, Event, Recording
from reports import report
from support import build, hotfield, need

CHOSEN = "#type-title h2, #field h2"


@pytest.fixture(scope="module")
def one_browser(tmp_path_factory):
    need("chromium")
    started = Browser(tmp_path_factory.mktemp("browser"))
    yield started
    started.close()


@pytest.fixture
def browser(one_browser):
    one_browser.errors.clear()
    yield one_browser
    assert not one_browser.errors


def page(*options):
    hotfield("report", "--html", "page.html", *options)
    return "page.html"


def hard_recording(**samples):
    """Of page.c, with so many samples in each function."""
    made = Recording(Event(precise=2))
    loaded = made.load(build("page.c", flags=FLAGS))
    for function, count in samples.items():
        address = loaded.address(function)
        made.sample(address, count, exact=True, callchain=[USER, address, loaded.address("main") + 1])
    made.write(Path("perf.data"))


def shared_recording():
    made = Recording(Event(precise=2))
    loaded = made.load(program())
    for tid, name in enumerate(["keeper", "marker", "bystander"], 1):
        made.comm(name, tid=tid)
    for _ in range(50):
        for tid, function in enumerate(["write_key", "set_dirty"], 1):
            made.sample(loaded.address(function), tid=tid, exact=True, interrupt_registers={"di": 0x7000_0000_1000})
    made.sample(loaded.address("compute"), tid=3, exact=True, interrupt_registers={})
    made.write(Path("perf.data"))


def test_the_page_needs_nothing_from_elsewhere():
    known_recording()
    text = Path(page()).read_text()
    assert "default-src 'none'" in text
    assert re.findall(r'\b(?:src|href)="([^"]*)"', text) == ["data:,"] and "url(" not in text


def test_the_page_never_replaces_its_recording():
    before = known_recording().read_bytes()
    assert "would overwrite" in hotfield("report", "--html", "./perf.data", status=2).stderr
    assert Path("perf.data").read_bytes() == before


def test_types_by_mouse_and_keyboard(browser):
    known_recording(stacks=True)
    browser.open(page())
    assert browser.seen(".option") == ["struct item 82.0%", "struct link 7.0%"]
    assert "40.0% of the profile · 48.8% of the type · 40 samples · 75% reads, 25% writes" in browser.text("#field")
    assert len(browser.seen("#map .hole")) == 3
    browser.click(".piece", "previous")
    assert f"views.c:{line_of('item->lru.previous')} in read_previous · reads return item->lru.previous;" \
        in browser.text("#field")
    assert "read_previous ← main" in browser.seen("#field code")
    browser.press("ArrowDown")
    assert browser.seen(CHOSEN) == ["struct item", "dirty"]
    browser.press("2", "1", "ArrowDown")
    assert browser.seen(CHOSEN) == ["struct link", "next"]


def test_a_field_in_the_flame_graph_opens_its_member_and_back_returns(browser):
    known_recording(stacks=True)
    browser.open(page(), "#tab=flame")
    assert [browser.ask("widthOf", name) for name in ("main", "read_key")] == [100, 30]
    browser.click(".frame.field", "item.lru.previous")
    assert browser.seen(CHOSEN) == ["struct item", "lru.previous"]
    link = browser.address()
    browser.back()
    assert "read_key" in browser.seen(".frame")

    browser.open("page.html", link)
    for leave in (lambda: browser.click(".option", "struct link"), lambda: browser.click("#tab-advice"),
                  lambda: browser.press("ArrowDown", "ArrowUp", "ArrowDown")):
        leave()
        assert browser.seen(CHOSEN) != ["struct item", "lru.previous"]
        browser.back()
        assert browser.seen(CHOSEN) == ["struct item", "lru.previous"]


def test_a_link_outlives_its_page(browser):
    known_recording()
    browser.open(page())
    browser.click(".option", "struct link")
    browser.click("#members tr", "previous")
    link = browser.address()
    browser.open(page("--symbols=read_next"), link)
    assert browser.seen(CHOSEN) == ["struct link", "previous"] and not browser.seen("#notice p")
    browser.open(page("--comms=writer"), link)
    assert browser.seen("#notice p") == [
        "The link is to struct link, which has no samples here. This page was written with --comms writer."]


def test_zoom_search_and_theme_outlive_a_reload(browser):
    known_recording(stacks=True)
    browser.open(page(), "#tab=flame")
    background = "getComputedStyle(document.body).backgroundColor"
    first = browser.value(background)
    browser.search("item.key")
    browser.click(".frame", "read_key")
    browser.press("t")
    browser.reload()
    assert browser.value(background) != first and browser.ask("widthOf", "read_key") == 100
    assert browser.text("#flame-matches") == "40.0% in 2 frames" and browser.seen(".match") == ["item.key"]
    browser.press("t")


def test_hot_fields_are_named_in_a_narrow_window(browser):
    hard_recording(read_cancelled=70, read_quantity=20, read_count=10)
    browser.open(page(), width=900, height=700)
    assert browser.seen(".callout") == ["is_cancelled 70.0%", "quantity 20.0%"] and "count" in browser.seen(".piece")
    assert not browser.ask("cutOff", ".callout, .piece:not(.heat-0, .narrow)")


@pytest.mark.parametrize("width", [900, 1600])
def test_a_member_of_a_long_struct_is_in_view_with_its_lines_and_callers(browser, width):
    hard_recording(read_needle=10)
    browser.open(page(), width=width)
    assert len(browser.seen("#members tr[data-row]")) == 2
    browser.click("#hide-cold")
    assert browser.value("user.all('#members tr[data-row]').length") == 502
    browser.click("#members tr", "aa00")
    assert browser.seen("#field > *") == ["aa00", "No sample touched it."]
    browser.press("End")
    assert "needle" in browser.seen("#members [aria-current=true]")[0] and "needle" in browser.seen(".piece")
    assert browser.seen("#field pre") == ["return interpreter->needle;"]
    assert "read_needle ← main" in browser.seen("#field code")


def test_types_are_found_by_member_and_typedef_and_anonymous_ones_differ(browser):
    hard_recording(read_cancelled=50, read_count=20, read_needle=10, read_hits=12, read_errors=8)
    browser.open(page())
    first, second = (label for label in browser.seen(".option .mono") if "anonymous" in label)
    assert first != second and "page.c:" in first
    browser.click(".option", second)
    browser.reload()
    assert browser.seen(CHOSEN) == [second, "errors"]
    for wanted, found in [("Interpreter", ["struct state", "needle"]), ("quantity", ["struct order", "quantity"]),
                          ("order.pair.val", ["struct order", "pair.value"]), ("ca07", ["struct state", "ca07"])]:
        browser.search(wanted)
        assert browser.seen(CHOSEN) == found and len(browser.seen(".option")) == 1
        browser.press("Escape")


def test_numbers_agree_with_the_text_or_say_why_not(browser):
    hard_recording(read_count=90, write_count=20, add_to_count=890, read_inner_value=100, read_value=900)
    browser.open(page(), "#type=struct+order&field=count")
    assert "98% reads, 91% writes" in hotfield("annotate", "--data-type").stdout
    assert "98% reads, 91% writes (89% do both)" in browser.text("#field")
    assert "10 bytes unused, 7 of them inside members" in browser.text("#type-facts")
    assert "struct pair 45.0%" in browser.seen(".option")
    browser.press("3")
    assert re.search(r"50.0% struct pair.* Types shows 45.0%, without the 100 samples where it lies inside another",
                     browser.text("#advice"))
    hard_recording(read_count=999, write_count=1)
    browser.open(page())
    assert "99% reads, 1% writes" in browser.text("#field")


def test_thin_frames_can_be_reached_and_escape_keeps_working(browser):
    made = Recording(Event(precise=2))
    loaded = made.load(program())
    main, leaf = loaded.address("main") + 1, loaded.address("compute")
    made.sample(loaded.address("read_key"), 3000, exact=True, callchain=[USER, loaded.address("read_key"), main])
    for depth in range(1, 4):
        made.sample(leaf, exact=True, callchain=[USER, leaf, *[loaded.address("read_next") + 1] * depth, main])
    made.write(Path("perf.data"))
    browser.open(page(), "#tab=flame")
    browser.search("compute")
    assert browser.text("#flame-matches") == "0.1% in 3 frames" and len(browser.seen(".match")) == 1
    browser.click("#flame-only")
    assert browser.seen(".match") == ["compute"] * 3 and "read_key" not in browser.seen(".frame")
    browser.click("#flame-only")
    browser.press("/", "Enter", "Enter", "Enter")
    assert browser.seen(".frame") == ["read_next"] * 3 + ["main", "all", "compute"]
    browser.press(*["Escape"] * 5)
    assert browser.ask("widthOf", "read_key") == 100
    browser.click("#tab-types")
    browser.click("#tab-flame")
    browser.click("#flame-reset")
    browser.press("ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    assert browser.seen(CHOSEN) == ["struct item", "key"]


def test_advice_and_sharing_say_what_their_commands_say(browser):
    shared_recording()
    (advice,) = json.loads(hotfield("advise", "--format=json").stdout)["types"]
    (finding,) = json.loads(hotfield("sharing", "--format=json").stdout)["findings"]
    browser.open(page())
    browser.click("#type .badge")
    card = browser.text("#advice .card")
    assert re.search(r"Gain: at most .*", hotfield("advise").stdout)[0] in card and "relies on the old order" in card
    assert all(text in card for text in [advice["summary"], *advice["warnings"]])
    browser.value("delete Navigator.prototype.clipboard")
    browser.click("#advice summary")
    browser.click("#advice button", "Copy")
    assert browser.value("getSelection().toString()").strip() == advice["declaration"].strip()

    browser.press("4")
    assert browser.text("#sharing .card").startswith("false sharing key, dirty")
    assert finding["fix"] in browser.text("#sharing")
    assert browser.seen(".shared-lane") == ["keeper (1) key", "marker (2) dirty"]
    browser.click("#sharing button")
    assert browser.seen(CHOSEN) == ["struct item", "key"]
    for tab, thread, cards in [("sharing", 2, 1), ("sharing", 3, 0), ("advice", 2, 1), ("advice", 3, 0)]:
        browser.ask("follow", f"tab={tab}&tid={thread}")
        assert browser.seen(".selection-note")[0].startswith(f"{cards} of 1 concern the selection")
        assert browser.value(f"user.all('#{tab} .card').length") == cards


@pytest.mark.parametrize("written_with", [[], ["--symbols=read_key,read_next"]])
def test_views_follow_the_time_and_the_thread_as_the_text_does(browser, written_with):
    made = Recording(Event(precise=2))
    loaded = made.load(program(), comm="reader")
    made.comm("helper", tid=1001)
    for number in range(1001):
        function = "write_key" if number % 7 == 0 else "read_key" if number < 300 else "read_next"
        made.sample(loaded.address(function), tid=1000 + (number % 3 == 0), time=10**10 + number * 10**7, exact=True,
                    period=1000 + number)
    made.write(Path("perf.data"))

    def rows(key, column, *options):
        found = report("perf.data", key, *written_with, *options)["events"][0]["rows"]
        return [(row[column], f"{row['percent']:.1f}%") for row in found]

    browser.open(page(*written_with))
    browser.drag(*(browser.ask("pointOf", f"#steps > :nth-child({step})", "") for step in (21, 45)))
    assert browser.text("#time") == "2.00 s to 4.50 s"
    assert browser.seen(".option") == [" ".join(row) for row in rows("type", "type", "--time=20%-45%")]
    browser.value("user.all('#thread')[0].focus()")
    browser.press("End", "Escape")
    assert browser.value("user.all('#thread')[0].selectedOptions[0].text").startswith("helper (1001)")
    chosen = ["--time=20%-45%", "--tid=1001"]
    assert browser.seen(".option") == [" ".join(row) for row in rows("type", "type", *chosen)]
    browser.press("2")
    browser.reload()
    titles = browser.value("user.all('.frame.function').map((frame) => frame.title.split(' · '))")
    assert sorted((name, percent) for percent, _, name in titles) == sorted(rows("sym", "symbol", *chosen))
    browser.click("#select-all")
    browser.press("1")
    assert browser.seen(".option") == [" ".join(row) for row in rows("type", "type")]


def test_each_event_has_its_own_figures_and_without_times_there_is_no_timeline(browser):
    made = Recording(*(Event(name=name, precise=2, fields={"ip", "tid"}, timed=False) for name in ("first", "second")))
    loaded = made.load(program())
    for event, function in enumerate(["read_key", "read_next"]):
        made.sample(loaded.address(function), 10, event=event, exact=True)
    made.write(Path("perf.data"))
    browser.open(page())
    assert browser.seen(".option") == ["struct item 100.0%"] and not browser.seen("#steps")
    browser.value("user.all('#event')[0].focus()")
    browser.press("End")
    browser.reload()
    assert browser.seen(".option") == ["struct link 100.0%"] and "10 samples of second" in browser.text("#overview")


@pytest.mark.parametrize("options, cause", [
    (["--comms=reader", "--dsos=nothing.so"], "No sample passes --dsos nothing.so."),
    (["--comms=reader", "--tid=1001"], "No sample passes all of --comms reader --tid 1001."),
    (["--comms=reader", "--time=500,600"], "No sample passes --time 500,600."),
    (["--percent-limit=90"], "No type reaches --percent-limit 90."),
])
def test_an_empty_page_names_its_filter(browser, options, cause):
    known_recording()
    browser.open(page(*options))
    assert browser.seen(".empty") == [cause]


def test_the_heap_and_the_owners_and_sites_of_a_field(browser):
    hotfield("record", "--heap", "--", build("page_heap.c"))
    browser.open(page(), "#type=struct+node&field=value")
    field = browser.text("#field")
    assert re.search(r"OWNERS.*lists\.young", field) and re.search(r"OWNERS.*lists\.old", field)
    assert re.search(r"SITES.*add_young \(page_heap.c:", field) and re.search(r"SITES.*add_old \(page_heap.c:", field)
    browser.press("5")
    types = json.loads(hotfield("heap", "--format=json").stdout)["types"]
    (sites,) = (each["sites"] for each in types if each["type"] == "struct node")
    shown = browser.seen("#heap .card:first-of-type tbody tr")
    assert [float(row.split("%")[0]) for row in shown] == pytest.approx([site["percent"] for site in sites], abs=0.06)
    assert all("1.00k 15.6 KB 1.00k" in row and site["site"] in row for row, site in zip(shown, sites))
    browser.click("#heap summary", "add_old")
    browser.click("#heap details[open] button", "value")
    assert browser.seen(CHOSEN) == ["struct node", "value"]


def test_hostile_names_stay_text(browser):
    hostile_recording()
    browser.open(page())
    assert "</script><img src=x>\\x1b[2J" in browser.text("#type-title")
    browser.click(".piece")
    browser.reload()
    assert not browser.seen("#notice p")
    browser.press("3", "4", "2")
    assert not browser.value("user.all('img, u, body b b').length")
    texts = browser.value("user.all('main, header, #overview, #timeline, title').map((each) => each.textContent)")
    assert not re.search("[\x1b\x9b]", "".join(texts))


def test_many_types_with_long_names_make_a_small_page(browser):
    """Spelled out, their members take 2 MB."""
    members = "".join(f"struct a_long_name_as_templates_make_them_{'x' * 100} *member{number};" for number in range(40))
    Path("many.c").write_text("".join(
        f"struct t{n} {{ long key; {members} }}; long f{n}(struct t{n} *t) {{ return t->key; }}\n" for n in range(300))
        + "int main(void) {}")
    made = Recording(Event(precise=2))
    loaded = made.load(build(Path("many.c").absolute(), flags=("-O1", "-g", "-fcf-protection=none")))
    for number in range(300):
        made.sample(loaded.address(f"f{number}"), exact=True)
    made.write(Path("perf.data"))
    browser.open(page(), "#type=struct+t99")
    assert Path("page.html").stat().st_size < 250_000
    assert browser.seen("[aria-selected=true] .mono") == ["struct t99"]
    assert browser.value("user.all('.option').length") < 50
