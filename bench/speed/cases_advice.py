"""What the advised layout gains, by the clock and by hotfield diff."""
import json
import shutil
from pathlib import Path

from harness import OUTSIDE, ROOT, Bench, Failed, Row, case
from workloads import HERE

OUTSIDE["box2d"] = "the folder of Box2D 2.4's source, as `apt-get source box2d` unpacks it"
BOX2D_STEPS = 50


def built_and_recorded(bench: Bench, name: str, text: str) -> Path:
    (bench.work / f"{name}.c").write_text(text)
    bench.run([bench.tool("gcc"), "-O2", "-g", f"{name}.c", "-o", name])
    bench.run([bench.hotfield, "record", "-N", "-o", f"{name}.data", "--", bench.work / name])
    return bench.work / name


@case("advice", "A program with the advised declaration pasted in", peer="as it was", target="1.15 times as fast")
def advised(bench: Bench) -> Row:
    lines = (bench.outside["advice-workload"] or ROOT / "examples" / "orders.c").read_text().splitlines(keepends=True)
    before = built_and_recorded(bench, "before", "".join(lines))
    advice = json.loads(bench.run([bench.hotfield, "advise", "-i", "before.data", "--format=json"]))["types"][0]
    if advice["advice"] != "reorder":
        raise Failed(f"the advice for {advice['type']} is '{advice['advice']}'")
    lines[advice["first_line"] - 1:advice["last_line"]] = advice["declaration"]
    after = built_and_recorded(bench, "after", "".join(lines))
    if bench.run([before]) != bench.run([after]):
        raise Failed("the builds give different results")
    compared = json.loads(bench.run([bench.hotfield, "diff", "before.data", "after.data", "--format=json"]))
    total = compared["events"][0]["total"]
    return bench.compare([after], [before], f"diff says {total['old_period'] / total['new_period']:.2f} times")


def built_box2d(bench: Bench, folder: Path, name: str) -> Path:
    sources = [*sorted(folder.glob("src/*/*.cpp")), HERE / "box2d" / "piles.cpp"]
    bench.run([bench.tool("g++"), "-O2", "-g", "-DNDEBUG", "-Iinclude", "-Isrc", *sources, "-o", bench.work / name],
              cwd=folder)
    return bench.work / name


@case("advice-box2d", "Box2D with the advised patch", peer="as it was")
def box2d(bench: Bench) -> Row:
    folder = bench.work / "box2d"
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("include", "src"):
        shutil.copytree(bench.given("box2d") / part, folder / part)
    before = built_box2d(bench, folder, "box2d-before")
    bench.run([bench.hotfield, "record", "-N", "-o", "box2d.data", "--", before, BOX2D_STEPS])
    patch = bench.run([bench.hotfield, "advise", "-i", bench.work / "box2d.data", "--emit=patch"], cwd=folder)
    patched = bench.run([bench.tool("patch"), "-p1"], cwd=folder, input=patch, stdin=None)
    if not patched:
        raise Failed("there is no advice")
    after = built_box2d(bench, folder, "box2d-after")
    if bench.run([before, BOX2D_STEPS]) != bench.run([after, BOX2D_STEPS]):
        raise Failed("the builds give different results")
    return bench.compare([after, BOX2D_STEPS], [before, BOX2D_STEPS],
                         "changes " + ", ".join(Path(line.split()[-1]).name for line in patched.splitlines()))
