"""Control-flow graphs of compiled code, and which instruction ran before a sampled one."""
import platform
import re

import pytest

from decoded import INSPECT, functions_of
from support import build, need, run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")
CASES = set(range(100, 116))
CLANG_FOR_ARM64 = ("clang-19", "--target=aarch64-linux-gnu")
BUILDS = [
    *[(compiler, level, *code) for compiler in ("gcc", "clang-19") for level in ("-O0", "-O2", "-Os")
      for code in (("-fPIE", "-pie"), ("-fno-pic", "-no-pie"))],
    ("gcc", "-O1", "-fPIC", "-shared", "-Wl,-Bsymbolic"),
    ("clang-19", "-O3", "-fuse-ld=lld"),
    *[(*compiler, level) for compiler in (("aarch64-linux-gnu-gcc",), CLANG_FOR_ARM64) for level in ("-O0", "-O2")],
]


def numbers_in(*blocks):
    """The marks, from 100 up, that the blocks store."""
    return {int(number) for block in blocks for insn in block.insns
            for number in re.findall(r"= sum[48] ([12]\d\d)(?:;|$)", insn.ops)}


def successors(function, block):
    return [function.blocks[index] for index in block.successors]


def reached_numbers(function):
    return numbers_in(*(block for block in function.blocks if block.kind != "unreached"))


def function_named(binary, name):
    [function] = functions_of(binary, name)
    return function


@pytest.fixture(scope="module", params=BUILDS, ids=" ".join)
def shapes(request):
    compiler, *flags = request.param
    if any("aarch64" in flag for flag in flags):
        need("aarch64-linux-gnu-gcc")
    binary = build("control_flow.c", compiler=compiler, flags=flags)
    return {function.name: function for function in functions_of(binary)}


def test_a_jump_table_leads_to_its_cases_and_nowhere_else(shapes):
    for name in ("bounded_switch", "unbounded_switch", "switch_in_loop", "two_switches"):
        function = shapes[name]
        hubs = function.of_kind("hub")
        assert not function.of_kind("unreached"), name
        assert len(hubs) <= (2 if name == "two_switches" else 1)
        assert bool(hubs) == any(insn.flow.endswith("indirect_jump") for insn in function.insns())
        for hub in hubs:
            assert len(hub.successors) == len(CASES), name
            assert sum(block.dominator == hub.index for block in successors(function, hub)) >= len(CASES) - 1, name


def test_computed_jumps_reach_every_label(shapes):
    for name in ("computed_goto", "threaded_code"):
        function = shapes[name]
        assert not function.of_kind("unreached")
        labels = [block for hub in function.of_kind("hub") for block in successors(function, hub)]
        assert len({block.index for block in labels if block.insns}) == 4, name
        assert all(block.successors for block in function.blocks_with(r"jmp \*|^br "))


def test_calls_that_do_not_return_end_their_blocks(shapes):
    calls = [(block, insn) for block in shapes["no_return"].blocks for insn in block.insns if insn.flow == "call"]
    assert sum(insn is block.insns[-1] and not block.successors for block, insn in calls) == 2


def test_a_jump_through_a_pointer_after_the_epilogue_is_a_tail_call(shapes):
    assert {insn.flow for insn in shapes["tail_call"].insns()} & {"tail_indirect_jump", "indirect_call"}
    assert not shapes["tail_call"].of_kind("hub")


def test_loops_nest():
    function = function_named(build("control_flow.c", flags=["-O0"]), "nested_loops")
    [outer], [inner], [after] = ([block for block in function.blocks if number in numbers_in(block)]
                                 for number in (100, 101, 102))
    assert after.loop == -1 and -1 < outer.loop < inner.loop
    assert inner.dominator == inner.loop and after.dominator == outer.loop
    assert all(block.dominator < block.index for block in function.blocks)


