"""Topology spread constraints that say `DoNotSchedule`."""

from functools import partial

from core.model.pods import SpreadConstraint
from core.model.queries import facts_of
from core.model.tracked import TrackedPod
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.domains import by_domain, domains_of, having
from core.placement.spreading import constraints_of, counted_nodes, peers_of, tally_of
from core.placement.table import NodeTable
from core.placement.veto import Veto

_CAUSE = "node(s) didn't match pod topology spread constraints"


def check_labels(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    if not (keys := [each.topology_key for each in constraints_of(pod, "DoNotSchedule")]):
        return ()
    return (Veto(f"{_CAUSE} (missing required label)", having(cluster.table, keys)),)


def check_skew(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    if not (constraints := constraints_of(pod, "DoNotSchedule")):
        return []
    table, facts = cluster.table, facts_of(pod.pod.metadata)
    vetoes = []
    for constraint in constraints:
        key, peers = constraint.topology_key, peers_of(pod, constraint)
        if not (tally := tally_of(cluster, peers)):
            continue
        # A pod has at most one such constraint for each key.
        counted, domains = table.memo(
            (_scope, pod.shape, key), partial(_scope, table, pod, constraint, constraints)
        )
        totals = by_domain(table, key, tally, counted)
        in_play = totals[domains]
        fewest = in_play.min() if len(in_play) >= max(constraint.min_domains, 1) else 0
        itself = peers.matches(facts, cluster.namespace_labels)
        allowed = (totals <= fewest + constraint.max_skew - itself).take(table.label(key).ids)
        topics = cluster.index(Census).topics(peers, +1, -1)
        vetoes.append(Veto(_CAUSE, allowed, curable=True, topics=topics, personal=True))
    return vetoes


def _scope(
    table: NodeTable, pod: TrackedPod, constraint: SpreadConstraint, every: list[SpreadConstraint]
) -> tuple[Mask, Mask]:
    """The nodes that count, and the domains that they form."""
    labelled = having(table, (each.topology_key for each in every))
    counted = counted_nodes(table, pod, constraint, labelled)
    return counted, domains_of(table, constraint.topology_key, counted)
