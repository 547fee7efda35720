"""PodGroups, Job gangs and topology on a real API server."""

import json

import pytest

from core.model import keys
from core.sandbox.api import RequestFailed
from core.sandbox.waiting import wait_for
from tests.builders import metadata, node, pod
from tests.cluster.audit import count_requests
from tests.cluster.definitions import create, definitions_to_install, undefine
from tests.cluster.surfaces import corral, get, wait_until_bound, wait_until_it_says
from tests.cluster.test_gangs import submit, wait_until
from tests.cluster.test_questions import ask
from tests.cluster.test_queues import capped, put_in_force
from tests.gangs.groups import PLUGINS, VOLCANO, group_member, group_members, pod_group
from tests.gangs.test_topology import RACK, racks


def wait_for_phase(cluster, path, phase):
    def status():
        return cluster.api.request("GET", path).get("status", {})

    wait_for(lambda: status().get("phase") == phase, f"the phase {phase}")
    return status()


def test_a_volcano_group_is_admitted_on_quota_alone_and_reserves_for_executors(
    cluster, namespace, define
):
    work, foreign = namespace(), namespace(enabled=False)
    put_in_force(cluster, capped(4))
    cluster.add_node(node("n"))
    define(VOLCANO)
    assert list(definitions_to_install(cluster)) == ["scheduling.x-k8s.io"]
    untouched = create(cluster, pod_group("x", 1, namespace=foreign))
    extra = {"priorityClassName": "kept", "queue": "a"}
    path = create(cluster, pod_group("x", 2, cpu=8, namespace=work, **extra))
    assert "allows 4 cpu" in wait_for_phase(cluster, path, "Pending")["conditions"][0]["message"]
    put_in_force(cluster, capped(16))
    assert wait_for_phase(cluster, path, "Inqueue") == {"phase": "Inqueue"}
    assert cluster.api.request("GET", path)["spec"].items() >= extra.items()

    submit(cluster, group_members("x", 2, namespace=work, cpu="4", schedulerName="volcano"))
    wait_until(cluster, work, "Unschedulable", "Unschedulable")
    assert "Gang x needs 2 pods" in corral(cluster, "why", "x-0", "-n", work).stdout
    cluster.add_node(node("m"))
    wait_for_phase(cluster, path, "Running")
    wait_until(cluster, work, "m", "n")
    assert (
        cluster.api.get("Pod", "x-0", work)["metadata"]["annotations"][keys.BOUND_QUEUE] == "root.a"
    )
    with pytest.raises(RequestFailed, match="cannot change"):
        cluster.api.patch("Pod", "x-0", {"metadata": {"labels": {keys.VOLCANO_QUEUE: "b"}}}, work)

    spark = namespace()
    cluster.add_node(node("o"))
    create(cluster, pod_group("s", 1, cpu=3, namespace=spark, queue="a"))
    submit(cluster, [group_member("s-driver", namespace=spark, app="s")])
    wait_until(cluster, spark, "o", "[o]", "[o]")
    cluster.scheduler.stop()
    cluster.start_scheduler()
    submit(cluster, [group_member("s-0", namespace=spark, app="s")])
    wait_until(cluster, spark, "o", "o", "[o]")
    assert "status" not in cluster.api.request("GET", untouched)


def test_a_definition_may_come_and_go_and_nothing_polls_without_one(
    cluster, namespace, define, audit_folder
):
    work = namespace()
    cluster.add_node(node("n"))
    fields = {"namespace": work, "schedulerName": "scheduler-plugins-scheduler"}
    before = count_requests(audit_folder, "podgroups")
    submit(cluster, group_members("x", 2, PLUGINS, **fields))
    said = wait_until_it_says(cluster, "x-1", work, "WaitingForGang")
    assert "PodGroup x, which does not exist" in said["message"]
    assert count_requests(audit_folder, "podgroups") == before

    for name in "xy":
        define(PLUGINS)
        path = create(cluster, pod_group(name, 2, PLUGINS, namespace=work))
        if name == "y":
            submit(cluster, group_members("y", 2, PLUGINS, **fields))
        wait_for_phase(cluster, path, "Running")
        undefine(cluster)
        assert get(cluster, "/readyz").status == 200
    wait_until(cluster, work, *"nnnn")


def test_one_annotation_makes_a_job_a_gang_and_another_keeps_it_in_a_rack(cluster, namespace):
    work = namespace()
    for each in racks(a=2, b=2):
        cluster.add_node(each)
    spec = pod("", cpu="1", restartPolicy="Never", schedulerName="default-scheduler")["spec"]
    spec["containers"][0]["command"] = ["sleep", "1"]
    words = {keys.GANG: "true", keys.TOPOLOGY_REQUIRED: RACK}
    cluster.api.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata("train", work, None, words),
            "spec": {"parallelism": 3, "completions": 5, "template": {"spec": spec}},
        }
    )
    wait_until(cluster, work, *["WaitingForTopology"] * 3)
    cluster.add_node(racks(b=3)[-1])
    wait_for(
        lambda: cluster.api.get("Job", "train", work)["status"].get("succeeded") == 5,
        "both waves to run",
    )
    pods = sorted(cluster.api.list("Pod", work), key=lambda p: p["metadata"]["creationTimestamp"])
    assert {each["spec"]["nodeName"] for each in pods[:3]} == {"b0", "b1", "b2"}


def test_a_volcano_group_s_last_stage_runs_on_the_successes_before_it(
    cluster, namespace, define, tmp_path
):
    work = namespace()
    cluster.add_node(node("n"))
    define(VOLCANO)
    create(cluster, pod_group("x", 2, namespace=work))
    submit(cluster, group_members("x", 2, namespace=work))
    running = {"fieldSelector": "status.phase=Running"}
    wait_for(lambda: len(cluster.api.list("Pod", work, **running)) == 2, "the first stage to run")
    for name in ("x-0", "x-1"):
        cluster.api.patch("Pod", name, {"status": {"phase": "Succeeded"}}, work, "status")
    cluster.scheduler.stop()
    cluster.start_scheduler()
    submit(cluster, [group_member("x-report", namespace=work)])
    assert wait_until_bound(cluster, "x-report", work) == "n"

    cluster.api.delete("Pod", "x-report", work)
    wait_for(lambda: len(cluster.api.list("Pod", work)) == 2, "the report to go")
    (change := tmp_path / "next.json").write_text(json.dumps(group_member("x-new", namespace=work)))
    assert [each["effect"] for each in ask(cluster, "plan", "-f", change)["changes"]] == ["start"]

    cluster.add_node(node("m"))
    busy = pod("busy", cpu="2", namespace=work)
    submit(cluster, [busy | {"metadata": metadata(name, work)} for name in ("a", "b")])
    assert {wait_until_bound(cluster, name, work) for name in "ab"} == {"m", "n"}
    submit(cluster, [group_member("x-big", namespace=work, cpu="3")])
    said = wait_until_it_says(cluster, "x-big", work, "Unschedulable")
    answer = ask(cluster, "why", "x-big", "-n", work)
    assert (answer["reason"], answer["message"]) == ("Unschedulable", said["message"])
    assert answer["remedy"][0].startswith("add 1 node like")
    corral(cluster, "snapshot", saved := tmp_path / "snapshot.json")
    assert ask(cluster, "why", "x-big", "--from", saved) == answer
    kinds = "nodes,pods,namespaces,podgroups.scheduling.volcano.sh"
    saved.write_text(cluster.kubectl("get", kinds, "-A", "-o", "json"))
    assert ask(cluster, "why", "x-big", "--from", saved)["reason"] == "Unschedulable"
