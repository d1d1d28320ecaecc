"""Lent cursors, on the real daemon and library."""

import contextlib
import fcntl
import mmap
import os
import random
import resource
import signal
import time

import pytest

import wire
from borrowers import Handle, OrderedClients, RawLoan
from harness import HOUR, assert_distinct, increasing, succeed, twitter_seconds, wait_for
from network import over_tcp

STRICT = """
node: 39
socket_mode: '0666'
generators:
  flake: {type: snowflake, prefetch: 0}
  day: {type: daily, prefetch: 0}
  seq: {type: sequence}
  shared: {type: sequence, lend: group}
"""
KILLS = int(os.environ.get("IDMINT_TEST_KILLS", 100))


def generator(status, name):
    return next(found for found in status["generators"] if found["name"] == name)


def assert_no_gap_or_repeat(lists):
    total = sum(map(len, lists))
    seen = bytearray(total + 1)
    for ids in lists:
        for id in ids:
            seen[id] = 1
    assert seen.count(1) == total and not seen[0]
    return total


@pytest.mark.parametrize("name", ["snowflake", "uuid7", "sequence", "sequence:key", "daily"])
def test_a_slow_caller_makes_no_round_trips_and_is_counted_all_the_same(daemon, cleanup, name):
    handle = Handle(daemon, cleanup, name)
    taken = []
    for _ in range(12):
        taken += handle.texts("uuid") if name == "uuid7" else handle.ids()
        time.sleep(0.02)
    assert increasing(taken)
    assert sorted(handle.lent_pages()) == ["r--s", "rw-s"]

    status = daemon.status()
    assert generator(status, name.split(":")[0])["issued"] == 12
    (client,) = status["clients"]["busiest"]
    assert (client["pid"], client["issued"]) == (handle.process.pid, 12)
    (loan,) = status["loans"]
    assert (loan["name"], loan["holder"], loan["borrowers"]) == (name, f"uid {os.getuid()}", 1)
    assert loan["issued"] == 12 - client["requests"] > 0
    assert f"pid {handle.process.pid}" in loan["busiest"][0]["process"]
    assert f"pid {handle.process.pid}" in succeed(daemon.cli("status")).split("LENT CURSOR")[1]
    assert "\nidmint_borrowers 1\n" in succeed(daemon.cli("status", "--prometheus"))


