"""The way back from a far-future time that was saved."""

import time

import pytest

from harness import DAY, HOUR, assert_distinct, succeed, twitter_seconds

YEAR = 365 * DAY


def state_files(daemon):
    return {path.name: path.read_bytes() for path in daemon.state.iterdir()}


def take_some(daemon):
    return {name: daemon.ids(name, 500) for name in ("snowflake", "daily", "sequence")}


@pytest.fixture
def misled(host):
    """Stopped, with a good clock again, after node 39 issued IDs both now and in ten years."""
    daemon = host(fake_clock=True).init().start()
    daemon.issued = [take_some(daemon)]
    daemon.set_clock(10 * YEAR)
    succeed(daemon.cli("accept-clock"))
    daemon.issued.append(take_some(daemon))
    daemon.stop().set_clock(0)
    return daemon


def test_a_rewind_says_what_it_will_do_and_then_does_it(misled):
    assert "clock_lead" in misled.start().problems()
    misled.stop().configure("node: 40")

    before = state_files(misled)
    plan = succeed(misled.idmintd("--rewind"))
    assert "node 40" in plan and ": 39" in plan and "--yes" in plan
    assert state_files(misled) == before

    assert succeed(misled.idmintd("--rewind", "--yes")).startswith("A rewind will:")
    after = take_some(misled.start())
    assert abs(twitter_seconds(after["snowflake"][0]) - time.time()) < DAY
    assert after["sequence"][0] == 1001
    assert misled.problems() == []
    for name, ids in after.items():
        assert_distinct(ids, *(issued[name] for issued in misled.issued))


@pytest.mark.parametrize("config", ["node: 39", "{}"])
def test_a_rewind_needs_a_number_that_was_never_used(misled, config):
    misled.configure(config)
    before = state_files(misled)
    result = misled.idmintd("--rewind", "--yes")
    assert result.returncode == 78 and "never used (it used: 39)" in result.stderr
    assert state_files(misled) == before


def test_the_old_number_stays_retired(misled):
    succeed(misled.idmintd("--rewind", "--yes", "--node", "40"))
    result = misled.idmintd("--check")
    assert result.returncode == 78 and "39" in result.stderr


def test_no_rewind_under_a_running_daemon(misled):
    result = misled.start().idmintd("--rewind", "--yes", "--node", "40")
    assert result.returncode == 78 and "stop that one first" in result.stderr


def test_no_rewind_without_need(host):
    result = host().init().idmintd("--rewind", "--yes", "--node", "40")
    assert result.returncode == 78 and "nothing to rewind" in result.stderr


def test_a_mistyped_not_before_gets_a_warning_and_no_rewind(host):
    daemon = host()
    assert "years ahead of the clock" in succeed(daemon.idmintd("--init", "--not-before", "2079-01-01T00:00:00Z"))
    result = daemon.idmintd("--rewind", "--yes", "--node", "40")
    assert result.returncode == 78 and "replaces a lost one" in result.stderr


def test_a_rewind_names_a_floor_and_keeps_it_unless_told(host):
    daemon = host("generators: {daily: {type: daily}}").init().start()
    floor = daemon.id("daily") + (8 * HOUR << 32)
    succeed(daemon.cli("raise", "daily", "--above", floor, "--yes"))
    assert "--rewind" in daemon.findings()["clock_lead"]
    plan = succeed(daemon.stop().idmintd("--rewind", "--yes"))
    assert f'keep the floor of "daily", {floor}' in plan and "--drop-floor daily" in plan
    assert daemon.start().id("daily") > floor

    assert "drop the floor" in succeed(daemon.stop().idmintd("--rewind", "--drop-floor", "daily", "--yes"))
    assert daemon.start().id("daily") < floor and daemon.problems() == []


@pytest.mark.parametrize("config", ["node: 39\ngenerators: {daily: {type: daily}}", "{}"])
def test_a_host_that_makes_no_snowflakes_needs_no_new_number(host, config):
    daemon = host(config, fake_clock=True).init().start()
    daemon.set_clock(DAY)
    future = daemon.id("daily")
    daemon.stop().set_clock(0)
    assert "node" not in succeed(daemon.idmintd("--rewind", "--yes"))
    assert daemon.start().id("daily") < future


def test_a_rewind_is_not_spoilt_by_a_sequence_that_passed_32_bits(host):
    daemon = host("generators: {g: {type: sequence, start_after: 5000000000}}", fake_clock=True).init().start()
    daemon.id("g")
    daemon.stop().configure("generators: {g: {type: daily}, other: {type: daily}}")
    daemon.start().set_clock(DAY)
    future = daemon.id("g")
    daemon.stop().set_clock(0)
    succeed(daemon.idmintd("--rewind", "--yes"))
    assert daemon.start().id("g") % 2**32 == daemon.id("other") % 2**32 == 1
    daemon.set_clock(DAY)
    assert daemon.id("g") % 2**32 > future % 2**32
