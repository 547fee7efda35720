"""How fast a scheduler binds a backlog that is there before it starts."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.bench.contenders import SCHEDULERS, start_scheduler
from tests.bench.observer import observing
from tests.bench.plane import check_placements, until_quiet
from tests.bench.report import PEER, Measure


@dataclass(frozen=True)
class Backlog:
    name: str
    title: str
    scene: Callable
    speedup: float
    cpu_share: float | None = None
    contenders: tuple = SCHEDULERS

    @property
    def measures(self):
        return (
            Measure("rate", "Pods a second", PEER, at_least=self.speedup, or_ceiling=True),
            Measure("cpu", "CPU s, first to last bind", PEER, at_most=self.cpu_share),
            Measure("total_cpu", "CPU s, launch to quiet", PEER, at_most=self.cpu_share),
            Measure("start_up", "Seconds, launch to first bind", PEER),
            Measure("until_quiet", "Seconds, first bind to quiet", PEER),
            Measure("writes", "Writes a pod"),
        )

    async def trial(self, plane, contender):
        count = sum("nodeName" not in pod["spec"] for pod in plane.scene.pods)
        async with observing(plane.client) as observer:
            process = start_scheduler(plane, contender)
            first = await observer.wait(1, process)
            cpu_at_first = process.cpu_seconds()
            last = await observer.wait(count, process)
            cpu_at_last = process.cpu_seconds()
            quiet = await until_quiet(plane, process)
        figures = {
            "rate": (count - 1) / (last - first),
            "cpu": cpu_at_last - cpu_at_first,
            "total_cpu": process.cpu_seconds(),
            "start_up": first - process.launched,
            "until_quiet": quiet - first,
            "writes": await plane.writes() / count,
        }
        await check_placements(plane, contender)
        return figures
