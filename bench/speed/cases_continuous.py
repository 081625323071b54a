"""What recording day and night costs, at the settings of examples/hotfield@.service."""
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from cases_record import Words, workload
from harness import Bench, Failed, Row, case

SUGGESTED: Words = ["--freq", 999, "--compress", "--switch-output", "--switch-max-files=3"]
WINDOW_SHARE = 10 / 600
ROTATIONS, SETTLING, RESTING_SECONDS = 200, 20, 5


def recorder(bench: Bench, folder: str, *options: str) -> Words:
    return [bench.hotfield, "record", *SUGGESTED, "--buildid-dir", bench.work / "continuous-cache", "-o", folder,
            *options]


def resting_share(bench: Bench, folder: str) -> float:
    """Of one CPU, the recorder's own between two windows, while the program starts a process every 100 ms."""
    command = [*recorder(bench, folder, "--duty-cycle=100ms/1000d"), "--", "sh", "-c", "while :; do sleep 0.1; done"]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr or [] if "wrote" in line)
            ran = Path(f"/proc/{process.pid}/schedstat")
            before = int(ran.read_text().split()[0])
            time.sleep(RESTING_SECONDS)
            return (int(ran.read_text().split()[0]) - before) / 1e9 / RESTING_SECONDS
        finally:
            process.terminate()


@case("continuous", "SQLite, sampled at 999 Hz for 10 s in each 10 min", target="under 1% more CPU time")
def continuous(bench: Bench) -> Row:
    """A hundredth is lost in the noise of two runs, so the two parts of a cycle are measured apart. A whole run stands
    for a window, with the recorder's start and the finishing of its file."""
    program = workload(bench)
    with tempfile.TemporaryDirectory() as folder:
        plain, sampled, resting = bench.measure(program, [*recorder(bench, folder), "--", *program],
                                                [*recorder(bench, folder, "--duty-cycle=20ms/1000d"), "--", *program])
        in_window, between = sampled.cpu / plain.cpu - 1, resting_share(bench, folder)
    return Row(note=f"{100 * (in_window * WINDOW_SHARE + between * (1 - WINDOW_SHARE)):.2f}% in all: "
                    f"{100 * in_window:.1f}% in a window, and the recorder's {100 * between:.3f}% of a CPU between "
                    f"them. A run between windows, with the recorder's start: {100 * (resting.cpu / plain.cpu - 1):+.1f}%")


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
        peer = growth([bench.tool("perf"), "record", "-N", "-F", 999, "--switch-output=30K", "--switch-max-files=3",
                       "-o", f"{folder}/peer.data", *loop], "Dump")
    return Row(note=f"hotfield: {ours}; perf, with files of 30 KB: {peer}")
