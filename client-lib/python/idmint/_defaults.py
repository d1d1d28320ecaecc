"""Default values for the columns of Django and SQLAlchemy models. Neither library is imported."""

from __future__ import annotations

import uuid
from typing import Any

from ._blocking import Generator
from ._wire import encode_name

_generators: dict[str, Generator] = {}
_are_fake = False


def use_fake_defaults(fake: bool = True) -> None:
    """Makes NextId, NextUuid and NextText take IDs from in-memory generators, or from the daemon again."""
    global _are_fake
    _are_fake = fake
    _generators.clear()


class _Default:
    """It holds only a name, so that a migration can write it down. Defaults with one name share a Generator."""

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

    def _generator(self) -> Generator:
        name = self.name
        return _generators.get(name) or _generators.setdefault(
            name, Generator.in_memory(name) if _are_fake else Generator(name)
        )


class NextId(_Default):
    """A default that gives the generator's next integer: `default=idmint.NextId("orders")`."""

    def __call__(self) -> int:
        return self._generator().next()


class NextUuid(_Default):
    """A default that gives the generator's next UUID."""

    def __call__(self) -> uuid.UUID:
        return self._generator().next_uuid()


class NextText(_Default):
    """A default that gives the generator's next ID as text."""

    def __call__(self) -> str:
        return self._generator().next_text()
