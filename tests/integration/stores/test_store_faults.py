"""Faults of a whole store: what is said of them, and how often the store is tried."""

import contextlib
import http.server
import json
import shutil
import socket
import threading
import time
import urllib.error

import pytest

from fleet import await_ids, await_ok, counters_config, try_ids
from harness import preload, run, succeed, wait_for
from proxy import Proxy
from servers import Etcd, MariaDB, Postgres, Redis, is_mariadb, to_base64


def assert_needs_admin(runner, words):
    """A probe that passed would end the pauses between tries."""
    for reply in (runner.probe(), runner.add(["users"], create=True), runner.add(["users"]), runner.probe()):
        assert words in reply["fault"] and reply["retry"] == "rarely"


def read_only_transactions():
    return "tx_read_only" if is_mariadb() else "transaction_read_only"


def test_a_mysql_that_takes_no_writes_needs_an_admin(jobs, mariadb):
    mariadb.set_highest("users", 0)
    for setting, words in (("read_only", "read-only"), (read_only_transactions(), "READ ONLY transaction")):
        mariadb.sql(f"SET GLOBAL {setting} = 1")
        runner = jobs(mariadb)
        assert_needs_admin(runner, words)
        assert words in runner.nodes()["fault"], "a replica's old records would look like a loss"
        mariadb.sql(f"SET GLOBAL {setting} = 0")
        assert runner.probe() == {"risk": ""}

    mariadb.process.terminate()
    mariadb.process.wait()
    mariadb.flags = ["--innodb-read-only"]
    assert_needs_admin(jobs(mariadb.start()), "read only")


def test_a_postgres_that_takes_no_writes_or_no_more_clients_needs_an_admin(jobs, postgres):
    runner = jobs(postgres)
    absent = jobs(postgres, database="absent").probe()  # A restore may be about to make it again.
    assert '"absent" does not exist' in absent["fault"] and absent["retry"] == "soon"
    postgres.sql("ALTER USER ids SET default_transaction_read_only = on")
    assert_needs_admin(runner, "read-only transaction")
    postgres.sql("ALTER USER ids RESET ALL; ALTER USER ids CONNECTION LIMIT 0")
    assert_needs_admin(runner, "too many connections")


def test_a_redis_at_its_limit_of_clients_needs_an_admin(jobs, server):
    redis = server(Redis, "--maxclients", 1).start()
    for port in (None, redis.port):
        assert_needs_admin(jobs(redis, port), "max number of clients")


def test_a_redis_in_protected_mode_needs_an_admin(jobs, server, cleanup):
    redis = server(Redis, "--protected-mode", "yes").start()
    if not redis.client.info()["redis_version"].startswith("7.0."):
        pytest.skip("only Redis 7.0 takes a client on 127.0.0.2 for one on another host")
    proxy = cleanup.enter_context(contextlib.closing(Proxy(redis, source="127.0.0.2")))
    assert_needs_admin(jobs(redis, proxy.port), "protected mode")


@pytest.mark.parametrize(
    "command, words",
    [
        ("CONFIG SET maxmemory 1", "OOM"),
        ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS"),
        ("REPLICAOF 127.0.0.1 {port}", "point the store at the primary"),
    ],
)
def test_a_redis_that_stops_taking_writes_needs_an_admin(jobs, server, command, words):
    redis = server(Redis).start()
    redis.set_highest("users", 0)
    runners = [jobs(redis) for _ in range(3)]
    assert all(runner.probe() == {"risk": ""} for runner in runners)
    redis.client.execute_command(*command.format(port=redis.reserve_port()).split())
    replies = [runners[0].probe(), runners[1].add(["users"], create=True)]
    # This add is a script. Redis 6 wraps its error in one of its own, and lets it write without replicas.
    if words != "NOREPLICAS":
        replies.append(runners[2].add(["users"]))
    for reply in replies:
        assert words in reply["fault"] and reply["retry"] == "rarely"


def test_an_etcd_that_is_out_of_space_needs_an_admin(jobs, server):
    etcd = server(Etcd, "--quota-backend-bytes", 2**20).start()
    etcd.set_highest("users", 0)
    with pytest.raises(urllib.error.HTTPError, match="429"):
        for _ in range(1000):
            etcd.post("kv/put", key=to_base64("ballast"), value=to_base64("x" * 100_000))
    assert_needs_admin(jobs(etcd), "space exceeded")


