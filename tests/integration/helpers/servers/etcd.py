import base64
import json
import os
import re
import ssl
import urllib.request

from .base import Server

ETCD_SERVER = os.environ.get("ETCD_SERVER", "etcd")


def to_base64(text):
    return base64.b64encode(str(text).encode()).decode()


class Etcd(Server):
    type = "etcd"
    counter_prefix = "counters/"

    def __init__(self, folder, *flags):
        super().__init__(folder, *flags)
        self.url = f"{'https' if '--cert-file' in flags else 'http'}://127.0.0.1:{self.port}"
        self.peer_url = f"http://127.0.0.1:{self.reserve_port()}"
        self.members = [self]
        self.tls = ssl._create_unverified_context()
        self.headers = {}

    def command(self):
        cluster = ",".join(f"{member.port}={member.peer_url}" for member in self.members)
        # A lone member waits for an election too, which by default takes up to a second of each start.
        quick_election = ["--heartbeat-interval=20", "--election-timeout=100"] if len(self.members) == 1 else []
        return [
            ETCD_SERVER,
            *quick_election,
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

    def _open(self, path, body=None):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        return opener.open(urllib.request.Request(f"{self.url}/{path}", body, self.headers), timeout=60)

    def post(self, method, **body):
        with self._open(f"v3/{method}", json.dumps(body).encode()) as reply:
            return json.load(reply)

    def transactions(self):
        with self._open("metrics") as reply:
            return int(re.search(rb'grpc_server_started_total{grpc_method="Txn".* (\d+)', reply.read())[1])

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

    def set_token(self, node, token):
        key = to_base64(f"idmint/nodes/{node}")
        (pair,) = self.post("kv/range", key=key)["kvs"]
        record = json.loads(base64.b64decode(pair["value"])) | {"token": token}
        self.post("kv/put", key=key, value=to_base64(json.dumps(record)))

    def forget_claims(self):
        self.post("kv/deleterange", key=to_base64("idmint/nodes/"), range_end=to_base64("idmint/nodes0"))

    def grant(self, permission, start, end=None):
        """Changes the role of the user `ids`."""
        keys = {"key": to_base64(start)} | ({"range_end": to_base64(end)} if end else {})
        self.post("auth/role/grant", name="ids", perm={"permType": permission} | keys)

    def require_password(self, password):
        if self.headers:
            self.post("auth/user/changepw", name="ids", password=password)
            return
        for name, secret in (("root", "root"), ("ids", password)):
            self.post("auth/user/add", name=name, password=secret)
            self.post("auth/role/add", name=name)
            self.post("auth/user/grant", user=name, role=name)
        self.grant("READWRITE", "idmint/", "idmint0")
        self.post("auth/enable")
        self.log_in()

    def log_in(self):
        self.headers = {}
        self.headers = {"Authorization": self.post("auth/authenticate", name="root", password="root")["token"]}
