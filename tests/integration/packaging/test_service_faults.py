"""An admin's mistakes under a real systemd: none takes a serving daemon down, and each cure works as printed."""

import pytest

from container import CONFIG, INSTALL, drop_in, each_release, show
from harness import wait_for

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]

SECRET = "(umask 077; echo open-sesame-open-sesame >/etc/idmint/secret)"
STORE = "echo 'stores: {cache: {type: redis, host: localhost, %s}}' >>" + CONFIG

# Root could run a daemon after each of these, and the service can't. With each is what the check must say.
HIDDEN_FROM_ROOT = {
    "root's config": (f"chmod 600 {CONFIG}", "Permission denied"),
    "root's password": (f"{SECRET}; {STORE % 'password_file: /etc/idmint/secret'}", "/etc/idmint/secret"),
    "no LoadCredential": (STORE % "password_credential: cache", "LoadCredential=cache"),
    "another credential": (
        f"{SECRET}; {drop_in('LoadCredential=db:/etc/idmint/secret')}; {STORE % 'password_credential: cache'}",
        "/cache",
    ),
    "no credential file": (drop_in("LoadCredential=db:/etc/idmint/absent"), "/etc/idmint/absent"),
    "no such group": (drop_in("SupplementaryGroups=absent"), "GROUP"),
    "an empty state_dir": (f"echo 'state_dir: /srv/ids' >>{CONFIG}", "no state in /srv/ids"),
    "a read-only state_dir": (
        f"cp -a /var/lib/idmint /srv/ids; echo 'state_dir: /srv/ids' >>{CONFIG}",
        "ReadWritePaths=/srv/ids",
    ),
    "the service's variable": (drop_in("Environment=IDMINT_NODE=5000"), "IDMINT_NODE"),
    "the service's flag": (drop_in("ExecStart=", "ExecStart=/usr/bin/idmintd \\", " --node 5000"), "--node"),
    "a privileged port": (f"echo 'listen: {{http: \"127.0.0.1:80\"}}' >>{CONFIG}", "Permission denied"),
    "a taken port": (f"echo 'listen: {{tcp: \"127.0.0.1:6379\"}}' >>{CONFIG}", "stop what listens there"),
}


@pytest.mark.parametrize("mistake, words", HIDDEN_FROM_ROOT.values(), ids=HIDDEN_FROM_ROOT)
def test_roots_check_sees_what_the_service_would(reused, mistake, words):
    reused.sh(mistake)
    checked = reused.run("idmintd --check")
    assert checked.returncode == 78 and words in checked.stderr and "valid" not in checked.stdout, checked
    assert reused.sh("find /run -name 'idmint-check*'; systemctl --failed --no-legend list-units 'idmint*'") == ""


@each_release
def test_an_upgrade_restarts_the_daemon_only_if_the_service_could_start(machine):
    machine.sh(f"""
        {SECRET}; {drop_in("LoadCredential=cache:/etc/idmint/secret", "ExecStopPost=+/bin/touch /run/stopped")}
        echo 'listen: {{tcp: "127.0.0.1:7390"}}' >>{CONFIG}; systemctl restart idmint; rm /run/stopped""")
    serving = show(machine, "MainPID")
    assert "not started or restarted" in machine.sh(f"chmod 600 {CONFIG}; {INSTALL}")
    assert "/etc/idmint/secret" in machine.sh(f"chmod 644 {CONFIG}; rm /etc/idmint/secret; {INSTALL}")
    assert show(machine, "MainPID") == serving and machine.sh("idmint next sequence; test ! -e /run/stopped") == "1"

    machine.sh(f"{SECRET}; {STORE % 'password_credential: cache'}; {INSTALL}")
    assert show(machine, "MainPID") not in ("0", serving) and machine.sh("idmint next sequence") == "2"


def test_the_check_passes_on_its_flags_and_the_services_verdict(reused):
    assert "is valid, and fits the state" in reused.sh("idmintd --check --strict")
    reused.sh(f"sed -i /^node:/d {CONFIG}")
    assert "No node number" in reused.sh("idmintd --check")
    assert "--strict" in reused.run("idmintd --check --strict").stderr
    reused.sh(drop_in("Environment=IDMINT_NODE=39") + "; idmintd --check --strict")
    reused.sh("echo Nice=1 >>/etc/systemd/system/idmint.service.d/test.conf")
    assert "daemon-reload" in reused.run("idmintd --check").stderr


