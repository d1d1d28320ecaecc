"""Memory, idle CPU, and how both hold up under many keys, many connections and a long load."""

import contextlib
import time

import wire
from harness import assert_distinct
from many_clients import cap_memory, send_and_never_read, wait_until_idle
from redis_wire import encode
from report import duration, in_turns, mib, with_spread
from rig import Rig, cpu_nanoseconds


def idle(rig, report):
    daemon = rig.new_daemon("node: 1")
    daemon.id()
    before = cpu_nanoseconds(daemon)
    time.sleep(5)
    report.heading("the idle daemon", "measured", "goal")
    report.row(
        "resident memory",
        mib(daemon.resident_kib()),
        report.verdict("idle memory", daemon.resident_kib() < 16384, "16 MiB"),
    )
    report.row(
        "CPU, in its first minute, while it still saves each second",
        f"{(cpu_nanoseconds(daemon) - before) / 5e9:.3%}",
        "",
    )


def keys(rig, report):
    report.comparing()
    for count, goal in ((10_000, 0.5), (100_000, None)):
        daemon = rig.new_daemon()
        made = rig.case("load", daemon.socket, "binary", 200, count, count)["ns"] * count
        times = in_turns(
            {
                "many": lambda: rig.case("load", daemon.socket, "binary", 50, 400_000, count),
                "one": lambda: rig.case("load", rig.daemon.socket, "binary", 50, 400_000, 1),
            },
            5,
        )
        report.compare(f"{count:,} keys in turn", times["many"], "idmint with one key", times["one"], goal)
        memory = daemon.resident_kib()
        report.row(
            "its resident memory",
            mib(memory),
            "",
            "",
            "",
            report.verdict("memory with keys", memory < 65536, "64 MiB") if goal else "",
        )
        report.row(
            "making them, 200 at a time; one save",
            f"{made / 1e9:.1f} s; {duration(daemon.status()['saves']['last_took_ms'] * 1e6)}",
            "",
            "",
            "",
            "",
        )
        daemon.stop()


def connections(rig, report):
    daemon = rig.new_daemon()
    before = daemon.resident_kib()
    report.heading("connections", "memory for each", "goal")
    with contextlib.ExitStack() as held:
        ids = []
        for count in (1000, 10_000):
            while len(ids) < count:
                ids += wire.take(held.enter_context(daemon.connect()))
            each = (daemon.resident_kib() - before) / assert_distinct(ids)
            report.row(f"{count:,}", f"{each:.1f} KiB", report.verdict(f"{count} connections", each <= 16, "16 KiB"))

        for nuisance in (
            [wire.next_frame()] * 10 + [wire.next_frame()[:9]] * 10 + [b"no such command\r\n", b"\xff\x00"] * 10
        ):
            connection = held.enter_context(daemon.connect())
            connection.settimeout(0.1)
            with contextlib.suppress(OSError):
                connection.sendall(nuisance * (1 if len(nuisance) == 9 else 100_000))
        times = in_turns(
            {
                "among others": lambda: rig.case("next", "counter", 30_000, 1, 1, daemon=daemon),
                "alone": lambda: rig.case("next", "counter", 30_000, 1, 1),
            }
        )
    report.comparing()
    report.compare(
        "a round trip beside those, and 40 that send garbage or never read",
        times["among others"],
        "idmint alone",
        times["alone"],
    )


def never_read(rig, report):
    report.heading(
        "3,000 clients never read, under a 512 MiB cap",
        "peak memory",
        "clients closed",
        "a round trip afterwards",
        "with idmint alone",
        "goal",
    )
    for case, request in (
        ("MGETs of 4,096 UUIDs", encode("MGET", *["uuid7"] * 4096) * 3),
        ("statuses", wire.frame(wire.STATUS) * 1000),
        ("single IDs", wire.next_frame("uuid7") * 2000),
    ):
        with Rig() as held:
            daemon = held.new_daemon(preexec_fn=cap_memory(512))
            send_and_never_read(daemon, held, request, 3000)
            wait_until_idle(daemon)
            times = in_turns(
                {
                    "among others": lambda: rig.case("next", "counter", 10_000, 1, 1, daemon=daemon),
                    "alone": lambda: rig.case("next", "counter", 10_000, 1, 1),
                },
                3,
            )
            report.row(
                case,
                mib(daemon.peak_kib()),
                f"{3001 - daemon.status()['clients']['connections']:,}",
                with_spread(times["among others"]),
                with_spread(times["alone"]),
                report.verdict(f"clients that never read {case}", daemon.process.poll() is None, "it serves on"),
            )


def soak(rig, report):
    """Twenty minutes of clients that come and go, take every kind, and misbehave."""
    daemon = rig.new_daemon()

    report.heading("minute", "connections so far", "IDs so far", "resident memory", "descriptors")
    started = time.monotonic()
    visits = taken = 0
    highest = {}
    for minute in (1, 5, 10, 15, 20):
        while time.monotonic() < started + 60 * minute:
            visits += 1
            with daemon.connect() as connection:
                for name in ("snowflake", "uuid7", f"counter:{visits % 100}", f"daily:{visits % 100}"):
                    run = wire.as_run(wire.ask(connection, wire.next_frame(name, 100)))
                    assert run.first > highest.get(name, 0)
                    highest[name] = run.first + (run.count - 1) * run.stride
                    taken += run.count
                connection.sendall((wire.frame(wire.STATUS) + wire.next_frame("nope") + b"garbage!")[: visits % 40])
            with daemon.connect() as connection:
                connection.sendall(b"MGET uuid4 snowflake\r\n*2\r\n$4\r\nINCR\r\n$7\r\ncounter\r\n"[: visits % 60])
            time.sleep(0.002)
        time.sleep(0.5)
        report.row(minute, f"{2 * visits:,}", f"{taken:,}", mib(daemon.resident_kib()), daemon.descriptors())
