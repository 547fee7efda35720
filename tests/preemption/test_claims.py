"""From the choice of victims to the asker's Binding, with whatever goes wrong in between."""

import itertools

import pytest

from core.model import keys
from core.model.actions import Delete, Mark, Notify, SayWhy
from core.model.events import DeleteRejected
from tests.builders import HOST, claim, mounts, node, storage_class, volume
from tests.preemption.scenes import (
    budget,
    crash_after,
    fill,
    job,
    labelled,
    loose,
    nominee,
    queue,
    replacement,
    run,
)
from tests.queues.trees import configure
from tests.world import World


@pytest.fixture(autouse=True)
def _a_borrows_from_b(world):
    configure(world, queue("a"), queue("b", 4))
    world.pods_go_at_once = False


def hold_back(world, kind):
    """Decide, and return the orders of that kind instead of carrying them out."""
    held = []
    while (due := world.engine.wake_at) is not None and due <= world.now:
        for action in world.engine.decide(world.now, 64):
            held.append(action) if isinstance(action, kind) else world.carry_out(action)
    return held


def test_a_victim_is_told_why_and_the_asker_is_nominated(world):
    run(world, node("n", cpu="1"), loose("a", "root.a"), loose("b", "root.b"))
    why = "Preempted to give queue root.b its guaranteed resources."
    assert [order.disruption for order in world.done(Delete)] == [why]
    assert [each.note for each in world.done(Notify) if each.reason == "Preempted"] == [why]
    assert nominee(world, "b") == "n"
    assert world.says("b")[1].endswith("It waits for pods that are leaving.")


def test_room_that_is_already_coming_free_is_not_paid_for(world):
    run(world, node("n0", cpu="2"), loose("big", "root.a", cpu="2"), node("n1", cpu="1"))
    run(world, loose("small", "root.a"), loose("b-0", "root.b", cpu="1500m"))
    run(world, loose("b-1", "root.b", cpu="500m"))
    assert world.victims() == ["big"]
    assert nominee(world, "b-1") == "n0"


@pytest.mark.parametrize("change", ["asker deleted", "room found", "node deleted", "no answer"])
def test_nobody_is_evicted_before_the_nomination_is_stored(world, change):
    run(world, node("n", cpu="1"), loose("a", "root.a"))
    world.add(loose("b", "root.b"))
    assert [say.nominee for say in hold_back(world, SayWhy)] == ["n"]
    if change == "asker deleted":
        world.delete("b")
    elif change == "room found":
        world.add(node("spare"))
    elif change == "node deleted":
        world.delete("n", "Node")
    for _ in range(5):
        hold_back(world, SayWhy)
        world.now += 61
    assert not world.done(Delete)
    assert world.victims() == ["a"] * (change == "no answer")


def test_a_victim_that_may_not_be_deleted_is_passed_over(world):
    run(world, node("n", cpu="2"))
    fill(world, "a", 2, "root.a")
    world.add(loose("b", "root.b"))
    (order,) = hold_back(world, Delete)
    world.engine.apply(DeleteRejected(order.pod.metadata.uid, "denied by policy"))
    world.advance(5)
    assert world.victims() == ["a-0"]
    assert any(each.reason == "PreemptionFailed" for each in world.done(Notify))


def test_a_gang_with_a_member_that_may_not_be_marked_loses_none(world):
    run(world, node("n", cpu="3"), *job("a", 3, "root.a", whole=True))
    world.add(loose("b", "root.b"))
    first, *refused = hold_back(world, Mark)
    world.carry_out(first)
    for order in refused:
        world.engine.apply(DeleteRejected(order.pod.metadata.uid, "denied by policy"))
    for _ in range(3):
        world.advance(60)
    assert not world.done(Delete)
    assert nominee(world, "b") is None


def test_a_stuck_victim_is_waited_for_until_a_minute_past_its_grace(world):
    run(world, node("n0", cpu="1"), node("n1", cpu="1"))
    fill(world, "a", 2, "root.a")
    run(world, loose("b", "root.b"))
    world.advance(89)
    assert len(world.victims()) == 1
    world.advance(15)
    assert len(world.victims()) == 2


