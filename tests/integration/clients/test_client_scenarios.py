"""One set of scenarios for every client. Each has a driver in helpers/client_drivers, which answers line by line.

    open TIMEOUT_MS NAME    replaces the handle; the socket and the password come from the environment
    next COUNT [KEY]        that many calls for an integer; `uuid` and `text` do likewise
    batch COUNT             one call for that many integers
    to-text 1 ID            the text of a number or a UUID
    from-text 1 TEXT        the number of that text; `uuid-from-text` gives a UUID

The answer is `ok` and the IDs, or `error CODE TRANSIENT MESSAGE`.
"""

import contextlib
import os
import random
import re
import resource
import select
import shlex
import shutil
import socket
import struct
import subprocess
import time
import uuid

import pytest

import go_client
import jars
import node_client
import wire
from borrowers import RawLoan
from fleet import await_store
from harness import CURRENT, HELPERS, HOUR, assert_distinct, clean_environment, increasing, run, succeed, wait_for
from jvm import junixsocket
from languages import CLIENT_PYTHON, PYTHON_CLIENT, await_unread_request, python_client
from network import PASSWORD, in_own_network, over_tcp
from servers import stores_config

pytestmark = pytest.mark.unsanitized

DRIVERS = HELPERS / "client_drivers"
FOREVER_MS = 3_600_000
WINDOW_SECONDS = 0.3
CONFIG = """
node: 39
generators:
  snowflake: {type: snowflake}
  exact:     {type: sequence}
  brief:     {type: sequence, prefetch: 300ms}
  asked:     {type: sequence, prefetch: 300ms, lend: off}
  unlent:    {type: sequence, lend: off}
  kept:      {type: sequence, prefetch: 1h}
  stepped:   {type: sequence, prefetch: 1h, increment: 10, offset: 5}
  numbered:  {type: serial, format: "{key}-{n}"}
  ordered:   {type: uuid7}
  random:    {type: uuid4}
"""
TEXT_CONFIG = """
node: 39
generators:
  kept:     {type: sequence, prefetch: 1h}
  brief:    {type: sequence, prefetch: 300ms}
  random:   {type: uuid4}
  customer: {type: uuid7, text: typeid, prefix: cus, prefetch: 1h}
  short:    {type: snowflake, text: base32}
  order_no: {type: serial, format: "单{key}/{n:4}"}
  sharded:  {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4"}
"""


CLIENTS = ["c", "java", "python", "python-plain", "asyncio", "go", "node-sync", "node-async", "node-portable"]
BORROWERS = ["c", "java-junixsocket", "python", "go", "node-async"]


@pytest.fixture(scope="session", params=CLIENTS)
def driver(request, tmp_path_factory):
    """The command that runs a client's driver."""
    folder = tmp_path_factory.mktemp("driver")
    if request.param == "c":
        library = f"-I{CURRENT.include}", f"-L{CURRENT.lib}", "-lidmint", f"-Wl,-rpath,{CURRENT.lib}"
        succeed(run("gcc", "-Wall", "-Werror", DRIVERS / "driver.c", *library, "-o", folder / "driver"))
        return [folder / "driver"]
    if request.param == "go":
        return go_client.driver()
    if request.param.startswith("node-"):
        return node_client.driver(request.param.removeprefix("node-"))
    if request.param.startswith("java"):
        quick_start = "-XX:TieredStopAtLevel=1"
        succeed(run("javac", f"-J{quick_start}", "-cp", jars.client(), "-d", folder, DRIVERS / "Driver.java"))
        path = [folder, jars.client(), *([junixsocket()] if request.param in BORROWERS else [])]
        return ["java", quick_start, "-XX:-UsePerfData", "-cp", ":".join(map(str, path)), "Driver"]
    kind = "AsyncGenerator" if request.param == "asyncio" else "Generator"
    package = PYTHON_CLIENT if request.param == "python-plain" else python_client()
    return ["env", f"PYTHONPATH={package}", "PYTHONUTF8=1", CLIENT_PYTHON, "-B", DRIVERS / "driver.py", kind]


class Refused(Exception):
    def __init__(self, code, transient, message):
        super().__init__(code, transient, message)
        self.code, self.transient, self.message = int(code), transient == "1", message


@contextlib.contextmanager
def refused(code, *phrases, transient=False):
    with pytest.raises(Refused) as caught:
        yield caught
    assert (caught.value.code, caught.value.transient) == (code, transient), caught.value
    assert all(phrase in caught.value.message for phrase in phrases), caught.value


