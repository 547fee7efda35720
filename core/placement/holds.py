"""Room held on nodes for pods that are not there yet. It binds only Corral's own pods."""

from collections.abc import Hashable
from dataclasses import dataclass

from core.model.resources import MAX_AMOUNT, Amounts
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.tally import Tally


@dataclass(frozen=True, slots=True, eq=False)
class Hold:
    """`pod` is never charged while it is held, except inside a trial."""

    pod: TrackedPod
    node: str
    # It keeps out pods of this priority and lower.
    priority: float
    # One for a DaemonSet does not keep out other DaemonSets, or two could block each other.
    for_daemon: bool = False
    # It is expected to end within moments, so pods need not be told of it.
    brief: bool = False

    def keeps_out(self, pod: TrackedPod) -> bool:
        return pod is not self.pod and _keeps_out(self.priority, self.for_daemon, pod)


def _keeps_out(priority: float, for_daemon: bool, pod: TrackedPod) -> bool:
    return priority >= pod.shape.spec.priority and not (for_daemon and pod.is_daemon)


class Holds(Index):
    """The class is also a topic: the news that some hold has changed."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.by_node: dict[str, dict[Hashable, Hold]] = {}
        self._by_key: dict[Hashable, Hold] = {}
        self._requests: dict[Hashable, Amounts] = {}
        self._totals: dict[tuple[float, bool], dict[str, Tally]] = {}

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

    def against(self, pod: TrackedPod, node: str) -> list[Hold]:
        return [hold for hold in self.by_node.get(node, {}).values() if hold.keeps_out(pod)]

    def with_room_left(self, pod: TrackedPod, candidates: Mask) -> Mask:
        """The candidates with enough of each resource beside their holds. Ports and affinity
        take a trial, which is too slow for every node."""
        table, allowed = self.cluster.table, candidates.copy()
        totals = [each for rank, each in self._totals.items() if _keeps_out(*rank, pod)]
        for name, amount in pod.request.items():
            if held := [each[name].column(table.size) for each in totals if name in each]:
                allowed &= table.free(name) - amount >= sum(held)
        return allowed

    def _total(self, hold: Hold, request: Amounts, sign: int) -> None:
        table, rank = self.cluster.table, (hold.priority, hold.for_daemon)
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