@pytest.mark.parametrize("total", [1_000_000, pytest.param(10_000_000, marks=pytest.mark.long)])
def test_sixteen_processes_and_socket_clients_count_together_through_restarts_and_reloads(listening, cleanup, total):
    daemon = listening(STRICT, password=None)
    steps, step = 20, total // 20
    processes = OrderedClients(daemon, cleanup, "seq", wait_at=0).add(16)
    processes.add(2, env=over_tcp(daemon, password_file=False))
    for done in range(steps):
        processes.allow((done + 1) * step)
        processes.await_above(done * step + step // 10)
        daemon.stop().start() if done % 2 else daemon.reload()
    processes.await_above(steps * step - 1)
    lists = processes.ids()
    assert len(lists) == 18
    assert assert_no_gap_or_repeat(lists) >= steps * step


def test_kills_cause_no_repeat_and_no_disorder(listening, cleanup):
    daemon = listening(STRICT, password=None)
    processes = OrderedClients(daemon, cleanup, "seq").add(16, 5000).add(1, env=over_tcp(daemon, password_file=False))
    for _ in range(KILLS):
        wait_for(lambda: processes.highest() and any(loan["issued"] for loan in daemon.status()["loans"]), "lent IDs")
        daemon.kill().start()
    assert_distinct(*processes.ids())


@pytest.mark.parametrize("name", ["flake", "day"])
def test_timestamps_stay_in_order_through_a_stopped_daemon_a_clock_that_steps_and_a_kill(host, cleanup, name):
    daemon = host(STRICT, fake_clock=True).init().start()
    processes = OrderedClients(daemon, cleanup, name).add(4, 2000)
    wait_for(lambda: any(loan["issued"] for loan in daemon.status()["loans"]), "lent IDs")
    for offset in (1, 0, -1, 0, -HOUR, 0):
        daemon.set_clock(offset)
        daemon.pause()
        time.sleep(0.1)
        daemon.resume()
        processes.await_above(daemon.id(name))
    daemon.kill().start()
    processes.await_above(daemon.id(name))
    assert "loan_spoiled" not in daemon.log()
    assert_distinct(*processes.ids())


def test_a_borrower_whose_clock_is_wrong_gets_the_daemons_time(host, cleanup):
    daemon = host(STRICT, fake_clock=True)
    daemon.set_clock(-HOUR)
    ids = Handle(daemon.init().start(), cleanup, "flake").ids(50)
    assert twitter_seconds(ids[-1]) < time.time() - HOUR / 2


def test_terms_run_out_beside_a_stopped_daemon(daemon, cleanup):
    handle = Handle(daemon, cleanup, "sequence", timeout_ms=1000)
    last = handle.ids(3)[-1]
    assert handle.lent_pages()
    daemon.pause()
    time.sleep(3.1)
    assert handle.say("next 1")[:2] == ["error", str(wire.TIMEOUT)]
    daemon.resume()
    assert handle.ids()[0] > last


def test_the_kernel_ends_every_loan_before_another_daemon_can_start(daemon):
    with daemon.connect() as first, daemon.connect() as second, daemon.connect() as third:
        loans = RawLoan(first, "sequence"), RawLoan(second, "daily"), RawLoan(third, "snowflake")
        second.close()
        wait_for(lambda: not loans[1].has_lender(), "a loan in the middle of the list to end")
        assert loans[0].has_lender() and loans[2].has_lender()
        daemon.process.send_signal(signal.SIGKILL)
        folder = os.open(daemon.state, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        assert not any(loan.has_lender() for loan in loans)
        os.close(folder)
    daemon.process.wait()
    daemon.process = None


def test_a_borrower_can_neither_write_the_terms_nor_resize_a_page(daemon):
    with daemon.connect() as connection:
        terms, cursor = RawLoan(connection, "sequence").descriptors
    for descriptor in (terms, os.open(f"/proc/self/fd/{terms}", os.O_RDWR)):
        with pytest.raises(PermissionError):
            mmap.mmap(descriptor, 96)
        with pytest.raises(PermissionError):
            os.pwrite(descriptor, b"\xff", 20)
    for descriptor in (terms, cursor):
        for size in (0, 1 << 20):
            with pytest.raises(PermissionError):
                os.ftruncate(descriptor, size)


def test_a_borrower_that_writes_over_its_page_spoils_no_id_of_another(daemon):
    dice = random.Random(7)
    with daemon.connect() as connection, daemon.connect() as other:
        loan = RawLoan(connection, "sequence")
        ids = [loan.id]
        for _ in range(200):
            loan.cursor[0] = dice.choice([0, 1, ids[-1], ids[-1] + 3, 2**63, 2**64 - 1, dice.getrandbits(64)])
            loan.cursor[1] = dice.getrandbits(64)
            ids += wire.take(other, "sequence")
        assert increasing(ids) and ids[-1] < 1000
        assert not loan.has_lender() and not RawLoan(other, "sequence").descriptors
    assert f"uid {os.getuid()}" in daemon.findings()["loan_spoiled"]
    assert "wrote over the lent cursor" in daemon.log()


def test_loans_are_bounded_and_end_when_their_borrowers_go(host):
    daemon = host().init().start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (640, 640)))
    idle = daemon.descriptors()
    with contextlib.ExitStack() as stack:
        loans = [RawLoan(stack.enter_context(daemon.connect()), f"sequence:{key}") for key in range(15)]
        assert [loan.id for loan in loans] == [1] * 15
        assert sum(bool(loan.descriptors) for loan in loans) == len(daemon.status()["loans"]) == 10
    wait_for(lambda: daemon.descriptors() <= idle, "the loans to end")


