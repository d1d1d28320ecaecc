"""Which layout `decode` and `range` work in when no flag names one."""

import json

import pytest

from harness import succeed

OWN = "{type: snowflake, epoch: 2015-01-01T00:00:00Z, text: base32}"
TWEET = 1098230906194546688


@pytest.mark.parametrize(
    "generators, name, is_a_guess",
    [
        (f"snowflake: {OWN}, day: {{type: daily, scope: host}}", "snowflake", False),
        (f"orders: {OWN}, users: {OWN}", "users", False),
        (f"a: {{type: snowflake}}, snowflake: {OWN}", "snowflake", True),
    ],
    ids=["snowflake", "all agree", "they differ"],
)
def test_it_is_that_of_the_daemons_snowflakes(host, generators, name, is_a_guess):
    daemon = host(f"node: 39\ngenerators: {{{generators}}}").init().start()
    id = int(succeed(daemon.cli("next", name, "--raw")))
    decoded, bounds = (
        daemon.cli("decode", "--json", id),
        daemon.cli("range", "--from", "1h ago", "--to", "2080-01-01T00:00:00Z"),
    )
    assert succeed(decoded) == succeed(daemon.cli("decode", "--json", "--generator", name, id))
    low, high = map(int, succeed(bounds).split())
    assert low <= id < high and (id - low) >> 22 < 2 * 3_600_000
    for result in (decoded, bounds):
        assert 'assuming the layout of "snowflake"' in result.stderr if is_a_guess else result.stderr == ""
    assert json.loads(succeed(daemon.cli("decode", "--json", "--layout", "twitter", TWEET)))["time"].startswith("2019")


@pytest.mark.parametrize("is_running, cause", [(False, "no daemon answers"), (True, "has no snowflake")])
def test_otherwise_one_note_names_the_layout_that_is_assumed(host, is_running, cause):
    daemon = host("generators: {uuid7: {type: uuid7}}")
    if is_running:
        daemon.init().start()
    decoded = daemon.cli("decode", TWEET, TWEET)
    assert succeed(decoded).count("2019-02-20") == 2
    for result in (decoded, daemon.cli("range", "--from", "1h ago", "--sql", "id")):
        (note,) = result.stderr.splitlines()
        assert result.returncode == 0 and "assuming the layout twitter" in note and cause in note

    for arguments in (["017f22e2-79b0-7cc3-98c4-dc0c0c07398f"], [TWEET, "--layout", "twitter"]):
        assert daemon.cli("decode", *arguments).stderr == ""
