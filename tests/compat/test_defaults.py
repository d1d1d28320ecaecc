"""A setting that a config leaves out means what it meant in the release. Each default is read from its effect."""

import contextlib
import re
import stat
import time

import wire
from fleet import await_refusal, await_store, counters_config, pool_config
from harness import CURRENT, DAY, HOUR, RELEASED, run, succeed, unix_seconds, wait_for
from servers import Etcd, Redis, stores_config


def unchanged(observe):
    """Gives what was observed, for the test to check that it says something."""
    released = observe(RELEASED)
    assert observe(CURRENT) == released
    return released


def test_the_shipped_config_of_the_release_gives_the_same_generators(host):
    settings = ("type", "prefetch_ms", "layout", "epoch_ms", "tick_ms", "utc_offset", "max_keys", "left", "store")

    def generators(version):
        config = (RELEASED.source / "config/idmint.yaml").read_text()
        daemon = host(config, version=version).init().start()  # This tree's counters get `scope: host`.
        found = {each["name"]: {key: each.get(key) for key in settings} for each in daemon.status()["generators"]}
        return found, daemon.ids("sequence", 3), daemon.id("daily") % 2**32, daemon.problems()

    found, first_ids, first_count, problems = unchanged(generators)
    assert found["snowflake"]["layout"] == "twitter" and found["sequence"]["max_keys"] > 0
    assert (first_ids, first_count, problems) == ([1, 2, 3], 1, ["no_node"])


def test_paths(host):
    def paths(version):
        daemon = host("{}", version=version)
        # A check only reads, and names the state's folder whatever it finds there.
        checked = run(version.bin / "idmintd", "--config", daemon.config, "--check")
        text = (checked.stdout + checked.stderr).replace(str(daemon.config), "")
        text += succeed(run(version.bin / "idmintd", "--help")) + succeed(run(version.bin / "idmint", "next", "--help"))
        return set(re.findall(r"(?<= )/\w+/[\w./]*\w", text))

    released = paths(RELEASED)
    assert len(released) == 3 and released <= paths(CURRENT)


def test_the_socket_and_the_limits_on_connections(host, cleanup):
    def limits(version):
        daemon = host(version=version).init().start()
        socket = daemon.socket.stat()
        return stat.S_IMODE(socket.st_mode), socket.st_gid, daemon.status()["clients"]["limit"]

    def share_of_one_user(version):
        daemon = host("max_connections: 20", version=version).init().start()

        def connects():
            connection = cleanup.enter_context(daemon.connect())
            with contextlib.suppress(ConnectionError, EOFError):
                # A status would not show the limit, since an admin gets one beyond it.
                return wire.ask(connection, wire.next_frame("uuid7")).code == wire.OK
            return False

        return sum(connects() for _ in range(20))

    assert unchanged(limits)[0] == 0o660
    assert 0 < unchanged(share_of_one_user) < 20


def test_how_far_the_clock_may_move(host):
    def followed(version):
        found = []
        for step in (-HOUR, 7 * DAY - HOUR, 7 * DAY + HOUR):
            daemon = host(fake_clock=True, version=version).init().start()
            daemon.id()
            daemon.set_clock(step)
            daemon.id()
            found.append("clock_jump" not in daemon.problems())
        for downtime in (365 * DAY - HOUR, 365 * DAY + HOUR):
            daemon = host(fake_clock=True, version=version).init().start()
            daemon.id()
            daemon.stop().set_clock(downtime)
            found.append("clock_jump" not in daemon.start().problems())
        return found

    assert unchanged(followed) == [True, True, False, True, False]


def test_how_far_a_burst_may_lead(host):
    """A burst's lead depends on the machine's speed, so max_lead is read from the advice for a lost state instead.

    That names a time which is max_lead and a margin ahead, rounded up to a second. The rounding gives the milliseconds.
    """

    def advised_times(version):
        daemon = host(fake_clock=True, version=version, env={"TZ": "UTC"})
        times = []
        for milliseconds in (749, 751):
            daemon.freeze_clock(f"2030-01-01 00:00:00.{milliseconds}")
            times.append(unix_seconds(re.search(r"2030-\S+Z", daemon.idmintd().stderr)[0]))
        return times

    before, after = unchanged(advised_times)
    assert after == before + 1


def test_the_ports_of_stores(host):
    def addresses(version):
        # A name with an empty label is never looked up, so nothing is dialled on these well-known ports.
        place = {"host": "no..host"}
        config = stores_config(cache={"type": "redis"} | place, db={"type": "mysql", "database": "ids"} | place)
        return [store["address"] for store in host(config, version=version).init().start().status()["stores"]]

    assert all(re.fullmatch(r"no\.\.host:\d+", address) for address in unchanged(addresses))


def test_a_stores_timeout_and_its_refusal_to_lose_data(host, server):
    def observe(version):
        redis = server(Redis, "--appendonly", "no").start()
        redis.set_highest("users", 10)
        issued = await_refusal(host(counters_config(redis.settings()), version=version).init().start(), "users", "lose")
        redis.pause()
        daemon = host(counters_config(redis.settings()), version=version).init().start()
        await_store(daemon, "down", "no answer within")
        return issued, re.search(r"no answer within (\w+)", daemon.status()["stores"][0]["error"])[1]

    assert unchanged(observe)[0] == []


def test_the_first_node_number_and_a_claims_window(host, server):
    def observe(version):
        config = pool_config(server(Etcd).start().settings())
        daemon = host(config, fake_clock=True, version=version, env={"TZ": "UTC"})
        now = unix_seconds("2030-01-01T00:00:00Z")
        windows = []
        # The clock stands still between steps, so each renewal shows its window exactly. It doubles up to the setting.
        while len(windows) < 2 or windows[-1] != windows[-2]:
            daemon.freeze_clock(time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(now)))
            if not windows:
                daemon.init().start()
            daemon.id()  # A step counts for claims only after a minute, or once it has dated an ID.

            def renewed():
                until = daemon.status()["claim_until"]
                return until and unix_seconds(until) > now + 1 and unix_seconds(until) - now

            windows.append(wait_for(renewed, "a renewal", 60))
            now += int(windows[-1]) - 1
        return daemon.status()["node"], windows[-1]

    node, window = unchanged(observe)
    assert node == 0 and window > 30
