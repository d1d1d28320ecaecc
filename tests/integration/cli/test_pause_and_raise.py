"""`idmint pause`, `resume` and `raise`, and the drills of docs/recovery.md with clients waiting."""

import os
import re
import shutil
import time

import pytest

import wire
from fleet import counters_config, raise_above
from harness import BIN, DAY, assert_distinct, doc_blocks, filled_in, run, succeed, twitter_seconds, wait_for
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
    command, *printed = doc_blocks("recovery.md", "Raise", "console")[0].splitlines()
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


def follow(daemon, block, archive_folder=""):
    """Runs a block of the manual. The harness stands in for systemd; test_service_recovery.py has the real one."""
    paths = {"/etc/idmint/idmint.yaml": daemon.config, "/var/lib/idmint": daemon.state, "/root": archive_folder}
    for line in block.splitlines():
        if line.startswith("systemctl "):
            verb = line.split()[1]
            if verb in ("stop", "restart") and daemon.process:
                daemon.stop()
            if verb in ("start", "restart"):
                daemon.start()
            continue
        line = re.sub("|".join(paths), lambda found: str(paths[found[0]]), line)
        line = re.sub("^idmintd", " ".join(daemon.command()), line)
        env = daemon.client_environment(PATH=f"{BIN}:{os.environ['PATH']}")
        succeed(run("bash", "-ec", line, env=env))


def drill(heading):
    return [filled_in(block, NODE_NUMBER=41) for block in doc_blocks("recovery.md", heading, "sh")]


def busy_clients(daemon, *names):
    """They fail on any error. Each has had IDs by the time that this returns."""

    def issued():
        return [generator["issued"] for generator in daemon.status()["generators"] if generator["name"] in names]

    before = issued()
    clients = [daemon.hammer(name, pause_us=50_000) for name in names]
    wait_for(lambda: all(now > then for now, then in zip(issued(), before)), "the clients")
    return clients


def finish(clients):
    return [client.ids(stop=True) for client in clients]


def test_a_client_that_has_borrowed_the_cursor_makes_no_id_during_a_pause(daemon):
    (client,) = busy_clients(daemon, "snowflake")
    succeed(daemon.cli("pause", "snowflake"))
    paused_at = time.time()
    time.sleep(0.3)
    resumed_at = time.time()
    succeed(daemon.cli("resume", "snowflake"))
    assert [id for id in client.ids(stop=True) if paused_at + 0.05 < twitter_seconds(id) < resumed_at - 0.05] == []


def test_the_example_of_pausing(daemon):
    clients = busy_clients(daemon, "sequence", "uuid7")
    follow(daemon, *drill("Pause and resume"))
    assert daemon.problems() == [] and all(finish(clients))


def test_the_drill_for_moving_the_state(host, scratch):
    old, new, folder = host().init().start(), host().init().start(), scratch()
    before = old.ids("sequence", 5)
    on_old, on_new = drill("Moving the state")
    follow(old, on_old, folder)
    stopping, rest = on_new.split("\n", 1)
    follow(new, stopping)
    waiting = new.hammer("sequence", count=5)
    follow(new, rest, folder)
    assert before + list(waiting.ids()) == list(range(1, 11))
    assert new.problems() == [] and old.start().problems() == ["paused"]


def test_the_drill_for_a_snapshot_that_was_taken_while_paused(daemon, scratch):
    snapshot = scratch()
    succeed(daemon.cli("pause"))
    shutil.copytree(daemon.state, snapshot, dirs_exist_ok=True)
    succeed(daemon.cli("resume"))
    names = ("sequence", "snowflake", "daily")
    before = [daemon.ids(name, 500) for name in names]
    daemon.kill()
    for file in snapshot.glob("state.[ab]"):
        (daemon.state / file.name).write_bytes(file.read_bytes())
    for stamp in daemon.state.glob("state.saved-*"):  # A rollback beneath the file system leaves no trace.
        stamp.unlink()

    waiting = [daemon.hammer(name, count=500) for name in names]
    assert daemon.start().problems() == ["paused"]
    follow(daemon, *drill("Restored state"))
    for old, client in zip(before, waiting):
        assert min(client.ids()) > max(old)
    succeed(daemon.cli("ready"))


def test_the_drills_for_a_clone(daemon, host):
    taken = daemon.ids("sequence", 5)
    clone = host()
    shutil.copytree(daemon.state, clone.state)
    assert clone.start().problems() == ["state_copied"]
    follow(clone, *drill("A clone"))
    snowflakes, sequence = clone.hammer("snowflake", count=5), clone.hammer("sequence", count=5)
    follow(clone, *drill("Restored state"))
    assert {id >> 12 & 1023 for id in snowflakes.ids()} == {41}
    assert_distinct(taken, sequence.ids())


def test_the_drill_for_lost_state(daemon):
    before = daemon.id()
    shutil.rmtree(daemon.kill().state)
    waiting = daemon.hammer("snowflake", count=5)
    follow(daemon, *drill("Backup, restore and lost state"))
    assert min(waiting.ids()) > before and daemon.id("sequence") == 52001


def test_the_drill_for_a_clock_that_was_far_ahead(host):
    daemon = host(fake_clock=True).init().start()
    daemon.set_clock(3 * DAY)
    future = daemon.id()
    daemon.set_clock(0)
    daemon.stop().start()
    assert "clock_lead" in daemon.problems()
    lines = drill("Recovering from a clock set far in the future")[0].splitlines(keepends=True)
    follow(daemon, "".join(lines[:3]))
    assert not daemon.process
    waiting = daemon.hammer(count=5)
    follow(daemon, "".join(lines[3:]))
    assert twitter_seconds(future) - twitter_seconds(max(waiting.ids())) > 2 * DAY
