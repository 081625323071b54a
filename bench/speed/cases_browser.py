"""How soon the browser answers a key, and what `top` costs, in a pseudo-terminal."""
import contextlib
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path
from typing import Iterator

from cases_bursts import redis_build
from cases_report import sqlite_recording
from harness import Bench, Command, Failed, Row, case

# From the types down to code, through every tab, and into a time, a binary and a thread. Each changes the screen.
KEYS = ["\r", "\r", "2", "+", "a", "3", "+", "4", "5", "6", "1", "T", "j", "\r", "\r", "\r", "2", "d", "t", "\r", "3"]
WARM_UP_SECONDS, WATCHED_SECONDS = 60, 540


@contextlib.contextmanager
def in_terminal(command: Command) -> Iterator[tuple[int, int]]:
    """Gives the terminal's other end, and the process id."""
    master, slave = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    with subprocess.Popen([str(word) for word in command], stdin=slave, stdout=slave, stderr=slave,
                          env={**os.environ, "TERM": "xterm"}) as process:
        try:
            yield master, process.pid
        finally:
            process.terminate()
    os.close(master)
    os.close(slave)


def read_until_quiet(terminal: int, seconds: float) -> bytes:
    text = b""
    while select.select([terminal], [], [], seconds)[0]:
        text += os.read(terminal, 1 << 16)
    return text


def answer_to(terminal: int, key: str) -> tuple[float, float]:
    """The seconds until the screen changes, and until a page that is analysed behind it has come."""
    start = time.perf_counter()
    os.write(terminal, key.encode())
    if not select.select([terminal], [], [], 10)[0]:
        raise Failed(f"{key!r} changed nothing")
    answered = finished = time.perf_counter() - start
    text = read_until_quiet(terminal, 0.005)
    if b"Analysing" in text:
        select.select([terminal], [], [], 60)
        finished = time.perf_counter() - start
    read_until_quiet(terminal, 0.1)
    return answered, finished


@case("keys", "A key press in the browser, 1,000,000 samples", target="50 ms")
def keys(bench: Bench) -> Row:
    recording = bench.outside["recording"] or sqlite_recording(bench, "gcc", 1_000_000, 25)
    rounds = []
    for _ in range(bench.runs):
        with in_terminal([bench.hotfield, "report", "--tui", "-i", recording]) as (terminal, _):
            shown = b""
            while b"q quit" not in shown:
                shown += os.read(terminal, 1 << 16)
            read_until_quiet(terminal, 0.1)
            rounds.append([answer_to(terminal, key) for key in KEYS])
    answered, finished = ([1000 * statistics.median(times[part] for times in of_key) for of_key in zip(*rounds)]
                          for part in (0, 1))
    return Row(note=f"{len(KEYS)} keys: median {statistics.median(answered):.0f} ms, slowest {max(answered):.0f} ms; "
                    f"the slowest page that is analysed behind the screen comes after {max(finished):.0f} ms")


def usage(pid: int) -> tuple[float, float]:
    """The CPU seconds and resident megabytes of `top` and its recorder."""
    pids = [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    fields = [Path(f"/proc/{each}/stat").read_text().rsplit(")", 1)[1].split() for each in pids]
    return (sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK"),
            sum(int(each[21]) for each in fields) * os.sysconf("SC_PAGE_SIZE") / 1e6)


def watch(terminal: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        read_until_quiet(terminal, 0.1)


@contextlib.contextmanager
def started(command: Command) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.kill()


@case("top", "`top` on a busy Redis, for ten minutes", target="5% of a core, flat memory")
def top(bench: Bench) -> Row:
    programs, socket = redis_build(bench, "redis-plain").parent, bench.work / "top.socket"
    with started([programs / "redis-server", "--port", 0, "--unixsocket", socket, "--save", ""]) as server:
        time.sleep(1)
        load: Command = [programs / "redis-benchmark", "-s", socket, "-l", "-q", "-t", "set,get,incr,hset,zadd", "-r",
                         500_000, "-P", 16]
        with started(load), in_terminal([bench.hotfield, "top", "-p", server]) as (terminal, pid):
            watch(terminal, WARM_UP_SECONDS)
            warm, served = usage(pid), usage(server)[0]
            watch(terminal, WATCHED_SECONDS / 2)
            middle = usage(pid)
            watch(terminal, WATCHED_SECONDS / 2)
            last, served = usage(pid), usage(server)[0] - served
    return Row(note=f"{(last[0] - warm[0]) / WATCHED_SECONDS:.1%} of a core, while Redis takes "
                    f"{served / WATCHED_SECONDS:.0%}; {warm[1]:.0f}, {middle[1]:.0f} and {last[1]:.0f} MB after 1, 5.5 "
                    "and 10 minutes")
