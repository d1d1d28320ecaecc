"""The runtimes and libraries that the examples and the manual's snippets need."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil

from harness import BUILD, ROOT, run, succeed, wait_for

EXAMPLES = ROOT / "client-lib/examples"
PYTHON_CLIENT = ROOT / "client-lib/python"  # As it stands there, it has no native module.
PYTHON_SOURCES = "client-lib/python", "client-lib/src", "protocol"
# Set this variable to try the Python client on another interpreter, such as one without the GIL.
CLIENT_PYTHON = os.environ.get("CLIENT_PYTHON", "/usr/bin/python3")
NODE_REDIS = "redis@6.4.0"

POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test</groupId><artifactId>snippet</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>
  </dependencies>
</project>"""


@contextlib.contextmanager
def turn_with(tool):
    """Tests run in parallel, and would otherwise fetch or compile the same things into one cache at once."""
    (BUILD / "clients" / tool).mkdir(parents=True, exist_ok=True)
    with open(BUILD / "clients" / tool / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def installed(tool, package, install):
    """A folder under the build that `install` has filled, in this run or an earlier one."""
    folder = BUILD / "clients" / tool / re.sub(r"[^\w.]+", "-", package)
    if (folder / "installed").exists():  # No need to wait for the lock, which a Maven build may hold for long.
        return folder
    with turn_with(tool):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / "installed").touch()
    return folder


def digest_of(*paths):
    """It changes with the files at those paths of the checkout, so it can name a folder that is built from them."""
    files = [file for path in paths for file in [ROOT / path, *sorted((ROOT / path).rglob("*"))] if file.is_file()]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.suffix != ".pyc")).hexdigest()[:16]


def from_npm(package):
    """A folder in which Node.js finds the package."""

    def install(folder):
        flags = "--no-package-lock", "--no-audit", "--ignore-scripts"
        succeed(run("npm", "install", "--prefix", folder, *flags, package, timeout=600))

    return installed("npm", package, install)


def from_pypi(*packages):
    """A Python that has the packages."""

    def install(folder):
        succeed(run("/usr/bin/python3", "-m", "venv", folder))
        succeed(run(folder / "bin/pip", "install", "--only-binary", ":all:", *packages, timeout=600))

    return installed("pip", " ".join(packages), install) / "bin/python"


def python_client(interpreter=CLIENT_PYTHON):
    """A folder in which that Python finds the client with its native module."""
    # A virtual environment's Python is the one that it was made from.
    interpreter = os.path.realpath(interpreter)

    def install(folder):
        succeed(run(interpreter, "-m", "venv", folder / "venv"))
        warnings = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers"
        env = os.environ | {"CXXFLAGS": warnings + " -Werror" * ("CI" in os.environ)}
        pip = folder / "venv/bin/pip", "install", "--verbose", "--target", folder / "packages", PYTHON_CLIENT
        result = run(*pip, env=env, timeout=600)
        assert list(folder.glob("packages/idmint/_native.*.so")), result.stdout + result.stderr

    return installed("python", f"{interpreter} {digest_of(*PYTHON_SOURCES)}", install) / "packages"


def frameworks():
    """A Python that has what the Python client is tested with, but not the client."""
    return from_pypi(
        "django==5.2.20",
        "gunicorn==27.0.1",
        "sqlalchemy==2.1.10",
        "gevent==26.9.0",
        "eventlet==0.41.4",
        "uvloop==0.24.0",
        "freezegun==1.5.5",
    )


def from_maven(artifact):
    """A class path that has the artifact and all that it needs."""

    def install(folder):
        (folder / "pom.xml").write_text(POM.format(*artifact.split(":")))
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        succeed(run("mvn", "--batch-mode", "--quiet", "--strict-checksums", goal, cwd=folder, timeout=600))

    return installed("maven", artifact, install) / "target/dependency/*"


def await_unread_request(daemon):
    """Returns once a client has sent something to a paused daemon, on its Unix socket or its TCP port."""
    places = [("--unix", "src", daemon.socket)]
    if hasattr(daemon, "tcp"):
        places.append(("--tcp", "sport", daemon.tcp.number))

    def has_come():
        lines = "".join(succeed(run("ss", "--no-header", "--all", *place)) for place in places)
        return re.search(r"(ESTAB|LISTEN) +[1-9]", lines)

    wait_for(has_come, "a request to reach the paused daemon", seconds=120)


def python(daemon, program, interpreter=CLIENT_PYTHON):
    """In a process of its own, which finds the Python client."""
    env = daemon.client_environment(PYTHONPATH=python_client(interpreter))
    return succeed(run(interpreter, "-B", "-c", program, env=env))


def php(daemon, program):
    return succeed(run("php", "-r", program, env=daemon.client_environment()))


def node(daemon, program):
    env = daemon.client_environment()
    return succeed(run("node", "--input-type=module", stdin=program, cwd=from_npm(NODE_REDIS), env=env))
