"""What hotfield fdo costs, and what its profiles gain on SQLite. The five builds take a minute each, once."""
import math
import re
import statistics
from pathlib import Path

from harness import Bench, Failed, Row, case

FILES = Path(__file__).resolve().parent / "fdo"
TRAINING = FILES / "training.sql"
GAIN_TARGET = "12% less CPU time"
FLAGS = ["-O2", "-g", "-fdebug-info-for-profiling"]
TRAINING_RUNS = 12  # About 20 seconds, at the default rate, as docs/guide/fdo.md advises.
ROUNDS_FOR_EACH_RUN = 6
# Student's t for a 95% interval, by degrees of freedom; the nearest row below errs on the wide side.
T_VALUES = {5: 2.571, 10: 2.228, 20: 2.086, 29: 2.045, 59: 2.001}


def build(bench: Bench, name: str, *flags: str, link: tuple[str, ...] = ()) -> Path:
    clang = bench.tool("clang-19")
    source = bench.given("sqlite")
    library = bench.cached(f"{name}.o", lambda path: bench.run([clang, *FLAGS, *flags, "-c", source, "-o", path]))
    return bench.cached(name, lambda path: bench.run(
        [clang, *FLAGS, "-fuse-ld=lld", *link, FILES / "run_sql.c", library, "-lm", "-o", path]))


def train(bench: Bench, binary: Path) -> Path:
    script = f'for run in $(seq {TRAINING_RUNS}); do "$0" "$1"; done'
    return bench.cached(f"{binary.name}.data", lambda path: bench.run(
        [bench.hotfield, "record", "-b", "-o", path, "--", "sh", "-c", script, binary, TRAINING]))


def conversion(bench: Bench, binary: Path, form: str, output: Path) -> list[str]:
    return [str(bench.hotfield), "fdo", f"--binary={binary}", f"--profile={train(bench, binary)}", f"--format={form}",
            f"--out={output}"]


def plain_build(bench: Bench) -> Path:
    return build(bench, "fdo-plain")


def optimised_builds(bench: Bench) -> tuple[Path, Path]:
    """With the sample profile, and with Propeller on top. The block map does not change the code."""
    profile = bench.cached("fdo-plain.prof", lambda path: bench.run(
        conversion(bench, plain_build(bench), "extbinary", path)))
    with_profile = f"-fprofile-sample-use={profile}"
    sampled = build(bench, "fdo-sampled", with_profile, "-fbasic-block-address-map")
    order = bench.work / "fdo-sampled.order"
    clusters = bench.cached("fdo-sampled.clusters", lambda path: bench.run(
        [*conversion(bench, sampled, "propeller", path), f"--propeller_symorder={order}",
         "--propeller_call_chain_clustering"]))
    return sampled, build(bench, "fdo-propeller", with_profile, f"-fbasic-block-sections=list={clusters}",
                          link=(f"-Wl,--symbol-ordering-file={order}",))


def instrumented_pgo_build(bench: Bench) -> Path:
    """What exact counts of the same training gain."""
    def count(path: Path) -> None:
        counting = build(bench, "fdo-counting", "-fprofile-generate", link=("-fprofile-generate",))
        raw = path.with_suffix(".profraw")
        bench.run([counting, TRAINING], env={"LLVM_PROFILE_FILE": str(raw)})
        bench.run([bench.tool("llvm-profdata-19"), "merge", raw, "-o", path])

    return build(bench, "fdo-instrumented", f"-fprofile-use={bench.cached('fdo-counting.profdata', count)}")


def saving(before: list[float], after: list[float]) -> str:
    """The geometric mean over pairs of runs, with its 95% interval."""
    logs = [math.log(new / old) for old, new in zip(before, after)]
    t_value = T_VALUES[max(freedom for freedom in T_VALUES if freedom < len(logs))]
    mean, margin = statistics.mean(logs), t_value * statistics.stdev(logs) / math.sqrt(len(logs))
    cut, least, most = (100 * (1 - math.exp(log)) for log in (mean, mean + margin, mean - margin))
    return f"{cut:.1f}% ({least:.1f} to {most:.1f})"


def gain(bench: Bench, script: Path) -> Row:
    binaries = [plain_build(bench), *optimised_builds(bench), instrumented_pgo_build(bench)]
    if len({bench.run([binary, script]) for binary in binaries}) != 1:
        raise Failed("the builds give different results")
    times: list[list[float]] = [[] for _ in binaries]
    for turn in range(ROUNDS_FOR_EACH_RUN * bench.runs):
        for place in range(len(binaries)):
            index = (turn + place) % len(binaries)
            times[index].append(bench.measure_once([binaries[index], script]).cpu)
    plain, sampled, propeller, instrumented = times
    return Row(note=f"CPU time cut by {saving(plain, sampled)}; Propeller cuts a further {saving(sampled, propeller)}, "
                    f"{saving(plain, propeller)} in all; instrumented PGO cuts {saving(plain, instrumented)}; "
                    f"{len(plain)} paired runs, 95% intervals")


@case("fdo-gain", "SQLite built with a burst profile, on other look-ups and updates", peer="-O2", target=GAIN_TARGET)
def gain_on_transactions(bench: Bench) -> Row:
    return gain(bench, FILES / "measured.sql")


@case("fdo-gain-reports", "The same builds, on scans and aggregates", peer="-O2", target=GAIN_TARGET)
def gain_on_reports(bench: Bench) -> Row:
    return gain(bench, FILES / "reports.sql")


@case("fdo-convert", "Branch stacks of SQLite to a sample profile", peer="llvm-profgen 19",
      target="5 times as fast, in half the memory")
def convert(bench: Bench) -> Row:
    binary, ours, theirs = plain_build(bench), bench.work / "fdo-ours.prof", bench.work / "fdo-theirs.prof"
    peer = [str(bench.tool("llvm-profgen-19")), f"--binary={binary}", f"--perfdata={train(bench, binary)}",
            f"--output={theirs}"]
    our_cost, peer_cost = bench.measure(conversion(bench, binary, "extbinary", ours), peer)
    overlap = bench.run([bench.tool("llvm-profdata-19"), "overlap", "--sample", theirs, ours])
    similarity = re.findall(r"Whole program profile similarity: (\S+)", overlap)[0]
    return Row(our_cost, peer_cost, f"{similarity} similar; the peer's time includes its perf script")
