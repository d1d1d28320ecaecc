"""The supply in plain Python: the IDs that a handle has fetched and not yet given out, and how many to fetch next.

There is no lock here, since a KeyboardInterrupt can leave one held: in Python 3.14, even `with` does not prevent that.
Each step is one operation on a dict or a deque, and those are atomic with or without the GIL.
"""

from __future__ import annotations

import collections
import itertools
import time
from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4

from . import _wire
from ._clock import now
from ._connection import Exchange
from ._process import PerProcess
from ._wire import Grant, Key, Kind, encode_name, name_with

_MAX_NAMES = 256

# A round trip costs little when so many IDs share it, and each buffered ID takes memory.
_MAX_BATCH_SIZE = 2048

# Looking up an enum's member takes a good part of a buffered call's time.
_INTEGER = Kind.INTEGER


def batch_size(used: int, elapsed_seconds: float, window_seconds: float) -> int:
    """How many IDs to ask for, when `used` of the last batch were used in the time since that was asked for.

    What is left at the end of a window is wasted. So it is as many as would last four fifths of one at that rate, and
    at most twice as many as were used. client-lib/src/batch_size.hpp has the same rule.
    """
    enough = used * 0.8 * window_seconds / max(elapsed_seconds, 1e-9)
    return max(int(min(enough, 2 * used, _MAX_BATCH_SIZE)), 1)


class Batch:
    """It is made empty before its request is sent, and filled at most once."""

    def __init__(self, size: int) -> None:
        self.size = size  # How many IDs to ask for.
        self.kind: Kind | None = None
        self.unused: collections.deque[Any] = collections.deque()
        self.expires_at = 0.0
        self._asked_at = 0.0
        self._window_seconds = 0.0
        self._granted = 0

    def fill(self, grant: Grant, taken: int, asked_at: float) -> None:
        self._asked_at = asked_at
        self._window_seconds = grant.window_seconds
        self._granted = len(grant.ids)
        self.kind = grant.kind
        self.expires_at = asked_at + grant.window_seconds
        self.unused.extend(grant.ids[taken : taken + _MAX_BATCH_SIZE])

    def is_used_up(self) -> bool:
        return not self.unused or now() >= self.expires_at

    def next_size(self) -> int:
        return batch_size(self._granted - len(self.unused), now() - self._asked_at, self._window_seconds)


class Buffers:
    """One batch for each of a limited number of names. Any thread or signal handler may call at any time.

    A name never has two batches, whatever their kinds, so its IDs rise.
    """

    def __init__(self) -> None:
        self._batches: dict[str, Batch] = {}

    def take_one(self, name: str, kind: Kind) -> Any:
        """The fast path. It gives None if nothing is buffered."""
        batch = self._batches.get(name)
        if batch is None or batch.kind is not kind or now() >= batch.expires_at:
            return None
        try:
            return batch.unused.popleft()
        except IndexError:
            return None

    def begin_refill(self, name: str) -> Batch:
        """Replaces the name's batch with an empty one.

        A name that finds no room pays a round trip for each call. No good ID is discarded to make room.
        """
        last = self._batches.pop(name, None)
        batch = Batch(last.next_size() if last else 1)
        if len(self._batches) >= _MAX_NAMES:
            self._drop_one_that_is_used_up()
        if len(self._batches) < _MAX_NAMES:
            self._batches[name] = batch
        return batch

    def finish_refill(self, name: str, batch: Batch, grant: Grant, taken: int, asked_at: float) -> None:
        """Keeps what the caller did not take.

        Calls take turns, but requests still overlap when they come from two event loops, from a signal handler, or
        after a waiting call was interrupted. The batch that replaced this one may then have the lower IDs, since nobody
        knows which request the daemon served first. So neither is kept.
        """
        if self._batches.get(name) is batch:
            batch.fill(grant, taken, asked_at)
        else:
            self._batches.pop(name, None)

    def _drop_one_that_is_used_up(self) -> None:
        for name, batch in self._batches.copy().items():
            if batch.is_used_up():
                self._batches.pop(name, None)
                return


class BufferedSupply:
    def __init__(self, name: str) -> None:
        self.name = name
        self.buffers = PerProcess(Buffers)

    def integer(self, key: Key) -> int | None:
        id: int | None = self._take_one(key, _INTEGER)
        return id

    def integers(self, key: Key, count: int) -> list[int]:
        ids: list[int] = []
        while len(ids) < count and (id := self._take_one(key, _INTEGER)) is not None:
            ids.append(id)
        return ids

    def uuid(self) -> UUID | None:
        value = self._take_one(None, Kind.UUID)
        return None if value is None else _wire.complete_uuid7(value)

    def text(self, key: Key) -> str | None:
        text: str | None = self._take_one(key, Kind.TEXT)
        return text

    def _take_one(self, key: Key, kind: Kind) -> Any:
        return self.buffers.get().take_one(self.name if key is None else name_with(self.name, key), kind)


class Uuid4Supply(BufferedSupply):
    def uuid(self) -> UUID:
        return uuid4()

    def text(self, key: Key) -> str | None:
        return str(uuid4()) if key is None else None


class BufferedFetch(Exchange):
    def __init__(self, supply: BufferedSupply, kind: Kind, key: str | None, count: int) -> None:
        self._buffers = supply.buffers.get()
        self._name = name_with(supply.name, key)
        self._kind = kind
        self._wanted = count
        self._batch = self._buffers.begin_refill(self._name)
        self._count = min(max(count, self._batch.size), _wire.MAX_COUNT)
        self._asked_at = 0.0

    def request(self, timeout_ms: int) -> bytes:
        self._asked_at = now()
        return _wire.next_request(self._kind, self._name.encode(), self._count, timeout_ms)

    def finish(self, body: bytes, is_real: bool) -> tuple[int, Sequence[Any]]:
        # The caller takes its share before the window is looked at, so a late reply is never wasted on it.
        # A caller that wanted the other kind leaves them in the buffer.
        grant = _wire.read_grant(body, self._kind, self._count)
        share = grant.ids[: self._wanted if grant.kind is self._kind else 0]
        self._buffers.finish_refill(self._name, self._batch, grant, len(share), self._asked_at)
        return grant.kind, [*map(_wire.complete_uuid7, map(int, share))] if grant.kind is Kind.UUID else share


_STARTED_UNIX_MS = time.time_ns() // 1_000_000
_SNOWFLAKE_EPOCH_MS = 1288834974657

# All fakes count together, since tests that each make their own often share one database.
_counts = itertools.count()


class FakeSupply(BufferedSupply):
    """That of Generator.in_memory. It never runs out, so the handle never turns to a daemon.

    The IDs are as large as real ones, so tests meet the same pitfalls, and miss the small keys of their fixtures.
    """

    def _take_one(self, key: Key, kind: Kind) -> int | str:
        encode_name(name_with(self.name, key))  # A test should fail on a key that a daemon would refuse.
        first = _STARTED_UNIX_MS << 20 if kind is Kind.UUID else (_STARTED_UNIX_MS - _SNOWFLAKE_EPOCH_MS) << 22
        id = first + next(_counts)
        return str(id) if kind is Kind.TEXT else id
