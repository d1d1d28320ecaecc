"""Five busy hosts, some durable and some ephemeral, whose store fails over, is restored, restarts or is wiped."""

import collections
import json
import threading

import pytest

import wire
from fleet import TODAY, UTC_OFFSET, await_hold, await_incident, await_roll_call_end, count_of, recover, set_up
from harness import assert_distinct, succeed, wait_for
from servers import Etcd, MariaDB, Postgres, Redis, stores_config
from servers.losses import Failover, Restart, Restore, Wipe, start_primary

SEGMENT = 2000
GENERATORS = f"""
generators:
  users:   {{type: sequence, store: shared, start_after: 0, segment: {SEGMENT}}}
  invoice: {{type: serial, store: shared, format: "INV{{yyyy}}-{{n:9}}", zone: "{UTC_OFFSET}", segment: {SEGMENT}}}
  tickets: {{type: sequence, store: shared, start_after: 0, segment: 5, key_format: "{{name}}", create_keys: true}}
  orders:  {{type: daily, store: shared, epoch: 2022-01-01T00:00:00Z, utc_offset: "{UTC_OFFSET}"}}
"""

# Hosts hold enough of these to outlast any roll call.
RESERVED = ["users", "invoice"]
# These go to the store all the time, so they must wait when it is away.
UNRESERVED = ["tickets", "tickets:acme", "orders"]
# Only the host that is killed uses this one, until it is dead.
PRIVATE = "tickets:solo"


def number_in(name, text):
    return int(text.partition("-")[2]) if name == "invoice" else count_of(name, int(text))


class Member:
    """A host with two clients. The one that takes only what has a reserve must never be refused."""

    def __init__(self, daemon, has_snowflake):
        self.daemon = daemon
        self.taken = collections.defaultdict(list)
        self.errors = []
        self.reserved = RESERVED + ["snowflake"] * has_snowflake
        self.stopping = threading.Event()
        self.clients = []

    def ask(self, connection, name, count):
        reply = wire.ask(connection, wire.frame(wire.NEXT_TEXT, wire.next_body(name, count, 2000)))
        texts = wire.as_texts(reply) if reply.code == wire.OK else []
        self.taken[name] += texts
        return texts, reply

    def take(self, name, count):
        with self.daemon.connect() as connection:
            while count > 0:
                count -= len(wait_for(lambda: self.ask(connection, name, count)[0], f"{name} to issue", 60))

    def use_up_what_it_holds(self):
        """Its last IDs then come from segments that it took during this call."""
        for name in RESERVED:
            self.take(name, self.reserve(name) + 1)
        for name in UNRESERVED:
            self.take(name, 12)
        for name in RESERVED:
            while self.reserve(name) < SEGMENT // 4:
                self.take(name, 200)

    def reserve(self, name):
        with self.daemon.connect() as connection:
            generators = json.loads(wire.ask(connection, wire.frame(wire.STATUS)).body)["generators"]
        return next(each["reserve"] or 0 for each in generators if each["name"] == name)

    def start_clients(self):
        def keep_asking(names, pause_seconds, errors):
            try:
                with self.daemon.connect() as connection:
                    while not self.stopping.wait(pause_seconds):
                        replies = [self.ask(connection, name, 1)[1] for name in names]
                        errors += [reply for reply in replies if reply.code != wire.OK]
            except (OSError, EOFError) as error:
                self.errors.append(error)

        for work in ((self.reserved, 0.1, self.errors), (UNRESERVED, 0.03, [])):
            self.clients.append(threading.Thread(target=keep_asking, args=work, daemon=True))
            self.clients[-1].start()

    def stop_clients(self):
        self.stopping.set()
        for client in self.clients:
            client.join()


