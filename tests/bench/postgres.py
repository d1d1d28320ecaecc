"""Keys that PostgreSQL takes for itself, beside its own nextval and gen_random_uuid()."""

import statistics
import time
from typing import NamedTuple

from report import duration, in_turns, multiple, with_spread
from servers import execute
from servers.postgres_extension import PostgresWithExtension
from sql_function import add_owner, install

ROWS = 2_000_000
ROUNDS = 5
# A key is a thirtieth of a single insert, and the machine's speed drifts by more than that within a second. So these
# take short turns, and many.
SINGLE_INSERTS = 5_000
SINGLE_ROUNDS = 200


class Contender(NamedTuple):
    name: str
    expression: str
    type: str = "bigint"
    peer: str = "nextval"
    goal: float | None = None  # how many times as fast as the peer its key is to be


CONTENDERS = [
    Contender("nextval", "nextval('plain')"),
    Contender("gen_random_uuid()", "gen_random_uuid()", "uuid"),
    Contender("a snowflake with room in its layout", "idmint.next('wide')", goal=3),
    Contender("the default snowflake", "idmint.next('snowflake')"),  # Its layout limits it.
    Contender("a sequence", "idmint.next('sequence')", goal=3),
    Contender("a counter key", "idmint.next('sequence', 'acme')"),
    Contender("a snowflake as text", "idmint.next_text('wide')", "text"),
    Contender("a UUIDv7", "idmint.next_uuid('uuid7')", "uuid", "gen_random_uuid()"),
    Contender("the printed function", "idmint_snowflake()", peer="gen_random_uuid()", goal=1 / 1.5),
]
CONSTANT = Contender("a constant", "1")


def timed(connection, statement, count):
    start = time.perf_counter_ns()
    execute(connection, statement)
    return {"ns": (time.perf_counter_ns() - start) / count}


def new_table(connection, contender):
    """It has no index, which would hide the key's cost."""
    execute(connection, "DROP TABLE IF EXISTS t")
    execute(connection, f"CREATE TABLE t (id {contender.type} DEFAULT {contender.expression}, n int)")


def query(connection, contender):
    return timed(connection, f"SELECT count({contender.expression}) FROM (SELECT generate_series(1, {ROWS})) s", ROWS)


def insert_select(connection, contender):
    new_table(connection, contender)
    return timed(connection, f"INSERT INTO t (n) SELECT generate_series(1, {ROWS})", ROWS)


def single_inserts(connection, contender):
    """Each is a transaction. They run inside the server, since a round trip varies by more than any key costs."""
    new_table(connection, contender)
    loop = f"FOR i IN 1..{SINGLE_INSERTS} LOOP INSERT INTO t (n) VALUES (i); COMMIT; END LOOP"
    return timed(connection, f"DO $$ BEGIN {loop}; END $$", SINGLE_INSERTS)


def compare(report, connection, title, workload, turns=ROUNDS):
    """A key's cost is what a row takes more than one with a constant did in the same round."""
    times = in_turns({one.name: lambda one=one: workload(connection, one) for one in [CONSTANT, *CONTENDERS]}, turns)
    rows = {name: statistics.median(rounds) for name, rounds in times.items()}
    keys = {
        name: statistics.median(whole - bare for whole, bare in zip(rounds, times[CONSTANT.name], strict=True))
        for name, rounds in times.items()
    }
    report.heading(title, "a row", "its key", "peer", "the row's speed", "the key's speed", "goal for the key")
    report.row(CONSTANT.name, with_spread(times[CONSTANT.name]), *[""] * 5)
    for name, _, _, peer, goal in CONTENDERS:
        is_measurable = min(keys[name], keys[peer]) > 0
        ratio = keys[peer] / keys[name] if is_measurable else 0
        report.row(
            name,
            with_spread(times[name]),
            duration(keys[name]) if keys[name] > 0 else "lost in the noise",
            peer,
            multiple(rows[peer] / rows[name]),
            multiple(ratio) if is_measurable else "",
            report.verdict(f"{name}, in {title}", ratio >= goal, f"{goal:.3g}×") if goal and is_measurable else "",
        )


def postgres(rig, report):
    rig.daemon.folder.chmod(0o755)
    # Waits for the disk would be the same for every key, and drown them all.
    flags = "--fsync=off", "--synchronous_commit=off", "--autovacuum=off", "--jit=off", "--shared_buffers=256MB"
    database = rig.new_server(PostgresWithExtension, *flags, "--max_wal_size=1GB").serve(rig.daemon)
    connection = rig.enter_context(database.connect())
    execute(connection, "CREATE SEQUENCE plain")
    install(add_owner(database), rig.daemon)
    compare(report, connection, f"a query of {ROWS:,} calls", query)
    compare(report, connection, f"INSERT ... SELECT of {ROWS:,} rows", insert_select)
    compare(report, connection, "single inserts", single_inserts, SINGLE_ROUNDS)
