"""The packages: what they hold, and that they install, upgrade and run on each release of Debian."""

import json
import re
import shutil

import pytest

from container import CONFIG, ENVIRONMENT, EXTENSION, INSTALL, Load, each_release, package
from harness import RELEASED, ROOT, assert_distinct, run, succeed
from manual import doc_blocks
from servers import MariaDB, stores_config
from tls import start_with_tls

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]


def unpack(name, folder):
    succeed(run("dpkg-deb", "--extract", package(name), folder))
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_package_is_whole_and_names_no_path_of_this_machine(scratch):
    folder = scratch()
    files = unpack("idmint", folder)
    assert {path.name for path in files} >= {
        *("idmintd", "idmint", "libidmint.so.1", "libidmint.a", "idmint.hpp", "idmint.pc", "idmint-config.cmake"),
        *("idmint.1.gz", "idmintd.8.gz", "idmint.yaml", "operating.md"),
        *("alerts.yaml", "dashboard.json", "idmint.schema.json"),
    }
    assert list((folder / "etc/idmint/idmint.yaml.d").iterdir()) == []
    for path in files:
        assert bytes(ROOT) + b"/" not in path.read_bytes(), path
    (manual,) = set(re.findall(r"file:///(.*)#", (folder / "usr/share/idmint/alerts.yaml").read_text()))
    assert (folder / manual).exists()
    dynamic = succeed(run("readelf", "--dynamic", *folder.glob("usr/bin/*")))
    assert set(re.findall(r"PATH\).*\[(.*)\]", dynamic)) == {"$ORIGIN/../lib/idmint"}


def test_the_librarys_package_is_small_and_needs_only_the_runtimes(scratch):
    files = unpack("libidmint1", scratch())
    assert files and all(path.name.startswith("libidmint.so.1") and path.stat().st_size < 300_000 for path in files)
    depends = succeed(run("dpkg-deb", "--field", package("libidmint1"), "Depends"))
    assert {relation.split()[0] for relation in depends.split(",")} <= {"libc6", "libgcc-s1", "libstdc++6"}


@each_release
def test_the_manuals_install_works_as_printed(bare):
    (steps,) = doc_blocks("operating.md", "Install", "sh")
    script = "cd /opt\n" + steps.replace("USER", "member")
    assert "NODE_NUMBER" in bare.run(script).stderr and "no node number" in bare.run("idmint next").stderr
    id = int(bare.sh("NODE_NUMBER=39\n" + script * 2).split()[-1])
    assert id >> 12 & 1023 == 39
    assert int(bare.sh("idmint next", "member")) > id


def test_the_manuals_install_for_a_fleet_works_as_printed(bare):
    (config,), (install, _) = (doc_blocks("fleet.md", "Setting up", language) for language in ("yaml", "sh"))
    bare.sh("cd /opt\n" + install.replace("USER", "member"))
    bare.file(CONFIG).write_text(config)
    assert "stores.db: added" in bare.sh("idmint reload")
    assert bare.sh("cat /etc/idmint/db-password", "idmint") == "choose one"
    assert "denied" in bare.run("cat /etc/idmint/db-password", "member").stderr


def test_the_manuals_install_of_the_postgresql_extension_works_as_printed(machine):
    def psql(script):
        return machine.run(f"cd /; psql -qAt -v ON_ERROR_STOP=1 <<'END'\n{script}\nEND", "postgres")

    install, restart = doc_blocks("postgres.md", "Install", "sh")[0].splitlines()
    shutil.copy(package(EXTENSION), machine.file("/opt/build"))
    machine.sh(f"systemctl start postgresql; cd /opt; {install}")
    early = psql("CREATE ROLE app; BEGIN; CREATE EXTENSION idmint; SELECT idmint.next('snowflake')")
    assert "permission denied on the socket" in early.stderr and "restart PostgreSQL" in early.stderr

    machine.sh(restart)
    id = int(succeed(psql(*doc_blocks("postgres.md", "Use", "sql"))).split("|")[0])
    assert id >> 12 & 1023 == 39 and int(machine.sh("idmint next", "member")) > id
    assert machine.run("idmint pause", "postgres").returncode != 0


