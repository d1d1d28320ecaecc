"""`idmint status --prometheus`, and the alert rules that read it."""

import json

import pytest

from harness import run, succeed, wait_for
from prometheus import RULES, alerts, metrics


def test_the_rules_are_valid():
    succeed(run("promtool", "check", "rules", RULES))


def test_metrics_follow_the_daemon(host):
    daemon = host("node: 39\ngenerators: {snowflake: {type: snowflake}, small: {type: sequence, max: 100}}")
    daemon.init().start().ids("small", 25)
    found = metrics(daemon)
    assert (found["idmint_up"], found["idmint_degraded"], found["idmint_node_number"]) == (1, 0, 39)
    assert found['idmint_issued_total{generator="small"}'] == 25
    assert found['idmint_used_ratio{generator="small"}'] == pytest.approx(0.25, abs=0.01)
    assert found['idmint_runs_out_timestamp_seconds{generator="snowflake"}'] == (1288834974657 + 2**41) / 1000
    assert found["idmint_saves_total"] > 0 and found["idmint_last_save_duration_seconds"] > 0


def test_trouble_in_a_real_daemon_fires_its_alert(host, scratch):
    folder = scratch()

    def fired(config, exit_status, prepare=lambda daemon: None):
        daemon = host(config).init().start()
        prepare(daemon)
        return alerts(folder, metrics(daemon, exit_status)) - {"IdmintSlowSaves"}  # which is this machine's affair

    def lose_store(daemon):
        daemon.refusal("shared")
        wait_for(lambda: daemon.problems() == ["store_down"], "the store to count as down")

    assert fired("node: 39", 0) == set()
    assert fired("{}", 1) == {"IdmintDegraded"}
    assert fired("generators: {s: {type: sequence, max: 10}}", 0, lambda d: d.ids("s", 9)) == {"IdmintRunningOut"}
    assert fired(
        f"""
        generators: {{shared: {{type: sequence, store: db}}}}
        stores: {{db: {{type: redis, socket: {folder}/absent}}}}""",
        1,
        lose_store,
    ) == {"IdmintDegraded", "IdmintStoreDown"}
    absent = metrics(host(), 2)
    assert absent == {"idmint_up": 0}
    assert alerts(folder, absent) == {"IdmintDown"}


def test_slow_saves_fire_only_while_saves_go_on(daemon):
    samples = metrics(daemon)
    assert "idmint_last_save_duration_seconds" in samples
    slow = samples | {"idmint_last_save_duration_seconds": 0.5}
    assert alerts(daemon.folder, slow) == {"IdmintSlowSaves"}
    assert alerts(daemon.folder, slow, step=0) == set()
    assert alerts(daemon.folder, samples | {"idmint_last_save_duration_seconds": 0.01}) == set()


def test_a_shared_node_number_and_a_stale_file_fire(scratch):
    def fleet(*nodes):
        return {f'idmint_node_number{{job="node",instance="{i}"}}': node for i, node in enumerate(nodes)}

    def written_at(seconds):
        return {'node_textfile_mtime_seconds{file="/textfiles/idmint.prom"}': seconds}

    assert alerts(scratch(), fleet(1, 2) | written_at(1190)) == set()
    assert alerts(scratch(), fleet(1, 2, 1) | written_at(0)) == {"IdmintNodeNumberShared", "IdmintMetricsStale"}


def test_names_stay_text(host):
    name = 'a"}\\n订单'
    daemon = host(f"generators: {{{json.dumps(name, ensure_ascii=False)}: {{type: sequence}}}}").init().start()
    daemon.ids(name, 3)
    assert metrics(daemon)['idmint_issued_total{generator="a\\"}\\\\n订单"}'] == 3


def test_a_pause_only_warns(daemon):
    succeed(daemon.cli("pause", "sequence"))
    assert alerts(daemon.folder, metrics(daemon, 1)) - {"IdmintSlowSaves"} == {"IdmintPaused"}
