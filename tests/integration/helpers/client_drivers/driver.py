"""Drives the Python client, as test_client_scenarios.py describes. The argument is the class to use."""

import asyncio
import inspect
import sys

import idmint

loop = asyncio.new_event_loop()


def finished(result):
    return loop.run_until_complete(result) if inspect.iscoroutine(result) else result


async def repeat_awaiting(call, count):
    return [await call() for _ in range(count)]


def take(generator, verb, count, *key):
    if verb == "batch":
        return finished(generator.take(count))
    method = {"next": generator.next, "uuid": generator.next_uuid, "text": generator.next_text}[verb]
    if inspect.iscoroutinefunction(method):
        return finished(repeat_awaiting(lambda: method(*key), count))
    return [method(*key) for _ in range(count)]


for line in sys.stdin:
    verb, number, *rest = line.rstrip("\n").split(" ", 2)
    try:
        if verb == "open":
            generator = getattr(idmint, sys.argv[1])(*rest, timeout=int(number) / 1000)
            print("ok", flush=True)
        else:
            print("ok", *take(generator, verb, int(number), *rest), flush=True)
    except idmint.Error as error:
        print("error", error.code, int(error.transient), error, flush=True)