def test_a_refusal_to_start_gives_its_reason_and_is_cured_while_clients_wait(reused):
    def starts():
        return reused.sh("journalctl --sync; journalctl --unit idmint --priority err").count("nonsense")

    reused.sh(f"echo 'nonsense: 1' >>{CONFIG}")
    assert reused.run("systemctl restart idmint").returncode != 0
    assert [show(reused, name) for name in ("ActiveState", "NRestarts", "ExecMainStatus")] == ["failed", "0", "78"]
    assert "nonsense" in reused.run("systemctl status --lines 0 idmint").stdout

    patient = reused.spawn("idmint next sequence --timeout 10m", "member")
    asked = reused.run("idmint status --timeout 60s", "member")
    assert asked.returncode == 2 and "nonsense" in asked.stderr and "systemctl restart idmint" in asked.stderr
    assert "nonsense" in reused.sh("redis-cli -s /run/idmint/idmint.sock incr sequence")
    wait_for(lambda: starts() >= 3, "the waiting client to start the daemon again and again", 90)
    assert show(reused, "StartLimitIntervalUSec") == "0"
    assert show(reused, "ActiveState", "idmint.socket") == "active"

    reused.sh(f"sed -i /nonsense/d {CONFIG}; systemctl restart idmint")
    assert patient.communicate(timeout=120) == ("1\n", "")


def test_a_start_that_fails_before_the_daemon_runs_is_cured_too(reused):
    reused.sh(drop_in("LoadCredential=db:/etc/idmint/secret"))
    assert reused.run("systemctl restart idmint").returncode != 0
    patient = reused.spawn("idmint next sequence --timeout 10m", "member")
    wait_for(lambda: int(show(reused, "NRestarts")) > 5, "more starts than systemd's own limit allows", 90)
    assert "CREDENTIALS" in reused.run("systemctl status idmint").stdout
    reused.sh(f"{SECRET}; systemctl restart idmint")
    assert patient.communicate(timeout=120) == ("1\n", "")


def test_mending_a_config_that_came_before_the_package_is_enough(bare):
    generators = "generators: {sequence: {type: sequence, increment: 10, offset: 3}}"
    bare.sh(f"mkdir /etc/idmint; printf 'nodee: 39\\n{generators}\\n' >{CONFIG}")
    assert "nodee" in bare.sh(INSTALL) and "nodee" in bare.sh("dpkg-reconfigure idmint 2>&1")
    assert "nodee" in bare.run("idmint status --timeout 60s").stderr
    bare.sh(f"sed -i s/nodee/node/ {CONFIG}")
    assert bare.sh("idmint next sequence --timeout 60s") == "3"
    assert "generator_removed" not in bare.sh("idmint status")

    # The same typo must not win fresh state for a host that has issued IDs.
    bare.sh(f"systemctl stop idmint; rm /var/lib/idmint/*; sed -i s/node/nodee/ {CONFIG}; {INSTALL}")
    assert "Do not restore a backup" in bare.sh(f"sed -i s/nodee/node/ {CONFIG}; {INSTALL}")
    assert "Do not restore a backup" in bare.run("idmint status --timeout 60s").stderr
    assert bare.sh("ls /var/lib/idmint") == ""


def test_the_timer_writes_metrics_starts_no_daemon_and_leaves_nothing_behind(machine):
    def metrics():
        return machine.run("cat /var/lib/prometheus/node-exporter/idmint.prom", "outsider").stdout

    machine.sh("""
        mkdir -p /var/lib/prometheus/node-exporter
        systemctl enable --now idmint-metrics.timer
        ln -s /run/idmint-metrics/idmint.prom /var/lib/prometheus/node-exporter/""")
    assert "\nidmint_node_number 39\n" in wait_for(metrics, "the first metrics")

    machine.sh("systemctl stop idmint; systemctl start idmint-metrics")
    assert metrics().endswith("\nidmint_up 0\n")
    assert (show(machine, "ActiveState"), show(machine, "ActiveState", "idmint.socket")) == ("inactive", "active")
    machine.sh("systemctl start idmint; systemctl start idmint-metrics")
    assert "\nidmint_up 1\n" in metrics()

    machine.sh("dpkg --remove idmint; test ! -e /run/idmint-metrics")
    machine.sh(INSTALL)
    wait_for(metrics, "the timer to run again")
    machine.sh("apt purge -y idmint")
    assert machine.sh("find /run /etc /var/lib/prometheus -name 'idmint?metrics*' -o -name idmint.prom") == ""


def test_a_dynamic_user_is_let_in_by_the_advice_that_it_gets(reused):
    as_service = "systemd-run --quiet --wait --pipe --property DynamicUser=yes"
    advice = reused.run(f"{as_service} idmint next sequence").stderr
    (setting,) = [part for part in advice.split("`") if part.startswith("SupplementaryGroups=")]
    assert reused.sh(f"{as_service} --property {setting} idmint next sequence") == "1"
