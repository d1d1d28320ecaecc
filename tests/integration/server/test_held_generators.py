"""Generators that are refused because their settings could repeat IDs: local counters with no scope, and renames."""

import json
import re

import pytest

from fleet import await_ids, counters_config
from harness import succeed
from servers import Etcd


def is_ready(daemon, *names):
    return daemon.cli("ready", *names, "--timeout", "200ms").returncode == 0


def reloaded(daemon, config):
    daemon.reload(config)
    return daemon


@pytest.mark.parametrize("name", ["sequence", "daily", "sequence:acme"])
def test_a_default_install_gives_no_counter_until_it_has_a_scope(host, name):
    daemon = host(scoped=False).init().start()
    daemon.check("--strict")
    assert daemon.id() and daemon.findings() == {} and is_ready(daemon)
    assert not is_ready(daemon, name.partition(":")[0]) and daemon.problems() == []

    assert "scope: host" in daemon.refusal(name)
    assert daemon.problems() == ["scope_needed"] and not is_ready(daemon)
    assert reloaded(daemon, "node: 39").problems() == ["scope_needed"]
    assert "scope: host" in daemon.kill().start().refusal(name)

    assert reloaded(daemon, "node: 39\nscope: host").id(name) % 2**32 == 1 and daemon.findings() == {}
    assert "scope: host" in reloaded(daemon, "node: 39").refusal(name)


def test_a_counter_that_the_config_lists_needs_a_scope_before_anyone_asks(host):
    daemon = host(
        """
        generators:
          plain: {type: daily}
          half: {type: sequence, increment: 2}
          order_no: {type: serial, format: "SO{n}", start_after: SO7}
          meant: {type: sequence, scope: host}
          apart: {type: sequence, increment: 2, offset: 1}""",
        scoped=False,
    )
    assert daemon.init().check().count("scope_needed") == 3
    assert daemon.idmintd("--check", "--strict").returncode == 78
    assert daemon.start().problems() == ["scope_needed"] * 3 and not is_ready(daemon)
    assert "still refused" in succeed(daemon.cli("raise", "half", "--above", 10))
    daemon.stop().start()
    for name in ("plain", "half", "order_no"):
        assert "another host would issue the same IDs" in daemon.refusal(name)
    assert daemon.id("meant") == daemon.id("apart") == 1


def test_status_claims_no_more_than_it_knows(host):
    daemon = host("node: 39\ngenerators: {s: {type: snowflake}, q: {type: sequence, increment: 2, offset: 1}}")
    text = succeed(daemon.init().start().cli("status"))
    assert "if no other has node 39" in text and "if no other has offset 1 of 2" in text
    verified = {each["name"]: each["scope_verified"] for each in daemon.status()["generators"]}
    assert verified == {"s": False, "q": False, "uuid4": True}

    no_offset = host("generators: {q: {type: sequence, increment: 2}}", scoped=False).init().start()
    assert no_offset.status()["generators"][0]["scope"] == "host"


def config_of(retired=(), **generators):
    return json.dumps({"generators": generators} | ({"retired": list(retired)} if retired else {}))


@pytest.mark.parametrize(
    "settings", [{"type": "sequence"}, {"type": "sequence", "start_after": 100}, {"type": "serial", "format": "SO{n}"}]
)
def test_a_renamed_counter_waits_for_a_start_after(host, settings):
    daemon = host(config_of(old=settings)).init().start()
    issued = daemon.lines("old", 3)
    daemon.stop().configure(config_of(new=settings))
    assert "generator_renamed" in daemon.check()
    for _ in range(2):
        advice = re.search(r"start_after: (\w+)", daemon.start().refusal("new"))[1]
        assert advice == issued[-1] and daemon.problems() == ["generator_renamed"]
        daemon.kill()
    issued += reloaded(daemon.start(), config_of(new=settings | {"start_after": advice})).lines("new", 3)
    assert len(set(issued)) == 6 and daemon.problems() == []

    # The old name knows nothing of what the new one has issued since.
    daemon.stop().configure(config_of(old=settings))
    assert f"start_after: {issued[-1]}" in daemon.start().refusal("old")


def test_a_new_counter_starts_once_the_one_that_has_gone_is_retired(host):
    sequence = {"type": "sequence"}
    daemon = host(config_of(old=sequence, new=sequence, busy=sequence)).init().start()
    daemon.ids("old", 3), daemon.id("busy")
    daemon.stop().configure(config_of(new=sequence, busy=sequence))
    assert "`retired:`" in daemon.start().refusal("new") and daemon.id("busy") == 2
    assert reloaded(daemon, config_of(["old"], new=sequence, busy=sequence)).id("new") == 1


def test_a_host_does_not_offer_its_own_highest_id_for_a_counter_that_was_shared(host, server):
    store = server(Etcd).start()
    store.set_highest("users", 0)
    daemon = host(counters_config(store.settings())).init().start()
    await_ids(daemon, "users")
    daemon.stop().configure(config_of(people={"type": "sequence"}))
    assert "the table's highest ID as its start_after" in daemon.start().refusal("people")