class Client:
    def __init__(self, process):
        self.process = process

    def ask(self, *words, meanwhile=lambda: None):
        print(*words, file=self.process.stdin, flush=True)
        meanwhile()
        assert select.select([self.process.stdout], [], [], 120)[0], "the driver hangs"
        verdict, _, rest = self.process.stdout.readline().rstrip("\n").partition(" ")
        if verdict == "error":
            raise Refused(*rest.split(" ", 2))
        assert verdict == "ok", "the driver has died"
        return rest.split()

    def open(self, name, timeout_ms=FOREVER_MS):
        self.ask("open", timeout_ms, name)
        return self

    def ids(self, count, *key, **options):
        return [int(word) for word in self.ask("next", count, *key, **options)]

    def id(self, *key, **options):
        return self.ids(1, *key, **options)[0]

    def id_in_the_end(self, *key):
        """Tries again while the daemon is busy, and when a slow machine or disk outlasts a short timeout."""

        def attempt():
            try:
                return self.id(*key)
            except Refused as error:
                if error.code not in (wire.TIMEOUT, wire.BUSY) and "state to be saved" not in error.message:
                    raise

        return wait_for(attempt, "an ID", seconds=120)

    def batch(self, count):
        return [int(word) for word in self.ask("batch", count)]

    def uuids(self, count):
        return [uuid.UUID(word) for word in self.ask("uuid", count)]

    def texts(self, count, *key, **options):
        return self.ask("text", count, *key, **options)


@pytest.fixture
def start(driver, cleanup):
    """Starts a client with these variables."""

    def start(prefix=(), **variables):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        process = cleanup.enter_context(
            subprocess.Popen([*prefix, *driver], env=clean_environment(**variables), **pipes)
        )
        cleanup.callback(process.kill)
        return Client(process)

    return start


@pytest.fixture
def daemon(host):
    return host(CONFIG).init().start()


@pytest.fixture
def client(start, daemon):
    return start(IDMINT_SOCKET=daemon.socket)


# Order and batches.


def test_ids_rise_however_they_are_asked_for(client, daemon):
    before = daemon.id()
    ids = client.open("snowflake").ids(3000) + client.batch(20_000) + client.batch(0) + client.ids(3)
    assert len(ids) == 23_003 and increasing([before, *ids, daemon.id()])
    assert client.open("stepped").ids(100) + client.batch(1000) + client.ids(1) == list(range(5, 11_015, 10))
    assert daemon.client_status(client.process)["requests"] < 30


def test_without_prefetch_the_whole_host_is_in_order(client, daemon):
    client.open("exact")
    assert [id for _ in range(5) for id in [*client.ids(20), daemon.id("exact")]] == list(range(1, 106))


def test_each_key_is_its_own_counter(client, daemon):
    client.open("kept")
    keys = [f"ключ {number}" for number in range(300)]  # more than have a buffer
    for first in (1, 6):
        assert all(client.ids(5, key) == list(range(first, first + 5)) for key in keys)
    assert client.id() == 1 and daemon.id(f"kept:{keys[0]}") > 10
    assert client.open("exact:a").id() == 1 and daemon.id("exact:a") == 2


def test_uuids(client, daemon):
    (before,) = daemon.lines("ordered")
    ordered = client.open("ordered").uuids(3000)
    assert increasing([uuid.UUID(before), *ordered, uuid.UUID(daemon.lines("ordered")[0])])
    assert {id.version for id in ordered} == {7}
    assert len({id.int % 2**54 for id in ordered}) == 3000 and max(id.int % 2**54 for id in ordered) > 2**53

    randoms = client.open("random").uuids(1)
    daemon.stop()
    randoms += client.uuids(99) + client.open("uuid4").uuids(100)
    assert assert_distinct(randoms) == 200 and {id.version for id in randoms} == {4}


# Windows and late replies.


def test_ids_whose_window_has_passed_are_dropped(client, daemon):
    ids = client.open("brief").ids(1500)
    other = daemon.id("brief")
    assert other > ids[-1] + 1, "the client should have IDs left"
    time.sleep(WINDOW_SECONDS + 0.02)
    assert client.id() > other


def test_a_slow_caller_wastes_nothing(client):
    client.open("brief")
    assert [(client.id(), time.sleep(WINDOW_SECONDS / 2))[0] for _ in range(4)] == [1, 2, 3, 4]


