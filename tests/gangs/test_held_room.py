"""What a gang says when some of the free room is held for another pod."""

import pytest

from core.model import keys
from tests.builders import HOST, node, pod
from tests.gangs.groups import group_member, group_members, pod_group
from tests.placement.terms import apart, term


def hold(world, host, cpu):
    """For another scheduler's pod."""
    status = {"nominatedNodeName": host}
    world.add(pod("nominee", cpu=cpu, schedulerName="other", status=status))


def reasons(world, pods):
    return {world.reason(each["metadata"]["name"]) for each in pods}


def mixed():
    return [*group_members("x", 2, cpu="4"), group_member("x-driver", cpu="1")]


def spread_out():
    rule = apart(term(HOST, **{keys.APP_ID: "x"}))
    return group_members("x", 3, app="x", affinity=rule)


@pytest.mark.parametrize("members", [mixed, spread_out])
def test_a_gang_waits_its_turn_only_if_it_would_fit_with_nothing_held(world, members):
    world.add(node("a"), node("b"))
    hold(world, "b", "4")
    world.add(pod_group("x", 3), *members())
    assert reasons(world, members()) == {"Unschedulable"}
    world.add(node("c"))
    assert reasons(world, members()) == {"WaitingForTurn"}
    world.delete("nominee")
    assert len(world.bound()) == 3
