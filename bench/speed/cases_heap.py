"""Following the heap: its cost beside heaptrack's, and its counts beside those of valgrind's DHAT."""
import csv
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

from cases_record import Words, overhead
from harness import Bench, Failed, Row, case
from workloads import HERE, sqlite_program

Site = tuple[str, int]


def ninja_workload(bench: Bench, steps: int) -> Words:
    """Ninja parses a manifest and lists its commands."""
    sources = [path for path in sorted((bench.given("ninja") / "src").glob("*.cc"))
               if not re.search(r"test|win32|bench|browse|\.in\.cc", path.name)]
    program = bench.cached("ninja", lambda path: bench.run(
        [bench.tool("g++"), "-O2", "-g", "-w", "-DNDEBUG", "-DUSE_PPOLL", *sources, "-o", path]))

    def write_manifest(path: Path) -> None:
        with path.open("w") as manifest:
            manifest.write("rule cc\n  command = cc $flags -c $in -o $out\n")
            for step in range(steps):
                name = f"part{step % 300}/file{step}"
                headers = " ".join(f"include/header{(step * 7919 + k * 104729) % 40000}.h" for k in range(1, 12))
                manifest.write(f"build obj/{name}.o: cc src/{name}.c | {headers}\n  flags = -DPART={step % 300}\n")

    return [program, "-f", bench.cached(f"steps{steps}.ninja", write_manifest), "-t", "commands"]


@case("heap", "Following Ninja's 14 million allocations", peer="heaptrack", target="at most 30% more wall time")
def beside_heaptrack(bench: Bench) -> Row:
    program = ninja_workload(bench, 150_000)
    record: Words = [bench.hotfield, "record", "-N", "-o", "ours.data"]
    plain, sampled, ours, peer = bench.measure(program, [*record, *program], [*record, "--heap", *program],
                                               [bench.tool("heaptrack"), "-o", "peer.heaptrack", *program])
    return Row(ours, peer, f"hotfield: {overhead(ours, plain)}; without --heap: {overhead(sampled, plain)}; "
                           f"heaptrack: {overhead(peer, plain)}")


@case("heap-scaling", "Replacing random objects, among few or many, in 1 or 16 threads",
      target="32 bytes an object; a cost for each call that does not grow")
def scaling(bench: Bench) -> Row:
    program = bench.cached("heap_calls", lambda path: bench.run(
        [bench.tool("gcc"), "-O2", "-g", "-pthread", HERE / "heap_calls.c", "-o", path]))
    notes = []
    for count, size, threads in (1024, 24, 1), (1024, 24, 16), (2_000_000, 24, 1), (300_000, 1000, 1):
        words: Words = [program, count, size, threads]
        plain = bench.run(words).split()[1]
        memory, own, recorders = bench.run(
            [bench.hotfield, "record", "-N", "-F", 10, "--heap", "-o", "ours.data", *words]).split()
        notes.append(f"{count} objects of {size} bytes, {threads} threads: {plain} ns a call, {own} when followed, "
                     f"{recorders} in the recorder" + (f", {memory} bytes an object" if count > 1024 else ""))
    return Row(note="; ".join(notes))


def our_counts(bench: Bench, program: Words) -> tuple[Counter[Site], Counter[Site]]:
    bench.run([bench.hotfield, "record", "-N", "--heap", "-o", "ours.data", *program], stdout=subprocess.DEVNULL)
    blocks: Counter[Site] = Counter()
    sizes: Counter[Site] = Counter()
    for row in csv.DictReader(bench.run([bench.hotfield, "heap", "-i", "ours.data", "--format=csv"]).splitlines()):
        site = (Path(row["file"]).name, int(row["line"] or 0))
        blocks[site] += int(row["allocations"])
        sizes[site] += int(row["allocated_bytes"])
    return blocks, sizes


def beside_dhat(bench: Bench, program: Words) -> Row:
    """Each of DHAT's stacks counts for the first of its lines that hotfield calls a site."""
    blocks, sizes = our_counts(bench, program)
    bench.run([bench.tool("valgrind"), "--tool=dhat", "--num-callers=100", "--read-inline-info=yes",
               "--dhat-out-file=dhat.json", *program], stdout=subprocess.DEVNULL)
    dhat = json.loads((bench.work / "dhat.json").read_text())
    lines = [(found[1], int(found[2])) if (found := re.search(r"\(([^()]+):(\d+)\)$", frame)) else None
             for frame in dhat["ftbl"]]
    peer_blocks: Counter[Site] = Counter()
    peer_sizes: Counter[Site] = Counter()
    for point in dhat["pps"]:
        site = next((line for frame in point["fs"] if (line := lines[frame]) and line in blocks), ("", 0))
        peer_blocks[site] += point["tbk"]
        peer_sizes[site] += point["tb"]
    sites = sorted(+blocks | peer_blocks)
    apart = [site for site in sites if abs(blocks[site] - peer_blocks[site]) > 0.01 * peer_blocks[site]
             or abs(sizes[site] - peer_sizes[site]) > 0.01 * peer_sizes[site]]
    if not sites:
        raise Failed("neither tool saw an allocation")
    return Row(note=f"{len(sites) - len(apart)} of {len(sites)} sites within 1%; {blocks.total()} allocations of "
                    f"{sizes.total()} bytes, and DHAT {peer_blocks.total()} of {peer_sizes.total()}"
                    + "".join(f"; {site[0]}:{site[1]} has {blocks[site]} of {sizes[site]}, and DHAT "
                              f"{peer_blocks[site]} of {peer_sizes[site]}" for site in apart))


@case("heap-counts-ninja", "Counts for each site, Ninja with 5,000 steps", peer="DHAT", target="within 1%")
def ninja_counts(bench: Bench) -> Row:
    return beside_dhat(bench, ninja_workload(bench, 5000))


@case("heap-counts-sqlite", "Counts for each site, SQLite", peer="DHAT", target="within 1%")
def sqlite_counts(bench: Bench) -> Row:
    return beside_dhat(bench, [sqlite_program(bench, "gcc"), HERE / "fdo" / "training.sql"])
