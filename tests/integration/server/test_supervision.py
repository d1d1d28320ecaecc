"""What the daemon tells a service manager, and who may use its socket. test_service.py has the real systemd."""

import os
import re
import shutil
import socket
import stat

import pytest

import wire
from harness import BIN, preload, run, succeed, wait_for

RAISE = wire.frame(wire.RAISE, b'{"name": "sequence", "above": "50"}')


def spawn_on(daemon, listening):
    """As systemd does it: with the socket as descriptor 3."""
    hand_over = 'exec 3<&1 1>&2; LISTEN_FDS=1 LISTEN_PID=$$ exec "$@"'
    return daemon.spawn(prefix=("sh", "-c", hand_over, "sh"), stdout=listening)


@pytest.fixture
def held_socket(cleanup):
    def listen(daemon):
        listening = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listening.bind(str(daemon.socket))
        listening.listen()
        return listening

    return listen


def test_a_request_queues_while_no_daemon_runs(host, held_socket):
    daemon = host().init()
    listening = held_socket(daemon)
    for expected in (1, 2):
        with daemon.connect() as connection:
            connection.sendall(wire.next_frame("sequence"))
            spawn_on(daemon, listening)
            assert wire.as_run(wire.read_reply(connection)).first == expected
        daemon.stop()
    assert "no effect" not in daemon.log()


def test_a_refusal_to_start_is_told_to_those_who_wait(host, held_socket):
    daemon = host("nonsense: 1")
    listening = held_socket(daemon)
    requests = [wire.frame(wire.STATUS), b"INCR sequence\r\n", wire.next_frame("sequence", timeout_ms=60_000)]
    status, redis, patient = connections = [daemon.connect() for _ in requests]
    for connection, request in zip(connections, requests):
        connection.sendall(request)
    spawn_on(daemon, listening)
    with status, redis, patient:
        reply = wire.read_reply(status)
        assert reply.code == wire.UNAVAILABLE and b"nonsense" in reply.body
        assert re.fullmatch(rb"-IDERR idmintd refuses to start: .*nonsense.*\r\n", redis.recv(4096))
        assert patient.recv(4096) == b""  # It connects again, until its time is nearly up.
    assert daemon.process.wait(60) == 78 and "nonsense" in daemon.log()
    daemon.process = None


@pytest.mark.parametrize("name, start", [("tcp", b"-IDERR "), ("http", b"HTTP/1.1 503 ")])
def test_the_network_is_not_told_why_the_daemon_refuses_to_start(host, name, start):
    daemon = host("nonsense: 1", env={"LISTEN_FDNAMES": name})
    with socket.create_server(("127.0.0.1", 0)) as listening, socket.create_connection(listening.getsockname()) as peer:
        peer.sendall(b"GET /healthz HTTP/1.1\r\nHost: h\r\n\r\n")
        spawn_on(daemon, listening)
        reply = peer.recv(4096)
    assert daemon.process.wait(60) == 78
    daemon.process = None
    assert reply.startswith(start) and b"refuses to start" in reply and b"nonsense" not in reply


def test_settings_that_an_inherited_socket_overrules_are_logged(host, held_socket):
    daemon = host(f'node: 39\nsocket_mode: "0606"\nsocket_group: "{os.getgid() + 1}"').init()
    spawn_on(daemon, held_socket(daemon))
    wait_for(lambda: "is listening" in daemon.log(), "the start")
    assert "SocketMode=" in daemon.log() and "SocketGroup=" in daemon.log()


def test_ready_watchdog_and_stopping_are_announced(host, cleanup):
    daemon = host().init()
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(daemon.folder / "notify"))
    manager.settimeout(30)
    daemon.env |= {"NOTIFY_SOCKET": daemon.folder / "notify", "WATCHDOG_USEC": 3_000_000}

    def heard():
        return manager.recv(4096).decode().splitlines()

    daemon.spawn()
    assert heard() == ["READY=1", "WATCHDOG=1", "STATUS=ok: node 39, 0 IDs issued, 0 connections"]
    daemon.ids("sequence", 7)
    wait_for(lambda: {"WATCHDOG=1", "STATUS=ok: node 39, 7 IDs issued, 0 connections"} <= set(heard()), "the count")
    daemon.stop()
    wait_for(lambda: "STOPPING=1" in heard(), "the stop")


@pytest.mark.parametrize("setting, mode", [("", 0o660), ('socket_mode: "0600"', 0o600), ("socket_mode: 0666", 0o666)])
def test_the_sockets_mode(host, setting, mode):
    daemon = host(f"node: 39\n{setting}").init().start()
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == mode


