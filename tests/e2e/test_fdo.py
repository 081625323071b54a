"""hotfield fdo on recordings whose every branch the test writes down."""
import re
import shutil
import struct
from pathlib import Path

import pytest

from binary_support import instructions
from fdo_support import FOR_PROFILING, convert, read_clusters, read_profile, read_with_llvm
from perf_file import BRANCH_ANY, BRANCH_CALL_STACK, KERNEL_MODE, USER_MODE, Event, Recording, symbols
from support import HOTFIELD, PROGRAMS, build, hotfield, need, outside, run

RUNS = 200
BRANCH_NO_CYCLES = 1 << 15
OUTSIDE = 0x7f00_0000_1000
MAPPED = (*FOR_PROFILING, "-fuse-ld=lld", "-fbasic-block-address-map")


def calls_program(*flags, compiler="gcc", name=None):
    return build("fdo_calls.c", compiler=compiler, flags=flags or ("-O2", "-g"), name=name)


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1])


def branches_of_one_run(binary, bias, objdump="objdump"):
    """caller() is entered from outside, calls leaf(), and returns. The latest comes first."""
    def code(function):
        listing = run(objdump, f"--disassemble={function}", "--no-show-raw-insn", binary).stdout
        return [(bias + int(address, 16), name) for address, name in re.findall(r"^ *(\w+):\t(\S+)", listing, re.M)]

    def first(instructions, *mnemonics):
        return next(i for i, (_, name) in enumerate(instructions) if name in mnemonics)

    caller, leaf = code("caller"), code("leaf")
    call = first(caller, "call", "blr")
    return [(caller[first(caller, "ret")][0], OUTSIDE), (leaf[first(leaf, "ret")][0], caller[call + 1][0]),
            (caller[call][0], leaf[0][0]), (OUTSIDE, caller[0][0])]


def record_calls(binary, path="perf.data", runs=RUNS, event=None, arch="x86_64", objdump="objdump", **mapping):
    recording = Recording(event or Event(), arch=arch)
    mapping = {"build_id": build_id(binary)[:20], **mapping}
    branches = branches_of_one_run(binary, recording.load(binary, **mapping).bias, objdump)
    recording.sample(branches[0][0], count=runs, branches=branches)
    return recording.write(Path(path))


def assert_exact_counts(profile, runs=RUNS):
    assert set(profile) == {"caller", "leaf"}
    caller, leaf = profile["caller"], profile["leaf"]
    assert (caller.entries, leaf.entries) == (runs, runs)
    assert (caller.body["2"], caller.body["3"], leaf.body["3"]) == (runs, runs, runs)
    assert caller.targets == {"2": {"leaf": runs}}
    assert leaf.inlined["2", "note"].body == {"2": runs}


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-shared"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker_layout_gives_the_exact_counts(linker, kind):
    need(f"ld.{linker}")
    binary = calls_program("-O2", "-g", "-fPIC", kind, f"-fuse-ld={linker}", "-Wl,--build-id")
    convert(binary, record_calls(binary))
    assert_exact_counts(read_profile())


@pytest.mark.parametrize("compiler,flags", [("aarch64-linux-gnu-gcc", ("-O2", "-g")),
                                            ("clang-19", (*MAPPED, "--target=aarch64-linux-gnu"))])
def test_arm64_branch_stacks(compiler, flags):
    need("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objdump")
    binary = calls_program(*flags, compiler=compiler)
    # As perf inject writes them from a CoreSight trace.
    recording = record_calls(binary, event=Event(branch_type=0), arch="aarch64", objdump="aarch64-linux-gnu-objdump")
    convert(binary, recording)
    assert_exact_counts(read_profile())
    if compiler == "clang-19":
        convert(binary, recording, "--format=propeller")
        assert read_clusters() == {"leaf": [[0]], "caller": [[0]]}


