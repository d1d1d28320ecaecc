"""Passwords, and settings under `stores` that are refused."""

import pytest

from fleet import await_ids, await_store, counters_config
from harness import run, succeed
from servers import Etcd, Redis, stores_config


def everything_shown(daemon):
    return daemon.log() + "".join(daemon.cli("status", *flags).stdout for flags in ([], ["--json"], ["--prometheus"]))


@pytest.mark.parametrize("source", ["password_file", "password_credential"])
def test_a_password_is_read_anew_and_never_shown(host, store, scratch, source):
    store.require_password("right 'horse' é")
    secret = scratch() / "secret"
    secret.write_text("wrong-battery\n")
    settings = store.settings(user="ids", **{source: str(secret) if source == "password_file" else secret.name})
    daemon = host(counters_config(settings), env={"CREDENTIALS_DIRECTORY": secret.parent}).init().start()
    await_store(daemon, "down", "check the user and password")
    shown = everything_shown(daemon)

    secret.write_bytes("right 'horse' é\r\n".encode())
    assert await_ids(daemon, "orders")
    succeed(daemon.cli("raise", "users", "--above", 5))
    assert daemon.id("users") == 6
    shown += everything_shown(daemon) + "".join(file.read_text("latin1") for file in daemon.state.iterdir())
    assert "horse" not in shown and "battery" not in shown


def test_a_password_file_may_have_a_byte_order_mark_and_its_spaces_count(host, store, scratch):
    store.require_password(" right horse ")
    secret = scratch() / "secret"
    secret.write_bytes(b"\xef\xbb\xbf right horse \r\n")
    assert await_ids(
        host(counters_config(store.settings(user="ids", password_file=str(secret)))).init().start(), "orders"
    )


def test_a_password_may_be_as_long_as_a_login_token(jobs, server):
    redis = server(Redis).start()
    redis.require_password("x" * 3000)
    assert jobs(redis, password="x" * 3000).probe() == {"risk": ""}


def test_a_redis_that_quotes_the_password_back_does_not_get_it_shown(host, server, scratch):
    redis = server(Redis, "--rename-command", "AUTH", "").start()
    secret = scratch() / "secret"
    secret.write_text("staple" * 40)  # Redis quotes only the start of it
    daemon = host(counters_config(redis.settings(password_file=str(secret)))).init().start()
    await_store(daemon, "down")
    assert "staple" not in everything_shown(daemon)


def test_an_etcd_token_that_is_no_longer_valid_is_replaced(host, server, scratch):
    etcd = server(Etcd).start()
    etcd.require_password("old")
    secret = scratch() / "secret"
    secret.write_text("old")
    daemon = host(counters_config(etcd.settings(user="ids", password_file=str(secret)))).init().start()
    assert await_ids(daemon, "orders")
    secret.write_text("new")
    etcd.require_password("new")
    assert await_ids(daemon, "orders:refund")


ETCD = {"type": "etcd", "endpoints": ["https://127.0.0.1:1"]}
MYSQL = {"type": "mysql", "host": "127.0.0.1", "port": 1, "user": "ids", "database": "ids"}
POSTGRES = {"type": "postgres", "user": "ids", "database": "ids"}


@pytest.mark.parametrize(
    "settings, cure",
    [
        (MYSQL | {"password": "hunter2"}, "use password_file"),
        (ETCD | {"endpoints": ["https://ids:hunter2@127.0.0.1:1"]}, "keep logins out of the URL"),
        (MYSQL | {"host": "ids:hunter2@127.0.0.1"}, "only a name or an address"),
        (MYSQL | {"host": "127.0.0.1:1"}, "only a name or an address"),
        (MYSQL | {"password_file": "absent"}, "can't be read"),
        (MYSQL | {"password_file": "/dev/null"}, "no password on its first line"),
        (MYSQL | {"password_credential": "/etc/secret"}, "use password_file"),
        (ETCD | {"password_file": "absent"}, "add `user`"),
        (ETCD | {"tls": {"ca_file": "absent"}}, "cannot read"),
        (ETCD | {"tls": False}, "tls is false"),
        (ETCD | {"endpoints": ["http://127.0.0.1:1"], "tls": True}, "must start with https://"),
        (ETCD | {"endpoints": ["http://127.0.0.1:1,http://127.0.0.1:2"]}, "as a list"),
        (MYSQL | {"table": "a`b"}, "only ASCII letters"),
        (MYSQL | {"socket": "s"}, "either socket or host"),
        (POSTGRES | {"socket": "run"}, "the whole path of the folder"),
        (POSTGRES | {"socket": "/absent/.s.PGSQL.5432"}, "the whole path of the folder"),
        (POSTGRES | {"host": "127.0.0.1,127.0.0.2"}, "give one server"),
    ],
)
def test_bad_settings_are_refused_with_the_cure(host, settings, cure):
    daemon = host(stores_config(shared=settings))
    result = run(*daemon.command("--check"), cwd=daemon.folder)
    assert result.returncode != 0 and cure in result.stderr and "hunter2" not in result.stderr
