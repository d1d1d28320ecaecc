"""What sequence and daily do on every kind of store."""

import contextlib
import threading
import time

import pytest

from fleet import (
    TAGS,
    TODAY,
    await_ids,
    await_ok,
    await_refusal,
    count_of,
    counters_config,
    raise_above,
    roll_calls,
    try_ids,
)
from harness import assert_distinct, increasing, wait_for
from proxy import Proxy
from servers import Redis, stores_config


def counts(daemon, name, count=1):
    return [count_of(name, id) for id in await_ids(daemon, name, count)]


def test_segments_meet_an_outside_writers_exactly(host, store):
    for tag in TAGS.values():
        store.set_highest(tag, 90)
    before = {name: store.take(tag) for name, tag in TAGS.items()}
    daemon = host(counters_config(store.settings())).init().start()
    for name in TAGS:
        assert before[name][0] == 91
        assert counts(daemon, name) == [before[name][-1] + 1]

    # The sequence's first segment is used to its last value, with an outside writer's right behind it.
    outside = store.take("users")
    ours = counts(daemon, "users", 100)
    assert ours[0] == before["users"][-1] + 2
    assert outside[0] - 1 in ours and outside[-1] + 1 in ours
    assert_distinct(ours, outside)


def test_keys_count_under_their_own_names(host, store):
    daemon = host(counters_config(store.settings())).init().start()
    assert counts(daemon, "orders") == counts(daemon, "orders:refund") == [1]
    raise_above(daemon, "users:vip", 500)
    assert daemon.id("users:vip") == 501
    assert store.highest(f"orders:{TODAY}") >= 1 and store.highest(f"refund:{TODAY}") >= 1
    assert store.highest("vip") >= 501


def test_a_new_day_has_a_new_counter(host, store):
    daemon = host(counters_config(store.settings()), fake_clock=True).init().start()
    today = await_ids(daemon, "orders", 50)
    daemon.set_clock(86400)
    (tomorrow,) = await_ids(daemon, "orders")
    assert count_of("orders", tomorrow) == 1 and tomorrow > today[-1]
    assert store.highest(TAGS["orders"]) >= 50


def test_only_raise_makes_a_sequence_and_it_never_lowers_one(host, store):
    daemon = host(counters_config(store.settings())).init().start()
    await_refusal(daemon, "users", "idmint raise users --above")
    assert daemon.problems() == ["counter_missing"] and store.highest("users") is None

    raise_above(daemon, "users", 1000)
    assert daemon.ids("users", 2) == [1001, 1002] and daemon.problems() == []
    store.set_highest("users", 20000)
    raise_above(daemon, "users", 9000)
    assert daemon.id("users") == 20001


def test_start_after_raises_the_counter_and_max_ends_it(host, store):
    store.set_highest("users", 7)
    daemon = host(counters_config(store.settings(), "start_after: 5000, max: 5003")).init().start()
    assert await_refusal(daemon, "users", "exhausted") == [5001, 5002, 5003]


def test_values_are_exact_up_to_the_last_and_never_wrap(host, store):
    daemon = host(counters_config(store.settings())).init().start()
    raise_above(daemon, "users", 2**53 + 2)
    assert daemon.ids("users", 2) == [2**53 + 3, 2**53 + 4]
    raise_above(daemon, "users", 2**63 - 200)
    ids = await_ids(daemon, "users") + await_refusal(daemon, "users", "users")
    assert ids[0] == 2**63 - 199 and increasing(ids) and ids[-1] < 2**63

    store.set_highest(TAGS["orders"], 2**32 - 3)
    assert [count_of("orders", id) for id in await_refusal(daemon, "orders", "exhausted")] == [2**32 - 2, 2**32 - 1]


def test_a_daily_counter_that_fell_is_put_back(host, store):
    store.set_highest("users", 0)
    store.set_highest(TAGS["orders"], 81)
    daemon = host(counters_config(store.settings())).init().start()
    before = counts(daemon, "orders", 10)
    store.set_highest(TAGS["orders"], 81)
    assert increasing(before + counts(daemon, "orders", 1000))


