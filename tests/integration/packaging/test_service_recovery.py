"""The procedures of troubleshooting.md that need systemctl, as printed, under a real systemd, with a client waiting."""

import array

import pytest

from harness import wait_for
from manual import recovery_steps

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]


def start_client(machine, name):
    """It fails on any error, and keeps connecting while the daemon is away."""
    return machine.spawn(f"exec hammer {name} 1 5 0 /tmp/ids", "member")


def ids_of(machine, client):
    errors = client.communicate(timeout=120)[1]
    assert client.returncode == 0, errors
    return list(array.array("Q", machine.file("/tmp/ids").read_bytes()))


def test_the_procedures_for_moved_lost_and_cloned_state(reused):
    machine = reused
    assert machine.sh("idmint next sequence") == "1"
    on_old, on_new = recovery_steps("Moving the state")
    machine.sh(on_old)
    client = start_client(machine, "sequence")
    machine.sh(on_new)
    assert ids_of(machine, client) == [2, 3, 4, 5, 6]

    # The client keeps starting a daemon that refuses.
    before = int(machine.sh("idmint next"))
    machine.sh("systemctl stop idmint; rm -r /var/lib/idmint")
    client = start_client(machine, "snowflake")
    wait_for(lambda: "there is no state" in machine.sh("journalctl --unit idmint --output cat"), "the refusal")
    machine.sh(*recovery_steps("Lost state"))
    assert min(ids_of(machine, client)) > before and machine.sh("idmint next sequence") == "52001"

    machine.sh(*recovery_steps("A clone"))
    client = start_client(machine, "snowflake")
    machine.sh(*recovery_steps("Restored state"))
    assert {id >> 12 & 1023 for id in ids_of(machine, client)} == {41}


def test_the_procedure_for_a_rewind(reused):
    """The clock can't be set here, so a raise puts the saved time ahead, and its floor has to go too."""
    future = int(reused.sh("idmint next")) + (6 * 86_400_000 << 22)
    reused.sh(f"idmint raise snowflake --above {future} --yes")
    (block,) = recovery_steps("Rewinding from a clock set far in the future")
    lines = block.replace("--rewind", "--rewind --drop-floor snowflake").splitlines(keepends=True)
    reused.sh("".join(lines[:3]))
    client = start_client(reused, "snowflake")
    reused.sh("".join(lines[3:]))
    assert all(id < future and id >> 12 & 1023 == 41 for id in ids_of(reused, client))
