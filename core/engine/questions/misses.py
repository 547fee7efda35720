"""The nodes that come nearest to taking a pod, with every cause that rules each one out."""

from dataclasses import dataclass

import numpy as np

from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.filters import FILTERS, resources
from core.placement.veto import Veto


@dataclass(frozen=True, slots=True)
class Miss:
    node: str
    # What it has free of each resource that is too little.
    free: dict[str, int]
    # The other causes, in the filters' words.
    causes: tuple[str, ...]


def nearest_misses(cluster: Cluster, pod: TrackedPod, most: int) -> list[Miss]:
    """The fewest causes first, then the least lacking. There are none if some node fits."""
    table = cluster.table
    vetoes: list[Veto] = []
    for check in FILTERS:
        if isinstance(answer := check(cluster, pod), Refusal):
            return []
        vetoes += () if check is resources.check else answer
    distance = np.zeros(table.size)
    for veto in vetoes:
        distance += ~veto.allowed * (1 if veto.curable else len(pod.request) + 1)
    for name, amount in pod.request.items():
        distance += np.maximum(1 - table.free(name) / amount, 0)
        distance += table.allocatable(name) < amount
    present = np.flatnonzero(table.present)
    nearest = present[np.argsort(distance[present], kind="stable")[:most]].tolist()
    misses = [
        Miss(
            row.name,
            {name: max(row.free(name), 0) for name, n in pod.request.items() if row.free(name) < n},
            tuple(dict.fromkeys(veto.cause for veto in vetoes if not veto.allowed[row.index])),
        )
        for row in map(table.row_at, nearest)
    ]
    return misses if all(miss.free or miss.causes for miss in misses) else []
