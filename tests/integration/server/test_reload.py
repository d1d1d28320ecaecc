"""`idmint reload`, SIGHUP, and the warning config_changed."""

import json
import os
import signal
import time

import pytest

import wire
from fleet import (
    TODAY,
    UTC_OFFSET,
    await_hold,
    await_ids,
    await_refusal,
    await_store,
    counters_config,
    node_of,
    recover,
)
from harness import SANITIZER, increasing, succeed, wait_for
from network import tcp_cli
from reloads import Target, assert_flat, generators, reload_under_load
from servers import Etcd, Redis, stores_config
from servers.losses import Wipe

BASE = "node: 39\ngenerators:\n  snowflake: {type: snowflake}\n  orders: {type: sequence, scope: host}\n"
MORE = BASE + "  tickets: {type: sequence, scope: host}\n"


def refused(daemon, config=None):
    if config is not None:
        daemon.configure(config)
    result = daemon.cli("reload", "--timeout", "60s")
    assert result.returncode == 1 and result.stdout == "" and "the running config stays" in result.stderr, result
    return result.stderr


def ask_for_reload(connection, timeout_ms=60000):
    connection.sendall(wire.frame(wire.RELOAD, json.dumps({"timeout_ms": timeout_ms}).encode()))


def await_config_changed(daemon, words):
    """A status waits only briefly for the files to be read."""
    wait_for(lambda: words in daemon.findings().get("config_changed", ""), f"config_changed to say {words}")


def test_reloads_under_load_leave_no_error_duplicate_or_gap(host, free_port):
    port = free_port()
    head = f"node: 39\nlisten: {{http: '127.0.0.1:{port.number}'}}\n"
    daemon = host(head + generators(0)).init().start()

    def reload_with(text):
        daemon.configure(head + text)
        with daemon.connect() as connection:
            ask_for_reload(connection)
            reply = wire.read_reply(connection)
        assert reply.code == wire.OK and b"generators.extra" in reply.body, reply

    figures = reload_under_load(
        Target(daemon.connect, port.connect, reload_with, daemon.resident_kib, daemon.descriptors), 200
    )
    print(figures)
    if not SANITIZER:  # which keeps freed memory
        assert_flat(figures)
    assert sum(generator["issued"] for generator in daemon.status()["generators"]) == figures["ids"]
    metrics = succeed(daemon.cli("status", "--prometheus"))
    counted = [line for line in metrics.splitlines() if line.startswith("idmint_requests_total{")]
    assert sum(float(line.split()[-1]) for line in counted if 'code="ok"' in line) >= figures["ids"] / 3


def test_it_says_what_changed_and_what_needs_a_restart(host):
    daemon = host(BASE).init().start()
    assert daemon.ids("orders", 2) == [1, 2]
    assert daemon.reload() == "reloaded; no running setting has changed\n"

    assert daemon.reload(MORE + "clock: {max_lead: 1s}\nmax_connections: 77\nsocket_mode: '0600'") == (
        "reloaded, with these changes:\n"
        "  clock.max_lead: 250ms -> 1s\n"
        "  generators.tickets: added (sequence)\n"
        "  max_connections: 32768 -> 77\n"
        "these need a restart, and keep their running value:\n"
        "  socket_mode: 0660 -> 0600\n"
    )
    assert daemon.id("tickets") == 1 and daemon.id("orders") == 3
    assert daemon.status()["clients"]["limit"] == 77
    await_config_changed(daemon, "idmintd --check && systemctl restart idmint")
    assert f"reload by uid {os.getuid()}" in daemon.log() and "generators.tickets: added" in daemon.log()

    daemon.kill().start()
    assert daemon.id("tickets") > 1 and "config_changed" not in daemon.findings()


def test_a_refused_config_changes_nothing(host):
    daemon = host(BASE).init().start()
    flakes = [daemon.id()]
    for expected, (config, reason) in enumerate(
        [
            (MORE + "  bad: {type: sequnce}", "idmint.yaml:6"),
            (MORE.replace("snowflake}", "snowflake, epoch: 2020-01-01T00:00:00Z}"), " epoch: "),
            (MORE.replace("orders", "order"), 'in use: "orders"'),
            (MORE + "\x1b[2J: 1", "idmint.yaml"),
        ],
        1,
    ):
        assert daemon.id("orders") == expected
        said = refused(daemon, config)
        assert reason in said and "\x1b" not in said + daemon.log() and "\\x0a" not in said
        assert "unknown generator" in daemon.refusal("tickets")
        flakes.append(daemon.id())
    assert increasing(flakes)
    refused(daemon, MORE.replace("orders", "order"))
    await_config_changed(daemon, "the last reload was refused: the new config lacks")

    daemon.config.unlink()
    assert "cannot read the config" in refused(daemon)
    assert "generators.orders: removed" in daemon.reload(MORE.replace("orders", "order") + "retired: [orders]")
    assert "unknown generator" in daemon.refusal("orders")


