"""`record --heap`: every call is counted, and the program behaves as it does without it."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from heap_support import heap, pick, program, record_heap, sites
from recorder_support import LONG, NOBODY, needs_bursts, perf_script, started, subject
from support import HOTFIELD, ROOT, build, hotfield, need, run

WAYS = ("malloc calloc realloc reallocarray memalign aligned_alloc posix valloc "
        "new new_array new_nothrow new_aligned").split()


def library(name):
    found = list(Path("/usr/lib").glob(f"*/{name}"))
    if not found:
        pytest.skip(f"needs {name}: scripts/test --all installs it")
    return found[0]


@pytest.mark.parametrize("allocator, is_linked", [
    (None, False), ("libjemalloc.so.2", False), ("libjemalloc.so.2", True), ("libtcmalloc_minimal.so.4", False),
    ("libmimalloc.so.2", False)])
def test_every_entry_point_over_each_allocator(allocator, is_linked):
    binary = program("family.cc", *(["-Wl,--no-as-needed", library(allocator)] if is_linked else []))
    # Through a shell, so that the allocator is not preloaded into hotfield, which may have a sanitizer.
    preload = ["sh", "-c", 'export LD_PRELOAD="$LD_PRELOAD $ALLOCATOR"; exec "$0"', binary]
    environment = {**os.environ, "ALLOCATOR": str(library(allocator)) if allocator and not is_linked else ""}
    environment |= {"NO_THROW": "1"} if allocator == "libmimalloc.so.2" else {}
    plain = run(*preload, status=7, env=environment)
    assert record_heap(*preload, status=7, env=environment).stdout == plain.stdout
    assert "misaligned: 0" in plain.stdout
    found = sites()
    assert {way: pick(found[f"by_{way}"], "allocations", "allocated_bytes", "never_freed") for way in WAYS} == \
        dict.fromkeys(WAYS, (100, 6400, 0))
    assert pick(found["grow_buffer"], "allocations", "allocated_bytes", "resizes", "never_freed") == (3, 100110, 2, 0)
    assert pick(found["map_table"], "allocations", "allocated_bytes") == (1, 8 << 20)
    # The allocator's own mappings are not objects.
    assert heap()["total"]["allocated_bytes"] < 11 << 20


def test_an_allocator_that_the_user_preloads_stays_behind_the_library():
    done = record_heap("sh", "-c", "echo $LD_PRELOAD",
                       env={**os.environ, "LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert done.stdout.endswith("/libhotfield-heap.so:libm.so.6\n")


def test_threads_fork_exec_and_dlopen():
    done = record_heap(program("lives.c"), "widely", program("plugin.cc", "-shared", "-fPIC"))
    assert (done.stdout, done.stderr) == ("done\ndone\nown operator new: 40\n", "")
    found = sites()
    assert [found[name]["allocations"] for name in ("in_thread", "in_child", "after_exec", "in_plugin")] == \
        [5000, 600, 40, 40]
    # The children use and free their parent's object, which is counted once.
    assert pick(found["make_cell"], "allocations", "never_freed") == (1, 1)
    assert found["make_cell"]["percent"] > 50
    assert re.search(r"make_cell \(lives.c:\d+\) +struct cell \+0x8 \(right\)",
                     hotfield("report", "-s", "alloc,typeoff", "-S", "poke_blindly").stdout)
    assert "heap object, whose site makes struct cell" in hotfield("report", "--explain").stdout
    assert '"heap_object"' in hotfield("annotate", "-s", "poke_blindly", "--code-with-type", "--format=json").stdout


def test_small_stacks_signal_handlers_closed_descriptors_and_forks_among_threads():
    binary = program("lives.c")
    assert record_heap(binary, "narrowly").stdout == run(binary, "narrowly").stdout
    found = sites()
    assert [found[name]["allocations"] for name in ("in_coroutine", "in_handler", "in_busy_thread", "in_child")] == \
        [10, 10, 300_000, 100]


@pytest.mark.parametrize("call", ["prctl", "seccomp"])
def test_a_seccomp_filter_ends_the_following_and_not_the_program(call):
    done = record_heap(program("lives.c"), "sandbox", call)
    assert done.stdout == "done\n" and re.search("allocations of lives were not seen.*seccomp", done.stderr)
    assert sites()["before_filter"]["allocations"] == 30


def test_a_seccomp_filter_that_is_set_unseen_meets_no_call_of_the_librarys():
    assert record_heap(program("lives.c"), "sandbox", "instruction").stdout == "done\n"
    assert [sites()[name]["allocations"] for name in ("before_filter", "in_handler", "in_child")] == [30, 1, 7]


def test_a_bare_clone():
    record_heap(program("lives.c"), "cloned")
    assert sites()["in_child"]["allocations"] == 11


def test_memory_can_be_locked_under_a_limit():
    if run(program("lives.c"), "locked", status=None).stdout != "mlockall: 0\n":
        pytest.skip("needs ulimit -l 8192")
    done = record_heap(program("lives.c"), "locked")
    assert done.stdout == "mlockall: 0\n" and re.search("allocations of lives were not seen.*locks", done.stderr)
    assert sites()["in_long_run"]["allocations"] == 100_000


def test_the_library_asks_nothing_that_an_old_glibc_lacks():
    """These are all in the C library itself in glibc 2.17."""
    symbols = [line.split() for line in run("nm", "-Du", HOTFIELD.parent / "libhotfield-heap.so").stdout.splitlines()]
    assert not [name for _, name in symbols if "@" in name]
    assert {"shmat"} < {name for kind, name in symbols if kind == "U"} <= set(
        "__errno_location __stack_chk_fail __memcpy_chk __memset_chk __getauxval environ getpagesize getpid getppid "
        "getrlimit memcpy memmove memset pthread_self shmat shmdt strlen strncmp strnlen strtoul strtoull".split())


def test_a_32_bit_child_hears_nothing_from_its_loader():
    if not Path("/lib/ld-linux.so.2").exists():
        pytest.skip("needs libc6-i386")
    Path("small.s").write_text(".globl _start\n_start: mov $1, %eax; mov $3, %ebx; int $0x80\n")
    run("gcc", "-m32", "-nostdlib", "-pie", "small.s", "-o", "small")
    assert "ld.so" not in record_heap("sh", "-c", "./small", status=3).stderr


def test_an_allocators_own_entry_points_are_mentioned():
    Path("own.c").write_text("void *mallocx(unsigned long, int); int main(void) { return !mallocx(8, 0); }")
    run("gcc", "own.c", library("libjemalloc.so.2"), "-o", "own")
    assert "calls its allocator by other names" in record_heap("./own").stderr


def test_a_tight_limit_on_address_space_is_left_to_the_program():
    done = record_heap("sh", "-c", f"ulimit -v 200000; exec {program('lives.c')}")
    assert done.stdout == "done\n" and "allocations of lives were not seen" in done.stderr


def test_the_program_outlives_a_killed_recorder():
    assert record_heap(program("lives.c"), "recorder", "kill", status=-9).stdout == "done\n"


def test_what_a_stopped_recorder_misses_is_counted():
    done = record_heap(program("lives.c"), "recorder", "stop")
    dropped = int(re.search(r"(\d+) calls of the allocator were dropped", done.stderr)[1])
    assert done.stdout == "done\n" and f"{dropped} calls" in hotfield("heap").stderr
    # Each object is two calls. A few more came after the recorder was woken.
    assert abs(dropped / 2 + sites()["in_long_run"]["allocations"] - 2_000_000) < 30


def test_the_file_does_not_grow_with_the_allocations():
    record_heap("-F", "10", program("lives.c"), "long")
    assert sites()["in_long_run"]["allocations"] == 2_000_000
    assert os.path.getsize("perf.data") < 100_000


@pytest.mark.parametrize("flags, cause", [("-static", "is linked statically"), ("-fsanitize=address", "a sanitizer")])
def test_a_program_that_cannot_be_followed_is_still_sampled(flags, cause):
    binary = program("split.c", flags)
    done = record_heap(binary, "2")
    assert cause in done.stderr and done.stderr.count("warning") == 1
    assert "visit" in hotfield("report", "-s", "sym").stdout
    assert "could not be followed" in hotfield("heap").stderr
    assert "allocations of split were not seen" in record_heap("sh", "-c", f"{binary} 1 && true").stderr


def test_a_script_may_start_a_program_of_musl():
    binary = build("heap/split.c", compiler="musl-gcc")
    assert "uses musl" in record_heap(binary, "1").stderr
    done = record_heap("sh", "-c", f"{binary} 1 && echo ended")
    assert done.stdout.endswith("ended\n") and "allocations of split were not seen" in done.stderr


def test_a_set_user_id_program():
    if os.geteuid() != 0:
        pytest.skip("needs root, to give a file away")
    shutil.copy(program("lives.c"), "lives")
    os.chown("lives", NOBODY, NOBODY)
    os.chmod("lives", 0o4755)
    done = record_heap("./lives")
    assert done.stdout == "done\n" and "is set-user-ID" in done.stderr


def test_an_allocator_in_the_binary():
    Path("own.c").write_text("""#include <stddef.h>
        static char pool[1 << 20], *top = pool;
        void *malloc(size_t size) { return (top += (size + 15) & -16) - ((size + 15) & -16); }
        void free(void *object) {}
        int main(void) { return 3; }""")
    run("gcc", "own.c", "-o", "own")
    assert "own has a malloc of its own" in record_heap("./own", status=3).stderr


def test_a_running_process():
    with started(subject(), "spin", LONG) as process:
        done = record_heap("-p", process.pid, "--", "sleep", "0.1")
    assert "already running cannot be seen" in done.stderr
    assert "record --heap -- COMMAND" in hotfield("heap", status=1).stderr


def test_another_clock_is_refused():
    assert "use -k mono" in record_heap("-k", "realtime", "true", status=1).stderr


@pytest.mark.parametrize("options", [
    (), ("-g",), ("--call-graph", "dwarf,65528"), ("--call-graph", "none"), ("-z",), ("-D", "1"),
    ("-e", "cpu-clock,task-clock", "-d"), pytest.param(("-b",), marks=needs_bursts)], ids=" ".join)
def test_with_other_options_and_read_by_perf(options):
    record_heap(*options, program("split.c"), "3")
    event = ["-e", "cpu-clock:u"] if options == ("-b",) else []
    assert pick(sites(*event)["make_busy"], "allocations", "type") == (3 * 3 * 512, "struct session")
    rows = hotfield("report", "-s", "alloc", "--no-children", "-g", "none").stdout
    assert "make_busy (split.c:" in rows
    assert "visit" in perf_script("ip,sym")


def test_an_installed_copy_finds_its_library(tmp_path):
    need("cmake")
    prefix = tmp_path / "with space"
    run("cmake", "--install", HOTFIELD.parent, "--prefix", prefix, cwd=ROOT, stdin=subprocess.DEVNULL)
    run(prefix / "bin/hotfield", "record", "--heap", "-N", program("lives.c"))
    assert sites()["after_exec"]["allocations"] == 20
    next(prefix.rglob("hotfield/libhotfield-heap.so")).unlink()
    assert "install it with the program" in run(prefix / "bin/hotfield", "record", "--heap", "true", status=1).stderr
