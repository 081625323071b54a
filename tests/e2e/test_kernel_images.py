"""Finding and placing the kernel and its modules."""
import gzip
import lzma
import shutil
import struct
from pathlib import Path

import pytest

from binary_support import build_id, by_build_id, instructions, report, save, section_place
from patterns import cases_in, faults_in
from perf_file import HARDWARE, KERNEL_MODE, Event, Recording, counted_string, symbols, zstd
from support import PROGRAMS, build, hotfield, need, outside, run

RELEASE = "6.12.0-test"
LINKED_TEXT, TEXT, MODULE_TEXT = 0xffffffff81000000, 0xffffffff9b200000, 0xffffffffc0a12000
MODULE_PATH = f"/lib/modules/{RELEASE}/kernel/drivers/made-up.ko"
FLAGS = ("-O2", "-g", "-nostdlib", "-mcmodel=kernel", "-fno-pie", "-fno-asynchronous-unwind-tables", "-Wl,--build-id")
RUNTIME = ("[kernel.kallsyms]", "pick_next", "struct task +0x8 (runtime)")
MODULE_ROWS = {("[made_up]", "device_poll", "struct device +0 (flags)"),
               ("[made_up]", "device_fail", "struct device +0x8 (errors)"),
               ("[made_up]", "device_fail", "struct task +0 (state)")}
IMPORTED = ("[made_up]", "device_poll", "struct task +0x8 (runtime)")
KEYS = "dso,sym,typeoff"


def vmlinux(*flags):
    script = PROGRAMS / "kernel_image/kernel.lds"
    return build("kernel_image/kernel.c", flags=(*FLAGS, "-static", "-T", script, *flags), name="vmlinux")


def module(*flags):
    return build("kernel_image/module.c", flags=(*FLAGS, "-r", *flags), name="made-up.ko")


def install(source, path, pack=bytes):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(pack(Path(source).read_bytes()))


def record(module_path=None, start=TEXT, reference=TEXT, module_file=None, veneers=0):
    """A sample at every instruction of pick_next(), and of the module's lasting code."""
    recording = Recording()
    recording.features[4] = counted_string(RELEASE)
    recording.kernel_mmap("[kernel.kallsyms]_text", start, 0x1000 if start else 2**64 - 2**30, reference)
    recording.list_build_id("[kernel.kallsyms]", build_id(vmlinux()), KERNEL_MODE)
    addresses = [address - LINKED_TEXT + TEXT for address in instructions(vmlinux(), "pick_next")]
    if module_path:
        recording.kernel_mmap(module_path, MODULE_TEXT - veneers, 0x1000)
        recording.list_build_id(module_path, build_id(module_file or module()), KERNEL_MODE)
        addresses += [MODULE_TEXT + offset for offset in instructions(module(), "device_poll")]
        addresses += [MODULE_TEXT + rare_offset() + offset for offset in instructions(module(), "device_fail")]
    for address in addresses:
        recording.sample(address, mode=KERNEL_MODE, exact=True)
    save(recording)


