"""Stacks in code that describes its frames in unusual ways, or not at all."""
import platform

import pytest

from binary_support import save
from perf_file import Recording, words
from stack_support import ends_of, names, record_faults, stacks_of
from support import build, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def touching_stacks(program):
    recording = record_faults(program)
    stacks = [names(stack) for stack in stacks_of(recording) if stack[0].name == "touch"]
    assert len(stacks) >= 2
    return stacks, ends_of(recording)


@pytest.mark.parametrize("kept_in", ["register", "frame", "nothing"])
def test_a_frame_address_in_the_red_zone(kept_in):
    program = build("stacks/toucher.c", "stacks/red_zone.S", flags=("-O2", "-pthread", f"-DKEEP='{kept_in[0]}'"))
    stacks, ends = touching_stacks(program)
    if kept_in == "nothing":
        assert stacks == [["touch"]] * ends["red_zone"]
    else:
        assert all(stack[1] == "thread_main" for stack in stacks) and ends["complete"] >= len(stacks)
        assert not ends["red_zone"]


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_a_musl_thread_reaches_its_start(linking):
    program = build("stacks/toucher.c", compiler="musl-gcc", flags=("-O2", "-pthread", linking))
    stacks, ends = touching_stacks(program)
    assert all(stack[1] == "thread_main" and len(stack) == 4 for stack in stacks)
    assert ends["complete"] >= len(stacks)


def test_the_entry_point_of_a_library_starts_no_stack(tmp_path):
    (tmp_path / "leaf.c").write_text("void leaf(void) {} void outer(void) { leaf(); leaf(); }")
    run("gcc", "-shared", "-fPIC", "-fno-asynchronous-unwind-tables", "-Wl,-e,leaf,--no-as-needed", "leaf.c", "-o",
        "leaf.so")
    recording = Recording()
    library = recording.load(tmp_path / "leaf.so")
    recording.sample(library.address("leaf"), registers={"sp": 0x7000}, stack=words(library.address("outer") + 9))
    save(recording)
    assert names(stacks_of("perf.data")[0]) == ["leaf", "outer"] and not ends_of("perf.data")["complete"]
