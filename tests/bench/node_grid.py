"""The Node client in the grid, beside @sapphire/snowflake."""

import contextlib
import functools
import shutil
import subprocess
from pathlib import Path

import grid
import node_client
from languages import from_npm

PEER = "@sapphire/snowflake"
PEER_VERSION = "3.5.5"
FLAT_OUT_CALLS = 300_000
AWAITED_ROWS = [
    row
    for row in grid.ROWS
    if (row.generator, row.keys) in (("snowflake", 0), ("sequence", 100), ("typeid", 0), ("uuid7", 0))
]


@contextlib.contextmanager
def cell(daemon, program, row, *manner):
    """Gives a way to time one round at some pace. The process lasts for all of them."""
    command = ["node", program, row.generator, row.gives, str(row.keys), *manner]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=daemon.client_environment(), **pipes) as process:

        def measure(pace_ms):
            print(pace_ms, grid.SLOW_CALLS if pace_ms else FLAT_OUT_CALLS, file=process.stdin, flush=True)
            ours, theirs = map(float, process.stdout.readline().split())
            return {"ns": ours, "peer_ns": theirs, "cost": ours / theirs}

        yield measure


def goals_of(row):
    """A snowflake is to have 2 and 3 times the peer's speed."""
    return (0.5, 0.33) if row.generator == "snowflake" else (None, None)


def grid_node(rig, report):
    project = node_client.project(rig.folder())
    shutil.copytree(from_npm(f"{PEER}@{PEER_VERSION}") / "node_modules" / PEER, project / "node_modules" / PEER)
    program = shutil.copy(Path(__file__).parent / "node_cell.mjs", project)
    daemon = rig.new_daemon(grid.CONFIG)
    with contextlib.ExitStack() as present_row:

        @functools.lru_cache(maxsize=1)
        def cell_of(row, manner):
            present_row.close()
            return present_row.enter_context(cell(daemon, program, row, *manner))

        def measure(*manner):
            return lambda row, pace_ms: cell_of(row, manner)(pace_ms)

        grid.print_grid(report, "Node, Sync", PEER, measure("Sync", "warm"), goals_of)
        # A slow caller takes minutes to make the calls after which V8 compiles its code.
        grid.print_grid(report, "Node, Sync, in a new process", PEER, measure("Sync", "fresh"), goals_of, grid.ROWS[:1])
        grid.print_grid(report, "Node, awaited", PEER, measure("", "warm"), lambda _: (None, None), AWAITED_ROWS)
