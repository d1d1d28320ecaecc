"""Our TypeIDs, ULIDs and base32 texts, read by those formats' own libraries."""

import json
import uuid

import pytest

from harness import run, succeed
from languages import from_maven, from_npm

CONFIG = """
node: 1023
generators:
  customer: {type: uuid7, text: typeid, prefix: our_customer}
  event:    {type: uuid7, text: ulid}
  short:    {type: snowflake, text: base32, layout: tsid}
"""


@pytest.fixture
def daemon(host):
    return host(CONFIG).init().start()


def decoded(daemon, name):
    """A few hundred texts, and what `idmint decode` makes of each."""
    texts = daemon.lines(name, 300)
    output = succeed(daemon.cli("decode", "--generator", name, "--json", stdin="\n".join(texts)))
    return texts, [json.loads(line) for line in output.splitlines()]


def node(package, imports, expression, texts):
    program = f"{imports}; console.log(JSON.stringify({json.dumps(texts)}.map(text => {expression})))"
    return json.loads(succeed(run("node", "--input-type=module", stdin=program, cwd=from_npm(package))))


def test_typeid_js_reads_our_typeids(daemon):
    texts, ours = decoded(daemon, "customer")
    read = "[TypeID.fromString(text).getType(), TypeID.fromString(text).toUUID()]"
    theirs = node("typeid-js@1.2.0", "import {TypeID} from 'typeid-js'", read, texts)
    assert theirs == [["our_customer", id["uuid"]] for id in ours]
    assert {uuid.UUID(id["uuid"]).version for id in ours} == {7}


def test_ulid_reads_our_ulids(daemon):
    texts, ours = decoded(daemon, "event")
    read = "[new Date(decodeTime(text)), ulidToUUID(text).toLowerCase()]"
    theirs = node("ulid@3.0.1", "import {decodeTime, ulidToUUID} from 'ulid'", read, texts)
    assert theirs == [[id["time"], id["uuid"]] for id in ours]


def test_tsid_creator_reads_our_base32(daemon):
    texts, ours = decoded(daemon, "short")
    (daemon.folder / "Read.java").write_text(
        """class Read { public static void main(String[] texts) { for (String text : texts) {
             var id = com.github.f4b6a3.tsid.Tsid.from(text);
             System.out.println(id.toLong() + " " + id.getUnixMilliseconds() + " " + id); } } }"""
    )
    classes = from_maven("com.github.f4b6a3:tsid-creator:5.2.6")
    theirs = succeed(run("java", "-cp", classes, daemon.folder / "Read.java", *texts)).splitlines()
    assert theirs == [f"{id['number']} {id['unix_ms']} {text}" for id, text in zip(ours, texts)]
