"""What every kind of server has in common."""

import atexit
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import run, succeed, wait_for
from network import reserve_port


def stores_config(**stores):
    """A short heartbeat, unless a store names its own, shortens the waits of a new fleet and of each start."""
    with_heartbeat = {name: {"heartbeat": "100ms"} | settings for name, settings in stores.items()}
    return f"stores: {json.dumps(with_heartbeat)}\n"


def pause_process(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] in "TZ", "a server to pause")


def unprivileged(user):
    """Options for subprocess, for a server that can't run as root."""
    return {"user": user, "group": user, "extra_groups": []} if os.getuid() == 0 else {}


def hand_over(folder, account):
    if account:
        succeed(run("chown", "-R", f"{account['user']}:", folder))


def lasting_folder():
    folder = Path(tempfile.mkdtemp(prefix="idmint-"))
    atexit.register(shutil.rmtree, folder)
    return folder


class Server:
    """A process that can be killed, paused and started again at the same address, with the same data."""

    unreachable = (OSError,)  # what the tests' own client raises while the server is away
    account = {}
    counter_prefix = ""  # what the default key_format puts before a counter's tag

    def __init__(self, folder, *flags):
        self.folder = Path(folder)
        self.socket = self.folder / "s"
        self.flags = flags
        self.process = None
        self.reservations = contextlib.ExitStack()
        self.port = self.reserve_port()

    def reserve_port(self):
        return reserve_port(self.reservations)

    def spawn(self):
        hand_over(self.folder, self.account)
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in (*self.command(), *self.flags)],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.account,
            )
        return self

    def start(self):
        return self.spawn().wait_until_ready()

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with contextlib.suppress(*self.unreachable):
                self.ping()
                return True

        wait_for(answers, f"{self.type} to start", 120)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pause(self):
        pause_process(self.process.pid)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        if self.process:
            self.kill()
        self.reservations.close()

    def settings(self, port=None, **extra):
        """Its entry under `stores`. With a port, such as a proxy's, it is reached by TCP."""
        address = {"host": "127.0.0.1", "port": port} if port else {"socket": str(self.socket)}
        return {"type": self.type} | address | extra
