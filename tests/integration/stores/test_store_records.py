"""Marks, the fleet's records and the server's identity, on each store, with no daemon."""

import itertools
import shutil
import time

import pytest

from harness import ROOT, assert_distinct, run, succeed, wait_for
from servers import Etcd, GaleraNode, MariaDB, PgBouncer, Postgres, Redis, execute, is_mariadb, to_base64
from servers.postgres import postgres_program
from servers.replicated import PostgresPair

LARGEST = 2**63 - 1
HEALTHY = {"risk": ""}
FIRST_SWAP = {"swaps": [["host/a", "", "t1", "one"]], "reads": ["host/a"]}
FIRST_RECORD = {"host/a": ["t1", "one"]}


def marked(runner, tag, amount=1, **options):
    """Gives [first, end, before, mark]."""
    (result,) = runner.exchange(runner.adds([tag], amount, **{"has_mark": True} | options))["result"]
    return result


def marks(runner):
    records = runner.exchange(list="mark/")["records"]
    return {name.removeprefix("mark/" + runner.prefix): int(value) for name, (_, value) in records.items()}


def server_of(runner, **records):
    return wait_for(lambda: runner.exchange(**records).get("server"), "a view")


def allow_create(store):
    store.sql(
        "GRANT CREATE, DELETE ON ids.* TO ids" if store.type == "mysql" else "GRANT CREATE ON SCHEMA public TO ids"
    )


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


def test_lifts_and_marks_are_exact_up_to_the_largest_value(jobs, store):
    runner = jobs(store)
    near = LARGEST - 10
    assert marked(runner, "a", 0, create=True, above=near) == [near + 1, near + 1, 0, 0]
    assert marked(runner, "a", 0, above=near + 1) == [near + 2, near + 2, near + 1, near + 1]
    store.set_highest("a", near)
    assert marked(runner, "a", 1, above=near - 1) == [near + 2, near + 3, near + 1, near + 2]
    assert "refused" in marked(runner, "a", 100)
    assert marks(runner) == {"a": near + 3} and store.highest("a") == near + 2


def test_a_negative_counter_is_not_lifted(jobs, store):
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


def assert_racing_hosts_see_each_counter_at_its_mark(runners):
    names = [f"k{number}" for number in range(60)]
    taken = {name: [] for name in names}
    for step in range(40):
        for host, runner in enumerate(runners):
            swap = [f"host/{host}", f"t{step - 1}" if step else "", f"t{step}", ""]
            adds = runner.adds(names, 2, create=True, has_mark=True)
            runner.send({"job": adds, "swaps": [swap], "reads": [swap[0]]})
        for host, runner in enumerate(runners):
            reply = runner.receive()
            assert reply.get("records") == {f"host/{host}": [f"t{step}", ""]}, reply
            for name, result in zip(names, reply["result"], strict=True):
                if result != "locked":
                    first, end, before, mark = result
                    assert before == mark
                    taken[name].append(list(range(first, end)))
    assert marks(runners[0]) == {name: assert_distinct(*segments) + 1 for name, segments in taken.items()}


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


def lift_all(runner, names, above, **options):
    """So many lifts in one job take another way through MySQL and etcd than a few do."""
    assert len(names) >= 100
    adds = runner.adds(names, 0, **{"create": True, "above": above, "has_mark": True} | options)
    return dict(zip(names, runner.exchange(adds)["result"], strict=True))


def test_many_lifts_do_what_each_would_do_alone(jobs, store):
    runner = jobs(store)
    expected = {}
    for copy in range(20):
        for counter, mark in itertools.product((0, 31, 71), (0, 21, 61, 81)):
            name = f"{copy}-{counter}-{mark}'é"
            if mark:
                marked(runner, name, 0, create=True, above=mark - 1)
            store.set_highest(name, counter - 1) if counter else store.delete(name)
            expected[name] = [max(counter, mark, 51)] * 2 + [counter, mark]
    assert lift_all(runner, list(expected), 50) == expected
    assert marks(runner) == {name: store.highest(name) + 1 for name in expected}
    assert marks(runner) == {name: result[0] for name, result in expected.items()}

    before = marks(runner)
    unmarked = lift_all(runner, list(expected), 75, has_mark=False)
    assert unmarked == {name: [max(value, 76)] * 2 + [value, 0] for name, value in before.items()}
    assert marks(runner) == before and all(store.highest(name) == max(before[name] - 1, 75) for name in before)


