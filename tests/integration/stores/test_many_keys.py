"""A counter for each tenant: how counter keys share a store, come into being, and are freed."""

import pytest

import wire
from fleet import TODAY, ask, ask_at_once, await_ids, await_ok, await_refusal, count_of, counters_config, ids_in, set_up
from harness import assert_distinct, wait_for
from proxy import DelayProxy
from servers import Redis, execute

pytestmark = pytest.mark.usefixtures("many_descriptors")

TENANTS = "create_keys: true"


def calls(daemon):
    return daemon.status()["stores"][0]["calls"]


def test_two_thousand_keys_share_a_few_exchanges_with_a_distant_store(host, store, cleanup):
    proxy = cleanup.enter_context(DelayProxy(store, 0.02))
    daemon = host(counters_config(store.settings(proxy.port, timeout="20s"))).init().start()
    ask_at_once(daemon, [f"orders:tenant{key}" for key in range(2000)])
    assert calls(daemon) < 100
    assert store.highest(f"tenant0:{TODAY}") > 0 and store.highest(f"tenant1999:{TODAY}") > 0


def test_nothing_is_taken_for_a_client_that_has_gone(host, server):
    redis = server(Redis).start()
    daemon = host(counters_config(redis.settings(timeout="20s"))).init().start()
    await_ids(daemon, "orders")
    redis.pause()
    with daemon.connect() as first:
        first.sendall(wire.next_frame("orders:first"))
        wait_for(lambda: daemon.status()["stores"][0]["state"] == "down", "the store's job to hang")
        with daemon.connect() as gone:
            gone.sendall(wire.next_frame("orders:gone"))
            wait_for(lambda: daemon.status()["clients"]["connections"] == 3, "the client to be known")
        wait_for(lambda: daemon.status()["clients"]["connections"] == 2, "the client to have gone")
        redis.resume()
    await_ids(daemon, "orders:later")
    assert redis.highest(f"gone:{TODAY}") is None


def test_locked_rows_delay_no_other_key(host, sql_store):
    sql_store.set_highest("users", 0)
    for key in range(4):
        sql_store.set_highest(f"t{key}:{TODAY}", 50)
    daemon = host(counters_config(sql_store.settings())).init().start()
    with sql_store.connect() as locker, daemon.connect() as waiter:
        execute(locker, "BEGIN")
        for key in range(3):
            execute(locker, "UPDATE leaf_alloc SET step = 11 WHERE biz_tag = %s", f"t{key}:{TODAY}")
        waiter.sendall(wire.next_frame("orders:t0", timeout_ms=60000))
        assert "is locked" in ask(daemon, "orders:t1", timeout_ms=1000).body.decode()
        assert [count_of("orders", id) for id in ask_at_once(daemon, ["orders:t3", "orders:new"])] == [51, 1]
        wait_for(lambda: "counter_rejected" in daemon.problems(), "the lock to be reported")
        assert daemon.status()["stores"][0]["failures"] == 0
        execute(locker, "COMMIT")
        assert count_of("orders", wire.as_run(wire.read_reply(waiter)).first) == 51
    await_ok(daemon)


def test_status_is_ok_once_a_refused_key_works_though_nobody_asks_for_it(host, server):
    redis = server(Redis).start()
    redis.set_highest("users", 0)
    daemon = host(counters_config(redis.settings())).init().start()
    await_ids(daemon, "orders:vip")
    redis.client.set(f"id:vip:{TODAY}", "text")
    await_refusal(daemon, "orders:vip", "not a number from 0")
    assert "counter_rejected" in daemon.problems() and daemon.id("users") == 1
    redis.set_highest(f"vip:{TODAY}", 10**9)
    await_ok(daemon)


def test_a_store_whose_segments_come_too_late_is_slow(host, server, cleanup):
    redis = server(Redis).start()
    redis.set_highest("users", 0)
    proxy = cleanup.enter_context(DelayProxy(redis, 0))
    daemon = host(counters_config(redis.settings(proxy.port, timeout="20s"))).init().start()
    await_ids(daemon, "orders")
    proxy.delay_seconds = 2.1
    assert ids_in(ask(daemon, "orders:late", timeout_ms=3000)) == []
    wait_for(lambda: "store_slow" in daemon.problems(), "the store to be called slow")
    proxy.delay_seconds = 0
    await_ids(daemon, "orders:late")
    await_ok(daemon)


def test_hosts_share_an_offset_and_leave_the_rest_to_another_writer(host, store):
    store.set_highest("users", 100)
    daemons = [host(counters_config(store.settings(), "increment: 3, offset: 2")).init() for _ in range(2)]
    ids = [await_ids(daemon.start(), "users", 200) for daemon in daemons]
    ids += [await_ids(daemon, "users", 200) for daemon in daemons * 2]
    assert ids[0][:3] == [101, 104, 107]
    assert assert_distinct(*ids) == 1200 and {id % 3 for batch in ids for id in batch} == {2}


def test_segments_of_one_give_order_across_hosts_with_no_gaps(host, store):
    store.set_highest("users", 0)
    daemons = [host(counters_config(store.settings(), "segment: 1")).init().start() for _ in range(2)]
    ids = [id for daemon in daemons * 10 for id in await_ids(daemon, "users", 2)]
    ids += await_ids(daemons[0].kill().start(), "users")
    assert ids == list(range(1, 42))


def test_hosts_that_make_the_same_new_keys_at_once_share_them(host, store):
    config = counters_config(store.settings(), f"{TENANTS}, start_after: 500")
    daemons = [host(config).init().start() for _ in range(2)]
    await_refusal(daemons[0], "users:first", "idmint store init shared")
    assert store.highest("first") is None
    set_up(daemons[0])
    for daemon in daemons:
        await_ids(daemon, "users:first")

    for key in range(20):
        with daemons[0].connect() as one, daemons[1].connect() as other:
            for connection in (one, other):
                connection.sendall(wire.next_frame(f"users:t{key}"))
            ids = [wire.as_run(wire.read_reply(connection)).first for connection in (one, other)]
        assert min(ids) == 501 < max(ids)


def test_each_day_has_room_for_max_keys_and_the_state_does_not_grow(host):
    daemon = host("generators: {orders: {type: daily, max_keys: 1000, scope: host}}", fake_clock=True).init()
    daemon.freeze_clock("2030-01-01 12:00:00")
    daemon.start()
    sizes = []
    for day in range(1, 5):
        daemon.freeze_clock(f"2030-01-0{day} 12:00:00")
        wait_for(lambda day=day: daemon.status()["time"].startswith(f"2030-01-0{day}"), "the day to begin")
        assert daemon.problems() == []
        ids = ask_at_once(daemon, [f"orders:day{day}-{key}" for key in range(1000)])
        assert {count_of("orders", id) for id in ids} == {1}
        assert ask(daemon, "orders:one-more").code == wire.TOO_MANY_KEYS and daemon.problems() == ["too_many_keys"]
        sizes.append((daemon.state / "state.a").stat().st_size)
    assert max(sizes) < sizes[0] * 1.1
