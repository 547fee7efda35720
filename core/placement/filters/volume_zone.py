"""The zone and region labels of bound volumes. A node with none of those labels passes."""

from collections.abc import Sequence

from core.model.storage import PersistentVolume, PersistentVolumeClaim
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import MISSING, Mask
from core.placement.storage.reach import BETA_REGION, BETA_ZONE, REGION, ZONE
from core.placement.table import NodeTable
from core.placement.veto import Veto

# Each label, and the one that stands in for it on a node that lacks it.
_LABELS = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto]:
    if not pod.claims:
        return ()
    vetoes = []
    for key, is_ephemeral in pod.claims.items():
        claim = cluster.objects(PersistentVolumeClaim).get(key)
        volume = claim and cluster.objects(PersistentVolume).get(claim.spec.volume_name)
        if volume is None or is_ephemeral:  # kube-scheduler does not look at ephemeral ones.
            continue
        topics = (PersistentVolumeClaim, key), (PersistentVolume, volume.metadata.name)
        for label in _LABELS:
            # A list with an empty entry is ignored.
            if all(values := tuple(volume.metadata.labels.get(label, "").split("__"))):
                allowed = _nodes_within(cluster.table, label, values)
                vetoes.append(Veto("node(s) had no available volume zone", allowed, topics=topics))
    return vetoes


def _nodes_within(table: NodeTable, label: str, values: tuple[str, ...]) -> Mask:
    def compute() -> Mask:
        unlabelled = table.present.copy()
        for each in _LABELS:
            unlabelled &= table.label(each).ids == MISSING
        own, stand_in = table.label(label), table.label(_LABELS[label])
        mask: Mask = own.among(values) | (own.ids == MISSING) & stand_in.among(values)
        return mask | unlabelled

    return table.memo((_nodes_within, label, values), compute)
