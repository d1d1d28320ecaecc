import pytest

pytest.register_assert_rewrite("harness", "wire")
pytest_plugins = ["hosts", "servers"]
