"""idmint range, with times as people write them."""

import json
import sqlite3
import time

import pytest

from harness import DAY, HOUR, TWITTER_EPOCH, cli, succeed, twitter_seconds, unix_seconds

TEN = "2026-12-01T10:00:00Z"


def span(*flags):
    """The bounds, in Unix seconds."""
    return [twitter_seconds(int(line)) for line in succeed(cli("range", *flags)).split()]


def start(text, *flags):
    return span("--from", text, "--to", "2070-01-01T00:00:00Z", *flags)[0]


@pytest.mark.parametrize("name", ["snowflake", "daily", "uuid7"])
def test_a_range_holds_the_ids_of_its_span_and_no_others(daemon, name):
    (id,) = daemon.lines(name)
    made = json.loads(succeed(daemon.cli("decode", id, "--json", "--generator", name)))["unix_ms"]
    value = str if name == "uuid7" else int

    def within(start, end):
        low, high = succeed(daemon.cli("range", "--from", start, "--to", end, "--generator", name)).split()
        return value(low) <= value(id) < value(high)

    assert within(made, made + 1)
    assert not within(made - 5000, made) and not within(made + 1000, made + 5000)


def test_range_gives_exact_bounds_as_strings():
    bounds = json.loads(
        succeed(
            cli(
                "range",
                "--from",
                "2015-01-01T00:00:01Z",
                "--to",
                "2015-01-01T08:00:02+08:00",
                "--layout",
                "discord",
                "--json",
            )
        )
    )
    assert (bounds["from"], bounds["to"]) == (str(1000 << 22), str(2000 << 22))
    low, high = succeed(
        cli("range", "--from", "2200-01-01T00:00:00Z", "--to", "2600-01-01T00:00:00Z", "--layout", "uuid7")
    ).split()
    assert low < high
    assert "swap" in cli("range", "--from", "1700000000001", "--to", "1700000000000").stderr


@pytest.mark.parametrize(
    "text, meant",
    [
        ("2026-12-01 10:00:00.123456+00", "2026-12-01T10:00:00.123Z"),
        ("2026-12-01 18:00:00+0800", TEN),
        ("2026-12-01 06:30:00 -03:30", TEN),
        ("2026-12-01 10:00:00 UTC", TEN),
        ("2026-12-01 18:00 GMT+8", TEN),
        ("2026-12-01 18:00:00 +0800 CST", TEN),
        ("2026-12-01T18:00+08:00[Asia/Shanghai]", TEN),
        ("2026-12-01 18:00:00 Asia/Shanghai", TEN),
        ("2026-12-01 10:00:00,5Z", "2026-12-01T10:00:00.500Z"),
        ("20261201T100000Z", TEN),
        ("Tue, 01 Dec 2026 10:00:00 GMT", TEN),
        ("Dec 1, 2026, 12:00 AM UTC", "2026-12-01T00:00:00Z"),
        ("1 December 2026 10:00 pm +12", TEN),
        ("@1796083200", "2026-12-01T00:00:00Z"),
        ("1796083200.25", "2026-12-01T00:00:00.250Z"),
        ("1796083200000", "2026-12-01T00:00:00Z"),
    ],
)
def test_a_time_that_is_one_instant_needs_no_zone_and_ignores_one(text, meant):
    assert start(text) == start(text, "--zone", "America/Lima") == unix_seconds(meant)


@pytest.mark.parametrize(
    "text, hour",
    [("2026-12-01", 0), ("2026/12/01", 0), ("20261201", 0), ("2026年12月1日", 0), ("01.12.2026 10:00", 10)]
    + [("2026-12-01 10:00", 10), ("20261201100000", 10), ("202612011000", 10)],
)
def test_a_local_time_needs_a_zone(text, hour):
    assert start(text, "--zone", "Asia/Shanghai") == unix_seconds(f"2026-12-01T{hour:02}:00:00+08:00")
    result = cli("range", "--from", text)
    assert result.returncode == 64 and "--zone" in result.stderr


@pytest.mark.parametrize("text, ago", [("now", 0), ("1h ago", HOUR), ("2 days ago", 2 * DAY), ("90 min ago", 5400)])
def test_a_span_ends_now_unless_told(text, ago):
    before = time.time()
    low, high = span("--from", text)
    assert round(high - low, 3) == ago and before - 0.001 <= high <= time.time()


