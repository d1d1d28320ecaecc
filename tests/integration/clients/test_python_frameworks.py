"""The Python package as docs/python.md has it installed and used: pip, Django under gunicorn, and SQLAlchemy."""

import concurrent.futures
import contextlib
import json
import shutil
import sqlite3
import subprocess
import threading
import uuid
import zipfile
from pathlib import Path

import pytest

from harness import BIN, ROOT, assert_distinct, clean_environment, increasing, run, succeed, wait_for
from languages import PYTHON_SOURCES, await_unread_request, frameworks, python, python_client
from manual import doc_blocks, python_recipe

GIT = "git", "-c", "user.name=test", "-c", "user.email=test@localhost"


@pytest.fixture
def checkout(scratch):
    """A repository that has the package as it is now, committed or not, and that ignores only Python's own caches."""
    folder = scratch() / "checkout"
    for path in PYTHON_SOURCES:
        shutil.copytree(ROOT / path, folder / path, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / ".gitignore").write_text("__pycache__/\n")
    for words in (["init"], ["add", "."], ["commit", "--message", "Add the package"]):
        succeed(run(*GIT, *words, cwd=folder))
    return folder


class Venv:
    """It borrows pip and the frameworks from the one under the build, which saves installing them for each test."""

    def __init__(self, folder):
        succeed(run("/usr/bin/python3", "-m", "venv", "--without-pip", folder))
        self.python = folder / "bin/python"
        (self.packages,) = folder.glob("lib/python*/site-packages")
        (borrowed,) = frameworks().parents[1].glob("lib/python*/site-packages")
        (self.packages / "borrowed.pth").write_text(f"{borrowed}\n")

    def shell(self, script, folder):
        succeed(
            run(
                "bash",
                "-ec",
                f'PATH={self.python.parent}:$PATH; pip() {{ python -m pip "$@"; }}\n{script}',
                cwd=folder,
                timeout=600,
            )
        )


@pytest.fixture
def venv(scratch):
    return Venv(scratch())


FROM_PATH, FROM_GIT = doc_blocks("python.md", "Python", "sh")[0].splitlines()
BUILD_ARCHIVE = (
    "pip install --quiet --target ../tools hatchling; "
    "(cd client-lib/python && PYTHONPATH=../../../tools python -m hatchling build -t sdist -d ../../../archives)"
)


@pytest.mark.parametrize(
    "script, can_borrow",
    [
        pytest.param(FROM_PATH, True, id="path"),
        pytest.param(FROM_GIT, True, id="git", marks=pytest.mark.long),
        pytest.param(
            f"{BUILD_ARCHIVE}; cd ../archives; pip install idmint-*.tar.gz",
            True,
            id="source archive",
            marks=pytest.mark.long,
        ),
        pytest.param(f"export CXX=absent; {FROM_PATH}", False, id="no compiler"),
        pytest.param(f"export CXXFLAGS=-std=c++11; {FROM_PATH}", False, id="an old compiler", marks=pytest.mark.long),
    ],
)
def test_each_way_to_install(daemon, checkout, venv, script, can_borrow):
    venv.shell(script, checkout)
    assert succeed(run(*GIT, "status", "--porcelain", cwd=checkout)) == ""
    shutil.rmtree(checkout)
    assert (venv.packages / "idmint/py.typed").exists()
    assert succeed(run(venv.python, "-c", "import idmint; print(idmint.CAN_BORROW)")) == f"{can_borrow}\n"

    before = daemon.id()
    *ids, counted, text = succeed(
        run(venv.python, "-c", python_recipe("Taking IDs"), env=daemon.client_environment())
    ).split()
    assert len(ids) == 3 and increasing([before, *map(int, ids), daemon.id()])
    assert counted == "1" and uuid.UUID(text).version == 7


class Shop:
    """The project in django_shop, with the manual's files added."""

    def __init__(self, folder, interpreter, **env):
        self.folder, self.python, self.env = folder, interpreter, env
        shutil.copytree(Path(__file__).with_name("django_shop"), folder, dirs_exist_ok=True)
        (folder / "shop/fields.py").write_text(python_recipe("Taking the ID only when the row is saved"))
        models = folder / "shop/models.py"
        models.write_text(python_recipe("Django") + models.read_text())

    def environment(self, socket):
        return clean_environment(DJANGO_SETTINGS_MODULE="settings", IDMINT_SOCKET=socket, **self.env)

    def manage(self, *words, daemon=None):
        env = self.environment(daemon.socket if daemon else self.folder / "absent")
        return succeed(run(self.python, "-B", "-m", "django", *words, env=env, cwd=self.folder))


