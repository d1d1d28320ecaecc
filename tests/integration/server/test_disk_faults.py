"""Power cuts, a frozen disk and a full disk, under the real daemon, on a file system image of the test's own."""

import fcntl
import os
import random
import signal
import struct
import time

import pytest

import wire
from harness import HOUR, assert_distinct, run, succeed, wait_for

pytestmark = pytest.mark.root

KINDS = ["snowflake", "sequence", "daily", "uuid7"]
LOOP_MAJOR = 7
EXT4_IOC_SHUTDOWN = 0x8004587D
WITHOUT_FLUSHING = 2


class Image:
    def __init__(self, folder):
        self.file = folder / "image"
        self.path = folder / "mount"
        self.path.mkdir()
        with open(self.file, "wb") as file:
            file.truncate(16 << 20)
        succeed(run("mkfs.ext4", "-q", "-b", 4096, "-m", 0, self.file))
        self.mount()

    def mount(self):
        succeed(run("mount", "-o", "loop,commit=600,noauto_da_alloc", self.file, self.path))

    def unmount(self):
        succeed(run("umount", self.path))

    def own_path(self):
        """What follows would hit whichever file system holds the path, so it must be ours."""
        assert self.path.is_mount() and os.major(self.path.stat().st_dev) == LOOP_MAJOR
        return self.path

    def cut_power(self):
        descriptor = os.open(self.own_path(), os.O_RDONLY)
        fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING))
        os.close(descriptor)

    def freeze(self):
        succeed(run("fsfreeze", "-f", self.own_path()))

    def thaw(self):
        run("fsfreeze", "-u", self.own_path())

    def fill(self):
        for name in ("fill1", "fill2"):
            assert "No space" in run("dd", "if=/dev/zero", f"of={self.own_path() / name}", "bs=4k").stderr
            succeed(run("sync", "-f", self.path))


@pytest.fixture
def image(scratch, cleanup):
    made = Image(scratch())
    cleanup.callback(made.unmount)
    return made


@pytest.fixture
def daemon(image, host, cleanup):
    made = host(fake_clock=True)
    cleanup.callback(image.thaw)  # first, since a writer on a frozen disk outlives SIGKILL
    made.state = image.path / "state"
    return made.init()


def take_all_kinds(connection, ids, dice):
    for name in KINDS:
        ids[name] += wire.take(connection, name, dice.randint(1, 300))


def test_200_power_cuts(image, daemon):
    dice = random.Random(1)
    ids = {name: [] for name in KINDS}
    image.cut_power()  # what --init made must be durable too
    for cut in range(200):
        image.unmount()
        image.mount()
        daemon.set_clock(dice.uniform(-HOUR, -60) if cut else 0)
        with daemon.start().connect() as connection:
            take_all_kinds(connection, ids, dice)
            # New keys keep saves in flight, so that the cut can land inside one.
            with daemon.connect() as busy:
                busy.sendall(b"".join(wire.next_frame(f"sequence:{cut}-{key}") for key in range(5)))
                time.sleep(dice.uniform(0, 0.003))
                image.cut_power()
            daemon.kill()
    for name in KINDS:
        assert assert_distinct(ids[name]) >= 200 and ids[name] == sorted(ids[name])


def test_a_frozen_disk_degrades_the_daemon_until_it_thaws(image, daemon):
    before = daemon.start().id()
    image.freeze()
    wait_for(lambda: "disk_stalled" in daemon.problems(), "the stall to show")
    assert "has not answered" in daemon.refusal("sequence")

    stock = daemon.cli("next", "-n", 100_000_000)
    assert stock.returncode == 1 and "has not answered" in stock.stderr
    last = int(stock.stdout.rsplit(maxsplit=1)[-1])
    assert before < last

    image.thaw()
    wait_for(lambda: not daemon.problems(), "recovery")
    assert daemon.id() > last and daemon.id("sequence") == 1


def test_a_stop_on_a_frozen_disk_gives_up_and_loses_nothing(image, daemon):
    before = daemon.start().id("sequence")
    image.freeze()
    daemon.process.send_signal(signal.SIGTERM)
    wait_for(lambda: "counts as a crash" in daemon.log(), "the daemon to give up")
    image.thaw()
    assert daemon.process.wait(30) == 1
    assert daemon.start().id("sequence") > before


def test_on_a_full_disk_the_daemon_starts_and_serves_and_only_growth_fails(image, daemon):
    dice = random.Random(2)
    ids = {name: [] for name in KINDS}
    image.fill()
    for _ in range(3):
        with daemon.start().connect() as connection:
            take_all_kinds(connection, ids, dice)
        daemon.kill()

    with daemon.start().connect() as connection:
        replies = (wire.ask(connection, wire.next_frame(f"sequence:{key:0100}")) for key in range(5000))
        assert all(next(replies).code == wire.OK for _ in range(500))
        refusal = next(reply for reply in replies if reply.code != wire.OK)
        assert refusal.code == wire.UNAVAILABLE and b"No space" in refusal.body
        assert "disk_stalled" in daemon.problems()
        (image.path / "fill1").unlink()
        wait_for(lambda: "disk_stalled" not in daemon.problems(), "recovery")
        take_all_kinds(connection, ids, dice)
    for name in KINDS:
        assert_distinct(ids[name])


def test_a_volume_that_is_mounted_elsewhere_is_no_copy(image, daemon):
    before = daemon.start().id("sequence")
    daemon.stop()
    image.unmount()
    # Its old loop device is taken, so that it comes back under another device number.
    filler = succeed(run("losetup", "--find", "--show", "--read-only", daemon.config)).strip()
    try:
        image.path = image.path.rename(image.path.with_name("elsewhere"))
        image.mount()
    finally:
        succeed(run("losetup", "--detach", filler))
    daemon.state = image.path / "state"
    assert daemon.start().id("sequence") == before + 1
