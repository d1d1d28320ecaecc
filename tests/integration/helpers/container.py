"""A minimal Debian with a real systemd, booted under systemd-nspawn with no network. Needs root."""

import array
import contextlib
import functools
import hashlib
import itertools
import os
import platform
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BIN, BUILD, RELEASED, ROOT, run, succeed, wait_for

CACHE = Path(os.environ.get("IDMINT_ROOT_CACHE", "/var/cache/idmint-tests"))
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
INSTALL = "dpkg -i /opt/build/idmint_*.deb 2>&1"
CONFIG = "/etc/idmint/idmint.yaml"
SETTINGS = "'s/^#node: NUMBER/node: 39/; s/^#scope:/scope:/'"  # what sed makes of the shipped config
EXTENSION = "postgresql-*-idmint"
BOOTS = itertools.count()

# A package runs on the release that it was built on, and on later ones.
OWN_RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")
RELEASES = ["bookworm", "trixie"] if OWN_RELEASE == "bookworm" else [OWN_RELEASE]
each_release = pytest.mark.parametrize("release", RELEASES)


def package(name="idmint", build=BUILD):
    found = list(build.glob(f"{name}_*.deb"))
    assert len(found) == 1, f"{build} has no package {name}; ./dev test-root makes it"
    return found[0]


def dependencies(deb):
    return succeed(run("dpkg-deb", "--field", deb, "Depends")).strip()


def brought_packages():
    files = succeed(run("dpkg-deb", "--contents", package()))
    return sorted(re.findall(r"/usr/share/doc/idmint/(lib[^/]+)/copyright", files))


def cached_root(release):
    """With systemd, Redis and what the packages depend on, since there is no network once it has booted."""
    needs = ["systemd, systemd-sysv, dbus, redis-server", dependencies(package())]
    if release == OWN_RELEASE:
        # These have the libraries that the package brings itself, and an install from source does not.
        needs += [dependencies(package(build=RELEASED.build)), *brought_packages()]
        needs.append(dependencies(package(EXTENSION)))
    root = CACHE / f"{release}-{hashlib.sha256(repr(needs).encode()).hexdigest()[:12]}"
    if not root.exists():
        draft = root.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        script = """apt-get update
                    DEBIAN_FRONTEND=noninteractive apt-get satisfy --yes --no-install-recommends "$@"
                    rm -f /etc/systemd/system/multi-user.target.wants/postgresql.service  # Only one test needs it.
                    apt-get clean
                    rm -r /srv/idmint /usr/sbin/policy-rc.d /var/lib/apt/lists/*"""
        in_root = ROOT / "tests/support/in_debian_root"
        succeed(run(in_root, release, draft, "sh", "-ec", script, "-", *needs, timeout=1800))
        draft.rename(root)
    return root


@functools.cache
def roots():
    """They are made side by side, as each takes a minute or more."""
    with ThreadPoolExecutor() as pool:
        return dict(zip(RELEASES, pool.map(cached_root, RELEASES)))


def systemd_cgroups():
    """The trees that systemd manages: one on a unified host, and two on a hybrid one."""
    top = Path("/sys/fs/cgroup")
    return [tree for tree in (top, top / "unified", top / "systemd") if (tree / "cgroup.procs").exists()]


