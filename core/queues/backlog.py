"""The pods that wait for a node, in lines of pods that would get the same answer."""

from collections.abc import Hashable, Iterator

from core.model.resources import add_to
from core.model.tracked import Precedence, TrackedPod
from core.queues.applications import Application
from core.queues.order import Line, Order


class Backlog:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._lines: dict[Hashable, Line] = {}
        self._line_of: dict[TrackedPod, Line] = {}

    def __iter__(self) -> Iterator[Line]:
        return iter(self._lines.values())

    def line_of(self, pod: TrackedPod) -> Line | None:
        return self._line_of.get(pod)

    def add(self, pod: TrackedPod, application: Application, likeness: Hashable) -> Line:
        """Put a pod with the others of its application, shape and `likeness`, and wake them."""
        precedence, meta = pod.precedence, pod.pod.metadata
        priority = pod.shape.spec.priority + (0.5 if precedence is Precedence.AHEAD else 0)
        whole = pod.party if pod.party and pod.party.members else None
        alike = likeness, pod.device_likeness
        key = whole or (application, pod.shape, pod.party, pod.pod_set, precedence, alike)
        line = self._lines.get(key)
        if line is None:
            is_urgent = precedence is Precedence.URGENT
            line = self._lines[key] = Line(key, application, priority, is_urgent, whole)
        # Creation times are whole seconds. Names settle ties the same way after a restart.
        line.pods.put(pod, (-priority, meta.created, meta.key))
        line.newcomers[pod] = None
        self._line_of[pod] = line
        _count_pending(line.application, pod, +1)
        self._order.wake(line)
        return line

    def remove(self, pod: TrackedPod) -> None:
        line = self._line_of.pop(pod)
        line.pods.discard(pod)
        line.newcomers.pop(pod, None)
        _count_pending(line.application, pod, -1)
        if not line.pods:
            del self._lines[line.key]
        if line.pods and self._order.is_awake(line):
            self._order.wake(line)
        else:
            self._order.sleep(line)


def _count_pending(application: Application, pod: TrackedPod, sign: int) -> None:
    add_to(application.pending, pod.request, sign)
    for queue in application.queue.lineage:
        add_to(queue.pending, pod.request, sign)
