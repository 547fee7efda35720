"""Quotas, live changes, restarts and the signal to autoscalers, on a real API server."""

from core.model import keys
from core.sandbox.autoscaler import network_daemonset
from core.sandbox.waiting import wait_for
from tests.builders import node, pod
from tests.cluster.settings import put_settings, stored_settings
from tests.cluster.surfaces import condition_of, node_of, wait_until_bound, wait_until_it_says
from tests.queues.trees import tree


def put_in_force(cluster, *children, **rest):
    data = tree(*children, **rest)["data"]
    put_settings(cluster.api, data)
    wait_for(lambda: stored_settings(cluster.api) == data, "the queue file to be in force")


def capped(cores):
    return f"name: a, resources: {{max: {{vcore: {cores}}}}}"


def submit(cluster, name, namespace, cpu=1):
    labels = {keys.QUEUE: "root.a", keys.APP_ID: name.partition("-")[0]}
    cluster.api.create(pod(name, namespace=namespace, cpu=cpu, labels=labels))


def test_a_quota_holds_until_a_pod_ends_or_the_file_raises_it(cluster, namespace):
    work = namespace()
    put_in_force(cluster, capped(1))
    cluster.add_node(node("n"))
    for name in ("x", "y", "z"):
        submit(cluster, name, work)
    wait_until_bound(cluster, "x", work)
    said = wait_until_it_says(cluster, "z", work, "QuotaExceeded")
    assert "of at most 1 cpu" in said["message"]

    cluster.api.delete("Pod", "x", work, grace=0)
    wait_until_bound(cluster, "y", work)
    assert not node_of(cluster, "z", work)
    put_in_force(cluster, capped(2))
    wait_until_bound(cluster, "z", work)


def test_a_namespace_quota_applies_live(cluster, namespace):
    work = namespace(annotations={keys.NAMESPACE_QUOTA: '{"cpu": "1"}'})
    cluster.add_node(node("n"))
    submit(cluster, "job", work, cpu=2)
    said = wait_until_it_says(cluster, "job", work, "QuotaExceeded")
    assert said["message"].startswith(f"Queue root.{work} uses 0 of at most 1 cpu")
    raised = {"metadata": {"annotations": {keys.NAMESPACE_QUOTA: '{"cpu": "2"}'}}}
    cluster.api.patch("Namespace", work, raised)
    wait_until_bound(cluster, "job", work)


def test_a_restart_keeps_a_running_application_in_its_queue_and_under_its_quota(cluster, namespace):
    work = namespace()
    put_in_force(cluster, capped(1))
    cluster.add_node(node("n"))
    submit(cluster, "old-0", work)
    wait_until_bound(cluster, "old-0", work)

    cluster.scheduler.kill()
    elsewhere = "placementrules: [{name: fixed, value: b}]"
    put_settings(cluster.api, tree(capped(1), "name: b", partition=elsewhere)["data"])
    submit(cluster, "old-1", work)
    submit(cluster, "new", work)
    cluster.start_scheduler()

    said = wait_until_it_says(cluster, "old-1", work, "QuotaExceeded")
    assert said["message"].startswith("Queue root.a uses 1 of at most 1 cpu")
    wait_until_bound(cluster, "new", work)
    stored = cluster.api.get("Pod", "new", work)
    assert stored["metadata"]["annotations"][keys.BOUND_QUEUE] == "root.b"


def test_an_autoscaler_buys_nodes_only_for_the_pods_that_quota_covers(cluster, namespace):
    """The quota covers a driver and one executor, and each of them fills a node."""
    work, executors = namespace(), [f"spark-{number}" for number in range(5)]
    put_in_force(cluster, capped(6), "name: default")
    cluster.api.create(network_daemonset(namespace()))
    for name in ("spark", *executors):
        submit(cluster, name, work, cpu=3)

    def reasons():
        return [condition_of(cluster, name, work).get("reason") for name in executors]

    wait_for(lambda: all(reasons()), "every executor to say why it waits")
    assert reasons() == ["Unschedulable"] + ["QuotaExceeded"] * 4

    cluster.start_autoscaler(node("auto"), max_nodes=10)
    for name in ("spark", "spark-0"):
        wait_until_bound(cluster, name, work)
    assert reasons()[1:] == ["QuotaExceeded"] * 4
    assert len(cluster.api.list("Node")) == 2
