"""idmint backfill, which gives old rows IDs that match their times."""

import collections
import datetime
import json
import os
import random
import subprocess
import time
import uuid

import pytest

from fleet import await_ids, node_of, pool_config, unix_ms
from harness import BIN, DAY, TWITTER_EPOCH, assert_distinct, clean_environment, cli, succeed
from servers import Etcd

TIME = "2020-01-01T00:00:00Z"
MS = 1577836800000


@pytest.fixture
def backfill(scratch):
    """Runs it with node 1000, where there is no daemon and no record of an earlier run."""

    def run_once(stdin, *flags, node=1000):
        environment = clean_environment(IDMINT_SOCKET=scratch() / "absent", XDG_STATE_HOME=scratch())
        return cli("backfill", "--node", node, *flags, stdin=stdin, env=environment)

    return run_once


def times_of(result):
    """For each line of the output, its ID's time after TIME, or None."""
    return [unix_ms(int(line)) - MS if line else None for line in result.stdout.splitlines()]


def test_unsorted_times_get_distinct_ids_in_their_order_and_the_same_again(backfill):
    dice = random.Random(1)
    offsets = [dice.choice([dice.randrange(50), dice.randrange(10**11)]) for _ in range(20_000)]
    start = datetime.datetime(2020, 1, 1, 8)
    lines = [f"{start + datetime.timedelta(milliseconds=offset)}+08\n" for offset in offsets]
    result = backfill("".join(lines))
    ids = [int(line) for line in succeed(result).split()]
    assert times_of(result) == offsets and len(set(ids)) == len(ids) and {node_of(id) for id in ids} == {1000}
    assert backfill("".join(lines + lines[:10])).stdout.startswith(result.stdout)


@pytest.mark.parametrize(
    "export, flags, expected",
    [
        ('\ufeff"created_at"\r\n"2020-01-01 00:00:00.25"\r\n"2020-01-01 00:00:00"', [], [None, 250, 0]),
        (
            " at\n----\n 2020-01-01 00:00:01+00\n\n 1577836802\n(3 rows)\n\n",
            [],
            [None, None, 1000, None, 2000, None, None],
        ),
        ("+--+\n| at |\n+--+\n| 2020-01-01 00:00:01 |\n+--+\n", [], [None, None, None, 1000, None]),
        ('n,Created At\n"a, b",2020-01-01\nc,1577836800007\n', ["--column", "created_at"], [None, 0, 7]),
        ('note,at\n"a\r\n\nb\rc",2020-01-01\nd,1577836800007\n', ["--column", "at"], [None, None, None, 0, 7]),
        ("at\r\r\n2020-01-01\r\r\n1577836800007\r\r\n", [], [None, 0, 7]),
        ("at\r2020-01-01\r\r1577836800007\r", [], [None, 0, None, 7]),
        ("7\t2020-01-01 00:00:03\n", ["--column", 2], [3000]),
    ],
)
def test_each_line_of_an_export_gets_a_line(backfill, export, flags, expected):
    result = backfill(export, "--zone", "UTC", *flags)
    assert (result.returncode, times_of(result)) == (0, expected)


@pytest.mark.parametrize(
    "bad, cause",
    [
        ("NULL", "has no time"),
        ("\\N", "has no time"),
        ("0000-00-00 00:00:00", "zero date"),
        (TWITTER_EPOCH - 1, "before the epoch, 2010-11-04T01:42:54.657Z"),
        (f"@{int(time.time()) + DAY}", "in the future"),
        ("2020-03-29 02:30:00", "jumped over"),
        ("01/02/20", "two digits"),
        ("-infinity", "no limit"),
        (f"7,{TIME}", "--column"),
        ("2021-01-01 00:00:00+00 | 2020-01-01 00:00:00+00", "--column"),
        ("\x1b[2J", "\\x1b[2J"),
    ],
    ids=lambda value: "future" if str(value).startswith("@") else None,
)
def test_a_bad_row_is_named_and_no_id_is_printed(backfill, bad, cause):
    result = backfill(f"{TIME}\n{bad}\n{TIME}\n", "--zone", "Europe/Berlin")
    assert (result.returncode, result.stdout) == (1, "")
    assert "line 2: " in result.stderr and cause in result.stderr


