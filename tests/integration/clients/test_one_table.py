"""Apps, the function of `idmint sql` and the extension fill one table, while the daemon and the server are killed."""

import concurrent.futures
import contextlib
import json
import threading
import time

import psycopg2
import pytest

from harness import assert_distinct, succeed, wait_for
from servers import execute
from servers.postgres_extension import PostgresWithExtension
from sql_function import add_owner, install

TABLE = """
    CREATE TABLE orders (id bigint, writer text, began timestamptz, ended timestamptz DEFAULT clock_timestamp());
    CREATE INDEX ON orders (writer, began)
"""
NODES = {"app": 39, "extension": 39, "function": 1000}
# The daemon's timestamps may be this far ahead just after a crash, and this old when they have been buffered.
AHEAD_S, BEHIND_S = 3, 0.1


@contextlib.contextmanager
def until_the_server_dies():
    try:
        yield
    except psycopg2.Error as error:
        if error.pgcode is not None and not error.pgcode.startswith("57P"):
            raise


@pytest.mark.unsanitized
def test_apps_the_function_and_the_extension_fill_one_table_through_kills(daemon, server):
    database = server(PostgresWithExtension).serve(daemon)
    install(add_owner(database), daemon)
    database.sql(TABLE)  # It has no unique key, so that a duplicate is stored, and not taken for a kill's error.
    done = threading.Event()

    def keys(writer):
        if writer == "app":
            return f"SELECT unnest(ARRAY{daemon.ids(count=50)})"
        call = "idmint.next('snowflake')" if writer == "extension" else "idmint_snowflake()"
        return f"SELECT {call} FROM generate_series(1, 50)"

    def work(writer):
        """Gives the IDs that it was told of, also those of its rollbacks."""
        told, turn = [], 0
        while not done.wait(0.01):
            with until_the_server_dies(), database.connect() as db:
                while not done.wait(0.002):
                    turn, began = turn + 1, time.time()
                    rows = f"SELECT *, '{writer}', to_timestamp({began}) FROM ({keys(writer)}) AS ids"
                    told += [id for (id,) in execute(db, f"BEGIN; INSERT INTO orders {rows} RETURNING id")]
                    execute(db, "COMMIT" if turn % 4 else "ROLLBACK")
        return told

    def await_new_rows():
        def have_come():
            assert not [worker.result() for worker in workers if worker.done()]
            query = "SELECT 1 FROM orders WHERE writer = %s AND began > to_timestamp(%s) LIMIT 1"
            return all(database.sql(query, writer, since) for writer in NODES)

        since = time.time()
        wait_for(have_come, "each writer to insert new rows", seconds=120)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        workers = [pool.submit(work, writer) for writer in 2 * list(NODES)]
        try:
            for _ in range(4):
                await_new_rows()
                daemon.kill().start()
                await_new_rows()
                database.kill()
                database.start()
            await_new_rows()
        finally:
            done.set()

    assert_distinct(*(worker.result() for worker in workers))
    rows = database.sql("SELECT id, writer, date_part('epoch', began), date_part('epoch', ended) FROM orders")
    assert_distinct([id for id, *_ in rows])
    lines = succeed(daemon.cli("decode", "--json", stdin="\n".join(str(id) for id, *_ in rows))).splitlines()
    for (_, writer, began, ended), decoded in zip(rows, map(json.loads, lines), strict=True):
        assert decoded["fields"]["datacenter"] * 32 + decoded["fields"]["worker"] == NODES[writer]
        behind, ahead = (0.002, 0.001) if writer == "function" else (BEHIND_S, AHEAD_S)
        assert began - behind <= decoded["unix_ms"] / 1000 <= ended + ahead, writer
    print(f"{len(rows)} rows")
