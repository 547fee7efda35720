"""REST, metrics and the dashboard's answers, from the real scheduler."""

import urllib3

from core.sandbox.waiting import wait_for
from tests.builders import node, pod
from tests.cluster.surfaces import NODES, get, metric, wait_until_it_says


def test_every_surface_shows_a_running_pod_and_explains_a_waiting_one(cluster, namespace):
    name = namespace()
    cluster.add_node(node("a", cpu="4"))
    for each in (pod("runs", namespace=name, cpu="1"), pod("waits", namespace=name, cpu="9")):
        cluster.api.create(each)
    wait_until_it_says(cluster, "waits", name, "Unschedulable")
    path = f"/ws/v1/partition/default/queue/root.{name}/applications"
    wait_for(lambda: get(cluster, path + "?status=running").json(), "the application to run")

    (application,) = get(cluster, path).json()
    assert [each["nodeId"] for each in application["allocations"]] == ["a"]
    (waiting,) = get(cluster, f"/dashboard/overview?search={name}/").json()["waiting"]
    assert "Insufficient cpu" in get(cluster, f"/dashboard/why/{waiting['uid']}").json()["message"]
    labels = {"queue": f"root.{name}", "state": "pending", "resource": "vcore"}
    assert metric(cluster, "yunikorn_queue_resource", **labels) == 9000
    assert b"<title>Corral</title>" in get(cluster, "/").data


def test_a_token_is_let_in_if_kubernetes_authorises_its_owner(cluster, namespace):
    def status(token):
        """Under a name that is not loopback's, so the request gets no trust for its address."""
        headers = {"Host": "corral-scheduler", "Authorization": f"Bearer {token}"}
        return urllib3.request("GET", cluster.scheduler.url + NODES, headers=headers).status

    def token_of(account):
        return cluster.kubectl("-n", name, "create", "token", account).strip()

    name = namespace()
    cluster.kubectl("-n", name, "create", "serviceaccount", "reader")
    grant = ("--clusterrole=corral-viewer", f"--serviceaccount={name}:reader")
    cluster.kubectl("create", "clusterrolebinding", name, *grant)
    # A verdict is remembered, so each try takes a new token.
    wait_for(lambda: status(token_of("reader")) == 200, "the binding to count")
    assert status(token_of("default")) == 403
    assert status("made-up") == 401
