"""One job with the adds of many counters, on each store."""

import contextlib
import random

import pytest

from harness import assert_distinct, wait_for
from proxy import Proxy
from servers import Etcd, execute

LARGEST = 2**63 - 1


def tags(count):
    return [f"tenant-{number}" for number in range(count)]


def refusal(result):
    return result["refused"] if isinstance(result, dict) else None


def test_the_largest_job_gives_each_add_its_own_result(jobs, store):
    runner = jobs(store)
    names = tags(2000)
    runner.send([runner.adds([name], n + 1, create=n % 2 == 0, above=n)[0] for n, name in enumerate(names)])
    assert runner.receive() == ["missing" if n % 2 else [n + 1, 2 * n + 2] for n in range(2000)]
    assert runner.add(names, 5) == ["missing" if n % 2 else [2 * n + 2, 2 * n + 7] for n in range(2000)]
    assert store.highest(names[1998]) == 4002 and store.highest(names[1999]) is None


def test_above_raises_a_counter_and_no_amount_only_reads(jobs, store):
    store.set_highest("old", 7)
    runner = jobs(store)
    assert runner.add(["old", "new"], 0) == [[8, 8], "missing"]
    assert runner.add(["old", "new"], 2, create=True, above=2**60) == [[2**60 + 1, 2**60 + 3]] * 2
    assert runner.add(["empty"], 0, create=True, above=40) == [[41, 41]] and store.highest("empty") == 40


def test_adds_of_one_counter_in_one_job_get_separate_values(jobs, store):
    store.set_highest("old", 0)
    runner = jobs(store)
    runner.send([add for amount in (3, 5, 1) for add in runner.adds(["old", "new"], amount, create=True)])
    results = runner.receive()
    for name, own in (("old", results[0::2]), ("new", results[1::2])):
        assert [end - first for first, end in own] == [3, 5, 1]
        assert sorted(value for segment in own for value in range(*segment)) == list(range(1, 10))
        assert store.highest(name) == 9


def test_keys_that_the_table_finds_equal_get_separate_values_in_one_job(jobs, sql_store):
    sql_store.sql(
        "ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
        if sql_store.type == "mysql"
        else "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);"
        "ALTER TABLE leaf_alloc ALTER biz_tag TYPE text COLLATE loose"
    )
    runner = jobs(sql_store)
    results = runner.add(["a", "A", "á"], 4, create=True) + runner.add(["á", "a", "A"], 4)
    assert sorted(results) == [[first, first + 4] for first in range(1, 25, 4)]
    assert sql_store.sql("SELECT max_id FROM leaf_alloc") == [(25,)]


def test_no_key_is_taken_for_syntax(jobs, store):
    names = ['"', "\\", '\\"', "a,b", "{a}", "NULL", "'; --", "$1", "%s", " a", "订单", "😀"]
    runner = jobs(store)
    assert runner.add(names, 2, create=True) == [[1, 3]] * len(names)
    assert [store.highest(name) for name in names] == [2] * len(names)


def test_a_refused_key_delays_no_other(jobs, store):
    names = tags(300)
    runner = jobs(store)
    runner.add(names, create=True)
    broken = {names[0]: -9, names[150]: LARGEST - 3, names[299]: LARGEST - 3}
    for name, value in broken.items():
        store.set_highest(name, value)
    for first in (2, 12):
        for name, result in zip(names, runner.add(names, 10)):
            assert result != [first, first + 10] if name in broken else result == [first, first + 10]
    for name, value in broken.items():
        wait_for(lambda: refusal(runner.add([name], 10)[0]), f"{name} to be refused")
        assert store.highest(name) == value


def test_a_key_that_the_table_refuses_delays_no_new_one(jobs, sql_store):
    sql_store.sql("ALTER TABLE leaf_alloc ADD CONSTRAINT no_seven CHECK (biz_tag <> 'tenant-7')")
    results = jobs(sql_store).add(tags(100), create=True)
    assert "no_seven" in refusal(results.pop(7)) and results == [[1, 2]] * 99


