from core.model.actions import Bind, Notify
from core.model.events import BindDelayed, BindRejected
from tests.builders import node, pod, taint


def test_a_binding_carries_the_books_and_earns_one_event(world):
    world.add(node("a"), pod("p", namespace="ml", labels={"applicationId": "train"}))
    world.settle()
    world.patch("p", {"status": {"phase": "Running"}})
    world.settle()
    assert world.get("p")["metadata"]["annotations"] == {
        "corral/queue": "root.ml",
        "corral/application": "train",
        "corral/user": '{"user":"nobody"}',
        "corral/submitted": world.get("p")["metadata"]["creationTimestamp"],
    }
    assert [event.note for event in world.done(Notify)] == ["Successfully assigned ml/p to a"]


def test_room_is_taken_before_the_watch_confirms(world):
    world.binds_land = False
    world.add(node("a", cpu="1"), pod("first", cpu="1"), pod("second", cpu="1"))
    world.settle()
    world.patch("first", {"metadata": {"labels": {"touched": "yes"}}})
    assert world.reason("second") == "Unschedulable"
    assert len(world.done(Bind)) == 1


def test_an_unknown_outcome_keeps_the_room_and_says_so(world):
    world.binds_land = False
    world.add(node("a", cpu="1"), pod("first", cpu="1"), pod("second", cpu="1"))
    world.settle()
    world.engine.apply(BindDelayed(world.uid("first"), "timed out"))
    world.advance(3600)
    assert world.reason("first") == "SchedulerError"
    assert len(world.done(Bind)) == 1


def test_a_rejected_binding_frees_the_room_and_is_retried_after_a_pause(world):
    world.binds_land = False
    world.add(node("a"), pod("p", cpu="1"))
    world.settle()
    world.binds_land = True
    world.engine.apply(BindRejected(world.uid("p"), "denied by policy"))
    assert "denied by policy" in world.says("p")[1]
    assert world.queue("root").used == {}
    world.advance(1)
    assert world.node_of("p") == "a"


def test_the_watch_is_believed_over_our_own_plan(world):
    world.binds_land = False
    world.add(node("a"), node("b"), pod("p", cpu="1"))
    world.settle()
    world.patch("p", {"spec": {"nodeName": "b"}})
    world.engine.apply(BindRejected(world.uid("p"), "already bound"))
    assert [report.allocated.get("cpu") for report in world.engine.nodes()] == [None, 1000]


def test_another_schedulers_pod_counts_even_if_seen_before_its_node(world):
    world.add(pod("theirs", cpu="3", schedulerName="other", nodeName="a"))
    world.add(node("a"), pod("ours", cpu="3"))
    assert world.reason("ours") == "Unschedulable"
    assert world.engine.nodes()[0].occupied == {"cpu": 3000, "pods": 1}
    assert world.queue("root").used == {}


def test_a_plan_does_not_outlive_its_failed_binding_when_the_node_is_recreated(world):
    world.binds_land = False
    world.add(node("a"), pod("p", cpu="3"))
    world.settle()
    world.delete("a", "Node")
    world.engine.apply(BindRejected(world.uid("p"), "refused"))
    world.binds_land = True
    world.add(node("a"))
    world.advance(1)
    assert world.bound() == {"p": "a"}
    assert world.engine.nodes()[0].allocated == {"cpu": 3000, "pods": 1}


def test_a_change_of_health_is_announced_with_its_taints(world):
    pressure, cordon = (f"node.kubernetes.io/{k}" for k in ("disk-pressure", "unschedulable"))
    world.add(node("a", taints=[taint("dedicated")]))
    for spec in ({"taints": [taint(pressure)]}, {"unschedulable": True}):
        world.patch("a", {"spec": spec}, "Node")
    world.patch("a", {"spec": {"taints": [taint(pressure), taint(cordon)]}}, "Node")
    world.patch("a", {"spec": {"taints": None, "unschedulable": None}}, "Node")
    world.settle()
    assert [event.note for event in world.done(Notify)] == [
        f"Node a went from healthy to degraded because of {pressure}:NoSchedule",
        f"Node a went from degraded to cordoned because of {cordon}:NoSchedule",
        "Node a went from cordoned to healthy",
    ]
