"""What the tests of recording share. perf is their independent reader."""
import contextlib
import os
import platform
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from permissions import need_permission_for
from support import HOTFIELD, build, hotfield, need, run

NOBODY = 65534
LONG = 20_000  # Milliseconds, for a subject that something else ends.
needs_bursts = pytest.mark.skipif(
    platform.machine() != "x86_64" or any(Path("/sys/bus/event_source/devices").glob("*/caps/branches")),
    reason="needs an x86-64 machine without branch records")


def subject():
    return build("record_subject.c", flags=("-O2", "-g", "-pthread", "-fno-omit-frame-pointer"))


def record(*arguments, **options):
    """Records user space alone, which spares perf reading the kernel's symbols."""
    return hotfield("record", "--all-user", *arguments, **options)


def written(messages):
    return int(re.search(r"wrote (\d+) samples", messages)[1])


def perf_script(fields, *arguments, perf="perf", **options):
    need(perf)
    done = run(perf, "script", "-f", "-F", fields, *arguments, **options)
    assert done.stderr == ""
    return done.stdout


def symbols(*arguments, **options):
    return Counter(line.split()[-1] for line in perf_script("ip,sym", "-G", *arguments, **options).splitlines())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_size(path, size):
    wait_until(lambda: os.path.exists(path) and os.path.getsize(path) > size)


def thread_states(pid):
    return {path.read_text().rsplit(")")[-1].split()[0] for path in Path(f"/proc/{pid}/task").glob("*/stat")}


@contextlib.contextmanager
def started(*command, **options):
    """Runs a command in a process group of its own, which does not outlive the test."""
    words = [str(word) for word in command]
    need_permission_for(words)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def recorder(*arguments, **options):
    return started(HOTFIELD, "record", "--all-user", *arguments, **options)


def unprivileged():
    """Options that run a command as a user who is not root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
