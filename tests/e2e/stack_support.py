"""What the tests of stacks share: the known chains of programs/stacks/chains.c, and reading `hotfield script`."""
import json
import re
import struct
from collections import Counter, namedtuple
from itertools import groupby
from pathlib import Path

from perf_file import Recording
from support import HOTFIELD, hotfield, run

Frame = namedtuple("Frame", "address name binary")
Taken = namedtuple("Taken", "registers callers stack")

# The frames in the program's own source, innermost first. "..." is one or more frames of libc or the vdso.
IN_MAIN = " main ... _start"
CHAINS = [
    "touch inner inlined_twice inlined_once outer" + IN_MAIN,
    "touch inner recurse recurse recurse" + IN_MAIN,
    "touch inner compare ... sort_numbers" + IN_MAIN,
    "touch inner grow_stack realign_stack" + IN_MAIN,
    "touch inner far_away" + IN_MAIN,
    "touch inner on_signal ... send_signal" + IN_MAIN,
    "touch inner on_signal ...",  # On the alternate stack.
    "touch inner thread_main ...",
    "touch inner coroutine_main ...",
    "touch inner finish ends_in_call" + IN_MAIN,
]
OWN_NAMES = set(" ".join(CHAINS).split()) - {"..."} | {"read_clock", "run_coroutine"}

X86_CONTEXT = "r8 r9 r10 r11 r12 r13 r14 r15 di si bp bx dx ax cx sp ip".split()
ARM64_CONTEXT = [f"x{number}" for number in range(31)] + ["sp", "pc"]


def parse_stacks(text):
    """The frames of each sample in `script -F ip,sym,dso`, hotfield's or perf's."""
    return [[Frame(int(address, 16), name, binary) for address, name, binary in
             re.findall(r"^\t *([0-9a-f]+) (.*) \((.*)\)$", sample, re.MULTILINE)]
            for sample in text.split("\n\n") if sample.strip()]


def stacks_of(recording, *options):
    return parse_stacks(hotfield("script", "-i", recording, "-F", "ip,sym,dso", *options).stdout)


def names(stack):
    return [frame.name for frame in stack]


def addresses(stack):
    return [frame.address for frame in stack]


def outline(stack, own=OWN_NAMES):
    return re.sub(r"(\.\.\. )+\.\.\.", "...", " ".join(name if name in own else "..." for name in names(stack)))


def touching(stacks):
    """One stack for each probe."""
    touches = (stack for stack in stacks if stack[0].name == "touch")
    return [next(same) for _, same in groupby(touches, key=lambda stack: stack[1:])]


def ends_of(recording, *options):
    """How many stacks end for each reason."""
    report = json.loads(hotfield("report", "-i", recording, "--format=json", *options).stdout)
    return Counter({end["end"]: end["samples"] for end in report["events"][0]["stacks"]})


def record_faults(*command, call_graph="dwarf", recorder=HOTFIELD, period=16):
    run(recorder, "record", "-e", "page-faults:u", "-c", period, "--call-graph", call_graph, "-o", "perf.data", "--",
        *command)
    return "perf.data"


def take_own_samples(*command, context=X86_CONTEXT):
    """Runs a program that is linked with self_sampling.c."""
    run(*command)
    data, at, taken = Path("samples").read_bytes(), 0, []
    layout = struct.Struct("<65Q")
    while at < len(data):
        words = layout.unpack_from(data, at)
        at += layout.size + words[64]
        taken.append(Taken(dict(zip(context, words)), words[34:34 + words[33]][::-1], data[at - words[64]:at]))
    return taken


def recording_of(taken, arch="x86_64", rename=lambda path: path):
    """The samples, in the mappings that the program last wrote."""
    recording = Recording(arch=arch)
    for line in Path("maps").read_text().splitlines():
        span, protection, offset, _, _, *path = line.split()
        start, end = (int(address, 16) for address in span.split("-"))
        if "x" in protection and path:
            recording.mmap(rename(path[0]), start, end - start, int(offset, 16))
    for sample in taken:
        recording.sample(sample.registers.get("ip", sample.registers.get("pc")), registers=sample.registers,
                         stack=sample.stack, callchain=[])
    return recording