@each_release
def test_a_serial_finds_its_zone_inside_the_sandbox(machine):
    serial = '{type: serial, format: "{yyyy}{MM}{dd}-{n}", zone: Pacific/Kiritimati}'
    machine.sh(f"echo 'generators: {{order_no: {serial}}}' >>{CONFIG}; systemctl restart idmint")
    today = "date -u -d '+14 hours' +%Y%m%d-1"
    before, text, after = machine.sh(f"{today}; idmint next order_no; {today}").split()
    assert text in (before, after)


@each_release
def test_either_package_has_the_library_and_they_come_and_go_in_any_order(bare):
    # A daemon that dpkg doesn't know of stands for one that runs elsewhere.
    bare.sh("""
        dpkg-deb --extract /opt/build/idmint_*.deb /opt/elsewhere
        /opt/elsewhere/usr/bin/idmintd --init --state-dir /opt/state
        echo 'scope: host' >/opt/config
        systemd-run /opt/elsewhere/usr/bin/idmintd --config /opt/config --state-dir /opt/state --socket /opt/socket""")
    app = "IDMINT_SOCKET=/opt/socket hammer sequence 1 10 0 /tmp/ids"
    assert "libidmint.so.1" in bare.run(app).stderr

    bare.sh(f"apt install /opt/build/libidmint1_*.deb; {app}")
    assert bare.run("command -v idmintd || getent passwd idmint").returncode != 0
    for step in (INSTALL, "dpkg --purge libidmint1", "apt install -y /opt/build/*.deb", "dpkg --purge idmint"):
        assert bare.sh(f"({step}) >&2; {app}; dpkg --verify idmint libidmint1 2>/dev/null || true") == "", step
    bare.sh("dpkg --purge libidmint1")
    assert "libidmint.so.1" in bare.run(app).stderr


def test_the_manuals_upgrade_from_the_release_under_load(bare):
    def program():
        pid = json.loads(bare.sh("idmint status --json"))["pid"]
        return bare.sh(f"sha256sum </proc/{pid}/exe")

    shutil.copy(package(build=RELEASED.build), bare.file("/opt"))
    bare.sh("apt install /opt/idmint_*.deb; usermod -aG idmint member")
    bare.sh(f"echo 'node: 39' >>{CONFIG}; systemctl restart idmint")
    released, config = program(), bare.sh(f"cat {CONFIG}")
    load = Load(bare)

    upgrade = re.search(r"\| upgrade \| `(.*?)`", (ROOT / "docs/operating.md").read_text())[1]
    bare.sh(f"cd /opt/build; {upgrade}")
    load.wait_for_progress()
    ids, errors = load.finish()

    assert errors == []
    for name in Load.NAMES:
        assert_distinct(ids[name])
    assert (
        released
        != program()
        == bare.sh("dpkg-deb --fsys-tarfile /opt/build/idmint_* | tar -xO ./usr/bin/idmintd | sha256sum")
    )
    assert bare.sh(f"cat {CONFIG}") == config
    bare.sh("hammer sequence 1 10 0 /tmp/ids; apt install /opt/build/libidmint1_*.deb")
    bare.sh(f"dpkg --purge idmint; test ! -e {CONFIG}")


@each_release
def test_a_mysql_servers_certificate_is_checked_with_the_releases_own_libmariadb(machine, server, certificates):
    """Debian 13's checks less than the one that the package was built with."""

    def check(certificate, tls):
        mariadb = start_with_tls(server, MariaDB, certificates, certificate)
        machine.file("/tmp/tls.yaml").write_text(stores_config(db=mariadb.settings(mariadb.port, tls=tls)))
        # These are the container's files, on this machine's network.
        inside = ["nsenter", "--mount", "--pid", "--target", machine.init_pid]
        result = run(*inside, "idmintd", "--check", "--online", "--config", "/tmp/tls.yaml", env=ENVIRONMENT)
        mariadb.kill()
        return result

    shutil.copy(certificates / "authority.pem", machine.file("/tmp"))
    trust = {"ca_file": "/tmp/authority.pem"}
    assert "answers" in succeed(check("good", trust))
    for certificate, tls in (("wrong-name", trust), ("wrong-authority", True)):
        refused = check(certificate, tls)
        assert refused.returncode != 0 and "certificate" in refused.stderr, refused