class Fleet:
    """Its last two hosts are ephemeral. Redis can't keep node numbers, so there the hosts have no snowflakes."""

    def __init__(self, host, proxy, cleanup, **settings):
        self.proxy = proxy
        has_pool = proxy.server.type != "redis"
        config = stores_config(shared=proxy.server.settings(proxy.port, heartbeat="200ms", **settings))
        config += GENERATORS.replace('"{name}"', f'"{proxy.server.counter_prefix}{{name}}"')
        config += "  snowflake: {type: snowflake}\nnode: {store: shared}\n" * has_pool
        daemons = [host(config + "state: ephemeral" * (number >= 3)).init().start() for number in range(5)]
        set_up(daemons[0])
        self.everyone = [Member(daemon, has_pool) for daemon in daemons]
        self.alive = list(self.everyone)
        for member in self.alive:
            for name in member.reserved:
                member.take(name, 1)
        self.move_on()
        for member in self.alive:
            member.start_clients()
            cleanup.callback(member.stop_clients)

    def move_on(self):
        for member in self.alive:
            member.use_up_what_it_holds()

    def daemons(self):
        return [member.daemon for member in self.alive]

    def highest(self, name):
        return max((text for member in self.everyone for text in member.taken[name]), key=lambda t: number_in(name, t))

    def apply_loss(self, loss, *other_names):
        """Proves, before any host can put them back, that the counters are below IDs that clients have."""
        tags = {"invoice": f"invoice:{TODAY[:4]}", "orders": f"orders:{TODAY}"}
        self.proxy.disconnect()
        highest = {name: number_in(name, self.highest(name)) for name in (*RESERVED, *UNRESERVED, *other_names)}
        store = loss.happen()
        behind = {name for name in highest if (store.highest(tags.get(name, name)) or 0) < highest[name]}
        if isinstance(loss, Restart):
            assert not behind
        else:
            assert behind >= set(highest) - {"orders"}  # A daily counter's segments may be too large for that.
        self.proxy.reconnect(store)

    def assert_unharmed(self):
        self.move_on()
        await_roll_call_end(*self.daemons())
        for name in {name for member in self.everyone for name in list(member.taken)}:
            assert_distinct(*(member.taken[name].copy() for member in self.everyone))
        assert [error for member in self.everyone for error in member.errors] == []


# A failover of etcd loses nothing; test_node_claims.py kills its leader.
@pytest.mark.parametrize(
    "kind, loss",
    [
        (kind, loss)
        for loss in (Failover, Restore, Wipe, Restart)
        for kind in (Postgres, MariaDB, Redis, Etcd)
        if (kind, loss) != (Etcd, Failover)
    ],
)
def test_no_id_repeats_and_only_a_wipe_or_a_dead_host_needs_an_admin(host, server, proxy_to, cleanup, kind, loss):
    proxy = proxy_to(start_primary(server, kind))
    risk = {"accept_data_loss": True} if (kind, loss) == (Redis, Failover) else {}
    fleet = Fleet(host, proxy, cleanup, **risk)
    admin = fleet.daemons()[0]

    coming = loss(proxy.server, server)
    fleet.move_on()
    fleet.apply_loss(coming)
    if loss is Wipe:  # The list of hosts went with it, so only the admin knows that none is missing.
        recover(admin, "--no-loss")
    fleet.assert_unharmed()

    # The host that dies has the highest IDs, of which the others know nothing.
    victim = fleet.alive.pop()
    victim.take(PRIVATE, 1)
    coming = loss(proxy.server, server)
    fleet.move_on()
    victim.use_up_what_it_holds()
    victim.take(PRIVATE, 30)
    victim.stop_clients()
    victim.daemon.kill()
    fleet.apply_loss(coming, PRIVATE)

    if loss is not Restart:
        incident = await_incident(admin)
        assert await_hold(admin, PRIVATE) == []
        assert incident in succeed(admin.cli("store", "recover", "shared"))
        for name in {"orders", "snowflake"} & set(victim.taken):
            fleet.alive[0].take(name, 5000)
        if loss is Failover:
            recover(admin, "--skip", 100_000)
        else:
            recover(admin, highest={name: fleet.highest(name) for name in (*RESERVED, *UNRESERVED[:2], PRIVATE)})
    fleet.alive[1].take(PRIVATE, 40)
    fleet.assert_unharmed()
