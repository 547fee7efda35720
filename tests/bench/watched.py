"""What readers cost: a backlog, while a dashboard is open and a client polls the largest route."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import aiohttp

from tests.bench.backlog import Backlog
from tests.bench.client import BenchError
from tests.bench.report import Measure

DASHBOARD, LARGEST = "/dashboard/overview", "/debug/fullstatedump"
# As the page asks, and as fast as the answers come.
PAUSE_SECONDS = {DASHBOARD: 2, LARGEST: 0}
RETRY_SECONDS = 0.05


@dataclass(frozen=True)
class Watched(Backlog):
    readers: list = field(default_factory=list, compare=False)
    received: Counter = field(default_factory=Counter, compare=False)

    @property
    def measures(self):
        return (*super().measures, Measure("megabytes", "Megabytes read"))

    def start(self, plane, contender):
        process = super().start(plane, contender)
        address = process.argv[process.argv.index("--listen") + 1]
        self.received.clear()
        self.readers[:] = (asyncio.create_task(self._poll(address, path)) for path in PAUSE_SECONDS)
        return process

    async def trial(self, plane, contender):
        try:
            figures = await super().trial(plane, contender)
        finally:
            for reader in self.readers:
                reader.cancel()
            ends = await asyncio.gather(*self.readers, return_exceptions=True)
        for end in ends:
            if isinstance(end, Exception):
                raise BenchError(f"a reader failed: {end!r}")
        if unread := PAUSE_SECONDS.keys() - self.received.keys():
            raise BenchError(f"{unread.pop()} never answered")
        return figures | {"megabytes": self.received.total() / 1e6}

    async def _poll(self, address, path):
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
            while True:
                try:
                    async with session.get(f"http://{address}{path}") as answer:
                        answer.raise_for_status()
                        async for chunk in answer.content.iter_any():
                            self.received[path] += len(chunk)
                except (aiohttp.ClientConnectorError, aiohttp.ClientResponseError):
                    # Only while the scheduler starts.
                    if path in self.received:
                        raise
                await asyncio.sleep(PAUSE_SECONDS[path] if path in self.received else RETRY_SECONDS)
