"""Room is held for a large pod or gang that small ones would starve."""

import pytest

from core.engine.reservations import LAPSE_SECONDS, MOST_A_QUEUE
from tests.builders import node
from tests.preemption.scenes import fill, job, loose, queue, run
from tests.queues.trees import configure, member, members


@pytest.fixture(autouse=True)
def _queues(world):
    configure(world, queue("a"), queue("b", 4))


def churn(world, names, prefix="new"):
    """Each of those pods ends, as another small one arrives."""
    for name in names:
        world.advance(3)
        world.delete(name)
        run(world, loose(f"{prefix}-{name}", "root.a"))


@pytest.mark.parametrize("restarts", [False, True])
def test_a_large_pod_starts_when_the_pods_that_were_running_end(world, restarts):
    run(world, node("n", cpu="8"))
    fill(world, "a", 8, "root.a")
    run(world, loose("big", "root.a", cpu="8", priority=9))
    for number in range(8):
        if restarts:
            world.restart()
        churn(world, [f"a-{number}"])
    assert world.bound() == {"big": "n"}
    assert world.victims() == []


@pytest.mark.parametrize("nodes", [2, 4])
def test_a_gang_is_not_starved_and_the_other_nodes_stay_in_use(world, nodes):
    for number in range(nodes):
        run(world, node(f"n{number}", cpu="2"))
    fill(world, "a", 2 * nodes, "root.a")
    run(world, *job("big", 2, "root.a", cpu="2", priority=9))
    churn(world, list(world.bound()))
    assert {"big-0", "big-1"} <= world.bound().keys()
    assert len(world.bound()) == 2 + 2 * (nodes - 2)


def test_small_pods_use_what_the_hold_does_not_need(world):
    run(world, node("n"), loose("a", "root.a", memory="12Gi"))
    run(world, loose("big", "root.a", cpu="1", memory="16Gi", priority=9))
    fill(world, "small", 3, "root.a")
    assert sorted(world.bound()) == ["a", "small-0", "small-1"]
    assert world.reason("small-2") == "WaitingForTurn"
    assert world.reason("big") == "Unschedulable"


@pytest.mark.parametrize(("seconds", "overtakes"), [(1, True), (2, False)])
def test_equal_priority_overtakes_for_two_seconds(world, seconds, overtakes):
    run(world, node("n"), loose("a", "root.a"), member("big", "root.a", cpu="4"))
    world.delete("a")
    world.add(loose("other", "", schedulerName="other", nodeName="n"))
    world.advance(seconds)
    run(world, member("small", "root.a"))
    assert bool(world.node_of("small")) == overtakes


def test_nothing_is_held_for_a_pod_that_no_node_or_quota_could_take(world):
    configure(world, queue("a"), queue("b", most=1))
    run(
        world,
        node("n"),
        loose("a", "root.a", cpu="2"),
        loose("huge", "root.a", cpu="5", priority=9),
    )
    run(world, loose("capped", "root.b", cpu="4", priority=9), loose("small", "root.a"))
    assert world.node_of("small") == "n"


