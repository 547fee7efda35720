"""Gangs on a real API server, with the real Job controller, admission and garbage collector."""

import json

import pytest
import yaml

from core.model import keys
from core.sandbox.api import RequestFailed
from core.sandbox.shipped import manifests_dir
from core.sandbox.waiting import wait_for
from tests.builders import metadata, node, taint
from tests.cluster.surfaces import events_about, wait_until_bound, wait_until_it_says
from tests.cluster.test_queues import capped, put_in_force
from tests.gangs.jobs import driver, executors, gang, group

RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def job(name, namespace, pods, groups, *, options="", labels=None, **fields):
    """It names no application unless the labels do."""
    spec = gang(name, 1, restartPolicy="Never", **fields)[0]["spec"]
    spec["containers"][0]["securityContext"] = RESTRICTED
    words = {keys.TASK_GROUP_NAME: "workers", keys.TASK_GROUPS: json.dumps(groups)}
    meta = {"labels": labels or {}, "annotations": words | {keys.GANG_OPTIONS: options}}
    template = {"metadata": meta, "spec": spec}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata(name, namespace),
        "spec": {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template},
    }


def is_placeholder(pod):
    return pod["metadata"].get("annotations", {}).get(keys.PLACEHOLDER) == "true"


def census(cluster, namespace):
    """Each pod's node, or else its reason, sorted. A placeholder's is in brackets."""
    found = []
    for pod in cluster.api.list("Pod", namespace):
        reasons = [each.get("reason", "") for each in pod["status"].get("conditions", ())]
        where = pod["spec"].get("nodeName") or "".join(reasons)
        found.append(f"[{where}]" if is_placeholder(pod) else where)
    return sorted(found)


def wait_until(cluster, namespace, *wanted):
    wait_for(lambda: census(cluster, namespace) == sorted(wanted), f"the pods to be {wanted}")


def wait_until_running(cluster, name, namespace):
    def phase():
        return cluster.api.get("Pod", name, namespace)["status"]["phase"]

    wait_for(lambda: phase() == "Running", f"{name} to run")


def wait_for_event(cluster, name, namespace, action):
    stored = cluster.api.get("Pod", name, namespace)

    def found():
        return [each for each in events_about(cluster, stored) if each.get("action") == action]

    return wait_for(found, f"the Event {action}")[0]["message"]


def submit(cluster, pods):
    for pod in pods:
        cluster.api.create(pod)


def example(cluster, name):
    """Creates its namespace, and returns its pods."""
    objects = list(yaml.safe_load_all((manifests_dir() / "examples" / name).read_text()))
    if objects[0]["kind"] == "Namespace":
        cluster.add_namespace(objects.pop(0))
    return objects


def test_a_job_asks_for_nodes_for_all_its_pods_and_avoids_one_that_is_going(cluster, namespace):
    work = namespace()
    cluster.add_node(node("a"))
    cluster.api.create(job("train", work, 2, [group("workers", 2, "4")], cpu="4"))
    wait_until(cluster, work, "Unschedulable", "Unschedulable")
    cluster.api.patch("Node", "a", {"spec": {"taints": [taint("karpenter.sh/disrupted")]}})
    cluster.add_node(node("b"))
    cluster.add_node(node("c"))
    wait_until(cluster, work, "b", "c")


def test_a_job_s_placeholders_are_restricted_have_its_class_and_are_not_adopted(cluster, namespace):
    work = namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    cluster.api.create(
        kind | {"metadata": {"name": work}, "value": -100, "preemptionPolicy": "Never"}
    )
    cluster.add_node(node("n"))
    labels = {"job": "low"}
    groups = [group("workers", 3, labels=labels)]
    low = job("low", work, 1, groups, labels=labels, priorityClassName=work)
    low["spec"] |= {"manualSelector": True, "selector": {"matchLabels": labels}}
    cluster.api.create(low)
    wait_until(cluster, work, "n", "[n]", "[n]")

    def status():
        return cluster.api.get("Job", "low", work)["status"]

    wait_for(lambda: status().get("ready"), "the Job to see its pod run")
    assert status()["active"] == 1
    for spare in filter(is_placeholder, cluster.api.list("Pod", work, labelSelector="job=low")):
        spec = spare["spec"]
        assert (spec["priorityClassName"], spec["priority"]) == (work, -100)
        assert spec["preemptionPolicy"] == "Never"
        assert [owner["kind"] for owner in spare["metadata"]["ownerReferences"]] == ["Pod"]
        assert "finalizers" not in spare["metadata"]
    assert census(cluster, work) == ["[n]", "[n]", "n"]
    cluster.api.delete("Job", "low", work)
    wait_for(lambda: "[n]" not in census(cluster, work), "the placeholders to go")
    cluster.api.delete("PriorityClass", work)


