"""What the end-to-end tests share: running hotfield, building programs, and finding tools."""
import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from permissions import need_permission_for

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
HOTFIELD = Path(os.environ.get("HOTFIELD", ROOT / "build" / "hotfield")).resolve()
BUILT = Path(os.environ.get("HOTFIELD_TEST_CACHE", ROOT / "build" / "test-programs")).resolve()


def run(*command, status=0, **options):
    """Runs a command and checks its exit status, unless that is None."""
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    words = [str(word) for word in command]
    need_permission_for(words)
    done = subprocess.run(words, **options)
    assert status is None or done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stderr}"
    return done


def hotfield(*arguments, **options):
    return run(HOTFIELD, *arguments, **options)


def need(*tools):
    """Skips the test unless each tool is installed."""
    for tool in tools:
        if not shutil.which(str(tool)):
            pytest.skip(f"needs {tool}: scripts/test --all installs it")


def is_sanitized():
    return b"libasan.so" in (needed := run("readelf", "-d", HOTFIELD, text=False).stdout) or b"libtsan.so" in needed


def outside(variable):
    """A file or folder that is not part of the project, named by an environment variable."""
    if not os.environ.get(variable):
        pytest.skip(f"needs ${variable}")
    return Path(os.environ[variable])


def build(*sources, compiler="gcc", flags=("-O2", "-g"), name=None):
    """Compiles files of tests/programs (or absolute paths) once, and returns the binary. Do not change it."""
    need(compiler)
    paths = [PROGRAMS / source for source in sources]
    name = name or paths[0].stem
    digest = hashlib.sha256(repr((compiler, [str(flag) for flag in flags], paths, name)).encode())
    for path in paths + sorted(paths[0].parent.glob("*.h")):
        digest.update(path.read_bytes())
    folder = BUILT / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:  # Tests run in parallel.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            run(compiler, *paths, *flags, "-o", name, cwd=folder)
            (folder / "done").touch()
    return folder / name
