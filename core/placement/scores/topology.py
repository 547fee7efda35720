"""A gang's topology: stay with the other members, or else open the domain with the most room."""

import numpy as np

from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.pod_sets import PodSets, domain_ids, totals


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    if (pod_set := pod.pod_set) is None:
        return None
    sets, table, labels = cluster.index(PodSets), cluster.table, pod_set.topology.labels
    if pod_set in sets.members:
        if not pod_set.topology.preferred:
            return None
        if (peers := sets.peers(pod_set, labels))[candidates].any():
            return peers
    slots = np.minimum.reduce([table.free(name) // n for name, n in pod.request.items()])
    ids = domain_ids(table, labels)
    return totals(ids, (slots * candidates).astype(np.float64)).take(ids)
