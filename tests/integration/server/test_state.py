"""The state on a real disk: making it, locking it, losing it, and changing the config over it."""

import re
import resource
import struct
import zlib

import pytest

from harness import increasing, succeed, twitter_seconds, unix_seconds, wait_for

DAMAGE = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-1]),
}


def files_of(daemon):
    return {file.name: file.read_bytes() for file in daemon.state.iterdir() if not file.name.startswith("state.saved-")}


def refused(result):
    assert result.returncode == 78, result
    return result.stderr


def test_missing_state_is_not_a_fresh_start(host):
    daemon = host()
    assert "idmintd --init" in refused(daemon.idmintd())
    assert not daemon.state.exists() and not daemon.socket.exists()


def test_init_makes_two_checksummed_copies_and_leaves_existing_state_alone(host):
    daemon = host().init().start()
    assert daemon.id("sequence") == 1
    assert "left alone" in succeed(daemon.idmintd("--init"))
    before = files_of(daemon.stop())
    assert sorted(before) == ["state.a", "state.b"] and before["state.a"] == before["state.b"]
    assert before["state.a"][:16] == b"IDMINTST" + struct.pack("<II", zlib.crc32(before["state.a"][12:]), 2)
    daemon.init()
    assert "not applied" in refused(daemon.idmintd("--init", "--not-before", "2099-01-01T00:00:00Z"))
    assert files_of(daemon) == before


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_lost_copy_is_repaired(daemon, damage):
    ids = daemon.ids("sequence", 100)
    for copy in ("state.a", "state.b"):
        DAMAGE[damage](daemon.kill().state / copy)
        ids += daemon.start().ids("sequence", 100)
        assert f"{copy} is" in daemon.log()
    assert increasing(ids)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_copy_lost_under_the_running_daemon_is_repaired(daemon, damage):
    DAMAGE[damage](daemon.state / "state.a")
    before = daemon.ids("sequence", 100) + daemon.ids("sequence", 1000)
    (daemon.kill().state / "state.b").unlink()
    assert daemon.start().id("sequence") > before[-1]


@pytest.mark.parametrize("damage", DAMAGE)
def test_two_lost_copies_are_refused_and_the_message_leads_to_recovery(daemon, damage):
    before = {name: daemon.ids(name, 50)[-1] for name in ("snowflake", "daily", "sequence")}
    daemon.kill()
    for copy in ("state.a", "state.b"):
        DAMAGE[damage](daemon.state / copy)
    message = refused(daemon.idmintd())
    assert "--init --not-before" in message
    if damage != "missing":
        refused(daemon.idmintd("--init"))
        refused(daemon.idmintd("--check"))

    suggested = re.search(r"\d{4}-\S+Z", message)[0]
    daemon.init("--not-before", suggested).start()
    assert twitter_seconds(daemon.id()) >= unix_seconds(suggested)
    assert "idmint raise sequence --above" in daemon.refusal("sequence")
    succeed(daemon.cli("raise", "sequence", "--above", before["sequence"]))
    assert all(daemon.id(name) > highest for name, highest in before.items())
    assert (daemon.state / "state.a.damaged").exists() == (damage != "missing")


def test_a_second_daemon_on_the_same_state_or_socket_leaves_the_first_untouched(daemon, host):
    same_state = host()
    same_state.state = daemon.state
    assert "locked by another idmintd" in refused(same_state.idmintd())

    same_socket = host().init()
    same_socket.socket = daemon.socket
    assert "already listening" in refused(same_socket.idmintd())
    daemon.socket.with_suffix(".lock").unlink()
    assert "already listening" in refused(same_socket.idmintd())
    assert daemon.status()["pid"] == daemon.process.pid


def test_a_later_epoch_is_refused_by_check_and_by_a_start(host):
    daemon = host("node: 1\ngenerators: {g: {type: snowflake, epoch: 2020-01-01T00:00:00Z}}").init().start()
    assert "fits the state" in succeed(daemon.idmintd("--check"))
    daemon.id("g")
    before = files_of(daemon.stop())
    daemon.configure("node: 1\ngenerators: {g: {type: snowflake, epoch: 2020-01-02T00:00:00Z}}")
    for flags in (["--check"], []):
        assert re.search("epoch: 2020-01-01T.* -> 2020-01-02T", refused(daemon.idmintd(*flags)))
    assert files_of(daemon) == before


def test_check_needs_no_state_and_makes_none(host):
    daemon = host("")
    assert "No node number is set" in succeed(daemon.idmintd("--check"))
    assert not daemon.state.exists()
    daemon.configure("node: 1\nsockt: /a")
    assert f'{daemon.config}:2: unknown key "sockt"' in refused(daemon.idmintd("--check"))


@pytest.mark.parametrize("node", ["1024", "-1"])
def test_a_node_that_does_not_fit_is_refused(host, node):
    assert "--node" in refused(host().init().idmintd(f"--node={node}"))


def test_a_flag_beats_the_environment_which_beats_the_file(host):
    daemon = host("node: 1").init()

    def source():
        return (daemon.status()["node"], daemon.status()["node_source"])

    daemon.start()
    assert source() == (1, f"{daemon.config}:1")
    daemon.stop().env["IDMINT_NODE"] = "2"
    daemon.start()
    assert source() == (2, "IDMINT_NODE")
    daemon.stop().start("--node", "010")
    assert source() == (10, "--node")


def test_counters_have_no_gap_after_a_stop_and_keep_their_offset_after_a_kill(host):
    daemon = host("generators: {s: {type: sequence, increment: 10, offset: 3}, d: {type: daily}}").init().start()
    assert daemon.ids("s", 3) == [3, 13, 23]
    for _ in range(5):
        daemon.stop().start()
    assert daemon.id("s") == 33
    after = daemon.kill().start().id("s")
    assert after > 33 and after % 10 == 3


def test_writes_that_fail_degrade_the_daemon_until_they_work_again(daemon):
    # A file size limit fails the daemon's writes as a broken disk would. It would stop its log too.
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (10, limits[1]))
    assert "cannot write" in daemon.refusal("sequence")
    assert daemon.problems() == ["disk_stalled"]
    assert daemon.id() > 0
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: not daemon.problems(), "recovery")
    assert daemon.id("sequence") == 1
