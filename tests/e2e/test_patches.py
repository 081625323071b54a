"""hotfield advise --emit=patch: the patched program does what it did, or there is no patch and a warning says where."""
import os
import re
from pathlib import Path

import pytest
from advice_support import Run, accesses
from support import BUILT, need, run

HEADER = "typedef struct job {\n\tlong first;\n\tchar text[100];\n\tlong last;\n} job_t;\n"
VISIT = ('#include "job.h"\n#include <stdio.h>\n#ifdef __cplusplus\nextern "C"\n#endif\n'
         "long visit_job(struct job *job) { return job->first + job->last; }\n")
SHOW = '#define SHOW(it) printf("%ld %s %ld\\n", (it).first, (it).text, (it).last)\n'


class Project:
    def __init__(self, compiler, files, *flags):
        need(compiler, "patch")
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        self.command = [compiler, "-g", *flags, *(name for name in files if not name.endswith(".h")), "-o", "program"]
        self.output = self.built_and_run()
        self.made = Run(Path("program").absolute())
        for function in accesses(self.made.binary):
            if function.startswith("visit_"):
                self.made.sample(function)

    def built_and_run(self):
        run(*self.command)
        return run("./program").stdout

    def patch_and_compare(self):
        patch = self.made.advise("--emit=patch", text=False)
        assert patch.stdout, patch.stderr
        run("patch", "-p1", "--binary", "--fuzz=0", input=patch.stdout, text=False)
        assert self.built_and_run() == self.output != ""


def job_project(compiler, code, header=HEADER):
    suffix, standard = ("cc", "c++20") if "++" in compiler else ("c", "gnu11")
    return Project(compiler, {"include/job.h": header, "include/all.h": '#include "job.h"\n',
                              f"src/visit.{suffix}": VISIT,
                              f"src/my main.{suffix}": f"#include <all.h>\n#include <stdio.h>\n{SHOW}{code}"},
                   "-O2", "-Iinclude", f"-std={standard}", "-Wreorder" if "++" in compiler else "-Wall", "-Werror")


def order_of(advice):
    return [member["name"] for member in advice["members"]]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_positional_initialisers_in_c_get_names(line_end):
    code = """#define DEFAULT_JOB {9, "macro", 10}
        typedef job_t task;
        #define JOB struct job
        static const JOB one = {1, "one", 2}, *none, two = {.first = 3, "two", 4}, zero = {0};
        task table[][2] = {{{5, "a", 6}, [1] = {7, {'b'},
            8,}}};
        int main(void) { job_t made = DEFAULT_JOB; SHOW(one); SHOW(two); SHOW(zero); SHOW(table[0][0]);
            SHOW(table[0][1]); SHOW(made); made = (task){11, "literal"}; SHOW(made); return !!none; }"""
    project = job_project("gcc", code.replace("\n", line_end), HEADER.replace("\n", line_end))
    Path("src/other.c").write_text('struct job { int a, b; } unrelated = {1, 2};\n')
    advice = project.made.advice()["job"]
    assert re.search(r"my main.c:\d+ has an initialiser .* 5 more", advice["warnings"][0])
    assert all("main.c:" in getattr(project.made.advise(option), stream)
               for option, stream in [("--format=csv", "stdout"), ("--format=text", "stdout"), ("--emit=c", "stderr")])
    project.patch_and_compare()
    assert "{1, 2}" in Path("src/other.c").read_text()
    assert Path("include/job.h").read_bytes().count(line_end.encode()) == HEADER.count("\n")


def test_initialisers_in_cxx_are_put_in_the_new_order():
    project = job_project("g++", """job made() { return {1, "returned", 2}; }
        job named{.first = 3, .text = "named", .last = 4}, table[] = {{5, "short"}};
        int main() { SHOW(made()); SHOW(named); SHOW(table[0]); auto *it = new job{6, "new", 7}; SHOW(*it); }""")
    project.patch_and_compare()


@pytest.mark.parametrize("compiler, code", [
    ("gcc", 'struct outer { int id; job_t job; } it = {.job = {1, "a", 2}};'),
    ("gcc", '#define TWO 1, "a"\njob_t it = {TWO, 2};'),
    ("gcc", 'job_t it = {1,\n#ifdef A\n"a",\n#else\n"b",\n#endif\n2};'),
    ("gcc", "#include <stddef.h>\nsize_t size = offsetof(struct job, text);"),
    ("gcc", 'job_t one;\n__typeof__(one) it = {1, "a", 2};'),
    ("gcc", '#define MAKE(type, name, ...) type name = {__VA_ARGS__}\nMAKE(job_t, it, 1, "a", 2);'),
    ("g++", 'struct holder { job own; holder() : own{1, "a", 2} {} };'),
    ("g++", 'template <class T> T make() { return T{1, "a", 2}; }\njob it = make<job>();'),
    ("g++", "job all[] = {1, \"a\", 2};"),
    ("g++", 'void take(job) {}\nvoid give() { take({1, "a", 2}); }'),
    ("g++", "long f(job it) { auto &[a, b, c] = it; return a + c; }")])
def test_what_cannot_be_rewritten_is_named_and_gets_no_patch(compiler, code):
    made = job_project(compiler, code + "\nint main(void) {}\n").made
    advice = made.advice()["job"]
    assert advice["advice"] == "reorder" and not advice["edits"] and "my main.c" in advice["no_edits_because"]
    assert advice["no_edits_because"] in advice["warnings"]


