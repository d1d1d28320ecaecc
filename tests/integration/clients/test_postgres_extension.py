"""The PostgreSQL extension, in a real server."""

import contextlib
import datetime
import fcntl
import os
import re
import signal
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg2
import pytest

import wire
from harness import BUILD, Daemon, assert_distinct, increasing, run, succeed, twitter_seconds, wait_for
from manual import doc_blocks
from servers import execute
from servers.base import lasting_folder, pause_process
from servers.postgres import postgres_program
from servers.postgres_extension import PostgresWithExtension

pytestmark = [pytest.mark.unsanitized, pytest.mark.xdist_group("postgres-extension")]

CONFIG = """
node: 39
generators:
  snowflake: {type: snowflake}
  coarse:    {type: snowflake, layout: "time:35,@shard:4,node:8,sequence:10", tick: 1s, epoch: 2020-01-01T00:00:00Z}
  order_no:  {type: snowflake, text: base32}
  sequence:  {type: sequence}
  daily:     {type: daily}
  uuid7:     {type: uuid7}
  customer:  {type: uuid7, text: typeid, prefix: cus}
  invoice:   {type: serial, format: "é{key}-{n:3}"}
  short:     {type: sequence, max: 2}
"""
FOREVER = "SET idmint.timeout = '1h'"


@pytest.fixture(scope="module")
def shared():
    """One server and its daemon, for the tests that harm neither."""
    daemon = Daemon(lasting_folder(), CONFIG)
    daemon.folder.chmod(0o755)
    with contextlib.closing(daemon), contextlib.closing(PostgresWithExtension(lasting_folder())) as database:
        yield database.serve(daemon.init().start()), daemon


@pytest.fixture
def database(shared):
    yield shared[0]
    log = (shared[0].folder / "log").read_text(errors="replace")
    assert not re.search("terminated by signal|reinitializing|Sanitizer|runtime error", log), log


class Session:
    def __init__(self, database, cleanup, dbname="ids"):
        self.database = database
        self.connection = psycopg2.connect(
            host=str(database.folder), port=database.port, user="postgres", dbname=dbname
        )
        self.connection.autocommit = True
        self.pid = self.connection.get_backend_pid()
        self.thread = cleanup.enter_context(ThreadPoolExecutor(1))
        cleanup.callback(self.close)

    def close(self):
        with contextlib.suppress(psycopg2.Error):
            self.connection.cancel()
        self.connection.close()

    def sql(self, statements, *values):
        return execute(self.connection, statements, *values)

    def value(self, expression, *values):
        return self.sql(f"SELECT {expression}", *values)[0][0]

    def values(self, expression, count):
        return [value for (value,) in self.sql(f"SELECT {expression} FROM generate_series(1, {count}) AS i")]

    def refusal(self, expression, *values):
        with pytest.raises(psycopg2.Error) as caught:
            self.value(expression, *values)
        return caught.value.diag

    def use(self, address):
        self.sql("SET idmint.socket = %s", str(address))
        return self

    def start_waiting(self, expression):
        """Gives the future of a query that only an interrupt or the daemon can end."""
        self.sql(FOREVER)
        future = self.thread.submit(self.value, expression)
        self.wait_until_waiting()
        return future

    def wait_until_waiting(self):
        event = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s"
        wait_for(lambda: self.database.sql(event, self.pid) == [("Extension",)], "the query to wait")

    def sockets(self):
        links = [os.readlink(path) for path in Path(f"/proc/{self.pid}/fd").iterdir()]
        return {link for link in links if link.startswith("socket:")}


@pytest.fixture
def connect(database, cleanup):
    return lambda *arguments: Session(database, cleanup, *arguments)


@pytest.fixture
def session(connect):
    return connect()


