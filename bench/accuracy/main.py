"""Measures how often hotfield names the right field and owner, against single-stepped ground truth. See
docs/reference/accuracy.md."""
import argparse
import fcntl
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Optional

from judge import VERDICTS, Judge
from lines import HERE, Line, development_lines, digest, held_out_lines, lines_of, made_once, run
from recordings import Contents, default_contents, precise_recording, precise_threads, timer_recording, timer_threads
from scoring import Score, ask, score_fields, score_owners
from traces import Trace, read_interrupts

BUILD = HERE.parents[1] / "build"
MODES = ("precise", "timer", "owner")
EXAMPLES = """modes:
  precise  the field, from precise samples that hold only an address, outside libc and libstdc++
  timer    the field, from samples as `hotfield record` takes them by default without a PMU, in all code
  owner    the owner, from those samples

examples:
  scripts/accuracy --perf ~/linux/tools/perf/perf
  scripts/accuracy 'exchange.*O2' world --mode timer --misses 20
  scripts/accuracy --workload my_program.c gcc/O2"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/accuracy", description=__doc__, epilog=EXAMPLES,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="run only the lines whose names match")
    parser.add_argument("--list", action="store_true", help="print the lines' names, and run nothing")
    parser.add_argument("--mode", action="append", choices=MODES, help="score only this; it may be repeated")
    parser.add_argument("--hotfield", type=Path, default=BUILD / "hotfield", metavar="PATH")
    parser.add_argument("--perf", type=Path, metavar="PATH", help="perf 6.8 or later, to score beside hotfield")
    parser.add_argument("--cache", type=Path, default=BUILD / "accuracy", metavar="FOLDER",
                        help="where builds, traces and recordings are kept (default: build/accuracy)")
    parser.add_argument("--misses", type=int, default=0, metavar="N",
                        help="list each line's N heaviest wrong answers, and N other misses")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--held-out", action="store_true", help="score the workloads that nobody tunes on")
    chosen.add_argument("--check", action="store_true", help="score the lines in floors.tsv, and fail below a floor")
    chosen.add_argument("--workload", type=Path, metavar="FILE", help="a .c, .cpp, .rs or .go file of your own")
    arguments = parser.parse_args()
    if arguments.held_out and arguments.misses:
        parser.error("the held-out workloads stay unseen, so their misses are not listed")
    return arguments


def read_floors() -> dict[tuple[str, str], tuple[float, float]]:
    """By line and mode: the least share that is right, and the most that is wrong."""
    rows = (row.split("\t") for row in (HERE / "floors.tsv").read_text().splitlines() if not row.startswith("#"))
    return {(line, mode): (float(right), float(wrong)) for line, mode, right, wrong in rows}


def chosen_lines(arguments: argparse.Namespace) -> list[Line]:
    cache = arguments.cache.resolve()
    lines = (lines_of(arguments.workload.resolve(), cache) if arguments.workload
             else held_out_lines(cache) if arguments.held_out else development_lines(cache))
    if arguments.check:
        by_name = {line.name: line for line in lines}
        lines = [by_name[name] for name in dict.fromkeys(name for name, _ in read_floors())]
    chosen = [line for line in lines if any(re.search(pattern, line.name) for pattern in arguments.patterns or [""])]
    if not chosen:
        sys.exit("no line matches; --list names them")
    return chosen


def perf_report(perf: Path, recording: Path) -> str:
    """Cached, since perf takes far longer than everything else."""
    path = recording.with_name(f"perf-{digest(str(perf), perf.stat().st_mtime, recording)}")
    return made_once(path, lambda part: part.write_text(ask(perf, recording, "typeoff"))).read_text()


def knows_owners(hotfield: Path, recording: Path) -> bool:
    """So that an older hotfield can be scored."""
    return "owner" not in subprocess.run([hotfield, "report", "-i", recording, "--stats", "-s", "owner"],
                                         capture_output=True, text=True).stderr


def scores(line: Line, trace: Trace, arguments: argparse.Namespace,
           contents: Contents) -> Iterator[tuple[str, Score, Optional[Score]]]:
    """Each mode, with hotfield's score and perf's."""
    modes, hotfield = arguments.mode or MODES, arguments.hotfield
    judge = Judge(line.declarations(), trace, trace.bias(line.binary()))
    prefix = line.trace_file().with_name(digest(HERE / "recordings.py"))
    if "precise" in modes:
        accesses = [access for access in trace.accesses if not access.in_runtime_library]
        threads = precise_threads(accesses)
        path = made_once(Path(f"{prefix}-precise.data"), lambda part: precise_recording(trace, accesses).write(part))
        peers = arguments.perf and score_fields(accesses, threads, perf_report(arguments.perf, path), judge)
        yield "precise", score_fields(accesses, threads, ask(hotfield, path, "typeoff"), judge), peers
    threads = timer_threads(trace.accesses)
    path = made_once(Path(f"{prefix}-timer-{digest(contents)}.data"),
                     lambda part: timer_recording(trace, read_interrupts(line.trace_file()), contents).write(part))
    if "timer" in modes:
        yield "timer", score_fields(trace.accesses, threads, ask(hotfield, path, "typeoff"), judge), None
    if "owner" in modes and any(access.owner for access in trace.accesses):
        report = ask(hotfield, path, "owner") if knows_owners(hotfield, path) else ""
        yield "owner", score_owners(trace.accesses, threads, report, judge), None


def columns(result: Optional[Score]) -> str:
    return "".join(f"{result.share(result.counts[verdict]):8.1f}" for verdict in VERDICTS) if result else ""


def print_misses(result: Score, trace: Trace, limit: int) -> None:
    misses = result.heaviest_misses(limit)
    for mapping in dict.fromkeys(trace.mapping_at(miss.instruction) for miss in misses):
        here = {miss: mapping.link_address(miss.instruction) for miss in misses
                if trace.mapping_at(miss.instruction) == mapping}
        places = run("addr2line", "-f", "-C", "-s", "-e", mapping.path, *map(hex, here.values())).splitlines()
        print(f"    in {mapping.path}")
        for (miss, address), function, place in zip(here.items(), places[::2], places[1::2]):
            print(f"    {result.share(miss.count):5.1f}% {miss.verdict:7} {address:#x} {function[:40]} "
                  f"({place.split()[0]}): {miss.truth[:100]}, told {shortened(miss.answer)}")


def shortened(text: str) -> str:
    return text if len(text) <= 160 else f"{text[:80]}...{text[-77:]}"


def run_line(line: Line, arguments: argparse.Namespace, contents: Contents) -> list[str]:
    """Returns the floors that the line falls below."""
    failures, floors = [], read_floors() if arguments.check else {}
    line.folder().mkdir(parents=True, exist_ok=True)
    with (line.folder() / "lock").open("w") as lock:  # Several runs may share a cache.
        fcntl.flock(lock, fcntl.LOCK_EX)
        trace = line.trace()
    for mode, ours, peers in scores(line, trace, arguments, contents):
        print(f"{line.name:30}{mode:8}{ours.counts.total():8}{columns(ours)}    {columns(peers)}".rstrip(), flush=True)
        print_misses(ours, trace, arguments.misses)
        right, wrong = floors.get((line.name, mode), (0, 100))
        if ours.share(ours.counts["right"]) < right or ours.share(ours.counts["wrong"]) > wrong:
            failures.append(f"{line.name} must be at least {right}% right and at most {wrong}% wrong in {mode} mode")
    return failures


def main() -> None:
    arguments = parse_arguments()
    os.environ["HOTFIELD_CACHE_MB"] = "0"  # Nothing is asked twice, and the user's own entries stay.
    lines = chosen_lines(arguments)
    if arguments.list:
        print(*(line.name for line in lines), sep="\n")
        return
    for profiler in (arguments.hotfield, arguments.perf):
        if profiler and not profiler.is_file():
            sys.exit(f"{profiler} is not a program: build it, or name another with --hotfield or --perf")
    contents = default_contents(arguments.hotfield)
    heading = "".join(f"{verdict:>8}" for verdict in VERDICTS)
    print(f"{'':46}{'hotfield, %':>32}" + (f"    {'perf, %':>32}" if arguments.perf else ""))
    print(f"{'line':30}{'mode':8}{'samples':>8}{heading}" + (f"    {heading}" if arguments.perf else ""))
    if failures := [failure for line in lines for failure in run_line(line, arguments, contents)]:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
