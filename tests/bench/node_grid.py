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
def warm_cell(daemon, program, row, suffix):
    """Gives a way to time one round at some pace. The process lasts for all of them, so that its code stays hot."""
    command = ["node", program, row.generator, row.gives, str(row.keys), suffix]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=daemon.client_environment(), **pipes) as process:

        def measure(pace_ms):
            print(pace_ms, grid.SLOW_CALLS if pace_ms else FLAT_OUT_CALLS, file=process.stdin, flush=True)
            ours, theirs = map(float, process.stdout.readline().split())
            return {"ns": ours, "peer_ns": theirs, "cost": ours / theirs}

        yield measure


def goals_of(row):
    """A snowflake is to have 2 and 3 times the peer's speed."""
    return (1 / 2, 1 / 3) if row.generator == "snowflake" else (None, None)


def grid_node(rig, report):
    project = node_client.project(rig.folder())
    shutil.copytree(from_npm(f"{PEER}@{PEER_VERSION}") / "node_modules" / PEER, project / "node_modules" / PEER)
    program = shutil.copy(Path(__file__).parent / "node_cell.mjs", project)
    daemon = rig.new_daemon(grid.CONFIG)
    with contextlib.ExitStack() as present_row:

        @functools.lru_cache(maxsize=1)
        def cell_of(row, suffix):
            present_row.close()
            return present_row.enter_context(warm_cell(daemon, program, row, suffix))

        def measure(suffix, row, pace_ms):
            return cell_of(row, suffix)(pace_ms)

        grid.print_grid(report, "Node, Sync", PEER, functools.partial(measure, "Sync"), goals_of)
        awaited = functools.partial(measure, "")
        grid.print_grid(report, "Node, awaited", PEER, awaited, lambda _: (None, None), AWAITED_ROWS)
