"""How soon a fleet goes on after its store has lost writes, and what its idle hosts cost the store."""

import concurrent.futures
import json
import re
import time

from fleet import await_ids, roll_calls, set_up, try_ids
from harness import BIN, run, succeed, wait_for
from report import duration
from rig import Rig
from servers import Etcd, MariaDB, Postgres, Redis
from servers.losses import Failover, Restore, start_primary

OUTAGE_SECONDS = 3  # The hosts' pauses between tries have then reached their longest.
IDLE_HOSTS = 300
IDLE_SECONDS = 40  # Each host writes its record once in this time.


def config(store, port=None, **settings):
    """The generator has the name that the case `load` asks for."""
    counter = {"type": "sequence", "store": "shared", "start_after": 0, "create_keys": True, "max_keys": 1_000_000}
    return json.dumps({"generators": {"counter": counter}, "stores": {"shared": store.settings(port, **settings)}})


def start_fleet(rig, text, count):
    daemons = [rig.new_daemon(text) for _ in range(count)]
    set_up(daemons[0])
    for daemon in daemons:
        await_ids(daemon, "counter")
    return daemons


def use_keys(rig, daemon, count):
    rig.case("load", daemon.socket, "binary", 1000, count, count, daemon=daemon)
    assert daemon.status()["generators"][0]["keys"] >= count


def time_return(rig, kind, loss, hosts=1, kept_keys=0, lost_keys=0, lowers_kept=False):
    """Gives the nanoseconds from the store's return until every host has a segment of a key that is new to it."""
    first = start_primary(rig.new_server, kind)
    risk = {"accept_data_loss": True} if kind is Redis else {}
    daemons = start_fleet(rig, config(first, first.port, **risk), hosts)
    if kept_keys:
        use_keys(rig, daemons[0], kept_keys)
    coming = loss(first, rig.new_server)
    lost = [id for daemon in daemons for id in await_ids(daemon, "counter:lost")]
    if lowers_kept:
        use_keys(rig, daemons[0].stop().start(), kept_keys)  # A new run takes a new segment of each.
    if lost_keys:
        use_keys(rig, daemons[0], kept_keys + lost_keys)

    samples = {key: first.highest(key) for key in map(str, range(0, kept_keys + lost_keys, 997))}
    store = coming.happen()
    if store is not first:  # It takes the old server's address, as a proxy would slow a host that has many keys.
        assert store.highest("lost") is None
        store.kill()
        store.port = first.port
        time.sleep(OUTAGE_SECONDS)
        store.start()

    def await_segment(daemon):
        while not try_ids(daemon, "counter:new"):
            time.sleep(0.05)

    started = time.perf_counter_ns()
    with concurrent.futures.ThreadPoolExecutor(hosts) as pool:
        list(pool.map(await_segment, daemons))
    took = time.perf_counter_ns() - started
    assert store.highest("lost") >= max(lost) and all(roll_calls(daemon) for daemon in daemons)
    assert all(store.highest(key) >= highest for key, highest in samples.items())
    return took


def roll_call(_, report):
    sizes = (
        ("50 hosts", {"hosts": 50}, 5),
        ("100,000 keys, of which 1,000 are lost", {"kept_keys": 99_000, "lost_keys": 1000}, 15),
        ("100,000 keys, all lost", {"lost_keys": 100_000}, 15),
        ("100,000 keys, all lower", {"kept_keys": 100_000, "lowers_kept": True}, 15),
    )
    report.heading("from the store's return until new segments flow", "with", "time", "goal")
    for name, kind, loss in (
        ("PostgreSQL fails over", Postgres, Failover),
        ("MariaDB fails over", MariaDB, Failover),
        ("Redis fails over", Redis, Failover),
        ("etcd is restored", Etcd, Restore),
    ):
        for size, numbers, goal in sizes:
            with Rig() as rig:
                took = time_return(rig, kind, loss, **numbers)
            report.row(name, size, duration(took), report.verdict(f"{name}: {size}", took <= goal * 1e9, f"{goal} s"))


def idle_fleet(rig, report):
    store = rig.new_server(Postgres, f"--max_connections={IDLE_HOSTS + 10}").start()
    daemons = start_fleet(rig, config(store), IDLE_HOSTS)
    wait_for(lambda: all(each.status()["stores"][0]["fleet"]["hosts"] == IDLE_HOSTS for each in daemons), "all", 300)

    def transactions():
        """Only a transaction that writes is given a number."""
        numbered = "pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
        return store.sql(f"SELECT xact_commit + xact_rollback, {numbered} FROM pg_stat_database WHERE datname = 'ids'")

    time.sleep(10)  # A connection may keep its statistics to itself for that long.
    (before,) = transactions()
    time.sleep(IDLE_SECONDS)
    (after,) = transactions()
    total, writes = ((late - early) / IDLE_SECONDS for early, late in zip(before, after))
    simulated = re.search(r"reads=(\d+) writes=(\d+)", succeed(run(BIN / "unit_tests", "[idle]", timeout=1800)))

    report.heading("idle hosts", "reads a second", "writes a second", "goal")
    for name, reads, written in (
        (f"{IDLE_HOSTS} on PostgreSQL", total - writes, writes),
        ("1,000 simulated, each with a claim", *map(int, simulated.groups())),
    ):
        verdict = report.verdict(f"idle hosts: {name}", reads <= 500 and written <= 50, "500 and 50")
        report.row(name, f"{reads:.0f}", f"{written:.0f}", verdict)
