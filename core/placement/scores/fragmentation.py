"""Packing: how little a placement adds to the devices that pods like the present ones cannot use.

This is the idea of fragmentation gradient descent (Weng et al., USENIX ATC 2023). A node's free
devices are judged twice, and the two figures are added:

- all of them, times the share of the mix that does not fit the node at all;
- those beyond what its free CPU and memory can serve, at the mix's average for a device.

The first alone sees no harm until the last pod has stopped fitting, when it is too late.
"""

import numpy as np
from numpy.typing import NDArray

from core.model.accelerators import accelerators_in
from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Column, Mask, Scores, widened
from core.placement.mix import WHOLE, Demand, Mix, Size, measured, size_of
from core.placement.table import NodeTable, Row

# Costs are whole numbers, so that ties are exact: stranded devices in steps of 1/_STEPS, and
# below those the free devices, up to _TIES.
_STEPS = 2**12
_TIES = 2**10
_MOST_DEVICES = 2**24

_Ids = NDArray[np.intp] | slice


class _Leftovers:
    """What nodes have free beside one kind of device. Nodes with the same are judged as one.

    Nodes without a free device have no value in the column, which stands for nothing free.
    """

    def __init__(self, device: str, table: NodeTable) -> None:
        self.stale = set(range(table.size))
        self._names = measured(device)
        self._column: Column[Size] = Column(table.size)
        # These go by the column's ids. `_stranded` holds for `_demand`, and `_costs` for that and
        # a pod of `_size`, so the next pod of a Job has only one new leftover to judge.
        self._free: Scores = np.zeros((3, 1))
        self._stranded: Scores = np.zeros(1)
        self._costs: Scores = np.zeros(1)
        self._demand: Demand | None = None
        self._size: Size | None = None

    def scores(self, table: NodeTable, size: Size, demand: Demand) -> Scores:
        """A figure means nothing where the pod does not fit."""
        fresh, every = self._refresh(table), slice(len(self._column.values))
        if demand is not self._demand:
            self._judge(every, every, size, demand)
        elif size != self._size:
            self._judge(fresh, every, size, demand)
        elif len(fresh):
            self._judge(fresh, fresh, size, demand)
        self._demand, self._size = demand, size
        costs = self._costs[every]
        scores: Scores = (costs.max() - costs).take(self._column.ids)
        return scores

    def _judge(self, unknown: _Ids, uncosted: _Ids, size: Size, demand: Demand) -> None:
        before, free = self._free[:, unknown], self._free[:, uncosted]
        taken = np.array((min(size[0], _MOST_DEVICES), *size[1:]), np.float64)[:, None]
        both = _stranded(np.concatenate((before, np.maximum(free - taken, 0)), 1), demand)
        self._stranded[unknown] = both[: before.shape[1]]
        added = np.rint((both[before.shape[1] :] - self._stranded[uncosted]) * _STEPS)
        # Among equals, the node with the fewest free devices, so that whole nodes stay whole.
        self._costs[uncosted] = added * _TIES + np.minimum(free[0], _TIES - 1)

    def _refresh(self, table: NodeTable) -> NDArray[np.intp]:
        """Returns the ids that stand for something new."""
        column, fresh = self._column, []
        if len(column.ids) != table.size:
            column.ids = widened(column.ids, table.size)
        for index in self.stale:
            devices, cpu, memory = (table.free(name).item(index) for name in self._names)
            free = (min(devices, _MOST_DEVICES), cpu, memory) if devices else None
            column.put(index, free)
            if len(column.values) > len(self._costs):
                self._free, self._stranded, self._costs = (
                    np.hstack((each, 0 * each))
                    for each in (self._free, self._stranded, self._costs)
                )
            if free and self._free[:, (place := column.ids.item(index))].tolist() != list(free):
                self._free[:, place] = free
                fresh.append(place)
        self.stale.clear()
        return np.array(fresh, np.intp)


class _Devices(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._kinds: dict[str, _Leftovers] = {}

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        for leftovers in self._kinds.values():
            leftovers.stale.add(row.index)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(new, Node):
            for leftovers in self._kinds.values():
                leftovers.stale.add(self.cluster.table.by_name[new.metadata.name].index)

    def of(self, device: str) -> _Leftovers:
        if device not in self._kinds:
            self._kinds[device] = _Leftovers(device, self.cluster.table)
        return self._kinds[device]


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    if not cluster.sorting.packs_devices:
        return None
    table, total = cluster.table, None
    for device in table.memo(score, accelerators_in, table.capacity):
        if device not in pod.request and not (candidates & (table.free(device) > 0)).any():
            continue
        if demand := cluster.index(Mix).demand(device):
            leftovers = cluster.index(_Devices).of(device)
            scores = leftovers.scores(table, size_of(pod.request, device), demand)
            total = scores if total is None else total + scores
    return total


def _stranded(free: Scores, demand: Demand) -> Scores:
    devices = served = free[0]
    if demand.per_cpu:
        served = np.minimum(served, free[1] * demand.per_cpu)
    if demand.per_memory:
        served = np.minimum(served, free[2] * demand.per_memory)
    have, need = free.astype(np.float32, order="C"), demand.sizes
    fits = have[0] >= need[0]
    fits &= have[1] >= need[1]
    fits &= have[2] >= need[2]
    fitting = np.einsum("s,sn", demand.shares, fits)
    stranded: Scores = devices * (2 - fitting / WHOLE) - served
    return stranded
