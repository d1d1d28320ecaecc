"""The grid through the Python client, beside the libraries that it replaces."""

import json
from pathlib import Path

from grid import CONFIG, ROWS, SLOW_CALLS, print_grid
from harness import run, succeed
from languages import PYTHON_CLIENT, from_pypi, python_client

# The most that a call may cost, slow and flat out, in times the peer's.
GOALS = {"a snowflake": (1 / 2, 1 / 5), "uuid7": (1, 1)}
SAMPLE = {"a snowflake", "a sequence, 100 keys", "a serial", "a TypeID"}


def grid_python(rig, report):
    daemon = rig.new_daemon(CONFIG)
    interpreter = from_pypi("snowflake-id==1.0.2", "uuid-utils==1.3.0")
    native = python_client(interpreter)

    def grid(client, peer, rows, handle="Generator", package=native, goals=GOALS):
        def measure(row, pace_ms):
            count = SLOW_CALLS if pace_ms else 200_000 if package == native else 5000
            cell = handle, row.generator, row.gives, row.keys, pace_ms, count
            env = daemon.client_environment(PYTHONPATH=package)
            return json.loads(
                succeed(run(interpreter, "-B", Path(__file__).with_name("python_cell.py"), *cell, env=env))
            )

        print_grid(report, client, peer, measure, lambda row: goals.get(str(row), (None, None)), rows, rounds=1)

    sample = [row for row in ROWS if str(row) in SAMPLE]
    grid("Python", "snowflake-id", [row for row in ROWS if row.gives != "uuid"])
    grid("Python", "uuid-utils, as uuid.UUID", [row for row in ROWS if row.gives == "uuid"])
    grid("Python, awaited", "snowflake-id", sample, "AsyncGenerator", goals={})
    grid("Python with no native module", "snowflake-id", sample, package=PYTHON_CLIENT, goals={})
