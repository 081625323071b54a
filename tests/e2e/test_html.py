"""report --html, driven in headless Chromium."""
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from known_profile import hostile_recording, known_recording, line_of, program
from perf_file import Event, Recording
from support import hotfield, need, run

QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync"]


def seen_in_browser(page, steps, address=""):
    need("chromium")
    user = Path(__file__).with_name("page_user.js").read_text()
    path = Path("driven.html").absolute()
    path.write_text(page.replace("</body>", f"<script>{user}reportBack(() => {{{steps}}});</script></body>"))
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = run("chromium", *QUIET, *sandbox, f"--user-data-dir={path.parent}/browser", "--window-size=1280,800",
              "--dump-dom", path.as_uri() + address).stdout
    seen = json.loads(unquote(re.search(r"SEEN (\S+) ", dom)[1]))
    assert "error" not in seen, seen["error"]
    return seen


def test_the_page_needs_nothing_from_elsewhere():
    known_recording()
    hotfield("report", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "default-src 'none'" in page
    assert re.findall(r'\b(?:src|href)="([^"]*)"', page) == ["data:,"] and "url(" not in page


def test_the_page_never_replaces_its_recording():
    before = known_recording().read_bytes()
    assert "would overwrite" in hotfield("report", "--html", "./perf.data", status=2).stderr
    assert Path("perf.data").read_bytes() == before


def test_types_and_flame_graph_by_mouse_and_keyboard():
    known_recording(stacks=True)
    seen = seen_in_browser(hotfield("report", "--html", "-").stdout, """
        const seen = {types: all(".option").map((option) => option.textContent), hottest: textOf("#field")};
        seen.map = [all(".map .cache-line").length - 1, all(".map .hole").length, titled(".piece", " key").className];
        seen.keyBar = [...titled(".piece", " key").querySelectorAll("i")].map((bar) => bar.style.flexGrow);
        titled(".piece", "previous").click();
        seen.clicked = textOf("#field");
        one("tr[aria-current=true]").focus();
        press("ArrowDown");
        seen.below = [textOf("#field h2"), location.hash];
        one("#type-list").focus();
        press("ArrowDown");
        seen.second = textOf("#type h2");

        const background = () => getComputedStyle(document.body).backgroundColor;
        seen.themes = [background(), (press("t"), background())];

        press("2");
        const widthOf = (name) => Math.round(parseFloat(titled(".frame", name).style.width));
        seen.widths = [widthOf("main"), widthOf("read_key")];
        press("/");
        enter("item.key");
        seen.matches = [textOf("#flame-matches"), all(".frame.match").length];
        titled(".frame", "read_key").click();
        seen.zoomed = [widthOf("read_key"), all(".frame").length];
        press("Escape");
        seen.unzoomed = widthOf("read_key");
        return seen;""")
    assert seen["types"] == ["struct item82.0%", "struct link7.0%"]
    assert seen["hottest"].startswith("key40.0% of the profile · 40 samples · 75% read, 25% write")
    assert seen["map"] == [2, 3, "piece heat-4"] and seen["keyBar"] == ["30", "10"]
    assert f"views.c:{line_of('item->lru.previous')} in read_previousreturn item->lru.previous;" in seen["clicked"]
    assert "read_previous ← main" in seen["clicked"]
    assert seen["below"] == ["dirty", "#0/types/0/7"] and seen["second"] == "struct link"
    assert seen["themes"][0] != seen["themes"][1]
    assert seen["widths"] == [100, 30] and seen["matches"] == ["40.0% matches", 2]
    assert seen["zoomed"] == [100, 4] and seen["unzoomed"] == 30


def test_advice_and_sharing_say_what_their_commands_say():
    made = Recording(Event(precise=2))
    loaded = made.load(program())
    for _ in range(50):
        for tid, function in enumerate(["write_key", "set_dirty"], 1):
            made.sample(loaded.address(function), tid=tid, exact=True, interrupt_registers={"di": 0x7000_0000_1000})
    made.write(Path("perf.data"))
    seen = seen_in_browser(hotfield("report", "--html", "-").stdout, """
        const seen = {advice: textOf("#advice .card"), declaration: textOf("#advice pre")};
        press("4");
        seen.sharing = textOf("#sharing .card");
        seen.lanes = all(".shared-lane").map((lane) => lane.textContent);
        one("#sharing button").click();
        seen.link = location.hash;
        press("1");
        one("#type .badge").click();
        seen.back = location.hash;
        return seen;""", "#0/advice")
    (advice,) = json.loads(hotfield("advise", "--format=json").stdout)["types"]
    (finding,) = json.loads(hotfield("sharing", "--format=json").stdout)["findings"]
    assert advice["summary"] in seen["advice"] and seen["declaration"] == advice["declaration"]
    assert seen["sharing"].startswith("false sharingkey, dirty") and finding["fix"] in seen["sharing"]
    assert seen["back"] == "#0/advice"
    assert seen["lanes"] == ["thread 1key", "thread 2dirty"] and seen["link"] == "#0/types/0"


def test_hostile_names_among_ten_thousand_types():
    hostile_recording()
    page = hotfield("report", "--html", "-").stdout
    details, data = re.findall(r'<script type="application/json[^>]*>\n(.*)\n', page)
    document = json.loads(data)
    document["events"][0]["types"] += [[f"struct t{number}", 1] for number in range(1, 10_000)]
    page = page.replace(data, json.dumps(document).replace("<", "\\u003c")).replace(details, f"{details}\n" * 10_000)
    seen = seen_in_browser(page, """
        const seen = {linked: textOf(".option[aria-selected=true]"), options: all(".option").length};
        seen.heading = textOf("#type h2");
        press("/");
        enter("t4321");
        seen.found = all(".option").map((option) => option.title);
        press("Escape");
        press("2");
        seen.markup = all("img, u, body b b").length;
        seen.controls = /[\\x1b\\x9b]/.test(one("main").textContent + document.title);
        return seen;""", "#0/types/9999")
    assert seen["linked"].startswith("struct t9999") and seen["options"] < 50 and seen["found"] == ["struct t4321"]
    assert "</script><img src=x>\\x1b[2J" in seen["heading"] and seen["markup"] == 0 and not seen["controls"]
