from core.model.actions import SayWhy
from tests.builders import node, pod, settings, taint


def test_higher_priority_goes_first_then_the_older_pod(world):
    world.add(pod("old", cpu="1"), pod("young", cpu="1"), pod("urgent", cpu="1", priority=5))
    world.add(node("a", cpu="2"))
    assert set(world.bound()) == {"urgent", "old"}


def test_a_pod_that_does_not_fit_blocks_nobody(world):
    world.add(node("a"), pod("huge", cpu="9", priority=5), pod("small", cpu="1"))
    assert world.bound() == {"small": "a"}


def test_a_waiting_pod_binds_on_any_event_that_makes_room(world):
    world.add(node("a", cpu="1"), pod("p0", cpu="1"))
    world.add(*(pod(f"p{i}", cpu="1") for i in range(1, 6)))
    assert len(world.bound()) == 1
    world.patch("p0", {"status": {"phase": "Succeeded"}})
    assert world.node_of("p1") == "a"
    world.delete("p1")
    assert world.node_of("p2") == "a"
    world.patch("a", {"status": {"allocatable": {"cpu": "2"}}}, "Node")
    assert world.node_of("p3") == "a"
    world.add(node("b", cpu="1", taints=[taint("node.kubernetes.io/not-ready")]))
    assert world.node_of("p4") is None
    world.patch("b", {"spec": {"taints": []}}, "Node")
    assert world.node_of("p4") == "b"


def test_a_terminating_pod_keeps_its_room(world):
    world.add(node("a", cpu="1"), pod("old", cpu="1", nodeName="a"), pod("new", cpu="1"))
    world.patch("old", {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}})
    assert world.node_of("new") is None


def test_refused_pods_are_told_once_and_then_the_engine_rests(world):
    world.add(node("a"), *(pod(f"p{i}", cpu=f"{5000 + i % 7}m") for i in range(50)))
    world.settle()
    assert len(world.done(SayWhy)) == 50
    assert world.engine.wake_at is None
    refusals = (each.refusal for each in world.engine.view().pods.values())
    assert [each.reason for each in refusals if each] == ["Unschedulable"] * 50


def test_a_node_that_helps_nobody_rewrites_nobody(world):
    world.add(node("a"), pod("big", cpu="9"), pod("picky", nodeSelector={"pool": "x"}))
    world.settle()
    world.add(node("b"))
    assert world.settle() == []


def test_a_new_node_passing_through_not_ready_rewrites_nobody(world):
    world.add(node("a"), pod("picky", nodeSelector={"pool": "x"}))
    world.settle()
    world.add(node("b", taints=[taint("node.kubernetes.io/not-ready")]))
    world.settle()
    world.patch("b", {"spec": {"taints": []}}, "Node")
    world.settle()
    assert len(world.done(SayWhy)) == 1


def test_a_pod_is_told_again_when_the_cause_changes(world):
    world.add(node("a", unschedulable=True), pod("p", nodeSelector={"pool": "x"}))
    assert "were unschedulable" in world.says("p")[1]
    world.patch("a", {"spec": {"unschedulable": False}}, "Node")
    assert "affinity/selector" in world.says("p")[1]


def test_a_restart_rewrites_nobody(world):
    world.add(node("a"), pod("p", cpu="9"))
    world.settle()
    world.restart()
    assert world.settle() == []


def test_a_condition_that_was_lost_is_written_again(world):
    world.add(pod("p"))
    said = world.says("p")
    assert said == ("Unschedulable", "0/0 nodes are available: the cluster has no nodes.")
    world.patch("p", {"status": {"conditions": []}})
    assert world.says("p") == said


def test_a_gated_pod_is_left_alone_and_read_afresh_when_its_gates_go(world):
    world.add(node("a"), node("b", labels={"x": "1"}), pod("p", schedulingGates=[{"name": "g"}]))
    assert world.settle() == []
    world.patch("p", {"spec": {"schedulingGates": None, "nodeSelector": {"x": "1"}}})
    assert world.node_of("p") == "b"


def test_only_pods_that_name_one_of_our_names_are_placed(world):
    world.add(node("a"), *(pod(name, schedulerName=name) for name in ("corral", "yunikorn", "x")))
    assert set(world.bound()) == {"corral", "yunikorn"}
    world.add(settings({"service.schedulerNames": "corral,x"}))
    assert world.node_of("x") == "a"
