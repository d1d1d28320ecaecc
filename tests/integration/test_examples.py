"""The C and C++ examples, and the Python binding."""

import contextlib
import json
import sqlite3
import subprocess
import uuid

import pytest

from harness import BIN, BUILD, assert_distinct, increasing, run, succeed
from languages import EXAMPLES, python, snippets


def test_print_ids(daemon):
    def print_ids(*names):
        return run(BIN / "print_ids", *names, env=daemon.client_environment())

    before = daemon.id()
    snowflake, counted, *uuids = succeed(print_ids("snowflake", "sequence:a", "uuid7", "uuid4")).split()
    assert before < int(snowflake) < daemon.id() and counted == "1"
    assert [uuid.UUID(text).version for text in uuids] == [7, 4]
    refused = print_ids("snowflak")
    assert (refused.returncode, refused.stdout) == (1, "") and "did you mean" in refused.stderr


def converse(cleanup, command, env):
    """Starts a program, and gives a function that sends it a line and reads one back."""
    process = cleanup.enter_context(
        subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )
    cleanup.callback(process.kill)

    def ask(line):
        print(line, file=process.stdin, flush=True)
        return process.stdout.readline()

    return ask


def test_insert_orders_from_two_programs_through_restarts(daemon, cleanup):
    file = daemon.folder / "shop.db"
    shops = [converse(cleanup, [BIN / "insert_orders", file], daemon.client_environment()) for _ in range(2)]
    orders = [int(shop("tea milk")) for shop in shops]
    for end in (daemon.kill, daemon.stop):
        end().start()
        orders += [int(shop("tea milk")) for shop in shops]

    with contextlib.closing(sqlite3.connect(file)) as db:
        assert db.execute("SELECT id FROM orders ORDER BY id").fetchall() == [(id,) for id in sorted(orders)]
        items = db.execute("SELECT order_id, name, id FROM items ORDER BY order_id, id").fetchall()
    assert [item[:2] for item in items] == [(id, name) for id in sorted(orders) for name in ("tea", "milk")]
    assert assert_distinct(orders, [item[2] for item in items]) == 18


def test_insert_orders_reports_a_database_that_it_cannot_open(daemon):
    result = run(BIN / "insert_orders", daemon.folder / "missing/shop.db", env=daemon.client_environment())
    assert result.returncode == 1 and "unable to open" in result.stderr


@pytest.mark.unsanitized
def test_the_manuals_python_snippet(daemon):
    before = daemon.id()
    *ids, text = python(daemon, snippets("python", daemon)[0]).split()
    assert len(ids) == 3 and increasing([before, *map(int, ids), daemon.id()])
    assert uuid.UUID(text).version == 7


@pytest.mark.unsanitized
def test_python_threads_and_a_forked_child_share_a_handle_through_restarts(daemon, cleanup):
    program = """if True:
        import concurrent.futures, json, multiprocessing, sys, idmint
        ids = idmint.Generator("snowflake", timeout=30)
        def take(_):
            return [ids.next() for _ in range(2000)] + ids.take(5000) + [ids.next()]
        for _ in sys.stdin:
            with concurrent.futures.ThreadPoolExecutor(3) as threads:
                taken = list(threads.map(take, range(3)))
            with multiprocessing.get_context("fork").Pool(1) as child:
                taken += [take(0), child.apply(take, [0])]
            print(json.dumps(taken), flush=True)
    """
    ask = converse(
        cleanup,
        ["/usr/bin/python3", "-B", "-c", program],
        daemon.client_environment(PYTHONPATH=EXAMPLES, LD_LIBRARY_PATH=BUILD / "lib"),
    )
    taken = json.loads(ask(""))
    for end in (daemon.kill, daemon.stop):
        end().start()
        taken += json.loads(ask(""))
    assert all(map(increasing, taken))
    assert assert_distinct(*taken) == 15 * 7001


@pytest.mark.unsanitized
def test_python_errors_and_closing(daemon):
    assert (
        python(
            daemon,
            """if True:
        import os, pickle, idmint, pytest
        def failure(call):
            with pytest.raises(idmint.Error) as caught:
                call()
            return pickle.loads(pickle.dumps(caught.value))

        unknown = failure(idmint.Generator("snowflak").next)
        assert (unknown.code, unknown.transient) == (3, False) and str(unknown).startswith("unknown generator")
        absent = failure(idmint.Generator("snowflake", os.environ["IDMINT_SOCKET"] + "-not", timeout=0.01).next)
        assert (absent.code, absent.transient) == (64, True)
        assert failure(idmint.Generator("uuid7").next).code == 66
        for arguments in (["sequence\\0:a"], ["sequence", "a\\0"], ["sequence", None, 0]):
            with pytest.raises(ValueError):
                idmint.Generator(*arguments)

        descriptors = len(os.listdir("/proc/self/fd"))
        ids = idmint.Generator("sequence")
        print(ids.take(0), ids.take(2), len(os.listdir("/proc/self/fd")) - descriptors)
        del ids
        print(len(os.listdir("/proc/self/fd")) - descriptors)
    """,
        )
        == "[] [1, 2] 1\n0\n"
    )
