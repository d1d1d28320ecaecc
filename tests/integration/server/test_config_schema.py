"""config/idmint.schema.json says what the reader takes."""

import copy
import json
import re

import jsonschema
import pytest

from configs import EVERY_KEY, SCHEMA, in_the_manual, load, maps_in, print_config, schemas_maps, shipped
from harness import succeed

VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def resolved(schema):
    return SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def with_setting(name, key, value):
    """The full config, with this setting in a map of that name; if there is one, in a map that has the key."""
    config = copy.deepcopy(EVERY_KEY[0])
    maps = [settings for found, settings in maps_in(config) if found == name]
    settings = max(maps, key=lambda settings: key in settings)
    settings[key] = value
    return config


def offered(config, lead):
    """The words that the reader offers in place of a wrong one, or nothing."""
    found = re.search(f"{lead}: (.*)", print_config(json.dumps(config)).stderr)
    return found and set(found[1].split(", "))


def test_it_is_a_schema_that_describes_every_key():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    for name, properties in schemas_maps().items():
        for key, schema in properties.items():
            assert resolved(schema).get("description"), (name, key)


@pytest.mark.parametrize("name", schemas_maps())
def test_it_has_the_readers_keys_choices_and_bounds(name):
    properties = {key: resolved(schema) for key, schema in schemas_maps()[name].items()}
    assert offered(with_setting(name, "unheard_of", 1), "Known here") == set(properties)

    for key, schema in properties.items():
        # Each type takes only some of the words for `text`, and the types are compared below.
        if "enum" in schema and key != "text":
            assert offered(with_setting(name, key, "unheard_of"), "Choose from") == set(schema["enum"])
        # These bounds depend on other settings.
        if "maximum" in schema and key not in ("from", "to", "start_after", "max"):
            refusal = print_config(json.dumps(with_setting(name, key, -1))).stderr
            assert f"from {schema['minimum']} to {schema['maximum']}\n" in refusal


@pytest.mark.parametrize("key, definition", [("generators", "any_generator"), ("stores", "any_store")])
def test_it_has_the_readers_types(key, definition):
    types = SCHEMA["definitions"][definition]["properties"]["type"]["enum"]
    assert offered({key: {"x": {"type": "unheard_of"}}}, "Choose from") == set(types)
    assert [case["then"] for case in SCHEMA["definitions"][definition]["allOf"]] == [
        {"$ref": f"#/definitions/{type}"} for type in types
    ]


GOOD = shipped() | in_the_manual() | {f"every key {n}": json.dumps(config) for n, config in enumerate(EVERY_KEY)}


@pytest.mark.parametrize("name", GOOD)
def test_both_take_a_good_config(name):
    config = load(GOOD[name])
    VALIDATOR.validate(config)
    # An example may leave the store that it uses to another.
    missing = set(re.findall(r"\bstore: (\w+)", GOOD[name])) if config and "stores" not in config else set()
    stores = {store: {"type": "postgres", "host": "h", "database": "d"} for store in missing}
    VALIDATOR.validate(load(succeed(print_config(GOOD[name] + (f"\nstores: {json.dumps(stores)}" if stores else "")))))


def generator(settings):
    return f"generators: {{g: {{{settings}}}}}\nstores: {{s: {{type: redis, host: h}}}}"


def store(settings):
    return f"stores: {{s: {{{settings}}}}}"


@pytest.mark.parametrize(
    "text",
    [
        *("- a list", "nod: 1", "node:", "node: -1", "node: 1.5", "node: [1]", "node: {}", "node: {worker: x}"),
        *("node: {from: 1}", "state: none", "socket: ''", f"socket: /{'a' * 107}", "socket_mode: rw", "generators:"),
        *("log: json", "log: {level: loud}", "log: {format: xml}", "clock: {max_lead: 250}", "clock: {max_jump: 1w}"),
        *("listen: {tcp: 7390}", "listen: {http: 'example.org:80'}", "listen: {password: x}", "retired: a, b"),
        *("listen: {password_file: a, password_credential: b}", "listen: {password_credential: /a}"),
        *("max_connections: 0", "generators: {'a:b': {type: uuid7}}", "generators: [a]", "retired: {a: b}"),
        *map(generator, ["", "type: uuid", "type: uuid4, lend: off", "type: uuid7, lend: all", "type: serial"]),
        *map(generator, ["type: serial, format: x", "type: serial, format: '{n}', lend: all", "type: daily, max: 9"]),
        *map(generator, ["type: snowflake, text: ulid", "type: uuid7, text: base32", "type: uuid7, prefix: a"]),
        *map(generator, ["type: uuid7, text: typeid, prefix: A", "type: snowflake, epoch: 2020-01-01"]),
        *map(generator, ["type: daily, utc_offset: 8", "type: daily, store: s", "type: sequence, segment: 1"]),
        *map(generator, ["type: sequence, store: s, scope: host", "type: sequence, store: s, create_keys: maybe"]),
        *map(generator, ["type: sequence, increment: 65536", "type: sequence, max: 9223372036854775808"]),
        *map(store, ["type: redis", "type: redis, host: h, socket: /s", "type: redis, socket: /s, port: 1"]),
        *map(store, ["type: mysql, host: h", "type: mysql, host: h, database: d, table: a.b", "type: etcd"]),
        *map(store, ["type: postgres, socket: run, database: d", "type: redis, host: h, tls: {cert_file: c}"]),
        *map(store, ["type: redis, host: h, failover: never", "type: redis, host: h, fleet_table: t"]),
        *("scope: fleet", store("type: redis, host: h, tls: {verify: ca}")),
        *map(store, ["type: etcd, endpoints: []", "type: etcd, endpoints: ['h:1']", "type: redis, host: h, tls: 1"]),
    ],
)
def test_both_refuse_a_bad_config(text):
    assert print_config(text).returncode == 78
    assert not VALIDATOR.is_valid(load(text))
