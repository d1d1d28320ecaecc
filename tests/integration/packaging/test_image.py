"""The image under runc, with a read-only root, no capabilities and a user that it has never heard of."""

import contextlib
import datetime
import glob
import json
import random
import re
import shlex
import socket
import struct
import tarfile
import threading
import time
import zoneinfo
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

import wire
from harness import BUILD, ROOT, assert_distinct, cli, succeed, unix_seconds, wait_for
from image import ARCHIVE
from manual import doc_blocks
from servers import MariaDB, stores_config
from tls import start_with_tls

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]

UNKNOWN_USER = (1_000_620_000, 54321)


def config_mount(folder, text):
    (folder / "idmint.yaml").write_text(text)
    return folder / "idmint.yaml", "/etc/idmint/idmint.yaml", True


def test_it_is_small_and_has_no_shell_but_authorities_and_zones(image):
    assert ARCHIVE.stat().st_size < 50_000_000
    programs = {path.name for path in image.root.rglob("*") if path.parent.name in ("bin", "sbin")}
    assert programs == {"idmintd", "idmint", "chown"}
    assert not (image.root / "etc/machine-id").exists() and not list((image.root / "var/lib/idmint").iterdir())
    assert (image.root / "etc/ssl/certs/ca-certificates.crt").read_text().count("\n-----BEGIN CERTIFICATE") > 100
    with open(image.root / "usr/share/zoneinfo/Asia/Shanghai", "rb") as file:
        assert zoneinfo.ZoneInfo.from_file(file).utcoffset(datetime.datetime(2026, 1, 1)).seconds == 8 * 3600


def test_the_dockerfile_gives_the_same_settings():
    with tarfile.open(ARCHIVE) as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        settings = json.load(archive.extractfile(manifest["Config"]))["config"]
    last_stage = (ROOT / "Dockerfile").read_text().split("FROM scratch\n")[1]
    said = dict(re.findall(r"^([A-Z]+) (.*)", last_stage, re.M))
    assert said.pop("COPY") == "--from=build /src/build/image/ /"
    assert settings == {
        "User": said.pop("USER"),
        "Env": said.pop("ENV").split(),
        "Entrypoint": json.loads(said.pop("ENTRYPOINT")),
        "ExposedPorts": {f"{port}/tcp": {} for port in said.pop("EXPOSE").split()},
        "Volumes": {path: {} for path in said.pop("VOLUME").split()},
    }
    assert said == {}


def test_it_never_makes_up_a_state(image):
    refused = image.container("--node", 1, user=UNKNOWN_USER, alone=True).run()
    assert refused.returncode == 78 and "there is no state" in refused.stderr


def test_it_serves_with_only_a_config_mounted(image, scratch, cleanup):
    daemon = image.container(
        mounts=[config_mount(scratch(), "state: ephemeral")], user=UNKNOWN_USER, alone=True
    ).spawn()
    cleanup.callback(daemon.kill)
    wait_for(lambda: daemon.exec("idmint", "ping").returncode == 0, "the daemon")
    assert len(set(succeed(daemon.exec("idmint", "next", "uuid7", "-n", 3)).split())) == 3
    decoded = daemon.exec("idmint", "decode", 1098230906194546688, "--zone", "Asia/Shanghai")
    assert "2019-02-20T22:40:26.837+08:00" in succeed(decoded)
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0, daemon.log()


def test_the_manuals_compose_service_counts_on_through_a_restart(image, scratch, cleanup):
    (snippet,) = doc_blocks("containers.md", "Compose, for a laptop", "yaml")
    service = yaml.safe_load(snippet)["services"]["idmint"]
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    volume, destination = scratch(), service["volumes"][0].split(":")[1]
    volume.chmod((image.root / destination[1:]).stat().st_mode)  # as Docker does with a new volume

    for expected in ("1", "2"):
        mounts = [(volume, destination, False)]
        daemon = image.container(*shlex.split(service["command"]), mounts=mounts, alone=True).spawn()
        cleanup.callback(daemon.kill)
        wait_for(lambda: daemon.exec(*service["healthcheck"]["test"][1:]).returncode == 0, "it to be healthy")
        taken = daemon.exec("idmint", "next", "sequence", "--socket", "tcp://127.0.0.1:7390")
        assert succeed(taken).strip() == expected
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0, daemon.log()


@pytest.fixture
def name_server():
    """Says that every name is 127.0.0.1. A resolver can use no other port than 53."""

    def serve():
        while (received := listener.recvfrom(512))[0]:
            query, sender = received
            answers = [b"\xc0\x0c" + struct.pack(">HHIH4B", 1, 1, 0, 4, 127, 0, 0, 1)] if query[-3] == 1 else []
            header = query[:2] + struct.pack(">5H", 0x8180, 1, len(answers), 0, 0)
            listener.sendto(b"".join([header, query[12:], *answers]), sender)

    with socket.socket(type=socket.SOCK_DGRAM) as listener, ThreadPoolExecutor() as pool:
        listener.bind((f"127.73.{random.randrange(256)}.{random.randrange(1, 255)}", 53))
        pool.submit(serve)
        yield listener.getsockname()[0]
        listener.sendto(b"", listener.getsockname())


