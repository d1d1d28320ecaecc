"""The idmint command, as people and scripts use it."""

import json
import os
import pty
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import BIN, ROOT, cli, increasing, succeed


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


@pytest.mark.parametrize("count", [1, 16_384, 16_385, 40_000])
def test_next_spends_just_the_ids_that_it_prints(host, count):
    generators = 'generators: {g: {type: sequence, prefetch: 1h}, no: {type: serial, format: "№{key}/{n:3}"}}'
    daemon = host(generators).init().start()
    assert daemon.ids("g", count) + daemon.ids("g") == list(range(1, count + 2))
    key = "k" * 125
    assert daemon.lines(f"no:{key}", count) + daemon.lines(f"no:{key}") == [
        f"№{key}/{n:03}" for n in range(1, count + 2)
    ]


def test_next_writes_each_serial_with_its_own_day(host):
    config = 'generators: {no: {type: serial, format: "{yyyy}{MM}{dd}-{n}", zone: UTC}}'
    daemon = host(config, fake_clock=True, env={"TZ": "UTC"})
    daemon.freeze_clock("2031-03-04 23:59:59")
    daemon.init().start()
    command = [BIN / "idmint", "next", "no", "-n", "50000"]
    with subprocess.Popen(command, env=daemon.client_environment(), stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()  # The rest wait, since the pipe is full.
        daemon.freeze_clock("2031-03-05 00:00:01")
        texts = (first + process.stdout.read()).split()
    before = texts.index("20310305-1")
    assert 0 < before and texts == [
        *(f"20310304-{n + 1}" for n in range(before)),
        *(f"20310305-{n + 1}" for n in range(50_000 - before)),
    ]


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


def test_raise_moves_up_and_never_lowers(daemon):
    for above in (5000, 10):
        succeed(daemon.cli("raise", "sequence:invoices", "--above", above))
    assert daemon.kill().start().id("sequence:invoices") == 5001
    assert "digits were lost" in daemon.cli("raise", "sequence", "--above", "1.05E+18").stderr


@pytest.mark.parametrize(
    "command", ["next", "status", "decode", "encode", "range", "backfill", "raise", "accept-clock", "nodes", "verify"]
)
def test_every_command_has_help_with_an_example(command):
    text = succeed(cli(command, "--help"))
    assert f"idmint {command}" in text.split("Example:")[1]
    assert ("--socket" in text) == (command != "verify")


def test_the_man_page_describes_every_command():
    commands = re.findall(r"^  ([a-z][a-z-]+) {2,}", succeed(cli("--help")), re.M)
    entries = re.findall(
        r"^\.TP\n(?:\.B |\\fB)([a-z-]+)", (ROOT / "docs/man/idmint.1").read_text().replace("\\-", "-"), re.M
    )
    assert len(commands) > 10 and set(commands) <= set(entries)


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
if [ "$7" != --init ]; then rm -f "$4"/state.*; {BIN}/idmintd "$@" --init >/dev/null 2>&1; fi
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
    daemon.pause()
    command = "raise", "sequence", "--above", "9", "--timeout", "100ms"
    in_preview, result = daemon.cli(*command), daemon.cli(*command, "--yes")
    daemon.resume()
    assert result.returncode == 1 and "may still take effect" in result.stderr
    assert in_preview.returncode == 1 and "Nothing was raised" in in_preview.stderr