@pytest.mark.parametrize("symbol", ["_text", "_stext"])
def test_the_kernel_recipes_work_under_kaslr(symbol):
    start = 0xffff_ffff_8100_0000
    vmlinux = calls_program(*MAPPED, "-mcmodel=kernel", "-fno-pic", "-static", "-nostdlib", "-Wl,--build-id=sha1",
                            f"-Wl,-e,main,-Ttext={start + 4096:#x},--defsym=_text={start:#x}",
                            f"-Wl,--defsym=_stext={start + 2048:#x}", compiler="clang-19", name="vmlinux")
    slide = 0x1ae0_0000
    recording = Recording()
    loaded_at = symbols(vmlinux)[symbol] + slide
    recording.kernel_mmap(f"[kernel.kallsyms]{symbol}", loaded_at, 1 << 20, loaded_at)
    recording.list_build_id("[kernel.kallsyms]", build_id(vmlinux), KERNEL_MODE)
    branches = branches_of_one_run(vmlinux, slide)
    recording.sample(branches[0][0], count=RUNS, mode=KERNEL_MODE, branches=branches)
    Path("list").write_text(f"{recording.write(Path('perf.data'))}\n")
    Path("create_llvm_prof").symlink_to(HOTFIELD)

    run("./create_llvm_prof", f"--binary={vmlinux}", "--profile=perf.data", "--format=extbinary", "--out=afdo",
        "--logtostderr")
    assert_exact_counts(read_with_llvm("afdo"))
    run("./create_llvm_prof", f"--binary={vmlinux}", "--profile=@list", "--format=propeller",
        "--propeller_output_module_name", "--out=cc.txt", "--propeller_symorder=ld.txt")
    module = f"m {PROGRAMS / 'fdo_calls.c'}"
    assert Path("cc.txt").read_text().splitlines() == ["v1", module, "f leaf", "c0", module, "f caller", "c0"]
    assert Path("ld.txt").read_text() == "leaf\ncaller\n"


def test_a_kernel_module():
    module = build("kernel_image/module.c", name="made-up.ko",
                   flags=("-O2", "-g", "-nostdlib", "-mcmodel=kernel", "-fno-pie", "-Wl,--build-id", "-r"))
    start, path = 0xffff_ffff_c0a1_2000, "/lib/modules/6.12.0-test/made-up.ko"
    recording = Recording()
    recording.kernel_mmap(path, start, 0x1000)
    recording.list_build_id(path, build_id(module), KERNEL_MODE)
    first, *_, last = (start + offset for offset in instructions(module, "device_poll"))
    recording.sample(last, count=RUNS, mode=KERNEL_MODE, branches=[(last, start - 4096), (start - 4096, first)])
    convert(module, recording.write(Path("perf.data")))
    [(name, counts)] = read_profile().items()
    assert (name, counts.entries, counts.body["2"]) == ("device_poll", RUNS, RUNS)


def test_a_stripped_binary_uses_its_debug_file():
    binary = calls_program()
    record_calls(binary)
    run("objcopy", "--only-keep-debug", binary, "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", binary, "app")
    convert("app", "perf.data")
    assert_exact_counts(read_profile())
    assert "app.debug is a debug file" in convert("app.debug", "perf.data", status=1).stderr


def test_a_real_kernel_recording():
    folder = outside("HOTFIELD_KERNEL")
    convert(folder / "vmlinux", folder / "perf.data")
    assert {"pipe_read", "pipe_write"} <= set(read_profile())


@pytest.mark.parametrize("style,size", [("fast", 8), ("md5", 16), ("0x" + "5a" * 32, 32)])
def test_every_format_matches_build_ids_of_any_length(style, size):
    binary = calls_program(*MAPPED, f"-Wl,--build-id={style}", compiler="clang-19")
    assert len(build_id(binary)) == size
    recording = Recording()
    branches = branches_of_one_run(binary, recording.load(binary, recorded_as="/gone/renamed").bias)
    recording.list_build_id("/gone/renamed", build_id(binary)[:20].ljust(20, b"\0"), USER_MODE)
    recording.sample(branches[0][0], count=RUNS, branches=branches)
    recording.write(Path("perf.data"))
    convert(binary, "perf.data")
    assert_exact_counts(read_profile())
    convert(binary, "perf.data", "--format=propeller", "--propeller_symorder=order")
    # Functions without samples are in neither file.
    assert read_clusters() == {"leaf": [[0]], "caller": [[0]]}
    assert Path("order").read_text() == "leaf\ncaller\n"


