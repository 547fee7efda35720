"""Packing: how little a placement adds to the devices that pods like the present ones cannot use.

This is the idea of fragmentation gradient descent (Weng et al., USENIX ATC 2023). A node's free
devices are judged twice, and the two figures are added:

- all of them, times the share of the mix that does not fit the node at all;
- those beyond what its free CPU and memory can serve, at the mix's average for a device.

The first alone sees no harm until the last pod has stopped fitting, when it is too late.
"""

import numpy as np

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


class _Leftovers:
    """What nodes have free beside one kind of device. Nodes with the same are judged as one.

    Nodes without a free device are all `MISSING`, which stands for nothing free.
    """

    def __init__(self, device: str, table: NodeTable) -> None:
        self.stale = set(range(table.size))
        self.column: Column[Size] = Column(table.size)
        # By resource, then by the column's id.
        self._amounts: Scores = np.zeros((3, 1))
        self._names = measured(device)

    def amounts(self, table: NodeTable) -> Scores:
        column = self.column
        if len(column.ids) != table.size:
            column.ids = widened(column.ids, table.size)
        for index in self.stale:
            devices, cpu, memory = (table.free(name).item(index) for name in self._names)
            free = min(devices, _MOST_DEVICES), cpu, memory
            column.put(index, free if devices else None)
            if devices:
                if len(column.values) > self._amounts.shape[1]:
                    self._amounts = np.tile(self._amounts, 2)
                self._amounts[:, column.ids[index]] = free
        self.stale.clear()
        return self._amounts[:, : len(column.values)]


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
    for device in table.memo(score, lambda: accelerators_in(table.capacity)):
        if device not in pod.request and not (candidates & (table.free(device) > 0)).any():
            continue
        if demand := cluster.index(Mix).demand(device):
            leftovers = cluster.index(_Devices).of(device)
            costs = _costs(leftovers.amounts(table), size_of(pod.request, device), demand)
            scores = (costs.max() - costs).take(leftovers.column.ids)
            total = scores if total is None else total + scores
    return total


def _costs(free: Scores, size: Size, demand: Demand) -> Scores:
    """A figure means nothing where the pod does not fit."""
    count, taken = free.shape[1], np.array((min(size[0], _MOST_DEVICES), *size[1:]), np.float64)
    stranded = _stranded(np.concatenate((free, np.maximum(free - taken[:, None], 0)), 1), demand)
    costs: Scores = np.rint((stranded[count:] - stranded[:count]) * _STEPS) * _TIES
    # Among equals, the node with the fewest free devices, so that whole nodes stay whole.
    costs += np.minimum(free[0], _TIES - 1)
    return costs


def _stranded(free: Scores, demand: Demand) -> Scores:
    devices = served = free[0]
    if demand.per_cpu:
        served = np.minimum(served, free[1] * demand.per_cpu)
    if demand.per_memory:
        served = np.minimum(served, free[2] * demand.per_memory)
    enough = free.astype(np.float32)[:, None] >= demand.sizes
    fitting = ((enough[0] & enough[1] & enough[2]) * demand.shares).sum(0, np.uint16)
    stranded: Scores = devices * (2 - fitting / WHOLE) - served
    return stranded
