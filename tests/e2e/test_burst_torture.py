"""A program that checks itself, under bursts at a high rate, while the recorder is suspended and killed.

HOTFIELD_TORTURE_BURSTS and HOTFIELD_TORTURE_SEED make it a longer or another run."""
import os
import random
import re
import signal
import time

from recorder_support import needs_bursts, recorder, started, wait_for_size, wait_until
from support import build, hotfield

pytestmark = needs_bursts
BURST_SIZE = 12_000


def await_rounds(program):
    """Two rounds: every process and thread that was alive has run to its end."""
    done = os.path.getsize("rounds")
    wait_until(lambda: program.poll() is not None or os.path.getsize("rounds") >= done + 2)
    assert program.poll() is None, program.stderr.read()


def torment(program, chance, stretch):
    """One recorder's life, with `stretch` bursts before each suspension. Returns how many it wrote."""
    with recorder("-b", "-N", "-F", chance.choice([2000, 5000, "max"]), "-p", program.pid) as recording:
        for suspension in range(1, chance.randint(2, 5)):
            size = suspension * stretch * BURST_SIZE
            wait_until(lambda: program.poll() is not None
                       or os.path.exists("perf.data") and os.path.getsize("perf.data") > size)
            recording.send_signal(signal.SIGSTOP)
            await_rounds(program)
            recording.send_signal(signal.SIGCONT)
        time.sleep(chance.random() / 50)
        recording.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        recording.wait(120)
        assert "plain samples in place of bursts, as there is no permission" not in recording.stderr.read()
    await_rounds(program)
    # By size, so that neither a short burst nor a plain sample counts as one.
    bursts = min(os.path.getsize("perf.data") // BURST_SIZE,
                 int(re.search(r"SAMPLE events: +(\d+)", hotfield("report", "--stats", status=None).stdout)[1]))
    os.remove("perf.data")
    return bursts


def test_program_cannot_tell():
    seed, wanted = int(os.environ.get("HOTFIELD_TORTURE_SEED", 1)), int(os.environ.get("HOTFIELD_TORTURE_BURSTS", 1000))
    chance, bursts, recorders = random.Random(seed), 0, 0
    torture = build("burst_torture.c", flags=("-O2", "-pthread"))
    with started("sh", "-c", 'exec "$0" "$1" >rounds', torture, seed) as program:
        wait_for_size("rounds", 0)
        while bursts < wanted:
            bursts, recorders = bursts + torment(program, chance, max(100, wanted // 100)), recorders + 1
            print(f"{bursts} bursts by {recorders} recorders", flush=True)
        program.send_signal(signal.SIGUSR2)
        assert program.wait() == 0, program.stderr.read()
