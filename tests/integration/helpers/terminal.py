"""The CLI with a terminal for its input and its output."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

import pytest

from harness import BIN, wait_for

STYLING = re.compile(r"\x1b\[\d*[mGK]")


class Terminal:
    """Runs idmint on a pseudo-terminal."""

    def __init__(self, daemon, *arguments, columns=80, **env):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.received = b""
        self.process = subprocess.Popen(
            [BIN / "idmint", *arguments],
            stdin=self.slave,
            stdout=self.slave,
            env=daemon.client_environment(**{"TERM": "xterm", "NO_COLOR": ""} | env),
        )

    def output(self):
        while select.select([self.master], [], [], 0)[0]:
            self.received += os.read(self.master, 65536)
        return self.received.decode(errors="replace")

    def lines(self):
        """Of the last whole frame."""
        frames = re.findall(r"\x1b\[1H.*?\x1b\[24H", self.output(), re.S)
        return re.split(r"\x1b\[\d+H", STYLING.sub("", frames[-1])) if frames else []

    def wait_for_line(self, pattern):
        return wait_for(lambda: re.search(pattern, "\n".join(self.lines()), re.M), pattern, 60)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def terminal(cleanup):
    def make(*arguments, **options):
        made = Terminal(*arguments, **options)
        cleanup.callback(made.close)
        return made

    return make


def on_terminal(daemon, typed, *arguments):
    """Gives the exit status, and all that the terminal showed."""
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [BIN / "idmint", *map(str, arguments)]
    process = subprocess.Popen(command, env=daemon.client_environment(), stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):
        while True:
            shown += terminal.read(4096)
    return process.wait(30), shown.decode()
