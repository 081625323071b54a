"""Whether a file is the one that ran, and code that is not where its file would be."""
import os
import shutil
import socket
import subprocess
import time
import zipfile
from pathlib import Path

import pytest

from binary_support import LEDGER, build_id, by_build_id, instructions, record_at, report, save
from fdo_support import convert
from perf_file import KERNEL_MODE, Recording, code_segments, counted_string, symbols
from permissions import need_permission_for, need_sampling
from reports import samples_by
from support import HOTFIELD, build, hotfield, need, run

FAULTS = ("-e", "page-faults:u", "-c", "1")
BASE = 0x7000_0000_0000


def ledger(*flags):
    return build(*LEDGER, flags=("-O2", "-g", *flags), name="ledger")


def record_balance(binary, recording=None, **options):
    recording = recording or Recording()
    recording.sample(recording.load(binary, **options).address("balance"))
    save(recording)


def compile_toucher(name, path, *flags):
    Path("touch.c").write_text(f"char pages[64][1 << 16]; void {name}(char *page) {{ *page = 1; }}\n"
                               f"int main(void) {{ for (int i = 0; i < 64; i++) {name}(pages[i]); }}")
    run("gcc", "-g", "touch.c", "-o", path, *flags)


def start(*command):
    words = [str(word) for word in command]
    need_permission_for(words)
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def wait_until_recorded(recorder, is_there):
    while recorder.poll() is None and not (Path("perf.data").exists() and is_there(Path("perf.data").read_bytes())):
        time.sleep(0.01)


