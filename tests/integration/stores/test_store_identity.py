"""How a store shows that it was restarted, restored or replaced, with no daemon."""

import shutil
import time

import pytest

from harness import ROOT, run, succeed, wait_for
from jobs import FIRST_RECORD, FIRST_SWAP, HEALTHY, assert_racing_hosts_see_each_counter_at_its_mark
from servers import Etcd, GaleraNode, PgBouncer, Postgres, Redis, is_mariadb, to_base64
from servers.postgres import postgres_program
from servers.replicated import PostgresPair


def server_of(runner, **records):
    return wait_for(lambda: runner.exchange(**records).get("server"), "a view")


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
