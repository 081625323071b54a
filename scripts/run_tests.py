"""Runs the unit and end-to-end tests against one build folder, and ends with the count of their results."""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
UNIT_TEST_SECONDS = 600
UNLUCKY_TESTS = 3  # More failures than that in one run are not chance.


def run_unit_program(program: Path, emulator: list[str]) -> Counter[str]:
    """A program that crashes or leaks counts as one failure beside the tests that it got through."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(["timeout", str(UNIT_TEST_SECONDS), *emulator, str(program)], cwd=folder,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace",
                              env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"})
    results: Counter[str] = Counter()
    for line in done.stdout.splitlines():
        if re.match(r"(not )?ok \d+", line):
            results["skipped" if "# SKIP" in line else "failed" if line.startswith("not") else "passed"] += 1
    if done.returncode and not results["failed"]:
        results["failed"] = 1
    reasons = set(re.findall(r"^needs .*", done.stdout, re.M))
    if not results:
        results["skipped"], reasons = 1, {"it has no tests for this architecture"}
    if results["skipped"]:
        print(f"SKIPPED [{results['skipped']}] {program.name}: {'; '.join(sorted(reasons))}", flush=True)
    if results["failed"]:
        print(f"FAILED: {program.name}, with status {done.returncode}\n{done.stdout}", flush=True)
    return results


def run_unit_tests(build: Path, emulator: list[str], jobs: int) -> Counter[str]:
    programs = [build / "unit" / source.stem for source in sorted((ROOT / "tests" / "unit").glob("test_*.c"))]
    with ThreadPoolExecutor(jobs) as pool:
        results = sum(pool.map(lambda program: run_unit_program(program, emulator), programs), Counter[str]())
    print(f"{sum(results.values())} unit tests ran in {len(programs)} programs", flush=True)
    return results


def run_pytest(build: Path, arguments: list[str]) -> tuple[Counter[str], list[str]]:
    """Also gives the failed tests that sampled a running program."""
    results: Counter[str] = Counter()
    sampled: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "results.xml"
        status = subprocess.call([sys.executable, "-m", "pytest", "-q", "-rfEs", "-p", "no:cacheprovider",
                                  f"--junitxml={report}", *arguments],
                                 cwd=ROOT, env={**os.environ, "HOTFIELD": str(build / "hotfield")})
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in case}
            results["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
            if "failure" in tags:
                sampled += [note.attrib["value"] for note in case.iter("property") if note.get("name") == "sampled"]
    if status and not results["failed"]:
        results["failed"] = 1
    return results, sampled


def run_end_to_end_tests(build: Path, selection: str, jobs: int) -> Counter[str]:
    results, sampled = run_pytest(build, [f"--numprocesses={jobs}", "--dist=loadfile", "-k", selection, "tests/e2e"])
    if 0 < len(sampled) <= UNLUCKY_TESTS:
        print(f"REPEATING {len(sampled)} failed tests, once: real samples fall by chance", flush=True)
        results -= Counter(failed=len(sampled))
        results += run_pytest(build, sampled)[0]
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that was configured with -DHOTFIELD_TESTS=ON, and built")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--emulator", default="", help="run only the unit tests, through this command")
    parser.add_argument("-k", dest="selection", default="", help="choose end-to-end tests, as for pytest")
    options = parser.parse_args()
    build = options.build.resolve()
    results = run_unit_tests(build, options.emulator.split(), options.jobs)
    if not options.emulator:
        results += run_end_to_end_tests(build, options.selection, options.jobs)
    print(f"{results['skipped']} skipped\n{results['passed']} passed, {results['failed']} failed")
    return 1 if results["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
