"""Drives the Python client, as test_client_scenarios.py describes. The argument is the class to use."""

import asyncio
import inspect
import sys
import uuid

import idmint

loop = asyncio.new_event_loop()


def finished(result):
    return loop.run_until_complete(result) if inspect.iscoroutine(result) else result


async def repeat_awaiting(call, count):
    return [await call() for _ in range(count)]


def convert(generator, verb, text):
    if verb == "to-text":
        return finished(generator.to_text(int(text) if text.lstrip("-").isdigit() else uuid.UUID(text)))
    id = finished(generator.from_text(text))
    # Other clients have a call for each kind, and Python has one for both.
    if isinstance(id, uuid.UUID) != (verb == "uuid-from-text"):
        raise idmint.Error(
            idmint.Code.WRONG_KIND, f"the generator makes {'integers' if isinstance(id, int) else 'UUIDs'}"
        )
    return id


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
        elif verb in ("to-text", "from-text", "uuid-from-text"):
            print("ok", convert(generator, verb, "".join(rest)), flush=True)
        else:
            print("ok", *take(generator, verb, int(number), *rest), flush=True)
    except idmint.Error as error:
        print("error", error.code, int(error.transient), error, flush=True)
