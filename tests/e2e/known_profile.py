"""Recordings of tests/programs/views.c whose every share is known."""
import re
from pathlib import Path

from perf_file import USER, Event, Recording
from support import build

FLAGS = ("-O2", "-g", "-fcf-protection=none")
# 100 in all, so a count is also a percentage.
SAMPLES = {"read_key": 30, "write_key": 10, "read_previous": 20, "read_misses": 12, "set_dirty": 8, "read_weight": 2,
           "read_next": 7, "read_anything": 6, "compute": 5}
HOSTILE = b'=1+1,"\'</script><img src=x>\x1b[2J\n\xc2\x9b\xff'


def program(*flags):
    return build("views.c", flags=FLAGS + flags)


def known_recording(path="perf.data", stacks=False):
    """Writes are made by thread 1001, "writer", on CPU 1; the rest by thread 1000, "reader", on CPU 0."""
    recording = Recording(Event(precise=2))
    loaded = recording.load(program(), comm="reader")
    recording.comm("writer", tid=1001)
    for function, count in SAMPLES.items():
        address, writes = loaded.address(function), function in ("write_key", "set_dirty")
        chain = {"callchain": [USER, address, loaded.address("main") + 1]} if stacks else {}
        recording.sample(address, count, tid=1000 + writes, cpu=writes, exact=True, **chain)
    return recording.write(Path(path))


def hostile_recording(path="perf.data"):
    """The type, field, function, source file, binary, command and event all have names that start with HOSTILE."""
    contents = re.sub(rb"HOSTILE\w+", lambda name: HOSTILE.ljust(len(name[0]), b"_"), program().read_bytes())
    binary = Path(b'@<b>,"\x1b[2J'.decode()).absolute()
    binary.write_bytes(contents.replace(b"views.c", b'-<i>,"\x1b'))
    recording = Recording(Event(name='+<u>,"\x1b[2J', precise=2))
    loaded = recording.load(program(), recorded_as=binary)
    recording.comm(HOSTILE)
    address = loaded.address("HOSTILE_function_name_with_room_for_all__")
    recording.sample(address, 10, exact=True, callchain=[USER, address, loaded.address("main") + 1])
    return recording.write(Path(path))


def line_of(text):
    """The number of the line of views.c that holds the text."""
    lines = (Path(__file__).parents[1] / "programs" / "views.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)
