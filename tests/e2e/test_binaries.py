"""Finding a recorded binary and its debug file, and naming its code."""
import http.server
import lzma
import os
import re
import shutil
import struct
import threading
from pathlib import Path

import pytest

from binary_support import LEDGER, build_id, by_build_id, instructions, record_at, report, save
from perf_file import Recording, code_segments, symbols
from support import build, hotfield, need, run

AMOUNT = "struct entry +0x8 (amount)"
LINKERS = {
    "bfd": ["-fuse-ld=bfd"],
    "bfd-one-segment": ["-fuse-ld=bfd", "-Wl,-z,noseparate-code"],
    "bfd-ibt": ["-fuse-ld=bfd", "-Wl,-z,ibtplt"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "lld-no-rosegment": ["-fuse-ld=lld", "-Wl,--no-rosegment"],
    "lld-64k": ["-fuse-ld=lld", "-Wl,-z,max-page-size=65536", "-Wl,-z,separate-code"],
    "mold": ["-fuse-ld=mold"],
}


def ledger(*flags, compiler="gcc"):
    return build(*LEDGER, compiler=compiler, flags=("-O2", "-g", *flags), name="ledger")


def record_balance(binary, **options):
    record_at(binary, instructions(binary, "balance"), **options)


def assert_fully_known(*options, **run_options):
    rows, notices = report("sym,typeoff", *options, **run_options)
    assert ("balance", AMOUNT) in rows and {row[0] for row in rows} == {"balance"}
    assert not notices


def separate(binary, stripped, debug_file, *options):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("objcopy", "--strip-all", *options, binary, stripped)


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
@pytest.mark.parametrize("linker", LINKERS)
def test_layout_gives_symbols_fields_and_stubs(linker, kind):
    compiler = "clang-19" if linker.startswith("lld") else "gcc"
    need({"lld": "ld.lld-19", "mold": "mold"}.get(linker.split("-")[0], "ld"))
    binary = ledger(kind, *LINKERS[linker], compiler=compiler)
    # prepend() calls only strlen, which a static program too reaches through a stub, since it is an ifunc.
    stub = re.search(r"call +([0-9a-f]+)", run("objdump", "--disassemble=prepend", binary).stdout)[1]
    record_at(binary, [*instructions(binary, "balance"), int(stub, 16)])
    rows, notices = report("sym,typeoff")
    assert ("balance", AMOUNT) in rows and not notices
    # Some linkers leave the ifunc's resolver only its internal name.
    assert {row[0].replace("$plt", "@plt").replace("_ifunc", "") for row in rows} == {"balance", "strlen@plt"}


@pytest.mark.parametrize("linker", ["bfd", "mold"])
def test_the_stub_of_an_ifunc_is_not_named_after_its_resolver(tmp_path, linker):
    need(f"ld.{linker}")
    Path("main.c").write_text('static int zero(void) { return 0; } void *resolve_it(void) { return zero; }\n'
                              'int it(void) __attribute__((ifunc("resolve_it"))); int main(void) { return it(); }')
    run("gcc", f"-fuse-ld={linker}", "main.c", "-o", "main")
    stub = re.search(r"call +([0-9a-f]+)", run("objdump", "--disassemble=main", "main").stdout)[1]
    record_at(tmp_path / "main", [int(stub, 16)])
    assert report("sym")[0] == {"it@plt"}


@pytest.mark.parametrize("size", [8, 16, 20, 32])
def test_a_rebuilt_binary_is_refused_with_both_ids(size):
    recorded = bytes(range(1, size + 1))
    binary = ledger(f"-Wl,--build-id=0x{recorded.hex()}")
    record_balance(binary, build_id=recorded[:20])
    assert_fully_known()
    record_balance(binary, build_id=recorded[:20][::-1])
    names, notices = report("sym")
    assert "balance" not in names
    assert recorded.hex() in notices and recorded[:20][::-1].hex() in notices


@pytest.mark.parametrize("pid_is_in_use", [False, True])
def test_a_binary_without_an_id_that_is_newer_than_the_recording_is_doubted(tmp_path, pid_is_in_use):
    process = {"pid": os.getpid()} if pid_is_in_use else {}
    binary = Path(shutil.copy(ledger("-Wl,--build-id=none"), tmp_path))
    recording = Recording()
    program = recording.load(binary, inode=binary.stat().st_ino, **process)
    recording.sample(program.address("balance"), **process)
    save(recording)
    assert not report("sym")[1]
    os.utime(binary, (0, Path("perf.data").stat().st_mtime + 1))
    assert "not the very one that ran" in report("sym")[1]


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
@pytest.mark.parametrize("kept", ["a", "b"])
def test_one_build_at_two_paths_is_one_binary(tmp_path, order, kept):
    shutil.copy(ledger(), kept)
    for name in order:
        record_balance(ledger(), recorded_as=tmp_path / name, build_id=build_id(ledger()))
        os.rename("perf.data", f"{name}.data")
    inputs = [word for name in order for word in ("-i", f"{name}.data")]
    assert report("dso,sym", *inputs) == ({("a", "balance")}, "")
    assert hotfield("report", "-q", "-s", "dso", *inputs).stdout.split() == ["100.00%", "a"]


def move_code(binary, moved):
    """As patchelf does: a page goes in before the code, whose addresses stay."""
    data = bytearray(binary.read_bytes())
    segments, sections, segment_count, section_count = struct.unpack_from("<QQ8xH2xH", data, 32)
    code = code_segments(binary)[1][0][0]
    fields = [40] + [segments + 56 * i + 8 for i in range(segment_count)]
    for at in fields + [sections + 64 * i + 24 for i in range(section_count)]:
        offset, = struct.unpack_from("<Q", data, at)
        struct.pack_into("<Q", data, at, offset + 4096 * (offset >= code))
    moved.write_bytes(data[:code] + bytes(4096) + data[code:])
    return moved


@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
def test_one_build_id_with_two_layouts(tmp_path, kind):
    binary = ledger(kind)
    entry = by_build_id(tmp_path / "cache", binary, "")
    entry.mkdir()
    shutil.copy(binary, entry / "elf")
    record_balance(binary, recorded_as=tmp_path / "ledger", build_id=build_id(binary))
    os.rename("perf.data", "before.data")
    record_balance(move_code(binary, tmp_path / "ledger"), build_id=build_id(binary))
    assert_fully_known("--buildid-dir", "cache", "-i", "before.data", "-i", "perf.data")
    os.remove("ledger")
    names, notices = report("sym", "--buildid-dir", "cache")
    # Only fixed addresses prove where the code went.
    assert names == {"balance"} and ("not the layout that ran" in notices) == (kind == "-pie")


def test_symfs_stands_for_the_root(tmp_path):
    record_balance(ledger(), recorded_as="/opt/absent/ledger")
    assert "/opt/absent/ledger was not found" in report("sym")[1]
    (tmp_path / "root/opt/absent").mkdir(parents=True)
    shutil.copy(ledger(), "root/opt/absent")
    assert_fully_known("--symfs", "root")


def test_symfs_may_hold_only_the_bare_file_and_must_exist():
    record_balance(ledger(), recorded_as="/opt/absent/ledger")
    assert "--symfs root: No such file" in report("sym", "--symfs", "root", status=1)[1]
    os.mkdir("root")
    shutil.copy(ledger(), "root")
    assert_fully_known("--symfs", "root")


def test_a_file_outside_symfs_counts_only_with_its_build_id():
    os.mkdir("root")
    record_balance(ledger())
    assert "balance" not in report("sym", "--symfs", "root")[0]
    record_balance(ledger(), build_id=build_id(ledger()))
    assert_fully_known("--symfs", "root")


def test_the_cache_outlives_a_replaced_binary(tmp_path):
    entry = by_build_id(tmp_path / ".debug", ledger(), "")
    entry.mkdir()
    shutil.copy(ledger(), entry / "elf")
    shutil.copy(ledger("-O1"), "ledger")
    record_balance(ledger(), recorded_as=tmp_path / "ledger", build_id=build_id(ledger()))
    assert_fully_known(env={**os.environ, "HOME": str(tmp_path)})


def test_a_debug_file_is_found_by_build_id_and_outlives_its_binary(tmp_path):
    separate(ledger(), "ledger", by_build_id(tmp_path / "usr/lib/debug", ledger()))
    record_balance(ledger(), recorded_as="/ledger", build_id=build_id(ledger()))
    assert_fully_known("--symfs", tmp_path)
    os.remove("ledger")
    assert report("sym", "--symfs", tmp_path)[0] == {"balance"}


@pytest.mark.parametrize("folder", ["bin", "bin/.debug", "usr/lib/debug/bin"])
@pytest.mark.parametrize("identity, complaint", [("sha1", "build id"), ("none", "checksum")])
def test_a_debug_link_is_followed_and_checked(tmp_path, folder, identity, complaint):
    binary, debug_file = ledger(f"-Wl,--build-id={identity}"), f"{folder}/ledger.dbg"
    os.mkdir("bin")
    separate(binary, "bin/ledger", debug_file, f"--add-gnu-debuglink={debug_file}")
    record_balance(binary, recorded_as="/bin/ledger")
    assert_fully_known("--symfs", tmp_path)
    run("objcopy", "--only-keep-debug", ledger("-O1"), debug_file)
    names, notices = report("sym", "--symfs", tmp_path)
    assert "balance" not in names and debug_file in notices and complaint in notices


def test_mini_debug_info_names_a_stripped_binary(tmp_path):
    separate(ledger(), "ledger", "symbols")
    run("objcopy", "--strip-debug", "symbols")
    Path("packed").write_bytes(lzma.compress(Path("symbols").read_bytes()))
    run("objcopy", "--add-section", ".gnu_debugdata=packed", "ledger")
    record_balance(ledger(), recorded_as=tmp_path / "ledger")
    assert report("sym")[0] == {"balance"}


@pytest.mark.parametrize("make, cause", [(os.mkfifo, "is not a regular file"), (os.mkdir, "is a directory"),
                                         (lambda path: path.write_text("#!/bin/sh\n"), "is not an ELF file"),
                                         (lambda path: path.write_bytes(ledger().read_bytes()[:5000]), "cut")])
def test_a_path_that_is_no_binary_is_explained(tmp_path, make, cause):
    make(tmp_path / "ledger")
    record_balance(ledger(), recorded_as=tmp_path / "ledger")
    assert cause in report("sym,typeoff", timeout=60)[1]


def test_cxx_names_are_demangled():
    binary = build("formats/ledger.c", compiler="g++", flags=("-O2", "-shared", "-fPIC"))
    record_at(binary, [symbols(binary)["_Z7balanceP6ledger"]])
    assert report("sym")[0] == {"balance"}


def test_jit_code_is_named_from_its_map(tmp_path):
    os.mkdir("tmp")
    Path("tmp/perf-1000.map").write_text("7f0000001000 40 py::compute:/app/main.py\n")
    recording = Recording()
    recording.mmap("//anon", 0x7f0000000000, 0x10000, 0x7f0000000000)
    recording.sample(0x7f0000001010)
    save(recording)
    assert report("dso,sym", "--symfs", tmp_path)[0] == {("[JIT] tid 1000", "py::compute:/app/main.py")}


@pytest.fixture
def server(tmp_path):
    """A debuginfod server on the loopback interface, for the files in the folder "served"."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "served")

        def log_request(self, *_):
            self.server.asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked = []
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_debuginfod_supplies_what_is_missing(tmp_path, server):
    folder = tmp_path / "served/buildid" / build_id(ledger()).hex()
    separate(ledger(), folder / "executable", folder / "debuginfo")
    record_balance(ledger(), recorded_as="/opt/absent/ledger", build_id=build_id(ledger()))
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment["DEBUGINFOD_CACHE_PATH"] = str(tmp_path / "client")
    assert "balance" not in report("sym", env=environment)[0]
    environment["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
    assert_fully_known(env=environment)
    assert [path.rsplit("/", 1)[1] for path in server.asked] == ["executable", "debuginfo"]
