"""Which write goes next: a state machine without I/O.

A transport calls `add` for each action and `observe` for each watched change, sends what `take`
gives, hands each reply to `settle`, and calls `take` again after any of those or at `wake_at`.
`now` is from any monotonic clock.

Binds go first, then the deletions and patches that lead up to one. Placeholders are created beside
them, since admission can be slow. Conditions, then Events, trickle while any of those is under way
and run many at a time otherwise. Only Events are ever dropped for room; the rest is bounded by the
number of objects.
"""

import heapq
import logging
from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import count
from math import inf
from random import Random

from core.kube.calls import Request
from core.kube.deliveries import (
    BindDelivery,
    ConditionDelivery,
    CreateDelivery,
    DeleteDelivery,
    Delivery,
    EventDelivery,
    Kind,
    NominationDelivery,
    Outcome,
    PatchDelivery,
    StoreDelivery,
    Verdict,
)
from core.kube.errors import KubeError, is_refusal, may_have_landed
from core.kube.replies import Reply
from core.kube.watch import Change
from core.model.actions import Bind, Create, Delete, Mark, Notify, Patch, SayWhy, Store, Write
from core.model.events import Deleted, Event
from core.model.pods import Pod

log = logging.getLogger(__name__)

BINDS_IN_FLIGHT = 48
CREATES_IN_FLIGHT = 48
OTHERS_IN_FLIGHT = 32  # With fewer, each reply wakes the loop alone, which costs a third more CPU.
TRICKLE_SECONDS = 0.1
MAX_EVENTS = 20_000
_EVENT_TURN = 5  # One write in five is an Event's, even while conditions wait.
_LOG_SECONDS = 5


@dataclass(slots=True)
class _Lane:
    """Deliveries of one kind. One that is no longer in `live` is never sent again."""

    live: dict[Hashable, Delivery] = field(default_factory=dict)
    ready: OrderedDict[Hashable, Delivery] = field(default_factory=OrderedDict)
    in_flight: int = 0
    paused_until: float = -inf
    logged_at: float = -inf

    def put(self, delivery: Delivery) -> None:
        self.live[delivery.key] = self.ready[delivery.key] = delivery

    def cancel(self, key: Hashable) -> None:
        self.ready.pop(key, None)
        self.live.pop(key, None)

    def is_open(self, now: float) -> bool:
        return bool(self.ready) and now >= self.paused_until

    def send(self, now: float) -> tuple[Delivery, Request]:
        _, delivery = self.ready.popitem(last=False)
        self.in_flight += 1
        return delivery, delivery.request(now)


