"""What the daemon counts and times: requests over each protocol, waits, clock steps and positions."""

import re

import pytest

import redis_wire
import wire
from fleet import UTC_OFFSET, await_ids, raise_above
from harness import HOUR, succeed, wait_for
from network import BEARER, PASSWORD
from prometheus import metrics
from servers import Redis, stores_config

GENERATORS = """
node: 39
generators: {s: {type: sequence}, u: {type: uuid7}, random: {type: uuid4}}
"""


def requests(daemon):
    """The counts that are not 0, as "generator code"."""
    found = re.compile(r'idmint_requests_total\{generator="(.*)",code="(.*)"\}').fullmatch
    return {" ".join(found(name).groups()): count for name, count in metrics(daemon).items() if found(name) and count}


@pytest.fixture
def daemon(listening):
    return listening(GENERATORS)


def test_binary_requests(daemon):
    with daemon.connect() as connection:
        for name, count in [("s", 1000), ("s:eu", 1), ("s", 0), ("u:key", 1), ("typo", 1), (b"\xff", 1), ("random", 1)]:
            wire.ask(connection, wire.next_frame(name, count))
        assert wire.ask(connection, wire.frame(wire.NEXT, b"short")).code == wire.INVALID
        assert wire.ask(connection, wire.frame(200)).code == wire.UNSUPPORTED
    with daemon.tcp.connect() as connection:
        for request in (wire.next_frame("s"), wire.frame(wire.STATUS), wire.frame(wire.LOG_IN, b"wrong")):
            assert wire.ask(connection, request).code == wire.UNAUTHORIZED
    assert daemon.cli("ready", "typo").returncode == daemon.cli("raise", "typo", "--above", 1).returncode == 1
    assert requests(daemon) == {
        **{"s ok": 2, "s invalid": 1, "s unauthorized": 1, "u invalid": 1, "random ok": 1},
        **{":other unknown_name": 1, ":other invalid": 2, ":other unsupported": 1, ":other unauthorized": 2},
    }


def test_redis_commands_count_one_by_one_even_in_a_pipeline(daemon):
    client = redis_wire.Client(daemon.tcp)
    for command in ["INCR s", "AUTH wrong"]:
        assert isinstance(client.ask(*command.split()), redis_wire.Error)
    assert client.ask("AUTH", PASSWORD) == "OK"
    client.send(redis_wire.encode("INCR", "s") * 100 + redis_wire.encode("GET", "typo") * 50)
    assert [type(client.read()) for _ in range(150)] == [int] * 100 + [redis_wire.Error] * 50
    for command in ["PING", "MGET s s u", "INCR u", "INCRBY s 5", "INCR", "SET s 1"]:
        client.ask(*command.split())
    client.send(b"*x\r\n")
    assert "Protocol error" in client.read().text
    client.close()
    assert requests(daemon) == {
        **{"s ok": 100, "s invalid": 1, "s unauthorized": 1, "u ok": 1, "u invalid": 1},
        **{":other unknown_name": 50, ":other invalid": 2, ":other unsupported": 1, ":other unauthorized": 1},
    }


def test_an_http_request_counts_once_however_many_runs_it_takes(daemon):
    for method, path, headers, status in [
        ("POST", "/v1/ids/u?count=10000", BEARER, 200),
        ("POST", "/v1/ids/s?count=0", BEARER, 400),
        ("POST", "/v1/ids/s", {}, 401),
        ("POST", "/v1/ids/s:eu", {"Authorization": "Bearer wrong"}, 401),
        ("POST", "/v1/ids/typo", BEARER, 404),
        ("GET", "/nothing", BEARER, 404),
        ("GET", "/readyz?generator=typo", {}, 404),
        ("GET", "/metrics", BEARER, 200),
    ]:
        assert daemon.http.request(method, path, headers).status == status
    assert b" 400 " in daemon.http.exchange(b"nonsense\r\n\r\n")
    expected = {"u ok": 1, "s invalid": 1, "s unauthorized": 2, ":other unknown_name": 1, ":other invalid": 2}
    assert requests(daemon) == expected


def test_connections_past_the_limit(host):
    daemon = host(GENERATORS + "max_connections: 4\nmax_connections_per_user: 1").init().start()
    wait_for(lambda: daemon.status()["clients"]["connections"] <= 1, "earlier connections to close")
    with daemon.connect() as first, daemon.connect() as second, daemon.connect() as third:
        wire.take(first, "s")
        assert wire.ask(second, wire.next_frame("s")).code == wire.BUSY
        third.sendall(redis_wire.encode("INCR", "s"))
        assert b"limit" in third.recv(1000)
        found = metrics(daemon)
    assert (found["idmint_user_connections"], found["idmint_user_connections_limit"]) == (1, 1)
    assert requests(daemon) == {"s ok": 1, ":other busy": 2}