def test_a_file_without_an_id_that_is_overwritten_keeps_its_names():
    for name in ("early", "later"):
        compile_toucher(name, name, "-Wl,--build-id=none")
    shutil.copy("early", "app")
    script = "./a?p; echo ran; read line; cp later a?p; ./a?p"  # Only its mapping spells the name.
    with start(HOTFIELD, "record", *FAULTS, "--", "sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == b"ran\n"
        wait_until_recorded(recorder, lambda data: b"/app\0" in data)
    counts = samples_by("perf.data", "sym", "symbol")
    assert counts["early"] >= 60 and counts["later"] >= 60
    found, notices = report("sym", "--buildid-dir", "none")
    assert "early" not in found and "later" in found and "app has changed since it ran" in notices


def test_a_file_that_changed_after_its_mapping_is_doubted(tmp_path):
    binary = Path(shutil.copy(ledger("-Wl,--build-id=none"), tmp_path))
    recording = Recording()
    record_balance(binary, recording, inode=binary.stat().st_ino)
    assert not report("sym")[1]
    assert "nothing shows" in report("sym", "--symfs", shutil.copytree(binary.parent, tmp_path.with_suffix(".copy")))[1]
    recording.exit(1000, time=recording.now + 3600 * 10**9)
    save(recording)
    assert "not the very one that ran" in report("sym")[1]


@pytest.mark.parametrize("host, same_inode, is_doubted", [(None, False, True), (None, True, False),
                                                          ("elsewhere", False, False)])
def test_an_id_that_perf_took_from_another_file_is_doubted(host, same_inode, is_doubted):
    recording = Recording()
    recording.features[3] = counted_string(host or socket.gethostname())
    recording.list_build_id(ledger(), build_id(ledger()))
    record_balance(ledger(), recording, inode=ledger().stat().st_ino + (not same_inode))
    found, notices = report("sym")
    assert ("another mount namespace" in notices) == is_doubted
    if run("stat", "-f", "-c", "%T", ledger()).stdout.strip() not in ("overlayfs", "fuse", "fuseblk"):
        assert (found == {"balance"}) != is_doubted
    assert report("sym", "--symfs", ledger().parent)[0] == {"balance"}


def test_a_file_that_perf_links_into_its_cache_is_not_doubted():
    need("perf")
    need_sampling()
    shutil.copy(ledger(), "ledger")
    run("perf", "--buildid-dir", Path("cache").absolute(), "record", "-o", "perf.data", *FAULTS, "./ledger",
        status=None)
    assert Path("ledger").stat().st_nlink > 1
    found, notices = report("dso")
    assert "ledger" in found and "may not be the one that ran" not in notices


def test_a_file_that_is_newer_than_a_tools_recording_is_doubted():
    record_balance(ledger())
    assert not report("sym")[1]
    os.utime("perf.data", (1, 1))
    assert "newer than the recording" in report("sym")[1]


def test_a_recording_that_names_no_kernel_gets_no_symbols_of_this_one():
    recording, text = Recording(), 0xffffffff81000000
    recording.kernel_mmap("[kernel.kallsyms]_text", text, 1 << 24, text)
    recording.sample(text + 0x100000, mode=KERNEL_MODE)
    save(recording)
    found, notices = report("sym")
    assert all(name.startswith("0x") for name in found) and "--kallsyms" in notices


@pytest.mark.parametrize("option, is_store", [("--symfs", False), ("--symfs", True), ("--buildid-dir", True)])
def test_a_build_is_found_by_its_id_under_any_name(tmp_path, option, is_store):
    root = tmp_path / "root"
    (root / "v1").mkdir(parents=True)
    shutil.copy(ledger("-O1"), root / "ledger")
    run("objcopy", "--strip-all", ledger(), by_build_id(root, ledger(), "") if is_store else root / "v1/renamed")
    run("objcopy", "--only-keep-debug", ledger(), by_build_id(root, ledger()) if is_store else root / "symbols")
    record_balance(ledger(), recorded_as="/opt/absent/ledger", build_id=build_id(ledger()))
    found, notices = report("sym,srcfile", option, root)
    assert found == {("balance", "ledger.c")} and not notices
    hotfield("annotate", "balance", option, root)


def test_fdo_finds_a_debug_file_under_symfs(tmp_path):
    os.mkdir("root")
    run("objcopy", "--strip-all", ledger(), "ledger")
    run("objcopy", "--only-keep-debug", ledger(), "root/any-name")
    record_at(ledger(), instructions(ledger(), "balance"), build_id=build_id(ledger()))
    assert "no debug information" in convert("ledger", "perf.data", status=1).stderr
    convert("ledger", "perf.data", "--symfs", "root")
    assert "balance:" in Path("out").read_text()


def pack(path, *libraries):
    """Stores each on a page of its own, and returns where."""
    with zipfile.ZipFile(path, "w") as archive:
        for library in libraries:
            entry = zipfile.ZipInfo(f"lib/{library}")
            padding = -(archive.fp.tell() + 30 + len(entry.filename) + 4) % 65536
            entry.extra = b"\xff\xff" + padding.to_bytes(2, "little") + bytes(padding)
            archive.writestr(entry, Path(library).read_bytes())
    return [Path(path).read_bytes().index(Path(library).read_bytes()) for library in libraries]


def test_libraries_are_found_in_a_zip_file(tmp_path):
    recording = Recording()
    for name in ("one", "two"):
        compile_toucher(name, f"{name}.so", "-shared", "-fPIC")
    for name, place, base in zip(("one", "two"), pack("app.apk", "one.so", "two.so"), (BASE, BASE + 2**30)):
        offset, address, _ = code_segments(tmp_path / f"{name}.so")[1][0]
        recording.mmap(tmp_path / "app.apk", base + address, 4096, place + offset, inode=os.stat("app.apk").st_ino)
        recording.sample(base + symbols(tmp_path / f"{name}.so")[name])
    save(recording)
    assert report("dso,sym,srcfile") == ({("one.so", "one", "touch.c"), ("two.so", "two", "touch.c")}, "")


@pytest.mark.parametrize("how, size, attaches", [("anonymous", 0x10000, False), ("memfd", 0x200000, False),
                                                 ("anonymous", 0x200000, True), ("unload", 0x10000, False),
                                                 ("unlinked", 0x10000, False), ("unlinked", 0x10000, True)])
def test_text_that_a_live_program_moves_keeps_its_library(how, size, attaches):
    Path("code.c").write_text("void touch(char *page) { *page = 1; }")
    run("gcc", "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,max-page-size=0x200000,-z,separate-code", "code.c", "-o",
        "code.so")
    command = (build("stacks/text_mover.c"), how, size)
    with start(*(() if attaches else (HOTFIELD, "record", *FAULTS, "--")), *command) as program:
        assert program.stdout.readline() == b"ready\n"
        recorder = start(HOTFIELD, "record", *FAULTS, "-p", program.pid) if attaches else program
        # The library's own mapping, then the verdict on the copy.
        wait_until_recorded(recorder, lambda data: b"[unmapped]" in data or data.count(b"/code.so\0") > (not attaches))
    if attaches:
        recorder.communicate()
    found, notices = report("dso,sym")
    assert (("code.so", "touch") in found) == (how != "unload") and "code.so" not in notices


@pytest.mark.parametrize("name, size", [("//anon", 0x1000), ("/memfd:text (deleted)", 0x200000)])
def test_in_perfs_recording_a_copy_of_a_library_is_a_guess(name, size):
    library, recording = ledger("-shared", "-fPIC"), Recording()
    address = code_segments(library)[1][0][1]
    recording.mmap("/missing/program", 0x1000, 0x1000)
    loaded = recording.load(library, base=BASE - address)
    recording.mmap(name, BASE, size)
    recording.sample(loaded.address("balance"))
    save(recording)
    found, notices = report("sym")
    assert found == {"balance"} and ("is taken for a copy" in notices) == (size < 0x200000)


@pytest.mark.parametrize("flags", [("-pie", "-fPIE"), ("-no-pie",)])
@pytest.mark.parametrize("patched_runs", [False, True])
def test_a_build_keeps_its_names_across_patchelf(tmp_path, flags, patched_runs):
    need("patchelf")
    original, patched = ledger(*flags), tmp_path / "patched"
    run("patchelf", "--set-rpath", "/" + "x" * 5000, "--output", patched, original)
    ran, found = (patched, original) if patched_runs else (original, patched)
    record_balance(ran, recorded_as=shutil.copy(found, tmp_path / "ledger"), build_id=build_id(original))
    assert report("sym")[0] == {"balance"}
