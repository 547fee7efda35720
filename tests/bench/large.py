"""Clusters of Kubernetes' full size, on which most pods already run."""

import asyncio
import time
from contextlib import asynccontextmanager
from itertools import pairwise

import msgspec

from core.model import keys
from tests.bench import objects, running
from tests.bench.backlog import Backlog
from tests.bench.client import BenchError
from tests.bench.objects import Scene
from tests.bench.report import CEILING, CORRAL, PEER, SHARE, Measure

LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{keys.SYSTEM_NAMESPACE}/leases"


def busy(running_pods, waiting_pods):
    def scene(rng, scaled):
        nodes = objects.nodes(scaled(5000), rng)
        jobs = list(running.jobs(scaled(running_pods), nodes, rng))
        return Scene(nodes, objects.pods(scaled(waiting_pods), rng), running=jobs)

    return scene


class Large(Backlog):
    contenders = (CORRAL, PEER)
    measures = (
        Measure("memory", "Peak resident MiB", PEER, at_most=0.5),
        Measure("start_up", "Seconds, launch to first bind", PEER, at_most=1),
    )
    runs_until_quiet = True


class Limit(Backlog):
    contenders = (CORRAL, CEILING)
    measures = (
        Measure("rate", "Pods a second", or_ceiling=True),
        Measure(SHARE, "Share of the ceiling, against `small`", "small", at_least=0.8),
        Measure(SHARE, "Share of the ceiling, against `plain`", "plain"),
        Measure("losses", "Times the Lease was lost", at_most=0),
        Measure("renewal_gap", "Longest seconds between renewals"),
        Measure("memory", "Peak resident MiB"),
        Measure("start_up", "Seconds, launch to first bind"),
    )

    async def race(self, plane, contender):
        if contender != CORRAL:
            return await super().race(plane, contender)
        async with _lease_history(plane.client) as history:
            figures = await super().race(plane, contender)
        return figures | lease_figures(history, time.monotonic())


def lease_figures(history, end):
    """`history` has the time and the spec of each write. One that came too late is a loss too."""
    times, specs = zip(*history, strict=True)
    gaps = [later - sooner for sooner, later in pairwise([*times, end])]
    terms = {(spec.get("holderIdentity"), spec.get("leaseTransitions", 0)) for spec in specs}
    lapses = sum(gap >= spec["leaseDurationSeconds"] for gap, spec in zip(gaps, specs, strict=True))
    return {"losses": len(terms) - 1 + lapses, "renewal_gap": max(gaps)}


@asynccontextmanager
async def _lease_history(client):
    history = []

    async def hear(stream):
        async for line in stream:
            if (event := msgspec.json.decode(line))["type"] == "ERROR":
                return event["object"]["message"]
            history.append((time.monotonic(), event["object"]["spec"]))
        return "the API server closed it"

    version = (await client.get(LEASES))["metadata"]["resourceVersion"]
    async with client.watch(LEASES, {"resourceVersion": version}) as stream:
        hearing = asyncio.create_task(hear(stream))
        try:
            yield history
            if hearing.done():
                raise BenchError(f"the watch on the Lease ended: {hearing.result()}")
        finally:
            hearing.cancel()
