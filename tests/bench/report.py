"""Measures contenders in turns, and prints what came of it."""

import statistics

ROUNDS = 7


def duration(nanoseconds):
    unit, size = next(
        (unit, size) for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 0)) if nanoseconds >= size
    )
    return f"{nanoseconds / max(size, 1):.3g} {unit}"


def mib(kib):
    return f"{kib / 1024:.1f} MiB"


def multiple(ratio):
    return f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}×"


def in_turns(contenders, rounds=ROUNDS):
    """Gives each contender's time in each round. Taking turns spreads the machine's moods over them all."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            times[name].append(measure()["ns"])
    return times


def with_spread(times):
    median = statistics.median(times)
    return f"{duration(median)} ±{50 * (max(times) - min(times)) / median:.0f}%"


class Report:
    def __init__(self):
        self.misses = []

    def heading(self, *columns):
        print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def row(self, *cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    def verdict(self, what, met, goal):
        if not met:
            self.misses.append(what)
        return f"{goal}: {'met' if met else 'MISSED'}"

    def comparing(self):
        self.heading("case", "idmint", "peer", "its time", "idmint's speed", "goal")

    def compare(self, case, ours, peer, theirs, goal=None):
        ratio = statistics.median(theirs) / statistics.median(ours)
        verdict = self.verdict(f"{case}, beside {peer}", ratio >= goal, f"{goal:g}×") if goal else ""
        self.row(case, with_spread(ours), peer, with_spread(theirs), multiple(ratio), verdict)
