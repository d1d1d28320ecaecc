"""An admin's tools against the packaged service, in its sandbox: metrics, raise, decode, reload and the journal."""

import json
import shutil

import pytest

from container import CONFIG, show
from harness import wait_for
from servers.etcd import ETCD_SERVER

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]

A_SNOWFLAKE = 1098230906194546688
CACHE = "stores: {cache: {type: redis, host: 127.0.0.1, heartbeat: 100ms, %s}}"
ORDERS = "generators: {orders: {type: daily, store: cache, epoch: 2022-01-01T00:00:00Z}}"


def add_config(machine, *lines):
    machine.sh(f"mkdir -p {CONFIG}.d")
    machine.file(f"{CONFIG}.d/test.yaml").write_text("\n".join(lines))


def metrics(machine):
    """As the timer's service writes them."""
    lines = machine.sh("systemctl start idmint-metrics; cat /run/idmint-metrics/idmint.prom").splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))


@pytest.fixture
def claim_from(reused):
    """Has the service claim its node number from an etcd in the container."""

    def configure(first, last):
        reused.file(CONFIG).write_text(f"""
node: {{store: fleet, from: {first}, to: {last}}}
stores: {{fleet: {{type: etcd, endpoints: ["http://127.0.0.1:2379"]}}}}
""")

    shutil.copy(shutil.which(ETCD_SERVER), reused.file("/usr/local/bin/etcd"))
    reused.sh("systemd-run --unit etcd --property Type=notify etcd --data-dir /srv/etcd")
    yield configure
    reused.sh("systemctl stop idmint.socket idmint; systemctl stop etcd")


def test_refusals_and_a_nearly_empty_pool_move_the_metrics(reused, claim_from):
    claim_from(5, 6)
    reused.sh("systemctl restart idmint; idmint ready --timeout 60s")
    replies = reused.sh("yes 'INCR no_such_name' | head -500 | redis-cli -s /run/idmint/idmint.sock", "member")
    assert replies.count("ERR") == 500

    found = metrics(reused)
    assert [value for name, value in found.items() if 'code="unknown_name"' in name and value != "0"] == ["500"]
    assert found['idmint_node_pool_size{store="fleet"}'] == "2"
    assert found['idmint_node_pool_free{store="fleet"}'] == "1"


def test_decode_names_the_host_that_made_an_id_or_none(reused, claim_from):
    def id_from_new_host(name):
        return reused.sh(f"""
            systemctl stop idmint.socket idmint; rm /var/lib/idmint/*; hostname {name}
            idmintd --init >&2; systemctl start idmint; idmint ready --timeout 60s; idmint next""")

    claim_from(5, 5)
    first, second = id_from_new_host("first"), id_from_new_host("second")
    before_any_claim = int(first) - (3_600_000 << 22)
    decoded = reused.sh(f"idmint decode --generator snowflake --json {before_any_claim} {first} {second}")
    assert [json.loads(line).get("host") for line in decoded.splitlines()] == [None, "first", "second"]


def test_raise_asks_on_a_terminal_and_shows_the_old_and_the_new_value(reused):
    def on_terminal(typed, arguments):
        return reused.run(f"echo {typed} | script --quiet --return --command 'idmint raise {arguments}' /dev/null")

    reused.sh("idmint next sequence -n 3")
    for mistake in (f"sequence --above {A_SNOWFLAKE}", "sequence:kye --above 5"):
        declined = on_terminal("n", mistake)
        assert declined.returncode == 1 and "[y/N]" in declined.stdout
    assert "was at 3, and is now at 52000" in reused.sh("idmint raise sequence --above 52000")
    assert f"was at 52000, and is now at {A_SNOWFLAKE}" in on_terminal("y", f"sequence --above {A_SNOWFLAKE}").stdout
    assert reused.sh("idmint next sequence") == str(A_SNOWFLAKE + 1)


def test_reload_sees_what_the_service_sees_and_fails_with_the_reason(reused):
    serving = show(reused, "MainPID")
    add_config(reused, "generators: {tickets: {type: sequence}}")
    assert reused.run(f"chmod 600 {CONFIG}.d/test.yaml; systemctl reload idmint").returncode != 0
    wait_for(lambda: "Permission denied" in reused.sh("systemctl status --full idmint"), "the reason")
    assert reused.run("idmint next tickets").returncode == 1

    reused.sh(f"chmod 644 {CONFIG}.d/test.yaml; systemctl reload idmint")
    assert reused.sh("idmint next tickets") == "1" and show(reused, "MainPID") == serving


def test_a_stores_missing_credential_stops_only_its_generators(reused):
    add_config(reused, CACHE % "password_credential: cache", ORDERS)
    reused.sh("systemctl restart idmint")
    assert reused.sh("idmint next sequence") == "1"
    assert "LoadCredential=cache" in reused.run("idmint next orders").stderr


def test_the_journal_has_a_problems_code_in_a_field(reused):
    def entries():
        return reused.sh("journalctl --quiet --unit idmint --output cat IDMINT_CODE=store_down")

    add_config(reused, CACHE % "port: 6380", ORDERS)
    reused.sh("systemctl restart idmint")
    assert '"cache"' in wait_for(entries, "the store's outage in the journal")
