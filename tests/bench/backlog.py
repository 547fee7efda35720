"""How fast a scheduler binds a backlog that is there before it starts."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass

from tests.bench.contenders import SCHEDULERS, start_scheduler
from tests.bench.observer import first_change, observing
from tests.bench.plane import check_placements, peak_mib, until_quiet
from tests.bench.report import BASELINE, CORRAL, PEER, Measure

WINDOW_SECONDS = 20


@dataclass(frozen=True)
class Backlog:
    """Its target is a `speedup` over kube-scheduler, or a `share` of Corral's own plain rate.

    With `windowed`, kube-scheduler is stopped WINDOW_SECONDS after its first bind.
    """

    name: str
    title: str
    scene: Callable
    speedup: float | None = None
    share: float | None = None
    cpu_share: float | None = None
    windowed: bool = False

    @property
    def contenders(self):
        return (CORRAL,) if self.share else SCHEDULERS

    @property
    def measures(self):
        if self.share:
            return (
                Measure("rate", "Pods a second, against `plain`", BASELINE, at_least=self.share),
                Measure("cpu", "CPU ms a pod, against `plain`", BASELINE),
            )
        rows = [
            Measure("rate", "Pods a second", PEER, at_least=self.speedup, or_ceiling=True),
            Measure("start_up", "Seconds, launch to first bind", PEER),
            Measure("cpu", "CPU ms a pod, first to last bind", PEER, at_most=self.cpu_share),
        ]
        if self.cpu_share:
            rows += (
                Measure("total_cpu", "CPU s, launch to quiet", PEER, at_most=self.cpu_share),
                Measure("until_quiet", "Seconds, first bind to quiet", PEER),
                Measure("writes", "Writes a pod"),
            )
        rows.append(Measure("memory", "Peak resident MiB", PEER))
        if self.windowed:
            rows.append(Measure("timed", "Pods timed"))
        return rows

    @property
    def runs_until_quiet(self):
        return bool(self.cpu_share)

    def start(self, plane, contender):
        return start_scheduler(plane, contender)

    async def trial(self, plane, contender):
        figures = await self.race(plane, contender)
        await self.check(plane, contender, figures)
        return figures

    async def check(self, plane, contender, figures):
        return await check_placements(plane, contender, figures["timed"] == plane.scene.backlog)

    async def race(self, plane, contender):
        """From the contender's launch until it is suspended."""
        count = plane.scene.backlog
        window = WINDOW_SECONDS if self.windowed and contender == PEER else math.inf
        async with observing(plane.client) as observer:
            if path := plane.scene.written_first:
                # Or a contender could write every claim before its clock had started.
                async with first_change(plane.client, path) as changed:
                    process = self.start(plane, contender)
                    first = await while_alive(changed, process)
            else:
                process = self.start(plane, contender)
                first = await observer.wait(1, process)
            cpu_at_first = process.cpu_seconds()
            last = await observer.wait(count, process, until=first + window)
            cpu_at_last, timed = process.cpu_seconds(), len(observer.bind_times)
        if timed < 2:
            raise process.failure(f"bound only one pod in {WINDOW_SECONDS} s")
        figures = {
            "rate": (timed - 1) / (last - first),
            "cpu": 1000 * (cpu_at_last - cpu_at_first) / timed,
            "start_up": observer.bind_times[0] - process.launched,
            "timed": timed,
        }
        if self.runs_until_quiet:
            figures["until_quiet"] = await until_quiet(plane, process) - first
            figures["total_cpu"] = process.cpu_seconds()
            figures["writes"] = await plane.writes() / count
        process.suspend()
        return figures | {"memory": peak_mib(process.pid)}


async def while_alive(task, process):
    while not task.done():
        process.check_alive()
        await asyncio.wait([task], timeout=1)
    return task.result()
