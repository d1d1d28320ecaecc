"""Tells a child of fork from its parent."""

import os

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
