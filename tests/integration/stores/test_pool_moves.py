"""A host's place in its pool of node numbers, across restarts and changes of store."""

import time

import pytest

from fleet import await_ids, await_refusal, node_of, pool_config
from harness import unix_seconds, wait_for
from proxy import Proxy
from servers import Etcd, MariaDB


@pytest.fixture
def claimed(host, server):
    """A stopped host that had node 1 from an etcd, beside a running one with node 0."""
    etcd = server(Etcd).start()
    await_ids(host(pool_config(etcd.settings())).init().start())
    daemon = host(pool_config(etcd.settings())).init().start()
    assert node_of(await_ids(daemon)[0]) == 1
    return daemon.stop(), etcd


def test_a_move_to_another_store_is_refused_until_the_pools_are_apart(claimed, server):
    daemon, etcd = claimed
    other = server(MariaDB).start()
    daemon.configure(pool_config(other.settings()))
    for flags in (["--check"], []):
        refused = daemon.idmintd(*flags)
        assert refused.returncode == 78 and "overlap" in refused.stderr and "a lower `to`" in refused.stderr

    daemon.configure(pool_config(etcd.settings(), "to: 511"))
    daemon.start().stop().configure(pool_config(other.settings(), "from: 512"))
    assert node_of(await_ids(daemon.start())[0]) == 512 and daemon.problems() == []


@pytest.fixture
def two_claimed(host, server):
    """The hosts with nodes 0 and 1, their store, and the settings of another."""
    etcd = server(Etcd).start()
    hosts = [host(pool_config(etcd.settings(), "to: 1")).init() for _ in range(2)]
    assert [node_of(await_ids(daemon.start())[0]) for daemon in hosts] == [0, 1]
    return hosts[0], etcd, etcd.settings() | {"prefix": "/other/"}


def test_reloads_do_not_move_a_host_onto_a_number_that_is_held_in_the_old_store(two_claimed):
    daemon, etcd, other = two_claimed
    daemon.configure(pool_config(etcd.settings(), "to: 0"))
    assert daemon.cli("reload").returncode == 0
    daemon.configure(pool_config(other, "from: 2"))
    assert "a reload can't move the pool" in daemon.cli("reload").stderr
    daemon.configure(pool_config(other, "from: 1"))
    assert "overlap" in daemon.cli("reload").stderr
    assert node_of(daemon.id()) == 0
    assert "overlap" in daemon.stop().idmintd().stderr


@pytest.mark.parametrize("has_claimed", [False, True])
def test_a_killed_host_remembers_the_numbers_that_were_held_in_the_old_store(two_claimed, has_claimed):
    daemon, etcd, other = two_claimed
    daemon.stop().configure(pool_config(etcd.settings(), "to: 0"))
    if has_claimed:
        assert node_of(await_ids(daemon.start())[0]) == 0
    else:
        etcd.kill()
        daemon.start()
    daemon.kill().configure(pool_config(other, "from: 1"))
    assert "overlap" in daemon.idmintd("--check").stderr


def test_a_fixed_number_inside_the_old_pool_is_refused_until_that_pool_is_retired(claimed):
    daemon, _ = claimed
    daemon.configure("node: 0")
    refused = daemon.idmintd("--check")
    assert refused.returncode == 78 and "node 0 is in the pool" in refused.stderr
    daemon.configure("node: 0\nretired: [shared]")
    daemon.check()


def test_a_new_address_is_used_only_if_it_leads_to_the_same_store(claimed, server, cleanup):
    daemon, etcd = claimed
    other = server(Etcd).start()
    daemon.configure(pool_config(other.settings()))
    assert "--online" in daemon.check() and "overlap" in daemon.idmintd("--check", "--online").stderr
    for _ in range(2):
        assert await_refusal(daemon.start(), "snowflake", "overlap") == [] and other.claims() == {}
        daemon.stop()

    proxy = Proxy(etcd)
    cleanup.callback(proxy.close)
    daemon.configure(pool_config(etcd.settings(proxy.port)))
    assert "pool_moved" in daemon.check("--online")
    assert node_of(await_ids(daemon.start())[0]) == 1 and daemon.problems() == []
    assert "no host may go on using the old one" in daemon.log()
    daemon.stop().check("--strict")


