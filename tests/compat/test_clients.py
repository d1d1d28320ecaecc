"""Programs that were built for the release, with its clients or these, against this daemon."""

import collections
import functools
import re
import time
import zipfile
from pathlib import Path

import pytest

import jars
from borrowers import Handle
from configurations import DAILY, STORED_NAMES, create_stored_sequences, full_config, parse_id
from fleet import await_store, count_of, node_of
from harness import CURRENT, HOUR, RELEASED, increasing, run, succeed, twitter_seconds, wait_for
from languages import python_client, turn_with
from servers import Redis, stores_config

HERE = Path(__file__).parent

Error = collections.namedtuple("Error", "code transient message")


def compile_against(version, compiler, source, program):
    """The program has no run path, so LD_LIBRARY_PATH decides whose library it runs on."""
    succeed(run(compiler, f"-I{version.include}", source, f"-L{version.lib}", "-lidmint", "-pthread", "-o", program))
    for library in (RELEASED, CURRENT):
        assert f"{library.lib}/libidmint.so" in succeed(run("ldd", program, env={"LD_LIBRARY_PATH": str(library.lib)}))
    return program


@functools.cache
def released_jar():
    java = RELEASED.source / "client-lib/java"
    with turn_with("released jar"):
        if not list(java.glob("idmint-client/target/*.jar")):
            jars.maven("-f", java, "--projects", "idmint-client", "--also-make", "-Dmaven.test.skip", "package")
    return min(java.glob("idmint-client/target/*.jar"), key=lambda path: len(path.name))


@pytest.fixture(scope="session")
def commands(tmp_path_factory):
    """The command that runs each program. All of them take the arguments of take_ids.c, and print what it prints."""
    folder = tmp_path_factory.mktemp("clients")
    succeed(run("javac", "-d", folder, "-cp", released_jar(), HERE / "TakeIds.java"))
    c_program = compile_against(RELEASED, "gcc", HERE / "take_ids.c", folder / "take_ids")

    def of(version, jar):
        package = python_client("/usr/bin/python3") if version is CURRENT else version.source / "client-lib/python"
        python = ["env", f"PYTHONPATH={package}", "/usr/bin/python3", "-B"]
        return {
            f"{version.name}-c": ["env", f"LD_LIBRARY_PATH={version.lib}", c_program],
            f"{version.name}-python": [*python, HERE / "take_ids.py"],
            f"{version.name}-java": ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{folder}:{jar}", "TakeIds"],
        }

    return of(RELEASED, released_jar()) | of(CURRENT, jars.client())


CLIENTS = [f"{version.name}-{language}" for version in (RELEASED, CURRENT) for language in ("c", "python", "java")]
each_client = pytest.mark.parametrize("client", CLIENTS)


@pytest.fixture
def take(commands, client):
    """Gives a list of IDs or an Error, from the test's client."""

    def take(daemon, name, count=1, kind="integer", timeout_ms=30_000):
        output = succeed(run(*commands[client], name, kind, count, timeout_ms, env=daemon.client_environment()))
        if output.startswith("error "):
            _, code, transient, message = output.split(" ", 3)
            return Error(int(code), transient == "1", message)
        ids = [parse_id(line) for line in output.split()]
        assert len(ids) == count
        return ids

    return take


@each_client
def test_integer_ids_of_every_kind(host, server, take):
    store = server(Redis).start()
    create_stored_sequences(store)
    daemon = host(full_config(store)).init().start()
    began = time.time()
    names = ["snowflake", "events", "invoices", "invoices:eu", "tickets", "tickets:vip", *STORED_NAMES]
    taken = {name: take(daemon, name, 5000) for name in names}

    for name, ids in taken.items():
        assert increasing([*ids, daemon.id(name)]), name
    assert {node_of(id) for id in taken["snowflake"]} == {id % 2**16 for id in taken["events"]} == {39}
    assert began - HOUR < twitter_seconds(taken["snowflake"][0]) < time.time() + HOUR
    assert taken["invoices"] == taken["invoices:eu"] == list(range(45, 50_045, 10))
    assert taken["users"] == list(range(1001, 6001)) and taken["users:staff"] == list(range(2001, 7001))
    for name in ("tickets", "tickets:vip", "orders", "orders:refund"):
        counts = [count_of("orders", id) for id in taken[name]]
        assert counts[0] == 1 and increasing(counts), name


@each_client
def test_uuids(host, take):
    config = "generators: {ordered: {type: uuid7}, random: {type: uuid4}}"
    daemon = host(config).init().start()
    ordered = take(daemon, "ordered", 5000, "uuid")
    assert increasing(ordered) and {id.version for id in ordered} == {7}
    assert abs((ordered[0].int >> 80) / 1000 - time.time()) < HOUR
    for name in ("random", "uuid4"):
        ids = take(daemon, name, 5000, "uuid")
        assert len(set(ids)) == 5000 and {id.version for id in ids} == {4}


