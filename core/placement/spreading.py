"""What hard and soft spread constraints have in common: which pods and which nodes count."""

from core.model.pods import SpreadConstraint
from core.model.queries import Query, peers_in, requirements_of
from core.model.selectors import equalities
from core.model.tracked import TrackedPod
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.matching import nodes_selected_by, nodes_tolerated_by
from core.placement.table import NodeTable
from core.placement.tally import Tally


def peers_of(pod: TrackedPod, constraint: SpreadConstraint, selected: Query) -> Query:
    """`selected` is what `Shape.spreads` pairs with the constraint."""
    if not constraint.match_label_keys:
        return selected
    # The API server folds these into the selector, but not for pods stored before 1.34.
    meta = pod.pod.metadata
    shared = {key: meta.labels[key] for key in constraint.match_label_keys if key in meta.labels}
    return peers_in(meta.namespace, requirements_of(constraint.label_selector) + equalities(shared))


def tally_of(cluster: Cluster, peers: Query) -> Tally:
    """An empty selector, which leaves only the namespace, counts no pod here."""
    return cluster.index(Census).tally(peers) if len(peers.requirements) > 1 else Tally()


def counted_nodes(
    table: NodeTable, pod: TrackedPod, constraint: SpreadConstraint, labelled: Mask
) -> Mask:
    """The nodes that form the constraint's domains, out of those with the right labels."""
    spec = pod.shape.spec
    if constraint.node_affinity_policy == "Honor":
        labelled = labelled & nodes_selected_by(table, spec)
    if constraint.node_taints_policy == "Honor":
        labelled = labelled & nodes_tolerated_by(table, spec.tolerations)
    return labelled
