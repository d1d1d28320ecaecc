"""`systemctl reload`, under a real systemd and from the package."""

import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from container import CONFIG
from harness import memory_kib, run, succeed
from reloads import Target, assert_flat, generators, reload_under_load

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]

HEAD = "node: 39\nlisten: {http: '127.0.0.1:7391'}\n"


def socket_inside(machine):
    """A socket stays in the network that it was made in, so a thread enters the container's just for that."""

    def make():
        with open(f"/proc/{machine.init_pid}/ns/net") as network:
            assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0
        return socket.socket()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def connected(connection, address):
    connection.connect(address)
    connection.settimeout(30)
    return connection


def test_200_reloads_under_load_and_a_refused_one(machine):
    config = machine.file(CONFIG)
    config.write_text(HEAD + generators(0))
    machine.sh("systemctl restart idmint")
    pid = int(succeed(run("pgrep", "--parent", machine.init_pid, "--exact", "idmintd")))

    def reload(text):
        config.write_text(HEAD + text)
        machine.sh("systemctl reload idmint")

    target = Target(
        lambda: connected(socket.socket(socket.AF_UNIX), str(machine.file("/run/idmint/idmint.sock"))),
        lambda: connected(socket_inside(machine), ("127.0.0.1", 7391)),
        reload,
        lambda: memory_kib(pid),
        lambda: len(os.listdir(f"/proc/{pid}/fd")),
    )
    figures = reload_under_load(target, 200)
    print(figures)
    assert_flat(figures)
    journal = machine.sh("journalctl --sync; journalctl --unit idmint --identifier idmintd")
    assert journal.count("generators.extra: added") == 100

    # Root can read this file, and the service can't.
    config.chmod(0o600)
    assert machine.run("systemctl reload idmint").returncode != 0
    assert "Permission denied" in machine.run("idmint reload").stderr
    assert "Permission denied" in machine.sh("idmint status")
    assert "root" in machine.run("idmint reload", "member").stderr
    assert machine.sh("idmint next", "member").isdigit() and memory_kib(pid)
