#!/usr/bin/env python3
"""Analyses a folder of recordings on Apache Spark. It writes a Parquet table by day and build, one merged profile and a
compiler profile for each build. Run by itself it starts a cluster on this machine; under spark-submit it uses that
one, whose executors must find hotfield and all three folders at the same paths."""
import argparse
import csv
import fcntl
import gzip
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

PARTIAL = 3
BATCH_LIMIT = 1000  # Recordings that one process holds in full detail.
MERGE_WIDTH = 16  # Profiles that one step of the tree merges.
FDO_LIMIT = 10_000  # One task reads all of a build's recordings, and more than this no longer change its profile.
MARK = ".hotfield-spark"  # In the output folder: its lock, and the fingerprint of what it was made from.
RESULTS = ("samples", "profile.hf", "compiler-profiles", "problems.csv", "warnings.txt")
# Of `hotfield export --format=jsonl`. Inferring them would take a second pass, and give each run other types.
COLUMNS = """schema_version INT, event STRING, build_id STRING, `binary` STRING, kernel BOOLEAN, address_kind STRING,
    address STRING, sampled_address STRING, symbol STRING, symbol_offset BIGINT, file STRING, line BIGINT, kind STRING,
    type STRING, field STRING, offset BIGINT, width INT, access STRING, evidence STRING, reason STRING, type_id STRING,
    owner STRING, own_file STRING, own_line BIGINT, alloc STRING, alloc_kind STRING, alloc_function STRING,
    alloc_file STRING, alloc_line BIGINT, host STRING, labels MAP<STRING, STRING>, time STRING, time_ns DECIMAL(20),
    pid BIGINT, comm STRING, stack ARRAY<STRING>, samples BIGINT, period BIGINT, weight BIGINT, partial BOOLEAN"""


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Survey:
    path: str
    status: int
    message: str
    builds: tuple[str, ...] = ()  # The one with the most samples first.

    @property
    def is_usable(self) -> bool:
        return self.status in (0, PARTIAL)


@dataclass(frozen=True)
class Tasks:
    """What executors do. A task's files have fixed names and appear only when whole, so it may be run twice."""
    hotfield: str
    builds: Path
    work: Path
    fdo_format: str

    def run(self, *words: Any, inputs: Sequence[Any], check: bool = True) -> "subprocess.CompletedProcess[bytes]":
        listed = b"".join(b'"%s"\n' % os.fsencode(path) for path in inputs)
        done = subprocess.run([self.hotfield, *map(str, words), "-i", "@/dev/stdin", "--jobs=1"], input=listed,
                              capture_output=True)
        if -done.returncode in (signal.SIGKILL, signal.SIGTERM) or (check and done.returncode not in (0, PARTIAL)):
            raise Failure(f"hotfield {words[0]} ended with status {done.returncode}: {message_of(done)[-2000:]}")
        return done

    def survey(self, path: str) -> Survey:
        if "\n" in path or "\r" in path:
            return Survey(path, 1, "its name has a line break; rename it")
        done = self.run("buildid-list", "--format=json", inputs=[path], check=False)
        if done.returncode not in (0, PARTIAL):
            return Survey(path, done.returncode, message_of(done) or f"hotfield ended with status {done.returncode}")
        builds = sorted((-build["samples"], build["build_id"]) for build in json.loads(done.stdout)["builds"]
                        if build["samples"] and build["build_id"])
        return Survey(path, done.returncode, message_of(done) if done.returncode else "",
                      tuple(dict.fromkeys(name for _, name in builds)))

    def analyse(self, batch: tuple[int, list[str]]) -> Path:
        number, paths = batch
        profile = self.work / f"{number}.hf"
        self.run("save", "--no-compact", "--buildid-dir", self.builds, "-o", profile, inputs=paths)
        # The rows repeat their keys and most values, and a day's would fill a disk unpacked.
        command = [self.hotfield, "export", "--format=jsonl", "-i", str(profile), "-o", "-"]
        unfinished = self.work / f"{uuid.uuid4()}.part"
        with (gzip.open(unfinished, "wb", compresslevel=1) as rows,
              subprocess.Popen(command, stdout=subprocess.PIPE) as export):
            assert export.stdout
            shutil.copyfileobj(export.stdout, rows)
        if export.returncode not in (0, PARTIAL):
            raise Failure(f"hotfield export ended with status {export.returncode} for the batch of {paths[0]}")
        unfinished.rename(profile.with_suffix(".jsonl.gz"))
        return profile

    def merge(self, profiles: list[Path]) -> tuple[Path, str]:
        merged = profiles[0].with_suffix(".up.hf")
        return merged, message_of(self.run("save", "-o", merged, inputs=profiles))

    def convert(self, build: tuple[str, list[str]]) -> str:
        name, paths = build
        done = self.run("fdo", "--binary", name, "--buildid-dir", self.builds, "--format", self.fdo_format,
                        "--out", self.work / "compiler-profiles", inputs=paths, check=False)
        return message_of(done)


