"""Clock steps, crashes and restarts, against the real daemon."""

import itertools
import json
import random
import time
import uuid

import pytest

import wire
from harness import (
    DAY,
    HOUR,
    TWITTER_EPOCH,
    assert_distinct,
    cli,
    increasing,
    succeed,
    twitter_seconds,
    unix_seconds,
    wait_for,
)
from manual import doc_blocks

TIMED = ["snowflake", "daily", "uuid7"]


def ordered(daemon, name, count):
    return [uuid.UUID(line).int if name == "uuid7" else int(line) for line in daemon.lines(name, count)]


def test_ids_rise_while_the_clock_steps_back_and_returns(host):
    daemon = host(fake_clock=True).init().start()
    ids = daemon.ids(count=10000)
    for offset in (-0.005, 0, -HOUR, 0):
        daemon.set_clock(offset)
        ids += daemon.ids(count=10000)
    assert increasing(ids)


def test_refuse_names_the_rollback_and_ends_with_it(host):
    daemon = host("node: 39\nclock: {on_rollback: refuse}", fake_clock=True).init().start()
    before = daemon.id()
    daemon.set_clock(-HOUR)
    assert "the clock went back by 35" in daemon.refusal()
    assert "clock_rollback" in daemon.problems()
    daemon.set_clock(0)
    assert daemon.id() > before


@pytest.mark.parametrize("name", TIMED)
def test_ids_rise_after_a_kill_and_a_start_an_hour_earlier(host, name):
    daemon = host(fake_clock=True).init().start()
    ids = ordered(daemon, name, 5000)
    daemon.set_clock(2)
    ids += ordered(daemon, name, 5000)
    daemon.kill().set_clock(-HOUR)
    ids += ordered(daemon.start(), name, 5000)
    assert increasing(ids)
    assert daemon.problems() == ["clock_lead"]


def test_a_jump_of_two_years_is_neither_followed_nor_saved(host):
    daemon = host(fake_clock=True).init().start()
    daemon.set_clock(730 * DAY)
    assert twitter_seconds(daemon.id()) < time.time() + 1
    assert daemon.problems() == ["clock_jump"]
    assert "accept-clock" in daemon.cli("status").stdout
    daemon.set_clock(0)
    daemon.kill().start()
    assert twitter_seconds(daemon.id()) < time.time() + 4
    assert unix_seconds(daemon.status()["watermark"]) < time.time() + 4


def test_an_accepted_clock_is_followed(host):
    daemon = host(fake_clock=True).init().start()
    daemon.set_clock(730 * DAY)
    started = time.time()
    assert "accepted" in succeed(daemon.cli("accept-clock"))
    daemon.kill().start()
    assert twitter_seconds(daemon.id()) > started + 730 * DAY
    assert "clock_jump" not in daemon.problems()


def test_after_two_hours_stopped_the_first_id_is_of_now(host):
    daemon = host(fake_clock=True).init().start()
    daemon.id()
    daemon.stop().set_clock(2 * HOUR)
    started = time.time()
    assert started - 0.01 <= twitter_seconds(daemon.start().id()) - 2 * HOUR <= time.time()


def test_no_id_is_dated_before_its_request_was_sent(host):
    with host().init().start().connect() as connection:
        for _ in range(5):
            time.sleep(0.02)
            sent = time.time()
            assert twitter_seconds(wire.take(connection)[0]) >= sent - 0.001


def test_quick_restarts_pile_up_no_lead(host):
    daemon = host("node: 1\ngenerators: {g: {type: snowflake, layout: 'time:31,n:4,sequence:8', tick: 1s}}").init()
    for round in range(8):
        seconds = (daemon.start().id("g") >> 12) + 1288834974.657
        assert seconds < time.time() + 4.1
        daemon.kill() if round % 2 else daemon.stop()


def test_the_end_of_a_time_field_is_an_error(host):
    daemon = host(
        "node: 1\ngenerators: {g: {type: snowflake, layout: 'time:28,worker:22,sequence:13', tick: 1s, "
        "epoch: 1463673600000}}",
        fake_clock=True,
        env={"TZ": "UTC"},
    )
    daemon.freeze_clock("2024-11-20 13:24:15")
    assert 0 < daemon.init().start().id("g") < 2**63
    daemon.freeze_clock("2024-11-20 13:24:16")
    assert "exhausted" in daemon.refusal("g")


@pytest.mark.parametrize(
    "zone, local_time",
    [
        ("UTC", "2026-03-01 23:59:59"),
        ("Asia/Shanghai", "2026-03-02 07:59:59"),
        ("America/Los_Angeles", "2026-03-01 15:59:59"),
    ],
)
def test_the_time_zone_changes_nothing(host, zone, local_time):
    daemon = host(fake_clock=True, env={"TZ": zone})
    daemon.freeze_clock(local_time)
    daemon.init().start()
    for name in TIMED:
        decoded = cli(
            "decode", daemon.lines(name)[0], "--json", "--generator", name, env=daemon.client_environment(TZ=zone)
        )
        assert json.loads(succeed(decoded))["time"] == "2026-03-01T23:59:59.000Z"
    assert daemon.id("daily") % 2**32 == 2
    daemon.freeze_clock(f"{local_time[:11]}{(int(local_time[11:13]) + 1) % 24:02}:00:00".replace("01 00", "02 00"))
    after_midnight = daemon.id("daily")
    assert after_midnight % 2**32 == 1
    daemon.freeze_clock(local_time)
    assert daemon.id("daily") == after_midnight + 1


