"""record -b without branch hardware. tests/unit/test_emulator.c checks the branches against single-stepping."""
import ctypes
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from fdo_support import convert, read_profile
from permissions import need_tracing
from recorder_support import (LONG, needs_bursts, perf_script, record, recorder, started, subject, symbols,
                              thread_states, unprivileged, wait_for_size, wait_until, written)
from support import HOTFIELD, build, hotfield, need, outside, run

pytestmark = needs_bursts
OFTEN = ("-b", "-F", 2000)
BRIEFLY = 40  # Milliseconds: 80 bursts.
PTRACE_TRACEME, PTRACE_CONT, PTRACE_SEIZE = 0, 7, 0x4206


def fairness():
    return build("burst_fairness.c", flags=("-O2", "-g", "-pthread"))


def bursts(messages):
    return int(re.search(r"(\d+) bursts, of which", messages)[1])


def record_as_user(*arguments):
    """Leaves perf.data here, and returns the messages."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid=2 or less")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in (HOTFIELD, fairness()):
            shutil.copy(program, folder)
        done = run(f"./{HOTFIELD.name}", "record", "-N", *OFTEN, f"./{fairness().name}", *arguments, cwd=folder,
                   **unprivileged())
        shutil.copy(Path(folder, "perf.data"), ".")
    return done.stderr


def assert_fair():
    convert(fairness(), "perf.data")
    profile = read_profile()
    assert profile["last"].entries > 100 and 0.8 < profile["first"].entries / profile["last"].entries < 1.25
    assert "never" not in profile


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
    done = record(*OFTEN, subject(), "family", BRIEFLY)
    assert "taking software bursts" in done.stderr
    stacks = [line.split() for line in perf_script("brstacksym", perf=perf).splitlines()]
    assert len(stacks) == written(done.stderr) and max(map(len, stacks)) == 512
    assert {"in_main", "in_thread", "in_child", "in_exec"} <= {stack[0].split("+")[0] for stack in stacks}


def test_llvm_profgen_reads_bursts_in_a_shared_library():
    need("llvm-profgen-19", "perf")
    library = build("record_subject.c", flags=("-O2", "-g", "-shared", "-fPIC"), name="libsubject.so")
    record(*OFTEN, subject(), "library", BRIEFLY, library)
    run("llvm-profgen-19", f"--binary={library}", "--perfdata=perf.data", "--format=text", "--output=profile")
    assert int(re.search(r"^in_library:(\d+):", Path("profile").read_text(), re.M)[1]) > 1000


def test_system_calls_are_not_disturbed_and_early_ends_are_counted():
    messages = record_many_bursts("calls")
    total, early = map(int, re.search(r"(\d+) bursts, of which (\d+) ended early", messages).groups())
    assert sum(map(int, re.findall(r"(\d+) (?:at|in) ", messages))) == early <= total
    assert written(messages) > 0 and "sleeper" not in symbols()


def test_every_signal_arrives_and_no_other():
    assert written(record_many_bursts("signals", 4, 1_000_000)) > 30


@pytest.mark.parametrize("obstacle", ["clock", "counter", "call", "read", "instruction", "float", "local"])
def test_code_after_an_obstacle_is_seen_as_often_as_any(obstacle):
    messages = record(*OFTEN, fairness(), obstacle, 100).stderr
    if "no hardware breakpoint" in messages:
        pytest.skip("needs hardware breakpoints")
    assert_fair()


def test_an_unprivileged_user_gets_bursts():
    """Without a weight in the scheduler it misses many under load, so this asks only for true ones."""
    assert bursts(record_as_user("read", 200)) > 3
    convert(fairness(), "perf.data")
    assert read_profile()["first"].entries and "never" not in read_profile()


def test_many_threads_get_the_rate_of_one():
    if run("nice", "-n", -15, "true").stderr:
        pytest.skip("needs CAP_SYS_NICE")
    one, many = (bursts(record("-b", "-F", 100, fairness(), "local", 600, threads).stderr) for threads in (1, 60))
    assert many > one / 2 > 15


def test_many_mappings_do_not_stand_in_the_way():
    record(*OFTEN, fairness(), "clock", 100, 1, 40_000)
    assert_fair()


def test_a_throttled_rate_is_told():
    """Python's start is all new code, and translating that takes milliseconds for each burst."""
    starts = "for n in 1 2 3 4 5 6; do /usr/bin/python3 -c 'import json, argparse, asyncio'; done"
    assert "were throttled to" in record("-b", "sh", "-c", starts).stderr
    assert "costly" not in record("-b", "-F", 100, "/usr/bin/python3", "-c", "import json, argparse").stderr


