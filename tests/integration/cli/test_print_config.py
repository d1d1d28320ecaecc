"""`idmintd --print-config` gives the settings in effect, as a config that means the same."""

import collections
import json

import pytest
import yaml

from configs import EVERY_KEY, load, maps_in, print_config, schemas_maps, shipped
from harness import BIN, clean_environment, run, succeed


def printed_twice(text, *flags):
    printed = succeed(print_config(text, *flags))
    assert succeed(print_config(printed, *flags)) == printed
    assert yaml.safe_load(printed) == load(printed), "YAML 1.1 and 1.2 must read it alike"
    return load(printed)


def assert_within(given, printed):
    if not isinstance(given, dict):
        assert printed == given
        return
    for key, value in given.items():
        assert_within(value, printed[key])


def test_every_key_comes_back_with_its_value():
    keys = collections.defaultdict(set)
    for config in EVERY_KEY:
        assert_within(config, printed_twice(json.dumps(config)))
        for name, settings in maps_in(config):
            keys[name] |= set(settings)
    assert keys == {name: set(properties) for name, properties in schemas_maps().items()}


@pytest.mark.parametrize("name", shipped())
@pytest.mark.parametrize("flags", [[], ["--dev"]], ids=["real", "dev"])
def test_a_shipped_config_can_be_printed_and_read_again(name, flags):
    generators = printed_twice(shipped()[name], *flags)["generators"]
    assert set(generators) >= {"uuid4", *(load(shipped()[name]) or {}).get("generators", ["snowflake"])}


def test_defaults_flags_and_the_environment_are_in_it():
    environment = clean_environment(IDMINT_HTTP="localhost:9", IDMINT_NODE=1)
    printed = load(succeed(print_config("node: {datacenter: 1, worker: 7}", "--node", 2, env=environment)))
    assert printed["node"] == 2 and printed["listen"] == {"tcp": "off", "http": "127.0.0.1:9"}
    assert printed["log"] == {"level": "info", "format": "text"}
    assert printed["generators"]["snowflake"]["epoch"] == "2010-11-04T01:42:54.657Z"
    assert [settings.get("lend") for settings in printed["generators"].values()] == ["user"] * 4 + [None]


def test_the_top_level_scope_reaches_every_local_counter():
    counters = "{here: {type: serial, format: '{n}'}, shared: {type: sequence, store: s}, flake: {type: snowflake}}"
    printed = printed_twice(f"scope: host\ngenerators: {counters}\nstores: {{s: {{type: redis, host: h}}}}")
    assert [name for name, settings in printed["generators"].items() if "scope" in settings] == ["here"]
    assert printed_twice("scope: host")["generators"]["daily"]["scope"] == "host"


def test_what_was_left_unsaid_stays_so():
    printed = printed_twice("node: {store: s}\nstores: {s: {type: postgres, host: h, database: d}}")
    assert printed["node"] == {"store": "s", "window": "10m"} and "tls" not in printed["stores"]["s"]
    assert [name for name, settings in printed["generators"].items() if "default" in settings] == ["sequence", "daily"]


def test_a_daemon_goes_on_under_its_printed_config_with_the_same_warnings(host):
    daemon = host(
        """
        node: 39
        generators:
          half: {type: sequence, increment: 2}
          day: {type: daily, utc_offset: "+08:00", scope: host}
          sony: {type: snowflake, layout: sonyflake}""",
        scoped=False,
    )
    daemon.init().start()
    before = {name: daemon.id(name) for name in ("day", "sony")}
    findings = daemon.findings()
    daemon.stop().configure(succeed(daemon.idmintd("--print-config")))
    assert daemon.start().findings() == findings and list(findings) == ["scope_needed"]
    assert all(daemon.id(name) > id for name, id in before.items())


def test_names_that_mean_something_in_yaml_stay_names():
    names = [
        "off",
        "No",
        "null",
        "~",
        "010",
        "1e3",
        "5s",
        "a #b",
        "- x",
        "*a",
        'q"\\',
        "订单😀",
        "a\u00a0b",
        "<<",
        "x ",
    ]
    config = {"generators": {name: {"type": "uuid7"} for name in names}, "retired": ["yes", "a, b"]}
    assert_within(config, printed_twice(json.dumps(config, ensure_ascii=False)))


def test_the_most_generators_can_be_read_again():
    config = {"generators": {f"g{number}": {"type": "uuid4"} for number in range(1000)}}
    assert len(printed_twice(json.dumps(config))["generators"]) == 1001


@pytest.mark.parametrize(
    "store, status",
    [
        ("type: redis, host: h, password_file: FILE", 0),
        ("type: redis, host: h, password: hunter2", 78),
        ("type: redis, host: 'redis://:hunter2@h'", 78),
        ("type: redis, socket: 'redis://:hunter2@h'", 0),
        ("type: redis, socket: 'redis://hunter2@h'", 0),
        ("type: etcd, endpoints: ['https://root:hunter2@h:2379']", 78),
        ("type: etcd, endpoints: ['https://h:2379/?token=hunter2']", 0),
        ("type: postgres, host: h, database: 'postgres://ids:p@hunter2@h/ids'", 0),
        ("type: postgres, host: h, database: 'dbname=ids password = hunter2'", 0),
        ("type: mysql, host: h, database: 'ids:hunter2@tcp(h)/ids'", 0),
        ("type: mysql, host: 'h;Pwd=hunter2', database: ids", 0),
    ],
)
def test_no_password_is_shown(scratch, store, status):
    (file := scratch() / "password").write_text("hunter2\n")
    result = print_config(f"stores: {{s: {{{store}}}}}\nlisten: {{password_file: FILE}}".replace("FILE", str(file)))
    assert result.returncode == status and "hunter2" not in result.stdout + result.stderr


def test_a_config_that_could_not_be_written_is_a_failure():
    result = run("sh", "-c", '"$0" --config /dev/null --print-config >/dev/full', BIN / "idmintd")
    assert result.returncode == 74 and "No space" in result.stderr
