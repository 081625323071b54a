"""Unwinding from programs that sample themselves: at every instruction, on arm64, and from garbage."""
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from stack_support import (ARM64_CONTEXT, CHAINS, OWN_NAMES, addresses, ends_of, names, outline, recording_of,
                           stacks_of, take_own_samples)
from perf_file import USER, words
from support import build, hotfield, need, run

NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0")
ARM64_ROOT = Path("/usr/aarch64-linux-gnu")


def case_name(value):
    return value if isinstance(value, str) else " ".join(value)


def self_sampling(source, *flags, compiler="gcc"):
    return build(f"stacks/{source}", "stacks/self_sampling.c", compiler=compiler,
                 flags=("-O2", "-g", "-DSELF_SAMPLING", "-pthread", *flags))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ("-fuse-ld=bfd",)),
    ("gcc", ("-fuse-ld=bfd", "-fcf-protection", "-Wl,-z,ibtplt")),
    ("clang", ("-fuse-ld=lld",)),
    ("gcc", ("-fuse-ld=mold",)),
    ("gcc", (*NO_CFI, "-fno-omit-frame-pointer")),
    ("gcc", NO_CFI),
    ("clang", (*NO_CFI, "-fno-omit-frame-pointer")),
], ids=case_name)
def test_every_instruction_has_its_true_callers(compiler, flags):
    need(*(f"ld.{flag[9:]}" for flag in flags if flag.startswith("-fuse-ld=")))
    taken = take_own_samples(self_sampling("steps.c", "-Wl,-z,lazy", *flags, compiler=compiler))
    stacks = stacks_of(recording_of(taken).write(Path("perf.data")), "--no-inline")
    assert len(stacks) == len(taken) > 300
    assert any("ld-linux" in stack[0].binary for stack in stacks)
    for sample, stack in zip(taken, stacks):
        callers = tuple(frame.address + 1 for frame in stack[1:len(sample.callers) + 1])
        assert callers == sample.callers, stack
        assert names(stack)[len(callers):len(callers) + 2] == ["step_through", "main"]


