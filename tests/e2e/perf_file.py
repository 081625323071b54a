"""Writes perf.data files with exactly the records that a test asks for.

    recording = Recording()
    program = recording.load(binary, comm="demo")
    recording.sample(program.address("main") + 4, count=10, registers={"di": 0x1000}, callchain=[USER, ...])
    recording.write(tmp_path / "perf.data")

An event samples exactly the fields that its samples are given, unless it has `fields` of its own. Each record comes
a microsecond after the one before, unless it has a `time`.
"""
import ctypes
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, Union

from file_cache import cached_until_changed

PID = 1000
KERNEL_MODE, USER_MODE, GUEST_MODE = 1, 2, 5
KERNEL, USER, USER_DEFERRED = (2**64 - n for n in (128, 512, 640))  # Markers in a call chain.
HARDWARE, SOFTWARE, TRACEPOINT, CACHE, RAW = range(5)
COMPRESSED, COMPRESSED2 = 81, 83

# The bit of each field in sample_type, in the order of a sample's bytes.
FIELD_BITS = {
    "identifier": 16, "ip": 0, "tid": 1, "time": 2, "address": 3, "id": 6, "stream_id": 9, "cpu": 7, "period": 8,
    "counters": 4, "callchain": 5, "raw": 10, "branches": 11, "registers": 12, "stack": 13, "weight": 14,
    "weight_struct": 24, "data_source": 15, "transaction": 17, "interrupt_registers": 18, "physical_address": 19,
    "cgroup": 21, "data_page_size": 22, "code_page_size": 23, "aux": 20,
}
X86_REGISTERS = {name: bit for bit, name in enumerate("ax bx cx dx si di bp sp ip flags".split())}
X86_REGISTERS.update({f"r{number}": number + 8 for number in range(8, 16)})
ARM64_REGISTERS = {**{f"x{number}": number for number in range(31)}, "sp": 31, "pc": 32}
BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 3, 1 << 11, 1 << 17, 1 << 19
READ_TIMES, READ_ID, READ_GROUP, READ_LOST = 3, 4, 8, 16


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def c_string(text: Union[str, bytes, Path]) -> bytes:
    return padded((text if isinstance(text, bytes) else str(text).encode(errors="surrogateescape")) + b"\0")


def counted_string(text: str) -> bytes:
    return struct.pack("<I", len(c_string(text))) + c_string(text)


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def zstd(data: bytes) -> bytes:
    library = ctypes.CDLL("libzstd.so.1")
    library.ZSTD_compress.restype = ctypes.c_size_t
    out = ctypes.create_string_buffer(len(data) + len(data) // 128 + 1024)
    size = library.ZSTD_compress(out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), 1)
    return out.raw[:size]


def compressed_records(data: bytes, kind: int, piece_size: int) -> bytes:
    """One zstd stream, cut without regard for the records in it."""
    stream = zstd(data)
    pieces = (stream[at:at + piece_size] for at in range(0, len(stream), piece_size))
    return b"".join(record(kind, piece if kind == COMPRESSED else padded(words(len(piece)) + piece))
                    for piece in pieces)


@dataclass
class Event:
    name: Optional[str] = "cpu-clock"
    type: int = SOFTWARE
    config: int = 0
    precise: int = 0
    period: int = 250_000
    fields: set[str] = field(default_factory=lambda: {"ip", "tid", "time", "period"})
    timed: bool = True  # sample_id_all: whether records other than samples have a time.
    branch_type: int = BRANCH_ANY
    read_format: int = 0
    flags: int = 0  # More bits of the attribute's bit-fields.
    clock: Optional[int] = None


@dataclass
class Loaded:
    """A binary in a process."""
    path: Path
    bias: int

    def address(self, symbol: str) -> int:
        return self.bias + symbols(self.path)[symbol]


@cached_until_changed
def symbols(binary: Path) -> dict[str, int]:
    lines = subprocess.run(["nm", "--defined-only", str(binary)], capture_output=True, text=True).stdout
    return {line.split(None, 2)[2]: int(line.split()[0], 16) for line in lines.splitlines()}


@cached_until_changed
def code_segments(binary: Path) -> tuple[bool, list[tuple[int, int, int]]]:
    """Whether it is position-independent, and each executable segment's offset, address and size."""
    data = binary.read_bytes()
    table, entry_size, count = struct.unpack_from("<Q14xHH", data, 32)
    headers = [struct.unpack_from("<IIQQ16xQ", data, table + i * entry_size) for i in range(count)]
    return data[16] == 3, [(offset, address, size) for kind, flags, offset, address, size in headers
                           if kind == 1 and flags & 1]


