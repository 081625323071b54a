"""The Children column, call trees and `hotfield script`, from recordings whose every chain is given."""
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from perf_file import BRANCH_CALL_STACK, KERNEL, KERNEL_MODE, USER, USER_DEFERRED, Event, Recording
from stack_support import ends_of, names, parse_stacks, record_faults, stacks_of
from support import build, hotfield, need, outside, run

KERNEL_TEXT = 0xffffffff81000000
# 100 samples: innermost first.
SAMPLED = {
    "touch inner outer main": 50,
    "touch inner recurse recurse recurse main": 20,
    "recurse recurse main": 9,
    "outer main": 20,
    "finish main": 1,
}


@pytest.fixture
def recording():
    return Recording()


@pytest.fixture
def program(recording):
    flags = ("-O0", "-g", "-pthread")
    return recording.load(build("stacks/chains.c", flags=flags), comm="chains")


def chain(program, functions):
    """Addresses past each function's prologue, and in no inlined code."""
    return [program.address(name) + 4 for name in functions.split()]


@pytest.fixture
def report(recording, program):
    for functions, count in SAMPLED.items():
        addresses = chain(program, functions)
        recording.sample(addresses[0], count=count, callchain=[USER, *addresses])
    recording.write(Path("perf.data"))

    def lines(*options):
        text = hotfield("report", "-q", "--no-inline", *options).stdout
        return [line.rstrip() for line in text.strip("\n").splitlines()]
    return lines


def test_children_count_recursion_once_and_callers_win_ties(report):
    assert [line.split() for line in report("-s", "sym", "-g", "none")] == [
        ["100.00%", "0.00%", "[.]", "main"],
        ["70.00%", "20.00%", "[.]", "outer"],
        ["70.00%", "0.00%", "[.]", "inner"],
        ["70.00%", "70.00%", "[.]", "touch"],
        ["29.00%", "9.00%", "[.]", "recurse"],
        ["1.00%", "1.00%", "[.]", "finish"],
    ]
    assert report("-s", "dso", "-g", "none")[0].split() == ["100.00%", "100.00%", "chains"]


def test_caller_tree_has_perfs_shape(report):
    assert report("-s", "comm", "-g", "caller")[1:] == """\
            |
            ---main
               |
               |--70.00%--outer
               |          |
               |           --50.00%--inner
               |                     touch
               |
               |--29.00%--recurse
               |          recurse
               |          |
               |           --20.00%--recurse
               |                     inner
               |                     touch
               |
                --1.00%--finish""".splitlines()


def test_callee_tree_without_children(report):
    assert report("-s", "sym", "--no-children", "--symbols", "touch")[1:] == """\
            |
            ---inner
               |
               |--50.00%--outer
               |          main
               |
                --20.00%--recurse
                          recurse
                          recurse
                          main""".splitlines()


@pytest.mark.parametrize("words, expected", [
    ("folded,25", ["50.00% main;outer;inner;touch"]),
    ("count, callee, 0, 2, folded", ["50 touch;inner;outer;main", "20 outer;main"]),
    ("folded,30%,period", ["12500000 main;outer;inner;touch"]),
    ("flat,40", ["50.00%", "main", "outer", "inner", "touch"]),
    ("graph,60", ["|", "---main", "|", "--70.00%--outer"]),
    ("fractal,50", ["|", "---main", "|", "|--70.00%--outer", "|          |", "|           --100.00%--inner",
                    "|                     touch", "--30.00%--[...]"]),
    ("none", []),
])
def test_call_graph_words(report, words, expected):
    assert [line.strip() for line in report("-s", "comm", "-g", words)[1:]] == expected


