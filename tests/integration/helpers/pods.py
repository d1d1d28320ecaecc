"""Runs the daemon's containers of a pod in config/kubernetes, as a kubelet would.

Only addresses are changed: the store is the test's own, and the ports are free ones on loopback.
"""

import http.client
import os
import re
import shutil
import subprocess

import yaml

from harness import BIN, ROOT, clean_environment, cli, run, wait_for

PASSWORD = "open-sesame-open-sesame"
DB_PASSWORD = "correct-horse"


def manifests(variant):
    """The kustomization's objects by kind, with a ConfigMap as the path of its one file."""
    folder = ROOT / "config/kubernetes" / variant
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    objects = [yaml.safe_load((folder / name).read_text()) for name in kustomization["resources"]]
    files = {entry["name"]: folder / entry["files"][0] for entry in kustomization["configMapGenerator"]}
    return {each["kind"]: each for each in objects} | {"ConfigMap": files}


def pod_spec(variant):
    objects = manifests(variant)
    return (objects.get("DaemonSet") or objects["Deployment"])["spec"]["template"]["spec"]


class Pod:
    """Its containers are plain processes, which are told where their mounts really are."""

    def __init__(self, variant, folder, postgres, node_name="node-a", **settings):
        """`folder` is the node's disk, and `settings` are changes to the config, where None removes one."""
        self.spec = pod_spec(variant)
        self.node_name = node_name
        self.ports = {7390: postgres.reserve_port(), 7391: postgres.reserve_port()}
        ours = [each for each in self.spec["initContainers"] + self.spec["containers"] if each["image"] == "idmint"]
        *self.first_steps, self.daemon = ours
        self.running = None
        self.folder = folder
        self.volumes = {volume["name"]: folder / volume["name"] for volume in self.spec["volumes"]}
        for volume in self.spec["volumes"]:
            path = self.volumes[volume["name"]]
            if "hostPath" not in volume:
                shutil.rmtree(path, ignore_errors=True)
            path.mkdir(exist_ok=True)
            if "emptyDir" in volume:
                path.chmod(0o777)
            elif "secret" in volume:
                for name, text in (("password", PASSWORD), ("db-password", DB_PASSWORD)):
                    (path / name).write_text(text)
                    (path / name).chmod(volume["secret"]["defaultMode"])
                    self.give_to_fs_group(path / name)
            elif "configMap" in volume:
                source = manifests(variant)["ConfigMap"][volume["configMap"]["name"]]
                config = yaml.safe_load(source.read_text()) | settings
                config = {name: value for name, value in config.items() if value is not None}
                config["stores"]["db"] |= {"host": "127.0.0.1", "port": postgres.port, "heartbeat": "100ms"}
                for name in ("tcp", "http"):
                    config["listen"][name] = f"127.0.0.1:{self.ports[int(config['listen'][name].split(':')[1])]}"
                (path / source.name).write_text(yaml.safe_dump(config))
        self.socket = self.mounts(self.daemon)["/run/idmint"] / "idmint.sock"

    def give_to_fs_group(self, file):
        """Here every container is the tests' own user."""

    def mounts(self, container):
        return {mount["mountPath"]: self.volumes[mount["name"]] for mount in container["volumeMounts"]}

    def environment(self, container):
        fields = {"spec.nodeName": self.node_name}
        return {each["name"]: fields[each["valueFrom"]["fieldRef"]["fieldPath"]] for each in container.get("env", [])}

    def command(self, container):
        def real(path):
            """A path in no mount of this container leads nowhere."""
            for mount_path, volume in self.mounts(container).items():
                if f"{path}/".startswith(f"{mount_path}/"):
                    return f"{volume}{path.removeprefix(mount_path)}"
            return f"{self.folder}/not-mounted{path}"

        if "command" in container:
            program, _owner, *paths = container["command"]
            return [program, str(os.getuid()), *map(real, paths)]
        config = self.folder / f"{container['name']}.yaml"
        with open(real("/etc/idmint/idmint.yaml")) as mounted:
            config.write_text(re.sub(r"(?<= )/\S+", lambda found: real(found[0]), mounted.read()))
        paths = ["--config", config, "--socket", real("/run/idmint/idmint.sock")]
        return [BIN / "idmintd", *paths, "--state-dir", real("/var/lib/idmint"), *container.get("args", [])]

    def run_to_end(self, container):
        return run(*self.command(container), env=clean_environment(**self.environment(container)))

    def spawn(self):
        env = clean_environment(**self.environment(self.daemon))
        with open(self.folder / "log", "w") as log:
            self.running = subprocess.Popen(self.command(self.daemon), env=env, stdin=subprocess.DEVNULL, stderr=log)

    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        if self.running:
            self.running.kill()
            self.running.wait()

    def try_to_start(self):
        """Gives the exit status and the output of the container that failed, or None."""
        for container in self.first_steps:
            if (result := self.run_to_end(container)).returncode != 0:
                return result.returncode, result.stderr
        self.spawn()
        wait_for(lambda: self.running.poll() is not None or self.probe("startupProbe"), "the startup probe")
        return None if self.running.poll() is None else (self.running.returncode, self.log())

    def start(self):
        failure = self.try_to_start()
        assert failure is None, failure
        return self

    def stop(self):
        self.running.terminate()
        assert self.running.wait(self.spec["terminationGracePeriodSeconds"]) == 0, self.log()

    def port(self, name_or_number):
        named = {port["name"]: port["containerPort"] for port in self.daemon["ports"]}
        return self.ports[named.get(name_or_number, name_or_number)]

    def probe(self, kind):
        """The kubelet names the pod's own address as the host, and has no password."""
        target = self.daemon[kind]["httpGet"]
        connection = http.client.HTTPConnection("127.0.0.1", self.port(target["port"]), timeout=30)
        try:
            connection.request("GET", target["path"], headers={"Host": "192.0.2.7:7391", "User-Agent": "kube-probe/1"})
            return connection.getresponse().status == 200
        except ConnectionError:
            return False
        finally:
            connection.close()

    def cli(self, *arguments):
        return cli(*arguments, "--socket", self.socket)


class RuncPod(Pod):
    """Its containers are the image, with the users, capabilities and mounts that the manifest gives them."""

    def __init__(self, image, *arguments, **options):
        self.image = image
        super().__init__(*arguments, **options)

    def give_to_fs_group(self, file):
        os.chown(file, 0, self.spec["securityContext"]["fsGroup"])

    def container(self, container):
        security = self.spec["securityContext"] | container["securityContext"]
        return self.image.container(
            *container.get("args", []),
            command=container.get("command"),
            user=(security["runAsUser"], security["runAsGroup"]),
            groups=[security["fsGroup"]],
            capabilities=security["capabilities"].get("add", []),
            env=self.environment(container),
            mounts=[
                (self.volumes[mount["name"]], mount["mountPath"], mount.get("readOnly", False))
                for mount in container["volumeMounts"]
            ],
        )

    def run_to_end(self, container):
        return self.container(container).run()

    def spawn(self):
        self.main = self.container(self.daemon).spawn()
        self.running = self.main.process

    def log(self):
        return self.main.log()

    def kill(self):
        if self.running:
            self.main.kill()
