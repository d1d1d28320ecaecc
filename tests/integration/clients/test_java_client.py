"""What only the Java client has, against the daemon. test_client_scenarios.py has what all clients share."""

import collections
import functools
import glob
import json
import mmap
import re
import resource
import struct
import subprocess
import time
import uuid
import zipfile

import pytest

import jars
import wire
from borrowers import OrderedClients, RawLoan
from harness import (
    ROOT,
    assert_distinct,
    clean_environment,
    cli,
    faketime_environment,
    increasing,
    run,
    succeed,
    unix_seconds,
    wait_for,
)
from jvm import JAVA, version_of
from languages import await_unread_request
from network import over_tcp

MANUAL = (ROOT / "docs/java.md").read_text()


@pytest.fixture(params=["unix", "borrowing", "tcp"])
def connected(request, listening, java):
    """Gives a daemon, and a way to start JVMs that use it."""
    daemon = listening()
    env = over_tcp(daemon) if request.param == "tcp" else {"IDMINT_SOCKET": daemon.socket}
    return daemon, functools.partial(java, env["IDMINT_SOCKET"], env=env, borrows=request.param != "unix")


def runtime_from(version, for_what):
    for runtime in [JAVA, *sorted(glob.glob("/usr/lib/jvm/*/bin/java"))]:
        if version_of(runtime) >= version:
            return runtime
    return pytest.skip(f"{for_what} needs Java {version}, which Debian 12 lacks; name one in JAVA_RUNTIME")


@pytest.fixture(scope="session")
def java_21():
    return runtime_from(21, "a virtual thread")


def test_the_manuals_snippets(listening, class_path):
    daemon = listening()
    blocks = re.findall(r"^```java\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    checks = {
        "nextIds(500)": "assert id < many[0] && many[499] < Long.parseLong(text) && invoice == 1;",
        "passwordFile": "assert orders.nextId() > 0;",
        "lastHour": 'assert isRecent && fields.get("worker") == 39 % 32;',
        "inMemory": "assert id > 0;",
        "mayBlock": "assert id.join() > 0;",
    }
    assert all(word in block for block, word in zip(blocks, checks, strict=True))
    main = "".join(f"{{\n{block}{check}\n}}" for block, check in zip(blocks, checks.values(), strict=True))
    main = main.replace("7390", str(daemon.tcp.number)).replace("/run/secrets/idmint", str(daemon.password_file))
    packages = "io.idmint", "java.nio.file", "java.time", "java.util", "java.util.concurrent"
    imports = "".join(f"import {package}.*;" for package in packages)
    program = daemon.folder / "Manual.java"
    program.write_text(f"{imports} class Manual {{ public static void main(String[] arguments) {{ {main} }} }}")
    succeed(run("javac", "--release", 8, "-cp", class_path, program))
    printed = run(JAVA, "-ea", "-cp", f"{class_path}:{daemon.folder}", "Manual", env=daemon.client_environment())
    assert int(succeed(printed)) < daemon.id()


def test_the_jar_has_the_projects_version_a_module_name_and_its_sources():
    assert jars.VERSION in succeed(cli("--version")) and f"<version>{jars.VERSION}</version>" in MANUAL
    assert b"Automatic-Module-Name: io.idmint\r\n" in zipfile.ZipFile(jars.client()).read("META-INF/MANIFEST.MF")
    sources = jars.client().with_name(f"idmint-client-{jars.VERSION}-sources.jar")
    assert "io/idmint/IdMint.java" in zipfile.ZipFile(sources).namelist()


def test_keys_refusals_and_closing(host, java):
    daemon = host("generators: {count: {type: sequence, increment: 10, offset: 5}}").init().start()
    user = java(daemon.socket, "count")
    assert [user.ask(line) for line in ["next", "next 订单"] * 4] == "5 5 15 15 25 25 35 35".split()
    assert daemon.id("count:订单") == 45, "with no prefetch, none is held back"
    assert user.ask("next \x01").startswith(f"{wire.INVALID} false ")
    assert re.match("java.lang.IllegalArgumentException: .* at most 128 bytes", user.ask("next " + "x" * 256))
    assert user.ask("next") == "45"
    assert user.ask("close") == "closed" and "IllegalStateException" in user.ask("next")


