"""libidmint, through programs/scenarios.c."""

import os
import re
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

import wire
from harness import (
    BIN,
    BUILD,
    PROGRAMS,
    ROOT,
    SANITIZER,
    assert_distinct,
    increasing,
    preload,
    run,
    succeed,
    twitter_seconds,
    wait_for,
)

KINDS = ["snowflake", "sequence", "daily", "uuid7", "uuid4"]
LIBRARY = BUILD / "lib/libidmint.so"
NOBODY = 65534
SANITIZERS_DEADLOCK = "a fork while other threads run can leave a sanitizer's own locks held"


def scenario(daemon, *arguments, **env):
    return succeed(run(BIN / "scenarios", *arguments, env=daemon.client_environment(**env))).splitlines()


@pytest.fixture
def app(cleanup):
    """Starts a program with one handle, and gives a function that has it take IDs."""

    def start(daemon, name="snowflake", timeout_ms=30000):
        process = subprocess.Popen(
            [BIN / "scenarios", "on-demand", name, str(timeout_ms)],
            text=True,
            env=daemon.client_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        cleanup.enter_context(process)
        cleanup.callback(process.kill)

        def take(count=1, meanwhile=lambda: None):
            print(count, file=process.stdin, flush=True)
            meanwhile()
            lines = [process.stdout.readline().strip() for _ in range(count)]
            return [int(line) if line.isdigit() else line for line in lines]

        return take

    return start


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("case", ["fork", "fork-during-refills", "fork-and-reuse-descriptors"])
def test_children_of_a_fork_share_nothing_with_their_parent(host, case, name):
    if SANITIZER and case == "fork-during-refills":
        pytest.skip(SANITIZERS_DEADLOCK)
    # A long window, so that a child which inherited the buffer would surely use it.
    generators = ", ".join(f"{kind}: {{type: {kind}, prefetch: 1m}}" for kind in KINDS[:4])
    lines = scenario(host(f"node: 1\ngenerators: {{{generators}}}").init().start(), case, name)
    assert assert_distinct(lines) >= (105 if "reuse" in case else 600)
    if name == "uuid7":
        assert_distinct([line[-12:] for line in lines])


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["snowflake", "uuid7", "uuid4"])
@pytest.mark.parametrize("advice", [{}, {"ADVICE_FAILS": 1}], ids=["restored", "sandboxed"])
def test_a_fork_is_safe_without_the_kernels_help(host, name, advice):
    env = {"LD_PRELOAD": preload("advice_shim"), **advice}
    generators = "{snowflake: {type: snowflake, prefetch: 1m}, uuid7: {type: uuid7, prefetch: 1m}}"
    daemon = host(f"node: 1\ngenerators: {generators}", env=env).init().start()
    lines = scenario(daemon, "fork", name, **env)
    assert assert_distinct([line[-12:] for line in lines]) >= 600
    with daemon.connect() as connection:
        connection.sendall(b"GET uuid7\r\n")
        assert connection.recv(100).startswith(b"$36")


@pytest.mark.unsanitized
def test_two_restores_of_one_checkpoint_share_no_uuid(host):
    assert assert_distinct(scenario(host(), "restore-twice", "uuid4", LD_PRELOAD=preload("advice_shim"))) == 110


@pytest.mark.unsanitized
def test_a_raw_clone_shares_no_uuid(host):
    assert assert_distinct(scenario(host(), "clone-twice", "uuid4")) == 110


@pytest.mark.unsanitized
def test_a_static_program_links_quietly_and_has_randomness_and_tcp(tmp_path, listening):
    succeed(
        run(
            "gcc",
            "-static",
            "-Wl,--fatal-warnings",
            f"-I{ROOT}/client-lib/include",
            "-o",
            tmp_path / "scenarios",
            PROGRAMS / "scenarios.c",
            BUILD / "lib/libidmint.a",
            "-lstdc++",
        )
    )
    assert assert_distinct(succeed(run(tmp_path / "scenarios", "fork", "uuid4")).splitlines()) >= 600

    daemon = listening(password=None)
    by_address, by_name = (
        run(tmp_path / "scenarios", "fork", "sequence", env=daemon.client_environment(IDMINT_SOCKET=address))
        for address in (f"tcp://127.0.0.1:{daemon.tcp.number}", f"tcp://localhost:{daemon.tcp.number}")
    )
    assert assert_distinct(succeed(by_address).splitlines()) >= 600
    assert by_name.returncode != 0 and "give an IP address" in by_name.stdout + by_name.stderr


