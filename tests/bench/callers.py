"""What a caller pays beyond the cells of grid.py, and what it costs the daemon."""

import concurrent.futures
import statistics
import time

from report import in_turns
from rig import cpu_nanoseconds

PEER = "in-process Snowflake"
SAMPLES = 3
WARM_UP_SECONDS = 10  # Each key is made and lent, and its segments grow to fit.


def callers(rig, report):
    def paced(rate, count, percentile, names):
        def measure(*arguments):
            return lambda: {"ns": rig.case(*arguments)[percentile]}

        contenders = {name: measure("paced", name, rate, count) for name in names}
        return in_turns(contenders | {PEER: measure("paced-mutex-snowflake", count, rate)}, 5)

    report.comparing()
    slow = paced(20, 40, "p50", ["unlent"])
    report.compare("snowflake with lend: off, 20 IDs a second, p50", slow["unlent"], PEER, slow[PEER])

    steady = paced(1000, 3000, "p99", ["snowflake", "unlent"])
    report.compare("snowflake, 1,000 a second, p99", steady["snowflake"], PEER, steady[PEER], 0.333)
    report.compare("snowflake with lend: off, the same", steady["unlent"], PEER, steady[PEER])


def daemon_cpu(rig, report):
    """A caller that is held up takes longer than it should, which would flatter the share. So its rate is shown."""
    report.heading("the daemon's CPU under", "IDs a second, as reached", "of one core", "goal")
    for case, name, keys, rate, goal in (
        ("100,000 lent snowflakes a second", "snowflake", 0, 100_000, 0.01),
        ("100,000 lent IDs of a sequence", "sequence", 0, 100_000, 0.01),
        ("the same over 100 keys", "sequence", 100, 100_000, 0.01),
        ("the same over 10,000 keys", "sequence", 10_000, 100_000, 0.01),
        ("20,000 round trips a second", "counter", 0, 20_000, 0.3),
    ):
        seconds = 3 * SAMPLES + WARM_UP_SECONDS + 2
        arguments = ("paced-keys", name, rate, seconds * rate, keys) if keys else ("paced", name, rate, seconds * rate)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            caller = pool.submit(rig.case, *arguments, daemon=rig.daemon)
            time.sleep(WARM_UP_SECONDS)
            samples = [sample(rig.daemon, name) for _ in range(SAMPLES)]
            caller.result()
        reached, share = (statistics.median(each) for each in zip(*samples, strict=True))
        verdict = report.verdict(f"the daemon's CPU under {case}", share <= goal, f"{goal:.0%}")
        report.row(case, f"{reached:,.0f}", f"{share:.2%}", verdict)


def sample(daemon, name):
    """IDs a second, and the share of a core, over three seconds."""

    def issued():
        return next(each["issued"] for each in daemon.status()["generators"] if each["name"] == name)

    issued_before, cpu_before, started = issued(), cpu_nanoseconds(daemon), time.monotonic()
    time.sleep(3)
    cpu, took = cpu_nanoseconds(daemon) - cpu_before, time.monotonic() - started
    return (issued() - issued_before) / took, cpu / 1e9 / took
