"""When to decide and when a write may start: the loop's own decisions, without I/O or clocks.

A driver lists and follows the `watches`, passing each change to `deliver`. After any change, any
reply, any call on the Lease, and at `wake_at`, it calls `step` and sends what `take` gives. Each
reply goes to `settle`. `now` is from any monotonic clock.

    standing by ──the last leader's writes have ended──> catching up ──the Lease is ours──> leading

Catching up is skipped if those writes had ended before the first list began.
"""

import logging
from collections.abc import Callable
from math import inf

from core.engine.engine import Engine
from core.kube import writes
from core.kube.calls import Request
from core.kube.deliveries import Delivery, Kind
from core.kube.errors import KubeError
from core.kube.lease import Lease
from core.kube.outbox import Outbox
from core.kube.replies import Reply
from core.kube.watch import Change, Watch
from core.model.actions import Log
from core.server.auditor import Auditor

log = logging.getLogger(__name__)

# Writes that take no room, so that the next leader need not know how they ended.
HARMLESS = (Kind.CONDITION, Kind.EVENT)

# A decision ages while its bind waits, so the engine is kept only just ahead of the API server.
_SLICE = 64
_FEW_BINDS = 16
# A resumed watch replays what was missed and does not say when it has, so it is given a moment.
_RESUME_SECONDS = 0.5


class Pilot:
    def __init__(
        self,
        engine: Engine,
        outbox: Outbox,
        watches: list[Watch],
        lease: Lease,
        *,
        now: float,
        reopen_watches: Callable[[], None],
    ) -> None:
        """No list may have begun before `now`. `reopen_watches` must abandon their requests."""
        self.engine = engine
        self.outbox = outbox
        self.watches = watches
        self.auditor = Auditor(engine)
        self.synced = False
        # Until this time, a write whose answer was lost can still land.
        self.in_doubt_until = -inf
        self._lease = lease
        self._reopen_watches = reopen_watches
        self._is_standby = True
        engine.set_dormant(dormant=True)
        self._complete_as_of = now
        self._resumed_at = -inf
        self._is_closed = False

    @property
    def is_current(self) -> bool:
        """Whether it knows the cluster well enough to decide. Half a relist would not do."""
        return all(watch.current for watch in self.watches)

    def deliver(self, change: Change) -> None:
        self.auditor.note_change()
        self.outbox.observe(change)
        self.engine.apply(change)

    def settle(self, delivery: Delivery, reply: Reply, now: float) -> None:
        if (
            isinstance(reply, KubeError)
            and delivery.may_still_land(reply)
            and delivery.KIND not in HARMLESS
        ):
            self.in_doubt_until = now + writes.DEADLINE_SECONDS
        if event := self.outbox.settle(delivery, reply, now):
            self.engine.apply(event)

    def close(self) -> None:
        """Decide and send no more. Steps still keep the Lease, for the writes in flight."""
        self._is_closed = True

    def resign(self, now: float) -> None:
        """Call it once closed, when every write that takes room has been settled."""
        self._lease.resign(release=now >= self.in_doubt_until)

    def step(self, now: float, unix_seconds: float) -> None:
        is_current = self.is_current and not self._is_closed
        self.synced = self.synced or all(watch.synced for watch in self.watches)
        if self.synced and not is_current:
            self._resumed_at = inf
        elif self._resumed_at == inf:
            self._resumed_at = now + _RESUME_SECONDS
        if self._is_standby and is_current:
            self._take_over(now)
        if self._deciding_at(now, unix_seconds) <= now:
            self._decide(unix_seconds)
        if self._may_audit:
            self.auditor.step(now)
            if self.auditor.drift:
                self.close()
        # A watch that opens only to fail is current for a moment, in which nothing is decided.
        is_steady = is_current and now >= self._resumed_at
        is_stalled = self._is_standby and self._lease.is_held
        self._lease.vouch(now, can_lead=is_steady and not is_stalled)

    def take(self, now: float) -> list[tuple[Delivery, Request]]:
        return self.outbox.take(now) if self._may_send(now) else []

    def wake_at(self, now: float, unix_seconds: float) -> float:
        writing_at = self.outbox.wake_at if self._may_send(now) else None
        return min(
            self._deciding_at(now, unix_seconds),
            inf if writing_at is None else writing_at,
            self._catching_up_at,
            self.auditor.wake_at if self._may_audit else inf,
        )

    @property
    def _may_audit(self) -> bool:
        return self.synced and not self._is_closed

    @property
    def _catching_up_at(self) -> float:
        quiet_at = self._lease.quiet_at
        is_needed = self._is_standby and self._complete_as_of < quiet_at
        return quiet_at if is_needed and self.is_current and not self._is_closed else inf

    def _may_send(self, now: float) -> bool:
        return not self._is_closed and self._lease.may_write(now)

    def _take_over(self, now: float) -> None:
        is_held = self._lease.is_held  # First, since it is what keeps `quiet_at` from moving.
        if (due := self._catching_up_at) <= now:
            self._complete_as_of = now
            for watch in self.watches:
                watch.catch_up()
            self._reopen_watches()
        elif is_held and due == inf and not any(watch.is_catching_up for watch in self.watches):
            self._is_standby = False
            self.engine.set_dormant(dormant=False)

    def _deciding_at(self, now: float, unix_seconds: float) -> float:
        """A standby's engine decides too: it places no pod, but keeps its books tidy."""
        if (
            not self.synced
            or self._is_closed
            or (not self._is_standby and not self._lease.may_write(now))
            or self.outbox.binds_queued >= _FEW_BINDS
            or (due := self.engine.wake_at) is None
        ):
            return inf
        return max(now + (due - unix_seconds), self._resumed_at)

    def _decide(self, unix_seconds: float) -> None:
        for action in self.engine.decide(unix_seconds, _SLICE):
            if isinstance(action, Log):
                log.log(logging.WARNING if action.warning else logging.INFO, "%s", action.message)
            elif not self._is_standby:
                self.outbox.add(action, unix_seconds)
