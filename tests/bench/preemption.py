"""Pods that each need victims on a full cluster.

Corral evicts for their queue's guarantee, and kube-scheduler for their priority.
"""

from collections.abc import Callable
from dataclasses import dataclass

from core.model import keys
from tests.bench import objects, storage
from tests.bench.backlog import while_alive
from tests.bench.contenders import SCHEDULERS, start_scheduler
from tests.bench.objects import Scene
from tests.bench.observer import first_change, observing
from tests.bench.plane import check_placements
from tests.bench.report import PEER, Measure

PODS_A_NODE = 4
# One victim frees that much on the largest nodes, and two or three on the others.
CORES = 24


def with_volumes(rng, scaled):
    scene = full_cluster(rng, scaled, node_count=2000, asker_count=500)
    scene.storage = storage.driver_on(scene.nodes)
    return storage.give_bound_claims(scene, rng)


def full_cluster(rng, scaled, node_count=5000, asker_count=1000):
    nodes = objects.nodes(scaled(node_count), rng)
    seats = [node for node in nodes if not node["spec"]["taints"] for _ in range(PODS_A_NODE)]
    rng.shuffle(seats)
    borrowers = objects.pods(len(seats), rng)
    owners = objects.pods(scaled(asker_count), rng, "owner")
    for pod, node in zip(borrowers, seats, strict=True):
        objects.set_requests(pod, cpu=str(int(node["status"]["allocatable"]["cpu"]) // PODS_A_NODE))
        # No kubelet runs, so only a pod without a grace period ever goes.
        pod["spec"] |= {"nodeName": node["metadata"]["name"], "terminationGracePeriodSeconds": 0}
        pod["metadata"]["labels"][keys.QUEUE] = "root.borrower"
    for pod in owners:
        objects.set_requests(pod, cpu=str(CORES))
        pod["spec"]["priorityClassName"] = "owner"
        pod["metadata"]["labels"][keys.QUEUE] = "root.owner"
    owner = {
        "name": "owner",
        "resources": {"guaranteed": {"vcore": CORES * len(owners)}},
        "properties": {"preemption.delay": "1s"},
    }
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 100}
    return Scene(
        nodes,
        borrowers + owners,
        settings=[objects.queue_file([{"name": "borrower"}, owner])],
        classes=[priority | {"metadata": {"name": "owner"}}],
        ceiling="preempt",
    )


@dataclass(frozen=True)
class Preemption:
    """Timed from the first write to any pod."""

    name: str
    title: str
    scene: Callable
    contenders: tuple = SCHEDULERS
    measures = (
        Measure("rate", "Pods a second", PEER, at_least=3, or_ceiling=True),
        Measure("victims", "Victims", PEER, at_most=1),
    )

    async def trial(self, plane, contender):
        pods, count = plane.scene.pods, plane.scene.backlog
        async with observing(plane.client) as observer:
            async with first_change(plane.client, "/api/v1/pods") as changed:
                process = start_scheduler(plane, contender)
                first = await while_alive(changed, process)
            last = await observer.wait(count, process)
        process.suspend()
        await check_placements(plane, contender)
        victims = len(pods) - await plane.client.count("pods")
        return {"rate": count / (last - first), "victims": victims}
