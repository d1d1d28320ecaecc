"""Scripts that were written for the release, with its CLI or this one, against this daemon."""

import json

import pytest

from configurations import LOCAL_GENERATORS, LOCAL_NAMES, STORED_NAMES, create_stored_sequences, full_config, parse_id
from fleet import await_ids, node_of
from harness import CURRENT, DAY, RELEASED, increasing, succeed, twitter_seconds, wait_for
from servers import Etcd

pytestmark = pytest.mark.parametrize("cli_version", [RELEASED, CURRENT], ids=lambda version: f"{version.name}-cli")


@pytest.fixture
def idmint(cli_version):
    return lambda daemon, *arguments: daemon.cli(*arguments, version=cli_version)


@pytest.fixture
def fleet_member(host, server):
    """Has every kind of generator, and has claimed node 7."""
    store = server(Etcd).start()
    create_stored_sequences(store)
    daemon = host(full_config(store, "{store: shared, from: 7}")).init().start()
    await_ids(daemon)
    return daemon


def test_next_status_and_nodes(idmint, fleet_member):
    def take(name):
        return [parse_id(line) for line in succeed(idmint(fleet_member, "next", name, "-n", 3000)).split()]

    names = LOCAL_NAMES + STORED_NAMES
    taken = {name: take(name) for name in names}
    assert all(len(ids) == 3000 and increasing(ids) for ids in taken.values())
    assert {node_of(id) for id in taken["snowflake"]} == {7} and taken["users"] == list(range(1001, 4001))
    assert {id.version for id in taken["uuid7"]} == {7} and {id.version for id in take("uuid4")} == {4}

    wait_for(lambda: idmint(fleet_member, "status").returncode == 0, "status to be ok")
    text = succeed(idmint(fleet_member, "status"))
    assert text.startswith("ok") and all(name.partition(":")[0] in text for name in names) and "shared" in text
    assert json.loads(succeed(idmint(fleet_member, "status", "--json")))["node"] == 7
    assert 'idmint_issued_total{generator="invoices"} 6000\n' in succeed(idmint(fleet_member, "status", "--prometheus"))

    (record,) = json.loads(succeed(idmint(fleet_member, "nodes", "--json")))
    assert (record["node"], record["held"], record["layout_differs"]) == (7, True, False)
    assert record["host"] in succeed(idmint(fleet_member, "nodes"))
    decoded = succeed(idmint(fleet_member, "decode", "--generator", "snowflake", taken["snowflake"][0]))
    assert f"host={record['host']}" in decoded


def test_raise(idmint, fleet_member):
    for name, following in [("invoices", 90_005), ("invoices:eu", 90_005), ("users", 90_001), ("users:new", 90_001)]:
        succeed(idmint(fleet_member, "raise", name, "--above", 90_000))
        assert fleet_member.id(name) == following
    refused = idmint(fleet_member, "raise", "nothing", "--above", 1)
    assert refused.returncode == 1 and "nothing" in refused.stderr


@pytest.mark.parametrize("name", ["snowflake", "events", "tickets", "uuid7"])
def test_decode_and_range_read_a_generators_layout_as_the_release_does(host, idmint, name):
    reference = host("node: 39" + LOCAL_GENERATORS, version=RELEASED).init().start()
    daemon = host("node: 39" + LOCAL_GENERATORS).init().start()
    (id,) = daemon.lines(name)
    for command in (["decode", id], ["range", "--from", "2026-01-01T00:00:00Z", "--to", "2026-02-01T00:00:00Z"]):
        arguments = [*command, "--generator", name, "--json"]
        expected = json.loads(succeed(reference.cli(*arguments)))
        found = json.loads(succeed(idmint(daemon, *arguments)))
        assert {field: found.get(field) for field in expected} == expected


def test_next_prints_the_released_daemons_texts(host, idmint):
    generators = "  customer: {type: uuid7, text: typeid, prefix: cus}\n  token: {type: uuid4}\n"
    daemon = host("node: 39" + LOCAL_GENERATORS + generators, version=RELEASED).init().start()

    def take(name, *flags):
        return succeed(idmint(daemon, "next", name, "-n", 2500, *flags)).split()

    assert [int(text[-6:]) for text in take("order_no") + take("order_no")] == list(range(1, 5001))
    assert take("invoices") + take("invoices", "--raw") == [str(id) for id in range(45, 50_045, 10)]
    assert len({text for text in take("customer") if text.startswith("cus_")}) == 2500
    assert {parse_id(text).version for text in take("customer", "--raw")} == {7}
    assert {parse_id(text).version for text in take("token") + take("token", "--raw")} == {4}
    assert idmint(daemon, "next", "order_no", "--raw").returncode == 64


def test_errors_keep_their_exit_statuses(host, idmint):
    daemon = host("generators: {snowflake: {type: snowflake}, small: {type: sequence, max: 1}}")
    assert idmint(daemon, "status", "--timeout", "100ms").returncode == 2
    assert daemon.init().start().id("small") == 1
    for name, words in [("snowflake", "node"), ("small", "exhausted"), ("nothing", "nothing")]:
        result = idmint(daemon, "next", name)
        assert (result.returncode, result.stdout) == (1, "") and words in result.stderr
    status = idmint(daemon, "status")
    assert status.returncode == 1 and status.stdout.startswith("degraded") and "exhausted" in status.stdout


def test_accept_clock(host, idmint):
    daemon = host(fake_clock=True).init().start()
    before = daemon.id()
    daemon.set_clock(30 * DAY)
    assert twitter_seconds(daemon.id()) < twitter_seconds(before) + DAY
    succeed(idmint(daemon, "accept-clock"))
    assert twitter_seconds(daemon.id()) > twitter_seconds(before) + 29 * DAY


def test_pause_reload_and_a_dry_run(daemon, idmint):
    assert "nothing was raised" in succeed(idmint(daemon, "raise", "sequence", "--above", 500, "--dry-run"))
    succeed(idmint(daemon, "pause", "sequence"))
    assert idmint(daemon, "ready", "--timeout", "100ms").returncode == 1
    daemon.configure("node: 39\nclock: {max_lead: 1s}")
    assert "clock.max_lead: 250ms -> 1s" in succeed(idmint(daemon, "reload"))
    succeed(idmint(daemon, "resume"))
    assert succeed(idmint(daemon, "next", "sequence")) == "1\n"


def test_a_backfill_gives_the_ids_that_it_gave(daemon, cli_version):
    flags = ["--node", 1023, "--generator", "snowflake", "--zone", "UTC"]
    ids = succeed(daemon.cli("backfill", *flags, stdin="2021-03-04 05:06:07\n" * 2, version=cli_version))
    assert ids == "1367340555306004480\n1367340555306004481\n"
