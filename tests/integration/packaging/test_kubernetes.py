"""The manifests' own config, arguments and probes, against the real daemon: as processes, and as root in the image."""

import functools
import json
import shutil
import time
import urllib.parse

import pytest
import yaml

from fleet import node_of
from harness import assert_distinct, clean_environment, cli, succeed, wait_for
from pods import DB_PASSWORD, PASSWORD, Pod, RuncPod, manifests, pod_spec

each_variant = pytest.mark.parametrize("variant", ["daemonset", "sidecar"])


@pytest.fixture(params=["processes", pytest.param("runc", marks=[pytest.mark.root, pytest.mark.unsanitized])])
def pod(request, postgres, scratch, cleanup):
    """Makes pods that have not started: pod(variant, disk=None, node_name="node-a", **settings)."""
    kind = functools.partial(RuncPod, request.getfixturevalue("image")) if request.param == "runc" else Pod
    postgres.require_password(DB_PASSWORD)

    def make(variant, disk=None, **options):
        made = kind(variant, disk or scratch(), postgres, **options)
        cleanup.callback(made.kill)
        return made

    return make


def ids(pod, count=1000):
    wait_for(lambda: pod.probe("readinessProbe"), "the pod to be ready")
    return [int(line) for line in succeed(pod.cli("next", "snowflake", "-n", count)).split()]


def findings(pod):
    status = json.loads(pod.cli("status", "--json").stdout)
    return {found["code"] for found in status["problems"] + status["warnings"]}


@each_variant
def test_pods_get_numbers_of_their_own_and_give_them_back(pod, postgres, variant):
    pods = [pod(variant, node_name=name).start() for name in ("node-a", "node-b")]
    taken = [ids(each) for each in pods]
    assert node_of(taken[0][0]) != node_of(taken[1][0])
    assert findings(pods[0]) == set()
    for each in pods:
        each.stop()
    assert max(postgres.claims().values()) < (time.time() + 5) * 1000


@each_variant
def test_only_readiness_fails_while_the_store_is_down(pod, postgres, variant):
    postgres.kill()
    started = pod(variant).start()
    wait_for(lambda: "store_down" in findings(started), "the outage to be seen")
    assert started.probe("livenessProbe") and not started.probe("readinessProbe")
    succeed(started.cli("next", "uuid7"))
    postgres.start()
    assert ids(started)


@each_variant
@pytest.mark.parametrize(
    "settings, reason",
    [({"node": 7}, "fixed node number"), ({"generators": {"orders": {"type": "sequence"}}}, "give it a `store`")],
)
def test_a_config_that_would_repeat_ids_stops_the_pod(pod, variant, settings, reason):
    status, output = pod(variant, **settings).try_to_start()
    assert status == 78 and reason in output


@each_variant
def test_a_generator_that_the_probe_does_not_name_leaves_the_pod_ready(pod, variant):
    shipped = yaml.safe_load(manifests(variant)["ConfigMap"]["idmint"].read_text())["generators"]
    started = pod(variant, generators=shipped | {"users": {"type": "sequence", "store": "db"}}).start()
    wait_for(lambda: "counter_missing" in findings(started), "the counter to be found missing")
    assert ids(started)
    probed = urllib.parse.urlsplit(started.daemon["readinessProbe"]["httpGet"]["path"]).query
    assert urllib.parse.parse_qs(probed) == {"generator": list(shipped)}


def test_the_daemonsets_priority_class_has_a_quota_in_its_namespace():
    (scope,) = manifests("daemonset")["ResourceQuota"]["spec"]["scopeSelector"]["matchExpressions"]
    wanted = pod_spec("daemonset")["priorityClassName"]
    assert scope == {"scopeName": "PriorityClass", "operator": "In", "values": [wanted]}


def test_the_default_generators_stop_the_daemonset_since_two_are_local_counters(pod):
    status, output = pod("daemonset", generators=None).try_to_start()
    assert status == 78 and "give it a `store`" in output


def test_a_nodes_disk_may_be_kept_lost_or_cloned(pod, scratch):
    disk, clone = scratch(), scratch()
    first = pod("daemonset", disk).start()
    taken = [ids(first)]
    first.kill()

    kept = pod("daemonset", disk).start()
    taken.append(ids(kept))
    assert findings(kept) == set() and node_of(taken[1][0]) == node_of(taken[0][0])
    kept.kill()

    shutil.move(disk / "state", clone)
    lost, cloned = pod("daemonset", disk).start(), pod("daemonset", clone, node_name="node-b").start()
    taken += [ids(lost), ids(cloned)]
    assert "state_copied" in findings(cloned)
    assert node_of(taken[2][0]) != node_of(taken[3][0])
    assert_distinct(*taken)


def test_the_services_port_wants_the_secrets_password(pod, scratch):
    started = pod("daemonset").start()
    (port,) = (port for port in manifests("daemonset")["Service"]["spec"]["ports"] if port["name"] == "tcp")
    command = ["next", "uuid7", "--socket", f"tcp://127.0.0.1:{started.port(port['targetPort'])}"]
    assert "password" in cli(*command).stderr
    (file := scratch() / "password").write_text(PASSWORD)
    succeed(cli(*command, env=clean_environment(IDMINT_PASSWORD_FILE=file)))


def test_the_sidecars_app_needs_no_password_and_no_group(pod):
    started = pod("sidecar").start()
    (app,) = started.spec["containers"]
    assert (started.mounts(app)["/run/idmint"] / "idmint.sock").stat().st_mode & 0o006 == 0o006
    succeed(cli("next", "uuid7", "--socket", f"tcp://127.0.0.1:{started.port(7390)}"))
    assert started.daemon in started.spec["initContainers"] and started.daemon["restartPolicy"] == "Always"


@each_variant
def test_every_container_is_confined_and_has_requests(variant):
    spec = pod_spec(variant)
    for container in spec["initContainers"] + spec["containers"]:
        security = spec["securityContext"] | container["securityContext"]
        assert security["readOnlyRootFilesystem"] and not security["allowPrivilegeEscalation"]
        assert security["capabilities"]["drop"] == ["ALL"] and security["seccompProfile"]["type"] == "RuntimeDefault"
        assert security["runAsNonRoot"] or container["command"][0] == "chown"
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
