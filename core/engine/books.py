"""The books: every pod is charged to its node and its queue at once, or to neither."""

from collections.abc import Iterable
from types import TracebackType

from core.model.resources import MAX_AMOUNT, add_to
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.queues.usage import QueueUsage


class Books:
    def __init__(self) -> None:
        self.cluster = Cluster()
        self.queues = QueueUsage()

    def charge(self, pod: TrackedPod, node: str) -> None:
        self.cluster.charge(pod, node)
        if pod.queue:
            self.queues.count(pod, +1)

    def release(self, pod: TrackedPod) -> None:
        self.cluster.release(pod)
        if pod.queue:
            self.queues.count(pod, -1)

    def audit(self, pods: Iterable[TrackedPod]) -> list[str]:
        """Count everything again from the pods, and name each total that differs."""
        queues = QueueUsage()
        nodes: dict[str, dict[str, int]] = {}
        for pod in pods:
            if pod.node:
                add_to(nodes.setdefault(pod.node, {}), pod.request)
                if pod.queue:
                    queues.count(pod, +1)
        table = self.cluster.table
        found = _differences("queue", self.queues.by_queue, queues.by_queue)
        found += _differences("node", {r.name: r.used for r in table.by_name.values()}, nodes)
        found += [
            f"node {row.name}: its column for {name} is stale"
            for row in table.by_name.values()
            for name in row.allocatable
            if table.free(name)[row.index] != max(0, min(row.free(name), MAX_AMOUNT))
        ]
        return found


def _differences(
    what: str, kept: dict[str, dict[str, int]], recount: dict[str, dict[str, int]]
) -> list[str]:
    return [
        f"{what} {name}: the books say {kept.get(name, {})}, a recount {recount.get(name, {})}"
        for name in sorted(kept.keys() | recount.keys())
        if kept.get(name, {}) != recount.get(name, {})
    ]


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
