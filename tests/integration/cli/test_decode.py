"""idmint decode, on IDs as people have them."""

import json
import os
import pty
import random
import re
import select
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import BIN, ROOT, TWITTER_EPOCH, cli, memory_kib, run, succeed, unix_seconds, wait_for

PUBLISHED = json.loads((Path(__file__).parent / "published_ids.json").read_text())
DISCORD = "175928847299117063"
UUID7 = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
TWEET = "1098230906194546688"
OTHER = "1307025659294674945"
ULID = "01ARYZ6S41TSV4RRFFQ69G5FAV"
TYPEID = "prefix_01h455vb4pex5vsknk084sn02q"
DECODE = [BIN / "idmint", "decode", "--layout", "twitter"]


def decode(*arguments, **options):
    return [json.loads(line) for line in succeed(cli("decode", "--json", *arguments, **options)).splitlines()]


@pytest.mark.parametrize("known", PUBLISHED, ids=lambda known: known["id"])
def test_published_ids_decode_to_their_values(known):
    ways = [] if known.get("preset") else [[]]
    if "layout" in known:
        ways = [["--layout", known["layout"], "--epoch", known["epoch_ms"], "--tick", f"{known['tick_ms']}ms"]]
    if known.get("preset"):
        ways.append(["--layout", known["preset"], *(["--epoch", known["epoch"]] if "epoch" in known else [])])
    for flags in ways:
        (decoded,) = decode(known["id"], *flags)
        assert decoded["id"].lower() == known["id"].lower()
        assert decoded["unix_ms"] == known["unix_ms"] == round(unix_seconds(decoded["time"]) * 1000)
        assert decoded["fields"] == known.get("fields", decoded["fields"])


def test_the_wrong_epoch_shows_as_a_time_in_the_future():
    line = succeed(cli("decode", "2649687212427593046", "--layout", "discord"))
    assert "(discord)" in line and "in the future" in line
    assert decode("2649687212427593046", "--layout", "discord")[0]["future"] is True
    assert "future" not in succeed(cli("decode", DISCORD, "--layout", "discord"))


def test_a_daily_id_decodes_with_its_offset():
    id = (86400 + 8 * 3600) << 32 | 7
    (decoded,) = decode(id, "--layout", "daily", "--utc-offset", "+08:00")
    assert (decoded["time"], decoded["fields"]) == ("2022-01-02T00:00:00.000Z", {"counter": 7})
    narrower = ["--layout", "time:32,counter:31", "--tick", "1s", "--epoch", "2022-01-01T00:00:00Z"]
    assert decode(id >> 1, *narrower, "--utc-offset", "+08:00")[0]["time"] == decoded["time"]


def test_decode_takes_ids_as_people_paste_them():
    pasted = (
        f'\ufeff{DISCORD}\r\n\r\n  "{DISCORD}",\t\n\'{DISCORD}\'\r="{DISCORD}"\n\u00a0“{DISCORD}”\n| {DISCORD} |\n'
        f"{{{UUID7.upper()}}}\nurn:uuid:{UUID7}\n{UUID7.replace('-', '')}"
    )
    assert [line["id"] for line in decode(stdin=pasted.encode())] == [DISCORD] * 6 + [UUID7] * 3