@pytest.fixture
def new_database(database):
    """Makes empty databases."""

    def make(encoding="UTF8"):
        name = f"d{time.monotonic_ns()}"
        database.sql(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' STRATEGY file_copy")
        return name

    return make


def test_the_manuals_example_and_its_dump_work(database, connect, new_database):
    original, restored = new_database(), new_database()
    # Default privileges must neither give a role the functions, nor keep a grant out of the dump.
    connect(original).sql("""CREATE ROLE app; CREATE ROLE "An Analyst";
                             ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO app, "An Analyst";""")
    ((id, made_at),) = connect(original).sql(*doc_blocks("postgres.md", "Use", "sql"))
    assert id >> 12 & 1023 == 39 and made_at.timestamp() == twitter_seconds(id)
    assert not connect(original).value("has_function_privilege('An Analyst', 'idmint.next(text)', 'EXECUTE')")

    address = ["-h", database.folder, "-p", database.port, "-U", "postgres"]
    dump = succeed(run(postgres_program("pg_dump"), *address, original))
    succeed(run(postgres_program("psql"), *address, "-X", "-v", "ON_ERROR_STOP=1", restored, stdin=dump))
    copy = connect(restored)
    copy.sql("GRANT INSERT ON orders TO app; SET ROLE app; INSERT INTO orders DEFAULT VALUES; RESET ROLE")
    first, second = copy.sql("SELECT id FROM orders ORDER BY id")
    assert (id,) == first < second
    assert not copy.value("has_function_privilege('ids', 'idmint.next(text)', 'EXECUTE')")


def test_it_gives_every_kind_of_id_in_order(session):
    for call in "next('snowflake')", "next('daily', 'a')", "next_text('order_no')", "next_text('customer')":
        assert increasing(session.values(f"idmint.{call}", 5000)), call
    assert increasing(session.values("idmint.next_uuid('uuid7')::text", 5000))
    assert len(set(session.values("idmint.next_uuid('uuid4')::text", 100))) == 100
    assert session.values("idmint.next('sequence', 'k' || i % 2)", 4) == [1, 1, 2, 2]
    assert session.value("idmint.next('sequence:k0')") == 3
    assert session.value("idmint.next('coarse', '21')") >> 18 & 15 == 5
    assert session.value("idmint.next_text('invoice', 'a''%')") == "éa'%-001"
    assert session.value("idmint.next(NULL)") is None


def test_it_reads_times_and_texts_as_the_cli_does(shared, session):
    daemon = shared[1]
    id = daemon.id()
    assert session.value("idmint.time_of('snowflake', %s)", id).timestamp() == twitter_seconds(id)
    new_year = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    assert session.value("idmint.time_of('coarse', (7 << 22) + 4194303)") == new_year + datetime.timedelta(seconds=7)
    assert session.value("now() - idmint.time_of('daily', idmint.next('daily')) BETWEEN '-1 min' AND '1 day'")
    example = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"  # from RFC 9562
    assert session.value("idmint.time_of('uuid7', %s::uuid)", example).timestamp() == 1645557742

    for name, value, kind, read in (
        ("order_no", id, "bigint", "from_text"),
        ("customer", example, "uuid", "uuid_from_text"),
    ):
        text = succeed(daemon.cli("encode", "--generator", name, value)).strip()
        assert session.value(f"idmint.to_text(%s, %s::{kind})", name, value) == text
        assert session.value(f"idmint.{read}(%s, %s)::text", name, text) == str(value)


@pytest.mark.parametrize(
    "call, sqlstate, cause, hint",
    [
        ("next('snowflak')", "42704", 'unknown generator "snowflak"', 'did you mean "snowflake"?'),
        ("next('snowflake; %s')", "42704", '"snowflake; %s"', "idmint status"),
        ("next('zzzzzzzzzzzz')", "42704", "unknown generator", "idmint status"),
        ("next(repeat('x', 100000))", "22023", "at most 128 bytes", "shorten it"),
        ("next('sequence', E'a\\n')", "22023", "control characters", "line breaks"),
        ("next('snowflake', 'a')", "22023", "takes no key", "leave out the key"),
        ("next('sequence:')", "22023", "an empty part", "GENERATOR:KEY"),
        ("next('sequence:a', 'b')", "22023", "has a key already", "only once"),
        ("next('uuid7')", "42809", "makes UUIDs", "idmint.next_uuid"),
        ("next('invoice', 'a')", "42809", "invoice", "idmint.next_text"),
        ("next('short') FROM generate_series(1, 3)", "2200H", "short", "max"),
        ("to_text('customer', 1)", "42809", "makes UUIDs", "idmint.uuid_from_text"),
        ("from_text('order_no', 'x')", "22023", "is not an ID", "written like"),
        ("from_text('order_no', '5\" pipe')", "22023", '"5" pipe" is not an ID', "written like"),
        ("from_text('order_no', 'x ')", "22023", '"x " is not an ID', "written like"),
        ("to_text('order_no', -1)", "22023", "negative", "where it came from"),
        ("time_of('sequence', 1)", "42809", "no integers with a time", "snowflake"),
        ("time_of('snowflake', -1)", "22023", "-1 does not fit", "which generator"),
        ("time_of('coarse', 1::bigint << 57)", "22023", "does not fit", "which generator"),
        ("time_of('uuid7', gen_random_uuid())", "22023", "version 4", "uuid7"),
    ],
)
def test_a_refusal_has_its_sqlstate_and_its_fix_as_the_hint(session, call, sqlstate, cause, hint):
    refusal = session.refusal(f"idmint.{call}")
    assert refusal.sqlstate == sqlstate and cause in refusal.message_primary and hint in refusal.message_hint


def test_no_node_is_a_lasting_refusal_and_a_pause_is_a_wait(host, session):
    daemon = host("").init().start()
    refusal = session.use(daemon.socket).refusal("idmint.next('snowflake')")
    assert refusal.sqlstate == "55000" and "node" in refusal.message_hint

    succeed(daemon.cli("pause"))
    session.sql("SET idmint.timeout = '1s'")
    refusal = session.refusal("idmint.next('sequence')")
    assert refusal.sqlstate == "53000" and "idmint resume" in refusal.message_hint

    waiting = session.start_waiting("idmint.next('sequence')")
    session.connection.cancel()
    assert isinstance(waiting.exception(30), psycopg2.errors.QueryCanceled)
    waiting = session.start_waiting("idmint.next('sequence')")
    succeed(daemon.cli("resume"))
    assert waiting.result(30) > 0


def test_a_counter_that_would_repeat_after_a_failover_is_refused_with_that_warning(host, session):
    refusal = session.use(host(scoped=False).init().start().socket).refusal("idmint.next('sequence')")
    assert "this host alone" in refusal.message_primary and "after a failover" in refusal.message_hint


def test_the_daemons_limit_on_connections_is_not_mistaken_for_the_servers(host, session):
    session.use(host("node: 39\nmax_connections_per_user: 1").init().start().socket)
    refusal = session.refusal("idmint.next('snowflake'), idmint.next('daily')")
    assert refusal.sqlstate == "53000" and "idmintd's own max_connections" in refusal.message_hint


def test_only_a_granted_role_takes_ids_and_only_a_superuser_picks_the_socket(session):
    session.sql("""CREATE ROLE clerk; CREATE TABLE tickets (id bigint DEFAULT idmint.next('snowflake'));
                   GRANT ALL ON tickets TO clerk; SET ROLE clerk""")
    open_to_all = "pronamespace = 'idmint'::regnamespace AND has_function_privilege(oid, 'EXECUTE')"
    assert session.value(f"count(*) FROM pg_proc WHERE {open_to_all}") == 0
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="function next"):
        session.sql("INSERT INTO tickets DEFAULT VALUES")

    session.sql("RESET ROLE; GRANT EXECUTE ON FUNCTION idmint.next(text) TO clerk; SET ROLE clerk")
    session.use("/absent")  # The module is not loaded yet, so the server doesn't know the setting.
    session.sql("SET idmint.timeout = '1min'")
    assert session.sql("INSERT INTO tickets DEFAULT VALUES RETURNING id >> 12 & 1023") == [(39,)]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        session.use("/absent")


