"""Choosing a node for one pod while leaving alone the room that is held for others."""

from collections.abc import Callable

import numpy as np

from core.engine.books import Books, Trial
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.tracked import Purpose, TrackedPod
from core.placement.choice import best_node, feasible_nodes, fits_on
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.holds import Hold, Holds
from core.placement.table import Row

Pick = Callable[[Cluster, TrackedPod, Mask], Row]

_NOWHERE = Refusal(Reason.UNSCHEDULABLE, "No node is left to try.")


def choose_within_quota(
    books: Books, pod: TrackedPod, within: Mask | None = None, pick: Pick = best_node
) -> str | Refusal:
    """Quota is asked first, so that a pod which lacks it never asks for a node."""
    return books.ledger.over_quota(pod) or choose_node(books, pod, within, pick)


def choose_node(
    books: Books, pod: TrackedPod, within: Mask | None = None, pick: Pick = best_node
) -> str | Refusal:
    cluster = books.cluster
    feasible = feasible_nodes(cluster, pod)
    if isinstance(feasible, Refusal):
        return feasible
    if within is not None and not (feasible := feasible & within).any():
        return _NOWHERE
    holds = cluster.index(Holds)
    # The pod's own hold is in the totals, and its node comes first.
    own = None if pod.tried_nodes else cluster.table.by_name.get(pod.awaited_node)
    if own and feasible[own.index] and fits_beside(books, pod, own, holds.against(pod, own.name)):
        return own.name
    if not holds.by_node:
        return pick(cluster, pod, feasible).name
    candidates, personal = holds.with_room_left(pod, feasible), False
    while candidates.any():
        row = pick(cluster, pod, candidates)
        against = holds.against(pod, row.name)
        if not against or fits_beside(books, pod, row, against):
            return row.name
        candidates[row.index], personal = False, True
    return _held_for_others(books, pod, feasible, personal)


def nodes_open_to(books: Books, pod: TrackedPod) -> set[str]:
    """Every node that Kubernetes' own rules allow. Those know nominations, but no other hold."""
    feasible = feasible_nodes(books.cluster, pod)
    if isinstance(feasible, Refusal):
        return set()
    holds, found = books.cluster.index(Holds), set()
    for row in map(books.cluster.table.row_at, np.flatnonzero(feasible).tolist()):
        nominated = [h for h in holds.against(pod, row.name) if h.purpose is Purpose.NOMINATED]
        if not nominated or fits_beside(books, pod, row, nominated):
            found.add(row.name)
    return found


def fits_beside(books: Books, pod: TrackedPod, row: Row, holds: list[Hold]) -> bool:
    with Trial(books) as trial:
        for hold in holds:
            trial.charge(hold.stand_in(), row.name)
        return fits_on(books.cluster, pod, row)


def _held_for_others(books: Books, pod: TrackedPod, feasible: Mask, personal: bool) -> Refusal:
    table, holds = books.cluster.table, books.cluster.index(Holds)
    indexes = np.flatnonzero(feasible).tolist()
    against = (hold for i in indexes for hold in holds.against(pod, table.row_at(i).name))
    cause = "node(s) had room that is held for another pod"
    return Refusal(
        Reason.WAITING_FOR_TURN,
        f"0/{np.count_nonzero(table.present)} nodes are available: {len(indexes)} {cause}.",
        ((cause, len(indexes)),),
        eviction_could_help=True,
        waits_for_room=True,
        topics=frozenset((Holds, Node)),
        personal=personal,
        brief=all(hold.brief for hold in against),
    )