def test_config_changed_follows_the_files_and_a_hangup_reloads(host):
    daemon = host(BASE).init().start()
    daemon.configure(BASE + "# only a comment")
    assert daemon.findings() == {}

    drop_in = daemon.folder / "idmint.yaml.d/team.yaml"
    drop_in.parent.mkdir()
    drop_in.write_text("generators: {team: {type: uuid9}}")
    await_config_changed(daemon, "team.yaml:1")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "not reloaded" in daemon.log(), "the refusal")

    drop_in.write_text("generators: {team: {type: uuid7}}")
    await_config_changed(daemon, "generators.team: added (uuid7)")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.findings() == {}, "the reload")
    assert daemon.lines("team")


def test_each_warning_is_shown_and_logged_with_its_code(host):
    daemon = host(BASE + "log: {format: json}").init().start()
    misnamed = daemon.folder / "idmint.yaml.d/team.conf"
    misnamed.parent.mkdir()
    misnamed.write_text("generators: {team: {type: uuid7}}")
    assert 'team.conf" is not read' in daemon.reload()
    wait_for(lambda: "drop_in_ignored" in daemon.log(), "the warning")
    lines = [json.loads(line) for line in daemon.log().splitlines() if "team.conf" in line]
    assert [(line["level"], line["code"]) for line in lines] == [("warning", "drop_in_ignored")]


def test_flags_and_the_environment_still_win(host):
    daemon = host(BASE, env={"IDMINT_NODE": 7}).init().start()
    assert "no running setting" in daemon.reload(BASE.replace("39", "40") + "state_dir: /absent")
    assert node_of(daemon.id()) == 7 and daemon.findings() == {}


def test_a_host_without_a_node_number_can_be_given_one(host):
    daemon = host("").init().start()
    assert "idmint reload" in daemon.refusal()
    assert "node: not set -> 5" in daemon.reload("node: 5")
    assert node_of(daemon.id()) == 5


def test_the_password_is_read_again_and_only_an_admin_may_reload(listening):
    daemon = listening()
    assert "Unix socket" in tcp_cli(daemon, "reload").stderr
    old = daemon.folder / "old"
    daemon.password_file.rename(old)
    assert "password file" in refused(daemon)
    succeed(tcp_cli(daemon, "next", password_file=old))

    daemon.password_file.write_text("battery staple\n")
    daemon.reload()
    succeed(tcp_cli(daemon, "next"))
    assert "password is wrong" in tcp_cli(daemon, "next", password_file=old).stderr


def test_reloads_at_once_are_all_answered(host, cleanup):
    daemon = host(BASE).init().start()
    connections = [cleanup.enter_context(daemon.connect()) for _ in range(10)]
    for connection in connections[:-1]:
        ask_for_reload(connection)
        daemon.process.send_signal(signal.SIGHUP)
    connections[0].close()
    draft = daemon.folder / "draft"
    draft.write_text(MORE)
    draft.rename(daemon.config)
    ask_for_reload(connections[-1])
    assert wire.read_reply(connections[-1]).code == wire.OK
    assert daemon.id("tickets") == 1
    assert all(wire.read_reply(connection).code == wire.OK for connection in connections[1:-1])


def test_a_file_that_never_answers_holds_up_only_the_reload(host):
    daemon = host(BASE).init().start()
    daemon.config.unlink()
    os.mkfifo(daemon.config)
    result = daemon.cli("reload", "--timeout", "300ms")
    assert result.returncode == 1 and "may still take effect" in result.stderr
    assert daemon.id("orders") == 1 and daemon.status()["state"] == "ok"
    daemon.stop()


def test_a_stalled_disk_fails_the_reload_and_not_the_daemon(host):
    daemon = host(BASE, fake_clock=True).init().start()
    assert daemon.id("orders") == 1
    daemon.delay_writes(2500)
    assert "has not answered" in refused(daemon, MORE)
    daemon.delay_writes(0)
    assert daemon.id("orders") == 2
    wait_for(lambda: daemon.status()["saves"]["state"] == "up", "the disk")
    assert "tickets: added" in daemon.reload()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_at_any_point_of_a_reload_repeats_nothing(host, how):
    daemon = host(BASE, fake_clock=True).init()
    ids = []
    for delay in (0, 0.015, 0.03, 0.045, 0.06):
        daemon.delay_writes(0)
        ids.append(daemon.start().id("orders"))
        daemon.delay_writes(10)
        daemon.process.send_signal(signal.SIGHUP)
        time.sleep(delay)
        daemon.stop(how)
    assert increasing(ids) and (how == signal.SIGKILL or ids == [1, 2, 3, 4, 5])


