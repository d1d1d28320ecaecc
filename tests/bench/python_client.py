"""How fast the Python client is, beside uuid.uuid4() in the same interpreter."""

import functools

from languages import python
from report import in_turns

PROGRAM = """
import asyncio, time, uuid, idmint

async def main():
    snowflakes, awaited = idmint.Generator("snowflake"), idmint.AsyncGenerator("snowflake")
    tickets, uuids, counter = (idmint.Generator(name) for name in ("daily", "uuid7", "counter"))
    for count in ({count} // 10, {count}):  # The first pass warms up.
        started = time.perf_counter_ns()
        for _ in range(count):
            {call}
    print((time.perf_counter_ns() - started) / count)

asyncio.run(main())
"""

PEER = "uuid.uuid4()"
# Each case has its call, how many are made in a round, and its goal.
CASES = {
    "Python: next()": ("snowflakes.next()", 300_000, 1),
    "Python: await next()": ("await awaited.next()", 300_000, None),
    "Python: next(key)": ("tickets.next('refund')", 200_000, None),
    "Python: next_text()": ("snowflakes.next_text()", 100_000, None),
    "Python: next_uuid(), uuid7": ("uuids.next_uuid()", 100_000, None),
    "Python: next(), a round trip an ID": ("counter.next()", 5000, None),
}


def python_client(rig, report):
    def measure(call, count):
        return {"ns": float(python(rig.daemon, PROGRAM.format(call=call, count=count)))}

    contenders = {case: functools.partial(measure, call, count) for case, (call, count, _) in CASES.items()}
    times = in_turns(contenders | {PEER: functools.partial(measure, PEER, 200_000)})
    report.comparing()
    for case, (_, _, goal) in CASES.items():
        report.compare(case, times[case], PEER, times[PEER], goal)
