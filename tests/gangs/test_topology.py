"""Gangs that require or prefer one domain of a node label."""

from collections import Counter
from random import Random
from string import ascii_lowercase

import pytest

from core.model import keys
from core.model.actions import SayWhy
from tests.builders import HOST, node
from tests.gangs.jobs import (
    SOFT,
    driver,
    executors,
    gang,
    gang_member,
    group,
    pass_time,
    placeholders,
    running,
)
from tests.preemption.scenes import annotated, loose, nominee, queue, run
from tests.queues.trees import configure, member

RACK, BLOCK = "example.com/rack", "example.com/block"
REQUIRED, PREFERRED = {keys.TOPOLOGY_REQUIRED: RACK}, {keys.TOPOLOGY_PREFERRED: RACK}


def racks(cpu="1", **sizes):
    """A node is named for its rack: a0, a1."""
    return [
        node(f"{rack}{number}", cpu=cpu, labels={RACK: rack})
        for rack, size in sizes.items()
        for number in range(size)
    ]


def wishing(wish, pods):
    return [annotated(pod, wish) for pod in pods]


def racks_of(world, app):
    """One letter for each pod that has a node."""
    bound = world.bound().items()
    return "".join(sorted(where[0] for name, where in bound if name.startswith(f"{app}-")))


def occupy(world, *nodes, path="", **fields):
    run(world, *(loose(f"on{at}", path, nodeSelector={HOST: at}, **fields) for at in nodes))


@pytest.mark.parametrize(
    "name",
    [keys.TOPOLOGY_REQUIRED, keys.TOPOLOGY_PREFERRED, keys.KUEUE_REQUIRED, keys.KUEUE_PREFERRED],
)
def test_a_gang_takes_the_tightest_domain_that_holds_it(world, name):
    world.add(*racks(a=6, b=2, c=3, d=4), node("unlabelled", cpu="3"))
    for app, size in (("x", 3), ("y", 3), ("z", 6)):
        world.add(*wishing({name: RACK}, gang(app, size)))
        world.settle()
    assert [racks_of(world, app) for app in "xyz"] == ["ccc", "ddd", "aaaaaa"]


def test_tightness_counts_free_room_and_not_nodes(world):
    world.add(*racks(a=3, b=5))
    occupy(world, "b0", "b1", "b2")
    world.add(*wishing(REQUIRED, gang("x", 2)))
    assert racks_of(world, "x") == "bb"


def test_a_gang_that_fits_no_domain_buys_no_node_and_starts_when_one_has_room(world):
    world.add(*racks(a=3, b=2))
    occupy(world, "a0")
    world.add(*wishing(REQUIRED, gang("x", 3)))
    assert world.says("x-1") == (
        "WaitingForTopology",
        f"Gang x needs 3 pods at once. They fit the cluster, but not one domain of {RACK}: "
        "the best has room for at most 2 of 3.",
    )
    world.restart()
    assert not [each for each in world.settle() if isinstance(each, SayWhy)]
    world.delete("ona0")
    assert racks_of(world, "x") == "aaa"


def test_a_gang_that_does_not_fit_the_cluster_is_unschedulable(world):
    world.add(*racks(a=1, b=1), *wishing(REQUIRED, gang("x", 3)))
    assert world.reason("x-0") == "Unschedulable"
    world.add(*racks(c=1))
    assert world.reason("x-0") == "WaitingForTopology"
    for name in ("b0", "c0"):
        world.patch(name, {"metadata": {"labels": {RACK: "a"}}}, "Node")
    assert len(running(world)) == 3


def test_a_label_that_no_node_has_is_named(world):
    world.add(node("a"), *wishing(REQUIRED, gang("x", 2)))
    assert world.says("x-0")[1].endswith(f"No node has the label {RACK}.")


def test_an_invalid_label_is_named(world):
    world.add(*racks(a=2), *wishing({keys.TOPOLOGY_REQUIRED: "rack=a"}, gang("x", 2)))
    reason, message = world.says("x-0")
    assert (reason, keys.TOPOLOGY_REQUIRED in message) == ("WaitingForGang", True)


