"""IDs as text on every way in, and layouts with a field that the caller fills."""

import re
import struct
import urllib.parse
import uuid

import pytest

import redis_wire
import wire
from harness import BIN, increasing, run, succeed
from network import BEARER

CONFIG = """
node: 39
generators:
  customer: {type: uuid7, text: typeid, prefix: cus}
  bare:     {type: uuid7, text: typeid}
  event:    {type: uuid7, text: ulid}
  short:    {type: snowflake, text: base32}
  ticket:   {type: serial, format: "T-{n:4}", scope: host}
  invoice:  {type: serial, format: "{key}/{n}", scope: host}
  buffered: {type: sequence, prefetch: 1m, scope: host}
  uuid7:    {type: uuid7}
  sharded:  {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}
"""
DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
SHAPES = {
    "customer": f"cus_[{DIGITS.lower()}]{{26}}",
    "bare": f"[{DIGITS.lower()}]{{26}}",
    "event": f"[{DIGITS}]{{26}}",
    "short": f"[{DIGITS}]{{13}}",
    "ticket": r"T-\d{4}",
    "invoice:客户 1": r"客户 1/\d+",
    "uuid7": "[0-9a-f-]{36}",
}


def value_of(text):
    return sum(DIGITS.index(letter) * 32**place for place, letter in enumerate(reversed(text.upper())))


@pytest.fixture
def daemon(listening):
    return listening(CONFIG)


def over_wire(daemon, name, count):
    with daemon.connect() as connection:
        reply = wire.ask(connection, wire.frame(wire.NEXT_TEXT, wire.next_body(name, count)))
    texts = wire.as_texts(reply)
    assert len(texts) == struct.unpack_from("<I", reply.body)[0]
    return texts


def over_http(daemon, name, query=""):
    return daemon.http.request("POST", f"/v1/ids/{urllib.parse.quote(name)}?{query}", BEARER)


def library(daemon, name, *steps):
    return succeed(run(BIN / "take_texts", name, *steps, env=daemon.client_environment())).splitlines()


def test_every_way_in_gives_the_same_rising_text(daemon):
    redis = redis_wire.Client(daemon)
    for name, shape in SHAPES.items():
        texts = [
            *over_wire(daemon, name, 1),
            *succeed(daemon.cli("next", name, "-n", 2)).splitlines(),
            redis.ask("GET", name),
            *redis.ask("MGET", name, name),
            *over_http(daemon, name, "count=2").json["ids"],
            *library(daemon, name, "text"),
        ]
        assert len(texts) == 9 and increasing(texts) and all(re.fullmatch(shape, text) for text in texts), texts


def test_the_number_or_uuid_can_still_be_asked_for(daemon):
    numbers = [
        value_of(daemon.lines("short")[0]),
        int(succeed(daemon.cli("next", "short", "--raw"))),
        redis_wire.Client(daemon).ask("INCR", "short"),
        int(over_http(daemon, "short", "raw=true").json["ids"][0]),
        int(library(daemon, "short", "number")[0]),
        value_of(daemon.lines("short")[0]),
    ]
    assert increasing(numbers) and {number >> 12 & 1023 for number in numbers} == {39}
    uuids = [
        uuid.UUID(int=value_of(daemon.lines("customer")[0].removeprefix("cus_"))),
        uuid.UUID(succeed(daemon.cli("next", "customer", "--raw")).strip()),
        uuid.UUID(over_http(daemon, "event", "raw=true&count=1").json["ids"][0]),
        uuid.UUID(int=value_of(daemon.lines("event")[0])),
    ]
    assert increasing(uuids) and {id.version for id in uuids} == {7}


def test_a_serial_has_no_number_and_none_is_spent_on_asking_for_one(daemon):
    assert "use GET" in redis_wire.Client(daemon).ask("INCR", "ticket").text
    refused = over_http(daemon, "ticket", "raw=true")
    assert (refused.status, refused.json["code"]) == (400, "text_only")
    assert re.fullmatch("error 66: .*idmint_next_text", library(daemon, "ticket", "number")[0])
    raw = daemon.cli("next", "ticket", "--raw")
    assert raw.returncode == 64 and raw.stderr.endswith("has only text; leave out --raw\n")
    assert daemon.lines("ticket") == ["T-0001"]


