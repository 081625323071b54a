"""Real programs to profile, shared by the cases."""
from pathlib import Path

from harness import Bench

HERE = Path(__file__).resolve().parent
CLANG = "clang-19"
# It keeps CPython busy for as many seconds of CPU time as its argument says.
BUSY_PYTHON = HERE / "busy_python.py"


def sqlite_program(bench: Bench, compiler: str) -> Path:
    """SQLite at -O2 -g, with a driver that runs a script. clang links with lld."""
    source, tool = bench.given("sqlite"), bench.tool(compiler)
    flags = ["-O2", "-g"]
    library = bench.cached(f"sqlite3-{compiler}.o", lambda path: bench.run([tool, *flags, "-c", source, "-o", path]))
    linker = ["-fuse-ld=lld"] if compiler == CLANG else []
    return bench.cached(f"sqlite-{compiler}", lambda path: bench.run(
        [tool, *flags, *linker, HERE / "fdo" / "run_sql.c", library, "-lm", "-o", path]))
