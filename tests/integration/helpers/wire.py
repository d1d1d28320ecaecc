"""The binary protocol, written from docs/protocol.md and sharing no code with the product."""

import collections
import struct

NEXT, STATUS, NODES, PING, READY, LOG_IN, NEXT_TEXT = range(1, 8)
ACCEPT_CLOCK, RAISE, ADOPT, ACKNOWLEDGE, RELOAD = range(16, 21)
PAUSE, RESUME, PREVIEW_RAISE, PAUSE_FLEET, RESUME_FLEET, STORE_INIT, STORE_RECOVER = range(21, 28)
OK, INVALID, UNSUPPORTED, UNKNOWN_NAME, NO_NODE, EXHAUSTED, ROLLBACK, UNAVAILABLE, TIMEOUT = range(9)
NOT_ADMIN, TOO_MANY_KEYS, BUSY, MADE_BY_CLIENT, UNAUTHORIZED = 9, 10, 11, 12, 13

Reply = collections.namedtuple("Reply", "code flags body")
Run = collections.namedtuple("Run", "first stride count window_ms kind")


def frame(code, body=b"", flags=0):
    return struct.pack("<BBHI", 0xD1, code, flags, len(body)) + body


def next_body(name, count=1, timeout_ms=20000):
    name = name.encode() if isinstance(name, str) else name
    return struct.pack("<IIB", count, timeout_ms, len(name)) + name


def next_frame(name="snowflake", count=1, timeout_ms=20000):
    return frame(NEXT, next_body(name, count, timeout_ms))


def read_exactly(connection, count):
    data = b""
    while len(data) < count:
        part = connection.recv(count - len(data))
        if not part:
            raise EOFError
        data += part
    return data


def read_reply(connection):
    magic, code, flags, length = struct.unpack("<BBHI", read_exactly(connection, 8))
    assert magic == 0xD1
    return Reply(code, flags, read_exactly(connection, length))


def ask(connection, request):
    connection.sendall(request)
    return read_reply(connection)


def as_run(reply):
    assert reply.code == OK, reply
    return Run(*struct.unpack_from("<QQIIB", reply.body))


def as_texts(reply):
    assert reply.code == OK, reply
    texts, rest = [], reply.body[8:]
    while rest:
        texts.append(rest[1 : 1 + rest[0]].decode())
        rest = rest[1 + rest[0] :]
    return texts


def as_ids(reply):
    run = as_run(reply)
    return [run.first + i * run.stride for i in range(run.count)]


def take(connection, name="snowflake", count=1):
    return as_ids(ask(connection, next_frame(name, count)))


def take_text(connection, name):
    """One ID, as the daemon itself writes it."""
    reply = ask(connection, frame(NEXT_TEXT, next_body(name)))
    assert reply.code == OK, reply
    return reply.body[9:].decode()
