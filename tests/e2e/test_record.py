import os
import platform
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from recorder_support import (LONG, perf_script, record, recorder, started, subject, symbols, thread_states,
                              unprivileged, wait_for_size, wait_until, written)
from support import HOTFIELD, build, hotfield, need, outside, run


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def cached(binary_id, name="elf"):
    return Path.home() / ".debug" / ".build-id" / binary_id[:2] / binary_id[2:] / name


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.mark.parametrize("version", ["installed", "6.12"])
@pytest.mark.parametrize("form", ["file", "compressed", "pipe", "compressed pipe"])
def test_perf_reads_threads_and_children(version, form):
    perf = "perf" if version == "installed" else outside("HOTFIELD_PERF_612")
    arguments = ["-z"] * ("compressed" in form) + ["--", subject(), "family", 20]
    if "pipe" in form:
        with open("perf.data", "w") as output:
            done = record("-o", "-", *arguments, capture_output=False, stdout=output, stderr=subprocess.PIPE)
    else:
        done = record(*arguments)
    with open("perf.data") as stream:
        found = symbols("-i", "-" if "pipe" in form else "perf.data", perf=perf, stdin=stream)
    assert sum(found.values()) == written(done.stderr)
    assert all(found[name] > 10 for name in ("in_main", "in_thread", "in_child", "in_exec"))


@pytest.mark.parametrize("version", ["installed", "6.12"])
@pytest.mark.parametrize("options", ["-g", "--call-graph dwarf -z", "--mem", "-d -e {cpu-clock,faults}", "-b -g -z"])
def test_perf_reads_every_kind_of_sample(version, options):
    perf = "perf" if version == "installed" else outside("HOTFIELD_PERF_612")
    if "-b" in options and platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    done = record(*options.split(), subject(), "spin", 20)
    assert sum(symbols(perf=perf).values()) == written(done.stderr)
    assert "in_main" in run(perf, "report", "--stdio", "--no-branch-stack", "--no-inline").stdout


def test_default_has_registers_cpu_and_build_ids():
    hotfield("record", subject(), "spin", 20)
    assert re.search(r"\[\d+\] .*ABI:2 .*SP:0x", perf_script("cpu,uregs"))
    assert f"{build_id(subject())} {subject()}" in run("perf", "buildid-list").stdout
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


def test_several_events_and_a_count():
    record("-e", "task-clock/period=1000000/,faults", "-c", 10, subject(), "spin", 20)
    events = {tuple(line.split()) for line in perf_script("period,event").splitlines()}
    assert events == {("1000000", "task-clock/period=1000000/u:"), ("10", "faults:u:")}


def test_one_cpu_still_follows_mappings_made_on_others():
    cpu = max(os.sched_getaffinity(0))
    record("-C", cpu, "taskset", "-c", cpu, subject(), "spin", 20)
    assert set(perf_script("cpu").split()) == {f"[{cpu:03}]"}
    assert symbols()["in_main"] > 10


def test_perfs_short_spellings():
    record("-z3", "-i", "-B", "-T", "-P", "--no-bpf-event", "-j", 2, subject(), "family", 20)
    found = symbols()
    assert found["in_main"] and not found["in_child"]
    assert "Zstd, level = 3" in run("perf", "report", "--header-only").stdout


@pytest.mark.parametrize("command", ["mem", "c2c"])
def test_mem_says_when_it_falls_back(command):
    devices = Path("/sys/bus/event_source/devices")
    if (devices / "ibs_op").exists() or any(devices.glob("*/events/mem-loads")):
        pytest.skip("this machine samples memory")
    done = hotfield(command, "record", subject(), "spin", 10)
    assert "no memory-sampling events; falling back to the timer" in done.stderr and written(done.stderr) > 0


def test_running_process_with_its_threads_and_mappings():
    with started(subject(), "serve") as server:
        server.stdout.readline()
        with recorder("-p", f"{server.pid}, {server.pid}") as recording:
            wait_for_size("perf.data", 200_000)
            server.send_signal(signal.SIGUSR2)
            assert recording.wait() == 0 and server.wait() == 0
    found = symbols()
    assert found["in_main"] and found["in_thread"] and "unknown" not in perf_script("ip,dso")
    assert set(perf_script("comm").split()) == {"record_subject"}


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)])
def test_interrupt_leaves_a_whole_file_and_no_command(stop):
    with recorder(subject(), "serve") as recording:
        pid = int(recording.stdout.readline())
        wait_for_size("perf.data", 20_000)
        stop(recording.pid)
        assert recording.wait() == 0
        assert sum(symbols().values()) == written(recording.stderr.read())
        assert not os.path.exists(f"/proc/{pid}")


