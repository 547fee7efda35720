"""Applying, breaking and deleting settings on a real API server."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from core.model import keys
from core.sandbox.api import RequestFailed
from core.sandbox.errors import SandboxError
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster.settings import put_settings, stored_settings, wait_for_validation

CONFIGS = "yunikorn-configs"
TOLERATE = '[{"key": "kept"}]'


def queue_file(kind, cpu):
    queue = {"name": "default", "submitacl": "*", "resources": {kind: {"vcore": cpu}}}
    return {"queues.yaml": yaml.safe_dump({"partitions": [{"queues": [queue]}]})}


def put_in_force(cluster, data):
    put_settings(cluster.api, data, CONFIGS)
    wait_for(lambda: stored_settings(cluster.api) == data, "the settings to be stored")


def restart_scheduler(cluster):
    cluster.scheduler.stop()
    cluster.start_scheduler()


def fate(cluster, team, name, cpu):
    """Creates a pod, and gives its node or the reason why it has none."""
    cluster.api.create(builders.pod(name, namespace=team, cpu=cpu))

    def decided():
        pod = cluster.api.get("Pod", name, team)
        reasons = (each.get("reason") for each in pod["status"].get("conditions", ()))
        return pod["spec"].get("nodeName") or next(reasons, None)

    return wait_for(decided, f"a decision on {name}")


def test_kubectl_apply_refuses_a_bad_file_by_queue_field_and_value(cluster):
    wait_for_validation(cluster.api)
    for name in keys.SETTINGS_CONFIGMAPS:
        bad = json.dumps(builders.settings(queue_file("max", "lots"), name))
        with pytest.raises(SandboxError, match=r"root.default: resources: max: vcore: 'lots'"):
            cluster.kubectl("apply", "--filename=-", stdin=bad)

    put_in_force(cluster, queue_file("max", 1))
    with pytest.raises(RequestFailed, match="'-1' is negative"):
        put_settings(cluster.api, queue_file("max", -1), CONFIGS)
    assert cluster.api.create(builders.settings(queue_file("max", -1), "other"), dry_run=True)


def test_the_last_good_settings_survive_a_bad_file_deletion_and_restarts(cluster, namespace):
    team = namespace()
    cluster.add_node(builders.node("a"))
    put_in_force(cluster, queue_file("max", 1) | {"admissionController.tolerations": TOLERATE})
    cluster.webhook.stop()
    put_settings(cluster.api, queue_file("max", "lots"), CONFIGS)
    cluster.start_webhook()
    restart_scheduler(cluster)
    assert fate(cluster, team, "after-bad", cpu=2) == "QuotaExceeded"
    assert {"key": "kept"} in cluster.api.get("Pod", "after-bad", team)["spec"]["tolerations"]
    assert "'lots' is not a quantity" in cluster.scheduler.log.read_text()
    wait_for_validation(cluster.api)
    cluster.api.patch("ConfigMap", CONFIGS, {"metadata": {"labels": {"a": "b"}}}, "corral")

    cluster.api.delete("ConfigMap", CONFIGS, keys.SYSTEM_NAMESPACE)
    restart_scheduler(cluster)
    assert fate(cluster, team, "after-deletion", cpu=2) == "QuotaExceeded"
    assert fate(cluster, team, "small", cpu="500m") == "a"
    assert f"queues.yaml from {CONFIGS} (sha256 " in cluster.scheduler.log.read_text()

    done = subprocess.run(
        [
            Path(sysconfig.get_path("scripts")) / "corral",
            "queues",
            "--kubeconfig",
            cluster.kubeconfig,
        ],
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines()[2].split()[:4] == ["root.default", "Active", "1/-", "500m/-/1"]
    assert f"ConfigMap {CONFIGS} is gone" in done.stderr

    put_settings(cluster.api, {"queues.yaml": ""}, CONFIGS)
    wait_for(lambda: not stored_settings(cluster.api), "the reset")
    assert fate(cluster, namespace(), "after-reset", cpu=3) == "a"


def test_a_guarantee_beyond_the_cluster_is_a_warning_and_pods_still_run(cluster, namespace):
    team = namespace()
    cluster.add_node(builders.node("a"))
    put_in_force(cluster, queue_file("guaranteed", 10_000))
    assert fate(cluster, team, "before", cpu=1) == "a"
    restart_scheduler(cluster)
    assert fate(cluster, team, "after", cpu=1) == "a"
    assert "guaranteed 10000 cpu, root.default the most" in cluster.scheduler.log.read_text()
