"""The Redis front end, byte by byte."""

import concurrent.futures
import contextlib
import fcntl
import socket
import termios
import threading
import uuid

import pytest

from harness import assert_distinct, increasing, wait_for
from redis_wire import Client, Error, encode


@pytest.fixture
def connect(cleanup):
    return lambda daemon: cleanup.enter_context(contextlib.closing(Client(daemon)))


@pytest.fixture
def client(daemon, connect):
    return connect(daemon)


def assert_refused(reply, reason):
    assert isinstance(reply, Error) and reply.text.startswith(("ERR ", "IDERR ")) and reason in reply.text, reply


def test_each_way_of_asking_takes_from_the_same_generator(daemon, client):
    assert client.ask("INCR", "sequence") == 1
    assert client.ask("incrBy", "sequence", 1) == 2
    assert client.ask("get", "sequence") == "3"
    assert daemon.id("sequence") == 4
    assert client.ask("SELECT", 7) == "OK"
    assert client.ask("MGET", "sequence", "sequence:订单 a", "sequence", "sequence") == ["5", "1", "6", "7"]
    assert daemon.id() < client.ask("INCR", "snowflake") < int(client.ask("GET", "snowflake")) < daemon.id()


def test_mget_mixes_kinds(client):
    names = ["uuid7"] * 3 + ["snowflake"] * 2 + ["uuid4"] * 3 + ["daily:a", "daily:b", "daily:a"]
    ids = client.ask("MGET", *names)
    assert len(ids) == len(names)
    assert [uuid.UUID(text).version for text in ids[:3] + ids[5:8]] == [7, 7, 7, 4, 4, 4]
    assert increasing(ids[:3]) and assert_distinct([text[-12:] for text in ids[:3] + ids[5:8]])
    assert int(ids[3]) < int(ids[4]) and int(ids[8]) < int(ids[10])


def test_the_largest_mget_spans_ticks_and_waits_in_its_place_in_a_pipeline(host, connect):
    config = "node: 1\nclock: {max_lead: 1ms}\ngenerators: {web: {type: snowflake, layout: js53}}"
    client = connect(host(config).init().start())
    client.send(encode("INCR", "web") + encode("MGET", *["web"] * 4096) + encode("PING") + encode("INCR", "web"))
    before, batch, pong, after = (client.read() for _ in range(4))
    assert len(batch) == 4096 and pong == "PONG"
    assert increasing([before, *map(int, batch), after])
    assert {int(id) >> 7 & 31 for id in batch} == {1}


def test_an_error_replaces_all_of_an_mget(host, connect):
    client = connect(host("generators: {few: {type: sequence, max: 5}, many: {type: sequence}}").init().start())
    assert_refused(client.ask("MGET", "many", "mamy"), "did you mean")
    assert client.ask("MGET", "many") == ["2"]
    assert_refused(client.ask("MGET", *["few"] * 6), "few")
    assert client.ask("MGET", "many", "many") == ["3", "4"]


def test_refusals_say_why_and_change_nothing(client):
    assert client.ask("INCR", "sequence") == 1
    for reason, commands in {
        "could repeat IDs": [
            "SET sequence 0",
            "set sequence 100",
            "DEL sequence",
            "DECR sequence",
            "FLUSHALL",
            "DECRBY sequence -1",
            "GETSET sequence 0",
            "EXPIRE sequence 1",
            "GETDEL sequence",
        ],
        "use MGET": [
            "INCRBY sequence 100",
            "INCRBY sequence 0",
            "INCRBY sequence -1",
            "INCRBY sequence one",
            "MULTI",
            "EXEC",
            "EVAL return 0",
        ],
        "cached GET": ["CLIENT TRACKING on", "CLIENT CACHING yes"],
        "no password": ["AUTH secret", "HELLO 3 AUTH default secret", "HELLO 3 SETNAME a AUTH default secret"],
        "wrong number": ["INCR", "INCR sequence 1", "INCRBY sequence", "GET", "MGET", "ECHO", "SELECT", "CLIENT"],
        "unknown command": ["KEYS *", "SHUTDOWN"],
        "unknown subcommand": ["CLIENT KILL", "COMMAND GETKEYS"],
        "use GET": ["INCR uuid7", "INCR uuid4"],
        "did you mean": ["INCR sequense"],
        "takes no key": ["GET snowflake:a"],
        "takes a number": ["SELECT zero"],
        "only SETNAME": ["HELLO 3 FAST"],
        "idmint.yaml": ["CONFIG SET save 1"],
    }.items():
        for command in commands:
            assert_refused(client.ask(*command.split()), reason)
    assert client.ask("HELLO", 4).text.startswith("NOPROTO ")
    assert isinstance(client.ask("HELLO"), list), "a refused HELLO must not switch protocols"
    assert client.ask("INCR", "sequence") == 2


