"""One cell of the grid, through the Python client and its peer in turns. grid.py says what the arguments mean."""

import asyncio
import gc
import itertools
import json
import statistics
import sys
import time

import idmint
import snowflake
import uuid_utils.compat

# Each call is spelt out as a program would have it, since a wrapper would cost as much as the call.
LOOPS = """
async def flat_out(keys):
    started = now()
    ids = [{call} for key in keys]
    return (now() - started) / len(keys), ids

async def once(key):
    started = now()
    id = {call}
    return now() - started, [id]
"""
ROUNDS = 7
CALLS_TO_GROW_A_SEGMENT = 330


def loops(call, **names):
    names["now"] = time.perf_counter_ns
    exec(LOOPS.format(call=call), names)
    return names


async def main(handle, name, gives, key_count, pace_ms, count):
    method = {"integer": "next", "uuid": "next_uuid", "text": "next_text"}[gives]
    call = f"{'await ' * (handle == 'AsyncGenerator')}ours.{method}({'key' * (key_count > 0)})"
    ours = loops(call, ours=getattr(idmint, handle)(name))
    if gives == "uuid":
        peer = loops("make()", make=getattr(uuid_utils.compat, name))
    else:
        peer = loops("next(theirs)", theirs=snowflake.SnowflakeGenerator(1))

    keys = itertools.cycle([str(100_000 + 37 * key) for key in range(key_count)] or [None])
    if key_count and not pace_ms:
        await ours["flat_out"](list(itertools.islice(keys, key_count * CALLS_TO_GROW_A_SEGMENT)))
    for contender in (ours, peer):
        for _ in range(3):
            await contender["flat_out"](list(itertools.islice(keys, key_count + 3)))
            for _ in range(10):  # Python specialises a function once it has run a few times.
                await contender["once"](next(keys))

    times, taken = {"ns": [], "peer_ns": []}, []
    for _ in range(count if pace_ms else ROUNDS):
        asked = list(itertools.islice(keys, 1 if pace_ms else count))
        for figure, contender in (("peer_ns", peer), ("ns", ours)):
            time.sleep(pace_ms / 1000)
            nanoseconds, ids = await (contender["once"](*asked) if pace_ms else contender["flat_out"](asked))
            times[figure].append(nanoseconds)
        taken += zip(asked, ids, strict=True)
    assert len(set(taken)) == len(taken)
    figures = {figure: statistics.median(each) for figure, each in times.items()}
    print(json.dumps(figures | {"cost": figures["ns"] / figures["peer_ns"]}))


gc.disable()  # Its passes over the IDs that are kept would be charged to whichever call they interrupt.
asyncio.run(main(*sys.argv[1:4], *map(int, sys.argv[4:])))
