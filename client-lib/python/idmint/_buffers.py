"""The IDs that a handle has fetched and not yet given out, and how many to fetch next."""

from __future__ import annotations

import itertools
import operator
import threading
from collections.abc import Iterator
from time import monotonic
from typing import Any, NamedTuple

from ._wire import MAX_COUNT, Grant, Kind

MAX_KEYS = 256


class Refill(NamedTuple):
    """A request that is under way."""

    name: str
    size: int  # as many IDs as will be used well within the window
    may_keep: bool
    grants_before: int


class Batch:
    __slots__ = ("kind", "unused", "expires_at", "_asked_at", "_window_seconds", "_size", "_granted")

    def __init__(self, grant: Grant, taken: int, size: int, asked_at: float) -> None:
        self.kind = grant.kind
        self.unused: Iterator[Any] = iter(grant.ids[taken:])
        self.expires_at = asked_at + grant.window_seconds
        self._asked_at = asked_at
        self._window_seconds = grant.window_seconds
        self._size = size
        self._granted = len(grant.ids)

    def is_spent(self) -> bool:
        return operator.length_hint(self.unused) == 0 or monotonic() >= self.expires_at

    def next_size(self) -> int:
        """It grows only while batches are used up early in their window, so a slow caller wastes no IDs."""
        if self._window_seconds == 0:
            return 1
        dropped = operator.length_hint(self.unused)
        windows = (monotonic() - self._asked_at) / self._window_seconds
        if dropped or windows >= 1:
            used_in_window = (self._granted - dropped) / max(windows, 1)
            return max(min(int(used_in_window * 0.8), self._size), 1)
        if self._granted >= self._size and windows < 0.4:
            return min(2 * self._granted, MAX_COUNT)
        return self._size


class Buffers:
    """At most one batch for each of up to MAX_KEYS names. Any thread may call at any time.

    A name never has two batches, whatever their kinds, so its IDs rise.
    """

    def __init__(self) -> None:
        # It is never held over a wait. A signal handler may take an ID while its own thread holds it.
        self._lock = threading.RLock()
        self._batches: dict[str, Batch] = {}
        self._grants = 0

    def take_one(self, name: str, kind: Kind) -> Any:
        """The fast path. It gives None if nothing is buffered."""
        with self._lock:
            batch = self._batches.get(name)
            if batch is not None and batch.kind is kind and monotonic() < batch.expires_at:
                return next(batch.unused, None)
        return None

    def take(self, name: str, kind: Kind, count: int) -> list[Any]:
        with self._lock:
            batch = self._batches.get(name)
            if batch is not None and batch.kind is kind and monotonic() < batch.expires_at:
                return list(itertools.islice(batch.unused, count))
        return []

    def begin_refill(self, name: str) -> Refill:
        """A name that finds no room pays a round trip for each call. No good ID is discarded to make room."""
        with self._lock:
            grants = self._grants  # A signal handler's refill can change it, even under the lock.
            last = self._batches.pop(name, None)
            if len(self._batches) >= MAX_KEYS:
                # The first gives up its place if it is spent. Otherwise the next refill looks at another.
                first = next(iter(self._batches))
                batch = self._batches.pop(first, None)
                if batch and not batch.is_spent() and grants == self._grants:
                    self._batches[first] = batch
            return Refill(name, last.next_size() if last else 1, len(self._batches) < MAX_KEYS, grants)

    def finish_refill(self, refill: Refill, grant: Grant, taken: int, asked_at: float) -> None:
        """Keeps what the caller did not take.

        Calls take turns, but requests still overlap when they come from two event loops, from a signal handler, or
        after a waiting call was interrupted. Nobody knows which of them the daemon served first, so nothing is kept.
        """
        batch = Batch(grant, taken, refill.size, asked_at)
        with self._lock:
            self._grants += 1
            if refill.may_keep and self._grants == refill.grants_before + 1:
                self._batches[refill.name] = batch
            else:
                self._batches.pop(refill.name, None)
