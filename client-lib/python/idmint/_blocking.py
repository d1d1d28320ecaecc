"""Generator, whose calls block the thread."""

from __future__ import annotations

import contextlib
import select
import socket
import threading
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from ._clock import now
from ._connection import Waiter
from ._handle import Handle
from ._process import current_process
from ._style import Style
from ._supply import with_shortcut
from ._wire import Key, Kind

_Result = TypeVar("_Result")


class Generator(Handle):
    """IDs from one of the daemon's generators. Threads may share it, and a child of fork may go on using it."""

    @with_shortcut
    def next(self, key: str | int | None = None) -> int:
        """The next integer ID, greater than all that this handle gave before for the same key.

        The key names a counter, or is the number for a layout's @field.
        """
        return self._supply.integer(key) or self._fetch(Kind.INTEGER, key, 1)[0]

    def take(self, count: int, key: str | int | None = None) -> list[int]:
        """A list of increasing IDs, which need not be consecutive. The timeout applies to each round trip."""
        self._check_count(count)
        while True:
            process = current_process()
            ids = self._supply.integers(key, count)
            while len(ids) < count:
                ids += self._fetch(Kind.INTEGER, key, count - len(ids))
            # If a greenlet or a signal handler forked meanwhile, the parent has the first of these IDs too.
            if process == current_process():
                return ids

    def next_uuid(self) -> uuid.UUID:
        """The next ID of a uuid7 or uuid4 generator. The generator called uuid4 needs no daemon."""
        return self._supply.uuid() or self._fetch(Kind.UUID, None, 1)[0]

    def next_text(self, key: str | int | None = None) -> str:
        """The next ID of any generator as text: a serial, TypeID, ULID or base32, or else digits or a UUID."""
        return self._supply.text(key) or self._fetch(Kind.TEXT, key, 1)[0]

    def to_text(self, id: int | uuid.UUID) -> str:
        """The text that next_text would have given for this ID, so that a program can store one and show the other.

        It spends no ID. The handle asks the daemon once how they are written. A serial has only text, and gives
        Code.WRONG_KIND.
        """
        id = self._checked_id(id)
        return self._write(self._style(), id)

    def from_text(self, text: str) -> int | uuid.UUID:
        """The opposite of to_text: an int or a UUID, whichever the generator makes.

        It ignores spaces around the text, and takes base32 and ULIDs in either case. Other text gives Code.INVALID, as
        does a TypeID with another prefix.
        """
        return self._read(self._style(), text)

    @staticmethod
    def _new_queue() -> _ThreadQueue:
        return _ThreadQueue()

    def _fetch(self, kind: Kind, given_key: Key, wanted: int) -> Sequence[Any]:
        key = self._checked_key(given_key)
        if ids := self._without_daemon(kind, key, wanted):
            return ids
        return self._in_turn(lambda waiter, deadline: self._refill(kind, key, wanted, waiter, deadline))

    def _style(self) -> Style:
        return self._known_style() or self._in_turn(self._ask_for_style)

    def _in_turn(self, ask: Callable[[Waiter, float], Coroutine[Any, Any, _Result]]) -> _Result:
        deadline = now() + self._timeout
        queue: _ThreadQueue = self._states.get().queue
        return queue.in_turn(lambda: _run(ask(_BlockingWaiter(), deadline)), self._timeout)


class _ThreadQueue:
    """Lets threads go to the daemon in the order in which they came, which a plain lock does not.

    Each caller holds a lock of its own, and waits for that of the caller before it. No lock is used twice, so an
    interrupted call can't block the queue for good.
    """

    def __init__(self) -> None:
        self._last = threading.Lock()
        self._callers: set[int] = set()

    def in_turn(self, action: Callable[[], _Result], timeout_seconds: float) -> _Result:
        caller = threading.get_ident()
        # This is a signal handler or a finalizer, which would wait for the call that it interrupted.
        if caller in self._callers:
            return action()
        own = threading.Lock()
        own.acquire()
        try:
            try:
                self._callers.add(caller)
                before, self._last = self._last, own
                if before.acquire(timeout=timeout_seconds):
                    _release(before)  # Without the GIL, two callers can find the same one before them.
                return action()
            finally:
                self._leave(caller, own)
        finally:
            self._leave(caller, own)  # An interrupt may have cut the first one short.

    def _leave(self, caller: int, own: threading.Lock) -> None:
        # In the other order, a signal handler that ran in between would wait for this lock.
        _release(own)
        self._callers.discard(caller)


def _release(lock: threading.Lock) -> None:
    with contextlib.suppress(RuntimeError):  # It is free already.
        lock.release()


class _BlockingWaiter:
    """It finds each function in its module at the time of the call, so it yields once gevent or eventlet patches it."""

    async def until_ready(self, descriptor: int, to_write: bool, seconds: float) -> bool:
        seconds = min(seconds, 3600)
        # eventlet removes poll. The select that it puts in place has no limit on a descriptor's number.
        if not hasattr(select, "poll"):
            reading, writing = ([], [descriptor]) if to_write else ([descriptor], [])
            return any(select.select(reading, writing, [], seconds))
        poll = select.poll()
        poll.register(descriptor, select.POLLOUT if to_write else select.POLLIN)
        return bool(poll.poll(1000 * seconds))

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def resolve(self, host: bytes, port: int, seconds: float) -> Sequence[tuple[Any, ...]]:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)


def _run(coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: _Result = finished.value
        return result
    raise AssertionError("a blocking waiter never suspends")
