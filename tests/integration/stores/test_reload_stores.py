"""What a stored counter remembers through a reload."""

from fleet import TODAY, UTC_OFFSET, await_hold, await_ids, await_refusal, counters_config, recover
from harness import increasing, succeed
from servers import Redis, stores_config
from servers.losses import Wipe


def daily_config(redis, settings=""):
    dates = f'epoch: 2022-01-01T00:00:00Z, utc_offset: "{UTC_OFFSET}"'
    generator = f"{{type: daily, store: shared, {dates}, prefetch: 0, {settings}}}"
    return stores_config(shared=redis.settings()) + f"\ngenerators: {{orders: {generator}}}"


def reload(daemon):
    succeed(daemon.cli("reload", "--timeout", "60s"))


def test_a_key_that_is_refused_keeps_its_room(host, server):
    redis = server(Redis).start()
    daemon = host(daily_config(redis, "max_keys: 1")).init().start()
    for _ in range(20):  # Its segments grow, so that one is in hand at the reload.
        await_ids(daemon, "orders:acme")
    reload(daemon)
    redis.set_highest(f"acme:{TODAY}", "no number")
    await_refusal(daemon, "orders:acme", "can't use the store")
    assert "max_keys" in daemon.refusal("orders:other")
    assert "too_many_keys" in daemon.problems()


def test_what_a_host_has_seen_and_its_roll_call_last_through_a_reload(host, server):
    redis = server(Redis).start()
    redis.set_highest("users", 0)
    daemon = host(counters_config(redis.settings())).init().start()
    before = await_ids(daemon, "users", 100)
    reload(daemon)
    Wipe(redis).happen()
    before += await_hold(daemon, "users")
    reload(daemon)
    assert await_hold(daemon, "users") == []
    recover(daemon, "--no-loss")
    assert increasing(before + await_ids(daemon, "users", 100))
