"""The socket and the binary protocol, with well-behaved clients and others."""

import json
import os
import resource
import signal
import socket
import stat
import time

import pytest

import wire
from harness import increasing, wait_for


def assert_not_spinning(daemon):
    before = daemon.cpu_seconds()
    time.sleep(1)
    assert daemon.cpu_seconds() - before < 0.1


def flood(connection, request):
    """Sends until the daemon has stopped reading, and gives the number of whole requests sent."""
    connection.settimeout(1)
    sent = 0
    with pytest.raises(TimeoutError):
        while sent < 50_000_000:
            sent += connection.send((request * 1000)[sent % len(request) :])
    connection.settimeout(30)
    return sent // len(request)


def test_a_reply_is_one_run(host):
    daemon = host("node: 5\ngenerators: {s: {type: snowflake, layout: sonyflake}, u: {type: uuid7, prefetch: 0}}")
    with daemon.init().start().connect() as connection:
        run = wire.as_run(wire.ask(connection, wire.next_frame("s", 2**32 - 1)))
        assert (run.stride, run.kind, run.first % 2**16) == (2**16, 0, 5) and 128 < run.count <= 256
        started = time.time()
        run = wire.as_run(wire.ask(connection, wire.next_frame("u", 3)))
        assert (run.stride, run.count, run.window_ms, run.kind) == (1, 3, 0, 1)
        assert started - 0.001 <= (run.first >> 20) / 1000 <= time.time()


def test_pipelined_replies_keep_their_order_past_requests_that_wait(daemon):
    with daemon.connect() as connection:
        names = [f"sequence:{i % 7}" for i in range(700)]
        connection.sendall(b"".join(wire.next_frame(name) + wire.frame(99) for name in names) + wire.frame(wire.STATUS))
        connection.shutdown(socket.SHUT_WR)
        for i in range(700):
            assert wire.as_run(wire.read_reply(connection)).first == i // 7 + 1
            assert wire.read_reply(connection).code == wire.UNSUPPORTED
        assert json.loads(wire.read_reply(connection).body)["node"] == 39
        assert connection.recv(1) == b""


def test_a_bad_request_gets_an_error_and_the_connection_lives_on(daemon):
    with daemon.connect() as connection:
        for request, code in [
            (wire.frame(200, b"body"), wire.UNSUPPORTED),
            (wire.frame(wire.NEXT, wire.next_body("snowflake"), flags=0x8000), wire.UNSUPPORTED),
            (wire.frame(wire.STATUS, flags=1), wire.UNSUPPORTED),
            (wire.frame(wire.NEXT, wire.next_body("snowflake")[:-1]), wire.INVALID),
            (wire.next_frame(count=0), wire.INVALID),
            (wire.next_frame(b"sequence:\x1b[2J\xff"), wire.INVALID),
            (wire.next_frame("uuid4"), wire.MADE_BY_CLIENT),
            (wire.next_frame("nope"), wire.UNKNOWN_NAME),
            (wire.frame(wire.RAISE, b"[" * 4000), wire.INVALID),
            (wire.frame(wire.RAISE, b'{"name": "sequence", "above": 1e3}'), wire.INVALID),
        ]:
            reply = wire.ask(connection, request)
            assert (reply.code, reply.flags) == (code, 0)
            assert reply.body.decode().isprintable()
        padded = wire.next_body("sequence").ljust(4096, b"\xff")
        assert wire.as_run(wire.ask(connection, wire.frame(wire.NEXT, padded))).first == 1


@pytest.mark.parametrize(
    "request_bytes",
    [wire.frame(wire.NEXT, bytes(4097)), wire.frame(99) + b"not a frame"],
    ids=["too large", "out of step"],
)
def test_a_frame_that_cannot_be_followed_gets_an_error_and_a_close(daemon, request_bytes):
    with daemon.connect() as connection:
        connection.sendall(request_bytes)
        while (reply := wire.read_reply(connection)).code == wire.UNSUPPORTED:
            pass
        assert reply.code == wire.INVALID
        with pytest.raises((EOFError, ConnectionResetError)):
            wire.read_reply(connection)


