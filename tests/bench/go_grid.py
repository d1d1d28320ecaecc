"""The Go client in the grid, beside bwmarrin/snowflake."""

import json
from pathlib import Path

import go_client
import grid
from harness import run, succeed


def goals_of(row):
    """Only the snowflake has goals: 0.67 of the peer's speed for a slow caller, and 1.5 times it flat out."""
    return (1 / 0.67, 1 / 1.5) if row.generator == "snowflake" else (None, None)


def grid_go(rig, report):
    cell = go_client.built(Path(__file__).resolve().parent / "go")
    daemon = rig.new_daemon(grid.CONFIG)

    def measure(row, pace_ms):
        arguments = row.generator, row.gives, row.keys, pace_ms, grid.SLOW_CALLS if pace_ms else 1_000_000
        return json.loads(succeed(run(cell, *arguments, env=daemon.client_environment())))

    grid.print_grid(report, "Go", "bwmarrin/snowflake", measure, goals_of)
