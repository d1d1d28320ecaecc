"""What a store remembers for all of its hosts: their settings, pauses and raises."""

import json
import re

from fleet import await_ids, await_ok, await_refusal, node_of, pool_config, raise_above, set_up
from harness import succeed, wait_for
from servers import Etcd, Redis, stores_config

GENERATORS = {
    "snowflake": {"type": "snowflake"},
    "users": {"type": "sequence", "store": "shared", "start_after": 0},
    "invoice": {"type": "serial", "store": "shared", "format": "SO{yyyy}{MM}{dd}{n:4}"},
}


def config(store, **changes):
    generators = {name: settings | changes.get(name, {}) for name, settings in GENERATORS.items()}
    return stores_config(shared=store.settings()) + f"node: {{store: shared}}\ngenerators: {json.dumps(generators)}\n"


def issues(daemon, name):
    return daemon.cli("next", name, "--timeout", "60s").returncode == 0


def is_refused(daemon, name):
    return daemon.cli("next", name, "--timeout", "200ms").returncode == 1


def await_problem(daemon, code):
    wait_for(lambda: code in daemon.problems(), code)
    return daemon.findings()[code]


def test_a_host_with_other_settings_is_refused_that_generator_and_the_check_says_so(host, node_store):
    first = set_up(host(config(node_store)).init().start())
    assert all(issues(first, name) for name in GENERATORS)

    for name, change in {
        "snowflake": {"layout": "time:41,sequence:12,node:10"},
        "users": {"key_format": "other/{key}"},
        "invoice": {"format": "SO{yyyy}{MM}{n:6}"},
    }.items():
        odd = host(config(node_store, **{name: change}) + "state: ephemeral")
        checked = odd.idmintd("--check", "--online")
        said = await_problem(odd.start(), "settings_differ")
        assert name in said and checked.returncode == 78 and said.partition(";")[0] in checked.stderr
        assert is_refused(odd, name) and all(issues(odd, other) for other in GENERATORS if other != name)
        odd.stop()
    assert all(issues(first, name) for name in GENERATORS) and first.problems() == []


def test_settings_change_while_the_fleet_is_paused_and_then_bind_the_other_hosts(host, postgres):
    old, new = set_up(host(config(postgres)).init().start()), host(config(postgres, invoice={"format": "N-{n}"}))
    assert issues(old, "invoice")
    succeed(old.cli("pause", "--fleet", "invoice"))
    new.init().start()
    assert "invoice" in await_problem(old, "settings_differ")
    succeed(new.cli("resume", "--fleet", "invoice"))
    assert re.fullmatch(r"N-\d+", *new.lines("invoice")) and is_refused(old, "invoice")


def test_a_host_with_a_fixed_number_moves_to_a_pool_only_if_its_range_is_given(host, server):
    etcd = server(Etcd).start()
    daemon = host("node: 1\ngenerators: {snowflake: {type: snowflake}}").init().start()
    daemon.id()
    daemon.stop().configure(pool_config(etcd.settings()))
    for flags in (["--check"], []):
        refused = daemon.idmintd(*flags)
        assert refused.returncode == 78 and "`from`" in refused.stderr and "`to`" in refused.stderr
    assert etcd.claims() == {}
    daemon.configure(pool_config(etcd.settings(), "from: 2, to: 9"))
    assert node_of(await_ids(daemon.start())[0]) == 2


def users_config(store):
    return stores_config(shared=store.settings()) + f"generators: {{users: {json.dumps(GENERATORS['users'])}}}\n"


def test_a_pause_for_the_fleet_binds_every_host_and_outlasts_an_ephemeral_one(host, store):
    first, second = (host(users_config(store) + "state: ephemeral").start() for _ in range(2))
    before = await_ids(set_up(first), "users") + await_ids(second, "users")
    succeed(first.cli("pause", "--fleet", "users"))
    assert second.problems() == ["paused"] and is_refused(second, "users")

    first.kill().start()
    assert await_refusal(first, "users", "paused", timeout_ms=200) == []
    succeed(second.cli("resume", "--fleet"))
    assert await_ids(first, "users")[0] > max(before)
    await_ok(second)


def test_a_raise_on_one_host_holds_for_all(host, store):
    first, second = (host(users_config(store)).init().start() for _ in range(2))
    assert max(await_ids(set_up(first), "users") + await_ids(second, "users")) < 1000
    raise_above(first, "users", 1000)
    assert second.id("users") > 1000 and first.id("users") > 1000


def test_a_host_that_stops_cleanly_leaves_the_list_of_hosts(host, server):
    redis = server(Redis).start()
    first, second = (host(users_config(redis)).init().start() for _ in range(2))
    await_ids(set_up(first), "users"), await_ids(second, "users")

    def hosts():
        return len(succeed(first.cli("store", "hosts", "shared")).splitlines()[1:])

    assert hosts() == 2
    second.stop()
    assert hosts() == 1
