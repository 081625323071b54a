"""Reports by field and flat reports, beside perf, on recordings that perf made of real programs."""
import math
import re
from pathlib import Path
from typing import Callable

from harness import Bench, Command, Failed, Row, case
from workloads import BUSY_PYTHON, CLANG, HERE, sqlite_program

BY_FIELD = ["--stdio", "-s", "type,typeoff"]
SYSTEM_PYTHON = "/usr/bin/python3"


def sample_count(bench: Bench, recording: Path) -> int:
    count = re.search(r"SAMPLE events:\s*(\d+)", bench.run([bench.hotfield, "report", "--stats", "-i", recording]))
    if not count:
        raise Failed(f"{recording} has no samples")
    return int(count[1])


def recorded(bench: Bench, name: str, samples: int, period_us: int, command: Callable[[int], Command]) -> Path:
    """At least that many samples of a command that runs for a given number of seconds of CPU time. Some of that time
    is the kernel's and gives no samples, so a recording that falls short is made again, longer."""
    def record(path: Path) -> None:
        seconds = math.ceil(samples * period_us / 1e6 * 1.15)
        for _ in range(3):
            bench.run([bench.tool("perf"), "record", "-N", "-e", "cpu-clock:u", "-c", period_us * 1000, "-o", path,
                       "--", *command(seconds)])
            count = sample_count(bench, path)
            if count >= samples:
                return
            seconds = math.ceil(seconds * samples / count * 1.02)
        raise Failed(f"perf recorded fewer than {samples:,} samples")

    return bench.cached(f"{name}-{samples}-samples.data", record)


def repeat_script(path: Path) -> None:
    """The training script, over and over. It is always ended by a limit on its CPU time."""
    script = (HERE / "fdo" / "training.sql").read_text()
    drops = "".join(f"1 DROP TABLE {table}\n" for table in re.findall(r"CREATE TABLE (\w+)", script))
    path.write_text((script + drops) * 1000)


def sqlite_recording(bench: Bench, compiler: str, samples: int, period_us: int) -> Path:
    program, script = sqlite_program(bench, compiler), bench.cached("repeated.sql", repeat_script)
    return recorded(bench, f"sqlite-{compiler}", samples, period_us,
                    lambda seconds: ["sh", "-c", f'ulimit -t {seconds}; "$0" "$1"; true', program, script])


def compare_reports(bench: Bench, recording: Path, options: list[str]) -> Row:
    arguments: Command = ["report", "-i", recording, *options]
    return bench.compare([bench.hotfield, *arguments], [bench.tool("perf"), *arguments],
                         f"{sample_count(bench, recording):,} samples")


@case("fields-gcc", "Report by field, SQLite built with gcc", peer="perf 6.12", target="15x")
def fields_gcc(bench: Bench) -> Row:
    return compare_reports(bench, sqlite_recording(bench, "gcc", 60_000, 100), BY_FIELD)


@case("fields-clang", "Report by field, SQLite built with clang and lld", peer="perf 6.12", target="50x")
def fields_clang(bench: Bench) -> Row:
    return compare_reports(bench, sqlite_recording(bench, CLANG, 60_000, 100), BY_FIELD)


@case("fields-python", "Report by field, Debian's python3 with compressed debug files", peer="perf 6.12", target="5x")
def fields_python(bench: Bench) -> Row:
    bench.tool("python3-dbg")  # Its package holds the debug file of python3 too.
    recording = recorded(bench, "python", 60_000, 100, lambda seconds: [SYSTEM_PYTHON, BUSY_PYTHON, seconds])
    return compare_reports(bench, recording, BY_FIELD)


@case("flat", "Flat report, SQLite", peer="perf 6.12", target="25x")
def flat(bench: Bench) -> Row:
    return compare_reports(bench, sqlite_recording(bench, "gcc", 1_000_000, 25), ["--stdio"])
