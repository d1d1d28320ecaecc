"""Faults that are seen only after they may have caused duplicates."""

import re
import time

from fleet import TAGS, await_ids, counters_config, node_of, pool_config, unix_ms
from harness import succeed, unix_seconds, wait_for
from prometheus import alerts, metrics
from servers import Redis


def reported_span(daemon):
    text = wait_for(lambda: daemon.findings().get("duplicates_possible"), "the alarm", 60)
    assert "duplicates_possible" in daemon.problems()
    return [unix_seconds(time) for time in re.findall(r"\d{4}-\S+Z", text)]


def test_a_wiped_nodes_table_is_reported_until_it_is_acknowledged(host, node_store):
    config = pool_config(node_store.settings(), "window: 40s")
    first = host(config).init().start()
    second = host(config).init()
    await_ids(first)
    assert metrics(first)["idmint_duplicates_possible"] == 0

    # The first host is held, so that the second claims before it renews. The list of hosts still has its number.
    first.pause()
    node_store.forget_claims()
    (theirs,) = await_ids(second.start())
    first.resume()
    begins, ends = reported_span(first)
    assert node_of(theirs) != 0 and begins <= unix_ms(theirs) / 1000 <= ends
    wait_for(lambda: 0 in node_store.claims(), "its number to be claimed again")

    assert reported_span(first.stop().start()) == [begins, ends]
    assert metrics(first, 1)["idmint_duplicates_possible"] == 1
    assert "IdmintDuplicatesPossible" in alerts(first.folder, metrics(first, 1))
    assert "node 0" in succeed(first.cli("acknowledge")) and "acknowledge by uid" in first.log()
    await_ids(first.kill().start())
    assert "duplicates_possible" not in first.problems()
    assert "nothing to acknowledge" in succeed(first.cli("acknowledge"))


def test_a_wiped_nodes_table_is_noticed_at_a_clean_stop(host, node_store):
    daemon = host(pool_config(node_store.settings())).init().start()
    await_ids(daemon)
    node_store.forget_claims()
    assert "lost its record of node 0" in daemon.stop().log()
    node_store.kill()
    assert reported_span(daemon.start())


def test_a_daily_counter_that_fell_and_was_used_again_is_reported_by_the_hosts_own_clock(host, server):
    redis = server(Redis, "--appendonly", "no").start()
    daemon = host(counters_config(redis.settings()), fake_clock=True).init()
    daemon.set_clock(10)
    await_ids(daemon.start(), "orders", 5000)
    before_loss = time.time() + 10
    redis.set_highest(TAGS["orders"], 10)
    after_loss = time.time() + 10
    wait_for(lambda: await_ids(daemon, "orders", 1000) and "duplicates_possible" in daemon.problems(), "the alarm")
    begins, ends = reported_span(daemon.stop().start())
    assert begins <= after_loss and before_loss <= ends
