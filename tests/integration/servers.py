"""Real Redis, MariaDB and etcd servers in scratch folders, and the tests' own way into their data."""

import atexit
import base64
import contextlib
import functools
import getpass
import json
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pymysql
import pytest
import redis

from harness import ROOT, run, succeed, wait_for

MARIADBD = shutil.which("mariadbd") or "/usr/sbin/mariadbd"


def stores_config(**stores):
    return f"stores: {json.dumps(stores)}\n"


class Server:
    """A process that can be killed, paused and started again at the same address, with the same data."""

    unreachable = (OSError, redis.RedisError, pymysql.OperationalError, pymysql.InterfaceError)

    def __init__(self, folder, *flags):
        self.folder = Path(folder)
        self.socket = self.folder / "s"
        self.flags = flags
        self.process = None
        self.reservations = []
        self.port = self.reserve_port()

    def reserve_port(self):
        """While it is bound the kernel gives the port to nobody else, yet the server may listen on it."""
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.reservations.append(reservation)
        return reservation.getsockname()[1]

    def spawn(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in (*self.command(), *self.flags)],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def start(self):
        return self.spawn().wait_until_ready()

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with contextlib.suppress(*self.unreachable):
                self.ping()
                return True

        wait_for(answers, f"{self.type} to start", 120)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_for(
            lambda: Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "T",
            f"{self.type} to pause",
        )

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        if self.process:
            self.kill()
        for reservation in self.reservations:
            reservation.close()

    def settings(self, port=None, **extra):
        """Its entry under `stores`. With a port, such as a proxy's, it is reached by TCP."""
        address = {"host": "127.0.0.1", "port": port} if port else {"socket": str(self.socket)}
        return {"type": self.type} | address | extra


class Redis(Server):
    """Safe for sequences, unless its flags say otherwise."""

    type = "redis"

    def __init__(self, folder, *flags):
        super().__init__(folder, *flags)
        self.client = redis.Redis(unix_socket_path=str(self.socket), decode_responses=True, socket_timeout=60)

    def command(self):
        address = ["--bind", "127.0.0.1", "--port", self.port, "--unixsocket", self.socket]
        return ["redis-server", *address, "--save", "", "--appendonly", "yes", "--appendfsync", "always"]

    def ping(self):
        self.client.ping()

    def highest(self, tag):
        value = self.client.get(f"id:{tag}")
        return value and int(value)

    def set_highest(self, tag, value):
        self.client.set(f"id:{tag}", value)

    def delete(self, tag):
        self.client.delete(f"id:{tag}")

    def take(self, tag):
        return [self.client.execute_command("INCR", f"id:{tag}")]

    def require_password(self, password):
        self.client.execute_command(
            "ACL",
            "SETUSER",
            "ids",
            "reset",
            "on",
            f">{password}",
            "~id:*",
            "+incrby",
            "+eval",
            "+get",
            "+set",
            "+select",
            "+info",
            "+config|get",
        )


SMALL_MARIADB = (
    "--no-defaults",
    f"--user={getpass.getuser()}",
    "--innodb-log-file-size=4M",
    "--innodb-buffer-pool-size=16M",
    "--innodb-data-file-path=ibdata1:6M:autoextend",
    "--skip-name-resolve",
    "--skip-ssl",  # From 11.4 on, a server with no certificate would otherwise make itself one at each start.
)


@functools.cache
def installed_mariadb():
    """Installing takes seconds, so it is done once and copied."""
    folder = Path(tempfile.mkdtemp(prefix="idmint-"))
    atexit.register(shutil.rmtree, folder)
    succeed(
        run(
            "mariadb-install-db",
            *SMALL_MARIADB,
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
            "--skip-test-db",
            "--auth-root-authentication-method=normal",
            timeout=300,
        )
    )
    return folder / "data"


class MariaDB(Server):
    """The database `ids` has the shipped tables, and the user `ids` no more rights than the manual asks for."""

    type = "mysql"

    def command(self):
        return [
            MARIADBD,
            *SMALL_MARIADB,
            f"--datadir={self.folder}/data",
            f"--tmpdir={self.folder}",
            f"--socket={self.socket}",
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
        ]

    def start(self):
        if (self.folder / "data").exists():
            return super().start()
        shutil.copytree(installed_mariadb(), self.folder / "data")
        super().start()
        with self.connect(database=None) as connection:
            execute(
                connection,
                "CREATE DATABASE ids; USE ids; CREATE USER ids; GRANT SELECT, INSERT, UPDATE ON ids.* TO ids;"
                + (ROOT / "config/mysql.sql").read_text(),
            )
        return self

    def connect(self, database="ids"):
        return pymysql.connect(
            unix_socket=str(self.socket),
            user="root",
            database=database,
            autocommit=True,
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        )

    def sql(self, statements, *values):
        with self.connect() as connection:
            return execute(connection, statements, *values)

    def ping(self):
        self.connect(database=None).close()

    def settings(self, port=None, **extra):
        return super().settings(port, **{"user": "ids", "database": "ids"} | extra)

    def highest(self, tag):
        rows = self.sql("SELECT max_id - 1 FROM leaf_alloc WHERE biz_tag = %s", tag)
        return rows[0][0] if rows else None

    def set_highest(self, tag, value):
        self.sql("REPLACE INTO leaf_alloc (biz_tag, max_id, step) VALUES (%s, %s, 10)", tag, value + 1)

    def delete(self, tag):
        self.sql("DELETE FROM leaf_alloc WHERE biz_tag = %s", tag)

    def take(self, tag):
        """As a Leaf server does."""
        ((end, step),) = self.sql(
            "BEGIN; UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = %s;"
            "SELECT max_id, step FROM leaf_alloc WHERE biz_tag = %s; COMMIT",
            tag,
            tag,
        )
        return list(range(end - step, end))

    def claims(self):
        return dict(self.sql("SELECT node, until_ms FROM idmint_nodes"))

    def forget_claims(self):
        self.sql("DELETE FROM idmint_nodes")

    def require_password(self, password):
        self.sql("ALTER USER ids IDENTIFIED BY %s", password)


