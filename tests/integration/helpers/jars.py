"""The jars of client-lib/java, built from this tree when a test first asks for them.

They are also installed in Maven's local repository, where other projects find them.
"""

import functools
import xml.etree.ElementTree as ElementTree

from harness import BUILD, ROOT, run, succeed
from languages import digest_of, turn_with

JAVA = ROOT / "client-lib/java"
VERSION = ElementTree.parse(JAVA / "pom.xml").findtext("{*}version")


def maven(*arguments, **options):
    """Runs Maven, one test at a time, since all of them share its local repository."""
    with turn_with("maven"):
        return succeed(run("mvn", "--batch-mode", "--quiet", "--strict-checksums", *arguments, timeout=900, **options))


def client():
    return _install("idmint-client")


def starter():
    return _install("idmint-spring-boot-starter")


def _digest(module):
    folders = sorted({JAVA / "idmint-client", JAVA / module})
    return digest_of(JAVA / "pom.xml", *(folder / part for folder in folders for part in ("pom.xml", "src/main")))


@functools.cache
def _install(module):
    built = JAVA / module / f"target/{module}-{VERSION}.jar"
    stamp = BUILD / "clients/jars" / module
    with turn_with("jars"):
        digest = _digest(module)
        if not (built.exists() and stamp.exists() and stamp.read_text() == digest):
            maven("-f", JAVA, "--projects", module, "--also-make", "-Dmaven.test.skip", "install")
            stamp.write_text(digest)
    return built
