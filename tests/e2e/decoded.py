"""How hotfield decodes a binary, from tests/tools/inspect_code.c."""
import re
from dataclasses import dataclass, field

from support import HOTFIELD, need, run

INSPECT = HOTFIELD.with_name("inspect_code")


@dataclass
class Insn:
    address: int
    text: str
    flow: str
    target: int
    ops: str
    accesses: str


@dataclass
class Block:
    index: int
    successors: list
    dominator: int
    loop: int
    kind: str
    insns: list = field(default_factory=list)


@dataclass
class Function:
    name: str
    blocks: list = field(default_factory=list)

    def insns(self):
        return sorted((insn for block in self.blocks for insn in block.insns), key=lambda insn: insn.address)

    def blocks_with(self, pattern):
        return [block for block in self.blocks if any(re.search(pattern, insn.text) for insn in block.insns)]

    def of_kind(self, kind):
        return [block for block in self.blocks if block.kind == kind]


def functions_of(binary, *name):
    need(INSPECT)
    functions = []
    for line in run(INSPECT, binary, *name).stdout.splitlines():
        kind, *fields = line.split("\t")
        if kind == "function":
            functions.append(Function(fields[0]))
        elif kind == "block":
            index, successors, dominator, loop, block_kind = fields
            functions[-1].blocks.append(
                Block(int(index), [int(word) for word in successors.split()], int(dominator), int(loop), block_kind))
        else:
            address, text, flow, target, ops, accesses = fields
            functions[-1].blocks[-1].insns.append(
                Insn(int(address, 16), " ".join(text.split()), flow, int(target, 16), ops, accesses))
    return functions


def listing(objdump, binary, *options):
    """By address, what another disassembler makes of each instruction, without comments and symbols."""
    need(objdump)
    found = re.findall(r"^ *([0-9a-f]+):\s+(\S.*)$", run(objdump, "-d", "--no-show-raw-insn", *options, binary).stdout,
                       re.MULTILINE)
    return {int(address, 16): " ".join(re.split(r" <|\s# |//", text)[0].split()) for address, text in found}