def test_loans_give_their_descriptors_up_to_connections(host):
    daemon = host("max_connections_per_user: 640").init()
    daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (640, 640)))
    limit = daemon.status()["clients"]["limit"]
    with contextlib.ExitStack() as stack:
        loans = [RawLoan(stack.enter_context(daemon.connect()), f"sequence:{key}") for key in range(10)]
        assert all(loan.descriptors for loan in loans)
        for id in range(1, limit - len(loans) + 1):
            assert wire.take(stack.enter_context(daemon.connect()), "sequence") == [id]
        assert all(loan.has_lender() for loan in loans)
    wait_for(lambda: not daemon.status()["loans"], "the loans to end")
    with daemon.connect() as connection:
        assert RawLoan(connection, "sequence").descriptors


def test_one_connection_cannot_use_up_the_loans(daemon):
    with daemon.connect() as connection:
        loans = [RawLoan(connection, f"sequence:{key}") for key in range(5)]
        assert sum(bool(loan.descriptors) for loan in loans) == len(daemon.status()["loans"]) == 1


def test_a_handle_keeps_one_pair_of_pages_however_often_its_loan_ends(daemon, cleanup):
    handle = Handle(daemon, cleanup, "sequence")
    for round in range(1, 11):
        assert handle.ids(5) == list(range(round * 100 - 99, round * 100 - 94))
        assert daemon.status()["loans"][0]["issued"] > 0
        succeed(daemon.cli("raise", "sequence", "--above", round * 100))
    assert len(handle.lent_pages()) == 2
    assert len(os.listdir(f"/proc/{handle.process.pid}/fd")) == 4


def test_text_and_lent_numbers_stay_in_order(daemon, cleanup):
    handle = Handle(daemon, cleanup, "snowflake")
    ids = []
    for _ in range(20):
        ids += handle.ids(3) + [int(text) for text in handle.texts(count=9)]
    assert handle.lent_pages() and increasing(ids)


def test_nothing_is_lent_over_tcp_or_with_lend_off(listening, cleanup):
    daemon = listening("generators: {on: {type: sequence}, never: {type: sequence, lend: off}}", password=None)
    far = Handle(daemon, cleanup, "on", env=over_tcp(daemon, password_file=False))
    assert far.ids(5) == Handle(daemon, cleanup, "never").ids(5) == [1, 2, 3, 4, 5]
    with daemon.tcp.connect() as connection:
        assert len(wire.ask(connection, wire.frame(wire.NEXT, wire.next_body("on") + b"\1")).body) == 25
    assert daemon.status()["loans"] == []


def test_the_child_of_a_fork_does_not_inherit_the_pages(daemon, cleanup):
    processes = OrderedClients(daemon, cleanup, "sequence", wait_at=0).add(2)
    parent = processes.parents[0].pid

    def read(path):
        with open(path) as file:
            return file.read()

    child = wait_for(lambda: read(f"/proc/{parent}/task/{parent}/children").split(), "the fork")[0]
    assert "memfd:idmint-cursor" in read(f"/proc/{parent}/maps")
    assert "memfd:idmint" not in read(f"/proc/{child}/maps")


@pytest.mark.root
@pytest.mark.parametrize("name, holders", [("seq", ["uid 1001", "uid 1002"]), ("shared", ["the socket's group"])])
def test_two_users_count_one_sequence_with_no_gap(host, cleanup, name, holders):
    daemon = host(STRICT).init().start()
    processes = OrderedClients(daemon, cleanup, name, wait_at=0).add(8, user=1001).add(8, user=1002)
    for done in range(10):
        processes.allow((done + 1) * 1_000_000)
        processes.await_above(done * 1_000_000 + 100_000)
        assert all(loan["holder"] in holders for loan in daemon.status()["loans"])
        daemon.stop().start() if done % 2 else daemon.reload()
    processes.await_above(9_999_999)
    assert assert_no_gap_or_repeat(processes.ids()) >= 10_000_000


@pytest.mark.root
def test_a_second_user_is_served_without_the_first_ones_pages(host, cleanup):
    daemon = host(STRICT).init().start()
    first, second = (Handle(daemon, cleanup, "seq", user=uid) for uid in (1001, 1002))
    assert first.ids(3) + second.ids(3) + first.ids(3) == list(range(1, 10))
    assert first.lent_pages() and not second.lent_pages()
