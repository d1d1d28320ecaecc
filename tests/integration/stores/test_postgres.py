"""What only PostgreSQL has: its settings, standbys and PgBouncer."""

import pytest

from fleet import await_ids, await_ok, await_refusal, await_store, counters_config, node_of, pool_config, raise_above
from harness import assert_distinct, wait_for
from servers import PgBouncer, Postgres, execute


def test_each_setting_that_can_lose_writes_is_named(jobs, postgres):
    assert jobs(postgres).probe() == {"risk": ""}
    postgres.set("fsync", "off")
    postgres.sql("ALTER TABLE idmint_nodes SET UNLOGGED")
    assert jobs(postgres).probe() == {"risk": "fsync is off, idmint_nodes is an unlogged table"}


def test_a_standby_is_not_believed_and_serves_once_it_is_promoted(host, server, postgres):
    standby = server(Postgres).follow(postgres)
    standby.sql("SELECT pg_wal_replay_pause()")
    counting, claiming = (host(config(postgres.settings())).init().start() for config in (counters_config, pool_config))
    raise_above(counting, "users", 0)
    before, node = counting.ids("users", 5), node_of(await_ids(claiming)[0])
    assert standby.highest("users") is None and standby.claims() == {}

    # The same address now leads to the standby.
    for daemon in (counting, claiming):
        daemon.stop()
    socket = f".s.PGSQL.{postgres.port}"
    (postgres.folder / socket).rename(postgres.folder / "primary")
    (postgres.folder / socket).symlink_to(standby.folder / f".s.PGSQL.{standby.port}")
    for daemon in (counting, claiming):
        await_store(daemon.start(), "down", "point the store at the primary")

    standby.sql("SELECT pg_wal_replay_resume()")
    wait_for(lambda: standby.highest("users"), "the standby to catch up")
    ((end,),) = standby.sql("SELECT latest_end_lsn FROM pg_stat_wal_receiver")
    wait_for(lambda: standby.sql("SELECT pg_last_wal_replay_lsn() >= %s", end) == [(True,)], "the last change")
    standby.sql("SELECT pg_promote()")
    assert_distinct(before, await_ids(counting, "users", 500))
    assert node_of(await_ids(claiming)[0]) == node
    for daemon in (counting, claiming):
        await_ok(daemon)
        assert "lost" not in daemon.log()


def test_a_standby_answers_no_job(jobs, server, postgres):
    runner = jobs(server(Postgres).follow(postgres))
    for reply in (runner.probe(), runner.add(["users"], 0), runner.nodes()):
        assert "read-only" in reply["fault"] and reply["retry"] == "rarely"


def test_hosts_share_pgbouncers_connections_and_leave_nothing_set_in_them(host, jobs, server, postgres):
    pooler = server(PgBouncer).serve(postgres)
    settings = postgres.settings(pooler.port)
    claiming = [host(pool_config(settings)).init().start() for _ in range(3)]
    assert assert_distinct([node_of(await_ids(daemon)[0]) for daemon in claiming]) == 3

    names = [f"tenant-{number}" for number in range(50)]
    postgres.set_highest("full", 2**63 - 2)
    runners = [jobs(postgres, pooler.port) for _ in range(4)]
    taken = []
    for _ in range(20):
        for runner in runners:
            runner.send(runner.adds(["full", *names], 2, create=True))
        for runner in runners:
            full, *results = runner.receive()
            assert full == "locked" or "max_id" in full["refused"]
            taken += [(name, value) for name, own in zip(names, results) if own != "locked" for value in range(*own)]
    assert assert_distinct(taken) == sum(postgres.highest(name) for name in names)
    assert all(daemon.status()["stores"][0]["failures"] == 0 for daemon in claiming)

    for _ in range(2):
        assert pooler.sql("SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'") == []


def test_a_locked_table_is_waited_out_and_leaves_nobody_queueing(host, jobs, postgres):
    postgres.set_highest("users", 0)
    runner = jobs(postgres)
    with postgres.connect() as locker:
        execute(locker, "BEGIN; LOCK leaf_alloc, idmint_nodes")
        assert runner.add(["users", "other"]) == ["locked"] * 2 and runner.probe() == {"risk": ""}
        assert postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted") == []
        daemon = host(pool_config(postgres.settings())).init().start()
        assert await_refusal(daemon, "snowflake", "lock") == []
    assert runner.add(["users"]) == [[1, 2]] and await_ids(daemon)


def test_the_server_ends_a_statement_that_the_daemon_gave_up_on(jobs, postgres):
    postgres.set_highest("users", 0)
    postgres.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';"
        "CREATE TRIGGER slow BEFORE UPDATE ON leaf_alloc FOR EACH ROW EXECUTE FUNCTION dawdle()"
    )
    assert jobs(postgres, timeout="500ms").add(["users"])["retry"] == "soon"
    wait_for(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE usename = 'ids'") == [], "its end")
    assert postgres.highest("users") == 0


def test_neither_the_environment_nor_the_users_defaults_change_what_is_done(jobs, postgres):
    postgres.sql("ALTER USER ids SET default_transaction_isolation = serializable")
    postgres.sql("ALTER USER ids SET standard_conforming_strings = off; ALTER USER ids SET array_nulls = off")
    runner = jobs(postgres, env={"PGOPTIONS": "-c search_path=absent", "PGSERVICE": "absent"})
    assert runner.add(["a\\b"], create=True) == [[1, 2]] and postgres.highest("a\\b") == 1


def test_further_columns_do_no_harm_whatever_their_names(jobs, postgres):
    postgres.sql("ALTER TABLE leaf_alloc ADD tag text, ADD total int, ADD places int, ADD afters int")
    postgres.set_highest("old", 10)
    postgres.sql("UPDATE leaf_alloc SET tag = biz_tag")
    assert jobs(postgres).add(["old", "new"], create=True) == [[11, 12], [1, 2]]


@pytest.mark.parametrize("key, cure", [("far too long", "widen biz_tag"), ("users     ", "did not keep the row")])
def test_a_key_that_does_not_fit_is_refused(jobs, postgres, key, cure):
    postgres.sql("ALTER TABLE leaf_alloc ALTER biz_tag TYPE varchar(8)")
    refused, served = jobs(postgres).add([key, "short"], create=True)
    assert cure in refused["refused"] and served == [1, 2]
