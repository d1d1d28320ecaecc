"""JVMs that use the Java client. JAVA_RUNTIME names another `java` to run them on."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

import jars
from harness import PROGRAMS, ROOT, clean_environment, run, succeed
from languages import from_maven

JAVA = os.environ.get("JAVA_RUNTIME", "java")


@functools.cache
def version_of(java):
    settings = run(java, "-XshowSettings:properties", "-version").stderr
    return int(re.search(r"java\.specification\.version = (?:1\.)?(\d+)", settings)[1])


def junixsocket():
    manual = (ROOT / "docs/java.md").read_text()
    version = re.search(r"junixsocket-core</artifactId>\s*<version>(.*?)<", manual)[1]
    parts = "common", "native-common"
    return ":".join(str(from_maven(f"com.kohlschutter.junixsocket:junixsocket-{part}:{version}")) for part in parts)


@pytest.fixture(scope="session")
def class_path(tmp_path_factory):
    """Where the JDK has Unix sockets, the client's jar is all that it gets."""
    folder = tmp_path_factory.mktemp("classes")
    succeed(run("javac", "--release", 8, "-cp", jars.client(), "-d", folder, PROGRAMS / "JavaUser.java"))
    return f"{folder}:{jars.client()}" + ("" if version_of(JAVA) >= 16 else f":{junixsocket()}")


class Java:
    """A JVM with one IdMint. See programs/JavaUser.java."""

    def __init__(self, process):
        self.process = process

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().strip()

    def ask(self, line):
        self.tell(line)
        return self.answer()

    def ids(self, count):
        return [int(self.ask("next")) for _ in range(count)]

    def lent_pages(self):
        return Path(f"/proc/{self.process.pid}/maps").read_text().count("memfd:idmint-")

    def descriptors(self):
        return {int(name) for name in os.listdir(f"/proc/{self.process.pid}/fd")}


@pytest.fixture
def java(class_path, cleanup):
    def start(address, generator="snowflake", runtime=JAVA, options=(), env=None, borrows=False, prefix=(), **more):
        path = f"{class_path}:{junixsocket()}" if borrows else class_path
        jvm = runtime, "-XX:TieredStopAtLevel=1", *options, "-cp", path
        process = cleanup.enter_context(
            subprocess.Popen(
                [*prefix, *jvm, "JavaUser", generator, address, "30000"],
                env=clean_environment(**env or {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                **more,
            )
        )
        cleanup.callback(process.kill)
        return Java(process)

    return start
