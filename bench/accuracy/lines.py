"""The benchmark's lines: each workload with each way to build it, and how it is built and traced."""
import hashlib
import os
import pickle
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Union

from layouts import Layout, read_layouts

HERE = Path(__file__).resolve().parent
TRACER, WORKLOADS = HERE / "tracer", HERE / "workloads"
PYTHON = Path("/usr/bin/python3.11")
LEVELS = {"O0": ["-O0"], "O2": ["-O2"], "O3": ["-O3"], "lto": ["-O2", "-flto"]}
RUST_LEVELS = {"O0": ["-Copt-level=0"], "O2": ["-Copt-level=2"], "O3": ["-Copt-level=3"],
               "lto": ["-Copt-level=3", "-Clto=fat", "-Ccodegen-units=1"]}
COMPILERS = {
    ".c": {"gcc": ["gcc"], "clang": ["clang-19", "-fuse-ld=lld"]},
    # RapidJSON 1.1 has an unused template member that clang 19 rejects.
    ".cpp": {"gcc": ["g++", "-std=c++17"],
             "clang": ["clang++-19", "-std=c++17", "-fuse-ld=lld", "-fdelayed-template-parsing"]},
}
ARM64_COMPILERS = {"arm64-gcc": ["aarch64-linux-gnu-gcc"],
                   "arm64-clang": ["clang-19", "--target=aarch64-linux-gnu", "-fuse-ld=lld"]}


def run(*command: Union[str, Path], environment: Optional[dict[str, str]] = None) -> str:
    if not shutil.which(str(command[0])):
        raise SystemExit(f"{command[0]} is missing: scripts/bootstrap all installs what the benchmark needs")
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace",
                          env={**os.environ, **(environment or {})})
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def digest(*things: object) -> str:
    contents = [thing.read_bytes() if isinstance(thing, Path) else thing for thing in things]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12]


def tracer_sources() -> list[Path]:
    return [TRACER / "trace.c", TRACER / "stepping_x86_64.c"]


def build_tracer(cache: Path, name: str, *flags: str) -> Path:
    """Without debug information or LTO, so that it leaves the workload's alone."""
    output = cache / f"{digest(*tracer_sources())}-{name}"
    if not output.exists():
        run("gcc", "-O2", "-D_GNU_SOURCE", "-fPIC", *tracer_sources(), *flags, "-o", output)
    return output


@dataclass(frozen=True)
class Line:
    """A program that is built from one source file."""
    name: str
    source: Path
    command: tuple[str, ...]
    tracer = tracer_sources()

    def folder(self, cache: Path) -> Path:
        inputs = digest(self.source, self.command, TRACER / "trace.h", *self.tracer)
        folder = cache / f"{self.name.replace('/', '-')}-{inputs}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def binary(self, cache: Path) -> Path:
        """The code whose accesses count."""
        return self.folder(cache) / self.source.stem

    def debug_file(self, cache: Path) -> Path:
        return self.binary(cache)

    def write_trace(self, cache: Path, trace: Path) -> None:
        libraries = [str(build_tracer(cache, "tracer.o", "-r")), "-lZydis"]
        if self.source.suffix == ".rs":
            options = [f"-Clink-arg={word}" for word in (*libraries, "-lc")]
        else:
            options = [f"-I{TRACER}", *libraries]
        run(*self.command, "-g", self.source, *options, "-o", self.binary(cache))
        run(self.binary(cache), environment={"TRACE_FILE": str(trace)})

    def trace(self, cache: Path) -> Path:
        trace = self.folder(cache) / "trace"
        if not trace.exists():
            self.write_trace(cache, trace.with_suffix(".part"))
            trace.with_suffix(".part").rename(trace)
        return trace

    def layouts(self, cache: Path) -> dict[str, list[Layout]]:
        path = self.folder(cache) / f"layouts-{digest(HERE / 'layouts.py')}"
        if not path.exists():
            path.write_bytes(pickle.dumps(read_layouts(self.debug_file(cache))))
        layouts: dict[str, list[Layout]] = pickle.loads(path.read_bytes())
        return layouts


class PythonLine(Line):
    """Debian's own build, with python3-dbg."""

    def binary(self, cache: Path) -> Path:
        return PYTHON

    def debug_file(self, cache: Path) -> Path:
        build_id = re.findall(r"Build ID: (\w+)", run("readelf", "--notes", PYTHON))[0]
        path = Path("/usr/lib/debug/.build-id", build_id[:2], build_id[2:] + ".debug")
        if not path.exists():
            raise SystemExit(f"{path} is missing: install python3-dbg")
        return path

    def write_trace(self, cache: Path, trace: Path) -> None:
        run(PYTHON, self.source, build_tracer(cache, "tracer.so", "-shared", "-lZydis"),
            environment={"TRACE_FILE": str(trace), "PYTHONHASHSEED": "0"})


class Arm64Line(Line):
    """Cross-built, and traced under emulation."""
    tracer = [TRACER / "trace.c", TRACER / "stepping_arm64.c"]

    def write_trace(self, cache: Path, trace: Path) -> None:
        tracer = self.folder(cache) / "tracer.o"
        run("aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE", "-fPIC", *self.tracer, "-r", "-o", tracer)
        # Libraries that are only headers are the same for every architecture.
        run(*self.command, "-g", self.source, f"-I{TRACER}", "-idirafter", "/usr/include", tracer, "-o",
            self.binary(cache))
        run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", self.binary(cache), environment={"TRACE_FILE": str(trace)})


def lines_of(source: Path) -> list[Line]:
    if source.suffix == ".py":
        version = str(PYTHON.stat().st_mtime) if PYTHON.exists() else ""
        return [PythonLine(f"{source.stem}/debian", source, (version,))]
    if source.suffix == ".rs":
        return [Line(f"{source.stem}/rustc/{level}", source, ("rustc", "--edition=2021", *flags))
                for level, flags in RUST_LEVELS.items()]
    kinds = [(Line, COMPILERS[source.suffix]), (Arm64Line, ARM64_COMPILERS if source.suffix == ".c" else {})]
    return [kind(f"{source.stem}/{family}/{level}", source, (*compiler, *flags))
            for kind, compilers in kinds for family, compiler in compilers.items() for level, flags in LEVELS.items()]


def all_lines() -> list[Line]:
    return [line for source in sorted(WORKLOADS.glob("*.*")) for line in lines_of(source)]
