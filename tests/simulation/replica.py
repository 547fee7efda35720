"""One scheduler process. It stands where `core/server/scheduler.py` and the transports do.

It only carries bytes and keeps time. What to do and when is asked of the real pilot, watches,
outbox and Lease.
"""

from functools import partial
from math import inf

from core.engine.engine import Engine
from core.kube.errors import ApiError, KubeError
from core.kube.lease import Lease
from core.kube.outbox import Outbox
from core.model.keys import SYSTEM_NAMESPACE
from core.server import sources
from core.server.pilot import HARMLESS, Pilot
from tests.simulation.clock import EPOCH, Violation

_STEP_SECONDS = 0.002
_MOST_STEPS_IN_A_ROW = 500


class Replica:
    def __init__(self, name, network, *, heard, exited):
        """`heard` gets this and each change that it is told of, and `exited` gets this."""
        self.name = name
        self.is_alive = True
        self.pilot = None
        # It is killed after sending so many more writes.
        self.writes_left = inf
        self._network, self._clock, self._random = network, network.clock, network.random
        self._heard, self._exited = heard, exited
        self._epoch = EPOCH + self._random.uniform(-1, 1)
        self.lease = Lease(SYSTEM_NAMESPACE, name, self._random)
        self._lease_at = inf
        self._is_calling_lease = False
        self._readers = []
        self._is_stopping = False
        self._writes = 0
        self._step_at = inf
        self._steps_in_a_row = 0
        self._backlog = None
        self._call_lease()

    def __str__(self):
        return self.name

    def kill(self, why="is killed"):
        if self.is_alive:
            self._clock.note(self, why)
            self.is_alive = False
            self._network.disturbed_at = self._clock.now
            self._stop_reading()
            self._exited(self)

    def terminate(self):
        self.run(self._drain)

    def pause(self, seconds):
        if self._backlog is None:
            self._backlog = []
            self._clock.after(seconds, self._resume)

    def run(self, call, *args):
        """Everything that happens in the process comes through here."""
        if self._backlog is not None:
            self._backlog.append((call, args))
        elif self.is_alive:
            call(*args)

    def send(self, request, reply_to):
        self._network.call(self, request, partial(self.run, reply_to))

    def deliver(self, change):
        self._heard(self, change.object)
        self.pilot.deliver(change)

    def wake(self, seconds=_STEP_SECONDS):
        if (due := self._clock.now + seconds) < self._step_at:
            self._step_at = due
            self._clock.at(due, self.run, self._step, due)

    def _resume(self):
        """A step goes first, since that is the worst order: it has heard nothing yet."""
        self._clock.note(self, "wakes up")
        backlog, self._backlog = self._backlog, None
        if self.pilot:
            self.run(self._step, self._step_at)
        for call, args in backlog:
            self.run(call, *args)

    def _call_lease(self):
        self._is_calling_lease, now = True, self._clock.now
        self.send(self.lease.request(now, self._epoch + now), self._settle_lease)

    def _settle_lease(self, reply):
        self._is_calling_lease, was_held = False, self.lease.is_held
        error = self.lease.settle(reply, self._clock.now)
        if self.lease.is_held and not was_held:
            self._clock.note(self, "leads")
        if self.pilot is None and error:
            self.kill(f"cannot start: {error}")
        elif self.pilot is None:
            self._start()
        else:
            self._step(self._step_at)

    def _nudge_lease(self):
        if self._is_calling_lease:
            return
        if self.lease.is_over:
            self.kill(f"exits {self.lease.loss}")
        elif (due := self.lease.wake_at) <= self._clock.now:
            self._lease_at = inf
            self._call_lease()
        elif due != self._lease_at:
            self._lease_at = due
            self._clock.at(due, self.run, self._nudge_lease)

    def _start(self):
        watches = sources.watches(SYSTEM_NAMESPACE, self._random)
        self.pilot = Pilot(
            Engine(),
            Outbox(self.name, self._random),
            watches,
            self.lease,
            now=self._clock.now,
            reopen_watches=self._follow,
        )
        self._load(iter(watches))
        self._nudge_lease()

    def _load(self, watches):
        if watch := next(watches, None):
            self._readers = [Reader(self, self._network, watch, partial(self._load, watches))]
        else:
            self._follow()
            self.wake()

    def _follow(self):
        self._stop_reading()
        self._readers = [Reader(self, self._network, watch) for watch in self.pilot.watches]

    def _stop_reading(self):
        for reader in self._readers:
            reader.cancel()

    def _drain(self):
        if self.pilot is None:
            self.kill("exits")
            return
        self._is_stopping = True
        self.pilot.close()
        self._stop_reading()
        if not self._writes:
            self.pilot.resign(self._clock.now)
            self._nudge_lease()

    def _step(self, planned):
        if planned != self._step_at:
            return
        self._step_at, pilot, now = inf, self.pilot, self._clock.now
        pilot.step(now, self._epoch + now)
        if pilot.auditor.drift:
            raise Violation("books", f"{self}: {pilot.auditor.drift}")
        for delivery, request in pilot.take(now):
            if not self.writes_left:
                self.kill()
                return
            self.writes_left -= 1
            self._writes += delivery.KIND not in HARMLESS
            self.send(request, partial(self._settle, delivery))
        self._nudge_lease()
        due = pilot.wake_at(now, self._epoch + now)
        self._steps_in_a_row = self._steps_in_a_row + 1 if due <= now else 0
        if self._steps_in_a_row > _MOST_STEPS_IN_A_ROW:
            raise Violation("idle", f"{self} never sleeps")
        self.wake(max(due - now, _STEP_SECONDS))

    def _settle(self, delivery, reply):
        self.pilot.settle(delivery, reply, self._clock.now)
        self.wake()
        if delivery.KIND not in HARMLESS:
            self._writes -= 1
            if self._is_stopping:
                self._drain()


