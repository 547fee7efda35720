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


def test_a_standby_answers_a_token_that_kubernetes_authorises(cluster, namespace):
    def ask(token, path=NODES):
        """Under a name that is not loopback's, so the request gets no trust for its address."""
        headers = {"Host": "corral-scheduler", "Authorization": f"Bearer {token}"}
        return urllib3.request("GET", standby.url + path, headers=headers)

    def token_of(account):
        return cluster.kubectl("-n", name, "create", "token", account).strip()

    name, leader = namespace(), cluster.scheduler
    cluster.add_node(node("a", cpu="4"))
    cluster.api.create(pod("waits", namespace=name, cpu="9"))
    wait_until_it_says(cluster, "waits", name, "Unschedulable")
    standby, cluster.scheduler = cluster.start_scheduler(), leader
    cluster.kubectl("-n", name, "create", "serviceaccount", "reader")
    grant = ("--clusterrole=corral-viewer", f"--serviceaccount={name}:reader")
    cluster.kubectl("create", "clusterrolebinding", name, *grant)

    # A verdict is remembered, so each try takes a new token.
    wait_for(lambda: ask(token_of("reader")).status == 200, "the binding to count")
    assert (ask(token_of("default")).status, ask("made-up").status) == (403, 401)
    answer = ask(token := token_of("reader"))
    assert (answer.headers["Corral-Role"], answer.json()[0]["nodeID"]) == ("standby", "a")
    (waiting,) = ask(token, "/dashboard/overview").json()["waiting"]
    assert waiting["reason"] == "Unschedulable"
