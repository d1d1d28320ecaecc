"""A store whose name has several addresses."""

import socket

import pytest

from fleet import await_ids, counters_config
from harness import preload


@pytest.mark.parametrize("silence", ["drops connections", "accepts connections"])
def test_a_silent_first_address_is_passed_over(host, store, cleanup, silence):
    """programs/hosts_shim.c has the addresses."""
    silent = cleanup.enter_context(socket.create_server(("127.0.0.2", store.port), backlog=100))
    if silence == "drops connections":
        silent.listen(0)
        cleanup.enter_context(socket.create_connection(silent.getsockname()))  # This fills its queue.
    address = {"endpoints": [f"http://two.test:{store.port}"]} if store.type == "etcd" else {"host": "two.test"}
    config = counters_config(store.settings(store.port, timeout="500ms", **address))
    assert await_ids(host(config, env={"LD_PRELOAD": preload("hosts_shim")}).init().start(), "orders")
