"""The examples' snippet for each Redis client, run as printed against the TCP listener."""

import re
import subprocess
import textwrap
import time

import pytest

from harness import ROOT, clean_environment, increasing, run, succeed, wait_for
from languages import from_maven, from_npm, from_pypi, turn_with
from manual import EXAMPLES, doc_blocks
from network import PASSWORD

# This is long enough that a client which only reconnects at once fails.
OUTAGE_SECONDS = 2
ID_LINE = re.compile(r"^\d+\n", re.MULTILINE)


class Snippet:
    """The code under one client's heading, pointed at a daemon. Each method builds a program, and gives its command.

    The program runs the snippet's last paragraph, which prints an ID, until it fails or is killed.
    """

    def __init__(self, client, daemon):
        self.client, self.port, self.folder = client, daemon.tcp.number, daemon.folder

    def block(self, language):
        (block,) = doc_blocks(EXAMPLES, self.client, language)
        return block.replace("7390", str(self.port))

    def parts(self, language):
        """The imports, the setup, and the paragraph that takes an ID."""
        parts = re.fullmatch(r"((?:(?:import|from) [^\n]*\n)*)(.*)\n\n(.*)", self.block(language), re.DOTALL)
        return parts.groups()

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def java(self, artifact, annotation="", preamble=""):
        imports, setup, take = self.parts("java")
        main = f"public static void main(String[] arguments) {{ {preamble} {setup}\nfor (;;) {{ {take} }} }}"
        source = self.write("App.java", f"package app; {imports} {annotation} public class App {{ {main} }}")
        classes = f"{self.folder}:{from_maven(artifact)}"
        quick_start = "-XX:TieredStopAtLevel=1"
        succeed(run("javac", f"-J{quick_start}", "-proc:none", "-cp", classes, "-d", self.folder, source))
        return ["java", quick_start, "-cp", classes, "app.App"]

    def spring(self, artifact):
        self.write("application.properties", self.block("properties"))
        return self.java(
            artifact,
            "@org.springframework.boot.autoconfigure.SpringBootApplication",
            """var redis = org.springframework.boot.SpringApplication.run(App.class)
                .getBean(org.springframework.data.redis.core.StringRedisTemplate.class);""",
        )

    def go(self):
        program = "package main\n{}func main() {{ {}\nfor {{ {} }} }}".format(*self.parts("go"))
        module = ROOT / "tests/clients/go_redis/new"
        if int(re.search(r"go1\.(\d+)", succeed(run("go", "version")))[1]) < 26:
            module = module.with_name("old")
            program = re.sub(r".*// Leave this line out for 9\.14.*\n", "", program)
        source = self.write("app.go", program)
        with turn_with("go"):
            succeed(run("go", "build", "-o", self.folder / "app", source, cwd=module, timeout=600))
        return [self.folder / "app"]

    def python(self, package):
        imports, setup, take = self.parts("python")
        return [from_pypi(package), "-u", "-c", f"{imports}{setup}\nwhile True:\n{textwrap.indent(take, ' ')}"]

    def node(self, package):
        (self.folder / "node_modules").symlink_to(from_npm(package) / "node_modules")
        return ["node", self.write("app.mjs", "{}{}\nfor (;;) {{ {} }}".format(*self.parts("js")))]

    def php(self):
        return ["php", "-r", "{}{}\nfor (;;) {{ {} }}".format(*self.parts("php"))]


CLIENTS = {
    "Lettuce": lambda snippet: snippet.java("io.lettuce:lettuce-core:7.9.0.RELEASE"),
    "Jedis": lambda snippet: snippet.java("redis.clients:jedis:8.0.2"),
    "Spring Data Redis": lambda snippet: snippet.spring(
        "org.springframework.boot:spring-boot-starter-data-redis:4.2.1"
    ),
    "go-redis": Snippet.go,
    "redis-py": lambda snippet: snippet.python("redis==8.2.1"),
    # ioredis 6 needs a newer Node.js than Debian 12 has.
    "ioredis": lambda snippet: snippet.node("ioredis@5.11.1"),
    "phpredis": Snippet.php,
}


class App:
    """A running snippet."""

    def __init__(self, client, daemon, password, cleanup):
        command = CLIENTS[client](Snippet(client, daemon))
        self.output, self.errors = daemon.folder / "output", daemon.folder / "errors"
        env = clean_environment(**{"IDS_PASSWORD": password} if password else {})
        with open(self.output, "w") as output, open(self.errors, "w") as errors:
            self.process = subprocess.Popen(command, env=env, cwd=daemon.folder, stdout=output, stderr=errors)
        cleanup.enter_context(self.process)
        cleanup.callback(self.process.kill)

    def ids(self):
        return [int(line) for line in ID_LINE.findall(self.output.read_text())]

    def failure(self):
        """A client's threads can keep a JVM alive after its main thread has thrown."""
        errors = self.errors.read_text()
        if self.process.poll() is not None or 'Exception in thread "main"' in errors:
            return f"It failed: {errors}{ID_LINE.sub('', self.output.read_text())}"
        return ""

    def await_id_above(self, floor):
        def has_one():
            assert not (failure := self.failure()), failure
            return max(self.ids(), default=0) > floor

        wait_for(has_one, "an ID from the client", seconds=120)


@pytest.mark.parametrize("password", [PASSWORD, None], ids=["password", "no password"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_rides_out_a_restart_and_a_kill(listening, cleanup, client, password):
    daemon = listening(password=password)
    ours = [daemon.id()]
    app = App(client, daemon, password, cleanup)

    def kill_with_a_command_unread():
        """The client then gets a reset instead of an orderly close, and several take that much worse."""
        daemon.pause()
        time.sleep(0.2)
        daemon.kill()

    for end in (daemon.stop, kill_with_a_command_unread):
        app.await_id_above(ours[-1])
        end()
        time.sleep(OUTAGE_SECONDS)
        ours.append(daemon.start().id())
    app.await_id_above(ours[-1])

    theirs = app.ids()
    assert increasing([ours[0], *theirs, daemon.id()]) and set(ours).isdisjoint(theirs)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_wrong_password_gives_a_clear_error(listening, cleanup, client):
    app = App(client, listening(), "incorrect horse", cleanup)
    wait_for(app.failure, "the client to give up", seconds=120)
    wait_for(lambda: "password is wrong" in app.failure(), "the daemon's reason to be shown")
    assert app.ids() == []
