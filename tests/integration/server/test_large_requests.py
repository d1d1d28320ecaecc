"""Large requests that are stuck on one generator hold up no others."""

import select

import pytest

from harness import increasing, succeed, wait_for
from many_clients import allow_many_descriptors
from redis_wire import Client, encode

CONFIG = "node: 1\ngenerators: {stuck: {type: sequence, scope: host}, snowflake: {type: snowflake}}"
POST = b"POST /v1/ids/stuck?count=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.mark.parametrize(
    "port, request_", [("http", POST), ("tcp", encode("MGET", *["stuck"] * 4096))], ids=["http", "redis"]
)
def test_a_crowd_on_a_paused_generator_holds_up_no_other(listening, cleanup, port, request_):
    """In one queue, nearly all of the crowd would have to time out first, a part of it every five seconds."""
    allow_many_descriptors()
    daemon = listening(CONFIG, password=None)
    succeed(daemon.cli("pause", "stuck"))
    crowd = [cleanup.enter_context(getattr(daemon, port).connect()) for _ in range(500)]
    wait_for(lambda: daemon.status()["clients"]["connections"] > len(crowd), "all to be accepted")
    answered = select.poll()
    for connection in crowd:
        connection.sendall(request_)
        answered.register(connection, select.POLLIN)
    daemon.status()

    redis = Client(daemon.tcp)
    cleanup.callback(redis.close)
    ids = daemon.http.request("POST", "/v1/ids/snowflake?count=100").json["ids"]
    ids += redis.ask("MGET", *["snowflake"] * 4096)
    assert len(ids) == 4196 and increasing([int(id) for id in ids])
    assert len(answered.poll(0)) < len(crowd) / 2