def test_an_unknown_group_is_a_refusal(host):
    result = host("socket_group: no-such-group").init().idmintd()
    assert result.returncode == 78 and "create it" in result.stderr


def in_user_namespace(uid):
    """A prefix that runs the daemon where the tests' own user has that uid, and no other user has any."""
    prefix = ("unshare", "--user", f"--map-user={uid}")
    if (tried := run(*prefix, "true")).returncode != 0:
        pytest.skip(f"this user may not make a user namespace: {tried.stderr}")
    return prefix


@pytest.mark.parametrize("uid, code", [(0, wire.OK), (1000, wire.OK), (65534, wire.NOT_ADMIN)])
def test_the_daemons_own_uid_is_no_admins_if_all_unmapped_users_have_it_too(host, uid, code):
    with host().init().start(prefix=in_user_namespace(uid)).connect() as connection:
        reply = wire.ask(connection, RAISE)
        assert reply.code == code and (code == wire.OK or b"give the daemon another uid" in reply.body)
        assert wire.take(connection, "sequence") == [51 if code == wire.OK else 1]


def test_a_raise_that_is_refused_again_and_again_is_a_few_lines_and_a_count(host):
    daemon = host().init().start(prefix=in_user_namespace(65534))
    with daemon.connect() as connection:
        assert all(wire.ask(connection, RAISE).code == wire.NOT_ADMIN for _ in range(5000))
    wait_for(lambda: "the last of 5000 like it" in daemon.log(), "the count to be logged with no further request", 90)
    assert daemon.log().count("refused") <= 6
    assert sum("refused" in event["message"] for event in daemon.status()["events"]) == 1


def test_the_sockets_lock_works_as_nfs_needs_it_to(host):
    daemon = host(env={"LD_PRELOAD": preload("nfs_shim")}).init().start()
    # With the socket gone, only the lock can tell a second daemon of the first.
    daemon.socket.unlink()
    second = host(env=daemon.env).init()
    second.socket = daemon.socket
    assert "another daemon is already listening" in second.idmintd().stderr


def test_a_file_system_with_no_locks_is_not_taken_for_another_daemon(host):
    result = host(env={"LD_PRELOAD": preload("nfs_shim"), "NO_LOCK_SERVER": 1}).init().idmintd()
    assert result.returncode == 78 and "No locks available" in result.stderr and "another daemon" not in result.stderr


@pytest.mark.root
def test_a_user_who_is_not_mapped_is_no_admin_of_a_daemon_that_runs_as_nobody(host):
    daemon = host("node: 1\nsocket_mode: 0666").init().start(prefix=in_user_namespace(65534))
    program = shutil.copy(BIN / "idmint", daemon.folder)  # the checkout may be closed to that user
    options = {"env": daemon.client_environment(), "user": 64001}
    assert "user namespace" in run(program, "raise", "sequence", "--above", 50, **options).stderr
    assert succeed(run(program, "next", "sequence", **options)) == "1\n"


@pytest.mark.root
def test_the_sockets_group_takes_ids_but_is_no_admin(host):
    user, group = 64001, 64002
    daemon = host(f'node: 39\nsocket_group: "{group}"').init().start()

    def cli(groups, *arguments):
        return run(program, *arguments, env=daemon.client_environment(), user=user, group=user, extra_groups=groups)

    program = shutil.copy(BIN / "idmint", daemon.folder)  # the checkout may be closed to that user
    assert cli([], "next").returncode == 2
    assert cli([group], "next", "sequence").stdout == "1\n"
    for request in (["raise", "sequence", "--above", 50], ["accept-clock"]):
        denied = cli([group], *request)
        assert denied.returncode == 1 and "sudo" in denied.stderr
    assert daemon.id("sequence") == 2
    assert daemon.log().count(f"by uid {user}, pid ") == 2


@pytest.mark.root
def test_roots_check_warns_of_a_file_that_the_states_owner_cannot_read(host, scratch):
    (password := scratch() / "password").write_text("open-sesame-open-sesame")
    password.chmod(0o600)
    daemon = host(f"node: 39\nlisten: {{password_file: {password}}}").init()
    succeed(daemon.idmintd("--check", "--strict"))
    os.chown(daemon.state, 64001, 64001)
    checked = daemon.idmintd("--check", "--strict")
    assert checked.returncode == 78 and "file_unreadable" in checked.stdout and str(password) in checked.stdout
    os.chown(password, 64001, 64001)
    succeed(daemon.idmintd("--check", "--strict"))