def test_it_is_not_installed_into_a_schema_that_someone_else_made(connect, new_database):
    with pytest.raises(psycopg2.errors.DuplicateSchema):
        connect(new_database()).sql("CREATE SCHEMA idmint AUTHORIZATION ids; CREATE EXTENSION idmint")


def test_text_is_converted_from_and_to_the_databases_encoding(shared, connect, new_database):
    latin = connect(new_database("LATIN1"))
    latin.sql("CREATE EXTENSION idmint")
    assert shared[1].lines("invoice:ü") == ["éü-001"]
    assert latin.value("idmint.next_text('invoice', 'ü')") == "éü-002"
    assert latin.value("idmint.next_text('invoice:ü')") == "éü-003"
    assert '"ü"' in latin.refusal("idmint.next('ü')").message_primary
    assert '"ü"' in latin.refusal("idmint.from_text('order_no', 'ü')").message_primary


def test_new_settings_take_effect_even_in_the_middle_of_a_query(host, session):
    other = host("node: 40").init().start()
    switch = f"CASE WHEN i = 500 THEN set_config('idmint.socket', '{other.socket}', false) END"
    rows = session.sql(f"SELECT {switch}, idmint.next('snowflake') >> 12 & 1023 FROM generate_series(1, 1000) AS i")
    assert [node for _, node in rows] == [39] * 499 + [40] * 501

    before = session.sockets()
    session.use(other.socket).value("idmint.next('snowflake')")
    assert session.sockets() == before

    session.sql(FOREVER)
    session.value("idmint.next('snowflake')")
    other.kill()
    session.sql("SET idmint.timeout = 20; SET statement_timeout = '1min'")
    refusal = session.refusal("idmint.next('snowflake')")
    assert refusal.sqlstate == "53000" and "no daemon" in refusal.message_primary
    assert "idmint.socket" in refusal.message_hint


