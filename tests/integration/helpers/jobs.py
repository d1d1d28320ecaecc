"""Gives a store its jobs one by one, with no daemon to choose them. See programs/run_jobs.cpp."""

import json
import select
import subprocess

import pytest

from harness import BIN, assert_distinct, clean_environment
from servers import stores_config

HEALTHY = {"risk": ""}
FIRST_SWAP = {"swaps": [["host/a", "", "t1", "one"]], "reads": ["host/a"]}
FIRST_RECORD = {"host/a": ["t1", "one"]}


class Jobs:
    def __init__(self, folder, settings, prefix, env):
        self.prefix = prefix
        (folder / "idmint.yaml").write_text(stores_config(shared=settings))
        self.process = subprocess.Popen(
            [BIN / "run_jobs", folder / "idmint.yaml"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=clean_environment(**env),
        )

    def send(self, job):
        print(json.dumps(job), file=self.process.stdin, flush=True)

    def has_replied(self):
        return bool(select.select([self.process.stdout], [], [], 0)[0])

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def run(self, job):
        self.send(job)
        return self.receive()

    def probe(self):
        return self.run("probe")

    def nodes(self):
        return self.run("nodes")

    def exchange(self, job="check_in", **records):
        return self.run({"job": job, **records})

    def adds(self, tags, amount=1, **options):
        return [{"key": self.prefix + tag, "amount": amount, **options} for tag in tags]

    def add(self, tags, amount=1, **options):
        return self.run(self.adds(tags, amount, **options))

    def close(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def jobs(scratch, cleanup):
    """jobs(server, port=None, env={}, password=None, **settings)"""

    def make(server, port=None, env=None, password=None, **settings):
        folder = scratch()
        if password:
            (folder / "secret").write_text(password)
            settings |= {"user": "ids", "password_file": str(folder / "secret")}
        made = Jobs(folder, server.settings(port, **{"timeout": "1m"} | settings), server.counter_prefix, env or {})
        cleanup.callback(made.close)
        return made

    return make


def marked(runner, tag, amount=1, **options):
    """Gives [first, end, before, mark]."""
    (result,) = runner.exchange(runner.adds([tag], amount, **{"has_mark": True} | options))["result"]
    return result


def marks(runner):
    records = runner.exchange(list="mark/")["records"]
    return {name.removeprefix("mark/" + runner.prefix): int(value) for name, (_, value) in records.items()}


def assert_racing_hosts_see_each_counter_at_its_mark(runners):
    names = [f"k{number}" for number in range(60)]
    taken = {name: [] for name in names}
    for step in range(40):
        for host, runner in enumerate(runners):
            swap = [f"host/{host}", f"t{step - 1}" if step else "", f"t{step}", ""]
            adds = runner.adds(names, 2, create=True, has_mark=True)
            runner.send({"job": adds, "swaps": [swap], "reads": [swap[0]]})
        for host, runner in enumerate(runners):
            reply = runner.receive()
            assert reply.get("records") == {f"host/{host}": [f"t{step}", ""]}, reply
            for name, result in zip(names, reply["result"], strict=True):
                if result != "locked":
                    first, end, before, mark = result
                    assert before == mark
                    taken[name].append(list(range(first, end)))
    assert marks(runners[0]) == {name: assert_distinct(*segments) + 1 for name, segments in taken.items()}
