"""The books: every pod is charged to its node and its queue at once, or to neither."""

from collections.abc import Collection
from types import TracebackType

from core.model.resources import MAX_AMOUNT, add_to
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.queues.ledger import Ledger


class Books:
    def __init__(self) -> None:
        self.cluster = Cluster()
        self.ledger = Ledger(self.cluster.table.capacity, self.cluster.news)

    def charge(self, pod: TrackedPod, node: str) -> None:
        self.cluster.charge(pod, node)
        self.ledger.count(pod, +1)

    def release(self, pod: TrackedPod) -> None:
        self.cluster.release(pod)
        self.ledger.count(pod, -1)

    def audit(self, pods: Collection[TrackedPod]) -> list[str]:
        """Count everything again from the pods, and name each total that differs."""
        nodes: dict[str, dict[str, int]] = {}
        for pod in pods:
            if pod.node:
                add_to(nodes.setdefault(pod.node, {}), pod.request)
        table = self.cluster.table
        totals = [(a.title, a.used, total) for a, total in self.ledger.recount(pods).items()]
        totals += [
            (f"node {r.name}", r.used, nodes.get(r.name, {})) for r in table.by_name.values()
        ]
        found = [
            f"{what}: the books say {kept}, a recount {recount}"
            for what, kept, recount in totals
            if kept != recount
        ]
        found += [
            f"node {row.name}: its column for {name} is stale"
            for row in table.by_name.values()
            for name in row.allocatable
            if table.free(name)[row.index] != max(0, min(row.free(name), MAX_AMOUNT))
        ]
        return found


class Trial:
    """Tentative charges and releases. Leaving the `with` block undoes them, unless committed.

    Trials nest. None may stay open while an event is applied.
    """

    def __init__(self, books: Books) -> None:
        self._books = books
        # Each pod touched, with the node it was on before.
        self._undo: list[tuple[TrackedPod, str]] = []
        self._old_news = len(books.cluster.news)

    def __enter__(self) -> "Trial":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._undo:
            return
        for pod, node in reversed(self._undo):
            if node:
                self._books.charge(pod, node)
            else:
                self._books.release(pod)
        # Nothing happened after all, so nobody should be woken.
        del self._books.cluster.news[self._old_news :]

    def charge(self, pod: TrackedPod, node: str) -> None:
        self._undo.append((pod, ""))
        self._books.charge(pod, node)

    def release(self, pod: TrackedPod) -> None:
        self._undo.append((pod, pod.node))
        self._books.release(pod)

    def commit(self) -> None:
        self._undo.clear()
