"""idmint encode, on IDs as people have them."""

import json

import pytest

from harness import cli, succeed

CONFIG = """
node: 39
generators:
  customer: {type: uuid7, text: typeid, prefix: cus}
  bare:     {type: uuid7, text: typeid}
  event:    {type: uuid7, text: ulid}
  short:    {type: snowflake, text: base32}
  small:    {type: snowflake, text: base32, layout: "time:41,node:6,sequence:6"}
  plain:    {type: snowflake}
  token:    {type: uuid4}
  ticket:   {type: serial, format: "T-{n:4}"}
"""
UUID = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
ULID = "01FWHE4YDGFK1SHH6W1G60EECF"
TYPEID = "cus_" + ULID.lower()
NUMBER = "552733887695313258"
BASE32 = "0FAXMHBBPCPBA"


@pytest.fixture
def daemon(host):
    return host(CONFIG).init().start()


@pytest.fixture
def encode(daemon):
    return lambda name, *arguments, **options: daemon.cli("encode", "--generator", name, *arguments, **options)


def test_each_form_from_its_id_or_its_own_text(encode):
    for name, id, text in [
        ("customer", UUID, TYPEID),
        ("bare", UUID, ULID.lower()),
        ("event", UUID, ULID),
        ("token", UUID, UUID),
        ("short", NUMBER, BASE32),
        ("plain", NUMBER, NUMBER),
    ]:
        assert succeed(encode(name, id, id.upper(), f'"{id}",', text, text.lower())) == f"{text}\n" * 5


@pytest.mark.parametrize(("name", "field"), [("customer", "uuid"), ("event", "uuid"), ("short", "number")])
def test_it_undoes_decode_and_spends_nothing(daemon, encode, name, field):
    texts = succeed(daemon.cli("next", name, "-n", 5000))
    decoded = succeed(daemon.cli("decode", "--generator", name, "--json", stdin=texts))
    ids = "\n".join(json.loads(line)[field] for line in decoded.splitlines())
    assert succeed(encode(name, stdin=ids)) == succeed(encode(name, "-", stdin=texts)) == texts
    assert f'idmint_issued_total{{generator="{name}"}} 5000\n' in succeed(daemon.cli("status", "--prometheus"))


def test_exported_tables(encode):
    for table, flags in [
        (f"\ufeffid\r\n{NUMBER}\r\n\r\n32", []),
        (f"         id\n--------------------\n {NUMBER}\n                 32\n(2 rows)\n", []),
        (f'Orders\n\nname;Order ID\n"a;b";{NUMBER}\nc;32\n', ["--column", "order_id"]),
        (f"a\t{NUMBER}\nb\t32\n", ["--column", 2, "-"]),
    ]:
        result = encode("short", *flags, stdin=table)
        assert (succeed(result), result.stderr) == (f"{BASE32}\n0000000000010\n", "")
    result = encode("short", stdin=f"NULL\n{NUMBER}\n\\N\n")
    assert succeed(result) == f"{BASE32}\n" and "no line: 2" in result.stderr


def test_thirteen_digits_are_base32_only_if_the_generator_could_have_written_them(encode):
    assert succeed(encode("short", "0000000000042", "1234567890123")).split() == ["0000000000042", "1234567890123"]
    assert succeed(encode("small", "0000000000042", 2**40)).split() == ["0000000000042", "0000100000000"]
    assert succeed(encode("short", 7 * 2**40, 8 * 2**40)).split() == ["0000700000000", "0000800000000"]


def test_a_bad_line_is_named_and_the_rest_go_on(encode):
    for name, good, bad, cause in [
        ("short", BASE32, UUID, "is a UUID, and 'short' makes integers"),
        ("short", BASE32, 2**63, "wider than 63 bits"),
        ("short", BASE32, "-5", "negative"),
        ("short", BASE32, f"-{NUMBER}", "negative"),
        ("short", BASE32, "5.52734E+17", "export the column as text"),
        ("short", BASE32, f"{NUMBER}.0", "export the column as text"),
        ("short", BASE32, "seven", "is not an ID"),
        ("short", BASE32, "a,7", "--column"),
        ("plain", NUMBER, BASE32, "another text form"),
        ("customer", TYPEID, NUMBER, "is a number, and 'customer' makes UUIDs"),
        ("customer", TYPEID, "user_" + ULID.lower(), "another text form"),
        ("customer", TYPEID, ULID, "another text form"),
        ("event", ULID, TYPEID, "another text form"),
    ]:
        result = encode(name, stdin=f"{good}\n{bad}\n{good}\n")
        assert (result.returncode, result.stdout) == (1, f"{good}\n{good}\n")
        assert result.stderr.startswith("idmint: line 2: ") and cause in result.stderr.replace('"', "'"), result


def test_numbers_that_look_rounded_get_a_note_unless_they_are_rare(encode):
    result = encode("plain", stdin=f"{NUMBER}\n552733887695313000\n552733887695314000\n")
    assert len(succeed(result).split()) == 3
    assert "look rounded: 2" in result.stderr
    assert encode("plain", stdin="\n".join(str(int(NUMBER) + step) for step in range(5000))).stderr == ""


def test_wrong_command_lines(encode):
    for result, status, cause in [
        (encode("ticket", 7), 64, "is a serial"),
        (encode("custmer", UUID), 1, "customer"),
        (encode("", 7), 64, "--generator"),
        (encode("short", 7, "--column", "id"), 64, "standard input"),
        (encode("short", ""), 1, "empty"),
        (encode("short", __file__), 1, "is a file"),
        (encode("short", 7, "--socket", "/nonexistent/socket"), 2, "/nonexistent/socket"),
        (cli("encode", 7), 64, "--generator is required"),
    ]:
        assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr, result
