"""`idmint ping` and `idmint ready`, and their HTTP endpoints."""

import concurrent.futures

import pytest

import wire
from fleet import await_ids, await_refusal, counters_config, pool_config, raise_above, try_ids
from harness import DAY, HOUR, cli, succeed, wait_for
from network import BEARER, tcp_cli
from proxy import DelayProxy
from servers import Etcd, Redis


def ready(daemon, *names):
    """Both ways of asking must agree, and neither a fault nor a password may fail the check for life."""
    result = daemon.cli("ready", *names)
    reply = daemon.http.request("GET", "/readyz?" + "&".join(f"generator={name}" for name in names), BEARER)
    assert (result.returncode, reply.status) in ((0, 200), (1, 503))
    assert daemon.cli("ping").returncode == 0 and daemon.http.request("GET", "/healthz").status == 200
    return result.stderr or True


def reserve_of(daemon, name):
    return next(each["reserve"] for each in daemon.status()["generators"] if each["name"] == name)


def test_it_spends_no_id_and_names_the_generator_that_is_not_ready(listening):
    daemon = listening("generators: {small: {type: sequence, max: 2}, flake: {type: snowflake}, day: {type: daily}}")
    assert '"flake" is not ready: this host has no node number' in ready(daemon)
    assert ready(daemon, "small", "day", "uuid4") is True
    assert daemon.ids("small", 2) == [1, 2] and daemon.id("day") % 2**32 == 1
    assert "exhausted" in ready(daemon, "day", "small")
    assert "did you mean" in daemon.cli("ready", "smal").stderr
    assert daemon.http.request("GET", "/readyz").json["message"] == "not ready; `idmint status` says why"


def test_neither_a_password_nor_the_limit_on_connections_fails_a_probe(listening, cleanup):
    daemon = listening("node: 1\nmax_connections: 8\nmax_connections_per_user: 8")
    (wrong := daemon.folder / "wrong").write_text("rotated")
    for password_file in (wrong, daemon.folder / "missing"):
        succeed(tcp_cli(daemon, "ping", password_file=password_file))
    wait_for(lambda: daemon.status()["clients"]["connections"] == 1, "the probes to have left")
    for _ in range(8):
        wire.take(cleanup.enter_context(daemon.connect()), "sequence")
    succeed(tcp_cli(daemon, "ready"))
    assert daemon.http.request("HEAD", "/healthz").status == 200
    assert "limit of 8" in tcp_cli(daemon, "next", "--timeout", "200ms").stderr


def test_with_no_daemon_both_exit_with_2(scratch):
    assert [cli(command, "--socket", scratch() / "s").returncode for command in ("ping", "ready")] == [2, 2]


@pytest.mark.parametrize("on_rollback", ["continue", "refuse"])
def test_a_clock_fault_counts_only_if_it_stops_ids(listening, on_rollback):
    daemon = listening(f"node: 1\nclock: {{on_rollback: {on_rollback}}}", fake_clock=True)
    daemon.id()
    daemon.set_clock(-HOUR)
    assert daemon.status()["state"] == "degraded" and ready(daemon, "sequence") is True
    assert (ready(daemon) is True) == (on_rollback == "continue")


def test_a_stored_counter_is_ready_while_it_has_a_store_or_a_reserve(listening, server):
    redis = server(Redis).start()
    daemon = listening(counters_config(redis.settings()))
    wait_for(lambda: "idmint raise users" in daemon.cli("ready").stderr, "the counter to be found missing")
    raise_above(daemon, "users", 0)
    wait_for(lambda: reserve_of(daemon, "users"), "a reserve, though no ID was asked for")
    assert ready(daemon) is True

    redis.kill()
    await_refusal(daemon, "orders", "shared")
    assert "shared" in ready(daemon, "orders") and ready(daemon, "users", "snowflake") is True
    assert await_refusal(daemon, "users", "shared") == list(range(1, 33))
    assert "shared" in ready(daemon, "users")


def test_a_daily_counter_is_not_ready_while_its_segments_come_too_late(listening, server, cleanup):
    redis = server(Redis).start()
    proxy = cleanup.enter_context(DelayProxy(redis, 0))
    daemon = listening(counters_config(redis.settings(proxy.port, timeout="20s")))
    await_ids(daemon, "orders:early")
    proxy.delay_seconds = 2.1
    assert try_ids(daemon, "orders", timeout_ms=3000) == []
    wait_for(lambda: "so slow" in daemon.cli("ready", "orders").stderr, "the store to be called slow")
    proxy.delay_seconds = 0
    succeed(daemon.cli("ready", "orders", "--timeout", "1m"))


def test_on_a_stalled_disk_timestamps_are_ready_while_their_reserve_lasts(listening):
    daemon = listening(fake_clock=True)
    daemon.id("daily")
    daemon.set_clock(DAY)
    daemon.cli("accept-clock")
    daemon.id()
    daemon.delay_writes(120_000)
    wait_for(lambda: "has not answered" in daemon.cli("ready", "sequence").stderr, "the disk to count as down")
    assert ready(daemon, "snowflake") is True and try_ids(daemon)
    assert "has not answered" in ready(daemon, "daily")
    while try_ids(daemon, count=4096):
        pass
    assert "has not answered" in ready(daemon, "snowflake")
    daemon.kill()


def test_with_a_timeout_it_waits_for_a_node_number(listening, server):
    etcd = server(Etcd)
    daemon = listening(pool_config(etcd.settings()))
    assert "store" in ready(daemon, "snowflake")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(daemon.cli, "ready", "--timeout", "1m")
        etcd.start()
        succeed(waiting.result())
    assert daemon.status()["node"] is not None
