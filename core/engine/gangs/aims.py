"""Which topology domains to try for a gang's starters, the best first.

Everything here is reckoned on columns, from resources and from the rules that the members cannot
lift for each other. So a domain that is left out cannot hold them, and one that is offered may.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from core.engine.books import Books
from core.model.reasons import Refusal
from core.model.resources import MAX_AMOUNT, Amounts, add_to
from core.model.topology import PodSet
from core.model.tracked import TrackedPod, by_kind
from core.placement.columns import MISSING, Mask, Scores
from core.placement.devices.slots import device_slots
from core.placement.filters import FILTERS, pod_affinity, resources, spread, topology
from core.placement.pod_sets import PodSets, domain_ids, totals

# For a resource, on each node: what is about to come free, and what could be freed beyond that.
Prospects = Callable[[str], tuple[Scores, Scores]]
_Room = dict[str, Scores]

# So many of the best domains are tried, and then as many of the roomiest.
_BEST = 8
_LEFT_OUT = (resources.check, spread.check_skew, pod_affinity.check_affinity, topology.check)
_FIXED = tuple(check for check in FILTERS if check not in _LEFT_OUT)


@dataclass(frozen=True, slots=True)
class _Kind:
    request: Amounts
    count: int
    # How many of them each node could take, whatever its room.
    most: Scores

    def slots(self, room: _Room) -> Scores:
        each = [room[name] // min(n, MAX_AMOUNT) for name, n in self.request.items()]
        slots: Scores = np.minimum.reduce([self.most, *each])
        return slots


class Aims:
    """With `prospects`, for starters that may wait for other pods to go."""

    def __init__(
        self,
        books: Books,
        pods: Sequence[TrackedPod],
        within: Mask | None = None,
        prospects: Prospects | None = None,
    ) -> None:
        self.topics: set[Hashable] = set()
        self._cluster = books.cluster
        self._table = table = books.cluster.table
        self._index = books.cluster.index(PodSets)
        self._within = table.present if within is None else within
        self._may_wait = prospects is not None
        self._pods: dict[PodSet | None, list[TrackedPod]] = {}
        self._kinds: dict[PodSet | None, list[_Kind]] = {}
        for alike in sorted(by_kind(pods), key=len, reverse=True):
            self._pods.setdefault(alike[0].pod_set, []).extend(alike)
            self._kinds.setdefault(alike[0].pod_set, []).append(self._kind(alike))
        # A set that has a member on a node follows that one.
        self._sets = [each for each in self._kinds if each and each not in self._index.members]
        self._room: _Room = {}
        self._takeable: _Room = {}
        strongest = max(pods, key=lambda pod: pod.shape.spec.priority)
        for name in {name for alike in by_kind(pods) for name in alike[0].request}:
            held = books.holds.held_from(strongest, name)
            coming, self._takeable[name] = prospects(name) if prospects else (0.0, np.zeros(1))
            free = table.free(name) + coming + self._takeable[name]
            self._room[name] = np.maximum(free - (0 if held is None else held), 0)

    def rounds(self) -> Iterator[Iterator[dict[PodSet, Mask]]]:
        """First the tries that honour preferences, then those that do not."""
        if any(each.topology.preferred for each in self._sets):
            yield self._tries(prefer=True)
        yield self._tries(prefer=False)

    @contextmanager
    def taking(self, aims: dict[PodSet, Mask] | None) -> Iterator[None]:
        """Confine each set to its nodes meanwhile. `None` frees them all from their topology."""
        anywhere = dict.fromkeys(filter(None, self._kinds), self._table.present)
        self._index.aims = anywhere if aims is None else aims
        try:
            yield
        finally:
            self._index.aims = {}

    def is_awaited(self) -> bool:
        """Whether pods were evicted to give each set that has a preference one such domain."""
        wishful = [each for each in self._sets if each.topology.preferred]
        claimed = all(pod.has_claim for each in wishful for pod in self._pods[each])
        return claimed and all(self._awaited(each, each.topology.labels) for each in wishful)

    def has_room_anywhere(self) -> bool:
        room = dict(self._room)
        return all(_take(room, kinds, self._within) for kinds in self._kinds.values())

    def shortfall(self) -> str:
        """In words, for the set whose best domain is furthest from holding it."""
        found = []
        for pod_set, kinds in self._kinds.items():
            if pod_set and (label := pod_set.topology.required):
                ids = domain_ids(self._table, (label,))
                if not ids.any():
                    return f"No node has the label {label}."
                slots = [np.minimum(totals(ids, k.slots(self._room)), k.count) for k in kinds]
                count, most = len(self._pods[pod_set]), int(np.add.reduce(slots).max())
                found.append((most - count, label, most, count))
        lack, label, most, count = min(found, default=(0, "its topology", 0, 0))
        detail = f": the best has room for at most {most} of {count}" if lack else ""
        return f"They fit the cluster, but not one domain of {label}{detail}."

    def _kind(self, alike: list[TrackedPod]) -> _Kind:
        pod, nodes = alike[0], self._within.copy()
        for check in _FIXED:
            if isinstance(answer := check(self._cluster, pod), Refusal):
                self.topics |= answer.topics
                nodes[:] = False
                break
            for veto in answer:
                self.topics.update(veto.topics)
                if self._may_wait:
                    veto.keep_curable(nodes)
                else:
                    nodes &= veto.allowed
        most = device_slots(self._cluster, alike, emptied=self._may_wait)
        most = np.minimum(most, 1) if pod.shape.host_ports else most
        return _Kind(pod.request, len(alike), np.where(nodes, most, 0.0))

    def _tries(self, *, prefer: bool) -> Iterator[dict[PodSet, Mask]]:
        """In the nth, each set takes its nth domain, given what the sets before it have taken."""
        for number in range(2 * _BEST):
            room, aims, is_new = dict(self._room), {}, not number
            is_preferred = False
            for pod_set in self._sets:
                required, preferred = pod_set.topology
                labels, domains = pod_set.topology.labels, []
                if prefer and preferred and (domains := self._domains(pod_set, labels, room)):
                    is_preferred = True
                elif not required:
                    continue
                elif not (domains := self._domains(pod_set, labels := (required,), room)):
                    break
                is_new |= number < len(domains)
                domain = domains[min(number, len(domains) - 1)]
                aims[pod_set] = domain_ids(self._table, labels) == domain
                _take(room, self._kinds[pod_set], aims[pod_set])
            else:
                if is_new and is_preferred == prefer:
                    yield aims
            if not is_new:
                return

    def _domains(self, pod_set: PodSet, labels: tuple[str, ...], room: _Room) -> list[int]:
        """The one that it awaits, then those that lack least as they are, then the tightest."""
        ids, kinds = domain_ids(self._table, labels), self._kinds[pod_set]

        def times(room: _Room) -> Scores:
            """How many such sets each domain could hold."""
            found: Scores = np.minimum.reduce([totals(ids, k.slots(room)) / k.count for k in kinds])
            return found

        demand: dict[str, int] = {}
        for kind in kinds:
            add_to(demand, kind.request, kind.count)
        fits = (roominess := times(room)) >= 1
        usable = np.logical_or.reduce([kind.slots(room) > 0 for kind in kinds])
        for name, amount in demand.items():
            fits &= totals(ids, room[name] * usable) >= float(amount)
        now = times({name: np.maximum(room[name] - self._takeable[name], 0) for name in demand})
        found = np.flatnonzero(fits)
        is_other = found != self._awaited(pod_set, labels)
        found = found[np.lexsort((roominess[found], -np.minimum(now[found], 1), is_other))]
        rest = found[_BEST:][np.argsort(-roominess[found[_BEST:]], kind="stable")]
        return [*found[:_BEST].tolist(), *rest[:_BEST].tolist()]

    def _awaited(self, pod_set: PodSet, labels: tuple[str, ...]) -> int:
        """The one domain in which room is held for all of the set, if there is one."""
        ids, rows = domain_ids(self._table, labels), self._table.by_name
        nodes = {pod.awaited_node for pod in self._pods[pod_set]}
        found = {int(ids[rows[node].index]) if node in rows else MISSING for node in nodes}
        return found.pop() if len(found) == 1 else MISSING


def _take(room: _Room, kinds: list[_Kind], nodes: Mask) -> bool:
    """Seat them first fit, and say whether all found a place. It replaces columns of `room`."""
    is_enough = True
    for kind in kinds:
        seated = np.minimum(np.cumsum(kind.slots(room) * nodes), kind.count)
        is_enough &= bool(seated.max(initial=0) == kind.count)
        for name, amount in kind.request.items():
            room[name] = room[name] - np.diff(seated, prepend=0) * float(amount)
    return is_enough
