"""Questions about gangs that a Job or a PodGroup declares."""

import pytest

from core.model import keys
from core.model.errors import InvalidInput
from tests.builders import namespace, node, pod
from tests.gangs.groups import group_members, pod_group
from tests.gangs.test_topology import REQUIRED, racks
from tests.simulate.asking import ask_plan, ask_why, job, proposal_of


@pytest.mark.parametrize(("size", "effect"), [(2, "start"), (3, "wait")])
def test_a_planned_job_is_a_gang_by_its_own_annotation(world, size, effect):
    world.add(namespace("default"), node("n", cpu="2"))
    work = job("j", pod("j", cpu="1"), size)
    work["metadata"]["annotations"] = {keys.GANG: "true"}
    (outcome,) = ask_plan(world, work).outcomes
    assert (outcome.effect, len(outcome.pods)) == (effect, size)


def test_a_job_whose_kind_is_misspelled_is_not_passed_over_in_silence():
    with pytest.raises(InvalidInput, match="only job 'j'"):
        proposal_of(job("j", pod("j")) | {"kind": "job"})


def test_a_planned_pod_group_starts_the_pods_that_wait_for_it(world):
    world.add(node("n"), *group_members("x", 2))
    (outcome,) = ask_plan(world, pod_group("x", 2)).outcomes
    assert (outcome.effect, sorted(outcome.pods)) == ("start", ["x-0", "x-1"])


def test_a_gang_that_fits_no_domain_is_told_which_node_to_add(world):
    world.add(*racks(a=2, b=2), pod_group("x", 3, annotations=REQUIRED), *group_members("x", 3))
    assert ask_why(world, "x-0").remedy == ["add 1 node like a0"]
