"""How often hotfield tune claims a gain where there is none."""
import json

from harness import Bench, Failed, Row, case

TRIALS_FOR_EACH_RUN = 8
# Linked statically and without a heap, it is the same program whichever allocator or huge pages are asked for.
UNCHANGING = """static unsigned table[1 << 18];
int main(void)
{
    unsigned state = 1;
    for (int i = 0; i < 1500000; i++)
        table[(state = state * 1664525 + 1013904223) >> 14]++;
    return table[0] > 1000;
}
"""


@case("tune-false-gain", "Candidates that change nothing", target="a gain claimed in at most 1 of 20 trials")
def false_gain(bench: Bench) -> Row:
    folder = bench.work / "unchanging"
    folder.mkdir(exist_ok=True)
    (folder / "program.c").write_text(UNCHANGING)
    bench.run([bench.tool("gcc"), "-O2", "-static", folder / "program.c", "-o", folder / "program"])
    results = [json.loads(bench.run(["env", "-C", folder, bench.hotfield, "tune", "--format=json", "./program"]))
               for _ in range(TRIALS_FOR_EACH_RUN * bench.runs)]
    timed = min(sum(trial["pairs"] > 0 for trial in result["trials"]) for result in results)
    if not timed:
        raise Failed("no candidate was timed: install libjemalloc2")
    return Row(note=f"{sum(result['verdict'] == 'faster' for result in results)} of {len(results)} trials claimed a "
                    f"gain, with {timed} candidates each; {sum(result['pairs'] > 0 for result in results)} kept one")
