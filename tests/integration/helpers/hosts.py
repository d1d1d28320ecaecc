"""Scratch folders and daemons that are cleaned up after each test."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from harness import Daemon


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def scratch(cleanup):
    """Makes folders whose paths are short enough for sockets, and that other users can enter."""

    def make():
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="idmint-")))
        folder.chmod(0o755)
        return folder

    return make


def show_log(daemon):
    """pytest shows this only for a test that has failed."""
    if daemon.log_file.exists():
        print(
            f"The end of {daemon.log_file}:", *daemon.log_file.read_text(errors="replace").splitlines()[-12:], sep="\n"
        )


@pytest.fixture
def host(scratch, cleanup):
    """Makes hosts with no state yet: host(config, fake_clock=False).init().start()."""

    def make(*arguments, **options):
        made = Daemon(scratch(), *arguments, **options)
        cleanup.callback(made.close)
        cleanup.callback(show_log, made)
        return made

    return make


@pytest.fixture
def daemon(host):
    """Running as node 39, with the default generators."""
    return host().init().start()