class Outbox:
    def __init__(self, instance: str, random: Random | None = None) -> None:
        self.outcomes: Counter[tuple[Kind, Outcome]] = Counter()
        self._instance = instance
        self._random = random or Random()
        self._lanes = {kind: _Lane() for kind in Kind}
        *self._urgent, self._creates, self._conditions, self._events = self._lanes.values()
        self._binds, self._deletes, self._patches = self._urgent
        self._later: list[tuple[float, int, Delivery]] = []
        self._serial = count()
        self._others_sent = 0
        self._trickle_at = -inf

    @property
    def binds_queued(self) -> int:
        """Binds, deletions and patches that wait only for their turn."""
        return len(self._binds.ready) + len(self._deletes.ready) + len(self._patches.ready)

    @property
    def is_busy(self) -> bool:
        """Whether any write that leads to a node is under way."""
        return bool(self._urgent_in_flight() or self.binds_queued or self._creates.in_flight)

    def unfinished(self, kind: Kind) -> int:
        return len(self._lanes[kind].live)

    def add(self, action: Write, unix_seconds: float) -> None:
        match action:
            case Bind():
                self._conditions.cancel(action.pod.metadata.uid)
                self._binds.put(BindDelivery(action))
            case Patch():
                self._patches.put(PatchDelivery(action))
            case Mark() | Delete():
                self._deletes.put(DeleteDelivery(action, unix_seconds))
            case Create():
                self._creates.put(CreateDelivery(action))
            case Store():
                self._patches.put(StoreDelivery(action))
            case SayWhy() if action.nominee:
                self._conditions.cancel(action.pod.metadata.uid)
                self._patches.put(NominationDelivery(action, unix_seconds))
            case SayWhy():
                self._conditions.put(ConditionDelivery(action, unix_seconds))
            case Notify():
                self._add_event(action, unix_seconds)

    def observe(self, change: Change) -> None:
        """Once a pod is bound or gone, nothing that was ordered for it matters any more."""
        pod = change.object
        if isinstance(pod, Pod) and (pod.spec.node_name or isinstance(change, Deleted)):
            self._binds.cancel(pod.metadata.uid)
            self._conditions.cancel(pod.metadata.uid)

    def take(self, now: float) -> list[tuple[Delivery, Request]]:
        """What to send right now. Each must come back through `settle`."""
        while self._later and self._later[0][0] <= now:
            delivery = heapq.heappop(self._later)[2]
            lane = self._lanes[delivery.KIND]
            if lane.live.get(delivery.key) is delivery:
                lane.put(delivery)
        taken: list[tuple[Delivery, Request]] = []
        room = BINDS_IN_FLIGHT - self._urgent_in_flight()
        for lane in self._urgent:
            while len(taken) < room and lane.is_open(now):
                taken.append(lane.send(now))
        while self._creates.in_flight < CREATES_IN_FLIGHT and self._creates.is_open(now):
            taken.append(self._creates.send(now))
        while now >= self._others_at() and (other := self._next_other(now)):
            taken.append(other.send(now))
            self._others_sent += 1
            self._trickle_at = now + TRICKLE_SECONDS
        return taken

    @property
    def wake_at(self) -> float | None:
        """When `take` would give more though nothing else has happened."""
        due = self._later[0][0] if self._later else inf
        for lane in self._urgent:
            if lane.ready and self._urgent_in_flight() < BINDS_IN_FLIGHT:
                due = min(due, lane.paused_until)
        if self._creates.ready and self._creates.in_flight < CREATES_IN_FLIGHT:
            due = min(due, self._creates.paused_until)
        for lane in (self._conditions, self._events):
            if lane.ready:
                due = min(due, max(lane.paused_until, self._others_at()))
        return None if due == inf else due

    def settle(self, delivery: Delivery, reply: Reply, now: float) -> Event | None:
        """Take in a reply, and give what the engine must be told."""
        lane = self._lanes[delivery.KIND]
        lane.in_flight -= 1
        verdict = delivery.judge(reply, now)
        self.outcomes[delivery.KIND, verdict.outcome] += 1
        if verdict.error:
            self._complain(delivery, verdict, now)
        if verdict.outcome is Outcome.OK and isinstance(delivery, ConditionDelivery):
            say = delivery.say
            warning = Notify(say.pod, "FailedScheduling", "Scheduling", say.message, warning=True)
            self._add_event(warning, delivery.unix_seconds)
        if lane.live.get(delivery.key) is not delivery:
            return None
        if verdict.outcome is Outcome.CHECKED:
            self._defer(delivery, verdict.not_before)
        elif verdict.outcome is Outcome.RETRIED and verdict.error:
            self._back_off(delivery, verdict.error, now)
        else:
            del lane.live[delivery.key]
        return verdict.event

    def _add_event(self, notify: Notify, unix_seconds: float) -> None:
        lane = self._events
        delivery = EventDelivery(notify, unix_seconds, next(self._serial), self._instance)
        if isinstance(same := lane.ready.get(delivery.key), EventDelivery):
            delivery.count += same.count
        lane.put(delivery)
        if not isinstance(notify.regarding, Pod):
            # News of a node is rare, and must not wait behind a backlog of pods.
            lane.ready.move_to_end(delivery.key, last=False)
        if len(lane.live) > MAX_EVENTS:
            lane.cancel(next(reversed(lane.ready)))
            self.outcomes[Kind.EVENT, Outcome.DROPPED] += 1

    def _urgent_in_flight(self) -> int:
        return self._binds.in_flight + self._deletes.in_flight + self._patches.in_flight

    def _others_at(self) -> float:
        """The earliest time for one more condition or Event."""
        if self._conditions.in_flight + self._events.in_flight >= OTHERS_IN_FLIGHT:
            return inf
        return self._trickle_at if self.is_busy else -inf

    def _next_other(self, now: float) -> _Lane | None:
        events_turn = self._others_sent % _EVENT_TURN == _EVENT_TURN - 1
        if self._conditions.is_open(now) and not (events_turn and self._events.is_open(now)):
            return self._conditions
        return self._events if self._events.is_open(now) else None

    def _back_off(self, delivery: Delivery, error: KubeError, now: float) -> None:
        delivery.failures += 1
        again_at = now + delivery.BACKOFF.seconds(delivery.failures, error, self._random)
        self._defer(delivery, again_at)
        # A server that is throttling or away would turn down the whole lane. Only a first failure
        # pauses it, so that one pod that keeps failing cannot hold back the others.
        if delivery.failures == 1 and not may_have_landed(error) and not is_refusal(error):
            lane = self._lanes[delivery.KIND]
            lane.paused_until = max(lane.paused_until, again_at)

    def _defer(self, delivery: Delivery, until: float) -> None:
        heapq.heappush(self._later, (until, next(self._serial), delivery))

    def _complain(self, delivery: Delivery, verdict: Verdict, now: float) -> None:
        """Failures come in thousands, so the log gets a sample and the metrics get them all."""
        kind, lane = delivery.KIND, self._lanes[delivery.KIND]
        if now - lane.logged_at >= _LOG_SECONDS:
            lane.logged_at = now
            log.warning("%s for %s %s: %s", kind, delivery.subject, verdict.outcome, verdict.error)
