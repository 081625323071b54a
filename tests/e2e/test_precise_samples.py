"""What each kind of sampling hardware promises of a sample's address and registers."""
import struct
from pathlib import Path

import pytest

from perf_file import HARDWARE, Event, Recording, counted_string
from reports import report, samples_by
from stack_support import ends_of, names, recording_of, stacks_of, take_own_samples
from support import build, hotfield

CPUID, PMU_MAPPINGS, IBS_TYPE, INHERIT = 9, 16, 11, 2
SHELF = 0x7000_0000
SLOT_2, OFFSET_OF_SLOT_2 = {"di": SHELF, "si": 32}, 56
AMD_BY_ID = {CPUID: counted_string("AuthenticAMD,25,17,1")}
AMD_BY_PMU = {PMU_MAPPINGS: struct.pack("<II", 1, IBS_TYPE) + counted_string("ibs_op")}


def cycles(precise=2):
    return Event("cycles:pp", HARDWARE, precise=precise)


@pytest.mark.parametrize("event, features, registers, field", [
    (cycles, {}, "interrupt_registers", "slots[2].value"),
    (cycles, {}, "registers", "slots[].value"),
    (cycles, AMD_BY_ID, "interrupt_registers", "slots[].value"),
    (cycles, AMD_BY_PMU, "interrupt_registers", "slots[].value"),
    (lambda: Event("ibs_op//p", IBS_TYPE, precise=1), {}, "interrupt_registers", "slots[].value"),
    (lambda: Event("renamed", IBS_TYPE), {}, "interrupt_registers", "slots[].value"),
    (lambda: Event("page-faults", config=2), {}, "registers", "slots[2].value"),
])
def test_only_an_instructions_own_registers_give_an_index_and_an_address(event, features, registers, field):
    recording = Recording(event())
    recording.features = features
    recording.sample(recording.load(build("sites.c")).address("load_slot"), exact=True, **{registers: SLOT_2})
    path = recording.write(Path("perf.data"))
    assert samples_by(path, "typeoff", "field") == {field: 1}
    assert (f"{SHELF >> 8:x}" in hotfield("script", "-i", path, "-F", "addr").stdout) == ("[2]" in field)


def test_later_registers_count_where_they_give_the_sampled_address():
    recording = Recording(Event("ibs_op//", IBS_TYPE))
    load = recording.load(build("sites.c")).address("load_slot")
    recording.sample(load, 2, exact=True, registers=SLOT_2, address=SHELF + OFFSET_OF_SLOT_2)
    recording.sample(load, 1, exact=True, registers=SLOT_2, address=SHELF + OFFSET_OF_SLOT_2 + 16)
    assert samples_by(recording.write(Path("perf.data")), "typeoff", "field") == {"slots[2].value": 2,
                                                                                  "slots[].value": 1}


@pytest.mark.parametrize("registers, field", [("registers", "slots[].value"),
                                              ("interrupt_registers", "slots[2].value")])
def test_the_first_level_of_precision_is_one_instruction_late(registers, field):
    recording = Recording(cycles(precise=1))
    recording.sample(recording.load(build("sites.c")).address("load_slot_done"), **{registers: SLOT_2})
    assert samples_by(recording.write(Path("perf.data")), "typeoff", "field") == {field: 1}


@pytest.mark.parametrize("event, is_exact", [
    (Event("cycles:ppp", HARDWARE, precise=3), False),
    (Event("cycles", HARDWARE), False),
    (Event("instructions", HARDWARE, 1, flags=INHERIT), False),
    (Event("instructions", HARDWARE, 1, period=1), True),
    (Event("l1d-miss", HARDWARE, period=0), True),
    (Event(None, HARDWARE, period=0), True),
])
def test_on_arm64_only_samples_from_spe_are_exact(event, is_exact):
    recording = Recording(event, arch="aarch64")
    recording.sample(0x1000, period=1, address=SHELF, data_source=2, weight=9)
    assert report(recording.write(Path("perf.data")), "sym")["events"][0]["precise_samples"] == is_exact


def functions(stack):
    return [name.removesuffix(".cold") for name in names(stack)]


@pytest.mark.parametrize("compiler, flags, registers_are_own", [
    ("gcc", (), True),
    ("gcc", (), False),
    ("clang", ("-fno-omit-frame-pointer",), True),
])
def test_stacks_hold_with_the_registers_from_after_each_instruction(compiler, flags, registers_are_own):
    program = build("stacks/steps.c", "stacks/self_sampling.c", compiler=compiler,
                    flags=("-O2", "-g", "-DSELF_SAMPLING", "-pthread", *flags, "-Wl,-z,now"))
    taken = take_own_samples(program)
    before = stacks_of(recording_of(taken[:-1]).write(Path("before.data")), "--no-inline")
    recording = recording_of([])
    recording.events[0].type, recording.events[0].precise = HARDWARE, 2
    for sample, following in zip(taken, taken[1:]):
        registers = {**following.registers, "ip": sample.registers["ip"]}
        recording.sample(registers["ip"], exact=True, registers=registers, stack=following.stack, callchain=[],
                         **({"interrupt_registers": registers} if registers_are_own else {}))
    after = stacks_of(recording.write(Path("perf.data")), "--no-inline")
    assert len(after) == len(before) > 100
    assert all(functions(found) in (functions(true), functions(true)[:1]) for true, found in zip(before, after))
    # Of some twenty returns, a few fit two callers. Nothing names `work`, as it is called through a pointer.
    lost = [stack[0].name for stack in after if len(stack) == 1]
    assert lost.count("rand_r") == 2 and len(lost) == ends_of("perf.data")["returned"] <= 3
    assert ("late_registers" in ends_of("perf.data")) != registers_are_own
    assert ("callers may be wrong" in hotfield("report").stdout) != registers_are_own