def test_rows_that_are_locked_or_half_made_are_passed_over(jobs, sql_store):
    names = tags(100)
    runner = jobs(sql_store)
    runner.add(names[:50], 0, create=True)
    held = [names[3], names[20], names[70]]
    with sql_store.connect() as locker:
        execute(locker, "BEGIN; UPDATE leaf_alloc SET max_id = 501 WHERE biz_tag = %s", held[0])
        execute(locker, "UPDATE leaf_alloc SET max_id = 501 WHERE biz_tag = %s", held[1])
        execute(locker, "INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (%s, 501, 1)", held[2])
        for first in (1, 2):
            expected = ["locked" if name in held else [first, first + 1] for name in names]
            assert runner.add(names, create=True) == expected
        assert runner.add(held[:1]) == ["locked"], "it must not look lost"
        execute(locker, "COMMIT")
    for name in held:
        wait_for(lambda: runner.add([name], create=True) == [[501, 502]], f"{name} to be served")


def test_hosts_that_race_for_the_same_counters_share_no_value(jobs, store):
    names = tags(40)
    runners = [jobs(store) for _ in range(3)]
    taken = {name: [[] for _ in runners] for name in names}

    def race():
        orders = [random.sample(names, len(names)) for _ in runners]
        for runner, order in zip(runners, orders):
            runner.send(runner.adds(order, 3, create=True))
        for index, (runner, order) in enumerate(zip(runners, orders)):
            for name, result in zip(order, runner.receive(), strict=True):
                taken[name][index] += [] if result == "locked" else range(*result)
        return all(len(own) >= 30 for lists in taken.values() for own in lists)

    wait_for(race, "every host to get ten segments of every counter", 120)
    for name, lists in taken.items():
        assert assert_distinct(*lists) == store.highest(name)


def test_a_job_is_one_write_and_its_lost_reply_leaves_only_gaps(jobs, store, cleanup):
    proxy = cleanup.enter_context(contextlib.closing(Proxy(store)))
    names = tags(20)
    runner = jobs(store, proxy.port)
    assert runner.add(names, 5, create=True) == [[1, 6]] * 20
    proxy.catch_next_write()
    assert runner.add(names, 5)["retry"] == "soon"
    proxy.deliver()
    proxy.reconnect()
    assert runner.add(names, 5) == [[11, 16]] * 20


def test_a_reply_that_comes_after_the_timeout_is_not_taken_for_the_next(jobs, store):
    store.set_highest("late", 100)
    store.set_highest("next", 5000)
    runner = jobs(store, timeout="1s")
    wait_for(lambda: "risk" in runner.probe(), "a connection")
    store.pause()
    assert runner.add(["late"])["retry"] == "soon"
    store.resume()
    ((first, _),) = wait_for(lambda: isinstance(results := runner.add(["next"]), list) and results, "an answer")
    assert first > 5000


def test_a_trigger_that_hides_the_new_value_is_named(jobs, mariadb):
    mariadb.sql(
        "CREATE TABLE audit (id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 50;"
        "CREATE TRIGGER noted AFTER UPDATE ON leaf_alloc FOR EACH ROW INSERT INTO audit VALUES (NULL)"
    )
    (result,) = jobs(mariadb).add(["users"], 5, create=True, above=900)
    assert "trigger" in refusal(result)


@pytest.mark.parametrize("most", [2, 16])
def test_etcd_with_a_low_limit_on_operations_serves_a_large_job(jobs, server, most):
    assert jobs(server(Etcd, "--max-txn-ops", most).start()).add(tags(50), create=True) == [[1, 2]] * 50


def test_etcd_refuses_only_the_key_that_the_role_may_not_write(jobs, server):
    etcd = server(Etcd).start()
    etcd.require_password("secret")
    etcd.grant("READ", "idmint/", "idmint0")
    etcd.grant("READWRITE", "idmint/counters/t", "idmint/counters/u")
    etcd.grant("READWRITE", "idmint/fleet/", "idmint/fleet0")
    runner = jobs(etcd, password="secret")
    refused, *others = runner.add(["other", *tags(30)], create=True)
    assert "permission denied" in refusal(refused) and others == [[1, 2]] * 30
    assert etcd.highest("other") is None and runner.probe() == {"risk": ""}
