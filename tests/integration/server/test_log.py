"""The log's levels and formats, its fields in the journal, and a reader that stops."""

import contextlib
import fcntl
import json
import os
import re
import resource
import signal
import subprocess
import time

import pytest

import wire
from harness import HOUR, clean_environment, run, succeed, unix_seconds, wait_for
from servers import Redis, stores_config

JSON = "node: 39\nlog: {format: json}\n"


def entries(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def log_lines(daemon, count):
    """Each is the record of an admin's request that was refused, and takes about 400 bytes of the queue."""
    request = wire.frame(wire.RAISE, json.dumps({"name": "unheard_of" * 10, "above": "1"}).encode())
    with daemon.connect() as connection:
        for done in range(0, count, 100):
            connection.sendall(request * (batch := min(100, count - done)))
            assert all(wire.read_reply(connection).code == wire.UNKNOWN_NAME for _ in range(batch))


def test_the_default_is_text_from_the_level_info(daemon):
    lines = daemon.stop().log().splitlines()
    assert [re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z info: (\w+).*", line)[1] for line in lines] == [
        "idmintd",
        "stopped",
    ]


@pytest.mark.parametrize("least", range(4))
def test_a_level_leaves_out_the_lower_ones_but_status_keeps_them(host, least):
    levels = ["debug", "info", "warning", "error"]
    config = f"log: {{level: {levels[least]}}}\ngenerators: {{s: {{type: sequence, max: 10, scope: host}}}}"
    daemon = host(config).init().start()
    for _ in range(10):
        daemon.id("s")
    assert "80%" in str(daemon.status()["events"])
    assert set(re.findall(r"^\S+ (\w+): ", daemon.stop().log(), re.M)) == set(levels[least:])


def test_a_reload_changes_the_level_and_the_format(daemon):
    daemon.configure("node: 39\nlog: {level: debug, format: json}")
    daemon.reload()
    *_, after = daemon.stop().log().partition(": begun\n")
    assert {entry["level"] for entry in entries(after)} == {"debug", "info"}


def test_json_has_the_code_and_keeps_any_text_as_text(host):
    name = 'q"\\ %v {} 订单😀\u2028'
    daemon = host(JSON + f"generators: {{{json.dumps(name, ensure_ascii=False)}: {{type: sequence, max: 1}}}}")
    (daemon.folder / "idmint.yaml.d").mkdir()
    (daemon.folder / "idmint.yaml.d" / os.fsdecode(b'\xff\x1b[2J"}\n{".conf')).touch()
    daemon.init().start().id(name)
    logged = entries(daemon.stop().log())
    assert [(entry["level"], entry.get("code")) for entry in logged] == [
        ("warning", "drop_in_ignored"),
        ("info", None),
        ("error", "exhausted"),
        ("info", None),
    ]
    assert r'\xff\x1b[2J"}\x0a{".conf' in logged[0]["message"] and name in logged[2]["message"]
    assert all(abs(unix_seconds(entry["time"]) - time.time()) < HOUR for entry in logged)


def test_a_line_has_the_code_that_status_has(host, server):
    redis = server(Redis)
    daemon = (
        host("log: {level: debug, format: json}\n" + stores_config(shared=redis.settings()), fake_clock=True)
        .init()
        .start()
    )

    def logged(code):
        return [entry["level"] for entry in entries(daemon.log()) if entry.get("code") == code]

    wait_for(lambda: "store_down" in daemon.findings() and logged("store_down") == ["error"], "the outage")
    redis.start()
    wait_for(lambda: logged("store_down") == ["error", "warning"], "the outage's end")
    assert re.search(r'"debug","message":"a job for the store \S+ took \d+ us, and failed: ', daemon.log())
    for code, offset in [("clock_rollback", -HOUR), ("clock_jump", 1000 * HOUR)]:
        daemon.set_clock(offset)
        assert code in daemon.findings() and logged(code)


def test_a_refusal_to_start_is_written_at_any_level_and_in_either_format(host):
    text = host("log: {level: error}").idmintd()
    assert text.returncode == 78 and text.stderr.startswith("idmintd: there is no state") and "\n  2. " in text.stderr
    (entry,) = entries(host(JSON).idmintd().stderr)
    assert entry["level"] == "error" and "no state" in entry["message"] and " 2. Run" in entry["message"]


class Pipe:
    """A daemon's standard error. It holds one page, and is read only on demand."""

    def __init__(self, daemon, cleanup, blocking=True):
        reader, writer = os.pipe()
        self.file = cleanup.enter_context(open(reader))
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(writer, blocking)

        def prepare():
            os.dup2(writer, 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        daemon.start(preexec_fn=prepare)
        os.close(writer)


@pytest.mark.parametrize("blocking", [True, False])
def test_a_log_that_nobody_reads_holds_up_no_request_and_its_loss_is_told(host, cleanup, blocking):
    daemon = host(JSON).init()
    pipe = Pipe(daemon, cleanup, blocking)
    log_lines(daemon, 4000)
    assert daemon.id() and daemon.problems() == []

    lines = []
    while not lines or "log_full" not in lines[-1]:
        lines.append(pipe.file.readline())
    daemon.process.terminate()
    logged = entries("".join(lines) + pipe.file.read())
    (loss,) = (entry for entry in logged if entry.get("code") == "log_full")
    written = sum("unheard_of" in entry["message"] for entry in logged)
    assert written + int(loss["message"].split()[0]) == 4000 and logged[-1]["message"] == "stopped"
    assert daemon.process.wait(30) == 0
    daemon.process = None


@pytest.mark.parametrize("how, status", [(signal.SIGTERM, 0), (signal.SIGABRT, -signal.SIGABRT)])
def test_lines_that_wait_are_written_before_the_end(host, cleanup, how, status):
    daemon = host().init()
    pipe = Pipe(daemon, cleanup)
    log_lines(daemon, 500)
    process, daemon.process = daemon.process, None
    process.send_signal(how)
    assert sum("unheard_of" in line for line in pipe.file) == 500 and process.wait(30) == status


def test_lines_that_a_full_disk_refused_are_told_of_later(host):
    daemon = host(JSON).init().start()
    # The state's files are below this limit, and the log is not.
    with open(daemon.log_file, "a") as log:
        log.write(json.dumps({"message": " " * 2**20}) + "\n")
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (len(daemon.log()) + 10, limit[1]))
    log_lines(daemon, 5)
    daemon.log()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
    *_, torn, loss, last = daemon.stop().log().splitlines()
    assert len(torn) == 10 and json.loads(loss)["message"].startswith("5 lines") and json.loads(last)


class Journal:
    """A real journald that has /run, and so its sockets and files, to itself."""

    def __init__(self, folder, cleanup):
        (folder / "id").write_text("1" * 32 + "\n")
        (folder / "conf").write_text("[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\n")
        script = """mount -t tmpfs none /run; mount -t tmpfs none /var/log
            if [ -e /dev/kmsg ]; then mount --bind /dev/null /dev/kmsg; fi
            mount --bind id /etc/machine-id; mount --bind conf /etc/systemd/journald.conf
            exec /lib/systemd/systemd-journald"""
        command = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-ec", script]
        self.process = cleanup.enter_context(subprocess.Popen(command, cwd=folder, env=clean_environment()))
        cleanup.callback(self.process.kill)
        self.enter = ["nsenter", f"--target={self.process.pid}", "--user", "--mount", "--preserve-credentials"]
        # Unlike a service's manager, systemd-cat may not tell the program that its stream is the journal.
        as_service = 'JOURNAL_STREAM=$(stat -Lc %d:%i /dev/stderr) exec "$@"'
        self.prefix = [*self.enter, "systemd-cat", "--identifier=idmintd", "sh", "-c", as_service, "sh"]
        wait_for(self._is_ready, "journald")

    def _is_ready(self):
        assert self.process.poll() is None
        with contextlib.suppress(OSError):
            root = f"/proc/{self.process.pid}"
            return "journald" in os.readlink(f"{root}/exe") and os.listdir(f"{root}/root/run/log/journal")

    def find(self, *matches):
        found = entries(succeed(run(*self.enter, "journalctl", "--quiet", "--output=json", "-t", "idmintd", *matches)))
        return [(int(entry["PRIORITY"]), entry["MESSAGE"]) for entry in found]


def test_the_journal_gets_priorities_and_codes(host, scratch, cleanup):
    journal = Journal(scratch(), cleanup)
    daemon = host("log: {level: debug}\ngenerators: {s: {type: sequence, max: 10}}")
    assert run(*journal.prefix, *daemon.command()).returncode == 78
    refusal = wait_for(journal.find, "the refusal")
    assert refusal[0][1].startswith("idmintd: there is no state") and {priority for priority, _ in refusal} == {3}

    daemon.init().start(prefix=journal.prefix)
    for _ in range(10):
        daemon.id("s")
    daemon.stop()
    wait_for(lambda: (6, "stopped") in journal.find(), "the last line")
    ((priority, message),) = journal.find("IDMINT_CODE=exhausted")
    assert priority == 3 and message.startswith('"s" is exhausted')
    assert [priority for priority, _ in journal.find("IDMINT_CODE=running_out")] == [4]
    assert journal.find("PRIORITY=7")

    # As in a chroot, only the stream leads to the journal.
    succeed(run(*journal.enter, "rm", "/run/systemd/journal/socket"))
    daemon.start(prefix=journal.prefix).stop()
    wait_for(lambda: journal.find().count((6, "stopped")) == 2, "a line without fields")
