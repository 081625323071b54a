"""`hotfield top`, on a program whose hot type changes when it is told to."""
import re
import signal
import subprocess
from pathlib import Path

import pytest
from permissions import need_sampling
from reports import samples_by
from support import HOTFIELD, build, hotfield
from terminal import ENTER, Terminal

TOP = ("top", "-e", "cpu-clock:u", "-d", "0.2")


@pytest.fixture
def running():
    need_sampling()
    with subprocess.Popen([build("phases.c")], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


def test_it_follows_a_process_pauses_and_saves_beside_its_threads(running):
    with Terminal(HOTFIELD, *TOP, "-p", running.pid) as shown:
        shown.shows("^LIVE", "struct early")
        shown.press(ENTER, "Types > struct early", r"0x38 +8 +struct early ?\* ?following")
        shown.press(ENTER, r"phases\.c:\d+ in walk_early")
        shown.press(ENTER, "^PAUSED", r"= struct early \+0x38 \(following\)")
        shown.press("w" + ENTER, "Saved top.hf")
        shown.press("w" + ENTER, "Not saved: 'top.hf' exists")
        Path("switch").touch()
        shown.press("p", "^LIVE", "^Types > struct early > following$")
        shown.press("1", r"struct late\n(.*\n)*.*struct early")
        shown.press("q")
        assert shown.ends() == 0 and shown.is_restored()
    assert running.poll() is None
    saved = samples_by(Path("top.hf"), "sym", "symbol")
    assert saved["walk_early"] > 0 and "walk_late" not in saved


def test_a_commands_output_and_status_come_after_the_screen():
    need_sampling()
    with Terminal(HOTFIELD, *TOP, "--", build("phases.c")) as shown:
        shown.shows("struct early", absent="own output")
        Path("stop").touch()
        shown.shows("^ENDED", "struct early")
        shown.press("q")
        assert shown.ends() == 7 and shown.is_restored() and b"the program's own output" in shown.written


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_attached_process_outlives_it(running, number):
    with Terminal(HOTFIELD, *TOP, "-p", running.pid) as shown:
        shown.shows("struct early")
        shown.process.send_signal(number)
        shown.ends()
        assert number == signal.SIGKILL or shown.is_restored()
    Path("stop").touch()
    assert running.wait() == 7


def test_tables_fade_the_older_samples(running):
    output = hotfield(*TOP, "--stdio", "--iterations=8", "-E1", "-c", 10**7, "-p", running.pid).stdout
    tables = output.split("# Samples:")[1:]
    assert len(tables) == 8 and re.findall(r"%  (.*)", tables[-1]) == ["struct early +0x38 (following)"]
    samples, nanoseconds = map(int, re.match(r" (\d+) .*\n.*approx.\): (\d+)", tables[-1]).groups())
    assert 0 < nanoseconds < 0.97 * samples * 10**7


def test_a_chatty_command_cannot_fill_the_disk():
    need_sampling()
    chatter = """head -c 30000000 /dev/zero
                 until [ $(stat -L -c %b /proc/$$/fd/2) -lt 8000 ]; do sleep 0.1; done; echo last words"""
    with Terminal(HOTFIELD, *TOP, "-c", 10**10, "--", "sh", "-c", chatter) as shown:
        shown.stream.feed = lambda data: None  # Emulating a megabyte takes seconds.
        assert shown.ends() == 0 and len(shown.written) < 2 << 20
        assert re.search(rb"last words.*2>FILE keeps all.*no recent samples", shown.written, re.S)


def test_redirected_output_is_not_held_back():
    need_sampling()
    with Terminal("sh", "-c", 'exec "$@" 2>log', "sh", HOTFIELD, *TOP, "--", build("phases.c")) as shown:
        shown.shows("struct early")
        assert "own output" in Path("log").read_text()
        shown.press("q")
        assert shown.ends() == 0


def test_under_nohup_it_outlives_a_hangup(running):
    command = ["nohup", HOTFIELD, *TOP, "--stdio", "--iterations=6", "-p", str(running.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
        first = top.stdout.readline()
        top.send_signal(signal.SIGHUP)
        assert (first + top.stdout.read()).count("# Samples:") == 6


def test_what_cannot_be_recorded_is_an_error():
    need_sampling()
    assert "only with --stdio" in hotfield(*TOP, "--iterations=1", "--", "true", status=2).stderr
    assert "needs a terminal" in hotfield(*TOP, "--", "true", status=1).stderr
    assert "no-such-program" in hotfield(*TOP, "--stdio", "--", "./no-such-program", status=None).stderr
    with Terminal(HOTFIELD, *TOP, "--", "./no-such-program") as shown:
        assert shown.ends() != 0 and b"no-such-program" in shown.written and shown.is_restored()
