"""Stores that the released daemon has filled, taken over or shared by this one."""

import pytest

from configurations import lose_counter
from fleet import (
    TODAY,
    UTC_OFFSET,
    await_hold,
    await_ids,
    await_roll_call_end,
    await_store,
    raise_above,
    recover,
)
from harness import RELEASED, assert_distinct, increasing, succeed
from servers import Redis, stores_config

YEAR = TODAY[:4]


def config(store):
    serial = f'type: serial, store: shared, zone: "{UTC_OFFSET}"'
    return f"""{stores_config(shared=store.settings())}
generators:
  users:   {{type: sequence, store: shared}}
  order:   {{{serial}, format: "SO{{yyyy}}-{{n:6}}"}}
  invoice: {{{serial}, format: "{{key}}/{{yyyy}}-{{n:6}}"}}
"""


NAMES = ["users", "order", "invoice:acme"]


@pytest.fixture
def released(host):
    def make(store):
        daemon = host(config(store), version=RELEASED).init().start()
        for name in ("users", "order", "invoice"):
            raise_above(daemon, name, 0)
        return daemon

    return make


def counts(daemon, name, count=1):
    lines = succeed(daemon.cli("next", name, "-n", count, "--timeout", "60s")).split()
    return [int(line.rpartition("-")[2]) for line in lines]


def test_a_new_host_goes_on_from_counters_and_floors_with_no_setup(host, store, released):
    old = released(store)
    raise_above(old, "invoice", 500)
    before = {name: counts(old, name, 50) for name in NAMES}
    old.stop()

    new = host(config(store)).init().start()
    for name in NAMES:
        assert increasing(before[name] + counts(new, name, 50))
    assert counts(new, "invoice:unused") == [501] and new.problems() == []


def test_a_witness_alone_shows_that_a_store_is_set_up(host, server):
    redis = server(Redis).start()
    only_serials = config(redis).replace("users:   {type: sequence, store: shared}", "")
    raise_above(host(only_serials, version=RELEASED).init().start(), "invoice", 0)
    assert counts(host(only_serials).init().start(), "invoice:acme") == [1]


def test_a_deleted_counter_that_has_the_releases_mark_is_not_made_anew(host, store, released):
    old = released(store)
    before = counts(old, "invoice:acme", 50)
    old.stop()
    store.delete(f"invoice:acme:{YEAR}")

    new = host(config(store)).init().start()
    assert "idmint raise invoice:acme" in new.cli("next", "invoice:acme", "--timeout", "60s").stderr
    assert store.highest(f"invoice:acme:{YEAR}") is None
    raise_above(new, "invoice:acme", before[-1])
    assert increasing(before + counts(new, "invoice:acme"))


def test_a_loss_that_the_release_had_seen_still_waits_for_an_admin(server, released):
    redis = server(Redis).start()
    daemon = released(redis)
    highest = lose_counter(daemon, redis, "users", "users")
    # Once the counter is high again, nothing but the state says that it was lost.
    redis.set_highest("users", 100_000)
    assert await_hold(daemon.stop().upgrade().start(), "users") == []
    recover(daemon, highest={"users": 200_000, "order": 0, "invoice": 0})
    assert await_ids(daemon, "users")[0] > 200_000 > highest
    await_roll_call_end(daemon.stop().start())


def test_daemons_of_both_versions_share_sequences_and_serials(host, store, released):
    old, new = released(store), host(config(store)).init().start()
    # Each version is the first to use one of the keys.
    for name, order in [(name, [old, new]) for name in NAMES] + [("invoice:other", [new, old])]:
        assert assert_distinct(*(counts(daemon, name, 200) for daemon in order * 3)) == 1200
    assert old.problems() == new.problems() == []


def test_a_serial_that_the_release_uses_takes_no_reset(host, server, released):
    redis = server(Redis).start()
    old = released(redis)
    before = counts(old, "order")
    new = host(config(redis).replace('"SO{yyyy}-{n:6}"', '"SO{yyyy}-{n:6}", reset: never')).init().start()
    assert "new name" in new.cli("next", "order", "--timeout", "60s").stderr
    new.stop().configure(config(redis))
    assert increasing(before + counts(new.start(), "order"))


def test_an_upgraded_host_makes_the_fleets_table_if_it_may_and_otherwise_names_the_sql(sql_store, released):
    sql_store.sql("DROP TABLE idmint_fleet")
    daemon = released(sql_store)
    before = counts(daemon, "users", 5)
    await_store(daemon.stop().upgrade().start(), "down", "CREATE TABLE IF NOT EXISTS")

    sql_store.sql(f"GRANT CREATE ON {'ids.*' if sql_store.type == 'mysql' else 'SCHEMA public'} TO ids")
    assert increasing(before + counts(daemon.stop().start(), "users", 5))
    assert sql_store.sql("SELECT 1 FROM idmint_fleet") and daemon.problems() == []