def assert_threads_ride_out_restarts(daemon, user, command):
    hammer = daemon.hammer(pause_us=2000)
    taken = json.loads(user.ask(command))
    for end in (daemon.kill, daemon.stop):
        user.tell(command)
        end().start()
        taken += json.loads(user.answer())
    assert assert_distinct(*taken) == 3 * 120_000
    assert_distinct(hammer.ids(stop=True), *taken)


def test_interrupted_threads_stay_ordered_and_apart_from_libidmint_through_restarts(connected):
    daemon, start = connected
    assert_threads_ride_out_restarts(daemon, start(), "threads 4 30000")


def test_an_interrupted_call_waits_for_the_daemon_and_keeps_its_interrupt(daemon, java):
    user = java(daemon.socket, "sequence")
    assert user.ask("next") == "1"
    daemon.stop()
    user.tell("interrupted")
    daemon.start()
    assert user.answer() == "2 true"


def test_virtual_threads_pin_no_carrier_and_ride_out_interrupts_and_restarts(connected, java_21):
    daemon, start = connected
    one_carrier = [f"-Djdk.virtualThreadScheduler.{setting}=1" for setting in ("parallelism", "maxPoolSize")]
    # A thread that parks while pinned then prints its stack, where an answer is expected.
    user = start(runtime=java_21, options=[*one_carrier, "-Djdk.tracePinnedThreads=full"])
    daemon.pause()
    assert user.ask("beside-waiting-virtual-threads") == "3 are waiting"
    daemon.resume()
    assert_threads_ride_out_restarts(daemon, user, "virtual-threads 400 300")


def test_readiness_spends_no_id_and_gives_the_reason(host, java):
    daemon = host("generators: {count: {type: sequence}, snowflake: {type: snowflake}}").init().start()
    user = java(daemon.socket, "count:eu")
    assert user.ask("ping") == "answered" and user.ask("ready") == "ready" and user.ask("next") == "1"
    assert java(daemon.socket).ask("ready").startswith("4 false ")
    assert java(daemon.socket, 'count","count').ask("ready").startswith("3 false ")
    daemon.stop()
    assert user.ask("ready").startswith("64 true ")


def test_a_client_that_lacks_the_password_is_not_ready(listening, java):
    def answers(daemon):
        env = over_tcp(daemon, password_file=False)
        user = java(env["IDMINT_SOCKET"], env=env)
        return [user.ask("ping"), user.ask("ready")]

    assert all(re.match("13 false .*password", answer) for answer in answers(listening()))
    assert answers(listening(password=None)) == ["answered", "ready"]


def assert_decodes_as_the_cli(user, layout, id, ask_cli):
    made, fields = user.ask(f"decode {layout} {id}").split(" ", 1)
    expected = json.loads(succeed(ask_cli("decode", id)))
    assert unix_seconds(made) == unix_seconds(expected["time"])
    decoded = {name: int(value) for name, value in re.findall(r"(@?\w+)=(\d+)", fields) if name != "time"}
    assert decoded == {name: int(value) for name, value in expected["fields"].items()}

    span = "2026-02-03T04:05:06.789Z", "2026-02-04T00:00:00.001Z"
    ours, theirs = user.ask(f"range {layout} {' '.join(span)}"), ask_cli("range", "--from", span[0], "--to", span[1])
    if "sort by time" in ours:
        assert "sort by time" in theirs.stderr
    else:
        bounds = json.loads(succeed(theirs))
        assert ours == "[{}, {})".format(*(min(int(bounds[end]), 2**63 - 1) for end in ("from", "to")))


def test_every_preset_decodes_as_in_the_cli(scratch, java):
    user = java(scratch() / "absent")
    presets = re.search(r"name a preset \((.*?)\)", cli("decode", "--layout", "none", 1).stderr)[1].split(", ")
    assert "twitter" in presets
    for name in presets:
        assert_decodes_as_the_cli(user, name, 2**52 - 987_654_321, functools.partial(ask_about_layout, name))


def ask_about_layout(name, command, *arguments):
    return cli(command, "--layout", name, "--json", *arguments, env=clean_environment(TZ="UTC"))


