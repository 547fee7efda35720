import pytest

from tests.builders import HOST, ZONE, metadata, node, pod, taint
from tests.placement.terms import preferring, spread, term

WEB = {"app": "web"}
REPLICA = {"ownerReferences": [{"kind": "ReplicaSet", "uid": "rs", "controller": True}]}


@pytest.fixture
def uneven(world):
    """`busy` runs a web pod, so the sorting policy alone picks `idle`."""
    world.add(node("busy", labels={ZONE: "x"}), node("idle", labels={ZONE: "y"}))
    world.add(pod("web", cpu="2", labels=WEB, nodeName="busy"))
    return world


def in_zone(zone):
    return {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}


def test_a_preferred_node_beats_an_emptier_one_while_it_has_room(uneven):
    wish = preferring("nodeAffinity", in_zone("x"), weight=1)
    uneven.add(pod("p", cpu="2", affinity=wish), pod("q", cpu="2", affinity=wish))
    assert (uneven.node_of("p"), uneven.node_of("q")) == ("busy", "idle")


def test_a_prefer_no_schedule_taint_outweighs_a_preferred_node(uneven):
    uneven.patch("idle", {"spec": {"taints": [taint("soon", "PreferNoSchedule")]}}, "Node")
    uneven.add(pod("p", affinity=preferring("nodeAffinity", in_zone("y"))))
    uneven.add(pod("tolerant", tolerations=[{"key": "soon", "operator": "Exists"}]))
    assert (uneven.node_of("p"), uneven.node_of("tolerant")) == ("busy", "idle")


def test_preferred_affinity_attracts_and_anti_affinity_repels(uneven):
    uneven.add(pod("db", labels={"app": "db"}, nodeName="idle"))
    uneven.add(pod("near", affinity=preferring("podAffinity", term(app="web"))))
    uneven.add(pod("far", affinity=preferring("podAntiAffinity", term(app="db"))))
    assert (uneven.node_of("near"), uneven.node_of("far")) == ("busy", "busy")


def test_a_placed_pods_wish_draws_a_pod_that_has_none(uneven):
    uneven.add(pod("host", nodeName="busy", affinity=preferring("podAffinity", term(app="cache"))))
    uneven.add(pod("cache", labels={"app": "cache"}))
    assert uneven.node_of("cache") == "busy"


def test_schedule_anyway_prefers_balance_but_never_refuses(uneven):
    soft = [spread(HOST, {"whenUnsatisfiable": "ScheduleAnyway"}, app="db")]
    for name in "abc":
        uneven.add(pod(name, cpu="1500m", labels={"app": "db"}, topologySpreadConstraints=soft))
    assert [uneven.node_of(name) for name in "abc"] == ["idle", "busy", "idle"]


def test_replicas_are_spread_unasked_but_job_pods_and_device_pods_are_not(uneven):
    uneven.add(pod("r1", meta=REPLICA), pod("r2", meta=REPLICA), pod("j1"), pod("j2"))
    assert [uneven.node_of(name) for name in ("r1", "r2", "j1", "j2")] == ["idle", "busy"] + [
        "idle"
    ] * 2
    for name in ("busy", "idle"):
        uneven.patch(name, {"status": {"allocatable": {"a.io/gpu": "4"}}}, "Node")
    uneven.add(*(pod(name, meta=REPLICA, extra={"a.io/gpu": 1}) for name in ("g1", "g2")))
    assert (uneven.node_of("g1"), uneven.node_of("g2")) == ("idle", "idle")


def test_pods_behind_one_service_are_spread(uneven):
    db = {"app": "db"}
    uneven.add({"kind": "Service", "metadata": metadata("db", "default"), "spec": {"selector": db}})
    uneven.add(pod("a", labels=db), pod("b", labels=db))
    assert (uneven.node_of("a"), uneven.node_of("b")) == ("idle", "busy")


def test_a_pods_own_preference_beats_spreading_that_it_did_not_ask_for(uneven):
    wish = preferring("nodeAffinity", in_zone("x"), weight=1)
    uneven.add(*(pod(f"r{i}", meta=REPLICA, affinity=wish) for i in range(5)))
    assert set(uneven.bound().values()) == {"busy"}
