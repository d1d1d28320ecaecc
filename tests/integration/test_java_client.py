"""IdMint.java, against the daemon and against a stand-in whose replies the test writes."""

import json
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

import jars
import wire
from harness import assert_distinct, increasing, run, succeed, wait_for
from languages import snippets

HOUR_MS = 3_600_000


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    succeed(
        run(
            "javac",
            "--release",
            17,
            "-Xlint:all",
            "-Werror",
            "-d",
            folder,
            "-cp",
            jars.client(),
            Path(__file__).with_name("JavaUser.java"),
        )
    )
    return f"{folder}:{jars.client()}"


class Java:
    """A JVM with one IdMint. See JavaUser.java."""

    def __init__(self, process):
        self.process = process

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().strip()

    def ask(self, line):
        self.tell(line)
        return self.answer()


@pytest.fixture
def java(classes, cleanup):
    def start(path, generator="snowflake", timeout_ms=30_000):
        process = cleanup.enter_context(
            subprocess.Popen(
                ["java", "-cp", classes, "JavaUser", generator, path, str(timeout_ms)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            )
        )
        cleanup.callback(process.kill)
        return Java(process)

    return start


class StandIn:
    def __init__(self, path, cleanup):
        self.path = path
        self.cleanup = cleanup
        self.listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self.listener.bind(str(path))
        self.listener.listen()
        self.listener.settimeout(30)

    def accept(self):
        self.connection = self.cleanup.enter_context(self.listener.accept()[0])
        self.connection.settimeout(30)

    def count_asked(self):
        return struct.unpack_from("<I", wire.read_reply(self.connection).body)[0]

    def grant(self, first, count=1, window_ms=HOUR_MS):
        self.connection.sendall(grant(first, count, window_ms))


def grant(first, count=1, window_ms=HOUR_MS, stride=10):
    return wire.frame(wire.OK, struct.pack("<QQIIB", first, stride, count, window_ms, 0) + b"a later field")


@pytest.fixture
def stand_in(scratch, cleanup):
    return StandIn(scratch() / "s", cleanup)


def test_the_manuals_snippet(daemon, classes):
    snippet = snippets("java", daemon)[0]
    program = daemon.folder / "Manual.java"
    program.write_text("import io.idmint.*; class Manual { public static void main(String[] arguments) {\n" + snippet + "}}")
    before = daemon.id(), daemon.id("daily:order")
    snowflake, order = map(int, succeed(run("java", "-cp", classes, program, env=daemon.client_environment())).split())
    assert before[0] < snowflake < daemon.id() and before[1] < order < daemon.id("daily:order")


def test_keys_refusals_and_closing(host, java):
    daemon = host("generators: {count: {type: sequence, increment: 10, offset: 5}}").init().start()
    user = java(daemon.socket, "count")
    assert [
        user.ask(line) for line in ["next", "next 订单", "next", "next 订单"] * 2
    ] == "5 5 15 15 25 25 35 35".split()
    assert daemon.id("count:订单") == 45, "with no prefetch, none is held back"
    assert user.ask("next \x01").startswith(f"{wire.INVALID} false ")
    assert "at most 128 bytes" in user.ask("next " + "x" * 256)
    assert user.ask("next") == "45"
    assert user.ask("close") == "closed" and "IllegalStateException" in user.ask("next")
    assert java(daemon.socket, "uuid4").ask("next").startswith("66 false ")


def test_interrupted_threads_stay_ordered_and_apart_from_libidmint_through_restarts(daemon, java):
    user = java(daemon.socket)
    hammer = daemon.hammer(pause_us=2000)
    taken = json.loads(user.ask("threads 4 30000"))
    for end in (daemon.kill, daemon.stop):
        user.tell("threads 4 30000")
        end().start()
        taken += json.loads(user.answer())
    assert [len(ids) for ids in taken] == [30000] * 12
    assert_distinct(hammer.ids(stop=True), *taken)


def test_an_interrupted_call_waits_for_the_daemon_and_keeps_its_interrupt(daemon, java):
    user = java(daemon.socket, "sequence")
    assert user.ask("next") == "1"
    daemon.stop()
    user.tell("interrupted")
    daemon.start()
    assert user.answer() == "2 true"


def test_a_call_after_the_window_is_ordered_after_other_programs(host, java):
    daemon = host("generators: {count: {type: sequence, prefetch: 200ms}}").init().start()
    user = java(daemon.socket, "count")
    (burst,) = json.loads(user.ask("threads 1 1000"))
    other = daemon.id("count")
    time.sleep(0.5)
    assert increasing([*burst, other, int(user.ask("next"))])


def test_the_batch_grows_with_use_and_a_late_run_serves_only_the_call_that_asked(stand_in, java):
    user = java(stand_in.path)
    user.tell("threads 1 7")
    stand_in.accept()
    for first, count in ((100, 1), (200, 2), (300, 4)):
        assert stand_in.count_asked() == count
        stand_in.grant(first, count)
    assert json.loads(user.answer()) == [[100, 200, 210, 300, 310, 320, 330]]

    user.tell("next")
    assert stand_in.count_asked() == 8
    time.sleep(0.5)
    stand_in.grant(400, 8, window_ms=400)
    assert user.answer() == "400"
    user.tell("next")
    assert stand_in.count_asked() == 1


def test_threads_that_waited_for_a_refill_share_its_run(stand_in, java):
    user = java(stand_in.path)
    user.tell("next")
    stand_in.accept()
    assert stand_in.count_asked() == 1
    stand_in.grant(100)
    assert user.answer() == "100"

    user.tell("threads 2 1")
    assert stand_in.count_asked() == 2
    time.sleep(0.2)  # for the other thread to join the line
    stand_in.grant(200, 2)
    assert sorted(json.loads(user.answer())) == [[200], [210]]


def test_a_timeout_closes_the_connection(stand_in, java):
    assert java(stand_in.path, timeout_ms=200).ask("next").startswith(f"{wire.TIMEOUT} true ")
    stand_in.accept()
    assert stand_in.count_asked() == 1
    assert stand_in.connection.recv(1) == b""


def test_no_daemon(scratch, java):
    path = scratch() / "s"
    assert java(path, timeout_ms=50).ask("next").startswith(f"64 true cannot reach idmintd at {path} ")


def test_bad_replies_give_no_id_and_a_torn_one_is_asked_for_again(stand_in, java):
    user = java(stand_in.path)
    for reply in (
        b"-ERR unknown command\r\n",
        wire.frame(wire.OK, b"short"),
        grant(1, count=0),
        grant(1, count=2),
        grant(2**63),
        b"\xd1\0\0\0\xff\xff\xff\x7f",
    ):
        user.tell("next")
        stand_in.accept()
        stand_in.connection.sendall(reply)
        assert user.answer().startswith("67 false "), reply

    user.tell("next")
    stand_in.accept()
    stand_in.connection.sendall(grant(50)[:20])
    stand_in.connection.close()
    stand_in.accept()
    stand_in.grant(60)
    assert user.answer() == "60"
    stand_in.connection.sendall(grant(70, count=2, stride=0))
    assert user.ask("next").startswith("67 false ")


def test_a_daemon_at_its_limit_says_so_and_serves_later(host, java):
    daemon = host("node: 1\nmax_connections: 8\nmax_connections_per_user: 1").init().start()
    first, second = java(daemon.socket), java(daemon.socket)
    wait_for(lambda: first.ask("next").isdigit(), "the harness's own connection to end")
    assert second.ask("next").startswith(f"{wire.BUSY} true ")
    assert first.ask("close") == "closed"
    wait_for(lambda: second.ask("next").isdigit(), "the place that the first gave up")