def test_it_finds_each_kind_of_store_by_dns(image, store, scratch, name_server):
    folder = scratch()
    (folder / "resolv.conf").write_text(f"nameserver {name_server}\n")
    config = stores_config(shared=store.settings(store.port)).replace("127.0.0.1", "store.test")
    mounts = [config_mount(folder, config), (folder / "resolv.conf", "/etc/resolv.conf", True)]
    checked = image.container("--check", "--online", user=UNKNOWN_USER, mounts=mounts).run()
    assert re.search(r"store\.test.* answers", succeed(checked))


def test_tls_trusts_the_authorities_in_the_images_bundle(image, server, scratch, certificates):
    mariadb = start_with_tls(server, MariaDB, certificates, "good")
    config = config_mount(scratch(), stores_config(db=mariadb.settings(mariadb.port, tls=True)))

    def check(*mounts):
        return image.container("--check", "--online", user=UNKNOWN_USER, mounts=[config, *mounts]).run()

    assert "certificate" in check().stderr
    succeed(check((certificates / "authority.pem", "/etc/ssl/certs/ca-certificates.crt", True)))


class Member:
    """One container of a fleet, with a user and a clock of its own, and the IDs that it has issued."""

    def __init__(self, image, config, folder, number):
        self.skew = random.Random(number).uniform(-3, 3)
        self.ids = {"snowflake": [], "users": []}
        self.socket = folder / "idmint.sock"
        folder.chmod(0o1777)
        (faketime,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        self.container = image.container(
            user=(UNKNOWN_USER[0] + number, UNKNOWN_USER[1]),
            mounts=[
                config,
                (folder, "/run/idmint", False),
                (BUILD / "lib/libtimerfd_shim.so", "/opt/shim.so", True),
                (faketime, "/opt/faketime.so", True),
            ],
            env={
                "LD_PRELOAD": "/opt/shim.so /opt/faketime.so",
                "FAKETIME": f"{self.skew:+.3f}",
                "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            },
        ).spawn()

    def take(self):
        """It may be starting, dead, or waiting for a node number."""
        with contextlib.suppress(OSError, EOFError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(str(self.socket))
            for name in ("users", *["snowflake"] * 20):
                reply = wire.ask(connection, wire.next_frame(name, 20, timeout_ms=50))
                if reply.code != wire.OK:
                    return
                run = wire.as_run(reply)
                self.ids[name] += range(run.first, run.first + run.count * run.stride, run.stride)

    def has_issued(self):
        assert self.container.process.poll() is None, self.container.log()
        return all(self.ids.values())


def test_fifty_ephemeral_containers_killed_and_replaced_under_load_repeat_no_id(image, postgres, scratch, cleanup):
    """The pool is tight and the ticks are long, so that two holders of one number would soon meet."""
    postgres.set_highest("users", 0)
    config = config_mount(
        scratch(),
        stores_config(db=postgres.settings(postgres.port, heartbeat="500ms"))
        + """
state: ephemeral
node: {store: db, to: 63, window: 2s}
generators:
  snowflake: {type: snowflake, layout: "time:41,node:6,sequence:6", tick: 50ms}
  users: {type: sequence, store: db}
""",
    )
    everyone = []

    def new_member():
        everyone.append(Member(image, config, scratch(), len(everyone)))
        cleanup.callback(everyone[-1].container.kill)
        return everyone[-1]

    def load(places):
        for _ in range(2000):
            for place in places:
                fleet[place].take()
            if done.wait(0.1):
                return
        raise TimeoutError("the load ended before the test did")

    fleet = [new_member() for _ in range(50)]
    done = threading.Event()
    with ThreadPoolExecutor(5) as pool:
        loads = [pool.submit(load, range(first, 50, 5)) for first in range(5)]
        try:
            for place in range(50):
                wait_for(fleet[place].has_issued, "IDs from a first container", 120)
                fleet[place].container.kill()
                fleet[place] = new_member()
            wait_for(lambda: all(member.has_issued() for member in fleet), "IDs from every replacement", 120)
        finally:
            done.set()
        for finished in loads:
            finished.result()

    for member in (min(fleet, key=lambda member: member.skew), max(fleet, key=lambda member: member.skew)):
        before = time.time()
        clock = unix_seconds(json.loads(cli("status", "--json", "--socket", member.socket).stdout)["clock"])
        assert abs(member.skew) > 2 and before - 0.01 <= clock - member.skew <= time.time() + 0.01

    totals = {name: assert_distinct(*(member.ids[name] for member in everyone)) for name in ("snowflake", "users")}
    # More than that: no two containers used one node number in one tick.
    assert_distinct(*({id >> 6 for id in member.ids["snowflake"]} for member in everyone))
    holdings = sum(len({id >> 6 & 63 for id in member.ids["snowflake"]}) for member in everyone)
    print(f"{len(everyone)} containers held 64 node numbers {holdings} times; distinct IDs: {totals}")
