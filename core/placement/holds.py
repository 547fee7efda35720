"""Room held on nodes for pods that are not there yet. It binds only Corral's own pods."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from core.model.resources import MAX_AMOUNT, Amounts
from core.model.tracked import Purpose, TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask, Scores
from core.placement.tally import Tally


@dataclass(frozen=True, slots=True, eq=False)
class Hold:
    pod: TrackedPod
    node: str
    # It keeps out pods of this priority and lower.
    priority: float
    purpose: Purpose
    # It is expected to end within moments, so pods need not be told of it.
    brief: bool = False

    def keeps_out(self, pod: TrackedPod) -> bool:
        if _are_peers(self.priority, self.purpose, pod) and _serial(pod) < _serial(self.pod):
            return False
        return pod is not self.pod and _keeps_out(self.priority, self.purpose, pod)

    def stand_in(self) -> TrackedPod:
        return stand_in(self.pod)


def stand_in(pod: TrackedPod) -> TrackedPod:
    """A copy that is in no queue, and that a trial may charge whatever becomes of the real one."""
    return TrackedPod(pod.pod, pod.shape, pod.request)


def _keeps_out(priority: float, purpose: Purpose, pod: TrackedPod) -> bool:
    if priority < pod.shape.spec.priority:
        return False
    if purpose is Purpose.RESERVED:
        return not pod.has_claim and not pod.is_daemon
    # DaemonSets' pods must not block each other, but two that evict must not count on one room.
    is_rival = purpose is Purpose.CLAIM and pod.has_claim
    return purpose is Purpose.NOMINATED or is_rival or not pod.is_daemon


def _are_peers(priority: float, purpose: Purpose, pod: TrackedPod) -> bool:
    """Of two reservations of one priority the newer yields, or each could keep the other out."""
    return (
        pod.awaits is not None
        and purpose is pod.awaits.purpose is Purpose.RESERVED
        and priority == pod.shape.spec.priority
    )


def _serial(pod: TrackedPod) -> int:
    return pod.awaits.serial if pod.awaits else 0


class Holds(Index):
    """The class is also a topic: the news that some hold has changed."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.by_node: dict[str, dict[Hashable, Hold]] = {}
        self._by_key: dict[Hashable, Hold] = {}
        self._requests: dict[Hashable, Amounts] = {}
        self._totals: dict[tuple[float, Purpose], dict[str, Tally]] = {}

    def get(self, key: Hashable) -> Hold | None:
        return self._by_key.get(key)

    def put(self, key: Hashable, hold: Hold) -> None:
        self.drop(key)
        self._by_key[key] = self.by_node.setdefault(hold.node, {})[key] = hold
        self._requests[key] = hold.pod.request
        self._total(hold, hold.pod.request, +1)

    def drop(self, key: Hashable) -> None:
        if hold := self._by_key.pop(key, None):
            del self.by_node[hold.node][key]
            if not self.by_node[hold.node]:
                del self.by_node[hold.node]
            self._total(hold, self._requests.pop(key), -1)

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """Meanwhile they keep nobody out, and none may be put or dropped."""
        kept = self.by_node, self._totals
        self.by_node, self._totals = {}, {}
        try:
            yield
        finally:
            self.by_node, self._totals = kept

    def against(self, pod: TrackedPod, node: str) -> list[Hold]:
        if pod.awaits and pod.awaits.purpose is Purpose.SWAP and pod.awaits.node == node:
            return []
        return [hold for hold in self.by_node.get(node, {}).values() if hold.keeps_out(pod)]

    def with_room_left(self, pod: TrackedPod, candidates: Mask) -> Mask:
        """The candidates with enough of each resource beside their holds. Ports and affinity
        take a trial, which is too slow for every node."""
        table, allowed = self.cluster.table, candidates.copy()
        for name, amount in pod.request.items():
            if (held := self.held_from(pod, name)) is not None:
                allowed &= table.free(name) - amount >= held
        return allowed

    def held_from(self, pod: TrackedPod, resource: str) -> Scores | None:
        """How much of each node is surely held against the pod, unless nothing is."""
        columns = [
            totals[resource].column(self.cluster.table.size)
            for rank, totals in self._totals.items()
            if resource in totals and _keeps_out(*rank, pod) and not _are_peers(*rank, pod)
        ]
        return sum(columns[1:], columns[0]) if columns else None

    def _total(self, hold: Hold, request: Amounts, sign: int) -> None:
        table, rank = self.cluster.table, (hold.priority, hold.purpose)
        row, totals = table.row_for(hold.node), self._totals.setdefault(rank, {})
        for name, amount in request.items():
            totals.setdefault(name, Tally()).add(row.index, sign * min(amount, MAX_AMOUNT))
            if not totals[name]:
                del totals[name]
        if not totals:
            del self._totals[rank]
        row.holds += sign
        table.drop_if_unused(row)
        self.cluster.news.append(Holds)
