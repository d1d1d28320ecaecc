"""The mark that each counter has in its store, and raises of many counters at once, with no daemon."""

import itertools

import pytest

from harness import assert_distinct, wait_for
from jobs import assert_racing_hosts_see_each_counter_at_its_mark, marked, marks
from servers import Etcd, execute

LARGEST = 2**63 - 1


def test_a_mark_follows_its_counter_and_puts_it_back(jobs, store):
    runner = jobs(store)
    assert marked(runner, "a") == "missing" and marks(runner) == {}
    assert marked(runner, "a", 10, create=True) == [1, 11, 0, 0]
    assert marked(runner, "a", 10) == [11, 21, 11, 11]
    store.set_highest("a", 4)
    assert marked(runner, "a", 10) == [21, 31, 5, 21]
    store.delete("a")
    assert marked(runner, "a", 0) == [31, 31, 0, 31] and store.highest("a") == 30
    store.set_highest("a", 99)
    assert marked(runner, "a", 0) == [100, 100, 100, 31]
    assert marked(runner, "a", 0, above=500) == [501, 501, 100, 100]
    assert marked(runner, "a", 2, above=7) == [501, 503, 501, 501]
    assert marks(runner) == {"a": 503}
    name = f"mark/{runner.prefix}a"
    assert runner.exchange(runner.adds(["a"], has_mark=True), reads=[name])["records"][name][1] == "504"


def test_an_add_without_a_mark_neither_reads_nor_writes_one(jobs, store):
    runner = jobs(store)
    marked(runner, "a", 10, create=True)
    store.set_highest("a", 2)
    assert marked(runner, "a", 0, has_mark=False) == [3, 3, 3, 0] and store.highest("a") == 2
    assert marked(runner, "a", 50, has_mark=False) == [3, 53, 3, 0]
    store.delete("a")
    assert marked(runner, "a", 0, has_mark=False) == "missing" and store.highest("a") is None
    assert marks(runner) == {"a": 11}


def test_raises_and_marks_are_exact_up_to_the_largest_value(jobs, store):
    runner = jobs(store)
    near = LARGEST - 10
    assert marked(runner, "a", 0, create=True, above=near) == [near + 1, near + 1, 0, 0]
    assert marked(runner, "a", 0, above=near + 1) == [near + 2, near + 2, near + 1, near + 1]
    store.set_highest("a", near)
    assert marked(runner, "a", 1, above=near - 1) == [near + 2, near + 3, near + 1, near + 2]
    assert "refused" in marked(runner, "a", 100)
    assert marks(runner) == {"a": near + 3} and store.highest("a") == near + 2


def test_a_negative_counter_is_not_raised(jobs, store):
    store.set_highest("a", -9)
    runner = jobs(store)
    assert "correct it" in marked(runner, "a", above=5)["refused"]
    assert store.highest("a") == -9 and marks(runner) == {}


def test_adds_of_one_counter_in_one_job_show_no_other_writer(jobs, store):
    runner = jobs(store)
    marked(runner, "a", 9, create=True)
    adds = [runner.adds(["a"], n, has_mark=True, above=above)[0] for n, above in ((3, 0), (0, 100), (5, 0))]
    results = runner.exchange(adds)["result"]
    assert all(before == mark for _, _, before, mark in results) and results[1][0] > 100
    assert assert_distinct(*(list(range(*result[:2])) for result in results)) == 8
    assert marks(runner) == {"a": store.highest("a") + 1}


def test_hosts_that_race_never_see_a_counter_apart_from_its_mark(jobs, store):
    assert_racing_hosts_see_each_counter_at_its_mark([jobs(store) for _ in range(4)])


def test_the_largest_job_with_the_longest_keys_has_its_marks(jobs, store):
    runner = jobs(store)
    names = [f"{number:04}".ljust(191, "x") for number in range(1999)] + ["😀" * 191]
    assert runner.add(names, 3, create=True, has_mark=True) == [[1, 4]] * 2000
    assert marks(runner) == dict.fromkeys(names, 4)


def test_spellings_that_share_a_row_each_keep_their_own_mark(jobs, mariadb):
    mariadb.sql("ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci")
    runner = jobs(mariadb)
    assert runner.add(["a", "A", "a "], 10, create=True, has_mark=True) == [[11, 21], [1, 11], [21, 31]]
    assert marks(runner) == {"A": 11, "a": 21, "a ": 31}
    mariadb.delete("a")
    assert [marked(runner, name)[0] for name in ("A", "a", "a ")] == [11, 21, 31]


def raise_all(runner, names, above, **options):
    """So many raises in one job take another way through MySQL and etcd than a few do."""
    assert len(names) >= 100
    adds = runner.adds(names, 0, **{"create": True, "above": above, "has_mark": True} | options)
    return dict(zip(names, runner.exchange(adds)["result"], strict=True))


