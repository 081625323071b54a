"""The user's cache saves work, and never changes what is printed."""
import os
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from patterns import cases_in
from perf_file import HARDWARE, X86_REGISTERS, Event, Recording
from support import HOTFIELD, PROGRAMS, build, hotfield, need, run
from test_patterns import instructions, sample_everything

BY_FIELD = ["report", "-s", "sym,typeoff"]
COMMANDS = [BY_FIELD, ["report", "-s", "typeoff,owner", "--format=json"], ["annotate", "--data-type"], ["advise"]]
SOURCE = """struct account { long id, balance; };
__attribute__((noinline)) long total(struct account *account) { return account->balance; }
int main(int count, char **words) { return total((struct account *)words); }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("HOTFIELD_CACHE_MB")
    return tmp_path / "cache" / "hotfield"


def settle():
    """A file that has only just changed could change again under the same time, so nothing is kept about it."""
    time.sleep(0.03)


def entries(folder, kind="*"):
    """An entry that is written again has another inode."""
    return {path.name: path.stat().st_ino for path in folder.glob(f"*.{kind}")}


def checked(*command, **options):
    """The output, which must be that without the cache."""
    settle()
    done, plain = hotfield(*command, **options), hotfield(*command, "--no-cache")
    assert (done.stdout, done.stderr) == (plain.stdout, plain.stderr)
    return done.stdout


def small_program(source=SOURCE, *flags):
    Path("program.c").write_text(source)
    run("gcc", "-O2", "-g", *flags, "program.c", "-o", "program")
    sample_everything(Path("program").absolute(), ["total"], Path("perf.data"))


def test_a_repeated_command_reads_its_profile_back(folder):
    cases = cases_in(PROGRAMS / "patterns" / "objects.cc")
    sample_everything(build("patterns/objects.cc", compiler="g++", flags=("-g", "-O2")), cases, Path("perf.data"))
    first = [checked(*command) for command in COMMANDS]
    before = entries(folder)
    assert len(entries(folder, "profile")) == len(COMMANDS)
    assert [hotfield(*command).stdout for command in COMMANDS] == first
    assert entries(folder) == before
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("source, compiler", [("pointers.c", "gcc"), ("objects.cc", "g++")])
def test_a_new_recording_pays_only_for_new_instructions(folder, source, compiler):
    binary = build(f"patterns/{source}", compiler=compiler, flags=("-g", "-O2"))
    addresses = list(instructions(binary, cases_in(PROGRAMS / "patterns" / source)))

    def record(chosen, index):
        recording = Recording(Event("cycles:pp", HARDWARE, precise=2))
        program = recording.load(binary)
        registers = dict.fromkeys(X86_REGISTERS, index)
        for address in chosen:
            recording.sample(program.bias + address, exact=True, interrupt_registers=registers)
        recording.write(Path("perf.data"))

    record(addresses[::2], 1)
    checked(*COMMANDS[0])
    half = entries(folder, "answers")
    record(addresses, 2)
    for command in COMMANDS:
        checked(*command)
    whole = entries(folder, "answers")
    assert whole.keys() == half.keys() and whole != half
    record(addresses[1::3], 3)
    for command in COMMANDS:
        checked(*command)
    assert entries(folder, "answers") == whole


def test_a_debug_file_that_comes_and_goes():
    small_program()
    run("objcopy", "--only-keep-debug", "program", "kept.debug")
    run("objcopy", "--strip-debug", "program")
    assert "balance" not in checked(*BY_FIELD)
    shutil.copy("kept.debug", "program.debug")
    assert "balance" in checked(*BY_FIELD)
    os.unlink("program.debug")
    assert "balance" not in checked(*BY_FIELD)


def test_a_rebuild_under_the_same_build_id_and_time():
    flag = "-Wl,--build-id=0x" + "ab" * 20
    small_program(SOURCE, flag)
    assert "balance" in checked(*BY_FIELD)
    before = os.stat("program")
    Path("program.c").write_text(SOURCE.replace("balance", "surplus"))
    run("gcc", "-O2", "-g", flag, "program.c", "-o", "other")
    Path("program").write_bytes(Path("other").read_bytes())
    os.utime("program", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "surplus" in checked(*BY_FIELD)


def test_a_source_file_is_evidence():
    source = Path(shutil.copy(PROGRAMS / "patterns" / "casts.c", "casts.c"))
    run("gcc", "-O2", "-g", source.absolute(), "-o", "program")
    sample_everything(Path("program").absolute(), cases_in(source), Path("perf.data"))
    source.rename("away")
    without = checked(*BY_FIELD)
    Path("away").rename(source)
    assert checked(*BY_FIELD) != without


def test_warnings_come_again():
    small_program(SOURCE, "-gsplit-dwarf")
    next(Path().glob("*.dwo")).unlink()
    for keys in ("typeoff", "typeoff", "comm,typeoff"):
        settle()
        assert ".dwo" in hotfield("report", "-s", keys).stderr


@pytest.mark.parametrize("damage", [lambda data: data[:len(data) // 2], lambda data: b"",
                                    lambda data: data.replace(b"program", b"pr0gram", 1)], ids=["cut", "empty", "byte"])
def test_damaged_entries_are_made_again(folder, damage):
    small_program()
    checked(*BY_FIELD)
    before = entries(folder)
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert "balance" in checked(*BY_FIELD)
    assert len(before) == 2 and all(entries(folder)[name] != inode for name, inode in before.items())


def program_with_large_strings():
    """Its .debug_str is large enough to be kept inflated."""
    need("objcopy")
    small_program()
    run("objcopy", "--dump-section", ".debug_str=strings", "program")
    Path("strings").write_bytes(Path("strings").read_bytes() + b"padding\0" * 600_000 + os.urandom(8000) + b"\0")
    run("objcopy", "--update-section", ".debug_str=strings", "program")
    run("objcopy", "--compress-debug-sections=zlib", "program")


def test_inflated_sections_are_kept_and_checked(folder):
    program_with_large_strings()
    command = ["coverage", "program"]
    checked(*command)
    (section,) = folder.glob("*.section")
    before = entries(folder, "section")
    assert "balance" in checked(*BY_FIELD) and entries(folder, "section") == before
    section.write_bytes(section.read_bytes().replace(b"balance", b"surplus"))
    assert "balance" in checked("annotate", "--data-type") and entries(folder, "section") != before


def test_the_index_of_definitions_is_kept(folder):
    """Only another unit, of over a megabyte, defines the record."""
    fillers = "".join(f"struct s{number} {{ int a, b, c, d, e, f, g, h; }};" for number in range(16_000))
    Path("other.c").write_text(fillers + "struct account { long id, balance; };")
    small_program("""struct account;
        __attribute__((noinline)) long total(struct account *account) { return ((long *)account)[1]; }
        int main(int count, char **words) { return total((struct account *)words); }
        """, "-fno-eliminate-unused-debug-types", "other.c")
    checked(*BY_FIELD)
    before = entries(folder, "index")
    assert "balance" in checked("annotate", "--data-type")
    assert before and entries(folder, "index") == before


def test_the_limit_drops_what_was_used_longest_ago(folder, monkeypatch):
    small_program()
    folder.mkdir(parents=True)
    for number, name in enumerate(["notes.txt", "0" * 16 + ".section", "1" * 16 + ".section"]):
        (folder / name).write_bytes(bytes(600_000))
        os.utime(folder / name, (number + 1, number + 1))
    monkeypatch.setenv("HOTFIELD_CACHE_MB", "1")
    checked(*BY_FIELD)
    assert list(entries(folder, "section")) == ["1" * 16 + ".section"]
    assert entries(folder, "profile") and entries(folder, "txt")


def test_writers_at_once(folder):
    program_with_large_strings()
    settle()
    processes = [subprocess.Popen([HOTFIELD, *BY_FIELD], stdout=subprocess.PIPE, text=True) for _ in range(4)]
    outputs = {process.communicate()[0] for process in processes}
    assert outputs == {checked(*BY_FIELD)}
    assert sorted(path.suffix for path in folder.iterdir()) == [".answers", ".profile", ".section"]


def test_where_nothing_can_or_may_be_written(folder, monkeypatch):
    small_program()
    settle()
    hotfield(*BY_FIELD, "--no-cache")
    hotfield(*BY_FIELD, env={**os.environ, "HOTFIELD_CACHE_MB": "0"})
    assert "no number" in hotfield(*BY_FIELD, env={**os.environ, "HOTFIELD_CACHE_MB": "2G"}).stderr
    assert not folder.parent.exists()
    checked(*BY_FIELD, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert not entries(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("program.c").absolute() / "below"))
    assert "balance" in checked(*BY_FIELD)


def test_run_can_analyse_before_the_program_ends():
    """The debug file is gone by the end, as soon as hotfield has mapped it."""
    Path("spin.c").write_text("""struct account { long id; volatile long balance; } account;
        int main(void) { for (int i = 0; i < 200000000; i++) account.balance += i; }""")
    run("gcc", "-O2", "-g", "spin.c", "-o", "spin")
    run("objcopy", "--only-keep-debug", "spin", "spin.debug")
    run("objcopy", "--strip-debug", "spin")
    script = "./spin; until grep -q spin.debug /proc/$PPID/maps; do sleep 0.1; done; rm spin.debug"
    done = hotfield("run", "-N", "-e", "cpu-clock:u", "--analyse-early", "--", "sh", "-c", script, timeout=120)
    assert "balance" in done.stdout and "incomplete" not in done.stderr
