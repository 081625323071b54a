"""record -b without branch hardware. tests/unit/test_emulator.c checks the branches against single-stepping."""
import ctypes
import os
import platform
import re
import signal
from pathlib import Path

import pytest

from permissions import need_tracing
from recorder_support import (LONG, perf_script, record, recorder, started, subject, symbols, thread_states,
                              until_stopped, wait_for_size, wait_until, written)
from support import build, hotfield, need, outside, run

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or any(Path("/sys/bus/event_source/devices").glob("*/caps/branches")),
    reason="needs an x86-64 machine without branch records")
OFTEN = ("-b", "-F", 2000)
PTRACE_TRACEME, PTRACE_CONT = 0, 7


def record_many_bursts(mode, *arguments):
    """The recorder's messages. The subject runs until the file has grown, however slow the machine is."""
    with recorder(*OFTEN, "sh", "-c", 'echo $$; exec "$0" "$@"', subject(), mode, LONG, *arguments) as recording:
        pid = int(recording.stdout.readline())
        wait_for_size("perf.data", 400_000)
        os.kill(pid, signal.SIGKILL)
        messages = recording.stderr.read()
        assert recording.wait() == 128 + signal.SIGKILL, messages
    return messages


@pytest.mark.parametrize("version", ["installed", "6.12"])
def test_bursts_are_ordinary_branch_stacks(version):
    perf = "perf" if version == "installed" else outside("HOTFIELD_PERF_612")
    done = record(*OFTEN, subject(), "family", LONG, env=until_stopped())
    assert "taking software bursts" in done.stderr
    stacks = [line.split() for line in perf_script("brstacksym", perf=perf).splitlines()]
    assert len(stacks) == written(done.stderr) and max(map(len, stacks)) == 512
    assert {"in_main", "in_thread", "in_child", "in_exec"} <= {stack[0].split("+")[0] for stack in stacks}


def test_llvm_profgen_reads_bursts_in_a_shared_library():
    need("llvm-profgen-19", "perf")
    library = build("record_subject.c", flags=("-O2", "-g", "-shared", "-fPIC"), name="libsubject.so")
    record(*OFTEN, subject(), "library", LONG, library, env=until_stopped())
    run("llvm-profgen-19", f"--binary={library}", "--perfdata=perf.data", "--format=text", "--output=profile")
    assert int(re.search(r"^in_library:(\d+):", Path("profile").read_text(), re.M)[1]) > 1000


def test_system_calls_are_not_disturbed_and_early_ends_are_counted():
    messages = record_many_bursts("calls")
    total, early = map(int, re.search(r"(\d+) bursts, of which (\d+) ended early", messages).groups())
    assert sum(map(int, re.findall(r"(\d+) (?:at|in) ", messages))) == early <= total
    assert written(messages) > 0 and "sleeper" not in symbols()


def test_every_signal_arrives_and_no_other():
    assert written(record_many_bursts("signals", 4, 1_000_000)) > 30


def test_bursts_outlast_frequent_signals():
    assert "cancelled" not in record_many_bursts("signals", 2, 20_000)


def test_bursts_that_signals_cancel_are_counted():
    """A program with handlers for SIGWINCH and SIGURG leaves no signal that is safe to send into a handler."""
    messages = record(*OFTEN, subject(), "signals", 500, 4, 64).stderr
    cancelled, tried = map(int, re.search(r"own signals cancelled (\d+) of (\d+) bursts", messages).groups())
    assert tried / 2 < cancelled <= tried - written(messages)


def test_threads_that_block_all_signals_are_sampled():
    """They are blocked from the start, since blocking them just before a burst is a stated limit."""
    record(*OFTEN, subject(), "masked", LONG, env=until_stopped(),
           preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH, signal.SIGURG}))
    assert symbols()["in_main"] and symbols()["in_thread"]


def test_call_stacks_come_from_a_second_event():
    record("-b", "-g", subject(), "deep", 50)
    assert "descend" in perf_script("ip,sym") and len(run("perf", "evlist").stdout.split()) == 2


def test_fdo_counts_only_the_bursts_among_other_samples():
    messages = record(*OFTEN, "-g", subject(), "spin", LONG, env=until_stopped()).stderr
    summary = hotfield("fdo", f"--binary={subject()}", "--out=profile").stderr
    bursts = int(re.search(r"(\d+) bursts, of which", messages)[1])
    assert 0 < int(re.search(r"matched: +\d+ of (\d+)", summary)[1]) <= bursts


def test_job_control():
    with recorder(*OFTEN, subject(), "serve") as recording:
        pid = int(recording.stdout.readline())
        for _ in range(5):
            wait_for_size("perf.data", os.path.exists("perf.data") and os.path.getsize("perf.data") + 20_000)
            os.kill(pid, signal.SIGSTOP)
            wait_until(lambda: thread_states(pid) == {"T"})
            os.kill(pid, signal.SIGCONT)
        os.kill(pid, signal.SIGUSR2)
        assert recording.wait() == 0


def test_program_survives_the_recorder_being_killed():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() and scope.exists() and int(scope.read_text()):
        pytest.skip("needs kernel.yama.ptrace_scope=0")
    with started(subject(), "serve") as server:
        server.stdout.readline()
        for attempt in range(5):
            with recorder("-b", "-F", "max", "-o", attempt, "-p", server.pid):
                wait_for_size(str(attempt), 50_000)
        server.send_signal(signal.SIGUSR2)
        assert server.stdout.read() == "finished\n" and server.wait() == 0


def test_program_under_a_debugger_is_explained():
    need_tracing()

    def trace_me():
        ctypes.CDLL(None).ptrace(PTRACE_TRACEME, 0, 0, 0)
    with started(subject(), "spin", LONG, preexec_fn=trace_me) as traced:
        os.waitpid(traced.pid, 0)
        ctypes.CDLL(None).ptrace(PTRACE_CONT, traced.pid, 0, 0)
        assert "no permission to stop the program" in record(*OFTEN, "-p", traced.pid, status=1).stderr
