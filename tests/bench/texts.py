"""What a serial costs where it is not lent."""

from harness import succeed
from report import ROUNDS, in_turns
from servers import Postgres, stores_config


def serials(rig, report):
    store = rig.new_store(Postgres)
    serial = 'type: serial, format: "SO{yyyy}{MM}{dd}-{n:8}", zone: Asia/Shanghai, store: pg'
    generators = f"""
generators:
  usual:   {{{serial}, lend: off}}
  strict:  {{{serial}, segment: 1}}
  counter: {{type: sequence, store: pg, lend: off}}
"""
    shared = rig.new_daemon(stores_config(pg=store.settings(heartbeat="1s")) + generators)
    for name in ("usual", "strict", "counter"):
        succeed(shared.cli("raise", name, "--above", 0))

    def beside_a_sequence(case, name, daemon):
        rounds = [rig.case("text-and-number", name, "counter", 20_000, daemon=daemon) for _ in range(ROUNDS)]
        ours, theirs = ([figures[kind] for figures in rounds] for kind in ("text", "number"))
        report.compare(case, ours, "a sequence's", theirs, round(1 / 1.2, 3))

    report.comparing()
    beside_a_sequence("a local serial's round trip", "serial", rig.daemon)
    beside_a_sequence("the same on PostgreSQL", "usual", shared)
    times = in_turns(
        {
            "strict": lambda: rig.case("next-text", "strict", 300, daemon=shared),
            "nextval": lambda: rig.case("postgres-nextval", 15_000, rig.postgres),
        }
    )
    report.compare("the same with segment: 1", times["strict"], "PostgreSQL nextval", times["nextval"])
