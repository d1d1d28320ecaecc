"""Reloads under load from binary, Redis and HTTP clients."""

import contextlib
import dataclasses
import http.client
import json
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import redis_wire
import wire
from harness import assert_distinct, increasing, wait_for

NAMES = ("sequence", "snowflake", "texts")


def generators(step):
    """From one step to the next a generator comes or goes, and the others change their settings and places."""
    lines = [
        f"sequence: {{type: sequence, scope: host, prefetch: {10 + step % 2}ms}}",
        "snowflake: {type: snowflake}",
        "texts: {type: uuid7, text: typeid, prefix: order}",
    ]
    if step % 2:
        lines = ["extra: {type: sequence}", *reversed(lines)]
    return "generators:\n" + "".join(f"  {line}\n" for line in lines)


@dataclasses.dataclass
class Target:
    connect: Callable[[], socket.socket]  # for the binary and Redis protocols
    connect_http: Callable[[], socket.socket]
    reload: Callable[[str], None]  # with this text as the config's generators
    resident_kib: Callable[[], int]
    descriptors: Callable[[], int]


@contextlib.contextmanager
def binary_client(target):
    with target.connect() as connection:
        yield lambda name: wire.take(connection, name, 3)


@contextlib.contextmanager
def redis_client(target):
    with contextlib.closing(redis_wire.Client(target)) as client:

        def take(name):
            ids = client.ask("MGET", name, name, name)
            assert isinstance(ids, list), ids
            return ids

        yield take


@contextlib.contextmanager
def http_client(target):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1")) as connection:
        connection.sock = target.connect_http()
        connection.auto_open = False

        def take(name):
            connection.request("POST", f"/v1/ids/{name}?count=3")
            reply = json.loads(connection.getresponse().read())
            assert "ids" in reply, reply
            return reply["ids"]

        yield take


class Worker:
    """One connection, which is never made again, and whose requests are never tried twice."""

    def __init__(self, client):
        self.client = client
        self.names = [name for name in NAMES if name != "texts" or client is not binary_client]
        self.ids = {name: [] for name in NAMES}
        self.rounds = 0

    def run(self, target, done):
        with self.client(target) as take:
            while not done.is_set():
                for name in self.names:
                    self.ids[name] += take(name) if name == "texts" else map(int, take(name))
                self.rounds += 1


def reload_under_load(target, count):
    """The daemon must have generators(0), and no other client. Gives the figures."""
    workers = [Worker(client) for client in (binary_client, redis_client, http_client) for _ in range(2)]
    done = threading.Event()
    sizes = []
    with ThreadPoolExecutor(len(workers)) as pool:
        jobs = [pool.submit(worker.run, target, done) for worker in workers]

        def await_progress():
            for worker, job, rounds in [(worker, job, worker.rounds) for worker, job in zip(workers, jobs)]:
                wait_for(lambda: worker.rounds > rounds or job.done(), "more IDs")
                assert not job.done(), job.result()

        try:
            await_progress()
            descriptors = target.descriptors()
            for step in range(1, count + 1):
                target.reload(generators(step))
                await_progress()
                sizes.append(target.resident_kib())
            wait_for(lambda: target.descriptors() <= descriptors, "descriptors to be closed")
        finally:
            done.set()
    for job in jobs:
        job.result()

    assert all(increasing(ids) for worker in workers for ids in worker.ids.values())
    assert all(text.startswith("order_") for worker in workers for text in worker.ids["texts"])
    total = sum(assert_distinct(*(worker.ids[name] for worker in workers)) for name in NAMES)
    sequence = sorted(id for worker in workers for id in worker.ids["sequence"])
    assert sequence[-1] - sequence[0] + 1 == len(sequence), "the sequence has a gap"
    # The first reloads bring in code, and fill the list of recent events.
    return {"ids": total, "kib_early": sizes[count // 4], "kib_at_end": sizes[-1]}


def assert_flat(figures):
    """An engine that was never freed would be some tens of KiB."""
    assert figures["kib_at_end"] - figures["kib_early"] < 512, figures
