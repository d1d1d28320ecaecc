"""Thousands of clients at once, for tests and benchmarks."""

import contextlib
import resource
import time

import pytest

from harness import wait_for


def allow_many_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture
def many_descriptors():
    allow_many_descriptors()


def cap_memory(mib):
    """A `preexec_fn` that does as `ulimit -v`."""
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (mib << 20, mib << 20))


def send_and_never_read(daemon, cleanup, requests, clients):
    """Each client sends as much of `requests` as its socket takes. Gives their connections."""
    connections = [cleanup.enter_context(daemon.connect()) for _ in range(clients)]
    for connection in connections:
        connection.setblocking(False)
        with contextlib.suppress(ConnectionError):
            connection.send(requests)
        connection.settimeout(30)
    return connections


def wait_until_idle(daemon):
    """Returns once the daemon has done all that it will do for its clients."""

    def idle():
        before = daemon.cpu_seconds()
        time.sleep(0.3)
        assert daemon.process.poll() is None, daemon.log()
        return daemon.cpu_seconds() == before

    wait_for(idle, "the daemon to come to rest", 300)
