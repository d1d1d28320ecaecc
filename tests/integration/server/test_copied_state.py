"""State that is cloned, restored, moved or put in an image."""

import os
import shutil
import time

import pytest

import wire
from fleet import await_ids, node_of, pool_config, raise_above
from harness import DAY, assert_distinct, run, succeed, twitter_seconds
from servers import Etcd


def copy_state(original, copy):
    shutil.copytree(original.state, copy.state)
    return copy


def assert_refuses_as_copy(daemon):
    assert daemon.problems() == ["state_copied"]
    for name in ("snowflake", "sequence", "daily"):
        assert "idmint adopt" in daemon.refusal(name)
    assert daemon.lines("uuid7") and daemon.lines("uuid4")


def test_a_copy_refuses_and_its_original_goes_on(daemon, host):
    daemon.ids("sequence", 3)
    copy = copy_state(daemon.stop(), host())
    assert "state_copied" in copy.check()
    assert daemon.start().id("sequence") == 4 and daemon.problems() == []
    assert_refuses_as_copy(copy.start())
    assert_refuses_as_copy(copy.kill().start())
    assert "state_copied" in copy.log()


def test_a_copied_counter_cannot_move_to_a_store_before_it_is_adopted(daemon, host):
    daemon.ids("sequence", 3)
    copy = copy_state(daemon.stop(), host())
    copy.configure(
        "stores: {s: {type: redis, socket: /absent}}\n"
        "generators: {sequence: {type: sequence, store: s, start_after: 3}}"
    )
    refused = copy.idmintd()
    assert refused.returncode == 78 and "can't move to a store yet" in refused.stderr


def test_moved_state_goes_on_where_it_left_off(daemon, host):
    daemon.ids("sequence", 3)
    moved = copy_state(daemon.stop(), host()).start()
    assert moved.cli("adopt").returncode == moved.cli("adopt", "--moved", "--restored").returncode == 64
    with moved.connect() as connection:
        assert wire.ask(connection, wire.frame(18, b'{"how": "somehow"}')).code == 1
    assert "adopted" in succeed(moved.cli("adopt", "--moved"))
    assert "adopt --moved by uid" in moved.log()
    assert moved.kill().start().id("sequence") == 4 and moved.problems() == []
    assert "nothing to adopt" in succeed(moved.cli("adopt", "--moved"))


@pytest.mark.parametrize("keeps_folder", [True, False])
def test_a_restored_backup_waits_for_adopt_and_then_for_raise(daemon, keeps_folder):
    backup = daemon.folder / "backup.tar"
    daemon.ids("sequence", 3)
    succeed(run("tar", "-cf", backup, "-C", daemon.stop().folder, "state"))
    assert daemon.start().ids("sequence", 5) == [4, 5, 6, 7, 8]
    before = {name: daemon.kill().start().id(name) for name in ("snowflake", "daily")}
    daemon.stop()
    if not keeps_folder:
        shutil.rmtree(daemon.state)
    succeed(run("tar", "-xf", backup, "-C", daemon.folder))

    assert_refuses_as_copy(daemon.start())
    assert '"sequence", "daily"' in succeed(daemon.cli("adopt", "--restored"))
    assert daemon.id() > before["snowflake"]
    assert "idmint raise sequence --above" in daemon.stop().start().refusal("sequence")
    assert "counter_unknown" in daemon.problems()
    assert "still refused" in succeed(daemon.cli("raise", "sequence:key", "--above", 2))
    raised = succeed(daemon.cli("raise", "sequence", "--above", 8))
    assert "was at 3, and is now at 8" in raised and "covers every key" in raised
    raise_above(daemon, "daily", 0)
    assert daemon.id("sequence") == daemon.id("sequence:key") == 9 and daemon.id("daily") > before["daily"]


def copy_over(backup, state):
    succeed(run("cp", "-a", f"{backup}/.", state))


def copy_files_over(backup, state):
    succeed(run("cp", "-a", backup / "state.a", backup / "state.b", state))


def mirror(backup, state):
    """As `rsync --inplace --delete` does."""
    for file in state.iterdir():
        if not (backup / file.name).exists():
            file.unlink()
    copy_over(backup, state)