def test_uuid7_on_a_frozen_clock_rises_as_bytes_and_as_text(host):
    daemon = host(fake_clock=True)
    daemon.freeze_clock("2026-03-01 12:00:00")
    daemon.init().start()
    lines = daemon.lines("uuid7", 5000) + daemon.stop().start().lines("uuid7", 5000)
    uuids = [uuid.UUID(line) for line in lines]
    assert increasing(lines) and increasing([each.bytes for each in uuids])
    assert {(each.version, each.variant) for each in uuids} == {(7, uuid.RFC_4122)}
    assert len({each.int % 2**54 for each in uuids}) == len(uuids)


@pytest.mark.parametrize("total", [1_000_000, pytest.param(10_000_000, marks=pytest.mark.long)])
def test_many_threads_through_kills_and_clock_steps(host, total):
    daemon = host(fake_clock=True).init().start()
    hammers = [daemon.hammer(threads=4, count=total // 32, pause_us=25_000_000_000 // total) for _ in range(8)]
    dice = random.Random(1)
    for kills in itertools.count():
        time.sleep(dice.uniform(0.05, 0.4))
        if not any(hammer.running() for hammer in hammers):
            break
        daemon.set_clock(-10 * kills - dice.random())
        time.sleep(dice.uniform(0, 0.1))
        daemon.kill().set_clock(-10 * kills - 5)
        daemon.start()
    assert kills >= 5
    assert assert_distinct(*[hammer.ids() for hammer in hammers]) == total


@pytest.mark.parametrize("kills", [50, pytest.param(1000, marks=pytest.mark.long)])
def test_every_kind_through_kills_and_clock_steps(host, kills):
    daemon = host(fake_clock=True).init().start()
    kinds = TIMED + ["sequence"]
    hammers = {name: daemon.hammer(name, threads=2, pause_us=20_000) for name in kinds}
    ids = {name: [] for name in kinds}
    dice = random.Random(2)
    for _ in range(kills):
        with daemon.connect() as connection:
            for name in kinds:
                ids[name] += wire.take(connection, name, dice.randint(1, 100))
                daemon.set_clock(dice.uniform(-HOUR, HOUR))
            connection.sendall(wire.next_frame("sequence", 10_000) + wire.next_frame("snowflake"))
            time.sleep(dice.uniform(0, 0.002))  # so that the kill can land inside a save
            daemon.kill().start()
    for name in kinds:
        assert increasing(ids[name])
        assert_distinct(ids[name], hammers[name].ids(stop=True))


def test_after_idling_a_request_waits_for_a_slow_save(host):
    daemon = host(fake_clock=True).init().start()
    daemon.id()
    daemon.delay_writes(150)
    daemon.set_clock(20 * HOUR)
    began = time.time()
    assert twitter_seconds(daemon.id()) >= began + 20 * HOUR - 1


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_refused_jump_is_still_refused_after_a_restart(host, ending):
    daemon = host(fake_clock=True).init().start()
    daemon.set_clock(300 * DAY)
    assert daemon.problems() == ["clock_jump"]
    daemon.id("sequence")  # Its save comes after the refusal's.
    getattr(daemon, ending)().start()
    assert daemon.problems() == ["clock_jump"] and twitter_seconds(daemon.id()) < time.time() + HOUR


@pytest.mark.parametrize("policy, killed", [("continue", True), ("refuse", False), ("refuse", True)])
def test_a_step_that_dated_no_id_does_no_harm_and_is_logged(host, policy, killed):
    daemon = host(f"node: 39\nclock: {{on_rollback: {policy}}}", fake_clock=True).init().start()
    daemon.id()
    daemon.set_clock(6 * DAY)
    daemon.id("sequence")  # This makes a save while the clock is wrong.
    daemon.set_clock(0)
    assert daemon.problems() == []
    assert "went forward by 6.0 days" in daemon.log() and "went back by 6.0 days" in daemon.log()
    if killed:
        daemon.kill().start()
    assert twitter_seconds(daemon.id()) < time.time() + HOUR and daemon.problems() == []


def test_the_return_to_ok_is_logged_though_nobody_asks(host):
    daemon = host(fake_clock=True).init().start()
    daemon.id()
    daemon.set_clock(-HOUR)
    daemon.id()
    assert daemon.problems() == ["clock_lead"]
    daemon.set_clock(0)
    wait_for(lambda: "status is ok again" in daemon.log(), "the log line")


def test_a_boot_in_1970_shows_the_clock_and_says_to_start_ntp(host):
    daemon = host(fake_clock=True).init().start()
    before = daemon.id()
    daemon.kill().set_clock(HOUR - time.time())
    assert daemon.start().id() > before
    assert "\nclock      1970-01-01T" in daemon.cli("status").stdout and daemon.status()["clock"].startswith("1970")
    assert all(words in daemon.findings()["clock_lead"] for words in ("the clock reads 1970", "start NTP"))


def test_the_setting_for_a_host_with_no_clock_chip_follows_ntp(host):
    (setting,) = doc_blocks("operating.md", "Hosts without a clock chip", "yaml")
    for config, problems in (("", ["clock_jump"]), (setting, [])):
        daemon = host("node: 39\n" + config, fake_clock=True).init().start()
        daemon.set_clock(14 * DAY)
        assert daemon.problems() == problems
        assert not problems or "clock chip" in daemon.findings()["clock_jump"]


def test_a_floor_that_a_wrong_clock_let_in_does_not_stop_the_next_start(host):
    daemon = host(fake_clock=True).init().start().stop()
    floor = int((time.time() + 30 * DAY) * 1000 - TWITTER_EPOCH) << 22
    daemon.configure(f"node: 39\ngenerators: {{snowflake: {{type: snowflake, start_after: {floor}}}}}")
    assert daemon.idmintd("--check").returncode == 78
    daemon.set_clock(30 * DAY)
    daemon.start().kill().set_clock(0)
    assert daemon.start().id() > floor
