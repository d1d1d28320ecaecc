"""The recipes of docs/migrating.md, taken from the page itself, and sequences beside a real AUTO_INCREMENT."""

import datetime
import json
import random
import re
import time

import psycopg2
import pymysql
import pytest
import yaml

from fleet import await_ids, node_of, set_up, try_ids
from harness import ROOT, assert_distinct, run, succeed
from manual import doc_blocks, filled_in
from servers import Redis, execute, stores_config
from servers.postgres_extension import PostgresWithExtension
from sql_function import follow_recipe


def blocks(heading, language):
    chosen = {"SPARE_WORKER": 8, "OLD_WORKER": 7, "OFFSET": 2}
    return [filled_in(block, **chosen) for block in doc_blocks("migrating.md", heading, language)]


def follow(daemon, transcript):
    command, output = transcript.split("\n", 1)
    assert succeed(daemon.cli(*command.removeprefix("$ idmint ").split())) == output


def decoded(daemon, generator, id):
    return json.loads(succeed(daemon.cli("decode", "--generator", generator, "--json", id)))


def java_ids(datacenter, worker, ahead_ms=0):
    program = ROOT / "tests/integration/cli/SnowflakeIdWorker.java"
    return [int(line) for line in succeed(run("java", program, datacenter, worker, ahead_ms, 100000)).split()]


def test_snowflakes_beside_a_java_worker(host):
    daemon = host(*blocks("Side by side", "yaml")).init().start()
    follow(daemon, *blocks("From a Java SnowflakeIdWorker", "console"))
    hammer = daemon.hammer(pause_us=1000)
    began = time.time()
    theirs = java_ids(1, 7)
    ours = hammer.ids(stop=True)
    assert_distinct(ours, theirs)
    old, new = decoded(daemon, "snowflake", theirs[0]), decoded(daemon, "snowflake", daemon.id())
    assert began * 1000 - 1 <= old["unix_ms"] <= new["unix_ms"]
    assert [(id["fields"]["datacenter"], id["fields"]["worker"]) for id in (old, new)] == [(1, 7), (1, 8)]


def test_snowflakes_take_over_from_a_java_worker_whose_clock_was_ahead(host):
    theirs = java_ids(1, 7, ahead_ms=600_000)
    (config,) = blocks("Taking over a worker's number", "yaml")
    ours = host(re.sub(r"start_after: \d+", f"start_after: {theirs[-1]}", config)).init().start().ids(count=10000)
    assert ours[0] > theirs[-1] and ours[0] >> 12 & 1023 == theirs[-1] >> 12 & 1023


@pytest.fixture
def shop(mariadb):
    """Its last invoice, 52000, has been deleted."""
    mariadb.sql(
        "CREATE TABLE invoices (id INT AUTO_INCREMENT PRIMARY KEY);"
        "INSERT INTO invoices VALUES (51990), (52000); DELETE FROM invoices WHERE id = 52000"
    )
    return mariadb


def insert_the_old_way(shop):
    if shop.type == "postgres":
        return shop.sql("INSERT INTO invoices DEFAULT VALUES RETURNING id")[0][0]
    return shop.sql("INSERT INTO invoices () VALUES (); SELECT LAST_INSERT_ID()")[0][0]


def insert_the_new_way(shop, daemon, name="invoices"):
    (id,) = await_ids(daemon, name)
    shop.sql("INSERT INTO invoices VALUES (%s)", id)
    return id


def insert_by_turns(shop, writers, count=100):
    """None is an old writer. The primary key refuses any duplicate."""
    turns = random.Random(1).choices(writers, k=count)
    return [insert_the_new_way(shop, daemon) if daemon else insert_the_old_way(shop) for daemon in turns]


def on_store(shop, heading):
    return stores_config(db=shop.settings()) + blocks(heading, "yaml")[0]


def assert_default_is_a_snowflake(shop, daemon, heading="A default in place of AUTO_INCREMENT"):
    config = yaml.safe_load(daemon.config.read_text())
    for_snowflakes = yaml.safe_load(*blocks("To snowflakes", "yaml"))
    config["generators"]["snowflake"] = for_snowflakes["generators"]["snowflake"]
    daemon.stop().configure(yaml.dump(config | {"node": for_snowflakes["node"]}))
    daemon.start()
    follow_recipe(shop, daemon, *blocks(heading, "sh"), user="postgres" if shop.type == "postgres" else "root")
    ((before,),) = shop.sql("SELECT max(id) FROM invoices")
    insert_the_old_way(shop)
    made = shop.sql("SELECT id FROM invoices WHERE id > %s", before)
    assert [node_of(id) for (id,) in made] == [1000]