def test_a_key_stays_text(daemon):
    key = '"\\</{n}%s'
    assert over_http(daemon, f"invoice:{key}").json["ids"] == [f"{key}/1"]
    assert library(daemon, "invoice", f"text:{key}", "text:other", f"text:{key}") == [f"{key}/2", "other/1", f"{key}/3"]


def test_the_longest_text_fits(host):
    key = "k" * 126
    daemon = host(f'generators: {{s: {{type: serial, format: "{{key}}{"x" * 100}{{n:20}}"}}}}').init().start()
    assert library(daemon, "s", f"text:{key}") == [f"{key}{'x' * 100}{1:020}"]


def test_a_reply_holds_at_most_a_thousand_texts_and_next_asks_for_more(daemon):
    assert len(set(over_wire(daemon, "uuid4", 5000))) == 1000
    assert daemon.lines("ticket", 2500) == [f"T-{count:04}" for count in range(1, 2501)]


@pytest.mark.parametrize("key", ["", ":key"])
def test_one_handle_keeps_its_order_when_it_mixes_text_and_numbers(daemon, key):
    ids = [int(line) for line in library(daemon, "buffered", *([f"text{key}"] * 20 + [f"number{key}"] * 20) * 3)]
    assert ids == list(range(1, 121)), "none should be wasted"


def test_a_child_gets_none_of_its_parents_texts(daemon):
    *before, child, parent = map(int, library(daemon, "buffered", *["text"] * 20, "fork", "text"))
    assert parent == before[-1] + 1 and child > parent


def test_a_text_that_does_not_fit_is_an_error(daemon):
    assert library(daemon, "ticket", "room:7") == ["T-0001"]
    assert re.fullmatch("error 1: the ID T-0002 needs 7 bytes.*", library(daemon, "ticket", "room:6")[0])


def test_uuid4_as_text_needs_no_daemon(daemon):
    daemon.stop()
    assert uuid.UUID(library(daemon, "uuid4", "text")[0]).version == 4


def test_an_id_carries_the_shard_that_its_key_names(daemon):
    user = daemon.id("sharded:21")
    orders = [
        *daemon.ids(f"sharded:{user}", 5000),
        redis_wire.Client(daemon).ask("INCR", f"sharded:{user}"),
        *map(int, over_http(daemon, f"sharded:{user}", "count=3").json["ids"]),
        *map(int, library(daemon, "sharded", *[f"number:{user}"] * 50)),
    ]
    assert increasing([user, *orders]) and {(id >> 16 & 63, id % 16) for id in [user, *orders]} == {(39, 5)}
    assert [int(id) % 16 for id in library(daemon, "sharded", *[f"number:{k}" for k in range(40)])] == [
        key % 16 for key in range(40)
    ]
    for name in ("sharded", "sharded:acme", "sharded:-3"):
        assert "needs a key for its field @shard" in daemon.refusal(name)
    succeed(daemon.cli("ready", "sharded", "invoice"))


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("type: snowflake, text: ulid", "for a generator of type uuid7"),
        ("type: uuid7, text: base32", "for a generator of type snowflake"),
        ("type: uuid7, text: ulid, prefix: cus", "only a TypeID has one"),
        ("type: uuid7, text: typeid, prefix: cus_", "underscore after it is added"),
        ("type: uuid7, text: typeid, prefix: Cus", "letters from a to z"),
        ("type: snowflake, layout: 'time:41,@a:2,@b:2,node:6,sequence:12'", "a key can fill only one"),
        ("type: snowflake, layout: 'time:41,node:5,sequence:12,@shard:5'", "39"),
        ("type: serial", "format"),
        ("type: serial, format: {n}", "put quotes around it"),
        ("type: serial, format: '{n}', zone: Asia/Shangai", 'did you mean "Asia/Shanghai"'),
        ("type: serial, format: '{n}', zone: localtime", "is not a time zone"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused(host, settings, cause):
    result = host(f"node: 39\ngenerators: {{g: {{{settings}}}}}").idmintd("--check")
    assert result.returncode == 78 and cause in result.stderr, result.stderr
