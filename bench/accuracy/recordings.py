"""Makes up the recordings that a profiler is asked about. Each sample has a thread of its own, by which its answer is
found."""
import struct
import tempfile
from pathlib import Path
from typing import Any, Iterable, NamedTuple

from lines import run
from traces import Access, Interrupt, Trace

from perf_file import FIELD_BITS, HARDWARE, PID, Event, Recording

FIRST_THREAD = PID + 1
ARM64_MACHINE = 183
TRACED_STACK_SIZE = 1024  # STACK_BYTES in tracer/trace.c.
SAMPLE_TYPE_AT, STACK_SIZE_AT = 24, 88  # In struct perf_event_attr.


class Contents(NamedTuple):
    """What a recorder keeps with each sample."""
    has_registers: bool
    stack_size: int


def default_contents(hotfield: Path) -> Contents:
    """Taken from a real recording, so that the made-up ones hold no more than a user's."""
    with tempfile.TemporaryDirectory() as folder:
        run(hotfield, "record", "-e", "cpu-clock:u", "-o", f"{folder}/perf.data", "--", "true",
            environment={"HOME": folder, "XDG_CACHE_HOME": folder})
        data = Path(folder, "perf.data").read_bytes()
    attr, = struct.unpack_from("<Q", data, 24)
    sample_type, = struct.unpack_from("<Q", data, attr + SAMPLE_TYPE_AT)
    stack_size, = struct.unpack_from("<I", data, attr + STACK_SIZE_AT)
    return Contents(bool(sample_type >> FIELD_BITS["registers"] & 1), stack_size)


class TraceRecording(Recording):
    def __init__(self, trace: Trace, event: Event, stack_size: int = 0) -> None:
        with trace.mappings[0].path.open("rb") as binary:
            super().__init__(event, arch="aarch64" if binary.read(19)[18] == ARM64_MACHINE else "x86_64")
        self.stack_size = stack_size
        self.comm("workload")
        for start, end, offset, path in trace.mappings:
            self.mmap(path, start, end - start, offset)

    def _attr(self, event: Event) -> bytes:
        attr = bytearray(super()._attr(event))
        struct.pack_into("<I", attr, STACK_SIZE_AT, self.stack_size)
        return bytes(attr)


def precise_threads(accesses: list[Access]) -> list[int]:
    """Samples that hold only an address need be no more than the instructions."""
    threads: dict[int, int] = {}
    return [threads.setdefault(access.instruction, FIRST_THREAD + len(threads)) for access in accesses]


def precise_recording(trace: Trace, accesses: list[Access]) -> Recording:
    recording = TraceRecording(trace, Event("cycles:ppp", HARDWARE, precise=3))
    for thread, access in dict(zip(precise_threads(accesses), accesses)).items():
        recording.sample(access.instruction, tid=thread, exact=True)
    return recording


def timer_threads(accesses: list[Access]) -> list[int]:
    return list(range(FIRST_THREAD, FIRST_THREAD + len(accesses)))


def timer_recording(trace: Trace, interrupts: Iterable[Interrupt], contents: Contents) -> Recording:
    if contents.stack_size > TRACED_STACK_SIZE:
        raise SystemExit(f"the recorder keeps {contents.stack_size} bytes of stack, which is more than the tracer does")
    recording = TraceRecording(trace, Event("cpu-clock:u"), contents.stack_size)
    for thread, interrupt in enumerate(interrupts, FIRST_THREAD):
        values = (value for value, in struct.iter_unpack("<Q", interrupt.registers))
        kept: dict[str, Any] = {"stack": interrupt.stack[:contents.stack_size]} if contents.stack_size else {}
        if contents.has_registers:
            kept["registers"] = dict(zip(recording.register_bits, values))
        recording.sample(interrupt.instruction, tid=thread, **kept)
    return recording
