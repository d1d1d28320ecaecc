"""A TCP proxy in front of a test's own server, which can lose a request's reply or deliver it late."""

import contextlib
import select
import socket
import threading

# What the request that writes looks like. MySQL's holds only bound values, so its statement comes before it.
WRITES = {"redis": [b"INCRBY"], "etcd": [b"/v3/kv/txn"], "mysql": [b"UPDATE `", b"INSERT INTO `"]}


class Proxy:
    def __init__(self, server):
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.cut_off = False
        self.armed = False
        self.caught = None
        threading.Thread(target=self._accept, daemon=True).start()

    def catch_next_write(self):
        """The write is kept back, its connection is closed, and no other gets through until reconnect()."""
        self.caught = None
        self.armed = True

    def deliver(self):
        """The server gets the write that was caught, and nobody gets the reply."""
        upstream, request = self.caught
        with upstream:
            upstream.sendall(request)
            assert upstream.recv(65536)

    def reconnect(self):
        self.cut_off = False

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self.listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.server.port)) as upstream,
        ):
            previous = b""
            while not self.cut_off:
                source = select.select([client, upstream], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                if source is upstream:
                    client.sendall(data)
                    continue
                telling, previous = previous if self.server.type == "mysql" else data, data
                if self.armed and any(mark in telling for mark in WRITES[self.server.type]):
                    self.armed, self.cut_off = False, True
                    self.caught = upstream.dup(), data
                    return
                upstream.sendall(data)