def test_a_list_is_found_in_a_file_that_never_names_the_type():
    made = job_project("g++", 'int main() { take({1, "a", 2}); }\n', HEADER + "inline void take(const job &) {}\n").made
    assert "main.cc" in made.advice()["job"]["no_edits_because"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_members_that_do_something_keep_their_order(compiler):
    header = """#include <stdio.h>
        struct Noisy { long value = 0; char room[70]; ~Noisy() { printf("%ld\\n", value); } };
        struct Counted { static inline int made; int id; Counted() { id = ++made; } };
        struct Holder { Counted counted[20]; };
        struct Point { Point() {} Point(int at) : x(at) {} int x, y[20]; };
        struct job {
            job();
            job(int) : first(1), point(2), last(3) {}
            long first;
            Noisy noisy;
            Holder holder;
            Point point;
            long base, limit;
            char text[100];
            Counted counted;
            long last;
        };\n"""
    code = """job::job() : first(1), base(5), limit(base + 1),
            text{"x"}, last(limit + 1) {}
        extern "C" long visit_counted(job *it) { return it->first + it->counted.id; }
        int main() { job it; SHOW(it); printf("%d %d\\n", it.holder.counted[0].id, it.counted.id); }"""
    project = job_project(compiler, code, header)
    advice = project.made.advice()["job"]
    order = order_of(advice)
    assert [name for name in order if name in ("noisy", "holder", "counted")] == ["noisy", "holder", "counted"]
    assert order.index("base") < order.index("limit") < order.index("last")
    assert order.index("counted") < order.index("point")
    assert "main.cc:4 has a constructor" in advice["warnings"][0]
    project.patch_and_compare()


RUST = """pub struct Loud(u8);
impl Drop for Loud { fn drop(&mut self) { println!("{}", self.0) } }
const TEXT: &str = r#"struct Account { "#;
/// Stays above.
#[derive(DERIVED)]
pub struct Account<'a> {
    pub(crate) balance: [u64; 2], // Cents.
    one: Option<Loud>,
    #[allow(dead_code)]
    limits: [u64; 16],
    two: Option<Loud>,
    name: &'a str,
    pub count: u32
}
#[no_mangle] #[inline(never)] pub fn visit_account(it: &Account) -> u64 { it.balance[0] + it.count as u64 }
#[no_mangle] #[inline(never)] pub fn visit_tuple(it: &Pair) -> u64 { it.0[0] + it.2 as u64 }
pub struct Pair([u64; 2], [u64; 16], u32);
fn main() {
    let it = Account { balance: [1, 2], one: Some(Loud(1)), two: Some(Loud(2)), limits: [0; 16], name: "", count: 4 };
    println!("{} {}", visit_account(std::hint::black_box(&it)), TEXT);
    println!("{}", visit_tuple(std::hint::black_box(&Pair([1; 2], [2; 16], 3))));
}
"""


def test_rust_gets_its_own_declaration_and_a_tuple_stays():
    project = Project("rustc", {"main.rs": RUST.replace("DERIVED", "Default")}, "-O", "-Awarnings")
    advice = project.made.advice()
    assert advice["Pair"]["advice"] == "leave" and "tuple" in advice["Pair"]["summary"]
    declaration = project.made.advise("--data-type=Account", "--emit=rust").stdout
    assert declaration.startswith("#[derive(Default)]\n#[repr(C)]\npub struct Account<'a> {\n")
    assert "    pub count: u32,\n" in declaration and "[u64; 2], // Cents.\n" in declaration
    assert "    #[allow(dead_code)]\n    limits" in declaration
    assert declaration.index("one:") < declaration.index("two:")
    Path("main.rs").write_text(RUST.replace("DERIVED", "PartialOrd"))
    assert "compare" in project.made.advice()["Account"]["no_edits_because"]
    Path("main.rs").write_text(RUST.replace("DERIVED", "Default"))
    project.patch_and_compare()


def test_a_source_outside_the_current_folder_is_left_out():
    made = job_project("gcc", "int main(void) {}\n").made
    os.chdir("src")
    emitted = made.advise("--emit=patch")
    assert emitted.stdout == "" and "outside the current folder" in emitted.stderr


GO = """package main

// Stays above.
type Session struct {
\tID, Cold int64 `json:"id"`
\tName     [100]byte // Stays with Name.
\tHits     int64
}

//go:noinline
func visit(it *Session) int64 { return it.ID + it.Hits }

func made() Session { return Session{1, 2, [100]byte{}, 3} }

func main() {
\tall := []*Session{{4, 5, [100]byte{}, 6}, {Hits: 7}}
\tone := made()
\tprintln(visit(&one), visit(all[0]), visit(all[1]), one.Cold)
}
"""


def test_go_gets_its_own_declaration_and_keyed_literals():
    need("go", "patch")
    environment = {**os.environ, "GOCACHE": str(BUILT / "go"), "CGO_ENABLED": "0"}
    Path("main.go").write_text(GO)
    run("go", "build", "-o", "program", "main.go", env=environment)
    made = Run(Path("program").absolute())
    listing = run("objdump", "--disassemble=main.visit", made.binary).stdout
    made.recording.sample(made.loaded.bias + int(re.search(r"(\w+):.*\(%rax\)", listing)[1], 16), 100, exact=True)
    declaration = made.advise("--emit=go").stdout
    assert declaration.startswith("type Session struct {\n") and '\tCold int64 `json:"id"`\n' in declaration
    assert declaration.index("Hits") < declaration.index("[100]byte // Stays with Name.")
    run("patch", "-p1", input=made.advise("--emit=patch").stdout)
    assert "Session{ID: 1, Cold: 2," in Path("main.go").read_text()
    assert run("go", "run", "main.go", env=environment).stderr == run("./program").stderr == "4 10 7 2\n"
