"""Made-up recordings of tests/programs/service.c in several builds, whose every count is known."""
import re
import struct
from collections import Counter
from pathlib import Path

from file_cache import cached_until_changed
from perf_file import USER, Event, Recording, counted_string
from support import build, run

FIELDS = {"read_state": ("struct conn", "state"), "read_bytes": ("struct conn", "bytes"),
          "read_opened_at": ("struct conn", "opened_at"), "read_served": ("struct stats", "served")}


def service(*defines):
    return build("service.c", flags=("-O2", "-g", "-fcf-protection=none", *(f"-D{define}" for define in defines)))


@cached_until_changed
def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def write_recording(path, binary, counts, number=0, stacks=False):
    """`counts` has the samples of each function. Each `number` is another host, process and load address."""
    recording = Recording(Event(precise=2))
    recording.features[3] = counted_string(f"host-{number}")
    # The wall clock: every other recording is of the next day.
    recording.features[29] = struct.pack("<IIQQ", 1, 1, (1_800_000_000 + number % 2 * 86400) * 10**9, 0)
    loaded = recording.load(binary, comm=f"service-{number % 2}", base=0x5555_0000_0000 + number % 5 * 0x1000,
                            pid=1000 + number % 3, build_id=bytes.fromhex(build_id(binary)))
    for function, count in counts.items():
        address = loaded.address(function)
        chain = {"callchain": [USER, address]} if stacks else {}
        recording.sample(address, count, pid=1000 + number % 3, exact=True, **chain)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return recording.write(Path(path))


def write_fleet(folder, binaries, count, **options):
    """Returns the samples by build id, type and field."""
    totals = Counter()
    for number in range(count):
        binary = binaries[number % len(binaries)]
        counts = {function: 1 + (number + step) % 7 for step, function in enumerate(FIELDS)}
        write_recording(Path(folder) / f"rack-{number % 4}" / f"{number}.data", binary, counts, number, **options)
        totals.update({(build_id(binary), *FIELDS[function]): samples for function, samples in counts.items()})
    return totals