def test_no_row_goes_without_an_id_in_silence(backfill):
    result = backfill(f"key,at\n1,unknown\n2,{TIME}\n", "--column", "at")
    assert (result.returncode, result.stdout) == (1, "") and "line 2: " in result.stderr
    assert "titles or headers, and got no ID: 3" in backfill(f"at\nunknown\n{TIME}\nunknown\n").stderr
    assert "which got no ID: 1" in backfill(f" at\n----\n {TIME}\n \n(2 rows)\n\nTime: 0.5 ms\n").stderr


def test_a_time_on_the_first_line_is_no_header(backfill):
    assert times_of(backfill(f"Wed Jan 01 00:00:01 +0000 2020\n{TIME}\n")) == [1000, 0]
    for first in ("Thu Jan 01 00:00:01 +0000 2020", "Jan  1 00:00:01", "mer. 1 janv. 2020 00:00:01", "None"):
        result = backfill(f"{first}\n{TIME}\n")
        assert (result.returncode, result.stdout) == (1, "") and "line 1: " in result.stderr
    assert times_of(backfill(f"Exported 2020-01-02 10:00\nat\n{TIME}\n")) == [None, None, 0]


@pytest.mark.parametrize("header", ["Created (UTC+05:30)", "t1.col2", "COALESCE(created, '2020-01-01')"])
def test_a_header_may_have_numbers(backfill, header):
    assert times_of(backfill(f"{header}\n2020-01-01 00:00:00,250Z\n")) == [None, 250]


def test_a_second_column_is_no_fraction_of_a_second(backfill):
    export = "at,id\n2020-01-01 00:00:00,7\n"
    result = backfill(export, "--zone", "UTC")
    assert (result.returncode, result.stdout) == (1, "") and "--column" in result.stderr
    assert times_of(backfill(export, "--zone", "UTC", "--column", "at")) == [None, 0]


def test_a_date_that_can_be_read_both_ways_needs_its_order(backfill):
    dates = "01/13/2020 12:00 AM\n01/02/2020\n"
    result = backfill(dates, "--zone", "UTC")
    assert (result.returncode, result.stdout) == (64, "") and "--date-order" in result.stderr
    assert times_of(backfill(dates, "--zone", "UTC", "--date-order", "mdy")) == [12 * DAY * 1000, DAY * 1000]
    result = backfill(dates, "--zone", "UTC", "--date-order", "dmy")
    assert (result.returncode, result.stdout) == (1, "") and "line 1: " in result.stderr


def test_old_rows_can_get_ulids(backfill):
    first, second = succeed(backfill(f"{TIME}\n{TIME}\n", "--layout", "ulid")).split()
    assert first < second and first.startswith("01DXF6DT00") and len(first) == 26


@pytest.mark.parametrize("empty", ["", "\ufeff", "\r\n \n"])
def test_an_empty_input_has_no_named_column(daemon, empty):
    for command in (["decode"], ["encode", "--generator", "snowflake"], ["backfill", "--layout", "uuid7"]):
        result = daemon.cli(*command, "--column", "id", stdin=empty)
        assert (result.returncode, result.stdout) == (64, "") and 'no column "id"' in result.stderr
    assert succeed(daemon.cli("decode", "--column", 2, stdin=empty)) == ""


