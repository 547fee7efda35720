"""Health comes from taints, shows on every surface, and keeps pods off."""

import json

from core.sandbox.waiting import wait_for
from tests.builders import HOST, node, pod, taint
from tests.cluster.surfaces import (
    corral,
    events_about,
    metric,
    rest_nodes,
    wait_until_bound,
    wait_until_it_says,
)

DISK = "node.kubernetes.io/disk-pressure"
NETWORK = "node.kubernetes.io/network-unavailable"
CORDON = "node.kubernetes.io/unschedulable"
EXPECTED = {
    "cordoned": ("cordoned", [CORDON]),
    "cut-off": ("unavailable", [NETWORK]),
    "dedicated": ("healthy", []),
    "full-disk": ("degraded", [DISK]),
}


def report_condition(cluster, name, condition, status):
    """As a kubelet would. The controller manager turns the condition into a taint."""
    conditions = cluster.api.get("Node", name)["status"]["conditions"]
    others = [each for each in conditions if each["type"] != condition]
    patch = {"status": {"conditions": [*others, {"type": condition, "status": status}]}}
    cluster.api.patch("Node", name, patch, subresource="status")


def health_in(nodes):
    return {n["nodeID"]: (n["health"], [t["key"] for t in n["healthTaints"]]) for n in nodes}


def test_every_surface_gives_each_node_s_health_and_the_taints_behind_it(cluster):
    cluster.add_node(node("dedicated", taints=[taint("team", value="ml")]))
    stored = {name: cluster.add_node(node(name)) for name in ("cordoned", "cut-off", "full-disk")}
    wait_for(lambda: metric(cluster, "corral_nodes", health="healthy") == 4, "healthy nodes")
    cluster.api.patch("Node", "cordoned", {"spec": {"unschedulable": True}})
    report_condition(cluster, "cut-off", "NetworkUnavailable", "True")
    report_condition(cluster, "full-disk", "DiskPressure", "True")

    wait_for(lambda: health_in(rest_nodes(cluster).values()) == EXPECTED, "REST to show it")
    assert health_in(json.loads(corral(cluster, "nodes", "-o", "json").stdout)) == EXPECTED
    table = {row.split()[0]: row.split() for row in corral(cluster, "nodes").stdout.splitlines()}
    assert table["dedicated"][-2:] == ["-", "team=ml:NoSchedule"]
    for name, (health, keys) in EXPECTED.items():
        assert table[name][1] == health
        assert metric(cluster, "corral_nodes", health=health) == 1
        assert metric(cluster, "corral_node_health", node=name, health=health) == 1
        for key in keys:
            assert table[name][-2] == f"{key}:NoSchedule"
            assert metric(cluster, "corral_node_health_taint", node=name, key=key) == 1
            wait_for(
                lambda name=name, health=health, key=key: any(
                    health in event["message"] and key in event["message"]
                    for event in events_about(cluster, stored[name])
                ),
                f"an Event about {name}",
            )


def test_an_unhealthy_node_takes_only_pods_that_tolerate_it_until_it_recovers(cluster, namespace):
    ns = namespace()
    cluster.add_node(node("a"))
    report_condition(cluster, "a", "DiskPressure", "True")
    wait_for(lambda: metric(cluster, "corral_nodes", health="degraded"), "the taint")

    cluster.api.create(pod("plain", namespace=ns, nodeSelector={HOST: "a"}))
    cluster.api.create(
        pod("hardy", namespace=ns, tolerations=[{"key": DISK, "operator": "Exists"}])
    )
    assert wait_until_bound(cluster, "hardy", ns) == "a"
    assert DISK in wait_until_it_says(cluster, "plain", ns, "Unschedulable")["message"]
    assert metric(cluster, "corral_pods_waiting", reason="Unschedulable") == 1

    report_condition(cluster, "a", "DiskPressure", "False")
    assert wait_until_bound(cluster, "plain", ns) == "a"
    assert rest_nodes(cluster)["a"]["health"] == "healthy"


def test_nodes_uses_the_caller_s_own_rights_and_needs_no_scheduler(cluster):
    cluster.scheduler.stop()
    cluster.add_node(node("a"))
    assert corral(cluster, "nodes").stdout.splitlines()[1].split()[:3] == ["a", "healthy", "0/4"]

    denied = corral(cluster, "nodes", "--kubeconfig", cluster.kubeconfig_for("default", "default"))
    assert denied.returncode == 1
    (line,) = denied.stderr.splitlines()
    assert "403" in line
    assert "cannot list" in line