@pytest.mark.parametrize("order", ["caller", "callee"])
def test_each_row_holds_its_part_of_every_stack(recording, program, order):
    generator, expected = random.Random(1), defaultdict(Counter)
    for tid in (1001, 1002):
        recording.comm(f"thread{tid}", tid=tid)
    for _ in range(1500):
        stack = generator.choices(["touch", "inner", "outer", "recurse"], k=generator.randint(1, 6))
        tid = generator.choice([1001, 1002])
        addresses = [address + generator.randrange(2) for address in chain(program, " ".join(stack))]
        recording.sample(addresses[0], tid=tid, callchain=[USER, *addresses])
        ordered = stack[::-1] if order == "caller" else stack
        for function in set(stack):
            part = ordered if function == stack[0] else ordered[ordered.index(function):]
            expected[f"thread{tid}", function][";".join(part)] += 1
    text = hotfield("report", "-i", recording.write(Path("perf.data")), "-q", "--no-inline", "-s", "comm,sym",
                    "-g", f"folded,0,count,{order}").stdout
    assert {(comm, function): {path: int(count) for count, path in map(str.split, lines.splitlines())}
            for comm, function, lines in re.findall(r"(thread\d+) +\[\.\] (\w+) *\n((?:\d.*\n)*)", text)} == expected


def test_source_lines_as_nodes(report):
    assert re.fullmatch(r"50.00% main chains.c:\d+;outer chains.c:\d+;inner chains.c:\d+;touch chains.c:\d+",
                        report("-s", "comm", "-g", "folded,srcline")[1])


def test_max_stack(report):
    assert report("-s", "comm", "-g", "folded,25", "--max-stack", "2")[1:] == ["70.00% inner;touch"]
    assert ends_of("perf.data", "--max-stack=2")["depth_limit"] == 79


@pytest.mark.parametrize("words, message", [("calee", "callee"), ("call", "call"),
                                            ("101", "0 to 100"), ("1,2.5", "whole")])
def test_bad_call_graph_words(words, message):
    assert message in hotfield("report", "-g", words, status=2).stderr


@pytest.mark.parametrize("option", ["-ggraph,0.5,caller", "--no-children", "-gfolded,0.5,callee"])
def test_trees_match_perfs(report, option):
    def rows(text):
        """perf orders equal shares in its own way, and pads lines."""
        return sorted(sorted(" ".join(line.split()) for line in row.strip("\n").splitlines())
                      for row in re.split(r"\n(?= +[\d.]+% .*\[\.\])", text.strip("\n")))

    need("perf")
    theirs = run("perf", "report", "-i", "perf.data", "--stdio", "-q", "--no-inline", "-s", "dso,sym", option).stdout
    assert rows("\n".join(report("-s", "dso,sym", option))) == rows(theirs)


@pytest.fixture
def with_kernel(recording):
    Path("kallsyms").write_text("".join(f"{KERNEL_TEXT + 0x100 * index:x} T {name}\n" for index, name in enumerate(
        ["_text", "entry", "sys_read", "copy_bytes", "interrupt", "_etext"])))
    recording.kernel_mmap("[kernel.kallsyms]_text", KERNEL_TEXT, 0x10000, KERNEL_TEXT)
    return ["--kallsyms", "kallsyms", "--no-inline"]


def test_kernel_and_user_chains_join(recording, program, with_kernel):
    interrupted_at_its_start = KERNEL_TEXT + 0x300
    kernel = [KERNEL, KERNEL_TEXT + 0x410, interrupted_at_its_start, KERNEL_TEXT + 0x220, KERNEL_TEXT + 0x120]
    user = chain(program, "inner outer main")
    recording.sample(kernel[1], mode=KERNEL_MODE, callchain=[*kernel, USER, *user])
    recording.sample(kernel[1], mode=KERNEL_MODE, callchain=[*kernel, USER_DEFERRED, 77])
    recording.sample(kernel[1], mode=KERNEL_MODE, callchain=[*kernel, USER_DEFERRED, 78])
    recording.deferred_chain(77, user)
    stacks = stacks_of(recording.write(Path("perf.data")), *with_kernel)
    in_kernel = ["interrupt", "copy_bytes", "sys_read", "entry"]
    assert [names(stack) for stack in stacks] == [in_kernel + ["inner", "outer", "main"]] * 2 + [in_kernel]
    assert [frame.address for frame in stacks[0]] == kernel[1:] + user


