"""Room held for a pod that has no node, but awaits one or was made for one by a DaemonSet."""

from math import inf

from core.engine.books import Books
from core.engine.daemons import Daemons
from core.engine.preemption.evictions import Evictions
from core.model.tracked import Purpose, TrackedPod
from core.placement.holds import Hold


class Holding:
    def __init__(self, books: Books, evictions: Evictions) -> None:
        self._books = books
        self._evictions = evictions

    def update(self, pod: TrackedPod, *, wanted: bool) -> None:
        if is_daemon := pod.is_daemon:
            self._books.cluster.index(Daemons).expect(pod, pending=wanted)
        hold, priority = None, pod.shape.spec.priority
        if wanted and (awaits := pod.awaits) and pod.queue:
            hold = Hold(pod, awaits.node, inf if pod.has_claim else priority, awaits.purpose)
        elif wanted and (node := pod.awaited_node) and not is_daemon:
            hold = Hold(pod, node, priority, Purpose.NOMINATED)
        if hold or self._books.holds.get(pod):
            self._books.hold(pod, hold)
            self._evictions.touch(pod)
