"""Preferred affinity and anti-affinity: the pod's own, and what placed pods wish of it."""

import numpy as np

from core.model.tracked import TrackedPod
from core.placement.carried import CarriedTerms
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.domains import in_domain


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    wishes = cluster.index(CarriedTerms).about(pod)
    for term in pod.shape.terms.preferred:
        wishes.append((term, cluster.index(Census).tally(term.query)))
    total = None
    for term, tally in wishes:
        if term.weight and tally:
            pull = in_domain(cluster.table, term.topology_key, tally)
            pull *= term.weight
            total = pull if total is None else np.add(total, pull, out=total)
    if total is None:
        return None
    among = total[candidates]
    least, most = among[among.argmin()], among[among.argmax()]
    total -= least
    total *= 100 / (most - least) if most > least else 0
    return total