def test_the_spark_example_keeps_its_room_across_a_restart(cluster):
    cluster.add_node(node("n", cpu="3"))
    submit(cluster, example(cluster, "spark.yaml"))
    wait_until_running(cluster, "spark-pi-driver", "example-spark")
    wait_until(cluster, "example-spark", "n", "[n]", "[n]")

    cluster.scheduler.kill()
    submit(cluster, gang("rival", 1, namespace="example-spark"))
    submit(cluster, example(cluster, "spark-executors.yaml"))
    cluster.start_scheduler()
    wait_until_running(cluster, "spark-pi-exec-1", "example-spark")
    wait_until_running(cluster, "spark-pi-exec-2", "example-spark")
    wait_until(cluster, "example-spark", "n", "n", "n", "Unschedulable")


def test_the_ray_example_starts_whole(cluster):
    cluster.add_node(node("a", cpu="2"))
    submit(cluster, example(cluster, "ray.yaml"))
    wait_until(cluster, "example-ray", *["Unschedulable"] * 3)
    cluster.add_node(node("b", cpu="1"))
    wait_until(cluster, "example-ray", "a", "a", "b")


def test_two_drivers_under_one_quota_take_turns_and_larger_executors_bind(cluster, namespace):
    work = namespace()
    put_in_force(cluster, capped(2))
    cluster.add_node(node("n"))
    submit(cluster, [driver(app, 1, "root.a", namespace=work) for app in "xy"])
    wait_until(cluster, work, "n", "[n]", "QuotaExceeded")
    wait_until_running(cluster, "x-driver", work)
    submit(cluster, executors("x", 1, namespace=work, memory="2Gi"))
    wait_until(cluster, work, "n", "n", "QuotaExceeded")
    assert "memory 2Gi" in wait_for_event(cluster, "x-0", work, "TaskGroupMismatch")
    for name in ("x-0", "x-driver"):
        cluster.api.delete("Pod", name, work, grace=0)
    wait_until(cluster, work, "n", "[n]")


def test_a_resource_quota_s_refusal_is_reported_on_the_owner(cluster, namespace):
    work = namespace()
    cluster.add_node(node("n"))
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata("few", work)}
    cluster.api.create(quota | {"spec": {"hard": {"pods": "2"}}})
    wait_for(lambda: cluster.api.get("ResourceQuota", "few", work)["status"], "the quota's status")
    submit(cluster, [driver("spark", 2, namespace=work)])
    assert "exceeded quota: few" in wait_for_event(
        cluster, "spark-driver", work, "PlaceholderCreateFailed"
    )
    said = wait_until_it_says(cluster, "spark-driver", work, "WaitingForGang")
    assert "exceeded quota: few" in said["message"]
    wait_until(cluster, work, "WaitingForGang")
    cluster.api.delete("ResourceQuota", "few", work)
    wait_until_bound(cluster, "spark-driver", work)


def test_a_hard_gang_s_timeout_fails_its_job_and_leaves_no_placeholder(cluster, namespace):
    work = namespace()
    cluster.add_node(node("n", cpu="2"))
    options = "placeholderTimeoutInSeconds=1 gangSchedulingStyle=Hard"
    cluster.api.create(job("big", work, 2, [group("workers", 3)], options=options))

    def states():
        return [
            (p["status"]["phase"], p["status"].get("reason")) for p in cluster.api.list("Pod", work)
        ]

    wait_for(lambda: cluster.api.get("Job", "big", work)["status"].get("failed"), "the Job to fail")
    wait_for(lambda: set(states()) == {("Failed", "ResourceReservationTimeout")}, "only those")


def test_an_unfinished_gang_can_be_deleted_with_or_without_the_scheduler(cluster, namespace):
    work = namespace()
    for app in "xy":
        submit(cluster, gang(app, 4, present=3, namespace=work))
    wait_until(cluster, work, *["Unschedulable"] * 6, *["[Unschedulable]"] * 2)
    for number in range(3):
        cluster.api.delete("Pod", f"x-{number}", work)
    wait_until(cluster, work, *["Unschedulable"] * 3, "[Unschedulable]")
    cluster.scheduler.stop()
    for number in range(3):
        cluster.api.delete("Pod", f"y-{number}", work)
    wait_until(cluster, work)


def test_an_invalid_definition_is_refused_when_the_job_is_applied(cluster, namespace):
    with pytest.raises(RequestFailed, match=r"task-groups: group 1: .*minMember"):
        cluster.api.create(job("bad", namespace(), 1, [group("workers", -1)]))
