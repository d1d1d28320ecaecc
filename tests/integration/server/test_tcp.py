"""The TCP listener, its password, and libidmint and the CLI as its clients."""

import concurrent.futures
import contextlib
import json
import time

import pytest

import redis_wire
import wire
from harness import BIN, assert_distinct, clean_environment, cli, increasing, run, succeed, wait_for
from network import PASSWORD, in_own_network, over_tcp, tcp_cli

LOG_IN = wire.frame(wire.LOG_IN, PASSWORD.encode())


def test_nothing_listens_on_the_network_by_default(daemon):
    assert daemon.status()["listeners"] == [{"type": "socket", "address": str(daemon.socket)}]


def test_the_cli_needs_the_right_password_and_the_daemon_shows_it_nowhere(listening):
    daemon = listening()
    assert tcp_cli(daemon, "ping", password_file=None).returncode == 0
    for command in ("next", "status"):
        assert "IDMINT_PASSWORD_FILE" in tcp_cli(daemon, command, password_file=None).stderr
    (wrong := daemon.folder / "wrong").write_text("correct horsf\n")
    refused = tcp_cli(daemon, "next", "sequence", password_file=wrong)
    assert refused.returncode == 1 and "password is wrong" in refused.stderr
    assert "can't be read" in tcp_cli(daemon, "next", password_file=daemon.folder / "none").stderr

    assert succeed(tcp_cli(daemon, "next", "sequence", "-n", 2)).split() == ["1", "2"]
    status = succeed(tcp_cli(daemon, "status", "--json"))
    assert "a wrong password came from address 127.0.0.1" in status
    assert "correct hors" not in status + daemon.log() + daemon.check()


@pytest.mark.parametrize(
    "saved", ["{}", "{}\r\n", "\ufeff{}\r\n", "  {} \t\n", "{}\nan older password\n"], ids=lambda text: ascii(text)
)
def test_a_password_file_means_the_same_however_it_was_saved(listening, saved):
    daemon = listening(password=saved.format(PASSWORD))
    assert redis_wire.Client(daemon.tcp).ask("AUTH", PASSWORD) == "OK"
    succeed(tcp_cli(daemon, "next"))


@pytest.mark.parametrize(
    "saved, cause", [(b"\nsecret", "first line"), ("secret".encode("utf-16"), "UTF-16"), (b"s" * 513, "512 bytes")]
)
def test_an_unusable_password_file_stops_the_start(listening, saved, cause):
    daemon = listening().stop()
    daemon.password_file.write_bytes(saved)
    for refused in (daemon.idmintd(), daemon.idmintd("--check")):
        assert refused.returncode == 78 and cause in refused.stderr and "secret" not in refused.stderr


def test_a_client_with_a_password_can_use_a_daemon_that_has_none_yet(listening):
    daemon = listening(password=None)
    daemon.password_file.write_text(PASSWORD)
    assert succeed(tcp_cli(daemon, "next", "sequence")) == "1\n"
    assert "no password is set" in redis_wire.Client(daemon.tcp).ask("AUTH", PASSWORD).text


def test_redis_clients_log_in_with_auth_or_hello(listening):
    daemon = listening()
    for login in (
        ["AUTH", PASSWORD],
        ["auth", "default", PASSWORD],
        ["HELLO", 3, "AUTH", "x", PASSWORD, "SETNAME", "n"],
    ):
        with contextlib.closing(redis_wire.Client(daemon.tcp)) as client:
            for command in (["INCR", "sequence"], ["MGET", "sequence"], ["HELLO", 3], ["PING"], ["INFO"]):
                assert client.ask(*command).text.startswith("NOAUTH")
            assert client.ask(*[word if word != PASSWORD else "no" for word in login]).text.startswith("WRONGPASS")
            assert client.ask("GET", "sequence").text.startswith("NOAUTH")
            assert not isinstance(client.ask(*login), redis_wire.Error)
            assert client.ask("INCR", "sequence") > 0
            assert client.ask("CLIENT", "GETNAME") == ("n" if "SETNAME" in login else None)
    assert daemon.id("sequence") == 4


