"""Recording some threads, or some of the time."""
import os
import signal

import pytest

from recorder_support import (needs_bursts, perf_script, record, recorder, started, subject, symbols, wait_for_size,
                              written)
from support import hotfield

MODES = [(), pytest.param(("-b", "-F", 1000), marks=needs_bursts)]


@pytest.mark.parametrize("mode", MODES)
def test_one_thread_is_sampled_alone(mode):
    with started(subject(), "serve") as server:
        server.stdout.readline()
        thread = min(set(os.listdir(f"/proc/{server.pid}/task")) - {str(server.pid)})
        with recorder(*mode, "-t", thread) as recording:
            wait_for_size("perf.data", 100_000)
            server.send_signal(signal.SIGUSR2)
            assert recording.wait() == 0 and server.wait() == 0
    assert set(perf_script("tid").split()) == {thread}
    assert symbols()["in_thread"] and not symbols()["in_main"]


@pytest.mark.parametrize("mode", MODES)
def test_a_delay_leaves_out_the_start_but_not_its_mappings(mode):
    with recorder(*mode, "-D", 300, subject(), "serve") as recording:
        pid = int(recording.stdout.readline())
        wait_for_size("perf.data", 100_000)
        os.kill(pid, signal.SIGUSR2)
        assert recording.wait() == 0
    lines = perf_script("time,ip,sym", "-G", "--show-task-events").splitlines()
    began = next(float(line.split(":")[0]) for line in lines if "COMM exec" in line)
    times = [float(line.split(":")[0]) for line in lines if line.endswith(("in_main", "in_thread"))]
    assert times and min(times) - began > 0.25


def test_a_delay_that_outlasts_the_command_is_said():
    said = record("-D", 600_000, subject(), "spin", 10).stderr
    assert written(said) == 0 and "before its delay" in said


@pytest.mark.parametrize("options, said", [("-t 1 -p 1", "-t and -p"), ("-t main", "thread ids"),
                                           ("-D 1s true", "not a whole number")])
def test_bad_choices_are_refused(options, said):
    assert said in hotfield("record", *options.split(), status=2).stderr


def test_perf_can_take_a_share_of_the_time():
    total = written(record(subject(), "spin", 50).stderr)
    halves = [sum(symbols("--time", share).values()) for share in ("0%-50%", "50%-100%")]
    assert 0 < halves[0] < total and sum(halves) in (total, total + 1)
