"""Runs the speed benchmarks beside their peers, and prints a Markdown table. A ratio above 1 favours hotfield."""
import argparse
import fnmatch
import importlib
import os
import sys
from pathlib import Path
from typing import Optional

from harness import CASES, OUTSIDE, ROOT, Bench, Case, Cost, Failed, Missing, Row

COLUMNS = ["Work", "hotfield", "Peer", "Wall", "CPU", "Memory", "Target", "Notes"]


def absolute(text: str) -> Path:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="names or shell patterns (default: all)")
    parser.add_argument("--list", action="store_true", help="list the cases")
    parser.add_argument("--hotfield", type=Path, default=ROOT / "build" / "hotfield", metavar="PATH")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "benchmark", metavar="FOLDER",
                        help="where builds and recordings are kept between runs")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each command (default: 5)")
    for name, meaning in OUTSIDE.items():
        parser.add_argument(f"--{name}", dest=name, type=absolute, metavar="PATH", help=meaning)
    arguments = parser.parse_args()
    for pattern in arguments.cases:
        if not fnmatch.filter([case.name for case in CASES], pattern):
            parser.error(f"no case matches '{pattern}'; --list names them")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.list and not arguments.hotfield.exists():
        parser.error(f"{arguments.hotfield} does not exist: build it first")
    return arguments


def cost_text(cost: Optional[Cost]) -> str:
    return f"{cost.wall:.3f} s, {cost.memory:.0f} MB" if cost else ""


def cells(case: Case, row: Row) -> list[str]:
    ratios = [f"{getattr(row.peer, name) / getattr(row.ours, name):.2f}x" if row.ours and row.peer else ""
              for name in ("wall", "cpu", "memory")]
    peer = ": ".join(filter(None, [case.peer, cost_text(row.peer)]))
    return [case.work, cost_text(row.ours), peer, *ratios, case.target, row.note]


def print_row(texts: list[str]) -> None:
    print("| " + " | ".join(texts) + " |", flush=True)


def main() -> int:
    for module in sorted(Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(module.stem)
    arguments = parse_arguments()
    chosen = [case for case in CASES if any(fnmatch.fnmatch(case.name, pattern) for pattern in arguments.cases or "*")]
    if arguments.list:
        print("\n".join(f"{case.name:24} {case.work}" for case in chosen))
        return 0
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.hotfield.absolute(), arguments.work.absolute(), arguments.runs,
                  {name: getattr(arguments, name) for name in OUTSIDE})
    os.environ["HOTFIELD_CACHE_MB"] = "0"  # For all but Bench.measure_once().
    print("hotfield's cache is cold in every run, unless a row says that it is warm.\n")
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    failures = 0
    for case in chosen:
        try:
            row = case.run(bench)
        except Missing as missing:
            row = Row(note=f"skipped: {missing}")
        except Failed as failure:
            print(f"{case.name}: {failure}", file=sys.stderr)
            row, failures = Row(note="failed"), failures + 1
        print_row(cells(case, row))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
