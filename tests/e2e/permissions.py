"""Skips tests where the kernel or a container forbids sampling or tracing. It asks the kernel, never hotfield."""
import ctypes
import functools
import os
import platform
import struct
import subprocess
import sys
from pathlib import Path

import pytest

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SAMPLINGS = []  # One for each time that a test has asked.


@functools.cache
def sampling_refusal():
    software, size, cpu_clock, exclude_kernel_and_hypervisor = 1, 64, 0, 0x60
    attributes = struct.pack("=IIQ24xQ16x", software, size, cpu_clock, exclude_kernel_and_hypervisor)
    numbers = map(ctypes.c_long, (0, -1, -1, 0))  # This process, any CPU, no group, no flags.
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(PERF_EVENT_OPEN[platform.machine()], attributes, *numbers)
    return os.strerror(ctypes.get_errno()) if descriptor < 0 else os.close(descriptor)


@functools.cache
def may_trace():
    trace_me = "import ctypes, os; os._exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0) != 0)"
    return subprocess.call([sys.executable, "-c", trace_me]) == 0


def need_sampling():
    SAMPLINGS.append(True)
    if sampling_refusal():
        pytest.skip(f"needs perf_event_open: {sampling_refusal()}")


def need_tracing():
    if not may_trace():
        pytest.skip("needs ptrace, which is not allowed here")


def need_permission_for(words):
    """For a command line of hotfield or perf that records."""
    records = words[1:2] in (["record"], ["run"]) or words[1:3] in (["mem", "record"], ["c2c", "record"])
    if records and Path(words[0]).name in ("hotfield", "perf") and "--help" not in words:
        need_sampling()
        if {"-b", "--branch-any", "--branch-filter"} & set(words):
            need_tracing()
