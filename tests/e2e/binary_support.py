"""What the tests of binaries, debug formats and kernels share."""
import re
import struct
from pathlib import Path

from perf_file import Recording
from support import hotfield, run

LEDGER = ("formats/ledger.c", "formats/main.c")


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", binary, status=None).stdout)[1])


def by_build_id(folder, binary, suffix=".debug"):
    """Where the file belongs under a .build-id folder, whose folders it makes."""
    text = build_id(binary).hex()
    path = folder / ".build-id" / text[:2] / (text[2:] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def instructions(binary, *functions):
    """The link address of each instruction."""
    text = "".join(run("objdump", "--no-show-raw-insn", f"--disassemble={name}", binary).stdout for name in functions)
    return [int(address, 16) for address in re.findall(r"^ *([0-9a-f]+):\t", text, re.MULTILINE)]


def section_place(binary, name):
    """Its offset and size in the file."""
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", binary).stdout)
    return int(found[1], 16), int(found[2], 16)


def patch(binary, offset, layout, *values):
    data = bytearray(binary.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    binary.write_bytes(data)


def record_at(binary, addresses, **options):
    """Writes perf.data with one exact sample at each link address."""
    recording = Recording()
    bias = recording.load(binary, comm="program", **options).bias
    for address in addresses:
        recording.sample(bias + address, exact=True)
    save(recording)


def save(recording):
    recording.write(Path("perf.data"))


def report(keys, *options, **run_options):
    """The rows as a set of tuples, or of strings for one key, and the notices."""
    done = hotfield("report", "--stdio", "-s", keys, "-t", "|", *options, **run_options)
    rows = {tuple(re.sub(r"^\[.\] ", "", cell.strip()) for cell in line.split("|")[1:])
            for line in done.stdout.splitlines() if line.strip() and not line.startswith("#")}
    return rows if "," in keys else {row[0] for row in rows}, done.stderr
