"""Gets a reply from the daemon, reconnecting until the deadline."""

from __future__ import annotations

import collections
import errno

from . import _wire
from ._address import Address, may_come_back
from ._clock import now
from ._connection import Connection, Exchange, Waiter, connect
from ._errors import Code

_LONGEST_PAUSE_SECONDS = 0.02
_LONGEST_TCP_PAUSE_SECONDS = 0.1  # Each try may ask a name server.

# A starting daemon sets its socket's group a moment after it makes the socket.
_PERMISSION_GRACE_SECONDS = 0.05


class Link:
    """Keeps a connection between requests.

    A call takes the connection away before it sends, and gives it back only once it has the whole reply. So wherever
    an exception or a cancellation ends the call, no later one can take that reply for its own.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: collections.deque[Connection] = collections.deque(maxlen=1)

    def close(self) -> None:
        self._idle.clear()

    async def ask(self, exchange: Exchange, waiter: Waiter, deadline: float, *, is_for_ids: bool) -> _wire.Reply:
        longest_pause = _LONGEST_TCP_PAUSE_SECONDS if self._address.is_tcp else _LONGEST_PAUSE_SECONDS
        pause = denied_for = 0.0
        met_development_daemon = False
        while True:
            try:
                reply = await self._try_once(exchange, waiter, deadline)
                # Only a reply for IDs says whether it is a development daemon's.
                if not is_for_ids or self._admits(reply):
                    return reply
                self.close()
                is_denied, worth_retrying, met_development_daemon = False, True, True
                failure = self._address.development_daemon()
            except OSError as error:
                # The kernel's errors have a number. This one is the program's, such as an alarm's TimeoutError.
                if error.errno is None:
                    raise
                is_denied = error.errno == errno.EACCES
                worth_retrying = denied_for < _PERMISSION_GRACE_SECONDS if is_denied else may_come_back(error)
                # The last try has little time, and its running out must not hide the cause.
                met_development_daemon = met_development_daemon and error.errno == errno.ETIMEDOUT
                if not met_development_daemon:
                    failure = self._address.explain(error)
            denied_for = denied_for + pause if is_denied else 0
            if worth_retrying:
                await waiter.sleep(max(min(pause, deadline - now()), 0))
            # A try with no time left would time out on a network, and hide the real cause.
            if not worth_retrying or now() >= deadline:
                raise failure
            pause = min(max(2 * pause, 0.001), longest_pause)

    def _admits(self, reply: _wire.Reply) -> bool:
        """Once a real daemon has given IDs, a development daemon at its address counts as no daemon."""
        if reply.is_from_development_daemon:
            return not self._address.has_given_real_ids
        if reply.code == _wire.OK:
            self._address.has_given_real_ids = True
        return True

    async def _try_once(self, exchange: Exchange, waiter: Waiter, deadline: float) -> _wire.Reply:
        connection = self._take_idle() or await connect(self._address, waiter, deadline)
        try:
            reply = await connection.round_trip(exchange, waiter, deadline)
        except BaseException:
            connection.close()
            raise
        if reply.code in (Code.BUSY, Code.UNAUTHORIZED):
            connection.close()
        else:
            self._idle.append(connection)
        return reply

    def _take_idle(self) -> Connection | None:
        try:
            connection = self._idle.pop()
        except IndexError:
            return None
        return connection if connection.is_usable() else None
