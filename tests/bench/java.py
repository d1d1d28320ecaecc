"""The Java client under JMH, beside the generators that Java programs use in its place."""

import collections
import json
from pathlib import Path

import jars
from harness import run, succeed

PROJECT = Path(__file__).parent / "jmh"
ROUNDS = 5

CONFIG = """
node: 1
generators:
  wide:    {type: snowflake, layout: "time:41,node:1,sequence:21"}
  counter: {type: sequence, prefetch: 10ms}
"""

SNOWFLAKES = {"cosIdSnowflake": "CosId's Snowflake", "hutool": "Hutool", "myBatisPlus": "MyBatis-Plus"}
SHARED = ["idmintSnowflake", *SNOWFLAKES, "idmintCounter", "cosIdSegmentChain"]
ALONE = [*SHARED, "idmintCounterInBatches", "clock", "newArray"]


def one_round(daemon, benchmarks, threads):
    """Nanoseconds an ID, over all threads together. Each benchmark gets a JVM of its own."""
    results = daemon.folder / "jmh.json"
    class_path = f"{PROJECT}/target/classes:{PROJECT}/target/dependency/*"
    jmh = ["java", "-cp", class_path, "org.openjdk.jmh.Main", rf"\.({'|'.join(benchmarks)})$", "-t", threads]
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
    alone, shared = collections.defaultdict(list), collections.defaultdict(list)
    for _ in range(ROUNDS):
        for times, benchmarks, threads in ((alone, ALONE, 1), (shared, SHARED, 2)):
            for name, nanoseconds in one_round(daemon, benchmarks, threads).items():
                times[name].append(nanoseconds)

    report.comparing()
    chain = "CosId's segment chain"
    for times, threads in ((alone, "one thread"), (shared, "two threads")):
        for peer, name in SNOWFLAKES.items():
            report.compare(f"Java nextId, snowflake, {threads}", times["idmintSnowflake"], name, times[peer], 1)
        report.compare(f"Java nextId, counter, {threads}", times["idmintCounter"], chain, times["cosIdSegmentChain"])
    report.compare("Java nextId, counter, one thread", alone["idmintCounter"], "a bare System.nanoTime", alone["clock"])
    in_batches = "Java nextIds(500), counter", alone["idmintCounterInBatches"]
    report.compare(*in_batches, chain, alone["cosIdSegmentChain"], 5)
    report.compare(*in_batches, "a bare new long[500]", alone["newArray"])