def test_a_hold_lapses_after_fifteen_minutes_without_growth(world):
    run(world, node("n"))
    fill(world, "a", 3, "root.a")
    run(world, loose("big", "root.a", cpu="4", priority=9), loose("small", "root.a"))
    world.advance(600)
    world.delete("a-0")
    for _ in range(LAPSE_SECONDS // 30):
        world.advance(30)
    assert world.reason("small") == "WaitingForTurn"
    world.advance(30)
    assert world.node_of("small") == "n"


def test_a_hold_ends_with_its_pod(world):
    run(world, node("n"), loose("a", "root.a"), loose("big", "root.a", cpu="4", priority=9))
    run(world, loose("small", "root.a"))
    assert world.reason("small") == "WaitingForTurn"
    world.delete("big")
    assert world.node_of("small") == "n"


def test_a_hold_moves_when_its_node_goes(world):
    run(world, node("n0"), node("n1"), loose("a", "root.a", cpu="2"), loose("c", "root.a", cpu="2"))
    run(world, loose("big", "root.a", cpu="4", priority=9), loose("first", "root.a"))
    (held,) = {"n0", "n1"} - {world.node_of("first")}
    world.delete(held, "Node")
    world.advance(30)
    run(world, loose("second", "root.a"))
    assert world.reason("second") == "WaitingForTurn"


def test_higher_priority_overrides_a_hold_and_preempts_through_it(world):
    run(world, node("n0"), node("n1"))
    for name in ("n0", "n1"):
        fill(world, name, 3, "root.a", nodeSelector={"kubernetes.io/hostname": name})
    run(world, *members("large", 2, "root.a", cpu="4", priority=1), loose("small", "root.a"))
    assert world.reason("small") == "WaitingForTurn"
    run(world, loose("vip", "root.b", cpu="2", priority=9))
    assert len(world.victims()) == 1
    run(world, loose("keen", "root.a", priority=2))
    assert {"vip", "keen"} <= world.bound().keys()


@pytest.mark.parametrize("leaders", [(5, 5), (6, 7)])
def test_two_gangs_that_each_need_every_node_both_run(world, leaders):
    run(world, node("n0", cpu="2"), node("n1", cpu="2"))
    fill(world, "a", 4, "root.a")
    for name, priority, ending in zip("xy", leaders, ("a-0", "a-1"), strict=True):
        pods = job(name, 2, "root.a", cpu="2", priority=5)
        pods[0]["spec"]["priority"] = priority
        run(world, *pods)
        churn(world, [ending])
    churn(world, ["a-2", "a-3"])
    first = sorted(world.bound())
    for name in first:
        world.delete(name)
    assert sorted([*first, *world.bound()]) == ["x-0", "x-1", "y-0", "y-1"]


def test_one_queue_holds_only_so_many_nodes(world):
    count = MOST_A_QUEUE + 2
    run(world, *(node(f"n{number}", cpu="2") for number in range(count)))
    fill(world, "a", count, "root.a")
    run(world, *members("big", count, "root.a", cpu="2", priority=9))
    fill(world, "small", count, "root.a")
    assert sum(name.startswith("small") for name in world.bound()) == 2


def test_two_reservations_do_not_keep_each_other_from_free_room(world):
    run(world, node("n0"), loose("stays", "root.a"), node("n1", cpu="6"))
    fill(world, "a", 6, "root.a", nodeSelector={"kubernetes.io/hostname": "n1"})
    run(world, member("older", "root.a", cpu="4", priority=9), member("small", "root.a", cpu="2"))
    run(world, *job("newer", 3, "root.a", cpu="2", priority=9))
    world.add(member("smaller", "root.a"))
    for number in range(5):
        world.delete(f"a-{number}")
        world.advance(3)
    assert world.node_of("older") == "n1"


@pytest.mark.parametrize("lost", ["n0", "n1"])
def test_a_gang_may_lose_a_member_and_its_node_just_as_the_hold_is_checked(world, lost):
    run(world, node("n0", cpu="2"), node("n1", cpu="2"))
    fill(world, "a", 4, "root.a")
    run(world, *job("big", 2, "root.a", cpu="2", priority=9))
    churn(world, ["a-0"])
    assert world.reason("new-a-0") == "WaitingForTurn"
    pods = world.engine.view().pods.values()
    for name in [p.pod.metadata.name for p in pods if lost in (p.node, p.awaited_node)]:
        world.delete(name)
    world.delete(lost, "Node")
    world.now += 30
    assert not any(name.startswith("big") for name in world.bound())


def test_a_hold_wakes_nobody_while_nothing_moves(world):
    run(world, node("n", cpu="2"), loose("a", "root.a"))
    run(world, loose("big", "root.a", cpu="2", priority=9), loose("small", "root.a"))
    assert world.reason("small") == "WaitingForTurn"
    world.advance(30)
    tries = world.engine.witness.stopwatch.attempts.counts
    before = sum(tries)
    world.advance(30)
    assert sum(tries) == before
