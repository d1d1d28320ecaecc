"""A TCP proxy that makes a test's own server seem far away."""

import contextlib
import queue
import socket
import threading
import time


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class FarAway:
    """Each reply takes `delay_seconds` longer. As on a real network, replies in a row are delayed side by side."""

    def __init__(self, server, delay_seconds):
        self.server = server
        self.delay_seconds = delay_seconds
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                in_background(self._relay, self.listener.accept()[0])

    def _relay(self, client):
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
