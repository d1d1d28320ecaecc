"""Nothing is granted unless its own write was acknowledged, since a failover can lose any other."""

import contextlib

import pytest

from fleet import await_ids, await_refusal, await_store, counters_config, node_of, pool_config, try_ids, warnings
from harness import wait_for
from proxy import Proxy
from servers import Etcd, MariaDB, PgBouncer, Postgres, is_mariadb
from servers.replicated import MariaDBPair, PostgresPair

needs_mariadb = pytest.mark.skipif(not is_mariadb(), reason="MySQL's replication is set up with other commands")


@pytest.fixture(params=[PostgresPair, pytest.param(MariaDBPair, marks=needs_mariadb)])
def pair(request, server):
    return request.param(server)


def await_commit(pair, is_granted, other_than=()):
    """Gives the session of a commit that waits for the standby. Nothing may be granted meanwhile."""

    def waiting():
        assert not is_granted()
        return set(pair.waiting()) - set(other_than)

    return wait_for(waiting, "a commit to wait for the standby", 60).pop()


def free_the_numbers(store):
    """The commit doesn't wait for a standby."""
    unreplicated = {"mysql": "SET sql_log_bin = 0", "postgres": "SET synchronous_commit = local"}[store.type]
    store.sql(f"{unreplicated}; DELETE FROM idmint_nodes")


def claim_without_the_standby(host, pair, proxy, **settings):
    """Gives a host that has joined its fleet, so that its claim is the first write which the standby lacks."""
    for node in (0, 1):
        pair.primary.sql(f"INSERT INTO idmint_nodes VALUES ({node}, 4000000000000, 'other', '', 'token')")
    daemon = host(pool_config(pair.primary.settings(proxy.port, **settings), "to: 1")).init().start()
    await_refusal(daemon, "snowflake", "no node number is free", timeout_ms=100)
    wait_for(lambda: (fleet := daemon.status()["stores"][0]["fleet"]) and not fleet["roll_call"], "the fleet to open")
    pair.cut_off()
    free_the_numbers(pair.primary)
    return daemon


def assert_a_failover_gives_two_numbers(host, pair, proxy, first):
    assert try_ids(first, timeout_ms=100) == []
    pair.fail_over()
    free_the_numbers(pair.standby)
    assert pair.standby.claims() == {}
    second = host(pool_config(pair.standby.settings())).init().start()
    taken = node_of(await_ids(second)[0])
    proxy.server = pair.standby
    assert node_of(await_ids(first)[0]) != taken


@pytest.mark.parametrize("how", ["end the session", "cancel the wait", "restart the host"])
def test_a_claim_that_shows_without_the_standby_is_not_held(host, pair, cleanup, how):
    proxy = cleanup.enter_context(contextlib.closing(Proxy(pair.primary)))
    first = claim_without_the_standby(host, pair, proxy, timeout="1s" if how == "end the session" else "1m")

    def issues():
        return try_ids(first, timeout_ms=20)

    session = await_commit(pair, issues)
    if how == "end the session":
        await_store(first, "down", "its commits are waiting")
    elif how == "restart the host":
        first.kill()
    pair.cancel(session) if how == "cancel the wait" else pair.end(session)
    wait_for(pair.primary.claims, "the claim to show")
    if how == "restart the host":
        first.start()
    await_commit(pair, issues, other_than=[session])
    assert_a_failover_gives_two_numbers(host, pair, proxy, first)


def test_a_claim_that_shows_after_a_restart_of_postgres_is_not_held(host, server, cleanup):
    pair = PostgresPair(server)
    proxy = cleanup.enter_context(contextlib.closing(Proxy(pair.primary)))
    first = claim_without_the_standby(host, pair, proxy)
    await_commit(pair, lambda: try_ids(first, timeout_ms=20))
    pair.primary.kill()
    assert list(pair.primary.start().claims()) == [0]
    await_commit(pair, lambda: try_ids(first, timeout_ms=20))
    assert_a_failover_gives_two_numbers(host, pair, proxy, first)