def test_a_program_that_may_not_be_read_gets_plain_samples():
    messages = record_as_user("secret", 100)
    assert re.search(r"took \d+ plain samples in place of bursts, as there is no permission", messages)
    assert "with no branches" in convert(fairness(), "perf.data").stderr


@pytest.mark.parametrize("megabytes, outcome", [(2000, "bursts, of which"), (600, "raise 'ulimit -v'")])
def test_a_limit_on_address_space_loses_no_samples(megabytes, outcome):
    if b"san.so" in HOTFIELD.read_bytes():
        pytest.skip("a sanitizer needs more address space")
    done = record(*OFTEN, fairness(), "local", 200, 2,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2))
    assert outcome in done.stderr and symbols()["serve"] > 30


def test_threads_that_block_all_signals_are_sampled():
    record(*OFTEN, subject(), "masked", BRIEFLY)
    assert symbols()["in_main"] and symbols()["in_thread"]


def test_call_stacks_come_from_a_second_event():
    record("-b", "-g", subject(), "deep", 50)
    assert "descend" in perf_script("ip,sym") and len(run("perf", "evlist").stdout.split()) == 2


def test_fdo_counts_only_the_bursts_among_other_samples():
    record(*OFTEN, "-g", subject(), "spin", BRIEFLY)
    summary = hotfield("fdo", f"--binary={subject()}", "--out=profile").stderr
    events = perf_script("event").split()
    assert 0 < int(re.search(r"matched: +\d+ of (\d+)", summary)[1]) == events.count("cpu-clock:u:") < len(events)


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


def test_program_under_a_debugger_gets_bursts():
    need_tracing()

    def trace_me():
        ctypes.CDLL(None).ptrace(PTRACE_TRACEME, 0, 0, 0)
    with started(subject(), "spin", LONG, preexec_fn=trace_me) as traced:
        os.waitpid(traced.pid, 0)
        ctypes.CDLL(None).ptrace(PTRACE_CONT, traced.pid, 0, 0)
        with recorder(*OFTEN, "-p", traced.pid) as recording:
            wait_for_size("perf.data", 200_000)
            recording.send_signal(signal.SIGINT)
            assert bursts(recording.stderr.read()) > 5


def test_a_debugger_that_attaches_to_a_blocked_thread_gets_its_breakpoint_back():
    need_tracing()
    with started("dd", "bs=1", "of=/dev/null", stdin=subprocess.PIPE) as reader:
        wait_until(lambda: thread_states(reader.pid) == {"S"})
        with recorder("-b", "-N", "-F", "max", "-p", reader.pid) as recording:
            def descriptors():
                time.sleep(0.1)  # For those of the last catch to be closed.
                return len(os.listdir(f"/proc/{recording.pid}/fd"))

            def blocks_in_a_burst():
                print("x" * 2000, file=reader.stdin, flush=True)
                wait_until(lambda: thread_states(reader.pid) == {"S"})
                return (count := descriptors()) > idle and descriptors() == count
            wait_for_size("perf.data", 0)
            idle = min(descriptors() for _ in range(3))
            wait_until(blocks_in_a_burst)
            assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, reader.pid, 0, 0) == 0
            wait_until(lambda: descriptors() <= idle)
