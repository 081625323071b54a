"""The whole loop on a real run: record branches, convert, rebuild, and see that the compiler used the profile."""
import functools
import re
from pathlib import Path

import pytest

from fdo_support import (FOR_PROFILING, convert, read_clusters, read_profile, read_with_llvm, similarity_with_profgen,
                         text_symbols)
from support import PROGRAMS, build, hotfield, need, outside, run

SOURCE = PROGRAMS / "fdo_machine.c"
SHAPES = (PROGRAMS / "fdo_shapes.cc", PROGRAMS / "fdo_shapes_library.cc")
FLOW_SENSITIVE = ("-mllvm", "-enable-fs-discriminator=true", "-mllvm", "-improved-fs-discriminator=true")
PROBES = ("-fpseudo-probe-for-profiling",)


def clang_flags(version, *more):
    need(f"clang-{version}", f"ld.lld-{version}")
    return (*FOR_PROFILING, f"-fuse-ld=lld-{version}", *more)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Builds a program and records it, once for each compiler and flags."""
    @functools.cache
    def train(compiler, flags, sources=(SOURCE,)):
        binary = build(*sources, compiler=compiler, flags=flags)
        recording = tmp_path_factory.mktemp("trained") / "perf.data"
        hotfield("record", "-b", "-F", "1000", "-o", recording, "--", binary, "60000")
        return binary, recording
    return train


def rebuild(binary, compiler, *flags, sources=(SOURCE,)):
    """Builds ./rebuilt, checks that it computes what `binary` does, and returns what the compiler said."""
    said = run(compiler, *sources, *flags, "-o", "rebuilt").stderr
    assert run("./rebuilt", "777").stdout == run(binary, "777").stdout
    return said


@pytest.mark.parametrize("version,extra,form", [
    (14, (), "text"), (19, (), "binary"), (22, (), "extbinary"), (19, FLOW_SENSITIVE, "extbinary"),
    (14, PROBES, "text"), (19, PROBES, "extbinary"), (22, PROBES, "extbinary")])
def test_clang_uses_the_sample_profile(trained, version, extra, form):
    flags = clang_flags(version, *extra)
    binary, recording = trained(f"clang-{version}", flags)
    convert(binary, recording, f"--format={form}")
    remarks = rebuild(binary, f"clang-{version}", *flags, "-fprofile-sample-use=out", "-Rpass=pgo-icall-prom|sample",
                      "-Rpass-analysis=sample-profile")
    assert re.search(r"Applied [1-9]\d+ samples from profile", remarks)
    # Only a profile can tell which handler the indirect call reaches.
    assert "Promote indirect call to usual" in remarks
    assert "warning" not in remarks


@pytest.mark.parametrize("extra", [(), FLOW_SENSITIVE, PROBES], ids=["lines", "flow-sensitive", "probes"])
def test_bursts_convert_as_with_llvm_profgen(trained, extra):
    assert similarity_with_profgen(*trained("clang-19", clang_flags(19, *extra))) >= 97
    ours, theirs = read_profile(), read_profile("theirs")
    for name in ["interpret", "usual", "sum"]:
        assert ours[name] == theirs[name]


def test_a_flow_sensitive_profile_is_marked_and_loaded_late(trained):
    need("llvm-profdata-19")
    flags = clang_flags(19, *FLOW_SENSITIVE)
    binary, recording = trained("clang-19", flags)
    convert(binary, recording, "--format=extbinary")
    assert "fs-discriminator" in run("llvm-profdata-19", "show", "--sample", "--show-sec-info-only", "out").stdout
    discriminators = [int(position.partition(".")[2] or 0) for position in read_with_llvm("out")["sum"].body]
    assert max(discriminators) > 255
    remarks = rebuild(binary, "clang-19", *flags, "-fprofile-sample-use=out", "-Rpass-analysis=profile")
    assert re.search(r"Applied \d+ samples from profile \(offset: \d+\.\d{3,}\)", remarks)


def test_the_flag_forces_flow_sensitive_discriminators(trained):
    binary, recording = trained("clang-19", clang_flags(19))
    convert(binary, recording, out="ordinary")
    convert(binary, recording, "--use_fs_discriminator")
    # The vectorised loop's duplication factor now stays in the discriminator, and no longer multiplies the count.
    assert max(read_profile("ordinary")["sum"].body.values()) >= 4 * max(read_profile()["sum"].body.values())


def test_gcc_uses_the_profile(trained):
    binary, recording = trained("gcc", ("-O2", "-g"))
    convert(binary, recording, "--format=gcov")
    convert(binary, recording, out="text")
    said = rebuild(binary, "gcc", "-O2", "-g", "-fauto-profile=out", "-fdump-ipa-afdo-details-blocks=dump")
    assert not said
    dump = Path("dump").read_text()
    counts = {int(count) for count in re.findall(r"count:? (\d+)[^\n]*auto FDO", dump)}
    interpret = read_profile("text")["interpret"]
    # The rare branch of an inlined function, and the call of sum().
    assert {interpret.inlined["10", "mix"].body["3"], interpret.body["14"]} <= counts
    assert re.search(r"Indirect call -> direct call \S+ => usual", dump)


def propeller_flags(version):
    return clang_flags(version, "-fbasic-block-sections=labels" if version < 19 else "-fbasic-block-address-map")


def relink(binary, version):
    said = rebuild(binary, f"clang-{version}", *clang_flags(version), "-fbasic-block-sections=list=out",
                   "-Wl,--symbol-ordering-file=order")
    assert not said  # lld would warn of each symbol in the order that the compiler did not make.
    order = Path("order").read_text().split()
    assert [name for name in text_symbols("rebuilt") if name in order] == order
    return order


@pytest.mark.parametrize("version", [14, 19, 22])
def test_propeller_splits_and_orders(trained, version):
    binary, recording = trained(f"clang-{version}", propeller_flags(version))
    convert(binary, recording, "--format=propeller", "--propeller_symorder=order", "--propeller_call_chain_clustering")
    assert Path("out").read_text().startswith("!" if version == 14 else "v1\n")
    order = relink(binary, version)
    assert "never_runs" not in order
    assert order.index("interpret") < order.index("usual") < order.index("interpret.cold")
    for part, calls_it in [("interpret", False), ("interpret.cold", True)]:
        assert ("<never_runs>" in run("objdump", f"--disassemble={part}", "rebuilt").stdout) == calls_it


def test_propeller_on_top_of_a_sample_profile_with_the_kernels_flags(trained):
    """The mapped build already has cold parts, and its code is generated by the linker."""
    flags = clang_flags(19, *FLOW_SENSITIVE)
    convert(*trained("clang-19", flags), "--format=extbinary", out="afdo")
    flags += (f"-fprofile-sample-use={Path('afdo').absolute()}", "-fsplit-machine-functions", "-flto=thin")
    run("clang-19", SOURCE, *flags, "-Wl,--lto-basic-block-address-map", "-o", "mapped")
    assert "interpret.cold" in text_symbols("mapped")
    hotfield("record", "-b", "-F", "1000", "--", "./mapped", "60000")
    convert("mapped", "perf.data", "--format=propeller", "--propeller_output_module_name", "--propeller_symorder=order")
    assert not rebuild("./mapped", "clang-19", *flags, "-Wl,--lto-basic-block-sections=out",
                       "-Wl,--symbol-ordering-file=order,--no-warn-symbol-ordering")
    order = Path("order").read_text().split()
    assert "interpret.cold" in order and [name for name in text_symbols("rebuilt") if name in order] == order


def test_propeller_modes(trained):
    binary, recording = trained("clang-19", propeller_flags(19))

    def lay_out(*options):
        message = convert(binary, recording, "--format=propeller", "--propeller_symorder=order", *options).stderr
        before, after = map(int, re.search(r"score (\d+) -> (\d+)", message).groups())
        return read_clusters()["interpret"], after - before

    [hot], gain = lay_out()
    assert hot[0] == 0 and gain > 0
    [unmoved], no_gain = lay_out("--propeller_split_only")
    assert sorted(unmoved) == sorted(hot) and unmoved != hot and no_gain == 0
    assert 0 < lay_out("--propeller_chain_split=false")[1]
    [whole], _ = lay_out("--propeller_layout_only")
    assert whole[:len(hot)] == hot and len(whole) > len(hot)
    assert "interpret.cold" not in relink(binary, 19)
    assert lay_out("--propeller_cluster_encoding_version=1", "--propeller_output_module_name")[0] == [hot]
    assert f"!interpret M={SOURCE}\n!!0 " in Path("out").read_text()
    assert "interpret.cold" in relink(binary, 19)
    clusters, _ = lay_out("--propeller_inter_function_ordering", "--propeller_output_module_name")
    assert sorted(sum(clusters, [])) == sorted(hot)
    relink(binary, 19)
    [plain], _ = lay_out("--use_lbr=false")
    assert [block for block in plain if block in hot] == unmoved and len(plain) == len(whole)


def test_the_weighted_graph_conserves_flow(trained):
    convert(*trained("clang-19", propeller_flags(19)), "--format=propeller", "--propeller_verbose_cluster_output")
    graph = Path("out").read_text().split("f interpret\n")[1].split("\nf ")[0]
    rows = [[tuple(map(int, pair.split(":"))) for pair in row.split()] for row in re.findall("#cfg-prof (.*)", graph)]
    counts = dict(row[0] for row in rows)
    largest = max(counts.values())
    assert largest > 100
    for (block, count), *successors in rows:
        arriving = sum(weight for row in rows for target, weight in row[1:] if target == block)
        for flow in [arriving, sum(weight for _, weight in successors)]:
            # A stack's two ends are loose.
            assert abs(flow - count) <= 0.1 * largest


def test_cxx_converts_as_with_llvm_profgen(trained):
    flags = clang_flags(19, "-funique-internal-linkage-names", "-flto=thin")
    assert similarity_with_profgen(*trained("clang++-19", flags, SHAPES)) >= 97
    twins = [name for name in read_profile() if "twin" in name]
    assert len(twins) == 2 and all(re.fullmatch(r"_ZL4twinj\.__uniq\.\d+", name) for name in twins)


def test_propeller_with_exceptions_and_static_functions_of_one_name(trained):
    binary, recording = trained("clang++-19", propeller_flags(19), SHAPES)
    assert "_ZL4twinj, share their name" in convert(binary, recording, "--format=propeller").stderr
    assert "twin" not in Path("out").read_text()
    convert(binary, recording, "--format=propeller", "--propeller_output_module_name", "--propeller_symorder=order",
            "--propeller_inter_function_ordering", "--propeller_call_chain_clustering")
    assert re.findall(r"m (.*)\nf _ZL4twinj", Path("out").read_text()) == [str(source) for source in SHAPES]
    assert not rebuild(binary, "clang++-19", *clang_flags(19), "-fbasic-block-sections=list=out",
                       "-Wl,--symbol-ordering-file=order", sources=SHAPES)
    assert "main.cold" in text_symbols("rebuilt")


def test_real_lbr_converts_as_with_llvm_profgen():
    samples = outside("HOTFIELD_AUTOFDO") / "testdata"
    assert similarity_with_profgen(samples / "test.binary", samples / "test.lbr") >= 97
    assert "of 9232" in convert(samples / "test.binary", samples / "test.lbr").stderr


def test_real_lbr_for_propeller():
    samples = outside("HOTFIELD_AUTOFDO") / "testdata"
    for options in [[], ["--profiled_binary_name=propeller_sample_1.bin.gen"]]:
        done = convert(samples / "propeller_sample_1.bin", samples / "propeller_sample_1.perfdata1",
                       "--format=propeller", *options)
        assert re.search(r"branches: +119424\b", done.stderr)
        assert "main" in read_clusters() and "sample1_func" not in read_clusters()
