"""A counter for each tenant: on a distant store, all at once, and by the million."""

import json
import statistics
import time
from pathlib import Path

import wire
from fleet import await_ids
from proxy import DelayProxy
from report import duration, in_turns, mib, multiple, with_spread
from rig import Rig, cpu_nanoseconds
from servers import MariaDB, Postgres, Redis

STORE_DELAY_SECONDS = 0.020
STEADY_SECONDS = 30
TIMEOUT_NS = 5e9


def config(kind, store=None):
    """The generator has the name that the case `load` asks for."""
    counter = {"type": kind, "max_keys": 1_000_000}
    if store:
        counter |= {"store": "shared", "epoch": "2022-01-01T00:00:00Z"}
    generators = {"snowflake": {"type": "snowflake"}, "counter": counter}
    return json.dumps({"node": 1, "generators": generators} | ({"stores": {"shared": store}} if store else {}))


def open_daily(rig, settings):
    """A new fleet's first roll call is over by the time that this returns."""
    daemon = rig.new_daemon(config("daily", settings))
    await_ids(daemon, "counter")
    return daemon


def use_keys(rig, daemon, count):
    """Takes an ID for each of so many keys, and gives the nanoseconds that it took."""
    took = rig.case("load", daemon.socket, "binary", 1000, count, count, daemon=daemon)["ns"] * count
    assert daemon.status()["generators"][1]["keys"] >= count
    return took


def distant_store(_, report):
    report.heading(
        "daily keys at one ID a second each", "keys", "refused", "p50", "p99", "longest", "exchanges a second", "goal"
    )
    for name, kind, keys in (
        ("Redis, 20 ms away", Redis, 10_000),
        ("no store", None, 10_000),
        ("MariaDB, 20 ms away", MariaDB, 2000),
        ("PostgreSQL, 20 ms away", Postgres, 2000),
        ("no store", None, 2000),
    ):
        with Rig() as rig:
            store = kind and rig.new_store(kind)
            settings = store and store.settings(rig.enter_context(DelayProxy(store, STORE_DELAY_SECONDS)).port)
            daemon = open_daily(rig, settings)
            waits = rig.case("tenants", daemon.socket, "counter", keys, STEADY_SECONDS, 1000, daemon=daemon)
            met = waits["refused"] == 0 and waits["longest"] < TIMEOUT_NS
            report.row(
                name,
                f"{keys:,}",
                f"{waits['refused']:,.0f} of {keys * STEADY_SECONDS:,}",
                *(duration(waits[figure]) for figure in ("p50", "p99", "longest")),
                f"{daemon.status()['stores'][0]['calls'] / STEADY_SECONDS:.1f}" if store else "",
                report.verdict(f"{keys:,} keys on {name}", met, "no timeout") if store else "",
            )


def all_at_once(_, report):
    def ask(kind, delay_seconds=0):
        with Rig() as rig:
            store = kind and rig.new_store(kind)
            port = rig.enter_context(DelayProxy(store, delay_seconds)).port if delay_seconds else None
            daemon = open_daily(rig, store and store.settings(port))
            return rig.case("tenants", daemon.socket, "counter", 10_000, 1, 0, daemon=daemon)

    cases = {"a local Redis": (Redis,), "Redis, 20 ms away": (Redis, STORE_DELAY_SECONDS), "no store": (None,)}
    rounds = [{name: ask(*arguments) for name, arguments in cases.items()} for _ in range(3)]
    report.heading("10,000 new daily keys ask at once", "refused", "the last is answered after", "goal")
    for name in cases:
        refused = sum(figures[name]["refused"] for figures in rounds)
        times = [figures[name]["longest"] for figures in rounds]
        met = refused == 0 and max(times) <= 2e9
        goal = report.verdict("10,000 keys at once", met, "all within 2 s") if name == "a local Redis" else ""
        report.row(name, f"{refused:,.0f}", with_spread(times), goal)


def time_status(daemon, count=300):
    with daemon.connect() as connection:
        started = time.perf_counter_ns()
        for _ in range(count):
            assert wire.ask(connection, wire.frame(wire.STATUS)).code == wire.OK
        return {"ns": (time.perf_counter_ns() - started) / count}


def bytes_for_a_new_key(daemon, count=500):
    """The keys come one at a time, so that none shares a save. What goes to a socket is not in `wchar`."""

    def written():
        fields = dict(line.split(": ") for line in Path(f"/proc/{daemon.process.pid}/io").read_text().splitlines())
        return int(fields["wchar"])

    before = written()
    with daemon.connect() as connection:
        for key in range(count):
            wire.take(connection, f"counter:new{key}")
    return (written() - before) / count