@needs_mariadb
def test_a_claim_that_semi_sync_gave_up_on_is_not_held(host, server, cleanup):
    pair = MariaDBPair(server)
    proxy = cleanup.enter_context(contextlib.closing(Proxy(pair.primary)))
    pair.primary.sql("SET GLOBAL rpl_semi_sync_master_timeout = 1000")
    first = claim_without_the_standby(host, pair, proxy)
    assert await_refusal(first, "snowflake", "semi-sync has stopped waiting") == []
    assert list(pair.primary.claims()) == [0] and pair.status("status") == "OFF"
    await_store(first, "down", "semi-sync has stopped waiting")
    assert_a_failover_gives_two_numbers(host, pair, proxy, first)


@needs_mariadb
@pytest.mark.parametrize("waits_without_replica", [0, 1])
def test_semi_sync_with_no_replica_is_sent_no_write(host, server, waits_without_replica):
    pair = MariaDBPair(server)
    primary = pair.primary
    primary.set_highest("users", 10)
    primary.sql("SET GLOBAL rpl_semi_sync_master_wait_no_slave = %s", waits_without_replica)
    pair.stop_replica()
    claiming, counting = (host(config(primary.settings())).init().start() for config in (pool_config, counters_config))
    for daemon in (claiming, counting):
        await_store(daemon, "down", "no replica is connected")
    assert try_ids(claiming, timeout_ms=100) == try_ids(counting, "users", timeout_ms=100) == []
    assert primary.claims() == {} and primary.highest("users") == 10

    pair.start_replica()
    assert await_ids(claiming) and await_ids(counting, "users") == [11]


@needs_mariadb
@pytest.mark.parametrize("needs", ["a counter", "a claim"])
def test_semi_sync_that_has_fallen_back_serves_once_it_is_accepted_or_has_a_replica(host, server, needs):
    pair = MariaDBPair(server)
    pair.stop_replica()
    pair.standby.sql("SET GLOBAL rpl_semi_sync_slave_enabled = 0; START SLAVE")
    pair.primary.sql("SET GLOBAL rpl_semi_sync_master_timeout = 50")
    pair.primary.set_highest("users", 0)
    accepting = host(counters_config(pair.primary.settings(accept_data_loss=True))).init().start()
    assert accepting.id("users") == 1
    wait_for(lambda: "no replica is connected" in warnings(accepting), "the warning")
    accepting.stop()
    if needs == "a claim":
        pair.primary.sql("DELETE FROM leaf_alloc")  # A probe must not depend on a counter's row.

    # This replica has every write, so it has none to acknowledge.
    pair.cut_off()
    pair.reconnect()
    pair.standby.sql("STOP SLAVE; SET GLOBAL rpl_semi_sync_slave_enabled = 1")
    pair.primary.sql("SET GLOBAL rpl_semi_sync_master_timeout = 600000")
    pair.start_replica()
    if needs == "a counter":
        await_ids(host(counters_config(pair.primary.settings())).init().start(), "users")
        assert pair.primary.sql("SELECT step FROM leaf_alloc") == [(10,)]
    else:
        await_ids(host(pool_config(pair.primary.settings())).init().start())


@pytest.mark.parametrize("again", [{"above": 500, "has_mark": True}, {"above": 500}, {}], ids=["mark", "raise", "read"])
def test_a_raise_that_shows_without_the_standby_is_not_confirmed_by_the_next_job(jobs, pair, again):
    pair.primary.set_highest("users", 0)
    pair.cut_off()
    runner = jobs(pair.primary)
    runner.send(runner.adds(["users"], 0, above=500, has_mark=True))
    session = await_commit(pair, runner.has_replied)
    pair.cancel(session)
    assert "fault" in runner.receive() and pair.primary.highest("users") == 500

    runner.send(runner.adds(["users"], 0, **again))
    await_commit(pair, runner.has_replied, other_than=[session])
    pair.reconnect()
    assert runner.receive() == [[501, 501]]


def test_nor_are_many_raises_that_show_without_the_standby(jobs, pair):
    pair.cut_off()
    runner = jobs(pair.primary)
    raises = runner.adds([f"k{number}" for number in range(150)], 0, create=True, above=500, has_mark=True)
    runner.send(raises)
    session = await_commit(pair, runner.has_replied)
    pair.cancel(session)
    assert "fault" in runner.receive() and pair.primary.highest("k7") == 500

    runner.send(raises)
    await_commit(pair, runner.has_replied, other_than=[session])
    pair.reconnect()
    assert runner.receive() == [[501, 501]] * 150


