"""Required affinity and anti-affinity between pods, and anti-affinity's symmetry."""

from core.model.nodes import Node
from core.model.objects import Namespace
from core.model.queries import facts_of
from core.model.tracked import TrackedPod
from core.placement.carried import CarriedTerms
from core.placement.census import Census
from core.placement.cluster import Cluster
from core.placement.domains import away_from, having, in_domain
from core.placement.veto import Veto


def check_affinity(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    terms = pod.shape.terms
    if not terms.near:
        return ()
    table, census = cluster.table, cluster.index(Census)
    keys = [term.topology_key for term in terms.near]
    beside = [in_domain(table, key, census.tally(terms.neighbours)) > 0 for key in keys]
    allowed = having(table, keys)
    # The first of a group that wants to be together has nobody to join, and may go anywhere.
    is_first = not any(mask.any() for mask in beside) and terms.neighbours.matches(
        facts_of(pod.pod.metadata), cluster.namespace_labels
    )
    if not is_first:
        for mask in beside:
            allowed = allowed & mask
    cause = "node(s) didn't match pod affinity rules"
    return (Veto(cause, allowed, topics=census.topics(terms.neighbours, +1, -1), personal=True),)


def check_anti_affinity(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    if not pod.shape.terms.apart:
        return []
    census = cluster.index(Census)
    return [
        Veto(
            "node(s) didn't match pod anti-affinity rules",
            away_from(cluster.table, term.topology_key, tally),
            curable=True,
            topics=census.topics(term.query, -1),
        )
        for term in pod.shape.terms.apart
        if (tally := census.tally(term.query))
    ]


def check_symmetry(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    if not (carried := cluster.index(CarriedTerms).about(pod)):
        return []
    return [
        Veto(
            "node(s) didn't satisfy existing pods anti-affinity rules",
            away_from(cluster.table, term.topology_key, carriers),
            curable=True,
            topics=(term, Node, Namespace),
            personal=True,
        )
        for term, carriers in carried
        if not term.weight
    ]
