"""The CLI with a terminal for its input and its output."""

import os
import pty
import subprocess

import pytest

from harness import BIN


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
