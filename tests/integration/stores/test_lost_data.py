"""Ways in which a store that lost data could make a host repeat IDs. test_roll_call.py has whole fleets under load."""

import concurrent.futures
import json
import time

import pytest

from fleet import (
    UTC_OFFSET,
    ask_at_once,
    await_hold,
    await_ids,
    await_incident,
    await_roll_call_end,
    counters_config,
    manuals_fleet,
    node_of,
    pool_config,
    recover,
    set_up,
)
from harness import assert_distinct, preload, run, succeed
from manual import doc_blocks, filled_in
from network import with_programs
from servers import MariaDB, Postgres, Redis, stores_config
from servers.losses import Failover, Restore, Wipe, start_primary

EPHEMERAL = "state: ephemeral\n"


def config(store, port=None, **settings):
    shared = {"store": "shared", "segment": 100}
    generators = {
        "users": shared | {"type": "sequence", "start_after": 0},
        "tickets": shared
        | {"type": "sequence", "start_after": 0, "create_keys": True, "key_format": store.counter_prefix + "{name}"},
        "invoice": shared | {"type": "serial", "format": "INV{yyyy}-{n:6}", "zone": UTC_OFFSET},
    }
    return stores_config(shared=store.settings(port, **settings)) + f"generators: {json.dumps(generators)}\n"


def behind(proxy, **settings):
    return config(proxy.server, proxy.port, **settings)


def take(daemon, name, count):
    """As an app does, which fails on any error."""
    return succeed(daemon.cli("next", name, "-n", count, "--timeout", "60s")).split()


def test_a_busy_host_does_not_hide_the_loss_of_a_quiet_hosts_segment(host, server, postgres, proxy_to):
    proxy = proxy_to(postgres)
    busy, quiet = (host(behind(proxy)).init().start() for _ in range(2))
    before = take(set_up(busy), "users", 10)
    failover = Failover(postgres, server)
    lost = take(quiet, "users", 1000)
    assert failover.replica.highest("users") < int(lost[-1])

    with concurrent.futures.ThreadPoolExecutor() as pool:
        proxy.disconnect()
        waiting = pool.submit(take, busy, "users", 3000)
        proxy.reconnect(failover.happen())
        assert_distinct(before, lost, waiting.result(), take(quiet, "users", 300))
    await_roll_call_end(busy, quiet)


def test_a_new_pod_does_not_get_the_number_whose_claim_was_lost(host, server, postgres, proxy_to):
    proxy = proxy_to(postgres)
    pod_config = EPHEMERAL + pool_config(postgres.settings(proxy.port)).replace("local: {type: sequence}", "")
    oldest = host(pod_config).start()
    await_ids(oldest)
    failover = Failover(postgres, server)
    pod = host(pod_config).start()
    node = node_of(await_ids(pod)[0])
    assert node not in failover.replica.claims()

    proxy.apply_loss(failover)
    pods = [oldest, pod, host(pod_config).start()]
    nodes = [node_of(await_ids(each)[0]) for each in reversed(pods)]
    assert assert_distinct(nodes) == 3 and nodes[1] == node
    await_roll_call_end(*pods)
    assert set(failover.replica.claims()) == set(nodes)


@pytest.mark.parametrize("kind, state", [(Postgres, EPHEMERAL), (MariaDB, "")], ids=["ephemeral", "durable"])
def test_a_new_host_does_not_believe_a_restored_dump(host, server, kind, state):
    store = server(kind).start()
    names = ("users", "tickets:acme", "invoice")
    old = set_up(host(config(store)).init().start()).stop()
    restore = Restore(store)
    issued = {name: take(old if old.process else old.start(), name, 50) for name in names}
    old.stop()

    restore.happen()
    new = host(config(store) + state).init().start()
    assert [await_hold(new, name) for name in names[:2]] == [[], []]
    assert "idmint store recover" in new.cli("next", "invoice", "--timeout", "200ms").stderr
    recover(new, highest={name: ids[-1] for name, ids in issued.items()})
    for name in names:
        assert_distinct(issued[name], take(new, name, 50))


@pytest.fixture
def waiting(host, postgres, proxy_to):
    """An ephemeral host after a restore, and the IDs of one that has died."""
    proxy = proxy_to(postgres)
    survivor = host(behind(proxy) + EPHEMERAL).start()
    dead = host(behind(proxy), env={"LD_PRELOAD": preload("name_shim"), "HOST_NAME": "web-17"}).init().start()
    succeed(survivor.cli("raise", "users", "--above", 100))
    take(dead, "users", 1)
    restore = Restore(postgres)
    lost = [int(id) for id in take(dead, "users", 1000)]
    dead.kill()
    proxy.apply_loss(restore)
    await_incident(survivor)
    return survivor, dead, lost


