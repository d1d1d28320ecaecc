"""Configs and situations that several of the compatibility tests set up."""

import uuid

from fleet import UTC_OFFSET, await_refusal, raise_above
from servers import stores_config

DAILY = f'type: daily, epoch: 2022-01-01T00:00:00Z, utc_offset: "{UTC_OFFSET}"'

LOCAL_GENERATORS = f"""
generators:
  snowflake: {{type: snowflake}}
  events: {{type: snowflake, layout: sonyflake}}
  invoices: {{type: sequence, increment: 10, offset: 5, start_after: 37}}
  tickets: {{{DAILY}}}
  uuid7: {{type: uuid7}}
  order_no: {{type: serial, format: "SO{{yyyy}}-{{n:6}}"}}
"""
STORED_GENERATORS = f"""
  users: {{type: sequence, store: shared}}
  orders: {{{DAILY}, store: shared}}
"""

LOCAL_NAMES = ["snowflake", "events", "invoices", "invoices:eu", "tickets", "tickets:vip", "uuid7", "order_no"]
STORED_NAMES = ["users", "users:staff", "orders", "orders:refund"]


def full_config(store, node="39", **other_stores):
    """Has every kind of generator that the release has, both local and in the store."""
    stores = stores_config(shared=store.settings(), **other_stores)
    return stores + f"node: {node}" + LOCAL_GENERATORS + STORED_GENERATORS


def create_stored_sequences(store):
    """A daemon adopts a shared sequence, and never creates one by itself."""
    store.set_highest("users", 1000)
    store.set_highest("staff", 2000)


def parse_id(line):
    if line.startswith("SO"):
        return line
    return uuid.UUID(line) if "-" in line else int(line)


def lose_counter(daemon, store, name, tag):
    """Sets a stored sequence back behind the running daemon, until the daemon notices. Gives its highest ID."""
    raise_above(daemon, name, 5000)
    ids = daemon.ids(name, 10)
    daemon.stop()
    store.set_highest(tag, 100)
    return max(ids + await_refusal(daemon.start(), name, "lost data"))
