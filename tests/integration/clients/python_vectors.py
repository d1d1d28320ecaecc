"""Holds the Python client to tests/vectors/vectors.txt, whose path is the argument.

The C++ of its native module is held to them by tests/unit/vectors_test.cpp.
"""

import collections
import struct
import sys
import uuid
from pathlib import Path
from unittest import mock

import idmint
from idmint import _buffered, _wire

FORMS = ["integer", "uuid7", "uuid4"]
STYLES = ["plain", "base32", "ulid", "type_id", "serial"]


def style_of(vector):
    """By way of a LAYOUT reply, which must be refused if it is cut short."""
    before = vector["before"].encode()
    reply = struct.pack("<qqB4sI3s", 0, 0, 4, b"type", 3, b"a:1")
    reply += struct.pack("<BBBQB", FORMS.index(vector["form"]), STYLES.index(vector["style"]), 0, 0, len(before))
    reply += before + b"\0"
    for length in range(len(reply)):
        try:
            _wire.read_style(reply[:length])
        except _wire.Malformed:
            continue
        raise AssertionError(f"it took the first {length} bytes")
    return _wire.read_style(reply + b"later additions")


def id_of(vector):
    return int(vector["id"]) if vector["form"] == "integer" else uuid.UUID(vector["id"])


def check_read(vector):
    assert style_of(vector).read(vector["text"]) == id_of(vector)


def check_text(vector):
    assert style_of(vector).write(id_of(vector)) == vector["text"]
    check_read(vector)


def check_refused(vector):
    assert style_of(vector).read(vector["text"]) is None


def check_uuid7(vector):
    with mock.patch("os.urandom", lambda count: int(vector["random"]).to_bytes(8, "big")[:count]):
        assert str(_wire.complete_uuid7(int(vector["number"]))) == vector["uuid"]


def check_batch(vector):
    size = _buffered.batch_size(int(vector["used"]), int(vector["elapsed_ns"]) / 1e9, int(vector["window_ms"]) / 1e3)
    assert size == min(int(vector["size"]), _buffered._MAX_BATCH_SIZE)


def check_error(vector):
    code, name = int(vector["code"]), vector["name"].upper()
    if name == "WOULD_BLOCK":  # No call of this client can meet it.
        return
    assert code == getattr(_wire if name in ("MADE_BY_CLIENT", "TEXT_ONLY") else idmint.Code, name)
    assert idmint.Error(code, "").transient == (vector["transient"] == "1")


CHECKS = {
    "text": check_text,
    "read": check_read,
    "refused": check_refused,
    "uuid7": check_uuid7,
    "batch": check_batch,
    "error": check_error,
}

# The Python code borrows nothing and decodes nothing, and the daemon fills in its @fields and writes its serials.
OF_NO_USE = {"take", "interrupted_take", "preset", "layout", "field", "serial"}

seen = set()
for number, line in enumerate(Path(sys.argv[1]).read_text(encoding="utf-8").split("\n"), 1):
    if not line or line.startswith("#"):
        continue
    kind, *fields = line.split("\t")
    seen.add(kind)
    unescaped = (field.replace(r"\t", "\t").replace(r"\r", "\r").replace(r"\n", "\n") for field in fields)
    try:
        if kind not in OF_NO_USE:
            CHECKS[kind](collections.defaultdict(str, (field.split("=", 1) for field in unescaped)))
    except Exception as error:
        raise AssertionError(f"line {number}: {line}") from error
assert seen == CHECKS.keys() | OF_NO_USE
