"""The alerts and the dashboard, on a real Prometheus that scrapes a real daemon."""

import contextlib
import json
import math
import re
import time
import urllib.parse

import pytest

import wire
from fleet import await_ids, await_refusal, await_store, raise_above
from harness import ROOT, run, succeed, wait_for
from network import BEARER, PASSWORD, Port
from prometheus import RULES
from servers import Etcd, stores_config
from servers.base import Server

DASHBOARD = json.loads((ROOT / "systemd/metrics/dashboard.json").read_text())


class Prometheus(Server):
    """Its rules are the shipped ones without their `for`, which alert_timing.yaml tests."""

    type = "prometheus"

    def scrape(self, port):
        (self.folder / "rules.yaml").write_text(re.sub(r" +for: .*\n", "", RULES.read_text()))
        job = {"job_name": "ids", "static_configs": [{"targets": [f"127.0.0.1:{port.number}"]}]}
        config = {
            "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [job | {"authorization": {"credentials": PASSWORD}}],
        }
        (self.folder / "prometheus.yaml").write_text(json.dumps(config))
        return self.start()

    def command(self):
        return [
            *("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data"),
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]

    def ping(self):
        if Port(self.port).request("GET", "/-/ready").status != 200:
            raise ConnectionError

    def ask(self, path, **parameters):
        reply = Port(self.port).request("GET", f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert reply.status == 200, reply.text
        return reply.json["data"]

    def await_alerts(self, *names):
        """Waits until just these fire, and gives their summaries."""
        firing = {}

        def are_right():
            firing.clear()
            for alert in self.ask("alerts")["alerts"]:
                firing.setdefault(alert["labels"]["alertname"], []).append(alert["annotations"]["summary"])
            firing.pop("IdmintSlowSaves", None)  # which is this machine's affair
            return set(firing) == {f"Idmint{name}" for name in names}

        with contextlib.suppress(AssertionError):
            wait_for(are_right, "the alerts", 60)
        assert set(firing) == {f"Idmint{name}" for name in names}
        return "\n".join(summary for summaries in firing.values() for summary in summaries)


def assert_dashboard_has_data(prometheus, instance, since):
    (variable,) = (each for each in DASHBOARD["templating"]["list"] if each["name"] == "instance")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert prometheus.ask(f"label/{label}/values", **{"match[]": metric}) == [instance]
    for panel in DASHBOARD["panels"]:
        assert panel["datasource"]["uid"] == "${datasource}" and panel["targets"]
        for target in panel["targets"]:
            assert "$instance" in target["expr"]
            query = target["expr"].replace("$instance", instance).replace("$__rate_interval", "5m")
            found = prometheus.ask("query_range", query=query, start=since, end=time.time(), step=0.25)["result"]
            assert any(math.isfinite(float(value)) for series in found for _, value in series["values"]), query


def test_alerts_and_the_dashboard_follow_an_outage_and_a_burst_of_refusals(listening, server):
    store = server(Etcd).start()
    daemon = listening(f"""{stores_config(db=store.settings())}
max_connections: 20
node: {{store: db, from: 0, to: 9, window: 110s}}
generators: {{snowflake: {{type: snowflake}}, users: {{type: sequence, store: db}}}}""")
    raise_above(daemon, "users", 0)
    await_ids(daemon)
    await_ids(daemon, "users")
    since = time.time()
    prometheus = server(Prometheus).scrape(daemon.http)
    wait_for(lambda: prometheus.ask("query", query="idmint_node_pool_free == 9")["result"], "a scrape", 60)
    succeed(run("promtool", "check", "metrics", stdin=daemon.http.request("GET", "/metrics", BEARER).text))
    prometheus.await_alerts()

    # With 15 allowed to one user, that limit is near though the daemon's is not.
    with contextlib.ExitStack() as others:
        for _ in range(13):
            wire.take(others.enter_context(daemon.connect()))
        prometheus.await_alerts("ConnectionsNearLimit")
    prometheus.await_alerts()

    store.kill()
    await_refusal(daemon, "users", "store")
    summaries = prometheus.await_alerts("StoreDown", "ReserveLow", "NodeClaimEnding", "Degraded")
    assert re.search(r"users on \S+ has IDs left for 0s", summaries)
    store.start()
    await_store(daemon, "up")  # Polling for IDs until then would itself be a burst of refusals.
    await_ids(daemon, "users")
    prometheus.await_alerts()

    with daemon.connect() as connection:
        connection.sendall(wire.next_frame("typo") * 500)
        assert {wire.read_reply(connection).code for _ in range(500)} == {wire.UNKNOWN_NAME}
    assert "for :other in 5 minutes, as unknown_name" in prometheus.await_alerts("Refusals")

    daemon.stop()
    prometheus.await_alerts("Refusals", "Down")
    daemon.configure(daemon.config.read_text().replace("to: 9", "to: 1"))
    daemon.start()
    assert "in the store db: 1" in prometheus.await_alerts("Refusals", "NodePoolLow")

    assert_dashboard_has_data(prometheus, f"127.0.0.1:{daemon.http.number}", since)


def test_alerts_fire_and_clear_on_time():
    succeed(run("promtool", "test", "rules", ROOT / "tests/integration/server/alert_timing.yaml"))


@pytest.mark.parametrize("rule", RULES.read_text().split("- alert: ")[1:], ids=lambda rule: rule.split()[0])
def test_each_alert_links_to_its_remedy(rule):
    page, anchor = re.search(r"runbook_url: file:///usr/share/doc/idmint/(.*)#(.*)", rule).groups()
    name, severity = rule.split()[0], re.search(r"severity: (\w+)", rule)[1]
    assert anchor == name.lower()
    assert f"\n### {name}\n\n{severity.capitalize()}" in (ROOT / "docs" / page).read_text()
