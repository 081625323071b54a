"""What recording day and night costs, at the settings of examples/hotfield@.service."""
import os
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from cases_record import Words, workload
from harness import Bench, Failed, Row, case

SUGGESTED: Words = ["--freq", 999, "--compress", "--switch-output", "--switch-max-files=3"]
WINDOW_SHARE = 10 / 600
ROTATIONS, SETTLING, WATCHED_SECONDS = 200, 20, 4
SPEEDUP = 20


def recorder(bench: Bench, folder: str, *options: str) -> Words:
    return [bench.hotfield, "record", *SUGGESTED, "--buildid-dir", bench.work / "continuous-cache", "-o", folder,
            *options]


def own_share(command: Words, shell_loop: str) -> float:
    """Of one CPU: the recorder's own threads, after its first file."""
    words = [*map(str, command), "--", "sh", "-c", f"while :; do {shell_loop}; done >/dev/null"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            next(line for line in process.stderr or [] if "wrote" in line)
            cpu_clock = ~process.pid << 3 | 2  # As clock_getcpuclockid(3) makes it.
            before = time.clock_gettime(cpu_clock)
            time.sleep(WATCHED_SECONDS)
            return (time.clock_gettime(cpu_clock) - before) / WATCHED_SECONDS
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@case("continuous", "SQLite, sampled at 999 Hz for 10 s in each 10 min", target="under 1% more CPU time")
def continuous(bench: Bench) -> Row:
    """A hundredth is lost in the noise of two runs, so the parts are measured apart, and the cost of samples at a
    higher rate. The recorder's work on each sample is counted twice."""
    program = workload(bench)
    loop = shlex.join(map(str, program))
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        plain, sampled = bench.measure(program, [*recorder(bench, folder, f"--freq={999 * SPEEDUP}"), "--", *program])
        amplified = sampled.cpu / plain.cpu - 1
        in_window = own_share(recorder(bench, folder, "--switch-output=1s"), loop)
        between = own_share(recorder(bench, folder, "--duty-cycle=100ms/1000d"), loop)
    total = (amplified / SPEEDUP + in_window) * WINDOW_SHARE + between * (1 - WINDOW_SHARE)
    return Row(note=f"{100 * total:.3f}% in all. In a window: {100 * amplified / SPEEDUP:.1f}% for samples "
                    f"({100 * amplified:.0f}% at {SPEEDUP} times the rate), and the recorder's {100 * in_window:.2f}% "
                    f"of a CPU with a file each second. Between windows: {100 * between:.3f}%")


def holdings(pid: int) -> tuple[float, int]:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024 / 1e6, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def growth(command: Words, mark: str) -> str:
    """Medians over the first and the last files, since a file that is being finished holds more for a moment."""
    seen = []
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or []:
            if mark in line:
                seen.append(holdings(process.pid))
            if len(seen) == ROTATIONS + 2 * SETTLING:
                process.terminate()
                process.communicate()
                break
        else:
            raise Failed(f"{command[0]} ended after {len(seen)} files")
    first, last = ([statistics.median(column) for column in zip(*part)]
                   for part in (seen[SETTLING:2 * SETTLING], seen[-SETTLING:]))
    return f"{first[0]:.2f} to {last[0]:.2f} MB of private memory, {first[1]:.0f} to {last[1]:.0f} descriptors"


@case("rotations", f"{ROTATIONS} files of 50 ms, of a shell that starts processes without pause", peer="perf record",
      target="flat memory and descriptors")
def rotations(bench: Bench) -> Row:
    loop: Words = ["--", "sh", "-c", "while :; do ls / >/dev/null; done"]
    with tempfile.TemporaryDirectory() as folder:
        ours = growth([*recorder(bench, folder, "--switch-output=50ms"), *loop], "wrote")
        peer = growth([bench.tool("perf"), "record", "-N", "-m", 2, "--switch-output=2K", "--switch-max-files=3",
                       "-o", f"{folder}/peer.data", *loop], "Dump")
    return Row(note=f"hotfield: {ours}; perf, with files of 2 KB: {peer}")
