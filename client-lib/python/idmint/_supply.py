"""Where a handle's IDs come from between its round trips.

The native module has libidmint's own supply, which borrows shared memory. Without it there are only buffers.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar
from uuid import UUID, SafeUUID

from ._buffered import BufferedFetch, BufferedSupply, FakeSupply, Uuid4Supply
from ._connection import Exchange
from ._wire import Key, Kind

try:
    from . import _native

    CAN_BORROW = True
except ImportError:
    CAN_BORROW = False

_Method = TypeVar("_Method")


class Supply(Protocol):
    """These never wait, and give nothing if the daemon must be asked. A bad key never gets an ID.

    Any thread or signal handler may call at any time. A child of fork finds it empty.
    """

    def integer(self, key: Key, /) -> int | None: ...

    def integers(self, key: Key, count: int, /) -> list[int]: ...

    def uuid(self) -> UUID | None: ...

    def text(self, key: Key, /) -> str | None: ...


class Fetch(Exchange, Protocol):
    """One call's requests for IDs. It may be dropped at any point."""

    def finish(self, body: bytes, is_real: bool, /) -> tuple[int, Sequence[Any]] | None:
        """Keeps a reply's IDs in the supply, and gives the Kind that they are, and the caller's share.

        With no share, though the kind is right, the next request is to be sent. None is for a malformed reply.
        `is_real` is false for a development daemon's.
        """


class HasSupply:
    # The shortcut reads a slot in half the time that it needs for a name. But with no GIL, other threads lock an object
    # to read its slot, and a child of fork can inherit that lock held.
    __slots__ = () if "t" in sys.abiflags else ("_supply",)

    _supply: Supply


def new_supply(name: str, *, makes_uuid4: bool, is_fake: bool) -> Supply:
    if is_fake and not makes_uuid4:
        return FakeSupply(name)
    if CAN_BORROW:
        return _native.Supply(name, makes_uuid4, UUID, SafeUUID.unknown)
    return Uuid4Supply(name) if makes_uuid4 else BufferedSupply(name)


def new_fetch(supply: Any, kind: Kind, key: str | None, count: int, can_borrow: bool) -> Fetch:
    """The key has been checked. Only a Unix socket can bring a loan."""
    if CAN_BORROW:
        return _native.Fetch(supply, kind, key, count, can_borrow)
    return BufferedFetch(supply, kind, key, count)


def with_shortcut(next_method: _Method) -> _Method:
    """For a method that gives `self._supply.integer(key)` if it can. The native module then does that part itself."""
    slot = vars(HasSupply).get("_supply")
    return _native.Shortcut(slot, next_method) if CAN_BORROW and slot else next_method
