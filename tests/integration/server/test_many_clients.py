"""The daemon among very many clients, and clients that hang up, never read, or repeat what is refused."""

import contextlib
import json
import os
import resource
import select
import socket

import pytest

import wire
from harness import assert_distinct, increasing, memory_kib, preload, run, succeed, wait_for
from many_clients import cap_memory, send_and_never_read, wait_until_idle
from redis_wire import Client, Error, encode

pytestmark = pytest.mark.usefixtures("many_descriptors")

LARGE_MGET = encode("MGET", *["uuid7"] * 4096)

# Once its one ID is taken, a request waits a second for each that is ahead of it.
SLOW = "node: 1\ngenerators: {slow: {type: sequence, max_rate: 1}, snowflake: {type: snowflake}}\n"
STUCK = "node: 1\ngenerators: {stuck: {type: sequence, scope: host}, snowflake: {type: snowflake}}"
LARGE_POST = b"POST /v1/ids/stuck?count=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n"


def connections(daemon):
    """Those beside the one that asks."""
    return daemon.status()["clients"]["connections"] - 1


def test_an_id_does_not_wait_behind_many_statuses(daemon, cleanup):
    """The daemon is held still while all ask, and each status then tells whether the ID had been issued."""
    *others, caller = (cleanup.enter_context(daemon.connect()) for _ in range(1001))
    wait_for(lambda: connections(daemon) == 1001, "all to be accepted")
    daemon.pause()
    for connection in others:
        connection.sendall(wire.frame(wire.STATUS) * 4)
    caller.sendall(wire.next_frame("snowflake"))
    daemon.resume()

    assert wire.read_reply(caller).code == wire.OK
    statuses = [json.loads(wire.read_reply(connection).body) for connection in others for _ in range(4)]
    before_the_id = [status for status in statuses if status["generators"][0]["issued"] == 0]
    assert statuses[-1]["generators"][0]["name"] == "snowflake" and len(before_the_id) < 1000
    # Those who wait together share one rendering, and so its time.
    assert len({status["time"] for status in statuses}) < 50


def test_a_status_shows_all_that_came_before_it(daemon):
    with daemon.connect() as connection:
        connection.sendall((wire.next_frame("snowflake") + wire.frame(wire.STATUS)) * 50)
        for count in range(1, 51):
            assert wire.read_reply(connection).code == wire.OK
            assert json.loads(wire.read_reply(connection).body)["generators"][0]["issued"] == count


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "requests",
    [encode("MGET", *["uuid4"] * 4096) * 3, encode("MGET", *["x" * 4000] * 16)[:-9], wire.frame(wire.STATUS) * 500],
    ids=["large replies", "half-sent commands", "statuses"],
)
def test_clients_that_never_read_cost_bounded_memory(host, cleanup, requests):
    daemon = host().init().start(preexec_fn=cap_memory(512))
    before = daemon.resident_kib()
    send_and_never_read(daemon, cleanup, requests, 1500)
    wait_until_idle(daemon)
    # The shared bound, what each connection may hold beside that, and some room for the allocator.
    assert daemon.peak_kib() - before < 32 * 1024 + 1500 * 20 + 8 * 1024
    with contextlib.closing(Client(daemon)) as client:
        client.send(LARGE_MGET * 3)
        assert assert_distinct(client.read(), client.read(), client.read()) == 3 * 4096
    assert daemon.log().count("closed a connection") <= 6


def test_the_client_that_was_still_for_longest_is_closed_and_told_why(daemon, cleanup):
    command = encode("MGET", *["x" * 4000] * 16)
    first = cleanup.enter_context(contextlib.closing(Client(daemon)))
    first.send(command[:-9])
    wait_until_idle(daemon)
    send_and_never_read(daemon, cleanup, command[:-9], 600)
    assert "no more memory for unread replies and half-sent commands" in first.read().text and first.hung_up()
    line = f"closed a connection of uid {os.getuid()}, pid {os.getpid()}"
    wait_for(lambda: line in daemon.log(), "the log's line about it")


@pytest.mark.unsanitized
def test_large_requests_that_wait_for_ids_cost_bounded_memory_and_are_not_closed(host, cleanup):
    daemon = host("generators: {slow: {type: sequence, max_rate: 100}}").init().start()
    before = daemon.resident_kib()
    # All but the last name are served at once, and their IDs are held while that one waits.
    request = encode("MGET", *["uuid4"] * 4095, "slow")
    others = [cleanup.enter_context(contextlib.closing(Client(daemon))) for _ in range(500)]
    for client in others:
        client.send(request)
    assert {client.input.readline() for client in others} == {b"*4096\r\n"}
    assert daemon.peak_kib() - before < 48 * 1024


@pytest.mark.unsanitized
def test_an_idle_connection_keeps_nothing_of_a_large_request(daemon, cleanup):
    def ask_and_stay():
        connection = cleanup.enter_context(daemon.connect())
        connection.sendall(LARGE_MGET)
        assert wire.read_exactly(connection, 7 + 4096 * 43).startswith(b"*4096\r\n$36")

    ask_and_stay()
    before = daemon.resident_kib()
    for _ in range(300):
        ask_and_stay()
    assert (daemon.resident_kib() - before) / 300 < 16


