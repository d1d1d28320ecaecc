"""`idmint pause`, `resume` and `raise`."""

import re

import pytest

import wire
from fleet import counters_config, raise_above
from harness import succeed
from manual import doc_blocks
from terminal import on_terminal

A_SNOWFLAKE = 1098230906194546688


def test_a_pause_lasts_through_a_kill_and_a_waiting_request_is_served_at_the_resume(daemon):
    assert daemon.id("sequence") == 1
    assert "`idmint resume sequence`" in succeed(daemon.cli("pause", "sequence"))
    assert 'pause "sequence" by uid' in daemon.log()  # The kill would lose a line that is not yet written.
    daemon.kill().start()
    assert daemon.problems() == ["paused"] and 'an admin has paused "sequence"' in daemon.log()
    assert "paused" in daemon.cli("ready").stderr and daemon.cli("ready", "snowflake").returncode == 0

    with daemon.connect() as waiting, daemon.connect() as impatient:
        waiting.sendall(wire.next_frame("sequence", timeout_ms=60000))
        refused = wire.ask(impatient, wire.next_frame("sequence:key", timeout_ms=50))
        assert (refused.code, refused.flags) == (wire.UNAVAILABLE, 1) and b"paused" in refused.body
        succeed(daemon.cli("resume"))
        assert wire.as_run(wire.read_reply(waiting)).first > 1
    assert daemon.problems() == []


def test_a_mistake_pauses_nothing(daemon):
    assert daemon.cli("pause", "").returncode == 64
    assert "did you mean" in daemon.cli("pause", "sequenze").stderr
    with daemon.connect() as connection:
        for body in (b"", b"{", b'{"name": 5}', b'{"name": ""}'):
            assert wire.ask(connection, wire.frame(wire.PAUSE, body)).code == wire.INVALID
    assert daemon.problems() == []


def test_ephemeral_state_says_that_it_forgets_a_pause(host):
    daemon = host("state: ephemeral\ngenerators: {uuid7: {type: uuid7}}").start()
    assert "a restart ends the pause" in succeed(daemon.cli("pause"))
    assert daemon.problems() == ["paused"]


def test_raise_asks_only_on_a_terminal_and_only_about_a_likely_mistake(daemon):
    daemon.ids("sequence", 3)
    command, *printed = doc_blocks("troubleshooting.md", "Raise", "console")[0].splitlines()
    assert succeed(daemon.cli(*command.split()[2:])).splitlines() == printed

    for name, above, words in (("sequence", A_SNOWFLAKE, "would skip"), ("sequence:kye", 5, "no counter yet")):
        for typed in ("n\n", "\n", "\x04"):
            status, shown = on_terminal(daemon, typed, "raise", name, "--above", above)
            assert status == 1 and words in shown and "[y/N]" in shown
    assert (daemon.id("sequence"), daemon.id("sequence:kye")) == (4, 1)

    status, shown = on_terminal(daemon, "n\n", "raise", "sequence", "--above", 52000)
    assert status == 0 and "[y/N]" not in shown and "was at 4, and is now at 52000" in shown
    assert on_terminal(daemon, "Y\n", "raise", "sequence:a", "--above", 10)[0] == 0
    assert on_terminal(daemon, "n\n", "raise", "sequence:b", "--above", 20, "--yes")[0] == 0
    succeed(daemon.cli("raise", "sequence:c", "--above", 30, stdin="n\n"))
    assert [daemon.id(f"sequence:{key}") for key in "abc"] == [11, 21, 31]


@pytest.mark.parametrize("name", ["sequence", "snowflake"])
def test_with_no_terminal_a_huge_raise_needs_yes(daemon, name):
    above = daemon.id() + (3_600_000 << 22)  # an hour ahead
    refused = daemon.cli("raise", name, "--above", above, stdin="y\n")
    assert refused.returncode == 1 and "nothing was raised" in refused.stderr and "add --yes" in refused.stderr
    assert daemon.id(name) < above
    succeed(daemon.cli("raise", name, "--above", above, "--yes"))
    assert daemon.id(name) > above


def test_a_dry_run_reads_a_stored_counter_and_makes_none(host, store):
    daemon = host(counters_config(store.settings(), "segment: 1")).init().start()

    def dry_run(name, above):
        return succeed(daemon.cli("raise", name, "--above", above, "--dry-run", "--timeout", "60s"))

    assert "is missing, and would be at 10\nnothing was raised" in dry_run("users", 10)
    assert store.highest("users") is None
    raise_above(daemon, "users", 10)
    assert re.search("is at 10, and would be at 1098.*\nwarning: this would skip", dry_run("users", A_SNOWFLAKE))
    assert "no counter yet" in dry_run("users:kye", 5)
    assert (store.highest("users"), store.highest("kye")) == (10, None)
