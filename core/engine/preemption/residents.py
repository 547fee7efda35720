"""Every charged pod as a row in a few columns, so that victims are sifted without a loop."""

from collections.abc import Iterable
from math import inf

import numpy as np
from numpy.typing import NDArray

from core.engine.books import Books
from core.engine.gangs.aims import Prospects
from core.engine.preemption.laws import Scope
from core.engine.preemption.victims import awaited_until, base_rank, can_ever_go
from core.model.disruption import PriorityClass
from core.model.objects import ApiObject
from core.model.resources import Amounts, add_to
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Column, Mask, Scores, widened
from core.placement.table import Row
from core.queues.tree import Queue

_NEVER = 2.0**40


class Residents(Index):
    """The columns are brought up to date only when they are read, so a trial costs them nothing."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.pods: list[TrackedPod | None] = []
        self.queues: Column[str] = Column(0)
        self.row: NDArray[np.intp] = np.zeros(0, np.intp)
        self.rank: NDArray[np.intp] = np.zeros(0, np.intp)
        self.priority: Scores = np.zeros(0)
        self.is_leaving: Mask = np.zeros(0, np.bool_)
        self.has_devices: Mask = np.zeros(0, np.bool_)
        self._awaited_until: Scores = np.zeros(0)
        self._requests: dict[str, Scores] = {}
        self._slots: dict[TrackedPod, int] = {}
        self._spare: list[int] = []
        self._stale: dict[TrackedPod, None] = {}

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if sign > 0:
            self._stale[pod] = None
            return
        self._stale.pop(pod, None)
        if (slot := self._slots.pop(pod, None)) is not None:
            self.pods[slot], self.priority[slot], self.is_leaving[slot] = None, inf, False
            self.queues.put(slot, None)
            self._spare.append(slot)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(old or new, PriorityClass):
            self._stale |= dict.fromkeys(self._slots)

    def request(self, name: str) -> Scores:
        if name not in self._requests:
            amounts = (pod.request.get(name, 0) if pod else 0 for pod in self.pods)
            self._requests[name] = np.fromiter(amounts, np.float64, len(self.pods))
        return self._requests[name]

    def stuck(self, now: float) -> Mask:
        self._refresh()
        return self.is_leaving & (self._awaited_until <= now)

    def going(self, now: float) -> Mask:
        """The pods whose room counts as coming free."""
        return ~self.stuck(now) & self.is_leaving

    def within(self, books: Books, scope: Scope) -> Mask:
        """The pods that the scope may take, each judged alone."""
        self._refresh()
        queues = [books.ledger.tree.get(path) if path else None for path in self.queues.values]
        limits = np.array([min(scope.limit(queue), _NEVER) for queue in queues])
        mask = (self.priority <= limits[self.queues.ids]) & ~self.is_leaving
        protected = [scope.protected(queue) if queue else set() for queue in queues]
        for name in set().union(*protected):
            has_it = np.array([name in names for names in protected])
            mask &= ~has_it[self.queues.ids] | (self.request(name) == 0)
        return mask

    def _refresh(self) -> None:
        rows = self.cluster.table.by_name
        for pod in self._stale:
            if (slot := self._slots.get(pod)) is None:
                slot = self._slots[pod] = self._spare.pop() if self._spare else self._grow()
            self.pods[slot], self.row[slot] = pod, rows[pod.node].index
            self.priority[slot] = pod.shape.spec.priority if can_ever_go(pod) else inf
            self.rank[slot], self.is_leaving[slot] = base_rank(self.cluster, pod), pod.is_leaving
            self._awaited_until[slot] = awaited_until(pod)
            self.has_devices[slot] = bool(pod.devices)
            self.queues.put(slot, pod.queue or None)
            for name, column in self._requests.items():
                column[slot] = pod.request.get(name, 0)
        self._stale.clear()

    def _grow(self) -> int:
        old = len(self.pods)
        size = max(len(self._slots) + len(self._stale), old + old // 4 + 16)
        self.pods += [None] * (size - old)
        self._spare = list(range(size - 1, old, -1))
        self.queues.ids, self.row = widened(self.queues.ids, size), widened(self.row, size)
        self.rank, self.is_leaving = widened(self.rank, size), widened(self.is_leaving, size)
        self.has_devices = widened(self.has_devices, size)
        self._awaited_until = widened(self._awaited_until, size)
        self.priority = np.pad(self.priority, (0, size - old), constant_values=inf)
        self._requests = {name: widened(each, size) for name, each in self._requests.items()}
        return old


def prospects(books: Books, scope: Scope, now: float) -> Prospects:
    residents, size = books.cluster.index(Residents), books.cluster.table.size
    takeable, leaving = residents.within(books, scope), residents.going(now)

    def by_node(pods: Mask, name: str) -> Scores:
        return np.bincount(residents.row[pods], residents.request(name)[pods], size).astype(float)

    return lambda name: (by_node(leaving, name), by_node(takeable, name))


def stuck_under(books: Books, queue: Queue, now: float) -> Amounts:
    """The part of what is leaving a queue that nobody waits for any more."""
    total: dict[str, int] = {}
    if queue.account.leaving:
        residents = books.cluster.index(Residents)
        for slot in np.flatnonzero(residents.stuck(now)).tolist():
            pod = residents.pods[slot]
            if pod and pod.queue and queue in books.ledger.application_of[pod].queue.lineage:
                add_to(total, pod.request)
    return total


def likeliest(books: Books, scope: Scope, short: Amounts, most: int) -> Iterable[TrackedPod]:
    """Pods anywhere that would best make up a shortfall of quota."""
    residents = books.cluster.index(Residents)
    mask = residents.within(books, scope)
    cover = np.add.reduce([np.minimum(residents.request(k) / n, 1) for k, n in short.items()])
    found = np.flatnonzero(mask & (cover > 0))
    found = found[np.lexsort((residents.priority[found], -cover[found], residents.rank[found]))]
    return filter(None, map(residents.pods.__getitem__, found[:most].tolist()))
