"""Whatever the release offers is still offered. Each test asks both versions, and allows this one to offer more."""

import json
import re

import pytest

import wire
from configurations import LOCAL_NAMES, STORED_NAMES, create_stored_sequences, full_config
from fleet import await_ids
from harness import CURRENT, RELEASED, run, succeed, wait_for
from servers import Etcd, Redis


def assert_nothing_gone(look, *examples):
    """`look` gives a set of facts about a version. The examples prove that it finds what it is meant to find."""
    released = look(RELEASED)
    assert examples and [example for example in examples if example not in released] == []
    gone = released - look(CURRENT)
    assert not gone, "gone or changed since the release:\n" + "\n".join(sorted(gone))


def test_exported_symbols_and_their_versions():
    def symbols(version):
        library = version.lib / "libidmint.so"
        lines = succeed(run("nm", "--dynamic", "--defined-only", "--with-symbol-versions", library)).splitlines()
        soname = re.search(r"SONAME +(\S+)", succeed(run("objdump", "--private-headers", library)))[1]
        # A symbol may stop being the default (@@) one, since programs that were linked to it still find it.
        return {soname} | {line.split(" ", 1)[1].replace("@@", "@") for line in lines}

    assert_nothing_gone(symbols, "libidmint.so.1", "T idmint_next@IDMINT_1")


def test_enum_values_and_the_layout_of_the_options(scratch):
    def constants(version):
        header = succeed(run("gcc", "-E", "-P", version.include / "idmint/idmint.h"))
        members = re.findall(r"(\w+);", re.search(r"struct idmint_options \{(.*?)\}", header, re.DOTALL)[1])
        expressions = sorted(set(re.findall(r"\bIDMINT_[A-Z0-9_]+", header)))
        expressions += [f"offsetof(idmint_options, {member})" for member in members]
        expressions += [f"sizeof ((idmint_options*)0)->{member}" for member in members]
        prints = "".join(f'printf("%s = %ld\\n", "{text}", (long)({text}));' for text in expressions)
        source = f"#include <stdio.h>\n#include <idmint/idmint.h>\nint main(void) {{ {prints} }}"
        program = scratch() / "constants"
        succeed(run("gcc", f"-I{version.include}", "-x", "c", "-", "-o", program, stdin=source))
        return set(succeed(run(program)).splitlines())

    assert_nothing_gone(constants, "IDMINT_ERR_NO_DAEMON = 64", "offsetof(idmint_options, size) = 0")


def flags_in(help_text, command):
    """Each spelling of each flag, with a note if it takes a value."""
    found = set()
    for spellings, value in re.findall(r"^ +(-[\w-]+(?:, *-[\w-]+)*)( [A-Z]+\b)?", help_text, re.MULTILINE):
        found |= {f"{command} {flag.strip()}{' VALUE' if value else ''}" for flag in spellings.split(",")}
    return found


def test_commands_and_flags():
    def command_line(version):
        overview = succeed(run(version.bin / "idmint", "--help"))
        found = flags_in(overview, "idmint") | flags_in(succeed(run(version.bin / "idmintd", "--help")), "idmintd")
        for command in re.findall(r"^  ([a-z][\w-]*)  ", overview, re.MULTILINE):
            found |= flags_in(succeed(run(version.bin / "idmint", command, "--help")), f"idmint {command}")
        return found

    assert_nothing_gone(command_line, "idmint next -n VALUE", "idmint accept-clock --help", "idmintd --rewind")


def json_fields(value, path):
    """The path of every field, and its type unless it is null. Items of a list that have a name go by that name."""
    found = {path} if value is None else {path, f"{path}: {type(value).__name__}"}
    if isinstance(value, dict):
        for key, member in value.items():
            found |= json_fields(member, f"{path}.{key}")
    if isinstance(value, list):
        for item in value:
            found |= json_fields(item, f"{path}[{item.get('name', '') if isinstance(item, dict) else ''}]")
    return found


@pytest.fixture
def busy_host(host, server, cleanup):
    """Makes a daemon with something in every part of its status: a claim, stores, a client, a problem, a warning."""

    def make(version):
        store = server(Etcd).start()
        create_stored_sequences(store)
        config = full_config(store, "{store: shared}", down=server(Redis).settings())
        config += "  spent: {type: sequence, max: 1}\n  low: {type: sequence, max: 10}"
        daemon = host(config, version=version).init().start()
        await_ids(daemon)
        for name in [*LOCAL_NAMES, *STORED_NAMES, "spent"]:
            daemon.lines(name)
        daemon.ids("low", 9)
        wire.take(cleanup.enter_context(daemon.connect()))  # Only a client that is still connected is listed.
        wait_for(lambda: daemon.status()["stores"][1]["error"], "the second store to be down")
        return daemon

    return make