def test_quota_that_a_stuck_victim_holds_is_not_waited_for_either(world):
    configure(world, queue("p", most=2, children=[queue("a"), queue("b", 1)]))
    run(world, node("n"))
    fill(world, "a", 2, "root.p.a")
    run(world, loose("b", "root.p.b"))
    world.advance(89)
    assert world.victims() == ["a-1"]
    world.advance(15)
    assert world.victims() == ["a-1", "a-0"]
    world.delete("a-0")
    assert world.node_of("b") == "n"


def test_freed_quota_is_held_too(world):
    configure(world, queue("p", most=1, children=[queue("a"), queue("b", 1)]))
    run(world, node("n"), loose("a", "root.p.a"), loose("b", "root.p.b"))
    run(world, loose("again", "root.p.a", priority=9))
    world.finish_terminating()
    assert world.bound() == {"b": "n"}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_pod_whose_room_another_scheduler_keeps_taking_stops_evicting(world, restarts):
    run(world, node("n", cpu="64", pods=6))
    fill(world, "a", 6, "root.a")
    run(world, loose("b", "root.b"))
    for number in range(6):
        if any("deletionTimestamp" in pod["metadata"] for pod in world.pods()):
            world.finish_terminating()
            world.add(loose(f"other-{number}", "", schedulerName="other", nodeName="n"))
        if restarts:
            world.restart()
        world.advance(20)
    assert world.victims() == ["a-5", "a-4", "a-3"]
    assert world.get("b")["metadata"]["annotations"][keys.PREEMPTIONS] == "3"
    assert world.says("b") == ("Unschedulable", "0/1 nodes are available: 1 Too many pods.")
    assert nominee(world, "b") is None


def test_rounds_are_five_seconds_apart(world):
    run(world, node("n", cpu="2"))
    fill(world, "a", 2, "root.a")
    run(world, loose("b", "root.b"))
    world.finish_terminating()
    run(world, loose("other", "", schedulerName="other", nodeName="n"))
    world.advance(4)
    assert len(world.victims()) == 1
    world.advance(1)
    assert len(world.victims()) == 2


BORROWERS = {
    "pods": lambda: [loose(f"a-{number}", "root.a") for number in range(4)],
    "whole gangs": lambda: [*job("a", 2, "root.a", whole=True), *job("c", 2, "root.a", whole=True)],
    "one whole gang": lambda: job("a", 4, "root.a", whole=True),
}
ASKERS = {"pod": lambda: [loose("b-0", "root.b", cpu="2")], "gang": lambda: job("b", 2, "root.b")}


@pytest.mark.parametrize("at_once", [False, True], ids=["slow victims", "quick victims"])
@pytest.mark.parametrize("asker", ASKERS)
@pytest.mark.parametrize("borrowers", BORROWERS)
def test_a_crash_after_any_write_costs_no_further_victim(borrowers, asker, at_once):
    for writes in itertools.count():
        world, pods = World(), BORROWERS[borrowers]()
        # The waiting `vip` puts queue a, and so the replacements, ahead of queue b.
        configure(world, queue("a"), queue("b", 4))
        world.pods_go_at_once = at_once
        run(world, node("n"), *pods)
        run(world, loose("vip", "root.a", cpu="9", priority=9))
        world.add(*ASKERS[asker]())
        crashed = crash_after(world, writes)
        replaced = set()
        for _ in range(4):
            lost = {order.pod.metadata.name for order in world.done(Delete)} - replaced
            replaced |= lost
            world.add(
                *(replacement(p, f"{n}r") for p in pods if (n := p["metadata"]["name"]) in lost)
            )
            world.advance(6)
            world.finish_terminating()
        assert len(world.victims()) == (4 if borrowers == "one whole gang" else 2), writes
        assert world.node_of("b-0"), writes
        assert world.engine.audit() == []
        if not crashed:
            break
    assert writes > 2


def test_a_gang_that_was_only_partly_marked_stays_if_nobody_needs_its_room(world):
    run(world, node("n", cpu="2"), *job("a", 2, "root.a", whole=True))
    world.add(loose("b", "root.b"))
    world.carry_out(hold_back(world, Mark)[0])
    world.delete("b")
    world.restart()
    world.advance(60)
    assert world.victims() == []


def test_a_gang_does_not_time_out_while_its_victims_are_leaving(world):
    run(world, node("n", cpu="2"), loose("a", "root.a"))
    options = "placeholderTimeoutInSeconds=10 gangSchedulingStyle=Hard"
    run(world, *job("b", 2, "root.b", options=options))
    assert world.victims() == ["a"]
    world.advance(20)
    world.restart()
    world.advance(9)
    world.finish_terminating()
    assert sorted(world.bound()) == ["b-0", "b-1"]


