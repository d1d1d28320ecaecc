"""`idmint store` and `pause --fleet` as an admin meets them: flags, output, and the file of highest IDs."""

import json
import socketserver
import struct
import threading

import pytest

from fleet import await_incident, await_roll_call_end, manuals_fleet, set_up
from harness import ROOT, clean_environment, cli, run, succeed, wait_for
from network import tcp_cli
from servers import Etcd, MariaDB, Postgres, stores_config
from servers.losses import TABLES, Wipe, mysql_client, postgres_client

STATUS, STORE_RECOVER = 2, 27
GENERATORS = [
    {"name": "users", "type": "sequence", "store": "db"},
    {"name": "tickets", "type": "sequence", "store": "db"},
    {"name": "invoice", "type": "serial", "store": "db", "format": "{key}-INV{yyyy}-{n:4}"},
    {"name": "orders", "type": "daily", "store": "db"},
    {"name": "local", "type": "sequence", "store": None},
]


class FakeDaemon(socketserver.UnixStreamServer):
    """A daemon that keeps each request, and gives all but a status the same reply."""

    reply = 0, b'{"message": "done"}'

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            _, op, _, length = struct.unpack("<BBHI", self.rfile.read(8))
            self.server.requests.append((op, length, json.loads(self.rfile.read(length) or "{}")))
            code, body = (0, json.dumps({"generators": GENERATORS}).encode()) if op == STATUS else self.server.reply
            self.wfile.write(struct.pack("<BBHI", 0xD1, code, 0, len(body)) + body)

    def cli(self, *arguments, **options):
        self.requests = []
        return cli(*arguments, env=clean_environment(IDMINT_SOCKET=self.server_address), **options)

    def recover(self, text):
        return self.cli("store", "recover", "db", "--incident", "x", "--highest", "-", stdin=text)

    def parts(self):
        return [body for op, _, body in self.requests if op == STORE_RECOVER and body["how"] != "explain"]

    def rows(self):
        return [tuple(row) for part in self.parts() for row in part["highest"]]


@pytest.fixture
def fake_daemon(scratch, cleanup):
    made = cleanup.enter_context(FakeDaemon(str(scratch() / "s"), FakeDaemon.Handler))
    threading.Thread(target=made.serve_forever, args=[0.01]).start()
    cleanup.callback(made.shutdown)
    return made


