"""`idmint status` for people: its text, its colours and the live view."""

import getpass
import json
import os
import re
import signal
import subprocess
import termios

import pytest

from harness import BIN, HOUR, ROOT, succeed, wait_for


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_only_where_it_is_wanted(daemon, terminal, env, coloured):
    shown = terminal(daemon, "status", **env)
    wait_for(lambda: "snowflake" in shown.output(), "the status")
    assert ("\x1b" in shown.output()) == coloured
    assert "\x1b" not in succeed(daemon.cli("status"))


def test_status_lists_clock_steps_store_faults_and_admin_actions(host, scratch):
    daemon = (
        host(
            f"""
        node: 39
        generators: {{snowflake: {{type: snowflake}}, own: {{type: sequence}}, shared: {{type: sequence, store: db}}}}
        stores: {{db: {{type: redis, socket: {scratch()}/absent}}}}""",
            fake_clock=True,
        )
        .init()
        .start()
    )
    daemon.refusal("shared")
    succeed(daemon.cli("raise", "own", "--above", 9))
    daemon.set_clock(-HOUR)
    recently = daemon.cli("status").stdout.split("RECENTLY")[1]
    for event in ("the clock went back", "absent", f"above 9 by uid {os.getuid()}, pid "):
        assert event in recently


def test_watch_shows_rates_and_clients_and_outlasts_a_restart(daemon, terminal):
    watch = terminal(daemon, "status", "--watch")
    watch.wait_for_line(r"^sequence +▁+ +0 +0$")
    hammer = daemon.hammer("sequence", count=10**6, pause_us=50_000)
    watch.wait_for_line(r"^sequence +▁+[▂-█]*█[▁-█]* +[\d,]+ +[1-9][\d,]*$")
    watch.wait_for_line(rf"^{hammer.process.pid} +{getpass.getuser()} +hammer +[\d,]+ +[1-9][\d,]*$")
    watch.wait_for_line(r"^daily +▁+ +0 +0$")
    hammer.ids(stop=True)

    daemon.stop()
    watch.wait_for_line("^unreachable$")
    daemon.start()
    watch.wait_for_line(r"^sequence +▁+[▁-█]*█[▁-█]* +0 +0$")


def test_a_wide_watch_shows_positions(daemon, terminal):
    daemon.ids("sequence", 3)
    terminal(daemon, "status", "--watch", columns=100).wait_for_line(r"^sequence +▁+ +3 +0 +3$")


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM])
def test_watch_leaves_the_terminal_as_it_was(daemon, terminal, ending):
    watch = terminal(daemon, "status", "--watch")
    watch.wait_for_line("^GENERATOR")
    assert termios.tcgetattr(watch.slave) != watch.modes
    os.write(watch.master, b"q") if ending == "q" else watch.process.send_signal(ending)
    assert watch.process.wait(30) == 0
    assert termios.tcgetattr(watch.slave) == watch.modes
    wait_for(lambda: watch.output().endswith("\x1b[?7h\x1b[?25h\x1b[?1049l"), "the usual screen")


def test_watch_keeps_the_whole_cure_on_a_narrow_terminal(host, terminal):
    daemon = host("{}").init().start()
    watch = terminal(daemon, "status", "--watch", columns=50)
    watch.wait_for_line("cure:")
    visible = " ".join(line[:49].strip() for line in watch.lines())
    assert daemon.status()["problems"][0]["cure"] in visible


def test_watch_into_a_pipe_is_plain_and_shows_a_clients_name_as_text(daemon, cleanup):
    def start(*command, **options):
        process = cleanup.enter_context(subprocess.Popen(command, env=daemon.client_environment(), **options))
        cleanup.callback(process.kill)
        return process

    program = daemon.folder / "a\x1b[2Jb"
    program.symlink_to(BIN / "hammer")
    start(program, "snowflake", "1", "100000", "100000", daemon.folder / "ids")
    wait_for(lambda: daemon.status()["clients"]["busiest"], "the client")
    watch = start(BIN / "idmint", "status", "--watch", stdout=subprocess.PIPE, text=True)
    frames = "".join(watch.stdout.readline() for _ in range(30))
    assert "a\\x1b[2jb" in frames.lower() and "\x1b" not in frames
    watch.stdout.close()
    assert watch.wait(30) == 0


def test_one_view_at_a_time(daemon):
    assert daemon.cli("status", "--json", "--watch").returncode == 64


def test_the_manual_has_every_field_metric_and_code(host, scratch):
    def fields(value):
        if isinstance(value, dict):
            return set(value).union(*map(fields, value.values()))
        return set().union(*map(fields, value)) if isinstance(value, list) else set()

    daemon = (
        host(f"""
        generators: {{snowflake: {{type: snowflake}}, daily: {{type: daily}}, shared: {{type: sequence, store: db}}}}
        stores: {{db: {{type: redis, socket: {scratch()}/absent}}}}""")
        .init()
        .start()
    )
    daemon.refusal("shared")
    daemon.hammer("daily", count=10**5, pause_us=100_000)
    wait_for(lambda: daemon.status()["clients"]["busiest"], "the client")
    core = "".join(path.read_text() for path in (ROOT / "daemon/core").rglob("*.?pp"))
    codes = set(re.findall(r'(?:finding\(|code = |\{)"([a-z_]+)"[,;]', core))
    metrics = set(re.findall(r"^# TYPE idmint_(\w+)", daemon.cli("status", "--prometheus").stdout, re.M))
    assert {"no_node", "disk_stalled", "running_out"} <= codes

    def words(text):
        return set(re.findall(r"`(\w+)`", text))

    def page(name):
        return (ROOT / "docs" / name).read_text()

    api = json.loads(page("openapi.json"))["components"]["schemas"]
    results = words(page("protocol.md").split("## Errors")[1]) | {"ok"}
    assert fields(daemon.status()) - fields(api) - words(page("openapi.json")) - results == set()
    config_warnings = page("configuration.md").split("## Checking a config")[1]
    assert codes - words(page("troubleshooting.md") + config_warnings) == set()
    assert metrics - words(page("monitoring.md")) == set()