@pytest.mark.parametrize("version", [14, 19, 22])
@pytest.mark.parametrize("form", ["binary", "extbinary"])
def test_llvm_reads_the_binary_formats_as_the_text(form, version):
    binary = calls_program()
    convert(binary, record_calls(binary), out="text")
    convert(binary, "perf.data", f"--format={form}")
    assert read_with_llvm("out", version) == read_profile("text")


def test_the_summary_is_what_llvm_computes():
    need("llvm-profdata-19")
    binary = calls_program()
    convert(binary, record_calls(binary), out="text")
    convert(binary, "perf.data", "--format=extbinary")
    run("llvm-profdata-19", "merge", "--sample", "--extbinary", "text", "-o", "theirs")

    def summary(path):
        sections = run("llvm-profdata-19", "show", "--sample", "--show-sec-info-only", path).stdout
        offset, size = map(int, re.search(r"SummarySection - Offset: (\d+), Size: (\d+)", sections).groups())
        return Path(path).read_bytes()[offset:offset + size]

    assert summary("out") == summary("theirs")


def test_the_symbol_list_has_the_functions_without_samples():
    need("llvm-profdata-19")
    binary = calls_program()
    convert(binary, record_calls(binary), "--format=extbinary", "--prof_sym_list")
    shown = run("llvm-profdata-19", "show", "--sample", "--show-prof-sym-list", "out").stdout
    listed = shown.split("profile symbol list")[1].split()
    assert "never_runs" in listed and "leaf" not in listed


def test_gcov_versions():
    binary = calls_program()
    record_calls(binary)
    Path("create_gcov").symlink_to(HOTFIELD)
    run("./create_gcov", "-binary", binary)
    assert Path("fbdata.afdo").read_bytes()[:8] == b"adcg\2\0\0\0"
    assert b"\5\0\0\0leaf\0\5\0\0\0note\0" in Path("fbdata.afdo").read_bytes()
    run("./create_gcov", f"--binary={binary}", "--gcov=3.afdo", "-gcov_version=3")
    tag, total, largest, entries, positions, functions = struct.unpack_from("<I5Q", Path("3.afdo").read_bytes(), 12)
    assert (tag, total, largest, entries, functions) == (0xa800_0000, positions * RUNS, RUNS, RUNS, 2)
    assert b"fdo_calls.c\0" in Path("3.afdo").read_bytes()
    # LLVM has a reader of its own for the oldest version.
    run("./create_gcov", f"--binary={binary}", "--gcov=old.afdo", "--gcov_version=0x3430372a")
    assert_exact_counts(read_with_llvm("old.afdo"))


def test_several_recordings_add_up_whatever_the_jobs():
    binary = calls_program()
    Path("runs").mkdir()
    record_calls(binary, "runs/a b.data", runs=100)
    record_calls(binary, "c.data", runs=30, base=0x5600_0000_0000)
    Path("runs/list").write_bytes(b'\xef\xbb\xbf# Monday\r\n\r\n  "a b.data" \r\n\tc.data')
    for profile in ["runs/a b.data;c.data;", "@runs/list"]:
        convert(binary, profile)
        assert_exact_counts(read_profile(), 130)
    assert "overwritten" in convert(binary, "@runs/list", out="runs/list", status=2).stderr
    convert(binary, "c.data", "-i", "runs/a b.data", "-j", "3")
    assert_exact_counts(read_profile(), 130)


def test_another_build_is_refused_with_both_ids():
    binary = calls_program()
    record_calls(binary, build_id=b"\xab" * 20)
    Path("out").write_text("earlier")
    message = convert(binary, "perf.data", status=1).stderr
    assert build_id(binary).hex() in message and re.search(f"{'ab' * 20} +{RUNS} samples +{binary}", message)
    assert Path("out").read_text() == "earlier"
    assert "warning" in convert(binary, "perf.data", "--ignore_build_id").stderr
    assert_exact_counts(read_profile())


