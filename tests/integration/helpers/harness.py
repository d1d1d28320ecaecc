"""Real daemons in scratch folders, and the programs that talk to them."""

import array
import contextlib
import dataclasses
import datetime
import glob
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import wire

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("IDMINT_BUILD", "build")
BIN = BUILD / "bin"
HELPERS = Path(__file__).resolve().parent
PROGRAMS = HELPERS / "programs"
SANITIZER = os.environ.get("IDMINT_SANITIZER")
TWITTER_EPOCH = 1288834974657
HOUR = 3600
DAY = 24 * HOUR


@dataclasses.dataclass(frozen=True)
class Version:
    """One version of idmint: its sources, and the programs and libraries that were built from them."""

    name: str
    source: Path
    build: Path

    @property
    def bin(self):
        return self.build / "bin"

    @property
    def lib(self):
        return self.build / "lib"

    @property
    def include(self):
        return self.source / "client-lib/include"


CURRENT = Version("current", ROOT, BUILD)
# Only ./dev test-compat builds this one.
RELEASED = Version("released", ROOT / "build/release/source", ROOT / "build/release")


def clean_environment(**extra):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("IDMINT_", "FAKETIME"))}
    return kept | {name: str(value) for name, value in extra.items()}


def run(*command, env=None, stdin="", timeout=120, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=env or clean_environment(),
        input=stdin,
        capture_output=True,
        text=isinstance(stdin, str),
        timeout=timeout,
        **options,
    )


def succeed(result):
    assert result.returncode == 0, f"{result.args} exited {result.returncode}: {result.stdout}{result.stderr}"
    return result.stdout


def cli(*arguments, version=CURRENT, env=None, **options):
    """With no `env` it finds no daemon, not even one that the machine may run at the default socket."""
    return run(version.bin / "idmint", *arguments, env=env or clean_environment(IDMINT_SOCKET="/absent"), **options)


def wait_for(condition, what, seconds=30):
    """The limit only ends a test that has failed; it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def unix_seconds(text):
    return datetime.datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def twitter_seconds(id):
    return ((id >> 22) + TWITTER_EPOCH) / 1000


def increasing(values):
    return all(a < b for a, b in zip(values, values[1:]))


def memory_kib(pid, field="VmRSS"):
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0])


def preload(*libraries):
    """A value for LD_PRELOAD. A library without a folder is one of the shims in programs/."""
    paths = [library if "/" in library else str(BUILD / f"lib/lib{library}.so") for library in libraries]
    if SANITIZER:
        paths.insert(0, succeed(run("g++", f"-print-file-name=lib{SANITIZER}.so")).strip())
    return " ".join(paths)


def faketime_environment(clock_file):
    (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    return {
        "LD_PRELOAD": preload("disk_shim", "timerfd_shim", library),
        "DISK_DELAY_FILE": clock_file.with_name("disk-delay"),
        "FAKETIME_TIMESTAMP_FILE": clock_file,
        "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        # A real clock step leaves the birth times of files alone, and the state is recognised by them.
        "NO_FAKE_STAT": 1,
    }


def with_host_scope(config):
    """The setting goes last, so that no line's number changes."""
    indent = re.match(r" *", config.lstrip("\n"))[0]
    if re.search(f"^{indent}scope:", config, re.MULTILINE):
        return config
    if config.lstrip().startswith("{"):
        body = config.strip()[1:-1]
        return f'{{{body}{", " if body.strip() else ""}"scope": "host"}}'
    return f"{config}\n{indent}scope: host"