ROWS = [("users", "52000"), ("tickets:Smith, Jones", "77"), ("invoice:acme", "acme-INV2026-0042")]
EXPORTS = {
    "bare commas": "users,52000\ntickets:Smith, Jones,77\ninvoice:acme,acme-INV2026-0042",
    "a spreadsheet": '\ufeffHighest IDs,,\r\n,,\r\nname,id,\r\nusers,52000,\r\n"tickets:Smith, Jones",77,\r\n\r\n'
    "invoice:acme,acme-INV2026-0042,\r\n",
    "all in quotes": '"name";"id"\n"users";"52000"\n"tickets:Smith, Jones";"77"\n"invoice:acme";"acme-INV2026-0042"\n',
    "typed": " users , 52000 \n\ntickets:Smith, Jones; 77\ninvoice:acme\tacme-INV2026-0042\n",
    "three queries of mysql": "users\tcoalesce(max(id), 0)\nusers\t52000\nconcat('tickets:', tenant)\tmax(id)\n"
    "tickets:Smith, Jones\t77\nname\tid\ninvoice:acme\tacme-INV2026-0042\n",
    "a drawn box": "┌──────┬─────┐\n│ name │ max │\n├──────┼─────┤\n│ users │ 52000 │\n│ tickets:Smith, Jones │ 77 │\n"
    "│ invoice:acme │ acme-INV2026-0042 │\n└──────┴─────┘\n(3 rows)\n",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_highest_ids_are_read_as_people_save_them(fake_daemon, export):
    succeed(fake_daemon.recover(EXPORTS[export]))
    assert fake_daemon.rows() == ROWS
    assert fake_daemon.parts()[-1]["generators"] == ["invoice", "tickets", "users"]


@pytest.mark.parametrize(
    "kind, exports",
    [(Postgres, [[], ["--csv"], ["-At"], ["-AF,"]]), (MariaDB, [["-B"], ["-BN"], ["--table"]])],
    ids=["psql", "mysql"],
)
def test_highest_ids_are_read_as_databases_export_them(fake_daemon, server, kind, exports):
    database = server(kind).start()
    tenants = ["a,b", "a|b", 'say "hi"', "it's", "back\\slash", "订单", "7"]
    database.sql("CREATE TABLE tickets (tenant varchar(20), id int)" + (" CHARSET utf8mb4" if kind is MariaDB else ""))
    for tenant in tenants:
        database.sql("INSERT INTO tickets VALUES (%s, 5120)", tenant)
    query = "SELECT concat('tickets:', tenant), coalesce(max(id), 0) FROM tickets GROUP BY tenant"
    for flags in exports:
        if kind is Postgres:
            text = postgres_client("psql", database, "--no-psqlrc", *flags, "-c", query)
        else:
            text = mysql_client("mariadb", database, "--default-character-set=utf8mb4", *flags, "-e", query)
        succeed(fake_daemon.recover(text))
        assert sorted(fake_daemon.rows()) == sorted((f"tickets:{tenant}", "5120") for tenant in tenants), flags


def test_a_highest_id_may_have_its_digits_in_threes(fake_daemon):
    succeed(
        fake_daemon.recover('users,"52,000"\ntickets:a;5.120\ntickets:b;1\u00a0005\u00a0120\ntickets:c;1.005.000\n')
    )
    assert fake_daemon.rows() == [
        ("users", "52000"),
        ("tickets:a", "5120"),
        ("tickets:b", "1005120"),
        ("tickets:c", "1005000"),
    ]


def test_an_unused_generator_has_zero_or_null(fake_daemon):
    succeed(fake_daemon.recover("users\tNULL\ninvoice,0\n"))
    assert fake_daemon.rows() == [("users", "0"), ("invoice", "0")]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "line, cure",
    [
        ("user,5", 'did you mean "users"?'),
        ("local,5", "not a sequence or a serial in this store"),
        ("orders,5", "not a sequence or a serial in this store"),
        ("users,", "with 0 if none was used"),
        ("tickets:acme,many", "not an ID"),
        ("tickets:acme,5,120", "more than two cells"),
        ("tickets:acme,52.000", "in plain digits"),
        ("tickets:acme,-5", "negative"),
        ("tickets:acme,1.05E+18", "digits were lost"),
        ("tickets:acme,9223372036854775808", "from 0 to"),
        ("tickets:,5", "empty part"),
        ("tickets:\x1b[2J,5", "control characters"),
        ("invoice:acme,other-INV2026-0042", "whose format is"),
        ("tickets:acme,5 (about)", "not an ID"),
        ("invoice,42", "a line for each invoice:KEY"),
        ("NULL\t5", "not a sequence"),
        (",5", "empty part"),
    ],
)
def test_one_bad_line_is_named_and_nothing_is_sent(fake_daemon, line, cure, is_first):
    result = fake_daemon.recover(f"{line}\nusers,5\n" if is_first else f"users,5\n{line}\n")
    assert result.returncode == 64 and f"line {1 if is_first else 2}: " in result.stderr and cure in result.stderr
    assert "nothing was changed" in result.stderr and "\x1b" not in result.stderr and fake_daemon.parts() == []


@pytest.mark.parametrize("text", ["", "name,id\n", " name | max\n------+-----\n(0 rows)\n"])
def test_a_file_with_no_ids_is_refused(fake_daemon, text):
    assert fake_daemon.recover(text).returncode == 64 and fake_daemon.parts() == []


def test_a_long_file_goes_in_parts_and_only_the_last_ends_the_roll_call(fake_daemon, scratch):
    rows = [(f'tickets:"{i}"', str(i)) for i in range(100_000)] + [("users", "1")]
    file = scratch() / "highest.csv"
    file.write_text("".join(f"{name},{id}\n" for name, id in rows))
    command = "store", "recover", "db", "--incident", "x", "--highest"
    assert succeed(fake_daemon.cli(*command, file)) == "done\n"
    *parts, last = fake_daemon.parts()
    assert sorted(fake_daemon.rows()) == sorted(rows) and max(length for _, length, _ in fake_daemon.requests) <= 4096
    assert {part["how"] for part in parts} == {"highest_part"}
    assert (last["how"], last["generators"]) == ("highest_last", ["tickets", "users"])
    assert "cannot open" in fake_daemon.cli(*command, f"{file}.absent").stderr


