"""Bringing a queue back towards a maximum that it is over, once its delay has passed.

Victims are taken only while they stay within the excess, so a queue can remain a little over.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from heapq import heapify, heappop, heappush
from math import inf

from core.engine.books import Trial
from core.engine.gangs.gang import Gang
from core.engine.gangs.gangs import Gangs
from core.engine.preemption.evictions import Evictions
from core.engine.preemption.laws import Scope, can_lose
from core.engine.preemption.tolls import Loss, Toll
from core.engine.workbench import Workbench
from core.model.resources import Amounts
from core.model.tracked import TrackedPod
from core.queues.tree import Queue


class _OverMaximum(Scope):
    evicts = True

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def limit(self, queue: Queue | None) -> float:
        return inf if queue and queue.terms.properties.preemption_policy != "disabled" else -inf

    def allows(self, queue: Queue, loss: Amounts, *, is_whole_gang: bool) -> bool:
        excess = _excess(self._queue)
        below = queue.lineage[: queue.lineage.index(self._queue) + 1]
        return (
            not excess.keys().isdisjoint(loss)
            and all(loss.get(name, 0) <= amount for name, amount in excess.items())
            and all(can_lose(each, loss, is_whole_gang=is_whole_gang) for each in below)
        )


class QuotaCuts:
    def __init__(self, bench: Workbench, evictions: Evictions, gangs: Gangs) -> None:
        self.is_dormant = False
        self._bench = bench
        self._ledger = bench.books.ledger
        self._evictions = evictions
        self._gangs = gangs
        # When each queue was found to be over.
        self._over: dict[Queue, float] = {}
        self._stale: dict[Queue, None] = {}

    @property
    def is_stale(self) -> bool:
        return bool(self._stale)

    def touch(self, queues: Iterable[Queue]) -> None:
        """Their terms have changed, or their usage other than by a Binding of ours."""
        if not self.is_dormant and (self._ledger.partition.quota_preemption or self._over):
            self._stale |= dict.fromkeys(queues)

    def moved(self, pod: TrackedPod) -> None:
        if self._ledger.partition.quota_preemption and pod in self._ledger.application_of:
            self.touch(self._ledger.application_of[pod].queue.lineage)

    def review(self) -> None:
        timers, is_on = self._bench.timers, self._ledger.partition.quota_preemption
        stale, self._stale = self._stale, {}
        for queue in sorted(stale, key=lambda each: -len(each.lineage)):
            delay = queue.terms.properties.quota_preemption_delay_seconds
            if not (is_on and delay and not queue.is_dynamic and _excess(queue)):
                self._over.pop(queue, None)
                timers.cancel((self, queue))
            elif (due := self._over.setdefault(queue, timers.now) + delay) > timers.now:
                timers.at(due, (self, queue), partial(self.touch, (queue,)))
            else:
                del self._over[queue]
                timers.cancel((self, queue))
                message = f"Preempted because queue {queue.path} is over its maximum."
                self._evictions.begin(self._losses(queue, self._gangs.of), message)

    def _losses(self, queue: Queue, gangs: Mapping[TrackedPod, Gang]) -> list[Loss]:
        """Leaves that are over a maximum further down give first, or it would be paid for twice.
        Then each gives in proportion to what it uses above its guarantee."""
        excess = _excess(queue)
        with Trial(self._bench.books) as trial:
            toll = Toll(self._bench.books, trial, _OverMaximum(queue), gangs)
            by_leaf: dict[Queue, list[tuple[tuple[object, ...], TrackedPod]]] = {}
            for pod, application in self._ledger.application_of.items():
                if queue in application.queue.lineage and (loss := toll.loss_of(pod)):
                    by_leaf.setdefault(application.queue, []).append((_order(pod, loss), pod))
            spare = {leaf: _surplus(leaf, excess) or 1.0 for leaf in by_leaf}

            def turn(leaf: Queue) -> tuple[bool, float, float, str, Queue]:
                below = leaf.lineage[: leaf.lineage.index(queue)]
                is_within = all(excess.keys().isdisjoint(_excess(each)) for each in below)
                left = _surplus(leaf, excess) / spare[leaf]
                return is_within, -left, -spare[leaf], leaf.path, leaf

            turns = list(map(turn, by_leaf))
            heapify(turns)
            for heap in by_leaf.values():
                heapify(heap)
            while turns:
                *_, leaf = heappop(turns)
                order, pod = heappop(by_leaf[leaf])
                if (loss := toll.loss_of(pod)) and _order(pod, loss) > order:
                    heappush(by_leaf[leaf], (_order(pod, loss), pod))
                elif loss:
                    toll.take(loss)
                if by_leaf[leaf]:
                    heappush(turns, turn(leaf))
            return toll.losses


def _excess(queue: Queue) -> dict[str, int]:
    over = {name: queue.account.staying(name) - cap for name, cap in queue.terms.quota.max.items()}
    return {name: amount for name, amount in over.items() if amount > 0}


def _surplus(leaf: Queue, excess: Amounts) -> float:
    guaranteed = leaf.terms.guaranteed
    return sum(
        max(leaf.account.staying(name) - guaranteed.get(name, 0), 0) / amount
        for name, amount in excess.items()
    )


def _order(pod: TrackedPod, loss: Loss) -> tuple[object, ...]:
    meta = pod.pod.metadata
    return loss.breaks, loss.rank, pod.shape.spec.priority, -meta.created, meta.uid