class Container:
    """Its changes go to memory, so the root stays clean for the next."""

    def __init__(self, root):
        self.root = root
        self.init_pid = None

    def file(self, path):
        """The path by which this machine sees a file of the running container."""
        return Path(f"/proc/{self.init_pid}/root{path}")

    def command(self, script, user="root"):
        return [
            "nsenter",
            "--all",
            "--target",
            str(self.init_pid),
            "setpriv",
            f"--reuid={user}",
            f"--regid={user}",
            "--init-groups",
            "bash",
            "-ec",
            script,
        ]

    def run(self, script, user="root"):
        return run(*self.command(script, user), env=ENVIRONMENT)

    def sh(self, script, user="root"):
        return succeed(self.run(script, user)).strip()

    def spawn(self, script, user="root"):
        return subprocess.Popen(
            self.command(script, user),
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @contextlib.contextmanager
    def booted(self):
        name = f"idmint-test-{os.getpid()}-{next(BOOTS)}"
        cgroups = [tree / name for tree in systemd_cgroups()]
        for cgroup in cgroups:
            cgroup.mkdir()
        nspawn = subprocess.Popen(
            [
                "systemd-nspawn",
                "--quiet",
                "--directory",
                self.root,
                "--machine",
                name,
                "--boot",
                "--private-network",
                "--register=no",
                "--keep-unit",
                "--link-journal=no",
                "--resolv-conf=off",
                "--console=pipe",
                "--volatile=overlay",
            ],
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: [(cgroup / "cgroup.procs").write_text("0") for cgroup in cgroups],
        )
        try:
            self.init_pid = wait_for(lambda: init_under(nspawn), "systemd to start", 60)
            wait_for(lambda: self.run("systemctl is-active multi-user.target").returncode == 0, "the boot", 120)
            yield self
        finally:
            nspawn.terminate()  # which shuts the container down in order
            nspawn.wait(180)
            run("find", *cgroups, "-depth", "-type", "d", "-delete")


def init_under(nspawn):
    assert nspawn.poll() is None, "systemd-nspawn failed; its reason is on standard error"
    return run("pgrep", "--parent", nspawn.pid, "--exact", "systemd").stdout.strip()


@pytest.fixture
def release():
    """Unless the test is marked with each_release."""
    return OWN_RELEASE


@contextlib.contextmanager
def fresh_machine(release):
    with Container(roots()[release]).booted() as machine:
        machine.sh("mkdir /opt/build; echo 127.0.0.1 localhost >/etc/hosts; useradd member; useradd outsider")
        for name in ("idmint", "libidmint1"):
            shutil.copy(package(name), machine.file("/opt/build"))
        shutil.copy(BIN / "hammer", machine.file("/usr/local/bin"))
        yield machine


@pytest.fixture
def bare(release):
    """Freshly booted, with the packages in /opt/build, and the users `member` and `outsider`."""
    with fresh_machine(release) as machine:
        yield machine
        print(machine.sh("journalctl --no-pager --unit 'idmint*'"))  # shown if the test failed


@pytest.fixture
def machine(bare):
    """Set up as the package says."""
    bare.sh(INSTALL)
    bare.sh(f"sed -i {SETTINGS} {CONFIG}; systemctl restart idmint; usermod -aG idmint member")
    return bare


@pytest.fixture(scope="module")
def installed():
    with fresh_machine(OWN_RELEASE) as machine:
        machine.sh(f"{INSTALL}; usermod -aG idmint member")
        yield machine


@pytest.fixture
def reused(installed):
    """As `machine`, with a new config, state and journal, but booted once for all the tests of a file."""
    installed.sh(f"""
        systemctl stop idmint.socket idmint idmint-metrics.timer
        rm -rf /etc/idmint/* /var/lib/idmint/* /srv/* /etc/systemd/system/idmint.service.d
        sed {SETTINGS} /usr/share/idmint/idmint.yaml >{CONFIG}
        journalctl --quiet --rotate --vacuum-time 1us
        systemctl daemon-reload; idmintd --init; systemctl start idmint""")
    yield installed
    print(installed.sh("journalctl --no-pager --unit 'idmint*'"))


def show(machine, name, unit="idmint"):
    return machine.sh(f"systemctl show --value --property {name} {unit}")


def drop_in(*lines):
    """A command that adds these lines to the service."""
    folder = "/etc/systemd/system/idmint.service.d"
    write = f"printf '%s\\n' '[Service]' {shlex.join(lines)} >{folder}/test.conf"
    return f"mkdir -p {folder}; {write}; systemctl daemon-reload"


class Load:
    """Programs with long-lived handles, and one command after another with the default timeout."""

    NAMES = ("snowflake", "sequence")

    def __init__(self, machine):
        self.machine = machine
        machine.sh("rm -rf /tmp/load; mkdir /tmp/load; cd /tmp/load; touch snowflake sequence errors", "member")
        self.jobs = [
            machine.spawn(
                f"""
            cd /tmp/load
            hammer {name} 2 {10**7} 10000 {name}.held &
            until [ -e stop ]; do idmint next {name} -n 20 >>{name} 2>>errors || true; sleep 0.02; done
            kill $!; wait $!""",
                "member",
            )
            for name in self.NAMES
        ]
        self.wait_for_progress()

    def file(self, name):
        return self.machine.file(f"/tmp/load/{name}")

    def wait_for_progress(self):
        for name in self.NAMES:
            size = self.file(name).stat().st_size
            wait_for(lambda: self.file(name).stat().st_size > size + 1000, f"more IDs from {name}", 90)

    def finish(self):
        """Gives the IDs of each generator, and the commands' errors. A long-lived handle must have had none."""
        self.file("stop").touch()
        for job in self.jobs:
            errors = job.communicate(timeout=120)[1]
            assert job.returncode == 0, errors
        ids = {
            name: [
                *map(int, self.file(name).read_text().split()),
                *array.array("Q", self.file(f"{name}.held").read_bytes()),
            ]
            for name in self.NAMES
        }
        return ids, self.file("errors").read_text().splitlines()
