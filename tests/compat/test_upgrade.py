"""State that the released daemon wrote, opened in place by this one."""

import datetime
import itertools
import json
import re
import signal
import time

import pytest

from configurations import (
    LOCAL_GENERATORS,
    LOCAL_NAMES,
    STORED_NAMES,
    create_stored_sequences,
    full_config,
    parse_id,
)
from fleet import await_ids, count_of, node_of, raise_above
from harness import (
    CURRENT,
    DAY,
    HOUR,
    RELEASED,
    assert_distinct,
    increasing,
    preload,
    succeed,
    twitter_seconds,
    unix_seconds,
    wait_for,
)

each_ending = pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])


def take_some(daemon, names):
    return {name: [parse_id(line) for line in daemon.lines(name, 500)] for name in names}


def assert_rising(*rounds):
    for name in rounds[0]:
        ids = [id for taken in rounds for id in taken[name]]
        assert increasing(ids), name
        # A daily ID rises with its seconds alone, so its count has to be checked by itself.
        if name.startswith(("tickets", "orders")):
            assert increasing([count_of("orders", id) for id in ids]), name


@each_ending
def test_ids_go_on_rising_although_the_clock_went_back(host, store, ending):
    """With the clock set back, only the saved state can keep timestamps from falling."""
    names = LOCAL_NAMES + STORED_NAMES
    create_stored_sequences(store)
    daemon = host(full_config(store), fake_clock=True, version=RELEASED).init().start()
    before = take_some(daemon, names)
    daemon.stop(ending).set_clock(-HOUR)

    assert "fits the state" in succeed(daemon.upgrade().idmintd("--check"))
    after = take_some(daemon.start(), names)
    # This daemon must also be able to open what it made of the old state.
    assert_rising(before, after, take_some(daemon.stop(ending).start(), names))
    if ending == signal.SIGTERM:
        assert after["invoices"][0] == before["invoices"][-1] + 10


@each_ending
def test_a_claim_and_a_rewind_still_hold(host, node_store, ending):
    names = LOCAL_NAMES + STORED_NAMES
    create_stored_sequences(node_store)
    daemon = host(full_config(node_store), fake_clock=True, version=RELEASED).init().start()
    daemon.set_clock(3650 * DAY)
    succeed(daemon.cli("accept-clock"))
    future = take_some(daemon, ["snowflake", "tickets"])
    daemon.stop().set_clock(0)

    # The neighbour leaves a lower number free, which a daemon that forgot its own claim would prefer.
    neighbour = host(full_config(node_store, "{store: shared, from: 40}"), version=RELEASED).init().start()
    assert node_of(await_ids(neighbour)[0]) == 40
    daemon.configure(full_config(node_store, "{store: shared, from: 39}"))
    succeed(daemon.idmintd("--rewind", "--yes"))
    assert node_of(await_ids(daemon.start())[0]) == 41
    before = take_some(daemon, names)
    neighbour.stop()
    wait_for(lambda: daemon.status()["saves"]["state"] == "up", "the state to be saved")
    daemon.stop(ending).upgrade()

    for _ in ("the release's state", "the state as this daemon saved it"):
        retired = daemon.idmintd("--check", "--node", 39)
        assert retired.returncode == 78 and "39" in retired.stderr
        await_ids(daemon.start())
        after = take_some(daemon, names)
        assert_rising(before, after)
        assert {node_of(id) for id in before["snowflake"] + after["snowflake"]} == {41}
        assert after["snowflake"][-1] < future["snowflake"][0]
        before = after
        daemon.stop(ending)

    # The rewind keeps daily counts above those that were dated in the future.
    assert count_of("orders", daemon.start().id("tickets")) > count_of("orders", future["tickets"][-1])


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL], ids=["never-started", "stopped", "killed"])
def test_state_that_replaced_a_lost_one_keeps_its_floors(host, ending):
    not_before = datetime.datetime.now(datetime.UTC).replace(microsecond=0) + datetime.timedelta(hours=1)
    daemon = host("node: 39" + LOCAL_GENERATORS + "  waiting: {type: sequence, scope: host}", version=RELEASED)
    daemon.init("--not-before", not_before.isoformat())
    if ending:
        raise_above(daemon.start(), "invoices", 70_000)
        raise_above(daemon, "order_no", 0)
        before = take_some(daemon, LOCAL_NAMES)
        daemon.stop(ending)

    daemon.upgrade().start()
    if ending:
        assert_rising(before, take_some(daemon, LOCAL_NAMES))
        assert daemon.id("invoices:new") == 70_005
    assert twitter_seconds(daemon.id()) >= not_before.timestamp()
    assert "idmint raise waiting --above" in daemon.refusal("waiting")
    raise_above(daemon, "waiting", 12)
    assert daemon.id("waiting") == 13


