from collections import Counter

import pytest

from core.queues.order import Order
from tests.builders import node
from tests.queues.trees import configure, member, members, turns


def order_on_a_new_node(world, cpu="100"):
    world.add(node("late", cpu=cpu, memory="100Ti", pods=10_000))
    return turns(world)


def bound_by_application(world):
    return Counter(name.partition("-")[0] for name in world.bound())


def guaranteed(name, cores):
    return f"name: {name}, resources: {{guaranteed: {{vcore: {cores}}}}}"


def test_queues_share_in_the_ratio_of_their_guarantees(world):
    configure(world, guaranteed("a", 1), guaranteed("b", 3))
    world.add(*members("x", 20, "a"), *members("y", 20, "b"))
    order_on_a_new_node(world, cpu="16")
    assert bound_by_application(world) == {"x": 4, "y": 12}


def test_without_a_guarantee_a_share_is_measured_against_the_nearest_maximum(world):
    capped = "name: a, resources: {max: {vcore: 10}}"
    configure(world, capped, "name: b, resources: {max: {vcore: 30}}")
    world.add(*members("x", 20, "a"), *members("y", 20, "b"))
    order_on_a_new_node(world, cpu="16")
    assert bound_by_application(world) == {"x": 4, "y": 12}


def test_a_share_is_that_of_the_resource_used_most(world):
    configure(world, "name: a", "name: b")
    world.add(*members("x", 20, "a", cpu="1", memory="4Gi"))
    world.add(*members("y", 20, "b", cpu="3", memory="1Gi"))
    world.add(node("n", cpu="9", memory="18Gi"))
    assert bound_by_application(world) == {"x": 3, "y": 2}


def test_shares_are_compared_level_by_level(world):
    configure(world, "name: p, queues: [{name: a}, {name: b}]", "name: c")
    world.add(*members("x", 9, "root.p.a"), *members("y", 9, "root.p.b"), *members("z", 9, "c"))
    order_on_a_new_node(world, cpu="8")
    assert bound_by_application(world) == {"x": 2, "y": 2, "z": 4}


def test_of_two_queues_with_equal_shares_the_one_with_more_pending_goes_first(world):
    configure(world, "name: a", "name: b")
    world.add(member("x", "a"), *members("y", 2, "b"))
    assert order_on_a_new_node(world) == ["y-0", "x", "y-1"]


def test_fifo_serves_the_older_application_even_for_its_younger_pods(world):
    configure(world, "name: a")
    world.add(member("old-0", "a"), member("new-0", "a"), member("old-1", "a"))
    assert order_on_a_new_node(world) == ["old-0", "old-1", "new-0"]


def test_fair_serves_the_application_that_uses_least(world):
    configure(world, "name: a, properties: {application.sort.policy: fair}")
    world.add(*members("big", 2, "a", cpu="3"), *members("small", 4, "a", cpu="2"))
    expected = ["big-0", "small-0", "small-1", "big-1", "small-2", "small-3"]
    assert order_on_a_new_node(world) == expected


def test_a_sort_policy_applies_live(world):
    configure(world, "name: a")
    world.add(*members("x", 2, "a"), *members("y", 2, "a"))
    world.settle()
    configure(world, "name: a, properties: {application.sort.policy: fair}")
    assert order_on_a_new_node(world) == ["x-0", "y-0", "x-1", "y-1"]


@pytest.mark.parametrize(
    ("sorting", "expected"), [("enabled", ["high", "old"]), ("disabled", ["old", "high"])]
)
def test_priority_beats_age_unless_the_leaf_turns_that_off(world, sorting, expected):
    configure(world, f"name: a, properties: {{application.sort.priority: {sorting}}}")
    world.add(member("old", "a"), member("high", "a", priority=5))
    assert order_on_a_new_node(world) == expected


@pytest.mark.parametrize(
    ("sorting", "expected"),
    [("enabled", ["high-0", "high-1", "low"]), ("disabled", ["high-0", "low", "high-1"])],
)
def test_priority_beats_share_unless_the_parent_turns_that_off(world, sorting, expected):
    root = f"submitacl: '*', properties: {{application.sort.priority: {sorting}}}"
    configure(world, "name: a", "name: b", root=root)
    world.add(member("low", "a"), *members("high", 2, "b", priority=5))
    assert order_on_a_new_node(world) == expected


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ("", ["a9", "b5", "a1"]),
        ("priority.offset: 5", ["a9", "a1", "b5"]),
        ("priority.offset: -5", ["b5", "a9", "a1"]),
        ("priority.policy: fence", ["b5", "a9", "a1"]),
        ("priority.policy: fence, priority.offset: 6", ["a9", "a1", "b5"]),
        ("priority.offset: 2147483647", ["a9", "a1", "b5"]),
    ],
)
def test_offsets_and_fences_change_the_priority_that_a_queue_shows(world, properties, expected):
    configure(world, "name: a", "name: b")
    world.add(*(member(name, name[0], priority=int(name[1])) for name in ("a1", "b5", "a9")))
    world.settle()
    configure(world, f"name: a, properties: {{{properties}}}", "name: b")
    assert order_on_a_new_node(world) == expected


def test_a_pod_that_cannot_be_placed_still_lends_its_priority(world):
    configure(world, "name: a")
    world.add(member("old", "a"), member("new-0", "a"), member("new-1", "a", cpu="999", priority=5))
    assert order_on_a_new_node(world) == ["new-0", "old"]


def test_an_application_keeps_its_age_across_a_restart_after_its_first_pod_has_gone(world):
    configure(world, "name: a")
    world.add(node("n", cpu="1"), member("old-0", "a"), *members("new", 2, "a"))
    world.add(member("old-1", "a"), member("old-2", "a"))
    world.settle()
    world.delete("old-0")
    assert world.node_of("old-1")
    world.restart()
    assert order_on_a_new_node(world)[2:] == ["old-2", "new-0", "new-1"]


@pytest.mark.parametrize(("policy", "nodes"), [("fair", 2), ("binpacking", 1)])
def test_the_node_sorting_policy_spreads_or_packs(world, policy, nodes):
    world.add(node("m"), node("n"))
    configure(world, "name: a", partition=f"nodesortpolicy: {{type: {policy}}}")
    world.add(*members("job", 2, "a"))
    assert len(set(world.bound().values())) == nodes


def test_resource_weights_decide_which_node_is_emptier_and_apply_live(world):
    world.add(node("busy"), node("fat"), member("x", cpu="2", nodeName="busy"))
    world.add(member("y", cpu=None, memory="8Gi", nodeName="fat"))
    for resource, emptier in (("vcore", "fat"), ("memory", "busy")):
        weights = f"nodesortpolicy: {{type: fair, resourceweights: {{{resource}: 9}}}}"
        configure(world, "name: a", partition=weights)
        world.add(member(resource, "a", cpu="1m"))
        assert world.node_of(resource) == emptier


@pytest.mark.parametrize(("quota", "cpu"), [("2", "100"), ("1000", "2")], ids=["quota", "node"])
def test_the_room_that_one_pod_frees_wakes_one_line_however_many_wait(
    world, monkeypatch, quota, cpu
):
    configure(world, f"name: a, resources: {{max: {{vcore: {quota}}}}}")
    world.add(node("n", cpu=cpu), *(member(f"p{number}", "a") for number in range(200)))
    world.advance(1)
    woken, wake = [], Order.wake
    monkeypatch.setattr(Order, "wake", lambda order, line: woken.append(line) or wake(order, line))
    world.delete("p0")
    assert turns(world) == ["p0", "p1", "p2"]
    assert len(woken) == 1
