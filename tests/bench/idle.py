"""What pods that fit nowhere cost once they have said why, and when a useless node joins."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.bench import objects
from tests.bench.contenders import start_scheduler
from tests.bench.observer import STALL_SECONDS
from tests.bench.plane import until_quiet
from tests.bench.report import CORRAL, PEER, Measure

IDLE_SECONDS = 10


@dataclass(frozen=True)
class Idle:
    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL, PEER)
    measures = (
        Measure("idle_writes", f"Writes in {IDLE_SECONDS} idle seconds", at_most=0),
        Measure("idle_cpu", "% of a core while idle", under=1),
        Measure("rewrites", "Writes a pod after a useless node joins", under=1),
        Measure("until_quiet", "Seconds, launch to quiet", PEER),
    )

    async def trial(self, plane, contender):
        process = start_scheduler(plane, contender)
        quiet = await until_explained(plane, process, len(plane.scene.pods))

        writes, cpu = await plane.writes(), process.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        idle_cpu = process.cpu_seconds() - cpu
        writes_after_idle = await plane.writes()

        await plane.client.create(objects.node(0, random.Random(0), name="newcomer"))
        # A scheduler may back off before it retries: kube-scheduler does, for up to 10 seconds.
        await asyncio.sleep(IDLE_SECONDS)
        await until_quiet(plane, process)
        rewrites = await plane.writes() - writes_after_idle
        if await _unexplained(plane):
            raise process.failure("bound a pod that fits nowhere, or took back its reason")
        return {
            "idle_writes": writes_after_idle - writes,
            "idle_cpu": 100 * idle_cpu / IDLE_SECONDS,
            "rewrites": rewrites / len(plane.scene.pods),
            "until_quiet": quiet - process.launched,
        }


async def until_explained(plane, process, waiting):
    fewest, progressed = waiting, time.monotonic()
    while True:
        quiet = await until_quiet(plane, process)
        left = sum("nodeName" not in pod["spec"] for pod in await _unexplained(plane))
        if not left:
            return quiet
        if left < fewest:
            fewest, progressed = left, time.monotonic()
        elif time.monotonic() - progressed > STALL_SECONDS:
            raise process.failure(f"left {left} pods without a reason for waiting")


async def _unexplained(plane):
    return [pod for pod in await plane.client.list("pods") if not _says_why(pod)]


def _says_why(pod):
    return any(
        (condition["type"], condition["status"]) == ("PodScheduled", "False")
        and condition.get("reason")
        and condition.get("message")
        for condition in pod["status"].get("conditions", ())
    )
