"""hotfield tune. Its workloads are many times as fast with one remedy, so no test depends on a close timing."""
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from permissions import need_permission_for
from support import HOTFIELD, PROGRAMS, build, hotfield, need, run

REMEDIES = {"allocator", "huge-pages", "layout", "profile", "lto", "propeller"}
MARKS_PROFILE = 'case "$CFLAGS" in *-fauto-profile*|*-fprofile-sample-use*) mark=-DPROFILED;; esac; '


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, in_scratch_folder):
    """A folder whose name needs quoting. Its library path has harmless stand-ins for the allocators."""
    for name in ("my project", "scratch", "libraries"):
        (tmp_path / name).mkdir()
    (tmp_path / "nothing.c").write_text("int nothing;\n")
    run("gcc", "-shared", "nothing.c", "-o", "nothing.so")
    for name in ("libmimalloc.so.3", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"):
        shutil.copy("nothing.so", tmp_path / "libraries" / name)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "libraries"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    for variable in ("CFLAGS", "CXXFLAGS", "LDFLAGS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path / "my project")
    shutil.copy(PROGRAMS / "tuned.c", ".")
    shutil.copy(build("tuned.c"), "tuned")
    yield
    assert not list((tmp_path / "scratch").iterdir()), "the scratch folder is removed"


def only(*remedies):
    return "--skip=" + ",".join(sorted(REMEDIES - set(remedies)))


def tune(*words, **options):
    done = hotfield("tune", "--format=json", *words, **options)
    result = json.loads(done.stdout)
    return {**result, "trials": {trial["remedy"]: trial for trial in result["trials"]}, "messages": done.stderr}


def files():
    return {path: path.read_bytes()
            for path in Path().rglob("*") if path.is_file() and path.parts[0] != "hotfield-tune"}


def sourced(name, variable, **environment):
    script = f'. "$0"; printf %s "${variable}"'
    return run("sh", "-c", script, Path("hotfield-tune", name).absolute(), cwd="/",
               env={**os.environ, **environment}).stdout


def test_it_keeps_the_allocator_that_pays_and_says_how_to_use_it():
    result = tune(only("allocator"), "--", "./tuned", "jemalloc")
    assert result["verdict"] == "faster" and result["pairs"] >= 16 and result["high_percent"] < -10
    assert [name for name, trial in result["trials"].items() if trial["outcome"] == "kept"] == ["jemalloc"]
    assert result["trials"]["mimalloc"]["pairs"] and result["peak_bytes_after"] > 0
    assert sourced("run.env", "LD_PRELOAD").endswith("/libraries/libjemalloc.so.2")
    assert sourced("run.env", "LD_PRELOAD", LD_PRELOAD="libm.so.6").startswith("libm.so.6:/")
    assert Path("hotfield-tune/changes.patch").read_text() == ""
    report = Path("hotfield-tune/report.txt").read_text()
    assert report.startswith("Faster: ") and "Peak memory" in report and "run.env; ./tuned jemalloc)" in report


@pytest.mark.parametrize("script, check, cause", [
    ("./tuned jemalloc wrong", None, "printed something else"),
    ("./tuned jemalloc wrong >&2", None, "printed other messages"),
    ("./tuned jemalloc wrong | grep -q right", None, "exited with status 1"),
    ("./tuned jemalloc wrong; echo $$", "grep right", "the check exited with status 1"),
    ("./tuned jemalloc wrong >made", "grep right made", "the check exited with status 1")])
def test_a_faster_candidate_that_behaves_otherwise_does_not_count(script, check, cause):
    script = f'case "$LD_PRELOAD" in *mimalloc*|*tcmalloc*) exit 9;; esac; {script}'
    result = tune(only("allocator"), *(["--check", check] if check else []), "--", "sh", "-c", script)
    assert result["verdict"] == "nothing" and not sourced("run.env", "LD_PRELOAD")
    assert result["trials"]["jemalloc"]["outcome"] == "failed" and cause in result["trials"]["jemalloc"]["detail"]


def test_a_gain_that_fresh_runs_do_not_show_is_dropped(tmp_path):
    """It is faster until the fresh runs start, and slower from then on."""
    script = f"""case "$LD_PRELOAD" in *mimalloc*|*tcmalloc*) exit 9;; *jemalloc*)
                 grep -q Confirming {tmp_path}/log || exit 0; ./tuned; ./tuned;; esac >/dev/null; ./tuned >/dev/null"""
    with open(tmp_path / "log", "w") as log:
        done = run(HOTFIELD, "tune", only("allocator"), "--", "sh", "-c", script, capture_output=False,
                   stdout=subprocess.PIPE, stderr=log)
    assert done.stdout.startswith("Nothing helped: on ") and "unproven" in done.stdout
    assert not sourced("run.env", "LD_PRELOAD")


def test_a_named_process_is_measured_alone():
    shutil.copy("tuned", "server")
    script = 'case "$LD_PRELOAD" in *mimalloc*|*tcmalloc*) exit 9;; esac; ./tuned; ./server jemalloc'
    result = tune(only("allocator"), "--process=server", "--", "sh", "-c", script)
    assert result["verdict"] == "faster" and result["process"] == "server" and result["change_percent"] < -10
    assert "no process named 'absent'" in hotfield("tune", "--process=absent", "./tuned", status=1).stderr


def test_wall_time_counts_waiting():
    script = 'case "$LD_PRELOAD" in *jemalloc*) ;; *mimalloc*|*tcmalloc*) exit 9;; *) sleep 0.2;; esac'
    result = tune(only("allocator"), "--measure=wall", "--", "sh", "-c", script)
    assert result["verdict"] == "faster" and result["seconds_before"] >= 0.2


@pytest.mark.parametrize("compiler, profile", [("gcc", "samples.afdo"), ("clang-19", "samples.prof")])
def test_a_sample_profile_is_kept_where_the_build_can_find_it(compiler, profile):
    need(compiler)
    need_permission_for(["hotfield", "record", "-b"])
    command = MARKS_PROFILE + f"{compiler} ${{CFLAGS--O2 -g}} $mark tuned.c -o tuned"
    result = tune(only("profile"), "--build", command, "--", "./tuned", "profile")
    assert result["verdict"] == "faster" and result["trials"]["sample profile"]["outcome"] == "kept"
    flags = sourced("build.env", "CFLAGS").split()
    assert "-O2" in flags, "the build's own default is restored"
    assert Path(next(flag for flag in flags if profile in flag).split("=")[1]).samefile(f"hotfield-tune/{profile}")
    run("sh", "-c", f". hotfield-tune/build.env; {command}")


def test_propeller_goes_on_top_of_link_time_optimisation():
    need("clang-19", "ld.lld-19")
    need_permission_for(["hotfield", "record", "-b"])
    command = 'case "$CFLAGS" in *-flto*) mark=-DPROFILED;; esac; ' \
              "clang-19 -O2 -DCURED_ROUNDS=1000000 $mark $CFLAGS tuned.c $LDFLAGS -o tuned"
    trials = tune(only("lto", "propeller"), "--build", command, "--", "./tuned", "profile")["trials"]
    assert trials["link-time optimisation"]["outcome"] == "kept" and trials["Propeller"]["pairs"], trials


def test_an_advised_layout_becomes_a_patch():
    need("patch")
    need_permission_for(["hotfield", "record"])
    command, before = "gcc -O2 -g tuned.c -o tuned", files()
    result = tune(only("layout"), "--build", command, "--", "./tuned", "layout")
    trial = result["trials"]["reorder struct item"]
    assert result["verdict"] == "faster" and trial["outcome"] == "kept" and trial["predicted_percent"] < 0
    assert files() == before
    run("sh", "-c", f"patch -p1 <hotfield-tune/changes.patch && {command}")
    assert run("./tuned", "layout", "cured").stdout == "3 4 cured\n"


def test_a_build_that_ignores_the_flags_is_named():
    need_permission_for(["hotfield", "record", "-b"])
    result = tune(only("profile"), "--build", f"{shutil.which('gcc')} -O2 tuned.c -o tuned", "--", "./tuned")
    assert "ignores CFLAGS" in result["trials"]["sample profile"]["detail"] and "ignores CFLAGS" in result["messages"]


def steps_of_report():
    return Path("hotfield-tune/report.txt").read_text().split("To apply it:\n")[1]


def test_flags_reach_a_makefile_that_sets_its_own():
    need("make")
    need_permission_for(["hotfield", "record"])
    Path("Makefile").write_text("CFLAGS = -O2\ntuned: tuned.o\nclean:\n\trm -f tuned *.o\n")
    result = tune(only("lto"), "--build", "make", "--", "./tuned", "lto")
    assert result["verdict"] == "faster" and "ignores CFLAGS" in result["messages"]
    run("sh", "-ec", "make clean\n" + steps_of_report())
    assert run("./tuned", "lto", "cured").stdout == "3 4 cured\n"


def test_flags_reach_a_folder_that_cmake_has_configured():
    need("cmake", "make")
    need_permission_for(["hotfield", "record"])
    Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.13)\n"
                                      "project(t C)\nadd_executable(t tuned.c)\n")
    run("cmake", "-B", "out", "-DCMAKE_C_FLAGS=-O2 -Wall")
    before = files()
    result = tune(only("lto"), "--build", "cmake --build out", "--", "out/t", "lto")
    assert result["verdict"] == "faster" and files() == before
    run("sh", "-ec", steps_of_report())
    assert run("out/t", "lto", "cured").stdout == "3 4 cured\n"
    assert "CMAKE_C_FLAGS:STRING=-O2 -Wall -flto" in Path("out/CMakeCache.txt").read_text()


