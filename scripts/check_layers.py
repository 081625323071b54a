"""Checks the layering of src/: a folder includes only from rows above its own, and the library keeps to itself."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    ["base"],
    ["perfdata", "elf", "types", "isa"],
    ["debuginfo", "record", "source"],
    ["image", "preload"],
    ["code"],
    ["process", "typeflow"],
    ["unwind"],
    ["profile"],
    ["ingest", "query"],
    ["layout", "fdo"],
    ["tune"],
    ["report"],
    ["export", "tui"],
    ["cli"],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}

# Headers of other libraries, and the one folder that may include each.
ONLY_USER = {"elfutils/libdw": "debuginfo", "bpf/": "debuginfo", "Zydis/": "isa", "capstone/": "isa",
             "unicorn/": "record", "curses": "tui"}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|\'(?:\\.|[^\'\\])\'|"(?:\\.|[^"\\\n])*"', re.DOTALL)
PRINTS_OR_EXITS = re.compile(r"(?<![\w.>])(?:(?:printf|puts|putchar|perror|exit)\(|stderr\b)")


def include_problem(folder: str, quote: str, header: str) -> str | None:
    if quote == "<":
        users = [user for prefix, user in ONLY_USER.items() if header.startswith(prefix) and user != folder]
        return f"only {users[0]}/ may include <{header}>" if users else None
    other = header.split("/")[0]
    if other == ".." or (other in ROW_OF and other != folder and ROW_OF[other] >= ROW_OF[folder]):
        return f"{folder}/ may not include {header}"
    return None


def problems_in(path: Path, folder: str) -> Iterator[tuple[int, str]]:
    if folder not in ROW_OF:
        yield 1, f"{folder} has no row in {Path(__file__).name}"
        return
    text = path.read_text()
    for number, line in enumerate(text.splitlines(), 1):
        include = INCLUDE.match(line)
        problem = include and include_problem(folder, include[1], include[2])
        if problem:
            yield number, problem
    code = COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), text)
    for number, line in enumerate(code.splitlines(), 1):
        if folder != "cli" and PRINTS_OR_EXITS.search(line):
            yield number, "only cli/ may print or exit"


def main(source: Path) -> int:
    problems = [f"{path}:{number}: {problem}" for path in sorted(source.rglob("*.[ch]"))
                for number, problem in problems_in(path, path.relative_to(source).parts[0])]
    print("\n".join(problems) or "The layers are in order.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1] / "src"))