@pytest.mark.unsanitized
def test_with_no_memory_left_it_turns_clients_away_and_recovers(daemon):
    with daemon.connect() as present:
        ids = wire.take(present, "sequence")
        in_use = memory_kib(daemon.process.pid, "VmSize") * 1024
        resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (in_use + 2**20,) * 2)
        with contextlib.ExitStack() as others:
            send_and_never_read(daemon, others, LARGE_MGET * 3, 1500)
            wait_until_idle(daemon)
            ids += wire.take(present, "sequence")
    wait_for(lambda: daemon.cli("next").returncode == 0, "new clients to be served")
    wait_for(lambda: daemon.descriptors() < 20, "the closed connections to be freed")
    assert ids + daemon.ids("sequence") == [1, 2, 3]
    with contextlib.closing(Client(daemon)) as client:
        assert assert_distinct(client.ask("MGET", *["uuid7"] * 4096)) == 4096
    assert "memory" in daemon.log()


def test_clients_that_hang_up_while_they_wait_free_their_slots_and_their_places(host):
    daemon = host(SLOW).init().start()
    with contextlib.ExitStack() as others:
        send_and_never_read(daemon, others, wire.next_frame("slow", timeout_ms=60000) * 3, 58)
        wait_for(lambda: connections(daemon) == 58, "all to wait")
    wait_for(lambda: connections(daemon) == 0, "the slots to be freed")
    # In the places of those who left, it would have come after the CLI's timeout, or been the sixtieth.
    assert daemon.id("slow") < 30


def test_a_client_that_has_only_finished_writing_keeps_its_place(host):
    with host(SLOW).init().start().connect() as connection:
        connection.sendall(wire.next_frame("slow") * 2)
        connection.shutdown(socket.SHUT_WR)
        assert [wire.as_run(wire.read_reply(connection)).first for _ in range(2)] == [1, 2]


@pytest.fixture(params=["max_connections", "max_connections_per_user"])
def full(request, host, cleanup):
    """A daemon whose two slots are taken, and the setting that limits them."""
    limits = {"max_connections": 100, "max_connections_per_user": 100, request.param: 2}
    daemon = host(json.dumps({"node": 1, **limits})).init().start()
    wait_for(lambda: connections(daemon) == 0, "the first clients to go")
    for _ in range(2):
        wire.take(cleanup.enter_context(daemon.connect()))
    return daemon, request.param


def test_at_the_limit_an_admin_can_do_all_but_take_ids(full, cleanup):
    daemon, setting = full
    # More silent connections than the daemon keeps spare.
    send_and_never_read(daemon, cleanup, b"", 300)
    assert daemon.status()["clients"]["connections"] == 2
    succeed(daemon.cli("raise", "sequence", "--above", 10))
    assert f"raise {setting}" in daemon.refusal()


def test_at_the_limit_each_client_is_told_so_in_its_own_protocol(full):
    daemon, setting = full
    with contextlib.closing(Client(daemon)) as client:
        reply = client.ask("PING")
        assert isinstance(reply, Error) and reply.text.startswith("IDERR ") and setting in reply.text
        assert client.hung_up()
    with daemon.connect() as connection:
        assert wire.ask(connection, wire.next_frame()).code == wire.BUSY
    result = run("redis-cli", "-s", daemon.socket, "INCR", "sequence")
    assert result.stdout.startswith("IDERR ") and setting in result.stdout


def test_a_repeated_warning_is_a_few_lines_and_a_count_and_pushes_out_no_event(full):
    daemon, _ = full
    succeed(daemon.cli("raise", "sequence", "--above", 10))
    for _ in range(500):
        with daemon.connect() as connection:
            assert wire.ask(connection, wire.next_frame()).code == wire.BUSY
    events = [event["message"] for event in daemon.status()["events"]]
    assert "above 10" in events[-2] and "the last of 500 like it" in events[-1]
    lines = [line for line in daemon.stop().log().splitlines() if "turning connections away" in line]
    assert len(lines) <= 7 and "the last of 500 like it" in lines[-1]


def test_a_request_that_throws_ends_only_its_own_connection(host, cleanup):
    daemon = host(env={"LD_PRELOAD": preload("random_shim")})
    refusing = daemon.env["NO_RANDOM_FILE"] = daemon.folder / "no-random"
    daemon.init().start()
    bystander = cleanup.enter_context(contextlib.closing(Client(daemon)))
    assert bystander.ask("INCR", "sequence") == 1

    refusing.touch()
    for command in (["GET", "uuid7"], ["GET", "uuid4"], ["MGET", "snowflake", "uuid7"]):
        with contextlib.closing(Client(daemon)) as client:
            assert "getrandom" in client.ask(*command).text and client.hung_up()
    assert bystander.ask("INCR", "sequence") == 2

    refusing.unlink()
    assert len(bystander.ask("GET", "uuid7")) == 36
    assert "failed to serve a connection (getrandom" in daemon.stop().log()


@pytest.mark.parametrize(
    "port, request_", [("http", LARGE_POST), ("tcp", encode("MGET", *["stuck"] * 4096))], ids=["http", "redis"]
)
def test_many_large_requests_to_a_paused_generator_hold_up_no_other(listening, cleanup, port, request_):
    """In one queue, nearly all of them would have to time out first, some every five seconds."""
    daemon = listening(STUCK, password=None)
    succeed(daemon.cli("pause", "stuck"))
    others = [cleanup.enter_context(getattr(daemon, port).connect()) for _ in range(500)]
    wait_for(lambda: daemon.status()["clients"]["connections"] > len(others), "all to be accepted")
    answered = select.poll()
    for connection in others:
        connection.sendall(request_)
        answered.register(connection, select.POLLIN)
    daemon.status()

    redis = Client(daemon.tcp)
    cleanup.callback(redis.close)
    ids = daemon.http.request("POST", "/v1/ids/snowflake?count=100").json["ids"]
    ids += redis.ask("MGET", *["snowflake"] * 4096)
    assert len(ids) == 4196 and increasing([int(id) for id in ids])
    assert len(answered.poll(0)) < len(others) / 2