def test_only_the_matching_build_counts():
    binary = calls_program()
    record_calls(binary, "other.data", build_id=b"\xab" * 20)
    assert "another build" in convert(binary, f"{record_calls(binary)};other.data").stderr
    assert_exact_counts(read_profile())


def test_without_build_ids_the_name_decides():
    binary = calls_program()
    record_calls(binary, build_id=None, recorded_as="/srv/bin/daemon")
    assert "--profiled_binary_name" in convert(binary, "perf.data", status=1).stderr
    convert(binary, "perf.data", "--profiled_binary_name=/usr/bin/daemon", status=1)
    for name in ["daemon", "/srv/bin/daemon"]:
        assert "by its name alone" in convert(binary, "perf.data", f"--profiled_binary_name={name}").stderr
        assert_exact_counts(read_profile())


@pytest.mark.parametrize("options,event", [(["--use_lbr=false"], Event()), (["--nouse_lbr"], Event()),
                                           ([], Event(branch_type=BRANCH_ANY | BRANCH_CALL_STACK))])
def test_without_branches_the_profile_is_plain(options, event):
    binary = calls_program()
    assert "no branches" in convert(binary, record_calls(binary, event=event), *options).stderr
    assert {name: counts.body for name, counts in read_profile().items()} == {"caller": {"4": RUNS}}


def test_ranges_that_the_code_rules_out_are_dropped():
    binary = calls_program()
    recording = Recording()
    leaving, returning, calling, entering = branches_of_one_run(binary, recording.load(binary).bias)
    recording.sample(leaving[0], count=RUNS, branches=[leaving, returning, calling, entering])
    recording.sample(leaving[0], count=RUNS, branches=[leaving, entering])  # As if the call had not been taken.
    recording.sample(leaving[0], count=RUNS, branches=[calling, returning])  # Backwards.
    message = convert(binary, recording.write(Path("perf.data"))).stderr
    assert f"{2 * RUNS} of {5 * RUNS} ranges do not fit" in message
    assert read_profile()["caller"].body["3"] == RUNS


def test_a_recording_of_backward_ranges_alone_is_explained():
    binary = calls_program()
    recording = Recording()
    _, returning, calling, _ = branches_of_one_run(binary, recording.load(binary).bias)
    recording.sample(calling[0], count=RUNS, branches=[calling, returning])
    assert f"all {RUNS} ranges between branches are impossible" in convert(
        binary, recording.write(Path("perf.data")), status=1).stderr


def test_generate_propeller_profiles_takes_its_own_flags():
    binary = calls_program(*MAPPED, compiler="clang-19")
    Path("generate_propeller_profiles").symlink_to(HOTFIELD)
    run("./generate_propeller_profiles", f"--binary={binary}", "--profile_type=PERF_LBR", "--cc_profile=cc.txt",
        f"--profile={record_calls(binary, 'a.data')},{record_calls(binary, 'b.data')}", "--ld_profile=ld.txt")
    convert(binary, "a.data;b.data", "--format=propeller", "--propeller_symorder=order",
            "--propeller_call_chain_clustering")
    assert Path("cc.txt").read_text() == Path("out").read_text() and set(read_clusters()) == {"caller", "leaf"}
    assert Path("ld.txt").read_text() == Path("order").read_text()


def test_the_quality_summary():
    binary = calls_program()
    recording = Recording()
    branches = branches_of_one_run(binary, recording.load(binary).bias)
    recording.sample(branches[0][0], count=30, branches=branches)
    recording.sample(OUTSIDE, count=10, branches=[(OUTSIDE, OUTSIDE)])
    message = convert(binary, recording.write(Path("perf.data"))).stderr
    for part in ["30 of 40 (75.0%)", "100.0% with line information", "functions covered: 2 of", "too few samples"]:
        assert part in message
    assert "enough data:       no" in message
    message = convert(binary, record_calls(binary)).stderr
    assert "too few" not in message and "enough data:       yes" in message


