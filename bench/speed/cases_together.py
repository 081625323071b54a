"""Many recordings at once: how the cost grows on one machine, and the same work on Spark."""
import json
import os
import shutil
from collections import Counter
from pathlib import Path

from harness import OUTSIDE, ROOT, Bench, Command, Failed, Row, case

OUTSIDE["fleet"] = "a folder of recordings to repeat, in place of those of three builds of a small service"
OUTSIDE["spark"] = "an environment with pyspark and duckdb, such as build/spark after scripts/test --all"
FEW, MANY = 200, 2000


def record_builds(bench: Bench, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for define in "RELEASE=1", "RELEASE=2", "GROWN":
        program = bench.work / f"service-{define}"
        bench.run([bench.tool("gcc"), "-O2", "-g", f"-D{define}", ROOT / "tests/programs/service.c", "-o", program])
        bench.run([bench.hotfield, "record", "-o", folder / define, "--", program, 25_000])


def fleet_of(bench: Bench, count: int) -> Path:
    """Each is read and counted as a recording of its own, though it is a link."""
    seeds = sorted((bench.outside["fleet"] or bench.cached("fleet", lambda path: record_builds(bench, path))).iterdir())
    folder = bench.work / f"fleet-{count}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(count):
        os.symlink(seeds[number % len(seeds)], folder / f"{number}.data")
    return folder


def growth(bench: Bench, *words: str) -> Row:
    commands: list[Command] = [[bench.hotfield, *words, "-i", fleet_of(bench, count)] for count in (FEW, MANY)]
    few, many = bench.measure(*commands)
    return Row(many, few, f"CPU: {few.cpu:.2f} s and {many.cpu:.2f} s, or "
                          f"{(many.cpu - few.cpu) / (MANY - FEW) * 1000:.2f} ms for each further recording")


for name, words in {"report": ["report", "-s", "typeoff"], "save": ["save", "-o", "fleet.hf"],
                    "fdo": ["fdo", "-o", "fleet-profiles/"]}.items():
    def run(bench: Bench, words: list[str] = words) -> Row:
        return growth(bench, *words)

    case(f"many-{name}", f"{name}, 2,000 recordings", peer="200 recordings", target="linear, in flat memory")(run)


@case("many-spark", "The Spark job, 2,000 recordings, two local executors", target="one machine's totals")
def spark(bench: Bench) -> Row:
    tools, folder, output = bench.given("spark") / "bin", fleet_of(bench, MANY), bench.work / "fleet-spark"
    shutil.rmtree(output, ignore_errors=True)
    job: Command = [tools / "python", ROOT / "spark/hotfield_spark.py", folder, "--buildid-dir", Path.home() / ".debug",
                    "-o", output, "--hotfield", bench.hotfield]
    cost = bench.measure_once(job)
    alone, together = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    report = json.loads(bench.run([bench.hotfield, "report", "-i", folder, "-s", "typeoff", "--no-children",
                                   "--format=json"]))
    table = json.loads(bench.run([tools / "duckdb", "-json", "-c", "SELECT type, field, sum(period) AS period, "
                                  "count(*) AS row_count "
                                  f"FROM '{output}/samples/*/*/*.parquet' GROUP BY ALL"]))
    for totals, rows in (alone, [row for event in report["events"] for row in event["rows"]]), (together, table):
        for row in rows:
            totals[row["type"], row["field"]] += int(row["period"])
    if alone != together:
        raise Failed(f"the totals differ: {alone - together} against {together - alone}")
    return Row(note=f"{cost.wall:.0f} s for {sum(row['row_count'] for row in table):,} rows; "
                    f"all {len(alone)} totals are equal")
