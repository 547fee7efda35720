"""The validator's rules about topology and volumes."""

import random

import pytest

from tests.bench import ruled, storage
from tests.bench.placement import REQUIRED
from tests.bench.validator import faults
from tests.builders import HOST, ZONE, namespace, node, pod

DB = {"app": "db"}
NODES = [
    node("a", labels={ZONE: "east"}),
    node("b", labels={ZONE: "east"}),
    node("c", labels={ZONE: "west"}),
    node("z"),
]


def term(key, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": DB}, **fields}


def db_beside_loner(host, key, home="default", **fields):
    shuns = {"podAntiAffinity": {REQUIRED: [term(key, **fields)]}}
    return [
        pod("loner", nodeName="a", affinity=shuns),
        pod("db", namespace=home, nodeName=host, labels=DB),
    ]


def spread_over(hosts, key=ZONE, spec=None, **fields):
    """A pod for each letter; a dash is one that has no node yet."""
    rule = term(key, **{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **fields})
    common = {"labels": DB, "topologySpreadConstraints": [rule], **(spec or {})}
    return [
        pod(f"p{number}", **common, **({} if host == "-" else {"nodeName": host}))
        for number, host in enumerate(hosts)
    ]


IN_EAST = {"nodeSelector": {ZONE: "east"}}
DATA = [namespace("data", labels=DB)]


@pytest.mark.parametrize(
    ("pods", "complaint"),
    [
        (db_beside_loner("a", HOST), "anti-affinity"),
        (db_beside_loner("b", ZONE), "anti-affinity"),
        (db_beside_loner("a", HOST, "data", namespaces=["data"]), "anti-affinity"),
        (db_beside_loner("a", HOST, "data", namespaceSelector={"matchLabels": DB}), "anti-"),
        (spread_over("ab"), "uneven"),
        (spread_over("aba-"), "uneven"),
        (spread_over("aabc", HOST), "uneven"),
        (spread_over("abcc", minDomains=3), "uneven"),
        (spread_over("ab", spec=IN_EAST, nodeAffinityPolicy="Ignore"), "uneven"),
        (spread_over("z"), "lacks"),
    ],
)
def test_a_bad_topology_is_named(pods, complaint):
    (fault,) = faults(NODES, pods, DATA)
    assert complaint in fault


@pytest.mark.parametrize(
    "pods",
    [
        db_beside_loner("b", HOST),
        db_beside_loner("c", ZONE),
        db_beside_loner("a", HOST, "data"),
        spread_over("abc"),
        spread_over("ab-"),
        spread_over("ab", maxSkew=2),
        spread_over("ab", spec=IN_EAST),
        spread_over("aaz", whenUnsatisfiable="ScheduleAnyway"),
    ],
)
def test_a_good_topology_passes(pods):
    assert faults(NODES, pods, DATA) == []


@pytest.fixture
def scene():
    """Pods with bound claims, all on the first node, which can reach every volume."""
    made = storage.bound_claims(random.Random(1), lambda count: 3)
    for each in made.pods:
        each["spec"]["nodeName"] = made.nodes[0]["metadata"]["name"]
    for volume in of_kind(made, "PersistentVolume"):
        (reach,) = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
        reach["matchExpressions"][0]["values"] = [made.nodes[0]["metadata"]["labels"][ZONE]]
    assert faults(made.nodes, made.pods, made.storage) == []
    return made


def of_kind(scene, kind):
    return [each for each in scene.storage if each["kind"] == kind]


def the_fault(scene):
    (fault,) = faults(scene.nodes, scene.pods, scene.storage)
    return fault


def test_a_volume_in_another_zone_is_named(scene):
    scene.pods[0]["spec"]["nodeName"] = scene.nodes[1]["metadata"]["name"]
    assert "cannot reach" in the_fault(scene)


def test_an_unbound_claim_is_named(scene):
    del of_kind(scene, "PersistentVolumeClaim")[0]["spec"]["volumeName"]
    assert "before its claim" in the_fault(scene)


def test_a_node_over_its_attach_limit_is_named(scene):
    of_kind(scene, "CSINode")[0]["spec"]["drivers"][0]["allocatable"]["count"] = 2
    assert "attach limit of 2" in the_fault(scene)


def test_a_shared_single_pod_claim_is_named(scene):
    of_kind(scene, "PersistentVolumeClaim")[0]["spec"]["accessModes"] = ["ReadWriteOncePod"]
    scene.pods[1]["spec"]["volumes"] = scene.pods[0]["spec"]["volumes"]
    assert "ReadWriteOncePod" in the_fault(scene)


def test_the_crowd_keeps_its_own_rules():
    crowd = ruled.crowded(random.Random(1), lambda count: count // 50)
    assert sum("nodeName" in each["spec"] for each in crowd.pods) == 400
    assert faults(crowd.nodes, crowd.pods) == []
