"""What only the Java client has, against the daemon. test_client_scenarios.py has what all clients share.

JAVA_RUNTIME names another `java` to run these on.
"""

import functools
import glob
import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

import jars
import wire
from harness import ROOT, assert_distinct, clean_environment, cli, run, succeed, unix_seconds
from languages import from_maven
from network import over_tcp

JAVA = os.environ.get("JAVA_RUNTIME", "java")
MANUAL = (ROOT / "docs/java.md").read_text()


@functools.cache
def version_of(java):
    settings = run(java, "-XshowSettings:properties", "-version").stderr
    return int(re.search(r"java\.specification\.version = (?:1\.)?(\d+)", settings)[1])


@pytest.fixture(scope="session")
def class_path(tmp_path_factory):
    """Where the JDK has Unix sockets, the client's jar is all that it gets."""
    folder = tmp_path_factory.mktemp("classes")
    succeed(run("javac", "--release", 8, "-cp", jars.client(), "-d", folder, Path(__file__).with_name("JavaUser.java")))
    if version_of(JAVA) >= 16:
        return f"{folder}:{jars.client()}"
    version = re.search(r"junixsocket-core</artifactId>\s*<version>(.*?)<", MANUAL)[1]
    parts = [
        from_maven(f"com.kohlschutter.junixsocket:junixsocket-{part}:{version}") for part in ("common", "native-common")
    ]
    return ":".join(map(str, [folder, jars.client(), *parts]))


class Java:
    """A JVM with one IdMint. See JavaUser.java."""

    def __init__(self, process):
        self.process = process

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().strip()

    def ask(self, line):
        self.tell(line)
        return self.answer()


