"""A required topology: a member goes to the domain that has most of its pod set."""

from core.model.nodes import Node
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.domains import having
from core.placement.pod_sets import PodSets
from core.placement.veto import Veto

CAUSE = "node(s) were outside its gang's topology domain"


def check(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    if (pod_set := pod.pod_set) is None:
        return ()
    sets, label = cluster.index(PodSets), pod_set.topology.required
    if (allowed := sets.aims.get(pod_set)) is None:
        if not label:
            return ()
        peers = sets.peers(pod_set, (label,))
        allowed = having(cluster.table, (label,)) & (peers == peers.max(initial=0))
    return (Veto(CAUSE, allowed, topics=(Node, pod_set)),)
