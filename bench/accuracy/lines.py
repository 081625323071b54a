"""The benchmark's lines: each workload with each way to build it, and how it is built and traced."""
import gzip
import hashlib
import os
import pickle
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, TypeVar, Union

from layouts import Declarations, read_declarations
from traces import Trace, read_trace

HERE = Path(__file__).resolve().parent
TRACER, WORKLOADS = HERE / "tracer", HERE / "workloads"
HELD_OUT = WORKLOADS / "held_out"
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
LIBRARIES = {"gsl": ["-lgsl", "-lgslcblas"]}
Value = TypeVar("Value")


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


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        part = path.with_name(f"{path.name}-{os.getpid()}-part")
        make(part)
        part.rename(path)
    return path


def computed_once(path: Path, compute: Callable[[], Value]) -> Value:
    value: Value = pickle.loads(made_once(path, lambda part: part.write_bytes(pickle.dumps(compute()))).read_bytes())
    return value


@dataclass(frozen=True)
class Line:
    """A program that is built from one source file."""
    name: str
    source: Path
    command: tuple[str, ...]
    cache: Path
    tracer_compiler = ("gcc", str(TRACER / "stepping_x86_64.c"), "-lZydis")

    def folder(self) -> Path:
        return self.cache / f"{self.name.replace('/', '-')}-{digest(self.source, self.command)}"

    def tracer(self) -> Path:
        """A library without debug information, so that it leaves the workload's alone."""
        compiler, *stepping = self.tracer_compiler
        return made_once(self.cache / f"tracer-{digest(compiler, *sorted(TRACER.iterdir()))}" / "libtrace.so",
                         lambda part: run(compiler, "-O2", "-D_GNU_SOURCE", "-fPIC", "-shared", "-Wl,-z,now",
                                          TRACER / "trace.c", TRACER / "objects.c", *stepping, "-o", part))

    def build(self, source: Path, output: Path) -> None:
        run(*self.command, "-g", source, f"-I{TRACER}", f"-L{self.tracer().parent}", "-ltrace",
            *LIBRARIES.get(source.stem, ()), "-o", output)

    def binary(self) -> Path:
        """Built from a copy, which stays as the compiler saw it."""
        return made_once(self.folder() / self.source.stem,
                         lambda part: self.build(Path(shutil.copy(self.source, self.folder())), part))

    def debug_file(self) -> Path:
        return self.binary()

    def start(self) -> list[Union[str, Path]]:
        return [self.binary()]

    def write_trace(self, path: Path) -> None:
        run(*self.start(), environment={"TRACE_FILE": str(path), "LD_LIBRARY_PATH": str(self.tracer().parent)})
        path.write_bytes(gzip.compress(path.read_bytes(), 1))

    def trace_file(self) -> Path:
        return made_once(self.folder() / self.tracer().parent.name / "trace.gz", self.write_trace)

    def trace(self) -> Trace:
        path = self.trace_file()
        return computed_once(path.with_name(f"trace-{digest(HERE / 'traces.py')}"), lambda: read_trace(path))

    def declarations(self) -> Declarations:
        return computed_once(self.folder() / f"declarations-{digest(HERE / 'layouts.py')}",
                             lambda: read_declarations(self.debug_file()))


class RustLine(Line):
    def build(self, source: Path, output: Path) -> None:
        run(*self.command, "-g", source, f"-L{self.tracer().parent}", "-ltrace", "-o", output)


class GoLine(Line):
    def build(self, source: Path, output: Path) -> None:
        run(self.command[0], "build", "-o", output, source, environment={
            "CGO_ENABLED": "1", "CC": "gcc", "CGO_LDFLAGS": f"-L{self.tracer().parent}",
            "GOCACHE": str(self.cache / "go")})

    def start(self) -> list[Union[str, Path]]:
        return ["env", "GOGC=off", "GODEBUG=asyncpreemptoff=1", self.binary()]


class PythonLine(Line):
    """Debian's own build, with python3-dbg."""

    def binary(self) -> Path:
        return PYTHON

    def debug_file(self) -> Path:
        build_id = re.findall(r"Build ID: (\w+)", run("readelf", "--notes", PYTHON))[0]
        path = Path("/usr/lib/debug/.build-id", build_id[:2], build_id[2:] + ".debug")
        if not path.exists():
            raise SystemExit(f"{path} is missing: install python3-dbg")
        return path

    def start(self) -> list[Union[str, Path]]:
        return ["env", "PYTHONHASHSEED=0", PYTHON, self.source, self.tracer()]


class Arm64Line(Line):
    """Cross-built, and traced under emulation."""
    tracer_compiler = ("aarch64-linux-gnu-gcc", str(TRACER / "stepping_arm64.c"), "-lc")

    def start(self) -> list[Union[str, Path]]:
        return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", self.binary()]


def lines_of(source: Path, cache: Path) -> list[Line]:
    if source.suffix == ".py":
        version = str(PYTHON.stat().st_mtime) if PYTHON.exists() else ""
        return [PythonLine(f"{source.stem}/debian", source, (version,), cache)]
    if source.suffix == ".go":
        version = run("go", "env", "GOVERSION") if shutil.which("go") else ""
        return [GoLine(f"{source.stem}/go", source, ("go", version), cache)]
    if source.suffix == ".rs":
        return [RustLine(f"{source.stem}/rustc/{level}", source, ("rustc", "--edition=2021", *flags), cache)
                for level, flags in RUST_LEVELS.items()]
    lines = [Line(f"{source.stem}/{family}/{level}", source, (*compiler, *flags), cache)
             for family, compiler in COMPILERS[source.suffix].items() for level, flags in LEVELS.items()]
    # Libraries that are only headers are the same for every architecture.
    return lines + [Arm64Line(f"{source.stem}/{family}/{level}", source,
                              (*compiler, *flags, "-idirafter", "/usr/include"), cache)
                    for family, compiler in ARM64_COMPILERS.items() for level, flags in LEVELS.items()
                    if source.suffix == ".c"]


def development_lines(cache: Path) -> list[Line]:
    return [line for source in sorted(WORKLOADS.glob("*.*")) for line in lines_of(source, cache)]


def held_out_lines(cache: Path) -> list[Line]:
    return [line for source in sorted(HELD_OUT.glob("*.*")) for line in lines_of(source, cache)
            if re.search("/(gcc|clang)/O2", line.name)]
