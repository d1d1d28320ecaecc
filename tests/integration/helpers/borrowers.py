"""Programs that borrow a cursor: through libidmint, and by hand as protocol/wire/loan.hpp describes."""

import array
import collections
import contextlib
import mmap
import os
import shutil
import signal
import socket
import struct
import subprocess

import wire
from harness import BIN, wait_for


def launch(daemon, cleanup, program, *arguments, user=None, env=(), **options):
    path = BIN / program
    if user is not None:
        daemon.folder.chmod(0o1777)
        path = shutil.copy(path, daemon.folder / f"{program}-{user}")
        options |= {"user": user, "group": user}
    process = subprocess.Popen(
        [path, *map(str, arguments)], env=daemon.client_environment(**dict(env)), text=True, process_group=0, **options
    )

    @cleanup.callback
    def end():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    return process


class Handle:
    """One libidmint handle, in a process of its own."""

    def __init__(self, daemon, cleanup, name, timeout_ms=30000, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = launch(daemon, cleanup, "library_driver", **pipes, **options)
        assert self.say(f"open {timeout_ms} {name}") == ["ok"]

    def say(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().split()

    def texts(self, verb="text", count=1):
        verdict, *texts = self.say(f"{verb} {count}")
        assert verdict == "ok", texts
        return texts

    def ids(self, count=1):
        return [int(text) for text in self.texts("next", count)]

    def lent_pages(self):
        with open(f"/proc/{self.process.pid}/maps") as maps:
            return [line.split()[1] for line in maps if "memfd:idmint-" in line]


class OrderedClients:
    """Processes that check that their IDs rise across all of them. See programs/take_in_order.cpp."""

    def __init__(self, daemon, cleanup, name, wait_at=2**63):
        self.daemon, self.cleanup, self.name, self.parents = daemon, cleanup, name, []
        self.file = daemon.folder / "board"
        self.file.write_bytes(struct.pack("=QQQ", 0, wait_at, 0).ljust(8192, b"\0"))
        self.file.chmod(0o666)
        with open(self.file, "r+b") as file:
            self.board = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def add(self, processes, pause_us=0, **options):
        return self.launch("take_in_order", self.name, processes, pause_us, **options)

    def launch(self, *command, **options):
        self.parents.append(launch(self.daemon, self.cleanup, *command, self.file, stderr=subprocess.PIPE, **options))
        return self

    def highest(self):
        for parent in self.parents:
            assert parent.poll() is None, parent.stderr.read()
        return self.board[0]

    def allow(self, highest):
        self.board[1] = highest

    def await_above(self, id):
        wait_for(lambda: self.highest() > id, f"an ID above {id}", seconds=120)

    def ids(self):
        self.board[2] = 1
        for parent in self.parents:
            assert parent.communicate(timeout=120)[1] == "" and parent.returncode == 0
        return [array.array("Q", file.read_bytes()) for file in self.daemon.folder.glob("board.*")]


class KeyCounters(OrderedClients):
    """The same for 1,000 keys and a serial. Their highest() is their count of calls. See programs/count_keys.cpp."""

    SERIAL = 1000

    def __init__(self, daemon, cleanup, sequence, serial):
        super().__init__(daemon, cleanup, sequence, wait_at=0)
        self.serial = serial

    def add(self, processes, **options):
        return self.launch("count_keys", self.name, self.serial, processes, **options)

    def ids_by_counter(self):
        ids = collections.defaultdict(list)
        for taken in self.ids():
            for counter, id in zip(taken[::2], taken[1::2], strict=True):
                ids[counter].append(id)
        return ids


class RawLoan:
    """The pages of a loan. Its `descriptors` are empty if the daemon gave none."""

    PLACES_WORDS = 4096  # the index in `cursor` of the first place's word

    def __init__(self, connection, name, is_serial=False):
        request = (wire.NEXT_TEXT, b"\3") if is_serial else (wire.NEXT, b"\1")
        connection.sendall(wire.frame(request[0], wire.next_body(name) + request[1]))
        self.reply, self.descriptors, _, _ = socket.recv_fds(connection, 400, 2)
        assert self.reply[1] == wire.OK, self.reply
        (self.id,) = struct.unpack_from("<Q", self.reply, 12 if is_serial else 8)
        if self.descriptors:
            self.terms = mmap.mmap(self.descriptors[0], 96, prot=mmap.PROT_READ)
            self.cursor = memoryview(mmap.mmap(self.descriptors[1], 163_840)).cast("Q")

    def has_lender(self):
        return struct.unpack_from("=I", self.terms)[0] & 0x3FFFFFFF != 0
