"""What every command shares: help, mistakes, exit codes, the terminal, and failures of the output."""
import os
import pty
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from perf_file import Recording
from support import HOTFIELD, hotfield, is_sanitized, need, run


def command_names():
    listing = hotfield("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def long_options(command):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", hotfield(command, "--help").stdout, re.M)


@pytest.fixture
def recording():
    """Many rows, so that the report is larger than a pipe."""
    made = Recording()
    for address in range(3000):
        made.sample(0x1000 + address)
    made.write(Path("perf.data"))
    return made.write(Path("piped.data"), "pipe").read_bytes()


def feed_slowly(process, data, pause):
    """The first write returns only once the process is reading, because it is larger than a pipe."""
    process.stdin.write(data[:-1])
    process.stdin.flush()
    pause()
    process.stdin.write(data[-1:])
    process.stdin.close()


def on_terminal(*arguments, slow_input=None, **variables):
    leader, follower = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **variables}
    with subprocess.Popen([HOTFIELD, *arguments], stdin=subprocess.PIPE if slow_input else subprocess.DEVNULL,
                          stdout=follower, stderr=follower, env=environment) as process:
        os.close(follower)
        if slow_input:
            feed_slowly(process, slow_input, lambda: time.sleep(0.6))
        shown = b""
        try:
            while chunk := os.read(leader, 1 << 16):
                shown += chunk
        except OSError:
            pass  # How a terminal says that its other end has closed.
    os.close(leader)
    assert process.returncode == 0, shown
    return shown.decode()


def test_version():
    assert re.fullmatch(r"hotfield \d+\.\d+\.\d+\n", hotfield("--version").stdout)


def test_every_command_has_help_with_examples():
    assert {"report", "annotate", "run", "record"} <= set(command_names())
    for name in command_names():
        text = hotfield(name, "--help").stdout
        assert text == hotfield("help", name).stdout == hotfield("-h", name).stdout
        assert f"hotfield {name}" in text.split("\nExamples:\n")[1]


@pytest.mark.parametrize("arguments, advice", [
    (["reprot"], "did you mean 'report'?"),
    (["help", "anotate"], "did you mean 'annotate'?"),
    (["report", "--percent-limt=1"], "did you mean '--percent-limit'?"),
    (["report", "-s", "typeof"], "did you mean 'typeoff'?"),
    (["report", "-s", "zzzzzz"], "choose from comm, pid"),
    (["report", "--format=jsno"], "did you mean 'json'?"),
    (["report", "-Z"], "unknown option '-Z'"),
    (["report", "-s"], "'-s' needs a value"),
    (["report", "-j", "-1"], "not a whole number"),
    (["report", "--percent-limit", "nan"], "not a number"),
    (["report", "-w", "10,wide"], "'wide' is not a width"),
    (["report", "stray"], "unexpected argument 'stray'"),
    (["report", "."], "put -i before it"),
    (["report", "--sym", "main"], "'--sym' is ambiguous\n  choose from --symfs, --symbols"),
    (["report", "-n", "-stdio"], "did you mean '--stdio'?"),
    (["report", "-sort=sym"], "did you mean '--sort'?"),
    (["./program"], "hotfield run -- ./program"),
    (["stat"], "use 'perf stat'"),
    (["--no-pager"], "no command follows '--no-pager'"),
    (["--verison"], "did you mean '--version'?"),
    (["-j2", "report"], "put it after the command"),
    ([], "Commands:"),
])
def test_mistakes_get_advice(arguments, advice):
    done = hotfield(*arguments, status=2)
    assert advice in done.stderr and not done.stdout


def test_an_error_cannot_drive_the_terminal():
    message = hotfield("report", "-i", "gone\x1b[2J", status=1).stderr
    assert "gone\\x1b[2J" in message and "\x1b" not in message


def test_a_silent_pipe_on_standard_input_does_not_hide_the_usual_file(recording):
    reader, writer = os.pipe()
    done = hotfield("report", "--stats", stdin=reader)
    os.close(reader)
    os.close(writer)
    assert "nothing came on standard input" in done.stderr and re.search(r"SAMPLE events: +3000", done.stdout)


def test_a_full_disk(recording):
    with open("/dev/full", "w") as full:
        done = hotfield("report", stdout=full, stderr=subprocess.PIPE, capture_output=False, status=1)
    assert "cannot write standard output: No space left" in done.stderr


def test_a_closed_pipe(recording):
    reader, writer = os.pipe()
    os.close(reader)
    done = hotfield("report", stdout=writer, stderr=subprocess.PIPE, capture_output=False, status=1)
    os.close(writer)
    assert "cannot write standard output: Broken pipe" in done.stderr


def test_a_page_that_does_not_fit_leaves_the_old_one(recording, tmp_path):
    (tmp_path / "page.html").write_text("old")
    done = hotfield("report", "--html", "page.html", status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert "page.html: File too large" in done.stderr
    assert (tmp_path / "page.html").read_text() == "old"
    assert sorted(os.listdir()) == ["page.html", "perf.data", "piped.data"]


def test_exhausted_memory():
    if is_sanitized():
        pytest.skip("a sanitizer cannot start under a memory limit")
    made = Recording()
    for address in range(60_000):
        made.sample(0x1000 + address)
    made.write(Path("perf.data"))
    done = hotfield("report", "-j1", status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (6 << 20, 6 << 20)))
    assert "error: out of memory" in done.stderr


