"""Preferred affinity and anti-affinity: the pod's own, and what placed pods wish of it."""

import numpy as np

from core.model.tracked import TrackedPod
from core.placement.carried import CarriedTerms
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores, share_of_top
from core.placement.domains import in_domain


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    wishes = [
        (term, cluster.index(Census).tally(term.query)) for term in pod.shape.terms.preferred
    ] + cluster.index(CarriedTerms).about(pod)
    wishes = [(term, tally) for term, tally in wishes if term.weight and tally]
    if not wishes:
        return None
    total = np.zeros(cluster.table.size)
    for term, tally in wishes:
        total += term.weight * in_domain(cluster.table, term.topology_key, tally)
    return share_of_top(total - total[candidates].min(), candidates)