def execute(connection, statements, *values):
    """Gives the rows of all the statements."""
    with connection.cursor() as cursor:
        cursor.execute(statements, values or None)
        rows = list(cursor.fetchall())
        while cursor.nextset():
            rows += cursor.fetchall()
        return rows


def to_base64(text):
    return base64.b64encode(str(text).encode()).decode()


class Etcd(Server):
    type = "etcd"

    def __init__(self, folder, *flags):
        super().__init__(folder, *flags)
        self.url = f"{'https' if '--cert-file' in flags else 'http'}://127.0.0.1:{self.port}"
        self.peer_url = f"http://127.0.0.1:{self.reserve_port()}"
        self.members = [self]
        self.tls = ssl._create_unverified_context()
        self.headers = {}

    def command(self):
        cluster = ",".join(f"{member.port}={member.peer_url}" for member in self.members)
        return [
            "etcd",
            f"--name={self.port}",
            f"--data-dir={self.folder}/data",
            "--bcrypt-cost=4",
            "--auto-compaction-retention=1h",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self.peer_url}",
            f"--initial-advertise-peer-urls={self.peer_url}",
            f"--initial-cluster={cluster}",
        ]

    def post(self, method, **body):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        with opener.open(
            urllib.request.Request(f"{self.url}/v3/{method}", json.dumps(body).encode(), self.headers), timeout=60
        ) as reply:
            return json.load(reply)

    def ping(self):
        if "leader" not in self.post("maintenance/status"):
            raise ConnectionError("no leader yet")

    def leads(self):
        status = self.post("maintenance/status")
        return status.get("leader") == status["header"]["member_id"]

    def settings(self, port=None, **extra):
        urls = [self.url.replace(f":{self.port}", f":{port}")] if port else [member.url for member in self.members]
        return {"type": "etcd", "endpoints": urls} | extra

    def highest(self, tag):
        pairs = self.post("kv/range", key=to_base64(f"idmint/counters/{tag}")).get("kvs")
        return pairs and int(base64.b64decode(pairs[0]["value"]))

    def set_highest(self, tag, value):
        self.post("kv/put", key=to_base64(f"idmint/counters/{tag}"), value=to_base64(value))

    def delete(self, tag):
        self.post("kv/deleterange", key=to_base64(f"idmint/counters/{tag}"))

    def take(self, tag):
        key = to_base64(f"idmint/counters/{tag}")
        while True:
            held = self.highest(tag)
            if self.post(
                "kv/txn",
                compare=[{"key": key, "target": "VALUE", "value": to_base64(held)}],
                success=[{"request_put": {"key": key, "value": to_base64(held + 1)}}],
            ).get("succeeded"):
                return [held + 1]

    def claims(self):
        pairs = self.post("kv/range", key=to_base64("idmint/nodes/"), range_end=to_base64("idmint/nodes0")).get(
            "kvs", []
        )
        return {
            int(base64.b64decode(pair["key"]).split(b"/")[-1]): json.loads(base64.b64decode(pair["value"]))["until"]
            for pair in pairs
        }

    def forget_claims(self):
        self.post("kv/deleterange", key=to_base64("idmint/nodes/"), range_end=to_base64("idmint/nodes0"))

    def require_password(self, password):
        if self.headers:
            self.post("auth/user/changepw", name="ids", password=password)
            return
        for name, secret in (("root", "root"), ("ids", password)):
            self.post("auth/user/add", name=name, password=secret)
            self.post("auth/role/add", name=name)
            self.post("auth/user/grant", user=name, role=name)
        self.post(
            "auth/role/grant",
            name="ids",
            perm={"permType": "READWRITE", "key": to_base64("idmint/"), "range_end": to_base64("idmint0")},
        )
        self.post("auth/enable")
        self.headers = {"Authorization": self.post("auth/authenticate", name="root", password="root")["token"]}


@pytest.fixture
def server(scratch, cleanup):
    """Makes servers that are not running yet: server(Redis, *flags).start()."""

    def make(kind, *flags):
        made = kind(scratch(), *flags)
        cleanup.callback(made.close)
        return made

    return make


@pytest.fixture(params=[Redis, MariaDB, Etcd])
def store(request, server):
    return server(request.param).start()


@pytest.fixture(params=[MariaDB, Etcd])
def node_store(request, server):
    return server(request.param).start()


@pytest.fixture
def mariadb(server):
    return server(MariaDB).start()
