"""Preferred affinity and anti-affinity: the pod's own, and what placed pods wish of it."""

from functools import reduce

import numpy as np

from core.model.tracked import TrackedPod
from core.placement.carried import CarriedTerms
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.domains import by_domain


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    wishes = cluster.index(CarriedTerms).about(pod)
    for term in pod.shape.terms.preferred:
        wishes.append((term, cluster.index(Census).tally(term.query)))
    table = cluster.table
    pulls: dict[str, Scores] = {}
    for (_, key, weight), tally in wishes:
        if weight and tally:
            pull = weight * by_domain(table, key, tally)
            pulls[key] = pulls[key] + pull if key in pulls else pull
    if not pulls:
        return None
    total: Scores = reduce(np.add, [pulls[key].take(table.label(key).ids) for key in pulls])
    among = total[candidates]
    least, most = among[among.argmin()], among[among.argmax()]
    total -= least
    total *= 100 / (most - least) if most > least else 0
    return total
