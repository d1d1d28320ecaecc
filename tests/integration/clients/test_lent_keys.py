"""Keys, serials and text from shared memory, on the real daemon and library."""

import os
import time

import pytest

from borrowers import Handle, KeyCounters
from harness import increasing, memory_kib, wait_for
from network import over_tcp

CONFIG = """
node: 39
generators:
  seq:     {type: sequence}
  day:     {type: daily}
  no:      {type: serial, format: "{yyyy}{MM}{dd}{n:9}"}
  count:   {type: serial, format: "{n}"}
  keyed:   {type: serial, format: "{key}-{n:3}-x"}
  sharded: {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}
  typeid:  {type: uuid7, text: typeid, prefix: cus}
"""
KILLS = int(os.environ.get("IDMINT_TEST_KILLS", 100)) // 10
DAY = 86_400


def config_with_only(serial):
    """The formats of these two could give one text."""
    other = {"no": "  count:", "count": "  no:"}[serial]
    return "\n".join(line for line in CONFIG.splitlines() if not line.startswith(other))


def lent(daemon):
    return {loan["name"]: loan for loan in daemon.status()["loans"]}


@pytest.fixture
def daemon(host):
    return host(config_with_only("no")).init().start()


@pytest.mark.parametrize(
    "name, call",
    [
        ("seq", "next 1 acme"),
        ("day", "next 1 acme"),
        ("seq", "text 1 acme"),
        ("no", "text 1"),
        ("keyed", "text 1 acme"),
        ("keyed:acme", "text 1"),
        ("sharded", "next 1 21"),
        ("sharded:21", "next 1"),
        ("typeid", "text 1"),
    ],
)
def test_a_slow_caller_of_any_kind_soon_needs_no_daemon(daemon, cleanup, name, call):
    if name == "no" and time.time() % DAY > DAY - 15:
        time.sleep(15)  # Nothing is lent just before midnight.
    handle = Handle(daemon, cleanup, name, timeout_ms=10_000)
    taken = []
    for _ in range(12):
        taken += handle.say(call)[1:]
        time.sleep(0.02)
    assert len(taken) == 12 and increasing(taken if "text" in call and name != "seq" else list(map(int, taken)))
    assert name.startswith("sharded") == all(text.isdigit() and int(text) % 16 == 5 for text in taken)

    status = daemon.status()
    (client,), (loan,) = status["clients"]["busiest"], status["loans"]
    assert (client["issued"], loan["name"]) == (12, name.split(":")[0])
    assert loan["issued"] == 12 - client["requests"] >= 9


def test_the_calls_that_never_block(daemon, cleanup):
    for name, verb, key in (
        ("seq", "next", ""),
        ("seq", "next", " acme"),
        ("keyed", "text", " a"),
        ("typeid", "uuid", ""),
    ):
        handle = Handle(daemon, cleanup, name, timeout_ms=3_600_000)
        daemon.pause()
        assert handle.say(f"try-{verb} 1{key}")[:3] == ["error", "69", "1"]
        daemon.resume()
        taken = [handle.say(f"{verb} 1{key}")[1] for _ in range(3)]
        daemon.status()  # which has the terms' limits renewed
        taken += handle.say(f"try-{verb} 5{key}")[1:]
        assert len(taken) == 8 and increasing(taken)
        daemon.stop()
        assert handle.say(f"try-{verb} 1{key}")[:2] == ["error", "69"]
        daemon.start()
    assert daemon.id("seq:acme") == 9


def test_a_busy_caller_that_only_tries_is_refilled_from_the_loan(daemon, cleanup):
    handle = Handle(daemon, cleanup, "sharded")
    for _ in range(3):
        handle.say("next 1 5")
        time.sleep(0.02)
    verdict, *ids = handle.say("try-next 20000 5")
    assert verdict == "ok" and increasing(list(map(int, ids)))


def test_a_handle_writes_each_text_in_the_format_of_its_time(daemon, cleanup):
    handle = Handle(daemon, cleanup, "keyed")
    assert [handle.say(f"text 3 {key}")[-1] for key in "ab"] == ["a-003-x", "b-003-x"]
    daemon.configure(config_with_only("no").replace("{key}-{n:3}-x", "{key}-{n:5}-x"))
    daemon.reload()
    assert [handle.say(f"text 3 {key}")[1:] for key in "ab"] == [[f"{key}-0000{n}-x" for n in "456"] for key in "ab"]


def test_sixteen_processes_and_socket_clients_count_keys_and_a_serial_through_restarts_and_reloads(listening, cleanup):
    daemon = listening(config_with_only("count"), password=None)
    steps, step = 6, 150_000
    processes = KeyCounters(daemon, cleanup, "seq", "count").add(16).add(2, env=over_tcp(daemon, password_file=False))
    for done in range(steps):
        processes.allow((done + 1) * step)
        processes.await_above(done * step + step // 2)
        loans = lent(daemon)
        assert loans["seq"]["keys"] > 900 and loans["seq"]["issued"] > 0 and loans["count"]["issued"] > 0
        daemon.stop().start() if done % 2 else daemon.reload()
    processes.await_above(steps * step - 1)
    ids = processes.ids_by_counter()
    assert len(ids) == 1001 and sum(map(len, ids.values())) >= steps * step
    assert [counter for counter, taken in ids.items() if sorted(taken) != list(range(1, len(taken) + 1))] == []


def test_kills_and_a_midnight_cause_no_repeat_and_no_disorder(listening, cleanup):
    daemon = listening(config_with_only("no"), password=None, fake_clock=True)
    processes = KeyCounters(daemon, cleanup, "seq", "no")

    def set_time_of_day(seconds):
        daemon.set_clock(seconds - time.time() % DAY)

    def take_lent_ids():
        def are_lent():
            processes.allow(processes.highest() + 3000)
            return sum(loan["issued"] > 0 for loan in lent(daemon).values()) == 2

        wait_for(are_lent, "lent keys and serials", seconds=120)

    # A borrower takes nothing unless its clock is the daemon's.
    set_time_of_day(DAY - 600)
    processes.add(16, env=daemon.env).add(1, env=over_tcp(daemon, password_file=False))
    for kill in range(KILLS):
        if kill == KILLS // 2:
            set_time_of_day(DAY - 5)
            midnight = time.monotonic() + 5
            while time.monotonic() < midnight + 0.5:
                processes.allow(processes.highest() + 300)
                time.sleep(0.02)
        take_lent_ids()
        daemon.kill().start()
    ids = processes.ids_by_counter()
    assert [counter for counter, taken in ids.items() if len(set(taken)) != len(taken)] == []
    assert len({serial // 10**9 for serial in ids[KeyCounters.SERIAL]}) == 2
    assert "loan_spoiled" not in daemon.log()


@pytest.mark.unsanitized
def test_a_key_costs_its_borrower_and_the_daemon_little_shared_memory(daemon, cleanup):
    handle = Handle(daemon, cleanup, "seq")
    handle.say("next 3 first")
    before = [memory_kib(handle.process.pid, field) for field in ("RssAnon", "RssShmem")]
    for key in range(2000):
        assert handle.say(f"next 2 {key}") == ["ok", "1", "2"]
    private, shared = (
        memory_kib(handle.process.pid, f) - kib for f, kib in zip(("RssAnon", "RssShmem"), before, strict=True)
    )
    assert lent(daemon)["seq"]["keys"] == 2001
    # The handle's index and its buffers take 200 KiB, however many keys there are.
    assert private <= 2000 * 74 / 1024 + 200 and shared <= 2000 * 56 / 1024 + 16