class Daemon:
    """One host: a config, a state, a socket and, if asked for, a wall clock of its own.

    `version` says whose idmintd and CLI the host has installed. Unless `scoped` is false, each config gets
    `scope: host`.
    """

    def __init__(self, folder, config="node: 39", fake_clock=False, env=None, version=CURRENT, scoped=True):
        self.version = version
        self.scoped = scoped and version is CURRENT
        self.folder = Path(folder)
        self.socket = self.folder / "s"
        self.state = self.folder / "state"
        self.config = self.folder / "idmint.yaml"
        self.log_file = self.folder / "log"
        self.clock_file = self.folder / "clock"
        self.process = None
        self.hammers = []
        self.env = dict(env or {})
        self.configure(config)
        if fake_clock:
            self.set_clock(0)
            self.env |= faketime_environment(self.clock_file)

    def configure(self, text):
        if self.version is RELEASED:
            text = re.sub(r'"heartbeat": "\w+", ', "", text)
        self.config.write_text((with_host_scope(text) if self.scoped else text) + "\n")

    def upgrade(self):
        """Installs this tree's programs for the next start. The config and the state stay where they are."""
        self.version = CURRENT
        return self

    def set_clock(self, offset_seconds):
        """Sets the daemon's clock this far from the real one."""
        self._write_clock(f"{offset_seconds:+.3f}")

    def freeze_clock(self, local_time):
        self._write_clock(local_time)

    def delay_writes(self, milliseconds):
        """Slows the disk of a daemon that has a clock of its own."""
        (self.folder / "disk-delay").write_text(str(milliseconds))

    def _write_clock(self, text):
        draft = self.clock_file.with_suffix(".new")
        draft.write_text(text + "\n")
        draft.rename(self.clock_file)

    def command(self, *flags):
        return [
            str(word)
            for word in (
                self.version.bin / "idmintd",
                "--config",
                self.config,
                "--socket",
                self.socket,
                "--state-dir",
                self.state,
                *flags,
            )
        ]

    def idmintd(self, *flags):
        """Runs it to its end: for --init, --check and starts that must be refused."""
        return run(*self.command(*flags), env=clean_environment(**self.env))

    def init(self, *flags):
        succeed(self.idmintd("--init", *flags))
        return self

    def spawn(self, *flags, prefix=(), **options):
        with open(self.log_file, "a") as log:
            self.process = subprocess.Popen(
                [*prefix, *self.command(*flags)],
                env=clean_environment(**self.env),
                stdin=subprocess.DEVNULL,
                stderr=log,
                **options,
            )
        return self

    def start(self, *flags, **options):
        self.spawn(*flags, **options)
        wait_for(self._answers, "the daemon to start")
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log()
        try:
            with self.connect() as connection:
                return wire.ask(connection, wire.frame(wire.STATUS))
        except (FileNotFoundError, ConnectionError, EOFError):
            return False

    def stop(self, how=signal.SIGTERM):
        assert self.process.poll() is None, f"the daemon died by itself: {self.log()}"
        self.process.send_signal(how)
        status = self.process.wait(30)
        for leftover in ("faketime_shm_", "sem.faketime_sem_"):
            Path(f"/dev/shm/{leftover}{self.process.pid}").unlink(missing_ok=True)
        self.process = None
        assert status == (-how if how == signal.SIGKILL else 0), self.log()
        return self

    def kill(self):
        return self.stop(signal.SIGKILL)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        for hammer in self.hammers:
            hammer.process.kill()
            hammer.process.wait()
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            self.stop() if SANITIZER else self.kill()
        assert "Sanitizer" not in self.log() and "runtime error" not in self.log(), self.log()

    def _is_writing_log(self):
        """A thread of its own writes the log, and sleeps only when no line is waiting."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            threads = [path.read_text() for path in Path(f"/proc/{self.process.pid}/task").glob("*/stat")]
            return any(re.search(r"\(idmintd-log\) [RD]", thread) for thread in threads)

    def log(self):
        wait_for(lambda: not (self.process and self._is_writing_log()), "the log to be written")
        return self.log_file.read_text() if self.log_file.exists() else ""

    def client_environment(self, **extra):
        return clean_environment(**{"IDMINT_SOCKET": self.socket} | extra)

    def cli(self, *arguments, version=None, **options):
        return cli(*arguments, version=version or self.version, env=self.client_environment(), **options)

    def lines(self, name="snowflake", count=1):
        return succeed(self.cli("next", name, "-n", count)).split()

    def ids(self, name="snowflake", count=1):
        return [int(line) for line in self.lines(name, count)]

    def id(self, name="snowflake"):
        return self.ids(name)[0]

    def refusal(self, name="snowflake"):
        result = self.cli("next", name)
        assert result.returncode == 1 and result.stdout == "", result
        return result.stderr

    def status(self):
        result = self.cli("status", "--json")
        status = json.loads(result.stdout)
        assert result.returncode == {"ok": 0, "degraded": 1}[status["state"]]
        return status

    def problems(self):
        return [problem["code"] for problem in self.status()["problems"]]

    def findings(self):
        """The text of status's problems and warnings, by code."""
        status = self.status()
        return {
            found["code"]: f"{found['message']}; {found['cure']}" for found in status["warnings"] + status["problems"]
        }

    def client_status(self, process):
        """What status says of that process, which must be among the busiest clients."""
        (client,) = (each for each in self.status()["clients"]["busiest"] if each["pid"] == process.pid)
        return client

    def reload(self, config=None):
        """Gives what the CLI printed."""
        if config is not None:
            self.configure(config)
        return succeed(self.cli("reload", "--timeout", "60s"))

    def check(self, *flags):
        return succeed(self.idmintd("--check", *flags))

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.socket))
        except OSError:
            connection.close()
            raise
        connection.settimeout(30)
        return connection

    def hammer(self, name="snowflake", threads=1, count=10**12, pause_us=0, program=BIN / "hammer", **env):
        self.hammers.append(Hammer(self, program, name, threads, count, pause_us, env))
        return self.hammers[-1]

    def resident_kib(self):
        return memory_kib(self.process.pid)

    def peak_kib(self):
        return memory_kib(self.process.pid, "VmHWM")

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Hammer:
    """A process whose threads share one libidmint handle. See programs/hammer.cpp."""

    def __init__(self, daemon, program, name, threads, count, pause_us, env):
        self.file = daemon.folder / f"ids{len(daemon.hammers)}"
        self.process = subprocess.Popen(
            [program, name, str(threads), str(count), str(pause_us), self.file],
            env=daemon.client_environment(**env),
            stderr=subprocess.PIPE,
            text=True,
        )

    def running(self):
        return self.process.poll() is None

    def ids(self, stop=False):
        if stop:
            self.process.terminate()
        errors = self.process.communicate(timeout=300)[1]
        assert self.process.returncode == 0, errors
        return array.array("Q", self.file.read_bytes())


def assert_distinct(*lists):
    """Gives the number of IDs in all the lists."""
    total = sum(map(len, lists))
    assert total > 0
    assert len(set().union(*lists)) == total
    return total