def test_killed_recorder_leaves_its_samples():
    with recorder(subject(), "serve") as recording:
        wait_for_size("perf.data", 100_000)
        recording.kill()
    assert int(re.search(r"SAMPLE events: +(\d+)", hotfield("report", "--stats", status=3).stdout)[1]) > 100


def test_lost_samples_are_reported_and_recorded():
    with recorder("-m", 1, subject(), "serve") as recording:
        pid = int(recording.stdout.readline())
        recording.send_signal(signal.SIGSTOP)
        wait_until(lambda: thread_states(recording.pid) == {"T"})

        def ticks():
            return int(Path(f"/proc/{pid}/stat").read_text().split()[13])
        enough = ticks() + 10
        wait_until(lambda: ticks() > enough)
        recording.send_signal(signal.SIGCONT)
        os.kill(pid, signal.SIGUSR2)
        messages = recording.stderr.read()
    assert int(re.search(r"warning: lost (\d+) samples", messages)[1]) > 100
    need("perf")
    assert "LOST events" in run("perf", "report", "--stats").stdout


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_exit_status_is_the_commands(script, status):
    record("sh", "-c", script, status=status)


def test_command_inherits_nothing_from_the_recorder():
    probe = ["sh", "-c", "ulimit -n; ls /proc/self/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    assert record("-b", *probe).stdout == run(*probe).stdout


def test_command_output_stays_out_of_a_piped_recording():
    done = record("-o", "-", "sh", "-c", "echo $((6 * 7))up", text=False)
    assert done.stdout.startswith(b"PERFILE2") and b"42up" not in done.stdout and b"42up" in done.stderr


def test_earlier_file_is_kept():
    Path("perf.data").write_text("earlier")
    assert "cannot run ./missing: No such file" in record("./missing", status=1).stderr
    assert os.listdir() == ["perf.data"] and Path("perf.data").read_text() == "earlier"
    record("true")
    assert sorted(os.listdir()) == ["perf.data", "perf.data.old"] and Path("perf.data.old").read_text() == "earlier"


def test_full_disk_leaves_the_earlier_file():
    Path("perf.data").write_text("earlier")
    done = record("-N", subject(), "serve", status=1,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert "cannot write" in done.stderr and "perf.data.part" in done.stderr
    assert Path("perf.data").read_text() == "earlier" and os.path.getsize("perf.data.part") == 20_000
    assert "No space left on device" in record("-o", "/dev/full", "touch", "ran", status=1).stderr
    assert not os.path.exists("ran")


def test_closed_pipe_ends_the_recording():
    with recorder("-o", "-", subject(), "serve") as recording:
        recording.stdout.buffer.read(10_000)
        recording.stdout.close()
        assert recording.wait() == 1 and "Broken pipe" in recording.stderr.read()


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "nothing to sample"),
    (["-F", "0", "true"], 2, "-F needs a number"),
    (["-F", "10", "-c", "10", "true"], 2, "give one"),
    (["-p", "one"], 2, "-p needs process ids"),
    (["-p", "2147483647"], 1, "there is no process 2147483647"),
    (["--call-graph", "dwarf,70000", "true"], 2, "65528"),
    (["--call-graph", "drawf", "true"], 2, "dwarf"),
    (["-e", "cycels", "true"], 1, "no event or PMU is named 'cycels'"),
    (["-C", "8000", "true"], 1, "none of the chosen CPUs"),
    (["-z20", "true"], 2, "at most 19"),
    (["-j", "any,uu", "true"], 2, "unknown kind of branch 'uu'"),
    (["-m", "3Q", "true"], 2, "-m needs"),
    (["-o", "missing/perf.data", "true"], 1, "cannot write missing/perf.data"),
])
def test_mistakes_are_explained(arguments, status, message):
    assert message in record(*arguments, status=status).stderr
    assert os.listdir() == []


def test_the_program_is_not_overwritten_by_its_recording():
    shutil.copy("/bin/true", "program")
    assert "would be overwritten" in record("-o", "program", "./program", status=2).stderr
    assert os.listdir() == ["program"]


@pytest.fixture
def as_user():
    """Runs a copy of hotfield as a user who is not root, in a folder that holds the subject."""
    if paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in (HOTFIELD, subject()):
            shutil.copy(program, folder)
        options = {"cwd": folder, "env": {**os.environ, "HOME": folder}, **unprivileged()}
        yield Path(folder), lambda *words, **more: run(f"./{HOTFIELD.name}", "record", *words, **options, **more)


