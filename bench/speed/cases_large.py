"""A large C++ program: Debian's ceph-osd, with 600 MB of compressed DWARF. Each made-up recording has one precise
sample at each of so many memory accesses, which are spread over the whole program."""
import os
import random
import re
import sys
from pathlib import Path

from harness import OUTSIDE, ROOT, Bench, Command, Failed, Row, case

sys.path.append(str(ROOT / "tests" / "e2e"))
from perf_file import HARDWARE, Event, Recording  # noqa: E402

OUTSIDE["ceph"] = "a folder in which `dpkg -x` has unpacked Debian's ceph-osd and ceph-osd-dbg"
PROGRAM = "usr/bin/ceph-osd"
INFLATED_INFO_MB = 380
BY_FIELD = ["report", "--stdio", "-s", "typeoff"]


def accesses(bench: Bench) -> list[int]:
    def choose(path: Path) -> None:
        listing = bench.run([bench.tool("objdump"), "-d", "--no-show-raw-insn", "-j", ".text",
                             bench.given("ceph") / PROGRAM])
        found = re.findall(r"^ +([0-9a-f]+):\s+(?:mov|cmp|add)\S*\s.*\(%r(?:[a-d]x|[sd]i|\d+)\)", listing, re.M)
        path.write_text("\n".join(random.Random(1).sample(found, 2000)))

    return [int(address, 16) for address in bench.cached("ceph-accesses", choose).read_text().split()]


def root(bench: Bench) -> Path:
    """Under --symfs perf finds a debug file only by the program's path."""
    def link(folder: Path) -> None:
        ceph = bench.given("ceph")
        build_id = bench.run([bench.tool("readelf"), "-n", ceph / PROGRAM]).split("Build ID: ")[1].split()[0]
        debug_file = f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        for name, target in ((PROGRAM, PROGRAM), (f"usr/lib/debug/{PROGRAM}.debug", debug_file)):
            (folder / name).parent.mkdir(parents=True)
            (folder / name).symlink_to(ceph / target)

    return bench.cached("ceph-root", link)


def reading(bench: Bench, count: int, first: int = 0) -> Command:
    """The options that name the recording of those accesses."""
    def record(path: Path) -> None:
        recording = Recording(Event("cycles:pp", HARDWARE, precise=2, period=1000))
        program = recording.load(bench.given("ceph") / PROGRAM, comm="ceph-osd", recorded_as=f"/{PROGRAM}")
        for address in accesses(bench)[first:first + count]:
            recording.sample(program.bias + address, exact=True)
        recording.write(path)

    return ["-i", bench.cached(f"ceph-{first}-{count}.data", record), "--symfs", root(bench)]


def beside_release(bench: Bench, *words: str | int | Path) -> Row:
    return bench.compare([bench.hotfield, *words], [bench.given("released"), *words])


@case("large-first", "First report by field, ceph-osd, 200 accesses", peer="the release", target="2.2x")
def first(bench: Bench) -> Row:
    return beside_release(bench, *BY_FIELD, *reading(bench, 200))


@case("large-perf", "The same", peer="perf 6.12", target="7x")
def beside_perf(bench: Bench) -> Row:
    arguments = [*BY_FIELD, *reading(bench, 200)]
    row = bench.compare([bench.hotfield, *arguments], [bench.tool("perf"), *arguments])
    # Without the debug file perf names nothing, and takes no memory for it.
    if row.peer and row.peer.memory < INFLATED_INFO_MB:
        raise Failed("perf did not read the debug file")
    return row


@case("large-repeated", "The same, with a warm cache", peer="the release", target="30x, under 200 MB")
def repeated(bench: Bench) -> Row:
    arguments = [*BY_FIELD, *reading(bench, 200)]
    released = bench.measure_once([bench.given("released"), *arguments])
    bench.measure_once([bench.hotfield, *arguments])
    return Row(bench.measure_once([bench.hotfield, *arguments], is_cold=False), released)


@case("large-next", "A new recording of that build, with 20 new accesses among 200; warm cache", peer="a cold cache")
def next_recording(bench: Bench) -> Row:
    command: Command = [bench.hotfield, *BY_FIELD, *reading(bench, 200, first=20)]
    cold = bench.measure_once(command)
    bench.measure_once([bench.hotfield, *BY_FIELD, *reading(bench, 200)])
    return Row(bench.measure_once(command, is_cold=False), cold)


@case("large-lock", "CPU time under the binary's lock, 200 accesses")
def lock(bench: Bench) -> Row:
    timer = bench.cached("time_locks.so", lambda path: bench.run(
        [bench.tool("gcc"), "-O2", "-shared", "-fPIC", Path(__file__).with_name("time_locks.c"), "-o", path]))
    bench.run([bench.hotfield, *BY_FIELD, "--no-cache", "-j", 2, *reading(bench, 200)],
              env={**os.environ, "LD_PRELOAD": str(timer)})
    total, *locks = (bench.work / "locks.txt").read_text().splitlines()
    # No other lock is taken as often as that on the program's debug information.
    uses, held = max((int(line.split()[1]), float(line.split()[0])) for line in locks)
    return Row(note=f"{held:.2f} of {float(total):.2f} s ({held / float(total):.0%}) in {uses:,} turns, "
                    f"which allows {float(total) / held:.1f} cores")


@case("large-report", "First report by field, ceph-osd, 2,000 accesses", peer="the release", target="3x")
def report(bench: Bench) -> Row:
    return beside_release(bench, *BY_FIELD, *reading(bench, 2000))


@case("large-advise", "First advice on those", peer="the release", target="3x")
def advise(bench: Bench) -> Row:
    return beside_release(bench, "advise", *reading(bench, 2000))


@case("large-html", "First page of those", peer="the release", target="3x")
def page(bench: Bench) -> Row:
    return beside_release(bench, "report", "--html", "ceph.html", *reading(bench, 2000))