def test_stripped_code_without_cfi_is_read_ahead_to_its_return():
    """The leaf has no frame, so following the frame pointer would skip its caller."""
    program = self_sampling("steps.c", *NO_CFI, "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
    taken = take_own_samples(program)
    named = stacks_of(recording_of(taken).write(Path("named.data")))
    run("strip", "-o", "stripped", program)
    recording = recording_of(taken, rename=lambda path: path.replace(str(program), str(Path("stripped").resolve())))
    stripped = stacks_of(recording.write(Path("perf.data")))
    in_leaves = [(addresses(one), addresses(other)) for one, other in zip(named, stripped)
                 if one[0].name in ("leaf", "complain")]
    assert len(in_leaves) > 10 and all(one == other for one, other in in_leaves)


def arm64_samples(*flags, compiler="aarch64-linux-gnu-gcc", source="chains.c"):
    """Leaves the files that the samples name under ./root alone."""
    need("qemu-aarch64", "aarch64-linux-gnu-gcc")
    program = self_sampling(source, *flags, compiler=compiler)
    taken = take_own_samples("qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", ARM64_ROOT, program,
                             context=ARM64_CONTEXT)
    Path("root/target").mkdir(parents=True)

    def rename(path):
        if Path(path).is_file():
            shutil.copy(path, "root/target")
        return f"/target/{Path(path).name}"

    return taken, rename


@pytest.mark.parametrize("compiler, flags", [
    ("aarch64-linux-gnu-gcc", ()),
    ("aarch64-linux-gnu-gcc", ("-mbranch-protection=pac-ret", "-static")),
    ("aarch64-linux-gnu-gcc", ("-mbranch-protection=pac-ret", *NO_CFI)),
    ("clang", ("--target=aarch64-linux-gnu", "-fuse-ld=lld", "-fomit-frame-pointer")),
    ("clang", ("--target=aarch64-linux-gnu", "-fuse-ld=lld", "-mbranch-protection=pac-ret+leaf+b-key")),
], ids=case_name)
def test_arm64_chains(compiler, flags):
    need(*["ld.lld"] * (compiler == "clang"))
    taken, rename = arm64_samples(*flags, compiler=compiler)
    if any("pac-ret" in flag for flag in flags):
        assert any(word >> 48 for word in memoryview(taken[0].stack[:32]).cast("Q"))
    recording = recording_of(taken, "aarch64", rename).write(Path("perf.data"))
    chains = [chain.replace("inlined_twice inlined_once ", "") if "-g0" in flags else chain for chain in CHAINS]
    assert [outline(stack) for stack in stacks_of(recording, "--symfs", "root")] == chains
    assert ends_of(recording, "--symfs", "root") == {"complete": 9, "other_stack": 1}


@pytest.mark.parametrize("compiler, flags", [
    ("aarch64-linux-gnu-gcc", ()),
    ("clang", ("--target=aarch64-linux-gnu", "-fuse-ld=lld")),
], ids=case_name)
def test_arm64_frames_with_scalable_vectors(compiler, flags):
    need(*["ld.lld"] * (compiler == "clang"))
    taken, rename = arm64_samples("-march=armv8-a+sve", *flags, compiler=compiler, source="scalable.c")
    stack, = stacks_of(recording_of(taken, "aarch64", rename).write(Path("perf.data")), "--symfs", "root")
    assert outline(stack) == "touch inner outer main ... _start"


def test_arm64_stripped_leaf_without_cfi():
    taken, rename = arm64_samples(*NO_CFI)
    recording = recording_of(taken[:1], "aarch64", rename).write(Path("perf.data"))
    named, = stacks_of(recording, "--symfs", "root")
    run("aarch64-linux-gnu-strip", "root/target/chains")
    stripped, = stacks_of(recording, "--symfs", "root")
    assert names(named)[:2] == ["touch", "inner"] and stripped[0].name == "[unknown]"
    assert addresses(stripped) == addresses(named)


def test_arm64_recorded_chain_gets_the_caller_of_a_leaf():
    taken, rename = arm64_samples()
    whole = stacks_of(recording_of(taken[:1], "aarch64", rename).write(Path("whole.data")), "--symfs=root",
                      "--no-inline")[0]
    recording = recording_of([], "aarch64", rename)
    recording.sample(whole[0].address, registers=taken[0].registers,
                     callchain=[USER, whole[0].address, *(frame.address + 1 for frame in whole[2:])])
    stack, = stacks_of(recording.write(Path("perf.data")), "--symfs=root")
    assert outline(stack) == CHAINS[0]


@pytest.fixture
def taken():
    return take_own_samples(self_sampling("chains.c"))


def test_a_cut_stack_is_a_prefix(taken):
    sample = taken[3]
    sizes = range(8, 1024, 8)
    recording = recording_of([sample, *(sample._replace(stack=sample.stack[:size]) for size in sizes)])
    whole, *cut = stacks_of(recording.write(Path("perf.data")))
    assert all(stack == whole[:len(stack)] for stack in cut)
    assert len({len(stack) for stack in cut}) > 4
    assert set(ends_of("perf.data")) == {"complete", "short_copy"}


def test_garbage_ends_one_stack_and_invents_no_frame(taken):
    generator = random.Random(4)

    def damage(sample):
        stack, registers = bytearray(sample.stack[:4096]), dict(sample.registers)
        if generator.random() < 0.5:
            name = generator.choice(["sp", "bp", "bx"])
            registers[name] = generator.choice([0, 2**64 - 8, generator.getrandbits(64)])
        for _ in range(generator.choice([1, 30, 4096])):
            stack[generator.randrange(len(stack))] = generator.getrandbits(8)
        return sample._replace(registers=registers, stack=bytes(stack))

    chosen = [generator.randrange(len(taken)) for _ in range(150)]
    recording = recording_of([*(damage(taken[index]) for index in chosen), *taken]).write(Path("perf.data"))
    stacks = stacks_of(recording)
    intact = stacks[len(chosen):]
    assert [outline(stack) for stack in intact] == CHAINS
    true_prefixes = sum(stack == intact[index][:len(stack)] for index, stack in zip(chosen, stacks))
    assert true_prefixes >= 0.9 * len(chosen)  # A changed byte can turn one return address into another.
    assert {"no_mapping", "bad_frame"} <= set(ends_of(recording))


def test_a_function_pointer_on_the_stack_is_no_caller(taken):
    sample = taken[0]
    pointer = (sample.registers["ip"] + 1).to_bytes(8, "little")
    recording = recording_of([sample._replace(stack=pointer + sample.stack[8:])]).write(Path("perf.data"))
    assert names(stacks_of(recording)[0]) == ["touch"]
    assert ends_of(recording) == {"bad_frame": 1}


def test_garbage_cfi_ends_only_the_stacks_that_need_it(taken):
    program = self_sampling("chains.c")
    contents = program.read_bytes()
    sections = run("readelf", "-SW", program).stdout
    start, size = (int(word, 16) for word in re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups())
    copy = str(Path("damaged").resolve())
    recording_of(taken, rename=lambda path: copy if path == str(program) else path).write(Path("perf.data"))
    ends = set()
    for seed in range(12):
        generator, damaged = random.Random(seed), bytearray(contents)
        for _ in range(10 + 10 * seed):
            damaged[start + generator.randrange(size)] = generator.getrandbits(8)
        Path("damaged").write_bytes(damaged)
        stacks = stacks_of("perf.data", "--no-inline")
        assert [stack[0].name for stack in stacks] == ["touch"] * len(CHAINS)
        ends |= set(ends_of("perf.data", "--no-inline"))
    assert "bad_cfi" in ends


def test_a_missing_binary_says_so(taken):
    recording_of(taken[:1], rename=lambda path: path.replace("libc.so", "gone.so")).write(Path("perf.data"))
    assert outline(stacks_of("perf.data")[0], OWN_NAMES).endswith("outer main ...")
    assert "100% end in a binary that was not found" in hotfield("report").stdout


def test_jit_code_is_named_and_unwound_by_its_frame_pointer(taken):
    """It stands in for touch(), with a frame record below the return address."""
    sample, code, pid = taken[0], 0x7000_0000, os.getpid()
    top = sample.registers["sp"]
    registers = {**sample.registers, "ip": code + 20, "sp": top - 16, "bp": top - 8}
    recording = recording_of([])
    recording.fork(pid)
    recording.mmap("//anon", code, 4096, protection=7, pid=pid)
    recording.sample(code + 20, pid=pid, registers=registers, stack=words(0, sample.registers["bp"]) + sample.stack)
    jit_map = Path(f"/tmp/perf-{pid}.map")
    jit_map.write_text(f"{code:x} 40 py::compiled function\n")
    try:
        stack, = stacks_of(recording.write(Path("perf.data")))
    finally:
        jit_map.unlink()
    assert stack[0].name == "py::compiled function"
    assert outline(stack[1:]) == CHAINS[0].removeprefix("touch ")
