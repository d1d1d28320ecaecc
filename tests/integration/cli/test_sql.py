"""`idmint sql`, and its function on real servers."""

import concurrent.futures
import contextlib
import glob
import json
import time

import psycopg2
import pymysql
import pytest

from fleet import await_ids, node_of, pool_config
from harness import HOUR, assert_distinct, increasing, succeed, twitter_seconds, unix_seconds, wait_for
from manual import doc_blocks
from servers import Etcd, MariaDB, Postgres, execute, is_mariadb
from servers.losses import Failover, catch_up, mysql_dump, start_primary
from sql_function import add_owner, follow_recipe, install, load

GENERATORS = """
node: 3
generators:
  snowflake: {type: snowflake}
  orders: {type: snowflake}
  narrow: {type: snowflake, layout: "time:41,sequence:3,node:10"}
  sharded: {type: snowflake, layout: "time:39,node:10,sequence:8,@shard:4", tick: 10ms}
  uuid7: {type: uuid7}
"""
ERRORS = (psycopg2.Error, pymysql.MySQLError)


@pytest.fixture
def daemon(host):
    return host(GENERATORS).init().start()


@pytest.fixture
def database(sql_store):
    return add_owner(sql_store)


def with_own_clock(kind):
    class WithOwnClock(kind):
        def set_clock(self, text):
            (self.folder / "clock.new").write_text(text + "\n")
            (self.folder / "clock.new").rename(self.folder / "clock")

        def command(self):
            if not (self.folder / "clock").exists():
                self.set_clock("+0")
            (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
            clock = [f"FAKETIME_TIMESTAMP_FILE={self.folder}/clock", "FAKETIME_NO_CACHE=1", "NO_FAKE_STAT=1"]
            # With the "fix", MySQL's timed waits end at once, and it spins.
            steady = ["FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0"]
            return ["env", f"LD_PRELOAD={library}", *clock, *steady, "TZ=America/New_York", *super().command()]

    return WithOwnClock


@pytest.fixture(params=[MariaDB, Postgres])
def clocked(request, server):
    return add_owner(server(with_own_clock(request.param)).start())


def take(connection, count=1, call="idmint_snowflake()"):
    rows = " UNION ALL ".join(["SELECT 1"] * count)
    return [id for (id,) in execute(connection, f"SELECT {call} FROM ({rows}) AS many")]


def take_from(database, *arguments, **options):
    with database.connect() as connection:
        return take(connection, *arguments, **options)


def counter_rows(mysql):
    return mysql.sql("SELECT lane, ticket FROM idmint_node_1000 FORCE INDEX (PRIMARY) ORDER BY lane, ticket")


def decoded(daemon, generator, ids):
    lines = succeed(daemon.cli("decode", "--json", "--generator", generator, stdin="\n".join(map(str, ids))))
    return [json.loads(line) for line in lines.splitlines()]


def test_the_manuals_command_fills_a_column_for_a_user_who_may_only_insert(daemon, database):
    (line,) = doc_blocks("sql.md", "PostgreSQL" if database.type == "postgres" else "MySQL and MariaDB", "sh")
    succeed(load(database, "CREATE TABLE orders (id bigint PRIMARY KEY, n int)"))
    database.sql("GRANT INSERT ON orders TO ids")
    if database.type == "postgres":
        database.sql("ALTER DEFAULT PRIVILEGES FOR ROLE owner REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
    began, scripts = time.time(), set()
    for _ in range(2):
        scripts.add(follow_recipe(database, daemon, line))
        succeed(load(database, "INSERT INTO orders (n) VALUES (1), (2); INSERT INTO orders (n) SELECT 3", user="ids"))
    database.sql("INSERT INTO orders VALUES (7, 4)")
    given, *made = [id for (id,) in database.sql("SELECT id FROM orders ORDER BY id")]
    assert (given, len(made), len(scripts)) == (7, 6, 1)
    assert {node_of(id) for id in made} == {int(line.split()[4])}
    assert all(began - 0.002 <= twitter_seconds(id) <= time.time() for id in made)


def test_many_connections_with_full_ticks_and_rollbacks(daemon, database):
    script = install(database, daemon, "--generator", "narrow")

    def work(number):
        with database.connect() as connection:
            if database.type == "mysql":  # as in an interleaved migration, and at its end
                execute(connection, "SET auto_increment_increment = %s", number % 3 + 1)
            ids = []
            for turn in range(30):
                execute(connection, "BEGIN")
                ids += take(connection, 20, "idmint_narrow()")
                execute(connection, "ROLLBACK" if turn % 2 else "COMMIT")
            return ids

    began = time.time()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        running = pool.map(work, range(8))
        succeed(load(database, script))
        lists = list(running)
    ended = time.time()
    assert assert_distinct(*lists) == 4800 and all(map(increasing, lists))
    found = decoded(daemon, "narrow", sum(lists, []))
    assert {each["fields"]["node"] for each in found} == {1000}
    assert max(each["fields"]["sequence"] for each in found) == 7
    assert all(began - 0.002 <= each["unix_ms"] / 1000 <= ended for each in found)


def test_no_transaction_waits_for_anothers_commit(daemon, database):
    install(database, daemon)
    with database.connect() as first, database.connect() as second:
        for connection in first, second:
            limit = "lock_timeout = '5s'" if database.type == "postgres" else "innodb_lock_wait_timeout = 5"
            execute(connection, f"SET {limit}")
            if database.type == "mysql":  # MariaDB then locks a table that is empty, and a rollback resets it.
                execute(connection, "SET unique_checks = 0, foreign_key_checks = 0")
            execute(connection, "BEGIN")
        ids = []
        for turn in range(20):
            connection = (first, second)[turn % 2]
            execute(connection, "SAVEPOINT earlier")
            ids += take(connection, 3)
            if turn % 3 == 0:
                execute(connection, "ROLLBACK TO SAVEPOINT earlier")
            time.sleep(0.001 * (turn % 4))
        assert increasing(ids)


@pytest.mark.parametrize("lock_mode", [1, 2])
def test_mysql_makes_nobody_wait_for_a_transaction_that_goes_on_after_a_failed_insert(daemon, server, lock_mode):
    flags = f"--innodb-autoinc-lock-mode={lock_mode}", "--innodb-lock-wait-timeout=5"
    database = add_owner(server(MariaDB, *flags).start())
    succeed(load(database, "CREATE TABLE t (id bigint PRIMARY KEY, n int CHECK (n > 0))"))
    install(database, daemon, "--table", "t")
    rows_before = counter_rows(database)
    with contextlib.ExitStack() as open_ones:
        connections = [open_ones.enter_context(database.connect()) for _ in range(20)]
        for number, connection in enumerate(connections):
            # Their numbers make them all try the same two lanes first.
            execute(connection, "SET pseudo_thread_id = %s; BEGIN", 8192 * (number + 1) + number % 2)
        for connection in connections * 2:
            with pytest.raises(pymysql.MySQLError, match="(?i)constraint"):
                execute(connection, "INSERT INTO t (n) VALUES (0)")
            execute(connection, "INSERT INTO t (n) SELECT 1 UNION SELECT 2")
        for connection in connections:
            execute(connection, "COMMIT")
    assert database.sql("SELECT count(*) FROM t") == [(80,)]
    assert counter_rows(database) == rows_before


def test_mysql_refuses_a_lock_mode_in_which_callers_would_wait(daemon, server):
    database = add_owner(server(MariaDB, "--innodb-autoinc-lock-mode=0").start())
    refused = load(database, succeed(daemon.cli("sql", "mysql", "--node", 1000)))
    assert refused.returncode != 0 and "set innodb_autoinc_lock_mode" in refused.stderr


def test_mysql_soon_gives_up_a_second_run_that_would_hold_up_writers(daemon, mariadb):
    succeed(load(add_owner(mariadb), "CREATE TABLE t (id bigint)"))
    script = install(mariadb, daemon, "--table", "t")
    with mariadb.connect() as writer:
        execute(writer, "BEGIN; INSERT INTO t VALUES ()")
        assert "Lock wait timeout" in load(mariadb, script).stderr
        mariadb.sql("INSERT INTO t VALUES ()")
        execute(writer, "COMMIT")
    succeed(load(mariadb, script))
    assert mariadb.sql("SELECT count(DISTINCT id) FROM t WHERE id > 0") == [(2,)]


def test_mysql_serves_a_connection_that_finds_no_lane_free(daemon, mariadb):
    install(add_owner(mariadb), daemon)
    with mariadb.connect() as holder:
        execute(holder, "SELECT sum(GET_LOCK(CONCAT('idmint_lane_', lane), 0)) FROM idmint_node_1000")
        assert increasing(take_from(mariadb, 3) + take(holder, 3))


@pytest.mark.parametrize("way", ["replica", "dump", "rebuild"])
def test_mysql_keeps_its_count_in_a_copy_of_the_table(daemon, server, way):
    database = start_primary(server, with_own_clock(MariaDB))
    failover = Failover(database, server) if way == "replica" else None
    succeed(load(database, succeed(daemon.cli("sql", "mysql", "--node", 1000)), user="root"))
    database.set_clock(f"+{HOUR}")
    ids = take_from(database, 3)
    database.set_clock("+0")
    rows_before = counter_rows(database)
    if way == "replica":
        catch_up(failover.replica, database)
        database = failover.happen()
    elif way == "dump":
        dump = mysql_dump(database, "--routines")
        database = start_primary(server, MariaDB)
        database.sql("RESET MASTER" if is_mariadb() else "RESET BINARY LOGS AND GTIDS")
        succeed(load(database, dump, user="root"))
    else:
        database.sql("OPTIMIZE TABLE idmint_node_1000")
    database.kill()
    assert increasing(ids + take_from(database.start(), 3))
    assert counter_rows(database) == rows_before


def test_ids_go_on_rising_after_a_crash_and_a_clock_that_steps_back(daemon, clocked):
    install(clocked, daemon, "--generator", "narrow")
    clocked.sql("CREATE TABLE kept (id bigint PRIMARY KEY)")

    def insert_some():
        for _ in range(3):
            clocked.sql("INSERT INTO kept VALUES " + ", ".join(["(idmint_narrow())"] * 15))
        return clocked.sql("SELECT count(*), max(id) FROM kept")[0]

    clocked.set_clock(f"+{HOUR}")
    steps = [insert_some()]
    clocked.set_clock("+0")
    steps.append(insert_some())
    clocked.kill()
    clocked.start()
    assert take_from(clocked, call="idmint_narrow()")[0] > steps[-1][1]
    steps.append(insert_some())
    counts, highest = zip(*steps)
    assert counts == (45, 90, 135) and increasing(highest)
    assert (highest[-1] >> 13) - (highest[0] >> 13) < 100  # It goes on from its last tick.


def test_mysql_dates_ids_rightly_when_daylight_saving_starts_and_ends(daemon, server):
    database = server(with_own_clock(MariaDB)).start()
    install(add_owner(database), daemon)
    spring, autumn = unix_seconds("2037-03-08T07:00:00Z"), unix_seconds("2037-11-01T06:00:00Z")
    for moment, began in [
        (spring - 2 * HOUR, autumn),
        (spring + 5, spring - 5),
        (autumn - HOUR / 2, "DEFAULT"),
        (autumn + HOUR / 2, "DEFAULT"),
    ]:
        database.set_clock(f"{moment - time.time():+.0f}")
        with database.connect() as connection:
            execute(connection, f"SET timestamp = {began}")  # as for a statement that began then
            assert -2 < twitter_seconds(take(connection)[0]) - moment < HOUR / 4


def test_postgresql_sets_the_sequence_only_under_its_lock_and_a_cancel_frees_that(daemon, postgres):
    install(add_owner(postgres), daemon)
    lock = "SELECT pg_advisory_xact_lock(x'69646d74'::int, 'idmint_node_1000'::regclass::oid::int)"
    with postgres.connect() as holder, postgres.connect() as waiter, concurrent.futures.ThreadPoolExecutor() as pool:

        def start_waiting():
            time.sleep(0.002)  # Its tick is then past.
            waiting = pool.submit(take, waiter)
            wait_for(lambda: waiting.done() or postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "a wait")
            assert not waiting.done()
            return waiting

        execute(holder, f"BEGIN; {lock}")
        waiting = start_waiting()
        waiter.cancel()
        assert isinstance(waiting.exception(), psycopg2.errors.QueryCanceled)

        # The holder moves on to a later tick than the waiter wants, which must not set it back.
        waiting = start_waiting()
        time.sleep(0.005)
        ids = take(holder)
        execute(holder, "COMMIT")
        assert increasing(ids + waiting.result())
        assert postgres.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'") == []
    assert "permission denied" in load(postgres, "SELECT setval('idmint_node_1000', 1)", user="ids").stderr


def test_it_starts_above_the_generators_floor_and_ends_with_its_layout(host, clocked):
    floor = host().init().start().id() + (600_000 << 22)
    daemon = host(f"""
        node: 3
        generators:
          snowflake: {{type: snowflake, start_after: {floor}}}
          plain: {{type: snowflake}}
          brief: {{type: snowflake, layout: "time:35,node:10,sequence:12", epoch: {int(time.time() - HOUR) * 1000}}}""")
    install(clocked, daemon.init().start(), "--generator", "plain")  # It makes the counter that they share.
    install(clocked, daemon)
    assert take_from(clocked)[0] > floor
    install(clocked, daemon, "--generator", "brief", node=1001)
    assert take_from(clocked, call="idmint_brief()")[0] >> 12 & 1023 == 1001
    clocked.set_clock("+400d")
    with pytest.raises(ERRORS, match="run out of time"):
        take_from(clocked, call="idmint_brief()")


def test_a_field_of_the_callers(daemon, database):
    refused = daemon.cli("sql", database.type, "--node", 1000, "--generator", "sharded", "--table", "t")
    assert refused.returncode == 64 and "@shard needs a value" in refused.stderr
    succeed(load(database, "CREATE TABLE t (id bigint PRIMARY KEY, n int)"))
    install(database, daemon, "--generator", "sharded:21", "--table", "t")
    began = time.time()
    database.sql("INSERT INTO t (n) VALUES (1)")
    found = decoded(
        daemon, "sharded", [*database.sql("SELECT id FROM t")[0], *take_from(database, 1, "idmint_sharded(9)")]
    )
    assert [(each["fields"]["node"], each["fields"]["@shard"]) for each in found] == [(1000, 5), (1000, 9)]
    assert all(began - 0.011 <= each["unix_ms"] / 1000 <= time.time() for each in found)


def test_names_stay_names(host, database):
    generator, table, column = "Ü$idmint$ '\"`; %s {0} //", "order'\"`; --", "key $$ %I"
    daemon = host(f"node: 3\ngenerators: {json.dumps({generator: {'type': 'snowflake'}})}").init().start()
    mark = '"' if database.type == "postgres" else "`"
    quoted_table, quoted_column = (mark + name.replace(mark, 2 * mark) + mark for name in (table, column))
    succeed(load(database, f"CREATE TABLE {quoted_table} ({quoted_column} bigint PRIMARY KEY, n int)"))
    for _ in range(2):
        install(database, daemon, "--generator", generator, "--table", table, "--column", column)
    database.sql(f"INSERT INTO {quoted_table} (n) VALUES (1)")
    assert node_of(database.sql(f"SELECT {quoted_column} FROM {quoted_table}")[0][0]) == 1000
    for name in "shop.orders", "a\nb", "a\\", "x" * 64, "":
        refused = daemon.cli("sql", database.type, "--node", 1000, "--generator", generator, "--table", name)
        assert (refused.returncode, refused.stdout) == (64, "")


def test_a_script_that_could_repeat_the_ids_of_an_earlier_one_is_refused(host, daemon, database):
    script = install(database, daemon)
    stranger = host("node: 3\ngenerators: {snowflake: {type: snowflake, epoch: 1420041600000}}").init().start()
    refused = load(database, succeed(stranger.cli("sql", database.type, "--node", 1000)))
    assert refused.returncode != 0 and "another --node" in refused.stderr

    # A copy of a database gets a number of its own.
    renumbered = succeed(daemon.cli("sql", database.type, "--node", 1001))
    if database.type == "mysql":
        assert "DROP it first" in load(database, renumbered).stderr
        database.sql("DROP FUNCTION idmint_snowflake; CREATE DATABASE shard")
        assert "in another database" in load(database, "USE shard;\n" + script, user="root").stderr
    else:
        database.sql("CREATE SCHEMA tenant AUTHORIZATION owner")
        assert "in another schema" in load(database, "SET search_path = tenant;" + script).stderr
    succeed(load(database, renumbered))
    assert node_of(take_from(database)[0]) == 1001


def test_a_column_that_it_would_break_is_left_alone(daemon, database):
    def refusal(*flags):
        result = load(database, succeed(daemon.cli("sql", database.type, "--node", 1000, *flags)))
        assert result.returncode != 0
        return result.stderr.lower()

    own_key = "serial" if database.type == "postgres" else "bigint AUTO_INCREMENT"
    succeed(load(database, f"CREATE TABLE old (id {own_key} PRIMARY KEY, n int); CREATE TABLE t (id bigint)"))
    assert "bigint" in refusal("--table", "old") and "bigint" in refusal("--table", "old", "--column", "n")
    database.sql("INSERT INTO old (n) VALUES (5)")
    assert database.sql("SELECT * FROM old") == [(1, 5)]
    if database.type == "mysql":
        install(database, daemon, "--table", "t")
        assert "another table or function" in refusal("--table", "t", "--generator", "orders")
        database.sql("RENAME TABLE t TO moved; CREATE TABLE t LIKE moved")
        assert "another table or function" in refusal("--table", "t")


def test_postgresql_runs_the_script_again_beside_an_open_transaction(daemon, postgres):
    succeed(load(add_owner(postgres), "CREATE TABLE t (id bigint)"))
    script = install(postgres, daemon, "--table", "t")
    with postgres.connect() as writer:
        execute(writer, "BEGIN; INSERT INTO t DEFAULT VALUES")
        succeed(load(postgres, "SET lock_timeout = '5s';" + script))


def test_mysql_refuses_to_be_replicated_by_statement(daemon, server):
    database = server(MariaDB, "--log-bin=changes", "--server-id=1", "--log-bin-trust-function-creators").start()
    install(add_owner(database), daemon)
    with database.connect() as connection:
        assert take(connection)
        execute(connection, "SET binlog_format = 'STATEMENT'")
        with pytest.raises(pymysql.MySQLError, match="set binlog_format to ROW"):
            take(connection)


def test_the_node_number_is_set_aside(host, daemon, server):
    def refusal(asked, *words, **options):
        result = asked.cli(*words, **options)
        assert result.returncode != 0 and result.stdout == ""
        return result.stderr

    assert "the daemon uses" in refusal(daemon, "sql", "postgres", "--node", 3)
    assert "no node number" in refusal(daemon, "sql", "postgres", "--node", 9, "--generator", "uuid7")
    succeed(daemon.cli("sql", "postgres", "--node", 9))
    succeed(daemon.cli("sql", "postgres", "--node", 9, "--generator", "orders"))  # They share the sequence.
    taken = "belongs to a function of `idmint sql`"
    assert taken in refusal(daemon, "sql", "mysql", "--node", 9)
    assert taken in refusal(daemon, "sql", "postgres", "--node", 9, "--generator", "narrow")
    assert taken in refusal(daemon, "backfill", "--node", 9, stdin=str(int(time.time() * 1000) + 1))
    succeed(daemon.cli("backfill", "--node", 9, stdin="2021-03-04T05:06:07Z"))
    assert "set aside" in daemon.stop().idmintd("--node", 9).stderr

    store = server(Etcd).start()
    first = host(pool_config(store.settings(), "to: 1")).init().start()
    assert "in the pool" in refusal(first, "sql", "postgres", "--node", 1)
    succeed(first.cli("sql", "postgres", "--node", 2))
    later = host(pool_config(store.settings(), "from: 2")).init().start()
    assert node_of(await_ids(later)[0]) == 3
    assert "(sql)" in succeed(later.cli("nodes"))
