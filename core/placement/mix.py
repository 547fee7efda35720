"""The mix: what the pods that ask for accelerators are like, waiting or running, of any scheduler.

It is a function of the pods and nodes that exist, and of nothing else, so a restart finds the same
one. Charges do not touch it: it stands still during a trial, and while a backlog is bound.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from core.model.accelerators import accelerators_in
from core.model.resources import Amounts
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Scores
from core.placement.table import NodeTable

# The shares of a `Demand` add up to this at most.
WHOLE = 2**15
# Judging a node costs one comparison for each. The rarest beyond this many are left out.
_SIZES = 32

# Devices of one kind, CPU and memory.
Size = tuple[int, int, int]


def measured(device: str) -> tuple[str, str, str]:
    return device, "cpu", "memory"


def size_of(amounts: Amounts, device: str) -> Size:
    return amounts.get(device, 0), amounts.get("cpu", 0), amounts.get("memory", 0)


@dataclass(frozen=True, slots=True)
class Demand:
    """The mix for one kind of device. Each pod counts as often as it asks for devices."""

    # The typical sizes, by resource and then size, and the share of each.
    sizes: NDArray[np.float32]
    shares: NDArray[np.uint16]
    # The devices that a millicore and a byte serve, on average.
    per_cpu: float
    per_memory: float


class Mix(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._requests: dict[TrackedPod, Amounts] = {}
        # For each kind of device and band of like sizes: the pods, and the totals of their sizes.
        self._bands: dict[str, dict[tuple[int, ...], list[int]]] = {}
        # Stale once a pod that asks for the device comes or goes, or the largest size changes.
        self._demands: dict[str, tuple[Scores, Demand | None]] = {}

    def put(self, pod: TrackedPod) -> None:
        if self._requests.get(pod) != pod.request:
            self.drop(pod)
            if accelerators_in(pod.request):
                self._requests[pod] = pod.request
                self._add(pod.request, +1)

    def drop(self, pod: TrackedPod) -> None:
        if request := self._requests.pop(pod, None):
            self._add(request, -1)

    def demand(self, device: str) -> Demand | None:
        """`None` if no pod asks for the device that a node could hold."""
        if device not in self._bands:
            return None
        table = self.cluster.table
        largest = table.memo((_largest, device), partial(_largest, table, device))
        known = self._demands.get(device)
        if known is None or known[0] is not largest:
            known = self._demands[device] = largest, self._summary(device, largest)
        return known[1]

    def _add(self, request: Amounts, sign: int) -> None:
        for device in accelerators_in(request):
            size, bands = size_of(request, device), self._bands.setdefault(device, {})
            # Two bands to each doubling.
            band = tuple((amount * amount).bit_length() for amount in size)
            totals = bands.setdefault(band, [0, 0, 0, 0])
            for place, amount in enumerate((1, *size)):
                totals[place] += sign * amount
            if not totals[0]:
                del bands[band]
            if not bands:
                del self._bands[device]
            self._demands.pop(device, None)

    def _summary(self, device: str, largest: Scores) -> Demand | None:
        # Sorted, so that the order in which pods came changes neither a tie nor a rounding.
        totals = np.array(sorted(self._bands[device].values()), np.float64)
        sizes = totals[:, 1:] / totals[:, :1]
        # Or pods that can never run would steer those that can.
        possible = (sizes <= largest).all(axis=1)
        if not possible.any():
            return None
        totals, sizes = totals[possible, 1:], sizes[possible]
        devices, cpu, memory = totals.sum(axis=0).tolist()
        common = totals[:, 0].argsort(kind="stable")[-_SIZES:]
        weights = totals[common, 0]
        return Demand(
            sizes[common].T.astype(np.float32, order="C")[:, :, None],
            (weights * (WHOLE / weights.sum())).astype(np.uint16),
            devices / cpu if cpu else 0.0,
            devices / memory if memory else 0.0,
        )


def _largest(table: NodeTable, device: str) -> Scores:
    """The most of each resource on any node that has the device."""
    having = table.allocatable(device) > 0
    return np.array([(table.allocatable(name) * having).max() for name in measured(device)], float)
