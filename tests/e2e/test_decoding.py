"""The decoders against independent disassemblers: llvm-objdump for arm64, and objdump for x86-64."""
import platform
import random
import re

import pytest

from decoded import functions_of, listing
from support import build, need, run

GENERAL = r"(?:[xw](?:\d+|zr)|w?sp)"
WRITES_NO_OPERAND = re.compile(r"st(?!l?x[rp])|b$|b\.|bl|br|ret|cb|tb[nz]|ccm|prf|msr|sys$|rmif|setf|cterm|ldg$|"
                               r"pac[id]|aut[id]|xpac|wf[ei]t")
ATOMIC = re.compile(r"ld(add|clr|eor|set|[su]m(ax|in))|swp")
# Rare classes, which random words would hardly ever hit, as (fixed bits, free bits).
CLASSES = [(0x08007c00, 0xc0ff83ff), (0x38200000, 0xc0dff3ff), (0x38bfc000, 0xc00003ff), (0xdac10000, 0x00007fff),
           (0x1e200000, 0x80df03ff), (0x0e002c00, 0x401f13ff), (0x0c000000, 0x41ffffff), (0x0c000000, 0x4160ffff),
           (0x04200000, 0x00dfffff), (0x05200000, 0x00dfffff), (0x25208000, 0x00df0fff), (0x1a000000, 0xe0ff0fff),
           (0x84000000, 0x61ffffff), (0x1b000000, 0x80ffffff), (0xd61f0000, 0x01600fff), (0xd503201f, 0x000007e0)]


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    """For random words that are instructions: (hotfield's, llvm's mnemonic, llvm's operands)."""
    need("aarch64-linux-gnu-gcc", "llvm-objdump-19")
    source = random.Random(1)
    words = [source.getrandbits(32) for _ in range(20000)]
    words += [fixed | source.getrandbits(32) & free for fixed, free in CLASSES for _ in range(600)]
    folder = tmp_path_factory.mktemp("arm64")
    (folder / "words.s").write_text(".globl _start\n.type _start, %function\n_start:\n" +
                                    "".join(f".inst {word:#x}\n" for word in words) + ".size _start, . - _start\n")
    run("aarch64-linux-gnu-gcc", "-nostdlib", "-static", "words.s", "-o", "words", cwd=folder)
    plain, usual = (listing("llvm-objdump-19", folder / "words", "--mattr=+v8.5a,+sve2,+mte,+fullfp16,-sme", *options)
                    for options in (["-Mno-aliases"], []))
    [function] = functions_of(folder / "words")
    # Without aliases llvm shows a shift on every register offset, even one that has none.
    pairs = [(insn, plain[insn.address].split()[0],
              (usual if re.search(r"lsl #\d\]|mul vl", plain[insn.address]) else plain)[insn.address].partition(" ")[2])
             for insn in function.insns() if not plain[insn.address].startswith("<unknown>")]
    assert len(pairs) > 10000
    return pairs


def full_name(register):
    return None if register.endswith("zr") else "sp" if register.endswith("sp") else "x" + register[1:]


def written_registers(mnemonic, operands):
    if (mnemonic, operands) == ("hint", "#40"):  # chkfeat
        return {"x16"}
    values, _, address = operands.partition("[x" if "[x" in operands else "[sp")
    first = [word if re.fullmatch(GENERAL, word) else "zr" for word in values.split(", ")] + ["zr"]
    if ATOMIC.match(mnemonic):
        written = first[1:2]
    elif re.match(r"ld(n|a?x)?p|casp", mnemonic):
        written = first[:2]
    else:
        written = [] if WRITES_NO_OPERAND.match(mnemonic) and not re.match("bfm|bic", mnemonic) else first[:1]
    if re.search(r"\]!|\], ", address):
        written.append(re.search(rf"\[({GENERAL})", operands)[1])
    return {full_name(register) for register in written} - {None}


def test_arm64_writes_the_registers_that_llvm_names(arm64):
    wrong = [(mnemonic, operands, insn.ops) for insn, mnemonic, operands in arm64
             if set(re.findall(r"(x\d+|sp) = ", insn.ops)) != written_registers(mnemonic, operands)
             and mnemonic not in ("svc", "hvc", "smc")]
    assert not wrong


def test_arm64_addresses_are_those_that_llvm_shows(arm64):
    wrong = []
    for insn, mnemonic, operands in arm64:
        address = re.search(r"\[(x\d+|sp)(?:, ([^\]]*))?\]", operands)
        if not address or re.match(r"prf[bhwd]|(ld|stz?2?)gm?$", mnemonic):
            continue
        base, rest = address[1], address[2] or "#0"
        offset = re.fullmatch(r"#(-?\w+)", rest)
        index = re.fullmatch(r"([xw])(\d+|zr)(?:, \w+(?: #(\d+))?)?", rest)
        if offset:
            expected = base + (f"{int(offset[1], 0):+}" if int(offset[1], 0) else "") + "]"
        elif index and index[2] != "zr":
            scale = 1 << int(index[3] or 0)
            expected = f"{base}+x{index[2]}{'.w' * (index[1] == 'w')}{f'*{scale}' * (scale > 1)}]"
        else:
            expected = base + ("]" if index else "+t1")
        direction = "rw" if ATOMIC.match(mnemonic) or "cas" in mnemonic else "w" if mnemonic.startswith("st") else "r"
        if not re.match(rf"{direction}\d+ \[{re.escape(expected)}", insn.accesses):
            wrong.append((mnemonic, operands, insn.accesses))
    assert not wrong


def test_arm64_branches_go_where_llvm_says(arm64):
    branches = [(insn, int(operands.split()[-1], 16)) for insn, mnemonic, operands in arm64
                if re.fullmatch(r"bl?|b\.\w+|[ct]bn?z", mnemonic)]
    assert len(branches) > 500
    assert all(insn.target == target and insn.text.endswith(f" {target:x}") for insn, target in branches)


def test_arm64_text_covers_atomics_and_pointer_authentication(arm64):
    newer = [(insn.text, f"{mnemonic} {operands}".strip()) for insn, mnemonic, operands in arm64
             if re.match(r"cas|swp|ldapr|pac[id]z?[ab]$|aut[id]z?[ab]$|xpac[id]|(br|blr|ret)a", mnemonic) or
             ATOMIC.match(mnemonic) and "zr" not in operands]
    assert len(newer) > 300
    assert [pair for pair in newer if pair[0] != pair[1]] == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")
def test_x86_text_is_that_of_objdump():
    binary = build("control_flow.c", flags=["-O2", "-static"])
    theirs = listing("objdump", binary, "--section=.text")
    for name in ("_int_malloc", "__vfprintf_internal", "__memmove_avx_unaligned_erms", "two_switches"):
        [function] = functions_of(binary, name)
        assert [(insn.text, theirs[insn.address]) for insn in function.insns()
                if insn.text != theirs[insn.address] and not insn.text.startswith("nop")] == []
