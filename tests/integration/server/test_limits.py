"""The manual's table of limits, each at its edge.

The limits on requests are in test_binary_protocol.py and test_redis_protocol.py, those on memory in
test_many_clients.py, max_rate in test_max_rate.py, and the rest in the unit tests.
"""

import contextlib
import fcntl
import json
import resource
import struct
import termios

import pytest

import wire
from harness import wait_for
from many_clients import wait_until_idle
from redis_wire import Client, encode


def test_a_name_has_128_bytes(daemon):
    longest = "sequence:" + "é" * 59 + "x"
    with daemon.connect() as connection, contextlib.closing(Client(daemon)) as client:
        assert wire.take(connection, longest) == [1] and client.ask("INCR", longest) == 2
        assert wire.ask(connection, wire.next_frame(longest + "x")).code == wire.INVALID
        assert "at most 128 bytes" in client.ask("INCR", longest + "x").text


def test_a_generator_has_10000_keys_by_default(daemon, cleanup):
    clients = [cleanup.enter_context(contextlib.closing(Client(daemon))) for _ in range(200)]
    for number, client in enumerate(clients):
        client.send(encode("MGET", *(f"sequence:{number}.{key}" for key in range(50))))
    assert all(client.read() == ["1"] * 50 for client in clients)
    with daemon.connect() as connection:
        assert wire.ask(connection, wire.next_frame("sequence:more")).code == wire.TOO_MANY_KEYS
        assert wire.take(connection, "sequence:0.0") == [2]


def test_a_batch_has_1048576_ids(daemon):
    with daemon.connect() as connection:
        counts = [wire.as_run(wire.ask(connection, wire.next_frame("sequence", 2**32 - 1))).count for _ in range(5)]
    assert max(counts) == 2**20


@pytest.mark.unsanitized
def test_the_limit_on_open_files_lowers_that_on_connections(host, cleanup):
    daemon = host("node: 1\nmax_connections_per_user: 1000").init()
    daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, 200)))
    wait_for(lambda: daemon.status()["clients"]["connections"] == 1, "the first clients to go")
    limit = daemon.status()["clients"]["limit"]
    codes = [wire.ask(cleanup.enter_context(daemon.connect()), wire.next_frame()).code for _ in range(200)]
    assert 100 < limit < 200 and codes == [wire.OK] * limit + [wire.BUSY] * (200 - limit)


@pytest.mark.unsanitized
def test_a_connection_has_1_mib_of_unread_replies(daemon):
    reply_bytes = 7 + 100 * 43
    with daemon.connect() as connection:
        connection.settimeout(1)
        with contextlib.suppress(TimeoutError):
            connection.sendall((b"MGET" + b" uuid7" * 100 + b"\r\n") * 2000)
        wait_until_idle(daemon)
        (issued,) = (generator["issued"] for generator in daemon.status()["generators"] if generator["name"] == "uuid7")
        (in_the_socket,) = struct.unpack("i", fcntl.ioctl(connection, termios.FIONREAD, bytes(4)))
    assert 2**20 <= issued // 100 * reply_bytes - in_the_socket < 2**20 + reply_bytes


def nested(levels):
    return "node: " + "[" * (levels - 1) + "]" * (levels - 1)


def generators(count):
    return json.dumps({"generators": {f"g{number}": {"type": "uuid7"} for number in range(count)}})


def stores(count):
    """A check contacts none of them."""
    return json.dumps(
        {"stores": {f"s{number}": {"type": "redis", "socket": "/nonexistent"} for number in range(count)}}
    )


@pytest.mark.parametrize(
    "config, limit, reason",
    [
        (lambda size: "#" * (size - 1), 2**20, "larger than 1 MiB"),
        (nested, 16, "too deeply"),
        (lambda count: json.dumps({"node": [0] * (count - 3)}), 100_000, "more than 100000 values"),
        (lambda size: "node: " + "x" * size, 1024, "at most 1024 bytes"),
        (generators, 1000, "more than 1000 generators"),
        (stores, 32, "more than 32 stores"),
        (lambda keys: f"generators: {{g: {{type: sequence, max_keys: {keys}}}}}", 10**6, "from 0 to 1000000"),
    ],
    ids=["bytes", "levels", "values", "bytes of a value", "generators", "stores", "max_keys"],
)
def test_the_config(host, config, limit, reason):
    assert reason not in host(config(limit), scoped=False).idmintd("--check").stderr
    result = host(config(limit + 1), scoped=False).idmintd("--check")
    assert result.returncode == 78 and reason in result.stderr
