"""What a peer on the network learns without the password."""

import json

import pytest

from fleet import await_ids, pool_config
from harness import succeed, wait_for
from network import BEARER, tcp_cli
from redis_wire import Client
from servers import Etcd, stores_config

CONFIG = "generators: {tickets: {type: sequence, max: 1000, scope: host}}"


def test_metrics_need_the_password_unless_they_are_public(listening):
    daemon = listening(CONFIG)
    refused = daemon.http.request("GET", "/metrics")
    assert refused.status == 401 and "public_metrics" in refused.text
    assert "idmint_position" in daemon.http.request("GET", "/metrics", BEARER).text

    daemon.stop().configure(daemon.config.read_text().replace("listen: {", "listen: {public_metrics: true, "))
    daemon.start().id("tickets:acme")
    metrics = daemon.http.request("GET", "/metrics").text
    assert "idmint_position" in metrics and "acme" not in metrics
    assert daemon.http.request("GET", "/v1/status").status == 401


def test_a_probe_learns_no_generators_name(listening):
    daemon = listening(CONFIG)
    reply = daemon.http.request("GET", "/readyz?generator=tickers")
    assert reply.status == 404 and "tickets" not in reply.text
    assert "tickets" not in tcp_cli(daemon, "ready", "tickers", password_file=False).stderr
    assert "tickets" in tcp_cli(daemon, "ready", "tickers").stderr


@pytest.mark.parametrize("has_password", [False, True])
def test_keys_and_clients_are_shown_only_after_a_login_or_on_the_socket(listening, server, has_password):
    config = stores_config(shared=server(Etcd).start().settings())
    config += """
generators:
  tickets: {type: sequence, scope: host}
  seats: {type: sequence, max: 1000, scope: host}
  orders: {type: daily, store: shared, epoch: 2022-01-01T00:00:00Z}
  snowflake: {type: snowflake}
"""
    daemon = listening(config, **{} if has_password else {"password": None})
    daemon.ids("seats:acme", 1000)  # which makes a problem and an event
    await_ids(daemon, "orders:globex")
    daemon.hammer("tickets:initech", pause_us=1000)
    wait_for(lambda: daemon.status()["loans"], "a loan")

    private = ["acme", "globex", "initech", "hammer", "uid "]
    views = [json.dumps(daemon.http.request("GET", "/v1/status", BEARER).json)]
    views += [tcp_cli(daemon, "status", *flags, password_file=has_password).stdout for flags in (["--json"], [])]
    for view in views:
        assert [word for word in private if word in view] == (private if has_password else [])
        assert "exhausted" in view and "no node number" in view
    assert all(word in json.dumps(daemon.status()) for word in private)
    assert "idmint_loans 1" in daemon.http.request("GET", "/metrics", BEARER).text


def test_the_fleets_hosts_are_hidden_from_a_peer_that_needs_no_password(listening, server):
    daemon = listening(pool_config(server(Etcd).start().settings()), password=None)
    await_ids(daemon)
    (known,) = json.loads(succeed(daemon.cli("nodes", "--json")))
    (hidden,) = json.loads(succeed(tcp_cli(daemon, "nodes", "--json", password_file=False)))
    assert known["history"] and (hidden["host"], hidden["history"]) == ("(hidden)", [])
    assert (hidden["node"], hidden["held"], hidden["layouts"]) == (known["node"], True, known["layouts"])


def test_only_a_peer_that_is_known_sets_a_node_number_aside(listening):
    daemon = listening("node: 39", password=None)
    refused = tcp_cli(daemon, "backfill", "--node", 11, password_file=False, stdin="2020-01-01T00:00:00Z")
    assert refused.stdout == "" and "use the daemon's socket" in refused.stderr
    succeed(daemon.stop().idmintd("--check", "--node", 11))


def test_the_redis_protocol_tells_nothing_of_other_clients(listening, cleanup):
    daemon = listening(CONFIG, password=None)
    tenant, other = Client(daemon.tcp), Client(daemon.tcp)
    cleanup.callback(tenant.close)
    cleanup.callback(other.close)
    assert [tenant.ask("CLIENT", "SETNAME", "acme"), tenant.ask("INCR", "tickets:acme")] == ["OK", 1]
    for command in ("INFO everything", "CLIENT LIST", "KEYS *", "SCAN 0", "INCR ticket:acm", "MONITOR"):
        assert "acme" not in str(other.ask(*command.split()))


@pytest.mark.parametrize("header", ["Forwarded", "Via", "X-Forwarded-For", "x-real-ip"])
def test_a_proxy_on_this_host_does_not_make_its_clients_local(listening, header):
    daemon, forwarded = listening(CONFIG, password=None), {header: "192.0.2.1"}
    for request in (("POST", "/v1/ids/tickets"), ("GET", "/v1/status"), ("GET", "/metrics")):
        assert daemon.http.request(*request, forwarded).status == 401
    assert daemon.http.request("GET", "/readyz", forwarded).status == 200
    assert "tickets" not in daemon.http.request("GET", "/readyz?generator=tickers", forwarded).text
    assert listening(CONFIG).http.request("POST", "/v1/ids/tickets", forwarded | BEARER).json == {"ids": ["1"]}