@pytest.mark.parametrize("ending", ["stop", "restart", "kill"])
def test_a_copy_of_the_store_that_lacks_the_hosts_last_write_is_another_store(host, server, ending):
    original, copy = server(MariaDB).start(), server(MariaDB).start()
    daemon = host(pool_config(original.settings()), fake_clock=True).init().start()
    await_ids(daemon)
    (row,) = original.sql("SELECT * FROM idmint_nodes")
    copy.sql("INSERT INTO idmint_nodes VALUES %s", row)
    if ending == "kill":
        daemon.set_clock(70)  # This brings a renewal.
        await_ids(daemon)
        daemon.id("local")  # Its save comes after the claim's.
        daemon.kill()
    else:
        if ending == "restart":
            await_ids(daemon.stop().start())
        daemon.stop()
    daemon.configure(pool_config(copy.settings()))

    assert "overlap" in daemon.idmintd("--check", "--online").stderr
    for _ in range(2):
        daemon.start()
        wait_for(lambda: "overlap" in daemon.findings().get("no_node", ""), "the copy to be refused")
        daemon.stop()
        assert copy.sql("SELECT * FROM idmint_nodes") == [row]


def test_a_switchover_that_loses_nothing_is_accepted(host, server):
    primary, replica = server(MariaDB).start(), server(MariaDB).start()
    daemon = host(pool_config(primary.settings())).init().start()
    await_ids(daemon)
    primary.sql("SET GLOBAL read_only = ON")
    replica.sql("INSERT INTO idmint_nodes VALUES %s", *primary.sql("SELECT * FROM idmint_nodes"))
    daemon.stop().configure(pool_config(replica.settings()))
    assert await_ids(daemon.start()) and daemon.problems() == []


def test_a_store_that_is_gone_for_good_can_be_replaced(host, server):
    gone, new = server(Etcd).start(), server(Etcd).start()
    daemon = host(pool_config(gone.settings())).init().start()
    await_ids(daemon)
    gone.kill()
    daemon.stop().configure(pool_config(new.settings(), "from: 512"))
    await_refusal(daemon.start(), "snowflake", "even if that store is gone")

    daemon.stop().configure(pool_config(gone.settings(), "to: 511"))
    daemon.start().stop().configure(pool_config(new.settings(), "from: 512"))
    assert node_of(await_ids(daemon.start())[0]) == 512 and daemon.problems() == []


def test_a_kill_between_a_renewal_and_its_save_does_not_cost_the_number(host, node_store):
    daemon = host(pool_config(node_store.settings(), "to: 0"), fake_clock=True).init().start()
    await_ids(daemon)
    daemon.id("local")  # Its save comes after the claim's.
    daemon.delay_writes(600_000)
    saved = node_store.claims()[0]
    renewed = wait_for(lambda: node_store.claims()[0] > saved and node_store.claims()[0], "a renewal")
    daemon.kill().delay_writes(0)
    daemon.start()
    wait_for(
        lambda: unix_seconds(daemon.status()["claim_until"]) * 1000 >= renewed - 1, "the renewal to be taken up", 20
    )
    assert "took over" not in daemon.log() and daemon.problems() == []


def test_a_clean_restart_keeps_the_claim_length_that_was_earned(host, node_store):
    daemon = host(pool_config(node_store.settings()), fake_clock=True).init().start()
    for minutes in range(1, 7):  # Each of these steps brings a renewal, which doubles the length.
        daemon.set_clock(minutes * 70)
        await_ids(daemon)
        wait_for(
            lambda: node_store.claims()[0] / 1000 > time.time() + minutes * 70 + min(15 * 2**minutes, 550), "a renewal"
        )
    await_ids(daemon.stop().start())
    node_store.kill()
    status = daemon.status()
    assert unix_seconds(status["claim_until"]) - unix_seconds(status["time"]) > 500
