"""Choosing a node for one pod: filter, then rank, or say why every node dropped out."""

from collections.abc import Hashable, Sequence

import numpy as np

from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.shapes import Shape
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.filters import FILTERS, NODE_FILTERS, topology
from core.placement.matching import nodes_named
from core.placement.ranking import Ranking
from core.placement.scores import TIERS
from core.placement.table import Row
from core.placement.veto import Filter, Veto

_Answers = dict[Filter, Sequence[Veto]]

_ROUNDING = 1e-9
_FEW_ROWS = 8
_KEPT_BYTES = 2**21
_ENTRY_BYTES = 4096
_OTHER_FILTERS = tuple(check for check in FILTERS if check not in NODE_FILTERS)
_SUITING = (*NODE_FILTERS, topology.check)


def best_node(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Row:
    """Preferences narrow the candidates, and the node sorting policy picks among the rest."""
    if pod.tried_nodes:
        untried = candidates & ~nodes_named(cluster.table, pod.tried_nodes)
        candidates = untried if untried.any() else candidates
    for tier in TIERS:
        total = None
        for score, weight in tier.items():
            if (scores := score(cluster, pod, candidates)) is not None:
                total = weight * scores if total is None else total + weight * scores
        if total is not None:
            total *= candidates
            candidates = candidates & (total >= total[total.argmax()] - _ROUNDING)
            if np.count_nonzero(candidates) == 1:
                return cluster.table.row_at(int(candidates.argmax()))
    return cluster.index(Ranking).best(candidates)


def feasible_nodes(cluster: Cluster, pod: TrackedPod) -> Mask | Refusal:
    """The rows that pass every filter, or a refusal if there is none."""
    suited, fixed = _by_nodes_alone(cluster, pod)
    feasible, answers = suited.copy(), fixed.copy()
    for check in _OTHER_FILTERS:
        if answer := check(cluster, pod):
            if isinstance(answer, Refusal):
                return answer
            answers[check] = answer
            for veto in answer:
                feasible &= veto.allowed
    if np.count_nonzero(feasible):
        return feasible
    return _refusal(cluster, pod, [answers[check] for check in FILTERS if check in answers])


def _by_nodes_alone(cluster: Cluster, pod: TrackedPod) -> tuple[Mask, _Answers]:
    """Kept for the latest shapes. More masks would only push each other out of the CPU's cache."""
    kept: dict[Shape, tuple[Mask, _Answers]] = cluster.table.memo(_by_nodes_alone, dict)
    if known := kept.get(pod.shape):
        return known
    if len(kept) * max(cluster.table.size, _ENTRY_BYTES) >= _KEPT_BYTES:
        kept.clear()
    suited, answers = cluster.table.present.copy(), {}
    for check in NODE_FILTERS:
        answer = check(cluster, pod)
        assert not isinstance(answer, Refusal)
        answers[check] = answer
        for veto in answer:
            suited &= veto.allowed
    kept[pod.shape] = suited, answers
    return suited, answers


def fits_on(cluster: Cluster, pod: TrackedPod, row: Row) -> bool:
    answers = (check(cluster, pod) for check in FILTERS)
    return row.node is not None and not any(
        isinstance(answer, Refusal) or not all(veto.allowed[row.index] for veto in answer)
        for answer in answers
    )


def curable_nodes(cluster: Cluster, pod: TrackedPod, filters: Sequence[Filter] = FILTERS) -> Mask:
    """The rows that the pod fits, or might fit if other pods went."""
    curable = cluster.table.present.copy()
    for check in filters:
        if isinstance(answer := check(cluster, pod), Refusal):
            return np.zeros_like(curable)
        for veto in answer:
            veto.keep_curable(curable)
    return curable


def suitable_nodes(cluster: Cluster, pod: TrackedPod) -> Mask:
    """The rows that would have the pod, leaving room, volumes and pod affinity aside."""
    return curable_nodes(cluster, pod, _SUITING)


def _refusal(cluster: Cluster, pod: TrackedPod, answers: list[Sequence[Veto]]) -> Refusal:
    present = cluster.table.present
    remaining, curable = present.copy(), present.copy()
    counts: dict[str, Mask] = {}
    topics: set[Hashable] = set()
    personal = False
    for vetoes in answers:
        reached = remaining.copy()
        for veto in vetoes:
            veto.keep_curable(curable)
            if np.count_nonzero(refused := reached & ~veto.allowed):
                counts[veto.cause] = counts.get(veto.cause, refused) | refused
                remaining &= veto.allowed
                topics.update(veto.topics)
                personal |= veto.personal
    # Volumes often tie a pod to a few nodes, or to none yet. Room elsewhere is then no news to it.
    if tied := bool(pod.storage) and np.count_nonzero(curable) <= _FEW_ROWS:
        every = [veto for vetoes in answers for veto in vetoes]
        rows = map(cluster.table.row_at, np.flatnonzero(curable).tolist())
        topics.update((Node,), rows, *(veto.topics for veto in every))
        personal = any(veto.personal for veto in every)
    numbers = tuple((cause, int(np.count_nonzero(rows))) for cause, rows in sorted(counts.items()))
    causes = ", ".join(f"{count} {cause}" for cause, count in numbers)
    total = np.count_nonzero(present)
    fits_elsewhere = topology.CAUSE in counts
    if pod.pod_set:
        topics.add(pod.pod_set)
    return Refusal(
        Reason.WAITING_FOR_TOPOLOGY if fits_elsewhere else Reason.UNSCHEDULABLE,
        f"0/{total} nodes are available: {causes or 'the cluster has no nodes'}.",
        numbers,
        eviction_could_help=bool(np.count_nonzero(curable)),
        new_node_could_help=not pod.shape.pinned_node and not fits_elsewhere,
        waits_for_room=not tied,
        topics=frozenset(topics),
        personal=personal,
    )
