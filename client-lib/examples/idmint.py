"""A binding to libidmint for Python 3.9 and later. Copy this file into your project.

    orders = idmint.Generator("snowflake")
    order_id = orders.next()

Threads may share a Generator, and a child of os.fork() may go on using it.
"""

from __future__ import annotations

import ctypes
import math
import os
import uuid
import weakref
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

__all__ = ["Error", "Generator"]


class _Options(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("socket", c_char_p), ("timeout_ms", c_uint32)]


_library = ctypes.CDLL("libidmint.so.1")
_library.idmint_open.argtypes = [c_char_p, POINTER(_Options), POINTER(c_void_p)]
_library.idmint_next.argtypes = [c_void_p, POINTER(c_uint64)]
_library.idmint_fill.argtypes = [c_void_p, POINTER(c_uint64), c_size_t]
_library.idmint_next_uuid.argtypes = [c_void_p, c_char_p]
_library.idmint_close.argtypes = [c_void_p]
_library.idmint_close.restype = None
_library.idmint_last_error.restype = c_char_p
_library.idmint_error_is_transient.argtypes = [c_int]


class Error(Exception):
    """The text gives the cause and the cure, and `code` is one of idmint.h's IDMINT_ERR_*."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)  # both, or it could not be unpickled from a worker process
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    @property
    def transient(self) -> bool:
        """Whether the same call may succeed later with nobody's help."""
        return bool(_library.idmint_error_is_transient(self.code))


def _check(code: int) -> None:
    if code != 0:
        raise Error(code, _library.idmint_last_error().decode(errors="replace"))


def _c_string(text: bytes) -> bytes:
    if b"\0" in text:
        raise ValueError(f"{text!r} contains a NUL, which no name or path may")
    return text


class Generator:
    """A handle for "generator" or "generator:key". The first ID connects, and garbage collection closes.

    The socket is the one given, else $IDMINT_SOCKET, else the default. A call waits for the daemon for up to
    `timeout` seconds, without holding the GIL.
    """

    def __init__(self, name: str, socket: str | os.PathLike[str] | None = None, timeout: float = 5.0) -> None:
        if not 0 < timeout * 1000 < 2**32:
            raise ValueError(f"the timeout is {timeout}; give seconds, above 0 and under 49 days")
        path = None if socket is None else _c_string(os.fsencode(socket))
        options = _Options(ctypes.sizeof(_Options), path, math.ceil(timeout * 1000))
        self._handle = c_void_p()
        _check(_library.idmint_open(_c_string(name.encode()), options, self._handle))
        # Tied to the handle, which each call holds, and skipped at exit, when a daemon thread may be in one.
        weakref.finalize(self._handle, _library.idmint_close, self._handle.value).atexit = False

    def next(self) -> int:
        """The next integer ID, greater than all that this handle gave before."""
        value = c_uint64()
        _check(_library.idmint_next(self._handle, value))
        return value.value

    def take(self, count: int) -> list[int]:
        """So many increasing IDs, which need not be consecutive."""
        values = (c_uint64 * count)()
        _check(_library.idmint_fill(self._handle, values, count))
        return list(values)

    def next_uuid(self) -> uuid.UUID:
        """The next ID of a UUID generator."""
        value = ctypes.create_string_buffer(16)
        _check(_library.idmint_next_uuid(self._handle, value))
        return uuid.UUID(bytes=value.raw)
