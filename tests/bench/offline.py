"""The idmint command on millions of lines: next, encode, decode --find and backfill."""

import contextlib
import datetime
import functools
import itertools
import os
import random
import statistics
import subprocess
import time

from harness import TWITTER_EPOCH, clean_environment, memory_kib, succeed
from report import in_turns, mib, multiple, with_spread
from rig import BIN

LINES = 5_000_000
BLOCK = 1000

# The snowflakes are wide, so that the clock doesn't hold them back.
TEXT_CONFIG = """
node: 1
generators:
  plain:  {type: snowflake, layout: "time:41,node:1,sequence:21"}
  base32: {type: snowflake, layout: "time:41,node:1,sequence:21", text: base32}
  typeid: {type: uuid7, text: typeid, prefix: cus}
  ulid:   {type: uuid7, text: ulid}
  serial: {type: serial, format: "SO{yyyy}{MM}{dd}-{n:9}", zone: Asia/Shanghai}
"""


def write_lines(path, count, block):
    """`block` gives a thousand lines at a time, so that the input takes less long to make than to read."""
    with open(path, "w") as file:
        for index in range(count // BLOCK):
            file.write(block(index))
    return path


def timed(command, source, count):
    """Its output goes to `wc`, which shows that each line of the input gave a line."""
    peak_kib = 0
    with open(source) as file:
        started = time.monotonic_ns()
        process = subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, env=clean_environment(LC_ALL="C"))
        with process, subprocess.Popen(["wc", "-l"], stdin=process.stdout, stdout=subprocess.PIPE) as counter:
            while process.poll() is None:
                # A process that has just ended has no memory left to show.
                with contextlib.suppress(KeyError):
                    peak_kib = memory_kib(process.pid, "VmHWM")
                time.sleep(0.005)
            took = time.monotonic_ns() - started
            assert process.returncode == 0 and int(counter.stdout.read()) == count
    return {"ns": took, "peak_kib": peak_kib}


def measure(rig, report, name, command, peer_name, peer, block):
    """`command` gives each run's. This gives the peak memory with LINES lines, and with ten times as many."""
    small, large = (write_lines(rig.folder() / "input", count, block) for count in (LINES, 10 * LINES))
    peaks_kib = {}

    def ours(source, count):
        figures = timed(command(), source, count)
        peaks_kib[count] = figures["peak_kib"]
        return figures

    contenders = {
        "peer": lambda: timed(peer, small, LINES),
        "idmint": lambda: ours(small, LINES),
        "tenfold": lambda: ours(large, 10 * LINES),
    }
    times = in_turns(contenders, 3)
    report.comparing()
    report.compare(f"{name}, {LINES:,} lines", times["idmint"], peer_name, times["peer"])

    usual = statistics.median(times["idmint"])
    peak_kib, tenfold_peak_kib = peaks_kib[LINES], peaks_kib[10 * LINES]
    growth = statistics.median(times["tenfold"]) / usual
    report.heading(name, "time", "peak memory", "goal")
    report.row(
        f"{LINES:,} lines", with_spread(times["idmint"]), mib(peak_kib), report.verdict(name, usual <= 5e9, "5 s")
    )
    report.row(
        f"{10 * LINES:,} lines",
        f"{with_spread(times['tenfold'])}, {multiple(growth)}",
        mib(tenfold_peak_kib),
        report.verdict(f"{name} at ten times the size", growth <= 12, "10×, within a fifth"),
    )
    return peak_kib, tenfold_peak_kib


def next_as_text(rig, report):
    daemon = rig.new_daemon(TEXT_CONFIG)

    def printing(name, *flags):
        command = [BIN / "idmint", "next", name, "--socket", daemon.socket, "-n", str(LINES), *flags]
        return lambda: timed(command, os.devnull, LINES)

    report.comparing()
    for name in ("plain", "base32", "typeid", "ulid"):
        times = in_turns({"text": printing(name), "raw": printing(name, "--raw")})
        report.compare(f"next, {LINES:,} as {name} text", times["text"], "--raw", times["raw"], round(1 / 1.3, 3))
    times = in_turns({"text": printing("serial"), "raw": printing("plain", "--raw")})
    report.compare(f"next, {LINES:,} serials", times["text"], "a snowflake's --raw", times["raw"])


def encode(rig, report):
    daemon = rig.new_daemon(TEXT_CONFIG)
    report.comparing()
    for name in ("base32", "typeid"):
        block = succeed(daemon.cli("next", name, "--raw", "-n", BLOCK))
        source = write_lines(rig.folder() / "input", LINES, lambda _, block=block: block)
        flags = ["--socket", daemon.socket, "--generator", name]
        contenders = {
            verb: functools.partial(timed, [BIN / "idmint", verb, *flags], source, LINES)
            for verb in ("encode", "decode")
        }
        times = in_turns(contenders, 3)
        report.compare(f"encode, {LINES:,} lines as {name}", times["encode"], "decode", times["decode"], 1)


def decode_find(rig, report):
    """Each line of the log has one ID, among a date, a pid and a port."""
    dice = random.Random(1)
    log = "".join(
        f'{{"time":"2026-12-01T10:00:00.{index:03}Z","pid":{dice.randrange(2**22)},"port":7390,'
        f'"id":{dice.randrange(2**59, 2**60)}}}\n'
        for index in range(BLOCK)
    )

    def command():
        return [BIN / "idmint", "decode", "--find"]

    grep = ["grep", "-oE", "[0-9]{12,20}"]
    small, large = measure(rig, report, "decode --find", command, "grep -oE, which only finds", grep, lambda _: log)
    report.row(
        "its memory", "", multiple(large / small), report.verdict("decode's memory", large < 1.1 * small, "constant")
    )


def backfill(rig, report):
    """The times are unsorted and local, and nearly each has a tick of its own, which takes the most memory."""
    dice = random.Random(1)
    first_day = datetime.date.fromtimestamp(TWITTER_EPOCH / 1000) + datetime.timedelta(days=2)
    days = [first_day + datetime.timedelta(days=dice.randrange(5000)) for _ in range(BLOCK)]
    template = "".join(f"{day} TIME.{dice.randrange(10**6):06}\n" for day in days)
    seconds = dice.sample(range(86_400), 10 * LINES // BLOCK)

    def block(index):
        return template.replace("TIME", time.strftime("%H:%M:%S", time.gmtime(seconds[index])))

    nodes = itertools.count(1000)  # A run that could repeat an earlier one's IDs is refused.

    def command():
        node = str(next(nodes))
        return [BIN / "idmint", "backfill", "--socket", rig.daemon.socket, "--node", node, "--zone", "Asia/Shanghai"]

    date = ["date", "-u", "-f", "-", "+%s%3N"]
    measure(rig, report, "backfill", command, "date -f, which only reads the times", date, block)
