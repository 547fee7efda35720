"""Preemption and reservations on a real API server, with the real controllers."""

import json
from datetime import UTC, datetime

import pytest

from core.model import keys
from core.sandbox.waiting import wait_for
from tests.builders import HOST, container, metadata, node, pod
from tests.cluster.definitions import create
from tests.cluster.surfaces import events_about, wait_until_bound, wait_until_it_says
from tests.cluster.test_queues import put_in_force
from tests.gangs.groups import VOLCANO, pod_group
from tests.gangs.jobs import group
from tests.preemption.scenes import GPU, queue

# Longer than any test, so that a victim goes only when the test lets it.
LONG_GRACE = 600


def owner(guaranteed):
    return queue("b", guaranteed, preemption_delay="1ms")


class Team:
    """A namespace whose work goes to one queue."""

    def __init__(self, cluster, namespace, path):
        self.api, self.namespace, self.path = cluster.api, namespace, path

    def template(self, name, annotations=None, grace=0, cpu=1, extra=None, **spec):
        labels = {keys.QUEUE: self.path, keys.APP_ID: name, "name": name}
        spec |= {"containers": [container(cpu=cpu, extra=extra)]}
        return {
            "metadata": {"labels": labels, "annotations": annotations or {}},
            "spec": {"terminationGracePeriodSeconds": grace, **spec},
        }

    def pod(self, name, **fields):
        template = self.template(name, **fields)
        meta = metadata(name, self.namespace, **template["metadata"])
        self.api.create({"apiVersion": "v1", "kind": "Pod", **template, "metadata": meta})

    def job(self, name, size=1, *, whole=False, **fields):
        """One failure would fail it, unless that is a disruption."""
        gang = {
            keys.TASK_GROUP_NAME: "all",
            keys.TASK_GROUPS: json.dumps([group("all", size)]),
            keys.DISRUPTION: "all",
        }
        template = self.template(name, gang if whole else {}, restartPolicy="Never", **fields)
        rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        spec = {"parallelism": size, "completions": size, "template": template}
        spec |= {"backoffLimit": 0, "podFailurePolicy": {"rules": [rule]}}
        self._create("batch/v1", "Job", name, spec)

    def app(self, kind, name, replicas=None, **fields):
        spec = {"selector": {"matchLabels": {"name": name}}}
        spec |= {"replicas": replicas} if replicas else {}
        self._create("apps/v1", kind, name, spec | {"template": self.template(name, **fields)})

    def pods(self, name=""):
        return self.api.list("Pod", self.namespace, labelSelector=name and f"name={name}")

    def running(self, name=""):
        return [
            each
            for each in self.pods(name)
            if each["status"]["phase"] == "Running" and "deletionTimestamp" not in each["metadata"]
        ]

    def wait_until_running(self, name, count=1):
        wait_for(lambda: len(self.running(name)) == count, f"{count} of {name} to run")
        return self.running(name)

    def wait_for_victim(self):
        def leaving():
            return [each for each in self.pods() if "deletionTimestamp" in each["metadata"]]

        (victim,) = wait_for(leaving, "a victim")
        return victim

    def let_go(self, victim):
        self.api.delete("Pod", victim["metadata"]["name"], self.namespace, grace=0)

    def _create(self, version, kind, name, spec):
        meta = metadata(name, self.namespace)
        self.api.create({"apiVersion": version, "kind": kind, "metadata": meta, "spec": spec})


@pytest.fixture
def a(cluster, namespace):
    return Team(cluster, namespace(), "root.a")


@pytest.fixture
def b(cluster, namespace):
    return Team(cluster, namespace(), "root.b")


def uids(pods):
    return {each["metadata"]["uid"] for each in pods}


def waiting(team, name=""):
    return [each for each in team.pods(name) if "nodeName" not in each["spec"]]


def has_been_refused(stored):
    return any(each["status"] == "False" for each in stored["status"].get("conditions", ()))


def priority_classes(cluster, team, *names):
    """Each is higher than the one before."""
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    names = [f"{team.namespace}-{name}" for name in names]
    for value, name in enumerate(names, 1):
        cluster.api.create(kind | {"metadata": {"name": name}, "value": value})
    return names