class Recording:
    def __init__(self, *events: Event, arch: Optional[str] = "x86_64", attr_size: int = 128) -> None:
        self.events = list(events) or [Event()]
        self.arch = arch
        self.attr_size = attr_size
        self.build_ids: list[bytes] = []
        self.features: dict[int, bytes] = {}
        self.now = 1_000_000_000
        # Records are encoded at the end, when every event's fields are known.
        self.pending: list[Callable[[], bytes]] = []
        self.register_bits = ARM64_REGISTERS if arch == "aarch64" else X86_REGISTERS
        for event in self.events if len(self.events) > 1 else []:
            event.fields |= set() if "id" in event.fields else {"identifier"}

    def _time(self, time: Optional[int]) -> int:
        self.now += 1000
        return self.now if time is None else time

    def add_bytes(self, data: bytes) -> None:
        self.pending.append(lambda: data)

    def add(self, kind: int, body: bytes, misc: int = 0, pid: int = PID, tid: Optional[int] = None,
            time: Optional[int] = None, event: int = 0) -> None:
        """One of the kernel's records, with the ending that the event asks for."""
        values = {"tid": pid % 2**32 | (pid if tid is None else tid) << 32, "time": self._time(time), "id": event + 1,
                  "stream_id": 0, "cpu": 0, "identifier": event + 1}
        owner = self.events[event]
        self.pending.append(lambda: record(kind, padded(body) + words(
            *(value for name, value in values.items() if name in owner.fields and owner.timed)), misc))

    def comm(self, name: Union[str, bytes], pid: int = PID, tid: Optional[int] = None, exec: bool = False,
             time: Optional[int] = None) -> None:
        body = struct.pack("<II", pid, pid if tid is None else tid) + c_string(name)
        self.add(3, body, exec << 13, pid, tid, time)

    def fork(self, pid: int, parent: int = PID, tid: Optional[int] = None, time: Optional[int] = None,
             kind: int = 7, misc: int = 0) -> None:
        time = self._time(time)
        body = struct.pack("<IIIIQ", pid, parent, pid if tid is None else tid, parent, time)
        self.add(kind, body, misc, pid, tid, time)

    def exit(self, pid: int, time: Optional[int] = None) -> None:
        self.fork(pid, time=time, kind=4)

    def mmap(self, path: Union[str, bytes, Path], start: int, size: int, offset: int = 0, pid: int = PID,
             time: Optional[int] = None, build_id: Optional[bytes] = None, protection: int = 5,
             inode: int = 0) -> None:
        identity = (struct.pack("<3Q", 0, inode, 0) if build_id is None
                    else struct.pack("<I20s", len(build_id), build_id))
        body = struct.pack("<IIQQQ", pid, pid, start, size, offset) + identity + struct.pack("<II", protection, 2)
        self.add(10, body + c_string(path), USER_MODE | (build_id is not None) << 14, pid, None, time)

    def kernel_mmap(self, path: str, start: int, size: int, offset: int = 0) -> None:
        self.add(1, struct.pack("<iiQQQ", -1, 0, start, size, offset) + c_string(path), KERNEL_MODE, time=0)

    def load(self, binary: Path, pid: int = PID, base: int = 0x5555_0000_0000, comm: Optional[str] = None,
             recorded_as: Union[str, Path, None] = None, **options: Any) -> Loaded:
        """Maps a binary's code as the loader does. A fixed-address program ignores `base`."""
        is_movable, segments = code_segments(Path(binary))
        bias = base if is_movable else 0
        if comm is not None:
            self.comm(comm, pid)
        for offset, address, size in segments:
            lead = address % 4096
            self.mmap(recorded_as or binary, bias + address - lead, -(-(lead + size) // 4096) * 4096, offset - lead,
                      pid, **options)
        return Loaded(Path(binary), bias)

    def list_build_id(self, path: Union[str, Path], build_id: bytes, mode: int = USER_MODE) -> None:
        self.build_ids.append(record(67, struct.pack("<i20sI", -1, build_id, len(build_id)) + c_string(path),
                                     mode | 1 << 15))

    def deferred_chain(self, cookie: int, chain: list[int], pid: int = PID, tid: Optional[int] = None) -> None:
        self.add(22, words(cookie, len(chain), *chain), USER_MODE, pid, tid)

    def sample(self, ip: int, count: int = 1, pid: int = PID, tid: Optional[int] = None, time: Optional[int] = None,
               event: int = 0, mode: int = USER_MODE, exact: bool = False, **given: Any) -> None:
        """`given` has keys of FIELD_BITS: numbers, but for `callchain` (a list), `branches` (pairs), `counters`
        (pairs of an event's index and its total), `registers` (a dict by perf's names), `stack`, `raw` and `aux`."""
        owner = self.events[event]
        owner.fields |= set(given)
        for _ in range(count):
            values = {"ip": ip, "tid": pid % 2**32 | (pid if tid is None else tid) << 32, "time": self._time(time),
                      "id": event + 1, "identifier": event + 1, "period": owner.period, **given}
            self.pending.append(self._sample_encoder(owner, values, mode | exact << 14))

    def _sample_encoder(self, event: Event, values: dict[str, Any], misc: int) -> Callable[[], bytes]:
        return lambda: record(9, b"".join(self._field(event, name, values) for name in FIELD_BITS
                                          if name in event.fields), misc)

    def _field(self, event: Event, name: str, values: dict[str, Any]) -> bytes:
        value = values.get(name)
        if name == "callchain":
            return words(len(value or []), *(value or []))
        if name == "raw":
            data = (value or b"") + bytes(-(len(value or b"") + 4) % 8)
            return struct.pack("<I", len(data)) + data
        if name == "branches":
            return self._branches(event, value or [])
        if name == "counters":
            return self._counters(event, value or [])
        if name in ("registers", "interrupt_registers") and value is not None:
            known = {"ip": values["ip"], "pc": values["ip"], **value}
            return words(2, *(known.get(register, 0) for register in self.register_bits))
        if name in ("stack", "aux") and value:
            return words(len(padded(value))) + padded(value) + (words(len(value)) if name == "stack" else b"")
        return words(value or 0)

    @staticmethod
    def _branches(event: Event, branches: list[tuple[int, int]]) -> bytes:
        return (words(len(branches)) + (words(0) if event.branch_type & BRANCH_HW_INDEX else b"")
                + b"".join(words(source, target, 2) for source, target in branches)
                + (words(*[7] * len(branches)) if event.branch_type & BRANCH_COUNTERS else b""))

    @staticmethod
    def _counters(event: Event, counters: list[tuple[int, int]]) -> bytes:
        times = words(11, 12) if event.read_format & READ_TIMES else b""
        lost = words(0) if event.read_format & READ_LOST else b""
        if not event.read_format & READ_GROUP:
            return words(counters[0][1]) + times + words(counters[0][0] + 1) + lost
        return words(len(counters)) + times + b"".join(words(total, index + 1) + lost for index, total in counters)

    def _attr(self, event: Event) -> bytes:
        mask = sum(1 << bit for bit in self.register_bits.values())
        attr = struct.pack("<IIQQQQQ24xQQIiQ", event.type, self.attr_size, event.config, event.period,
                           sum(1 << FIELD_BITS[name] for name in event.fields), event.read_format,
                           event.flags | event.precise << 15 | event.timed << 18 | (event.clock is not None) << 25,
                           event.branch_type * ("branches" in event.fields), mask * ("registers" in event.fields),
                           8192 * ("stack" in event.fields), event.clock or 0,
                           mask * ("interrupt_registers" in event.fields))
        return attr.ljust(self.attr_size, b"\0")[:self.attr_size]

    def _features(self) -> dict[int, bytes]:
        features = dict(self.features)
        if self.arch:
            features[6] = counted_string(self.arch)
        if all(event.name for event in self.events):
            features[12] = struct.pack("<II", len(self.events), self.attr_size) + b"".join(
                self._attr(event) + struct.pack("<I", 1) + counted_string(str(event.name)) + words(index + 1)
                for index, event in enumerate(self.events))
        return features

    def records(self) -> list[bytes]:
        return [encode() for encode in self.pending]

    def file_bytes(self, data: bytes, features: Optional[dict[int, bytes]] = None) -> bytes:
        """A file around the given records."""
        features = {**self._features(), **(features or {}), **({2: b"".join(self.build_ids)} if self.build_ids else {})}
        ids = words(*range(1, len(self.events) + 1))
        attrs = b"".join(self._attr(event) + words(104 + 8 * index, 8) for index, event in enumerate(self.events))
        data_offset = 104 + len(ids) + len(attrs)
        table, contents = b"", b""
        for _, feature in sorted(features.items()):
            table += words(data_offset + len(data) + 16 * len(features) + len(contents), len(feature))
            contents += feature
        header = b"PERFILE2" + words(104, self.attr_size + 16, 104 + len(ids), len(attrs), data_offset, len(data), 0, 0)
        bits = sum(1 << number for number in features).to_bytes(32, "little")
        return b"".join([header, bits, ids, attrs, data, table, contents])

    def pipe_bytes(self, data: bytes, features: Optional[dict[int, bytes]] = None) -> bytes:
        attrs = (record(64, self._attr(event) + words(index + 1)) for index, event in enumerate(self.events))
        facts = (record(80, words(number) + padded(feature))
                 for number, feature in sorted({**self._features(), **(features or {})}.items()))
        return b"".join([b"PERFILE2", words(16), *attrs, *facts, *self.build_ids, data])

    def write(self, path: Path, form: str = "file", compress: Optional[int] = None, piece_size: int = 4000,
              records: Optional[Iterable[bytes]] = None) -> Path:
        """`form` is "file", "pipe" or "directory"; `compress` is COMPRESSED or COMPRESSED2."""
        def pack(some: list[bytes]) -> bytes:
            return compressed_records(b"".join(some), compress, piece_size) if compress else b"".join(some)

        every = self.records() if records is None else list(records)
        features = {27: struct.pack("<5I", 0, 1, 1, 4, 1 << 26)} if compress else {}
        if form == "directory":
            path.mkdir()
            (path / "data").write_bytes(self.file_bytes(record(82, b""), {**features, 24: words(1)}))
            for number in range(3):
                (path / f"data.{number}").write_bytes(pack(every[number::3]))
        else:
            path.write_bytes((self.pipe_bytes if form == "pipe" else self.file_bytes)(pack(every), features))
        return path
