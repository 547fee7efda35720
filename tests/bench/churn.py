"""A backlog while nodes join, change, send heartbeats and go."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import inf

import msgspec

from tests import builders
from tests.bench import objects, ruled
from tests.bench.backlog import Backlog
from tests.bench.client import BenchError
from tests.bench.objects import Scene
from tests.bench.report import Measure

# Each kind of change would reach every node in this time: ten nodes a second, of 5,000.
TURNOVER_SECONDS = 500
HEARTBEATS_A_STEP = 5
# A Binding may be on its way when its node closes, but not for this long.
GRACE_SECONDS = 2


@dataclass(frozen=True)
class Step:
    """One node to create, and the names of those to change."""

    joining: dict
    relabelled: str
    tainted: str
    deleted: str
    beating: list


@dataclass
class ChurnScene(Scene):
    steps: list = field(default_factory=list)


def churning(rng, scaled):
    """Zone spread is left out: once nodes have gone, the end state cannot show that it held."""
    rules = ruled.selector, ruled.anti_affinity, ruled.host_spread
    still = ruled.following(*rules, pod_count=10_000)(rng, scaled)
    names = [node["metadata"]["name"] for node in still.nodes if not node["spec"]["taints"]]
    rng.shuffle(names)
    kept = names[0::3]
    steps = [
        Step(objects.node(number, rng), *changed, rng.choices(kept, k=HEARTBEATS_A_STEP))
        for number, changed in enumerate(
            zip(kept, names[1::3], names[2::3], strict=False), len(still.nodes)
        )
    ]
    return ChurnScene(still.nodes, still.pods, steps=steps)


class Churn(Backlog):
    @property
    def measures(self):
        return (*super().measures, Measure("changes", "Writes to nodes a second"))

    async def trial(self, plane, contender):
        scene, closings, began = plane.scene, [], time.monotonic()
        changing = asyncio.create_task(_churn(plane.client, scene, closings))
        try:
            figures = await self.race(plane, contender)
            if changing.done():
                raise BenchError(f"the churn ended early: {changing.exception()!r}")
        finally:
            changing.cancel()
        changes = len(closings) * (4 + HEARTBEATS_A_STEP) / (time.monotonic() - began)
        # The validator sees every node that there ever was, as it was before it closed.
        ever = replace(scene, nodes=scene.nodes + [step.joining for step in scene.steps])
        pods = await self.check(replace(plane, scene=ever), contender, figures)
        if late := bound_too_late(pods, closings):
            raise BenchError(f"{contender} bound {late[0]} to a node that had long been closed")
        return figures | {"changes": changes}


def bound_too_late(pods, closings):
    """A closing is a time, etcd's revision then, and the nodes that were tainted or deleted.

    A Binding is the last write to its pod, so the pod's version tells when it landed.
    """
    last_allowed = {}
    for at, _, nodes in closings:
        later = (revision for then, revision, _ in closings if then >= at + GRACE_SECONDS)
        last_allowed |= dict.fromkeys(nodes, next(later, inf))
    return [
        pod["metadata"]["name"]
        for pod in pods
        if int(pod["metadata"]["resourceVersion"])
        > last_allowed.get(pod["spec"].get("nodeName"), inf)
    ]


async def _churn(client, scene, closings):
    """It keeps to a timetable, however slowly the API server answers."""
    began, pause = time.monotonic(), TURNOVER_SECONDS / len(scene.nodes)
    async with asyncio.TaskGroup() as group:
        for number, step in enumerate(scene.steps):
            await asyncio.sleep(began + number * pause - time.monotonic())
            group.create_task(_take(client, step, closings))


async def _take(client, step, closings):
    def patch(path, changes):
        return client.send("PATCH", f"/api/v1/nodes/{path}", changes)

    now = datetime.now(UTC).isoformat(timespec="seconds")
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now}
    tainted, *_ = await asyncio.gather(
        patch(step.tainted, {"spec": {"taints": [builders.taint("maintenance")]}}),
        patch(step.relabelled, {"metadata": {"labels": {"example.com/image": "next"}}}),
        client.send("DELETE", f"/api/v1/nodes/{step.deleted}"),
        client.create(step.joining),
        *(patch(f"{name}/status", {"status": {"conditions": [ready]}}) for name in step.beating),
    )
    revision = int(msgspec.json.decode(tainted)["metadata"]["resourceVersion"])
    closings.append((time.monotonic(), revision, (step.tainted, step.deleted)))
