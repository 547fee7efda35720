"""Which pods go, and that no other does."""

import pytest

from core.model import keys
from tests.builders import HOST, ZONE, container, node, taint
from tests.gangs.jobs import gang_member, group
from tests.preemption.scenes import (
    GPU,
    annotated,
    budget,
    daemon,
    fill,
    job,
    labelled,
    loose,
    owned_by,
    queue,
    run,
)
from tests.queues.trees import configure, member


@pytest.fixture(autouse=True)
def _a_borrows_from_b(world):
    configure(world, queue("a"), queue("b", {"vcore": 8, GPU: 4}))


def relation(sort, key=HOST, **labels):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": key}
    return {sort: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_one_device_costs_one_victim_on_a_node_with_none_left(world):
    run(world, node("n", cpu="64", extra={GPU: 4}))
    fill(world, "a", 4, "root.a", extra={GPU: 1})
    run(world, loose("idle", "root.a"), loose("b", "root.b", extra={GPU: 1}))
    assert world.victims() == ["a-3"]
    assert world.node_of("b") == "n"


def test_free_room_counts_and_as_many_go_as_it_takes(world):
    run(world, node("n", cpu="8"))
    fill(world, "a", 6, "root.a")
    run(world, loose("b", "root.b", cpu="6"))
    assert world.victims() == ["a-5", "a-4", "a-3", "a-2"]


def test_the_node_with_the_fewest_victims_wins(world):
    run(world, node("small-pods"))
    fill(world, "a", 4, "root.a")
    run(world, node("one-pod"), loose("big", "root.a", cpu="4"), loose("b", "root.b", cpu="3"))
    assert world.victims() == ["big"]


def test_a_pod_that_a_later_victim_makes_needless_is_spared(world):
    shy = annotated(loose("shy", "root.a", cpu="3"), {keys.ALLOW_PREEMPTION: "false"})
    run(world, node("n"), loose("small", "root.a"), shy, loose("b", "root.b", cpu="3"))
    assert world.victims() == ["shy"]


def test_the_lower_priority_goes_first_and_an_originator_last(world):
    run(world, node("n", cpu="3"), member("app-driver", "root.a"))
    run(world, member("app-low", "root.a", priority=1), member("app-high", "root.a", priority=2))
    fill(world, "b", 3, "root.b", priority=2)
    assert world.victims() == ["app-low", "app-high", "app-driver"]


@pytest.mark.parametrize("daemon_first", [True, False])
def test_a_daemon_sets_pod_is_no_victim_whichever_came_first(world, daemon_first):
    pods = [
        daemon("agent", "n", "root.a"),
        loose("web", "root.a", meta=owned_by("ReplicaSet", "w")),
    ]
    run(world, node("n", cpu="2"), *(pods if daemon_first else pods[::-1]))
    fill(world, "b", 2, "root.b")
    assert world.victims() == ["web"]


def test_naming_a_node_as_owner_protects_no_pod(world):
    run(world, node("n", cpu="1"), loose("a", "root.a", meta=owned_by("Node", "n", "v1")))
    run(world, loose("b", "root.b"))
    assert world.victims() == ["a"]


def test_nobody_goes_unless_the_asker_would_then_run(world):
    run(world, node("n"), loose("a", "root.a"))
    run(world, loose("other", "root.a", cpu="3", nodeName="n", schedulerName="other"))
    run(world, loose("b", "root.b", cpu="2"), loose("picky", "root.b", nodeSelector={"x": "y"}))
    run(world, loose("odd", "root.b", workloadRef={"name": "w"}))
    assert world.victims() == []


def test_only_the_pod_that_holds_the_port_goes(world):
    port = [container(cpu="1", ports=[{"hostPort": 80, "containerPort": 80}])]
    run(world, node("n"), loose("web", "root.a", containers=port), loose("a", "root.a"))
    run(world, loose("b", "root.b", containers=port))
    assert world.victims() == ["web"]


def test_every_pod_that_the_asker_shuns_goes_and_no_other(world):
    run(world, node("n"), *(labelled(loose(name, "root.a"), kind="x") for name in ("x-0", "x-1")))
    run(world, loose("a", "root.a"))
    run(world, loose("b", "root.b", affinity=relation("podAntiAffinity", kind="x")))
    assert sorted(world.victims()) == ["x-0", "x-1"]


def test_the_pod_that_the_asker_must_be_near_is_not_evicted_in_vain(world):
    run(world, node("n", cpu="1"), labelled(loose("cache", "root.a"), kind="cache"))
    run(world, loose("b", "root.b", affinity=relation("podAffinity", kind="cache")))
    assert world.victims() == []


def test_a_gang_does_not_evict_the_pod_that_its_other_member_must_be_near(world):
    zone = {ZONE: "z"}
    run(world, node("n0", cpu="1", labels=zone), labelled(loose("cache", "root.a"), kind="cache"))
    run(world, node("n1", cpu="1", labels=zone), loose("a", "root.a"))
    run(world, *job("b", 2, "root.b", affinity=relation("podAffinity", ZONE, kind="cache")))
    assert world.victims() == []


def test_a_budget_steers_the_choice_until_nothing_else_is_left(world):
    run(world, budget("db", {"kind": "db"}, 1), node("n0", cpu="2"))
    run(world, loose("plain-0", "root.a"), loose("plain-1", "root.a"), node("n1", cpu="2"))
    run(world, *(labelled(loose(name, "root.a"), kind="db") for name in ("db-0", "db-1")))
    run(world, node("n2", cpu="2"), labelled(loose("db-2", "root.a", cpu="2"), kind="db"))
    run(world, loose("b-0", "root.b", cpu="2"))
    assert world.victims() == ["db-2"]
    run(world, loose("b-1", "root.b"))
    assert world.victims()[1:] == ["plain-1"]
    fill(world, "more", 2, "root.b")
    assert world.victims()[2:] == ["plain-0", "db-1"]


def test_a_budget_covers_only_its_own_namespace(world):
    run(world, budget("db", {"kind": "db"}, 0), node("n", cpu="2"))
    run(world, labelled(loose("there", "root.a", namespace="other"), kind="db"))
    run(world, labelled(loose("here", "root.a"), kind="db"), loose("b", "root.b"))
    assert world.victims() == ["there"]


def test_a_full_node_that_opens_up_is_preempted_on(world):
    run(world, node("n", cpu="1"), loose("a", "root.a"))
    world.patch("n", {"spec": {"taints": [taint("repair")]}}, "Node")
    run(world, loose("b", "root.b"))
    world.advance(60)
    assert world.victims() == []
    world.patch("n", {"spec": {"taints": None}}, "Node")
    world.advance(3)
    assert world.victims() == ["a"]


def test_a_pod_on_its_way_to_a_node_can_be_a_victim_once_it_is_there(world):
    world.binds_land = False
    run(world, node("n", cpu="1"), loose("a", "root.a"), loose("b", "root.b"))
    world.advance(60)
    assert world.victims() == []
    world.patch("a", {"spec": {"nodeName": "n"}})
    world.advance(3)
    assert world.victims() == ["a"]


def test_pods_without_a_plan_leave_an_idle_scheduler_idle(world):
    run(world, node("n", cpu="2"), loose("a", "root.a"), loose("vip", "root.a", priority=9))
    shunning = relation("podAntiAffinity", **{keys.QUEUE: "root.a"})
    run(world, *(member(name, "root.b", affinity=shunning) for name in ("x", "y")))
    for _ in range(3):
        world.advance(1000)
    assert world.engine.wake_at is None
    assert world.victims() == []


def test_a_gang_preempts_for_all_its_members_or_for_none(world):
    run(world, node("n"), loose("vip", "root.a", cpu="2", priority=9))
    fill(world, "a", 2, "root.a")
    run(world, *job("three", 3, "root.b"))
    assert world.victims() == []
    run(world, *job("two", 2, "root.b"))
    assert sorted(world.bound()) == ["two-0", "two-1", "vip"]


def test_a_gang_preempts_for_members_that_do_not_exist_yet(world):
    run(world, node("n"))
    fill(world, "a", 4, "root.a")
    run(world, *job("b", 3, "root.b", present=1))
    world.advance(3)
    assert len(world.victims()) == 3
    assert world.node_of("b-0") == "n"


def test_a_gang_loses_spare_members_then_needed_ones_and_its_originator_last(world):
    groups = [group("driver", 1), group("workers", 1)]
    run(world, node("n"), gang_member("s-driver", "driver", groups, "root.a"))
    run(world, *(gang_member(f"s-{number}", "workers", (), "root.a") for number in range(2)))
    run(world, loose("plain", "root.a"))
    fill(world, "b", 4, "root.b")
    assert world.victims() == ["plain", "s-1", "s-0", "s-driver"]


def test_a_gang_that_goes_whole_first_loses_what_is_above_its_minimum(world):
    run(world, node("n", cpu="64", extra={GPU: 12}))
    run(world, *job("a", 2, "root.a", present=3, whole=True, extra={GPU: 4}))
    run(world, loose("b-0", "root.b", extra={GPU: 2}), loose("b-1", "root.b", extra={GPU: 2}))
    assert world.victims() == ["a-2"]


def test_a_gang_at_its_minimum_goes_whole_even_below_its_guarantee(world):
    configure(world, queue("a", {GPU: 4}), queue("b", {GPU: 4}))
    run(world, node("n", extra={GPU: 8}), *job("a", 2, "root.a", whole=True, extra={GPU: 4}))
    run(world, loose("b", "root.b", extra={GPU: 4}))
    assert sorted(world.victims()) == ["a-0", "a-1"]
    assert world.bound() == {"b": "n"}


def test_one_member_of_higher_priority_keeps_a_whole_gang(world):
    pods = job("a", 2, "root.a", whole=True)
    pods[1]["spec"]["priority"] = 9
    run(world, node("n", cpu="2"), *pods, loose("b", "root.b"))
    assert world.victims() == []


def test_room_that_a_whole_gang_frees_elsewhere_spares_other_pods(world):
    run(world, node("n0", cpu="1"), loose("plain", "root.a"))
    run(world, node("n1", cpu="1"), node("n2", cpu="1"), *job("a", 2, "root.a", whole=True))
    run(world, *job("b", 2, "root.b"))
    assert sorted(world.victims()) == ["a-0", "a-1"]
    assert sorted(world.bound()) == ["b-0", "b-1", "plain"]


def test_two_equal_teams_settle_after_two_gangs_are_evicted(world):
    configure(world, queue("a", 4), queue("b", 4))
    run(world, node("n", cpu="8"))
    for name in "wxyz":
        run(world, *job(name, 2, "root.a", whole=True))
    for size in (6, 5, 4, 3):
        run(world, *job(f"of{size}", size, "root.b", whole=True))
    assert sorted(world.victims()) == ["y-0", "y-1", "z-0", "z-1"]
    run(world, *job("y", 2, "root.a", whole=True), *job("z", 2, "root.a", whole=True))
    for _ in range(10):
        world.advance(60)
    assert len(world.victims()) == 4
    assert {name.split("-")[0] for name in world.bound()} == {"w", "x", "of4"}
