"""A Go, a Node.js and a Python service, each installed outside the checkout, fill one table while the daemon suffers.

Each service has three workers, which insert rows with four kinds of ID until its input ends. It then prints how many.
Any error ends it, and the table's constraints make a duplicate an error.
"""

import shutil
import subprocess
from pathlib import Path

import go_client
import node_client
from harness import run, succeed, wait_for
from languages import PYTHON_CLIENT, from_npm, turn_with

SERVICES = Path(__file__).parent / "services"
CONFIG = """
node: 39
generators:
  snowflake: {type: snowflake}
  number:    {type: sequence}
  invoice:   {type: serial, format: "INV{yyyy}-{n:6}"}
  uuid7:     {type: uuid7}
"""
TABLE = """
    ALTER DATABASE ids SET synchronous_commit = off;
    CREATE TABLE orders (
        service text, id bigint PRIMARY KEY, tenant text, number bigint, invoice text UNIQUE, event uuid UNIQUE,
        UNIQUE (tenant, number))
"""


def install_go(folder):
    project = go_client.new_project(folder)
    shutil.copy(SERVICES / "service.go", project)
    with turn_with("go"):
        go_client.go("get", "github.com/jackc/pgx/v5/stdlib@v5.14.1", cwd=project)
        return [go_client.build(project)]


def install_node(folder):
    node_client.project(folder)
    shutil.copytree(from_npm("pg@8.23.1") / "node_modules", folder / "node_modules", dirs_exist_ok=True)
    return ["node", shutil.copy(SERVICES / "service.mjs", folder)]


def install_python(folder):
    succeed(run("/usr/bin/python3", "-m", "venv", folder))
    succeed(run(folder / "bin/pip", "install", PYTHON_CLIENT, "psycopg2-binary==2.9.13", timeout=600))
    return [folder / "bin/python", shutil.copy(SERVICES / "service.py", folder)]


def test_three_languages_fill_one_table_through_reloads_and_kills(scratch, cleanup, host, postgres):
    commands = {"go": install_go(scratch()), "node": install_node(scratch()), "python": install_python(scratch())}
    postgres.sql(TABLE)
    daemon = host(CONFIG).init().start()
    env = daemon.client_environment(DATABASE_URL=f"postgresql://postgres@127.0.0.1:{postgres.port}/ids")
    services = {}
    for name, command in commands.items():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        services[name] = cleanup.enter_context(subprocess.Popen(command, env=env, cwd=scratch(), **pipes))
        cleanup.callback(services[name].kill)

    def rows_above(floor):
        return dict(postgres.sql("SELECT service, count(*) FROM orders WHERE id > %s GROUP BY service", floor))

    def await_new_rows():
        def have_come():
            assert {name: service.poll() for name, service in services.items()} == dict.fromkeys(services)
            rows = rows_above(floor)
            return all(rows.get(name, 0) >= 100 for name in services)

        floor = daemon.id()
        wait_for(have_come, "each service to insert new rows", seconds=120)

    def all_borrow():
        loans = daemon.status()["loans"]
        return len(loans) == 4 and all(loan["borrowers"] == 3 for loan in loans)

    await_new_rows()
    for turn in range(10):
        daemon.reload(CONFIG + f"  added{turn}: {{type: uuid4}}\n")
        await_new_rows()
        daemon.kill().start()
        await_new_rows()
    wait_for(all_borrow, "each service to borrow each generator")

    inserted = {name: service.communicate(timeout=120)[0] for name, service in services.items()}
    assert {name: service.returncode for name, service in services.items()} == dict.fromkeys(services, 0)
    assert rows_above(0) == {name: int(count) for name, count in inserted.items()}