def test_messages_that_start_to_vary_are_not_held_against_a_candidate(tmp_path):
    script = f"""case "$LD_PRELOAD" in *mimalloc*|*tcmalloc*) exit 9;; *jemalloc*) echo >{tmp_path}/later;; esac
                 ls {tmp_path}/later >&2; ./tuned jemalloc"""
    assert tune(only("allocator"), "--", "sh", "-c", script)["verdict"] == "faster"


def test_nothing_of_the_users_is_written_and_each_run_starts_alike(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    Path("linked").symlink_to(tmp_path / "elsewhere")
    Path("inner").symlink_to(Path("tuned.c").absolute())
    Path("Makefile").write_text(f'tuned: tuned.c\n\techo >"{Path.cwd()}/by-make"; echo >linked/made; echo >>inner\n')
    Path("input").write_text("once\n")
    Path("hotfield-tune").mkdir()
    Path("hotfield-tune/run.env").write_text("earlier")
    before = files()
    script = 'test -f by-make && read word && test $word = once && rm input && echo >"$0/by-run"'
    with open("input") as redirected:
        result = tune(only(), "--build", "make", "--", "sh", "-c", script, Path.cwd(), stdin=redirected)
    assert files() == before and not list((tmp_path / "elsewhere").iterdir()) and "changed" not in result["messages"]
    assert Path("hotfield-tune/run.env.old").read_text() == "earlier"


def test_no_link_leads_from_the_copy_to_the_users_folders(tmp_path):
    (tmp_path / "elsewhere/inner").mkdir(parents=True)
    (tmp_path / "elsewhere/inner/back").symlink_to("..")
    Path("linked").symlink_to("../elsewhere")
    Path("up").symlink_to("..")
    script = "exec 2>&-; echo >up/made; echo >linked/inner/back/made; test -f linked/made"
    assert "left out of the copy" in tune(only(), "--", "sh", "-c", script)["messages"]
    assert not (tmp_path / "made").exists() and not (tmp_path / "elsewhere/made").exists()


def test_the_folder_is_replaced_however_it_is_spelled(tmp_path):
    here = str(Path.cwd())
    Path("build.ninja").write_text(here.replace(" ", "$ ") + "/by-ninja")
    (tmp_path / "link").symlink_to(here)
    before = files()
    command = 'touch "$(tr -d $ <build.ninja)" %s/by-shell %s/by-link' % (
        here.replace(" ", "\\ "), tmp_path / "link")
    tune(only(), "--build", command + ' ~/link/by-tilde "$HOME/my project/by-home"', "--",
         "cat", "by-ninja", "by-shell", "by-link", "by-tilde", "by-home",
         env={**os.environ, "PWD": str(tmp_path / "link"), "HOME": str(tmp_path)})
    assert files() == before


def test_a_scratch_folder_that_a_shell_would_split_is_refused(tmp_path):
    (tmp_path / "a b").mkdir()
    done = hotfield("tune", "--build=true", "true", env={**os.environ, "TMPDIR": str(tmp_path / "a b")}, status=1)
    assert "plainer name" in done.stderr and not list((tmp_path / "a b").iterdir())


def test_the_results_may_go_to_a_folder_of_the_users():
    Path("data").mkdir()
    Path("data/input").write_text("needed")
    Path("data/report.txt").write_text("mine")
    for _ in range(2):
        tune(only(), "--out=data", "--", "cat", "data/input")
    assert Path("data/report.txt.old").read_text() == "mine" and Path("data/report.txt.old.2").exists()


@pytest.mark.parametrize("words, said", [
    (["--build", "echo no rule >&2; exit 2", "./tuned"], "the build exited with status 2:\n  no rule"),
    (["sh", "-c", "echo no input >&2; exit 3"], "the workload exited with status 3:\n  no input"),
    (["sh", "-c", "kill -SEGV $$"], "killed by signal 11"), (["./absent"], "cannot start './absent'"),
    (["cat", "../nothing.c"], "a copy of this folder alone"),
    (["sh", "-c", "echo $$"], "--check"), (["--check", "false", "true"], "the check exited with status 1"),
    (["--budget=1", "sleep", "1000"], "raise --budget"), (["--out=tuned.c", "true"], "cannot write in tuned.c")])
def test_a_failure_gives_its_cause(words, said):
    assert said in hotfield("tune", *words, status=1).stderr and not Path("hotfield-tune").exists()


def test_ctrl_c_ends_every_child_and_reports(tmp_path):
    noted = tmp_path / "pid"
    script = f"""[ -z "$LD_PRELOAD" ] || {{ setsid sh -c 'trap "" TERM; echo $$ >{noted}; exec sleep 1000' & wait; }}"""
    with subprocess.Popen([HOTFIELD, "tune", only("allocator"), "sh", "-c", script], stdout=subprocess.PIPE,
                          text=True) as running:
        while running.poll() is None and not (noted.exists() and noted.read_text()):
            time.sleep(0.02)
        running.send_signal(signal.SIGINT)
        assert "interrupted" in running.communicate()[0] and running.returncode == 130
    assert not Path("/proc", noted.read_text().strip()).exists() and Path("hotfield-tune/report.txt").exists()
