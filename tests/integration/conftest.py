import pytest

pytest.register_assert_rewrite("container", "harness", "jobs", "pods", "prometheus", "reloads", "servers", "wire")

from container import bare, installed, machine, release, reused  # noqa: E402, F401
from hosts import cleanup, daemon, host, scratch  # noqa: E402, F401
from image import image  # noqa: E402, F401
from jobs import jobs  # noqa: E402, F401
from jvm import class_path, java  # noqa: E402, F401
from many_clients import many_descriptors  # noqa: E402, F401
from network import free_port, listening  # noqa: E402, F401
from proxy import proxy_to  # noqa: E402, F401
from servers import mariadb, node_store, postgres, server, sql_store, store  # noqa: E402, F401
from terminal import terminal  # noqa: E402, F401
from tls import certificates  # noqa: E402, F401
