import pytest

pytest.register_assert_rewrite("harness", "wire")

from hosts import cleanup, host, scratch  # noqa: E402, F401
from network import free_port, listening  # noqa: E402, F401
from servers import postgres, server  # noqa: E402, F401