def test_a_line_break_in_a_word_cannot_forge_a_reply(client):
    for words in (["INCR", "a\r\n:1\r\n"], ["a\r\n:1\r\n"], ["CLIENT", "a\r\n:1\r\n"], ["GET", b"\xff\0"], [""]):
        assert isinstance(client.ask(*words), Error)
        assert client.ask("PING") == "PONG"


def test_hello_and_info_describe_a_standalone_redis(client):
    hello = client.ask("HELLO", 3)
    assert hello.pop("id") > 0
    assert hello == dict(server="redis", version="7.2.0", proto=3, mode="standalone", role="master", modules=[])
    assert {"redis_version:7.2.0", "loading:0"} <= set(client.ask("INFO", "server").split("\r\n"))


def test_maps_and_nulls_follow_the_protocol_chosen(client):
    for version, null, setting in ((3, b"_\r\n", {"appendonly": "no"}), (2, b"$-1\r\n", ["appendonly", "no"])):
        assert type(client.ask("HELLO", version)) is type(setting)
        assert client.ask("CONFIG", "GET", "appendonly") == setting
        assert client.ask("CONFIG", "GET", "maxmemory") == client.ask("COMMAND", "DOCS") == type(setting)()
        client.send(encode("CLIENT", "GETNAME"))
        assert client.input.readline() == null


def test_commands_that_take_ids_are_described_as_writes(client):
    commands = client.ask("COMMAND")
    assert len(commands) == client.ask("COMMAND", "COUNT")
    assert {name for name, _, flags, *_ in commands if flags == ["write"]} == {"incr", "incrby", "get", "mget"}
    assert client.ask("COMMAND", "INFO", "MGET", "set") == [["mget", -2, ["write"], 1, -1, 1, []], None]


def test_quit_ends_a_pipeline(daemon, client):
    client.send(encode("INCR", "sequence") + encode("QUIT") + encode("INCR", "sequence"))
    assert [client.read(), client.read()] == [1, "OK"] and client.hung_up()
    assert daemon.id("sequence") == 2


def test_input_that_comes_a_byte_at_a_time(client):
    def all_read():
        return fcntl.ioctl(client.socket, termios.TIOCOUTQ, bytes(4)) == bytes(4)

    for byte in b"\r\n*0\r\n" + encode("MGET", "sequence", "sequence") + b" incr \t sequence\r\nPING\n":
        client.send(bytes([byte]))
        wait_for(all_read, "the daemon to read a byte")
    assert [client.read() for _ in range(3)] == [["1", "2"], 3, "PONG"]


def test_a_long_pipeline_is_answered_in_order_after_a_half_close(client):
    client.send(b"".join(encode("INCR", "sequence") + encode("ECHO", i) + b"DEL a\r\n" for i in range(5000)))
    client.socket.shutdown(socket.SHUT_WR)
    for i in range(5000):
        assert [client.read(), client.read(), type(client.read())] == [i + 1, str(i), Error]
    assert client.hung_up()


def test_the_largest_words_lines_and_commands_are_read(client):
    assert client.ask("ECHO", "x" * 4096) == "x" * 4096
    client.send(b"ECHO " + b"x" * 4089 + b"\r\n")
    assert client.read() == "x" * 4089
    assert_refused(client.ask(*["x" * 4096] * 16), "unknown command")


