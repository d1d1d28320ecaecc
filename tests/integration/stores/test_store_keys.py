"""What a counter is called in its store, who may make or move one, and what `raise` says of it."""

import json
import subprocess

import pytest

from fleet import TODAY, UTC_OFFSET, await_ids, await_refusal, raise_above, set_up
from harness import BIN, succeed, wait_for
from servers import Etcd, Redis, stores_config, to_base64

NARROW_AND_WIDE = {
    "invoices": {"type": "sequence", "store": "shared", "max": 2147483647},
    "events": {"type": "sequence", "store": "shared", "start_after": 5_000_000_000},
}


def config(settings, **generators):
    return stores_config(shared=settings) + f"generators: {json.dumps(generators)}"


def users(store, settings=None, **extra):
    return config(settings or store.settings(), users={"type": "sequence", "store": "shared", **extra})


def test_start_after_makes_the_generators_counter_once_the_store_is_set_up_but_no_keys(host, store):
    daemon = host(users(store, start_after=1000)).init().start()
    assert await_refusal(daemon, "users", "idmint store init shared") == [] and store.highest("users") is None
    assert await_ids(set_up(daemon), "users") == [1001]
    assert "idmint raise users:eu" in daemon.refusal("users:eu") and store.highest("eu") is None
    raise_above(daemon, "users:eu", 0)
    assert await_ids(daemon, "users:eu") == [1001]


def test_a_wide_sequence_does_not_use_up_a_narrow_one(host, store):
    store.set_highest("invoices", 100)
    store.set_highest("acme", 200)
    daemon = host(config(store.settings(), **NARROW_AND_WIDE))
    assert "can meet" in daemon.check() and "key_format" in daemon.check()
    assert daemon.idmintd("--check", "--strict").returncode == 78

    daemon.init().start()
    for name in ("events:acme", "events:invoices"):
        assert await_refusal(daemon, name, "key_format") == []
        assert "key_format" in daemon.cli("raise", name, "--above", 0).stderr
    assert (daemon.id("invoices"), daemon.id("invoices:acme")) == (101, 201)
    raise_above(daemon, "events", 0)
    assert daemon.id("events") == 5_000_000_001 and daemon.problems() == []


def test_a_wide_sequence_that_moves_in_does_not_use_up_a_narrow_one(host, server):
    redis = server(Redis).start()
    redis.set_highest("acme", 200)
    daemon = host("generators: {events: {type: sequence, start_after: 4000000000}}").init().start()
    daemon.id("events:acme")
    daemon.stop().configure(config(redis.settings(), **NARROW_AND_WIDE))
    assert await_refusal(daemon.start(), "events:acme", "key_format") == []
    assert daemon.id("invoices:acme") == 201


def test_a_counter_that_is_past_a_narrow_sequence_already_can_be_moved(host, server):
    redis = server(Redis).start()
    redis.set_highest("acme", 3_000_000_000)
    daemon = host(config(redis.settings(), **NARROW_AND_WIDE)).init().start()
    assert daemon.id("events:acme") == 5_000_000_001
    raise_above(daemon, "events:acme", 6_000_000_000)
    assert daemon.id("events:acme") == 6_000_000_001


@pytest.mark.parametrize("name, tag, above", [("users", "users", 0), ("users:eu", "eu", 100)])
def test_a_raise_that_is_run_at_each_deployment_does_not_hide_a_loss(host, server, name, tag, above):
    redis = server(Redis).start()
    first, second = (host(users(redis)).init().start() for _ in range(2))
    raise_above(first, name, above)
    highest = max(await_ids(first, name, 3) + await_ids(second, name, 3))
    redis.delete(tag)
    third = host(users(redis)).init().start()
    raise_above(third, name, above)
    assert third.id(name) > highest


def test_leaving_offsets_for_a_store_needs_every_host_stopped(host, server):
    daemon = host("generators: {users: {type: sequence, increment: 2, offset: 1}}").init().start()
    daemon.ids("users", 5)
    daemon.stop().configure(users(server(Redis), start_after=10))
    assert "counter_moved" in daemon.check() and "stop it on every host" in daemon.start().log()


def test_key_format_keeps_generators_apart(host, store):
    prefix = store.counter_prefix
    generators = {name: settings | {"key_format": prefix + "{name}"} for name, settings in NARROW_AND_WIDE.items()}
    daemon = host(config(store.settings(), **generators))
    daemon.check("--strict")
    daemon.init().start()
    for name in ("invoices:{yyyy}", "events:{yyyy}"):
        raise_above(daemon, name, 7)
    assert (daemon.id("events:{yyyy}"), daemon.id("invoices:{yyyy}")) == (5_000_000_001, 8)
    assert 8 <= store.highest("invoices:{yyyy}") < 1000
    assert daemon.status()["generators"][0]["store_keys"][1]["store_key"] == prefix + "invoices:{yyyy}"


