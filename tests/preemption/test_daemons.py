"""A DaemonSet's pod has one node, and gets onto it."""

import pytest

from tests.builders import node, taint
from tests.preemption.scenes import daemon, daemon_set, fill, just_made, loose, queue, run
from tests.queues.trees import configure


@pytest.fixture(autouse=True)
def _a_full_node(world):
    queues = (queue("a", 4, preemption_policy="disabled"), queue("system", most=2))
    configure(world, *queues, partition="preemption: {enabled: false}")
    run(world, node("n"))
    fill(world, "a", 4, "root.a", priority=1)


def agent(world, name="agent", priority=1, **fields):
    return daemon(name, "n", "root.system", meta=just_made(world), priority=priority, **fields)


def test_it_preempts_at_once_whatever_the_queues_say_even_on_a_node_that_is_not_ready(world):
    world.patch("n", {"spec": {"taints": [taint("node.kubernetes.io/not-ready")]}}, "Node")
    run(world, daemon_set("agent"), agent(world, tolerations=[{"operator": "Exists"}]))
    assert world.victims() == ["a-3"]
    assert world.node_of("agent") == "n"


@pytest.mark.parametrize("order", [("a-3", "a-2"), ("a-2", "a-3")])
def test_two_of_them_both_get_room(world, order):
    world.pods_go_at_once = False
    run(world, daemon_set("x"), daemon_set("y"), agent(world, "x"), agent(world, "y"))
    run(world, loose("again", "root.a", priority=9))
    for name in order:
        world.delete(name)
        world.advance(20)
    assert world.victims() == ["a-3", "a-2"]
    assert sorted(world.bound()) == ["a-0", "a-1", "x", "y"]


@pytest.mark.parametrize("fields", [{"priority": 0}, {"preemptionPolicy": "Never"}, {"cpu": "3"}])
def test_priority_its_own_policy_and_its_quota_still_apply(world, fields):
    run(world, daemon_set("agent"), agent(world, **fields))
    world.advance(60)
    assert world.victims() == []


def test_its_daemon_set_must_exist_though_it_may_be_seen_later(world):
    run(world, agent(world))
    world.advance(1)
    assert world.victims() == []
    world.add(daemon_set("agent"))
    world.advance(3)
    assert world.victims() == ["a-3"]
