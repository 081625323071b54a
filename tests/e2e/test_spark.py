"""hotfield-spark on a local cluster, against one machine. Starting Spark is slow, so one run serves most tests."""
import csv
import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from fleet_support import build_id, service, write_fleet
from reports import samples_by
from support import HOTFIELD, ROOT, hotfield, outside, run

JOB, QUERIES = ROOT / "spark" / "hotfield_spark.py", ROOT / "spark" / "queries.sql"
RECORDINGS = 2000
# Stands in for hotfield. The first batch to export its rows gives some of them, and kills its own executor.
KILLER = """#!/bin/sh
[ "$1" = export ] && mkdir "{folder}/killed" 2>/dev/null || exec "{hotfield}" "$@"
"{hotfield}" "$@" | head -n 100
pid=$PPID
until grep -q CoarseGrainedExecutorBackend /proc/$pid/cmdline; do
    pid=$(awk '/^PPid/ {{ print $2 }}' /proc/$pid/status)
    [ "$pid" -gt 1 ] || exit 1
done
kill -KILL "$pid" && touch "{folder}/killed/done"
exit 1
"""


def duckdb(*statements):
    return run(outside("HOTFIELD_SPARK") / "bin" / "duckdb", "-csv", "-nullvalue", "", "-bail",
               input="\n".join(statements)).stdout


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    python, folder = outside("HOTFIELD_SPARK") / "bin" / "python", tmp_path_factory.mktemp("fleet")
    builds = [service(), service("RELEASE=2"), service("GROWN")]
    deployed = [shutil.copy(binary, folder / f"service-{number}") for number, binary in enumerate(builds)]
    totals = write_fleet(folder / "in", deployed, RECORDINGS)
    (folder / "builds").mkdir()
    hotfield("archive", "-i", folder / "in" / "rack-0", "-o", folder / "builds.tar")
    run("tar", "-xf", folder / "builds.tar", "-C", folder / "builds")
    for binary in deployed:
        binary.unlink()
    inputs = ["-i", folder / "in", "--buildid-dir", folder / "builds"]
    hotfield("save", *inputs, "-o", folder / "alone.hf")
    hotfield("export", "--format=jsonl", *inputs, "-o", folder / "alone.jsonl")
    hotfield("fdo", "--format=extbinary", *inputs, "-o", f"{folder}/alone/")
    (folder / "in" / "empty").touch()
    (folder / "in" / "rack-0" / "not, a recording").write_text("text")
    (folder / "killer").write_text(KILLER.format(folder=folder, hotfield=HOTFIELD))
    (folder / "killer").chmod(0o755)
    command = [python, JOB, folder / "in", "--buildid-dir", folder / "builds", "-o", folder / "out",
               "--hotfield", folder / "killer"]
    done = run(*command, "--sql", QUERIES, status=3, timeout=900, cwd=folder)
    table = (f"CREATE VIEW samples AS FROM read_parquet('{folder}/out/samples/*/*/*.parquet', "
             "hive_types_autocast = false);")
    return SimpleNamespace(folder=folder, out=folder / "out", builds=builds, totals=totals, command=command,
                           answers=done.stdout, table=table)


def test_totals_equal_one_machines_though_an_executor_was_killed(fleet):
    assert (fleet.folder / "killed" / "done").exists()
    rows = csv.reader(duckdb(fleet.table, "SELECT build_id, type, field, sum(samples) FROM samples GROUP BY ALL;")
                      .splitlines()[1:])
    alone = samples_by(fleet.folder / "alone.hf", "buildid,typeoff", "build_id", "type", "field")
    assert {tuple(key): int(count) for *key, count in rows} == alone == fleet.totals


def test_the_merged_profile_and_the_compilers_are_one_machines(fleet):
    assert (fleet.out / "profile.hf").read_bytes() == (fleet.folder / "alone.hf").read_bytes()
    written = {path.name: path.read_bytes() for path in (fleet.out / "compiler-profiles").iterdir()}
    assert written == {path.name: path.read_bytes() for path in (fleet.folder / "alone").iterdir()}
    assert written.keys() == {f"{build_id(binary)}.prof" for binary in fleet.builds}


def test_the_table_is_the_export_by_day_and_build(fleet):
    rows = [json.loads(line) for line in (fleet.folder / "alone.jsonl").read_text().splitlines()]
    columns = set(duckdb(fleet.table, "SELECT column_name FROM (DESCRIBE samples);").split()[1:])
    assert columns == rows[0].keys() | {"day", "partial"}
    parts = Counter((row["time"][:10], row["build_id"]) for row in rows)
    assert len(parts) == 2 * len(fleet.builds)
    for (day, build), count in parts.items():
        files = fleet.out / "samples" / f"day={day}" / f"build_id={build}" / "*.parquet"
        assert duckdb(f"SELECT count(*) FROM '{files}';").split()[1] == str(count)


def test_duckdb_gives_sparks_answers_from_the_export(fleet):
    export = f"CREATE VIEW samples AS FROM '{fleet.folder}/alone.jsonl';"
    assert "struct conn,2,3\n" in fleet.answers
    assert duckdb(export, QUERIES.read_text()) == duckdb(fleet.table, QUERIES.read_text()) == fleet.answers


def test_bad_files_are_listed(fleet):
    with open(fleet.out / "problems.csv") as file:
        problems = {Path(row["path"]).name: row for row in csv.DictReader(file)}
    assert problems.keys() == {"empty", "not, a recording"}
    assert problems["empty"]["state"] == "skipped" and "is empty" in problems["empty"]["message"]


def test_running_it_again_changes_nothing(fleet):
    def state():
        return {path: path.stat().st_mtime_ns for path in fleet.out.rglob("*")}

    before = state()
    assert "up to date" in run(*fleet.command, status=3).stderr
    assert state() == before and not list(fleet.out.glob("work*"))


def test_other_files_are_never_replaced():
    write_fleet("in", [service()], 1)
    for name in "builds", "mine":
        os.mkdir(name)
    Path("mine/profile.hf").write_text("mine")
    command = [sys.executable, JOB, "in", "--buildid-dir=builds", "--hotfield", HOTFIELD, "-o"]
    assert "holds other files" in run(*command, "mine", status=1).stderr
    assert "lie apart" in run(*command, "in/out", status=2).stderr
    assert os.listdir("mine") == ["profile.hf"]
