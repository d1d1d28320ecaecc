"""The error that a call raises, and its codes."""

import enum
import re


class Code(enum.IntEnum):
    """The values of Error.code, which are those of IDMINT_ERR_* in idmint.h. They never change."""

    INVALID = 1
    UNSUPPORTED = 2
    UNKNOWN_NAME = 3
    NO_NODE = 4
    EXHAUSTED = 5
    CLOCK_ROLLBACK = 6
    UNAVAILABLE = 7
    TIMEOUT = 8
    NOT_ADMIN = 9
    TOO_MANY_KEYS = 10
    BUSY = 11
    UNAUTHORIZED = 13
    NO_DAEMON = 64
    NO_PERMISSION = 65
    WRONG_KIND = 66
    BAD_REPLY = 67
    SYSTEM = 68


_TRANSIENT = {Code.CLOCK_ROLLBACK, Code.UNAVAILABLE, Code.TIMEOUT, Code.BUSY, Code.NO_DAEMON}

# Control characters, and the surrogates that stand for bytes which were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def is_printable(text: str) -> bool:
    return not _UNPRINTABLE.search(text)


def printable(text: str) -> str:
    """The text with escapes in place of whatever could act on a terminal or break a log's line."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class Error(Exception):
    """The text gives the cause and the fix. `code` is a plain int, which compares equal to a Code."""

    __module__ = "idmint"  # Tracebacks and pickles then name it as users do.

    def __init__(self, code: int, message: str) -> None:
        super().__init__(int(code), message)  # Without both, it could not be unpickled from a worker process.
        self.code = int(code)
        self.message = message

    def __str__(self) -> str:
        return self.message

    @property
    def transient(self) -> bool:
        """Whether the same call may succeed later, as after an outage or a pause."""
        return self.code in _TRANSIENT
