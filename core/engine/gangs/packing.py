"""Finding a node for every starter of a gang in one trial, or saying why there is none.

The members first go where they would go alone, hardest first. If that fails where order could
matter, a bounded search packs them tightly and takes choices back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from core.engine.books import Books, Trial
from core.engine.choosing import choose_node
from core.engine.gangs.aims import Aims
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.resources import Amounts
from core.model.tracked import Party, TrackedPod, by_kind
from core.placement.choice import curable_nodes, suitable_nodes
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.devices.slots import SUPPLY, device_slots
from core.placement.filters import volume_binding, volume_zone
from core.placement.holds import Holds
from core.placement.table import NodeTable, Row

_BACKTRACKS = 200
_FRESH_STARTS = 8
_VOLUME_FILTERS = (volume_binding.check, volume_zone.check)


@dataclass(frozen=True, slots=True)
class _Kind:
    """The members that share a shape and a pod set."""

    pods: list[TrackedPod]
    suitable: Mask
    # How many of them the suitable nodes have room for, reckoning with resources and devices alone.
    slots: int

    @property
    def has_relations(self) -> bool:
        """Whether anything but room and the node itself decides where they fit."""
        return _have_relations(self.pods)


def _have_relations(alike: list[TrackedPod]) -> bool:
    shape = alike[0].shape
    terms, spread = shape.terms, shape.spec.topology_spread_constraints
    storage = any(pod.storage or pod.devices for pod in alike)
    return bool(terms.near or terms.apart or spread or shape.host_ports or storage)


def place_whole(books: Books, trial: Trial, party: Party) -> Refusal | None:
    """Charge every member in the trial. After a refusal, the trial is to be rolled back."""
    if refusal := over_quota(books, party):
        return refusal
    for pod in party.members:
        trial.lift(pod)
    if any(pod.pod_set for pod in party.members):
        return _place_close(books, trial, party)
    return _place(books, trial, party)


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
    if any(map(_have_relations, by_kind(party.members))) or not aims.has_room_anywhere():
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
    kinds = _kinds(books.cluster, party.members)
    refusal: Refusal | None
    if short := next((kind for kind in kinds if 0 < kind.slots < len(kind.pods)), None):
        refusal = Refusal(
            Reason.UNSCHEDULABLE,
            f"The nodes have room for {short.slots} of the {len(short.pods)} pods "
            f"like {short.pods[0].pod.metadata.name}.",
            gist=(party.name, len(short.pods)),
            eviction_could_help=True,
            new_node_could_help=True,
            waits_for_room=True,
            topics=frozenset((Node, *(SUPPLY if short.pods[0].devices else ()))),
        )
    elif not (refusal := _pack(books, trial, kinds)):
        return None
    could_fit = all(
        _slots(books.cluster, kind.pods, kind.suitable, emptied=True) >= len(kind.pods)
        for kind in kinds
    )
    return replace(
        refusal,
        message=f"{needs(party.name, len(party.members))}. {refusal.message}",
        eviction_could_help=refusal.eviction_could_help and could_fit,
        # Room that is of no use to a member tied to its node may draw another away from there.
        waits_for_room=refusal.waits_for_room or refusal.reason is Reason.UNSCHEDULABLE,
    )


def needs(gang: str, pods: int) -> str:
    return f"Gang {gang} needs {f'{pods} pods at once' if pods != 1 else '1 pod'}"


def over_quota(books: Books, party: Party) -> Refusal | None:
    return books.ledger.over_quota(party.members[-1], party.demand, f"gang {party.name}")


def hardest_first(cluster: Cluster, pods: Sequence[TrackedPod]) -> list[TrackedPod]:
    return [pod for kind in _kinds(cluster, pods) for pod in kind.pods]


def _kinds(cluster: Cluster, pods: Sequence[TrackedPod]) -> list[_Kind]:
    """Those with the fewest slots come first, and those that want company last."""
    kinds = []
    for alike in by_kind(pods):
        shape, suitable = alike[0].shape, suitable_nodes(cluster, alike[0])
        slots = 0 if shape.flaw else _slots(cluster, alike, suitable)
        kinds.append(_Kind(alike, suitable, slots))
    return sorted(kinds, key=_hardness)


def _hardness(kind: _Kind) -> tuple[bool, int]:
    return bool(kind.pods[0].shape.terms.near), kind.slots


def _split_by_volumes(cluster: Cluster, kind: _Kind) -> Iterator[_Kind]:
    """Pods of one shape differ in the nodes that their volumes allow."""
    by_nodes: dict[bytes, list[TrackedPod]] = {}
    for pod in kind.pods:
        allowed = curable_nodes(cluster, pod, _VOLUME_FILTERS) if pod.storage else kind.suitable
        by_nodes.setdefault((allowed & kind.suitable).tobytes(), []).append(pod)
    for nodes, pods in by_nodes.items():
        suitable = np.frombuffer(nodes, np.bool_)
        yield _Kind(pods, suitable, _slots(cluster, pods, suitable))


def _slots(cluster: Cluster, alike: list[TrackedPod], among: Mask, *, emptied: bool = False) -> int:
    most = device_slots(cluster, alike, emptied=emptied)
    return room_for(cluster.table, alike[0].shape.request, among, emptied=emptied, most=most)


def room_for(
    table: NodeTable,
    request: Amounts,
    among: Mask,
    *,
    emptied: bool = False,
    most: NDArray[np.int64] | int = 2**32,
) -> int:
    room = table.allocatable if emptied else table.free
    each = np.minimum.reduce([room(name) // min(n, 2**62) for name, n in request.items()])
    return int(np.minimum(each, most)[among].sum())


def _pack(books: Books, trial: Trial, kinds: list[_Kind]) -> Refusal | None:
    mark, untried = trial.mark(), books.cluster.table.present.copy()
    failure = _greedily(books, trial, kinds, None)
    if failure is None:
        return None
    stuck, refusal = failure
    if not stuck.slots or not (refusal.waits_for_room or refusal.topics):
        return refusal
    if any(pod.storage for kind in kinds for pod in kind.pods):
        trial.undo(mark)
        split = [each for kind in kinds for each in _split_by_volumes(books.cluster, kind)]
        kinds = sorted(split, key=_hardness)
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
    books: Books, trial: Trial, kinds: list[_Kind], first_within: Mask | None
) -> tuple[_Kind, Refusal] | None:
    for kind in kinds:
        for pod in kind.pods:
            answer = books.ledger.over_quota(pod) or choose_node(books, pod, first_within)
            if isinstance(answer, Refusal):
                return kind, answer
            trial.charge(pod, answer)
            first_within = None
    return None


def _orders(kinds: list[_Kind], stuck: _Kind) -> Iterator[list[_Kind]]:
    others = [kind for kind in kinds if kind is not stuck]
    if others:
        yield kinds
        if stuck is not kinds[0]:
            yield [stuck, *others]
        if stuck is not kinds[-1] and stuck.has_relations:
            yield [*others, stuck]


def _search(books: Books, trial: Trial, kinds: list[_Kind]) -> bool:
    """Depth first. A node that failed one member is not offered to its twins further down."""
    table = books.cluster.table
    members = [(pod, kind) for kind in kinds for pod in kind.pods]
    are_plain = not any(kind.has_relations for kind in kinds)
    names = {name for kind in kinds for name in kind.pods[0].request}
    stack: list[tuple[tuple[int, int], Mask, Row]] = []
    within, backtracks = kinds[0].suitable, 0
    while len(stack) < len(members):
        pod, kind = members[len(stack)]
        answer = books.ledger.over_quota(pod) or choose_node(books, pod, within, _tightest)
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