def test_a_victim_is_marked_and_given_its_grace_and_a_restart_evicts_no_other(cluster, a, b):
    put_in_force(cluster, queue("a"), owner(5))
    cluster.add_node(node("n", cpu="9"))
    a.job("borrower", 2, cpu=4, grace=LONG_GRACE)
    b.pod("small")
    before = a.wait_until_running("borrower", 2)
    b.wait_until_running("small")

    b.pod("large", cpu=4)
    victim = a.wait_for_victim()
    (mark,) = (c for c in victim["status"]["conditions"] if c["type"] == "DisruptionTarget")
    assert (mark["status"], mark["reason"]) == ("True", "PreemptionByScheduler")
    assert victim["metadata"]["deletionGracePeriodSeconds"] == LONG_GRACE
    (asker,) = b.pods("large")
    assert asker["status"]["nominatedNodeName"] == "n"
    assert asker["metadata"]["annotations"][keys.PREEMPTIONS] == "1"
    (event,) = wait_for(
        lambda: [each for each in events_about(cluster, victim) if each["reason"] == "Preempted"],
        "the victim's Event",
    )
    assert event["message"] == "Preempted to give queue root.b its guaranteed resources."

    cluster.scheduler.kill()
    a.pod("rival", cpu=4)
    cluster.start_scheduler()
    wait_until_it_says(cluster, "rival", a.namespace, "Unschedulable")
    a.let_go(victim)
    wait_until_bound(cluster, "large", b.namespace)
    assert uids(a.running()) == uids(before) - uids([victim])
    # The Job did not count the loss against its limit, and its new pod waits.
    wait_for(lambda: any(map(has_been_refused, waiting(a, "borrower"))), "the new pod to wait")


