"""Topology spread constraints that say `DoNotSchedule`."""

import numpy as np

from core.model.pods import SpreadConstraint
from core.model.queries import facts_of
from core.model.tracked import TrackedPod
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.columns import Ids, Mask
from core.placement.domains import by_domain, domains_of, having
from core.placement.spreading import counted_nodes, peers_of, tally_of
from core.placement.table import NodeTable
from core.placement.veto import Veto

_HARD = "DoNotSchedule"
_CAUSE = "node(s) didn't match pod topology spread constraints"


def check_labels(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    if _HARD not in pod.shape.spreads:
        return ()
    return (Veto(f"{_CAUSE} (missing required label)", _labelled(cluster.table, pod)),)


def check_skew(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    if _HARD not in pod.shape.spreads:
        return []
    table, facts = cluster.table, facts_of(pod.pod.metadata)
    vetoes = []
    for constraint, selected in pod.shape.spreads[_HARD]:
        key, peers = constraint.topology_key, peers_of(pod, constraint, selected)
        if not (tally := tally_of(cluster, peers)):
            continue
        # A pod has at most one such constraint for each key.
        counted, domains = table.memo((_scope, pod.shape, key), _scope, table, pod, constraint)
        totals = by_domain(table, key, tally, counted)
        in_play = totals.take(domains)
        is_enough = len(domains) >= max(constraint.min_domains, 1)
        fewest = in_play.item(in_play.argmin()) if is_enough else 0
        itself = peers.matches(facts, cluster.namespace_labels)
        allowed = (totals <= fewest + constraint.max_skew - itself).take(table.label(key).ids)
        topics = cluster.index(Census).topics(peers, +1, -1)
        vetoes.append(Veto(_CAUSE, allowed, curable=True, topics=topics, personal=True))
    return vetoes


def _labelled(table: NodeTable, pod: TrackedPod) -> Mask:
    return having(table, [each.topology_key for each, _ in pod.shape.spreads[_HARD]])


def _scope(table: NodeTable, pod: TrackedPod, constraint: SpreadConstraint) -> tuple[Mask, Ids]:
    """The nodes that count, and the domains that they form."""
    counted = counted_nodes(table, pod, constraint, _labelled(table, pod))
    return counted, np.flatnonzero(domains_of(table, constraint.topology_key, counted))
