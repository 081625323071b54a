"""A loaded profile and a saved one, beside the recording that they came from."""
import statistics
from pathlib import Path

from cases_report import sample_count, sqlite_recording
from harness import OUTSIDE, Bench, Missing, Row, case

OUTSIDE["recording"] = "a recording to select from and to save, in place of one of SQLite"


@case("selection", "A new selection and grouping, SQLite, 1,000,000 samples", target="under 10% of loading")
def selection(bench: Bench) -> Row:
    tool = bench.hotfield.with_name("time_selections")
    recording = bench.outside["recording"] or sqlite_recording(bench, "gcc", 1_000_000, 25)
    if not tool.exists():
        raise Missing("needs a build with -DHOTFIELD_TESTS=ON")
    runs = [dict(line.split() for line in bench.run([tool, recording]).splitlines()) for _ in range(bench.runs)]
    seconds = {name: statistics.median(float(run[name]) for run in runs) for name in runs[0]}
    load = seconds.pop("load")
    return Row(note=f"loading takes {load:.2f} s; " + ", ".join(f"{name} {each / load:.1%}"
                                                                for name, each in seconds.items()))


@case("saved", "Report by field from a saved profile", peer="its recording", target="5x, in a fifth of the size")
def saved(bench: Bench) -> Row:
    recording = bench.outside["recording"] or sqlite_recording(bench, "gcc", 60_000, 100)
    profile = bench.work / "app.hf"
    bench.run([bench.hotfield, "save", "-i", recording, "-o", profile])

    def report(path: Path) -> list[str]:
        return [str(bench.hotfield), "report", "-s", "typeoff", "-i", str(path)]

    size = profile.stat().st_size / recording.stat().st_size
    return bench.compare(report(profile), report(recording),
                         f"{sample_count(bench, recording):,} samples; {size:.1%} of the size")
