"""The IDs of Generator.in_memory."""

from __future__ import annotations

import itertools
import time

from ._buffers import Buffers
from ._wire import Kind, encode_name

_STARTED_UNIX_MS = time.time_ns() // 1_000_000
_SNOWFLAKE_EPOCH_MS = 1288834974657

# All fakes count together, since tests that each make their own often share one database.
_counts = itertools.count()


class FakeBuffers(Buffers):
    """Buffers that never run out, so the handle never turns to a daemon.

    The IDs are as large as real ones, so tests meet the same pitfalls, and miss the small keys of their fixtures.
    """

    def take_one(self, name: str, kind: Kind) -> int | str:
        encode_name(name)  # A test should fail on a key that a daemon would refuse.
        first = _STARTED_UNIX_MS << 20 if kind is Kind.UUID else (_STARTED_UNIX_MS - _SNOWFLAKE_EPOCH_MS) << 22
        id = first + next(_counts)
        return str(id) if kind is Kind.TEXT else id