@pytest.mark.parametrize("password", [PASSWORD, None])
def test_no_admin_request_works_over_the_network(listening, password):
    daemon = listening(password=password)
    bodies = {wire.RAISE: {"name": "sequence", "above": "500"}, wire.ADOPT: {"how": "restored"}}
    bodies[wire.PREVIEW_RAISE] = bodies[wire.RAISE]
    bodies |= {wire.STORE_INIT: {"store": "db"}, wire.STORE_RECOVER: {"store": "db", "how": "explain"}}
    with daemon.tcp.connect() as connection:
        wire.ask(connection, LOG_IN)
        codes = {
            code: wire.ask(connection, wire.frame(code, json.dumps(bodies.get(code, {})).encode())).code
            for code in range(16, 256)
        }
    known = (wire.ACCEPT_CLOCK, wire.RAISE, wire.ADOPT, wire.ACKNOWLEDGE)
    known += (wire.PAUSE, wire.RESUME, wire.PREVIEW_RAISE, wire.RELOAD)
    known += (wire.PAUSE_FLEET, wire.RESUME_FLEET, wire.STORE_INIT, wire.STORE_RECOVER)
    assert codes == {code: wire.NOT_ADMIN if code in known else wire.UNSUPPORTED for code in codes}
    assert daemon.id("sequence") == 1


def test_many_connections_guess_no_faster_than_one(listening):
    daemon = listening()

    def guess(_):
        with daemon.tcp.connect() as connection:
            return wire.ask(connection, wire.frame(wire.LOG_IN, b"guess")).code

    with daemon.tcp.connect() as logged_in, concurrent.futures.ThreadPoolExecutor(50) as pool:
        wire.ask(logged_in, LOG_IN)
        began = time.monotonic()
        codes = pool.map(guess, range(300))
        assert wire.take(logged_in, "sequence") == [1]
        codes = list(codes)
    assert set(codes) == {wire.UNAUTHORIZED, wire.BUSY}
    assert codes.count(wire.UNAUTHORIZED) <= (time.monotonic() - began) * 10 + 2
    succeed(tcp_cli(daemon, "next"))
    assert daemon.log().count("wrong password") < 10


@pytest.mark.parametrize("length, most", [(1, 103), (1000, 17)], ids=["time", "bytes"])
def test_a_pipeline_of_guesses_has_the_limits_before_a_login(listening, length, most):
    replies = listening().tcp.exchange(b"AUTH %s\r\n" % (b"x" * length) * 150)
    assert replies.count(b"WRONGPASS") <= most and b"needs its password" in replies.splitlines()[-1]


def test_silent_connections_keep_nobody_out_and_are_closed(listening, cleanup):
    daemon = listening("node: 1\nmax_connections: 40")
    logged_in = cleanup.enter_context(daemon.tcp.connect())
    wire.ask(logged_in, LOG_IN)
    silent = [cleanup.enter_context(daemon.tcp.connect().makefile("rb")) for _ in range(100)]
    assert b"have yet to log in" in silent[0].read()
    succeed(tcp_cli(daemon, "next"))
    assert daemon.status()["clients"]["connections"] <= 12
    assert b"needs its password" in silent[-1].read()
    assert wire.take(logged_in, "sequence") == [1]


@pytest.mark.parametrize("first_line", ["POST / HTTP/1.1", "GET sequence HTTP/1.1", "OPTIONS /x HTTP/1.1"])
def test_a_web_page_cannot_use_up_an_id(listening, first_line):
    daemon = listening(password=None)
    reply = daemon.tcp.exchange(
        f"{first_line}\r\nHost: a\r\nContent-Length: 21\r\n\r\nINCR sequence\r\nQUIT\r\n".encode()
    )
    assert b"this is an HTTP request" in reply and daemon.id("sequence") == 1


def test_the_library_rides_out_restarts_and_kills(listening):
    daemon = listening()
    hammers = [daemon.hammer(name, threads=2, pause_us=200, **over_tcp(daemon)) for name in ("snowflake", "sequence")]
    for end in (daemon.stop, daemon.kill, daemon.stop, None):
        wait_for(lambda: all(each["issued"] for each in daemon.status()["generators"][:2]), "both to take IDs")
        (client,) = daemon.status()["clients"]["busiest"]
        assert (client["address"], client["pid"], client["uid"]) == ("127.0.0.1", None, None)
        if end:
            end().start()
    for hammer in hammers:
        assert_distinct(hammer.ids(stop=True))


def test_a_client_that_waits_for_the_daemon_does_not_take_its_port(scratch):
    script = """
        echo 40000 40001 > /proc/sys/net/ipv4/ip_local_port_range; echo secret > password
        export IDMINT_SOCKET=tcp://127.0.0.1:40000 IDMINT_PASSWORD_FILE=password
        idmint next --timeout 200ms || echo $?
        echo 50000 51000 > /proc/sys/net/ipv4/ip_local_port_range
        idmintd --dev --tcp 127.0.0.1:40000 & idmint next sequence --timeout 30s
    """
    result = in_own_network(script, scratch())
    assert "secret" not in result.stderr and succeed(result).split() == ["2", "1"]


