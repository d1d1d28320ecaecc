"""`idmintd --dev` and `idmint run`."""

import json
import signal
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

import wire
from harness import BIN, cli, run, succeed
from manual import doc_blocks
from network import in_own_network, with_programs

PRODUCTION = """
socket: /run/idmint/idmint.sock
state_dir: /var/lib/idmint
listen: {tcp: 0.0.0.0:7000, password_credential: idmint}
node: {store: db}
stores: {db: {type: postgres, socket: /nowhere, user: ids, database: ids, password_file: /nowhere}}
generators:
  flakes: {type: snowflake, layout: js53}
  users: {type: sequence, store: db, start_after: 50, create_keys: true, segment: 1}
  orders: {type: daily, store: db, epoch: 2022-01-01T00:00:00Z}
"""


def idmint_run(*arguments, **variables):
    return cli("run", *arguments, env=with_programs(**variables))


def test_the_manuals_commands_need_no_setup(scratch):
    script = "".join(doc_blocks("quickstart.md", "Start a daemon", "sh")).removeprefix("./dev build\n")
    snowflake, counted, reply = succeed(in_own_network(script, folder := scratch())).split()
    assert int(snowflake) > 2**60 and counted == "1" and uuid.UUID(json.loads(reply)["ids"][0]).version == 7
    assert list(folder.iterdir()) == []
    script, _ = doc_blocks("quickstart.md", "Tests and CI", "sh")
    assert succeed(run("sh", "-ec", script, env=with_programs())).split() == ["1", "2", "3"]


def test_a_production_config_is_served_without_its_stores_or_its_places(scratch):
    (folder := scratch()).joinpath("config").write_text(PRODUCTION)
    script = """
        export IDMINT_SOCKET=tcp://127.0.0.1:7390
        idmintd --dev --config config & idmint ready --timeout 30s
        idmint next users:acme; idmint next flakes; idmint next orders
        redis-cli -p 7390 AUTH anything; idmint status --json
    """
    user, flake, order, login, status = succeed(in_own_network(script, folder)).splitlines()
    status = json.loads(status)
    assert user == "51" and int(flake) < 2**53 and int(order) % 2**32 == 1 and login == "OK"
    assert [each["address"] for each in status["listeners"]] == ["tcp://127.0.0.1:7390", "http://127.0.0.1:7391"]
    assert [each["code"] for each in status["warnings"]] == ["development"]
    assert (status["state"], status["stores"], status["state_dir"]) == ("ok", [], None)


def test_when_told_to_it_serves_other_hosts_but_no_web_page(scratch):
    script = """
        idmintd --dev --tcp 0.0.0.0:7390 --http 0.0.0.0:80 & idmint ready --socket tcp://10.9.8.7:7390 --timeout 30s
        curl -s -o /dev/null -w '%{http_code} ' -X POST -H 'Host: rebound.example' http://10.9.8.7/v1/ids/sequence
        idmint next sequence --socket tcp://10.9.8.7:7390
    """
    assert succeed(in_own_network(script, scratch())).split() == ["403", "1"]


def test_a_state_folder_is_made_and_keeps_the_counters_and_the_node(scratch):
    state = scratch() / "new" / "state"
    runs = [
        succeed(idmint_run("--state-dir", state, "--", "sh", "-c", "idmint next sequence; idmint next")) for _ in "ab"
    ]
    (one, flake), (two, later_flake) = (map(int, output.split()) for output in runs)
    assert (one, two) == (1, 2) and flake >> 12 & 1023 == later_flake >> 12 & 1023


def test_real_state_and_development_state_never_mix(daemon, host):
    before = (daemon.stop().state / "state.a").read_bytes()
    refused = daemon.idmintd("--dev", "--tcp", "off", "--http", "off")
    assert refused.returncode == 78 and "a real daemon's" in refused.stderr
    assert (daemon.state / "state.a").read_bytes() == before

    other = host().start("--dev", "--tcp", "off", "--http", "off").stop()
    for flags in ([], ["--check"], ["--init"]):
        refused = other.idmintd(*flags)
        assert refused.returncode == 78 and "made by --dev" in refused.stderr


def on_own_host(script, folder):
    """Runs a script where the ports, /run, /etc and /var/lib are the test's own, and start empty."""
    (folder / "script").write_text(
        f"""
        trap 'jobs -pr | xargs -r kill' EXIT
        for each in /run /etc /var/lib; do mount -t tmpfs none $each; done
        run_real_daemon() {{ idmintd --init "$@" >&2; idmintd "$@" & idmint ping --timeout 30s; kill $!; wait $!; }}
        refused() {{ timeout 30 idmintd --dev "$@" 2>&1 || echo "exit $?"; }}
        {script}"""
    )
    return succeed(in_own_network("unshare --mount bash -e script", folder))


def test_the_default_socket_is_refused_under_any_name(scratch):
    script = """
        refused --socket /run/idmint/idmint.sock
        ln -s /run link; IDMINT_SOCKET=link/idmint/idmint.sock refused
        test ! -e /run/idmint
    """
    lines = on_own_host(script, scratch()).splitlines()
    assert lines[1::2] == ["exit 78"] * 2 and len(lines) == 4
    assert all("a real daemon's socket" in line for line in lines[::2])