def test_a_gang_whose_victim_is_stuck_times_out_after_all(world):
    run(world, node("n", cpu="2"), loose("a", "root.a"))
    options = "placeholderTimeoutInSeconds=10 gangSchedulingStyle=Hard"
    run(world, *job("b", 2, "root.b", options=options))
    for _ in range(8):
        world.advance(15)
    assert world.get("b-0")["status"]["phase"] == "Failed"


def test_a_whole_gang_that_is_let_off_is_still_one_gang(world):
    run(world, node("n", cpu="2"), *job("a", 2, "root.a", whole=True))
    world.add(loose("fickle", "root.b"))
    hold_back(world, SayWhy)
    world.delete("fickle")
    world.advance(60)
    assert sorted(pod["metadata"]["name"] for pod in world.pods()) == ["a-0", "a-1"]
    assert world.victims() == []
    run(world, loose("b", "root.b"))
    assert sorted(world.victims()) == ["a-0", "a-1"]


def test_a_pod_with_a_volume_preempts_only_where_the_volume_can_be_used(world):
    run(world, storage_class(), node("n0", cpu="1"), node("n1", cpu="1"))
    fill(world, "a", 2, "root.a")
    run(world, volume("disk", on={HOST: ["n1"]}), claim("data"))
    world.patch("fast", {"provisioner": "kubernetes.io/no-provisioner"}, "StorageClass")
    run(world, loose("b", "root.b", volumes=mounts("data")))
    assert [world.node_of(name) for name in world.victims()] == ["n1"]
    assert nominee(world, "b") == "n1"


def test_a_later_asker_leaves_alone_the_quota_that_a_gang_has_paid_for(world):
    configure(world, queue("p", most=5, children=(queue("a"), queue("b", 4))))
    run(world, node("n", cpu="16"), loose("large", "root.p.a", cpu="2"))
    fill(world, "small", 2, "root.p.a")
    run(world, *job("gang", 3, "root.p.b"))
    assert world.victims() == ["large"]
    # One core is free, and is the gang's.
    run(world, loose("late", "root.p.b"))
    assert (world.node_of("late"), world.victims()) == (None, ["large", "small-1"])
    world.delete("large")
    assert sorted(world.bound()) == ["gang-0", "gang-1", "gang-2", "small-0", "small-1"]
    world.delete("small-1")
    assert (world.node_of("late"), len(world.victims())) == ("n", 2)


def test_an_eviction_that_is_called_off_spends_no_disruption_budget(world):
    run(world, budget("db", {"kind": "db"}, 1), node("n", cpu="2"))
    run(world, loose("urgent", "root.a", priority=5), labelled(loose("db", "root.a"), kind="db"))
    world.add(loose("fickle", "root.b", priority=5))
    hold_back(world, SayWhy)
    world.delete("fickle")
    assert world.victims() == []
    run(world, loose("b", "root.b", priority=5))
    assert world.victims() == ["db"]


def test_an_asker_is_not_rewritten_when_another_s_room_comes_free(world):
    run(world, node("n0", cpu="1"), node("n1", cpu="1"))
    fill(world, "a", 2, "root.a")
    run(world, loose("first", "root.b"), loose("second", "root.b"))
    world.delete(world.victims()[1])
    world.patch("first", {"metadata": {"labels": {"try": "again"}}})
    assert world.node_of("second")
    assert [each.pod.metadata.name for each in world.done(SayWhy)] == ["first", "second"]


def test_askers_with_other_volumes_use_what_an_eviction_leaves_over(world):
    run(world, storage_class(), node("small", cpu="2"))
    fill(world, "one", 2, "root.a")
    run(world, node("large", cpu="3"), loose("three", "root.a", cpu="3"))
    reaches = {"tied": ["large"], "free": ["small", "large"]}
    for number, reach in enumerate(("free", "tied", "free")):
        name = f"b{number}"
        bound = claim(name, volumeName=name, annotations={keys.BIND_COMPLETED: "yes"})
        world.add(volume(name, on={HOST: reaches[reach]}), bound)
        world.add(loose(name, "root.b", volumes=mounts(name)))
    assert world.victims() == ["one-1", "three"]
    assert nominee(world, "b2") == "large"