class Reader:
    """Makes one watch's requests for ever, or only until it is synced if `loaded` is given."""

    def __init__(self, replica, network, watch, loaded=None):
        self._replica, self._network, self._clock = replica, network, network.clock
        self._watch, self._loaded = watch, loaded
        self._stream = None
        self._is_cancelled = False
        self._ask()

    def cancel(self):
        self._is_cancelled = True
        self._hang_up()

    def _hang_up(self):
        if self._stream:
            self._stream.close()
            self._stream = None

    def _ask(self):
        if self._is_cancelled:
            return
        request = self._watch.request(self._clock.now)
        if "watch=true" in request.path:
            reader = partial(self._replica.run, self._read)
            self._stream = self._network.watch(self._replica, request, reader)
        else:
            self._replica.send(request, self._read_list)

    def _read_list(self, reply):
        if not self._is_cancelled and self._take(reply):
            self._take(None)

    def _read(self, stream, item):
        if stream is self._stream:
            self._take(item)

    def _take(self, item):
        """A chunk, `None` for the end, or an error. Says whether all is well."""
        watch, now = self._watch, self._clock.now
        if not self._loaded:
            self._replica.wake()
        try:
            if isinstance(item, KubeError):
                raise item
            for change in watch.ended(now) if item is None else watch.feed(item):
                self._replica.deliver(change)
        except KubeError as error:
            self._hang_up()
            self._retry(error)
            return False
        if item is None:
            self._hang_up()
            (self._loaded if self._loaded and watch.synced else self._ask)()
        return True

    def _retry(self, error):
        failed = self._watch.first_list_failed if self._loaded else self._watch.failed
        try:
            if self._loaded and not isinstance(error, ApiError):
                raise error
            self._clock.after(failed(error, self._clock.now), self._replica.run, self._ask)
        except KubeError:
            self._replica.kill(f"cannot start: {error}")
