"""Each rule that depends on other pods, and each preference, once, on a real API server."""

import pytest

from tests.builders import HOST, ZONE, node, taint
from tests.cluster.test_scheduling import Pods, add_node
from tests.cluster.versions import since

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
DB = {"app": "db"}


def term(key, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": DB}, **fields}


def spread(when, **fields):
    return [term(ZONE, maxSkew=1, whenUnsatisfiable=when, **fields)]


@pytest.fixture
def pods(cluster, namespace):
    return Pods(cluster.api, namespace())


@pytest.fixture
def zones(cluster):
    """A pod with no wishes goes to `large`, which stays the emptier."""
    add_node(cluster, node("large", cpu=64, memory="256Gi", labels={ZONE: "east"}))
    add_node(cluster, node("small", cpu=4, labels={ZONE: "west"}))


def run_on(pods, node_name, name, **fields):
    pods.add(name, cpu=1, nodeSelector={HOST: node_name}, **fields)
    assert pods.node_of(name) == node_name


def test_pod_waits_for_the_pod_that_it_must_be_near(zones, pods):
    pods.add("web", affinity={"podAffinity": {REQUIRED: [term(ZONE)]}})
    pods.why_waiting("web", naming="didn't match pod affinity rules")
    run_on(pods, "small", "db", labels=DB)
    assert pods.node_of("web") == "small"


def test_anti_affinity_gives_each_pod_a_host_of_its_own(zones, pods):
    for name in ("p1", "p2", "p3"):
        pods.add(name, labels=DB, affinity={"podAntiAffinity": {REQUIRED: [term(HOST)]}})
    first = pods.node_of("p1")
    assert pods.node_of("p2") != first
    pods.why_waiting("p3", naming="anti-affinity rules")
    pods.remove("p1")
    assert pods.node_of("p3") == first


def test_running_pods_anti_affinity_keeps_a_newcomer_away(cluster, pods):
    add_node(cluster, node("a"))
    run_on(pods, "a", "loner", affinity={"podAntiAffinity": {REQUIRED: [term(HOST)]}})
    pods.add("db", labels=DB)
    pods.why_waiting("db", naming="existing pods anti-affinity rules")
    cluster.api.patch("Pod", "db", {"metadata": {"labels": {"app": "web"}}}, pods.namespace)
    assert pods.node_of("db") == "a"


def test_namespace_selector_follows_a_namespaces_labels(cluster, zones, pods, namespace):
    others = Pods(cluster.api, namespace())
    run_on(others, "small", "db", labels=DB)
    near = term(ZONE, namespaceSelector={"matchLabels": {"tier": "data"}})
    pods.add("web", affinity={"podAffinity": {REQUIRED: [near]}})
    pods.why_waiting("web", naming="pod affinity")
    cluster.kubectl("label", "namespace", others.namespace, "tier=data")
    assert pods.node_of("web") == "small"


def test_spread_holds_a_pod_back_until_another_zone_has_room(cluster, zones, pods):
    for name in ("p1", "p2", "p3", "p4"):
        pods.add(name, cpu=3, labels=DB, topologySpreadConstraints=spread("DoNotSchedule"))
    assert sorted(map(pods.node_of, ("p1", "p2", "p3"))) == ["large", "large", "small"]
    pods.why_waiting("p4", naming="topology spread constraints")
    add_node(cluster, node("new", labels={ZONE: "west"}))
    assert pods.node_of("p4") == "new"


def test_preferences_outrank_free_room_and_never_hold_a_pod_back(zones, pods):
    west = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["west"]}]}
    likes_west = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": west}]}}
    likes_db = {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term(HOST)}]}}
    run_on(pods, "small", "db", labels=DB)
    wishes = {
        "plain": ({}, "large"),
        "by-node": ({"affinity": likes_west}, "small"),
        "by-pod": ({"affinity": likes_db}, "small"),
        "too-big": ({"affinity": likes_west | likes_db, "cpu": 8}, "large"),
    }
    for name, (fields, expected) in wishes.items():
        pods.add(name, **fields)
        assert pods.node_of(name) == expected, name


def test_schedule_anyway_spreads_while_it_can(zones, pods):
    run_on(pods, "small", "ballast")
    run_on(pods, "large", "db", labels=DB)
    for name, expected in (("p1", "small"), ("p2", "large"), ("p3", "large"), ("p4", "large")):
        pods.add(name, cpu=3, labels=DB, topologySpreadConstraints=spread("ScheduleAnyway"))
        assert pods.node_of(name) == expected, name


def test_prefer_no_schedule_node_is_the_last_resort(cluster, pods):
    add_node(cluster, node("a-spot", cpu=64, taints=[taint("spot", "PreferNoSchedule")]))
    add_node(cluster, node("b-steady", cpu=2))
    for name, expected in (("p1", "b-steady"), ("p2", "b-steady"), ("p3", "a-spot")):
        pods.add(name, cpu=1)
        assert pods.node_of(name) == expected, name


@since(33, "resizing in place")
def test_resize_takes_room_at_once_and_frees_it_when_the_kubelet_has(cluster, pods):
    def resize(cpu):
        path = "/spec/containers/0/resources/requests/cpu"
        change = [{"op": "replace", "path": path, "value": cpu}]
        cluster.api.patch("Pod", "elastic", change, pods.namespace, "resize")

    def report(cpu):
        (status,) = pods.get("elastic")["status"]["containerStatuses"]
        status |= {"resources": {"requests": {"cpu": cpu}}, "allocatedResources": {"cpu": cpu}}
        change = {"status": {"containerStatuses": [status]}}
        cluster.api.patch("Pod", "elastic", change, pods.namespace, "status")

    add_node(cluster, node("a", cpu=4))
    run_on(pods, "a", "elastic")
    report("1")
    resize("3")
    pods.add("early", cpu=2)
    pods.why_waiting("early", naming="cpu")
    pods.remove("early")

    report("3")
    resize("1")
    pods.add("late", cpu=2)
    pods.why_waiting("late", naming="cpu")
    report("1")
    assert pods.node_of("late") == "a"


def test_room_is_kept_for_a_pod_that_another_scheduler_nominated(cluster, pods, namespace):
    add_node(cluster, node("a", cpu=4))
    others = Pods(cluster.api, namespace(enabled=False))
    others.add("theirs", cpu=3, schedulerName="another")
    nomination = {"status": {"nominatedNodeName": "a"}}
    cluster.api.patch("Pod", "theirs", nomination, others.namespace, "status")
    pods.add("fits-beside", cpu=1)
    assert pods.node_of("fits-beside") == "a"
    pods.add("ours", cpu=2)
    pods.why_waiting("ours", reason="WaitingForTurn")
    others.remove("theirs")
    assert pods.node_of("ours") == "a"
