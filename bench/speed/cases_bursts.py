"""How true software bursts are, and what they gain and cost on a server. Each build of Redis takes a minute, once."""
import bisect
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

from cases_fdo import FILES, FLAGS, ROUNDS_FOR_EACH_RUN, TRAINING, build, conversion, plain_build, saving
from harness import Bench, Command, Failed, Row, case

OVERLAP_TARGET = "85% overlap"
COUNTING = "-finstrument-function-entry-bare"
REDIS_TRAINING_REQUESTS = 300_000  # Of each command.
REDIS_TIMED_REQUESTS = 100_000


def counter_object(bench: Bench) -> Path:
    return bench.cached("count_entries.o", lambda path: bench.run(
        [bench.tool("clang-19"), "-O2", "-c", FILES / "count_entries.c", "-o", path]))


def redis_build(bench: Bench, name: str, *flags: str, link: str = "") -> Path:
    def make(path: Path) -> None:
        shutil.copytree(bench.given("redis"), path, dirs_exist_ok=True)
        clients = ["redis-cli", "redis-benchmark"] if not flags else []
        bench.run(["make", "-C", path / "src", f"CC={bench.tool('clang-19')}", "MALLOC=libc", "OPTIMIZATION=",
                   f"REDIS_CFLAGS={' '.join([*FLAGS, *flags])}", f"REDIS_LDFLAGS={link}", "redis-server", *clients])

    return bench.cached(name, make) / "src" / "redis-server"


def serve(bench: Bench, server: Command, requests: int, **environment: str) -> float:
    """Runs Redis's own benchmark against the server, and returns the CPU time of the server's command."""
    clients = redis_build(bench, "redis-plain").parent
    socket = ["-s", "redis.sock"]
    options = ["--port", "0", "--unixsocket", "redis.sock", "--save", "", "--enable-debug-command", "yes"]
    (bench.work / "redis.sock").unlink(missing_ok=True)
    with subprocess.Popen([*map(str, server), *options], cwd=bench.work, stdout=subprocess.DEVNULL,
                          env={**os.environ, **environment}) as process:
        try:
            while not (bench.work / "redis.sock").exists():
                if process.poll() is not None:
                    raise Failed(f"{server[0]} did not start")
                time.sleep(0.05)
            bench.run([clients / "redis-cli", *socket, "debug", "populate", 500_000, "key:000000", 16])
            bench.run([clients / "redis-benchmark", *socket, "-q", "-t", "set,get,incr,hset,zadd", "-n", requests,
                       "-r", 500_000, "-P", 16])
            bench.run([clients / "redis-cli", *socket, "shutdown", "nosave"])
            usage = os.wait4(process.pid, 0)[2]
        finally:
            process.terminate()
    return float(usage.ru_utime + usage.ru_stime)


def redis_profile(bench: Bench) -> Path:
    server = redis_build(bench, "redis-plain")
    recording = bench.cached("redis-plain.data", lambda path: serve(
        bench, [bench.hotfield, "record", "-b", "-o", path, "--", server], REDIS_TRAINING_REQUESTS))
    return bench.cached("redis-plain.prof", lambda path: bench.run(
        [bench.hotfield, "fdo", f"--binary={server}", f"--profile={recording}", f"--out={path}"]))


def counted_entries(bench: Bench, binary: Path, counts: Path) -> Counter[str]:
    symbols = sorted((int(address, 16), name) for address, name in re.findall(
        r"^(\w+) [tT] ([^.\s]+)", bench.run([bench.tool("nm"), binary]), re.M))
    entries: Counter[str] = Counter()
    for address, count in (map(int, line.split()) for line in counts.read_text().splitlines()):
        entries[symbols[bisect.bisect_left(symbols, (address + 1, "")) - 1][1]] += count
    return entries


def overlap(counted: Counter[str], profile: Path) -> Row:
    """The sum, over all functions, of the lesser of a function's two shares of the entries."""
    sampled = Counter({name: int(count) for name, count in re.findall(r"^(\S+):\d+:(\d+)$", profile.read_text(), re.M)})
    shares = {name: (counted[name] / counted.total(), sampled[name] / sampled.total()) for name in counted | sampled}
    common = sum(min(pair) for pair in shares.values())
    worst = max(shares, key=lambda name: abs(shares[name][0] - shares[name][1]))
    return Row(note=f"{100 * common:.1f}% overlap; furthest off is {worst}, with "
                    f"{100 * shares[worst][1]:.1f}% of the entries for {100 * shares[worst][0]:.1f}%")


@case("bursts-overlap-sqlite", "Functions' entry counts in SQLite", peer="instrumented build", target=OVERLAP_TARGET)
def overlap_on_sqlite(bench: Bench) -> Row:
    counting = build(bench, "fdo-entries", COUNTING, link=("-no-pie", str(counter_object(bench))))
    counts = bench.cached("fdo-entries.txt", lambda path: bench.run(
        [counting, TRAINING], env={"ENTRY_COUNTS": str(path)}))
    profile = bench.work / "fdo-plain.txt"
    bench.run(conversion(bench, plain_build(bench), "text", profile))
    return overlap(counted_entries(bench, counting, counts), profile)


@case("bursts-overlap-redis", "The same in Redis", peer="instrumented build", target=OVERLAP_TARGET)
def overlap_on_redis(bench: Bench) -> Row:
    counting = redis_build(bench, "redis-entries", COUNTING, link=f"-no-pie {counter_object(bench)}")
    counts = bench.cached("redis-entries.txt", lambda path: serve(
        bench, [counting], REDIS_TRAINING_REQUESTS, ENTRY_COUNTS=str(path)))
    return overlap(counted_entries(bench, counting, counts), redis_profile(bench))


@case("fdo-gain-redis", "Redis built with a burst profile", peer="-O2", target="5% less CPU time")
def gain_on_redis(bench: Bench) -> Row:
    servers = [redis_build(bench, "redis-plain"),
               redis_build(bench, "redis-sampled", f"-fprofile-sample-use={redis_profile(bench)}")]
    times: list[list[float]] = [[], []]
    for turn in range(ROUNDS_FOR_EACH_RUN * bench.runs):
        for index in (turn % 2, 1 - turn % 2):
            times[index].append(serve(bench, [servers[index]], REDIS_TIMED_REQUESTS))
    return Row(note=f"the server's CPU time cut by {saving(*times)}; {len(times[0])} paired runs, 95% interval")