@on_x86
def test_cold_parts_go_to_their_own_function_of_a_shared_name():
    second = build("cold_part.c", flags=["-O2", "-fPIC", "-c", "-DNUMBER=200", "-DENTRY=second"], name="second.o")
    binary = build("cold_part.c", flags=["-O2", "-shared", "-fPIC", second])
    assert run("nm", binary).stdout.count("check.cold") == 2
    numbers = sorted(sorted(reached_numbers(function)) for function in functions_of(binary, "check"))
    assert numbers == [[100, 101], [200, 201]]
    assert not functions_of(binary, "check.cold")


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_call_leads_to_its_landing_pad(compiler):
    function = function_named(build("landing_pads.cc", compiler=compiler), "catches")
    [pad] = function.of_kind("handler")
    assert function.blocks[pad.dominator].insns[-1].flow == "call"
    assert 100 in reached_numbers(function)


@on_x86
def test_retpolines_are_indirect_jumps_and_returns():
    flags = ["-O2", "-mindirect-branch=thunk", "-mfunction-return=thunk", "-fjump-tables"]
    function = function_named(build("control_flow.c", flags=flags), "bounded_switch")
    assert [len(hub.successors) for hub in function.of_kind("hub")] == [len(CASES)]
    assert "return" in {insn.flow for insn in function.insns()}


@pytest.fixture(scope="module")
def module():
    return {function.name: function for function in functions_of(build("kernel_flow.S", flags=["-c"], name="flow.ko"))}


@on_x86
def test_kernel_tables_add_edges(module):
    for name in ("static_key", "fix_up", "cpu_feature"):
        assert reached_numbers(module[name]) == {100, 101}, name
        assert not any(insn.flow.startswith("tail") for insn in module[name].insns())
    assert reached_numbers(module["warning"]) == {100}


@on_x86
def test_kernel_thunks_are_seen_through(module):
    assert [(insn.flow, insn.ops) for insn in module["thunks"].insns()[:5]] == [
        ("call", ""), ("next", "r11 = load8 [rdi+8]"), ("indirect_call", "call r11"),
        ("call", "rax = clobber8; rdx = clobber8"), ("return", "")]
    paravirtual = module["paravirtual"].insns()[1]
    assert (paravirtual.ops, paravirtual.accesses) == ("rax = clobber8", "w8 [rsp-8] stack")
    assert module["static_call"].insns()[1].target == module["thunks"].insns()[0].address


CARRY, ZERO, RESUME = 0x1, 0x40, 0x10000


def ran_last(function, label, flags=None):
    binary = build("skid.S", flags=[])
    labels = {name: int(address, 16) for address, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", binary).stdout)}
    need(INSPECT)
    line = run(INSPECT, binary, function, f"{labels[label]:x}", *([] if flags is None else [f"{flags:x}"])).stdout
    _, kind, candidates, intact = line.split("\t")
    names = {address: name for name, address in labels.items() if name != function}
    return kind, sorted(names[int(address, 16)] for address in candidates.split()), int(intact, 16)


@on_x86
@pytest.mark.parametrize("function, label, flags, kind, candidates", [
    ("straight", "after_load", None, "found", ["load"]),
    ("straight", "straight", None, "elsewhere", []),
    ("straight", "after_call", None, "elsewhere", []),
    ("straight", "fill", None, "found", ["fill"]),
    ("walk", "after_loop", None, "found", ["compare"]),
    ("walk", "head", None, "found", ["compare"]),
    ("walk", "head", 0, "found", ["compare"]),
    ("walk", "compare", RESUME, "found", ["compare"]),
    ("diamond", "join", None, "ambiguous", ["store", "test"]),
    ("diamond", "join", ZERO, "found", ["test"]),
    ("diamond", "join", 0, "found", ["store"]),
    ("diamond", "unclear", 0, "found", ["add"]),
    ("diamond", "unclear", CARRY, "ambiguous", ["add", "join"]),
    ("search", "next", 0, "ambiguous", ["hash"]),
    ("search", "done", None, "ambiguous", ["skip"]),
])
def test_skid(function, label, flags, kind, candidates):
    assert ran_last(function, label, flags)[:2] == (kind, candidates)


@on_x86
def test_skid_knows_which_registers_were_overwritten():
    rdi = 5
    assert ran_last("straight", "after_load")[2] == 0xffffffff & ~(1 << rdi)
    assert ran_last("walk", "after_loop")[2] == 0xffffffff
