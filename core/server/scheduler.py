"""The loop that carries out what the pilot decides, with sockets and real clocks.

Everything but the Lease runs on one event loop, and nothing there polls: a step follows a watched
change, a reply, or a time that the pilot asked for.
"""

import asyncio
import gc
import logging
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from math import inf
from typing import Any

from core.engine.engine import Engine
from core.kube.calls import Request
from core.kube.deliveries import Delivery, Kind, Outcome
from core.kube.errors import status_of
from core.kube.extensions import Extension
from core.kube.outbox import Outbox
from core.kube.transport import Transport
from core.kube.watch import Watch
from core.model.dialects import POD_GROUPS
from core.server.elector import Elector
from core.server.journal.journal import Journal
from core.server.pilot import HARMLESS, Pilot

log = logging.getLogger(__name__)

_SHORTEST_TIMER_SECONDS = 0.002  # The loop's clock counts whole milliseconds.


class LeaseLost(Exception):
    """Another scheduler may be leading, so what this one had planned is void."""


class Scheduler:
    """A rebuild replaces `engine`, `outbox` and `watches`, so keep no reference to them."""

    def __init__(
        self,
        transport: Transport,
        elector: Elector,
        instance: str,
        new_watches: Callable[[], list[Watch]],
    ) -> None:
        self.rebuilds = 0
        self._transport = transport
        self._elector = elector
        self._lease = elector.lease
        self._instance = instance
        self._new_watches = new_watches
        self._outcomes: Counter[tuple[Kind, Outcome]] = Counter()
        self._earlier_audits = 0
        self._extensions: list[Extension] = []
        self._pilot = self._new_pilot()
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._drifted = asyncio.Event()
        self._electing: asyncio.Task[None] | None = None
        self._readers: set[asyncio.Task[None]] = set()
        self._writers: dict[asyncio.Task[None], Kind] = {}
        self._stepping = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = inf
        transport.may_write = lambda: self.is_leader

    @property
    def engine(self) -> Engine:
        return self._pilot.engine

    @property
    def outbox(self) -> Outbox:
        return self._pilot.outbox

    @property
    def watches(self) -> list[Watch]:
        return self._pilot.watches

    @property
    def synced(self) -> bool:
        return self._pilot.synced

    @property
    def audits(self) -> int:
        return self._earlier_audits + self._pilot.auditor.audits

    @property
    def is_current(self) -> bool:
        return not self._ended.done() and self.synced and self._pilot.is_current

    @property
    def is_leader(self) -> bool:
        """Whether it holds the Lease, and has renewed it lately enough to write."""
        return self._lease.may_write(time.monotonic())

    @property
    def is_stuck(self) -> bool:
        return self._elector.is_stuck

    async def run(self) -> None:
        """Until `stop`. Raises `LeaseLost`, `KubeError` if a first call fails, or any bug."""
        scheduling = self._spawn(self._schedule())
        try:
            await self._ended
        finally:
            scheduling.cancel()
            await self._drain()
            # Only now is all that we wrote there for the next leader to read.
            self._pilot.resign(time.monotonic())
            self._elector.nudge()
            await asyncio.wait([scheduling, self._electing or scheduling])

    def stop(self, error: BaseException | None = None) -> None:
        self._pilot.close()
        if self._ended.done():
            return
        if error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)

    def _new_pilot(self) -> Pilot:
        outbox = Outbox(self._instance)
        outbox.outcomes = self._outcomes
        watches, now = self._new_watches(), time.monotonic()
        engine = Engine(Journal())
        return Pilot(engine, outbox, watches, self._lease, now=now, reopen_watches=self._follow)

    async def _schedule(self) -> None:
        await self._read_lease()
        self._electing = self._spawn(self._elect())
        # Made after the Lease was read, so that one that was free spares the catching up.
        self._pilot = self._new_pilot()
        while True:
            await self._load()
            await self._drifted.wait()
            await self._discard_books()

    async def _read_lease(self) -> None:
        """A scheduler that could never lead must fail at once, and say why."""
        while True:
            reply = await self._transport.send(self._lease.request(time.monotonic(), time.time()))
            if (error := self._lease.settle(reply, time.monotonic())) is None:
                return
            if status_of(error) != 429:
                raise error
            await asyncio.sleep(self._lease.wake_at - time.monotonic())

    async def _elect(self) -> None:
        await asyncio.to_thread(
            self._elector.run, lambda: self._loop.call_soon_threadsafe(self._wake)
        )
        if self._lease.loss:
            for task in self._writers:
                task.cancel()
            raise LeaseLost(self._lease.loss)

    async def _load(self) -> None:
        began = time.monotonic()
        self._extensions = [Extension(kind) for kind in POD_GROUPS]
        transport, deliver = self._transport, self._pilot.deliver
        # These come first, since the pilot decides as soon as its own watches have synced.
        await _together(each.load(transport, deliver) for each in self._extensions)
        await _together(transport.sync(watch, deliver) for watch in self.watches)
        log.info("listed the cluster in %.1f s", time.monotonic() - began)
        self._follow()
        self._wake()
        # That step files the pods. They are most of the heap, and need not be walked again.
        self._loop.call_soon(gc.freeze)

    async def _discard_books(self) -> None:
        """As in a handover, the next list must include whatever these books had ordered."""
        self.rebuilds += 1
        drift = self._pilot.auditor.drift
        log.error("rebuilding the books, which a bug in Corral has made wrong: %s", drift)
        await self._drain()
        await asyncio.sleep(max(0, self._pilot.in_doubt_until - time.monotonic()))
        self._earlier_audits = self.audits
        self._pilot = self._new_pilot()
        self._drifted.clear()
        gc.unfreeze()
        gc.collect()

    async def _drain(self) -> None:
        """Hear the end of the writes in flight that take room."""
        harmless = [task for task, kind in self._writers.items() if kind in HARMLESS]
        for task in (*self._readers, *harmless):
            task.cancel()
        # Unlike `gather`, this leaves the writes running if it is cancelled itself.
        if tasks := (*self._readers, *self._writers):
            await asyncio.wait(tasks)

    def _follow(self) -> None:
        for task in self._readers:
            task.cancel()
        for watch in self.watches:
            following = self._transport.follow(watch, self._pilot.deliver, self._wake)
            self._readers.add(self._spawn(following))
        for each in self._extensions:
            reading = each.follow(self._transport, self._pilot.deliver, self._wake)
            self._readers.add(self._spawn(reading))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._readers.discard(task)
        self._writers.pop(task, None)
        if not task.cancelled() and (error := task.exception()):
            self.stop(error)

    async def _write(self, delivery: Delivery, request: Request) -> None:
        reply = await self._transport.send(request)
        self._pilot.settle(delivery, reply, time.monotonic())
        self._wake()

    def _wake(self) -> None:
        if not self._stepping:
            self._stepping = True
            self._loop.call_soon(self._step)

    def _step(self) -> None:
        self._stepping = False
        try:
            self._pilot.step(time.monotonic(), time.time())
            self._elector.nudge()
            for delivery, request in self._pilot.take(time.monotonic()):
                self._writers[self._spawn(self._write(delivery, request))] = delivery.KIND
            if self._pilot.auditor.drift:
                self._drifted.set()
            self._plan_next_step()
        except Exception as error:
            self.stop(error)

    def _plan_next_step(self) -> None:
        now = time.monotonic()
        due = self._pilot.wake_at(now, time.time())
        if due <= now:
            self._wake()
        # A timer that fires too early costs one empty step, which is cheaper than moving it.
        elif due < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at = due
            self._timer = self._loop.call_later(max(due - now, _SHORTEST_TIMER_SECONDS), self._ring)

    def _ring(self) -> None:
        self._timer_at = inf
        self._wake()


async def _together(lists: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The API server encodes one list while another is decoded here."""
    for failure in filter(None, await asyncio.gather(*lists, return_exceptions=True)):
        raise failure