def test_a_new_key_format_needs_start_after(host, server):
    redis = server(Redis).start()
    redis.set_highest("users", 10)
    daemon = host(users(redis)).init().start()
    daemon.id("users")
    daemon.stop().configure(users(redis, key_format="id:{key}"))
    daemon.check("--strict")
    daemon.configure(users(redis, key_format="users/{key}"))
    assert "key_format: the default -> users/{key}" in daemon.idmintd("--check").stderr
    daemon.configure(users(redis, key_format="users/{key}", start_after=1000))
    assert await_ids(set_up(daemon.start()), "users") == [1001] and redis.client.exists("users/users")


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("type: sequence, store: s, key_format: {name}", "put quotes around it"),
        ("type: daily, store: s, key_format: icr:{key}:{yyyy}:{MM}:{dd}", "put quotes around any value"),
        ("type: sequence, store: s, key_format: 'a:{yyyy}'", '"{yyyy}" is not a placeholder'),
        ("type: sequence, store: s, key_format: 'a:{key'", '"{key" is not a placeholder'),
        ("type: sequence, store: s, key_format: 'a:${key}'", "not ${key}"),
        ("type: sequence, store: s, key_format: 'a}'", '"}" is not a placeholder'),
        ("type: sequence, store: s, key_format: '{key}{name}'", "only once"),
        ("type: daily, epoch: 0, store: s, key_format: '{key}:{yyyy}:{mm}:{dd}'", '"{mm}" is not a placeholder'),
        ("type: daily, epoch: 0, store: s, key_format: 'icr:{key}'", "each day needs a counter of its own"),
        ("type: sequence, key_format: '{name}'", "add `store`"),
        ("type: sequence, store: s, scope: host", "unique in the whole fleet"),
    ],
)
def test_a_key_format_that_cannot_work_is_refused(host, settings, cause):
    result = host(f"stores: {{s: {{type: redis, socket: /absent}}}}\ngenerators: {{g: {{{settings}}}}}").idmintd(
        "--check"
    )
    assert result.returncode == 78 and cause in result.stderr and "idmint.yaml:2" in result.stderr


def test_a_counter_key_cannot_reach_the_records_of_node_numbers(host, server):
    etcd = server(Etcd).start()
    daemon = host(users(etcd, key_format="{key}")).init().start()
    assert "node numbers" in daemon.cli("raise", "users:nodes/3", "--above", 5).stderr
    assert "kvs" not in etcd.post("kv/range", key=to_base64("idmint/nodes/3"))


def test_check_online_reads_the_stores_and_changes_nothing(host, store):
    daily = {"type": "daily", "store": "shared", "epoch": "2022-01-01T00:00:00Z", "utc_offset": UTC_OFFSET}
    daemon = host(config(store.settings(), users={"type": "sequence", "store": "shared"}, orders=daily))
    report = daemon.check("--online")
    assert f"orders:{TODAY}, which does not exist" in report and "counter_missing" in report
    assert daemon.idmintd("--check", "--online", "--strict").returncode == 78
    assert store.highest(f"orders:{TODAY}") is None and store.highest("users") is None

    store.set_highest("users", 41)
    assert "users, which is at 41" in daemon.check("--online", "--strict") and store.highest("users") == 41
    store.kill()
    result = daemon.idmintd("--check", "--online")
    assert result.returncode == 78 and 'the store "shared"' in result.stderr


def test_raise_says_what_it_changed_in_the_store(host, store):
    daemon = host(users(store, segment=1)).init().start()
    first, second, lower = (succeed(daemon.cli("raise", "users", "--above", above)) for above in (10, 500, 20))
    assert "was missing, and is now at 10" in first and "was at 10, and is now at 500" in second
    assert "was at 500, and is now at 500" in lower
    assert "each key" not in first


def test_a_raise_gets_its_own_result_and_its_own_timeout(host, mariadb, proxy_to):
    mariadb.set_highest("users", 0)
    proxy = proxy_to(mariadb)
    daemon = host(users(mariadb, mariadb.settings(proxy.port, timeout="1m"), segment=1)).init().start()
    await_ids(daemon, "users")

    with proxy.holding_writes():
        late = daemon.cli("raise", "users", "--above", 900, "--timeout", "2s", "--yes")
    assert late.returncode == 1 and "still waiting for a shared store" in late.stderr
    assert "may still take" in late.stderr
    wait_for(lambda: mariadb.highest("users") == 900, "the first raise")
    wait_for(lambda: daemon.status()["stores"][0]["state"] == "up", "its reply")

    mariadb.set_highest("users", 2000)
    assert "was at 2000, and is now at 2000" in succeed(daemon.cli("raise", "users", "--above", 800))


@pytest.mark.parametrize(
    "command", [["status"], ["raise", "sequence", "--above", "5"], ["acknowledge"]], ids=lambda c: c[0]
)
def test_with_a_timeout_a_command_waits_for_a_daemon_that_is_starting(host, command):
    daemon = host().init()
    assert daemon.cli(*command).returncode == 2
    with subprocess.Popen([BIN / "idmint", *command, "--timeout", "1m"], env=daemon.client_environment()) as waiting:
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(0.5)
        daemon.start()
        assert waiting.wait() == 0
