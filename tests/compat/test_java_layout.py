"""This Java client against the released daemon, which lacks the request for a layout."""

import jars
import wire
from harness import HELPERS, RELEASED, run, succeed


def test_only_the_layout_needs_the_daemons_upgrade(host, scratch):
    classes = scratch()
    succeed(run("javac", "-d", classes, "-cp", jars.client(), HELPERS / "programs/JavaUser.java"))
    daemon = host(version=RELEASED).init().start()

    def ask(*commands):
        java = ["java", "-cp", f"{classes}:{jars.client()}", "JavaUser", "snowflake", daemon.socket, 30_000]
        return succeed(run(*java, stdin="\n".join(commands))).splitlines()

    before, layout, after, ready = ask("next", "decode own 1", "next", "ready")
    assert int(before) < int(after) and ready == "ready"
    assert layout.startswith(f"{wire.UNSUPPORTED} false ") and "upgrade the daemon" in layout

    daemon.stop().upgrade().start()
    assert ask("decode own 1") == ["2010-11-04T01:42:54.657Z {time=0, datacenter=0, worker=0, sequence=1}"]