def test_json_fields_and_their_types(busy_host):
    def fields(version):
        daemon = busy_host(version)
        status = daemon.status()
        assert "exhausted" in daemon.problems() and "running_out" in [found["code"] for found in status["warnings"]]
        span = ["--from", "2026-01-01T00:00:00Z", "--to", "2026-02-01T00:00:00Z"]
        commands = {"nodes": ["nodes"], "range": ["range", *span], "decode uuid4": ["decode", *daemon.lines("uuid4")]}
        for name in ("snowflake", "events", "tickets", "uuid7"):
            commands[f"decode {name}"] = ["decode", "--generator", name, *daemon.lines(name)]
            commands[f"range {name}"] = ["range", "--generator", name, *span]
        found = json_fields(status, "status")
        for label, command in commands.items():
            found |= json_fields(json.loads(succeed(daemon.cli(*command, "--json"))), label)
        return found

    assert_nothing_gone(
        fields,
        "status.problems[].cure: str",
        "status.warnings[].code: str",
        "status.stores[down].error: str",
        "status.generators[users].reserve_lasts_ms: int",
        "status.clients.busiest[].pid: int",
        "status.events[].message: str",
        "nodes[].held: bool",
        "decode snowflake.host: str",
        "range.from: str",
    )


def test_metrics_with_their_types_and_labels(busy_host):
    def metrics(version):
        text = busy_host(version).cli("status", "--prometheus").stdout
        found = set(re.findall(r"^# TYPE (.*)", text, re.MULTILINE))
        for name, labels in re.findall(r"^(\w+)\{(.*)\} ", text, re.MULTILINE):
            # The version changes, and a busy machine can add a passing warning with a code of its own.
            labels = re.sub(r'\b(version|code)="[^"]*"', r"\1", labels)
            found |= {f"{name} {label}" for label in labels.split(",")}
        return found

    assert_nothing_gone(
        metrics,
        "idmint_issued_total counter",
        "idmint_problems code",
        "idmint_warnings code",
        'idmint_store_up store="shared"',
        'idmint_reserve_seconds generator="users"',
        "idmint_node_claim_end_timestamp_seconds gauge",
    )


def check(daemon, config):
    """Gives what `idmintd --check` has against a config. It connects to no store."""
    daemon.configure(json.dumps(config))
    return daemon.idmintd("--check").stderr


def in_generator(settings):
    return {"generators": {"g": settings}}


def in_store(settings):
    return {"stores": {"s": settings}}


def listed_after(words, message):
    return re.search(f"{words}: (.*)", message)[1].split(", ")


def test_config_keys_and_the_words_that_they_take(host):
    released, current = host(version=RELEASED), host()
    etcd = {"type": "etcd", "endpoints": ["https://127.0.0.1:1"]}

    # Each of these puts settings into one section of an otherwise empty config.
    sections = {
        "top level": lambda settings: settings,
        "clock": lambda settings: {"clock": settings},
        "node fields": lambda settings: {"node": settings},
        "node pool": lambda settings: {"node": {"store": "s"} | settings} | in_store(etcd),
        "tls": lambda settings: in_store(etcd | {"tls": settings}),
    }
    choices = {"clock.on_rollback": lambda word: {"clock": {"on_rollback": word}}}
    for label, place in (("generator", in_generator), ("store", in_store)):
        choices[f"{label}.type"] = lambda word, place=place: place({"type": word})
        for kind in listed_after("Choose from", check(released, place({"type": "?"}))):
            sections[f"{kind} {label}"] = lambda settings, place=place, kind=kind: place({"type": kind} | settings)

    def knows_key(daemon, section, key):
        # No setting takes this value, so the daemon complains either of the key or of the value.
        return "unknown key" not in check(daemon, section({key: [[]]}))

    def settings(version):
        daemon = released if version is RELEASED else current
        found = set()
        for label, section in sections.items():
            assert not knows_key(daemon, section, "no_such_key"), label
            keys = listed_after("Known here", check(released, section({"no_such_key": 1})))
            found |= {f"{label}: {key}" for key in keys if knows_key(daemon, section, key)}
        for label, choice in choices.items():
            assert "is not known" in check(daemon, choice("?")), label
            words = listed_after("Choose from", check(released, choice("?")))
            found |= {f"{label}: {word}" for word in words if "is not known" not in check(daemon, choice(word))}
        return found

    assert_nothing_gone(
        settings,
        "top level: socket_mode",
        "node pool: window",
        "daily generator: utc_offset",
        "mysql store: nodes_table",
        "tls: ca_file",
        "clock.on_rollback: refuse",
    )


def test_layout_presets():
    help_text = succeed(run(RELEASED.bin / "idmint", "decode", "--help"))
    presets = re.search(r"twitter.*(?=, or name:bits)", help_text)[0].replace(" (default)", "").split(", ")

    def layouts(version):
        found = set()
        for preset in presets:
            span = ["--from", "2026-01-01T00:00:00Z", "--to", "2026-02-01T00:00:00Z"]
            bounds = run(version.bin / "idmint", "range", "--layout", preset, *span).stdout.split()
            found |= {f"{preset} exists", f"{preset} spans {bounds}"} if bounds else set()
            decoded = run(version.bin / "idmint", "decode", "--layout", preset, "--json", 0x1F3A5C7E9B2D4F).stdout
            fields = json.loads(decoded)["fields"] if decoded else {}
            found |= {f"{preset} has {name}={value}" for name, value in fields.items()}
        return found

    assert_nothing_gone(layouts, "sonyflake exists", "js53 has sequence=79")