@each_client
def test_refusals_keep_their_codes_and_say_why(host, scratch, take):
    config = f"""
clock: {{on_rollback: refuse}}
generators:
  snowflake: {{type: snowflake}}
  small: {{type: sequence, max: 2, max_keys: 1}}
  users: {{type: sequence, store: absent}}
  tickets: {{{DAILY}}}
  uuid7: {{type: uuid7}}
"""
    config += stores_config(absent={"type": "redis", "socket": str(scratch() / "absent")})
    daemon = host(config, fake_clock=True).init().start()

    def expect(name, code, transient, words):
        error = take(daemon, name)
        assert (error.code, error.transient) == (code, transient) and words in error.message, error

    assert take(daemon, "small", 2) == [1, 2] and take(daemon, "small:first") == [1]
    expect("nothing", 3, False, "nothing")
    expect("snowflake", 4, False, "node")
    expect("small", 5, False, "exhausted")
    expect("small:second", 10, False, "max_keys")
    expect("uuid7", 66, False, "UUID")
    await_store(daemon, "down")
    expect("users", 7, True, "absent")
    daemon.id("tickets")
    daemon.set_clock(-HOUR)
    expect("tickets", 6, True, "went back")


@each_client
def test_a_daemon_that_is_absent_or_paused(host, take):
    daemon = host().init()
    assert take(daemon, "snowflake", timeout_ms=300)[:2] == (64, True)
    daemon.start().pause()
    assert take(daemon, "snowflake", timeout_ms=300)[:2] == (8, True)


@each_client
def test_a_bad_call(host, take):
    daemon = host().init().start()
    assert take(daemon, "snowflake", kind="uuid")[:2] == (66, False)
    assert take(daemon, "a\tb")[:2] == (1, False)


def test_this_library_gets_every_kind_of_id_from_the_released_daemon(host, cleanup):
    config = """
node: 1
generators:
  seq:      {type: sequence}
  no:       {type: serial, format: "{key}-{n:2}"}
  customer: {type: uuid7, text: typeid, prefix: cus}
  sharded:  {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}
"""
    daemon = host(config, version=RELEASED).init().start()

    def take(name, *calls):
        handle = Handle(daemon, cleanup, name)
        return [word for call in calls for word in handle.say(call)[1:]]

    assert take("seq", "next 3", "text 3", "next 2 a", "text 2 a") == list("1234561234")
    assert take("no", "text 3 a", "text 1 b") == ["a-01", "a-02", "a-03", "b-01"]
    texts = take("customer", "text 50")
    assert len(texts) == 50 and increasing(texts) and all(text.startswith("cus_") for text in texts)
    assert [int(id) % 16 for id in take("sharded", "next 50 21", "text 50 3")] == [5] * 50 + [3] * 50
    assert "upgrade" in " ".join(take("customer", "uuid-from-text 1 " + texts[0]))


@pytest.fixture(scope="session")
def released_hammer(tmp_path_factory):
    """A C++ program of the release, whose threads share one handle and fail on any error or step back."""
    source = RELEASED.source / "tests/integration/programs/hammer.cpp"
    return compile_against(RELEASED, "g++", source, tmp_path_factory.mktemp("hammer") / "hammer")


@pytest.mark.parametrize("name", ["snowflake", "sequence", "daily", "uuid7"])
def test_a_running_program_rides_out_the_daemons_upgrade(host, released_hammer, name):
    daemon = host(version=RELEASED).init().start()
    hammer = daemon.hammer(name, threads=2, pause_us=1000, program=released_hammer, LD_LIBRARY_PATH=RELEASED.lib)

    def await_issued():
        def issued():
            assert hammer.running(), hammer.ids()
            return sum(generator["issued"] for generator in daemon.status()["generators"])

        wait_for(lambda: issued() > 1000, "the program to take IDs")

    await_issued()
    daemon.stop().upgrade().start()
    await_issued()
    wait_for(lambda: daemon.status()["loans"], "the program to borrow again")
    ids = hammer.ids(stop=True)
    assert len(set(ids)) == len(ids) > 0


def test_the_released_cpp_program_compiles_against_this_header():
    source = RELEASED.source / "tests/integration/programs/hammer.cpp"
    succeed(run("g++", "-std=c++17", "-fsyntax-only", f"-I{CURRENT.include}", source))


def test_the_jar_has_every_public_member_of_the_released_one():
    def members(jar):
        names = [name.removesuffix(".class") for name in zipfile.ZipFile(jar).namelist() if name.startswith("io/")]
        listing = succeed(run("javap", "-public", "-constants", "-cp", jar, *(n for n in names if n[-1] != "/")))
        classes = re.findall(r"^public .*?(io\.idmint\.\S+).*?\{\n(.*?)^\}", listing, re.MULTILINE | re.DOTALL)
        return {f"{name}: {member.strip()}" for name, body in classes for member in body.splitlines()}

    released = members(released_jar())
    assert "io.idmint.IdMint: public long nextId(java.lang.String);" in released
    assert released - members(jars.client()) == set()