def test_a_recording_that_shrinks_while_it_is_read(recording):
    with subprocess.Popen([HOTFIELD, "report", "-i", "perf.data", "-i", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        feed_slowly(process, recording, lambda: os.truncate("perf.data", 0))
        message = process.stderr.read()
    assert process.returncode == 1 and b"shrank" in message


def test_long_work_shows_progress_on_a_terminal(recording):
    shown = on_terminal("report", "-j1", "-i", "-", "-s", "dso", "--no-pager", slow_input=recording)
    assert re.match(r"(\r[\w ]+: \d+%?\x1b\[K|\r\x1b\[K)+(?<=\r\x1b\[K)#", shown), shown


def test_colour_follows_the_terminal(recording):
    arguments = ["report", "-s", "dso", "--no-pager"]
    assert "\x1b[31m" in on_terminal(*arguments)
    assert "\x1b[31m" in on_terminal(*arguments, NO_COLOR="")
    assert "\x1b[31m" not in on_terminal(*arguments, NO_COLOR="1")
    assert "\x1b" not in on_terminal(*arguments, TERM="dumb")
    assert "\x1b" not in hotfield(*arguments).stdout
    assert "\x1b[31m" in hotfield(*arguments, "--color=always").stdout


def test_paging_follows_the_terminal(recording):
    assert "paged # Overhead" in on_terminal("report", PAGER="sed 's/^/paged /'")
    assert "paged" not in on_terminal("report", "--no-pager", PAGER="sed 's/^/paged /'")
    assert "paged" not in hotfield("report", env={**os.environ, "PAGER": "sed 's/^/paged /'"}).stdout
    assert "# Overhead" in on_terminal("report", PAGER="")
    assert "# Overhead" in on_terminal("report", PAGER="no-such-pager")
    assert "error" not in on_terminal("report", PAGER="true")


def test_ctrl_c_leaves_the_terminal_to_the_pager(recording):
    """The pager goes on after Ctrl-C, as less does, while hotfield still has output for it."""
    leader, follower = pty.openpty()
    pager = "sh -c 'trap \"\" INT; head -c 9000 >/dev/null; kill -INT 0; cat >/dev/null; sleep 0.2; touch left'"
    run(HOTFIELD, "report", "-w", "0,200", stdout=follower, capture_output=False, start_new_session=True,
        env={**os.environ, "TERM": "xterm", "PAGER": pager}, status=-signal.SIGINT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    os.close(leader)
    os.close(follower)
    assert Path("left").exists()


@pytest.mark.parametrize("typed, meant", [
    ("-F overhead,sym", "-s sym"),
    ("--fields=sample,period,dso --sort sym", "-n --show-total-period -s dso,sym"),
    ("-F +sample", "-n"),
    ("-F +sample -s dso", "-n -s dso"),
    ("--stdio2 --demangle --no-children -gnone", ""),
])
def test_perfs_other_spellings_for_a_report(recording, typed, meant):
    assert hotfield("report", *typed.split()).stdout == hotfield("report", *meant.split()).stdout


def test_the_man_page_has_every_command_and_option():
    need("groff")
    done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=hotfield("help", "--generate=man").stdout)
    assert done.stderr == ""
    for name in command_names():
        assert f"\nhotfield {name}\n" in done.stdout
        assert all(option in done.stdout for option in long_options(name))


@pytest.mark.parametrize("words, offered", [
    (["ann"], ["annotate"]),
    (["help", "repo"], ["report"]),
    (["report", "--percent-"], ["--percent-limit"]),
    (["report", "-s", "sym,typec"], ["sym,typecln"]),
    (["report", "--format", "=", "j"], ["json"]),
    (["report", "--format", "="], ["text", "json", "csv"]),
    (["mem", "record", "--fre"], ["--freq"]),
    (["c2c", "record", "--fre"], ["--freq"]),
    (["c2c", "--percent-"], ["--percent-limit"]),
    (["mem", ""], ["record", "report"]),
    (["run", "--", "--fre"], []),
    (["report", "-i", ""], []),
])
def test_bash_completion(words, offered):
    script = hotfield("help", "--generate=bash").stdout
    script += 'COMP_WORDS=(hotfield "$@"); COMP_CWORD=$#; _hotfield; echo "${COMPREPLY[@]}"'
    assert run("bash", "-c", script, "bash", *words).stdout.split() == offered


def test_zsh_completion(tmp_path):
    need("zsh")
    (tmp_path / "_hotfield").write_text(hotfield("help", "--generate=zsh").stdout)
    (tmp_path / ".zshrc").write_text(
        "fpath=($ZDOTDIR $fpath); autoload -U compinit; compinit -u -D; bindkey -e; hotfield() { echo \"<$*>\"; }\n")
    driver = r"""
        zmodload zsh/zpty
        export ZDOTDIR=$PWD
        zpty shell zsh -d -i
        zpty -w shell $'hotfield repo\t--percent-l\t1 --format=j\t-s sym,typec\t'
        zpty -w shell $'hotfield c2c rec\t--fre\t9'
        zpty -w shell exit
        zpty -r shell"""
    shown = run("zsh", "-fc", driver, env={**os.environ, "TERM": "xterm"}, timeout=60).stdout
    assert re.search(r"<report --percent-limit=1 --format=json -s sym,typecln,?>", shown)
    assert "<c2c record --freq=9>" in shown
