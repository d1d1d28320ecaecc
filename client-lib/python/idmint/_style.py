"""Turns a generator's numbers and UUIDs into its text, and back, as protocol/ids/id_style.hpp does."""

from __future__ import annotations

import enum
import re
import uuid
from typing import NamedTuple

MAX_ID = (1 << 63) - 1

_SPACES = " \t\r\n"
_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

# From Crockford's digits, and the letters that he takes for 0 and 1, to those that int() reads.
_TO_PYTHONS_DIGITS = str.maketrans(_DIGITS + "OIL", "0123456789abcdefghijklmnopqrstuv" + "011")

# By themselves, int() and uuid.UUID() would also take signs, underscores and the digits of other scripts.
_DECIMAL = re.compile("0*([0-9]{1,19})")
_BASE32 = re.compile("[0-7OILoil][0-9A-TV-Za-tv-z]{12}")
_ULID = re.compile("[0-7OILoil][0-9A-TV-Za-tv-z]{25}")
_TYPE_ID_SUFFIX = re.compile(f"[0-7][{_DIGITS.lower()}]{{25}}")
_UUID = re.compile(
    r"(\{)?(?:urn:uuid:|URN:UUID:)?"
    r"(?P<digits>[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})(?(1)\})"
)


class Text(enum.Enum):
    """The values are those on the wire."""

    PLAIN = 0
    BASE32 = 1
    ULID = 2
    TYPE_ID = 3
    SERIAL = 4


class Style(NamedTuple):
    """How a generator's IDs are written. Only the daemon writes a serial's."""

    is_of_uuids: bool
    text: Text = Text.PLAIN
    before: str = ""  # A TypeID's prefix, with its underscore.

    def write(self, id: int | uuid.UUID) -> str:
        if self.text is Text.PLAIN:
            return str(id)
        if self.text is Text.BASE32:
            return _to_base32(int(id), 13)
        ulid = _to_base32(int(id), 26)
        return ulid if self.text is Text.ULID else self.before + ulid.lower()

    def read(self, text: str) -> int | uuid.UUID | None:
        text = text.strip(_SPACES)
        if self.text is Text.BASE32:
            return _from_base32(text) if _BASE32.fullmatch(text) else None
        if self.text is Text.ULID:
            return uuid.UUID(int=_from_base32(text)) if _ULID.fullmatch(text) else None
        if self.text is Text.TYPE_ID:
            suffix = text.startswith(self.before) and _TYPE_ID_SUFFIX.fullmatch(text, len(self.before))
            return uuid.UUID(int=_from_base32(suffix[0])) if suffix else None
        if self.is_of_uuids:
            return uuid.UUID(found["digits"]) if (found := _UUID.fullmatch(text)) else None
        return int(found[1]) if (found := _DECIMAL.fullmatch(text)) and int(found[1]) <= MAX_ID else None

    def example(self) -> str:
        return self.write(
            uuid.UUID("017f22e2-79b0-7cc3-98c4-dc0c0c07398f") if self.is_of_uuids else 1307025659294674945
        )


PLAIN_INTEGERS = Style(is_of_uuids=False)
PLAIN_UUIDS = Style(is_of_uuids=True)


def _to_base32(number: int, length: int) -> str:
    return "".join([_DIGITS[number >> shift & 31] for shift in range(5 * (length - 1), -1, -5)])


def _from_base32(text: str) -> int:
    return int(text.upper().translate(_TO_PYTHONS_DIGITS), 32)
