"""The recipes of docs/python.md for web frameworks, as printed, on PostgreSQL."""

import concurrent.futures
import json
import subprocess

import pytest

from harness import increasing, run, succeed
from languages import await_unread_request, from_pypi, python_client
from manual import python_recipe

PACKAGES = "fastapi==0.170.9", "uvicorn==0.58.0", "asyncpg==0.32.0", "psycopg2-binary==2.9.13"
each_sqlalchemy = pytest.mark.parametrize("sqlalchemy", ["2.0.10", "2.1.10"])


def with_sqlalchemy(version):
    return from_pypi(*PACKAGES, f"sqlalchemy[asyncio]=={version}")


def url_of(postgres, driver):
    return f"postgresql+{driver}://postgres@127.0.0.1:{postgres.port}/ids"


def is_id(value, after):
    return isinstance(value, str) and int(value) > max(after, 2**53)


@pytest.fixture
def daemon(host):
    """It lends nothing and lets nothing be kept, so each ID waits for it."""
    return host("node: 39\ngenerators: {snowflake: {type: snowflake, lend: off, prefetch: 0}}").init().start()


@each_sqlalchemy
def test_fastapi_serves_other_requests_while_an_id_is_awaited(daemon, postgres, free_port, cleanup, sqlalchemy):
    postgres.sql("CREATE TABLE orders (id bigint PRIMARY KEY, replaces_id bigint REFERENCES orders)")
    (daemon.folder / "shop.py").write_text(python_recipe("FastAPI and AsyncSession"))
    python, port = with_sqlalchemy(sqlalchemy), free_port()
    env = daemon.client_environment(PYTHONPATH=python_client(python), DATABASE_URL=url_of(postgres, "asyncpg"))
    command = python, "-B", "-m", "uvicorn", "--port", str(port.number), "shop:app"
    uvicorn = cleanup.enter_context(subprocess.Popen(command, env=env, cwd=daemon.folder))
    cleanup.callback(uvicorn.kill)

    port.await_listener(uvicorn)
    before = daemon.id()
    first = port.request("POST", "/orders").json
    assert is_id(first["id"], before) and first["replaces_id"] is None

    daemon.pause()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        waiting = threads.submit(port.request, "POST", f"/orders?replaces_id={first['id']}")
        await_unread_request(daemon)
        # A loop that was blocked would answer this only after the waiting call had timed out.
        schema = port.request("GET", "/openapi.json").json["components"]["schemas"]["OrderOut"]
        daemon.resume()
        second = waiting.result()
    assert second.status == 200 and second.json["replaces_id"] == first["id"]
    assert schema["properties"]["id"]["type"] == "string"
    assert postgres.sql("SELECT id::text FROM orders ORDER BY id") == [(first["id"],), (second.json["id"],)]


@each_sqlalchemy
def test_sqlalchemys_dataclasses(daemon, postgres, sqlalchemy):
    more = f"""
from sqlalchemy import create_engine
from sqlalchemy.orm import Session
engine = create_engine("{url_of(postgres, "psycopg2")}")
Base.metadata.create_all(engine)
with Session(engine) as session, session.begin():
    session.add(first := Order(quantity=1))
    session.flush()
    session.add_all(later := [Order(quantity=2, replaces_id=first.id) for _ in range(20)])
    session.flush()
    print(*(order.to_json() for order in [first, *later]), sep="\\n")
"""
    python, before = with_sqlalchemy(sqlalchemy), daemon.id()
    env = daemon.client_environment(PYTHONPATH=python_client(python))
    first, *later = map(
        json.loads, succeed(run(python, "-B", "-c", python_recipe("Dataclasses") + more, env=env)).splitlines()
    )
    assert is_id(first["id"], before) and (first["quantity"], first["replaces_id"]) == (1, None)
    assert [(order["quantity"], order["replaces_id"]) for order in later] == [(2, first["id"])] * 20
    ids = [int(order["id"]) for order in [first, *later]]
    assert increasing(ids) and postgres.sql("SELECT id FROM orders ORDER BY id") == [(id,) for id in ids]


def test_django_rest_framework(daemon, postgres):
    shop = daemon.folder / "shop"
    shop.mkdir()
    (shop / "serializers.py").write_text(python_recipe("Django REST Framework"))
    more_fields = """    replaces = models.ForeignKey("self", null=True, on_delete=models.CASCADE, related_name="later")
    like = models.ManyToManyField("self", blank=True)
"""
    (shop / "models.py").write_text(python_recipe("Django") + more_fields)
    program = f"""if True:
        import django, django.conf, django.core.management
        database = dict(ENGINE="django.db.backends.postgresql", NAME="ids", USER="postgres", HOST="127.0.0.1")
        database["PORT"] = {postgres.port}
        django.conf.settings.configure(INSTALLED_APPS=["shop"], DATABASES=dict(default=database))
        django.setup()
        django.core.management.call_command("migrate", run_syncdb=True, verbosity=0)

        from rest_framework.renderers import JSONRenderer
        from shop.models import Order
        from shop.serializers import IdSerializer

        class OrderSerializer(IdSerializer):
            class Meta:
                model, fields = Order, "__all__"

        def post(**fields):
            serializer = OrderSerializer(data={{"item": "tea", **fields}})
            serializer.is_valid(raise_exception=True)
            serializer.save()
            print(JSONRenderer().render(serializer.data).decode())
            return serializer.data["id"]

        first = post()
        post(id="7", replaces=first, like=[first])
    """
    python = from_pypi("django==5.2.20", "djangorestframework==3.18.3", "psycopg2-binary==2.9.13")
    before, env = daemon.id(), daemon.client_environment(PYTHONPATH=python_client(python))
    first, second = map(json.loads, succeed(run(python, "-B", "-c", program, env=env, cwd=daemon.folder)).splitlines())
    assert is_id(first["id"], before) and is_id(second["id"], int(first["id"])) and first["replaces"] is None
    assert (second["replaces"], second["like"]) == (first["id"], [first["id"]])
    assert postgres.sql("SELECT id::text FROM shop_order ORDER BY id") == [(first["id"],), (second["id"],)]
