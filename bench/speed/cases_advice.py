"""What the advised layout gains, by the clock and by hotfield diff."""
import json
from pathlib import Path

from harness import ROOT, Bench, Failed, Row, case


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
