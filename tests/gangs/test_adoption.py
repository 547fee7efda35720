"""Gangs as YuniKorn leaves them: with a placeholder for every member, the originator included."""

import pytest

from tests.builders import node
from tests.cluster import yunikorn
from tests.gangs.jobs import placeholders
from tests.queues.trees import configure


def leave_behind(world, executors, cpu=3):
    """A waiting driver whose placeholder is placed. `executors` are the others' nodes."""
    configure(world, "name: spark, resources: {max: {vcore: 3}}")
    annotations = yunikorn.member_of("driver", driver=1, executor=2)
    world.add(node("a", cpu=cpu))
    world.add(yunikorn.pod("driver", "app", "root.spark", annotations=annotations, cpu=1))
    driver = world.get("driver")
    world.now = 1_700_000_100.0
    world.add(yunikorn.placeholder(driver, "driver", 0, "a"))
    world.add(*(yunikorn.placeholder(driver, "executor", *each) for each in enumerate(executors)))
    world.restart()
    world.advance(5)


@pytest.mark.parametrize("executors", [("a", "a"), ("a", ""), ("", ""), ("a",), ()], ids=str)
def test_a_reservation_is_finished_in_just_the_room_and_quota_that_the_gang_needs(world, executors):
    leave_behind(world, executors)
    assert world.node_of("driver") == "a"
    spares = placeholders(world)
    assert list(spares.values()) == ["a", "a"]
    assert {f"tg-app-executor-{n:010}" for n in range(len(executors))} <= spares.keys()


def test_the_driver_waits_until_the_rest_of_the_reservation_fits(world):
    leave_behind(world, ("", ""), cpu=2)
    assert (world.node_of("driver"), len(world.bound())) == (None, 1)
    world.add(node("b", cpu=1))
    assert world.node_of("driver") == "a"
    assert sorted(placeholders(world).values()) == ["a", "b"]
