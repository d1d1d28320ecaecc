"""The Java client under JMH, beside the generators that Java programs use in its place."""

import collections
import json
from pathlib import Path

import jars
from harness import run, succeed
from report import in_turns

PROJECT = Path(__file__).parent / "jmh"
ROUNDS = 5

CONFIG = """
node: 1
generators:
  wide:      {type: snowflake, layout: "time:41,node:1,sequence:21"}
  counter:   {type: sequence, prefetch: 10ms}
  snowflake: {type: snowflake}
  sequence:  {type: sequence}
"""

SNOWFLAKES = {"cosIdSnowflake": "CosId's Snowflake", "hutool": "Hutool", "myBatisPlus": "MyBatis-Plus"}
SHARED = ["idmintSnowflake", *SNOWFLAKES, "idmintCounter", "cosIdSegmentChain"]
ALONE = [*SHARED, "idmintCounterInBatches", "clock", "newArray"]


def jvm(borrows):
    """The client borrows only with junixsocket."""
    found = [jar for jar in PROJECT.glob("target/dependency/*.jar") if borrows or "junixsocket" not in jar.name]
    return "java", "-cp", ":".join(map(str, [PROJECT / "target/classes", *found]))


def paced(daemon, report):
    def measure(name, borrows):
        command = *jvm(borrows), "io.idmint.bench.Paced", name
        return lambda: json.loads(succeed(run(*command, env=daemon.client_environment(), timeout=900)))

    ours = {
        f"Java nextId, {name}, 20 IDs a second, p50, {way}": measure(name, borrows)
        for way, borrows in (("borrowing", True), ("over the socket", False))
        for name in ("snowflake", "sequence")
    }
    peer = SNOWFLAKES["cosIdSnowflake"]
    times = in_turns(ours | {peer: measure("cosid", False)}, ROUNDS)
    for case in ours:
        report.compare(case, times[case], peer, times[peer], 0.5 if case.endswith("borrowing") else None)


def one_round(daemon, benchmarks, threads, borrows=False):
    """Nanoseconds an ID, over all threads together. Each benchmark gets a JVM of its own."""
    results = daemon.folder / "jmh.json"
    jmh = [*jvm(borrows), "org.openjdk.jmh.Main", rf"\.({'|'.join(benchmarks)})$", "-t", threads]
    timing = "-f 1 -wi 2 -w 500ms -i 1 -r 1s -bm thrpt -tu ns -foe true".split()
    succeed(run(*jmh, *timing, "-rf", "json", "-rff", results, env=daemon.client_environment(), timeout=900))
    return {
        result["benchmark"].rpartition(".")[2]: 1 / result["primaryMetric"]["score"]
        for result in json.loads(results.read_text())
    }


def java(rig, report):
    jars.client()
    jars.maven("-f", PROJECT, "clean", "compile", "dependency:copy-dependencies")
    daemon = rig.new_daemon(CONFIG)
    report.comparing()
    paced(daemon, report)

    alone, shared = collections.defaultdict(list), collections.defaultdict(list)
    for _ in range(ROUNDS):
        for times, benchmarks, threads in ((alone, ALONE, 1), (shared, SHARED, 2)):
            for name, nanoseconds in one_round(daemon, benchmarks, threads).items():
                times[name].append(nanoseconds)
            times["borrowing"] += one_round(daemon, ["idmintSnowflake"], threads, borrows=True).values()

    chain = "CosId's segment chain"
    for times, threads in ((alone, "one thread"), (shared, "two threads")):
        for peer, name in SNOWFLAKES.items():
            report.compare(f"Java nextId, snowflake, {threads}", times["idmintSnowflake"], name, times[peer], 1)
        borrowing = f"Java nextId, snowflake, {threads}, borrowing", times["borrowing"]
        report.compare(*borrowing, SNOWFLAKES["cosIdSnowflake"], times["cosIdSnowflake"])
        report.compare(f"Java nextId, counter, {threads}", times["idmintCounter"], chain, times["cosIdSegmentChain"])
    report.compare("Java nextId, counter, one thread", alone["idmintCounter"], "a bare System.nanoTime", alone["clock"])
    in_batches = "Java nextIds(500), counter", alone["idmintCounterInBatches"]
    report.compare(*in_batches, chain, alone["cosIdSegmentChain"], 5)
    report.compare(*in_batches, "a bare new long[500]", alone["newArray"])
