"""One connection to the daemon: making it, logging in, and a round trip on it."""

from __future__ import annotations

import _socket
import contextlib
import errno
import fcntl
import os
import socket
import struct
import weakref
from collections.abc import Sequence
from typing import Any, Protocol

from . import _wire
from ._address import Address
from ._clock import now
from ._errors import Code, Error, printable
from ._process import current_process

_STANDARD_STREAMS = 3


class Waiter(Protocol):
    """How a call waits, which is the only difference between Generator and AsyncGenerator.

    The code that they share is written as coroutines. Generator's waiter blocks where the other would suspend, so there
    those coroutines run to their end in one step, with no event loop.
    """

    async def until_ready(self, descriptor: int, to_write: bool, seconds: float) -> bool:
        """Waits for up to that long, and says whether the socket is ready."""

    async def sleep(self, seconds: float) -> None: ...

    async def resolve(self, host: bytes, port: int, seconds: float) -> Sequence[tuple[Any, ...]]:
        """Gives what getaddrinfo gives for a stream."""


class Exchange(Protocol):
    """What a call sends, and how it reads the reply's bytes."""

    def request(self, timeout_ms: int, /) -> bytes:
        """Each try gets a new request, with the time that the daemon may take over it."""

    def receive(self, connection: Connection, /) -> bytes:
        return connection.recv(65536)


class FixedRequest(Exchange):
    def __init__(self, frame: bytes) -> None:
        self._frame = frame

    def request(self, timeout_ms: int) -> bytes:
        return self._frame


def os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def refusal(reply: _wire.Reply) -> Error:
    return Error(reply.code, printable(reply.body.decode(errors="replace")))


class Connection(_socket.socket):
    """A non-blocking socket, so it belongs to no event loop. One call at a time uses it.

    A program may close descriptors that it does not know, as one does that makes itself a daemon, and the number then
    goes to the next file that it opens. So the descriptor is used and closed only while it has the same inode.

    The base is the class written in C, which nobody patches, and which can be closed wherever an interrupt left it.
    """

    _file: tuple[int, int] | None = None

    def __init__(self, family: int) -> None:
        self._process = current_process()
        super().__init__(family)
        # In a program that closed its standard output, what it prints must not reach the daemon.
        if self.fileno() < _STANDARD_STREAMS:
            with socket.socket(fileno=self.detach()) as low:
                super().__init__(family, fileno=fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, _STANDARD_STREAMS))
        self._file = self._present_file()
        self.setblocking(False)
        _connections.add(self)

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        """This never calls shutdown(), which would end the connection for the other side of a fork too."""
        if self._file is not None and self._present_file() != self._file:
            self.detach()
        super().close()

    def disown(self) -> None:
        """Puts an unconnected socket under the same number, which also wakes a call that is waiting on it.

        To close the descriptor would make gevent abort the process, if a greenlet was waiting on it.
        """
        if self._present_file() == self._file:
            with contextlib.closing(_socket.socket(socket.AF_UNIX)) as blank:
                os.dup2(blank.fileno(), self.fileno(), inheritable=False)
            self._file = self._present_file()

    def is_usable(self) -> bool:
        return self._process == current_process() and self._present_file() == self._file

    def _check_usable(self) -> None:
        if not self.is_usable():
            raise os_error(errno.ECONNRESET)

    def _present_file(self) -> tuple[int, int] | None:
        try:
            status = os.fstat(self.fileno())
        except OSError as error:
            if error.errno != errno.EBADF:
                raise
            return None
        return status.st_dev, status.st_ino

    async def dial(self, target: Any, waiter: Waiter, deadline: float) -> None:
        self._check_usable()
        error = self.connect_ex(target)
        if error == errno.EINPROGRESS:
            await self._until_ready(waiter, deadline, to_write=True)
            error = self.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if error:
            raise os_error(error)
        if self.family == socket.AF_UNIX:
            return
        try:
            peer = self.getpeername()
        except OSError as failure:
            raise os_error(errno.ECONNRESET) if failure.errno == errno.ENOTCONN else failure from None
        # If nothing listens on a port of this host, the kernel may pick that very port as the source, and the socket
        # then connects to itself. We would take our own request, password and all, for the reply.
        if self.getsockname() == peer:
            # An orderly close would keep the port from a starting daemon for a minute.
            self.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            raise os_error(errno.ECONNREFUSED)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def round_trip(self, exchange: Exchange, waiter: Waiter, deadline: float) -> _wire.Reply:
        # The daemon gives up a little sooner, so that its reason arrives in time.
        left = deadline - now()
        request = exchange.request(max(int(1000 * (left - min(left / 5, 0.1))), 1))
        # A daemon that turns a connection away says why and hangs up, so a failed send still has a reply.
        # A request is small and the only one in flight, so it always fits the socket's buffer.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.send(request, socket.MSG_NOSIGNAL)
        received = b""
        while True:
            await self._until_ready(waiter, deadline, to_write=False)
            if not (part := exchange.receive(self)):
                raise os_error(errno.ECONNRESET)
            received += part
            if reply := _wire.read_reply(received):
                return reply

    async def _until_ready(self, waiter: Waiter, deadline: float, to_write: bool) -> None:
        while True:
            ready = await waiter.until_ready(self.fileno(), to_write, max(deadline - now(), 0))
            self._check_usable()
            if ready:
                return
            if now() >= deadline:
                raise os_error(errno.ETIMEDOUT)


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _disown_inherited() -> None:
    """If a signal handler or a greenlet forks, a call goes on in the child, and must not touch the parent's replies."""
    for connection in list(_connections):
        connection.disown()


os.register_at_fork(after_in_child=_disown_inherited)


async def connect(address: Address, waiter: Waiter, deadline: float) -> Connection:
    """Gives a connection that has logged in."""
    if not address.is_tcp:
        return await _dial(socket.AF_UNIX, address.path(), waiter, deadline)
    connection = await _dial_host(*address.host_and_port(), waiter, deadline)
    try:
        if password := address.password():
            reply = await connection.round_trip(FixedRequest(_wire.frame(_wire.LOG_IN, password)), waiter, deadline)
            # A daemon with no password says so. Going on lets a fleet give its clients the password first.
            if reply.code not in (_wire.OK, Code.UNSUPPORTED):
                raise refusal(reply)
    except BaseException:
        connection.close()
        raise
    return connection


async def _dial(family: int, target: Any, waiter: Waiter, deadline: float) -> Connection:
    connection = Connection(family)
    try:
        await connection.dial(target, waiter, deadline)
    except BaseException:
        connection.close()
        raise
    return connection


async def _dial_host(host: bytes, port: int, waiter: Waiter, deadline: float) -> Connection:
    """The name is looked up each time, since a service that restarts may get another address."""
    found = await waiter.resolve(host, port, deadline - now())
    errors: list[OSError] = []
    for family, *_, target in found:
        # An address that never answers must leave time for the next.
        is_last = len(errors) == len(found) - 1
        try:
            return await _dial(family, target, waiter, deadline if is_last else (now() + deadline) / 2)
        except OSError as error:
            if error.errno is None:
                raise
            errors.append(error)
    # A refusal says more than that this host lacks IPv6.
    raise next((error for error in errors if error.errno == errno.ECONNREFUSED), errors[-1])
