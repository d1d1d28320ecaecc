"""Tells a child of fork from its parent."""

import contextlib
import os
from collections.abc import Callable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")

_forks = 0


def current_process() -> int:
    """A number that differs from that of every process from which this one inherited its memory.

    A fork made from C, as uWSGI's is, may run none of Python's hooks, so the kernel is asked each time. The hook is
    for a child that has an ancestor's process ID, which is possible in a new PID namespace or after the ancestor's end.
    """
    return os.getpid() + _forks


def _count_fork() -> None:
    global _forks
    _forks += 1 << 32


os.register_at_fork(after_in_child=_count_fork)


class PerProcess(Generic[_Value]):
    """A value that is made when it is first needed, and again in each child of fork."""

    def __init__(self, make: Callable[[], _Value]) -> None:
        self._make = make
        self._values: dict[int, _Value] = {}

    def get(self) -> _Value:
        process = current_process()
        value = self._values.get(process)
        if value is None:
            # No lock can guard this, since a fork may copy it held. Threads that race here all get the first one's.
            value = self._values.setdefault(process, self._make())
            for ancestor in self._values.copy().keys() - {process}:
                with contextlib.suppress(KeyError):
                    del self._values[ancestor]
        return value

    def clear(self) -> None:
        self._values.clear()