def test_a_session_keeps_a_bounded_number_of_handles_and_never_takes_from_the_wrong_one(host, session):
    generators = "".join(f"\n  g{i}: {{type: sequence, start_after: {i * 10**6}}}" for i in range(100))
    session.use(host(f"node: 39\ngenerators:{generators}").init().start().socket)
    before = len(session.sockets())
    # Each row's subquery pushes out the handle that the first call has just used.
    many = "SELECT array_agg(idmint.next('g' || j) / 1000000) FROM generate_series(1, 99 + 0 * i) AS j"
    rows = session.sql(f"SELECT idmint.next('g0') / 1000000, ({many}) FROM generate_series(1, 5) AS i")
    assert rows == [(0, list(range(1, 100)))] * 5
    assert len(session.sockets()) == before + 64

    session.sql("SET idmint.timeout = '1min'")
    assert session.values("idmint.next('g0:' || i) > 0", 100) == [True] * 100
    assert len(session.sockets()) == before + 1


@pytest.fixture(params=["absent", "stopped", "not accepting over TCP"])
def silent_address(request, host, cleanup):
    if request.param == "absent":
        return host().socket
    if request.param == "stopped":
        daemon = host().init().start()
        pause_process(daemon.process.pid)
        return daemon.socket
    # One connection fills its queue, so the next gets no answer.
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    cleanup.enter_context(socket.create_connection(listener.getsockname()))
    return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


def test_a_wait_ends_with_a_cancel_a_statement_timeout_or_the_sessions_end(database, session, silent_address):
    waiting = session.use(silent_address).start_waiting("idmint.next('snowflake')")
    session.connection.cancel()
    assert "user request" in str(waiting.exception(30))

    session.sql("SET statement_timeout = 50")
    assert "statement timeout" in str(session.thread.submit(session.value, "idmint.time_of('daily', 1)").exception(30))

    session.sql("RESET statement_timeout")
    # The session's end undoes this setting, which closes the handle in the middle of its call.
    waiting = session.start_waiting("set_config('idmint.timeout', '2h', true), idmint.next_text('snowflake')")
    assert database.sql("SELECT pg_terminate_backend(%s, 30000)", session.pid) == [(True,)]
    assert waiting.exception(30) is not None


def test_a_block_catches_timeouts_and_cancels_and_its_session_serves_on(session, daemon):
    pause_process(daemon.process.pid)
    session.use(daemon.socket)
    block = "DO $$ BEGIN PERFORM idmint.next('sequence'); RAISE 'no wait'; EXCEPTION WHEN {} THEN END $$"
    # The server panics if six errors are left on its stack.
    for _ in range(6):
        session.sql("SET idmint.timeout = 1")
        session.sql(block.format("insufficient_resources"))
        session.sql(FOREVER)
        waiting = session.thread.submit(session.sql, block.format("query_canceled"))
        session.wait_until_waiting()
        # A client's cancel signals the backend twice, and the second can land in the block's handler.
        session.database.sql("SELECT pg_cancel_backend(%s)", session.pid)
        waiting.result(30)
    daemon.resume()
    assert session.value("idmint.next('sequence')") > 0


def test_a_wait_holds_up_no_drop_database_and_goes_on_after_it(database, session, daemon, new_database):
    pause_process(daemon.process.pid)
    waiting = session.use(daemon.socket).start_waiting("idmint.next('sequence')")
    with database.connect() as admin:
        execute(admin, "SET statement_timeout = '30s'")
        execute(admin, f"DROP DATABASE {new_database()}")
    daemon.resume()
    assert waiting.result(30) == 1


def test_the_late_reply_to_a_cancelled_call_is_not_taken_for_the_next(session, daemon):
    daemon.ids("sequence:cancelled", 500)
    pause_process(daemon.process.pid)
    waiting = session.use(daemon.socket).start_waiting("idmint.next('sequence', 'cancelled')")
    session.connection.cancel()
    assert isinstance(waiting.exception(30), psycopg2.errors.QueryCanceled)
    daemon.resume()
    assert session.values("idmint.next('sequence', 'next')", 3) == [1, 2, 3]


def test_a_preloading_server_serves_through_kills_and_shuts_down_during_a_wait(server, daemon, cleanup):
    database = server(PostgresWithExtension, "--shared_preload_libraries=idmint").serve(daemon)
    taken = []
    for _ in range(2):
        sessions = [Session(database, cleanup) for _ in range(2)]
        taken += [session.values("idmint.next('sequence')", 5000) for session in sessions]
        daemon.kill().start()
        taken += [session.values("idmint.next('sequence')", 5000) for session in sessions]
        database.kill()
        database.start()
    assert_distinct(*taken)

    pause_process(daemon.process.pid)
    Session(database, cleanup).start_waiting("idmint.next('sequence')")
    database.process.send_signal(signal.SIGINT)
    assert database.process.wait(30) == 0


