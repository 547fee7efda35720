from random import Random

import pytest

from core.engine import audit
from tests.builders import node, pod


@pytest.mark.parametrize("seed", range(5))
def test_changes_between_the_steps_of_an_audit_are_not_drift(world, monkeypatch, seed):
    monkeypatch.setattr(audit, "_ITEMS_PER_STEP", 1)
    random = Random(seed)
    world.add(*(node(f"n{n}", cpu="8") for n in range(4)))
    world.add(*(pod(f"p{n}", cpu="1", labels={"applicationId": f"a{n % 3}"}) for n in range(20)))
    world.settle()
    steps = 0
    for steps, finding in enumerate(world.engine.audit_in_steps(), 1):
        assert not finding
        kind, _, name = random.choice([key for key in world.objects if key[0] != "Namespace"])
        world.delete(name, kind)
        world.add(node(f"m{steps}", cpu="3") if kind == "Node" else pod(f"q{steps}", cpu="2"))
        world.settle()
    assert steps > 20


def test_a_pod_that_was_charged_for_something_else_is_found_on_its_node_and_in_its_queues(world):
    world.add(node("a"), pod("p", cpu="1"))
    world.settle()
    (tracked,) = world.engine.pods_on("a")
    right, tracked.request = tracked.request, {"pods": 1}
    found = list(filter(None, world.engine.audit_in_steps()))
    tracked.request = right
    assert len(found) == 3
    assert found[-1].startswith("node a: the books say")
