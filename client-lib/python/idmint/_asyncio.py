"""AsyncGenerator, whose calls leave the event loop free."""

from __future__ import annotations

import asyncio
import errno
import socket
import threading
import uuid
from collections.abc import Sequence
from typing import Any

from ._clock import now
from ._connection import os_error
from ._handle import Handle
from ._style import Style
from ._wire import Key, Kind


class AsyncGenerator(Handle):
    """Generator for asyncio, whose calls leave the event loop free while they wait.

    A call may be cancelled at any point; at worst some IDs go unused. The handle belongs to no event loop, so it may be
    made at import. Loops in several threads may share it, but it keeps no batch when their requests overlap.
    """

    async def next(self, key: str | int | None = None) -> int:
        """The next integer ID, greater than all that this handle gave before for the same key.

        The key names a counter, or is the number for a layout's @field.
        """
        return self._supply.integer(key) or (await self._fetch(Kind.INTEGER, key, 1))[0]

    async def take(self, count: int, key: str | int | None = None) -> list[int]:
        """A list of increasing IDs, which need not be consecutive. The timeout applies to each round trip."""
        self._check_count(count)
        ids = self._supply.integers(key, count)
        while len(ids) < count:
            ids += await self._fetch(Kind.INTEGER, key, count - len(ids))
        return ids

    async def next_uuid(self) -> uuid.UUID:
        """The next ID of a uuid7 or uuid4 generator. The generator called uuid4 needs no daemon."""
        return self._supply.uuid() or (await self._fetch(Kind.UUID, None, 1))[0]

    async def next_text(self, key: str | int | None = None) -> str:
        """The next ID of any generator as text: a serial, TypeID, ULID or base32, or else digits or a UUID."""
        return self._supply.text(key) or (await self._fetch(Kind.TEXT, key, 1))[0]

    async def to_text(self, id: int | uuid.UUID) -> str:
        """The text that next_text would have given for this ID, so that a program can store one and show the other.

        It spends no ID. The handle asks the daemon once how they are written. A serial has only text, and gives
        Code.WRONG_KIND.
        """
        id = self._checked_id(id)
        return self._write(await self._style(), id)

    async def from_text(self, text: str) -> int | uuid.UUID:
        """The opposite of to_text: an int or a UUID, whichever the generator makes.

        It ignores spaces around the text, and takes base32 and ULIDs in either case. Other text gives Code.INVALID, as
        does a TypeID with another prefix.
        """
        return self._read(await self._style(), text)

    @staticmethod
    def _new_queue() -> _TaskQueue:
        return _TaskQueue()

    async def _fetch(self, kind: Kind, given_key: Key, wanted: int) -> Sequence[Any]:
        key = self._checked_key(given_key)
        if ids := self._without_daemon(kind, key, wanted):
            return ids
        deadline = now() + self._timeout
        # The lock is fair, and those who came earlier give up earlier, so this wait needs no timeout of its own.
        async with self._states.get().queue.lock():
            return await self._refill(kind, key, wanted, _LoopWaiter(), deadline)

    async def _style(self) -> Style:
        if style := self._known_style():
            return style
        deadline = now() + self._timeout
        async with self._states.get().queue.lock():
            return await self._ask_for_style(_LoopWaiter(), deadline)


class _TaskQueue(threading.local):
    """An asyncio lock serves one event loop, so each thread has one for the loop that it is running."""

    _loop: asyncio.AbstractEventLoop | None = None

    def lock(self) -> asyncio.Lock:
        loop = asyncio.get_running_loop()
        if loop is not self._loop:
            self._lock = asyncio.Lock()
            self._loop = loop
        return self._lock


class _LoopWaiter:
    async def until_ready(self, descriptor: int, to_write: bool, seconds: float) -> bool:
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[bool] = loop.create_future()

        def finish(ready: bool) -> None:
            if not outcome.done():
                outcome.set_result(ready)

        (loop.add_writer if to_write else loop.add_reader)(descriptor, finish, True)
        timer = loop.call_later(seconds, finish, False)
        try:
            return await outcome
        finally:
            timer.cancel()
            (loop.remove_writer if to_write else loop.remove_reader)(descriptor)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def resolve(self, host: bytes, port: int, seconds: float) -> Sequence[tuple[Any, ...]]:
        """Only a name goes to the loop's threads, which may all be busy."""
        try:
            return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        except socket.gaierror:
            lookup = asyncio.ensure_future(asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM))
        try:
            # Before Python 3.12, wait_for can swallow a cancellation.
            if not (await asyncio.wait([lookup], timeout=seconds))[0]:
                raise os_error(errno.ETIMEDOUT)
            return lookup.result()
        finally:
            lookup.cancel()
