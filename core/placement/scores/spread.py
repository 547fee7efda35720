"""Topology spread constraints that say `ScheduleAnyway`."""

from collections.abc import Sequence
from math import log

import numpy as np

from core.model.pods import SpreadConstraint
from core.model.queries import Query
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.domains import domains_of, having, in_domain
from core.placement.spreading import counted_nodes, peers_of, tally_of


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    if not (constraints := pod.shape.spreads.get("ScheduleAnyway")):
        return None
    labelled = having(cluster.table, (each.topology_key for each, _ in constraints))
    wanted = [(each, peers_of(pod, each, selected)) for each, selected in constraints]
    return evenness(cluster, pod, candidates, wanted, labelled)


def evenness(
    cluster: Cluster,
    pod: TrackedPod,
    candidates: Mask,
    wanted: Sequence[tuple[SpreadConstraint, Query]],
    labelled: Mask,
) -> Scores | None:
    """kube-scheduler's formula. Nodes outside `labelled` score nothing."""
    table, candidates = cluster.table, candidates & labelled
    if not candidates.any():
        return None
    crowding = np.zeros(table.size)
    for constraint, peers in wanted:
        key, counted = constraint.topology_key, counted_nodes(table, pod, constraint, labelled)
        domains = np.count_nonzero(domains_of(table, key, candidates))
        crowding += in_domain(table, key, tally_of(cluster, peers), counted) * log(domains + 2)
        crowding += having(table, (key,)) * (constraint.max_skew - 1)
    among = crowding[candidates]
    least, most = among.min(), among.max()
    scores: Scores = (most + least - crowding) * (100 / most) if most else crowding + 100
    return scores * labelled
