"""How fast IDs come, beside the peers."""

import functools
import time

from report import duration, in_turns

CEILING_NS = 1e9 / 4_096_000


def buffered(rig, report):
    many = 10_000_000
    times = in_turns(
        {
            "one": lambda: rig.case("next", "wide", many, 1, 1),
            "mutex": lambda: rig.case("mutex-snowflake", many // 2, 1),
            "swap": lambda: rig.case("compare-and-swap", many),
            "uuidd": lambda: rig.case("libuuid-time", many // 4, rig.uuidd),
            "shared": lambda: rig.case("next", "wide", many // 2, 2, 1),
            "each": lambda: rig.case("next", "wide", many, 2, 2),
            "mutex2": lambda: rig.case("mutex-snowflake", many // 5, 2),
            "fill": lambda: rig.case("fill", "sequence", 100_000, 1000),
        }
    )
    report.comparing()
    report.compare("idmint_next, one thread", times["one"], "in-process Snowflake", times["mutex"], 3)
    report.compare("idmint_next, one thread", times["one"], "a bare compare-and-swap", times["swap"])
    report.compare("idmint_next, one thread", times["one"], "libuuid through uuidd", times["uuidd"], 1)
    report.compare("two threads, one handle", times["shared"], "in-process Snowflake", times["mutex2"], 4)
    report.compare("two threads, a handle each", times["each"], "in-process Snowflake", times["mutex2"], 15)
    report.compare("idmint_fill of 100,000, sequence", times["fill"], "in-process Snowflake", times["mutex"], 50)


def threads(rig, report):
    report.comparing()
    for case, name, count in (
        ("buffered", "wide", 20_000_000),
        ("the default layout", "snowflake", 6_000_000),
        ("a round trip an ID", "counter", 40_000),
    ):
        times = in_turns({size: functools.partial(rig.case, "crowd", name, count, size) for size in (8, 256, 2000)}, 3)
        for size in (256, 2000):
            report.compare(f"{size:,} threads on one handle, {case}", times[size], "8 threads", times[8], 0.5)


def ceiling(rig, report):
    daemon = rig.new_daemon()
    runs = [rig.case("greedy", "snowflake", 16, 2, daemon=daemon) for _ in range(3)]
    alone = in_turns({"one": lambda: rig.case("greedy", "snowflake", 1, 2, daemon=daemon)}, 3)["one"]
    report.comparing()
    report.compare("default layout, sustained", alone, "its ceiling", [CEILING_NS], 0.98)
    report.compare("16 greedy clients", [figures["ns"] for figures in runs], "its ceiling", [CEILING_NS], 0.9)
    wait = sorted(figures["p99"] for figures in runs)[1]
    report.row(
        "one ID beside those 16, p99",
        duration(wait),
        "",
        "",
        "",
        report.verdict("a modest client's wait", wait < 5e6, "5 ms"),
    )


def round_trips(rig, report):
    times = in_turns(
        {
            "idmint": lambda: rig.case("next", "counter", 30_000, 1, 1),
            "redis": lambda: rig.case("redis-incr", 30_000, rig.redis),
            "echo": lambda: rig.case("echo", 30_000),
            "mariadb": lambda: rig.case("mariadb-insert", 2000, rig.mariadb),
            "postgres": lambda: rig.case("postgres-nextval", 15_000, rig.postgres),
        }
    )
    report.comparing()
    for peer, name, goal in (
        ("redis", "Redis INCR, no persistence", 1.3),
        ("echo", "a bare socket echo", 0.8),
        ("mariadb", "MariaDB AUTO_INCREMENT", 10),
        ("postgres", "PostgreSQL nextval", 2),
    ):
        report.compare("one round trip an ID", times["idmint"], name, times[peer], goal)


def many_clients(rig, report):
    """The load is one thread, so its own speed bounds these. The empty server shows about where."""
    rounds = 21  # the contenders are close
    times = in_turns(
        {
            "idmint": lambda: rig.case("load", rig.daemon.socket, "binary", 50, 80_000, 1),
            "plain": lambda: rig.case("load", rig.redis, "redis", 50, 80_000, 1),
            "empty": lambda: rig.case("load", rig.empty_server, "redis", 50, 80_000, 1),
        },
        rounds,
    )
    report.comparing()
    report.compare("50 connections, one ID a request", times["idmint"], "Redis, no persistence", times["plain"])
    report.compare("50 connections, one ID a request", times["idmint"], "an empty server", times["empty"], 0.85)
    sockets = {"idmint": rig.daemon.socket, "plain": rig.redis}
    times = in_turns(
        {name: functools.partial(rig.case, "pipelines", socket, 50, 320_000, 1024) for name, socket in sockets.items()},
        rounds,
    )
    report.compare("50 pipelines of 16 differing commands", times["idmint"], "Redis, no persistence", times["plain"], 1)
    for case, count, pipeline in (
        ("redis-benchmark, 50 clients", 50_000, 1),
        ("the same, pipelines of 16", 480_000, 16),
    ):
        sockets = {
            "idmint": rig.daemon.socket,
            "plain": rig.redis,
            "durable": rig.durable_redis,
            "empty": rig.empty_server,
        }
        times = in_turns(
            {name: functools.partial(rig.redis_benchmark, socket, count, pipeline) for name, socket in sockets.items()},
            rounds,
        )
        report.compare(case, times["idmint"], "Redis, no persistence", times["plain"], 1)
        durable_goal = 2 if pipeline > 1 else None
        report.compare(case, times["idmint"], "Redis, appendfsync always", times["durable"], durable_goal)
        report.compare(case, times["idmint"], "an empty server", times["empty"], None if pipeline > 1 else 0.9)


def uuids(rig, report):
    times = in_turns(
        {
            "uuid4": lambda: rig.case("next-uuid", "uuid4", 2_000_000),
            "uuid7": lambda: rig.case("next-uuid", "uuid7", 2_000_000),
            "libuuid": lambda: rig.case("libuuid-random", 100_000),
            "boost": lambda: rig.case("boost-random", 500_000),
            "java": lambda: rig.java_uuid(300_000),
        },
        5,
    )
    report.comparing()
    for kind in ("uuid4", "uuid7"):
        report.compare(kind, times[kind], "libuuid, random", times["libuuid"], 30)
        report.compare(kind, times[kind], "Java's randomUUID", times["java"], 4)
        report.compare(kind, times[kind], "Boost.Uuid, random", times["boost"])


def fleet(rig, report):
    daemon = rig.new_daemon(
        f"stores: {{cache: {{type: redis, socket: {rig.redis}}}}}\n"
        "generators: {orders: {type: daily, store: cache, epoch: 2022-01-01T00:00:00Z}}"
    )
    times = in_turns(
        {
            "daily": lambda: rig.case("next", "orders", 10_000_000, 1, 1, daemon=daemon),
            "incr": lambda: rig.case("redis-incr", 30_000, rig.redis),
        }
    )
    report.comparing()
    report.compare("daily on Redis", times["daily"], "one INCR an ID", times["incr"], 100)

    report.heading("one host's daily IDs a second", "its calls to Redis a second", "those of 1,000 such hosts")

    def calls():
        return daemon.status()["stores"][0]["calls"]

    for rate in (10, 1000, 100_000):
        rig.case("paced", f"orders:{rate}", rate, rate, daemon=daemon)  # lets the segments grow to fit
        before, started = calls(), time.monotonic()
        rig.case("paced", f"orders:{rate}", rate, 5 * rate, daemon=daemon)
        each = (calls() - before) / (time.monotonic() - started)
        report.row(f"{rate:,}", f"{each:.1f}", f"{1000 * each:,.0f}")
