"""`nodeSelector` and required node affinity. Both must hold."""

from core.model.pods import PodSpec
from core.model.selectors import equalities
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.matching import nodes_labelled, nodes_matching
from core.placement.table import NodeTable
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    spec = pod.shape.spec
    if not spec.node_selector and spec.affinity.node_affinity.required is None:
        return ()
    cause = "node(s) didn't match Pod's node affinity/selector"
    return (Veto(cause, selected_nodes(cluster.table, spec)),)


def selected_nodes(table: NodeTable, spec: PodSpec) -> Mask:
    mask = nodes_labelled(table, equalities(spec.node_selector))
    required = spec.affinity.node_affinity.required
    return mask if required is None else mask & nodes_matching(table, required)
