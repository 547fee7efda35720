"""Where a storage class can make a new volume, and how large."""

from collections.abc import Hashable

import numpy as np

from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.selectors import Requirement
from core.model.storage import CSIDriver, CSIStorageCapacity, StorageClass
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.storage.reach import nodes_meeting
from core.placement.storage.shelves import NOTHING, Shelves


def capacity_topics(kind: StorageClass) -> tuple[Hashable, ...]:
    return (_Capacities, kind.metadata.name), (CSIDriver, kind.provisioner)


def nodes_served(cluster: Cluster, kind: StorageClass) -> Mask:
    if not kind.can_provision:
        return np.zeros(cluster.table.size, np.bool_)
    if not kind.allowed_topologies:
        return cluster.table.present
    terms = tuple(
        tuple(Requirement(each.key, "In", each.values) for each in term.match_label_expressions)
        for term in kind.allowed_topologies
        if term.match_label_expressions
    )
    return nodes_meeting(cluster.table, terms)


def nodes_with_capacity(cluster: Cluster, kind: StorageClass, size_bytes: int) -> Mask:
    """Each claim is checked alone, as in kube-scheduler: only the driver knows what one uses up."""
    driver = cluster.objects(CSIDriver).get(kind.provisioner)
    if driver is None or not driver.spec.storage_capacity:
        return cluster.table.present
    mask = np.zeros(cluster.table.size, np.bool_)
    for shelf in cluster.index(_Capacities).shelves.of_class(kind.metadata.name):
        mask |= next(shelf.best(shelf.sizes >= size_bytes)) != NOTHING
    return mask


class _Capacities(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.shelves: Shelves[None] = Shelves(cluster.table)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(new, Node):
            self.shelves.node_changed(new)
        before = -1
        if isinstance(old, CSIStorageCapacity):
            self.shelves.discard(old.metadata.key)
            before = old.largest_bytes
        if isinstance(new, CSIStorageCapacity) and new.node_topology is not None:
            name, terms = new.storage_class_name, (new.node_topology.requirements,)
            self.shelves.add(new.metadata.key, None, name, terms, size=new.largest_bytes, rank=0)
            # Its class and topology cannot change.
            if new.largest_bytes > before:
                self.cluster.news.append((_Capacities, name))
