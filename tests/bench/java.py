"""The Java client, in the grid and under JMH, beside the generators that Java programs use in its place."""

import collections
import contextlib
import functools
import json
import subprocess
from pathlib import Path

import grid
import jars
from harness import run, succeed

PROJECT = Path(__file__).parent / "jmh"
ROUNDS = 5

# A heap that is touched beforehand is like that of a service which has run for a while.
HEAP = "-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch"

CONFIG = """
node: 1
generators:
  wide:    {type: snowflake, layout: "time:41,node:1,sequence:21"}
  counter: {type: sequence, prefetch: 10ms}
"""

SNOWFLAKES = {"cosIdSnowflake": "CosId's Snowflake", "hutool": "Hutool", "myBatisPlus": "MyBatis-Plus"}
SHARED = ["idmintSnowflake", *SNOWFLAKES, "idmintCounter", "cosIdSegmentChain"]
ALONE = [*SHARED, "idmintCounterInBatches", "clock", "newArray"]


def jvm(borrows):
    """The client borrows only with junixsocket."""
    found = [jar for jar in PROJECT.glob("target/dependency/*.jar") if borrows or "junixsocket" not in jar.name]
    return "java", "-cp", ":".join(map(str, [PROJECT / "target/classes", *found]))


@functools.cache
def build():
    jars.client()
    jars.maven("-f", PROJECT, "clean", "compile", "dependency:copy-dependencies")


@contextlib.contextmanager
def warm_cell(daemon, row):
    """Gives a way to time one round at some pace. The JVM lasts for all of them, since it is slow to warm up."""
    command = [*jvm(borrows=True), *HEAP, "io.idmint.bench.Cell", row.generator, row.gives, str(row.keys)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=daemon.client_environment(), **pipes) as process:

        def measure(pace_ms):
            print(pace_ms, grid.SLOW_CALLS if pace_ms else 2_000_000, file=process.stdin, flush=True)
            ours, theirs = map(float, process.stdout.readline().split())
            return {"ns": ours, "peer_ns": theirs, "cost": ours / theirs}

        yield measure


def goals_of(row):
    """Plain integers are held to CosId's speed, and the rest to the same goals as in C."""
    return (2, 1) if row.gives == "integer" and not row.keys else (row.slow_goal, row.flat_out_goal)


def grid_java(rig, report):
    build()
    daemon = rig.new_daemon(grid.CONFIG)
    with contextlib.ExitStack() as present_row:

        @functools.lru_cache(maxsize=1)
        def cell_of(row):
            present_row.close()
            return present_row.enter_context(warm_cell(daemon, row))

        def measure(row, pace_ms):
            return cell_of(row)(pace_ms)

        grid.print_grid(report, "Java", SNOWFLAKES["cosIdSnowflake"], measure, goals_of)


def one_round(daemon, benchmarks, threads, borrows=False):
    """Nanoseconds an ID, over all threads together. Each benchmark gets a JVM of its own."""
    results = daemon.folder / "jmh.json"
    jmh = [*jvm(borrows), *HEAP, "org.openjdk.jmh.Main", rf"\.({'|'.join(benchmarks)})$", "-t", threads]
    timing = "-f 1 -wi 2 -w 500ms -i 1 -r 1s -bm thrpt -tu ns -foe true".split()
    succeed(run(*jmh, *timing, "-rf", "json", "-rff", results, env=daemon.client_environment(), timeout=900))
    return {
        result["benchmark"].rpartition(".")[2]: 1 / result["primaryMetric"]["score"]
        for result in json.loads(results.read_text())
    }


def java(rig, report):
    build()
    daemon = rig.new_daemon(CONFIG)
    report.comparing()
    alone, shared = collections.defaultdict(list), collections.defaultdict(list)
    for _ in range(ROUNDS):
        for times, benchmarks, threads in ((alone, ALONE, 1), (shared, SHARED, 2)):
            for name, nanoseconds in one_round(daemon, benchmarks, threads).items():
                times[name].append(nanoseconds)
            times["borrowing"] += one_round(daemon, ["idmintSnowflake"], threads, borrows=True).values()

    chain = "CosId's segment chain"
    for times, threads, borrowing_goal in ((alone, "one thread", 1), (shared, "two threads", 2)):
        for peer, name in SNOWFLAKES.items():
            report.compare(f"Java nextId, snowflake, {threads}", times["idmintSnowflake"], name, times[peer], 1)
        borrowing = f"Java nextId, snowflake, {threads}, borrowing", times["borrowing"]
        report.compare(*borrowing, SNOWFLAKES["cosIdSnowflake"], times["cosIdSnowflake"], borrowing_goal)
        report.compare(f"Java nextId, counter, {threads}", times["idmintCounter"], chain, times["cosIdSegmentChain"])
    report.compare("Java nextId, counter, one thread", alone["idmintCounter"], "a bare System.nanoTime", alone["clock"])
    in_batches = "Java nextIds(500), counter", alone["idmintCounterInBatches"]
    report.compare(*in_batches, chain, alone["cosIdSegmentChain"], 5)
    report.compare(*in_batches, "a bare new long[500]", alone["newArray"])