@pytest.fixture
def java(class_path, cleanup):
    def start(address, generator="snowflake", runtime=JAVA, options=(), env=None):
        process = cleanup.enter_context(
            subprocess.Popen(
                [
                    runtime,
                    "-XX:TieredStopAtLevel=1",
                    *options,
                    "-cp",
                    class_path,
                    "JavaUser",
                    generator,
                    address,
                    "30000",
                ],
                env=clean_environment(**env or {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            )
        )
        cleanup.callback(process.kill)
        return Java(process)

    return start


@pytest.fixture(params=["unix", "tcp"])
def connected(request, listening, java):
    """Gives a daemon, and a way to start JVMs that use it."""
    daemon = listening()
    env = over_tcp(daemon) if request.param == "tcp" else {"IDMINT_SOCKET": daemon.socket}
    return daemon, functools.partial(java, env["IDMINT_SOCKET"], env=env)


@pytest.fixture(scope="session")
def java_21():
    for runtime in [JAVA, *sorted(glob.glob("/usr/lib/jvm/*/bin/java"))]:
        if version_of(runtime) >= 21:
            return runtime
    return pytest.skip("virtual threads need Java 21, which Debian 12 lacks; name one in JAVA_RUNTIME")


def test_the_manuals_snippets(listening, class_path):
    daemon = listening()
    blocks = re.findall(r"^```java\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    checks = {
        "nextIds(500)": "assert id < many[0] && many[499] < Long.parseLong(text) && invoice == 1;",
        "passwordFile": "assert orders.nextId() > 0;",
        "lastHour": 'assert isRecent && fields.get("worker") == 39 % 32;',
        "inMemory": "assert id > 0;",
        "mayBlock": "assert id.join() > 0;",
    }
    assert all(word in block for block, word in zip(blocks, checks, strict=True))
    main = "".join(f"{{\n{block}{check}\n}}" for block, check in zip(blocks, checks.values(), strict=True))
    main = main.replace("7390", str(daemon.tcp.number)).replace("/run/secrets/idmint", str(daemon.password_file))
    packages = "io.idmint", "java.nio.file", "java.time", "java.util", "java.util.concurrent"
    imports = "".join(f"import {package}.*;" for package in packages)
    program = daemon.folder / "Manual.java"
    program.write_text(f"{imports} class Manual {{ public static void main(String[] arguments) {{ {main} }} }}")
    succeed(run("javac", "--release", 8, "-cp", class_path, program))
    printed = run(JAVA, "-ea", "-cp", f"{class_path}:{daemon.folder}", "Manual", env=daemon.client_environment())
    assert int(succeed(printed)) < daemon.id()


def test_the_jar_has_the_projects_version_a_module_name_and_its_sources():
    assert jars.VERSION in succeed(cli("--version")) and f"<version>{jars.VERSION}</version>" in MANUAL
    assert b"Automatic-Module-Name: io.idmint\r\n" in zipfile.ZipFile(jars.client()).read("META-INF/MANIFEST.MF")
    sources = jars.client().with_name(f"idmint-client-{jars.VERSION}-sources.jar")
    assert "io/idmint/IdMint.java" in zipfile.ZipFile(sources).namelist()


def test_keys_refusals_and_closing(host, java):
    daemon = host("generators: {count: {type: sequence, increment: 10, offset: 5}}").init().start()
    user = java(daemon.socket, "count")
    assert [user.ask(line) for line in ["next", "next 订单"] * 4] == "5 5 15 15 25 25 35 35".split()
    assert daemon.id("count:订单") == 45, "with no prefetch, none is held back"
    assert user.ask("next \x01").startswith(f"{wire.INVALID} false ")
    assert re.match("java.lang.IllegalArgumentException: .* at most 128 bytes", user.ask("next " + "x" * 256))
    assert user.ask("next") == "45"
    assert user.ask("close") == "closed" and "IllegalStateException" in user.ask("next")


def assert_threads_ride_out_restarts(daemon, user, command):
    hammer = daemon.hammer(pause_us=2000)
    taken = json.loads(user.ask(command))
    for end in (daemon.kill, daemon.stop):
        user.tell(command)
        end().start()
        taken += json.loads(user.answer())
    assert assert_distinct(*taken) == 3 * 120_000
    assert_distinct(hammer.ids(stop=True), *taken)


def test_interrupted_threads_stay_ordered_and_apart_from_libidmint_through_restarts(connected):
    daemon, start = connected
    assert_threads_ride_out_restarts(daemon, start(), "threads 4 30000")


def test_an_interrupted_call_waits_for_the_daemon_and_keeps_its_interrupt(daemon, java):
    user = java(daemon.socket, "sequence")
    assert user.ask("next") == "1"
    daemon.stop()
    user.tell("interrupted")
    daemon.start()
    assert user.answer() == "2 true"


def test_virtual_threads_pin_no_carrier_and_ride_out_interrupts_and_restarts(connected, java_21):
    daemon, start = connected
    one_carrier = [f"-Djdk.virtualThreadScheduler.{setting}=1" for setting in ("parallelism", "maxPoolSize")]
    # A thread that parks while pinned then prints its stack, where an answer is expected.
    user = start(runtime=java_21, options=[*one_carrier, "-Djdk.tracePinnedThreads=full"])
    daemon.pause()
    assert user.ask("beside-waiting-virtual-threads") == "3 are waiting"
    daemon.resume()
    assert_threads_ride_out_restarts(daemon, user, "virtual-threads 400 300")


def test_readiness_spends_no_id_and_gives_the_reason(host, java):
    daemon = host("generators: {count: {type: sequence}, snowflake: {type: snowflake}}").init().start()
    user = java(daemon.socket, "count:eu")
    assert user.ask("ping") == "answered" and user.ask("ready") == "ready" and user.ask("next") == "1"
    assert java(daemon.socket).ask("ready").startswith("4 false ")
    assert java(daemon.socket, 'count","count').ask("ready").startswith("3 false ")
    daemon.stop()
    assert user.ask("ready").startswith("64 true ")


def test_a_client_that_lacks_the_password_is_not_ready(listening, java):
    def answers(daemon):
        env = over_tcp(daemon, password_file=False)
        user = java(env["IDMINT_SOCKET"], env=env)
        return [user.ask("ping"), user.ask("ready")]

    assert all(re.match("13 false .*password", answer) for answer in answers(listening()))
    assert answers(listening(password=None)) == ["answered", "ready"]


def assert_decodes_as_the_cli(user, layout, id, ask_cli):
    time, fields = user.ask(f"decode {layout} {id}").split(" ", 1)
    expected = json.loads(succeed(ask_cli("decode", id)))
    assert unix_seconds(time) == unix_seconds(expected["time"])
    decoded = {name: int(value) for name, value in re.findall(r"(@?\w+)=(\d+)", fields) if name != "time"}
    assert decoded == {name: int(value) for name, value in expected["fields"].items()}

    span = "2026-02-03T04:05:06.789Z", "2026-02-04T00:00:00.001Z"
    ours, theirs = user.ask(f"range {layout} {' '.join(span)}"), ask_cli("range", "--from", span[0], "--to", span[1])
    if "sort by time" in ours:
        assert "sort by time" in theirs.stderr
    else:
        bounds = json.loads(succeed(theirs))
        assert ours == "[{}, {})".format(*(min(int(bounds[end]), 2**63 - 1) for end in ("from", "to")))


def test_every_preset_decodes_as_in_the_cli(scratch, java):
    user = java(scratch() / "absent")
    presets = re.search(r"name a preset \((.*?)\)", cli("decode", "--layout", "none", 1).stderr)[1].split(", ")
    assert "twitter" in presets
    for name in presets:
        assert_decodes_as_the_cli(user, name, 2**52 - 987_654_321, functools.partial(ask_about_layout, name))


def ask_about_layout(name, command, *arguments):
    return cli(command, "--layout", name, "--json", *arguments, env=clean_environment(TZ="UTC"))


@pytest.mark.parametrize(
    "settings",
    [
        "{type: snowflake, layout: 'time:39,node:6,sequence:12,@shard:4', epoch: 2024-05-06T00:00:00Z, tick: 10ms}",
        "{type: daily, utc_offset: '+08:00'}",
    ],
    ids=["sharded", "daily"],
)
def test_a_generators_own_layout_decodes_as_in_the_cli(host, java, settings):
    daemon = host(f"node: 39\ngenerators: {{orders: {settings}}}").init().start()
    user = java(daemon.socket, "orders")

    def ask_cli(command, *arguments):
        return daemon.cli(command, "--generator", "orders", "--json", *arguments)

    assert_decodes_as_the_cli(user, "own", user.ask("next 21"), ask_cli)


def test_a_generator_without_a_layout_says_so(daemon, java):
    assert java(daemon.socket, "sequence").ask("decode own 1").startswith('66 false "sequence" is a sequence generator')
    assert java(daemon.socket, "absent").ask("decode own 1").startswith("3 false ")
