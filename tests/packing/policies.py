"""Fills a cluster through the real engine, under each node sorting policy."""

import json
from typing import NamedTuple

from core.engine.engine import Engine
from core.model.actions import Bind
from core.model.events import Observed
from tests import builders
from tests.bench.client import BenchError
from tests.bench.objects import GPU, NAMESPACES
from tests.world import decode

# Out of the box the peers do not weigh GPUs, so each gets whichever of these suits it best.
WEIGHTS = {
    "no GPU weight": {"vcore": 1, "memory": 1},
    "GPU weight 1": {"vcore": 1, "memory": 1, GPU: 1},
    "GPU weight 10": {"vcore": 1, "memory": 1, GPU: 10},
    "GPUs alone": {GPU: 1},
}


class Outcome(NamedTuple):
    unallocated_gpus: int
    waiting_pods: int


def queue_file(policy="", weights=None):
    partition = {
        "name": "default",
        "placementrules": [{"name": "tag", "value": "namespace", "create": True}],
        "queues": [{"name": "root", "submitacl": "*"}],
    }
    if policy or weights:
        partition["nodesortpolicy"] = {"type": policy, "resourceweights": weights or {}}
    return builders.queue_file(json.dumps({"partitions": [partition]}))


def observed(objects):
    return [
        Observed(decode(obj | {"metadata": obj["metadata"] | {"uid": obj["metadata"]["name"]}}))
        for obj in objects
    ]


def fill(nodes, pods, policy="", weights=None):
    """Each pod is decided before the next exists, and none ends. Both lists are of events."""
    engine, bound = Engine(), 0
    for event in (
        *observed([builders.namespace(NAMESPACES[0]), queue_file(policy, weights)]),
        *nodes,
    ):
        engine.apply(event)
    for event in pods:
        engine.apply(event)
        while engine.wake_at == 0:
            bound += sum(isinstance(action, Bind) for action in engine.decide(1.0, 64))
    if faults := engine.audit() + engine.settings_warnings():
        raise BenchError(faults[0])
    free = sum(each.allocatable.get(GPU, 0) - each.allocated.get(GPU, 0) for each in engine.nodes())
    return Outcome(free, len(pods) - bound)