def cost_of_a_key(_, report):
    report.heading("cost", "at 10,000 keys", "at 100,000 keys", "ratio", "goal")

    def row(what, few, many, ratio, goal):
        report.row(what, few, many, multiple(ratio), report.verdict(what, ratio <= goal, f"at most {goal:g}×"))

    for name, kind, store in (("a local sequence", "sequence", None), ("daily on Redis", "daily", Redis)):
        with Rig() as rig:
            few, many = (rig.new_daemon(config(kind, store and rig.new_store(store).settings())) for _ in range(2))
            use_keys(rig, few, 10_000)
            use_keys(rig, many, 100_000)
            times = in_turns({"few": lambda: time_status(few), "many": lambda: time_status(many)})
            ratio = statistics.median(times["many"]) / statistics.median(times["few"])
            row(f"a status, {name}", with_spread(times["few"]), with_spread(times["many"]), ratio, 1.5)
            less, more = bytes_for_a_new_key(few), bytes_for_a_new_key(many)
            row(f"written for a new key, {name}", f"{less / 1024:.1f} KiB", f"{more / 1024:.1f} KiB", more / less, 2)


def status_flood(rig, report):
    daemon = rig.new_daemon(config("sequence"))
    use_keys(rig, daemon, 20_000)
    *others, caller = (rig.enter_context(daemon.connect()) for _ in range(14_001))

    def wait_behind(request):
        """The daemon is held still while all ask, so that the ID is asked for last."""
        wire.take(caller)
        daemon.pause()
        for connection in others:
            connection.sendall(request * 4)
        caller.sendall(wire.next_frame())
        started = time.perf_counter_ns()
        daemon.resume()
        wire.as_run(wire.read_reply(caller))
        waited = time.perf_counter_ns() - started
        assert all(wire.read_reply(connection).code == wire.OK for connection in others for _ in range(4))
        return {"ns": waited}

    times = in_turns(
        {"status": lambda: wait_behind(wire.frame(wire.STATUS)), "ids": lambda: wait_behind(wire.next_frame())}, 3
    )
    report.heading("14,000 connections each ask 4 times, at 20,000 keys", "the next snowflake waits")
    report.row("for a status", with_spread(times["status"]))
    report.row("for a snowflake", with_spread(times["ids"]))


def time_start(daemon):
    """From the start of the process to a snowflake."""
    daemon.stop()
    started = time.perf_counter_ns()
    with daemon.start().connect() as connection:
        wire.take(connection)
    return {"ns": time.perf_counter_ns() - started}


def cpu_share_at_20_snowflakes_a_second(rig, daemon):
    before, started = cpu_nanoseconds(daemon), time.perf_counter_ns()
    rig.case("paced", "snowflake", 20, 200, daemon=daemon)
    return (cpu_nanoseconds(daemon) - before) / (time.perf_counter_ns() - started)


def million_keys(rig, report):
    full, empty = (rig.new_daemon(config("sequence")) for _ in range(2))
    making_took = use_keys(rig, full, 1_000_000)
    making_kib = full.peak_kib()
    starts = in_turns({"full": lambda: time_start(full), "empty": lambda: time_start(empty)}, 3)
    assert full.status()["generators"][1]["keys"] >= 1_000_000
    cpu, cpu_when_empty = (cpu_share_at_20_snowflakes_a_second(rig, daemon) for daemon in (full, empty))

    def row(what, ours, baseline, met=None, goal=None):
        report.row(what, ours, baseline, report.verdict(f"1,000,000 keys: {what}", met, goal) if goal else "")

    report.heading("a local sequence", "with 1,000,000 keys", "with none", "goal")
    started_in_time = statistics.median(starts["full"]) <= 2e9
    row("start, to the first ID", with_spread(starts["full"]), with_spread(starts["empty"]), started_in_time, "2 s")
    resident = full.resident_kib()
    row("resident memory", mib(resident), mib(empty.resident_kib()), resident <= 256 * 1024, "256 MiB")
    row("its peak since the start", mib(full.peak_kib()), mib(empty.peak_kib()))
    row("CPU at 20 snowflakes a second", f"{cpu:.2%}", f"{cpu_when_empty:.2%}", cpu <= 0.01, "1%")
    use_keys(rig, full, 1_000_000)
    row("resident memory once every key has been used again", mib(full.resident_kib()), "")
    row("the run that made the keys: time; peak memory", f"{duration(making_took)}; {mib(making_kib)}", "")
