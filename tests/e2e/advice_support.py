"""Made-up recordings of the programs in tests/programs/advice, and the advice on them."""
import json
import re
from pathlib import Path

from file_cache import cached_until_changed
from perf_file import PID, Event, Recording
from support import hotfield, run


@cached_until_changed
def accesses(binary):
    """For each function, the addresses of the instructions that access memory other than the stack."""
    found = {}
    for function, code in re.findall(r"^\w+ <(\w+)>:\n((?:.+\n)+)", run("objdump", "-d", binary).stdout, re.M):
        lines = [line for line in code.splitlines() if re.search(r"\(%r(?!ip|sp)", line)]
        found[function] = [int(line.split(":")[0], 16) for line in lines if not re.search("nop|lea", line)]
    return found


class Run:
    def __init__(self, binary):
        self.binary = binary
        self.recording = Recording(Event(precise=2))
        self.loaded = self.recording.load(binary)

    def sample(self, function, count=100, access=0, tid=PID, pointer=None):
        """At one of the function's accesses. `pointer` is its first argument."""
        registers = {} if pointer is None else {"interrupt_registers": {"di": pointer}}
        self.recording.sample(self.loaded.bias + accesses(self.binary)[function][access], count, tid=tid, exact=True,
                              **registers)
        return self

    def take_turns(self, *turns):
        """Each is a function and its argument, or None, and gets a thread of its own."""
        for _ in range(60):
            for tid, (function, pointer) in enumerate(turns, PID + 1):
                self.sample(function, 1, tid=tid, pointer=pointer)
        return self

    def advise(self, *options, **run_options):
        return hotfield("advise", "-i", self.recording.write(Path("perf.data")), *options, **run_options)

    def advice(self, *options):
        """By the name of the type, without its keyword, scope and arguments."""
        types = json.loads(self.advise("--format=json", *options).stdout)["types"]
        return {re.search(r"(\w+)(<.*)?$", each["type"])[1]: each for each in types}


def lines_of(advice, *names):
    """The cache lines that the fields would start in."""
    offsets = {member["name"]: member["offset"] for member in advice["members"]}
    return [offsets[name] // 64 for name in names]
