"""TLS to the stores."""

import math
import time

import pytest

from fleet import await_ids, await_refusal, await_store, counters_config, try_ids
from harness import BIN, succeed, wait_for
from servers import Etcd, MariaDB, Postgres, Redis, is_mariadb
from tls import start_with_tls


def has_redis_tls():
    return b"redisInitiateSSL" in (BIN / "idmintd").read_bytes()


needs_redis_tls = pytest.mark.skipif("not has_redis_tls()", reason="Redis TLS needs hiredis 1.0, which Debian 12 lacks")
REDIS_WITH_TLS = pytest.param(Redis, marks=needs_redis_tls)


@pytest.mark.parametrize("kind", [MariaDB, Postgres, Etcd, REDIS_WITH_TLS])
def test_tls_works_with_a_certificate_from_the_named_authority_only(host, server, certificates, kind):
    store = start_with_tls(server, kind, certificates, "good")
    trusting = host(counters_config(store.settings(store.port, tls={"ca_file": f"{certificates}/authority.pem"})))
    assert await_ids(trusting.init().start(), "orders")
    await_store(host(counters_config(store.settings(store.port, tls=True))).init().start(), "down", "certificate")


@pytest.mark.parametrize("name", ["wrong-authority", "wrong-name"])
@pytest.mark.parametrize("kind", [MariaDB, Postgres, Etcd, REDIS_WITH_TLS])
def test_tls_refuses_a_bad_certificate(host, server, certificates, kind, name):
    store = start_with_tls(server, kind, certificates, name)
    daemon = host(counters_config(store.settings(store.port, tls={"ca_file": f"{certificates}/authority.pem"})))
    await_store(daemon.init().start(), "down", "certificate")
    assert daemon.status()["stores"][0]["last_ago_ms"] is None


@pytest.mark.parametrize("kind", [MariaDB, Postgres, REDIS_WITH_TLS])
def test_tls_checks_a_host_name_against_the_systems_authorities(host, server, certificates, kind):
    def dial(certificate):
        store = start_with_tls(server, kind, certificates, certificate)
        config = counters_config(store.settings(store.port, host="localhost", tls=True))
        return host(config, env={"SSL_CERT_FILE": certificates / "authority.pem"}).init().start()

    assert await_ids(dial("by-name"), "orders")
    await_store(dial("wrong-name"), "down", "certificate")


def test_a_mysql_with_an_unknown_certificate_is_never_sent_the_login(host, server, certificates, scratch):
    mariadb = start_with_tls(server, MariaDB, certificates, "wrong-authority")
    mariadb.require_password("secret")
    mariadb.log_logins()
    secret = scratch() / "secret"
    secret.write_text("secret")
    settings = mariadb.settings(mariadb.port, tls=True, password_file=str(secret))
    await_store(host(counters_config(settings)).init().start(), "down", "certificate")
    assert not mariadb.has_seen_login()


@needs_redis_tls
def test_a_client_certificate_is_presented_to_redis(host, server, certificates):
    redis = start_with_tls(server, Redis, certificates, "good", "--tls-auth-clients", "yes")
    trust = {"ca_file": f"{certificates}/authority.pem"}
    files = trust | {"cert_file": f"{certificates}/client.pem", "key_file": f"{certificates}/client.key"}
    assert await_ids(host(counters_config(redis.settings(redis.port, tls=files))).init().start(), "orders")
    without = host(counters_config(redis.settings(redis.port, tls=trust))).init().start()
    await_store(without, "down")
    assert without.status()["stores"][0]["last_ago_ms"] is None


@needs_redis_tls
def test_a_redis_that_hangs_behind_tls_times_out_and_is_dialled_again(host, server, certificates):
    redis = start_with_tls(server, Redis, certificates, "good")
    config = counters_config(redis.settings(redis.port, tls={"ca_file": f"{certificates}/authority.pem"}))
    connected = host(config).init().start()
    assert await_ids(connected, "orders")
    redis.pause()
    daemons = [connected, host(config).init().start()]
    for daemon in daemons:
        assert await_refusal(daemon, "orders:new", "no answer within") == []
    redis.resume()
    assert all(await_ids(daemon, "orders:new") for daemon in daemons)


def test_a_client_certificate_is_presented(host, server, certificates):
    files = {
        "ca_file": f"{certificates}/authority.pem",
        "cert_file": f"{certificates}/client.pem",
        "key_file": f"{certificates}/client.key",
    }
    mariadb = start_with_tls(server, MariaDB, certificates, "good")
    mariadb.sql("ALTER USER ids REQUIRE X509")
    etcd = server(
        Etcd,
        "--cert-file",
        certificates / "good.pem",
        "--key-file",
        certificates / "good.key",
        "--client-cert-auth",
        "--trusted-ca-file",
        files["ca_file"],
    )
    etcd.tls.load_cert_chain(files["cert_file"], files["key_file"])
    postgres = start_with_tls(server, Postgres, certificates, "good")
    postgres.allow("hostssl all ids all trust clientcert=verify-ca")
    for store in (mariadb, postgres, etcd.start()):
        assert await_ids(host(counters_config(store.settings(store.port, tls=files))).init().start(), "orders")
        without = host(counters_config(store.settings(store.port, tls={"ca_file": files["ca_file"]}))).init().start()
        await_store(without, "down", " ")


