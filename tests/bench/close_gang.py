"""One large gang that requires a topology domain, on the engine alone."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass

from core.engine.engine import Engine
from core.model import keys
from core.model.actions import Bind
from core.model.events import Observed
from tests import builders
from tests.bench import gangs, objects
from tests.bench.objects import Scene
from tests.bench.report import CORRAL, Measure
from tests.world import decode

BLOCK = "example.com/block"
BLOCKS = 20


def in_blocks(rng, scaled):
    """Each member wants a quarter of the smallest machine, and other pods run all over."""
    nodes = objects.nodes(scaled(5000), rng)
    for node in nodes:
        node["metadata"]["labels"][BLOCK] = f"block-{rng.randrange(min(BLOCKS, scaled(BLOCKS)))}"
    running = objects.pods(scaled(10_000), rng)
    for number, pod in enumerate(running):
        pod["spec"]["nodeName"] = nodes[number % len(nodes)]["metadata"]["name"]
    members = gangs.declare(objects.job("train", scaled(1000), rng), cpu="4", memory="8Gi")
    for pod in members:
        pod["metadata"]["annotations"][keys.TOPOLOGY_REQUIRED] = BLOCK
    return Scene(nodes, running, members)


@dataclass(frozen=True)
class CloseGang:
    """Timed from when the engine has seen the last member until it has ordered every Binding."""

    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL,)
    measures = (Measure("ms", "Milliseconds to decide", under=200),)

    def engine_trial(self, scene):
        engine = Engine()
        _show(engine, [*map(builders.namespace, objects.NAMESPACES), *scene.nodes, *scene.pods])
        _decide(engine)
        gc.freeze()  # As the scheduler does once it has listed the cluster.
        _show(engine, scene.arrivals)
        began = time.perf_counter()
        binds = _decide(engine)
        seconds = time.perf_counter() - began
        gc.unfreeze()
        blocks = {
            node["metadata"]["name"]: node["metadata"]["labels"][BLOCK] for node in scene.nodes
        }
        assert len(binds) == len(scene.arrivals), "the gang did not start"
        assert len({blocks[bind.node] for bind in binds}) == 1, "the gang spans blocks"
        return {"ms": 1000 * seconds}


def _show(engine, stored):
    for each in stored:
        meta = each["metadata"]
        engine.apply(Observed(decode(each | {"metadata": meta | {"uid": meta["name"]}})))


def _decide(engine):
    actions, now = [], time.time()
    while (due := engine.wake_at) is not None and due <= now:
        actions += engine.decide(now, 64)
    return [action for action in actions if isinstance(action, Bind)]
