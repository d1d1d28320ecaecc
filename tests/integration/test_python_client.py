"""The Python package, beyond what test_client_scenarios.py asks of every client."""

import re
from pathlib import Path

import pytest

from harness import CURRENT, doc_blocks, increasing, run, succeed
from languages import CLIENT_PYTHON, PYTHON_CLIENT, frameworks, python

CASES = Path(__file__).with_name("python_cases.py")
CONFIG = """
node: 39
generators:
  snowflake: {type: snowflake}
  uuid7:     {type: uuid7, prefetch: 1h}
  exact:     {type: sequence}
  kept:      {type: sequence, prefetch: 1h, max_keys: 10000}
"""


@pytest.fixture
def daemon(host):
    return host(CONFIG).init().start()


def run_python(daemon, interpreter, *arguments):
    env = daemon.client_environment(PYTHONPATH=f"{PYTHON_CLIENT}:{CASES.parent}", DAEMON_PID=daemon.process.pid)
    # Unlike run(), timeout also ends the children of a case that hangs.
    result = run("timeout", "--signal=KILL", 100, interpreter, "-B", *arguments, env=env)
    succeed(result)
    return result


@pytest.mark.parametrize("case", re.findall(r"^def case_(\w+)", CASES.read_text(), re.MULTILINE))
def test_case(daemon, case):
    errors = run_python(daemon, CLIENT_PYTHON, "-Wdefault::ResourceWarning", CASES, case).stderr
    # An interrupt can hit a finalizer, or strand a socket or a coroutine that has just been made.
    assert "interrupt" in case or not re.search("ResourceWarning|Traceback", errors), errors


def test_uvloop(daemon):
    run_python(
        daemon, frameworks(), "-c", "import uvloop, python_cases; uvloop.run(python_cases.cancel_at_each_step())"
    )


def test_gevent_that_patches_after_the_import(daemon):
    program = """if True:
        import idmint
        exact = idmint.Generator("exact", timeout=3600)
        import gevent.monkey; gevent.monkey.patch_all()
        from python_cases import blocking, descriptors, failure, paused_daemon

        def impatient():
            with gevent.Timeout(0.1):
                exact.next("low")

        blocking("exact:high").take(100)
        with paused_daemon():
            gevent.joinall([gevent.spawn(failure, gevent.Timeout, impatient) for _ in range(5)], raise_error=True)
        assert exact.next("high") == 101
        before = descriptors()
        crowd = [gevent.spawn(exact.next, "crowd") for _ in range(300)]
        assert [greenlet.get() for greenlet in crowd] == list(range(1, 301)) and descriptors() == before
    """
    assert run_python(daemon, frameworks(), "-c", program).stderr == ""


def test_the_manuals_snippets(daemon):
    def output(heading):
        (snippet,) = doc_blocks("python.md", heading, "python")
        return python(daemon, snippet)

    assert output("Errors").startswith("True False unknown generator")
    assert increasing([daemon.id(), *map(int, output("asyncio").split()), daemon.id()])
    daemon.stop()
    assert int(output("The fake")) > 2**60


def test_the_codes_are_those_of_the_c_header(daemon):
    header = re.findall(r"IDMINT_ERR_(\w+) = (\d+)", (CURRENT.include / "idmint/idmint.h").read_text())
    listed = python(daemon, "import idmint\nfor code in idmint.Code: print(code.name, code.value)")
    assert [tuple(line.split()) for line in listed.splitlines()] == header