@pytest.mark.parametrize(
    "bad, cause",
    [
        ("1.05E+18", "digits were lost"),
        ("1,05E+18", "digits were lost"),
        ("18446744073709551616", "wider than 64 bits"),
        ("-5", "negative"),
        ("12 34", "not an ID"),
        ("\x1b[2J", "\\x1b[2J"),
        ("9" * 2**21, "too long"),
        ("8" * 100_000, "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_decode_names_the_line_of_a_bad_id_and_goes_on(bad, cause):
    result = cli("decode", "--layout", "twitter", stdin=f"{DISCORD}\r\n\r\n{bad}\n{DISCORD}\n")
    assert result.returncode == 1 and result.stdout.count(DISCORD) == 2
    assert result.stderr.startswith("idmint: line 3: ") and cause in result.stderr


def test_decode_names_utf16():
    assert b"UTF-16" in cli("decode", stdin=f"{DISCORD}\r\n".encode("utf-16")).stderr


def test_decode_answers_each_line_as_it_comes():
    with subprocess.Popen(DECODE, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for id in (DISCORD, UUID7):
            print(id, file=process.stdin, flush=True)
            assert process.stdout.readline().startswith(id)


def ids(*arguments, **options):
    return [decoded["id"] for decoded in decode(*arguments, **options)]


ONE_COLUMN = {
    "psql": f"         id          \n---------------------\n {TWEET}\n {OTHER}\n(2 rows)\n\n",
    "psql-with-timing": f"Timing is on.\n id\n----\n {TWEET}\n {OTHER}\n(2 rows)\n\nTime: 0.546 ms\n",
    "psql-in-chinese": f" 编号\n------\n {TWEET}\n {OTHER}\n(2 行记录)\n",
    "mysql": f"+----+\n| id |\n+----+\n| {TWEET} |\n| NULL |\n| {OTHER} |\n+----+\n3 rows in set (0.00 sec)\n",
    "box": f"┌────┐\n│ id │\n├────┤\n│ {TWEET} │\n│ {OTHER} │\n└────┘\n",
    "csv": f'\ufeff"order_id"\r\n"{TWEET}"\r\n"{OTHER}"\r\n',
    "header-that-is-base32": f"correlationid\n{TWEET}\n{OTHER}",
    "title": f"Orders, as of 2026-12-01\n\nid\n{TWEET}\nid\n{OTHER}\n",
}


@pytest.mark.parametrize("table", ONE_COLUMN.values(), ids=ONE_COLUMN)
def test_one_column_needs_no_flag(table):
    assert ids(stdin=table) == ids("--column", 1, stdin=table) == [TWEET, OTHER]


def test_what_only_looks_like_a_header_is_an_error():
    for text in ("hello\n", f"{TWEET}\nhello\n", f"x{TWEET}\n{OTHER}\n"):
        result = cli("decode", stdin=text)
        assert result.returncode == 1 and "is not an ID" in result.stderr


SEVERAL_COLUMNS = {
    "commas": f'user,id,note\n7,{TWEET},"two\nlines, 8,9 and ""quotes"""\n"2 rows, of seats",{OTHER},\n',
    "semicolons": f"sep=;\r\nprice;ID;n\r\n1,5;{TWEET};1\r\n;;\r\n2,5;{OTHER};2\r\n",
    "tabs": f"user\tid\n\t{TWEET}\nAnn, Lee\t{OTHER}\n",
    "psql": f' user | id | _id\n------+----+---\n "a   | {TWEET} | 1\n      | {OTHER} | 2\n(2 rows)\n',
    "mysql": f"+---+----+\n| n | id |\n+---+----+\n| 7 | {TWEET} |\n| 8 | {OTHER} |\n+---+----+\n",
}


@pytest.mark.parametrize("table", SEVERAL_COLUMNS.values(), ids=SEVERAL_COLUMNS)
def test_several_columns_need_the_flag(table):
    assert ids("--column", "id", stdin=table) == ids("--column", 2, stdin=table) == [TWEET, OTHER]
    result = cli("decode", stdin=table)
    assert result.returncode == 1 and "--column" in result.stderr


@pytest.mark.parametrize(
    "column, table, cause",
    [
        ("key", f"n,id\n1,{TWEET}\n", 'no column "key" in lines like "n,id"'),
        ("3", f"n,id\n1,{TWEET}\n", 'no column "3"'),
        ("0", TWEET, "from 1"),
        ("id", f"id,id\n1,{TWEET}\n", "several columns are called"),
        ("id", f"note,n,id\nx,y,7,{TWEET}\n", "line 2: it has more columns than the header"),
        ("id", "n,id\n1,unknown\n", 'line 2: "unknown" is not an ID'),
        ("id", f"n,id\n{TWEET}\n", "line 2: it has only 1"),
        ("id", f'n,id\n"open,{TWEET}\n2,{OTHER}\n', "line 2: a quote is never closed"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(column, table, cause):
    result = cli("decode", "--column", column, stdin=table)
    assert result.returncode != 0 and result.stdout == "" and cause in result.stderr


def test_literals_and_urls():
    number = int(TWEET)
    spellings = [f"{TWEET}L", f"{TWEET}n", hex(number), f"{number:,}", f"{number:_}", f"{TWEET}.0"]
    spellings += [f"https://example.com/a/status/{TWEET}{end}" for end in ("", "/", "?s=20&t=1796083200000")]
    spellings += [f"https://example.com/order?id={TWEET}"]
    assert ids(*spellings) == ids(stdin="\n".join(spellings)) == [TWEET] * len(spellings)
    assert ids(*(mark + UUID7.replace("-", "") for mark in ("0x", "\\x"))) == [UUID7] * 2


def test_a_negative_java_long():
    wide = 2**63 + int(DISCORD)
    (signed,), (unsigned,) = (decode("--layout", "discord", id) for id in (wide - 2**64, wide))
    assert (signed["id"], signed["number"]) == (str(wide - 2**64), str(wide))
    assert (signed["time"], signed["fields"]) == (unsigned["time"], unsigned["fields"])

    (early,) = decode((86_400_000 - TWITTER_EPOCH) << 22 | 7 << 12 | 5)
    assert (early["time"], early["node"]) == ("1970-01-02T00:00:00.000Z", 7) and "negative" in early["notes"][0]


def test_raise_takes_no_id_that_decode_only_notes(daemon):
    for above, cause in ((f"{TWEET}.0", "digits were lost"), (f"-{TWEET}", "negative"), ("52.000", "not an ID")):
        assert cause in daemon.cli("raise", "sequence", f"--above={above}").stderr
    assert daemon.id("sequence") == 1


def test_a_rounded_id_gets_a_note():
    line = succeed(cli("decode", "1098230906194540000"))
    assert "2019-02-20T14:40:26.837Z" in line and "low fields may be lost" in line
    assert "notes" not in decode(TWEET)[0]


@pytest.mark.parametrize(
    "id, layout, time",
    [
        ("C232AB00-9414-11EC-B3C8-9F6BDECED846", "uuid1", "2022-02-22T19:22:22.000Z"),
        ("1EC9414C-232A-6B00-B3C8-9F6BDECED846", "uuid6", "2022-02-22T19:22:22.000Z"),
        ("919108f7-52d1-4320-9bac-f847db4148a8", "uuid4", None),
        (ULID, "ulid", "2016-07-30T22:36:16.385Z"),
        (ULID.lower(), "ulid", "2016-07-30T22:36:16.385Z"),
        (TYPEID, "typeid", "2023-06-30T03:34:18.518Z"),
    ],
)
def test_uuids_and_their_text_forms(id, layout, time):
    (decoded,) = decode(id)
    assert (decoded["id"].lower(), decoded["layout"], decoded["time"]) == (id.lower(), layout, time)


def test_a_ulid_is_read_in_every_way_that_128_bits_are_written():
    number, text = 0x017BC5771D099DF2B98E3CD18B94C4F9, "01FF2QE789KQSBK3HWT65S9H7S"
    in_logs = [text, f"0x{number:032X}", f"{number:032x}", str(uuid.UUID(int=number))]
    forms = [*in_logs, f"\\x{number:032x}", hex(number), str(number)]
    found = decode("--layout", "ulid", *forms) + decode("--layout", "ulid", "--find", " ".join(in_logs))
    found += decode("--layout", "ulid", "--column", "id", stdin="n,id\n" + "".join(f"1,{id}\n" for id in forms))
    assert [(each["id"], each["time"]) for each in found] == [(text, "2021-09-08T12:52:02.953Z")] * 18
    assert "try --layout ulid" in succeed(cli("decode", in_logs[1]))
    for bad, cause in [(2**128, "wider than 128 bits"), (TWEET, "not a ULID"), (in_logs[1][:-1], "not an ID")]:
        assert cause in cli("decode", "--layout", "ulid", bad).stderr


def test_thirteen_digits_are_base32_only_where_that_is_expected():
    assert "number" not in decode("0123456789012")[0]
    assert decode("--layout", "tsid", "0123456789012")[0]["number"] == str(int("0123456789012", 32))


def test_generators_with_a_text_form_or_a_field_of_the_callers(host):
    daemon = host("""
        node: 39
        generators:
          short: {type: snowflake, text: base32, layout: discord}
          customer: {type: uuid7, text: typeid, prefix: cus}
          event: {type: uuid7, text: ulid}
          sharded: {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}
          order_no: {type: serial, format: "SO{yyyy}{MM}{dd}-{n:6}", zone: Asia/Shanghai}""")
    daemon.init().start()
    for name in ("short", "customer", "event", "sharded:21"):
        before = unix_seconds(daemon.status()["clock"])
        (id,) = daemon.lines(name)
        (decoded,) = decode("--generator", name, id, env=daemon.client_environment())
        assert decoded["id"] == id and decoded["unix_ms"] / 1000 >= before - 1 and not decoded["future"]
        assert ids("--find", "--generator", name, f"id={id}.", env=daemon.client_environment()) == [id]
    assert (decoded["fields"]["@shard"], decoded["node"]) == (5, 39)

    refusal = daemon.cli("decode", "--generator", "order_no", *daemon.lines("order_no")).stderr
    assert "SO{yyyy}{MM}{dd}-{n:6}" in refusal and "Asia/Shanghai" in refusal


def test_zone_shows_local_time_and_utc_offset_points_to_it():
    assert " 2019-02-20T22:40:26.837+08:00 " in succeed(cli("decode", TWEET, "--zone", "Asia/Shanghai"))
    assert decode(TWEET, "--zone", "-03:30")[0]["time"] == "2019-02-20T11:10:26.837-03:30"
    result = cli("decode", TWEET, "--utc-offset", "+08:00")
    assert (result.returncode, result.stdout) == (64, "") and "--zone +08:00" in result.stderr


def test_hints_for_a_file_a_daily_id_and_an_epoch_that_depends_on_a_zone():
    assert "idmint decode < FILE" in cli("decode", __file__).stderr
    assert "idmint decode < FILE" in cli("decode", "--find", __file__).stderr
    daily = 100_000_000 << 32 | 7
    assert "--layout daily" in succeed(cli("decode", daily))
    assert "--layout daily" not in succeed(cli("decode", daily, "--layout", "twitter"))
    assert "--epoch 2016-11-01T00:00:00+08:00" in cli("decode", TWEET, "--layout", "shardingsphere").stderr


LOG = f"""\
{{"time":"2026-12-01T10:00:00.123456789Z","ms":1796083200123,"us":1796083200123456,"timeUnixNano":"1796083200123456789",\
"pid":4194304,"port":7390,"order":{TWEET},"user":"{TYPEID}"}}
20261201100000 20261201100000123 0.1098230906194546688 ERROR 1062: Duplicate entry '{OTHER}-5' for key 'PRIMARY'
\x1b[32m{TWEET}\x1b[0m 订单{OTHER}L trace=4bf92f3577b34da6a3ce929d0e0e4736 sha=ab{TWEET}cdef tel +8613800138000
GET /{UUID7}?id={ULID} 9223372036854775807 {TWEET}{TWEET} correlationid"""
IN_LOG = [TWEET, TYPEID, OTHER, TWEET, OTHER, UUID7, ULID]


def test_find_takes_ids_and_no_date_port_or_pid():
    assert ids("--find", stdin=LOG) == IN_LOG
    assert "found no ID" in cli("decode", "--find", stdin="port 7390").stderr


@pytest.mark.parametrize("id", ["2137772596400226304", UUID7, ULID])
def test_find_takes_an_id_that_follows_an_escape(id):
    marks = ["%2F", "%22", "%3d", "\\x22", "\\u0022", "\\n", "LIKE '%", "C:\\"]
    assert ids("--find", stdin=" ".join(mark + id for mark in marks)) == [id] * len(marks)


def test_find_gives_the_same_wherever_its_reads_end(scratch):
    dice = random.Random(1)
    log = scratch() / "log"
    log.write_text("".join(LOG.replace("\n", " ") + f" {'x' * dice.randrange(400)}{'7' * 30} " for _ in range(4000)))
    with open(log) as file:
        found = subprocess.run([*DECODE, "--find"], stdin=file, capture_output=True, text=True)
    assert [line.split()[0] for line in succeed(found).splitlines()] == IN_LOG * 4000


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags, piece", [([], b"7"), (["--find"], b"7"), (["--find"], b"a,b ")])
def test_an_endless_line_takes_constant_memory(flags, piece):
    with subprocess.Popen(
        [*DECODE, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        for _ in range(40):
            process.stdin.write(piece * (2**20 // len(piece)))
        assert memory_kib(process.pid, "VmHWM") < 16384
        assert process.communicate(f"\n{TWEET}\n".encode())[0].startswith(TWEET.encode())


def test_an_open_quote_is_refused_before_it_fills_memory():
    assert "within 1 MiB" in cli("decode", "--column", "id", stdin='n,id\n"' + "x\n" * 600_000).stderr


def test_text_from_the_input_never_steers_the_terminal():
    evil = "\x1b]0;x\x07\x9b"
    for flags, text in (
        ([], f"1\n{evil}"),
        ([], f"1\n{evil},2"),
        (["--column", evil], f"{evil}x,y"),
        (["--find"], evil),
    ):
        result = cli("decode", *flags, stdin=text)
        assert result.stderr and (result.stdout + result.stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "arguments, line",
    [(["decode", "--find", "--layout", "twitter"], TWEET), (["backfill", "--layout", "uuid7"], "2020-01-01T00:00:00Z")],
)
def test_a_terminal_shows_progress(arguments, line):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BIN / "idmint", *arguments], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal, bufsize=0
    ) as process:

        def drawn():
            process.stdin.write(f"{line}\n".encode())
            return select.select([screen], [], [], 0)[0] and b" lines" in os.read(screen, 1000)

        wait_for(drawn, "the count of lines")
    os.close(terminal)
    os.close(screen)


def test_help_completion_and_the_manual_name_every_preset():
    presets = re.search(r"name a preset \((.*?)\)", cli("decode", "--layout", "?").stderr)[1].split(", ")
    assert {known.get("preset") for known in PUBLISHED} >= set(presets) - {"js53", "daily"}
    pages = ["client-lib/cli/completion.bash", "docs/decoding.md", "docs/man/idmint.1"]
    for text in [succeed(cli("decode", "--help")), *((ROOT / page).read_text() for page in pages)]:
        assert set(presets) <= set(re.findall(r"[\w-]+", text.replace("\\-", "-")))


def test_the_manuals_commands_print_what_it_shows(host):
    daemon = host("node: 39\ngenerators: {orders: {type: snowflake}}").init().start()
    environment = daemon.client_environment(PATH=f"{BIN}:/usr/bin:/bin")
    blocks = "".join(re.findall(r"```console\n(.*?)```", (ROOT / "docs/decoding.md").read_text(), re.S))
    examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", blocks, re.M)
    assert len(examples) > 5
    for command, shown in examples:
        assert succeed(run("bash", "-c", command, env=environment, cwd=daemon.folder)) == shown
