"""Configs as data: the shipped ones, the manual's, and one that has every key."""

import json
import re

import yaml

from harness import BIN, ROOT, run
from manual import filled_in

SCHEMA = json.loads((ROOT / "config/idmint.schema.json").read_text())


class EditorsLoader(yaml.SafeLoader):
    """YAML 1.2, as editors read it: `off` and dates are text."""

    yaml_implicit_resolvers = {}


for tag, pattern in {"null": "~|null|", "bool": "true|false", "int": "-?[0-9]+", "float": r"[0-9]+\.[0-9]+"}.items():
    EditorsLoader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
EditorsLoader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def load(text):
    return yaml.load(text, EditorsLoader)


def print_config(text, *flags, **options):
    return run(BIN / "idmintd", "--config", "/dev/stdin", "--print-config", *flags, stdin=text, **options)


def shipped():
    """By name. The default config is also there with its commented-out settings turned on."""
    configs = {str(path.relative_to(ROOT)): path.read_text() for path in sorted(ROOT.glob("config/**/idmint.yaml"))}
    examples = re.sub(r"^#node:.*", "", configs["config/idmint.yaml"], flags=re.M)
    return configs | {"examples": re.sub(r"^#(?=[a-z]|  )", "", examples, flags=re.M)}


def in_the_manual():
    """By page and number. Blocks for Spring, Compose and the like have none of the config's keys."""
    configs = {}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)):
            if set(re.findall(r"^(\w+):", block, re.M)) & set(SCHEMA["properties"]):
                configs[f"{page.name}#{number}"] = filled_in(
                    block, NODE_NUMBER=7, SPARE_WORKER=7, OLD_WORKER=7, OFFSET=7
                )
    return configs


# No value here is a default, and each is written as --print-config writes it. Keys that exclude each other are in
# different generators, stores or configs.
LIMITS = {"prefetch": "2s", "max_rate": 77}
COUNTER = LIMITS | {"increment": 9, "offset": 4, "max_keys": 3}
STORED = {"store": "pg", "segment": 5}
TLS = {"ca_file": "/ca", "cert_file": "/cert", "key_file": "/key", "verify": "ca"}
BY_FILE = {"user": "me", "password_file": "/secret", "timeout": "90ms", "heartbeat": "300ms", "failover": "lossless"}
BY_CREDENTIAL = {"user": "me", "password_credential": "secret", "tls": TLS}
TABLES = {
    "database": "ids",
    "table": "counters",
    "nodes_table": "nodes",
    "fleet_table": "fleet",
    "accept_data_loss": True,
}
EVERY_KEY = [
    {
        "node": {"store": "etcd", "from": 3, "to": 9, "window": "1h"},
        "state_dir": "/srv/ids",
        "socket": "/srv/ids.sock",
        "socket_mode": "0606",
        "socket_group": "apps",
        "listen": {"tcp": "[::1]:1", "http": "127.0.0.2:2", "password_file": "/password", "public_metrics": True},
        "max_connections": 12,
        "max_connections_per_user": 11,
        "log": {"level": "error", "format": "json"},
        "clock": {"on_rollback": "refuse", "max_lead": "0", "max_jump": "61s", "max_downtime": "2d"},
        "retired": ["old", "older"],
        "generators": {
            "flake": LIMITS
            | {"type": "snowflake", "layout": "time:41,node:6,sequence:12,@shard:4", "tick": "4ms", "text": "base32"}
            | {"epoch": "2020-02-02T02:02:02.002Z", "start_after": 2**63 - 1, "lend": "group"},
            "local": COUNTER | {"type": "sequence", "start_after": 0, "max": 99, "scope": "host", "lend": "off"},
            "users": STORED | {"type": "sequence", "key_format": "u/{name}", "create_keys": True},
            "risky": {"type": "sequence", "store": "redis2", "accept_data_loss": True},
            "day": COUNTER | {"type": "daily", "scope": "host", "start_after": 5, "lend": "off"},
            "orders": STORED
            | {"type": "daily", "epoch": "2021-01-01T00:00:00.000Z", "utc_offset": "-05:30"}
            | {"key_format": "{key}{yyyy}{MM}{dd}"},
            "typed": LIMITS | {"type": "uuid7", "text": "typeid", "prefix": "cus", "lend": "group"},
            "random": {"type": "uuid4"},
            "bill": COUNTER
            | {"type": "serial", "format": "{n:4}", "start_after": "0042", "max": 999, "scope": "host"}
            | {"lend": "off"},
            "order_no": STORED
            | {"type": "serial", "format": "{key}-{yy}{MM}-{n:3}", "zone": "Asia/Shanghai", "accept_data_loss": True}
            | {"start_after": "KEY-2602-007", "key_format": "s:{name}:{yyyy}", "reset": "year", "year_starts": "04-01"},
        },
        "stores": {
            "redis": BY_FILE | {"type": "redis", "socket": "/r", "database": 3, "accept_data_loss": True},
            "redis2": BY_CREDENTIAL | {"type": "redis", "host": "::1", "port": 1},
            "my": BY_FILE | TABLES | {"type": "mysql", "socket": "/m", "tls": False},
            "my2": BY_CREDENTIAL | TABLES | {"type": "mysql", "host": "m", "port": 2},
            "pg": BY_FILE | TABLES | {"type": "postgres", "socket": "/p", "port": 3},
            "pg2": BY_CREDENTIAL | TABLES | {"type": "postgres", "host": "p", "tls": True},
            "etcd": BY_FILE | {"type": "etcd", "endpoints": ["https://a:1", "http://b:2"], "prefix": "p/"},
            "etcd2": BY_CREDENTIAL | {"type": "etcd", "endpoints": ["https://a:1"]},
        },
    },
    {"state": "ephemeral", "listen": {"password_credential": "password"}},
    {
        "node": 5,
        "scope": "host",
        "generators": {type: {"type": type, "default": True} for type in ("sequence", "daily")},
    },
]


def maps_in(config):
    """Each map with fixed keys in a config, as its name in the schema and the map."""
    yield "config", config
    for key in ("listen", "log", "clock"):
        if key in config:
            yield key, config[key]
    if isinstance(config.get("node"), dict):
        yield "pool", config["node"]
    for entry in [*config.get("generators", {}).values(), *config.get("stores", {}).values()]:
        yield entry["type"], entry
        if isinstance(entry.get("tls"), dict):
            yield "tls", entry["tls"]


def schemas_maps():
    """The properties of each map with fixed keys in the schema, by the same names."""
    named = {"config": SCHEMA} | SCHEMA["properties"] | SCHEMA["definitions"]
    maps = {name: schema.get("then", schema) for name, schema in named.items()}
    return {name: schema["properties"] for name, schema in maps.items() if schema.get("additionalProperties") is False}