@pytest.fixture
def impostor(scratch, cleanup):
    """Makes a socket that answers every request with these bytes and descriptors, and then hangs up."""

    def serve(listener, reply, descriptors):
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                    connection.recv(4096)
                    socket.send_fds(connection, [reply], descriptors)

    def make(reply, descriptors=()):
        path = scratch() / "s"
        listener = cleanup.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=serve, args=(listener, reply, descriptors), daemon=True).start()
        path.chmod(0o666)
        return path

    return make


PLAIN_STYLE = bytes(13)


def layout_reply(epoch_ms=0, tick_ms=1, fields=b"time:41,sequence:22"):
    return wire.frame(wire.OK, struct.pack("<qqBI", epoch_ms, tick_ms, 0, len(fields)) + fields + PLAIN_STYLE)


@pytest.mark.parametrize(
    "call, reply, sqlstate",
    [
        ("next('a')", b"HTTP/1.1 400 Bad Request\r\n\r\n", "38000"),
        ("next('a')", struct.pack("<BBHI", 0xD1, 0, 0, 2**32 - 1), "38000"),
        ("next('a')", wire.frame(wire.OK, b"\xff" * 60), "38000"),
        ("next('a')", wire.frame(wire.OK, bytes(60))[:20], "53000"),
        ("next('a')", wire.frame(wire.UNKNOWN_NAME, b"\xff\0%n%s; \xc3" * 10_000), "42704"),
        ("next('a')", wire.frame(70, b"the code of an interrupted call"), "38000"),
        ("next_text('a')", wire.frame(wire.OK, struct.pack("<IIB", 1, 0, 2) + b"\xc3("), ("22021", "38000")),
        ("time_of('a', 1)", layout_reply(tick_ms=0), "38000"),
        ("time_of('a', 1)", layout_reply(epoch_ms=-(2**63)), "38000"),
        ("time_of('a', 1)", layout_reply(fields=b"time:64,node:64"), "38000"),
        ("time_of('a', 1)", layout_reply(epoch_ms=-(25 * 10**13)), "22008"),
        ("time_of('a', 1::bigint << 62)", layout_reply(tick_ms=2**62), "22023"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_only_an_error(session, impostor, call, reply, sqlstate):
    session.sql(f"SET idmint.timeout = {200 if sqlstate == '53000' else 30_000}")
    assert session.use(impostor(reply)).refusal(f"idmint.{call}").sqlstate in sqlstate
    assert session.value("1") == 1


@pytest.mark.parametrize("fault", ["shrunk", "scribbled"])
def test_a_damaged_shared_page_does_not_harm_the_session(session, impostor, cleanup, fault):
    terms, cursors = files = [os.memfd_create("page", os.MFD_ALLOW_SEALING) for _ in range(2)]
    for file in files:
        cleanup.callback(os.close, file)
        os.ftruncate(file, 2**20)
        if fault != "shrunk":
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    grant = struct.pack("<QQIIBHIHQ", 1, 1, 1, 0, 0, 0, 1000, 0, 0) + PLAIN_STYLE
    session.use(impostor(wire.frame(wire.OK, grant), files)).values("idmint.next('a')", 3)
    assert ("memfd:page" in Path(f"/proc/{session.pid}/maps").read_text()) == (fault != "shrunk")

    if fault == "shrunk":
        for file in files:
            os.ftruncate(file, 0)
    else:
        # These are terms that hold, as protocol/wire/loan.hpp lays them out, and then a shape that is wrong.
        holding = struct.pack("=QqQQQQ", 1, time.time_ns() // 10**6, 1, 1, 2**62, 0)
        os.pwrite(terms, holding + b"\xff" * 48, 0)
        os.pwrite(cursors, struct.pack("=Q", 2), 0)
    session.sql("SET statement_timeout = '1s'")
    with contextlib.suppress(psycopg2.errors.QueryCanceled):
        session.values("idmint.next('a')", 300)
    assert session.value("1") == 1


def test_the_module_exports_nothing_of_libidmint():
    names = succeed(run("nm", "-D", "--defined-only", "--just-symbols", BUILD / "lib/idmint.so")).split()
    others = {name for name in names if not name.startswith(("idmint_sql_", "pg_finfo_idmint_sql_"))}
    assert others == {"Pg_magic_func", "_PG_init"}
