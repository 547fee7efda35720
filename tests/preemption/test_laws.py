"""Who may take whose room."""

import pytest

from core.model import keys
from tests.builders import metadata, node
from tests.preemption.scenes import GPU, annotated, fill, just_made, loose, queue, run
from tests.queues.trees import configure, member

OPT_OUT = {keys.ALLOW_PREEMPTION: "false"}


def contest(world, *queues, holder="root.a", asker="root.b", held=0, asks=0, **rest):
    """Whether a pod takes the only core from another."""
    configure(world, *queues, **rest)
    run(world, node("n", cpu="1"), loose("old", holder, priority=held))
    run(world, loose("new", asker, priority=asks))
    world.advance(120)
    assert list(world.bound()) == ["new" if world.victims() else "old"]
    return world.victims() == ["old"]


@pytest.mark.parametrize("by", ["pod", "class", "capitals"])
def test_a_pod_that_opts_out_goes_last_but_goes(world, by):
    configure(world, queue("a"), queue("b", 2))
    keen = {"kind": "PriorityClass", "metadata": metadata("keen", annotations=OPT_OUT)}
    shy = loose("shy", "root.a", priorityClassName="keen" * (by == "class"))
    if by != "class":
        annotated(shy, {keys.ALLOW_PREEMPTION: "False" if by == "capitals" else "false"})
    run(world, keen, node("n", cpu="2"), loose("plain", "root.a"), shy, loose("b-0", "root.b"))
    assert world.victims() == ["plain"]
    run(world, loose("b-1", "root.b"))
    assert world.victims() == ["plain", "shy"]


def test_no_queue_is_pushed_below_its_guarantee(world):
    configure(world, queue("a", 3), queue("b", 3))
    run(world, node("n"))
    fill(world, "a", 4, "root.a")
    fill(world, "b", 3, "root.b")
    assert world.victims() == ["a-3"]


def test_a_pod_larger_than_the_surplus_stays(world):
    configure(world, queue("a", 3), queue("b", 1))
    run(world, node("n"), loose("big", "root.a", cpu="4"), loose("b", "root.b"))
    assert world.victims() == []


def test_a_parent_keeps_its_guarantee_against_outsiders(world):
    assert not contest(
        world, queue("p", 1, children=[queue("a")]), queue("b", 1), holder="root.p.a"
    )


def test_a_parents_guarantee_does_not_shield_one_child_from_another(world):
    family = queue("p", 1, children=[queue("a"), queue("b", 1)])
    assert contest(world, family, holder="root.p.a", asker="root.p.b")


def test_a_parents_guarantee_serves_its_children_against_outsiders_only(world):
    configure(world, queue("a"), queue("p", 4, children=[queue("b"), queue("c")]))
    run(world, node("n", cpu="2"), loose("a", "root.a"), loose("c", "root.p.c"))
    fill(world, "b", 2, "root.p.b")
    assert world.victims() == ["a"]


def test_a_queue_never_preempts_itself(world):
    assert not contest(world, queue("b", 4), holder="root.b", asks=9)


def test_a_queue_without_a_guarantee_never_preempts(world):
    assert not contest(world, queue("a"), queue("b"), asks=9)


def test_a_pod_that_would_overshoot_its_guarantee_does_not_preempt(world):
    configure(world, queue("a"), queue("b", 1))
    run(world, node("n", cpu="2"), loose("a", "root.a", cpu="2"), loose("b", "root.b", cpu="2"))
    assert world.victims() == []


def test_a_guarantee_of_something_else_is_no_licence(world):
    assert not contest(world, queue("a"), queue("b", {GPU: 1}))


def test_a_queue_at_its_guarantee_loses_nothing(world):
    assert not contest(world, queue("a", 1), queue("b", 1))


@pytest.mark.parametrize(("wants", "victims"), [({"cpu": "2"}, []), ({"memory": "9Gi"}, ["a"])])
def test_a_queue_gives_up_only_what_it_has_borrowed(world, wants, victims):
    share = {"vcore": 4, "memory": "1Gi"}
    configure(world, queue("a", share), queue("b", share | {"memory": "9Gi"}))
    run(world, node("n"), loose("a", "root.a", cpu="3", memory="8Gi"))
    run(world, loose("rest", "root.a", cpu="0", memory="1Gi", priority=9))
    run(world, loose("b", "root.b", **wants))
    assert world.victims() == victims


@pytest.mark.parametrize(("held", "evicts"), [(4, True), (5, True), (6, False)])
def test_a_victims_priority_is_at_most_the_askers(world, held, evicts):
    assert contest(world, queue("a"), queue("b", 1), held=held, asks=5) == evicts