@pytest.mark.parametrize("outage", ["down", "hung"])
def test_an_outage_ends_the_reserve_with_a_clear_error_and_heals(host, store, outage):
    begin, end = (store.kill, store.start) if outage == "down" else (store.pause, store.resume)
    store.set_highest("users", 0)
    daemon = host(counters_config(store.settings())).init().start()
    late = host(counters_config(store.settings())).init()
    users, orders = daemon.ids("users", 3), await_ids(daemon, "orders", 3)
    reserve = daemon.status()["generators"][0]
    assert reserve["reserve"] == store.highest("users") - 3 and reserve["reserve_lasts_ms"] > 0

    begin()
    late.start()
    users += await_refusal(daemon, "users", 'the store "shared"')
    assert users == list(range(1, reserve["reserve"] + 4))
    orders += await_refusal(daemon, "orders", "service resumes by itself")
    assert await_refusal(late, "users", store.type) == []
    for each in (daemon, late):
        assert each.problems() == ["store_down"] * 2 and each.status()["stores"][0]["state"] == "down"
        assert each.id("local") == 1 and each.id("snowflake")

    end()
    assert_distinct(users, await_ids(daemon, "users", 50), await_ids(late, "users", 50))
    assert_distinct(orders, await_ids(daemon, "orders", 50), await_ids(late, "orders", 50))
    await_ok(daemon)


def test_a_hung_store_holds_up_neither_another_store_nor_a_stop(host, server, store):
    other = server(Redis).start()
    other.set_highest("free", 0)
    store.pause()
    daemon = (
        host(
            stores_config(hung=store.settings(timeout="1m"), other=other.settings())
            + """
generators:
  stuck: {type: sequence, store: hung}
  free: {type: sequence, store: other}"""
        )
        .init()
        .start()
    )
    assert daemon.ids("free", 1000) == list(range(1, 1001))
    hung = daemon.status()["stores"][0]
    assert (hung["calls"], hung["failures"]) == (1, 0)
    daemon.stop()


def test_an_add_that_is_applied_late_or_unheard_leaves_only_a_gap(host, store, cleanup):
    proxy = cleanup.enter_context(contextlib.closing(Proxy(store)))
    for tag in TAGS.values():
        store.set_highest(tag, 0)
    for name, tag in TAGS.items():
        daemon = host(counters_config(store.settings(proxy.port))).init().start()
        taken = counts(daemon, name)
        for late in (False, True):
            proxy.catch_next_write()
            while not proxy.caught:
                taken += [count_of(name, id) for id in try_ids(daemon, name, 100, timeout_ms=50)]
            if not late:
                proxy.deliver()
            outside = store.take(tag)
            proxy.reconnect()
            taken += counts(daemon, name, 500)
            if late:
                proxy.deliver()
            taken += counts(daemon, name, 2000)
            assert increasing(taken) and assert_distinct(taken, outside)
        assert roll_calls(daemon) == 0
        daemon.stop()


class Writer(threading.Thread):
    """Keeps what take() gives, through any outage."""

    def __init__(self, take, outages):
        super().__init__(daemon=True)
        self.take, self.outages, self.values, self.stopping = take, outages, [], False
        self.start()

    def run(self):
        while not self.stopping:
            with contextlib.suppress(*self.outages):
                self.values += self.take()
            time.sleep(0.005)

    def stop(self):
        self.stopping = True
        self.join()


def test_a_million_ids_through_kills_and_pauses(host, store, cleanup):
    daemons = [host(counters_config(store.settings(timeout="500ms"))).init() for _ in range(3)]
    writers = {}
    for name, tag in TAGS.items():
        store.set_highest(tag, 0)
        takes = [lambda d=d, name=name: [count_of(name, id) for id in try_ids(d, name, 500)] for d in daemons]
        writers[name] = [
            Writer(take, (EOFError, *store.unreachable)) for take in (*takes, lambda tag=tag: store.take(tag))
        ]
    everyone = sum(writers.values(), [])
    for writer in everyone:
        cleanup.callback(setattr, writer, "stopping", True)

    def all_go_on():
        marks = [len(writer.values) for writer in everyone]
        wait_for(lambda: all(len(w.values) > mark for w, mark in zip(everyone, marks)), "every writer to go on", 120)

    def calls_fail():
        def failures():
            return daemons[0].status()["stores"][0]["failures"]

        mark = failures()
        wait_for(lambda: failures() > mark, "a call to the store to fail", 120)

    for daemon in daemons:
        daemon.start()
    for victim, sleeper in zip(daemons, daemons[1:] + daemons[:1]):
        all_go_on()
        sleeper.pause()
        victim.kill().start()
        sleeper.resume()
        all_go_on()
        store.pause()
        calls_fail()
        store.resume()
        all_go_on()
        store.kill()
        victim.kill().start()
        store.start()
    all_go_on()
    wait_for(lambda: all(sum(len(w.values) for w in group) >= 10**6 for group in writers.values()), "a million", 300)

    for writer in everyone:
        writer.stop()
    for group in writers.values():
        assert assert_distinct(*(writer.values for writer in group)) >= 10**6
        assert all(increasing(writer.values) for writer in group)
    assert not any({"store_changed", "duplicates_possible"} & set(daemon.problems()) for daemon in daemons)