def test_neither_a_restart_nor_the_setups_old_commands_end_the_wait_for_an_admin(waiting):
    survivor, _, lost = waiting
    incident = await_incident(survivor)
    assert "web-17" in survivor.findings()["store_changed"]
    assert "web-17" in succeed(survivor.cli("store", "hosts", "shared"))

    assert await_hold(survivor.kill().start(), "users") == []
    for command in (["raise", "users", "--above", 100], ["store", "init", "shared"]):
        survivor.cli(*command, "--timeout", "1s")
        assert await_hold(survivor, "users") == []
    wrong = survivor.cli("store", "recover", "shared", "--incident", "0" * len(incident), "--no-loss")
    assert wrong.returncode == 1 and await_incident(survivor) == incident

    recover(survivor, highest={"users": lost[-1], "tickets": 0, "invoice": 0})
    assert await_ids(survivor, "users")[0] > lost[-1]
    assert "web-17" not in succeed(survivor.cli("store", "hosts", "shared"))


def test_the_manuals_recovery_works_as_printed(host, postgres, scratch):
    text, set_up_store = manuals_fleet(postgres)
    survivor, dead = (host(text).init().start() for _ in range(2))
    database = {"PGHOST": postgres.folder, "PGPORT": postgres.port, "PGUSER": "postgres", "PGDATABASE": "ids"}
    env = with_programs(IDMINT_SOCKET=survivor.socket, **database)
    succeed(run("sh", "-ec", set_up_store, env=env))
    restore = Restore(postgres)
    lost = [int(id) for id in take(dead, "users", 5000)]
    dead.kill()
    restore.happen()
    postgres.sql("CREATE TABLE users AS SELECT %s AS id", lost[-1])

    (script,) = doc_blocks("fleet.md", "If it needs an admin", "sh")
    code = await_incident(survivor)
    assert code in succeed(run("sh", "-ec", filled_in(script, CODE=code), env=env, cwd=scratch()))
    await_roll_call_end(survivor)
    assert_distinct(lost, await_ids(survivor, "users", 10_000))


def test_a_host_that_comes_back_late_ends_the_wait(waiting):
    survivor, late, lost = waiting
    held = await_hold(survivor, "users")
    await_roll_call_end(late.start(), survivor)
    assert_distinct(lost, held, await_ids(survivor, "users", 1000), await_ids(late, "users", 200))


def test_a_setup_script_on_a_new_host_does_not_open_a_wiped_store(host, store, proxy_to):
    proxy = proxy_to(store)
    # The old host has one grace, of three heartbeats, in which to notice.
    old, new = (host(behind(proxy, heartbeat="500ms")).init() for _ in range(2))
    before = await_ids(set_up(old.start()), "users", 500)
    Wipe(store).happen()

    new.start()
    for command in (["raise", "users", "--above", 0], ["store", "init", "shared"]):
        new.cli(*command, "--timeout", "1s")
    assert await_hold(new, "users") == []
    recover(new, "--no-loss")
    assert_distinct(before, await_ids(new, "users", 500), await_ids(old, "users", 500))


def test_a_counter_that_is_deleted_or_lowered_goes_on_from_its_mark_on_a_new_host(host, store):
    first = set_up(host(config(store)).init().start())
    issued = {key: await_ids(first, f"tickets:{key}", 3) for key in ("deleted", "lowered")}
    first.stop()
    highest = {key: store.highest(f"tickets:{key}") for key in issued}
    store.delete("tickets:deleted")
    store.set_highest("tickets:lowered", 0)

    new = host(config(store) + EPHEMERAL).start()
    for key in issued:
        assert issued[key] == [1, 2, 3] and await_ids(new, f"tickets:{key}") == [highest[key] + 1]
        assert f"tickets:{key}" in new.log()
    assert new.problems() == []


@pytest.mark.parametrize("loss", ["restart", "failover"])
def test_daily_ids_do_not_repeat_when_redis_forgets_within_a_second(host, server, proxy_to, loss):
    redis = start_primary(server, Redis)
    redis.client.config_set("appendonly", "no")
    proxy = proxy_to(redis)
    dailies = "generators: {orders: {type: daily, store: shared, epoch: 2022-01-01T00:00:00Z, prefetch: 0}}"
    first, second = (host(stores_config(shared=redis.settings(proxy.port)) + dailies).init().start() for _ in range(2))
    for daemon in (first, second):
        await_ids(daemon, "orders:other")
    failover = Failover(redis, server) if loss == "failover" else None

    time.sleep(1 - time.time() % 1)  # A loss that spans two seconds would harm nobody.
    before = await_ids(first, "orders", 20)
    if failover:
        proxy.apply_loss(failover)
    else:
        (redis.folder / "dump.rdb").unlink(missing_ok=True)
        redis.flags += ("--appendonly", "no")
        redis.kill()
        redis.start()
    assert_distinct(before, await_ids(second, "orders", 20), await_ids(first, "orders", 20))
    await_roll_call_end(first, second)