def test_samples_that_share_nothing_are_not_enough():
    binary = calls_program()
    recording = Recording()
    bias = recording.load(binary).bias
    branches = branches_of_one_run(binary, bias)
    recording.sample(branches[0][0], count=RUNS, branches=branches)
    recording.sample(branches[0][0], branches=branches * 500)
    message = convert(binary, recording.write(Path("perf.data"))).stderr
    assert "enough data:       no" in message and float(re.search(r"about (\S+)% of the counts", message)[1]) > 25


@pytest.mark.parametrize("mark, entries", [(0, (100, 200)), (BRANCH_NO_CYCLES, (150, 200))])
def test_bursts_weigh_as_much_as_the_time_that_they_stand_for(mark, entries):
    """caller() and leaf() are entered in the first kind of burst, and caller() alone in the second."""
    binary = calls_program()
    recording = Recording(Event(branch_type=BRANCH_ANY | mark))
    branches = branches_of_one_run(binary, recording.load(binary).bias)
    recording.sample(branches[0][0], count=100, branches=branches, period=3_000_000)
    recording.sample(branches[0][0], count=100, branches=[(OUTSIDE, OUTSIDE)] * 3 + branches[3:], period=1_000_000)
    convert(binary, recording.write(Path("perf.data")))
    assert (read_profile()["leaf"].entries, read_profile()["caller"].entries) == entries


def test_the_threshold_drops_small_functions():
    binary = calls_program()
    convert(binary, record_calls(binary))
    totals = {name: counts.total for name, counts in read_profile().items()}
    convert(binary, "perf.data", "--sample_threshold_frac=0.5")
    assert list(read_profile()) == [max(totals, key=totals.get)]
    assert "would be empty" in convert(binary, "perf.data", "--sample_threshold_frac=1", out="no", status=1).stderr
    assert not list(Path().glob("no*"))


@pytest.mark.parametrize("flags,options,cause", [(("-O2",), [], "no debug information"),
                                                 (("-O2", "-g"), ["--format=propeller"], "no block address map")])
def test_a_binary_that_lacks_what_the_format_needs(flags, options, cause):
    binary = calls_program(*flags)
    assert cause in convert(binary, record_calls(binary), *options, status=1).stderr
    assert not list(Path().glob("out*"))


def test_an_unknown_map_version_is_named():
    binary = calls_program(*MAPPED, compiler="clang-19")
    record_calls(binary)
    offset = re.search(r"\.llvm_bb_addr_map +\S+ +\w+ (\w+)", run("readelf", "-SW", binary).stdout)[1]
    with open(shutil.copy(binary, "future"), "r+b") as future:
        future.seek(int(offset, 16))
        future.write(b"\x09")
    assert "version 9" in convert("future", "perf.data", "--format=propeller", status=1).stderr


@pytest.mark.parametrize("options,named", [
    (["--propeller_cfg_dump_dir=graphs"], "--propeller_cfg_dump_dir is not implemented"),
    (["--profiler=perf_spe"], "--profiler"),
    (["--no_such_flag"], "--no_such_flag"),
    (["--prof_sym_list"], "--format=extbinary"),
    (["--propeller_symorder=order"], "--format=propeller"),
    (["--format=propeller", "--propeller_split_only", "--propeller_layout_only"], "only one"),
    (["--format=propeller", "--propeller_cluster_encoding_version=7"], "version=7"),
    (["--format=propeller", "--propeller_symorder=out"], "same file"),
    (["--gcov_version=9"], "version=9"),
    (["--gcov=other"], "different files"),
    (["--out=./perf.data"], "would be overwritten"),
])
def test_flags_are_refused_by_name(options, named):
    Path("perf.data").write_text("kept")
    assert named in hotfield("fdo", "--out=out", *options, status=2).stderr
    assert Path("perf.data").read_text() == "kept"