def message_of(done: "subprocess.CompletedProcess[bytes]") -> str:
    return done.stderr.decode(errors="replace").strip()


def starts_as_recording(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(8) == b"PERFILE2"


def recordings_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files that `hotfield -i` takes from a folder."""
    if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
        yield path
    elif starts_as_recording(path / "data") and ((path / "kcore_dir").exists() or (
            (path / "data.0").exists() and not starts_as_recording(path / "data.0"))):
        yield path
    elif path.resolve() not in above:
        for entry in sorted(path.iterdir()):
            is_special = entry.exists() and not entry.is_file() and not entry.is_dir()
            if not entry.name.startswith(".") and entry.suffix != ".part" and not is_special:
                yield from recordings_in(entry, above | {path.resolve()})


def fingerprint_of(options: argparse.Namespace, recordings: list[Path]) -> str:
    digest = hashlib.sha256(options.fdo_format.encode())
    stored = sorted(Path(folder, name) for folder, _, names in os.walk(options.builds) for name in names)
    for path in [Path(__file__), Path(options.hotfield), *recordings, *stored]:
        status = path.stat() if os.path.exists(path) else path.lstat()
        digest.update(repr((str(path), status.st_size, status.st_ctime_ns)).encode())
    return digest.hexdigest()


def pieces_of(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start:start + size]) for start in range(0, len(items), size)]


def batches_of(surveys: list[Survey], slots: int) -> list[list[str]]:
    """Each has one hottest build. A build is cut up only as far as it takes to keep every slot busy."""
    by_build = defaultdict(list)
    for survey in surveys:
        by_build[survey.builds[:1]].append(survey.path)
    size = min(BATCH_LIMIT, -(-len(surveys) // slots))
    batches = [batch for _, paths in sorted(by_build.items()) for batch in pieces_of(paths, size)]
    return sorted(batches, key=len, reverse=True)


def start_spark(executors: int, scratch: str) -> Any:
    try:
        import pyspark  # type: ignore[import]
    except ImportError:
        raise Failure(f"{sys.executable} has no pyspark; install that and Java 17, or use spark-submit") from None
    builder = pyspark.sql.SparkSession.builder.appName("hotfield")
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit sets it.
        return builder.getOrCreate()
    # Local workers write into Spark's home, so they get one of links.
    home = Path(scratch, "home")
    home.mkdir()
    for part in Path(os.environ.get("SPARK_HOME") or os.path.dirname(pyspark.__file__)).iterdir():
        if part.name != "work":
            (home / part.name).symlink_to(part.absolute())
    os.environ.update(SPARK_HOME=str(home), SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1",
                      SPARK_LOCAL_DIRS=scratch, PYSPARK_PYTHON=sys.executable)
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # hotfield does the work, and not Java.
    return builder.master(f"local-cluster[{executors},1,1024]").config(map={
        "spark.ui.enabled": "false", "spark.master.rest.enabled": "false", "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR", "spark.sql.warehouse.dir": scratch,
        "spark.default.parallelism": executors, "spark.sql.shuffle.partitions": executors,
        "spark.driver.extraJavaOptions": quick_start, "spark.executor.extraJavaOptions": quick_start}).getOrCreate()


def write_table(spark: Any, rows: list[Path], table: Path) -> None:
    (spark.read.schema(COLUMNS).option("mode", "FAILFAST").json([literal(path) for path in rows])
     .selectExpr("*", "substr(time, 1, 10) AS day").write.partitionBy("day", "build_id")
     .parquet(f"file://{table}", compression="zstd"))


def literal(path: Path) -> str:
    """Spark reads a path as a pattern, and by default from the cluster's own file system."""
    return "file://" + "".join("\\" + letter if letter in "\\*?[]{}" else letter for letter in str(path))


def open_table(spark: Any, table: Path) -> Any:
    """With the columns' types, since a build id can look like a number."""
    return spark.read.schema(COLUMNS + ", day STRING").parquet(literal(table))


def compute(spark: Any, tasks: Tasks, recordings: list[Path]) -> None:
    """Leaves the results in the work folder."""
    context = spark.sparkContext
    slots = context.defaultParallelism

    def spread(what: str, task: Callable[[Item], Result], items: Sequence[Item], parts: int = 0) -> list[Result]:
        print(f"{what}: {len(items)}", file=sys.stderr, flush=True)
        context.setJobDescription(what)
        return list(context.parallelize(items, parts or len(items)).map(task).collect()) if items else []

    surveys = spread("Recordings to survey", tasks.survey, [str(path) for path in recordings], 2 * slots)
    usable = [survey for survey in surveys if survey.is_usable]
    if not usable:
        raise Failure(f"none of the {len(surveys)} files can be read; the first gives:\n{surveys[0].message}")
    with open(tasks.work / "problems.csv", "w", newline="", errors="surrogateescape") as problems:
        csv.writer(problems).writerows([("path", "state", "message"), *(
            (survey.path, "partial" if survey.is_usable else "skipped", survey.message)
            for survey in surveys if survey.status)])

    profiles = spread("Batches to analyse", tasks.analyse, list(enumerate(batches_of(usable, slots))))
    write_table(spark, [profile.with_suffix(".jsonl.gz") for profile in profiles], tasks.work / "samples")

    merged = spread("Merges", tasks.merge, pieces_of(profiles, MERGE_WIDTH))
    while len(merged) > 1:
        merged = spread("Merges", tasks.merge, pieces_of([profile for profile, _ in merged], MERGE_WIDTH))
    merged[0][0].rename(tasks.work / "profile.hf")

    with_lines = open_table(spark, tasks.work / "samples").where("file IS NOT NULL").select("build_id").distinct()
    described = {row.build_id[:40] for row in with_lines.collect() if row.build_id}  # Recordings cut a longer id.
    paths_of = defaultdict(list)
    for survey in usable:
        for name in described.intersection(survey.builds):
            paths_of[name].append(survey.path)
    (tasks.work / "compiler-profiles").mkdir()
    messages = spread("Builds to convert", tasks.convert,
                      [(name, paths[::-(-len(paths) // FDO_LIMIT)]) for name, paths in sorted(paths_of.items())])
    said = "\n".join([merged[0][1], *messages]).replace(f"{tasks.work}/", "")
    (tasks.work / "warnings.txt").write_text("".join(
        line + "\n" for line in said.splitlines() if not line.startswith("Wrote ") and ".up.hf" not in line))


def publish(work: Path, output: Path) -> None:
    for name in RESULTS:
        if (output / name).exists():
            (output / name).rename(work / f"old-{name}")
        (work / name).rename(output / name)


def answer(spark: Any, table: Path, queries: str) -> None:
    open_table(spark, table).createOrReplaceTempView("samples")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    statements = "\n".join(line for line in queries.splitlines() if not line.lstrip().startswith("--")) + "\n"
    for query in filter(str.strip, statements.split(";\n")):
        result = spark.sql(query)
        writer.writerows([result.columns, *result.collect()])


def summarise(output: Path) -> int:
    with open(output / "problems.csv", newline="", errors="replace") as file:
        problems = len(list(csv.DictReader(file)))
    warnings = (output / "warnings.txt").read_text().count("hotfield: warning:")
    if warnings:
        print(f"{output}/warnings.txt has {warnings} warnings", file=sys.stderr)
    if problems:
        print(f"{output}/problems.csv lists {problems} files that were skipped, or read in part", file=sys.stderr)
    return PARTIAL if problems else 0


def run(options: argparse.Namespace, scratch: str) -> int:
    output, spark = options.output, None
    recordings = list(recordings_in(options.recordings))
    queries = options.sql.read_text(encoding="utf-8-sig") if options.sql else ""
    if not recordings:
        raise Failure(f"{options.recordings} holds no recording")
    output.mkdir(parents=True, exist_ok=True)
    if not (output / MARK).exists() and any(output.iterdir()):
        raise Failure(f"{output} holds other files; name a new or empty folder")
    with open(output / MARK, "a+") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        mark.seek(0)
        fingerprint = fingerprint_of(options, recordings)
        is_current = mark.read() == fingerprint and all((output / name).exists() for name in RESULTS)
        work = output / "work.part"
        try:
            spark = start_spark(options.executors, scratch) if queries or not is_current else None
            if not is_current:
                shutil.rmtree(work, ignore_errors=True)
                work.mkdir()
                compute(spark, Tasks(options.hotfield, options.builds, work, options.fdo_format), recordings)
                mark.truncate(0)
                publish(work, output)
                mark.write(fingerprint)
            print(f"{output} {'was up to date' if is_current else 'is written'}", file=sys.stderr)
            if queries:
                answer(spark, output / "samples", queries)
        finally:
            if spark:
                spark.stop()
            shutil.rmtree(work, ignore_errors=True)
    return summarise(output)


def folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(os.path.abspath(text))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hotfield-spark", description=__doc__)
    parser.add_argument("recordings", type=folder, metavar="RECORDINGS", help="a folder of recordings")
    parser.add_argument("--buildid-dir", dest="builds", type=folder, required=True, metavar="DIR",
                        help="the store of builds: what 'hotfield archive' packed, unpacked")
    parser.add_argument("-o", "--output", type=lambda text: Path(os.path.abspath(text)), required=True, metavar="DIR",
                        help="where the results go: a new folder, or that of an earlier run")
    parser.add_argument("--fdo-format", default="extbinary", choices=["text", "extbinary", "gcov", "propeller"],
                        help="of the compiler profiles (default: extbinary)")
    parser.add_argument("--sql", type=Path, metavar="FILE",
                        help="afterwards, print as CSV the answers to its queries on the table 'samples'")
    parser.add_argument("--executors", type=int, default=2, metavar="N", help="of the local cluster (default: 2)")
    parser.add_argument("--hotfield", metavar="PATH", help="the program (default: beside this one, or on the PATH)",
                        default=shutil.which("hotfield", path=os.path.dirname(os.path.abspath(__file__))) or "hotfield")
    options = parser.parse_args()
    program = shutil.which(options.hotfield)
    if not program:
        parser.error(f"cannot run {options.hotfield}; name the program with --hotfield")
    options.hotfield = os.path.abspath(program)
    if options.executors < 1:
        parser.error("--executors must be at least 1")
    output = options.output.resolve()
    if any(each.resolve().is_relative_to(output) or output.is_relative_to(each.resolve())
           for each in (options.recordings, options.builds)):
        parser.error("the output folder must lie apart from the recordings and the builds")
    return options


def main() -> int:
    options = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="hotfield-spark-", ignore_cleanup_errors=True) as scratch:
            return run(options, scratch)
    except (Failure, OSError) as error:
        print(f"hotfield-spark: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