def test_many_lifts_are_exact_and_leave_a_broken_counter_alone(jobs, store):
    names = [f"k{number}" for number in range(150)]
    store.set_highest("k7", -9)
    runner = jobs(store)
    results = lift_all(runner, names, LARGEST - 10)
    assert "correct it" in results.pop("k7")["refused"] and store.highest("k7") == -9
    assert results == {name: [LARGEST - 9] * 2 + [0, 0] for name in results}
    lift_all(runner, list(results), LARGEST - 9)
    assert marks(runner) == dict.fromkeys(results, LARGEST - 8) and store.highest("k8") == LARGEST - 9


def test_many_lifts_neither_undo_nor_hide_what_others_take_meanwhile(jobs, store, proxy_to):
    names = [f"k{number:03}" for number in range(150)]
    proxy = proxy_to(store)
    lifter, taker = jobs(store, proxy.port), jobs(store)
    lift_all(lifter, names, 5)
    with proxy.holding_writes():
        lifter.send({"job": lifter.adds(names, 0, create=True, above=50, has_mark=True)})
        wait_for(lambda: proxy.holds_a_write, "the lifts' write")
        assert marked(taker, "k001", 100) == [6, 106, 6, 6]
        store.set_highest("k002", 20)
        store.delete("k003")
    results = dict(zip(names, lifter.receive()["result"], strict=True))
    assert results.pop("k001")[2:] == [106, 106] and results.pop("k002") == [51, 51, 21, 6]
    assert results.pop("k003")[:3] == [51, 51, 0] and all(result == [51, 51, 6, 6] for result in results.values())
    assert marks(taker) == {name: store.highest(name) + 1 for name in names} == dict.fromkeys(names, 51) | {"k001": 106}


def test_many_lifts_show_how_each_counter_was_though_one_is_named_twice(jobs, store):
    names = [f"k{number:03}" for number in range(150)]
    runner = jobs(store)
    lift_all(runner, names, 5)
    adds = runner.adds([*names, "k003"], 0, create=True, above=50, has_mark=True)
    results = runner.exchange(adds)["result"]
    assert results.count([51, 51, 6, 6]) >= 150 and all(result[:2] == [51, 51] for result in results)


