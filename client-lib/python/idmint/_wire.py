"""The bytes of the binary protocol, which docs/protocol.md describes."""

from __future__ import annotations

import enum
import os
import struct
import uuid
from collections.abc import Sequence
from typing import NamedTuple, Union

from ._errors import Code, Error, is_printable
from ._style import MAX_ID, Style, Text

# Requests.
NEXT = 1
LOG_IN = 6
NEXT_TEXT = 7
LAYOUT = 10

# Replies that are no Code, since callers never see them.
OK = 0
MADE_BY_CLIENT = 12
TEXT_ONLY = 14

MAX_COUNT = 1 << 20

Key = Union[str, int, None]

_MAGIC = 0xD1
_FLAG_DEVELOPMENT = 2
_MAX_NAME_BYTES = 128
_MAX_REPLY_BYTES = 1 << 20
_HEADER = struct.Struct("<BBHI")
_NEXT_REQUEST = struct.Struct("<IIB")
_RUN = struct.Struct("<QQIIB")
_TEXTS = struct.Struct("<II")
_LAYOUT_START = struct.Struct("<qqB")
_FIELDS_LENGTH = struct.Struct("<I")
_STYLE_START = struct.Struct("<BBBQB")

# The forms that each text can have: 0 is an integer, 1 a UUIDv7 and 2 a UUIDv4.
_FORMS = {Text.PLAIN: (0, 1, 2), Text.BASE32: (0,), Text.ULID: (1,), Text.TYPE_ID: (1,), Text.SERIAL: (0,)}


class Malformed(Exception):
    """These bytes did not come from idmintd."""


class Kind(enum.IntEnum):
    """The values are also those of Call::Kind in the native module."""

    INTEGER = 0
    UUID = 1
    TEXT = 2


class Reply(NamedTuple):
    code: int
    body: bytes
    is_from_development_daemon: bool


class Grant(NamedTuple):
    kind: Kind
    ids: Sequence[int] | Sequence[str]
    window_seconds: float


def name_with(name: str, key: Key) -> str:
    if key is None:
        return name
    generator, colon, _ = name.partition(":")
    if colon:
        raise Error(Code.INVALID, f"the handle for {name!r} has a key already; open {generator!r} to pass one")
    # Adding strings takes an enum's value, where formatting would take its name in some versions of Python.
    if isinstance(key, str):
        return name + ":" + key
    if isinstance(key, int):
        return f"{name}:{key:d}"
    raise TypeError(f"a key is a str or an int, not {type(key).__name__}; convert it with str()")


def encode_name(name: str) -> bytes:
    """Refuses what the daemon would: a name that is too long, has control characters or has an empty part."""
    encoded = name.encode()
    if len(encoded) > _MAX_NAME_BYTES:
        raise Error(
            Code.INVALID,
            f"a name is at most {_MAX_NAME_BYTES} bytes with its key, and this one has {len(encoded)}; shorten it",
        )
    if not is_printable(name):
        raise Error(Code.INVALID, f"the name {name!r} must be UTF-8 without control characters")
    generator, colon, key = name.partition(":")
    if not generator or (colon and not key):
        raise Error(Code.INVALID, f"the name {name!r} has an empty part; write GENERATOR or GENERATOR:KEY")
    return encoded


def frame(code: int, body: bytes) -> bytes:
    return _HEADER.pack(_MAGIC, code, 0, len(body)) + body


def next_request(kind: Kind, name: bytes, count: int, timeout_ms: int) -> bytes:
    return frame(NEXT_TEXT if kind is Kind.TEXT else NEXT, _NEXT_REQUEST.pack(count, timeout_ms, len(name)) + name)


def layout_request(name: bytes) -> bytes:
    return frame(LAYOUT, bytes([len(name)]) + name)


def read_reply(received: bytes) -> Reply | None:
    """Gives None while the frame is incomplete. Only one request is ever in flight, so nothing may follow it."""
    if received[0] != _MAGIC:
        raise Malformed
    if len(received) < _HEADER.size:
        return None
    _, code, flags, length = _HEADER.unpack_from(received)
    body = received[_HEADER.size :]
    if not len(body) <= length <= _MAX_REPLY_BYTES:
        raise Malformed
    return Reply(code, body, bool(flags & _FLAG_DEVELOPMENT)) if len(body) == length else None


def read_grant(body: bytes, asked_kind: Kind, asked_count: int) -> Grant:
    try:
        return _read_texts(body, asked_count) if asked_kind is Kind.TEXT else _read_run(body, asked_count)
    except (struct.error, UnicodeDecodeError):
        raise Malformed from None


def _read_run(body: bytes, asked_count: int) -> Grant:
    first, stride, count, window_ms, kind = _RUN.unpack_from(body)
    last = first + (count - 1) * stride
    if not 1 <= count <= asked_count or kind > 1 or last > MAX_ID or (count > 1 and stride == 0):
        raise Malformed
    return Grant(Kind(kind), range(first, last + 1, stride or 1), window_ms / 1000)


def _read_texts(body: bytes, asked_count: int) -> Grant:
    count, window_ms = _TEXTS.unpack_from(body)
    if not 1 <= count <= asked_count:
        raise Malformed
    texts, end = [], _TEXTS.size
    for _ in range(count):
        start = end + 1
        if start > len(body) or not start < (end := start + body[end]) <= len(body):
            raise Malformed
        texts.append(body[start:end].decode())
    return Grant(Kind.TEXT, texts, window_ms / 1000)


def read_style(layout_reply: bytes) -> Style:
    """The style follows the generator's type and its layout's fields."""
    try:
        *_, type_bytes = _LAYOUT_START.unpack_from(layout_reply)
        rest = layout_reply[_LAYOUT_START.size + type_bytes :]
        (fields_bytes,) = _FIELDS_LENGTH.unpack_from(rest)
        rest = rest[_FIELDS_LENGTH.size + fields_bytes :]
        form, text, _width, _field_mask, before_bytes = _STYLE_START.unpack_from(rest)
        before, _after_bytes = struct.unpack_from(f"{before_bytes}sB", rest, _STYLE_START.size)
        style = Style(form != 0, Text(text), before.decode())
    except (struct.error, ValueError):
        raise Malformed from None
    if form not in _FORMS[style.text] or not (style.text is Text.SERIAL or is_printable(style.before)):
        raise Malformed
    return style


def complete_uuid7(value: int) -> uuid.UUID:
    """The daemon sends milliseconds and a counter. The random bits are never pooled, so a fork can't share them."""
    unix_ms, counter_high, counter_low = value >> 20, value >> 8 & 0xFFF, value & 0xFF
    random = int.from_bytes(os.urandom(7), "big") >> 2
    return uuid.UUID(int=unix_ms << 80 | 7 << 76 | counter_high << 64 | 2 << 62 | counter_low << 54 | random)
