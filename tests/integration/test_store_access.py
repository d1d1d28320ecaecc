"""Passwords, TLS, and settings under `stores` that are refused."""

import pytest

from fleet import await_ids, await_store, counters_config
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

    def make(name, *flags):
        succeed(
            run(
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
                "-days",
                2,
                "-subj",
                f"/CN={name}",
                "-keyout",
                f"{name}.key",
                "-out",
                f"{name}.pem",
                *flags,
                cwd=folder,
            )
        )

    make("authority")
    make("stranger")
    for name, signer, address in [
        ("good", "authority", "127.0.0.1"),
        ("wrong-authority", "stranger", "127.0.0.1"),
        ("wrong-name", "authority", "127.0.0.2"),
        ("client", "authority", "127.0.0.1"),
    ]:
        make(
            name,
            "-CA",
            f"{signer}.pem",
            "-CAkey",
            f"{signer}.key",
            "-addext",
            f"subjectAltName=IP:{address}",
            "-addext",
            "basicConstraints=CA:FALSE",
        )
    return folder


def start_with_tls(server, kind, folder, name):
    certificate, key, authority = folder / f"{name}.pem", folder / f"{name}.key", folder / "authority.pem"
    if kind is Etcd:
        return server(Etcd, "--cert-file", certificate, "--key-file", key).start()
    return server(MariaDB, f"--ssl-cert={certificate}", f"--ssl-key={key}", f"--ssl-ca={authority}").start()


@pytest.mark.parametrize("kind", [MariaDB, Etcd])
def test_tls_works_with_a_certificate_from_the_named_authority_only(host, server, certificates, kind):
    store = start_with_tls(server, kind, certificates, "good")
    trusting = host(counters_config(store.settings(store.port, tls={"ca_file": f"{certificates}/authority.pem"})))
    assert await_ids(trusting.init().start(), "orders")
    await_store(host(counters_config(store.settings(store.port, tls=True))).init().start(), "down", "certificate")


@pytest.mark.parametrize("name", ["wrong-authority", "wrong-name"])
@pytest.mark.parametrize("kind", [MariaDB, Etcd])
def test_tls_refuses_a_bad_certificate(host, server, certificates, kind, name):
    store = start_with_tls(server, kind, certificates, name)
    daemon = host(counters_config(store.settings(store.port, tls={"ca_file": f"{certificates}/authority.pem"})))
    await_store(daemon.init().start(), "down", "certificate")
    assert daemon.status()["stores"][0]["last_ago_ms"] is None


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
    if b"redisInitiateSSL" in (BIN / "idmintd").read_bytes():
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