@pytest.mark.parametrize("options", [[], ["-g"], ["--call-graph", "dwarf"], ["-b"]])
def test_unprivileged_user_records_user_space(as_user, options):
    folder, record_as_user = as_user
    record_as_user(*options, "./record_subject", "spin", 300 if "-b" in options else 20)
    assert symbols("-i", folder / "perf.data")["in_main"] > 0
    assert re.fullmatch(r"\S+[:/]P?u:", perf_script("event", "-i", folder / "perf.data").split()[0])


@pytest.mark.parametrize("options, level", [(["-a"], 0), (["-e", "cpu-clock:k"], 1)])
def test_refusal_says_how_to_get_permission(as_user, options, level):
    messages = as_user[1](*options, "true", status=1).stderr
    assert "no permission" in messages and f"sysctl kernel.perf_event_paranoid={level}" in messages


def chains():
    stacks = [re.findall(r"^\s+\w+ (\S+)", text, re.M) for text in perf_script("ip,sym", "--no-inline").split("\n\n")]
    return [stack for stack in stacks if stack and stack[0] == "in_main"]


def test_frame_pointer_chains():
    record("-g", subject(), "deep", 10)
    assert chains() and all(stack.count("descend") == 21 for stack in chains())


def stack_sizes():
    return [int(size) for size in re.findall(r"ustack: size (\d+)", run("perf", "report", "-D").stdout)]


def test_only_the_stack_in_use_is_stored():
    environment = {**os.environ, "FILLER": "x" * 20_000}
    with recorder("--call-graph", "dwarf", "-F", 1000, subject(), "spin", LONG, env=environment) as recording:
        wait_for_size("perf.data", 50_000)
        recording.terminate()
        samples = written(recording.stderr.read())
    assert os.path.getsize("perf.data") / samples < 1500
    assert chains() and all(stack[-1] == "_start" for stack in chains())


def test_a_cut_stack_keeps_the_full_size():
    record("--call-graph", "dwarf,4096", "-F", 1000, subject(), "deep", 10)
    assert all(stack[-1] != "_start" for stack in chains()) and max(stack_sizes()) == 4096
    record("--call-graph", "dwarf,49152", "-F", 1000, subject(), "deep", 10, env={})
    assert chains() and all(stack[-1] == "_start" for stack in chains()) and max(stack_sizes()) < 49152


def unique_subject(identity):
    return build("record_subject.c", flags=("-O2", "-pthread", f"-Wl,--build-id=0x{identity}"))


@pytest.mark.parametrize("identity", ["1122334455667788", "ab" * 32])
def test_program_deleted_while_it_runs_is_cached(identity):
    shutil.copy(unique_subject(identity), "doomed")
    with started("./doomed", "serve") as server:
        server.stdout.readline()
        os.unlink("doomed")
        with recorder("-p", server.pid) as recording:
            wait_for_size("perf.data", 100_000)
            server.kill()
            recording.wait()
    assert cached(identity[:40]).read_bytes() == unique_subject(identity).read_bytes()
    assert symbols()["in_main"] + symbols()["in_thread"] > 10


def test_program_in_another_mount_namespace_is_cached():
    need("unshare")
    if run("unshare", "-Urm", "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    os.mkdir("private")
    script = f"mount -t tmpfs none private && cp {unique_subject('0123456789abcdef')} private/p && exec private/p serve"
    with recorder("unshare", "-Urm", "sh", "-c", script) as recording:
        pid = int(recording.stdout.readline())
        wait_until(cached("0123456789abcdef").exists)
        os.kill(pid, signal.SIGUSR2)
        assert recording.wait() == 0
    assert os.listdir("private") == []


def test_cache_holds_the_vdso_and_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    record("-N", subject(), "spin", 5)
    assert not (tmp_path / ".debug").exists()
    record(subject(), "spin", 5)
    (vdso,) = (tmp_path / ".debug" / "[vdso]").glob("*/vdso")
    assert cached(build_id(vdso), "vdso").samefile(vdso)
    assert cached(build_id(subject())).samefile(f"{tmp_path}/.debug/{subject()}/{build_id(subject())}/elf")


@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
def test_cache_keeps_the_fullest_copy_of_a_build(strip, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("objcopy", strip, subject(), "stripped")
    for program, kept in ("./stripped", "stripped"), (subject(), subject()), ("./stripped", subject()):
        record(program, "spin", 5)
        assert cached(build_id(subject())).read_bytes() == Path(kept).read_bytes()


@pytest.mark.parametrize("command", ["record", "run"])
def test_the_cache_may_lie_elsewhere(command):
    hotfield(command, "--buildid-dir", Path("cache").absolute(), subject(), "spin", 5)
    identity = build_id(subject())
    assert Path(f"cache/.build-id/{identity[:2]}/{identity[2:]}/elf").exists()
