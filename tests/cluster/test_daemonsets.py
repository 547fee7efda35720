"""A backlog scales the cluster up, and leaves every new node room for its DaemonSets' pods."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.sandbox.autoscaler import network_daemonset
from core.sandbox.waiting import wait_for
from tests.builders import container, node, pod

# Eight backlog pods would fill a node to the last millicore. Six fit beside the two DaemonSets,
# and seven beside either one.
NODE_CPU, BACKLOG_CPU, LOGGING_CPU = "2", "250m", "250m"
NODES, BACKLOG_PER_NODE = 25, 6


def logging_daemonset(namespace, scheduler_name):
    """It does not tolerate a node that is not ready, so its pod is created late."""
    labels = {"app": "logging"}
    spec = {"schedulerName": scheduler_name, "containers": [container(cpu=LOGGING_CPU)]}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "logging", "namespace": namespace},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


def backlog(namespace):
    """Half of it tolerates everything, and so can take a node before that is ready."""
    return [
        pod(
            f"work-{number}",
            namespace=namespace,
            cpu=BACKLOG_CPU,
            tolerations=[{"operator": "Exists"}] if number % 2 else [],
        )
        for number in range(NODES * BACKLOG_PER_NODE)
    ]


def is_ready(stored):
    statuses = {each["type"]: each["status"] for each in stored["status"]["conditions"]}
    return statuses["Ready"] == "True"


@pytest.mark.parametrize("webhook", ["up", "down"])
@pytest.mark.parametrize("scheduler_name", ["corral", "default-scheduler"])
def test_backlog_scales_up_with_no_node_stuck(cluster, namespace, scheduler_name, webhook):
    api, work = cluster.api, namespace()
    # A DaemonSet's pod that names Corral needs the webhook, except in a trusted namespace.
    daemons = "kube-system" if (scheduler_name, webhook) == ("corral", "down") else namespace()
    api.create(network_daemonset(daemons, scheduler_name))
    api.create(logging_daemonset(daemons, scheduler_name))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(api.create, backlog(work)))
    if scheduler_name != "corral":
        cluster.start_kube_scheduler()
    if webhook == "down":
        cluster.webhook.kill()

    cluster.start_autoscaler(node("auto", cpu=NODE_CPU), max_nodes=2 * NODES)

    def running(where):
        return api.list("Pod", where, fieldSelector="status.phase=Running")

    wait_for(lambda: len(running(daemons)) >= 2 * NODES, "every DaemonSet pod to run")
    wait_for(lambda: len(running(work)) == NODES * BACKLOG_PER_NODE, "the backlog to run")
    nodes = api.list("Node")
    assert [is_ready(each) for each in nodes] == [True] * NODES
    landed = Counter(
        (each["spec"]["nodeName"], each["metadata"]["generateName"], each["spec"]["schedulerName"])
        for each in running(daemons)
    )
    assert landed == {
        (each["metadata"]["name"], owner, scheduler_name): 1
        for each in nodes
        for owner in ("network-", "logging-")
    }


def test_new_node_is_not_ready_until_its_network_pod_runs(cluster, namespace):
    api, work = cluster.api, namespace()
    cluster.start_autoscaler(node("auto"), max_nodes=3)
    api.create(pod("first", namespace=work, cpu=3))
    wait_for(lambda: api.list("Node"), "a node to be added")
    # The second node shows that the autoscaler has looked at the first again.
    api.create(pod("second", namespace=work, cpu=3))
    wait_for(lambda: len(api.list("Node")) > 1, "another node to be added")
    assert [is_ready(each) for each in api.list("Node")] == [False, False]

    api.create(network_daemonset())
    wait_for(lambda: not api.list("Pod", work, fieldSelector="spec.nodeName="), "both to bind")
    assert [is_ready(each) for each in api.list("Node")] == [True, True]
