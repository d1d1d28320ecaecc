"""Real Redis, MariaDB, PostgreSQL and etcd servers in scratch folders, and the tests' own way into their data.

To try another version, or Valkey or MySQL, name its program in REDIS_SERVER, MYSQL_SERVER, POSTGRES_SERVER or
ETCD_SERVER.
"""

import pytest

from .base import stores_config
from .etcd import Etcd, to_base64
from .mysql import GaleraNode, MariaDB, is_mariadb
from .postgres import PgBouncer, Postgres
from .redis import Redis
from .sql import execute

__all__ = [
    "Etcd",
    "GaleraNode",
    "MariaDB",
    "PgBouncer",
    "Postgres",
    "Redis",
    "execute",
    "is_mariadb",
    "stores_config",
    "to_base64",
]


@pytest.fixture
def server(scratch, cleanup):
    """Makes servers that are not running yet: server(Redis, *flags).start()."""

    def make(kind, *flags):
        made = kind(scratch(), *flags)
        cleanup.callback(made.close)
        return made

    return make


@pytest.fixture(params=[Redis, MariaDB, Postgres, Etcd])
def store(request, server):
    return server(request.param).start()


@pytest.fixture(params=[MariaDB, Postgres, Etcd])
def node_store(request, server):
    return server(request.param).start()


@pytest.fixture(params=[MariaDB, Postgres])
def sql_store(request, server):
    return server(request.param).start()


@pytest.fixture
def postgres(server):
    return server(Postgres).start()


@pytest.fixture
def mariadb(server):
    return server(MariaDB).start()
