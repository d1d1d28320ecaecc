"""Each kind of ID through each client, for a slow caller and one that runs flat out, beside an in-process Snowflake."""

import functools
import statistics
from dataclasses import dataclass

from report import duration, multiple

# The layouts are wide enough not to be the limit.
CONFIG = """
node: 1
generators:
  snowflake: {type: snowflake, layout: "time:41,node:1,sequence:21"}
  sharded:   {type: snowflake, layout: "time:41,node:1,sequence:17,@shard:4"}
  sequence:  {type: sequence}
  daily:     {type: daily}
  serial:    {type: serial, format: "SO{yyyy}{MM}{dd}-{n:8}", zone: Asia/Shanghai}
  serials:   {type: serial, format: "{key}-{yyyy}{MM}-{n:8}", zone: Asia/Shanghai}
  typeid:    {type: uuid7, text: typeid, prefix: cus}
  uuid7:     {type: uuid7}
  uuid4:     {type: uuid4}
"""
SLOW_PACE_MS = 40
SLOW_CALLS = 25


@dataclass(frozen=True)
class Row:
    kind: str
    generator: str
    gives: str  # integer, uuid or text
    keys: int  # how many are named in turn; they are the numbers 100,000 + 37 × i
    slow_goal: float | None  # the most that a call may cost, in times the peer's
    flat_out_goal: float | None

    def __str__(self):
        return f"{self.kind}, {self.keys:,} key{'s' * (self.keys > 1)}" if self.keys else self.kind


def with_keys(kind, generator, gives, slow_goal, flat_out_goal, counts=(1, 100, 10_000)):
    return [Row(kind, generator, gives, keys, slow_goal, flat_out_goal) for keys in counts]


ROWS = [
    Row("a snowflake", "snowflake", "integer", 0, 1.5, 0.5),
    Row("a strict sequence", "sequence", "integer", 0, 1.5, 0.5),
    Row("a daily", "daily", "integer", 0, 1.5, 0.5),
    *with_keys("a sequence", "sequence", "integer", 3, 1.5, (1, 37, 100, 10_000)),
    *with_keys("a daily", "daily", "integer", 3, 1.5),
    *with_keys("a snowflake with @shard", "sharded", "integer", 3, 1.5),
    Row("a serial", "serial", "text", 0, 4, 2),
    *with_keys("a serial", "serials", "text", 4, 2),
    Row("a TypeID", "typeid", "text", 0, 4, 2),
    Row("uuid7", "uuid7", "uuid", 0, 4, 1.5),
    Row("uuid4", "uuid4", "uuid", 0, 4, 1.5),
]


def time_cell(measure, row, pace_ms, rounds):
    """Gives a call's time, the peer's, and the ratio."""
    figures = []
    for _ in range(rounds):
        ours = measure(row, pace_ms)
        if "cost" not in ours:
            theirs = measure(None, pace_ms)["ns"]
            ours |= {"peer_ns": theirs, "cost": ours["ns"] / theirs}
        figures.append(ours)
    return [statistics.median(each[name] for each in figures) for name in ("ns", "peer_ns", "cost")]


def print_grid(report, client, peer, measure, goals_of=None, rows=ROWS, rounds=3):
    """`measure(row, pace_ms)` gives {"ns": ...} for one round of a cell, and for the peer if the row is None.

    A pace of 0 is flat out. The machine's speed drifts, so each cell takes turns with the peer. If `measure` does that
    itself, it also gives "peer_ns" and their ratio, "cost". `goals_of(row)` may give other goals than the row's own.
    """
    report.heading(
        f"{client}, beside {peer}", "slow", "the peer", "cost", "goal", "flat out", "the peer", "cost", "goal"
    )
    for row in rows:
        cells = []
        goals = goals_of(row) if goals_of else (row.slow_goal, row.flat_out_goal)
        for pace_ms, goal in zip((SLOW_PACE_MS, 0), goals, strict=True):
            ours, theirs, cost = time_cell(measure, row, pace_ms, rounds)
            what = f"{client}, {row}, {'slow' if pace_ms else 'flat out'}"
            verdict = report.verdict(what, cost <= goal, f"{goal:.3g}×") if goal else ""
            cells += [duration(ours), duration(theirs), multiple(cost), verdict]
        report.row(row, *cells)


def measure_c(rig, daemon, row, pace_ms):
    count = SLOW_CALLS if pace_ms else 2_000_000
    if row is None:
        return rig.case("mutex-snowflake", count, 1, daemon=daemon)
    return rig.case("cell", row.generator, row.gives, row.keys, pace_ms, count, daemon=daemon)


def grid_c(rig, report):
    print_grid(report, "C", "a Snowflake class", functools.partial(measure_c, rig, rig.new_daemon(CONFIG)))
