"""Which nodes could be cleared for a pod, the most promising first, without visiting them.

The residents' columns give each node a cost that no real set of victims can beat, so a search can
stop at the first node that meets it.
"""

from collections.abc import Iterable
from heapq import heappop, heappush

import numpy as np

from core.engine.books import Books
from core.engine.preemption.laws import Scope
from core.engine.preemption.residents import Residents
from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.placement.columns import Mask
from core.placement.filters import devices
from core.placement.holds import Holds

# Budgets broken, the worst victim's rank, and the number of victims.
Cost = tuple[int, int, int]

_ROUNDING = 1e-9


class Survey:
    """A queue of nodes by cost. It may be out of date, which only makes it a worse guide."""

    def __init__(self, books: Books, scope: Scope, pod: TrackedPod, mask: Mask, now: float) -> None:
        """It narrows `mask`, the nodes on which evictions could help the pod."""
        cluster = books.cluster
        table, residents = cluster.table, cluster.index(Residents)
        takeable = np.flatnonzero(residents.within(books, scope))
        leaving = np.flatnonzero(residents.going(now))
        rows, size = residents.row[takeable], table.size
        self._mask = mask
        fewest = np.zeros(size)
        if pod.devices and not isinstance(vetoes := devices.check(cluster, pod), Refusal):
            freeable, freeing = (
                np.bincount(residents.row[pods], residents.has_devices[pods], size) > 0
                for pods in (takeable, leaving)
            )
            for veto in vetoes:
                mask &= veto.allowed | freeable | freeing
                fewest[~veto.allowed & ~freeing] = 1
        for name, amount in pod.request.items():
            requests = residents.request(name)
            coming = np.bincount(residents.row[leaving], requests[leaving], size).astype(float)
            short = amount - coming - table.free(name)
            if (held := cluster.index(Holds).held_from(pod, name)) is not None:
                short += held
            if (short[mask] > 0).any():
                amounts, largest = requests[takeable], np.ones(size)
                np.maximum.at(largest, rows, amounts)
                mask &= short <= np.bincount(rows, amounts, size) * (1 + _ROUNDING)
                fewest = np.maximum(fewest, np.ceil(short / largest - _ROUNDING))
        rank = np.full(size, 2**8)
        np.minimum.at(rank, rows, residents.rank[takeable] * scope.evicts)
        rank *= fewest > 0
        found = np.flatnonzero(mask)
        found = found[np.lexsort((fewest[found], rank[found]))][::-1]
        self._unseen, self._rank, self._fewest = found.tolist(), rank, fewest
        self._seen: list[tuple[Cost, int]] = []

    def could_beat(self, costs: Iterable[Cost]) -> bool:
        """Whether some node is left that may cost less than all of these."""
        if not self._seen and not self._unseen:
            return False
        hope = self._seen[0][0] if self._seen_is_next() else self._hope(self._unseen[-1])
        return all(hope < cost for cost in costs)

    def pop(self) -> int:
        return heappop(self._seen)[1] if self._seen_is_next() else int(self._unseen.pop())

    def push(self, index: int, cost: Cost) -> None:
        if index < len(self._mask) and self._mask[index]:
            heappush(self._seen, (cost, index))

    def _seen_is_next(self) -> bool:
        if not self._seen or not self._unseen:
            return bool(self._seen)
        return self._seen[0][0] <= self._hope(self._unseen[-1])

    def _hope(self, index: int) -> Cost:
        return 0, int(self._rank[index]), int(self._fewest[index])
