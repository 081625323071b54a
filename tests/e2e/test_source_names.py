"""The names of C++ and Rust functions, types and fields, as compilers really write them."""
import json
import re
import shutil
from pathlib import Path

from binary_support import instructions, record_at, report, save
from perf_file import Recording, symbols
from support import hotfield, need, run


def compile_cxx(source, compiler="clang++-19", *flags):
    need(compiler)
    Path("code.cc").write_text(source)
    run(compiler, "-std=c++20", "-O1", "-g", "-shared", "-fPIC", *flags, "code.cc", "-o", "code.so")
    return Path("code.so").resolve()


def test_constraints_are_left_out_of_names():
    binary = compile_cxx("""
        namespace ns { template <class T> struct Box {}; template <class T, class U> concept Fits = true; }
        template <ns::Fits<ns::Box<char>> T, class U> int pair(T, U) { return 1; }
        template <class T> requires requires(T t) { t + 1; } int sum(T) { return 2; }
        template <auto N> int constant() { return N; }
        template int pair(ns::Box<int>, ns::Box<ns::Box<int>> *);
        template int sum(long);
        template int constant<3L>();""")
    record_at(binary, [address for name, address in symbols(binary).items() if name.startswith("_Z")])
    assert report("sym")[0] == {"pair<ns::Box<int>, ns::Box<ns::Box<int> >*>", "sum<long>", "constant<3l>"}


def test_simple_template_names_are_spelled_in_full():
    source = """
        template <class T, unsigned N, bool B, class... Rest> struct Link { struct Inner { long count; }; T value; };
        namespace ns { template <class T> struct Box { T item; }; }
        extern "C" long get(Link<long, 2, true> *a, Link<const char *, 3, false, ns::Box<int>>::Inner *b) {
            return a->value + b->count;
        }"""
    rows = []
    for flags in ((), ("-gsimple-template-names",)):
        binary = compile_cxx(source, "clang++-19", *flags)
        record_at(binary, instructions(binary, "get"))
        rows.append(report("type")[0])
    assert "struct Link<long, 2U, true>" in rows[0] and rows[1] == rows[0]


def compile_rust(source, debug_info):
    need("rustc")
    start = "#![no_std]\n#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }\n"
    Path("code.rs").write_text(start + source)
    run("rustc", "-O", "-Awarnings", "-Cpanic=abort", f"-Cdebuginfo={debug_info}", "--crate-type=cdylib", "code.rs",
        "-o", "code.so")
    binary = Path("code.so").resolve()
    record_at(binary, instructions(binary, "get"))


def test_the_discriminant_of_an_enum_with_many_variants():
    variants = "".join(f"V{number}(u32, u64), " for number in range(300))
    get = "#[no_mangle] pub fn get(op: &Op) -> bool { matches!(op, Op::V7(..)) }"
    compile_rust(f"pub enum Op {{ {variants} }} {get}", 2)
    assert "struct code::Op +0 ((discriminant))" in report("typeoff")[0]


def test_line_tables_alone_get_their_cure():
    compile_rust("#[no_mangle] pub fn get(at: &&&&u64) -> u64 { ****at }", "line-tables-only")
    notices = report("type")[1]
    assert "debug = true" in notices and "leaves out this function" in notices


def test_overloads_are_told_apart():
    binary = compile_cxx("void work(int) {} void work(long) {} void alone(int) {}", "g++")
    record_at(binary, [symbols(binary)[name] for name in ("_Z4worki", "_Z4workl", "_Z5alonei")])
    assert report("sym")[0] == {"work(int)", "work(long)", "alone"}
    assert report("sym", "--symbols", "work")[0] == {"work(int)", "work(long)"}
    for command in (("diff", "-s", "sym", "perf.data", "perf.data"), ("export", "--format=folded")):
        assert {"work(int)", "work(long)"} <= set(re.findall(r"work\(\w+\)", hotfield(*command).stdout))


def test_overloads_with_constraints_are_told_apart():
    binary = compile_cxx("""
        template <class T> concept Any = true;
        template <Any T> void work(T, int) {}
        template <Any T> requires (sizeof(T) > 0) void work(T, long) {}
        template void work(char, int);
        template void work(char, long);""")
    record_at(binary, [address for name, address in symbols(binary).items() if name.startswith("_Z")])
    assert report("sym")[0] == {"work<char>(char, int)", "work<char>(char, long)"}


def test_diff_matches_an_overload_whose_siblings_ran_on_one_side():
    def rows(old, new):
        [event] = json.loads(hotfield("diff", "-s", "sym", "--format=json", old, new).stdout)["events"]
        return {row["symbol"]: (row["old_samples"], row["new_samples"]) for row in event["rows"]}
    binary = compile_cxx("void work(int) {} void work(long) {}", "g++")
    record_at(binary, [symbols(binary)["_Z4worki"]])
    shutil.move("perf.data", "one.data")
    record_at(binary, [symbols(binary)[name] for name in ("_Z4worki", "_Z4workl")])
    assert rows("one.data", "perf.data") == {"work(int)": (1, 1), "work(long)": (0, 1)}
    assert rows("perf.data", "one.data") == {"work(int)": (1, 1), "work(long)": (1, 0)}
    Path("saved.json").write_text(hotfield("report", "-s", "sym", "--format=json").stdout)
    assert rows("saved.json", "perf.data") == {"work": (2, 2)}


def test_a_simple_template_name_is_found_in_another_library():
    Path("link.h").write_text("template <class T> struct Link { virtual ~Link(); T before, value; };\n"
                              "extern template struct Link<long>;\n")
    library = compile_cxx("""#include "link.h"
        template <class T> Link<T>::~Link() {}
        template struct Link<long>;
        template struct Link<char>;""", "clang++-19", "-gsimple-template-names").rename("liblink.so").resolve()
    user = compile_cxx('#include "link.h"\nextern "C" long get(Link<long> *link) { return link->value; }',
                       "clang++-19", "-gsimple-template-names", "-Wl,--no-as-needed", library)
    recording = Recording()
    recording.load(library, base=0x7000_0000_0000)
    recording.sample(recording.load(user).bias + instructions(user, "get")[1])
    save(recording)
    assert report("typeoff")[0] == {"struct Link<long> +0x10 (value)"}
