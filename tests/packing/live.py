"""Fills a cluster on a real control plane, with Corral or with kube-scheduler."""

from core.sandbox.processes import private_folder
from tests.bench import plane
from tests.bench.client import BenchError, concurrently
from tests.bench.contenders import start_scheduler
from tests.bench.objects import GPU, Scene
from tests.bench.observer import observing
from tests.bench.report import CORRAL, PEER
from tests.packing.policies import Outcome

_IN_FLIGHT = 16
_WEIGHTS = [{"name": name, "weight": n} for name, n in {"cpu": 1, "memory": 1, GPU: 10}.items()]
# It scores every node, and nothing that spreads pods has a say.
_BEST_FIT = {
    "percentageOfNodesToScore": 100,
    "plugins": {"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "NodeResourcesFit"}]}},
    "pluginConfig": [
        {
            "name": "NodeResourcesFit",
            "args": {"scoringStrategy": {"type": "MostAllocated", "resources": _WEIGHTS}},
        }
    ],
}
CONTENDERS = {CORRAL: (CORRAL, {}), PEER: (PEER, {}), f"{PEER}-best-fit": (PEER, _BEST_FIT)}


class _Filling:
    async def trial(self, on, contender):
        first, *rest = on.scene.arrivals
        async with observing(on.client) as observer:
            process = start_scheduler(on, contender)
            # Once it has bound one pod it is up, and meets the others in their order.
            await on.client.create(first)
            await observer.wait(1, process)
        await concurrently(on.client.create, rest, _IN_FLIGHT)
        await plane.until_quiet(on, process)
        process.suspend()
        await plane.check_placements(on, contender, whole=False)
        pods = await on.client.list("pods")
        waiting = [pod for pod in pods if "nodeName" not in pod["spec"]]
        if untried := sum(not pod["status"].get("conditions") for pod in waiting):
            raise BenchError(f"{contender} went quiet with {untried} pods untried")
        offered = sum(_gpus(node["status"]["allocatable"]) for node in on.scene.nodes)
        taken = sum(
            _gpus(pod["spec"]["containers"][0]["resources"]["requests"])
            for pod in pods
            if "nodeName" in pod["spec"]
        )
        return Outcome(offered - taken, len(waiting))


def fill(nodes, pods, name):
    contender, profile = CONTENDERS[name]
    scene = Scene(nodes, arrivals=pods, peer_profile=profile)
    with private_folder() as scratch:
        return plane.run_trial(_Filling(), contender, scene, plane.snapshot(scene, scratch), None)


def _gpus(quantities):
    return int(quantities.get(GPU, 0))
