"""Evidence beyond a function's own variables: the source, other libraries, and when a guess is not made."""
import os
import platform

import pytest
from patterns import answers
from reports import report
from support import hotfield, need, run
from test_patterns import sample_everything

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the tests sample x86-64 code")


def compiled(folder, name, text, *flags, compiler=None):
    compiler = compiler or ("g++" if name.endswith(".cc") else "gcc")
    need(compiler)
    source = folder / name
    source.write_text(text)
    library = folder / f"lib{source.stem}.so"
    run(compiler, "-O2", "-g", "-fPIC", "-shared", source, *flags, "-o", library, cwd=folder)
    return library


def named(binary, function, *libraries):
    fields, scalars = answers(sample_everything(binary, {function}, binary.with_name("perf.data"), libraries))
    return (fields[function] | scalars[function]) - {"(no memory access)", "(stack operation)", "(global offset table)"}


HEADER = """#include "macros.h"
struct header { long length, capacity; };
struct item { long key, weight, value; };
long size(struct item *items) { return LENGTH(items); }
"""


@pytest.fixture
def with_header(tmp_path):
    (tmp_path / "macros.h").write_text("#define HEAD(type, p) \\\n ((struct type *)(p) - 1) /* before it */\n"
                                       "#define LENGTH(p) HEAD(head##er, p)->length\n")
    return compiled(tmp_path, "array.c", HEADER)


def test_macros_of_a_header_are_expanded_and_the_explanation_names_the_source(with_header):
    assert named(with_header, "size") == {"header.length"}
    text = hotfield("annotate", "-i", with_header.with_name("perf.data"), "--code-with-type", "--explain").stdout
    assert "its source line names a member of struct header" in text


@pytest.mark.parametrize("changed", ["array.c", "macros.h"])
def test_a_source_that_changed_after_the_build_is_not_read(with_header, changed):
    later = with_header.stat().st_mtime + 5
    os.utime(with_header.with_name(changed), (later, later))
    assert named(with_header, "size") == {"(unknown)"}


def test_without_the_source_a_header_is_not_taken_for_an_element(with_header):
    with_header.with_name("array.c").unlink()
    assert named(with_header, "size") == {"(unknown)"}


def test_an_older_source_that_names_another_offset_is_not_believed(with_header):
    macros = with_header.with_name("macros.h")
    macros.write_text(macros.read_text().replace("length", "capacity"))
    os.utime(macros, (1, 1))
    assert named(with_header, "size") == {"(unknown)"}


def test_a_byte_offset_needs_no_source(tmp_path):
    library = compiled(tmp_path, "arena.c", "struct node { long key, pad[15], next; };\n"
                       "long step(struct node *base, long at) { return ((struct node *)((char *)base + at))->next; }")
    (tmp_path / "arena.c").unlink()
    assert named(library, "step") == {"node.next"}


def test_that_one_record_with_a_common_header_fits_is_not_enough(tmp_path):
    kinds = "".join(f"struct kind{n} {{ struct object head; char flag; }} one{n};\n" for n in range(4))
    library = compiled(tmp_path, "objects.c", "struct object { long count; };\n" + kinds +
                       "struct table { struct object head; long size, version; } table;\n"
                       "long hash(struct object *text) { return ((long *)text)[2]; }")
    assert named(library, "hash") == {"(unknown)"}


def test_a_link_is_named_by_the_fields_that_it_walks(tmp_path):
    library = compiled(tmp_path, "chain.c", """struct entry { long key; struct entry *next; };
        struct table { struct entry **buckets; };
        int wanted(struct entry *);
        void cut(struct table *table, long hash) {
            struct entry **link = &table->buckets[hash];
            while (*link && !wanted(*link))
                link = &(*link)->next;
            *link = 0;
        }""")
    assert "table.buckets[]|entry.next" in named(library, "cut")


def test_a_unions_pointer_is_the_one_that_the_source_names_or_else_the_union(tmp_path):
    library = compiled(tmp_path, "value.c", "struct value { int kind; union { char *name, *text; } as; };\n"
                       "int first(struct value *value) { return value->as.text[0]; }")
    assert named(library, "first") == {"value.as.text", "value.as.text[]"}
    (tmp_path / "value.c").unlink()
    assert named(library, "first") == {"value.as", "value.as[]"}


def test_a_union_without_a_name_lists_its_members_without_the_source(tmp_path):
    library = compiled(tmp_path, "token.c", "struct token { int kind; union { long first, second; }; };\n"
                       "long value(struct token *token) { return token->second; }")
    (tmp_path / "token.c").unlink()
    assert named(library, "value") == {"token.first|second"}


def test_a_pointer_with_two_sources_lists_them(tmp_path):
    library = compiled(tmp_path, "either.c", """struct job { void *input; }; struct queue { long size; void *spare; };
        void note(void);
        void first(struct job *job, struct queue *queue) {
            for (char *bytes = job ? job->input : queue->spare; *bytes; bytes++)
                note();
        }""")
    assert "job.input[]|queue.spare[]" in named(library, "first")


