"""The one clock for every contender: a watch that notes when each pod gets a node.

It asks for protobuf, which is the cheapest encoding for the API server, and decodes next to
nothing. A pod enters a watch on bound pods exactly once, as ADDED.
"""

import asyncio
import math
import time
from contextlib import asynccontextmanager

from tests.bench.client import BenchError
from tests.bench.wire import PROTOBUF, change, frames

STALL_SECONDS = 120

# How a WatchEvent starts: field 1, the length of its type, then the type.
ADDED, ERROR = b"\n\x05ADDED", b"\n\x05ERROR"


class Observer:
    def __init__(self, client, version):
        self.bind_times = []
        self._client = client
        self._version = version
        self._wanted = 0
        self._reached = asyncio.Event()
        self.watching = asyncio.create_task(self._watch())

    async def wait(self, count, process, until=math.inf):
        """When the `count`th pod was seen bound or, once the time `until` has come, the latest.

        Fails if `process` dies or binds stall.
        """
        self._wanted = count
        self._reached.clear()
        started = time.monotonic()
        while len(self.bind_times) < count:
            if self.watching.done():
                self.watching.result()
            process.check_alive()
            if time.monotonic() >= until:
                return self.bind_times[-1]
            if time.monotonic() - max([started, *self.bind_times[-1:]]) > STALL_SECONDS:
                raise process.failure(f"stalled at {len(self.bind_times)} of {count} binds")
            try:
                await asyncio.wait_for(self._reached.wait(), 1)
            except TimeoutError:
                continue
        return self.bind_times[count - 1]

    async def _watch(self):
        # A busy API server drops watches that fall behind, so resume from the last event.
        while True:
            query = {"fieldSelector": "spec.nodeName!=", "resourceVersion": self._version}
            event = None
            async with self._client.watch("/api/v1/pods", query, PROTOBUF) as stream:
                async for event in frames(stream):
                    self._note(event)
            if event:
                self._version = change(event)[1].metadata.version.decode()

    def _note(self, event):
        if event.startswith(ERROR):
            raise BenchError(f"the observer's watch failed: {event!r}")
        if event.startswith(ADDED):
            self.bind_times.append(time.monotonic())
            if len(self.bind_times) == self._wanted:
                self._reached.set()


@asynccontextmanager
async def observing(client):
    listing = await client.get("/api/v1/pods", limit=1)
    observer = Observer(client, listing["metadata"]["resourceVersion"])
    try:
        yield observer
    finally:
        observer.watching.cancel()


@asynccontextmanager
async def first_change(client, path):
    """A task that gives the time at which any object of that collection first changed."""
    version = (await client.get(path, limit=1))["metadata"]["resourceVersion"]

    async def hear(stream):
        async with asyncio.timeout(STALL_SECONDS):
            await stream.readexactly(4)
        return time.monotonic()

    async with client.watch(path, {"resourceVersion": version}, PROTOBUF) as stream:
        hearing = asyncio.create_task(hear(stream))
        try:
            yield hearing
        finally:
            hearing.cancel()