def test_max_rate_holds_for_each_address(listening):
    daemon = listening("generators: {sequence: {type: sequence, max_rate: 20}}", password=None)
    for source in ("127.0.0.1", "127.0.0.2"):
        with daemon.tcp.connect(source) as connection:
            ids = wire.take(connection, f"sequence:{source}", 1000)
        assert len(ids) == 20 and increasing(ids)


@pytest.mark.parametrize(
    "address, status, words",
    [
        ("tcp://127.0.0.1", 1, "like tcp://HOST:PORT"),
        ("tcp://:secret@127.0.0.1:1", 1, "IDMINT_PASSWORD_FILE"),
        ("redis://127.0.0.1:1", 1, "like tcp://HOST:PORT"),
        ("tcp://localhost:{closed}/", 2, "no daemon answers"),
    ],
)
def test_an_address_that_leads_nowhere_is_explained(free_port, address, status, words):
    result = cli("next", "--timeout", "300ms", "--socket", address.format(closed=free_port().number))
    assert result.returncode == status and words in result.stderr and "secret" not in result.stderr


@pytest.mark.parametrize(
    "listen, words",
    [
        ("{tcp: 0.0.0.0:7390}", "set `listen.password_file`"),
        ('{tcp: "[::]:7390"}', "set `listen.password_file`"),
        ("{tcp: 7390}", "127.0.0.1:PORT"),
        ("{http: db.example:80}", "not an IP address"),
        ("{http: 127.0.0.1:70000}", "not an IP address with a port"),
        ("{password: secret}", "does not belong in this file"),
    ],
)
def test_an_unsafe_or_malformed_listener_is_refused(host, listen, words):
    result = host(f"listen: {listen}").idmintd("--check")
    assert result.returncode == 78 and words in result.stderr and "secret" not in result.stderr


def test_flags_override_variables_and_those_the_config(host, listening, free_port):
    taken = listening().tcp.number
    daemon = host(f"listen: {{tcp: 127.0.0.1:{taken}, http: 127.0.0.1:{taken}}}").init()
    assert "Address already in use" in daemon.idmintd().stderr
    daemon.env = {"IDMINT_TCP": "localhost:0", "IDMINT_HTTP": f"127.0.0.1:{taken}"}
    _, tcp = daemon.start("--http", "off").status()["listeners"]
    assert succeed(cli("next", "sequence", "--socket", tcp["address"])) == "1\n"


def test_a_client_finds_the_daemon_by_name_and_by_either_kind_of_address(scratch):
    script = """
        idmintd --dev --tcp '[::]:7390' & idmint ready --socket tcp://localhost:7390 --timeout 30s
        for host in 127.0.0.1 '[::1]' localhost; do idmint next sequence --socket "tcp://$host:7390"; done
    """
    assert succeed(in_own_network(script, scratch())).split() == ["1", "2", "3"]


def test_another_host_gets_ids_only_with_a_password(scratch):
    script = """
        daemon="idmintd --config config --state-dir state --socket s --node 1 --http 0.0.0.0:80"
        code() { curl -s -o /dev/null -w '%{http_code} ' "$@"; }
        touch config; $daemon --init >/dev/null
        $daemon --tcp 0.0.0.0:81 || echo $?
        $daemon & idmint ready --socket s --timeout 30s
        for path in healthz readyz metrics v1/status; do code http://10.9.8.7/$path; done
        code -X POST -H 'Authorization: Bearer x' http://10.9.8.7/v1/ids/sequence
        kill $!; wait $!

        echo secret > password; echo '{scope: host, listen: {password_file: password}}' > config
        $daemon --tcp 0.0.0.0:81 & idmint ready --socket tcp://10.9.8.7:81 --timeout 30s
        IDMINT_PASSWORD_FILE=password idmint next sequence --socket tcp://10.9.8.7:81
    """
    assert succeed(in_own_network(script, scratch())).split() == ["78", "200", "200", "401", "401", "401", "1"]


def test_an_inherited_port_off_loopback_needs_a_password_too(scratch):
    script = """
        touch config; idmintd --config config --state-dir state --init >/dev/null
        systemd-socket-activate -l 10.9.8.7:81 idmintd --config config --state-dir state --socket s & daemon=$!
        idmint ping --socket tcp://10.9.8.7:81 --timeout 2s || wait $daemon || echo $?
    """
    result = in_own_network(script, scratch())
    assert result.stdout == "78\n" and "would give IDs to anyone" in result.stderr


def test_verify_opens_no_port_whatever_the_environment_says(listening):
    daemon = listening()
    env = clean_environment(IDMINT_TCP=f"127.0.0.1:{daemon.tcp.number}")
    succeed(run(BIN / "idmint", "verify", daemon.folder, "--for", "100ms", env=env))
