"""Seeded histories of nodes and pods coming, changing and going."""

import random

import pytest

from core.model.reasons import Refusal
from tests.builders import HOST, container, node, pod, taint
from tests.placement.terms import apart, near, spread, term
from tests.world import World


def random_node(rng, name):
    return node(
        name,
        cpu=rng.choice("248"),
        pods=rng.choice([2, 110]),
        extra={"example.com/gpu": rng.randrange(3)},
        labels={"pool": rng.choice("xy")},
        taints=[taint("spot")] * (rng.random() < 0.3),
    )


def random_term(rng):
    return term(rng.choice([HOST, "pool"]), app=rng.choice("ab"))


def random_pod(rng, name):
    ports = [{"containerPort": 80, "hostPort": 80}] * (rng.random() < 0.2)
    gpus = {"example.com/gpu": 1} if rng.random() < 0.2 else None
    return pod(
        name,
        namespace=rng.choice(["one", "two"]),
        containers=[container(cpu=rng.choice("0123"), extra=gpus, ports=ports)],
        labels={"app": rng.choice("ab")},
        affinity=rng.choice([{}, {}, {}, near(random_term(rng)), apart(random_term(rng))]),
        topologySpreadConstraints=[spread("pool", app="a")] * (rng.random() < 0.2),
        priority=rng.randrange(2),
        nodeSelector=rng.choice([{}, {"pool": "x"}]),
        tolerations=[{"key": "spot", "operator": "Exists"}] * (rng.random() < 0.5),
    )


def names(world, kind):
    return [name for each, _, name in world.objects if each == kind]


def take_a_step(world, rng, step):
    nodes, pods, roll = names(world, "Node"), names(world, "Pod"), rng.random()
    if roll < 0.45:
        world.add(random_pod(rng, f"p{step}"))
    elif roll < 0.55 or not nodes:
        world.add(random_node(rng, f"n{step}"))
    elif roll < 0.6:
        world.delete(rng.choice(nodes), "Node")
    elif roll < 0.7:
        other = random_node(rng, name := rng.choice(nodes))
        world.patch(name, {"metadata": other["metadata"], "spec": other["spec"]}, "Node")
    elif roll < 0.72:
        world.restart()
    elif roll < 0.78 and pods:
        world.patch(rng.choice(pods), {"metadata": {"labels": {"app": rng.choice("ab")}}})
    elif pods:
        world.delete(rng.choice(pods))


def play(seed, check=lambda world: None):
    rng, world = random.Random(seed), World()
    for step in range(200):
        take_a_step(world, rng, step)
        if rng.random() < 0.5:
            world.settle()
            check(world)
    return world


@pytest.mark.parametrize("seed", range(15))
def test_no_node_is_overdrawn_and_no_pod_waits_while_it_fits(seed):
    def check(world):
        assert world.engine.audit() == []
        for report in world.engine.nodes():
            assert all(n <= report.allocatable[name] for name, n in report.allocated.items())
        world.advance(30)  # Those that wait their turn are looked at again this often.
        afresh = World()
        afresh.objects = world.objects
        afresh.restart()
        waiting = set(names(world, "Pod")) - set(world.bound())
        for name in waiting:
            # Only the engine that made a reservation knows of it.
            is_held_up = world.reason(name) == "WaitingForTurn"
            assert not is_held_up or "Unschedulable" in map(world.reason, waiting)
            answer = (world if is_held_up else afresh).engine.explain(world.uid(name))
            assert isinstance(answer, Refusal), f"{name} waits, but fits on {answer}"
            assert world.reason(name) == answer.reason

    assert play(seed, check).bound()


def test_the_same_history_gives_the_same_actions():
    assert play(99).actions == play(99).actions