def test_a_reply_that_is_later_than_its_window_serves_only_the_call_that_asked(client, daemon):
    def answer_late():
        await_unread_request(daemon)
        time.sleep(WINDOW_SECONDS + 0.02)
        daemon.resume()

    client.open("asked").ids(1500)
    time.sleep(WINDOW_SECONDS + 0.02)
    daemon.pause()
    late = client.id(meanwhile=answer_late)
    other = daemon.id("asked")
    assert other > late + 1, "the late reply should have had more IDs"
    assert client.id() > other


def test_a_reply_that_comes_after_a_timeout_is_not_taken_for_the_next(client, daemon):
    daemon.ids("exact:high", 1000)
    assert client.open("exact", timeout_ms=300).id_in_the_end("low") < 1000
    daemon.pause()
    with refused(8, "did not answer in time", transient=True):
        client.id("low")
    daemon.resume()
    assert client.id_in_the_end("high") > 1000


# Restarts.


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_restarts_and_kills_go_unnoticed(start, listening, transport):
    daemon = listening(CONFIG)
    client = start(**over_tcp(daemon)) if transport == "tcp" else start(IDMINT_SOCKET=daemon.socket)
    daemon.stop()
    ids = client.open("exact").ids(3, meanwhile=daemon.start)
    daemon.stop().start()
    ids += client.ids(3)
    assert ids == [1, 2, 3, 4, 5, 6]

    daemon.kill()
    ids += client.ids(3, meanwhile=lambda: (time.sleep(0.1), daemon.start()))
    assert increasing([*ids, daemon.id("exact")])

    # A borrower would not ask the paused daemon.
    ids = client.open("unlent").ids(3)
    daemon.pause()
    ids += client.ids(3, meanwhile=lambda: (await_unread_request(daemon), daemon.kill().start()))
    assert increasing([*ids, daemon.id("unlent")])


# A development daemon at a real one's address.


def stand_in_for(real, host, config):
    """Starts a development daemon behind the real one's socket. It takes a link, since --dev would refuse the path."""
    development = host(config).start("--dev", "--tcp", "off", "--http", "off")
    real.stop().socket.symlink_to(development.socket)
    return development


@pytest.mark.parametrize("driver", dict.fromkeys(CLIENTS + BORROWERS), indirect=True)
def test_a_handle_that_has_had_real_ids_takes_none_from_a_development_daemon(client, daemon, host):
    client.open("exact", timeout_ms=300)
    last = [client.id_in_the_end() for _ in range(5)][-1]
    development = stand_in_for(daemon, host, CONFIG)

    def is_refused(verb, *key):
        with pytest.raises(Refused) as caught:
            client.ask(verb, 1, *key)
        assert caught.value.transient
        return caught.value.code == 64 and "runs with --dev" in caught.value.message

    # On a slow machine the first reply can miss the timeout, and then the cause is not known.
    for call in (["next"], ["next", "key"], ["text"]):
        wait_for(lambda call=call: is_refused(*call), "the cause to be named")

    daemon.socket.unlink()
    daemon.start()
    assert client.id_in_the_end() > last
    assert development.id("exact") > 1, "the handle should have asked it"


def test_a_call_waits_out_a_development_daemon_as_it_does_a_stopped_one(client, daemon, host):
    assert client.open("unlent").texts(1) == ["1"]
    development = stand_in_for(daemon, host, "generators: {other: {type: sequence}}")

    def bring_the_real_one_back():
        wait_for(lambda: development.status()["other_requests"]["unknown_name"] > 1, "the call to try again")
        daemon.socket.unlink()
        daemon.start()

    assert client.id(meanwhile=bring_the_real_one_back) == 2


