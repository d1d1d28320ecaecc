"""The image, run by runc as an engine would run it with --read-only and --cap-drop ALL. Needs root."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, run, succeed

ARCHIVE = BUILD / "idmint-image.tar"


class Image:
    def __init__(self, folder):
        assert ARCHIVE.exists(), "./dev test-root makes the image"
        self.folder = folder
        self.root = folder / "bundle/rootfs"
        succeed(run("skopeo", "copy", f"docker-archive:{ARCHIVE}", f"oci:{folder}/oci:idmint"))
        succeed(run("umoci", "unpack", "--image", f"{folder}/oci:idmint", folder / "bundle"))

    def container(self, *args, command=None, user=None, groups=(), capabilities=(), env=(), mounts=(), alone=False):
        """`mounts` has a (source, destination, is_read_only) for each. Unless it is `alone`, it has our network."""
        spec = json.loads((self.folder / "bundle/config.json").read_text())
        spec["root"] = {"path": str(self.root), "readonly": True}
        process = spec["process"]
        process["terminal"] = False
        process["args"] = [str(word) for word in (*(command or process["args"]), *args)]
        process["env"] += [f"{name}={value}" for name, value in dict(env).items()]
        if user is not None:
            process["user"] = {"uid": user[0], "gid": user[1], "additionalGids": list(groups)}
        granted = [f"CAP_{name}" for name in capabilities]
        process["capabilities"] = dict.fromkeys(("bounding", "effective", "permitted"), granted)

        # A mount takes the place of the image's own volume there.
        destinations = {str(destination) for _, destination, _ in mounts}
        spec["mounts"] = [mount for mount in spec["mounts"] if mount["destination"] not in destinations] + [
            {"source": str(source), "destination": str(to), "options": ["bind", "ro" if is_read_only else "rw"]}
            for source, to, is_read_only in mounts
        ]
        if not alone:
            spec["linux"]["namespaces"].remove({"type": "network"})
        bundle = Path(tempfile.mkdtemp(prefix=f"idmint-test-{os.getpid()}-", dir=self.folder))
        (bundle / "config.json").write_text(json.dumps(spec))
        return RuncContainer(bundle)


class RuncContainer:
    def __init__(self, bundle):
        self.name = bundle.name
        self.runc = ["runc", "--root", str(bundle.parent / "runc")]
        self.command = [*self.runc, "run", "--bundle", str(bundle), self.name]
        self.log_file = bundle / "log"
        self.process = None

    def run(self):
        return run(*self.command)

    def spawn(self):
        """runc passes SIGTERM on, and exits as the container does."""
        with open(self.log_file, "a") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self

    def log(self):
        return self.log_file.read_text()

    def exec(self, *command):
        return run(*self.runc, "exec", self.name, *command)

    def kill(self):
        # One that is still being made can't be killed yet.
        while self.process.poll() is None:
            run(*self.runc, "kill", self.name, "KILL")
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)


@pytest.fixture(scope="session")
def image():
    with tempfile.TemporaryDirectory(prefix="idmint-") as folder:
        yield Image(Path(folder))
