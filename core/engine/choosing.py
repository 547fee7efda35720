"""Choosing a node for one pod while leaving alone the room that is held for others."""

import numpy as np

from core.engine.books import Books, Trial
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.placement.choice import best_node, feasible_nodes
from core.placement.columns import Mask
from core.placement.holds import Hold, Holds


def choose_node(books: Books, pod: TrackedPod) -> str | Refusal:
    cluster = books.cluster
    feasible = feasible_nodes(cluster, pod)
    if isinstance(feasible, Refusal):
        return feasible
    holds = cluster.index(Holds)
    if not holds.by_node:
        return best_node(cluster, pod, feasible).name
    # The pod's own hold is in the totals, and its node comes first.
    if (own := holds.get(pod)) and _fits_beside(books, pod, own.node, holds.against(pod, own.node)):
        return own.node
    candidates, personal = holds.with_room_left(pod, feasible), False
    while candidates.any():
        row = best_node(cluster, pod, candidates)
        against = holds.against(pod, row.name)
        if not against or _fits_beside(books, pod, row.name, against):
            return row.name
        candidates[row.index], personal = False, True
    return _held_for_others(books, pod, feasible, personal)


def nodes_open_to(books: Books, pod: TrackedPod) -> set[str]:
    """Every node that Kubernetes' own rules allow. Those know nominations, but no other hold."""
    feasible = feasible_nodes(books.cluster, pod)
    if isinstance(feasible, Refusal):
        return set()
    holds, found = books.cluster.index(Holds), set()
    for index in np.flatnonzero(feasible).tolist():
        node = books.cluster.table.row_at(index).name
        nominated = [hold for hold in holds.against(pod, node) if not hold.for_daemon]
        if not nominated or _fits_beside(books, pod, node, nominated):
            found.add(node)
    return found


def _fits_beside(books: Books, pod: TrackedPod, node: str, holds: list[Hold]) -> bool:
    with Trial(books) as trial:
        for hold in holds:
            trial.charge(hold.pod, node)
        feasible = feasible_nodes(books.cluster, pod)
    return not isinstance(feasible, Refusal) and feasible[books.cluster.table.by_name[node].index]


def _held_for_others(books: Books, pod: TrackedPod, feasible: Mask, personal: bool) -> Refusal:
    table, holds = books.cluster.table, books.cluster.index(Holds)
    indexes = np.flatnonzero(feasible).tolist()
    against = (hold for i in indexes for hold in holds.against(pod, table.row_at(i).name))
    cause = "node(s) had room that is held for a DaemonSet's pod or a nominated pod"
    return Refusal(
        Reason.WAITING_FOR_TURN,
        f"0/{np.count_nonzero(table.present)} nodes are available: {len(indexes)} {cause}.",
        ((cause, len(indexes)),),
        waits_for_room=True,
        topics=frozenset((Holds, Node)),
        personal=personal,
        brief=all(hold.brief for hold in against),
    )
