"""idmint_next_for: any number of counter keys on one handle."""

import collections
import os
import subprocess

import pytest

from harness import BIN, SANITIZER, assert_distinct, memory_kib, preload, run, succeed

CONFIG = """
node: 1
generators:
  exact:     {type: sequence}
  buffered:  {type: sequence, prefetch: 1m, lend: off}
  lent:      {type: sequence, prefetch: 1m}
  orders:    {type: daily}
  unlent:    {type: daily, lend: off}
  snowflake: {type: snowflake}
  random:    {type: uuid4}
"""


@pytest.fixture
def daemon(host):
    return host(CONFIG).init().start()


@pytest.fixture
def start_client(daemon, cleanup):
    """See programs/take_for_keys.cpp."""

    def start(name, threads=1, keys=1, rounds=1, burst=1):
        command = [str(word) for word in (BIN / "take_for_keys", name, threads, keys, rounds, burst)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = cleanup.enter_context(subprocess.Popen(command, env=daemon.client_environment(), **pipes))
        cleanup.callback(process.kill)
        return process

    return start


def ids_by_key(client):
    ids = collections.defaultdict(list)
    for line in iter(client.stdout.readline, "done\n"):
        key, id = map(int, line.split())
        ids[key].append(id)
    return ids


def scenario(daemon, case, name, key, **env):
    env = daemon.client_environment(KEY=key, **env)
    return succeed(run(BIN / "scenarios", case, name, stdin="1", env=env)).splitlines()


def test_each_key_is_the_counter_of_that_name_and_all_share_one_connection(daemon, start_client):
    assert daemon.id("exact:7") == 1
    client = start_client("exact", keys=2000, rounds=2)
    assert ids_by_key(client) == {key: [1, 2] for key in range(2000)} | {7: [2, 3]}
    assert daemon.client_status(client)["connections"] == 1
    assert len(os.listdir(f"/proc/{client.pid}/fd")) == 4
    assert (daemon.id("exact:1999"), daemon.id("exact")) == (3, 1)


@pytest.mark.parametrize("name", ["buffered", "lent"])
def test_a_busy_key_is_served_from_a_buffer_or_a_loan(daemon, start_client, name):
    client = start_client(name, keys=3, rounds=10_000)
    assert ids_by_key(client) == {key: list(range(1, 10_001)) for key in range(3)}
    assert daemon.client_status(client)["requests"] < 300


def test_keys_that_meet_in_a_buffer_waste_no_id_and_take_none_of_anothers(start_client):
    ids = ids_by_key(start_client("buffered", keys=600, rounds=3, burst=5))
    assert ids == {key: list(range(1, 16)) for key in range(600)}


@pytest.mark.parametrize("name", ["buffered", "lent", "orders"])
def test_threads_and_processes_get_each_keys_ids_once_and_in_order(start_client, name):
    clients = [start_client(name, threads=4, keys=400, rounds=2, burst=6) for _ in range(2)]
    first, second = map(ids_by_key, clients)
    assert all(assert_distinct(first[key], second[key]) == 96 for key in range(400))


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_number_of_keys_that_are_not_lent(start_client):
    def kib_after(keys):
        client = start_client("unlent", keys=keys)
        assert len(ids_by_key(client)) == keys
        return memory_kib(client.pid, "RssAnon")

    # The program itself keeps 8 bytes for each key.
    assert kib_after(2000) - kib_after(10) < 2000 * 8 / 1024 + 32


@pytest.mark.parametrize("case", ["fork", "fork-during-refills", "fork-and-reuse-descriptors"])
@pytest.mark.parametrize("name", ["buffered", "lent"])
def test_children_of_a_fork_inherit_no_keys_ids(daemon, name, case):
    if SANITIZER and case == "fork-during-refills":
        pytest.skip("a fork while other threads run can leave a sanitizer's own locks held")
    assert assert_distinct(scenario(daemon, case, name, "acme")) >= (105 if "reuse" in case else 600)


@pytest.mark.unsanitized
@pytest.mark.parametrize("advice", [{}, {"ADVICE_FAILS": 1}], ids=["restored", "sandboxed"])
def test_nor_do_they_without_the_kernels_help(daemon, advice):
    lines = scenario(daemon, "fork", "buffered", "acme", LD_PRELOAD=preload("advice_shim"), **advice)
    assert assert_distinct(lines) == 600


def test_a_bad_key_or_handle_is_refused_with_the_reason(daemon):
    for name, key, code, reason in [
        ("exact", "", 1, "an empty part"),
        ("exact", "a\nb", 1, "control characters"),
        ("exact", "k" * 123, 1, "at most 128 bytes"),
        ("exact", "k" * 1000, 1, "at most 128 bytes"),
        ("exact:acme", "more", 1, "has a key already"),
        ("snowflake", "acme", 1, "key"),
        ("random", "acme", 1, "key"),
        ("uuid4", "acme", 66, "makes UUIDs"),
        ("exakt", "acme", 3, "did you mean"),
    ]:
        (line,) = scenario(daemon, "on-demand", name, key)
        assert line.startswith(f"error {code} ") and reason in line
    assert scenario(daemon, "on-demand", "exact", "k" * 122) == ["1"]
    assert scenario(daemon, "on-demand", "exact", "eu:café") == ["1"]
    assert daemon.id("exact:eu:café") == 2