def test_the_claim_and_the_segment_are_kept_even_while_the_store_hangs(host, server):
    etcd = server(Etcd).start()
    config = stores_config(shared=etcd.settings()) + (
        "\nnode: {store: shared}\ngenerators:\n  snowflake: {type: snowflake}\n"
        "  users: {type: sequence, store: shared}\n"
    )
    daemon = host(config).init().start()
    succeed(daemon.cli("raise", "users", "--above", 0, "--timeout", "60s"))
    flakes, users = await_ids(daemon), await_ids(daemon, "users")
    descriptors = daemon.descriptors()
    for step in range(6):
        if step == 3:
            etcd.pause()
        daemon.reload()
        flakes.append(daemon.id())
        users.append(daemon.id("users"))
    etcd.resume()
    assert users == list(range(1, 8)) and increasing(flakes) and len(set(map(node_of, flakes))) == 1
    assert daemon.log().count("claimed node") == 1
    wait_for(lambda: daemon.descriptors() <= descriptors, "the old connections to be closed")


def test_an_unreadable_password_stops_only_its_stores_generators(host, server, scratch):
    redis = server(Redis).start()
    redis.require_password("right horse")
    redis.set_highest("users", 10)
    secret = scratch() / "secret"
    stores = stores_config(shared=redis.settings(user="ids", password_file=str(secret)))
    daemon = host(f"{stores}\n{BASE}  users: {{type: sequence, store: shared}}").init().start()
    await_store(daemon, "down", "can't be read")
    assert daemon.problems() == ["store_down"] and str(secret) in daemon.findings()["store_down"]
    assert daemon.id("orders") == 1 and daemon.id()
    assert "warning: " in (said := daemon.reload()) and "can't be read" in said

    secret.write_text("right horse")
    daemon.reload()
    assert await_ids(daemon, "users") == [11]

    # The connection that works is not given up for one that can't.
    secret.unlink()
    assert "can't be read" in refused(daemon)
    assert len(await_ids(daemon, "users", 200)) == 200


def test_an_ephemeral_daemon_takes_nothing_that_needs_a_state(host):
    daemon = host("state: ephemeral").start()
    assert "needs a state on the disk" in refused(daemon, "generators: {orders: {type: sequence}}")
    daemon.reload("state: ephemeral\ngenerators: {events: {type: uuid7}}")
    assert daemon.lines("events") and not daemon.state.exists()


def test_a_development_daemon_keeps_its_node_and_counts(host):
    config = BASE.replace("node: 39\n", "")
    daemon = host(config).start("--dev", "--tcp", "off", "--http", "off")
    node = node_of(daemon.id())
    assert daemon.id("orders") == 1 and "config_changed" not in daemon.findings()
    assert "node" not in daemon.reload(config + "  events: {type: uuid7}")
    assert node_of(daemon.id()) == node and daemon.id("orders") == 2 and daemon.lines("events")


def daily_config(redis, settings=""):
    dates = f'epoch: 2022-01-01T00:00:00Z, utc_offset: "{UTC_OFFSET}"'
    generator = f"{{type: daily, store: shared, {dates}, prefetch: 0, {settings}}}"
    return stores_config(shared=redis.settings()) + f"\ngenerators: {{orders: {generator}}}"


def test_a_key_that_is_refused_keeps_its_room(host, server):
    redis = server(Redis).start()
    daemon = host(daily_config(redis, "max_keys: 1")).init().start()
    for _ in range(20):  # Its segments grow, so that one is buffered at the reload.
        await_ids(daemon, "orders:acme")
    daemon.reload()
    redis.set_highest(f"acme:{TODAY}", "no number")
    await_refusal(daemon, "orders:acme", "can't use the store")
    assert "max_keys" in daemon.refusal("orders:other")
    assert "too_many_keys" in daemon.problems()


def test_what_a_host_has_seen_and_its_roll_call_last_through_a_reload(host, server):
    redis = server(Redis).start()
    redis.set_highest("users", 0)
    daemon = host(counters_config(redis.settings())).init().start()
    before = await_ids(daemon, "users", 100)
    daemon.reload()
    Wipe(redis).happen()
    before += await_hold(daemon, "users")
    daemon.reload()
    assert await_hold(daemon, "users") == []
    recover(daemon, "--no-loss")
    assert increasing(before + await_ids(daemon, "users", 100))
