"""Default values for the columns of Django and SQLAlchemy models. Neither library is imported."""

from __future__ import annotations

import sys
import uuid
from typing import Any

from ._blocking import Generator
from ._handle import Handle
from ._wire import encode_name

_handles: dict[tuple[type[Handle], str], Handle] = {}
_are_fake = False


def use_fake_defaults(fake: bool = True) -> None:
    """Makes NextId, NextUuid and NextText take IDs from in-memory generators, or from the daemon again."""
    global _are_fake
    _are_fake = fake
    _handles.clear()


def _is_in_async_session() -> bool:
    """An AsyncSession calls defaults on the event loop, from a greenlet in which SQLAlchemy can await for them."""
    greenlet = sys.modules.get("greenlet")
    return greenlet is not None and type(greenlet.getcurrent()).__module__.startswith("sqlalchemy.")


class _Default:
    """It holds only a name, so that a migration can write it down. Defaults with one name share their handles."""

    def __init__(self, name: str) -> None:
        encode_name(name)
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Default) and self.deconstruct() == other.deconstruct()

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"idmint.{type(self).__name__}({self.name!r})"

    def deconstruct(self) -> tuple[str, tuple[str], dict[str, Any]]:
        """Tells Django how to write this into a migration."""
        kind = type(self)
        module = "idmint" if kind.__module__ == __name__ else kind.__module__
        return f"{module}.{kind.__name__}", (self.name,), {}

    def _take(self, method: str) -> Any:
        if not _is_in_async_session():
            return getattr(self._handle(Generator), method)()
        from ._asyncio import AsyncGenerator

        util = sys.modules["sqlalchemy.util"]
        await_ = getattr(util, "await_", None) or util.await_only  # its name before SQLAlchemy 2.1
        return await_(getattr(self._handle(AsyncGenerator), method)())

    def _handle(self, kind: type[Handle]) -> Handle:
        key = kind, self.name
        return _handles.get(key) or _handles.setdefault(
            key, kind.in_memory(self.name) if _are_fake else kind(self.name)
        )


class NextId(_Default):
    """A default that gives the generator's next integer: `default=idmint.NextId("orders")`."""

    def __call__(self) -> int:
        id: int = self._take("next")
        return id


class NextUuid(_Default):
    """A default that gives the generator's next UUID."""

    def __call__(self) -> uuid.UUID:
        id: uuid.UUID = self._take("next_uuid")
        return id


class NextText(_Default):
    """A default that gives the generator's next ID as text."""

    def __call__(self) -> str:
        text: str = self._take("next_text")
        return text
