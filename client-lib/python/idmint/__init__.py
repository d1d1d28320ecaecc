"""Unique database keys from an idmint daemon.

    orders = idmint.Generator("snowflake")  # Make one for each generator, and keep it.
    order_id = orders.next()

Generator blocks, and AsyncGenerator is for asyncio. NextId, NextUuid and NextText are column defaults for Django and
SQLAlchemy. A call that fails raises Error, and the handle stays usable.

Speed: from its third call on, a handle on the Unix socket usually takes IDs of every kind from shared memory, with
libidmint's own code. That needs the native module, which is built at install time on Linux if there is a compiler;
CAN_BORROW says whether it is there. Otherwise IDs are fetched in batches, and discarded after the generator's
`prefetch` time. A batch starts at one ID and grows only while IDs are used quickly, so a slow caller wastes none, but
pays a round trip for each. Any number of keys share a handle's connection, and up to 256 have buffered IDs at a time.
Text and numbers from one handle rise together.

Threads may share a handle, with or without the GIL, and are served in the order in which they came. After gevent's or
eventlet's monkey patching, a waiting call lets other greenlets run.

A fork may come at any moment, also from C code as in uWSGI. The child keeps using its handles, and inherits no buffered
ID, shared memory, connection or held lock. A copy of a handle, by pickle or copy, likewise starts empty.

An exception in the middle of a call, such as KeyboardInterrupt, closes the connection, so that no later call gets that
reply. A signal handler may take IDs.
"""

from typing import TYPE_CHECKING

from ._blocking import Generator
from ._defaults import NextId, NextText, NextUuid, use_fake_defaults
from ._errors import Code, Error
from ._supply import CAN_BORROW

__all__ = [
    "CAN_BORROW",
    "AsyncGenerator",
    "Code",
    "Error",
    "Generator",
    "NextId",
    "NextText",
    "NextUuid",
    "use_fake_defaults",
]

if TYPE_CHECKING:
    from ._asyncio import AsyncGenerator
else:

    def __getattr__(name):
        # asyncio is slow to import, and it imports ssl, which gevent wants to patch first.
        if name == "AsyncGenerator":
            from ._asyncio import AsyncGenerator

            return AsyncGenerator
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
