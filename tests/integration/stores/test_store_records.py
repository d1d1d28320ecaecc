"""The fleet's records in each store, their tables, and the rights that they need, with no daemon."""

import pytest

from jobs import FIRST_RECORD, FIRST_SWAP, HEALTHY, marked, marks
from servers import Etcd, MariaDB, Redis, execute


def allow_create(store):
    store.sql(
        "GRANT CREATE, DELETE ON ids.* TO ids" if store.type == "mysql" else "GRANT CREATE ON SCHEMA public TO ids"
    )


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