def test_many_lifts_take_few_statements_on_mysql(jobs, mariadb):
    def statements():
        return int(mariadb.sql("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])

    runner, before = jobs(mariadb), statements()
    for above in (5, 50):
        lift_all(runner, [f"k{number}" for number in range(2000)], above)
    assert statements() - before < 1000


def test_many_lifts_take_few_transactions_on_etcd(jobs, server):
    etcd = server(Etcd).start()
    runner = jobs(etcd)
    for above in (5, 50):
        lift_all(runner, [f"k{number}" for number in range(630)], above)
    assert 20 <= etcd.transactions() < 30


def test_many_lifts_pass_over_a_locked_row(jobs, sql_store):
    names = [f"k{number}" for number in range(150)]
    runner = jobs(sql_store)  # Its timeout is longer than wait_for's.
    lift_all(runner, names, 5)
    with sql_store.connect() as locker:
        execute(locker, "BEGIN; UPDATE leaf_alloc SET max_id = 501 WHERE biz_tag = 'k7'")
        runner.send({"job": runner.adds(names, 0, create=True, above=50, has_mark=True)})
        wait_for(runner.has_replied, "the other lifts")
    assert runner.receive()["result"] == ["locked" if name == "k7" else [51, 51, 6, 6] for name in names]


@pytest.mark.parametrize("others", [101, 120])
def test_many_lifts_refuse_only_the_key_that_the_table_cannot_hold(jobs, mariadb, others):
    mariadb.sql("ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET latin1")
    results = lift_all(jobs(mariadb), [*(f"k{number}" for number in range(others)), "😀"], 50)
    assert "utf8mb4" in results.pop("😀")["refused"] and all(result == [51, 51, 0, 0] for result in results.values())


def test_many_lifts_find_the_row_of_another_spelling(jobs, mariadb):
    mariadb.sql("ALTER TABLE leaf_alloc CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci")
    mariadb.set_highest("K7", 99)
    results = lift_all(jobs(mariadb), [f"k{number}" for number in range(150)], 50)
    assert results.pop("k7") == [100, 100, 100, 0] and all(result == [51, 51, 0, 0] for result in results.values())


def test_many_lifts_on_etcd_find_their_keys_among_many_others(jobs, server):
    runner = jobs(server(Etcd).start())
    names = [f"k{number:04}" for number in range(1000)]
    lift_all(runner, names, 80)
    adds = runner.adds(names[::10], 0, create=True, above=50) + runner.adds(names[-1:], 0)
    assert runner.run(adds) == [[81, 81]] * 101


def test_each_swap_applies_or_not_by_its_own_token(jobs, store):
    runner = jobs(store)

    def after(*swaps):
        return runner.exchange(swaps=swaps, reads=["fleet", "absent"], list="host/")["records"]

    large = "'\"\\\n订😀" * 30_000
    records = {"fleet": ["t1", large], "host/a": ["t1", ""], "host/b": ["t1", "b"]}
    assert after(*([name, "", *record] for name, record in records.items())) == records
    for wrong in ("", "t", "t11", "t0", "t2", "T1"):
        assert after(["fleet", wrong, "x", "x"], ["host/a", wrong]) == records
    swaps = [["host/b", "t1"], ["host/c", "t1", "x", "x"], ["fleet", "t1", "t2", "new"], ["host/a", "t9"]]
    assert after(*swaps) == {"fleet": ["t2", "new"], "host/a": ["t1", ""]}


def test_a_listing_has_just_the_names_with_its_prefix(jobs, store):
    runner = jobs(store)
    hosts = [f"host/{number}" for number in range(300)] + ["host/é", "host/"]
    others = ["host", "host0", "Host/1", "h%st/1", "h_st/1"]
    swaps = [[name, "", "t", name] for name in hosts + others]
    assert runner.exchange(swaps=swaps, list="host/")["records"] == {name: ["t", name] for name in hosts}
    assert list(runner.exchange(list="h%")["records"]) == ["h%st/1"]
    assert list(runner.exchange(list="h_")["records"]) == ["h_st/1"]
    assert set(runner.exchange(reads=hosts)["records"]) == set(hosts)


def test_etcd_lists_more_than_one_page(jobs, server):
    runner = jobs(server(Etcd).start())
    names = [f"host/{number}" for number in range(10_050)]
    assert set(runner.exchange(swaps=[[name, "", "t", ""] for name in names], list="host/")["records"]) == set(names)


def test_one_host_wins_each_race_for_a_record_and_no_job_fails(jobs, store):
    runners = [jobs(store) for _ in range(20)]
    names = ["fleet", "other"]
    held = dict.fromkeys(names, "")
    for step in range(12):
        deletes = step % 3 == 2
        for host, runner in enumerate(runners):
            swaps = [[name, held[name], *([] if deletes else [f"{step}-{host}", ""])] for name in names]
            adds = runner.adds([f"k{host}"], create=True, has_mark=True)
            runner.send({"job": adds, "swaps": swaps[:: 1 if host % 2 else -1], "reads": names})
        replies = [runner.receive() for runner in runners]
        assert all(isinstance(reply["result"], list) for reply in replies), replies
        now = runners[0].exchange(reads=names)["records"]
        held = {name: now.get(name, [""])[0] for name in names}
        for name in names:
            tokens = [reply["records"].get(name, [""])[0] for reply in replies]
            winners = [token for host, token in enumerate(tokens) if token == f"{step}-{host}"]
            assert held[name] == "" if deletes else winners == [held[name]]


def test_a_locked_record_stops_only_its_own_swap(jobs, sql_store):
    runner = jobs(sql_store, timeout="2s")
    runner.exchange(swaps=[["fleet", "", "t0", ""]])
    with sql_store.connect() as locker:
        execute(locker, "BEGIN; UPDATE idmint_fleet SET token = 'other' WHERE fleet = 'leaf_alloc' AND name = 'fleet'")
        swaps = [["fleet", "t0", "t1", ""], *FIRST_SWAP["swaps"]]
        reply = runner.exchange(runner.adds(["a"], create=True, has_mark=True), swaps=swaps, reads=["fleet", "host/a"])
    assert reply["result"] == [[1, 2, 0, 0]] and reply["records"] == FIRST_RECORD | {"fleet": ["t0", ""]}


def test_swaps_go_with_every_kind_of_job(jobs, store):
    store.set_highest("broken", -9)
    runner = jobs(store)
    kinds = ["probe", "check_in", "make_tables", [], runner.adds(["missing"]), runner.adds(["broken"])]
    kinds += [] if store.type == "redis" else ["nodes", {"claim": 3}]
    for number, job in enumerate(kinds):
        name = f"host/{number}"
        assert runner.exchange(job, swaps=[[name, "", "t", ""]], reads=[name])["records"] == {name: ["t", ""]}


def test_swaps_apply_when_the_counter_is_locked_or_its_table_is_gone(jobs, sql_store):
    sql_store.set_highest("a", 0)
    runner = jobs(sql_store)
    with sql_store.connect() as locker:
        execute(locker, "BEGIN; UPDATE leaf_alloc SET max_id = 5")
        reply = runner.exchange(runner.adds(["a"], has_mark=True), **FIRST_SWAP)
    assert reply["result"] == ["locked"] and reply["records"] == FIRST_RECORD and marks(runner) == {}
    sql_store.sql("DROP TABLE leaf_alloc, idmint_nodes")
    reply = runner.exchange(runner.adds(["b"]), swaps=[["host/a", "t1", "t2", ""]], reads=["host/a"])
    assert "store init shared" in reply["result"][0]["refused"] and reply["records"] == {"host/a": ["t2", ""]}
    reply = runner.exchange("nodes", swaps=[["host/a", "t2"]], reads=["host/a"])
    assert "store init shared" in reply["result"]["refused"] and reply["records"] == {}


def test_a_fleet_table_that_a_crash_can_empty_is_a_risk_that_strands_no_swap(jobs, sql_store):
    weaken = {"mysql": "MODIFY name VARBINARY(200), ENGINE = MyISAM", "postgres": "SET UNLOGGED"}[sql_store.type]
    sql_store.sql(f"ALTER TABLE idmint_fleet {weaken}")
    runner = jobs(sql_store)
    reply = runner.exchange(runner.adds(["a"], create=True, needs_durability=True), **FIRST_SWAP)
    assert "idmint_fleet is" in reply["result"][0]["refused"] and reply["records"] == FIRST_RECORD
    assert "idmint_fleet is" in runner.run({"claim": 1})["refused"]


def test_two_tables_of_counters_are_two_fleets(jobs, sql_store):
    allow_create(sql_store)
    first, second = jobs(sql_store), jobs(sql_store, table="Order")
    assert second.run("make_tables") == HEALTHY
    first.exchange(first.adds(["a"], 10, create=True, has_mark=True), **FIRST_SWAP)
    assert second.exchange(list="host/")["records"] == {} and marked(second, "a") == "missing"
    assert marked(second, "a", create=True) == [1, 2, 0, 0] and marks(first) == {"a": 11}


def test_a_missing_fleet_table_names_the_command_or_the_sql(jobs, sql_store):
    runner = jobs(sql_store)
    assert runner.run("make_tables") == HEALTHY, "tables that exist need no right to create"
    sql_store.sql("DROP TABLE idmint_fleet")
    for _ in range(2):
        reply = runner.exchange(**FIRST_SWAP)
        assert "`idmint store init shared`" in reply["result"]["fault"] and reply["result"]["retry"] == "soon"
        assert "records" not in reply
    fault = runner.exchange(may_make_table=True)["result"]["fault"]
    sql_store.sql(fault.partition("Have an admin run: ")[2])
    assert runner.exchange(**FIRST_SWAP)["records"] == FIRST_RECORD


def test_the_refusal_to_make_tables_has_sql_that_works(jobs, sql_store):
    runner = jobs(sql_store, table="counts", nodes_table="numbers", fleet_table="records")
    sql = runner.run("make_tables")["refused"].partition("\n")[2]
    assert sql.count("\nCREATE TABLE") == sql.count("\nGRANT") == 3
    sql_store.sql(sql)
    assert runner.run("make_tables") == HEALTHY and runner.run({"claim": 3}) == [3]
    assert marked(runner, "a", create=True) == [1, 2, 0, 0]


def test_a_missing_right_to_delete_is_named_at_once(jobs, sql_store):
    sql_store.sql("REVOKE DELETE ON idmint_fleet FROM ids")
    runner = jobs(sql_store)
    sql_store.sql(runner.run("check_in")["fault"].partition("It needs: ")[2])
    assert runner.run("check_in") == HEALTHY


@pytest.mark.parametrize("exchange", [{"job": "make_tables"}, {"job": "check_in", "may_make_table": True}], ids=str)
def test_hosts_that_make_a_table_at_once_all_succeed(jobs, sql_store, exchange):
    allow_create(sql_store)
    runners = [jobs(sql_store) for _ in range(6)]
    for _ in range(4):
        sql_store.sql("DROP TABLE IF EXISTS idmint_fleet, idmint_nodes, leaf_alloc")
        assert all("fault" in runner.run("check_in") for runner in runners)
        for runner in runners:
            runner.send(exchange)
        assert [runner.receive()["result"] for runner in runners] == [HEALTHY] * 6
        assert isinstance(runners[0].nodes(), list) == (exchange["job"] == "make_tables")


def test_the_rights_in_the_manual_are_enough(jobs, store):
    store.require_password("secret")
    runner = jobs(store, password="secret")
    reply = runner.exchange(runner.adds(["a"], create=True, has_mark=True, above=4), list="host/", **FIRST_SWAP)
    assert reply["result"] == [[5, 6, 0, 0]] and reply["records"] == FIRST_RECORD
    assert reply["server"].get("position") or reply["server"]["start"]
    assert runner.probe() == HEALTHY
    assert runner.exchange(swaps=[["host/a", "t1"]], list="host/")["records"] == {}


@pytest.mark.parametrize("rules", [["resetkeys", "~id:*"], ["-hset"], ["-eval"]], ids=str)
def test_redis_names_the_acl_that_the_records_need(jobs, server, rules):
    redis = server(Redis).start()
    redis.require_password("secret")
    redis.client.execute_command("ACL", "SETUSER", "ids", *rules)
    runner = jobs(redis, password="secret")
    for job in ("check_in", runner.adds(["a"], create=True, has_mark=True)):
        assert "~idmint:fleet ~idmint:marks +eval" in runner.exchange(job, **FIRST_SWAP)["result"]["fault"]


@pytest.mark.parametrize("key, words", [("other:a", "NOPERM"), ("idmint:marks", "key_format")])
def test_redis_refuses_only_the_key_that_it_may_not_use(jobs, server, key, words):
    redis = server(Redis).start()
    redis.require_password("secret")
    runner = jobs(redis, password="secret")
    adds = [{"key": key, "amount": 1, "create": True}, *runner.adds(["a"], create=True, has_mark=True)]
    reply = runner.exchange(adds, **FIRST_SWAP)
    assert words in reply["result"][0]["refused"] and reply["result"][1] == [1, 2, 0, 0]
    assert reply["records"] == FIRST_RECORD


def test_a_full_redis_does_not_look_well_to_the_next_check_in(jobs, server):
    redis = server(Redis).start()
    redis.set_highest("a", 0)
    runner = jobs(redis)
    assert runner.run("check_in") == HEALTHY
    redis.client.config_set("maxmemory", 1)
    assert "raise maxmemory" in runner.add(["a"])["fault"] and "raise maxmemory" in runner.run("check_in")["fault"]


def test_etcd_keeps_counters_out_of_the_records(jobs, server):
    (result,) = jobs(server(Etcd).start()).run([{"key": "fleet/fleet", "amount": 1, "create": True}])
    assert "key_format" in result["refused"]


def test_a_check_in_writes_nothing(jobs, server, store):
    if store.type == "mysql":
        store = server(
            MariaDB, "--log-bin=log", "--server-id=1", "--binlog-format=STATEMENT", "--sync-binlog=1"
        ).start()
    position = {
        "redis": lambda: store.client.info()["aof_current_size"],
        "mysql": lambda: store.sql("SHOW BINARY LOGS"),
        "postgres": lambda: store.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())"),
        "etcd": lambda: store.post("maintenance/status")["raftIndex"],
    }[store.type]
    runner = jobs(store)
    assert runner.exchange(runner.adds(["a"], create=True, has_mark=True), **FIRST_SWAP)["result"] == [[1, 2, 0, 0]]
    before = position()
    assert runner.exchange(reads=["host/a"], list="host/")["records"] == FIRST_RECORD and position() == before


def test_a_server_looks_the_same_to_all_until_a_restart_changes_its_start(jobs, store):
    def look(runner):
        seen = server_of(runner)
        return seen["identity"], seen["start"]

    runners = [jobs(store), jobs(store)]
    identity, start = look(runners[0])
    runners[0].exchange(runners[0].adds(["a"], create=True, has_mark=True), **FIRST_SWAP)
    until = time.monotonic() + 2.1  # MySQL's start is worked out from two values that change each second.
    while time.monotonic() < until:
        assert [look(runner) for runner in runners] == [(identity, start)] * 2
    store.kill()
    store.start()
    new_identity, new_start = look(runners[0])
    assert new_identity == identity and (new_start == start) == (store.type == "etcd")


def test_a_postgres_standby_gives_no_view_until_it_is_promoted(jobs, server):
    pair = PostgresPair(server)
    before = server_of(jobs(pair.primary, server(PgBouncer).serve(pair.primary).port))
    assert before == server_of(jobs(pair.primary))
    runner = jobs(pair.standby)
    assert "primary" in runner.run("check_in")["fault"]
    pair.standby.sql("SELECT pg_promote()")
    assert server_of(runner)["identity"] != before["identity"]


@pytest.mark.parametrize("user", ["ids", "root"])
def test_a_mysql_that_turns_read_only_gives_no_view(jobs, mariadb, user):
    runner = jobs(mariadb, user=user)
    assert runner.run("check_in") == HEALTHY
    mariadb.sql("SET GLOBAL read_only = 1")
    assert "primary" in runner.run("check_in")["fault"]


@pytest.mark.parametrize("may_read_info", [True, False])
def test_a_redis_that_turns_replica_gives_no_view(jobs, server, may_read_info):
    primary, other = server(Redis).start(), server(Redis).start()
    other.require_password("secret")
    other.client.execute_command("ACL", "SETUSER", "ids", "+info" if may_read_info else "-info")
    runner = jobs(other, password="secret")
    assert runner.run("check_in") == HEALTHY
    other.client.execute_command("REPLICAOF", "127.0.0.1", primary.port)
    assert "primary" in runner.run("check_in")["fault"]


def test_redis_changes_its_identity_with_a_promotion_and_not_with_a_new_replica(jobs, server):
    primary = server(Redis, "--repl-diskless-sync-delay", "0").start()
    before = server_of(jobs(primary))
    replica = server(Redis, "--replicaof", "127.0.0.1", primary.port).start()
    wait_for(lambda: replica.client.info()["master_link_status"] == "up", "the replica")
    assert server_of(jobs(primary)) == before
    replica.client.execute_command("REPLICAOF", "NO", "ONE")
    assert server_of(jobs(replica))["identity"] != before["identity"]


def test_a_dump_that_is_restored_on_a_running_postgres_changes_its_identity(jobs, server):
    postgres = server(Postgres).start()
    runner = jobs(postgres)
    before = runner.exchange(**FIRST_SWAP)["server"]
    postgres.sql("VACUUM FULL")
    assert server_of(runner) == before
    address = ["-h", postgres.folder, "-p", postgres.port, "-U", "postgres", "ids"]
    dump = succeed(run(postgres_program("pg_dump"), "--clean", *address))
    succeed(run(postgres_program("psql"), *address, stdin=dump))
    after = runner.exchange(reads=["host/a"])
    assert after["records"] == FIRST_RECORD
    assert after["server"]["identity"] != before["identity"] and after["server"]["start"] == before["start"]


def test_a_table_that_is_made_anew_on_a_running_mysql_changes_its_identity(jobs, mariadb):
    runner = jobs(mariadb)
    before = server_of(runner)
    time.sleep(1.1)  # create_time has whole seconds.
    mariadb.sql("DROP TABLE idmint_fleet;" + (ROOT / "config/mysql.sql").read_text())
    after = server_of(runner)
    assert after["identity"] != before["identity"] and after["start"] == before["start"]


@pytest.mark.skipif(not is_mariadb(), reason="Galera is MariaDB's")
def test_the_members_of_a_galera_cluster_are_one_server_with_one_winner(jobs, server):
    first = server(GaleraNode).start()
    runners = [jobs(first), jobs(server(GaleraNode).join(first))]
    seen = server_of(runners[0])
    assert seen["identity"] and not seen["start"] and server_of(runners[1]) == seen
    held = ""
    for step in range(300):
        for host, runner in enumerate(runners):
            adds = runner.adds([f"own{host}"], create=True, has_mark=True)
            runner.send({"job": adds, "swaps": [["fleet", held, f"{step}-{host}", ""]], "reads": ["fleet"]})
        replies = [runner.receive() for runner in runners]
        assert all("records" in reply for reply in replies), [reply["result"] for reply in replies]
        tokens = [reply["records"]["fleet"][0] for reply in replies]
        (held,) = (token for host, token in enumerate(tokens) if token == f"{step}-{host}")
    first.sql("DELETE FROM idmint_fleet")
    assert_racing_hosts_see_each_counter_at_its_mark(runners)


def test_etcds_position_falls_with_a_restore_and_not_with_a_change_of_member(jobs, server):
    members = [server(Etcd) for _ in range(3)]
    for member in members:
        member.members = members
    for member in [member.spawn() for member in members]:
        member.wait_until_ready()
    runners = [jobs(member, member.port) for member in members]
    assert "position" in server_of(runners[0]) and "position" not in server_of(runners[0])
    seen = []
    for number in range(30):
        members[0].post("kv/put", key=to_base64(number))
        seen.append(server_of(runners[number % 3], list="host/"))
    positions = [one["position"] for one in seen]
    assert positions == sorted(positions) and len({one["identity"] for one in seen}) == 1

    snapshot = members[0].folder / "snapshot"
    succeed(run("etcdctl", "--endpoints", members[0].url, "snapshot", "save", snapshot))
    cluster = ",".join(f"{member.port}={member.peer_url}" for member in members)
    for member in members:
        member.kill()
        shutil.rmtree(member.folder / "data")
        flags = [f"--name={member.port}", f"--initial-advertise-peer-urls={member.peer_url}"]
        flags += [f"--data-dir={member.folder}/data", f"--initial-cluster={cluster}"]
        succeed(run("etcdctl", "snapshot", "restore", snapshot, *flags))
    for member in [member.spawn() for member in members]:
        member.wait_until_ready()
    assert server_of(runners[0])["position"] < positions[-1]