@pytest.mark.parametrize(
    "settings",
    [
        "{type: snowflake, layout: 'time:39,node:6,sequence:12,@shard:4', epoch: 2024-05-06T00:00:00Z, tick: 10ms}",
        "{type: daily, utc_offset: '+08:00'}",
    ],
    ids=["sharded", "daily"],
)
def test_a_generators_own_layout_decodes_as_in_the_cli(host, java, settings):
    daemon = host(f"node: 39\ngenerators: {{orders: {settings}}}").init().start()
    user = java(daemon.socket, "orders")

    def ask_cli(command, *arguments):
        return daemon.cli(command, "--generator", "orders", "--json", *arguments)

    assert_decodes_as_the_cli(user, "own", user.ask("next 21"), ask_cli)


def test_a_generator_without_a_layout_says_so(daemon, java):
    assert java(daemon.socket, "sequence").ask("decode own 1").startswith('66 false "sequence" is a sequence generator')
    assert java(daemon.socket, "absent").ask("decode own 1").startswith("3 false ")


# Lent cursors.

LENT = """
node: 39
generators:
  flake:   {type: snowflake}
  coarse:  {type: snowflake, layout: "time:39,sequence:8,node:16", tick: 10ms, prefetch: 0}
  day:     {type: daily, prefetch: 0}
  ordered: {type: uuid7}
  seq:     {type: sequence}
  unlent:  {type: sequence, lend: off}
  kept:    {type: sequence, prefetch: 1h}
  stepped: {type: sequence, increment: 10, offset: 5}
  last:    {type: sequence, start_after: 9223372036854775707}
  sharded: {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4", epoch: 2020-01-01T00:00:00Z}
  typeid:  {type: uuid7, text: typeid, prefix: cus}
  order:   {type: serial, format: "SO{yyyy}{MM}{dd}-{n:8}", zone: Asia/Shanghai}
  invoice: {type: serial, format: "{key}/{n:8}"}
"""


@pytest.fixture
def lender(host):
    if version_of(JAVA) < 9:
        pytest.skip("Java 8 does not borrow")
    return host(LENT).init().start()


def lent_to(user, daemon):
    """How many IDs it has taken from the present loan."""
    borrowers = [borrower for loan in daemon.status()["loans"] for borrower in loan["busiest"]]
    return sum(each["issued"] for each in borrowers if re.search(rf"pid {user.process.pid}\b", each["process"]))


@pytest.mark.parametrize("name", ["flake", "coarse", "day", "ordered"])
def test_a_slow_caller_borrows_timestamps_in_order_with_the_daemons_and_is_counted(lender, java, name):
    user = java(lender.socket, name, borrows=True)
    verb, parse = ("uuid", uuid.UUID) if name == "ordered" else ("next", int)
    ours, all_ids = [], []
    for _ in range(8):
        time.sleep(0.02)
        ours.append(user.ask(verb))
        all_ids += [ours[-1], *lender.lines(name)]
    assert increasing([parse(id) for id in all_ids])
    assert user.lent_pages() == 2 and lent_to(user, lender) >= 4
    assert sum(generator["issued"] for generator in lender.status()["generators"]) == 16
    if name in ("flake", "coarse"):
        first, last = (
            json.loads(succeed(lender.cli("decode", "--generator", name, "--json", ours[i]))) for i in (0, -1)
        )
        assert last["node"] == first["node"] == 39
        assert 0.1 < unix_seconds(last["time"]) - unix_seconds(first["time"]) < 120


def test_a_borrower_keeps_to_the_increment_and_the_maximum(lender, java):
    user = java(lender.socket, "stepped", borrows=True)
    assert user.ids(5) + json.loads(user.ask("batch 90")) + user.ids(2) == list(range(5, 975, 10))
    assert lent_to(user, lender) > 0
    assert user.ask("uuid").startswith("66 false ")

    user = java(lender.socket, "last", borrows=True)
    assert user.ids(5) == list(range(2**63 - 100, 2**63 - 95)) and lent_to(user, lender) == 3
    assert json.loads(user.ask("batch 95")) == list(range(2**63 - 95, 2**63))
    assert user.ask("next").startswith(f"{wire.EXHAUSTED} false ")


def test_text_and_lent_numbers_stay_in_order(lender, java):
    user = java(lender.socket, "kept", borrows=True)
    ids = [int(user.ask(verb)) for _ in range(5) for verb in ["next"] * 9 + ["text"] * 9]
    assert increasing(ids) and lent_to(user, lender) > 0


