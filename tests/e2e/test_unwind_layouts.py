"""Known call chains, recorded from programs in every linker's layout."""
import shutil
from pathlib import Path

import pytest

from stack_support import CHAINS, ends_of, names, outline, record_faults, stacks_of, touching
from support import build, need, run

LINKERS = {
    "bfd": ["-fuse-ld=bfd"],
    "bfd-noseparate-code": ["-fuse-ld=bfd", "-Wl,-z,noseparate-code"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "lld-no-rosegment": ["-fuse-ld=lld", "-Wl,--no-rosegment"],
    "lld-separate-code": ["-fuse-ld=lld", "-Wl,-z,separate-code"],
    "mold": ["-fuse-ld=mold"],
}
KINDS = {"pie": ["-pie"], "no-pie": ["-no-pie"], "static": ["-static"]}
DEBUG_FRAME_ONLY = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
# Each is (flags for compiling, flags for linking).
VARIANTS = {
    "debug-frame-only": (DEBUG_FRAME_ONLY, []),
    "no-eh-frame-hdr": ([], ["-Wl,--no-eh-frame-hdr"]),
    "64k-pages": ([], ["-Wl,-z,max-page-size=65536"]),
    "second-text-segment": ([], ["-Wl,--section-start=.far_text=0x900000"]),
}


def linked(compiler, linker, compile_flags=(), link_flags=()):
    need("ld." + LINKERS[linker][0].split("=")[1])
    compiled = build("stacks/chains.c", compiler=compiler, flags=("-O2", "-g", "-fPIE", "-c", *compile_flags),
                     name="chains.o")
    return build(compiled, compiler=compiler, flags=(*LINKERS[linker], *link_flags, "-pthread"))


def ends_in_touch():
    return ends_of("perf.data", "--symbols=touch", "--percentage=relative")


def check_chains(recording):
    stacks = stacks_of(recording)
    assert [outline(stack) for stack in touching(stacks)] == CHAINS
    in_vdso = [outline(stack) for stack in stacks if stack[0].binary == "[vdso]" and "read_clock" in names(stack)]
    assert set(in_vdso) == {"... read_clock main ... _start"}
    on_other_stack = sum(outline(stack) == "touch inner on_signal ..." for stack in stacks)
    in_touch = sum(stack[0].name == "touch" for stack in stacks)
    assert ends_in_touch() == {"complete": in_touch - on_other_stack, "other_stack": on_other_stack}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_layout(compiler, linker, kind):
    check_chains(record_faults(linked(compiler, linker, link_flags=KINDS[kind])))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_unusual_layouts(compiler, linker, variant):
    check_chains(record_faults(linked(compiler, linker, *VARIANTS[variant])))


@pytest.mark.parametrize("linker, kind", [("lld", "pie"), ("mold", "pie"), ("bfd", "static")])
def test_recorded_by_perf(linker, kind):
    need("perf")
    check_chains(record_faults(linked("gcc", linker, link_flags=KINDS[kind]), recorder="perf"))


def test_debug_frame_in_a_separate_compressed_file():
    program = linked("gcc", "bfd", DEBUG_FRAME_ONLY)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "chains.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=chains.debug", program, "chains")
    check_chains(record_faults("./chains"))


@pytest.mark.parametrize("frame_pointers", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_code_without_cfi(compiler, frame_pointers):
    program = linked(compiler, "bfd", [*DEBUG_FRAME_ONLY, "-g0", frame_pointers])
    chains = [outline(stack) for stack in touching(stacks_of(record_faults(program)))]
    expected = [chain.replace("inlined_twice inlined_once ", "") for chain in CHAINS]
    if compiler == "gcc":
        # Past gcc's realigned frame, only frame pointers lead on: the stack pointer is lost.
        expected[3] = expected[3].removesuffix(" ... _start") + " ... _start" * ("no-omit" in frame_pointers)
    assert chains == expected


def test_code_that_runs_in_another_functions_frame():
    stack, = touching(stacks_of(record_faults(build("stacks/handler.c"))))
    assert outline(stack) == "touch main ... _start"
    assert set(ends_in_touch()) == {"guessed"}


def test_binary_without_section_headers():
    contents = bytearray(linked("gcc", "lld").read_bytes())
    contents[40:48], contents[60:64] = bytes(8), bytes(4)
    Path("bare").write_bytes(contents)
    Path("bare").chmod(0o755)
    ends = ends_of(record_faults("./bare"), "--dsos=bare", "--percentage=relative")
    assert ends["complete"] >= 9 and ends["other_stack"] >= 1


def test_binary_that_was_replaced_after_recording():
    shutil.copy(linked("gcc", "lld"), "program")
    record_faults("./program")
    Path("program").unlink()
    shutil.copy(linked("clang", "bfd"), "program")
    check_chains("perf.data")


def test_libraries_that_take_each_others_addresses():
    def plugin(name, frame_size):
        flags = ("-O2", "-g", "-shared", "-fPIC", f"-DPLUGIN={name}", f"-DFRAME_SIZE={frame_size}")
        return build("stacks/plugins.c", flags=flags, name=f"{name}.so"), name

    first, second = plugin("first", 24), plugin("second", 104)
    stacks = touching(stacks_of(record_faults(build("stacks/plugins.c"), *first, *second, *first)))
    own = {"touch", "inner", "first", "second", "main", "_start"}
    assert [outline(stack, own) for stack in stacks] == [
        f"touch inner {name} main ... _start" for name in ("first", "second", "first")]


def test_start_code_of_a_stripped_library():
    flags = ("-O2", "-s", "-shared", "-fPIC", "-DPLUGIN=first", "-DFRAME_SIZE=24")
    library = build("stacks/plugins.c", flags=flags, name="first.so")
    stacks = stacks_of(record_faults(build("stacks/plugins.c"), *[library, "first"] * 3, period=1))
    in_init = [stack for stack in stacks if stack[0][1:] == ("[unknown]", str(library))]
    assert in_init and all(outline(stack).endswith("main ... _start") for stack in in_init)


def test_text_remapped_onto_anonymous_huge_pages():
    stack, = touching(stacks_of(record_faults(build("stacks/huge_text.c"))))
    assert outline(stack) == "touch inner main ... _start"


def test_recorded_frame_pointer_chains():
    flags = ["-O0", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]
    stacks = touching(stacks_of(record_faults(linked("gcc", "bfd", flags), call_graph="fp")))
    assert names(stacks[0])[:6] == "touch inner inlined_twice inlined_once outer main".split()
    assert names(stacks[-1])[:5] == "touch inner finish ends_in_call main".split()
    assert ends_in_touch()["complete"] >= 5
