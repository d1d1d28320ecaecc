"""Threads that share a handle, while an earlier value of their lent word is written back.

test_client_scenarios.py has the cases with one thread.
"""

import json
import struct

import pytest

from borrowers import RawLoan
from harness import wait_for

CONFIG = """
generators:
  seq: {type: sequence, scope: host}
  day: {type: daily, prefetch: 0, scope: host}
"""
BUSY = 2**64 - 1


def write_back_under_load(daemon, name):
    """Returns once the daemon has ended the loan for it."""
    wait_for(lambda: any(loan["issued"] for loan in daemon.status()["loans"]), "lent IDs", seconds=120)
    with daemon.connect() as connection:
        loan = RawLoan(connection, name)
        written = [0]

        def write_back():
            # A word below the floor would be refused by the terms alone.
            word, (floor,) = loan.cursor[0], struct.unpack_from("=Q", loan.terms, 16)
            if floor + 20 < word < BUSY and word != written[-1]:
                written.append(word - 20)
                loan.cursor[0] = word - 20
            return not loan.has_lender()

        wait_for(write_back, "the loan to end")
    assert "loan_spoiled" in daemon.findings()


@pytest.mark.parametrize("name", ["seq", "day"])
def test_libidmints_ids_never_fall(host, name):
    daemon = host(CONFIG).init().start()
    hammer = daemon.hammer(name, threads=4, pause_us=20_000)
    write_back_under_load(daemon, name)
    assert hammer.ids(stop=True)


def test_javas_ids_never_fall(host, java):
    daemon = host(CONFIG).init().start()
    (board := daemon.folder / "board").write_bytes(bytes(8))
    user = java(daemon.socket, "seq", borrows=True)
    user.tell(f"take-in-order 4 {board}")
    write_back_under_load(daemon, "seq")
    assert any(json.loads(user.ask("stop")))
