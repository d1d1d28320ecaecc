"""All that Generator and AsyncGenerator share."""

from __future__ import annotations

import operator
import os
import uuid
from collections.abc import Sequence
from typing import Any, TypeVar

from . import _wire
from ._address import Address
from ._buffers import Buffers, FakeBuffers
from ._clock import now
from ._connection import Waiter, refusal
from ._errors import Code, Error
from ._link import Link
from ._process import current_process
from ._style import MAX_ID, PLAIN_INTEGERS, PLAIN_UUIDS, Style, Text
from ._wire import Kind

_Self = TypeVar("_Self", bound="Handle")

# Of a text that is refused, in characters. The longest TypeID has 90.
_MOST_SHOWN = 100


class State:
    """What one process has of a handle. A child of fork starts a new one: no IDs, no connection and no held lock."""

    def __init__(self, buffers: Buffers, link: Link, queue: Any) -> None:
        self.buffers = buffers
        self.link = link
        self.queue = queue  # Calls wait here for their turn with the daemon. It is for fairness, not for uniqueness.
        self.style: Style | None = None


class Handle:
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
        self._states: dict[int, State] = {}

    @classmethod
    def in_memory(cls: type[_Self], name: str) -> _Self:
        """A fake for tests, which needs no daemon. Its IDs rise, and are unique within this process only.

        For any name but uuid4, it gives integers as large as snowflakes, their digits as text, and UUIDs of version 7.
        It knows no text forms, so to_text and from_text take both kinds, as plain digits and plain UUIDs.
        """
        handle = cls(name)
        handle._is_fake = True
        return handle

    def close(self) -> None:
        """Closes the connection and discards buffered IDs. A later call connects again."""
        self._states.clear()

    def __getstate__(self) -> dict[str, Any]:
        """A copy is a new handle, since two that had the same buffered IDs would repeat them."""
        return vars(self) | {"_states": {}}

    def _new_queue(self) -> Any:
        raise NotImplementedError

    def _state(self) -> State:
        process = current_process()
        state = self._states.get(process)
        if state is None:
            # No lock can guard this, since a fork may copy it held. Threads that race here all get the first one's.
            new = State(FakeBuffers() if self._is_fake else Buffers(), Link(self._address), self._new_queue())
            state = self._states.setdefault(process, new)
            for ancestor in self._states.copy().keys() - {process}:
                self._states.pop(ancestor, None)
        return state

    def _name_for(self, key: str | int | None) -> str:
        if key is None:
            return self._name
        generator, colon, _ = self._name.partition(":")
        if colon:
            raise Error(
                Code.INVALID, f"the handle for {self._name!r} has a key already; open {generator!r} to pass one"
            )
        # Adding strings takes an enum's value, where formatting would take its name in some versions of Python.
        if isinstance(key, str):
            return self._name + ":" + key
        if isinstance(key, int):
            return f"{self._name}:{key:d}"
        raise TypeError(f"a key is a str or an int, not {type(key).__name__}; convert it with str()")

    @staticmethod
    def _check_count(count: int) -> None:
        # No memory holds more, and a call that tried would use up IDs until its process was killed.
        if not 0 <= operator.index(count) < 2**32:
            raise ValueError(f"the count is {count}; ask for 0 or more IDs, and for fewer than 2**32 at a time")

    def _to_uuid(self, value: int) -> uuid.UUID:
        return uuid.uuid4() if self._makes_uuid4 else _wire.complete_uuid7(value)

    def _without_daemon(self, name: str, kind: Kind, wanted: int) -> Sequence[Any]:
        """Gives up to `wanted` IDs, or none if the daemon must be asked."""
        if not self._makes_uuid4:
            return self._state().buffers.take(name, kind, wanted)
        if kind is Kind.INTEGER:
            raise _wrong_kind(name, Kind.UUID)
        return [str(uuid.uuid4()) if kind is Kind.TEXT else 0]  # _to_uuid needs no value for these.

    async def _refill(self, name: str, kind: Kind, wanted: int, waiter: Waiter, deadline: float) -> Sequence[Any]:
        """Gives from 1 to `wanted` IDs. The caller has waited for its turn, and the one before may have left some."""
        while True:
            state = self._state()
            # A fork or close() during this call replaces the state, and the call then starts again. Its connection
            # may have been taken from it, and its IDs may be the parent's, or out of order with the new state's.
            try:
                ids = self._without_daemon(name, kind, wanted)
                ids = ids or await self._ask(state, name, kind, wanted, waiter, deadline)
                if ids and state is self._state():
                    return ids
            except _wire.Malformed:
                state.link.close()
                raise self._address.bad_reply() from None
            except Error:
                if state is self._state():
                    raise

    async def _ask(
        self, state: State, name: str, kind: Kind, wanted: int, waiter: Waiter, deadline: float
    ) -> Sequence[Any]:
        encoded_name = _wire.encode_name(name)
        batch = state.buffers.begin_refill(name)
        count = min(max(wanted, batch.size), _wire.MAX_COUNT)
        asked_at = 0.0

        def request(seconds: float) -> bytes:
            nonlocal asked_at
            asked_at = now()
            return _wire.next_request(kind, encoded_name, count, seconds)

        reply = await state.link.exchange(request, waiter, deadline, is_for_ids=True)
        if reply.code == _wire.MADE_BY_CLIENT:
            self._makes_uuid4 = True
            return []
        if reply.code == _wire.TEXT_ONLY:
            raise _wrong_kind(name, Kind.TEXT)
        if reply.code != _wire.OK:
            raise refusal(reply)

        # The caller takes its share before the window is looked at, so a late reply is never wasted on it.
        # A caller that wanted the other kind leaves them in the buffer.
        grant = _wire.read_grant(reply.body, kind, count)
        state.buffers.finish_refill(name, batch, grant, wanted if grant.kind is kind else 0, asked_at)
        if grant.kind is not kind:
            raise _wrong_kind(name, grant.kind)
        return grant.ids[:wanted]

    def _known_style(self) -> Style | None:
        """None if the daemon must be asked."""
        if self._makes_uuid4:
            return PLAIN_UUIDS
        return PLAIN_INTEGERS if self._is_fake else self._state().style

    async def _ask_for_style(self, waiter: Waiter, deadline: float) -> Style:
        """The caller has waited for its turn, and the one before may have asked."""
        if style := self._known_style():
            return style
        state = self._state()
        request = _wire.layout_request(_wire.encode_name(self._name))
        try:
            reply = await state.link.exchange(lambda _: request, waiter, deadline, is_for_ids=False)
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