def test_a_frame_may_come_a_byte_at_a_time_and_holds_up_nobody(daemon):
    with daemon.connect() as slow:
        for expected, byte in enumerate(wire.next_frame("sequence:slow"), 1):
            slow.send(bytes([byte]))
            assert daemon.id("sequence") == expected
        assert wire.as_run(wire.read_reply(slow)).first == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize("request_bytes", [wire.next_frame("uuid7"), wire.frame(wire.STATUS)], ids=["next", "status"])
def test_a_client_that_never_reads_costs_bounded_memory_and_loses_nothing(daemon, request_bytes):
    before = daemon.resident_kib()
    with daemon.connect() as hoarder:
        requests = flood(hoarder, request_bytes)
        assert daemon.resident_kib() - before < 4096
        assert daemon.id() > 0
        assert_not_spinning(daemon)
        assert all(wire.read_reply(hoarder).code == wire.OK for _ in range(requests))


def test_clients_that_vanish_leave_nothing_behind(daemon):
    wait_for(lambda: daemon.status()["clients"]["connections"] == 1, "the first clients to go")
    before = daemon.descriptors()
    for i in range(300):
        with daemon.connect() as connection:
            connection.sendall((wire.next_frame(f"daily:{i}") * 50)[: i * 7])
    wait_for(lambda: daemon.descriptors() <= before, "the connections to close")
    assert daemon.status()["clients"]["connections"] == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize("when", ["at the start", "while running"])
def test_out_of_descriptors_it_serves_present_clients_and_saves(host, cleanup, when):
    def limit(pid):
        return resource.prlimit(pid, resource.RLIMIT_NOFILE, (40, 40))

    daemon = host().init().start(preexec_fn=(lambda: limit(0)) if when == "at the start" else None)
    present = cleanup.enter_context(daemon.connect())
    ids = wire.take(present, "sequence")
    limit(daemon.process.pid)
    others = [cleanup.enter_context(daemon.connect()) for _ in range(100)]
    assert_not_spinning(daemon)
    while len(ids) < 5000:
        ids += wire.take(present, "sequence", 1000)
    for connection in others:
        connection.close()
    wait_for(lambda: daemon.cli("status").returncode == 0, "new clients to be served")
    assert increasing(ids + daemon.kill().start().ids("sequence"))


def test_a_connection_past_the_limit_is_told_so(host, cleanup):
    daemon = host("node: 1\nmax_connections_per_user: 3").init().start()
    held = [cleanup.enter_context(daemon.connect()) for _ in range(3)]
    assert "max_connections_per_user" in daemon.refusal()
    held.pop().close()
    assert daemon.id() > 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_exits_0_and_removes_the_socket(daemon, how):
    with daemon.connect() as connection:
        wire.take(connection)
        daemon.stop(how)
    assert not daemon.socket.exists()


def test_a_stale_socket_is_replaced_but_no_other_file(daemon):
    daemon.kill()
    assert daemon.socket.is_socket()
    assert daemon.start().id() > 0
    daemon.stop().socket.write_text("precious")
    assert "not a socket" in daemon.idmintd().stderr
    assert daemon.socket.read_text() == "precious"


@pytest.mark.parametrize("setting, mode", [("", 0o660), ("socket_mode: 0600", 0o600), ("socket_mode: '666'", 0o666)])
def test_the_socket_has_its_mode(host, setting, mode):
    assert stat.S_IMODE(host(setting).init().start().socket.stat().st_mode) == mode


def test_a_log_that_nobody_reads_stops_nothing(host, cleanup):
    daemon = host().init()
    unread, log = os.pipe()
    cleanup.callback(os.close, unread)
    with daemon.start(preexec_fn=lambda: os.dup2(log, 2)).connect() as connection:
        os.close(log)
        for _ in range(2000):
            assert wire.ask(connection, wire.frame(wire.ACCEPT_CLOCK)).code == wire.OK
    daemon.stop()


def test_closed_standard_descriptors_and_a_hangup_harm_nothing(host):
    daemon = host().init().start(preexec_fn=lambda: [os.close(number) for number in (0, 1, 2)])
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.cli("next", preexec_fn=lambda: os.close(1)).returncode == 1
    daemon.stop().start()
    assert "repairing" not in daemon.log()