@each_ending
def test_the_settings_and_counts_of_generators_are_remembered(host, ending):
    def config(**generators):
        return json.dumps({"node": 39, "generators": generators})

    snowflake = {"type": "snowflake", "epoch": "2020-01-01T00:00:00Z"}
    sequence = {"type": "sequence", "increment": 10, "offset": 5}
    daemon = host(config(events=snowflake, invoices=sequence), version=RELEASED).init().start()
    daemon.id("events")
    raise_above(daemon, "invoices:eu", 9000)
    last = daemon.ids("invoices", 100)[-1]
    daemon.stop(ending).upgrade().configure(config(other={"type": "uuid7"}))
    daemon.start().stop()

    for unsafe in ({"events": snowflake | {"epoch": "2024-01-01T00:00:00Z"}}, {"invoices": sequence | {"offset": 6}}):
        daemon.configure(config(**unsafe))
        refused = daemon.idmintd("--check")
        assert refused.returncode == 78 and all(name in refused.stderr for name in unsafe)
    daemon.configure(config(invoices=sequence))
    assert daemon.start().id("invoices") > last and daemon.id("invoices:eu") > 9000


def test_released_and_current_daemons_share_counters_and_a_pool_of_nodes(host, node_store):
    create_stored_sequences(node_store)
    config = full_config(node_store, "{store: shared}")
    fleet = [host(config, version=RELEASED).init().start(), host(config).init().start()]
    for name in ["snowflake", *STORED_NAMES]:
        taken = [await_ids(daemon, name, 500) for _ in range(3) for daemon in fleet]
        assert_distinct(*([count_of(name, id) for id in ids] for ids in taken))
    for daemon in fleet:
        records = json.loads(succeed(daemon.cli("nodes", "--json")))
        assert [(record["held"], record["layout_differs"]) for record in records] == [(True, False)] * 2


def test_decode_names_the_hosts_of_both_versions(host, node_store):
    create_stored_sequences(node_store)
    config = full_config(node_store, "{store: shared, from: 5, to: 5}")
    ids = []
    for version in (CURRENT, RELEASED):
        daemon = host(config, version=version).init().start()
        ids += await_ids(daemon)
        daemon.stop()
    last = host(config).init().start()
    ids += await_ids(last)
    decoded = succeed(last.cli("decode", "--generator", "snowflake", *ids)).splitlines()
    assert ["host=" in line for line in decoded] == [True] * 3


def test_a_released_host_leaves_a_backfills_number_alone(host, node_store):
    create_stored_sequences(node_store)
    daemon = host(full_config(node_store, "{store: shared, to: 0}")).init().start()
    succeed(daemon.cli("backfill", "--node", 1, "--generator", "snowflake", stdin="2020-01-01T00:00:00Z"))
    released = host(full_config(node_store, "{store: shared, from: 1}"), version=RELEASED).init().start()
    assert node_of(await_ids(released)[0]) == 2


@each_ending
@pytest.mark.parametrize("used", ["sequence", "sequence:acme", "daily", "daily:acme"])
def test_only_a_counter_that_was_in_use_goes_on_without_a_scope(host, ending, used):
    daemon = host(version=RELEASED).init().start()
    ids = daemon.ids(used, 3)
    daemon.stop(ending).upgrade()
    name = used.partition(":")[0]
    (unused,) = {"sequence", "daily"} - {name}
    for _ in range(2):
        ids += daemon.start().ids(used, 3)
        assert daemon.problems() == [] and f'the same IDs as "{name}";' in daemon.findings()["host_only"]
        assert "scope: host" in daemon.refusal(unused)
        daemon.stop(ending)
    assert increasing(ids)
    daemon.configure("node: 39\nscope: host")
    assert daemon.start().id(unused) and "host_only" not in daemon.findings()


