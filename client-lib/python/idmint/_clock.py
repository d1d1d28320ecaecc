"""The clock of deadlines and windows."""

import functools
import time
from collections.abc import Callable

# A program's tests may freeze time.monotonic, as freezegun does. A call would then wait for an absent daemon forever,
# and buffered IDs would outlive their window.
now: Callable[[], float] = functools.partial(time.clock_gettime, time.CLOCK_MONOTONIC)
