"""The loop that joins watches, engine and outbox.

Everything runs on one event loop, and nothing polls: a step follows a watched change, a reply,
or a time that the engine or the outbox asked for.
"""

import asyncio
import gc
import logging
import time
from collections.abc import Coroutine
from math import inf
from typing import Any

from core.engine.engine import Engine
from core.kube.calls import Request
from core.kube.deliveries import Delivery, Kind
from core.kube.outbox import Outbox
from core.kube.transport import Transport
from core.kube.watch import Change, Watch
from core.model.actions import Log
from core.server import sources

log = logging.getLogger(__name__)

# A decision ages while its bind waits, so the engine is kept only just ahead of the API server.
_SLICE = 64
_FEW_BINDS = 16
# A resumed watch replays what was missed and does not say when it has, so it is given a moment.
_CATCH_UP_SECONDS = 0.5
_SHORTEST_TIMER_SECONDS = 0.002  # The loop's clock counts whole milliseconds.


class Scheduler:
    def __init__(
        self, engine: Engine, outbox: Outbox, transport: Transport, watches: list[Watch]
    ) -> None:
        self.engine = engine
        self.outbox = outbox
        self.watches = watches
        self.synced = False
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._readers: set[asyncio.Task[None]] = set()
        self._writers: dict[asyncio.Task[None], Kind] = {}
        self._stepping = False
        self._caught_up_at = -inf
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = inf

    @property
    def is_current(self) -> bool:
        """Whether it knows the cluster well enough to decide. Half a relist would not do."""
        return not self._ended.done() and all(watch.current for watch in self.watches)

    async def run(self) -> None:
        """Schedule until `stop`. Raises `KubeError` if the first list fails, or any bug."""
        self._read(self._start())
        try:
            await self._ended
        finally:
            await self._drain()

    def stop(self, error: BaseException | None = None) -> None:
        if self._ended.done():
            return
        if error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)

    async def _start(self) -> None:
        began = time.monotonic()
        await sources.load(self._transport, self.watches, self.engine.apply)
        # What was just loaded is most of the heap, and the collector need not walk it again.
        gc.freeze()
        self.synced = True
        log.info("listed the cluster in %.1f s", time.monotonic() - began)
        for watch in self.watches:
            self._read(self._transport.follow(watch, self._deliver, self._wake))
        self._wake()

    async def _drain(self) -> None:
        """Hear the end of binds in flight, so that the next scheduler's list includes them."""
        others = [task for task, kind in self._writers.items() if kind is not Kind.BIND]
        for task in (*self._readers, *others):
            task.cancel()
        await asyncio.gather(*self._readers, *self._writers, return_exceptions=True)

    def _read(self, reader: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(reader)
        self._readers.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._readers.discard(task)
        self._writers.pop(task, None)
        if not task.cancelled() and (error := task.exception()):
            self.stop(error)

    def _deliver(self, change: Change) -> None:
        self.outbox.observe(change)
        self.engine.apply(change)

    async def _write(self, delivery: Delivery, request: Request) -> None:
        reply = await self._transport.send(request)
        if event := self.outbox.settle(delivery, reply, time.monotonic()):
            self.engine.apply(event)
        self._wake()

    def _wake(self) -> None:
        if not self._stepping:
            self._stepping = True
            self._loop.call_soon(self._step)

    def _step(self) -> None:
        self._stepping = False
        if self._ended.done():
            return
        if not self.is_current:
            self._caught_up_at = inf
        elif self._caught_up_at == inf:
            self._caught_up_at = time.monotonic() + _CATCH_UP_SECONDS
        try:
            if self._seconds_until_deciding() <= 0:
                self._decide()
            self._send()
            self._plan_next_step()
        except Exception as error:
            self.stop(error)

    def _seconds_until_deciding(self) -> float:
        if self.outbox.binds_queued >= _FEW_BINDS or (due := self.engine.wake_at) is None:
            return inf
        return max(due - time.time(), self._caught_up_at - time.monotonic())

    def _decide(self) -> None:
        now = time.time()
        for action in self.engine.decide(now, _SLICE):
            if isinstance(action, Log):
                log.log(logging.WARNING if action.warning else logging.INFO, "%s", action.message)
            else:
                self.outbox.add(action, now)

    def _send(self) -> None:
        for delivery, request in self.outbox.take(time.monotonic()):
            task = self._loop.create_task(self._write(delivery, request))
            self._writers[task] = delivery.KIND
            task.add_done_callback(self._finished)

    def _plan_next_step(self) -> None:
        now, seconds = time.monotonic(), self._seconds_until_deciding()
        if seconds <= 0:
            self._wake()
            return
        writing_at = self.outbox.wake_at
        due = min(now + seconds, inf if writing_at is None else writing_at)
        # A timer that fires too early costs one empty step, which is cheaper than moving it.
        if due < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at = due
            self._timer = self._loop.call_later(max(due - now, _SHORTEST_TIMER_SECONDS), self._ring)

    def _ring(self) -> None:
        self._timer_at = inf
        self._wake()