def test_a_preference_that_no_domain_meets_spans_the_fewest(world):
    world.add(*racks(a=1, b=3, c=1, d=2), *wishing(PREFERRED, gang("x", 5)))
    assert racks_of(world, "x") == "bbbdd"


def test_a_required_block_and_a_preferred_rack(world):
    for name, block, rack in ("p11", "q12", "r12", "s21", "t22", "u23"):
        world.add(node(name, cpu="1", labels={BLOCK: block, RACK: rack}))
    wish = PREFERRED | {keys.TOPOLOGY_REQUIRED: BLOCK}
    world.add(*wishing(wish, gang("x", 2)))
    assert racks_of(world, "x") == "qr"
    # Rack 1 of block 1 is not rack 1 of block 2.
    world.add(*wishing(wish, gang("y", 2)))
    assert set(racks_of(world, "y")) < set("stu")


def test_each_of_kueue_s_pod_sets_has_its_own_domain_and_other_members_none(world):
    groups = [group("head", 1), group("one", 2), group("two", 3)]
    pods = [
        gang_member(f"{name}-{number}", name, groups, app="x")
        for name, size in (("head", 1), ("one", 2), ("two", 3))
        for number in range(size)
    ]
    world.add(*racks(a=2, b=3), node("n", cpu="1"))
    world.add(pods[0], *wishing({keys.KUEUE_REQUIRED: RACK}, pods[1:]))
    assert [racks_of(world, name) for name in ("head", "one", "two")] == ["n", "aa", "bbb"]


