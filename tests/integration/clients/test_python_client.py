"""The Python package, beyond what test_client_scenarios.py asks of every client."""

import re
from pathlib import Path

import pytest

from harness import BIN, CURRENT, ROOT, clean_environment, increasing, run, succeed
from languages import CLIENT_PYTHON, PYTHON_CLIENT, frameworks, python, python_client
from manual import python_recipe

CASES = Path(__file__).with_name("python_cases.py")
CONFIG = """
node: 39
generators:
  snowflake: {type: snowflake}
  uuid7:     {type: uuid7, prefetch: 1h}
  exact:     {type: sequence}
  brief:     {type: sequence, prefetch: 100ms}
  kept:      {type: sequence, prefetch: 1h, max_keys: 10000}
"""
PATCHES = {
    "gevent": "import gevent.monkey, gevent as green; gevent.monkey.patch_all()",
    "eventlet": "import eventlet as green; green.monkey_patch()",
}


@pytest.fixture
def way():
    return "borrowing"


@pytest.fixture
def daemon(host, way):
    return host(CONFIG.replace("{type", "{lend: off, type") if way == "refused" else CONFIG).init().start()


def run_python(daemon, interpreter, *arguments, way="borrowing"):
    package = PYTHON_CLIENT if way == "plain" else python_client(interpreter)
    env = daemon.client_environment(PYTHONPATH=f"{package}:{CASES.parent}", DAEMON_PID=daemon.process.pid)
    # Unlike run(), timeout also ends the children of a case that hangs.
    result = run("timeout", "--signal=KILL", 100, interpreter, "-B", *arguments, env=env)
    succeed(result)
    return result


# With its native module the client may borrow, or be refused a loan. Without, it has only buffers.
@pytest.mark.parametrize("way", ["borrowing", "refused", "plain"])
@pytest.mark.parametrize("case", re.findall(r"^def case_(\w+)", CASES.read_text(), re.MULTILINE))
def test_case(daemon, case, way):
    errors = run_python(daemon, CLIENT_PYTHON, "-Wdefault::ResourceWarning", CASES, case, way=way).stderr
    # An interrupt can hit a finalizer, or strand a socket or a coroutine that has just been made.
    assert "interrupt" in case or not re.search("ResourceWarning|Traceback", errors), errors


def test_every_kind_of_call_borrows_and_a_child_does_not_inherit_the_pages(host):
    config = """
node: 39
generators:
  snowflake: {type: snowflake}
  sharded:   {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}
  exact:     {type: sequence}
  order_no:  {type: serial, format: "{key}-{n}"}
  customer:  {type: uuid7, text: typeid, prefix: cus}
"""
    program = """if True:
        import asyncio, functools, gc, idmint
        from python_cases import awaitable, blocking, in_child, paused_daemon

        def lent_pages():
            return open("/proc/self/maps").read().count("memfd:")

        calls = [
            blocking("snowflake").next,
            functools.partial(blocking("sharded").next, 5),
            functools.partial(blocking("exact").next, "acme"),
            functools.partial(blocking("exact").take, 2),
            functools.partial(blocking("order_no").next_text, "eu"),
            blocking("customer").next_text,
            blocking("customer").next_uuid,
            lambda awaited=awaitable("snowflake"): asyncio.run(awaited.next()),
        ]
        for call in calls:
            earlier = [call() for _ in range(3)]
            with paused_daemon():
                assert call() not in earlier
        assert idmint.CAN_BORROW and lent_pages() == 2 * len(calls) and in_child(lent_pages)() == 0
        del calls[:], call
        gc.collect()
        assert lent_pages() == 0
    """
    run_python(host(config).init().start(), CLIENT_PYTHON, "-c", program)


def test_an_interrupt_at_any_step_does_not_cost_a_handle_its_loan(daemon):
    program = """if True:
        import contextlib, itertools
        from python_cases import at_step, blocking

        def interrupt():
            raise KeyboardInterrupt

        for step in itertools.count():
            snowflake = blocking("snowflake")
            snowflake.next()
            with contextlib.suppress(KeyboardInterrupt):
                if not at_step(step, interrupt, snowflake.next):
                    break
            snowflake.next()
            assert open("/proc/self/maps").read().count("memfd:") >= 2, step
            snowflake.close()
        assert step > 50
    """
    run_python(daemon, CLIENT_PYTHON, "-c", program)


