"""Reserved ports, and daemons that listen on them for TCP and HTTP."""

import contextlib
import dataclasses
import http.client
import json
import os
import socket

import pytest

from harness import BIN, clean_environment, cli, run, wait_for

PASSWORD = "correct horse"
BEARER = {"Authorization": f"Bearer {PASSWORD}"}


@dataclasses.dataclass
class Port:
    number: int

    def connect(self, source="127.0.0.1"):
        return socket.create_connection(("127.0.0.1", self.number), timeout=30, source_address=(source, 0))

    def await_listener(self, process):
        def is_up():
            assert process.poll() is None
            with contextlib.suppress(ConnectionError), self.connect():
                return True

        wait_for(is_up, f"{process.args} to listen")

    def exchange(self, request):
        """All that comes back before the daemon hangs up."""
        with self.connect() as connection, connection.makefile("rb") as replies:
            connection.sendall(request)
            return replies.read()

    def request(self, method, path, headers=(), body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.number, timeout=30)
        try:
            connection.request(method, path, body, dict(headers))
            reply = connection.getresponse()
            reply.text = reply.read().decode()
        finally:
            connection.close()
        if reply.text and reply.headers["Content-Type"] == "application/json":
            reply.json = json.loads(reply.text)
        return reply


def reserve_port(cleanup):
    """A port that no parallel test can be given until the ExitStack `cleanup` closes.

    The socket stays bound, so the kernel picks the port for no other bind or connect, on any IPv4 address. It never
    listens, so connections are refused until a server, which must set SO_REUSEADDR too, listens there.
    """
    reservation = cleanup.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("0.0.0.0", 0))
    return reservation.getsockname()[1]


@pytest.fixture
def free_port(cleanup):
    return lambda: Port(reserve_port(cleanup))


@pytest.fixture
def listening(host, free_port):
    """Makes running daemons that also have `tcp`, `http` and `password_file`."""

    def make(config="node: 39", password=PASSWORD, **options):
        daemon = host(**options)
        daemon.tcp, daemon.http, daemon.password_file = free_port(), free_port(), daemon.folder / "password"
        listen = {"tcp": f"127.0.0.1:{daemon.tcp.number}", "http": f"127.0.0.1:{daemon.http.number}"}
        if password:
            daemon.password_file.write_text(password + "\n")
            listen["password_file"] = str(daemon.password_file)
        daemon.configure(f"listen: {json.dumps(listen)}\n{config}")
        return daemon.init().start()

    return make


def over_tcp(daemon, password_file=True):
    """The variables that point a client at the daemon's TCP port."""
    variables = {"IDMINT_SOCKET": f"tcp://127.0.0.1:{daemon.tcp.number}"}
    if password_file:
        variables["IDMINT_PASSWORD_FILE"] = daemon.password_file if password_file is True else password_file
    return variables


def tcp_cli(daemon, *arguments, password_file=True, **options):
    return cli(*arguments, env=clean_environment(**over_tcp(daemon, password_file)), **options)


def with_programs(**variables):
    """An environment in which the manual's commands find idmint, and go through no proxy."""
    return clean_environment(PATH=f"{BIN}:{os.environ['PATH']}:/usr/sbin:/sbin", no_proxy="*", **variables)


def in_own_network(script, folder):
    """Runs a shell script where fixed ports are free, and where 10.9.8.7 is an address that is not loopback."""
    setup = "trap 'jobs -pr | xargs -r kill' EXIT; ip link set lo up; ip address add 10.9.8.7/32 dev lo\n"
    return run("unshare", "--map-root-user", "--net", "bash", "-ec", setup + script, env=with_programs(), cwd=folder)