def rare_offset():
    return -(-section_place(module(), ".text")[1] // 16) * 16


def write_kallsyms(text=TEXT, module_text=MODULE_TEXT):
    rows = (line.split() for line in run("nm", "-n", vmlinux()).stdout.splitlines())
    Path("kallsyms").write_text(
        "".join(f"{int(address, 16) - LINKED_TEXT + text:016x} {kind} {name}\n" for address, kind, name in rows) +
        f"{module_text:x} t device_poll\t[made_up]\n{module_text + rare_offset():x} t device_fail\t[made_up]\n")


def as_boot_image(kernel):
    """x86's vmlinuz: one sector of set-up code after the boot sector, and then the payload."""
    payload = zstd(kernel) + struct.pack("<I", len(kernel))
    header = bytearray(1024 + 16)
    header[0x1f1], header[0x202:0x206] = 1, b"HdrS"
    struct.pack_into("<II", header, 0x248, 16, len(payload))
    return header + payload


def with_btf_alone(source, target, *options):
    need("pahole")
    shutil.copy(source, target)
    run("pahole", *options, f"--btf_encode_detached={target}.btf", target)
    run("objcopy", "--strip-debug", "--add-section", f".BTF={target}.btf", target)


@pytest.mark.parametrize("start", [TEXT, 0], ids=["perf", "old perf"])
def test_a_named_vmlinux_is_placed_despite_kaslr(start):
    record(start=start)
    rows, notices = report(KEYS, "-k", vmlinux())
    assert RUNTIME in rows and not notices


def test_a_hidden_kernel_address_comes_from_kallsyms():
    record(start=0, reference=0)
    write_kallsyms()
    assert "--kallsyms" in report(KEYS, "-k", vmlinux())[1]
    assert RUNTIME in report(KEYS, "-k", vmlinux(), "--kallsyms", "kallsyms")[0]


@pytest.mark.parametrize("place", [f"usr/lib/debug/boot/vmlinux-{RELEASE}", f"lib/modules/{RELEASE}/build/vmlinux",
                                   f"usr/lib/debug/lib/modules/{RELEASE}/vmlinux", None])
def test_an_installed_vmlinux_is_found(tmp_path, place):
    record()
    install(vmlinux(), place or by_build_id(tmp_path / "usr/lib/debug", vmlinux()))
    assert RUNTIME in report(KEYS, "--symfs", tmp_path)[0]


def test_another_vmlinux_is_refused_with_both_ids():
    record()
    message = hotfield("report", "-k", vmlinux("-O1"), status=1).stderr
    assert build_id(vmlinux()).hex() in message and build_id(vmlinux("-O1")).hex() in message


@pytest.mark.parametrize("option, contents, cause", [
    ("--vmlinux", None, "No such file"), ("--kallsyms", None, "No such file"), ("--btf", None, "No such file"),
    ("--vmlinux", "text", "is not an ELF file"), ("--kallsyms", "text", "has no kernel symbols"),
    ("--kallsyms", "0000000000000000 T _text\n", "kptr_restrict"), ("--btf", "text", "has no BTF")])
def test_a_bad_named_file_is_an_error(option, contents, cause):
    record()
    if contents:
        Path("named").write_text(contents)
    assert cause in hotfield("report", option, "named", status=1).stderr


@pytest.mark.parametrize("shift", [0, 0x400000], ids=["same boot", "another boot"])
def test_kallsyms_alone_gives_symbols_and_says_what_types_need(tmp_path, shift):
    record(MODULE_PATH)
    write_kallsyms(TEXT + shift, MODULE_TEXT + shift)
    rows, notices = report(KEYS, "--kallsyms", "kallsyms", "--symfs", tmp_path)
    assert {row[1] for row in rows} == {"pick_next", "device_poll", "device_fail"}
    assert "types need --vmlinux" in notices


@pytest.mark.parametrize("ending, pack", [("", bytes), (".xz", lzma.compress), (".gz", gzip.compress), (".zst", zstd)])
@pytest.mark.parametrize("recorded", [MODULE_PATH, "[made_up]"])
def test_a_module_is_laid_out_and_relocated(tmp_path, ending, pack, recorded):
    record(recorded)
    install(module(), f".{MODULE_PATH}{ending}", pack)
    rows, notices = report(KEYS, "-k", vmlinux(), "--symfs", tmp_path)
    assert MODULE_ROWS | {IMPORTED} <= rows and not notices


def test_a_module_that_starts_with_veneers_is_placed_by_kallsyms(tmp_path):
    linked = module("-T", PROGRAMS / "kernel_image/veneers_first.lds")
    record(MODULE_PATH, module_file=linked, veneers=0x180)
    install(linked, f".{MODULE_PATH}")
    write_kallsyms()
    rows, notices = report(KEYS, "-k", vmlinux(), "--kallsyms", "kallsyms", "--symfs", tmp_path)
    assert MODULE_ROWS <= rows and not notices
    assert "where its code starts" in report(KEYS, "-k", vmlinux(), "--symfs", tmp_path)[1]


def test_a_stripped_module_uses_its_debug_file(tmp_path):
    record(MODULE_PATH)
    install(module(), f".{MODULE_PATH}")
    run("objcopy", "--only-keep-debug", module(), by_build_id(tmp_path / "usr/lib/debug", module()))
    run("objcopy", "--strip-debug", f".{MODULE_PATH}")
    assert MODULE_ROWS <= report(KEYS, "-k", vmlinux(), "--symfs", tmp_path)[0]


def test_another_module_is_refused_with_both_ids(tmp_path):
    record(MODULE_PATH)
    install(module("-O1"), f".{MODULE_PATH}")
    rows, notices = report(KEYS, "-k", vmlinux(), "--symfs", tmp_path)
    assert not MODULE_ROWS & rows
    assert build_id(module()).hex() in notices and build_id(module("-O1")).hex() in notices


def test_vmlinuz_and_kallsyms_are_enough(tmp_path):
    record(MODULE_PATH)
    write_kallsyms()
    with_btf_alone(vmlinux(), "kernel")
    with_btf_alone(module(), "module", "--btf_base=kernel.btf")
    run("objcopy", "--strip-all", "--keep-section=.BTF", "kernel")
    install("kernel", f"boot/vmlinuz-{RELEASE}", as_boot_image)
    install("module", f".{MODULE_PATH}")
    assert not symbols(tmp_path / "kernel")
    rows, notices = report(KEYS, "--kallsyms", "kallsyms", "--symfs", tmp_path)
    assert {RUNTIME, ("[made_up]", "device_poll", "struct device +0 (flags)")} <= rows and not notices


def test_btf_can_be_named():
    record()
    with_btf_alone(vmlinux(), "kernel")
    run("objcopy", "--remove-section=.BTF", "kernel")
    assert RUNTIME not in report(KEYS, "-k", "kernel")[0]
    assert RUNTIME in report(KEYS, "-k", "kernel", "--btf", "kernel.btf")[0]


def test_a_real_kernel_gives_the_same_hot_code_from_each_source():
    folder = outside("HOTFIELD_KERNEL")
    common = ("-i", folder / "perf.data", "--no-children", "-g", "none", "--percent-limit", "1")
    expected = report("sym", *common, "-k", folder / "vmlinux")[0]
    assert "pipe_read" in expected
    assert report("sym", *common, "--symfs", folder / "root")[0] == expected
    assert report("sym", *common, "--kallsyms", folder / "kallsyms")[0] == expected
    vmlinuz = next(folder.glob("root/boot/vmlinuz-*"))
    assert report("sym", *common, "--kallsyms", folder / "kallsyms", "-k", vmlinuz)[0] == expected


@pytest.mark.parametrize("is_timer", [True, False])
@pytest.mark.parametrize("label", ["held_by_sti", "held_by_popf", "held_by_patch", "in_shadow", "after_other_call",
                                   "after_sleep"])
def test_a_timer_that_was_held_off_blames_no_instruction(label, is_timer):
    kernel = vmlinux(PROGRAMS / "kernel_image/interrupts.S")
    recording = Recording(Event() if is_timer else Event("cycles", HARDWARE))
    recording.kernel_mmap("[kernel.kallsyms]_text", LINKED_TEXT, 0x1000, LINKED_TEXT)
    recording.sample(symbols(kernel)[label], mode=KERNEL_MODE)
    save(recording)
    rows, notices = report("sym,type", "-k", kernel)
    assert ("interrupts were off" in notices) == (is_timer and label.startswith("held_"))
    assert {function for function, _ in rows} == {"unlock"}


@pytest.mark.parametrize("source_of_types", ["DWARF", "BTF", "BTF with an alias", "BTF without the symbols"])
def test_per_cpu_data_gets_its_fields(source_of_types):
    has_dwarf = source_of_types == "DWARF"
    source = PROGRAMS / "kernel_image/per_cpu.c"
    kernel, cases = vmlinux(source), cases_in(source)
    recording = Recording()
    recording.kernel_mmap("[kernel.kallsyms]_text", TEXT, 0x1000, TEXT)
    for function in cases:
        for address in instructions(kernel, function):
            recording.sample(address - LINKED_TEXT + TEXT, mode=KERNEL_MODE, exact=True)
    save(recording)
    if not has_dwarf:
        with_btf_alone(kernel, "kernel")
        del cases["in_global_array"]  # Of the globals, BTF has only those that are per-CPU.
    if "alias" in source_of_types:
        run("objcopy", "--redefine-sym=hot=const_hot", "kernel")
    if "without" in source_of_types:
        run("objcopy", "--strip-symbol=hot", "--strip-symbol=queues", "kernel")
    faults = faults_in(cases, "perf.data", "-k", kernel if has_dwarf else "kernel")
    assert not faults, faults