def test_branch_call_stacks():
    recording = Recording(Event(branch_type=BRANCH_CALL_STACK))
    program = recording.load(build("stacks/chains.c", flags=("-O0", "-g", "-pthread")))
    touch, inner, outer, main = chain(program, "touch inner outer main")
    recording.sample(touch, callchain=[USER, touch],
                     branches=[(inner, touch - 4), (outer, inner - 4), (main, outer - 4)])
    recording.sample(touch, callchain=[USER, touch], branches=[(inner, inner - 4)] * 32)
    stacks = stacks_of(recording.write(Path("perf.data")), "--no-inline")
    assert names(stacks[0]) == ["touch", "inner", "outer", "main"]
    assert ends_of("perf.data") == {"as_recorded": 1, "hardware_limit": 1}


def test_recorded_chains_say_where_they_fall_short(recording, program):
    touch, inner, main = chain(program, "touch inner main")
    recording.sample(touch, callchain=[USER, touch, inner, 0x1234, main, 0x5678, 1])
    recording.sample(touch - 4, callchain=[USER, touch - 4, main])
    recording.sample(touch, callchain=[USER, touch, *[inner] * 126])
    recording.sample(touch, callchain=[USER, touch, *[0x1234] * 126])
    stacks = stacks_of(recording.write(Path("perf.data")), "--no-inline")
    assert names(stacks[0]) == ["touch", "inner", "[unknown]", "main"]
    assert ends_of("perf.data") == {"as_recorded": 2, "missing_caller": 1, "kernel_limit": 1}


@pytest.mark.parametrize("sampled, expected", [("touch", "touch inner outer"), ("inner", "inner outer"),
                                               ("outer", "outer")])
def test_a_precise_address_may_be_a_call_or_return_from_the_registers(recording, program, sampled, expected):
    recording.sample(program.address(sampled) + 1, exact=True, callchain=[USER, *chain(program, "inner outer")])
    stack, = stacks_of(recording.write(Path("perf.data")), "--no-inline")
    assert names(stack) == expected.split() and stack[0].address == program.address(sampled) + 1


def test_chains_of_another_architecture():
    recording = Recording(arch="riscv64")
    program = recording.load(build("stacks/chains.c", flags=("-O0", "-g", "-pthread")))
    addresses = chain(program, "touch inner main")
    recording.sample(addresses[0], callchain=[USER, *addresses])
    assert names(stacks_of(recording.write(Path("perf.data")), "--no-inline")[0]) == ["touch", "inner", "main"]


def test_cut_stacks_name_the_cure():
    program = build("stacks/chains.c", flags=("-O0", "-g", "-pthread"))
    text = hotfield("report", "-i", record_faults(program, call_graph="dwarf,1024")).stdout
    assert re.search(r"# Stacks: \d+% are complete\n", text)
    assert re.search(r"# +\d+% were cut at 1 KB: use --call-graph dwarf,4096\n", text)


def test_call_paths_that_reach_a_field():
    hotfield("record", "--call-graph", "dwarf", "-F", "4000", "--", build("stacks/fields.c"))
    text = hotfield("report", "-q", "-s", "typeoff", "-g", "caller,folded").stdout
    paths = {field: block for field, block in re.findall(r"struct node \+\w+ \((\w+)\) *\n((?:\d.*\n)*)", text)}
    assert "main;follow_left;left_of (inlined)\n" in paths["left"] and "follow_right" not in paths["left"]
    assert "main;follow_right;right_of (inlined)\n" in paths["right"] and "follow_left" not in paths["right"]
    lines = hotfield("script", "-G", "-F", "sym,type").stdout.splitlines()
    assert "follow_left # data-type: struct node +0 (left)" in map(str.strip, lines)


