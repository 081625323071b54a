"""Each way of reaching a field gets that field, and no other, whatever the compiler made of it."""
import platform
import re

import pytest
from patterns import cases_in, faults_in
from perf_file import HARDWARE, Event, Recording
from support import PROGRAMS, build, hotfield, need, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the patterns hold x86-64 assembly")

LLD = "-fuse-ld=lld"
BUILDS = [
    *[("pointers.c", "gcc", flags) for flags in ("-O0", "-O2", "-O3 -fno-pie -no-pie", "-O2 -fPIC -shared")],
    *[("pointers.c", "clang-19", f"{flags} {LLD}") for flags in ("-O0", "-O2", "-O3 -fPIC -shared")],
    ("pointers.c", "gcc", "-O2 -fdebug-types-section"),
    ("classes.cc", "g++", "-O2"),
    ("classes.cc", "clang++-19", f"-O2 {LLD}"),
    ("casts.c", "gcc", "-O2"),
    ("casts.c", "clang-19", f"-O2 {LLD}"),
    ("objects.cc", "g++", "-O2"),
    ("objects.cc", "clang++-19", f"-O2 {LLD}"),
    ("owners.rs", "rustc", "-O"),
]


def instructions(binary, functions):
    listing = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    for name, body in re.findall(r"^[0-9a-f]+ <(\w+)(?:\.cold)?>:\n((?: .*\n)*)", listing, re.M):
        if name in functions:
            yield from (int(address, 16) for address in re.findall(r"^ +([0-9a-f]+):\t", body, re.M))


def sample_everything(binary, functions, path, libraries=()):
    recording = Recording(Event("cycles:pp", HARDWARE, precise=2))
    program = recording.load(binary)
    for number, library in enumerate(libraries, 1):
        recording.load(library, base=program.bias + (number << 32))
    for address in instructions(binary, functions):
        recording.sample(program.bias + address, exact=True)
    recording.write(path)
    return path


@pytest.mark.parametrize("source, compiler, flags", BUILDS)
def test_every_pattern_gets_its_fields(source, compiler, flags, tmp_path):
    cases = cases_in(PROGRAMS / "patterns" / source)
    binary = build(f"patterns/{source}", compiler=compiler, flags=("-g", *flags.split()))
    binary.touch()  # A cached build may be older than its unchanged source, which would then not be read.
    faults = faults_in(cases, sample_everything(binary, cases, tmp_path / "perf.data"))
    assert not faults, faults


@pytest.fixture(scope="module")
def pointers():
    return build("patterns/pointers.c", flags=("-g", "-O2"))


def explanation(binary, function, tmp_path):
    recording = sample_everything(binary, {function}, tmp_path / "perf.data")
    return hotfield("annotate", "-i", recording, "-s", function, "--code-with-type", "--explain").stdout


def test_an_explanation_goes_from_the_variable_through_each_load(pointers, tmp_path):
    steps = ["parameter 'cell' (const struct cell *) of union_as_pointer is in rdi", "the address is struct cell +0x8",
             "loads a pointer to struct job", "so it is struct job +0x20 (state)"]
    assert re.search(".*".join(map(re.escape, steps)), explanation(pointers, "union_as_pointer", tmp_path), re.S)


def test_coverage_counts_explicit_accesses_and_says_why_some_have_no_type(tmp_path):
    source = tmp_path / "three.c"
    source.write_text("struct pair { long a, b; };\n"
                      "long typed(struct pair *pair) { return pair->b; }\n"
                      "long scalar(long *word) { return *word; }\n"
                      "long untyped(void *any) { return *(long *)any; }\n")
    library = build(source, flags=("-g", "-O2", "-shared", "-nostdlib"))
    text = hotfield("coverage", "--list", "--check", library).stdout
    assert text.endswith("typed 66.7% of 3 accesses\n")
    assert re.search(r"^0x[0-9a-f]+  untyped  void_pointer$", text, re.M)
    assert re.search(r"1 +33.3% +the pointer is void \*", text)
    assert re.search(r"3 +\(stack operation\)", text)
    assert re.search(r"2 +100.0% +recovered", text)


def test_coverage_is_the_same_for_any_number_of_threads(pointers):
    assert len({hotfield("coverage", "--list", "--check", "-j", jobs, pointers).stdout for jobs in (1, 4)}) == 1


def test_coverage_of_a_binary_without_debug_information_says_what_to_do():
    binary = build("patterns/pointers.c", flags=("-O2",))
    error = hotfield("coverage", binary, status=1).stderr
    assert binary.name in error and "-g" in error


@pytest.mark.parametrize("more", ["", "long inlined(struct bank *bank) { return balance(bank, 1); }"])
def test_a_member_that_clang_passes_in_place_of_its_struct(more, tmp_path):
    need("clang-19")
    source, binary = tmp_path / "bank.c", tmp_path / "bank.so"
    source.write_text("""
        struct account { long number, balance; };
        struct bank { long opened, closed; struct account *accounts; };
        static long balance(const struct bank *bank, long i) { return bank->accounts[i].balance; }
        long ask(struct bank *bank, long i) { [[clang::noinline]] return balance(bank, i) + 1; }""" + more)
    run("clang-19", "-std=c23", "-g", "-O3", "-shared", "-fPIC", source, "-o", binary)
    source.unlink()
    cases = {"ask": (["bank.accounts"], []), "balance": (["account.balance"], [])}
    faults = faults_in(cases, sample_everything(binary, cases, tmp_path / "perf.data"))
    assert not faults, faults
