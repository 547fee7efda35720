"""Where the members of each pod set are, and where a trial wants them."""

import numpy as np

from core.model.topology import PodSet
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import MISSING, Ids, Mask, Scores
from core.placement.domains import having
from core.placement.table import NodeTable, Row
from core.placement.tally import Tally


class PodSets(Index):
    """Each pod set is also a topic: the news that one of its members has left a node."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # The nodes to which a set is confined while one domain after another is tried.
        self.aims: dict[PodSet, Mask] = {}
        self.members: dict[PodSet, Tally] = {}

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if (pod_set := pod.pod_set) is None:
            return
        if pod_set not in self.members:
            self.members[pod_set] = Tally()
        self.members[pod_set].add(row.index, sign)
        if sign < 0:
            self.cluster.news.append(pod_set)
            if not self.members[pod_set]:
                del self.members[pod_set]

    def assign(self, pod: TrackedPod, pod_set: PodSet | None) -> None:
        """The only way to change a pod's set. One that waits must then be queued again."""
        row = self.cluster.table.by_name.get(pod.node)
        if row:
            self.count(pod, row, -1)
        pod.pod_set = pod_set
        if row:
            self.count(pod, row, +1)

    def peers(self, pod_set: PodSet, labels: tuple[str, ...]) -> Scores:
        """For each node, how many members are in its domain."""
        table = self.cluster.table
        if pod_set not in self.members:
            return np.zeros(table.size)
        ids = domain_ids(table, labels)
        return totals(ids, self.members[pod_set].column(table.size)).take(ids)


def domain_ids(table: NodeTable, labels: tuple[str, ...]) -> Ids:
    """Racks of one name in two blocks are two domains. A node that lacks a label is in none."""

    def compute() -> Ids:
        ids = np.zeros(table.size, np.intp)
        for column in map(table.label, labels):
            ids = ids * len(column.values) + column.ids
        numbered: Ids = np.unique(ids, return_inverse=True)[1] + 1
        return numbered * having(table, labels)

    return table.memo((domain_ids, labels), compute)


def totals(ids: Ids, amounts: Scores) -> Scores:
    """By domain."""
    found = np.bincount(ids, amounts, 1).astype(np.float64, copy=False)
    found[MISSING] = 0
    return found