def test_output_is_the_same_for_any_number_of_threads(recording, program):
    functions = chain(program, "touch inner outer recurse finish compare")
    for number in range(3000):
        addresses = [functions[(number // 6**digit) % 6] + number % 3 for digit in range(1 + number % 5)]
        recording.sample(addresses[0], tid=1000 + number % 4, callchain=[USER, *addresses], raw=bytes(2000))
    recording.write(Path("perf.data"))
    for command in (["report", "-g", "graph,0.1"], ["export", "--format=folded"], ["export", "--no-types"]):
        outputs = {hotfield(*command, "-j", jobs, text=False).stdout for jobs in (1, 2, 5)}
        assert len(outputs) == 1 and len(outputs.pop()) > 1000


def test_script_fields(recording, program):
    touch, inner = chain(program, "touch inner")
    recording.sample(touch, time=12_345_678_901, cpu=3, tid=1001, address=0xbeef, callchain=[USER, touch, inner],
                     branches=[(inner, touch)])
    recording.comm("chains", tid=1001, time=1)
    recording.write(Path("perf.data"))

    def script(*options):
        return hotfield("script", *options).stdout

    assert script() == (f"chains    1001 [003]    12.345678:     250000 cpu-clock: \n"
                        f"\t{touch:16x} touch+0x4 ({program.path})\n\t{inner:16x} inner+0x4 ({program.path})\n\n")
    assert script("-G", "--ns", "-F", "+pid,-dso,-period") == (
        f"          chains    1000/1001    [003]    12.345678901: cpu-clock:  {touch:16x} touch+0x4\n")
    assert script("-F", "addr,brstack") == f"{0xbeef:16x} {inner:#x}/{touch:#x}/P/-/-/0//- \n"
    assert re.search(r"touch\n  chains.c:\d+\n", script("-F", "ip,sym,srcline"))
    assert re.search(rf"PERF_RECORD_MMAP2 1000/1000: \[0x5555\w+\(0x\w+\) @ 0x1000 00:00 0 0\]: r-xp {program.path}\n",
                     script("--show-mmap-events"))
    with_header = script("--header", "-F", "comm,pid,tid,cpu,time,event,ip,sym,dso,trace")
    assert with_header.startswith("#")
    assert re.sub(r"(?m)^#.*\n", "", with_header) == script("-F", "+pid,-period,-symoff")
    assert "symoff" in hotfield("script", "-F", "symof", status=2).stderr


def test_script_names_the_address_of_a_page_fault():
    program = build("stacks/chains.c", flags=("-O0", "-g", "-pthread", "-no-pie"))
    recording = Recording(Event("page-faults", config=2))
    loaded = recording.load(program)
    touch, sizes = loaded.address("touch"), loaded.address("sizes")
    address, offset = (int(word, 16) for word in
                       re.search(r"\.data +\w+ +(\w+) (\w+)", run("readelf", "-SW", program).stdout).groups())
    recording.mmap(program, address - address % 4096, 4096, offset - offset % 4096, protection=3)
    recording.mmap(__file__, 0x7000_0000, 4096, protection=1)
    for address in (sizes + 4, 0x7000_0000, 1):
        recording.sample(touch, address=address)
    done = hotfield("script", "-i", recording.write(Path("perf.data")), "-F", "addr,sym,symoff,dso")
    assert [line.split()[1:] for line in done.stdout.splitlines()] == [
        ["sizes+0x4", f"({program})"], ["[unknown]", f"({__file__})"], ["[unknown]", "([unknown])"]]
    assert not done.stderr


def test_script_warns_of_fields_that_were_not_sampled(report):
    done = hotfield("script", "-F", "tid,cpu")
    assert done.stdout == "   1000 \n" * 100 and "no 'cpu' field" in done.stderr


def test_the_same_frames_as_perf_on_cpython():
    perf, workload = outside("HOTFIELD_PERF_612"), outside("HOTFIELD_SHARED") / "programs" / "mixed.py"
    run(perf, "record", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", "-o", "perf.data",
        "/usr/bin/python3", workload, "0.4")
    theirs = parse_stacks(run(perf, "script", "-i", "perf.data", "-F", "ip,sym,dso", "--no-inline").stdout)
    ours = stacks_of("perf.data", "--no-inline")
    assert len(ours) == len(theirs)
    complete = [(mine, other) for mine, other in zip(ours, theirs) if other[-1].name == "_start"]
    assert len(complete) > len(theirs) / 2
    for mine, other in complete:
        assert [(frame.address, frame.binary) for frame in mine] == [(frame.address, frame.binary) for frame in other]