@pytest.mark.parametrize(
    ("theirs", "ours", "evicts"),
    [
        ({}, {"priority_offset": 4}, False),
        ({}, {"priority_offset": 5}, True),
        ({"priority_offset": -5}, {}, True),
        ({"priority_policy": "fence"}, {}, True),
        ({"priority_policy": "fence", "priority_offset": 6}, {}, False),
        ({}, {"priority_policy": "fence", "priority_offset": 9}, False),
        ({}, {"priority_policy": "fence", "priority_offset": 10}, True),
    ],
)
def test_offsets_and_priority_fences_translate_priorities(world, theirs, ours, evicts):
    assert contest(world, queue("a", **theirs), queue("b", 1, **ours), held=10, asks=5) == evicts


@pytest.mark.parametrize(
    ("holder", "asker", "evicts"),
    [("a", "p.d", False), ("p.c", "p.d", True), ("p.c", "b", True)],
    ids=["out", "within", "in"],
)
def test_preemption_does_not_reach_out_of_a_fence(world, holder, asker, evicts):
    fenced = queue("p", children=[queue("c"), queue("d", 1)], preemption_policy="fence")
    queues = (queue("a"), queue("b", 1), fenced)
    assert contest(world, *queues, holder=f"root.{holder}", asker=f"root.{asker}") == evicts


def test_a_fenced_leaf_preempts_nobody(world):
    assert not contest(world, queue("a"), queue("b", 1, preemption_policy="fence"))


def test_a_disabled_subtree_gives_up_nothing(world):
    safe = queue("p", children=[queue("a")], preemption_policy="disabled")
    assert not contest(world, safe, queue("b", 1), holder="root.p.a")


def test_the_partition_switch_applies_live(world):
    queues = (queue("a"), queue("b", 1))
    assert not contest(world, *queues, partition="preemption: {enabled: false}")
    configure(world, *queues)
    assert world.victims() == ["old"]


def test_a_pod_that_never_preempts_holds_up_none_that_do(world):
    configure(world, queue("a"), queue("b", 2))
    run(world, node("n", cpu="1"), loose("a", "root.a"))
    run(world, member("b-0", "root.b", preemptionPolicy="Never"))
    assert world.victims() == []
    run(world, member("b-1", "root.b"))
    assert world.victims() == ["a"]
    assert world.node_of("b-1") == "n"


@pytest.mark.parametrize(("properties", "seconds"), [({}, 30), ({"preemption_delay": "2m"}, 120)])
def test_a_pod_waits_out_its_queues_delay_which_a_restart_does_not_reset(
    world, properties, seconds
):
    configure(world, queue("a"), queue("b", 1, **properties))
    run(world, node("n", cpu="1"), loose("a", "root.a"))
    run(world, loose("b", "root.b", meta=just_made(world)))
    world.advance(seconds - 1)
    world.restart()
    assert world.victims() == []
    world.advance(1)
    assert world.victims() == ["a"]


def test_under_a_full_parent_only_siblings_go_wherever_they_run(world):
    configure(world, queue("x"), queue("p", most=2, children=[queue("a"), queue("b", 1)]))
    run(world, node("n", cpu="3"))
    fill(world, "a", 2, "root.p.a")
    run(world, loose("x", "root.x"), node("empty"), loose("b", "root.p.b"))
    assert world.victims() == ["a-1"]
    assert world.node_of("b")


@pytest.mark.parametrize(
    "bound",
    [
        "limits: [{users: [ann], maxresources: {vcore: 1}}]",
        "limits: [{users: [ann], maxapplications: 1}]",
        "maxapplications: 1",
    ],
)
def test_only_as_many_pods_evict_as_a_limit_will_let_run(world, bound):
    configure(world, queue("a"), queue("b", 2, more=bound))
    world.pods_go_at_once = False
    run(world, node("n", cpu="2"))
    fill(world, "a", 2, "root.a")
    run(world, member("x-0", "root.b"), member("y-0", "root.b"))
    assert world.victims() == ["a-1"]
    world.finish_terminating()
    assert sorted(world.bound()) == ["a-0", "x-0"]
    assert world.reason("y-0") == "QuotaExceeded"


def test_pods_of_one_application_share_its_slot(world):
    configure(world, queue("a"), queue("b", 2, more="maxapplications: 1"))
    world.pods_go_at_once = False
    run(world, node("n", cpu="2"))
    fill(world, "a", 2, "root.a")
    run(world, member("x-0", "root.b"), member("x-1", "root.b"))
    assert len(world.victims()) == 2
    world.finish_terminating()
    assert sorted(world.bound()) == ["x-0", "x-1"]