def test_many_raises_do_what_each_would_do_alone(jobs, store):
    runner = jobs(store)
    expected = {}
    for copy in range(20):
        for counter, mark in itertools.product((0, 31, 71), (0, 21, 61, 81)):
            name = f"{copy}-{counter}-{mark}'é"
            if mark:
                marked(runner, name, 0, create=True, above=mark - 1)
            store.set_highest(name, counter - 1) if counter else store.delete(name)
            expected[name] = [max(counter, mark, 51)] * 2 + [counter, mark]
    assert raise_all(runner, list(expected), 50) == expected
    assert marks(runner) == {name: store.highest(name) + 1 for name in expected}
    assert marks(runner) == {name: result[0] for name, result in expected.items()}

    before = marks(runner)
    unmarked = raise_all(runner, list(expected), 75, has_mark=False)
    assert unmarked == {name: [max(value, 76)] * 2 + [value, 0] for name, value in before.items()}
    assert marks(runner) == before and all(store.highest(name) == max(before[name] - 1, 75) for name in before)


def test_many_raises_are_exact_and_leave_a_broken_counter_alone(jobs, store):
    names = [f"k{number}" for number in range(150)]
    store.set_highest("k7", -9)
    runner = jobs(store)
    results = raise_all(runner, names, LARGEST - 10)
    assert "correct it" in results.pop("k7")["refused"] and store.highest("k7") == -9
    assert results == {name: [LARGEST - 9] * 2 + [0, 0] for name in results}
    raise_all(runner, list(results), LARGEST - 9)
    assert marks(runner) == dict.fromkeys(results, LARGEST - 8) and store.highest("k8") == LARGEST - 9


def test_many_raises_neither_undo_nor_hide_what_others_take_meanwhile(jobs, store, proxy_to):
    names = [f"k{number:03}" for number in range(150)]
    proxy = proxy_to(store)
    raiser, other_host = jobs(store, proxy.port), jobs(store)
    raise_all(raiser, names, 5)
    with proxy.holding_writes():
        raiser.send({"job": raiser.adds(names, 0, create=True, above=50, has_mark=True)})
        wait_for(lambda: proxy.holds_a_write, "the raises' write")
        assert marked(other_host, "k001", 100) == [6, 106, 6, 6]
        store.set_highest("k002", 20)
        store.delete("k003")
    results = dict(zip(names, raiser.receive()["result"], strict=True))
    assert results.pop("k001")[2:] == [106, 106] and results.pop("k002") == [51, 51, 21, 6]
    assert results.pop("k003")[:3] == [51, 51, 0] and all(result == [51, 51, 6, 6] for result in results.values())
    assert (
        marks(other_host)
        == {name: store.highest(name) + 1 for name in names}
        == dict.fromkeys(names, 51) | {"k001": 106}
    )


def test_many_raises_show_how_each_counter_was_though_one_is_named_twice(jobs, store):
    names = [f"k{number:03}" for number in range(150)]
    runner = jobs(store)
    raise_all(runner, names, 5)
    adds = runner.adds([*names, "k003"], 0, create=True, above=50, has_mark=True)
    results = runner.exchange(adds)["result"]
    assert results.count([51, 51, 6, 6]) >= 150 and all(result[:2] == [51, 51] for result in results)


def test_many_raises_take_few_statements_on_mysql(jobs, mariadb):
    def statements():
        return int(mariadb.sql("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])

    runner, before = jobs(mariadb), statements()
    for above in (5, 50):
        raise_all(runner, [f"k{number}" for number in range(2000)], above)
    assert statements() - before < 1000


def test_many_raises_take_few_transactions_on_etcd(jobs, server):
    etcd = server(Etcd).start()
    runner = jobs(etcd)
    for above in (5, 50):
        raise_all(runner, [f"k{number}" for number in range(630)], above)
    assert 20 <= etcd.transactions() < 30


def test_many_raises_pass_over_a_locked_row(jobs, sql_store):
    names = [f"k{number}" for number in range(150)]
    runner = jobs(sql_store)  # Its timeout is longer than wait_for's.
    raise_all(runner, names, 5)
    with sql_store.connect() as locker:
        execute(locker, "BEGIN; UPDATE leaf_alloc SET max_id = 501 WHERE biz_tag = 'k7'")
        runner.send({"job": runner.adds(names, 0, create=True, above=50, has_mark=True)})
        wait_for(runner.has_replied, "the other raises")
    assert runner.receive()["result"] == ["locked" if name == "k7" else [51, 51, 6, 6] for name in names]


@pytest.mark.parametrize("others", [101, 120])
def test_many_raises_refuse_only_the_key_that_the_table_cannot_hold(jobs, mariadb, others):
    mariadb.sql("ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET latin1")
    results = raise_all(jobs(mariadb), [*(f"k{number}" for number in range(others)), "😀"], 50)
    assert "utf8mb4" in results.pop("😀")["refused"] and all(result == [51, 51, 0, 0] for result in results.values())


def test_many_raises_find_the_row_of_another_spelling(jobs, mariadb):
    mariadb.sql("ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci")
    mariadb.set_highest("K7", 99)
    results = raise_all(jobs(mariadb), [f"k{number}" for number in range(150)], 50)
    assert results.pop("k7") == [100, 100, 100, 0] and all(result == [51, 51, 0, 0] for result in results.values())


def test_many_raises_on_etcd_find_their_keys_among_many_others(jobs, server):
    runner = jobs(server(Etcd).start())
    names = [f"k{number:04}" for number in range(1000)]
    raise_all(runner, names, 80)
    adds = runner.adds(names[::10], 0, create=True, above=50) + runner.adds(names[-1:], 0)
    assert runner.run(adds) == [[81, 81]] * 101