@pytest.mark.parametrize("driver", dict.fromkeys(CLIENTS + BORROWERS), indirect=True)
def test_a_handle_that_has_had_no_real_id_rides_out_a_development_daemons_restart(start, host):
    development = host(CONFIG)
    flags = "--dev", "--tcp", "off", "--http", "off"
    client = start(IDMINT_SOCKET=development.start(*flags).socket).open("exact")
    assert client.ids(50) == list(range(1, 51))
    shutil.rmtree(development.stop().state)
    assert client.ids(5, meanwhile=lambda: development.start(*flags)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
@pytest.mark.parametrize("lend", ["user", "off"])
def test_a_borrowed_key_starts_again_with_a_development_daemon(start, host, lend):
    development = host(CONFIG)
    flags = "--dev", "--tcp", "off", "--http", "off"
    client = start(IDMINT_SOCKET=development.start(*flags).socket).open("exact")
    assert client.ids(10, "a") == list(range(1, 11))
    shutil.rmtree(development.stop().state)
    development.configure(f"generators: {{exact: {{type: sequence, lend: {lend}}}}}")
    assert client.ids(5, "a", meanwhile=lambda: development.start(*flags)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
def test_a_development_daemons_loan_is_left_once_a_real_daemon_answers(start, host, cleanup):
    real = host("generators: {exact: {type: sequence, lend: off, start_after: 1000}}").init().start()
    development = stand_in_for(real, host, CONFIG)
    client = start(IDMINT_SOCKET=real.socket).open("exact", timeout_ms=300)
    assert max(client.id_in_the_end(*key) for key in [(), ("a",)] * 4) < 1000
    loan = RawLoan(cleanup.enter_context(development.connect()), "exact")  # so that it stays open
    real.socket.unlink()
    real.start()
    development.pause()
    with refused(8, transient=True):
        client.id("to lose the connection")
    development.resume()
    assert client.id_in_the_end("b") > 1000 and loan.has_lender()
    assert min(client.id_in_the_end(*key) for key in [(), ("a",)] * 4) > 1000


# A stray write to a lent word.


def test_a_write_to_a_loans_descriptor_does_not_reach_its_word(daemon, cleanup):
    """A borrower that has closed its standard output has the descriptor under that number for a moment."""
    loan = RawLoan(cleanup.enter_context(daemon.connect()), "exact")
    with pytest.raises(PermissionError):
        os.write(loan.descriptors[1], b"a line of a log")


def take_and_write_back(client, daemon, cleanup):
    """Gives the IDs that the client has taken since the word had the value that it now has again."""
    client.open("exact").ids(3)
    loan = RawLoan(cleanup.enter_context(daemon.connect()), "exact")
    earlier = loan.cursor[0]
    taken = client.batch(10)
    assert loan.cursor[0] > earlier, "the client should have borrowed"
    loan.cursor[0] = earlier
    return taken


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
def test_a_handle_that_finds_its_word_written_back_has_the_daemon_skip_the_loan(client, daemon, cleanup):
    taken = take_and_write_back(client, daemon, cleanup)
    assert increasing([*taken, *client.ids(20), daemon.id("exact")])
    assert "loan_spoiled" in daemon.findings()


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
@pytest.mark.parametrize("verb, event", [("next", "request"), ("next", "reload"), ("next", "restart"), ("text", None)])
def test_ids_rise_though_the_daemon_has_believed_a_word_that_was_written_back(client, daemon, cleanup, verb, event):
    taken = take_and_write_back(client, daemon, cleanup)
    if event == "request":
        daemon.id("exact")
    elif event == "reload":
        daemon.reload()
    elif event == "restart":
        daemon.stop().start()
    assert increasing([*taken, *map(int, client.ask(verb, 1)), *client.ids(20), daemon.id("exact")])


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
@pytest.mark.parametrize("event", [None, "request", "reload", "restart"])
@pytest.mark.parametrize("name, verb", [("exact", "next"), ("numbered", "text")])
def test_a_keys_ids_rise_though_its_word_is_written_back(client, daemon, cleanup, name, verb, event):
    def take(count):
        return [int(text.removeprefix("acme-")) for text in client.ask(verb, count, "acme")]

    client.open(name)
    take(3)
    loan = RawLoan(cleanup.enter_context(daemon.connect()), name if verb == "next" else f"{name}:other", verb == "text")
    daemon.pause()  # or it might see the word before it goes back
    earlier = loan.cursor[loan.PLACES_WORDS]
    taken = take(5)
    assert loan.cursor[loan.PLACES_WORDS] == earlier + 5, "the client should have borrowed"
    loan.cursor[loan.PLACES_WORDS] = earlier
    daemon.resume()
    if event == "request":
        daemon.lines(f"{name}:acme")
    elif event == "reload":
        daemon.reload()
    elif event == "restart":
        daemon.stop().start()
    client.ask(verb, 3, "first in a new loan")
    assert increasing([*taken, *take(20)])
    assert event or "loan_spoiled" in daemon.findings()


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
def test_a_serial_that_starts_again_in_a_new_format_is_not_taken_for_one_that_fell(client, daemon):
    assert client.open("numbered").texts(15, "a")[-1] == "a-15"
    daemon.configure(CONFIG.replace("{key}-{n}", "{key}-{n}/{yyyy}"))
    daemon.reload()
    (*_, last) = daemon.lines("numbered:a", 5)
    count = int(re.fullmatch(r"a-(\d+)/\d+", last)[1])
    assert count < 15 and client.texts(1, "a") == [last.replace(f"-{count}/", f"-{count + 1}/")]


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
def test_a_serials_batches_stay_small(start, host):
    daemon = host('generators: {no: {type: serial, format: "{n}", prefetch: 1h, lend: off}}').init().start()
    assert start(IDMINT_SOCKET=daemon.socket).open("no").texts(5000)[-1] == "5000"
    assert 5001 < int(daemon.lines("no")[0]) <= 5064


# Places that are no longer of use.


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
def test_a_count_of_one_day_is_not_written_with_the_date_of_the_next(start, host):
    daemon = host('generators: {no: {type: serial, format: "{key}/{yyyy}{MM}{dd}/{n}"}}', fake_clock=True)
    client = start(IDMINT_SOCKET=daemon.init().start().socket).open("no")
    client.texts(3, "a")
    daemon.set_clock(48 * HOUR)
    (of_b,) = client.texts(1, "b")
    assert client.texts(1, "a") == [of_b.replace("b", "a")]


@pytest.mark.parametrize("driver", BORROWERS, indirect=True)
def test_a_key_goes_back_to_batches_when_it_is_no_longer_lent(start, host):
    daemon = host("generators: {day: {type: daily, prefetch: 1m}}", fake_clock=True).init().start()
    client = start(IDMINT_SOCKET=daemon.socket).open("day")
    ids = client.ids(10, "a")
    assert daemon.status()["loans"][0]["keys"] == 1
    daemon.set_clock(-HOUR)
    wait_for(lambda: not daemon.status()["loans"][0]["open"], "the loan to close")
    assert increasing(ids + client.ids(2000, "a")) and daemon.client_status(client.process)["requests"] < 100


# Errors. After each, the handle is still usable.


def test_each_refusal_of_the_daemon(start, host, scratch):
    config = """
clock: {on_rollback: refuse}
generators:
  snowflake: {type: snowflake}
  small: {type: sequence, max: 2, max_keys: 1}
  users: {type: sequence, store: absent}
  tickets: {type: daily, prefetch: 0}
"""
    config += stores_config(absent={"type": "redis", "socket": str(scratch() / "absent")})
    daemon = host(config, fake_clock=True).init().start()
    client = start(IDMINT_SOCKET=daemon.socket)

    with refused(3, "unknown generator", 'did you mean "snowflake"'):
        client.open("snowflak").id()
    with refused(4, "no node number", "set `node:`"):
        client.open("snowflake").id()
    assert client.open("small").ids(2) == [1, 2]
    with refused(5, "exhausted"):
        client.id()
    assert client.id("first") == 1
    with refused(10, "max_keys"):
        client.id("second")
    await_store(daemon, "down")
    with refused(7, "store", transient=True):
        client.open("users", timeout_ms=300).id_in_the_end()
    before = client.open("tickets").id()
    daemon.set_clock(-HOUR)
    with refused(6, "went back", transient=True):
        client.id()
    daemon.set_clock(1)
    assert client.id() > before


def test_bad_names_and_the_wrong_kind(client):
    for name in ("a\tb", ":key", "exact:", "x" * 129):
        with refused(1, "name"):
            client.open(name).id()
    client.open("exact")
    for key in ("", "a\x1bb", "é" * 62, "x" * 300):
        with refused(1, "name") as caught:
            client.id(key)
        assert "\x1b" not in caught.value.message
    with refused(66, "integers"):
        client.uuids(1)
    assert client.id("é" * 61) == 1
    for name in ("ordered", "random", "uuid4"):
        with refused(66, "UUIDs"):
            client.open(name).id()
        with refused(66, "UUIDs"):
            client.batch(2)
        assert len(client.uuids(1)) == 1


def test_a_daemon_at_its_limit_says_so_and_serves_later(start, host):
    daemon = host("max_connections_per_user: 1").init().start()
    client = start(IDMINT_SOCKET=daemon.socket).open("sequence")

    def fill_the_place():
        connection = daemon.connect()
        return connection if wire.ask(connection, wire.next_frame("sequence")).code == wire.OK else connection.close()

    with wait_for(fill_the_place, "a place"), refused(11, "connections", transient=True):
        client.id()
    assert client.id_in_the_end() == 2


def test_no_daemon(start, host, free_port):
    daemon = host()
    client = start(IDMINT_SOCKET=daemon.socket).open("sequence", timeout_ms=300)
    with refused(64, str(daemon.socket), "systemctl start idmint", transient=True):
        client.id()
    daemon.init().start()
    assert client.id_in_the_end() < daemon.id("sequence")
    with refused(64, "onnection refused", "listen.tcp", transient=True):
        start(IDMINT_SOCKET=f"tcp://localhost:{free_port().number}/").open("sequence", timeout_ms=300).id()


def test_permission_denied_does_not_wait_for_the_timeout(start, daemon):
    daemon.socket.chmod(0)
    # In a user namespace of its own, even root is bound by a file's mode.
    client = start(["unshare", "--user"], IDMINT_SOCKET=daemon.socket).open("exact", FOREVER_MS)
    with refused(65, "permission denied", "usermod -aG idmint", "supplementalGroups: [GID]"):
        client.id()
    daemon.socket.chmod(0o660)
    assert client.id() == 1


def test_permission_denied_names_the_group_for_a_pod_a_container_and_a_service(start, daemon):
    daemon.socket.chmod(0)
    client = start(["unshare", "--map-group=7390"], IDMINT_SOCKET=daemon.socket).open("exact")
    with refused(65, "supplementalGroups: [7390]", "--group-add 7390", "DynamicUser", "SupplementaryGroups=7390"):
        client.id()


def test_a_process_that_is_out_of_descriptors(client):
    assert client.open("exact").id() == 1
    client.open("exact")
    limits = resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with refused(68, "limits"):
        client.id()
    resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, limits)
    assert client.id() == 2


@pytest.mark.parametrize("address", ["tcp://127.0.0.1", "tcp://:secret@127.0.0.1:{}", "redis://:secret@127.0.0.1:{}"])
def test_a_malformed_address_is_refused_and_not_shown(start, free_port, address):
    with refused(1, "like tcp://HOST:PORT") as caught:
        start(IDMINT_SOCKET=address.format(free_port().number)).open("sequence", timeout_ms=200).id()
    assert "secret" not in caught.value.message


@pytest.fixture
def outcome(start, host, cleanup):
    """Makes a call, for which a stand-in sends each reply in two parts, on a connection of its own."""
    path = host().socket
    listener = cleanup.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
    listener.settimeout(120)
    client = start(IDMINT_SOCKET=path)

    def outcome(verb, *replies):
        def answer():
            for reply in replies:
                with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                    connection.recv(1000)
                    connection.send(reply[:5])
                    time.sleep(0.01)
                    connection.send(reply[5:])

        return client.open("orders").ask(verb, 1, meanwhile=answer)

    return outcome


def test_replies_that_this_daemon_would_not_send(outcome):
    def a_run(first=77, count=1, kind=0, more=b""):
        return wire.frame(wire.OK, struct.pack("<QQIIB", first, 1, count, 10, kind) + more)

    def texts(count, rest):
        return wire.frame(wire.OK, struct.pack("<II", count, 10) + rest)

    assert outcome("next", a_run(more=b"a later field")) == ["77"]
    assert outcome("text", texts(1, b"\2A7a later field")) == ["A7"]
    assert outcome("next", a_run(first=1)[:-3], a_run()) == ["77"], "a torn reply is asked for again"
    for reply in (b"-ERR Redis\r\n", a_run(count=0), a_run(count=2), a_run(first=2**63), a_run(kind=9), wire.frame(0)):
        with refused(67, "not idmint's"):
            outcome("next", reply)
    for reply in (texts(0, b""), texts(2, b"\1A\1B"), texts(1, b"\5A"), texts(1, b"")):
        with refused(67, "not idmint's"):
            outcome("text", reply)
    with refused(42, "a later error") as caught:
        outcome("next", wire.frame(42, b"a later error\x1b[2J"))
    assert "\x1b" not in caught.value.message


# TCP.


def test_passwords(start, listening):
    daemon = listening(CONFIG)
    file = daemon.folder / "typed"
    client = start(**over_tcp(daemon, file)).open("exact")
    with refused(13, "can't be read"):
        client.id()
    for content, phrase in (
        (b"incorrect horse\n", "password is wrong"),
        (b"\n" + PASSWORD.encode(), "no password"),
        (PASSWORD.encode("utf-16"), "UTF-16"),
        (b"horse" * 200, "512 bytes"),
    ):
        file.write_bytes(content)
        with refused(13, phrase) as caught:
            client.id()
        assert "horse" not in caught.value.message
    file.write_text(f" {PASSWORD} \r\na note\r\n", encoding="utf-8-sig")
    assert client.id() == 1

    with refused(13, "password"):
        start(**over_tcp(daemon, password_file=False)).open("exact").id()
    assert start(**over_tcp(listening(CONFIG, password=None), file)).open("exact").id() == 1


def test_a_client_that_waits_for_the_daemon_does_not_connect_to_itself(driver, scratch):
    script = f"""
        echo 40000 40001 > /proc/sys/net/ipv4/ip_local_port_range; echo secret > password
        export IDMINT_SOCKET=tcp://127.0.0.1:40000 IDMINT_PASSWORD_FILE=password
        printf 'open 1000 sequence\\nnext 1\\n' | {shlex.join(map(str, driver))}
        echo 50000 51000 > /proc/sys/net/ipv4/ip_local_port_range
        idmintd --dev --tcp 127.0.0.1:40000 & idmint next sequence --timeout 30s
    """
    _, answer, id = succeed(in_own_network(script, scratch())).splitlines()
    assert answer.startswith("error 64 ") and "secret" not in answer and id == "1"


# Text.


@pytest.fixture
def text_client(start, host):
    daemon = host(TEXT_CONFIG).init().start()
    return start(IDMINT_SOCKET=daemon.socket), daemon


def from_base32(text):
    return int(text.upper().translate(str.maketrans("ABCDEFGHJKMNPQRSTVWXYZ", "ABCDEFGHIJKLMNOPQRSTUV")), 32)


def test_each_text_form(text_client):
    client, daemon = text_client
    typeids = client.open("customer").texts(3000)
    assert all(re.fullmatch("cus_[0-7][0-9a-z]{25}", text) for text in typeids)
    assert increasing([*typeids, *daemon.lines("customer")]) and daemon.client_status(client.process)["requests"] < 300

    assert client.open("order_no").texts(2, "eu") + client.texts(1, "us") == ["单eu/0001", "单eu/0002", "单us/0001"]
    for verb in ("next", "batch", "uuid"):
        with pytest.raises(Refused, match="[nN]ext_?[tT]ext") as caught:
            client.open("order_no:eu").ask(verb, 1)
        assert caught.value.code == 66
    assert client.texts(1) == ["单eu/0003"]

    randoms = client.open("random").texts(10)
    daemon.stop()
    randoms += client.open("uuid4").texts(10)
    assert assert_distinct(randoms) == 20 and all(str(uuid.UUID(text, version=4)) == text for text in randoms)


def test_ids_rise_when_text_and_numbers_are_mixed(text_client):
    client, _ = text_client
    client.open("kept")
    for key in ((), ("eu",)):
        ids = [id for _ in range(3) for id in [*client.ids(20, *key), *map(int, client.texts(20, *key))]]
        assert ids[0] == 1 and increasing(ids)

    client.open("short")
    assert increasing([id for _ in range(3) for id in [*client.ids(20), *map(from_base32, client.texts(20))]])
    client.open("customer")
    values = []
    for _ in range(3):
        values += [id.int for id in client.uuids(20)] + [from_base32(text[4:]) for text in client.texts(20)]
    assert increasing(values)


def test_text_keeps_to_its_window_and_rides_out_a_kill(text_client):
    client, daemon = text_client
    last = int(client.open("brief").texts(1500)[-1])
    other = daemon.id("brief")
    assert other > last + 1, "the client should have texts left"
    time.sleep(WINDOW_SECONDS + 0.02)
    daemon.kill()
    assert int(client.texts(1, meanwhile=daemon.start)[0]) > other


def test_a_key_fills_the_layouts_own_field(text_client):
    client, _ = text_client
    client.open("sharded")
    for key in (21, 3):
        ids = client.ids(100, key) + [int(text) for text in client.texts(100, key)]
        assert increasing(ids) and {id % 16 for id in ids} == {key % 16}
    with refused(1, "key"):
        client.id()


def any_serial(dice, number):
    """Its first character keeps it apart from the other generators' texts."""
    date = dice.choice([[], ["{yy}"], ["{yyyy}", "{MM}"], ["{dd}", "{MM}", "{yy}"], ["{yyyy}", "{MM}", "{dd}"]])
    parts = [*date, dice.choice(["{n}", f"{{n:{dice.randint(1, 20)}}}"]), *dice.choice([[], ["{key}"]])]
    dice.shuffle(parts)
    glue = ["-", "/", "%s", "№", "单号", "😀", "\\\\", "x0"]
    format = chr(0x4E00 + number) + "".join(part + dice.choice(glue) for part in parts)
    increment = dice.choice([1, 7, 99, 65_535])
    steps = f"increment: {increment}, offset: {dice.randint(1, increment)}"
    return f'{{type: serial, format: "{format}", {steps}, max: 999999999999}}'


@pytest.mark.parametrize("driver", dict.fromkeys(CLIENTS + BORROWERS), indirect=True)
def test_a_client_writes_each_serial_as_the_daemon_does(start, host):
    dice = random.Random(27)
    generators = {f"g{number}": any_serial(dice, number) for number in range(60)}
    config = "generators:\n" + "".join(f"  {name}: {settings}\n" for name, settings in generators.items())
    if time.time() % (24 * HOUR) > 24 * HOUR - 120:
        time.sleep(120)  # The twins must write one date.
    ours, twin = (host(config).init().start() for _ in range(2))
    client = start(IDMINT_SOCKET=ours.socket)
    with twin.connect() as connection:
        for name, settings in generators.items():
            key = [dice.choice(["a", "0", "ключ", "{n}", "k" * 120])] if "{key}" in settings else []
            expected = [wire.take_text(connection, ":".join([name, *key])) for _ in range(18)]
            assert client.open(name).texts(18, *key) == expected, settings


CONVERTED = """
node: 39
generators:
  plain:    {type: snowflake}
  short:    {type: snowflake, text: base32}
  ordered:  {type: uuid7}
  random:   {type: uuid4}
  ulid:     {type: uuid7, text: ulid}
  customer: {type: uuid7, text: typeid, prefix: my_cus}
  bare:     {type: uuid7, text: typeid}
  order_no: {type: serial, format: "N{n}"}
"""


@pytest.mark.parametrize("driver", dict.fromkeys(CLIENTS + BORROWERS), indirect=True)
def test_a_client_turns_each_id_into_the_daemons_text_and_back(start, host):
    daemon = host(CONVERTED).init().start()
    client = start(IDMINT_SOCKET=daemon.socket)

    def as_uuid(text):
        return uuid.UUID(int=from_base32(text[-26:]))

    readers = {"plain": int, "short": from_base32, "ordered": uuid.UUID, "random": uuid.UUID}
    with daemon.connect() as connection:
        for name, read in (readers | dict.fromkeys(("ulid", "customer", "bare"), as_uuid)).items():
            client.open(name)
            for _ in range(50):
                text = wire.take_text(connection, name)
                verb = "uuid-from-text" if isinstance(read(text), uuid.UUID) else "from-text"
                assert client.ask("to-text", 1, read(text)) == [text]
                assert client.ask(verb, 1, f" {text}\t") == [str(read(text))]
            own = client.texts(50)
            assert [client.ask("to-text", 1, read(text))[0] for text in own] == own


def test_converting_asks_the_daemon_once_spends_no_id_and_refuses_what_is_no_id(start, host):
    daemon = host(CONVERTED).init().start()
    client = start(IDMINT_SOCKET=daemon.socket)
    example = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
    with refused(3, "nothing"):
        client.open("nothing").ask("to-text", 1, 5)
    for verb, given in (("to-text", 5), ("from-text", "N5")):
        with refused(66, "serial"):
            client.open("order_no").ask(verb, 1, given)
    for name, verb, given in (("short", "to-text", example), ("customer", "to-text", 5)):
        with refused(66, name):
            client.open(name).ask(verb, 1, given)
    for name, verb, given in (
        ("plain", "from-text", "-5"),
        ("plain", "from-text", 2**63),
        ("short", "from-text", "5"),
        ("short", "from-text", "Z" * 13),
        ("customer", "uuid-from-text", "user_01fwhe4ydgfk1shh6w1g60eecf"),
        ("ulid", "uuid-from-text", "\x1b[2J"),
    ):
        with refused(1, name) as caught:
            client.open(name).ask(verb, 1, given)
        assert "\x1b" not in caught.value.message

    assert client.open("customer").ask("to-text", 1, example) == ["my_cus_01fwhe4ydgfk1shh6w1g60eecf"]
    assert all(generator["issued"] == 0 for generator in daemon.status()["generators"])
    daemon.stop()
    assert client.ask("uuid-from-text", 1, "my_cus_01fwhe4ydgfk1shh6w1g60eecf") == [example]
    assert client.open("uuid4").ask("to-text", 1, example) == [example]
