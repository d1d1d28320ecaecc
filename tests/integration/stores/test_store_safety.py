"""Each server's own ways to lose or repeat a counter."""

import pytest

from fleet import (
    TAGS,
    await_ids,
    await_ok,
    await_refusal,
    await_store,
    count_of,
    counters_config,
    pool_config,
    raise_above,
    warnings,
)
from harness import assert_distinct, wait_for
from servers import Etcd, MariaDB, Postgres, Redis, execute, to_base64


def await_warning(daemon, words):
    wait_for(lambda: words in warnings(daemon), f"a warning of {words!r}")


@pytest.mark.parametrize(
    "setting, unsafe, safe",
    [
        ("appendonly", "no", "yes"),
        ("appendfsync", "everysec", "always"),
        ("maxmemory-policy", "allkeys-lru", "volatile-lru"),
        ("no-appendfsync-on-rewrite", "yes", "no"),
    ],
)
def test_a_redis_that_can_lose_writes_is_refused_for_a_sequence(host, server, setting, unsafe, safe):
    redis = server(Redis, f"--{setting}", unsafe).start()
    redis.set_highest("users", 10)
    daemon = host(counters_config(redis.settings())).init().start()
    assert await_refusal(daemon, "users", setting) == []
    assert "accept_data_loss: true" in daemon.refusal("users") and redis.highest("users") == 10
    assert count_of("orders", daemon.id("orders")) == 1
    await_warning(daemon, 'store_may_lose_data: the store of "orders"')

    accepting = host(counters_config(redis.settings(accept_data_loss=True))).init().start()
    assert accepting.id("users") == 11
    await_warning(accepting, 'the store of "users" can lose acknowledged writes')

    redis.client.config_set(setting, safe)
    assert await_ids(daemon, "users")[0] > 11


def test_a_redis_with_a_replica_is_refused_and_so_is_the_replica(host, server):
    primary = server(Redis, "--repl-diskless-sync-delay", 0).start()
    primary.set_highest("users", 10)
    replica = server(Redis, "--replicaof", "127.0.0.1", primary.port).start()
    wait_for(lambda: primary.client.info()["connected_slaves"], "the replica")
    assert await_refusal(host(counters_config(primary.settings())).init().start(), "users", "may be behind") == []
    await_store(host(counters_config(replica.settings())).init().start(), "down", "point the store at the primary")


def test_a_redis_that_hides_its_settings_is_refused_for_a_sequence(host, server):
    redis = server(Redis, "--rename-command", "CONFIG", "").start()
    redis.set_highest("users", 10)
    daemon = host(counters_config(redis.settings())).init().start()
    assert await_refusal(daemon, "users", "settings are unknown") == [] and daemon.id("orders")


def test_a_redis_key_that_is_no_counter_stops_only_its_own_name(host, server):
    redis = server(Redis).start()
    redis.client.mset({"id:text": "abc", "id:negative": -1000, "id:users": 0})
    redis.client.rpush("id:list", 1)
    daemon = host(counters_config(redis.settings())).init().start()
    for key, cause in {"text": "not a number from 0", "list": "WRONGTYPE", "negative": "not a number from 0"}.items():
        assert await_refusal(daemon, f"users:{key}", cause) == []
    assert daemon.id("users") == 1 and daemon.status()["stores"][0]["failures"] == 0
    assert redis.highest("negative") == -1000


def test_redis_counts_in_the_database_that_is_named(host, server):
    redis = server(Redis).start()
    assert host(counters_config(redis.settings(database=3))).init().start().id("orders")
    assert list(redis.client.info("keyspace")) == ["db3"]


ODD_KEYS = [
    "a",
    "A",
    "a ",
    "á",
    "it's",
    'say "x"',
    "a\\",
    "`; DROP TABLE leaf_alloc; -- ",
    "' OR '1'='1",
    "%",
    "_",
    "?",
    "😀",
    "😎",
    "订单",
    "k" * 121,
]


