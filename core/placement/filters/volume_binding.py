"""Claims: a bound one must reach the node, and an unbound one must find or get a volume there."""

from collections.abc import Hashable, Sequence

import numpy as np

from core.model import keys
from core.model.reasons import Refusal
from core.model.storage import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.storage.capacity import capacity_topics, nodes_served, nodes_with_capacity
from core.placement.storage.claims import claims_of
from core.placement.storage.reach import nodes_reaching
from core.placement.storage.shelves import NOTHING
from core.placement.storage.stock import Stock, stock_topic
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto] | Refusal:
    if not pod.claims:
        return ()
    claims = claims_of(cluster, pod)
    if isinstance(claims, Refusal):
        return claims
    vetoes = [_bound(cluster, key, volume) for key, volume in claims.bound.items()]
    return vetoes + _unbound(cluster, claims.unbound) if claims.unbound else vetoes


def _bound(cluster: Cluster, key: str, volume: PersistentVolume) -> Veto:
    topics: tuple[Hashable, ...] = (
        (PersistentVolumeClaim, key),
        (PersistentVolume, volume.metadata.name),
        *((CSINode,) if volume.spec.migrated() else ()),
    )
    cause = "node(s) didn't match PersistentVolume's node affinity"
    return Veto(cause, nodes_reaching(cluster, volume), topics=topics)


def _unbound(cluster: Cluster, claims: list[PersistentVolumeClaim]) -> list[Veto]:
    stock, table = cluster.index(Stock), cluster.table
    found, roomy = table.present.copy(), table.present.copy()
    topics: list[Hashable] = []
    for claim, ranks in zip(claims, stock.match(claims), strict=True):
        kind = cluster.objects(StorageClass)[claim.class_name]
        served = _nodes_provisioning(stock, claim, kind)
        has_room = ~served | nodes_with_capacity(cluster, kind, claim.size_bytes)
        if ranks is not None:
            matched = ranks != NOTHING
            served, has_room = served | matched, has_room | matched
        found &= served
        roomy &= has_room
        topics += (
            (PersistentVolumeClaim, claim.metadata.key),
            (StorageClass, claim.class_name),
            stock_topic(claim.class_name),
            *capacity_topics(kind),
        )
    both = tuple(topics)
    return [
        Veto("node(s) didn't find available persistent volumes to bind", found, topics=both),
        Veto("node(s) did not have enough free storage", roomy, topics=both),
    ]


def _nodes_provisioning(stock: Stock, claim: PersistentVolumeClaim, kind: StorageClass) -> Mask:
    table, served = stock.cluster.table, nodes_served(stock.cluster, kind)
    if (node := stock.selected_node(claim)) is not None:
        only = np.zeros(table.size, np.bool_)
        if row := table.by_name.get(node):
            only[row.index] = served[row.index]
        return only
    volume = stock.reserved_volume(claim)
    if volume and (
        claim.metadata.key in stock.holds or keys.BOUND_BY_CONTROLLER in volume.metadata.annotations
    ):
        # A scheduler has chosen this volume, and a second one would be left over.
        return np.zeros(table.size, np.bool_)
    return served
