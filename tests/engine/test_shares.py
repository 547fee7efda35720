"""Autoscalers buy nodes for `Unschedulable`, so only pods that quota would let run may say it."""

from core.engine.shares import YIELD_SECONDS
from core.model.actions import SayWhy
from tests.builders import node
from tests.queues.trees import configure, member, members


def asking_for_nodes(world):
    world.settle()
    names = (name for kind, _, name in list(world.objects) if kind == "Pod")
    return [name for name in names if world.reason(name) == "Unschedulable"]


def capped(world, cores):
    configure(world, f"name: a, resources: {{max: {{vcore: {cores}}}}}")


def test_only_the_executor_that_quota_covers_asks_for_a_node(world):
    capped(world, 5)
    world.add(node("small", cpu="1"), member("spark-driver", "a"))
    world.add(*members("spark", 5, "a", cpu="4"))
    assert asking_for_nodes(world) == ["spark-0"]
    assert world.says("spark-4") == (
        "QuotaExceeded",
        "Queue root.a uses 1 of at most 5 cpu, pods that wait for nodes need 4 more, "
        "and this pod asks for 4.",
    )
    world.add(node("bought"))
    assert (world.node_of("spark-0"), asking_for_nodes(world)) == ("bought", [])


def test_no_pod_ever_asks_for_a_node_on_its_way_to_saying_quota(world):
    capped(world, 2)
    world.add(*(member(f"p{number}", "a") for number in range(90)))
    world.settle()
    asked = [
        said.pod.metadata.name for said in world.done(SayWhy) if said.reason == "Unschedulable"
    ]
    assert asked == ["p0", "p1"]


def test_a_share_goes_to_the_higher_priority_and_passes_on_when_its_pod_leaves(world):
    capped(world, 1)
    world.add(member("old", "a"))
    assert asking_for_nodes(world) == ["old"]
    world.add(member("high", "a", priority=5))
    assert asking_for_nodes(world) == ["high"]
    world.delete("high")
    assert asking_for_nodes(world) == ["old"]


def test_the_shares_follow_usage_and_the_file(world):
    capped(world, 4)
    world.add(node("small", cpu="1"), *members("big", 3, "a", cpu="2"))
    assert asking_for_nodes(world) == ["big-0", "big-1"]
    world.add(member("small", "a"))
    assert asking_for_nodes(world) == ["big-0"]
    world.delete("small", "Pod")
    assert asking_for_nodes(world) == ["big-0", "big-1"]
    capped(world, 1)
    assert asking_for_nodes(world) == []
    configure(world, "name: a")
    assert len(asking_for_nodes(world)) == 3


def test_a_share_limits_who_asks_but_never_who_binds(world):
    capped(world, 1)
    world.add(member("picky", "a", nodeSelector={"pool": "x"}), member("easy", "a"))
    assert asking_for_nodes(world) == ["picky"]
    world.add(node("n"))
    assert (world.node_of("easy"), asking_for_nodes(world)) == ("n", [])


def test_a_pod_that_got_no_node_in_15_minutes_yields_to_those_behind_it(world):
    capped(world, 1)
    world.add(member("first", "a"), member("second", "a"))
    world.advance(YIELD_SECONDS - 1)
    assert asking_for_nodes(world) == ["first"]
    world.advance(1)
    assert asking_for_nodes(world) == ["second"]
    world.advance(YIELD_SECONDS)
    assert asking_for_nodes(world) == ["first"]


def test_a_pod_with_nobody_behind_it_goes_on_asking_and_is_not_rewritten(world):
    capped(world, 1)
    world.add(member("only", "a"))
    assert world.advance(YIELD_SECONDS) == []
    assert asking_for_nodes(world) == ["only"]


def test_a_pod_pinned_to_a_node_uses_no_share(world):
    capped(world, 1)
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["gone"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}
    world.add(member("pinned", "a", affinity={"nodeAffinity": required}), member("free", "a"))
    assert "free" in asking_for_nodes(world)


def test_application_counts_and_user_limits_are_shared_out_too(world):
    limits = "limits: [{users: [bob], maxresources: {vcore: 1}}]"
    configure(world, f"name: a, maxapplications: 2, {limits}")
    world.add(member("x-0", "a"), member("x-1", "a", cpu="2"), *members("y", 2, "a", user="bob"))
    world.add(member("z", "a"))
    assert asking_for_nodes(world) == ["x-0", "x-1", "y-0"]
    assert "runs 0 of at most 2 applications, and 2 more wait for nodes" in world.says("z")[1]


def test_among_many_contenders_the_shares_are_right_within_a_second(world):
    capped(world, 3)
    world.add(*(member(f"p{number}", "a") for number in range(150)))
    world.advance(1)
    world.delete("p0")
    world.advance(1)
    assert asking_for_nodes(world) == ["p1", "p2", "p3"]


def test_a_restart_rewrites_nobody(world):
    capped(world, 2)
    world.add(*members("x", 3, "a"), *members("y", 3, "a"))
    world.settle()
    world.restart()
    assert not any(isinstance(action, SayWhy) for action in world.settle())
