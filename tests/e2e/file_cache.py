"""Remembers what was read from a file until it changes: tests rebuild programs at one path."""
import functools
from pathlib import Path
from typing import Callable, TypeVar

Result = TypeVar("Result")


def cached_until_changed(read: Callable[[Path], Result]) -> Callable[[Path], Result]:
    @functools.cache
    def read_version(path: Path, *version: int) -> Result:
        return read(path)

    def read_current(path: Path) -> Result:
        status = Path(path).stat()
        return read_version(path, status.st_ino, status.st_size, status.st_ctime_ns)
    return read_current
