"""A minimal Debian with a real systemd, booted under systemd-nspawn with no network. Needs root."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import run, succeed, wait_for

CACHE = Path(os.environ.get("IDMINT_ROOT_CACHE", "/var/cache/idmint-tests"))
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}


def own_release_and_mirror():
    release = re.search(r"^VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text(), re.M)[1]
    mirrors = succeed(
        run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {release}", "Component: main")
    ).split()
    assert mirrors, f"apt knows no mirror of {release}; run apt-get update"
    return release, mirrors[0]


def providers(names):
    """debootstrap knows no virtual packages, so this gives the real ones that this machine has for them."""
    real = {}
    for line in succeed(run("dpkg-query", "-W", "-f", "${Package} ${Provides}\n")).splitlines():
        package, _, provides = line.partition(" ")
        for name in package_names(provides):
            real.setdefault(name, package)
        real[package] = package
    return [real[name] for name in names]


def package_names(relations):
    return [relation.split()[0] for relation in relations.split(",") if relation.strip()]


def cached_root(packages):
    release, mirror = own_release_and_mirror()
    include = ",".join(sorted({"systemd", "systemd-sysv", "dbus", *packages}))
    root = CACHE / f"{release}-{hashlib.sha256(include.encode()).hexdigest()[:12]}"
    if not root.exists():
        draft = root.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        # With mounts of its own, a bootstrap that is cut short leaves none behind.
        succeed(
            run(
                "unshare",
                "--mount",
                "debootstrap",
                "--variant=minbase",
                f"--include={include}",
                release,
                draft,
                mirror,
                timeout=1800,
            )
        )
        succeed(run("chroot", draft, "apt-get", "clean"))
        draft.rename(root)
    return root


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
        cgroups = [tree / f"idmint-test-{os.getpid()}" for tree in systemd_cgroups()]
        for cgroup in cgroups:
            cgroup.mkdir()
        nspawn = subprocess.Popen(
            [
                "systemd-nspawn",
                "--quiet",
                "--directory",
                self.root,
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
