"""Daemons that keep no state."""

import time

import pytest

from borrowers import Handle
from fleet import await_ids
from harness import assert_distinct, increasing, succeed
from servers import stores_config

GENERATORS = """
state: ephemeral
node: {store: shared, to: 2, window: 2s}
generators:
  snowflake: {type: snowflake}
  users: {type: sequence, store: shared}
  orders: {type: daily, store: shared, epoch: 2022-01-01T00:00:00Z}"""


def test_it_needs_no_setup_and_writes_no_state(host):
    daemon = host("state: ephemeral")
    assert "needs no state" in daemon.check()
    status = daemon.init().start().status()
    assert [each["name"] for each in status["generators"]] == ["snowflake", "uuid7", "uuid4"]
    assert status["state_dir"] is None and daemon.lines("uuid7") and not daemon.state.exists()
    assert "node number" in daemon.refusal("snowflake")


@pytest.mark.parametrize(
    "config, flags, words",
    [
        ("node: 1", [], "fixed node number"),
        ("", ["--node", "1"], "fixed node number"),
        ("generators: {s: {type: sequence, increment: 2, offset: 1}}", [], "give it a `store`"),
        ("generators: {d: {type: daily, scope: host}}", [], "give it a `store`"),
        ("state_dir: /somewhere", [], "remove one of the two"),
        ("", ["--rewind"], "nothing to rewind"),
    ],
)
def test_what_rests_on_the_state_is_refused(host, config, flags, words):
    result = host(f"state: ephemeral\n{config}").idmintd(*flags)
    assert result.returncode == 78 and words in result.stderr


def test_daemons_that_forget_all_and_have_the_same_frozen_clock_repeat_nothing(host, node_store):
    node_store.set_highest("users", 0)
    taken = {name: [] for name in ("snowflake", "users", "orders")}
    daemon = host(stores_config(shared=node_store.settings()) + GENERATORS, fake_clock=True)
    daemon.freeze_clock("2030-01-01 12:00:00")
    for end in (daemon.kill, daemon.stop, daemon.kill):
        daemon.start()
        for name, ids in taken.items():
            ids.append(await_ids(daemon, name, 5000))
        end()
    for ids in taken.values():
        assert assert_distinct(*ids) == 15000


def test_a_handles_ids_rise_through_a_kill_and_a_restart(host, postgres, cleanup):
    """A burst of 200 IDs of this layout takes half a second of timestamps."""
    config = """
state: ephemeral
clock: {max_lead: 2s}
node: {store: shared}
generators:
  narrow: {type: snowflake, layout: "time:41,node:10,sequence:2", tick: 10ms, epoch: 0}
  uuid7: {type: uuid7}"""
    daemon = host(stores_config(shared=postgres.settings()) + config).start()
    narrow, uuid7 = Handle(daemon, cleanup, "narrow"), Handle(daemon, cleanup, "uuid7")
    ids, uuids = [], []
    for end in (daemon.kill, daemon.stop, None):
        ids += narrow.ids(200)
        uuids += uuid7.texts("uuid", 200)
        if end:
            end()
            within_reach = time.time() + 2
            daemon.start()
            assert int(daemon.lines("uuid7")[0].replace("-", "")[:12], 16) / 1000 > within_reach
    assert increasing(ids) and increasing(uuids)
    assert len({id >> 2 & 1023 for id in ids}) > 1 and narrow.lent_pages()


def test_a_raise_that_would_be_forgotten_is_refused(host, postgres):
    daemon = host(stores_config(shared=postgres.settings()) + GENERATORS).start()
    for name in ("snowflake", "orders"):
        assert "start_after" in daemon.cli("raise", name, "--above", 5).stderr
    succeed(daemon.cli("raise", "users", "--above", 500))
    assert await_ids(daemon.kill().start(), "users")[0] > 500
