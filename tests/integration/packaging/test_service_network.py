"""TCP and HTTP under a real systemd and its sandbox, set up as the manual says."""

import json
import shlex

import pytest

from container import CONFIG, INSTALL, each_release
from harness import assert_distinct, wait_for
from manual import doc_blocks

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]

PASSWORD = "/etc/idmint/password"
OVER_TCP = "idmint next --socket tcp://127.0.0.1:7390"
SOCKET_UNITS = "idmint-tcp.socket idmint-http.socket"


def steps():
    """For listening, for the password, and for socket activation."""
    listen, protect, _ = doc_blocks("operating.md", "TCP and HTTP", "sh")
    return listen, protect, *doc_blocks("operating.md", "Holding the ports through a restart", "sh")


def post(machine, password=""):
    """Gives the status and the body. It tries once, and there is no curl in a minimal root."""
    lines = ["POST /v1/ids/snowflake HTTP/1.1", "Host: 127.0.0.1:7391", "Connection: close"]
    if password:
        lines.append(f"Authorization: Bearer {password}")
    reply = machine.sh(
        f"""exec 3<>/dev/tcp/127.0.0.1/7391
        printf '%s\\r\\n' {shlex.join(lines)} '' >&3
        cat <&3""",
        "outsider",
    )
    return int(reply.split()[1]), json.loads(reply.split("\n\n")[1])


def is_listening(machine, port):
    return machine.run(f": <>/dev/tcp/127.0.0.1/{port}").returncode == 0


@each_release
def test_from_the_config_and_then_with_a_credential(machine):
    listen, protect, _ = steps()
    assert not is_listening(machine, 7390) and not is_listening(machine, 7391)

    machine.sh(listen * 2)
    assert machine.sh(OVER_TCP, "outsider").isdigit()
    assert post(machine)[1]["ids"][0].isdigit()

    machine.sh(protect)
    password = machine.sh(f"cat {PASSWORD}")
    machine.sh(protect)
    assert "Permission denied" in machine.run(f"cat {PASSWORD}", "idmint").stderr
    before = machine.sh("systemctl show --value --property MainPID idmint")
    machine.sh(INSTALL)
    assert machine.sh("systemctl show --value --property MainPID idmint") not in ("0", before)

    assert "password" in machine.run(OVER_TCP, "outsider").stderr
    assert machine.sh(f"IDMINT_PASSWORD_FILE={PASSWORD} {OVER_TCP}").isdigit()
    assert post(machine)[0] == 401 and post(machine, password)[0] == 200
    assert password not in machine.sh("journalctl --sync; journalctl")


@each_release
def test_with_socket_activation_no_connection_is_refused_through_restarts(machine):
    def listening_sockets():
        rows = [line.split() for line in machine.sh("cat /proc/net/tcp").splitlines()[1:]]
        return {row[9] for row in rows if int(row[1].split(":")[1], 16) in (7390, 7391) and row[3] == "0A"}

    machine.sh(steps()[2])
    inodes = listening_sockets()
    assert len(inodes) == 2
    taken = []
    for command in ("systemctl restart idmint", "systemctl kill --signal KILL idmint", INSTALL):
        machine.sh(command)
        taken += [machine.sh(OVER_TCP, "outsider"), *post(machine)[1]["ids"]]
        assert listening_sockets() == inodes, command

    # With no daemon at all, these two clients, which never try again, wait for one.
    machine.sh("systemctl stop idmint")
    taken += post(machine)[1]["ids"]
    machine.sh("systemctl stop idmint")
    taken.append(machine.sh("redis-cli -p 7390 --raw incr snowflake", "outsider"))
    assert all(id.isdigit() for id in taken) and assert_distinct(taken) == 8


def test_the_socket_units_follow_the_main_one_and_go_with_the_package(machine):
    listen, _, activate = steps()
    machine.sh(listen + activate)  # The units take over the ports that the daemon has open.
    assert machine.sh(f"systemctl is-active {SOCKET_UNITS}").split() == ["active", "active"]
    machine.sh(f"rm {CONFIG}.d/listen.yaml")
    machine.sh("systemctl stop idmint.socket idmint")
    wait_for(lambda: not is_listening(machine, 7390) and not is_listening(machine, 7391), "the ports to close")
    machine.sh("systemctl start idmint")
    assert post(machine)[0] == 200
    machine.sh(f"systemctl disable --now {SOCKET_UNITS}; systemctl restart idmint")
    assert not is_listening(machine, 7390)

    machine.sh(activate)
    assert is_listening(machine, 7390)
    machine.sh("dpkg --purge idmint")
    assert not is_listening(machine, 7390)
    assert machine.sh("find /etc/systemd -name 'idmint*.socket'") == ""


def test_a_socket_unit_off_loopback_needs_a_password(machine):
    _, protect, activate = steps()
    (drop_in,) = doc_blocks("operating.md", "Holding the ports through a restart", "ini")
    machine.sh("mkdir /etc/systemd/system/idmint-tcp.socket.d")
    machine.file("/etc/systemd/system/idmint-tcp.socket.d/override.conf").write_text(drop_in)
    assert machine.run(f"systemctl daemon-reload; {activate}").returncode != 0
    assert "password" in machine.sh("journalctl --sync; journalctl --unit idmint --priority err")

    machine.sh(protect)
    assert "password" in machine.run(OVER_TCP, "outsider").stderr
    assert machine.sh(f"IDMINT_PASSWORD_FILE={PASSWORD} {OVER_TCP}").isdigit()
