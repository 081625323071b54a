"""Measures how often hotfield names the right field, against single-stepped ground truth. See docs/accuracy.md."""
import argparse
import re
import sys
from pathlib import Path
from typing import Optional

from judge import VERDICTS, Judge
from lines import HERE, Line, all_lines, digest, lines_of, run
from scoring import Score, Trace, ask, read_answers, read_trace, score, write_recording

BUILD = HERE.parents[1] / "build"
EXAMPLES = """examples:
  scripts/accuracy --perf ~/linux/tools/perf/perf
  scripts/accuracy 'exchange.*O2' world --misses 20
  scripts/accuracy --workload my_program.c gcc/O2"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/accuracy", description=__doc__, epilog=EXAMPLES,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="run only the lines whose names match")
    parser.add_argument("--list", action="store_true", help="print the lines' names, and run nothing")
    parser.add_argument("--hotfield", type=Path, default=BUILD / "hotfield", metavar="PATH")
    parser.add_argument("--perf", type=Path, metavar="PATH", help="perf 6.8 or later, to score beside hotfield")
    parser.add_argument("--misses", type=int, default=0, metavar="N", help="list each line's N heaviest misses")
    parser.add_argument("--workload", type=Path, metavar="FILE", help="a .c, .cpp or .rs file of your own")
    parser.add_argument("--cache", type=Path, default=BUILD / "accuracy", metavar="FOLDER",
                        help="where builds, traces and recordings are kept (default: build/accuracy)")
    return parser.parse_args()


def chosen_lines(arguments: argparse.Namespace) -> list[Line]:
    lines = lines_of(arguments.workload.resolve()) if arguments.workload else all_lines()
    chosen = [line for line in lines if any(re.search(pattern, line.name) for pattern in arguments.patterns or [""])]
    if not chosen:
        sys.exit("no line matches; --list names them")
    return chosen


def perf_report(perf: Path, recording: Path) -> str:
    """Cached, since perf takes far longer than everything else."""
    path = recording.with_name(f"perf-{digest(str(perf), perf.stat().st_mtime, recording)}")
    if not path.exists():
        path.write_text(ask(perf, recording))
    return path.read_text()


def columns(result: Optional[Score]) -> str:
    return "".join(f"{result.share(result.counts[verdict]):8.1f}" for verdict in VERDICTS) if result else ""


def print_misses(result: Score, trace: Trace, debug_file: Path, limit: int) -> None:
    misses = result.misses[:limit]
    if not misses:
        return
    places = run("addr2line", "-f", "-C", "-s", "-e", debug_file, *(hex(miss.address) for miss in misses)).splitlines()
    print(f"    in {trace.binary}")
    for miss, function, place in zip(misses, places[::2], places[1::2]):
        print(f"    {result.share(miss.count):5.1f}% {miss.verdict:7} {miss.address:#x} {function[:40]} "
              f"({place.split()[0]}): {miss.truth[:100]}, told {miss.answer[:140]}")


def run_line(line: Line, arguments: argparse.Namespace) -> None:
    cache = arguments.cache.resolve()
    trace = read_trace(line.trace(cache), line.binary(cache))
    judge = Judge(line.layouts(cache))
    recording = write_recording(trace, line.folder(cache) / "perf.data")
    ours = score(trace, read_answers(ask(arguments.hotfield, recording), trace), judge)
    peers = score(trace, read_answers(perf_report(arguments.perf, recording), trace), judge) if arguments.perf else None
    print(f"{line.name:30}{ours.counts.total():9}{columns(ours)}    {columns(peers)}".rstrip(), flush=True)
    print_misses(ours, trace, line.debug_file(cache), arguments.misses)


def main() -> None:
    arguments = parse_arguments()
    lines = chosen_lines(arguments)
    if arguments.list:
        print(*(line.name for line in lines), sep="\n")
        return
    for profiler in (arguments.hotfield, arguments.perf):
        if profiler and not profiler.is_file():
            sys.exit(f"{profiler} is not a program: build it, or name another with --hotfield or --perf")
    heading = "".join(f"{verdict:>8}" for verdict in VERDICTS)
    print(f"{'':39}{'hotfield, %':>32}" + (f"    {'perf, %':>32}" if arguments.perf else ""))
    print(f"{'line':30}{'accesses':>9}{heading}" + (f"    {heading}" if arguments.perf else ""))
    for line in lines:
        run_line(line, arguments)


if __name__ == "__main__":
    main()