def test_django_migrates_without_a_daemon_and_saves_in_every_way(scratch, daemon):
    shop = Shop(scratch(), frameworks(), PYTHONPATH=python_client(frameworks()))
    shop.manage("makemigrations", "shop")
    assert "default=idmint.NextId('snowflake')" in (shop.folder / "shop/migrations/0001_initial.py").read_text()
    assert "No changes detected" in shop.manage("makemigrations", "--check")
    shop.manage("test", "checks.WithTheFake")
    shop.manage("test", "checks.WithADaemon", daemon=daemon)
    assert daemon.id("sequence:invoices") == 5


def test_the_quick_start_for_django(scratch, daemon):
    (script,) = doc_blocks("quickstart.md", "Django", "sh")
    after_pip = script.partition("./client-lib/python\n")[2]
    env = daemon.client_environment(PYTHONPATH=python_client(frameworks()), PYTHONDONTWRITEBYTECODE=1)
    env["PATH"] = f"{frameworks().parent}:{env['PATH']}"
    folder = scratch()
    for _ in range(2):
        before = daemon.id()
        assert before < int(succeed(run("bash", "-ec", after_pip, env=env, cwd=folder)).split()[-1]) < daemon.id()


def test_a_wheel_serves_django_under_a_preloading_gunicorn_through_a_kill(
    scratch, cleanup, host, checkout, venv, free_port
):
    venv.shell("pip wheel ./client-lib/python --wheel-dir wheels; pip install --no-index wheels/*.whl", checkout)
    (wheel,) = (checkout / "wheels").iterdir()
    version = succeed(run(BIN / "idmint", "--version")).split()[-1]
    assert wheel.match(f"idmint-{version}-cp3*-linux_*.whl")
    assert b"Requires-Dist" not in zipfile.ZipFile(wheel).read(f"idmint-{version}.dist-info/METADATA")

    # The window is long, so the IDs that the master has buffered would still be good in each worker.
    daemon = host("node: 39\ngenerators: {snowflake: {type: snowflake, prefetch: 1m}}").init().start()
    shop = Shop(scratch(), venv.python)
    shop.manage("makemigrations", "shop")
    shop.manage("migrate")
    port = free_port()
    options = "--preload", "--workers=3", "--threads=2", f"--bind=127.0.0.1:{port.number}", "--no-control-socket"
    gunicorn = cleanup.enter_context(
        subprocess.Popen(
            [venv.python, "-m", "gunicorn", *options, "wsgi"], env=shop.environment(daemon.socket), cwd=shop.folder
        )
    )
    cleanup.callback(gunicorn.terminate)

    port.await_listener(gunicorn)
    replies, stop = [], threading.Event()

    def keep_ordering():
        while not stop.is_set():
            reply = port.request("POST", "/order")
            assert reply.status == 200, reply.text
            replies.append(reply.json)

    def await_orders_above(floor):
        def have_come():
            for customer in customers:
                assert not customer.done(), customer.exception()
            return len({reply["worker"] for reply in replies[:] if max(reply["ids"]) > floor}) > 1

        wait_for(have_come, "two workers to serve new IDs", seconds=120)

    with concurrent.futures.ThreadPoolExecutor() as threads:
        customers = [threads.submit(keep_ordering) for _ in range(6)]
        try:
            await_orders_above(daemon.id())
            daemon.pause()  # so that the kill finds requests in flight
            await_unread_request(daemon)
            await_orders_above(daemon.kill().start().id())
        finally:
            stop.set()
    assert [customer.exception() for customer in customers] == [None] * 6

    with contextlib.closing(sqlite3.connect(shop.folder / "shop.db")) as db:
        rows = [id for (id,) in db.execute("SELECT id FROM shop_order")]
    assert sorted(rows) == sorted(id for reply in replies for id in reply["ids"])
    assert_distinct(rows, json.loads((shop.folder / "preloaded.json").read_text()))


def test_sqlalchemy(daemon):
    more = """
from sqlalchemy import insert, select
with Session(engine) as session:
    session.add_all(Order(item="milk") for _ in range(100))
    session.flush()
    session.execute(insert(Order), [{"item": "rice"}] * 100)
    session.execute(insert(Order).values([{"item": "salt"}] * 100))
    for item in ("milk", "rice", "salt"):
        print(*session.scalars(select(Order.id).where(Order.item == item).order_by(Order.id)))
"""
    before = daemon.id()
    ids = [int(word) for word in python(daemon, python_recipe("SQLAlchemy") + more, frameworks()).split()]
    assert len(ids) == 301 and increasing([before, *ids, daemon.id()])