@pytest.mark.parametrize("kind", [MariaDB, Postgres, Etcd, REDIS_WITH_TLS])
def test_verify_ca_checks_the_authority_and_not_the_name(jobs, server, certificates, kind):
    store = start_with_tls(server, kind, certificates, "wrong-name")

    def probe(authority):
        return jobs(store, store.port, tls={"ca_file": f"{certificates}/{authority}.pem", "verify": "ca"}).probe()

    assert probe("authority") == {"risk": ""}
    assert "certificate" in probe("other-authority")["fault"]


@pytest.mark.parametrize("kind", [MariaDB, Postgres])
def test_tls_is_used_if_it_is_offered_unless_it_is_turned_off(jobs, server, certificates, kind):
    store = start_with_tls(server, kind, certificates, "wrong-authority")
    store.require_password("right")
    if kind is MariaDB:
        store.sql("ALTER USER ids REQUIRE SSL")
    else:
        store.allow("hostssl all ids all scram-sha-256")
    assert jobs(store, store.port, password="right").probe() == {"risk": ""}
    assert "check the user and password" in jobs(store, store.port, password="wrong").probe()["fault"]
    assert jobs(store, store.port, password="right", tls=False).probe()["retry"] == "rarely"


@pytest.mark.skipif(not is_mariadb(), reason="MySQL can't be made to offer only TLS 1.1")
def test_a_mysql_whose_tls_does_not_work_is_still_reached_with_tls_unset(jobs, server, certificates):
    mariadb = start_with_tls(server, MariaDB, certificates, "good", "--tls-version=TLSv1.1")
    assert "fault" in jobs(mariadb, mariadb.port, tls={"ca_file": f"{certificates}/authority.pem"}).probe()
    assert jobs(mariadb, mariadb.port).probe() == {"risk": ""}


@pytest.mark.parametrize("verify", ["full", "ca"])
def test_a_mysql_without_tls_is_never_logged_in_to(jobs, mariadb, certificates, verify):
    mariadb.log_logins()
    tls = {"ca_file": f"{certificates}/authority.pem", "verify": verify}
    assert "does not offer TLS" in jobs(mariadb, mariadb.port, tls=tls).probe()["fault"]
    assert not mariadb.has_seen_login()


def test_a_postgres_without_tls_is_not_used_whatever_the_environment_says(jobs, postgres):
    reply = jobs(postgres, postgres.port, tls=True, env={"PGSSLMODE": "disable"}).probe()
    assert "does not support SSL" in reply["fault"] and reply["retry"] == "rarely"


@pytest.mark.parametrize("kind, retry", [(MariaDB, "ever_more_rarely"), (Postgres, "rarely"), (Etcd, "rarely")])
def test_a_bad_certificate_needs_an_admin(jobs, server, certificates, kind, retry):
    store = start_with_tls(server, kind, certificates, "wrong-authority")
    assert jobs(store, store.port, tls=True).probe()["retry"] == retry


def test_mysql_sees_ever_fewer_failed_handshakes_however_often_ids_are_asked_for(host, server, certificates):
    """After 100 of them, MySQL would shut out every program on the host."""
    mariadb = start_with_tls(server, MariaDB, certificates, "wrong-authority")
    daemon = host(counters_config(mariadb.settings(mariadb.port, tls=True))).init()

    def failed_handshakes():
        return int(mariadb.sql("SHOW GLOBAL STATUS LIKE 'Aborted_connects'")[0][1])

    before, started = failed_handshakes(), time.monotonic()
    daemon.start()
    wait_for(lambda: try_ids(daemon, "orders", timeout_ms=50) or failed_handshakes() >= before + 3, "three tries")
    assert failed_handshakes() - before <= 1 + math.log2(1 + time.monotonic() - started)
    assert "certificate" in daemon.refusal("orders") and "at the next try" in daemon.refusal("orders")


def test_etcd_names_a_common_name_as_the_cause(jobs, server, certificates):
    files = ["--cert-file", certificates / "good.pem", "--key-file", certificates / "good.key"]
    etcd = server(Etcd, *files).start()
    etcd.require_password("secret")
    etcd.kill()
    etcd.flags += ("--client-cert-auth", "--trusted-ca-file", certificates / "authority.pem")
    etcd.tls.load_cert_chain(certificates / "nameless.pem", certificates / "nameless.key")
    etcd.headers = {}
    etcd.start()

    def probe(name):
        tls = {"ca_file": "authority.pem", "cert_file": f"{name}.pem", "key_file": f"{name}.key"}
        tls = {setting: str(certificates / file) for setting, file in tls.items()}
        return jobs(etcd, tls=tls, password="secret").probe()

    refused = probe("client")
    assert "has no CommonName" in refused["fault"] and "check the user" not in refused["fault"]
    assert refused["retry"] == "rarely" and probe("nameless") == {"risk": ""}


def test_redis_tls_is_refused_unless_hiredis_has_it(host, server):
    redis = server(Redis)
    result = host(counters_config(redis.settings(redis.port, tls=True))).idmintd("--check")
    if has_redis_tls():
        succeed(result)
    else:
        assert result.returncode != 0 and "hiredis that has no TLS" in result.stderr