@pytest.mark.parametrize("kind", [Postgres, MariaDB])
def test_hosts_that_move_to_a_copy_of_the_store_wait_until_the_last_has_come(host, server, proxy_to, kind):
    original, copy = server(kind).start(), server(kind).start()
    proxies = [proxy_to(original) for _ in range(3)]
    daemons = [host(behind(proxy)).init().start() for proxy in proxies]
    set_up(daemons[0])
    taken = [await_ids(daemon, "users", 10) for daemon in daemons]
    Restore(original).into(copy)

    for moved, (daemon, proxy) in enumerate(zip(daemons, proxies), 1):
        taken += [await_ids(staying, "users", 500) for staying in daemons[moved - 1 :]]
        proxy.disconnect()
        proxy.reconnect(copy)
        if moved < len(daemons):
            taken.append(await_hold(daemon, "users"))
    await_roll_call_end(*daemons)
    assert_distinct(*taken, *(await_ids(daemon, "users", 1000) for daemon in daemons))


def test_a_planned_restore_takes_no_command_if_the_hosts_stay_up_and_otherwise_one(host, postgres, proxy_to):
    proxy = proxy_to(postgres)
    daemons = [host(behind(proxy) + EPHEMERAL).start() for _ in range(4)]
    set_up(daemons[0])
    taken = {f"tickets:tenant{number}": [] for number in range(8)}

    def work(count):
        for name, ids in taken.items():
            ids += [id for daemon in daemons for id in await_ids(daemon, name, count)]
            assert_distinct(ids)

    work(1)
    restore = Restore(postgres)
    work(250)
    proxy.apply_loss(restore)
    work(250)
    assert await_ids(daemons[1], "tickets:new") == [1]
    await_roll_call_end(*daemons)

    for daemon in daemons:
        daemon.stop()
    proxy.apply_loss(restore)
    for daemon in daemons:
        daemon.start()
    recover(daemons[2], highest={name: max(ids) for name, ids in taken.items()} | {"users": 0, "invoice": 0})
    work(250)
    assert await_ids(daemons[1], "tickets:newer") == [1]
    await_roll_call_end(*daemons)


def test_a_loss_with_five_thousand_tenants_takes_one_command(host, postgres, proxy_to):
    proxy = proxy_to(postgres)
    survivor, victim = (host(behind(proxy, timeout="20s")).init().start() for _ in range(2))
    names = [f"tickets:tenant{number}" for number in range(5000)]

    def one_of_each(daemon, some):
        return [id for first in range(0, len(some), 500) for id in ask_at_once(daemon, some[first : first + 500])]

    await_ids(set_up(survivor), "users")
    await_ids(victim, "users")
    restore = Restore(postgres)
    before = one_of_each(survivor, names[:2500]) + one_of_each(victim, names[2500:])
    victim.kill()
    proxy.apply_loss(restore)

    recover(survivor, highest=dict(zip(names, before)) | {"users": 100, "invoice": 0})
    new = host(behind(proxy, timeout="20s") + EPHEMERAL).start()
    assert set(before) == {1} and min(one_of_each(new, names)) > 1
    assert await_ids(new, "tickets:new") == [1]
    await_roll_call_end(survivor, new)


@pytest.mark.parametrize("kind", [MariaDB, Postgres, Redis])
def test_a_counter_that_leaf_or_incr_shares_waits_for_an_admin_after_a_restore(host, server, proxy_to, kind):
    store = server(kind).start()
    store.set_highest("users", 0)
    proxy = proxy_to(store)
    daemon = host(counters_config(store.settings(proxy.port), "segment: 10")).init().start()
    taken = []

    def lose_writes(*writers):
        restore = Restore(store)
        for writer in writers:
            taken.extend(writer())
        proxy.apply_loss(restore)

    def ours():
        return await_ids(daemon, "users", 50)

    def theirs():
        return [id for _ in range(5) for id in store.take("users")]

    for writer in (ours, theirs, ours):
        taken += writer()
    lose_writes(ours, theirs)
    taken += await_hold(daemon, "users")
    assert "users" in daemon.findings()["store_changed"] and await_ids(daemon, "orders")
    recover(daemon, highest={"users": max(taken)})
    assert_distinct(taken := taken + ours() + theirs() + ours())

    succeed(daemon.cli("store", "init", "shared", "--sole-writer"))
    lose_writes(ours)
    assert_distinct(taken, ours())
    await_roll_call_end(daemon)