@pytest.mark.parametrize(
    "arguments, cure",
    [
        ("store", "recover"),
        ("store inti db", 'did you mean "init"?'),
        ("store init", "`idmint store init --help`"),
        ("store recover db --no-loss", "give --incident CODE"),
        ("store recover db --incident x", "with one of"),
        ("store recover db --incident x --no-loss --skip 5", "with one of"),
        ("store recover db --incident x --skip 0", '--skip: "0"'),
        ("store recover db --incident x --skip 1e6", "not a whole number"),
    ],
)
def test_a_wrong_command_line_gets_its_cure_and_sends_nothing(fake_daemon, arguments, cure):
    result = fake_daemon.cli(*arguments.split())
    assert result.returncode == 64 and cure in result.stdout + result.stderr and fake_daemon.requests == []


@pytest.mark.parametrize("command", ["init", "hosts", "recover"])
def test_each_store_command_has_help_and_a_place_in_the_man_page(command):
    assert f"idmint store {command}" in succeed(cli("store", command, "--help")).split("Example:")[1]
    assert f"\\fBstore {command}" in (ROOT / "docs/man/idmint.1").read_text()


@pytest.mark.parametrize(
    "arguments, op",
    [("pause --fleet", 24), ("resume --fleet users", 25), ("store init db", 26), ("raise users --above 1 -y", 17)],
)
def test_a_command_for_the_fleet_waits_a_minute_unless_told_otherwise(fake_daemon, arguments, op):
    for flags, least, most in (([], 30_000, 60_000), (["--timeout", "20s"], 1, 20_000)):
        succeed(fake_daemon.cli(*arguments.split(), *flags))
        ((sent, _, body),) = fake_daemon.requests
        assert sent == op and least <= body["timeout_ms"] <= most


def test_the_daemons_lines_are_kept_and_cannot_steer_the_terminal(fake_daemon):
    text, shown = "run this:\nCREATE \x1b[2J\r;", "run this:\nCREATE \\x1b[2J\\x0d;\n"
    fake_daemon.reply = 0, json.dumps({"message": text}).encode()
    assert succeed(fake_daemon.cli("store", "recover", "db")) == shown
    fake_daemon.reply = 7, text.encode()
    result = fake_daemon.cli("store", "init", "db")
    assert (result.returncode, result.stderr) == (1, f"idmint: {shown}")
    assert fake_daemon.cli("next", "--timeout", "100ms").stderr.count("\n") == 1


def config(store):
    return (
        stores_config(shared=store.settings())
        + """node: {store: shared}
generators:
  snowflake: {type: snowflake}
  users: {type: sequence, store: shared, start_after: 0}
  tickets: {type: sequence, store: shared, start_after: 0, create_keys: true, key_format: "{name}", max_keys: 200000}
"""
    )


def test_the_manuals_one_config_and_one_command_set_a_fleet_up(host, postgres):
    postgres.sql(f"DROP TABLE {', '.join(TABLES)}; GRANT CREATE ON SCHEMA public TO ids")
    text, command = manuals_fleet(postgres)
    first, second = (host(text).init().start() for _ in range(2))
    for _ in range(2):
        succeed(first.cli(*command.split()[1:]))
    assert first.id("users") != second.id("users")
    assert first.id() != second.id()
    assert "failed over" not in first.log() + second.log()


def test_init_prints_sql_that_can_be_run_if_it_may_not_make_the_tables(host, postgres):
    postgres.sql(f"DROP TABLE {', '.join(TABLES)}")
    daemon = host(config(postgres)).init().start()
    result = daemon.cli("store", "init", "shared")
    assert result.returncode == 1 and "\\x0a" not in result.stderr
    postgres.sql(result.stderr[result.stderr.index("CREATE TABLE") : result.stderr.rindex(";") + 1])
    postgres.sql(f"GRANT ALL ON {', '.join(TABLES)} TO ids")
    assert set_up(daemon).id("users") == 1


def test_a_wrong_store_is_named(host, server):
    daemon = host(config(server(Etcd).start())).init().start()
    for command in ("init", "hosts", "recover"):
        result = daemon.cli("store", command, "share")
        assert result.returncode == 1 and '"share"' in result.stderr and "shared" in result.stderr