def test_the_vectors():
    program, vectors = CASES.with_name("python_vectors.py"), ROOT / "tests/vectors/vectors.txt"
    succeed(run(CLIENT_PYTHON, "-B", program, vectors, env=clean_environment(PYTHONPATH=PYTHON_CLIENT)))


def test_a_style_from_a_development_daemon_does_not_count_as_real_ids():
    program = "import idmint; ids = idmint.Generator('sequence'); print(ids.to_text(7), ids.next())"
    env = clean_environment(PYTHONPATH=PYTHON_CLIENT)
    assert succeed(run(BIN / "idmint", "run", "--", CLIENT_PYTHON, "-B", "-c", program, env=env)) == "7 1\n"


def test_uvloop(daemon):
    run_python(
        daemon, frameworks(), "-c", "import uvloop, python_cases; uvloop.run(python_cases.cancel_at_each_step())"
    )


@pytest.mark.parametrize("library", ["gevent", "eventlet"])
@pytest.mark.parametrize("patches_first", [True, False], ids=["before the import", "after the import"])
def test_greenlets_that_patch(daemon, library, patches_first):
    steps = [PATCHES[library], "import idmint; exact = idmint.Generator('exact', timeout=3600)"]
    program = f"""if True:
        {"; ".join(steps if patches_first else reversed(steps))}
        from python_cases import blocking, descriptors, failure, paused_daemon

        def impatient():
            with green.Timeout(0.1):
                exact.next("low")

        def results(greenlets):
            return [greenlet.get() if hasattr(greenlet, "get") else greenlet.wait() for greenlet in greenlets]

        blocking("exact:high").take(100)
        with paused_daemon():
            results([green.spawn(failure, green.Timeout, impatient) for _ in range(5)])
        assert exact.next("high") == 101
        before = descriptors()
        assert results([green.spawn(exact.next, "concurrent") for _ in range(300)]) == list(range(1, 301))
        assert descriptors() == before
    """
    assert "Traceback" not in run_python(daemon, frameworks(), "-c", program).stderr


def test_a_fork_while_greenlets_wait_for_the_daemon(daemon):
    program = f"""if True:
        {PATCHES["gevent"]}
        from python_cases import assert_distinct, blocking, in_child, paused_daemon

        def results():
            return [id for greenlet in waiting for id in greenlet.get()]

        kept = blocking("kept")
        with paused_daemon():
            waiting = [green.spawn(kept.take, 2) for _ in range(3)]
            green.sleep(0.01)
            childs_results = in_child(results)
        assert_distinct(results(), childs_results())
    """
    assert run_python(daemon, frameworks(), "-c", program).stderr == ""


def test_deadlines_and_windows_pass_while_freezegun_stops_the_clock(daemon):
    program = f"""if True:
        import time, freezegun, idmint
        from python_cases import blocking, failure

        with freezegun.freeze_time():
            absent = idmint.Generator("brief", "{daemon.folder}/absent", timeout=0.01)
            assert failure(idmint.Error, absent.next).code == idmint.Code.NO_DAEMON
            brief = blocking("brief")
            for _ in range(100):
                brief.next()
            other = blocking("brief").next()
            time.sleep(0.11)
            assert brief.next() > other
    """
    run_python(daemon, frameworks(), "-c", program)


def test_the_manuals_snippets(daemon):
    def output(heading):
        snippet = python_recipe(heading)
        return python(daemon, snippet)

    assert output("Errors").startswith("True False unknown generator")
    assert increasing([daemon.id(), *map(int, output("asyncio").split()), daemon.id()])
    daemon.stop()
    assert int(output("The fake")) > 2**60


def test_the_codes_are_those_of_the_c_header(daemon):
    header = re.findall(r"IDMINT_ERR_(\w+) = (\d+)", (CURRENT.include / "idmint/idmint.h").read_text())
    listed = python(daemon, "import idmint\nfor code in idmint.Code: print(code.name, code.value)")
    only_in_c = "WOULD_BLOCK", "INTERRUPTED"
    assert [tuple(line.split()) for line in listed.splitlines()] == [
        code for code in header if code[0] not in only_in_c
    ]
