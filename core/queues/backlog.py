"""The pods that wait for a node, and whose turn it is: daemons, then by priority and age.

Pods that would get the same answer stand in one *line*, which is tried, put to sleep and woken
as a whole. Only lines that are awake take turns.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.queues.heap import Heap


@dataclass(slots=True, eq=False)
class Line:
    key: Hashable
    pods: Heap[TrackedPod] = field(default_factory=Heap)
    # The last answer, and the pods that have joined since. A dict serves as an ordered set.
    refusal: Refusal | None = None
    newcomers: dict[TrackedPod, None] = field(default_factory=dict)


class Backlog:
    def __init__(self) -> None:
        self._lines: dict[Hashable, Line] = {}
        self._line_of: dict[TrackedPod, Line] = {}
        self._awake: Heap[Line] = Heap()

    def line_of(self, pod: TrackedPod) -> Line | None:
        return self._line_of.get(pod)

    def add(self, pod: TrackedPod, likeness: Hashable) -> Line:
        """Put a pod with the others of its shape and `likeness`, and wake them."""
        key = (pod.queue, pod.application, pod.shape, pod.is_daemon, likeness)
        line = self._lines.get(key) or self._lines.setdefault(key, Line(key))
        meta, created = pod.pod.metadata, pod.pod.metadata.creation_timestamp
        # Creation times are whole seconds. Names settle ties the same way after a restart.
        age = created.timestamp() if created else 0.0
        line.pods.put(pod, (not pod.is_daemon, -pod.shape.spec.priority, age, meta.key))
        line.newcomers[pod] = None
        self._line_of[pod] = line
        self.wake(line)
        return line

    def remove(self, pod: TrackedPod) -> None:
        line = self._line_of.pop(pod)
        line.pods.discard(pod)
        line.newcomers.pop(pod, None)
        if not line.pods:
            del self._lines[line.key]
            self.sleep(line)
        elif line in self._awake:
            self.wake(line)

    def wake(self, line: Line) -> None:
        self._awake.put(line, line.pods.first_key())

    def sleep(self, line: Line) -> None:
        self._awake.discard(line)

    def next_line(self) -> Line | None:
        return self._awake.first() if self._awake else None
