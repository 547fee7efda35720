"""Finding a node for every starter of a gang in one trial, or saying why there is none.

The members first go where they would go alone, hardest first. If that fails where order could
matter, a bounded search packs them tightly and takes choices back.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from core.engine.books import Books, Trial
from core.engine.choosing import choose_within_quota
from core.engine.gangs.aims import Aims
from core.engine.gangs.kinds import (
    Kind,
    hardness,
    have_relations,
    kinds_of,
    slots_for,
    split_by_volumes,
)
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.tracked import Party, TrackedPod, by_kind
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.devices.slots import SUPPLY
from core.placement.holds import Holds
from core.placement.table import Row

_BACKTRACKS = 200
_FRESH_STARTS = 8


def place_whole(books: Books, trial: Trial, party: Party) -> Refusal | None:
    """Charge every member in the trial. After a refusal, the trial is to be rolled back."""
    if refusal := over_quota(books, party):
        return refusal
    for pod in party.members:
        trial.lift(pod)
    place = _place_close if any(pod.pod_set for pod in party.members) else _place
    mark = trial.mark()
    refusal = place(books, trial, party)
    if not refusal or refusal.reason is not Reason.WAITING_FOR_TURN or _is_plain(party):
        return refusal
    # One member met held room. If the rest would not fit even so, autoscalers must hear of it.
    trial.undo(mark)
    with books.holds.ignored():
        anyway = place(books, trial, party)
    if anyway and anyway.reason is Reason.UNSCHEDULABLE:
        return replace(anyway, topics=anyway.topics | refusal.topics)
    return refusal


def _is_plain(party: Party) -> bool:
    """Whether counting slots, which overlooks holds, has already shown that it would fit."""
    alike, *others = by_kind(party.members)
    return not others and not have_relations(alike)


def _place_close(books: Books, trial: Trial, party: Party) -> Refusal | None:
    aims, mark = Aims(books, party.members), trial.mark()
    topics = {Node, Holds, *aims.topics}
    for tries in aims.rounds():
        for aim in tries:
            with aims.taking(aim):
                if not (refusal := _place(books, trial, party)):
                    return None
            trial.undo(mark)
            topics |= refusal.topics
        if aims.is_awaited():
            break
    if any(map(have_relations, by_kind(party.members))) or not aims.has_room_anywhere():
        with aims.taking(None):
            if refusal := _place(books, trial, party):
                return refusal
        trial.undo(mark)
    return Refusal(
        Reason.WAITING_FOR_TOPOLOGY,
        f"{needs(party.name, len(party.members))}. {aims.shortfall()}",
        gist=(party.name, len(party.members)),
        eviction_could_help=True,
        waits_for_room=True,
        topics=frozenset(topics),
    )


def _place(books: Books, trial: Trial, party: Party) -> Refusal | None:
    kinds = kinds_of(books.cluster, party.members)
    refusal: Refusal | None
    if short := next((kind for kind in kinds if 0 < kind.slots < len(kind.pods)), None):
        refusal = Refusal(
            Reason.UNSCHEDULABLE,
            f"The nodes have room for {short.slots} of the {len(short.pods)} pods "
            f"like {short.pods[0].pod.metadata.name}.",
            eviction_could_help=True,
            new_node_could_help=True,
            waits_for_room=True,
            topics=frozenset((Node, *(SUPPLY if short.pods[0].devices else ()))),
        )
    elif not (refusal := _pack(books, trial, kinds)):
        return None
    could_fit = all(
        slots_for(books.cluster, kind.pods, kind.suitable, emptied=True) >= len(kind.pods)
        for kind in kinds
    )
    # Whether the nodes have room for some members or for none is no news.
    lacks_room = refusal.reason is Reason.UNSCHEDULABLE and refusal.eviction_could_help
    return replace(
        refusal,
        gist=(party.name, len(party.members)) if lacks_room else refusal.gist,
        message=f"{needs(party.name, len(party.members))}. {refusal.message}",
        eviction_could_help=refusal.eviction_could_help and could_fit,
        # Room that is of no use to a member tied to its node may draw another away from there.
        waits_for_room=refusal.waits_for_room or refusal.reason is Reason.UNSCHEDULABLE,
    )


def needs(gang: str, pods: int) -> str:
    return f"Gang {gang} needs {f'{pods} pods at once' if pods != 1 else '1 pod'}"


def over_quota(books: Books, party: Party) -> Refusal | None:
    return books.ledger.over_quota(party.members[-1], party.demand, f"gang {party.name}")


def _pack(books: Books, trial: Trial, kinds: list[Kind]) -> Refusal | None:
    mark, untried = trial.mark(), books.cluster.table.present.copy()
    failure = _greedily(books, trial, kinds, None)
    if failure is None:
        return None
    stuck, refusal = failure
    if not stuck.slots or not (refusal.waits_for_room or refusal.topics):
        return refusal
    if any(pod.storage for kind in kinds for pod in kind.pods):
        trial.undo(mark)
        split = [each for kind in kinds for each in split_by_volumes(books.cluster, kind)]
        kinds = sorted(split, key=hardness)
        if (failure := _greedily(books, trial, kinds, None)) is None:
            return None
        stuck = failure[0]
    # Members that want each other's company follow the first, which may have chosen badly.
    for _ in range(_FRESH_STARTS if any(_wants_company(kind.pods[0]) for kind in kinds) else 0):
        used = [pod.node for kind in kinds for pod in kind.pods if pod.node]
        untried[[books.cluster.table.by_name[node].index for node in used]] = False
        trial.undo(mark)
        if not used or not _greedily(books, trial, kinds, untried):
            if used:
                return None
            break
    for order in _orders(kinds, stuck):
        trial.undo(mark)
        if _search(books, trial, order):
            return None
    return refusal


def _wants_company(pod: TrackedPod) -> bool:
    return bool(pod.shape.terms.near) or pod.may_share_devices


def _greedily(
    books: Books, trial: Trial, kinds: list[Kind], first_within: Mask | None
) -> tuple[Kind, Refusal] | None:
    for kind in kinds:
        for pod in kind.pods:
            answer = choose_within_quota(books, pod, first_within)
            if isinstance(answer, Refusal):
                return kind, answer
            trial.charge(pod, answer)
            first_within = None
    return None


def _orders(kinds: list[Kind], stuck: Kind) -> Iterator[list[Kind]]:
    others = [kind for kind in kinds if kind is not stuck]
    if others:
        yield kinds
        if stuck is not kinds[0]:
            yield [stuck, *others]
        if stuck is not kinds[-1] and stuck.has_relations:
            yield [*others, stuck]


def _search(books: Books, trial: Trial, kinds: list[Kind]) -> bool:
    """Depth first. A node that failed one member is not offered to its twins further down."""
    table = books.cluster.table
    members = [(pod, kind) for kind in kinds for pod in kind.pods]
    are_plain = not any(kind.has_relations for kind in kinds)
    names = {name for kind in kinds for name in kind.pods[0].request}
    stack: list[tuple[tuple[int, int], Mask, Row]] = []
    within, backtracks = kinds[0].suitable, 0
    while len(stack) < len(members):
        pod, kind = members[len(stack)]
        answer = choose_within_quota(books, pod, within, _tightest)
        if not isinstance(answer, Refusal):
            stack.append((trial.mark(), within, table.by_name[answer]))
            trial.charge(pod, answer)
            if len(stack) < len(members) and members[len(stack)][1] is not kind:
                within = members[len(stack)][1].suitable
            continue
        if not stack or (backtracks := backtracks + 1) > _BACKTRACKS:
            return False
        mark, within, row = stack.pop()
        trial.undo(mark)
        alike = np.full(table.size, are_plain)
        if are_plain:
            columns: list[NDArray[np.generic]] = [table.free(name) for name in names]
            for column in (*columns, *(kind.suitable for kind in kinds)):
                alike &= column == column[row.index]
        alike[row.index] = True
        within = within & ~alike
    return True


def _tightest(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Row:
    table = cluster.table
    room = np.add.reduce([table.free(name) / amount for name, amount in pod.request.items()])
    return table.row_at(int(np.where(candidates, room, np.inf).argmin()))
