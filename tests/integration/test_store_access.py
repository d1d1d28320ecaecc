"""Passwords, TLS, and settings under `stores` that are refused."""

import pytest

from fleet import await_ids, await_refusal, await_store, counters_config
from harness import BIN, run, succeed
from servers import Etcd, MariaDB, Redis, stores_config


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


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, flags=""):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        succeed(run(*f"openssl req -x509 {key} -days 2 -subj /CN={name} -out {name}.pem {flags}".split(), cwd=folder))

    make("authority")
    make("stranger")
    for name, signer, subject in [
        ("good", "authority", "IP:127.0.0.1"),
        ("by-name", "authority", "DNS:localhost"),
        ("wrong-authority", "stranger", "IP:127.0.0.1"),
        ("wrong-name", "authority", "IP:127.0.0.2"),
        ("client", "authority", "IP:127.0.0.1"),
    ]:
        extensions = f"-addext subjectAltName={subject} -addext basicConstraints=CA:FALSE"
        make(name, f"-CA {signer}.pem -CAkey {signer}.key {extensions}")
    return folder


def has_redis_tls():
    return b"redisInitiateSSL" in (BIN / "idmintd").read_bytes()


needs_redis_tls = pytest.mark.skipif("not has_redis_tls()", reason="Redis TLS needs hiredis 1.0, which Debian 12 lacks")
REDIS_WITH_TLS = pytest.param(Redis, marks=needs_redis_tls)


def start_with_tls(server, kind, folder, name, *flags):
    certificate, key, authority = folder / f"{name}.pem", folder / f"{name}.key", folder / "authority.pem"
    if kind is Etcd:
        return server(Etcd, "--cert-file", certificate, "--key-file", key).start()
    if kind is MariaDB:
        files = [f"--ssl-cert={certificate}", f"--ssl-key={key}", f"--ssl-ca={authority}"]
        return server(MariaDB, "--ssl", *files).start()
    redis = server(Redis)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", authority]
    redis.flags = ["--port", 0, "--tls-port", redis.port, *files, "--tls-auth-clients", "no", *flags]
    return redis.start()


@pytest.mark.parametrize("kind", [MariaDB, Etcd, REDIS_WITH_TLS])
def test_tls_works_with_a_certificate_from_the_named_authority_only(host, server, certificates, kind):
    store = start_with_tls(server, kind, certificates, "good")
    trusting = host(counters_config(store.settings(store.port, tls={"ca_file": f"{certificates}/authority.pem"})))
    assert await_ids(trusting.init().start(), "orders")
    await_store(host(counters_config(store.settings(store.port, tls=True))).init().start(), "down", "certificate")


@pytest.mark.parametrize("name", ["wrong-authority", "wrong-name"])
@pytest.mark.parametrize("kind", [MariaDB, Etcd, REDIS_WITH_TLS])
def test_tls_refuses_a_bad_certificate(host, server, certificates, kind, name):
    store = start_with_tls(server, kind, certificates, name)
    daemon = host(counters_config(store.settings(store.port, tls={"ca_file": f"{certificates}/authority.pem"})))
    await_store(daemon.init().start(), "down", "certificate")
    assert daemon.status()["stores"][0]["last_ago_ms"] is None


@pytest.mark.parametrize("kind", [MariaDB, REDIS_WITH_TLS])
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
    mariadb.sql("SET GLOBAL userstat = 1")
    secret = scratch() / "secret"
    secret.write_text("secret")
    settings = mariadb.settings(mariadb.port, tls=True, password_file=str(secret))
    await_store(host(counters_config(settings)).init().start(), "down", "certificate")
    assert mariadb.sql("SELECT 1 FROM information_schema.user_statistics WHERE user = 'ids'") == []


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
    for store in (mariadb, etcd.start()):
        assert await_ids(host(counters_config(store.settings(store.port, tls=files))).init().start(), "orders")
        without = host(counters_config(store.settings(store.port, tls={"ca_file": files["ca_file"]}))).init().start()
        await_store(without, "down", " ")


def test_a_mysql_without_tls_is_never_logged_in_to(host, mariadb):
    mariadb.sql("SET GLOBAL userstat = 1")
    await_store(host(counters_config(mariadb.settings(mariadb.port, tls=True))).init().start(), "down", "SSL")
    assert mariadb.sql("SELECT 1 FROM information_schema.user_statistics WHERE user = 'ids'") == []


def test_redis_tls_is_refused_unless_hiredis_has_it(host, server):
    redis = server(Redis)
    result = host(counters_config(redis.settings(redis.port, tls=True))).idmintd("--check")
    if has_redis_tls():
        succeed(result)
    else:
        assert result.returncode != 0 and "hiredis that has no TLS" in result.stderr


ETCD = {"type": "etcd", "endpoints": ["https://127.0.0.1:1"]}
MYSQL = {"type": "mysql", "host": "127.0.0.1", "port": 1, "user": "ids", "database": "ids"}


@pytest.mark.parametrize(
    "settings, cure",
    [
        (MYSQL | {"password": "hunter2"}, "use password_file"),
        (ETCD | {"endpoints": ["https://ids:hunter2@127.0.0.1:1"]}, "keep logins out of the URL"),
        (MYSQL | {"host": "ids:hunter2@127.0.0.1"}, "only a name or an address"),
        (MYSQL | {"host": "127.0.0.1:1"}, "only a name or an address"),
        (MYSQL | {"password_file": "absent"}, "cannot read the password"),
        (MYSQL | {"password_file": "/dev/null"}, "no password on its first line"),
        (MYSQL | {"password_credential": "/etc/secret"}, "use password_file"),
        (ETCD | {"password_file": "absent"}, "add `user`"),
        (ETCD | {"tls": {"ca_file": "absent"}}, "cannot read"),
        (ETCD | {"tls": False}, "tls is false"),
        (ETCD | {"endpoints": ["http://127.0.0.1:1"], "tls": True}, "must start with https://"),
        (ETCD | {"endpoints": ["http://127.0.0.1:1,http://127.0.0.1:2"]}, "as a list"),
        (MYSQL | {"table": "a`b"}, "only ASCII letters"),
        (MYSQL | {"socket": "s"}, "either socket or host"),
    ],
)
def test_bad_settings_are_refused_with_the_cure(host, settings, cure):
    daemon = host(stores_config(shared=settings))
    result = run(*daemon.command("--check"), cwd=daemon.folder)
    assert result.returncode != 0 and cure in result.stderr and "hunter2" not in result.stderr
