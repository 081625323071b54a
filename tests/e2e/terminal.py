"""Runs a command in a real pseudo-terminal, and reads its screen through an emulator."""
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pytest

pyte = pytest.importorskip("pyte")

ENTER, ESCAPE, DOWN, UP, END = "\r", "\x1b", "\x1bOB", "\x1bOA", "\x1b[4~"
ALTERNATE_SCREEN, USUAL_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"
PATIENCE = 60  # Only a failing test waits that long.


def log_in():
    """Tests that run in the background inherit ignored signals, which a terminal's session does not have."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP:
        signal.signal(number, signal.SIG_DFL)


class Screen(pyte.Screen):
    """ncurses scrolls a part of the screen with two sequences that pyte lacks."""

    def scroll(self, rows):
        top, bottom = self.margins or (0, self.lines - 1)
        before = {row: self.buffer.pop(row) for row in range(top, bottom + 1) if row in self.buffer}
        self.buffer.update({row + rows: line for row, line in before.items() if top <= row + rows <= bottom})

    def scroll_up(self, count=1):
        self.scroll(-(count or 1))

    def scroll_down(self, count=1):
        self.scroll(count or 1)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}


class Terminal:
    def __init__(self, *command, columns=80, rows=24, **variables):
        self.master, self.slave = pty.openpty()
        self.screen = Screen(columns, rows)
        self.stream, self.written = Stream(self.screen), b""
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.slave)
        usual = {name: value for name, value in os.environ.items() if name not in ("LINES", "COLUMNS")}
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=self.slave, stdout=self.slave, stderr=self.slave,
            env={**usual, "TERM": "screen", "LC_ALL": "C.UTF-8", **variables}, start_new_session=True,
            preexec_fn=log_in)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, seconds):
        if not select.select([self.master], [], [], seconds)[0]:
            return False
        data = os.read(self.master, 1 << 16)
        self.written += data
        self.stream.feed(data)
        return True

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def chosen(self):
        """The row under the cursor, between the bars."""
        return next((line.strip() for row, line in enumerate(self.screen.display[1:-1], 1)
                     if self.screen.buffer[row][0].reverse), "")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while self.read(0.02) or not condition():
            assert time.monotonic() < deadline, f"the screen stayed:\n{self.text}"
        return self.text

    def shows(self, *patterns, absent=None):
        return self.until(lambda: all(re.search(pattern, self.text, re.M) for pattern in patterns)
                          and not (absent and re.search(absent, self.text, re.M)))

    def press(self, keys, *patterns, absent=None):
        os.write(self.master, keys.encode())
        return self.shows(*patterns, absent=absent)

    def ends(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def is_restored(self):
        return (termios.tcgetattr(self.slave) == self.modes
                and self.written.rfind(USUAL_SCREEN) > self.written.rfind(ALTERNATE_SCREEN) >= 0)
