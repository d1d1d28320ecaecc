import pytest

pytest.register_assert_rewrite("harness", "servers", "wire")

from hosts import cleanup, daemon, host, scratch  # noqa: E402, F401
from servers import mariadb, node_store, server, sql_store, store  # noqa: E402, F401
