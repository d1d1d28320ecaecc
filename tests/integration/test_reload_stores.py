"""What a stored counter remembers through a reload."""

import time

from fleet import TODAY, UTC_OFFSET, await_ids, await_refusal, try_ids
from harness import succeed, wait_for
from servers import Redis, stores_config


def daily_config(redis, settings=""):
    dates = f'epoch: 2022-01-01T00:00:00Z, utc_offset: "{UTC_OFFSET}"'
    generator = f"{{type: daily, store: shared, {dates}, prefetch: 0, {settings}}}"
    return stores_config(shared=redis.settings()) + f"\ngenerators: {{orders: {generator}}}"


def reload(daemon):
    succeed(daemon.cli("reload", "--timeout", "60s"))


def lose_counter(daemon, redis, key):
    """Returns once the daemon has seen that it is gone."""
    redis.delete(f"{key}:{TODAY}")

    def is_seen():
        try_ids(daemon, f"orders:{key}", 1000, timeout_ms=50)
        return "duplicates_possible" in daemon.problems()

    wait_for(is_seen, "the loss to be seen")


def test_a_key_that_is_lost_and_then_refused_keeps_its_room(host, server):
    redis = server(Redis).start()
    daemon = host(daily_config(redis, "max_keys: 1")).init().start()
    for _ in range(20):  # Its segments grow, so that one is in hand at the reload.
        await_ids(daemon, "orders:acme")
    reload(daemon)
    lose_counter(daemon, redis, "acme")
    redis.set_highest(f"acme:{TODAY}", "no number")
    await_refusal(daemon, "orders:acme", "can't use the store")
    assert "max_keys" in daemon.refusal("orders:other")
    assert "too_many_keys" in daemon.problems()


def test_the_pause_after_a_loss_lasts_through_a_reload(host, server):
    redis = server(Redis).start()
    daemon = host(daily_config(redis)).init().start()
    await_ids(daemon, "orders:acme")
    before_loss = time.monotonic()
    lose_counter(daemon, redis, "acme")
    redis.set_highest(f"acme:{TODAY}", 10**6)  # as other hosts would
    reload(daemon)
    await_ids(daemon, "orders:acme")
    assert time.monotonic() - before_loss > 2.99
