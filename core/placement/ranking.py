"""The node sorting policy: how full each node is, whatever the pod."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask, widened
from core.placement.table import Row

# One integer a node sorts by four keys. From the top: not a candidate, fullness, pods, name order.
_NAME_BITS = 20
_POD_BITS = 10
_FULL = 2**31
_NAME_PART = 2**_NAME_BITS - 1
_NEVER = 2**62
# Picking out a row costs about as much as passing over this many.
_PICKING_COST = 8


class Ranking(Index):
    """The emptiest node wins, then the one with the fewest pods, then the first by name.

    Without the second key, pods that ask for nothing would all pile onto one node. Under
    `binpacking` the fullest wins, and the one with the most pods.
    """

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._cost: NDArray[np.int64] = np.zeros(0, np.int64)
        # Those of the latest choice. The next pod's are often nearly the same.
        self._candidates: Mask = np.zeros(0, np.bool_)
        self._stale: set[int] = set()
        self._names_changed = True
        self._sorting = cluster.sorting

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        self._stale.add(row.index)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(new, Node):
            self._stale.add(self.cluster.table.by_name[new.metadata.name].index)
            self._names_changed |= old is None

    def best(self, candidates: Mask) -> Row:
        self._refresh()
        flipped = candidates != self._candidates
        if count := np.count_nonzero(flipped):
            if count * _PICKING_COST < len(flipped):
                self._cost[flipped.nonzero()] ^= _NEVER
            else:
                self._cost ^= flipped * _NEVER
            self._candidates ^= flipped
        return self.cluster.table.row_at(int(self._cost.argmin()))

    def _refresh(self) -> None:
        table = self.cluster.table
        if self._names_changed or len(self._cost) != table.size:
            self._cost = widened(self._cost, table.size) & ~(_NAME_PART | _NEVER)
            self._candidates = np.ones(table.size, np.bool_)
            order = [table.by_name[name].index for name in sorted(table.by_name)]
            self._cost[order] |= np.arange(len(order))
            self._names_changed = False
        if self._sorting is not self.cluster.sorting:
            self._sorting = self.cluster.sorting
            self._stale.update(range(table.size))
        for index in self._stale:
            if row := table.rows[index]:
                load = round(_fullness(row, self._sorting.weights) * _FULL) << _POD_BITS
                load |= min(len(row.pods), 2**_POD_BITS - 1)
                if self._sorting.policy == "binpacking":
                    load = ((_FULL + 1) << _POD_BITS) - 1 - load
                kept = self._cost.item(index) & (_NAME_PART | _NEVER)
                self._cost[index] = load << _NAME_BITS | kept
        self._stale.clear()


def _fullness(row: Row, by_resource: Mapping[str, float]) -> float:
    used = weights = 0.0
    for name, weight in by_resource.items():
        if room := row.allocatable.get(name):
            used += weight * (min(row.used.get(name, 0), room) / room)
            weights += weight
    return used / weights if weights else 0.0
