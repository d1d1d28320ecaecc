"""A daemon's metrics and the shipped alert rules, both checked by promtool."""

import json
import re

from harness import ROOT, run, succeed

RULES = ROOT / "systemd/metrics/alerts.yaml"


def metrics(daemon, exit_status=0):
    result = daemon.cli("status", "--prometheus")
    assert exit_status in (result.returncode, None), result
    succeed(run("promtool", "check", "metrics", stdin=result.stdout))
    samples = [line.rsplit(" ", 1) for line in result.stdout.splitlines() if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    return {name: float(value) for name, value in samples}


def alerts(folder, samples, step=1):
    """The alerts that fire after 20 minutes of these samples, with every counter going up by `step` a minute."""
    names = re.findall(r"alert: (\w+)", RULES.read_text())
    series = [
        {"series": name, "values": f"{value}+{step if '_total' in name else 0}x20"} for name, value in samples.items()
    ]
    # promtool has no way to ask but to expect that none fires, and be told which did.
    test = {
        "interval": "1m",
        "input_series": series,
        "alert_rule_test": [{"eval_time": "20m", "alertname": name} for name in names],
    }
    (folder / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    result = run("promtool", "test", "rules", folder / "test.yaml")
    fired = set(re.findall(r"alertname: ?(\w+), time", result.stdout + result.stderr))
    assert (result.returncode == 0) == (not fired), result
    return fired
