"""The nodes from which a volume can be used, by its node affinity."""

import numpy as np

from core.model.objects import ApiObject
from core.model.selectors import Requirement
from core.model.storage import CSINode, PersistentVolume
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.matching import nodes_labelled
from core.placement.table import NodeTable

ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"

# A node must meet every requirement of some term.
Terms = tuple[tuple[Requirement, ...], ...]


def terms_of(volume: PersistentVolume) -> Terms:
    """Kubernetes shows a volume only the node's labels, so `matchFields` always holds."""
    required = volume.spec.node_affinity.required
    if required is None:
        return ((),)
    terms = required.node_selector_terms
    return tuple(
        term.match_expressions for term in terms if term.match_expressions or term.match_fields
    )


def nodes_meeting(table: NodeTable, terms: Terms) -> Mask:
    """The mask may be shared: do not write to it."""
    if len(terms) == 1:
        return nodes_labelled(table, terms[0])
    mask = np.zeros(table.size, np.bool_)
    for term in terms:
        mask |= nodes_labelled(table, term)
    return mask


def nodes_reaching(cluster: Cluster, volume: PersistentVolume) -> Mask:
    """For a bound volume. Where CSI serves an in-tree disk, its zone is the driver's own label."""
    terms = terms_of(volume)
    mask = nodes_meeting(cluster.table, terms)
    if (migrated := volume.spec.migrated()) and (plugin := migrated[0]).zone_label:
        translated = nodes_meeting(cluster.table, _translated(volume, terms, plugin.zone_label))
        return np.where(cluster.index(_Migrations).nodes(plugin.name), translated, mask)
    return mask


def _translated(volume: PersistentVolume, terms: Terms, zone_label: str) -> Terms:
    used, labels = {each.key for term in terms for each in term}, volume.metadata.labels
    zone = next(
        (key for among in (used, labels) for key in (ZONE, BETA_ZONE) if key in among), ZONE
    )
    renamed = {zone: zone_label} | ({BETA_REGION: REGION} if zone == BETA_ZONE else {})
    added: tuple[Requirement, ...] = ()
    if zone not in used and zone in labels:
        added = (Requirement(zone_label, "In", tuple(labels[zone].split("__"))),)
    return tuple(
        (*(Requirement(renamed.get(r.key, r.key), r.operator, r.values) for r in term), *added)
        for term in terms
    )


class _Migrations(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._version = 0

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        self._version += isinstance(old or new, CSINode)

    def nodes(self, plugin: str) -> Mask:
        """The nodes on which a CSI driver has taken over from the plugin."""
        table = self.cluster.table

        def compute() -> Mask:
            mask = np.zeros(table.size, np.bool_)
            for name, node in self.cluster.objects(CSINode).items():
                if name in table.by_name and plugin in node.migrated_plugins:
                    mask[table.by_name[name].index] = True
            return mask

        return table.memo((_Migrations, plugin, self._version), compute)
