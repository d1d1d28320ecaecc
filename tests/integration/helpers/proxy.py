"""TCP proxies in front of a test's own server, which add latency, lose or hold a write, or lead to another server."""

import contextlib
import queue
import re
import select
import socket
import threading
import time

import pytest

from harness import wait_for

# What a request that changes a counter or a node's record looks like, and one for the fleet's records does not.
WRITES = {
    "redis": rb"(?s)EVAL\r\n.*\$\d+\r\nid:",
    "etcd": rb'"request_put":{[^}]*"key":"aWRtaW50L2(Nv|5v)',  # idmint/counters or idmint/nodes, in base64
    "mysql": rb"LAST_INSERT_ID|NOWAIT|until_ms = \d",
    "postgres": rb"max_id = greatest|layouts, token\) VALUES|until_ms = \$",
}

# A transaction's reply comes in parts. MySQL's ends with an OK packet that has only the flag for autocommit.
REPLY_ENDS = {"mysql": rb"\0\0\0\x02[\0\x40]\0\0", "postgres": rb"COMMIT\0"}


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Listener:
    """Listens on a port of its own, and calls _serve() with each connection, in a new thread."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                in_background(self._serve, self.listener.accept()[0])


class DelayProxy(Listener):
    """Each reply takes `delay_seconds` longer. As on a real network, the delays of replies in a row overlap."""

    def __init__(self, server, delay_seconds):
        self.server = server
        self.delay_seconds = delay_seconds
        super().__init__()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.server.port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            under_way = queue.SimpleQueue()
            in_background(self._pass_requests, client, server)
            in_background(self._collect_replies, server, under_way)
            for arrives_at, data in iter(under_way.get, None):
                time.sleep(max(arrives_at - time.monotonic(), 0))
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self, client, server):
        with contextlib.suppress(OSError):
            while data := client.recv(65536):
                server.sendall(data)
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)

    def _collect_replies(self, server, under_way):
        with contextlib.suppress(OSError):
            while data := server.recv(65536):
                under_way.put((time.monotonic() + self.delay_seconds, data))
        under_way.put(None)


class Proxy(Listener):
    def __init__(self, server, source="127.0.0.1"):
        self.server = server
        self.source = source  # the address that the server sees
        self.cut_off = False
        self.armed = False
        self.caught = None
        self.writes_may_pass = threading.Event()
        self.writes_may_pass.set()
        self.holds_a_write = False
        self.connections = 0
        self.clients = set()
        super().__init__()

    def catch_next_write(self):
        """The write is kept back, its connection is closed, and no other gets through until reconnect()."""
        self.caught = None
        self.armed = True

    @contextlib.contextmanager
    def holding_writes(self):
        """They wait, on an open connection. A paused server would hold up whatever came first, such as a check-in."""
        self.writes_may_pass.clear()
        self.holds_a_write = False
        try:
            yield
        finally:
            self.writes_may_pass.set()

    def deliver(self):
        """The server gets the write that was caught, and nobody gets the reply."""
        upstream, request = self.caught
        with upstream:
            upstream.sendall(request)
            reply = b""
            while not re.search(REPLY_ENDS.get(self.server.type, b"."), reply):
                reply += (part := upstream.recv(65536))
                assert part

    def disconnect(self):
        """Closes every connection, and lets no other through until reconnect()."""
        self.cut_off = True
        for client in self.clients.copy():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: not self.clients, "the proxy's connections to close")

    def reconnect(self, server=None):
        self.server = server or self.server
        self.cut_off = False

    def apply_loss(self, loss):
        """One of servers/losses.py happens, while no host can reach the store."""
        self.disconnect()
        self.reconnect(loss.happen())

    def _serve(self, client):
        self.connections += 1
        self.clients.add(client)
        try:
            self._relay(client)
        finally:
            self.clients.remove(client)

    def _relay(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.server.port), source_address=(self.source, 0)) as upstream,
        ):
            for end in (client, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.cut_off:
                source = select.select([client, upstream], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                if source is upstream:
                    client.sendall(data)
                    continue
                if not self.writes_may_pass.is_set() and re.search(WRITES[self.server.type], data):
                    self.holds_a_write = True
                    self.writes_may_pass.wait()
                if self.armed and re.search(WRITES[self.server.type], data):
                    while self.server.type == "postgres" and b"COMMIT\0" not in data:
                        data += client.recv(65536)
                    self.armed, self.cut_off = False, True
                    self.caught = upstream.dup(), data
                    return
                upstream.sendall(data)


class ReadSplitter(Proxy):
    """Routes as MySQL proxies do: a SELECT that is a query by itself, and takes no lock, goes to the replica.

    It repeats the client's login to the replica, so the user must have no password.
    """

    def __init__(self, primary, replica):
        self.replica = replica
        super().__init__(primary)

    def _relay(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.server.port)) as primary,
            socket.create_connection(("127.0.0.1", self.replica.port)) as replica,
        ):
            replica.recv(65536)
            client.sendall(primary.recv(65536))
            login = client.recv(65536)
            replica.sendall(login)
            replica.recv(65536)
            primary.sendall(login)
            while data := (source := select.select([client, primary, replica], [], [])[0][0]).recv(65536):
                is_plain_read = data[4:].startswith(b"\x03SELECT") and b"FOR UPDATE" not in data
                (client if source is not client else replica if is_plain_read else primary).sendall(data)


@pytest.fixture
def proxy_to(cleanup):
    return lambda server: cleanup.enter_context(Proxy(server))
