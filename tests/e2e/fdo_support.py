"""What the tests of hotfield fdo share: converting, and reading the results back."""
import re
from dataclasses import dataclass, field
from pathlib import Path

from support import hotfield, need, run

FOR_PROFILING = ("-O2", "-g", "-fdebug-info-for-profiling")


def convert(binary, recording, *options, out="out", **run_options):
    return hotfield("fdo", f"--binary={binary}", f"--profile={recording}", f"--out={out}", *options, **run_options)


@dataclass
class Counts:
    """A function in a text profile. The keys are positions, such as "3" and "3.1"."""
    total: int
    entries: int = 0
    body: dict = field(default_factory=dict)
    targets: dict = field(default_factory=dict)
    inlined: dict = field(default_factory=dict)  # By position and name.
    checksum: int = 0


def read_profile(path="out"):
    functions, open_functions = {}, []
    for line in Path(path).read_text().splitlines():
        depth = len(line) - len(line.lstrip())
        del open_functions[depth:]
        if not depth:
            name, total, entries = line.rsplit(":", 2)
            open_functions.append(functions.setdefault(name, Counts(int(total), int(entries))))
            continue
        function = open_functions[-1]
        position, first, *targets = line.replace(": ", " ", 1).split()
        if position == "!CFGChecksum":
            function.checksum = int(first)
        elif first.isdigit():
            function.body[position] = int(first)
            if targets:
                function.targets[position] = {name: int(count) for name, count in (t.split(":") for t in targets)}
        else:
            name, total = first.split(":")
            open_functions.append(function.inlined.setdefault((position, name), Counts(int(total))))
    return functions


def read_with_llvm(path, version=19):
    need(f"llvm-profdata-{version}")
    run(f"llvm-profdata-{version}", "merge", "--sample", "--text", path, "-o", "read-back.txt")
    return read_profile("read-back.txt")


def similarity_with_profgen(binary, recording, *options):
    """In percent. Ours is left in `out`, and llvm-profgen's in `theirs`."""
    need("llvm-profgen-19", "llvm-profdata-19", "perf")
    convert(binary, recording, *options)
    # llvm-profgen would run the same two commands, but without -f, and leave their files beside the recording.
    with open("script.txt", "w") as script:
        run("perf", "script", "-f", "--show-mmap-events", "-F", "ip,brstack", "-i", recording, capture_output=False,
            stdout=script)
    run("llvm-profgen-19", f"--binary={binary}", "--perfscript=script.txt", "--format=text", "--output=theirs")
    overlap = run("llvm-profdata-19", "overlap", "--sample", "theirs", "out").stdout
    return float(re.search(r"Whole program profile similarity: ([\d.]+)%", overlap)[1])


def read_clusters(path="out"):
    """Each function's lists of block ids, by its first name, from either version of the file."""
    functions = {}
    for line in Path(path).read_text().splitlines():
        if re.match(r"(c|!!)\d", line):
            next(reversed(functions.values())).append([int(word) for word in line.lstrip("c!").split()])
        elif line.startswith(("f ", "!")):
            functions[re.match(r"(?:f |!)([^ /]+)", line)[1]] = []
    return functions


def text_symbols(binary):
    """By rising address."""
    rows = (line.split() for line in run("nm", "-n", "--defined-only", binary).stdout.splitlines())
    return [name for _, kind, name in rows if kind in "tT"]
