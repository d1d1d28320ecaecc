"""Node numbers that hosts claim from MySQL, PostgreSQL or etcd."""

import contextlib
import json
import shutil
import signal
import socket
import time

import pytest

from fleet import await_ids, await_ok, await_refusal, await_store, node_of, pool_config, unix_ms
from harness import HOUR, assert_distinct, increasing, preload, succeed, unix_seconds, wait_for
from proxy import Proxy
from servers import Etcd


def await_node(daemon):
    return node_of(await_ids(daemon)[0])


def claim_until_ms(daemon):
    return round(unix_seconds(daemon.status()["claim_until"]) * 1000)


def test_a_fifth_host_is_refused_by_a_pool_of_four_until_one_stops(host, node_store):
    config = pool_config(node_store.settings(), "from: 1020")
    four = [host(config).init().start() for _ in range(4)]
    nodes = [await_node(daemon) for daemon in four]
    assert sorted(nodes) == [1020, 1021, 1022, 1023]

    fifth = host(config).init().start()
    assert await_refusal(fifth, "snowflake", "all from 1020 to 1023 are claimed") == []
    assert fifth.problems() == ["no_node"] and fifth.status()["node"] is None and fifth.id("local") == 1

    last = four[2].id()
    four[2].stop()
    (first,) = await_ids(fifth)
    assert node_of(first) == nodes[2] and first > last
    assert sorted(node_store.claims()) == sorted(nodes)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_host_with_a_slow_clock_issues_nothing_in_the_last_owners_time(host, node_store, how):
    config = pool_config(node_store.settings(), "from: 7, to: 7, window: 2s")
    owner, slow = host(config).init().start(), host(config, fake_clock=True)
    old = await_ids(owner, count=10000)
    owner.stop(how)
    freed_at = node_store.claims()[7]

    slow.set_clock(-5)
    new = await_ids(slow.init().start(), count=10000)
    assert unix_ms(old[-1]) < freed_at <= unix_ms(new[0]) and node_of(new[0]) == 7


def test_a_clock_that_falls_back_after_a_claim_stays_out_of_the_last_owners_time(host, node_store):
    config = pool_config(node_store.settings(), "to: 0")
    owner, heir = host(config).init().start(), host(config, fake_clock=True)
    old = await_ids(owner, count=10000)
    heir.set_clock(-HOUR)
    heir.init()
    owner.stop()
    heir.start().set_clock(0)
    wait_for(lambda: heir.status()["node"] == 0, "the claim")
    heir.set_clock(-HOUR)
    assert increasing(old + await_ids(heir, count=10000))


def test_a_restart_keeps_its_number_and_a_crash_needs_no_store(host, node_store):
    config = pool_config(node_store.settings())
    first = host(config).init().start()
    assert await_node(first) == 0
    daemon = host(config).init().start()
    ids = await_ids(daemon)
    first.stop()
    ids += await_ids(daemon.stop().start())
    ids += await_ids(daemon, count=10000)
    assert daemon.cli("acknowledge").returncode == 0  # It answers after a save, which has the claim.
    node_store.kill()
    ids += await_ids(daemon.kill().start())
    assert increasing(ids) and {node_of(id) for id in ids} == {1}


def test_a_daemon_paused_past_its_window_repeats_nobodys_ids(host, node_store):
    sleeper = host(pool_config(node_store.settings(), "to: 1, window: 2s")).init().start()
    own = await_ids(sleeper, count=10000)
    sleeper.pause()
    heir = host(pool_config(node_store.settings(), "to: 0")).init().start()
    theirs = await_ids(heir, count=10000)

    sleeper.resume()
    wait_for(lambda: own.extend(await_ids(sleeper, count=5000)) or node_of(own[-1]) == 1, "another number")
    assert node_of(own[0]) == node_of(theirs[0]) == 0 and increasing(own)
    assert max(id for id in own if node_of(id) == 0) < theirs[0]
    assert "another host took over node 0" in sleeper.log()


def test_a_copy_of_a_running_hosts_state_claims_a_number_of_its_own(host, node_store):
    config = pool_config(node_store.settings())
    original, clone = host(config).init().start(), host(config)
    ids = await_ids(original, count=10000)
    wait_for(lambda: original.status()["saves"]["state"] == "up", "the claim to be saved")
    original.pause()
    shutil.copytree(original.state, clone.state)
    original.resume()

    clone.start()
    hammers = [daemon.hammer(count=100000) for daemon in (original, clone)]
    ours, theirs = (hammer.ids() for hammer in hammers)
    assert {node_of(id) for id in ours} == {0} and {node_of(id) for id in theirs} == {1}
    assert_distinct(ids, ours, theirs)


