"""./dev bench [CASE...]: prints Markdown tables."""

import sys

import callers
import footprint
import go_grid
import grid
import java
import listeners
import many_keys
import node_grid
import offline
import postgres
import python_grid
import roll_call
import speed
import texts
from many_clients import allow_many_descriptors
from report import Report
from rig import Rig

USUAL = [
    grid.grid_c,
    java.grid_java,
    go_grid.grid_go,
    node_grid.grid_node,
    python_grid.grid_python,
    callers.callers,
    callers.daemon_cpu,
    speed.buffered,
    speed.threads,
    speed.ceiling,
    speed.round_trips,
    speed.many_clients,
    listeners.tcp,
    listeners.http,
    speed.uuids,
    java.java,
    texts.serials,
    postgres.postgres,
    offline.next_as_text,
    offline.encode,
    offline.decode_find,
    offline.backfill,
    speed.fleet,
    roll_call.roll_call,
    roll_call.idle_fleet,
    footprint.idle,
    footprint.keys,
    footprint.connections,
    footprint.never_read,
    many_keys.distant_store,
    many_keys.all_at_once,
    many_keys.cost_of_a_key,
    many_keys.status_flood,
    many_keys.million_keys,
]
CASES = {case.__name__.replace("_", "-"): case for case in USUAL + [footprint.soak]}

if not set(sys.argv[1:]) <= set(CASES):
    sys.exit(f"usage: ./dev bench [CASE...]\ncases: {', '.join(CASES)}; all but soak run by default")

allow_many_descriptors()
report = Report()
for case in [CASES[name] for name in sys.argv[1:]] or USUAL:
    with Rig() as rig:
        case(rig, report)
print("\nMissed: " + "; ".join(report.misses) if report.misses else "\nEvery goal was met.")