def test_a_fork_while_the_handle_is_locked_does_not_deadlock(daemon):
    if SANITIZER:
        pytest.skip(SANITIZERS_DEADLOCK)
    # With no prefetch, the other thread is nearly always in a round trip, holding the lock.
    assert assert_distinct(scenario(daemon, "fork-during-refills", "sequence")) > 5000


def test_short_lived_threads_and_handles_leave_no_descriptor_and_none_survives_exec(daemon):
    lines = scenario(daemon, "short-lived", "snowflake")
    assert assert_distinct([line for line in lines if line.isdigit()]) == 2100
    listing = [line for line in lines if "->" in line]
    assert listing and not any("socket" in line for line in listing)


@pytest.mark.parametrize("key", [{}, {"KEY": "acme"}], ids=["next", "next_for"])
def test_a_socket_that_takes_the_connections_number_is_left_alone(daemon, key):
    assert scenario(daemon, "reuse-descriptor", "sequence", **key) == [str(id) for id in range(1, 106)]


def test_so_is_one_that_takes_it_while_a_call_waits(host, cleanup):
    daemon = host("generators: {sequence: {type: sequence, lend: off}}").init().start()
    command = [BIN / "scenarios", "reuse-descriptor-during-a-call", "sequence"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = cleanup.enter_context(subprocess.Popen(command, env=daemon.client_environment(), **pipes))
    cleanup.callback(process.kill)
    ids = [int(process.stdout.readline()) for _ in range(100)]
    number = Path(f"/proc/{process.pid}/fd/3")
    connection = number.readlink()

    def threads_asleep():
        stats = Path(f"/proc/{process.pid}/task").glob("*/stat")
        return sum(stat.read_text().rsplit(")", 1)[1].split()[0] == "S" for stat in stats)

    daemon.pause()
    print(file=process.stdin, flush=True)
    wait_for(lambda: threads_asleep() >= (3 if SANITIZER == "tsan" else 2), "the call to wait")
    print(file=process.stdin, flush=True)
    wait_for(lambda: number.readlink() != connection, "the number to be given away")
    daemon.resume()
    ids += map(int, process.stdout)
    assert process.wait() == 0 and len(ids) == 105 and increasing(ids)


def test_hundreds_of_threads_on_one_handle_all_get_their_turns(daemon):
    assert assert_distinct(daemon.hammer("sequence", threads=600, count=10).ids()) == 6000


def test_a_restart_between_calls_or_during_one_goes_unnoticed(daemon, app):
    take = app(daemon, "sequence")
    ids = take(3)
    daemon.stop().start()
    ids += take(3)
    daemon.kill()
    ids += take(3, meanwhile=daemon.start)
    daemon.pause()
    ids += take(3, meanwhile=lambda: (time.sleep(0.1), daemon.kill().start()))
    assert ids[:6] == [1, 2, 3, 4, 5, 6] and increasing(ids)


def test_after_idling_a_buffered_handle_gives_an_id_of_now(daemon, app):
    take = app(daemon)
    take(20000)
    time.sleep(0.3)
    started = time.time()
    assert twitter_seconds(take()[0]) >= started - 0.001


def test_a_slow_caller_wastes_nothing(host, app):
    daemon = host("generators: {g: {type: sequence, prefetch: 10ms}}").init().start()
    take = app(daemon, "g")
    assert [take(meanwhile=lambda: time.sleep(0.05))[0] for _ in range(10)] == list(range(1, 11))


def test_without_prefetch_the_whole_host_is_in_order(daemon, app):
    apps = [app(daemon, "sequence") for _ in range(3)]
    assert [id for turn in range(30) for id in apps[turn % 3](5)] == list(range(1, 151))


def test_a_late_reply_is_not_taken_for_the_next_call(daemon, app):
    take = app(daemon, "sequence", timeout_ms=1000)
    assert take() == [1]
    daemon.pause()
    assert take()[0].startswith("error 8 ")
    daemon.resume()
    between = daemon.id("sequence")
    assert take()[0] > between


@pytest.mark.parametrize(
    "reply, expected",
    [
        (wire.frame(0, struct.pack("<QQIIB", 77, 1, 1, 1, 0) + b"a later field"), 77),
        (wire.frame(0, struct.pack("<QQIIB", 77, 1, 0, 1, 0)), "error 67"),
        (wire.frame(42, b"a later error\x1b"), "error 42 a later error\\x1b"),
        (b"-ERR this is Redis\r\n", "error 67"),
    ],
    ids=["late and longer", "empty run", "unknown error", "another server"],
)
def test_odd_replies(host, app, cleanup, reply, expected):
    absent = host()
    listener = cleanup.enter_context(socket.create_server(str(absent.socket), family=socket.AF_UNIX))

    def answer_late():
        connection = cleanup.enter_context(listener.accept()[0])
        connection.recv(100)
        for part in (reply[:5], reply[5:]):
            time.sleep(0.05)
            try:
                connection.send(part)
            except BrokenPipeError:
                return

    assert str(app(absent)(meanwhile=answer_late)[0]).startswith(str(expected))


def test_fill_spans_runs_and_keeps_what_it_got_before_an_error(host):
    daemon = host("node: 1\ngenerators: {flake: {type: snowflake}, few: {type: sequence, max: 3}}").init().start()
    *ids, error = map(int, scenario(daemon, "fill", "flake"))
    assert error == 0 and len(ids) == 100_000 and increasing(ids)
    *ids, error = map(int, scenario(daemon, "fill", "few"))
    assert error == 5 and ids[:3] == [1, 2, 3] and not any(ids[3:])
    *ids, error = map(
        int, succeed(run(BIN / "scenarios", "fill", "few", env=daemon.client_environment(KEY="a"))).split()
    )
    assert error == 5 and ids[:4] == [1, 2, 3, 0], "a key has a counter of its own"


def test_each_reason_for_getting_no_id_is_told_apart_with_its_cure(host):
    daemon = host("")
    # Another user may not be able to reach the checkout.
    for program in (BIN / "scenarios", BIN / "idmint", BUILD / "lib/libidmint.so.1"):
        shutil.copy(program, daemon.folder)

    def expect(name, code, cause, cure, **options):
        env = daemon.client_environment(LD_LIBRARY_PATH=daemon.folder)
        library = succeed(run(daemon.folder / "scenarios", "on-demand", name, 1000, stdin="1", env=env, **options))
        command = run(daemon.folder / "idmint", "next", name, "--timeout", "1s", env=env, **options)
        assert library.startswith(f"error {code} ") and command.returncode != 0 and command.stdout == ""
        assert all(cause in message and cure in message for message in (library, command.stderr))

    expect("snowflake", 64, "no daemon is running", "systemctl start idmint")
    daemon.init().start()
    expect("snowflake", 4, "no node number", "set `node:`")
    expect("snowflak", 3, "unknown generator", 'did you mean "snowflake"')
    daemon.socket.chmod(0)
    expect("sequence", 65, "permission denied", "group", **({"user": NOBODY} if os.geteuid() == 0 else {}))


@pytest.mark.unsanitized
def test_the_library_exports_only_its_api_and_links_only_the_runtimes():
    exported = {line.split()[-1] for line in succeed(run("nm", "-D", "--defined-only", LIBRARY)).splitlines()}
    header = (ROOT / "client-lib/include/idmint/idmint.h").read_text()
    declared = re.findall(r"^IDMINT_API [^(]*?(\w+)\(", header, re.M)
    later = {"idmint_next_for": "IDMINT_2", "idmint_next_text": "IDMINT_3", "idmint_next_text_for": "IDMINT_3"}
    later |= {name: "IDMINT_4" for name in declared if re.search("_try_|_(to|from)_text|fill_for|time_of", name)}
    assert exported == {"IDMINT_1", *later.values()} | {f"{name}@@{later.get(name, 'IDMINT_1')}" for name in declared}
    # A fork could copy the lock that guards a function's static, and the child would hang on it.
    assert "__cxa_guard" not in succeed(run("nm", "-D", LIBRARY))
    dynamic = succeed(run("readelf", "-d", LIBRARY))
    assert "soname: [libidmint.so.1]" in dynamic
    assert all(
        re.match(r"libstdc\+\+|libgcc_s|libc\.|libm\.|ld-linux", name)
        for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    )
