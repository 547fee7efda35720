"""The books: every pod is charged to its node and its queue at once, or to neither."""

from collections.abc import Collection
from types import TracebackType

from core.engine.audit import audit_steps
from core.engine.witness import Witness
from core.model.tracked import Purpose, TrackedPod
from core.placement.cluster import Cluster
from core.placement.holds import Hold, Holds
from core.queues.ledger import Ledger


class Books:
    def __init__(self, witness: Witness | None = None) -> None:
        self.witness = witness or Witness()
        self.cluster = Cluster()
        self.ledger = Ledger(self.cluster.table.capacity, self.cluster.news)
        # Counts what may let a pod preempt that could not before, less what a trial undid.
        self.moves = 0
        self.holds = self.cluster.index(Holds)

    def charge(self, pod: TrackedPod, node: str) -> None:
        self.moves += 1
        self.cluster.charge(pod, node)
        self.ledger.count(pod, +1)

    def release(self, pod: TrackedPod) -> None:
        self.moves += 1
        self.cluster.release(pod)
        self.ledger.count(pod, -1)

    def hold(self, pod: TrackedPod, hold: Hold | None) -> None:
        """Keep room for a waiting pod, and quota too if the room is its own. `None` ends that."""
        self.moves += 1
        if hold:
            self.holds.put(pod, hold)
        else:
            self.holds.drop(pod)
        is_own = hold is not None and hold.purpose in (Purpose.CLAIM, Purpose.SWAP)
        self.ledger.promise(pod, wanted=is_own)

    def set_leaving(self, pod: TrackedPod, *, leaving: bool) -> None:
        """It frees nothing yet, so nobody is woken."""
        news, node = len(self.cluster.news), pod.node
        if node:
            self.release(pod)
        pod.is_leaving = leaving
        if node:
            self.charge(pod, node)
        del self.cluster.news[news:]

    def audit(self, pods: Collection[TrackedPod]) -> list[str]:
        """Count everything again from the pods, and name each total that differs."""
        return list(filter(None, audit_steps(self.cluster, self.ledger, pods)))


class Trial:
    """Tentative charges and releases. Leaving the `with` block undoes them, unless committed.

    Trials nest. None may stay open while an event is applied.
    """

    def __init__(self, books: Books) -> None:
        self._books = books
        # Each pod touched, with the node that it was on before, or the hold that it had.
        self._undo: list[tuple[TrackedPod, str | Hold]] = []
        self._start, self._moves = self.mark(), books.moves

    def __enter__(self) -> "Trial":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._undo:
            self.undo(self._start)
        self._books.moves = self._moves

    def charge(self, pod: TrackedPod, node: str) -> None:
        self._undo.append((pod, ""))
        self._books.charge(pod, node)

    def release(self, pod: TrackedPod) -> None:
        self._undo.append((pod, pod.node))
        self._books.release(pod)

    def lift(self, pod: TrackedPod) -> None:
        """Take away what is held for a pod, so that it is not counted beside the pod itself."""
        if hold := self._books.holds.get(pod):
            self._undo.append((pod, hold))
            self._books.hold(pod, None)

    def mark(self) -> tuple[int, int]:
        return len(self._undo), len(self._books.cluster.news)

    def undo(self, mark: tuple[int, int]) -> None:
        steps, news = mark
        while len(self._undo) > steps:
            pod, before = self._undo.pop()
            if isinstance(before, Hold):
                self._books.hold(pod, before)
            elif before:
                self._books.charge(pod, before)
            else:
                self._books.release(pod)
        # Nothing happened after all, so nobody should be woken.
        del self._books.cluster.news[news:]

    def commit(self) -> None:
        self._undo.clear()
        self._moves = self._books.moves