@pytest.mark.parametrize(
    "real, development, reason",
    [
        ("", "", "port 7390"),
        ("", "--tcp off --http 0.0.0.0:7001", "port 7001"),
        ("--config real.yaml", "--config real.yaml", "port 7390"),
        ("--config real.yaml --socket s", "--config real.yaml", "port 7390"),
        ("--config real.yaml --state-dir state", "--config real.yaml", "port 7390"),
    ],
)
def test_the_ports_of_a_stopped_real_daemon_are_refused(scratch, real, development, reason):
    (folder := scratch()).joinpath("real.yaml").write_text("listen: {tcp: 127.0.0.1:7390, http: 127.0.0.1:7001}")
    script = f"""
        {"" if real else "mkdir /etc/idmint; cp real.yaml /etc/idmint/idmint.yaml"}
        {"export IDMINT_SOCKET=s" if "--socket" in real else ""}
        run_real_daemon {real}; unset IDMINT_SOCKET
        refused {development}
    """
    message, status = on_own_host(script, folder).splitlines()
    assert reason in message and "real daemon" in message and status == "exit 78"


def test_the_port_of_an_enabled_socket_unit_is_refused(scratch):
    script = """
        mkdir -p /etc/systemd/system/idmint.socket.wants; ln -s ../idmint-tcp.socket $_/idmint-tcp.socket
        refused
    """
    assert "port 7390" in on_own_host(script, scratch())


def test_a_container_may_have_the_ports_and_the_state_folder_that_its_config_names(scratch):
    (folder := scratch()).joinpath("real.yaml").write_text("listen: {tcp: 127.0.0.1:7390}")
    script = """
        for start in 1 2; do
            idmintd --dev --config real.yaml --tcp 0.0.0.0:7390 --state-dir /var/lib/idmint &
            idmint next sequence --socket tcp://127.0.0.1:7390 --timeout 30s; kill $!; wait $!
        done
    """
    assert on_own_host(script, folder).split() == ["1", "2"]


def test_a_socket_that_a_real_daemon_has_used_is_refused(host):
    no_ports = "--dev", "--tcp", "off", "--http", "off"
    real, development = host().init(), host()
    development.socket = real.socket

    def assert_refused():
        for flags, variables in ((["--socket", real.socket], {}), ([], {"IDMINT_SOCKET": real.socket})):
            result = run(BIN / "idmintd", *no_ports, *flags, env=with_programs(**variables), timeout=30)
            assert result.returncode == 78 and "a real daemon has used the socket" in result.stderr

    development.start(*no_ports).kill().start(*no_ports).stop()
    real.start().stop()
    assert_refused()

    Path(f"{real.socket}.lock").unlink()
    with socket.socket(socket.AF_UNIX) as of_a_socket_unit:
        of_a_socket_unit.bind(str(real.socket))
    assert_refused()

    real.socket.unlink()
    development.start(*no_ports)


def test_only_a_development_daemon_marks_its_replies(daemon, host):
    development = host().start("--dev", "--tcp", "off", "--http", "off")
    requests = wire.next_frame(), wire.frame(wire.NEXT_TEXT, wire.next_body("uuid7")), wire.next_frame("typo")
    for each, flags in ((daemon, 0), (development, 2)):
        with each.connect() as connection:
            assert [wire.ask(connection, request).flags for request in requests] == [flags] * 3


@pytest.mark.parametrize(
    "command, status", [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -PIPE $$"], 141), (["no-such-command"], 127)]
)
def test_run_exits_as_its_command_does(command, status):
    assert idmint_run("--", *command).returncode == status


def test_run_passes_the_words_as_they_are_and_leaves_nothing_behind(scratch, daemon):
    words = ["[a,b]", "--socket", "--", "", "--help"]
    script = 'idmint status --json; printf "%s\\n" "$@"'
    variables = {"TMPDIR": (folder := scratch()), "IDMINT_STATE_DIR": daemon.state, "IDMINT_SOCKET": daemon.socket}
    status, *echoed = succeed(idmint_run("--", "sh", "-c", script, "sh", *words, **variables)).splitlines()
    status = json.loads(status)
    assert echoed == words and [each["type"] for each in status["listeners"]] == ["socket"]
    assert list(folder.iterdir()) == [] and not Path(f"/proc/{status['pid']}").exists()


def test_run_passes_a_signal_on_and_keeps_the_daemon_until_the_command_ends():
    script = "trap 'idmint next sequence; exit 3' TERM; echo up; while :; do sleep 0.05; done"
    command = [BIN / "idmint", "run", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=with_programs(), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=30)[0] == "1\n" and process.returncode == 3


def test_run_explains_a_missing_command_and_a_bad_config(scratch):
    for words in ([], ["true"], ["--"]):
        result = idmint_run(*words)
        assert result.returncode == 64 and "two hyphens" in result.stderr
    (config := scratch() / "config").write_text("generatrs: {}")
    result = idmint_run("--config", config, "--", "echo", "ran")
    assert result.returncode == 1 and result.stdout == "" and "did you mean" in result.stderr
