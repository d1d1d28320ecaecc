"""Unique database keys from an idmint daemon. docs/python.md is the manual.

    orders = idmint.Generator("snowflake")
    order_id = orders.next()

Threads may share a Generator, and a child of fork may go on using it.
"""

from typing import TYPE_CHECKING

from ._blocking import Generator
from ._defaults import NextId, NextText, NextUuid, use_fake_defaults
from ._errors import Code, Error

__all__ = ["AsyncGenerator", "Code", "Error", "Generator", "NextId", "NextText", "NextUuid", "use_fake_defaults"]

if TYPE_CHECKING:
    from ._asyncio import AsyncGenerator
else:

    def __getattr__(name):
        # asyncio is slow to import, and it imports ssl, which gevent wants to patch first.
        if name == "AsyncGenerator":
            from ._asyncio import AsyncGenerator

            return AsyncGenerator
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
