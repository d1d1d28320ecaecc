"""Pauses and the procedures of troubleshooting.md, with clients waiting."""

import os
import re
import shutil
import time

from harness import BIN, DAY, assert_distinct, run, succeed, twitter_seconds, wait_for
from manual import recovery_steps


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
    follow(daemon, *recovery_steps("Pause and resume"))
    assert daemon.problems() == [] and all(finish(clients))


def test_the_procedure_for_moving_the_state(host, scratch):
    old, new, folder = host().init().start(), host().init().start(), scratch()
    before = old.ids("sequence", 5)
    on_old, on_new = recovery_steps("Moving the state")
    follow(old, on_old, folder)
    stopping, rest = on_new.split("\n", 1)
    follow(new, stopping)
    waiting = new.hammer("sequence", count=5)
    follow(new, rest, folder)
    assert before + list(waiting.ids()) == list(range(1, 11))
    assert new.problems() == [] and old.start().problems() == ["paused"]


def test_the_procedure_for_a_snapshot_that_was_taken_while_paused(daemon, scratch):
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
    follow(daemon, *recovery_steps("Restored state"))
    for old, client in zip(before, waiting):
        assert min(client.ids()) > max(old)
    succeed(daemon.cli("ready"))


def test_the_procedures_for_a_clone(daemon, host):
    taken = daemon.ids("sequence", 5)
    clone = host()
    shutil.copytree(daemon.state, clone.state)
    assert clone.start().problems() == ["state_copied"]
    follow(clone, *recovery_steps("A clone"))
    snowflakes, sequence = clone.hammer("snowflake", count=5), clone.hammer("sequence", count=5)
    follow(clone, *recovery_steps("Restored state"))
    assert {id >> 12 & 1023 for id in snowflakes.ids()} == {41}
    assert_distinct(taken, sequence.ids())


def test_the_procedure_for_lost_state(daemon):
    before = daemon.id()
    shutil.rmtree(daemon.kill().state)
    waiting = daemon.hammer("snowflake", count=5)
    follow(daemon, *recovery_steps("Lost state"))
    assert min(waiting.ids()) > before and daemon.id("sequence") == 52001


def test_a_serial_waits_for_a_raise_of_its_own_after_the_procedure_for_lost_state(host):
    serial = '{type: serial, format: "SO-{n:6}"}'
    daemon = host(f"generators: {{sequence: {{type: sequence}}, order_no: {serial}}}").init().start()
    last = daemon.lines("order_no", 40)[-1]
    shutil.rmtree(daemon.kill().state)
    assert "each local sequence and serial" in run(*daemon.command()).stderr
    follow(daemon, *recovery_steps("Lost state"))
    assert "idmint raise order_no" in daemon.findings()["counter_unknown"] + daemon.cli("next", "order_no").stderr
    follow(daemon, f"idmint raise order_no --above {last}")
    assert daemon.lines("order_no") == ["SO-000041"]


def test_the_procedure_for_a_clock_that_was_far_ahead(host):
    daemon = host(fake_clock=True).init().start()
    daemon.set_clock(3 * DAY)
    future = daemon.id()
    daemon.set_clock(0)
    daemon.stop().start()
    assert "clock_lead" in daemon.problems()
    lines = recovery_steps("Rewinding from a clock set far in the future")[0].splitlines(keepends=True)
    follow(daemon, "".join(lines[:3]))
    assert not daemon.process
    waiting = daemon.hammer(count=5)
    follow(daemon, "".join(lines[3:]))
    assert twitter_seconds(future) - twitter_seconds(max(waiting.ids())) > 2 * DAY
