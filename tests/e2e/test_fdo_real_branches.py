"""hotfield fdo on branch stacks that Intel's LBR recorded, against perf's reading of them."""
import re
from collections import Counter
from pathlib import Path

from fdo_support import convert, read_profile
from perf_file import symbols
from support import need, outside, run

LIBRARY, LINE_SIZE, LINES = "libpthread-2.15.so", 16, 6000


def stand_in():
    """The recorded library is not at hand. This one has no-ops at its addresses, so that every range fits."""
    Path("all.c").write_text("void all(void) {\n" + f'__asm__ volatile(".fill {LINE_SIZE}, 1, 0x90");\n' * LINES + "}")
    run("gcc", "-O2", "-g", "-shared", "-fcf-protection=none", "-Wl,--build-id=none", "all.c", "-o", LIBRARY)
    return Path(LIBRARY).resolve()


def ranges_by_perf(recording):
    """From the target of each branch to the source of the next, where both are in the library."""
    text = run("perf", "script", "-f", "-i", recording, "-G", "--show-mmap-events", "-F", "brstack").stdout
    # perf's own offsets will not do: it takes some of this old recording's user addresses for the kernel's.
    mappings = {(int(base, 16), int(size, 16))
                for base, size in re.findall(rf"\[0x(\w+)\(0x(\w+)\) @ 0\]: x /lib64/{LIBRARY}", text)}
    for line in text.splitlines():
        branches = [(int(source, 16), int(target, 16)) for source, target in re.findall(r"0x(\w+)/0x(\w+)/", line)]
        for (end, _), (_, start) in zip(branches, branches[1:]):
            yield from ((start - base, end - base) for base, size in mappings if base <= start <= end < base + size)


def test_real_branch_stacks_give_the_counts_of_their_ranges():
    need("perf", "x86_64-linux-gnu-gcc")
    recording, binary = outside("HOTFIELD_SHARED") / "recordings" / "perf.data.raw_callgraph_branch-3.4", stand_in()
    runs = Counter(address for start, end in ranges_by_perf(recording) for address in range(start, end + 1))
    expected = Counter()
    for address, count in runs.items():
        line = str(1 + (address - symbols(binary)["all"]) // LINE_SIZE)
        expected[line] = max(expected[line], count)
    convert(binary, recording)
    assert len(expected) > 20
    assert {line: count for line, count in read_profile()["all"].body.items() if count} == expected
