"""How soon a fleet goes on after its store has lost writes, and what its idle hosts cost the store."""

import concurrent.futures
import contextlib
import json
import time

from fleet import await_ids, set_up, try_ids
from harness import wait_for
from proxy import Proxy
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


def time_return(rig, kind, loss, hosts, keys):
    """Gives the nanoseconds from the store's return until every host has a segment of a key that is new to it."""
    proxy = rig.enter_context(contextlib.closing(Proxy(start_primary(rig.new_server, kind))))
    risk = {"accept_data_loss": True} if kind is Redis else {}
    daemons = start_fleet(rig, config(proxy.server, proxy.port, **risk), hosts)
    coming = loss(proxy.server, rig.new_server)
    lost = [id for daemon in daemons for id in await_ids(daemon, "counter:lost")]
    if keys:
        rig.case("load", daemons[0].socket, "binary", 1000, keys, keys, daemon=daemons[0])
        assert daemons[0].status()["generators"][0]["keys"] >= keys

    proxy.disconnect()
    store = coming.happen()
    assert store.highest("lost") is None
    time.sleep(OUTAGE_SECONDS)

    def await_segment(daemon):
        while not try_ids(daemon, "counter:new"):
            time.sleep(0.05)

    proxy.reconnect(store)
    started = time.perf_counter_ns()
    with concurrent.futures.ThreadPoolExecutor(hosts) as pool:
        list(pool.map(await_segment, daemons))
    took = time.perf_counter_ns() - started
    assert store.highest("lost") >= max(lost)
    return took


def roll_call(_, report):
    report.heading("from the store's return until new segments flow", "50 hosts", "goal", "100,000 keys", "goal")
    for name, kind, loss in (
        ("PostgreSQL fails over", Postgres, Failover),
        ("MariaDB fails over", MariaDB, Failover),
        ("Redis fails over", Redis, Failover),
        ("etcd is restored", Etcd, Restore),
    ):
        cells = []
        for size, hosts, keys, goal in (("50 hosts", 50, 0, 5), ("100,000 keys", 1, 100_000, 15)):
            with Rig() as rig:
                took = time_return(rig, kind, loss, hosts, keys)
            cells += [duration(took), report.verdict(f"{name}, at {size}", took <= goal * 1e9, f"{goal} s")]
        report.row(name, *cells)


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
    report.heading("idle hosts on PostgreSQL", "reads a second", "writes a second")
    report.row(IDLE_HOSTS, f"{total - writes:.0f}", f"{writes:.1f}")