def test_what_a_start_now_refuses_goes_on_where_it_was_in_use(host):
    daemon = host("node: 39\ngenerators: {old: {type: sequence}}", version=RELEASED).init().start()
    daemon.id("old")
    daemon.stop().configure("node: 39\ngenerators: {new: {type: sequence}, g: {type: snowflake, epoch: 202001010000}}")
    last = daemon.start().ids("new", 2)[-1], daemon.id("g")
    daemon.stop().upgrade().start()
    assert daemon.id("new") == last[0] + 1 and daemon.id("g") > last[1] and daemon.problems() == []


def test_a_state_of_format_1_opens(host):
    golden = (CURRENT.source / "tests/unit/golden/state-v1.hex").read_text()
    daemon = host("node: 39\nretired: [orders]\ngenerators: {snowflake: {type: snowflake}}", fake_clock=True)
    daemon.set_clock(unix_seconds("2026-03-01T11:00:00Z") - time.time())
    daemon.state.mkdir()
    for name in ("state.a", "state.b"):
        (daemon.state / name).write_bytes(bytes.fromhex(re.sub("#.*", "", golden)))
    for _ in ("format 1", "format 2"):
        assert "retired by --rewind" in daemon.idmintd("--check", "--node", 3).stderr
        assert twitter_seconds(daemon.start().id()) >= unix_seconds("2026-03-01T12:00:03Z")
        assert daemon.status()["nodes_used"] == [3, 39]
        daemon.stop()


def test_a_kill_at_any_point_of_the_first_start_loses_nothing(host):
    for last_call in itertools.count(1):
        daemon = host("node: 39" + LOCAL_GENERATORS, version=RELEASED).init().start()
        before = take_some(daemon, LOCAL_NAMES)
        daemon.stop().upgrade().env = {"LD_PRELOAD": preload("disk_shim"), "DISK_KILL_AT": last_call}
        daemon.spawn()
        wait_for(lambda: daemon.process.poll() or daemon.log().count("is listening") == 2, "the start or the kill")
        finished = daemon.log().count("is listening") == 2
        daemon.process.kill()
        daemon.process.wait()
        daemon.env = {}
        after = take_some(daemon.start(), LOCAL_NAMES)
        assert_rising(before, after)
        assert after["invoices"][0] == before["invoices"][-1] + 10 and daemon.problems() == []
        daemon.stop()
        if finished:
            assert last_call > 4
            return


def test_a_host_can_go_back_to_the_release_and_forward_again(host):
    daemon = host(version=RELEASED).init()
    for expected, version in enumerate([RELEASED, CURRENT, RELEASED, CURRENT], 1):
        daemon.version = version
        assert daemon.start().id("sequence") == expected and daemon.problems() == []
        daemon.stop()


def test_a_fleet_is_upgraded_one_host_at_a_time_under_load(host, node_store):
    create_stored_sequences(node_store)
    fleet = [host(full_config(node_store, "{store: shared, window: 2s}"), version=RELEASED) for _ in range(3)]
    names = ["snowflake", "users", "orders"]
    for daemon in fleet:
        await_ids(daemon.init().start())
    hammers = {name: [daemon.hammer(name, threads=2, pause_us=500) for daemon in fleet] for name in names}

    def let_all_work():
        """Every host issues more of each kind, and renews its claim."""
        for daemon in fleet:
            before = daemon.status()

            def has_worked():
                now = daemon.status()
                pairs = zip(before["generators"], now["generators"])
                issued = all(new["issued"] > old["issued"] + 200 for old, new in pairs if old["name"] in names)
                return issued and now["claim_until"] != before["claim_until"]

            wait_for(has_worked, "more IDs and a renewal")

    let_all_work()
    for daemon, ending in zip(fleet, (signal.SIGTERM, signal.SIGKILL, signal.SIGTERM)):
        daemon.stop(ending).upgrade().start()
        let_all_work()

    # A hammer ends with an error if any one of its calls has failed.
    total = sum(assert_distinct(*(hammer.ids(stop=True) for hammer in hammers[name])) for name in names)
    assert total > 7200 and not any(
        {"duplicates_possible", "state_copied"} & set(daemon.findings()) for daemon in fleet
    )