def test_interrupted_threads_and_libidmint_count_one_sequence_through_restarts_and_a_kill(lender, java, cleanup):
    processes = OrderedClients(lender, cleanup, "seq").add(2, 2000)
    user = java(lender.socket, "seq", borrows=True)

    def go_on_together():
        wait_for(lambda: lent_to(user, lender) > 1000, "the JVM to borrow", seconds=120)
        processes.await_above(processes.highest() + 1000)

    user.tell(f"take-in-order 4 {processes.file}")
    for _ in range(3):
        go_on_together()
        lender.stop().start()
    go_on_together()
    before_the_kill = lender.id("seq")
    go_on_together()
    lender.kill().start()
    go_on_together()
    lists = [*json.loads(user.ask("enough")), *processes.ids()]
    assert len(lists) == 6 and all(map(increasing, lists))
    assert_distinct(*lists)
    assert sorted(id for ids in lists for id in ids if id <= before_the_kill) == list(range(1, before_the_kill))


@pytest.mark.parametrize(
    "name, calls",
    [
        ("seq", ["next eu", "text us", "next"]),
        ("seq:eu", ["text", "next"]),
        ("kept", ["next eu", "next us"]),
        ("day", ["next eu", "next us"]),
        ("sharded", ["next 3", "text 18446744073709551615"]),
        ("sharded:21", ["next"]),
        ("invoice", ["text eu", "text us"]),
        ("invoice:eu", ["text"]),
        ("order", ["text"]),
        ("typeid", ["text", "uuid"]),
    ],
)
def test_a_slow_caller_of_each_kind_needs_no_round_trips_and_wastes_nothing(lender, java, name, calls):
    user = java(lender.socket, name, borrows=True)
    taken = {call: [] for call in calls}
    for turn in range(24):
        if turn == 4:
            requests = lender.client_status(user.process)["requests"]
        time.sleep(0.02)
        for call in calls:
            taken[call].append(user.ask(call))
    # A stalled daemon may renew a loan too late now and then.
    assert lender.client_status(user.process)["requests"] - requests < 5
    assert all(increasing([(len(id), id) for id in ids]) for ids in taken.values())
    issued = sum(generator["issued"] for generator in lender.status()["generators"])
    assert issued <= 24 * len(calls) + (name in ("kept", "sharded", "sharded:21", "typeid")) * 4
    if name.startswith("sharded"):
        assert [{int(id) % 16 for id in ids} for ids in taken.values()] in ([{3}, {15}], [{5}])


def counts_by_prefix(threads):
    """Reads the answer to count-keys. A text's prefix is its key and all but its last digits."""
    counts = collections.defaultdict(list)
    for texts in threads:
        of_thread = collections.defaultdict(list)
        for text in texts:
            prefix, count = re.fullmatch(r"(.*\D)(\d+)", text).groups()
            of_thread[prefix].append(int(count))
        for prefix, own in of_thread.items():
            assert increasing(own)
            counts[prefix] += own
    return counts


def assert_no_gap_or_repeat(counts):
    assert all(sorted(own) == list(range(1, len(own) + 1)) for own in counts.values())


def await_borrowing(daemon, *users):
    before = [lent_to(user, daemon) for user in users]
    for user, earlier in zip(users, before, strict=True):
        wait_for(lambda user=user, earlier=earlier: lent_to(user, daemon) > earlier + 500, "borrowing", seconds=120)


@pytest.mark.parametrize("name", ["seq", "invoice"])
def test_threads_count_keys_with_no_gap_or_repeat_through_reloads_and_a_restart(lender, java, name):
    keys = 50
    user = java(lender.socket, name, borrows=True)
    user.tell(f"count-keys 4 {keys}")
    from_socket = []
    for event in (lender.reload, lender.reload, lambda: lender.stop().start(), lender.reload):
        await_borrowing(lender, user)
        from_socket += lender.lines(f"{name}:k7")
        event()
    await_borrowing(lender, user)
    counts = counts_by_prefix(json.loads(user.ask("enough")))
    assert sorted(counts) == sorted(f"k{key} " + f"k{key}/" * (name == "invoice") for key in range(keys))
    counts["k7 " + "k7/" * (name == "invoice")] += [int(text.removeprefix("k7/")) for text in from_socket]
    assert_no_gap_or_repeat(counts)