def test_timeouts_count_with_their_waits_even_if_the_client_left(host, server):
    store = server(Redis).start()
    daemon = (
        host(stores_config(db=store.settings()) + "generators: {s: {type: sequence, store: db, segment: 1}}")
        .init()
        .start()
    )
    raise_above(daemon, "s", 0)
    store.pause()
    with daemon.connect() as connection:
        # Both go before the daemon can have learned that the store is away.
        connection.sendall(wire.next_frame("s", timeout_ms=50) + wire.next_frame("s"))
        assert wire.read_reply(connection).code == wire.UNAVAILABLE
    wait_for(lambda: metrics(daemon, None)["idmint_wait_seconds_count"] == 2, "the daemon to see the client leave")
    store.resume()
    wait_for(lambda: metrics(daemon, None)['idmint_store_latency_seconds_sum{store="db"}'] > 0.04, "the slow answer")

    found = metrics(daemon, None)
    assert found['idmint_requests_total{generator="s",code="unavailable"}'] == 1
    assert found['idmint_requests_total{generator="s",code="timeout"}'] == 1
    assert found['idmint_wait_seconds_bucket{le="0.0"}'] == 0 and found['idmint_wait_seconds_bucket{le="0.025"}'] <= 1
    assert found['idmint_wait_seconds_bucket{le="+Inf"}'] == 2 and found["idmint_wait_seconds_sum"] > 0.04


def test_no_client_adds_a_series_and_all_start_at_0(daemon):
    def series():
        return {name for name in metrics(daemon) if not name.startswith("idmint_warnings")}

    before = series()
    with daemon.connect() as connection:
        for number in range(500):
            assert wire.ask(connection, wire.next_frame(f"typo{number}")).code == wire.UNKNOWN_NAME
        for number in range(20):
            wire.take(connection, f"s:key{number}")
    assert series() == before
    assert requests(daemon) == {":other unknown_name": 500, "s ok": 20}
    assert metrics(daemon)['idmint_wait_seconds_bucket{le="0.0"}'] == 500
    assert "\nrefused    500 unknown_name\n" in succeed(daemon.cli("status"))


def test_clock_steps(host):
    daemon = host(fake_clock=True).init().start()
    for offset, steps in [(0, (0, 0)), (-HOUR, (0, 1)), (0, (1, 1)), (1000 * HOUR, (2, 1))]:
        daemon.set_clock(offset)
        found = metrics(daemon, None)
        assert tuple(found[f'idmint_clock_steps_total{{direction="{way}"}}'] for way in ("forward", "back")) == steps
    assert re.search(
        r"\nclock +\S+, but the trusted time is \S+; steps: 2 forward, 1 back\n", daemon.cli("status").stdout
    )


def test_positions(host, server):
    store = server(Redis).start()
    daemon = host(f"""{stores_config(db=store.settings())}generators:
      own: {{type: sequence, start_after: 1000}}
      shared: {{type: sequence, store: db}}
      day: {{type: daily, utc_offset: "{UTC_OFFSET}"}}""")

    def positions():
        generators = [each for each in daemon.status()["generators"] if "position" in each]
        return {each["name"]: each["position"] for own in generators for each in [own, *own["key_positions"]]}

    daemon.init().start()
    assert positions() == {"own": "1000", "shared": None, "day": "0"}
    raise_above(daemon, "shared", 500)
    assert await_ids(daemon, "shared", 2) == [501, 502]
    for name, count in [("own", 3), ("own:eu", 7), ("day", 4)]:
        await_ids(daemon, name, count)
    assert positions() == {"own": "1003", "own:eu": "1007", "shared": "502", "day": "4"}
    assert metrics(daemon)['idmint_position{generator="own"}'] == 1003
    text = succeed(daemon.cli("status"))
    assert re.search(r"^own .* 1003$", text, re.M) and re.search(r"^own:eu +1007$", text, re.M)

    daemon.stop().start()
    assert positions().items() >= {"own": "1003", "own:eu": "1007", "day": "4"}.items()
    for number in range(30):
        await_ids(daemon, f"own:key{number}")
    raise_above(daemon, "own:last", 9000)
    assert positions()["own:last"] == "9000" and len(positions()) <= 14
