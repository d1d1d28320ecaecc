"""Does what take_ids.c does, through the Python client."""

import sys

import idmint

name, kind, count, timeout_ms = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
try:
    generator = idmint.Generator(name, timeout=timeout_ms / 1000)
    if kind == "uuid":
        ids = [generator.next_uuid() for _ in range(count)]
    else:
        ids = [generator.next(), *generator.take(count - 1)]
    print(*ids, sep="\n")
except idmint.Error as error:
    print("error", error.code, int(error.transient), error)