@pytest.mark.unsanitized  # A JVM crashes with TSan and libfaketime preloaded.
def test_threads_count_a_serial_from_1_again_after_midnight(host, java):
    if version_of(JAVA) < 9:
        pytest.skip("Java 8 does not borrow")
    midnight = unix_seconds("2030-12-31T16:00:00Z")
    daemon = host(LENT, fake_clock=True)
    daemon.set_clock(midnight - 600 - time.time())
    daemon.init().start()
    same_clock = faketime_environment(daemon.clock_file) | {"FAKETIME_FORCE_MONOTONIC_FIX": 0}
    user, idle = (java(daemon.socket, "order", borrows=True, env=same_clock) for _ in range(2))
    of_idle = [idle.ask("text") for _ in range(3)]
    user.tell("count-keys 4 0")
    await_borrowing(daemon, user)
    daemon.set_clock(midnight - 0.5 - time.time())
    time.sleep(2)
    await_borrowing(daemon, user)
    of_idle.append(idle.ask("text"))  # It still knows the place, which has the new day's counts by now.
    counts = counts_by_prefix([*json.loads(user.ask("enough")), [f" {text}" for text in of_idle]])
    for each in (user, idle):
        each.process.communicate()  # libfaketime leaves files behind a process that is killed.
    assert sorted(counts) == [" SO20301231-", " SO20310101-"]
    assert_no_gap_or_repeat(counts)


def test_a_busy_caller_takes_batches_from_the_loan_and_its_threads_stay_in_order(lender, java):
    user = java(lender.socket, "kept", borrows=True)
    ids = sorted(sum(json.loads(user.ask("threads 3 30000")), []))
    assert ids == list(range(1, len(ids) + 1))
    assert lender.id("kept") > ids[-1] + 1, "it should have a batch"


def test_a_key_that_is_added_to_the_clients_own_does_not_bring_another_counters_word(lender, java):
    user = java(lender.socket, "seq:eu", borrows=True)
    assert lender.ids("seq", 100)[-1] == 100
    with lender.connect() as connection:
        RawLoan(connection, "seq")
        assert [user.ask(call) for call in ["next 7"] * 3 + ["next"] * 3] == ["1", "2", "3"] * 2


@pytest.mark.parametrize("is_believed", [False, True], ids=["found by the client", "believed by the daemon"])
def test_a_keys_ids_rise_after_its_word_is_written_back(lender, java, cleanup, is_believed):
    user = java(lender.socket, "seq", borrows=True)
    ids = [int(user.ask("next eu")) for _ in range(3)]
    pages = mmap.mmap(RawLoan(cleanup.enter_context(lender.connect()), "seq").descriptors[1], 0)
    first_place = 32_768
    earlier = struct.unpack_from("Q", pages, first_place)
    # The daemon looks at the word a few times a second, and would then find it out by itself.
    lender.pause()
    ids += [int(user.ask("next eu")) for _ in range(10)]
    assert struct.unpack_from("Q", pages, first_place) != earlier
    struct.pack_into("Q", pages, first_place, *earlier)
    if is_believed:
        time.sleep(3.1)  # The terms run out, so the client asks without a look at the word.
        user.tell("next eu")
        await_unread_request(lender)
        lender.resume()
    else:
        lender.resume()
        user.tell("next eu")
    ids.append(int(user.answer()))
    assert increasing([*ids, *(int(user.ask("next eu")) for _ in range(20)), lender.id("seq:eu")])


def test_interrupts_cost_no_reply_on_a_socket_of_junixsocket(lender, java):
    taken = json.loads(java(lender.socket, "unlent", borrows=True).ask("threads 2 3000"))
    assert sorted(sum(taken, [])) == list(range(1, 6001))


def test_a_borrower_stops_when_the_terms_run_out_and_when_the_daemon_dies(lender, java):
    user = java(lender.socket, "seq", borrows=True)
    assert user.ids(3) == [1, 2, 3] and lent_to(user, lender) == 1
    lender.pause()
    time.sleep(3.1)
    user.tell("next")
    await_unread_request(lender)
    lender.resume()
    assert user.answer() == "4" and user.ids(1) == [5]
    lender.kill().start()
    assert lender.id("seq") < user.ids(1)[0]