def test_malformed_and_oversized_input_is_told_why_and_closed(daemon, connect):
    for count, (data, reason) in enumerate(
        [
            (b"*4098\r\n", "at most 4097 words"),
            (b"*1\r\n$4097\r\n", "at most 4096 bytes"),
            (b"*1\r\n$18446744073709551615\r\n", "at most 4096 bytes"),
            (b"*17\r\n" + (b"$4096\r\n" + b"x" * 4096 + b"\r\n") * 16 + b"$1\r\n", "at most 65536 bytes"),
            (b"x" * 4096, "a line is at most"),
            (b"*1\r\n" * 1000, "flat array"),
            (b"*1\r\n:1\r\n", "flat array"),
            (b"*-1\r\n", "a count of words"),
            (b"*" + b"9" * 30, "a count of words"),
            (b"*1\r\n$-1\r\n", "a length"),
            (b"*1\r\n$2\r\nPING\r\n", "longer than its stated length"),
            (b"\xd2\x01\0\0\0\0\0\0", "0xD1"),
        ],
        1,
    ):
        client = connect(daemon)
        client.send(encode("INCR", "sequence") + data)
        assert client.read() == count
        assert_refused(client.read(), reason)
        assert client.hung_up()


def take_through_restarts(daemon, name, ids, stopping):
    while not stopping.is_set():
        with contextlib.suppress(ConnectionError, FileNotFoundError, EOFError):
            with contextlib.closing(Client(daemon)) as client:
                while not stopping.is_set():
                    client.send(encode("INCR", name) + encode("GET", name) + encode("MGET", *[name] * 20))
                    ids += [client.read()]
                    ids += [int(client.read())]
                    ids += map(int, client.read())
        stopping.wait(0.01)


def test_binary_and_redis_clients_never_meet_through_restarts(daemon):
    names = ["snowflake", "sequence", "daily:orders"]
    hammers = {name: daemon.hammer(name, threads=2, pause_us=2000) for name in names}
    taken = {name: [] for name in names}
    stopping = threading.Event()

    def wait_until_all_are_served():
        counts = {name: len(ids) for name, ids in taken.items()}
        wait_for(lambda: all(len(taken[name]) > counts[name] + 3000 for name in names), "the Redis clients")

    with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
        workers = [pool.submit(take_through_restarts, daemon, name, taken[name], stopping) for name in names]
        try:
            for end in (daemon.kill, daemon.stop, daemon.kill):
                wait_until_all_are_served()
                end().start()
            wait_until_all_are_served()
        finally:
            stopping.set()
            for worker in workers:
                worker.result()

    for name in names:
        binary = hammers[name].ids(stop=True)
        assert increasing(taken[name])
        assert any(taken[name][0] < id < taken[name][-1] for id in binary), "the two did not run at once"
        assert_distinct(binary, taken[name])


@pytest.mark.parametrize("cut", [0, 1, 9, 14, 20])
def test_each_of_many_equal_commands_in_a_pipeline_gets_its_own_reply(host, cut):
    daemon = host("generators: {small: {type: sequence, max: 75}, uuid7: {type: uuid7}}").init().start()
    commands = [("INCR", "small")] * 40 + [("INCRBY", "small", 2)] * 3 + [("INCR", "uuid7")] * 3
    commands += [("MGET", "small")] * 2 + [("GET", "small")] * 36 + [("PING",)]
    data = b"".join(encode(*command) for command in commands)
    client = Client(daemon)
    client.send(data[:cut])
    daemon.status()  # By its answer, the first part has been read.
    client.send(data[cut:])
    replies = [client.read() for _ in commands]
    client.close()
    assert [None if isinstance(reply, Error) else reply for reply in replies] == [
        *range(1, 41),
        *[None] * 6,
        *(["41"], ["42"]),
        *map(str, range(43, 76)),
        *[None] * 3,
        "PONG",
    ]