def start_interleaved(host, shop):
    interleave, read_counter = blocks("Interleaved", "sql")
    shop.sql(interleave)
    assert shop.sql(read_counter) == [(52000,)]
    daemons = [host(on_store(shop, "Interleaved")).init().start() for _ in range(2)]
    set_up(daemons[0], "db")
    assert min(insert_by_turns(shop, [None, *daemons])) > 52000
    return daemons


def test_headroom_alone_does_not_keep_auto_increment_away(host, shop):
    daemon = host("generators: {invoices: {type: sequence, start_after: 1052000}}").init().start()
    assert insert_the_new_way(shop, daemon) + 1 == insert_the_old_way(shop)
    with pytest.raises(pymysql.IntegrityError):
        insert_the_new_way(shop, daemon)


def test_local_sequences_interleaved_with_auto_increment(host, shop):
    shop.sql(blocks("Interleaved", "sql")[0].replace("increment = 2", "increment = 10"))
    (config,) = blocks("Interleaved, with no store", "yaml")
    daemons = [host(config.replace("offset: 2", f"offset: {offset}")).init().start() for offset in (2, 10)]
    assert min(insert_by_turns(shop, [None, *daemons], 300)) > 52000


def test_an_interleaved_migration_from_its_start_to_its_end(host, shop):
    daemons = start_interleaved(host, shop)
    # MySQL runs far ahead of the store's counter.
    shop.sql("INSERT INTO invoices (id) SELECT NULL FROM invoices AS a, invoices AS b LIMIT 3000")
    ((highest,),) = shop.sql(blocks("Interleaved", "sql")[1])
    shop.sql(*blocks("Ending an interleaved migration", "sql"))
    assert_default_is_a_snowflake(shop, daemons[0])

    last = on_store(shop, "Ending an interleaved migration")
    for daemon in daemons:
        daemon.stop().configure(last.replace("61875", "52000"))
        refused = daemon.idmintd()
        assert refused.returncode == 78 and "set start_after above its highest ID" in refused.stderr
        daemon.configure(last.replace("61875", str(highest)))
        daemon.start()
        odd_ones = [id for id in insert_by_turns(shop, daemons) if id % 2]
        assert min(odd_ones) > highest


def test_snowflakes_beside_auto_increment_collide_at_once(host, shop):
    shop.sql("ALTER TABLE invoices MODIFY id BIGINT AUTO_INCREMENT")
    first, second = try_ids(host().init().start(), count=2)
    shop.sql("INSERT INTO invoices VALUES (%s)", first)
    assert insert_the_old_way(shop) == second


def test_from_auto_increment_to_snowflakes_by_way_of_a_sequence(host, shop):
    daemons = start_interleaved(host, shop)
    shop.sql(*blocks("To snowflakes", "sql"))
    for daemon in daemons:
        daemon.stop().configure(on_store(shop, "To snowflakes"))
        daemon.start()
    for daemon in daemons * 25:
        assert insert_the_new_way(shop, daemon, "snowflake") > 2**31 > insert_the_new_way(shop, daemon)
    assert_default_is_a_snowflake(shop, daemons[0])


@pytest.mark.unsanitized
@pytest.mark.parametrize("is_managed", [True, False])
@pytest.mark.parametrize("column", ["serial", "int GENERATED ALWAYS AS IDENTITY"])
def test_from_a_postgresql_sequence(host, server, column, is_managed):
    heading = "From a PostgreSQL sequence or identity column"
    find, limit, accept_ids, use_extension, widen = blocks(heading, "sql")
    daemons = [host(), host()]
    postgres = server(PostgresWithExtension).serve(daemons[0])
    postgres.sql(f"CREATE TABLE invoices (id {column} PRIMARY KEY); SELECT setval('invoices_id_seq', 999900)")
    assert postgres.sql(find) == [("invoices_id_seq", 999900, 1)]
    postgres.sql(limit + (accept_ids if "ALWAYS" in column else ""))
    for daemon in daemons:
        daemon.configure(on_store(postgres, heading))
        daemon.init().start()
    set_up(daemons[0], "db")
    ids = insert_by_turns(postgres, [None, *daemons])
    assert min(ids) == 999901 and max(ids) > 1000001

    with pytest.raises(psycopg2.Error, match="out of bounds"):
        postgres.sql("SELECT setval('invoices_id_seq', max(id)) FROM invoices")
    with pytest.raises(psycopg2.Error, match="reached maximum value"):
        insert_by_turns(postgres, [None, *daemons], 400)
    if is_managed:
        postgres.sql(widen)
        assert_default_is_a_snowflake(postgres, daemons[0], heading)
    else:
        postgres.sql(use_extension)
    assert min(insert_by_turns(postgres, [None, *daemons])) > 1000001


