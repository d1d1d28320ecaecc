"""What a caller pays at the rates at which programs really take IDs, and what it costs the daemon."""

import statistics
import time

from report import in_turns
from rig import cpu_nanoseconds

PEER = "in-process Snowflake"


def callers(rig, report):
    def paced(rate, count, percentile, cases):
        def measure(*arguments):
            return lambda: {"ns": rig.case(*arguments)[percentile]}

        contenders = {name: measure(case, name, rate, count) for name, case in cases.items()}
        return in_turns(contenders | {PEER: measure("paced-mutex-snowflake", count, rate)}, 5)

    report.comparing()
    integers = dict.fromkeys(("snowflake", "sequence", "daily", "unlent"), "paced")
    slow = paced(20, 40, "p50", integers | {"uuid7": "paced-uuid"})
    for name, goal in (("snowflake", 0.5), ("sequence", 0.5), ("daily", None), ("uuid7", None)):
        report.compare(f"{name}, 20 IDs a second, p50", slow[name], PEER, slow[PEER], goal)
    report.compare("snowflake with lend: off, the same", slow["unlent"], PEER, slow[PEER])

    steady = paced(1000, 3000, "p99", dict.fromkeys(("snowflake", "unlent"), "paced"))
    report.compare("snowflake, 1,000 a second, p99", steady["snowflake"], PEER, steady[PEER], 0.333)
    report.compare("snowflake with lend: off, the same", steady["unlent"], PEER, steady[PEER])

    flat_out = in_turns(
        {
            "sequence": lambda: rig.case("next", "sequence", 20_000_000, 1, 1),
            PEER: lambda: rig.case("mutex-snowflake", 5_000_000, 1),
        }
    )
    report.compare("strict, gapless sequence, flat out", flat_out["sequence"], PEER, flat_out[PEER], 1.5)


def daemon_cpu(rig, report):
    """A caller that is held up takes longer than it should, which would flatter the share. So its rate is shown."""
    report.heading("the daemon's CPU under", "IDs a second, as reached", "of one core", "goal")
    for case, name, rate, goal in (
        ("100,000 lent snowflakes a second", "snowflake", 100_000, 0.01),
        ("100,000 lent IDs of a sequence", "sequence", 100_000, 0.01),
        ("20,000 round trips a second", "counter", 20_000, 0.3),
    ):
        shares, rates = [], []
        for _ in range(5):
            before, started = cpu_nanoseconds(rig.daemon), time.monotonic()
            rig.case("paced", name, rate, 3 * rate)
            took = time.monotonic() - started
            shares.append((cpu_nanoseconds(rig.daemon) - before) / 1e9 / took)
            rates.append(3 * rate / took)
        share = statistics.median(shares)
        verdict = report.verdict(f"the daemon's CPU under {case}", share <= goal, f"{goal:.0%}")
        report.row(case, f"{statistics.median(rates):,.0f}", f"{share:.2%}", verdict)
