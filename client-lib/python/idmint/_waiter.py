"""The only difference between Generator and AsyncGenerator: how a call waits.

The code that they share is written as coroutines. Generator's waiter blocks where the other would suspend, so there
those coroutines run to their end in one step, with no event loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol


class Waiter(Protocol):
    async def until_ready(self, descriptor: int, to_write: bool, seconds: float) -> bool:
        """Waits for up to that long, and says whether the socket is ready."""

    async def sleep(self, seconds: float) -> None: ...

    async def resolve(self, host: bytes, port: int, seconds: float) -> Sequence[tuple[Any, ...]]:
        """Gives what getaddrinfo gives for a stream."""