@pytest.mark.parametrize("outage", ["down", "hung"])
def test_snowflakes_flow_until_the_claim_ends_and_resume_with_the_store(host, node_store, outage):
    store = node_store
    begin, end = (store.kill, store.start) if outage == "down" else (store.pause, store.resume)
    daemon = host(pool_config(store.settings(timeout="1s")), fake_clock=True).init().start()
    late = host(pool_config(store.settings(timeout="1s"))).init()
    ids = await_ids(daemon)
    for jump in range(1, 5):  # each renewal doubles the window
        until = claim_until_ms(daemon)
        daemon.set_clock(20 * 2**jump)
        ids += await_ids(daemon)  # A claim follows a step at once only if the step has dated an ID.
        wait_for(lambda: daemon.status()["claim_until"] and claim_until_ms(daemon) > until, "a renewal")

    begin()
    late.start()
    until = claim_until_ms(daemon)
    daemon.set_clock(until / 1000 - 120 - time.time())
    await_store(daemon, "down")
    ids += daemon.ids(count=10000)
    assert daemon.problems() == [] and until - 121_000 < unix_ms(ids[-1]) < until

    daemon.set_clock(HOUR)
    for each in (daemon, late):
        ids += await_refusal(each, "snowflake", 'the store "shared"')
        assert 'holds no claim on a node number, and the store "shared"' in each.findings()["no_node"]
        assert each.problems() == ["no_node"] and each.id("local") == 1
    assert unix_ms(ids[-1]) < until

    end()
    assert_distinct(ids, await_ids(daemon, count=10000), await_ids(late, count=10000))
    await_ok(daemon)


def test_hosts_whose_claims_were_forgotten_say_so_and_keep_their_numbers(host, node_store):
    daemons = [host(pool_config(node_store.settings())).init().start() for _ in range(3)]
    nodes = [await_node(daemon) for daemon in daemons]
    node_store.forget_claims()
    wait_for(lambda: all("lost its record of node" in daemon.log() for daemon in daemons), "all to notice", 60)
    assert [await_node(daemon) for daemon in daemons] == nodes and sorted(node_store.claims()) == sorted(nodes)


def test_a_renewal_does_not_overwrite_another_hosts_claim_with_the_same_end(host, node_store):
    daemon = host(pool_config(node_store.settings())).init().start()
    node_store.set_token(await_node(daemon), "1.0.0.0")
    wait_for(lambda: "lost its record of node" in daemon.log(), "the renewal to fail", 60)


def test_a_host_moved_to_another_pool_leaves_its_old_claim_behind(host, node_store):
    daemon = host(pool_config(node_store.settings(), "to: 511")).init().start()
    before = await_ids(daemon, count=10000)
    daemon.kill().configure(pool_config(node_store.settings(), "from: 512"))
    after = await_ids(daemon.start())
    assert (node_of(before[0]), node_of(after[0])) == (0, 512) and after[0] > before[-1]


@pytest.fixture
def proxy(node_store, cleanup):
    return cleanup.enter_context(contextlib.closing(Proxy(node_store)))


@pytest.mark.parametrize("swap", ["claim", "renewal"])
def test_a_swap_whose_reply_is_lost_costs_no_number(host, node_store, proxy, swap):
    daemon = host(pool_config(node_store.settings(proxy.port))).init()
    ids = await_ids(daemon.start()) if swap == "renewal" else []
    proxy.catch_next_write()
    if swap == "claim":
        daemon.start()
    wait_for(lambda: proxy.caught, "the swap")
    before = node_store.claims()
    proxy.deliver()
    after = node_store.claims()
    assert after != before

    proxy.reconnect()
    wait_for(lambda: daemon.status()["claim_until"] and claim_until_ms(daemon) >= after[0], "the swap to be seen")
    ids += await_ids(daemon)
    assert {node_of(id) for id in ids} == {0} and list(node_store.claims()) == [0]


@pytest.mark.parametrize("swap", ["claim", "renewal", "give-back"])
def test_a_swap_that_arrives_after_another_hosts_changes_nothing(host, node_store, proxy, swap):
    daemon = host(pool_config(node_store.settings(proxy.port), "to: 1")).init()
    own = [] if swap == "claim" else await_ids(daemon.start())
    if swap == "give-back":
        until = claim_until_ms(daemon)
        wait_for(lambda: claim_until_ms(daemon) > until, "a renewal, so that the next is far off")
    proxy.catch_next_write()
    if swap == "claim":
        daemon.start()
    if swap == "give-back":
        daemon.stop()
    wait_for(lambda: proxy.caught, "the swap")

    # By its clock the number is free. It is then killed, so that only the late swap could change the record.
    heir = host(pool_config(node_store.settings(), "to: 0"), fake_clock=True)
    heir.set_clock(HOUR)
    theirs = await_ids(heir.init().start(), count=10000)
    heir.kill()
    proxy.deliver()
    heirs_until = node_store.claims()[0]
    assert heirs_until > unix_ms(theirs[-1])

    proxy.reconnect()
    if swap == "give-back":
        daemon.start()
    wait_for(lambda: 1 in node_store.claims(), "another number")
    own += await_ids(daemon, count=10000)
    assert node_store.claims()[0] == heirs_until
    assert all(node_of(id) == 1 or id < theirs[0] for id in own)


