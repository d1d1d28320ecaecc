"""The idmint command, as people and scripts use it."""

import json
import os
import pty
import re
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import BIN, cli, increasing, succeed, unix_seconds

PUBLISHED = json.loads((Path(__file__).parent / "published_ids.json").read_text())
DISCORD = "175928847299117063"
UUID7 = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"


def decode(*arguments, **options):
    return [json.loads(line) for line in succeed(cli("decode", "--json", *arguments, **options)).splitlines()]


@pytest.mark.parametrize("known", PUBLISHED, ids=lambda known: known["id"])
def test_published_ids_decode_to_their_values(known):
    ways = [[]]
    if "layout" in known:
        ways = [["--layout", known["layout"], "--epoch", known["epoch_ms"], "--tick", f"{known['tick_ms']}ms"]]
    if known.get("preset"):
        ways.append(["--layout", known["preset"]])
    for flags in ways:
        (decoded,) = decode(known["id"], *flags)
        assert decoded["id"] == known["id"].lower()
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
        ("9" * 100_000, "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_decode_names_the_line_of_a_bad_id_and_goes_on(bad, cause):
    result = cli("decode", stdin=f"{DISCORD}\r\n\r\n{bad}\n{DISCORD}\n")
    assert result.returncode == 1 and result.stdout.count(DISCORD) == 2
    assert result.stderr.startswith("idmint: line 3: ") and cause in result.stderr


def test_decode_names_utf16():
    assert b"UTF-16" in cli("decode", stdin=f"{DISCORD}\r\n".encode("utf-16")).stderr


def test_decode_answers_each_line_as_it_comes():
    with subprocess.Popen(
        [BIN / "idmint", "decode"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        for id in (DISCORD, UUID7):
            print(id, file=process.stdin, flush=True)
            assert process.stdout.readline().startswith(id)


@pytest.mark.parametrize("name", ["snowflake", "daily", "uuid7"])
def test_a_range_holds_the_ids_of_its_span_and_no_others(daemon, name):
    (id,) = daemon.lines(name)
    made = json.loads(succeed(daemon.cli("decode", id, "--json", "--generator", name)))["unix_ms"]
    value = str if name == "uuid7" else int

    def within(start, end):
        low, high = succeed(daemon.cli("range", "--from", start, "--to", end, "--generator", name)).split()
        return value(low) <= value(id) < value(high)

    assert within(made, made + 1)
    assert not within(made - 5000, made) and not within(made + 1000, made + 5000)


def test_range_gives_exact_bounds_as_strings():
    bounds = json.loads(
        succeed(
            cli(
                "range",
                "--from",
                "2015-01-01T00:00:01Z",
                "--to",
                "2015-01-01T08:00:02+08:00",
                "--layout",
                "discord",
                "--json",
            )
        )
    )
    assert (bounds["from"], bounds["to"]) == (str(1000 << 22), str(2000 << 22))
    low, high = succeed(
        cli("range", "--from", "2200-01-01T00:00:00Z", "--to", "2600-01-01T00:00:00Z", "--layout", "uuid7")
    ).split()
    assert low < high
    assert "swap" in cli("range", "--from", "1700000000001", "--to", "1700000000000").stderr


def test_no_number_in_json_is_too_large_for_javascript(daemon):
    id = daemon.id()
    for arguments in (["status"], ["decode", id], ["decode", 2**63 - 1, "--layout", "time:2,sequence:61"]):
        numbers = []
        json.loads(succeed(daemon.cli(*arguments, "--json")), parse_int=lambda digits: numbers.append(int(digits)))
        assert numbers and max(numbers) < 2**53


def test_next_prints_the_last_ids_before_it_says_exhausted(host):
    daemon = host("generators: {g: {type: sequence, start_after: 2147483645, max: 2147483647}}").init().start()
    result = daemon.cli("next", "g", "-n", 3)
    assert (result.returncode, result.stdout.split()) == (1, ["2147483646", "2147483647"])
    assert "exhausted" in result.stderr


def test_next_makes_uuid4_without_a_daemon(host):
    named = host("generators: {tokens: {type: uuid4}}").init().start().lines("tokens", 20_000)
    uuids = [uuid.UUID(line) for line in host().lines("uuid4", 1000) + named]
    assert len(set(uuids)) == 21_000 and {each.version for each in uuids} == {4}


def test_a_count_is_decimal(daemon):
    assert len(daemon.lines(count="010")) == 10
    assert "not a whole number" in daemon.cli("next", "-n", "1e3").stderr


@pytest.mark.unsanitized
def test_next_streams_in_constant_memory_and_ends_quietly_on_a_closed_pipe(daemon):
    with subprocess.Popen(
        [BIN / "idmint", "next", "sequence", "-n", "100000000"],
        env=daemon.client_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        for _ in range(200):
            assert process.stdout.read(1 << 20)
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 16384
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_next_draws_a_progress_bar_only_on_a_terminal(daemon):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BIN / "idmint", "next", "-n", "3000000"],
        env=daemon.client_environment(),
        stdout=subprocess.DEVNULL,
        stderr=terminal,
    ):
        os.close(terminal)
        assert b"% " in os.read(screen, 1000)
    os.close(screen)
    result = daemon.cli("next", "-n", 2_000_000)
    assert result.stderr == "" and increasing([int(line) for line in result.stdout.split()])


def test_next_fails_when_its_output_cannot_be_written(daemon):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [BIN / "idmint", "next"], env=daemon.client_environment(), stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1 and b"No space left" in result.stderr


def test_status_reads_at_a_glance(host):
    daemon = host("").init()
    assert daemon.cli("status").returncode == 2
    degraded = daemon.start().cli("status")
    assert (
        degraded.returncode == 1 and degraded.stdout.startswith("degraded") and "cure: set `node:`" in degraded.stdout
    )
    assert daemon.status()["node"] is None
    assert daemon.cli("status", "--timeout", "5").returncode == 64

    daemon.stop().start("--node", 7).ids(count=1234)
    text = succeed(daemon.cli("status"))
    assert text.startswith("ok") and "\x1b" not in text
    for part in ("7, from --node", "ahead of the clock", "ago, took", "connected", "1,234", "2080-07-10", "this host"):
        assert part in text


def test_raise_lifts_and_never_lowers(daemon):
    for above in (5000, 10):
        succeed(daemon.cli("raise", "sequence:invoices", "--above", above))
    assert daemon.kill().start().id("sequence:invoices") == 5001
    assert "digits were lost" in daemon.cli("raise", "sequence", "--above", "1.05E+18").stderr


@pytest.mark.parametrize("command", ["next", "status", "decode", "range", "raise", "accept-clock", "nodes", "verify"])
def test_every_command_has_help_with_an_example(command):
    text = succeed(cli(command, "--help"))
    assert f"idmint {command}" in text.split("Example:")[1]
    assert ("--socket" in text) == (command != "verify")


def verify_figures(result):
    return {
        name: int(number.replace(",", ""))
        for name, number in re.findall(r"^(\w[\w ]*?)  +([\d,]+)", result.stdout, re.M)
    }


def test_verify_hammers_and_kills_a_daemon_of_its_own_and_cleans_up(scratch):
    folder = scratch()
    result = cli("verify", folder, "--for", "2s")
    figures = verify_figures(result)
    assert result.returncode == 0 and "passed" in result.stdout, result
    assert figures["duplicates"] == 0 and min(figures["IDs checked"], figures["kills"], figures["sync time"]) > 0
    assert list(folder.iterdir()) == []
    assert "name one that you may write to" in cli("verify", folder / "missing").stderr


def test_verify_fails_on_a_disk_that_forgets(scratch):
    forgetful = scratch() / "idmintd"
    forgetful.write_text(f"""#!/bin/sh
if [ "$9" != --init ]; then rm -f "$6"/state.*; {BIN}/idmintd "$@" --init >/dev/null 2>&1; fi
exec {BIN}/idmintd "$@"
""")
    forgetful.chmod(0o755)
    result = cli("verify", scratch(), "--for", "2s", "--daemon", forgetful)
    assert result.returncode == 1 and verify_figures(result)["duplicates"] > 0


@pytest.mark.parametrize(
    "arguments, cure",
    [
        ("nxt", 'did you mean "next"?'),
        ("--socket s status", "put options after it"),
        ("raise a", "`idmint raise --help`"),
        ("next -n 0", '--count: "0"'),
        ("range --from x --to y", '--from: "x"'),
    ],
)
def test_a_wrong_command_line_gets_its_cure(arguments, cure):
    result = cli(*arguments.split())
    assert result.returncode == 64 and result.stderr.startswith("idmint: ") and cure in result.stderr


def test_a_raise_that_timed_out_says_that_it_may_still_happen(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    result = daemon.cli("raise", "sequence", "--above", "9", "--timeout", "100ms")
    daemon.process.send_signal(signal.SIGCONT)
    assert result.returncode == 1 and "may still take effect" in result.stderr
