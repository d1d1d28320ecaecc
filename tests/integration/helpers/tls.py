"""Certificates, and servers that use them."""

import shutil

import pytest

from harness import run, succeed
from servers import Etcd, MariaDB, Postgres, Redis, is_mariadb


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, flags=""):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        subject = "/O=idmint" if name == "nameless" else f"/CN={name}"
        succeed(run(*f"openssl req -x509 {key} -days 2 -subj {subject} -out {name}.pem {flags}".split(), cwd=folder))

    make("authority")
    make("other-authority")
    for name, signer, subject in [
        ("good", "authority", "IP:127.0.0.1"),
        ("by-name", "authority", "DNS:localhost"),
        ("wrong-authority", "other-authority", "IP:127.0.0.1"),
        ("wrong-name", "authority", "IP:127.0.0.2"),
        ("client", "authority", "IP:127.0.0.1"),
        ("nameless", "authority", "IP:127.0.0.1"),
    ]:
        extensions = f"-addext subjectAltName={subject} -addext basicConstraints=CA:FALSE"
        make(name, f"-CA {signer}.pem -CAkey {signer}.key {extensions}")
    return folder


def start_with_tls(server, kind, folder, name, *flags):
    certificate, key, authority = folder / f"{name}.pem", folder / f"{name}.key", folder / "authority.pem"
    if kind is Etcd:
        return server(Etcd, "--cert-file", certificate, "--key-file", key).start()
    if kind is MariaDB:
        files = [f"--ssl-cert={certificate}", f"--ssl-key={key}", f"--ssl-ca={authority}"]
        return server(MariaDB, *(["--ssl"] if is_mariadb() else []), *files, *flags).start()
    if kind is Postgres:
        postgres = server(Postgres, "--ssl=on", f"--ssl_cert_file=../{name}.pem", f"--ssl_key_file=../{name}.key")
        postgres.flags += ("--ssl_ca_file=../authority.pem",)
        for file in (certificate, key, authority):
            shutil.copy(file, postgres.folder)  # The key must belong to the server's user.
        return postgres.start()
    redis = server(Redis)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", authority]
    redis.flags = ["--port", 0, "--tls-port", redis.port, *files, "--tls-auth-clients", "no", *flags]
    return redis.start()