@pytest.mark.parametrize(
    "text, cause",
    [
        ("01/02/2026", "put the year first"),
        ("2026-02-30", "not in the calendar"),
        ("2026-12-01 25:00", "not a time"),
        ("2026-12-01-10:00", "not a time"),
        ("2026-12-01 10:00 CST", "not the time of Europe/Berlin"),
        ("2026120110", "or Unix seconds"),
        ("46357.5", "spreadsheet"),
        ("2026-03-29 02:30", "jumped over"),
        ("2026-10-25 02:30", "2026-10-25T00:30:00.000Z or 2026-10-25T01:30:00.000Z"),
        ("2999-01-01", "give --to"),
    ],
)
def test_a_time_in_doubt_is_refused_with_the_cause(text, cause):
    result = cli("range", "--from", text, "--zone", "Europe/Berlin")
    assert result.returncode == 64 and cause in result.stderr


@pytest.mark.parametrize(
    "day, zone, first, hours",
    [
        ("2026-12-01", "+08:00", "2026-11-30T16:00:00Z", 24),
        ("2026-03-29", "Europe/Berlin", "2026-03-28T23:00:00Z", 23),
        ("2026-10-25", "Europe/Berlin", "2026-10-24T22:00:00Z", 25),
        ("2018-11-04", "America/Sao_Paulo", "2018-11-04T03:00:00Z", 23),  # It had no midnight.
    ],
)
def test_a_day_is_as_long_as_it_was(day, zone, first, hours):
    assert span("--day", day, "--zone", zone) == [unix_seconds(first), unix_seconds(first) + hours * HOUR]
    assert "--zone" in cli("range", "--day", day).stderr


def test_the_order_of_day_and_month_can_be_given():
    assert span("--day", "03/04/2023", "--date-order", "dmy", "--zone", "UTC")[0] == unix_seconds(
        "2023-04-03T00:00:00Z"
    )
    assert "give dmy" in cli("range", "--from", "now", "--date-order", "ymd").stderr


def test_the_bounds_of_ulids_hold_all_of_a_millisecond():
    flags = ["--layout", "ulid", "--from", "2021-09-08T12:52:02.953Z", "--to", "2021-09-08T12:52:02.954Z"]
    assert succeed(cli("range", *flags)).split() == ["01FF2QE789" + "0" * 16, "01FF2QE78A" + "0" * 16]
    assert succeed(cli("range", *flags, "--raw")).startswith("017bc577-1d09-0000-0000-000000000000\n")


def test_yesterday_ends_at_the_last_midnight():
    before = time.time()
    low, high = span("--day", "yesterday", "--zone", "+08:00")
    assert high - low == DAY and (high + 8 * HOUR) % DAY == 0 and before - DAY < high <= time.time()


def test_sql_selects_the_span_with_numbers_that_fit_a_bigint():
    first = round(unix_seconds(TEN) * 1000 - TWITTER_EPOCH) << 22
    database = sqlite3.connect(":memory:")
    database.execute('CREATE TABLE t ("Order Id" BIGINT)')
    database.executemany("INSERT INTO t VALUES (?)", [(first - 1,), (first,), (2**63 - 1,)])

    def selected(start, end):
        sql = succeed(cli("range", "--from", start, "--to", end, "--sql", 't."Order Id"'))
        assert max(int(word) for word in sql.split() if word.isdigit()) < 2**63
        return [id for (id,) in database.execute(f"SELECT * FROM t WHERE {sql}")]

    assert selected(TEN, "2027-01-01T00:00:00Z") == [first]
    assert selected(TEN, "2999-01-01T00:00:00Z") == [first, 2**63 - 1]
    assert selected("2998-01-01T00:00:00Z", "2999-01-01T00:00:00Z") == []


@pytest.mark.parametrize("column", ["", "id; DROP TABLE t", "1", "id--", '"a" OR "b"', '"a\\"', "a.", "id\x9b", "a b"])
def test_sql_takes_only_a_name(column):
    result = cli("range", "--from", "1h ago", "--sql", column)
    assert (result.returncode, result.stdout) == (64, "") and "not a column's name" in result.stderr


@pytest.mark.parametrize(
    "settings", ["snowflake, text: base32", "uuid7, text: typeid, prefix: cus", "uuid7, text: ulid"]
)
def test_a_generator_with_a_text_form_gets_bounds_in_that_form(host, settings):
    daemon = host(f"node: 1\ngenerators: {{g: {{type: {settings}}}}}").init().start()
    flags = ["--generator", "g", "--from", "1h ago", "--to", f"@{int(time.time()) + HOUR}"]
    for raw in ([], ["--raw"]):
        id = succeed(daemon.cli("next", "g", *raw)).strip()
        low, high = succeed(daemon.cli("range", *flags, *raw)).split()
        assert low < id < high and len(low) == len(id)
    assert succeed(daemon.cli("range", *flags, "--sql", "id")).count("'") == 4


def test_a_layout_that_does_not_sort_by_time_has_no_range():
    assert "don't sort by time" in cli("range", "--from", "1h ago", "--layout", "seata").stderr