def test_ended_loans_leave_no_descriptor_and_their_pages_go_with_the_garbage(lender, java):
    user = java(lender.socket, "seq", borrows=True)
    assert user.ids(3) == [1, 2, 3]
    held = len(user.descriptors())
    for above in range(100, 900, 100):
        succeed(lender.cli("raise", "seq", "--above", above))
        if above % 200:
            lender.stop().start()
        assert user.ask("interrupted") == f"{above + 1} true"
        assert user.ids(2) == [above + 2, above + 3] and lent_to(user, lender) == 2
    assert len(user.descriptors()) <= held
    wait_for(lambda: user.ask("collect-garbage") and user.lent_pages() == 2, "old pages to be unmapped")
    assert user.ask("close") == "closed" and "IllegalStateException" in user.ask("next")
    wait_for(lambda: user.ask("collect-garbage") and user.lent_pages() == 0, "the last pages to be unmapped")


def test_a_jvm_with_no_room_for_the_descriptors_loses_no_id(lender, java):
    user = java(lender.socket, "seq", borrows=True)
    assert user.ids(1) == [1]
    resource.prlimit(user.process.pid, resource.RLIMIT_NOFILE, (3, 3))
    assert user.ids(5) == [2, 3, 4, 5, 6] and user.lent_pages() == 0


def test_junixsocket_passes_on_why_a_connection_is_turned_away(host, java):
    daemon = host("max_connections_per_user: 1").init().start()
    user = java(daemon.socket, "sequence", borrows=True)

    def fill_the_place():
        connection = daemon.connect()
        return connection if wire.ask(connection, wire.next_frame("sequence")).code == wire.OK else connection.close()

    with wait_for(fill_the_place, "a place"):
        assert all(user.ask("next").startswith(f"{wire.BUSY} true ") for _ in range(20))


@pytest.mark.parametrize("mount", [None, "noexec", "ro"], ids=["no junixsocket", "noexec", "read-only"])
def test_a_jvm_that_cannot_borrow_is_served_over_the_socket_and_says_nothing(lender, java, scratch, mount):
    if version_of(JAVA) < 16:
        pytest.skip("before Java 16 the socket itself needs junixsocket")
    folder = scratch()
    script = f'mount -t tmpfs -o {mount} none {folder} && cd {folder} && exec "$@"'
    user = java(
        lender.socket,
        "seq",
        borrows=bool(mount),
        prefix=["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"] if mount else [],
        options=[f"-Djava.io.tmpdir={folder}", f"-Duser.home={folder}"],
        stderr=subprocess.STDOUT,
    )
    assert user.ids(5) == [1, 2, 3, 4, 5]
    assert user.lent_pages() == 0 and lender.status()["loans"] == []


@pytest.mark.parametrize("is_enabled", [False, True], ids=["denied", "enabled"])
def test_a_jvm_that_denies_native_access_borrows_only_with_leave_and_says_nothing(lender, java, is_enabled):
    options = ["--illegal-native-access=deny", *["--enable-native-access=ALL-UNNAMED"] * is_enabled]
    runtime = runtime_from(24, "denying native access")
    user = java(lender.socket, "seq", runtime, options, borrows=True, stderr=subprocess.STDOUT)
    assert [user.ask("next") for _ in range(5)] == ["1", "2", "3", "4", "5"]
    assert user.lent_pages() == 2 * is_enabled


def test_a_native_image_uses_the_jdks_socket_whose_methods_the_jar_lists(lender, java):
    """There is no GraalVM to build one with, so this sets the property by which code knows that it is in an image."""
    in_image = ["-Dorg.graalvm.nativeimage.imagecode=runtime"]
    user = java(lender.socket, "seq", runtime_from(16, "the JDK's Unix socket"), in_image, borrows=True)
    assert user.ids(5) == [1, 2, 3, 4, 5] and user.lent_pages() == 0

    with zipfile.ZipFile(jars.client()) as jar:
        listed = json.loads(jar.read("META-INF/native-image/io.idmint/idmint-client/reflect-config.json"))
    assert "java.net.UnixDomainSocketAddress" in [entry["name"] for entry in listed]
    for entry in listed:
        declared = succeed(run("javap", entry["name"]))
        assert all(f" {each['name']}({', '.join(each['parameterTypes'])})" in declared for each in entry["methods"])