def test_nodes_and_decode_name_the_holders(host, node_store):
    settings = node_store.settings()
    daemons = [host(pool_config(settings, layout=layout)) for layout in ("twitter", "twitter", "discord")]
    ids = [await_ids(daemon.init().start())[0] for daemon in daemons[:2]]
    # It gets a number, though it is refused that generator.
    daemons[2].init().start()
    wait_for(lambda: 2 in node_store.claims(), "the third claim")
    daemons[1].stop()
    ours, name = daemons[0], socket.gethostname()

    def listed():
        return json.loads(succeed(ours.cli("nodes", "--json")))

    wait_for(lambda: not listed()[1]["held"], "the stopped host's time to pass")
    assert [(n["node"], n["host"], n["held"], n["layout_differs"]) for n in listed()] == [
        (0, name, True, False),
        (1, name, False, False),
        (2, name, True, True),
    ]
    assert round(unix_seconds(listed()[1]["until"]) * 1000) == node_store.claims()[1]

    heading, *rows = succeed(ours.cli("nodes")).splitlines()
    assert heading.split() == ["NODE", "HOST", "UNTIL", "STATE"]
    assert [row.split()[3] for row in rows] == ["held", "free", "held"]
    assert ["differs" in row for row in rows] == [False, False, True]
    assert f"host={name}" in succeed(ours.cli("decode", "--generator", "snowflake", ids[0]))
    assert "host" not in json.loads(succeed(ours.cli("decode", "--generator", "snowflake", "--json", ids[0] | 9 << 12)))


def test_decode_names_the_host_that_made_an_id_after_its_number_has_changed_hands(host, node_store):
    def start(name):
        """It has a host name of its own, and the pool's one number."""
        env = {"LD_PRELOAD": preload("name_shim"), "HOST_NAME": name}
        return host(pool_config(node_store.settings(), "from: 5, to: 5"), env=env).init().start()

    first = start("first host")
    ids = await_ids(first)
    first.id("local")  # Its save comes after the claim's.
    await_store(first.kill().start(), "up")
    ids += await_ids(first)
    succeed(first.cli("store", "hosts", "shared"))  # A host that has not read its fleet yet gives nothing back.
    first.stop()
    second = start("second")
    ids += await_ids(second)
    before_any_claim = ids[0] - (3_600_000 << 22)

    decoded = succeed(second.cli("decode", "--generator", "snowflake", "--json", before_any_claim, *ids))
    hosts = [json.loads(line).get("host") for line in decoded.splitlines()]
    assert hosts == [None, "first host", "first host", "second"]
    (record,) = json.loads(succeed(second.cli("nodes", "--json")))
    assert [tenure["host"] for tenure in record["history"]] == ["first host", "second"]
    assert record["layouts"].startswith("snowflake=") and "\n" not in record["layouts"]


def test_twenty_daemons_start_at_once_and_outlive_etcds_leader(host, server):
    members = [server(Etcd) for _ in range(3)]
    for member in members:
        member.members = members
        member.spawn()
    for member in members:
        member.wait_until_ready()
    leader = wait_for(lambda: [member for member in members if member.leads()], "a leader")[0]
    members.sort(key=lambda member: member is not leader)  # so every daemon talks to it

    daemons = [host(pool_config(leader.settings(), "to: 19")).init() for _ in range(20)]
    for daemon in daemons:
        daemon.spawn()
    wait_for(lambda: all(daemon.cli("status").returncode == 0 for daemon in daemons), "all to have a number", 120)
    ids = [daemon.ids(count=1000) for daemon in daemons]
    assert sorted(node_of(own[0]) for own in ids) == list(range(20))

    leader.kill()
    untils = [claim_until_ms(daemon) for daemon in daemons]
    for daemon, own, until in zip(daemons, ids, untils):
        wait_for(lambda: own.extend(daemon.ids(count=100)) or claim_until_ms(daemon) > until, "a renewal", 120)
        own += daemon.ids(count=1000)
        assert len({node_of(id) for id in own}) == 1 and daemon.problems() == []
    assert_distinct(*ids)
