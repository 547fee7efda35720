"""Whatever happens, the journal agrees with the engine, and an answer under way stays JSON."""

import json
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from core.queues.applications import State
from core.server.dashboard.overview import overview
from core.server.metrics.page import scrape
from core.server.rest import applications, health, partition, usage
from core.server.web.answers import as_json
from core.server.web.desk import Desk
from tests.builders import node
from tests.queues.trees import configure, member

ASKED = SimpleNamespace(match_info={"state": "active"}, query={})


def change(world, rng, serial):
    pods, nodes = ([k[2] for k in world.objects if k[0] == kind] for kind in ("Pod", "Node"))
    queue, cpu = f"root.{rng.choice('abc')}", str(rng.randint(1, 3))
    match rng.randrange(9):
        case 0:
            names = rng.sample("abc", rng.randint(1, 3))
            configure(world, *(f"name: {n}, resources: {{max: {{cpu: {cpu}}}}}" for n in names))
        case 1:
            world.add(node(f"n{serial}"))
        case 2 if nodes:
            world.delete(rng.choice(nodes), "Node")
        case 3 | 4 if pods:
            world.delete(rng.choice(pods))
        case 5 if pods:
            world.patch(rng.choice(pods), {"metadata": {"labels": {"step": str(serial)}}})
        case 6:
            world.advance(20)
        case _:
            world.add(member(f"{rng.choice('vwxyz')}-{serial}", queue, cpu=cpu))
    world.settle()


def answers(desk):
    def worked(work):
        yield from as_json((yield from work))

    return [
        as_json(partition.all_nodes(desk, ASKED)),
        as_json(partition.queue_tree(desk, ASKED)),
        as_json(applications.by_state(desk, ASKED)),
        as_json(usage.everyone("user", desk, ASKED)),
        worked(health.check(desk, ASKED)),
        worked(overview(desk, ASKED)),
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_journal_agrees_with_the_engine(served, world, seed):
    rng, journal = random.Random(seed), served.journal
    for serial in range(150):
        change(world, rng, serial)
        view, stories = world.engine.view(), journal.stories.values()
        live = [(*a.key[:2], a.queue.path, a.state) for a in view.ledger.applications.values()]
        live += {
            ("default", p.application, "", State.REJECTED)
            for p in view.pods.values()
            if not p.queue
        }
        assert sorted((s.namespace, s.name, s.queue, s.state) for s in stories) == sorted(live)
        assert {each.state for each in journal.finished} <= {State.COMPLETED}
        assert +journal.total.applications == Counter(each.state for each in world.stories())
        assert journal.total.allocated - journal.total.released == len(world.bound())
        assert journal.by_queue.keys() == {queue.path for queue in view.ledger.tree}
        for path, counts in journal.by_queue.items():
            running = [each for each in live if each[2:] == (path, State.RUNNING)]
            assert counts.applications[State.RUNNING] == len(running)


@pytest.mark.parametrize("seed", range(6))
def test_the_cluster_may_change_wherever_an_answer_pauses(served, world, seed):
    rng, desk, serials = random.Random(seed), Desk(served.scheduler), iter(range(10**6))

    def finish(answer):
        parts = []
        for part in answer:
            parts.append(part)
            if rng.random() < 0.3:
                change(world, rng, next(serials))
        return b"".join(parts)

    for _ in range(40):
        change(world, rng, next(serials))
    for answer in answers(desk):
        assert isinstance(json.loads(finish(answer)), list | dict)
    assert b"yunikorn_queue_resource{" in finish(scrape(desk))