@pytest.mark.parametrize("restore", [copy_over, copy_files_over, mirror])
@pytest.mark.parametrize("taken", ["stopped", "running", "paused"])
def test_an_older_copy_that_is_written_over_the_files_is_seen(daemon, restore, taken):
    backup = daemon.folder / "backup"
    daemon.ids("sequence", 3)
    if taken == "paused":
        succeed(daemon.cli("pause"))
    daemon.stop() if taken == "stopped" else daemon.pause()
    succeed(run("cp", "-a", daemon.state, backup))
    daemon.start() if taken == "stopped" else daemon.resume()
    succeed(daemon.cli("resume"))
    daemon.ids("sequence", 1000)
    daemon.stop() if taken == "stopped" else daemon.kill()

    inodes = [(daemon.state / name).stat().st_ino for name in ("state.a", "state.b")]
    restore(backup, daemon.state)
    assert [(daemon.state / name).stat().st_ino for name in ("state.a", "state.b")] == inodes
    assert "state_copied" in daemon.check()
    succeed(daemon.start().cli("resume"))
    assert_refuses_as_copy(daemon)
    assert_refuses_as_copy(daemon.kill().start())
    succeed(daemon.cli("adopt", "--restored"))
    assert "state_copied" not in daemon.stop().start().findings()


def test_a_copy_that_is_current_may_be_written_over_the_files(daemon):
    daemon.ids("sequence", 3)
    succeed(run("cp", "-a", daemon.stop().state, daemon.folder / "backup"))
    copy_over(daemon.folder / "backup", daemon.state)
    assert daemon.start().id("sequence") == 4 and daemon.problems() == []


def test_the_same_files_on_another_machine_are_a_copy(host):
    daemon = host(env={"IDMINT_MACHINE_ID": "one"}).init().start()
    daemon.stop().env["IDMINT_MACHINE_ID"] = "two"
    assert "state_copied" in daemon.check()
    assert_refuses_as_copy(daemon.start())
    assert "machine ID" in daemon.refusal()


def test_another_dmi_uuid_is_a_copy_unless_the_machine_id_is_given(host):
    """With IDMINT_MACHINE_ID, a volume can move between nodes."""
    for given, problems in (({}, ["state_copied"]), ({"IDMINT_MACHINE_ID": "volume-7"}, [])):
        daemon = host(env=given)
        daemon.env["IDMINT_DMI_UUID_FILE"] = uuid = daemon.folder / "uuid"
        uuid.write_text("one\n")
        daemon.init().start().stop()
        uuid.write_text("two\n")
        assert daemon.start().problems() == problems


def test_ordinary_changes_raise_no_alarm(daemon):
    def rename():
        daemon.state = daemon.state.rename(daemon.folder / "elsewhere")

    def touch_and_own():
        for path in (daemon.state, *daemon.state.iterdir()):
            os.utime(path, (0, 0))
            os.chown(path, 65534 if os.geteuid() == 0 else -1, -1)
            path.chmod(0o700)

    def replace(name):
        shutil.copy(daemon.state / name, daemon.state / "draft")
        (daemon.state / "draft").rename(daemon.state / name)

    lose_a, lose_b = (lambda: (daemon.state / "state.a").unlink()), (lambda: (daemon.state / "state.b").unlink())

    def lose_stamp():
        (stamp,) = daemon.state.glob("state.saved-*")
        stamp.unlink()

    replace_a, replace_b = (lambda: replace("state.a")), (lambda: replace("state.b"))
    for change in (rename, touch_and_own, lose_a, lose_b, replace_a, replace_b, lose_stamp):
        daemon.kill()
        change()
        assert "state_copied" not in daemon.start().findings()


def test_fresh_state_in_an_image_starts_anywhere_and_at_any_time(host):
    image = host(env={"IDMINT_MACHINE_ID": "builder"}).init()
    for machine in ("one", "two"):
        booted = copy_state(image, host(fake_clock=True, env={"IDMINT_MACHINE_ID": machine}))
        booted.set_clock(400 * DAY)
        began = time.time()
        assert twitter_seconds(booted.start().id()) >= began + 400 * DAY - 1 and booted.problems() == []


def test_a_copy_goes_on_with_what_rests_on_a_store(host, server):
    config = pool_config(server(Etcd).start().settings())
    original = host(config).init().start()
    ids = await_ids(original, count=100)
    copy = copy_state(original.kill(), host(config)).start()
    theirs, ours = await_ids(copy, count=100), await_ids(original.start(), count=100)
    assert assert_distinct(ids, theirs, ours) and node_of(theirs[0]) != node_of(ours[0])
    assert "idmint adopt" in copy.refusal("local") and copy.problems() == ["state_copied"]