def test_hosts_and_status_show_a_missing_host_but_not_to_the_network(host, listening, postgres):
    daemon = set_up(listening(config(postgres), password=None))
    other = host(config(postgres)).init().start()
    other.id("users"), other.id(), daemon.id()
    hosts = json.loads(succeed(daemon.cli("store", "hosts", "shared", "--json")))
    assert {(each["this_host"], each["node"], each["signed"]) for each in hosts} == {
        (True, daemon.status()["node"], None),
        (False, other.status()["node"], None),
    }
    heading, *rows = succeed(daemon.cli("store", "hosts", "shared")).splitlines()
    assert heading.split() == ["HOST", "VERSION", "NODE", "HEARD", "SIGNED"]
    assert sorted(row.endswith("this host") for row in rows) == [False, True]

    other.kill()
    # A host that saw the restore half done would rightly count two roll calls.
    dump = postgres_client("pg_dump", postgres, "--clean")
    postgres_client("psql", postgres, "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", stdin=dump)
    incident = await_incident(daemon)
    (fleet,) = (store["fleet"] for store in daemon.status()["stores"])
    (name,) = fleet["missing"]
    assert (fleet["hosts"], fleet["roll_call"], fleet["needs_admin"], fleet["roll_calls"]) == (2, True, True, 1)
    text = daemon.cli("status").stdout
    assert "2 hosts, 1 missing, needs an admin" in text and f"incident {incident}" in text
    signed = [row.split()[-1] for row in succeed(daemon.cli("store", "hosts", "shared")).splitlines()]
    assert "no" in signed
    explanation = succeed(daemon.cli("store", "recover", "shared"))
    assert incident in explanation and name in explanation and explanation.count("\n") > 3

    hidden = daemon.http.request("GET", "/v1/status").json
    assert hidden["stores"][0]["fleet"] == fleet | {"missing": ["(hidden)"]} and incident not in json.dumps(hidden)
    seen = json.loads(succeed(tcp_cli(daemon, "store", "hosts", "shared", "--json", password_file=False)))
    assert [each["host"] for each in seen] == ["(hidden)"] * 2
    metrics = daemon.http.request("GET", "/metrics").text
    for metric, value in {"hosts": 2, "missing_hosts": 1, "roll_call": 1, "needs_admin": 1}.items():
        assert f'idmint_fleet_{metric}{{store="shared"}} {value}\n' in metrics
    succeed(run("promtool", "check", "metrics", stdin=metrics))

    assert daemon.cli("store", "recover", "shared", "--incident", "stale", "--no-loss").returncode == 1
    succeed(daemon.cli("store", "recover", "shared", "--incident", incident, "--skip", 1000))
    await_roll_call_end(daemon)
    assert "--skip 1000 by " in daemon.log()
    wait_for(lambda: len(json.loads(succeed(daemon.cli("store", "hosts", "shared", "--json")))) == 1, "one host")


@pytest.mark.long
@pytest.mark.unsanitized
def test_one_command_recovers_a_hundred_thousand_tenants(host, postgres):
    daemon = set_up(host(config(postgres)).init().start())
    daemon.id("users")
    Wipe(postgres).happen()
    lines = "users,52000\n" + "".join(f"tickets:t{i},{i + 1000}\n" for i in range(100_000)) + "tickets:t7,9\n"
    command = "store", "recover", "shared", "--incident", await_incident(daemon), "--highest", "-"
    succeed(daemon.cli(*command, stdin=lines, timeout=600))
    assert daemon.id("tickets:t7") > 1007 and daemon.id("tickets:t99999") > 100_999 and daemon.id("tickets:new") == 1
    assert daemon.log().count("--highest") < 20


def test_completion_knows_the_store_commands(host, scratch):
    daemon = host(f"stores: {{db: {{type: redis, socket: {scratch()}/absent}}}}").init().start()

    def complete(line):
        script = (
            'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _idmint "$1" "${@: -1}" "${@: -2:1}"; '
            'echo "${COMPREPLY[@]}"'
        )
        words = ROOT / "client-lib/cli/completion.bash", daemon.version.bin / "idmint", *line.split(" ")
        return succeed(run("bash", "-c", script, "bash", *words, env=daemon.client_environment())).split()

    assert complete("sto") == ["store"]
    assert complete("store ") == ["init", "hosts", "recover"]
    assert complete("store init ") == ["db"]
    assert complete("store recover db --n") == ["--no-loss"]
    assert complete("pause --f") == ["--fleet"]
