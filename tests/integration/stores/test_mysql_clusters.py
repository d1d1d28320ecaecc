"""MySQL where another server may answer than the one that was written to."""

import contextlib

import pymysql
import pytest

from fleet import await_ids, await_ok, await_store, counters_config, node_of, pool_config, raise_above
from harness import assert_distinct, wait_for
from proxy import Proxy, ReadSplitter
from servers import GaleraNode, MariaDB, execute, is_mariadb


@pytest.mark.skipif(not is_mariadb(), reason="only MariaDB comes with Galera")
def test_a_galera_node_that_lags_is_waited_for(host, server, cleanup):
    first = server(GaleraNode).start()
    first.sql("CREATE TABLE brake (id INT PRIMARY KEY)")
    second = server(GaleraNode).join(first)
    proxy = cleanup.enter_context(contextlib.closing(Proxy(first)))
    daemon = host(counters_config(first.settings(proxy.port, timeout="1s"))).init()

    with second.connect() as brake:
        # The second node applies changes in order, and can't get past this one.
        execute(brake, "FLUSH TABLES brake WITH READ LOCK")
        first.sql("INSERT INTO brake VALUES (1)")
        raise_above(daemon.start(), "users", 100)
        before = await_ids(daemon, "users", 5)
        assert second.highest("users") is None
        proxy.server = second
        daemon.stop().start()
        wait_for(lambda: daemon.status()["stores"][0]["failures"] or daemon.problems(), "the node to be tried")
        assert "counter_lost" not in daemon.problems()

    await_store(daemon, "up")
    # On the other node, this take could meet the daemon's next one, and Galera would roll it back.
    assert_distinct(before, await_ids(daemon, "users", 500), second.take("users"))
    await_ok(daemon)


def test_a_proxy_that_sends_reads_to_a_replica_hides_nothing_that_was_written(host, server, mariadb, cleanup):
    behind = server(MariaDB).start()
    proxy = cleanup.enter_context(contextlib.closing(ReadSplitter(mariadb, behind)))
    settings = mariadb.settings(proxy.port)

    claiming = host(pool_config(settings)).init().start()
    assert node_of(await_ids(claiming)[0]) == 0
    assert node_of(await_ids(claiming.stop().start())[0]) == 0
    assert list(mariadb.claims()) == [0] and claiming.problems() == []

    counting = host(counters_config(settings)).init().start()
    raise_above(counting, "users", 100)
    assert counting.id("users") == 101
    assert counting.stop().start().id("users") > 101 and counting.problems() == []

    with pymysql.connect(host="127.0.0.1", port=proxy.port, user="ids", database="ids") as plain:
        assert execute(plain, "SELECT * FROM leaf_alloc") == [], "the proxy does split reads"
