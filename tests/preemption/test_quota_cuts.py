"""A queue above its maximum is brought back, once its delay has passed."""

import pytest

from core.model import keys
from tests.builders import node
from tests.preemption.scenes import annotated, fill, job, loose, queue, run
from tests.queues.trees import configure, member

ON = "preemption: {quotapreemptionenabled: true}"


def cut(world, most, delay="60s", partition=ON, **fields):
    configure(
        world, queue("a", most=most, quota_preemption_delay=delay, **fields), partition=partition
    )
    world.settle()


@pytest.fixture(autouse=True)
def _room(world):
    run(world, node("n", cpu="64"))
    cut(world, 64)


def test_the_excess_goes_after_the_delay_and_a_further_cut_keeps_the_deadline(world):
    fill(world, "a", 4, "root.a")
    cut(world, 3)
    world.advance(59)
    cut(world, 2)
    assert world.victims() == []
    world.advance(1)
    assert world.victims() == ["a-3", "a-2"]


@pytest.mark.parametrize(
    "change", [{"most": 4}, {"delay": "0"}, {"partition": ""}, {"preemption_policy": "disabled"}]
)
def test_a_change_at_the_last_moment_calls_it_off(world, change):
    fill(world, "a", 4, "root.a")
    cut(world, 2)
    world.now += 60
    cut(world, **{"most": 2} | change)
    world.advance(600)
    assert world.victims() == []


def test_a_new_delay_shifts_the_deadline_and_a_restart_begins_it_again(world):
    fill(world, "a", 2, "root.a")
    cut(world, 1)
    world.advance(50)
    cut(world, 1, "100s")
    world.advance(49)
    world.restart()
    world.advance(99)
    assert world.victims() == []
    world.advance(1)
    assert world.victims() == ["a-1"]


def test_pods_that_end_or_are_leaving_count_against_the_excess(world):
    world.pods_go_at_once = False
    fill(world, "a", 4, "root.a")
    cut(world, 2)
    world.delete("a-0")
    for _ in range(5):
        world.advance(60)
    assert world.victims() == ["a-3"]


def test_a_pod_or_whole_gang_larger_than_the_excess_stays(world):
    run(world, loose("big", "root.a", cpu="2"), *job("g", 2, "root.a", whole=True))
    cut(world, 3)
    world.advance(60)
    assert world.victims() == []
    cut(world, 0)
    world.advance(60)
    assert sorted(world.victims()) == ["big", "g-0", "g-1"]


def test_originators_and_pods_that_opt_out_go_last(world):
    run(world, member("x-driver", "root.a"), member("x-1", "root.a", priority=9))
    run(world, annotated(member("x-shy", "root.a"), {keys.ALLOW_PREEMPTION: "false"}))
    cut(world, 0)
    world.advance(60)
    assert world.victims() == ["x-1", "x-driver", "x-shy"]


def test_children_give_in_proportion_to_what_they_use_above_their_guarantees(world):
    children = [queue("x", 2), queue("y"), queue("z", 2)]
    cut(world, 64, children=children)
    for name, count in (("x", 6), ("y", 2), ("z", 2)):
        fill(world, name, count, f"root.a.{name}")
    cut(world, 7, children=children)
    world.advance(60)
    assert sorted(world.victims()) == ["x-4", "x-5", "y-1"]


@pytest.mark.parametrize("delay", ["60s", "120s"])
def test_a_child_that_is_over_its_own_maximum_pays_before_its_sibling(world, delay):
    cut(world, 64, children=[queue("x"), queue("y")])
    fill(world, "x", 4, "root.a.x")
    fill(world, "y", 4, "root.a.y")
    cut(world, 6, children=[queue("x"), queue("y", most=2, quota_preemption_delay=delay)])
    world.advance(60)
    world.advance(60)
    assert world.victims() == ["y-3", "y-2"]