def test_a_shared_sequence_replaces_auto_increment_at_once(host, shop):
    daemons = [host(on_store(shop, "All at once")).init().start() for _ in range(2)]
    shop.sql(*blocks("All at once", "sql"))
    follow(daemons[0], *blocks("All at once", "console"))
    assert min(insert_the_new_way(shop, daemon) for daemon in daemons * 50) == 52001
    assert_default_is_a_snowflake(shop, daemons[0])


def incr_worker_id(redis, key):
    local = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=8)))
    seconds = int(local.replace(tzinfo=datetime.UTC).timestamp()) - 1640995200
    return seconds << 32 | redis.client.incr(f"icr:{key}:{local:%Y:%m:%d}")


def test_daily_ids_beside_a_redis_incr_worker(host, server):
    redis = server(Redis, "--appendonly", "no").start()
    (config,) = blocks("From a Redis INCR worker", "yaml")
    daemon = host(config.replace("host: redis.internal", f"socket: {redis.socket}"))
    began = time.time()
    theirs, ours = [incr_worker_id(redis, "order") for _ in range(42)], []

    # The recipe's first step: the key and the value that the check prints are the worker's.
    (key,) = redis.client.keys("icr:*")
    (proof,) = blocks("1. Prove that both count in the same key", "console")
    shown = [
        line for line in proof.replace("icr:order:2026:12:25", key).splitlines() if key in line and "counts" in line
    ]
    assert len(shown) == 1 and shown[0] in daemon.check("--online")
    follow(daemon.init().start(), *blocks("2. Prove that both read the time alike", "console"))

    for _ in range(200):
        theirs.append(incr_worker_id(redis, "order"))
        ours += await_ids(daemon, "order", 20)
    assert_distinct([(id >> 32) // 86400 << 32 | id & 0xFFFFFFFF for id in ours + theirs])
    assert theirs[0] >> 32 <= ours[0] >> 32 <= theirs[-1] >> 32
    assert int(began) <= decoded(daemon, "order", theirs[0])["unix_ms"] / 1000 <= time.time()
    assert key in daemon.cli("status").stdout and all(
        name.startswith(("icr:", "idmint:")) for name in redis.client.keys()
    )


def test_a_sequence_gives_what_auto_increment_gives(host, mariadb):
    chance = random.Random(20240229)
    cases = [(1, 1, 0), (10, 5, 37), (10, 10, 0), (10, 5, 45), (65535, 65535, 0), (65535, 1, 2**62)]
    while len(cases) < 300:
        increment = chance.randint(1, chance.choice([4, 100, 65535]))
        offset = chance.randint(1, increment)
        near_a_value = max(offset + increment * chance.randrange(1000) + chance.randint(-1, 1), 0)
        cases.append(
            (increment, offset, chance.choice([0, chance.randrange(offset), near_a_value, chance.getrandbits(62)]))
        )
    generators = {
        f"s{i}": {"type": "sequence", "increment": increment, "offset": offset, "start_after": highest}
        for i, (increment, offset, highest) in enumerate(cases)
    }
    daemon = host(f"generators: {json.dumps(generators)}").init().start()

    with mariadb.connect() as connection:
        for name, (increment, offset, highest) in zip(generators, cases):
            execute(
                connection,
                "SET auto_increment_increment = 1, auto_increment_offset = 1;"
                "CREATE OR REPLACE TEMPORARY TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY) ENGINE = InnoDB",
            )
            if highest:
                execute(connection, "INSERT INTO t VALUES (%s)", highest)
            rows = execute(
                connection,
                "SET auto_increment_increment = %s, auto_increment_offset = %s;"
                + "INSERT INTO t () VALUES ();" * 3
                + "INSERT INTO t () VALUES (), (), ();"
                "SELECT id FROM t WHERE id > %s ORDER BY id",
                increment,
                offset,
                highest,
            )
            assert await_ids(daemon, name, 6) == [id for (id,) in rows], (increment, offset, highest)
