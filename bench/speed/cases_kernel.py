"""A report by field on a recording of the kernel, beside perf."""
from harness import Bench, Command, Failed, Row, case

EXPECTED = ["task_struct", "rq", "pcpu_hot", "file", "pipe_inode_info"]


@case("fields-kernel", "Report by field, Linux with DWARF", peer="perf 6.12", target="3x")
def fields_kernel(bench: Bench) -> Row:
    folder = bench.given("kernel")
    arguments: Command = ["report", "-i", folder / "perf.data", "-k", folder / "vmlinux", "--stdio", "--no-children",
                          "-g", "none", "-s", "type,typeoff"]
    report = bench.run([bench.hotfield, *arguments])
    missing = [name for name in EXPECTED if f"struct {name} +" not in report]
    if missing:
        raise Failed(f"the report does not name {', '.join(missing)}")
    return bench.compare([bench.hotfield, *arguments], [bench.tool("perf"), *arguments])
