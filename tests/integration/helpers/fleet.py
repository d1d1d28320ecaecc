"""What the tests of shared stores have in common."""

import contextlib
import datetime
import time

import wire
from harness import TWITTER_EPOCH, succeed, wait_for
from manual import doc_blocks
from servers import stores_config

# It is about noon in this zone, so no test sees the day change.
ZONE = datetime.timezone(datetime.timedelta(hours=12 - time.gmtime().tm_hour))
UTC_OFFSET = datetime.datetime.now(ZONE).isoformat()[-6:]
TODAY = datetime.datetime.now(ZONE).strftime("%Y:%m:%d")

# Where the generators of counters_config() count.
TAGS = {"users": "users", "orders": f"orders:{TODAY}"}


def counters_config(settings, users=""):
    return (
        stores_config(shared=settings)
        + f"""
node: 39
generators:
  users: {{type: sequence, store: shared, {users}}}
  orders: {{type: daily, store: shared, epoch: 2022-01-01T00:00:00Z, utc_offset: "{UTC_OFFSET}", prefetch: 0}}
  snowflake: {{type: snowflake}}
  local: {{type: sequence}}
"""
    )


def pool_config(settings, pool="", layout="twitter"):
    return (
        stores_config(shared=settings)
        + f"""
node: {{store: shared, {pool}}}
generators:
  snowflake: {{type: snowflake, layout: {layout}}}
  local: {{type: sequence}}
"""
    )


def manuals_fleet(store):
    """The config of fleet.md, pointed at this store, and the command that sets it up."""
    (text,), (_, command) = (doc_blocks("fleet.md", "Setting up", language) for language in ("yaml", "sh"))
    return stores_config(db=store.settings()) + text[text.index("node:") :], command


def count_of(name, id):
    return id & 0xFFFFFFFF if name.startswith("orders") else id


def node_of(id):
    return id >> 12 & 1023


def unix_ms(id):
    return (id >> 22) + TWITTER_EPOCH


def ask(daemon, name="snowflake", count=1, timeout_ms=20000):
    """The daemon's own answer, where the library would try again."""
    with daemon.connect() as connection:
        return wire.ask(connection, wire.next_frame(name, count, timeout_ms))


def try_ids(daemon, name="snowflake", count=1, timeout_ms=20000):
    return ids_in(ask(daemon, name, count, timeout_ms))


def ids_in(reply):
    return wire.as_ids(reply) if reply.code == wire.OK else []


def ask_at_once(daemon, names):
    """Gives the ID of each name, asked for on a connection of its own."""
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(daemon.connect()) for _ in names]
        for connection, name in zip(connections, names):
            connection.sendall(wire.next_frame(name))
        return [wire.as_run(wire.read_reply(connection)).first for connection in connections]


def await_ids(daemon, name="snowflake", count=1):
    ids = []
    while len(ids) < count:
        ids += wait_for(lambda: try_ids(daemon, name, count - len(ids)), f"{name} to issue", 60)
    return ids


def await_refusal(daemon, name, words, timeout_ms=20000):
    """Gives the IDs that were issued first."""
    ids = []

    def refused():
        reply = ask(daemon, name, 1000, timeout_ms)
        ids.extend(ids_in(reply))
        return reply.code != wire.OK and words in reply.body.decode()

    wait_for(refused, f"{name} to be refused with {words!r}", 60)
    return ids


def await_ok(daemon):
    wait_for(lambda: daemon.status()["state"] == "ok", "status to be ok", 60)


def await_store(daemon, state, error=""):
    def reached():
        store = daemon.status()["stores"][0]
        return (
            store["state"] == state
            and error in (store["error"] or "")
            and (state == "down" or store["last_ago_ms"] is not None)
        )

    wait_for(reached, f"the store to be {state} {error}", 60)


def warnings(daemon):
    return " ".join(f"{warning['code']}: {warning['message']}" for warning in daemon.status()["warnings"])


def raise_above(daemon, name, above):
    succeed(daemon.cli("raise", name, "--above", above, "--yes"))


def set_up(daemon, store="shared"):
    succeed(daemon.cli("store", "init", store))
    return daemon


def await_incident(daemon):
    """Waits until a roll call needs an admin, and gives the code that `store recover` wants."""

    def incident():
        return [found["incident"] for found in daemon.status()["problems"] if found["code"] == "store_changed"]

    return wait_for(incident, "the roll call to need an admin", 60)[0]


def await_hold(daemon, name):
    """Waits until a counter is refused for want of an admin. Gives the IDs that the host still held."""
    await_incident(daemon)
    return await_refusal(daemon, name, "idmint store recover", timeout_ms=200)


def recover(daemon, *how, highest=None):
    """`highest` has the highest ID of each name."""
    command = ["store", "recover", "shared", "--incident", await_incident(daemon), *how]
    if highest:
        command += ["--highest", "-"]
    return succeed(daemon.cli(*command, stdin="".join(f"{name},{id}\n" for name, id in (highest or {}).items())))


def await_roll_call_end(*daemons):
    """Waits until no host has a problem, or is in a roll call."""

    def is_settled(status):
        return not status["problems"] and not {"store_changed", "store_down"} & {w["code"] for w in status["warnings"]}

    for daemon in daemons:
        wait_for(lambda: is_settled(daemon.status()), "the roll call to end", 60)


def roll_calls(daemon):
    return daemon.status()["stores"][0]["fleet"]["roll_calls"]
