"""Preferred node affinity: the sum of the weights of the terms that a node matches."""

import numpy as np

from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores, share_of_top
from core.placement.matching import nodes_matching_term


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    table, preferred = cluster.table, pod.shape.spec.affinity.node_affinity.preferred
    if not preferred:
        return None

    def weights() -> Scores:
        total = np.zeros(table.size)
        for each in preferred:
            total += each.weight * nodes_matching_term(table, each.preference)
        return total

    return share_of_top(table.memo((score, preferred), weights), candidates)
