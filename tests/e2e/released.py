"""The released program, built once from the repository's history, and the command lines that it accepts."""
import fcntl
import json
import os
import re
import string
import subprocess
from pathlib import Path

import pytest

from support import BUILT, ROOT, need, run

COMMIT = "6e872c9"
FOLDER = BUILT.parent / f"released-{COMMIT}"
PROGRAM = FOLDER / "build" / "hotfield"
COMMANDS = ["advise", "annotate", "coverage", "diff", "export", "fdo", "help", "record", "report", "run", "script",
            "sharing"]
ALIASES = {"c2c": "sharing", "c2c report": "sharing", "c2c record": "record", "mem record": "record",
           "mem report": "report"}


def prepare():
    """Builds it without optimisation, which takes a third of the time."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (FOLDER / "flags.json").exists():
            return
        need("git", "cmake")
        if run("git", "-C", ROOT, "archive", "-o", FOLDER / "source.tar", COMMIT, status=None).returncode:
            pytest.skip(f"needs commit {COMMIT} in the git history")
        run("tar", "-xf", "source.tar", cwd=FOLDER)
        run("cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=Unoptimised", cwd=FOLDER)
        run("cmake", "--build", "build", "--target", "hotfield", "-j", os.cpu_count(), cwd=FOLDER, timeout=1800)
        (FOLDER / "flags.json").write_text(json.dumps({command: find_flags(command) for command in COMMANDS}))


def accepted_flags(command):
    """Each is a list of words."""
    return json.loads((FOLDER / "flags.json").read_text())[ALIASES.get(command, command)]


def long_names(command, program=PROGRAM):
    """Every one starts with the empty name, which is refused as ambiguous."""
    return re.findall(r"--([\w-]+)", run(program, command, "--=", status=2).stderr.partition("choose from")[2])


def refusal(command, *words):
    """With --help, options are checked and nothing is done."""
    return subprocess.run([PROGRAM, command, "--help", *words], capture_output=True, text=True).stderr


def forms_of(command, flag):
    """The flag alone, with a number, or with each of its choices."""
    said = refusal(command, flag)
    if "needs a value" not in said:
        return [] if said else [[flag]]
    choices = re.search(r"choose from (.*)", refusal(command, flag, "1"))
    return [[flag, value] for value in (choices[1].split(", ") if choices else ["1"])]


def is_whole_name(command, name):
    """An abbreviation works too, and has a test of its own. Only fdo takes a name after one dash."""
    if command == "fdo":
        return any(f'"{name}"' in Path(FOLDER, "src/cli", file).read_text() for file in ("commands/fdo.c", "options.c"))
    return f"did you mean '--{name}'" in refusal(command, f"-{name}")


def find_flags(command):
    """The names come from its source, since the help leaves out those that are only there for perf's sake."""
    source = "".join(path.read_text() for path in Path(FOLDER, "src/cli").rglob("*.c"))
    names = sorted(set(re.findall(r'(?:\{|REFUSED\()"([\w-]{2,})"', source)))
    flags = [f"--{name}" for name in names if is_whole_name(command, name)]
    letters = "bhijo" if command == "fdo" else string.ascii_letters  # To fdo, any other is an abbreviation.
    flags += [f"--no-{flag[2:]}" for flag in flags] + [f"-{letter}" for letter in letters]
    return [form for flag in flags for form in forms_of(command, flag)]