def test_a_pointer_that_waits_in_a_local_array_keeps_its_name(tmp_path):
    library = compiled(tmp_path, "marks.c", """struct path { char *text; };
        void squeeze(struct path *path, const char *from) {
            char *marks[60], *to = path->text;
            for (int count = 0; *from; *to++ = *from++) {
                if (*from == '/')
                    marks[count++] = to;
                else if (*from == '.' && count > 0)
                    to = marks[--count];
            }
        }""")
    assert "path.text[]" in named(library, "squeeze") and "to[]" not in named(library, "squeeze")


def test_a_choice_without_a_branch_lists_its_fields(tmp_path):
    library = compiled(tmp_path, "tree.c", """struct node { long key; struct node *left, *right; long value; };
        struct node *step(struct node *node, long key) { return (&node->left)[key > node->key]; }""")
    assert named(library, "step") == {"node.key", "node.left|right"}


def test_an_accessor_that_left_no_instruction_of_its_own(tmp_path):
    library = compiled(tmp_path, "text.c", """struct header { long length, capacity; };
static inline long length(const char *text) { return ((const struct header *)text - 1)->length; }
long longer(const char *text, long more) { return more + length(text); }""", compiler="clang-19")
    assert named(library, "longer") == {"header.length"}


def test_a_map_is_a_member_though_it_starts_with_no_data(tmp_path):
    library = compiled(tmp_path, "index.cc", """#include <map>
        struct Index { long version; std::map<int, int> by_id; };
        extern "C" long sum(Index &index) { long s = 0; for (auto &row : index.by_id) s += row.second; return s; }""")
    assert "Index.by_id._M_t._M_impl._M_header._M_left" in named(library, "sum")


def test_clearing_a_local_from_its_padding_on(tmp_path):
    library = compiled(tmp_path, "token.c", """struct token { int kind; long words[40]; };
        void take(struct token *);
        void make(void) { struct token token; __builtin_memset(&token, 0, sizeof token); token.kind = 3; take(&token); }
        """)
    assert "(unknown)" not in named(library, "make")


def test_an_object_that_is_constructed_in_a_pools_bytes(tmp_path):
    library = compiled(tmp_path, "pool.cc", """#include <new>
        struct Job { long id; int state; char tag; long cost; Job(long n) : id(n), state(7), cost(n * n) {} };
        union Slot { Slot *next; char bytes[sizeof(Job)]; };
        extern "C" void make(Slot **free, long n) { Slot *slot = *free; *free = slot->next; new (slot) Job(n); }""")
    found = named(library, "make")
    assert {"Job.id", "Job.state", "Job.cost"} <= found and not any("bytes" in name for name in found)


def test_pointers_of_one_name_in_two_functions_are_two_rows(tmp_path):
    library = compiled(tmp_path, "peek.c", "long text(char *p) { return *p; }\nlong price(long *p) { return *p; }")
    recording = sample_everything(library, {"text", "price"}, tmp_path / "perf.data")
    rows = report(recording, "type")["events"][0]["rows"]
    assert [row["samples"] for row in rows if row["type"] == "p[]"] == [1, 1]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_class_and_a_global_that_only_a_library_defines(tmp_path, compiler):
    shared = "struct Shape { Shape(); virtual ~Shape(); long area; }; struct Totals { long a, b; };\n"
    library = compiled(tmp_path, "shape.cc", shared + "Shape::Shape() {} Shape::~Shape() {} Totals totals;",
                       compiler=compiler)
    user = compiled(tmp_path, "user.cc", shared + 'extern Totals totals;\n'
                    'extern "C" long area(Shape *shape) { return shape->area + totals.b; }',
                    "-L.", "-Wl,--no-as-needed", "-lshape", compiler=compiler)
    assert named(user, "area", library) == {"Shape.area", "Totals.b"}
    assert "Shape.area" not in named(user, "area")


def test_a_thread_local_behind_a_descriptor(tmp_path):
    library = compiled(tmp_path, "tally.c", "__thread struct tally { long first, calls; } mine;\n"
                       'void bump(long n) { while (n--) { mine.calls++; __asm__ volatile("" ::: "memory"); } }',
                       "-mtls-dialect=gnu2")
    assert "tally.calls" in named(library, "bump")


def test_a_system_call_is_not_computation(tmp_path):
    library = compiled(tmp_path, "ask.c", 'void ask(void) { __asm__ volatile("syscall"); }')
    assert named(library, "ask") == {"(system call)"}


def test_a_constant_table_that_gcc_gives_no_place_is_named_by_its_symbol(tmp_path):
    library = compiled(tmp_path, "table.cc", "namespace { static const char classes[256] = {3, 1, 4}; }\n"
                       'extern "C" int classify(unsigned char c) { return classes[c]; }')
    assert [name.split("::")[-1] for name in named(library, "classify")] == ["classes[]"]


def test_the_virtual_bases_of_a_variable_have_their_places(tmp_path):
    library = compiled(tmp_path, "diamond.cc", """struct Top { long count; int mark; };
        struct Wide { long low, high; };
        struct Left : virtual Top { int left; };
        struct Right : virtual Top, virtual Wide { char right; };
        struct Bottom : Left, Right { char own; } bottom;
        extern "C" long sum() { return bottom.mark + bottom.high + bottom.own; }""")
    assert named(library, "sum") == {"Top.mark", "Wide.high", "Bottom.own"}