def test_a_run_whose_output_is_closed_fails():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as output:
        command = [BIN / "idmint", "backfill", "--layout", "uuid7"]
        result = subprocess.run(command, input=TIME, stdout=output, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "closed before every row" in result.stderr


def test_what_every_row_lacks_is_said_once_and_many_faults_are_counted(backfill):
    result = backfill("2020-01-01 00:00:00\n" * 500)
    assert (result.returncode, result.stdout, result.stderr.count("has no offset")) == (64, "", 1)
    result = backfill("NULL\n" * 500)
    assert result.stdout == "" and "400 more failed" in result.stderr


def test_a_time_that_came_twice_is_the_first_and_is_counted(backfill):
    result = backfill("2020-10-25 02:30:00\n", "--zone", "Europe/Berlin")
    assert succeed(result) == backfill("2020-10-25T00:30:00Z").stdout and "taken as the first: 1" in result.stderr


def test_a_full_tick_spills_into_the_next_ones_that_have_room(backfill):
    offsets = [1] * 4000 + [0] * 9000 + [2, 1, 0, 9]
    result = backfill("".join(f"{MS + offset}\n" for offset in offsets))
    assert len(set(succeed(result).split())) == len(offsets)
    assert collections.Counter(times_of(result)) == {0: 4096, 1: 4096, 2: 4096, 3: 715, 9: 1}
    assert "tick was full, and whose IDs are dated up to 3ms later: 4,907" in result.stderr


def test_spilling_stops_at_the_present_and_at_the_end_of_the_layout(backfill):
    two_a_day = ["--layout", "time:20,node:10,sequence:1", "--tick", "1d", "--epoch", f"@{int(time.time()) - 100}"]
    result = backfill(f"@{int(time.time())}\n" * 3, *two_a_day)
    assert result.stderr.count("line ") == 1 and "line 3: every tick" in result.stderr
    result = backfill(f"{TIME}\n" * 5, "--layout", "time:1,node:10,sequence:1", "--epoch", TIME)
    assert result.stderr.count("line ") == 1 and "line 5: the layout ends" in result.stderr


def test_the_node_number_must_fit_a_layout_that_has_one(backfill):
    assert "from 0 to 1023" in backfill(TIME, node=1024).stderr
    assert "has no node number" in backfill(TIME, "--layout", "daily").stderr
    assert "could not check that node 1000 is unused" in backfill(TIME).stderr


def assert_refused(daemon, node, cause):
    for flags in (["--generator", "snowflake"], ["--layout", "twitter"]):
        result = daemon.cli("backfill", "--node", node, *flags, stdin=TIME)
        assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_a_number_that_the_daemon_uses_or_has_used_is_refused(host):
    daemon = host("node: 39").init().start()
    daemon.id()
    assert_refused(daemon, 39, "the one that the daemon uses")
    daemon.stop().start("--node", 40).id()
    assert_refused(daemon, 39, "has been used")
    spare = daemon.cli("backfill", "--node", 41, stdin=TIME)
    assert (times_of(spare), spare.stderr) == ([0], "")
    assert "give --generator" in daemon.cli("backfill", "--node", 41, "--epoch", TIME, stdin=TIME).stderr
    assert "give --node" in daemon.cli("backfill", stdin=TIME).stderr


def test_a_number_in_the_pool_or_in_the_stores_records_is_refused(host, server):
    store = server(Etcd).start()
    other, ours = (host(pool_config(store.settings(), pool)).init().start() for pool in ("from: 7", "from: 10, to: 20"))
    await_ids(other), await_ids(ours)
    assert_refused(ours, 20, "in the pool")
    assert_refused(ours, 7, "claimed by the host")
    assert [times_of(ours.cli("backfill", "--node", node, stdin=TIME)) for node in (9, 21)] == [[0], [0]]


def rows(keys, at=lambda key: MS + key % 400):
    return "key,at\n" + "".join(f"{key},{at(key)}\n" for key in keys)


@pytest.fixture(params=["state", "pool", "no daemon"])
def chunks(request, host, scratch):
    """Runs backfills with node 1000. Each meets a daemon that has just started, or another host of the pool."""
    home = scratch()
    if request.param == "pool":
        store = request.getfixturevalue("server")(Etcd).start()
        fleet = [host(pool_config(store.settings(), "to: 9")).init().start() for _ in range(2)]
    else:
        fleet = [host().init()]

    def run_chunk(stdin):
        fleet.reverse()
        daemon = fleet[0].start() if request.param == "state" else fleet[0]
        environment = daemon.client_environment(XDG_STATE_HOME=home)
        result = cli("backfill", "--node", 1000, "--column", "at", stdin=stdin, env=environment)
        if request.param == "state":
            daemon.kill()
        assert bool(list(home.iterdir())) == (request.param == "no daemon")
        return result

    return run_chunk


def assert_could_meet(result):
    assert result.returncode != 0 and result.stdout == "" and "an earlier backfill with node 1000" in result.stderr


def test_a_run_that_could_meet_an_earlier_one_is_refused(chunks):
    first = succeed(chunks(rows(range(1000))))
    assert_could_meet(chunks(rows(range(1000, 2000))))
    assert_could_meet(chunks(rows(range(999, -1, -1))))
    assert_could_meet(chunks(rows(range(400, 1400))))  # These have the very same times.
    assert succeed(chunks(rows(range(1000)))) == first
    whole = succeed(chunks(rows(range(2000))))
    assert whole.startswith(first)
    later = succeed(chunks(rows(range(2000, 3000), lambda key: MS + key)))
    assert assert_distinct(whole.split(), later.split()) == 3000


def test_a_run_with_a_bad_row_prints_no_id_and_can_be_mended(chunks):
    succeed(chunks(rows([0], lambda key: MS - 1)))
    failed = chunks(rows(range(1000), lambda key: "NULL" if key == 0 else MS + key % 400))
    assert (failed.returncode, failed.stdout) == (1, "") and "no ID was printed" in failed.stderr
    assert len(succeed(chunks(rows(range(1000)))).split()) == 1000
    assert_could_meet(chunks(rows(range(1000, 2000))))


def test_with_no_layout_given_it_is_that_of_the_daemons_snowflakes(host):
    daemon = host(f"node: 39\ngenerators: {{snowflake: {{type: snowflake, epoch: {MS - 5}}}}}").init().start()
    assert int(succeed(daemon.cli("backfill", "--node", 12, stdin=TIME))) == 5 << 22 | 12 << 12


def test_a_daemon_that_is_stopped_may_know_of_earlier_runs(daemon):
    result = daemon.stop().cli("backfill", "--node", 1000, stdin=TIME)
    assert (result.returncode, result.stdout) == (2, "")


def test_no_host_gets_a_number_that_is_set_aside(host, server):
    daemon = host().init().start()
    succeed(daemon.cli("backfill", "--node", 41, stdin=TIME))
    refused = daemon.stop().idmintd("--node", 41)
    assert refused.returncode == 78 and "set aside" in refused.stderr

    store = server(Etcd).start()
    succeed(host(pool_config(store.settings(), "to: 0")).init().start().cli("backfill", "--node", 1, stdin=TIME))
    assert node_of(await_ids(host(pool_config(store.settings(), "from: 1")).init().start())[0]) == 2


def test_text_forms_uuids_and_a_field_of_the_callers(host):
    daemon = host("""
        node: 39
        generators:
          short: {type: snowflake, text: base32}
          customer: {type: uuid7, text: typeid, prefix: cus}
          sharded: {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}""")
    daemon.init().start()

    def made(name, *flags, stdin=f"{TIME}\n{TIME}\n", node=5):
        ids = succeed(daemon.cli("backfill", "--node", node, "--generator", name, *flags, stdin=stdin)).split()
        lines = succeed(daemon.cli("decode", "--json", "--generator", name, *ids)).splitlines()
        decoded = [json.loads(line) for line in lines]
        assert [each["unix_ms"] for each in decoded] == [MS, MS] and ids[0] < ids[1]
        return decoded

    assert made("short")[0]["number"] == made("short", "--raw")[0]["id"]
    assert made("customer")[0]["id"].startswith("cus_") and uuid.UUID(made("customer", "--raw")[0]["id"]).version == 7
    assert [each["fields"]["@shard"] for each in made("sharded:21", node=6)] == [5, 5]
    rows = made("sharded", "--column", "at", "--key-column", "user", stdin=f"user,at\n21,{TIME}\n7,{TIME}\n", node=7)
    assert [(each["fields"]["@shard"], each["node"]) for each in rows] == [(5, 7), (7, 7)]
    assert "--key-column" in daemon.cli("backfill", "--node", 5, "--generator", "sharded", stdin=TIME).stderr
