"""How long one pod takes from its creation to its bind, on an idle cluster."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median, quantiles

from tests.bench.contenders import SCHEDULERS, start_scheduler
from tests.bench.observer import observing
from tests.bench.plane import check_placements, until_quiet
from tests.bench.report import PEER, Measure

WARM_UP_PODS = 5
# Long enough for the last pod's Event to be written, so that each pod meets an idle cluster.
PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class Latency:
    name: str
    title: str
    scene: Callable
    contenders: tuple = SCHEDULERS
    measures = (
        Measure("median", "Median ms, creation to bind", PEER, at_most=1),
        Measure("p99", "p99 ms, creation to bind", PEER, at_most=1),
    )

    async def trial(self, plane, contender):
        async with observing(plane.client) as observer:
            process = start_scheduler(plane, contender)
            timed = await time_arrivals(plane, process, observer, plane.scene.arrivals)
        await check_placements(plane, contender)
        return {"median": median(timed), "p99": quantiles(timed, n=100, method="inclusive")[-1]}


async def time_arrivals(plane, process, observer, pods):
    """Create pods one at a time. Returns the ms to each bind, less those of the warm-up."""
    delays_ms, earlier = [], len(observer.bind_times)
    for number, pod in enumerate(pods, 1):
        sent = time.monotonic()
        await plane.client.create(pod)
        delays_ms.append(1000 * (await observer.wait(earlier + number, process) - sent))
        if number == WARM_UP_PODS:
            await until_quiet(plane, process)
        await asyncio.sleep(PAUSE_SECONDS)
    return delays_ms[WARM_UP_PODS:]
