"""What IDs cost as text."""

import functools

from harness import succeed
from report import in_turns
from servers import Postgres, stores_config


def serials(rig, report):
    store = rig.new_store(Postgres)
    serial = 'type: serial, format: "SO{yyyy}{MM}{dd}-{n:8}", zone: Asia/Shanghai, store: pg'
    generators = f"""
generators:
  usual:   {{{serial}}}
  strict:  {{{serial}, segment: 1}}
  counter: {{type: sequence, store: pg}}
"""
    shared = rig.new_daemon(stores_config(pg=store.settings()) + generators)
    for name in ("usual", "strict", "counter"):
        succeed(shared.cli("raise", name, "--above", 0))
    in_store = functools.partial(rig.case, daemon=shared)
    times = in_turns(
        {
            "serial": lambda: rig.case("next-text", "serial", 10_000),
            "sequence": lambda: rig.case("next", "counter", 10_000, 1, 1),
            "usual": lambda: in_store("next-text", "usual", 10_000),
            "stored sequence": lambda: in_store("next", "counter", 10_000, 1, 1),
            "strict": lambda: in_store("next-text", "strict", 50),
            "typeid": lambda: rig.case("next-text", "typeid", 100_000),
        },
        51,
    )
    report.comparing()
    within = round(1 / 1.2, 3)
    report.compare("a serial's round trip", times["serial"], "a sequence's", times["sequence"], within)
    report.compare("the same on PostgreSQL", times["usual"], "a sequence's there", times["stored sequence"], within)
    report.compare("the same with segment: 1", times["strict"], "the usual segments", times["usual"])
    report.compare("a buffered TypeID", times["typeid"], "a sequence's round trip", times["sequence"])