def test_a_store_that_needs_an_admin_gets_rest_and_then_serves_again(host, mariadb, cleanup):
    proxy = cleanup.enter_context(contextlib.closing(Proxy(mariadb)))
    mariadb.set_highest("users", 0)
    mariadb.sql(f"SET GLOBAL {read_only_transactions()} = 1")
    daemon = host(counters_config(mariadb.settings(proxy.port))).init()
    started = time.monotonic()
    daemon.start()
    wait_for(lambda: try_ids(daemon, "orders", timeout_ms=50) or proxy.connections >= 3, "three tries")
    assert proxy.connections <= 1 + time.monotonic() - started
    assert "READ ONLY transaction" in daemon.refusal("orders") and "at the next try" in daemon.refusal("orders")
    mariadb.sql(f"SET GLOBAL {read_only_transactions()} = 0")
    assert await_ids(daemon, "orders")
    await_ok(daemon)


@pytest.mark.parametrize("kind", [Redis, MariaDB, Postgres, Etcd])
def test_a_store_that_is_away_is_tried_again_soon(jobs, server, kind):
    absent = server(kind)
    assert jobs(absent, absent.port).probe()["retry"] == "soon"


def test_a_wrong_password_needs_an_admin(jobs, store):
    store.require_password("right")
    assert_needs_admin(jobs(store, password="wrong"), "check the user and password")


def test_an_etcd_that_is_restored_is_logged_in_to_again(jobs, server):
    etcd = server(Etcd).start()
    etcd.require_password("secret")
    etcd.kill()
    shutil.copytree(etcd.folder / "data", etcd.folder / "backup")
    etcd.start()
    # The token names a later change than the backup has, and etcd would wait for that.
    assert jobs(etcd, password="secret").add(["users"], create=True) == [[1, 2]]
    for _ in range(50):
        etcd.log_in()
    runner = jobs(etcd, password="secret", timeout="1s")
    wait_for(lambda: "risk" in runner.probe(), "a login")

    etcd.kill()
    shutil.rmtree(etcd.folder / "data")
    (etcd.folder / "backup").rename(etcd.folder / "data")
    etcd.start()
    wait_for(lambda: runner.add(["users"]) == ["missing"], "a new login")


def test_a_user_works_before_and_after_etcd_asks_for_one(jobs, server):
    etcd = server(Etcd).start()
    runner = jobs(etcd, password="secret")
    assert runner.add(["users"], create=True) == [[1, 2]]
    etcd.require_password("secret")
    assert runner.add(["users"]) == [[2, 3]]


def test_a_jwt_from_before_a_change_of_roles_is_replaced(jobs, server, scratch):
    key = scratch() / "key"
    succeed(run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key))
    etcd = server(Etcd, "--auth-token", f"jwt,priv-key={key},sign-method=ES256").start()
    etcd.require_password("secret")
    runner = jobs(etcd, password="secret")
    assert runner.add(["users"], create=True) == [[1, 2]]
    etcd.grant("READ", "elsewhere")
    assert runner.add(["users"]) == [[2, 3]]


class Overloaded(http.server.BaseHTTPRequestHandler):
    """A real member says this only when it is 5,000 changes behind, which a test can't bring about."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(429)
        self.end_headers()
        self.wfile.write(json.dumps({"code": 8, "message": "etcdserver: too many requests"}).encode())


def test_an_overloaded_member_of_etcd_is_left_for_the_next(jobs, server, cleanup):
    etcd = server(Etcd).start()
    overloaded = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Overloaded))
    threading.Thread(target=overloaded.handle_request, daemon=True).start()
    runner = jobs(etcd, endpoints=[f"http://127.0.0.1:{overloaded.server_port}", etcd.url])
    reply = runner.add(["users"], create=True)
    assert "too many requests" in reply["fault"] and reply["retry"] == "soon"
    assert runner.add(["users"], create=True) == [[1, 2]]


@pytest.mark.parametrize("silence", ["drops connections", "accepts connections"])
def test_a_silent_first_address_is_passed_over(host, store, cleanup, silence):
    """The store's name has two addresses, which are in programs/hosts_shim.c."""
    silent = cleanup.enter_context(socket.create_server(("127.0.0.2", store.port), backlog=100))
    if silence == "drops connections":
        silent.listen(0)
        cleanup.enter_context(socket.create_connection(silent.getsockname()))  # This fills its queue.
    address = {"endpoints": [f"http://two.test:{store.port}"]} if store.type == "etcd" else {"host": "two.test"}
    config = counters_config(store.settings(store.port, timeout="500ms", **address))
    assert await_ids(host(config, env={"LD_PRELOAD": preload("hosts_shim")}).init().start(), "orders")