@pytest.mark.parametrize(
    "collation", ["utf8mb4_bin", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb3_general_ci", "latin1_swedish_ci"]
)
def test_keys_that_a_collation_finds_equal_never_share_a_value(host, mariadb, collation):
    charset = collation.split("_")[0]
    mariadb.sql(f"ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET {charset} COLLATE {collation}")
    unfit = {"utf8mb4": [], "utf8mb3": ["😀", "😎"], "latin1": ["😀", "😎", "订单"]}[charset]
    daemons = [host(counters_config(mariadb.settings())).init().start() for _ in range(2)]

    by_row = {}
    for key in ODD_KEYS:
        if key in unfit:
            assert await_refusal(daemons[0], f"orders:{key}", "utf8mb4") == []
            assert "utf8mb4" in daemons[0].cli("raise", f"users:{key}", "--above", 0).stderr
            continue
        raise_above(daemons[0], f"users:{key}", 0)
        ((row,),) = mariadb.sql("SELECT biz_tag FROM leaf_alloc WHERE biz_tag = %s", key)
        by_row.setdefault(row, []).extend(await_ids(daemon, f"users:{key}", 40) for daemon in daemons)
        assert_distinct(*([count_of("orders", id) for id in await_ids(d, f"orders:{key}", 5)] for d in daemons))

    for lists in by_row.values():
        assert_distinct(*lists)
    assert len(by_row["a"]) == (4 if collation.endswith("_bin") else 8)
    assert {"it's", 'say "x"', "a\\", "' OR '1'='1"} < set(by_row)
    assert all(daemon.status()["stores"][0]["failures"] == 0 and "lost" not in daemon.log() for daemon in daemons)


def test_a_lax_sql_mode_neither_repeats_values_nor_cuts_keys_short(host, server):
    mariadb = server(MariaDB, "--sql-mode=", "--autocommit=0").start()
    mariadb.sql("ALTER TABLE leaf_alloc MODIFY max_id INT NOT NULL, MODIFY biz_tag VARCHAR(8) NOT NULL")
    mariadb.set_highest("users", 2**31 - 50)
    daemon = host(counters_config(mariadb.settings())).init().start()
    ids = daemon.ids("users") + await_refusal(daemon, "users", "max_id")
    assert ids == list(range(2**31 - 49, mariadb.highest("users") + 1))
    assert await_refusal(daemon, "orders", "widen biz_tag") == []


def test_leafs_step_is_left_alone(host, sql_store):
    sql_store.sql("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('users', 1, 2000)")
    assert sql_store.take("users") == list(range(1, 2001))
    assert host(counters_config(sql_store.settings())).init().start().id("users") == 2001
    assert sql_store.sql("SELECT step FROM leaf_alloc") == [(2000,)]


def test_missing_tables_are_named_and_other_names_can_be_given(host, sql_store):
    settings = sql_store.settings(table="counters", nodes_table="hosts")
    counting, claiming = host(counters_config(settings)).init().start(), host(pool_config(settings)).init().start()
    script = f"{sql_store.type}.sql"
    assert await_refusal(counting, "orders", script) == await_refusal(claiming, "snowflake", script) == []
    sql_store.sql("ALTER TABLE leaf_alloc RENAME TO counters; ALTER TABLE idmint_nodes RENAME TO hosts")
    assert await_ids(counting, "orders") and await_ids(claiming)


def test_a_table_without_its_primary_key_is_refused(host, sql_store):
    key = "PRIMARY KEY" if sql_store.type == "mysql" else "CONSTRAINT leaf_alloc_pkey"
    sql_store.sql(
        f"ALTER TABLE leaf_alloc DROP {key};"
        "INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('users', 1, 1), ('users', 500, 1)"
    )
    assert await_refusal(host(counters_config(sql_store.settings())).init().start(), "users", "primary key") == []


@pytest.mark.parametrize(
    "kind, flags, risk",
    [
        (MariaDB, ["--innodb-flush-log-at-trx-commit=2"], "innodb_flush_log_at_trx_commit"),
        (MariaDB, ["--innodb-flush-method=nosync"], "innodb_flush_method"),
        (MariaDB, ["--log-bin=binlog", "--sync-binlog=0"], "sync_binlog"),
        (Postgres, ["--fsync=off"], "fsync is off"),
    ],
)
def test_a_sql_server_that_can_lose_writes_is_refused_unless_that_is_accepted(host, server, kind, flags, risk):
    store = server(kind, *flags).start()
    store.set_highest("users", 10)
    counting, claiming = (host(config(store.settings())).init().start() for config in (counters_config, pool_config))
    assert await_refusal(counting, "users", risk) == await_refusal(claiming, "snowflake", risk) == []
    assert "accept_data_loss: true" in counting.cli("raise", "users", "--above", 50).stderr
    assert store.highest("users") == 10 and store.claims() == {}
    assert counting.id("orders")

    accepted = store.settings(accept_data_loss=True)
    counting, claiming = (host(config(accepted)).init().start() for config in (counters_config, pool_config))
    assert counting.id("users") == 11 and await_ids(claiming)
    await_warning(counting, risk)
    await_warning(claiming, "the store of node numbers")


def test_a_table_that_can_lose_writes_stops_only_its_own_use_and_even_while_the_daemon_runs(host, sql_store):
    unsafe, safe = (
        ("ENGINE = MyISAM", "ENGINE = InnoDB") if sql_store.type == "mysql" else ("SET UNLOGGED", "SET LOGGED")
    )
    sql_store.set_highest("users", 0)
    counting = host(counters_config(sql_store.settings(), "segment: 1")).init().start()
    assert counting.id("users") == 1
    # In MySQL a table that is rebuilt looks restored.
    assert counting.cli("store", "init", "shared", "--sole-writer").returncode == 0
    sql_store.sql(f"ALTER TABLE leaf_alloc {unsafe}")
    await_refusal(counting, "users", "(leaf_alloc is")
    assert await_ids(host(pool_config(sql_store.settings())).init().start())

    sql_store.sql(f"ALTER TABLE leaf_alloc {safe}; ALTER TABLE idmint_nodes {unsafe}")
    assert await_ids(counting, "users")
    assert await_refusal(host(pool_config(sql_store.settings())).init().start(), "snowflake", "(idmint_nodes is") == []


def test_a_mysql_that_turns_read_only_is_dialled_again(host, mariadb):
    mariadb.set_highest("users", 0)
    daemon = host(counters_config(mariadb.settings())).init().start()
    assert daemon.id("users") == 1 and warnings(daemon) == ""
    connections = "SELECT id FROM information_schema.processlist WHERE user = 'ids'"
    (first,) = mariadb.sql(connections)

    # After a failover, only a new connection reaches the new primary.
    mariadb.sql("SET GLOBAL read_only = 1")
    assert await_refusal(daemon, "orders", "read-only") == []
    wait_for(lambda: first not in mariadb.sql(connections), "the old connection to close")
    mariadb.sql("SET GLOBAL read_only = 0")
    assert await_ids(daemon, "orders")


def test_a_locked_row_is_named_and_waited_out(host, sql_store):
    sql_store.set_highest("users", 0)
    with sql_store.connect() as locker:
        execute(locker, "BEGIN; SELECT * FROM leaf_alloc FOR UPDATE")
        daemon = host(counters_config(sql_store.settings())).init().start()
        assert await_refusal(daemon, "users", "lock", timeout_ms=1000) == []
    assert await_ids(daemon, "users") == [1]


def test_etcd_prefixes_keep_fleets_apart_and_a_malformed_record_is_named(host, server):
    etcd = server(Etcd).start()
    etcd.post("kv/put", key=to_base64("idmint/nodes/5"), value=to_base64("{}"))
    daemon = host(pool_config(etcd.settings())).init().start()
    assert await_refusal(daemon, "snowflake", '"idmint/nodes/5" is malformed') == []
    assert await_ids(host(pool_config(etcd.settings(prefix="other/"))).init().start())
    etcd.post("kv/deleterange", key=to_base64("idmint/nodes/5"))
    await_ok(daemon)


def test_etcd_passes_over_endpoints_that_are_down_or_hung(host, server):
    down, hung, etcd = server(Etcd), server(Etcd).start(), server(Etcd).start()
    hung.pause()
    daemon = host(counters_config(etcd.settings(endpoints=[down.url, hung.url, etcd.url]))).init().start()
    assert await_ids(daemon, "orders") and etcd.highest(TAGS["orders"]) >= 1


def test_a_redis_whose_replica_is_down_is_refused_and_so_is_that_replica_once_promoted(host, server):
    primary = server(Redis, "--repl-diskless-sync-delay", 0, "--repl-backlog-ttl", 1).start()
    primary.set_highest("users", 10)
    replica = server(Redis, "--replicaof", "127.0.0.1", primary.port).start()
    wait_for(lambda: replica.highest("users") == 10, "the replica")
    replica.client.execute_command("REPLICAOF", "NO", "ONE")
    wait_for(lambda: primary.client.info()["repl_backlog_active"] == 0, "the link and the backlog to go")
    for redis in (primary, replica):
        assert await_refusal(host(counters_config(redis.settings())).init().start(), "users", "may be behind") == []


def test_a_redis_is_refused_during_its_first_aof_rewrite(host, server):
    redis = server(Redis, "--appendonly", "no", "--rdb-key-save-delay", 20_000_000).start()
    redis.set_highest("users", 10)
    redis.client.config_set("appendonly", "yes")
    daemon = host(counters_config(redis.settings())).init().start()
    try:
        assert await_refusal(daemon, "users", "first append-only file") == []
    finally:
        redis.client.config_set("appendonly", "no")  # This ends the child that is writing.
    redis.client.config_set("rdb-key-save-delay", 0)
    redis.client.config_set("appendonly", "yes")
    assert await_ids(daemon, "users") == [11]
