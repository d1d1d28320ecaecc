"""All that Generator and AsyncGenerator share."""

from __future__ import annotations

import functools
import operator
import os
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _wire
from ._address import Address
from ._clock import now
from ._connection import FixedRequest, Waiter, refusal
from ._errors import Code, Error
from ._link import Link
from ._process import PerProcess
from ._style import MAX_ID, PLAIN_INTEGERS, PLAIN_UUIDS, Style, Text
from ._supply import HasSupply, new_fetch, new_supply
from ._wire import Key, Kind

_Self = TypeVar("_Self", bound="Handle")

# Of a text that is refused, in characters. The longest TypeID has 90.
_MOST_SHOWN = 100


class State:
    """What one process has of a handle. A child of fork starts a new one: no connection and no held lock."""

    def __init__(self, address: Address, new_queue: Callable[[], Any]) -> None:
        self.link = Link(address)
        self.queue = new_queue()  # Calls wait here for their turn with the daemon, for fairness and not for uniqueness.
        self.style: Style | None = None


class Handle(HasSupply):
    def __init__(self, name: str, socket: str | os.PathLike[str] | None = None, timeout: float = 5.0) -> None:
        """Makes a handle for "generator" or "generator:key". The first ID connects, and garbage collection closes.

        The socket is the path or tcp://HOST:PORT that is given, else $IDMINT_SOCKET, else /run/idmint/idmint.sock. Over
        TCP, the password is in the file that $IDMINT_PASSWORD_FILE names. Both variables are read now.

        A call waits for up to `timeout` seconds for each round trip and reconnects meanwhile, so a restart goes
        unnoticed. Generator can't cut short the system's lookup of a host name.
        """
        if not 0 < timeout * 1000 < 2**32:
            raise ValueError(f"the timeout is {timeout}; give seconds, above 0 and under 49 days")
        self._address = Address(None if socket is None else os.fsdecode(socket))
        for text in (name, self._address.text):
            if "\0" in text:
                raise ValueError(f"{text!r} contains a NUL, which no name or path may")
        _wire.encode_name(name)
        self._name = name
        self._timeout = float(timeout)
        self._makes_uuid4 = name == "uuid4"
        self._is_fake = False
        self._start_empty()

    @classmethod
    def in_memory(cls: type[_Self], name: str) -> _Self:
        """A fake for tests, which needs no daemon. Its IDs rise, and are unique within this process only.

        For any name but uuid4, it gives integers as large as snowflakes, their digits as text, and UUIDs of version 7.
        It knows no text forms, so to_text and from_text take both kinds, as plain digits and plain UUIDs.
        """
        handle = cls(name)
        handle._is_fake = True
        handle._renew_supply()
        return handle

    def close(self) -> None:
        """Closes the connection and discards buffered IDs. A later call connects again."""
        # In the other order, a call could refill the old supply, and not find out that its state is old too.
        self._renew_supply()
        self._states.clear()

    def __getstate__(self) -> dict[str, Any]:
        """A copy is a new handle, since two that had the same buffered IDs would repeat them."""
        return {name: value for name, value in vars(self).items() if name not in ("_supply", "_states")}

    def __setstate__(self, settings: dict[str, Any]) -> None:
        vars(self).update(settings)
        self._start_empty()

    @staticmethod
    def _new_queue() -> Any:
        raise NotImplementedError

    def _start_empty(self) -> None:
        self._renew_supply()
        self._states = PerProcess(functools.partial(State, self._address, self._new_queue))

    def _renew_supply(self) -> None:
        self._supply = new_supply(self._name, makes_uuid4=self._makes_uuid4, is_fake=self._is_fake)

    def _checked_key(self, key: Key) -> str | None:
        name = _wire.name_with(self._name, key)
        _wire.encode_name(name)
        return None if key is None else name.partition(":")[2]

    @staticmethod
    def _check_count(count: int) -> None:
        # No memory holds more, and a call that tried would use up IDs until its process was killed.
        if not 0 <= operator.index(count) < 2**32:
            raise ValueError(f"the count is {count}; ask for 0 or more IDs, and for fewer than 2**32 at a time")

    def _without_daemon(self, kind: Kind, key: str | None, wanted: int) -> Sequence[Any]:
        """Gives up to `wanted` IDs, or none if the daemon must be asked."""
        if self._makes_uuid4:
            if kind is Kind.INTEGER:
                raise _wrong_kind(self._name, Kind.UUID)
            key = None  # It has been checked, and a random UUID has no use for it.
        if kind is Kind.INTEGER:
            return self._supply.integers(key, wanted)
        id = self._supply.uuid() if kind is Kind.UUID else self._supply.text(key)
        return [id] if id else []

    async def _refill(self, kind: Kind, key: str | None, wanted: int, waiter: Waiter, deadline: float) -> Sequence[Any]:
        """Gives from 1 to `wanted` IDs. The caller has waited for its turn, and the one before may have left some."""
        while True:
            state = self._states.get()
            # A fork or close() during this call replaces the state, and the call then starts again. Its connection
            # may have been taken from it, and its IDs may be the parent's, or out of order with the new supply's.
            try:
                ids = self._without_daemon(kind, key, wanted)
                ids = ids or await self._ask(state.link, kind, key, wanted, waiter, deadline)
                if ids and state is self._states.get():
                    return ids
            except _wire.Malformed:
                state.link.close()
                raise self._address.bad_reply() from None
            except Error:
                if state is self._states.get():
                    raise
            except BaseException:
                state.link.close()  # Its last reply may have had the loan, which no connection gets twice.
                raise

    async def _ask(
        self, link: Link, kind: Kind, key: str | None, wanted: int, waiter: Waiter, deadline: float
    ) -> Sequence[Any]:
        fetch = new_fetch(self._supply, kind, key, wanted, can_borrow=not self._address.is_tcp)
        while True:
            reply = await link.ask(fetch, waiter, deadline, is_for_ids=True)
            if reply.code == _wire.MADE_BY_CLIENT:
                self._makes_uuid4 = True
                self._renew_supply()
                return []
            if reply.code == _wire.TEXT_ONLY:
                raise _wrong_kind(self._name, Kind.TEXT)
            if reply.code != _wire.OK:
                raise refusal(reply)
            if not (share := fetch.finish(reply.body, not reply.is_from_development_daemon)):
                raise _wire.Malformed
            made, ids = share
            if made != kind:
                raise _wrong_kind(self._name, Kind(made))
            if ids:
                return ids
            if now() >= deadline:
                raise Error(
                    Code.TIMEOUT,
                    f"the daemon's IDs of {self._name!r} are still below those that this handle took from its lent "
                    "cursor; try again, and look for a program that corrupts its memory",
                )

    def _known_style(self) -> Style | None:
        """None if the daemon must be asked."""
        if self._makes_uuid4:
            return PLAIN_UUIDS
        return PLAIN_INTEGERS if self._is_fake else self._states.get().style

    async def _ask_for_style(self, waiter: Waiter, deadline: float) -> Style:
        """The caller has waited for its turn, and the one before may have asked."""
        if style := self._known_style():
            return style
        state = self._states.get()
        request = FixedRequest(_wire.layout_request(_wire.encode_name(self._name)))
        try:
            reply = await state.link.ask(request, waiter, deadline, is_for_ids=False)
            if reply.code != _wire.OK:
                raise refusal(reply)
            state.style = _wire.read_style(reply.body)
        except _wire.Malformed:
            state.link.close()
            raise self._address.bad_reply() from None
        return state.style

    @staticmethod
    def _checked_id(id: int | uuid.UUID) -> int | uuid.UUID:
        if isinstance(id, uuid.UUID):
            return id
        if not hasattr(id, "__index__"):
            raise TypeError(f"an ID is an int or a uuid.UUID, not {type(id).__name__}; from_text() reads text")
        if not 0 <= (number := operator.index(id)) <= MAX_ID:
            raise Error(Code.INVALID, "that is no ID, as it is negative or does not fit 63 bits")
        return int(number)

    def _write(self, style: Style, id: int | uuid.UUID) -> str:
        self._refuse_serial(style)
        if isinstance(id, uuid.UUID) != style.is_of_uuids and not self._makes_both_kinds():
            what = "UUIDs; give to_text() a uuid.UUID" if style.is_of_uuids else "integers; give to_text() an int"
            raise Error(Code.WRONG_KIND, f"{self._name!r} makes {what}")
        return style.write(id)

    def _read(self, style: Style, text: str) -> int | uuid.UUID:
        if not isinstance(text, str):
            raise TypeError(f"from_text() reads a str, not {type(text).__name__}")
        self._refuse_serial(style)
        id = style.read(text)
        if id is None and self._makes_both_kinds():
            id = PLAIN_UUIDS.read(text)
        if id is None:
            shown = repr(text[:_MOST_SHOWN]) + ("..." if len(text) > _MOST_SHOWN else "")
            raise Error(
                Code.INVALID, f"{shown} is not an ID of {self._name!r}; its IDs are written like {style.example()}"
            )
        return id

    def _makes_both_kinds(self) -> bool:
        return self._is_fake and not self._makes_uuid4

    def _refuse_serial(self, style: Style) -> None:
        if style.text is Text.SERIAL:
            raise Error(Code.WRONG_KIND, f"{self._name!r} is a serial, which has only text; store that")


def _wrong_kind(name: str, made: Kind) -> Error:
    what = {
        Kind.INTEGER: "integers; use next",
        Kind.UUID: "UUIDs; use next_uuid",
        Kind.TEXT: "only text; use next_text",
    }
    return Error(Code.WRONG_KIND, f"{name!r} makes {what[made]}()")