def test_a_swap_that_the_standby_lacks_does_not_show_its_token(jobs, pair):
    pair.cut_off()
    runner = jobs(pair.primary)
    runner.send({"job": "check_in", "swaps": [["host/a", "", "t1", "one"]], "reads": ["host/a"]})
    pair.cancel(await_commit(pair, runner.has_replied))
    reply = runner.receive()
    assert "fault" in reply["result"] and "records" not in reply
    assert pair.primary.sql("SELECT token FROM idmint_fleet") == [("t1",)]


def test_an_absent_standby_is_named_and_holds_up_at_most_two_sessions(host, jobs, pair):
    pair.primary.set_highest("users", 0)
    pair.cut_off()
    runner = jobs(pair.primary, timeout="1s")
    faults = []

    def is_refused_five_times():
        faults.append(runner.add([f"key-{len(faults)}"], create=True)["fault"])
        assert len(pair.waiting()) <= 2
        return sum("its commits are waiting" in fault for fault in faults) == 5

    wait_for(is_refused_five_times, "the standby to be blamed")
    stuck = pair.waiting()
    daemon = host(counters_config(pair.primary.settings(timeout="1s"))).init().start()
    await_store(daemon, "down", 'standby "spare"' if pair.primary.type == "postgres" else "semi-sync replica")
    assert pair.waiting() == stuck
    pair.reconnect()
    assert await_ids(daemon, "users")


def test_a_host_that_is_connected_names_the_standby_too_even_behind_a_pooler(jobs, server):
    pair = PostgresPair(server)
    pooler = server(PgBouncer).serve(pair.primary)
    idle, writing = jobs(pair.primary, pooler.port, timeout="1s"), jobs(pair.primary, pooler.port)
    wait_for(lambda: idle.probe() == {"risk": ""}, "a connection")
    pair.cut_off()
    writing.send(writing.adds(["users"], create=True))
    wait_for(lambda: 'standby "spare"' in idle.probe().get("fault", ""), "the standby to be blamed")


@pytest.mark.parametrize(
    "setting", ["synchronous_commit = off", "synchronous_commit = local", "client_min_messages = error"]
)
def test_no_default_of_the_role_lets_a_segment_pass_the_standby(jobs, server, setting):
    pair = PostgresPair(server)
    pair.primary.sql(f"ALTER USER ids SET {setting}")
    pair.cut_off()
    runner = jobs(pair.primary)
    runner.send(runner.adds(["users"], create=True))
    pair.cancel(await_commit(pair, runner.has_replied))
    assert "standby" in runner.receive()["fault"] and pair.primary.highest("users") == 1


def test_a_crash_of_a_postgres_with_asynchronous_commits_repeats_nothing(host, server):
    postgres = server(Postgres, "--wal_writer_delay=10s").start()
    postgres.set_highest("users", 0)
    postgres.sql("ALTER USER ids SET synchronous_commit = off")
    first = host(counters_config(postgres.settings())).init().start()
    issued = first.ids("users", 100)
    assert "store_may_lose_data" not in warnings(first)
    first.kill()
    postgres.kill()
    assert host(counters_config(postgres.start().settings())).init().start().id("users") > max(issued)


@needs_mariadb
def test_a_replica_is_refused_even_if_it_takes_writes(jobs, server):
    pair = MariaDBPair(server)
    assert "it is a replica" in jobs(pair.standby).add(["users"], create=True)["fault"]
    pair.stop_replica()
    assert jobs(pair.standby).add(["users"], create=True) == [[1, 2]]


def test_a_read_only_mysql_is_refused_even_to_a_user_who_could_write(jobs, server):
    mariadb = server(MariaDB).start()
    mariadb.sql("SET GLOBAL read_only = 1")
    assert "read-only" in jobs(mariadb, user="root").add(["users"], create=True)["fault"]


def test_etcd_grants_no_claim_on_reading_its_token(jobs, server):
    runner = jobs(server(Etcd).start())
    assert runner.run({"claim": 3}) == [3]
    assert "was lost" in runner.run({"claim": 3})["fault"]
