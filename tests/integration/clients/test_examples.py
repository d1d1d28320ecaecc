"""The C and C++ examples, and the manual's steps for CI."""

import contextlib
import sqlite3
import subprocess
import uuid

import pytest

from harness import BIN, BUILD, ROOT, assert_distinct, run, succeed
from manual import doc_blocks
from network import with_programs


def test_print_ids(host):
    generators = 'snowflake: {type: snowflake}, uuid7: {type: uuid7}, order: {type: serial, format: "SO-{key}-{n}"}'
    daemon = host(f"node: 39\ngenerators: {{{generators}}}").init().start()

    def print_ids(*names):
        return run(BIN / "print_ids", *names, env=daemon.client_environment())

    before = daemon.id()
    snowflake, serial, *uuids = succeed(print_ids("snowflake", "order:a", "uuid7", "uuid4")).split()
    assert before < int(snowflake) < daemon.id() and serial == "SO-a-1"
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
def test_the_quick_start_for_cpp(daemon, scratch):
    checkout = scratch()
    (checkout / "build").mkdir()
    (checkout / "build/lib").symlink_to(BUILD / "lib")
    (checkout / "client-lib").symlink_to(ROOT / "client-lib")
    (script,) = doc_blocks("quickstart.md", "C++", "sh")
    before = daemon.id()
    assert before < int(succeed(run("sh", "-ec", script, env=daemon.client_environment(), cwd=checkout))) < daemon.id()


def test_the_manuals_ci_steps_need_no_store(scratch):
    folder = scratch()
    (folder / "deploy").mkdir()
    (folder / "deploy/idmint.yaml").write_text(
        f"stores: {{db: {{type: postgres, socket: {folder}, user: ids, database: ids}}}}\n"
        "generators: {users: {type: sequence, store: db}}\n"
    )
    (folder / "make").write_text("#!/bin/sh\nexec idmint next users -n 2\n")
    (folder / "make").chmod(0o755)
    _, script = doc_blocks("quickstart.md", "Tests and CI", "sh")
    output = succeed(run("sh", "-ec", f"PATH=$PWD:$PATH\n{script}", env=with_programs(), cwd=folder))
    assert output.endswith("\n1\n2\n")
