"""A report by field on a recording of the kernel, beside perf, and the coverage of its code."""
from harness import Bench, Command, Failed, Row, case

EXPECTED = ["task_struct", "rq", "pcpu_hot", "file", "pipe_inode_info"]


def unnamed(report: str) -> str:
    return ", ".join(name for name in EXPECTED if f"struct {name} +" not in report)


@case("fields-kernel", "Report by field, Linux with DWARF", peer="perf 6.12", target="3x")
def fields_kernel(bench: Bench) -> Row:
    folder = bench.given("kernel")
    arguments: Command = ["report", "-i", folder / "perf.data", "-k", folder / "vmlinux", "--stdio", "--no-children",
                          "-g", "none", "-s", "type,typeoff"]
    # The timer hardly sees the scheduler, so undoing skid may move its few samples of a struct to other instructions.
    missing = unnamed(bench.run([bench.hotfield, *arguments, "--keep-skid"]))
    if missing:
        raise Failed(f"the report does not name {missing}")
    moved = unnamed(bench.run([bench.hotfield, *arguments]))
    # Without a vmlinux that it accepts, perf finishes early and names nothing.
    if "struct task_struct +" not in bench.run([bench.tool("perf"), *arguments]):
        raise Failed("perf's report does not name task_struct")
    return bench.compare([bench.hotfield, *arguments], [bench.tool("perf"), *arguments],
                         f"names {moved} only with --keep-skid" if moved else "")


@case("coverage-kernel", "Coverage of the whole kernel", peer="the release", target="1.5x, 93% typed, under 2 GB")
def coverage_kernel(bench: Bench) -> Row:
    arguments: Command = ["coverage", bench.given("kernel") / "vmlinux"]
    return bench.compare([bench.hotfield, *arguments], [bench.given("released"), *arguments],
                         bench.run([bench.hotfield, *arguments]).splitlines()[-1])