def test_one_device_costs_one_pod_and_a_disruption_budget_picks_which(cluster, a, b):
    put_in_force(cluster, queue("a"), owner({GPU: 2}))
    cluster.add_node(node("n", cpu="64", extra={GPU: 4}))
    a.job("plain", extra={GPU: 1})
    (plain,) = a.wait_until_running("plain")
    spec = {"minAvailable": 3, "selector": {"matchLabels": {"name": "guarded"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec}
    cluster.api.create(budget | {"metadata": metadata("guarded", a.namespace)})
    a.job("guarded", 3, extra={GPU: 1})
    guarded = a.wait_until_running("guarded", 3)

    b.pod("owner", extra={GPU: 1})
    assert wait_until_bound(cluster, "owner", b.namespace) == "n"
    assert uids(a.running()) == uids(guarded) != uids([plain])


def test_two_whole_gangs_make_way_for_the_one_gang_within_its_guarantee(cluster, a, b):
    put_in_force(cluster, queue("a", 4, preemption_delay="1ms"), owner(4))
    cluster.add_node(node("n", cpu="8"))
    for name in "wxyz":
        a.job(name, 2, whole=True)
    before = a.wait_until_running("", 8)

    for size in (6, 5, 4):
        b.job(f"of{size}", size, whole=True)
    b.wait_until_running("of4", 4)
    b.job("of3", 3, whole=True)
    wait_for(lambda: sum(map(has_been_refused, waiting(b))) == 14, "the other gangs to wait")
    assert sorted(len(a.running(name)) for name in "wxyz") == [0, 0, 2, 2]
    assert uids(a.running()) < uids(before)


def test_a_restart_finishes_evicting_a_gang_that_is_half_gone(cluster, a):
    put_in_force(cluster, queue("a"))
    cluster.add_node(node("n"))
    a.job("half", 2, whole=True, grace=LONG_GRACE)
    first, second = a.wait_until_running("half", 2)

    cluster.scheduler.kill()
    mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    mark["message"] = "Preempted to make room for a DaemonSet's pod. Its whole gang goes."
    # Kubernetes clears a mark that is two minutes old.
    mark["lastTransitionTime"] = datetime.now(UTC).isoformat(timespec="seconds")
    for each in (first, second):
        added = [{"op": "add", "path": "/status/conditions/-", "value": mark}]
        cluster.api.patch("Pod", each["metadata"]["name"], added, a.namespace, "status")
    a.let_go(first)
    cluster.start_scheduler()
    wait_for(lambda: uids([second]).isdisjoint(uids(a.running())), "the other half to go")


def test_daemon_sets_get_onto_a_full_node_and_are_no_victims_themselves(cluster, a, b):
    put_in_force(cluster, queue("a"), owner(1))
    cluster.add_node(node("n", cpu="3"))
    a.job("filler", 2)
    a.app("Deployment", "web")
    a.wait_until_running("", 3)

    for name in ("network", "logging"):
        a.app("DaemonSet", name, schedulerName="corral")
    agents = a.wait_until_running("network") + a.wait_until_running("logging")
    assert len(a.running()) == 3

    b.pod("owner")
    wait_until_bound(cluster, "owner", b.namespace)
    assert uids(a.running()) == uids(agents)


def test_a_pod_whose_room_another_scheduler_takes_evicts_in_a_second_round(
    cluster, namespace, a, b
):
    put_in_force(cluster, queue("a"), owner(1))
    cluster.add_node(node("n", cpu="2"))
    for name in ("x", "y"):
        a.pod(name, grace=LONG_GRACE)
    a.wait_until_running("", 2)
    b.pod("owner")
    first = a.wait_for_victim()

    cluster.scheduler.kill()
    a.let_go(first)
    elsewhere = namespace(enabled=False)
    cluster.api.create(pod("thief", namespace=elsewhere, cpu=1, schedulerName="x", nodeName="n"))
    cluster.start_scheduler()
    second = a.wait_for_victim()
    assert b.pods()[0]["metadata"]["annotations"][keys.PREEMPTIONS] == "2"
    a.let_go(second)
    wait_until_bound(cluster, "owner", b.namespace)
    assert "deletionTimestamp" not in cluster.api.get("Pod", "thief", elsewhere)["metadata"]


def test_a_quota_cut_takes_the_excess(cluster, a):
    def cut_to(cores):
        limited = queue("a", most=cores, quota_preemption_delay="100ms")
        put_in_force(cluster, limited, partition="preemption: {quotapreemptionenabled: true}")

    cut_to(3)
    cluster.add_node(node("n"))
    a.job("work", 3, grace=LONG_GRACE)
    a.wait_until_running("work", 3)
    cut_to(2)
    victim = a.wait_for_victim()
    assert "Preempted because queue root.a is over its maximum." in str(victim["status"])
    assert len(a.running()) == 2


def test_freed_room_is_held_for_a_large_pod_until_a_higher_priority_wants_it(cluster, a):
    put_in_force(cluster, queue("a"), partition="preemption: {enabled: false}")
    cluster.add_node(node("n", cpu="2"))
    high, higher = priority_classes(cluster, a, "high", "higher")
    a.job("small", 4)
    first, second = a.wait_until_running("small", 2)
    a.pod("large", cpu=2, priorityClassName=high)
    wait_until_it_says(cluster, "large", a.namespace, "Unschedulable")

    def finish(stored):
        done = {"status": {"phase": "Succeeded"}}
        cluster.api.patch("Pod", stored["metadata"]["name"], done, a.namespace, "status")

    finish(first)
    wait_until_it_says(
        cluster, waiting(a, "small")[0]["metadata"]["name"], a.namespace, "WaitingForTurn"
    )
    a.pod("urgent", priorityClassName=higher)
    finish(*a.wait_until_running("urgent"))
    finish(second)
    wait_until_bound(cluster, "large", a.namespace)
    assert len(waiting(a, "small")) == 2


def test_a_higher_priority_evicts_one_pod_on_a_node_that_is_held_for_another(cluster, a, b):
    put_in_force(cluster, queue("a"), owner(2))
    high, higher = priority_classes(cluster, a, "high", "higher")
    for name in "mn":
        cluster.add_node(node(name))
        a.job(f"on-{name}", 3, nodeSelector={HOST: name})
    before = a.wait_until_running("", 6)
    for name in ("large-0", "large-1"):
        a.pod(name, cpu=4, priorityClassName=high)
        wait_until_it_says(cluster, name, a.namespace, "Unschedulable")
    a.pod("small")
    wait_until_it_says(cluster, "small", a.namespace, "WaitingForTurn")

    b.pod("urgent", cpu=2, priorityClassName=higher)
    wait_until_bound(cluster, "urgent", b.namespace)
    assert len(uids(before) - uids(a.running())) == 1


def test_a_pod_group_loses_its_member_above_the_minimum_and_then_goes_whole(cluster, a, b, define):
    put_in_force(cluster, queue("a"), owner({GPU: 8}))
    cluster.add_node(node("n", extra={GPU: 12}))
    define(VOLCANO)
    create(cluster, pod_group("x", 2, namespace=a.namespace))
    for name in ("x-0", "x-1", "x-2"):
        a.pod(name, annotations={keys.VOLCANO_GROUP: "x"}, extra={GPU: 4})
    a.wait_until_running("", 3)

    b.pod("first", extra={GPU: 4})
    wait_until_bound(cluster, "first", b.namespace)
    assert len(a.running()) == 2
    b.pod("second", extra={GPU: 4})
    wait_until_bound(cluster, "second", b.namespace)
    wait_for(lambda: not a.pods(), "the whole gang to go")


def test_a_node_at_its_pod_limit_loses_none_of_another_scheduler_s_pods(cluster, namespace, a, b):
    put_in_force(cluster, queue("a"), owner(1))
    (high,) = priority_classes(cluster, a, "high")
    cluster.add_node(node("n", pods=2))
    other = Team(cluster, namespace(enabled=False), "none")
    other.app("ReplicaSet", "theirs", 2, schedulerName="other", nodeName="n")
    before = other.wait_until_running("theirs", 2)

    b.pod("owner", priorityClassName=high)
    said = wait_until_it_says(cluster, "owner", b.namespace, "Unschedulable")
    assert "Too many pods" in said["message"]
    cluster.api.patch("ReplicaSet", "theirs", {"spec": {"replicas": 1}}, other.namespace)
    wait_until_bound(cluster, "owner", b.namespace)
    assert uids(other.running()) < uids(before)
    assert len(other.running()) == 1
    assert keys.PREEMPTIONS not in b.pods()[0]["metadata"]["annotations"]
