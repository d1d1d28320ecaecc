"""A client that takes full batches in a loop: `max_rate` holds it back, and the log names it."""

import os
import time

import wire
from harness import wait_for

FULL_BATCH = 2**20


def test_the_log_names_who_used_up_a_sequence(host):
    daemon = host("generators: {invoices: {type: sequence, max: 2147483647}}").init().start()
    with daemon.connect() as connection:
        while (reply := wire.ask(connection, wire.next_frame("invoices", FULL_BATCH))).code == wire.OK:
            pass
    assert reply.code == wire.EXHAUSTED
    wait_for(lambda: "is exhausted" in daemon.log(), "the end to be logged")
    lines = [line for line in daemon.log().splitlines() if "heaviest user" in line]
    assert len(lines) == 2 and "80%" in lines[0]
    assert all(f"uid {os.getuid()}" in line and f"pid {os.getpid()}" in line for line in lines)


def test_max_rate_holds_a_user_back_on_all_connections_and_keys_together(host):
    daemon = host("generators: {invoices: {type: sequence, max_rate: 1000}}").init().start()
    began, taken = time.monotonic(), 0
    for turn in range(60):
        with daemon.connect() as connection:
            taken += wire.as_run(wire.ask(connection, wire.next_frame(f"invoices:{turn % 3}", FULL_BATCH))).count
    # The daemon reads its clock to the millisecond.
    assert 1000 < taken <= 1000 * (time.monotonic() - began + 1.002)


def test_a_request_that_max_rate_cannot_serve_in_time_says_why(host):
    daemon = host("generators: {invoices: {type: sequence, max_rate: 1}}").init().start()
    with daemon.connect() as connection:
        wire.take(connection, "invoices")
        replies = [wire.ask(connection, wire.next_frame("invoices", timeout_ms=50)) for _ in range(5)]
    assert any(reply.code == wire.TIMEOUT and b"max_rate" in reply.body for reply in replies)