def test_a_domain_that_room_alone_would_allow_is_passed_over(world):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {keys.APP_ID: "x"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    world.add(*racks("4", **dict.fromkeys("abcdefghijklmnopqrst", 2), z=3))
    world.add(*wishing(REQUIRED, gang("x", 3, affinity=apart)))
    assert racks_of(world, "x") == "zzz"


@pytest.mark.parametrize("restarts", [False, True])
def test_later_members_follow_the_first_or_wait(world, restarts):
    pods = wishing(REQUIRED, gang("x", 2, present=4))
    world.add(*racks(a=9, b=3), *pods[:2])
    assert racks_of(world, "x") == "bb"
    if restarts:
        world.restart()
    world.add(*pods[2:])
    assert racks_of(world, "x") == "bbb"
    assert world.reason("x-3") == "WaitingForTopology"
    world.delete("x-0")
    assert racks_of(world, "x") == "bbb"


def test_later_members_with_a_preference_overflow(world):
    pods = wishing(PREFERRED, gang("x", 2, present=4))
    world.add(*racks(a=9, b=3), *pods[:2])
    world.settle()
    world.add(*pods[2:])
    assert racks_of(world, "x") == "abbb"


def test_the_next_start_is_free_to_take_another_domain(world):
    pods = wishing(REQUIRED, gang("x", 2, present=4))
    world.add(*racks(a=2, b=3), *pods[:2])
    assert racks_of(world, "x") == "aa"
    world.patch("a0", {"spec": {"unschedulable": True}}, "Node")
    world.delete("x-0")
    world.delete("x-1")
    world.add(*pods[2:])
    assert racks_of(world, "x") == "bb"


def test_the_originator_s_wish_holds_for_placeholders_and_their_heirs(world):
    world.add(*racks(a=2, b=9, c=3), annotated(driver("x", 2), REQUIRED))
    pass_time(world, 3)
    assert [where[0] for where in placeholders(world).values()] == ["c", "c"]
    world.restart()
    world.add(*executors("x", 3))
    assert racks_of(world, "x") == "ccc"
    assert world.reason("x-2") == "WaitingForTopology"


def test_a_soft_timeout_does_not_lift_a_requirement(world):
    world.add(*racks(a=1, b=2), *wishing(REQUIRED, gang("x", 3, options=SOFT)))
    pass_time(world, 70)
    assert racks_of(world, "x") == "bb"


@pytest.mark.parametrize("wish", [REQUIRED, PREFERRED])
@pytest.mark.parametrize("restarts", [False, True])
def test_preemption_clears_the_cheapest_domain_and_no_other(world, wish, restarts):
    configure(world, queue("owner", 3), queue("borrower"))
    world.add(*racks(a=3, b=3, c=1))
    occupy(world, "a0", "a1", "a2", "b0", "b1", path="root.borrower")
    world.pods_go_at_once = False
    world.add(*wishing(wish, gang("x", 3, "root.owner")))
    assert sorted(world.victims()) == ["onb0", "onb1"]
    if restarts:
        world.restart()
    # There is room in the cluster now, but the other victim must not have gone for nothing.
    world.delete("onb0")
    assert (racks_of(world, "x"), nominee(world, "x-0")[0]) == ("", "b")
    world.delete("onb1")
    assert (racks_of(world, "x"), len(world.victims())) == ("bbb", 2)


def test_a_gang_that_fits_the_cluster_preempts_for_a_required_domain(world):
    configure(world, queue("owner", 2), queue("borrower"), queue("safe", 9))
    world.add(*racks(a=2, b=2))
    occupy(world, "a0", path="root.safe")
    occupy(world, "b0", path="root.borrower")
    world.add(*wishing(REQUIRED, gang("x", 2, "root.owner")))
    assert (world.victims(), racks_of(world, "x")) == (["onb0"], "bb")


def test_nobody_is_evicted_where_no_domain_could_be_cleared(world):
    configure(world, queue("owner", 3), queue("borrower"))
    world.add(*racks(a=2, b=2))
    occupy(world, "a0", "b0", path="root.borrower")
    world.add(*wishing(REQUIRED, gang("x", 3, "root.owner")))
    pass_time(world, 100)
    assert world.victims() == []


def test_a_later_member_preempts_only_in_its_gang_s_domain(world):
    configure(world, queue("owner", 3), queue("borrower"))
    pods = wishing(REQUIRED, gang("x", 1, "root.owner", present=2))
    world.add(*racks(a=2, b=2))
    occupy(world, "b0", "a0", "a1", path="root.borrower")
    run(world, *pods)
    assert (world.victims(), racks_of(world, "x")) == (["onb0"], "bb")


def test_a_reservation_holds_one_domain_and_leaves_the_others_open(world):
    world.add(*racks(a=3, b=3))
    occupy(world, "a0", "a1", "b0")
    world.add(*wishing(REQUIRED, gang("x", 3, priority=9)))
    assert world.reason("x-0") == "WaitingForTopology"
    run(world, member("small-0"), member("small-1"))
    assert (racks_of(world, "small"), world.reason("small-1")) == ("a", "WaitingForTurn")
    world.delete("onb0")
    assert racks_of(world, "x") == "bbb"


@pytest.mark.parametrize("seed", range(20))
def test_each_gang_gets_the_domain_and_the_reason_that_a_recount_gives(world, seed):
    random = Random(seed)
    free = {
        f"{rack}{number}": random.randint(1, 8)
        for rack in ascii_lowercase[: random.randint(1, 26)]
        for number in range(random.randint(1, 4))
    }
    world.add(*(node(name, cpu=cpu, labels={RACK: name[0]}) for name, cpu in free.items()))
    for app in (f"app{number}" for number in range(15)):
        size, cpu, slots = random.randint(1, 8), random.randint(1, 4), Counter()
        for name, left in free.items():
            slots[name[0]] += left // cpu
        world.add(*wishing(REQUIRED, gang(app, size, cpu=str(cpu))))
        names = [f"{app}-{number}" for number in range(size)]
        if enough := [count for count in slots.values() if count >= size]:
            (rack,) = set(racks_of(world, app))
            assert slots[rack] == min(enough)
            for name in names:
                free[world.node_of(name)] -= cpu
        else:
            reason = "WaitingForTopology" if slots.total() >= size else "Unschedulable"
            assert {world.reason(name) for name in names} == {reason}
            for name in names:
                world.delete(name)
