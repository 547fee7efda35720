"""`nodeSelector` and required node affinity."""

from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.matching import nodes_selected_by
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    spec = pod.shape.spec
    if not spec.node_selector and spec.affinity.node_affinity.required is None:
        return ()
    cause = "node(s) didn't match Pod's node affinity/selector"
    return (Veto(cause, nodes_selected_by(cluster.table, spec)),)
