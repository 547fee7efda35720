"""Whether a pod that waits for its volumes is only standing in a line that moves.

The volume controller binds one claim at a time. Telling each pod of a backlog that it waits would
cost two more writes a pod, and slow the very controller that they all wait for.
"""

from collections import deque
from itertools import count, takewhile

from core.model.tracked import TrackedPod

_KEPT_MOVES = 256


class VolumeLine:
    def __init__(self) -> None:
        self._ticks = count()
        self._joined: dict[TrackedPod, int] = {}
        self._asked: dict[TrackedPod, int] = {}
        # When a pod moved and when it had joined, latest first.
        self._moves: deque[tuple[int, int]] = deque(maxlen=_KEPT_MOVES)

    def join(self, pod: TrackedPod) -> None:
        self._joined[pod] = self._asked[pod] = next(self._ticks)

    def leave(self, pod: TrackedPod) -> None:
        del self._joined[pod], self._asked[pod]

    def moved(self, pod: TrackedPod) -> None:
        self._moves.appendleft((next(self._ticks), self._joined[pod]))

    def has_moved_ahead_of(self, pod: TrackedPod) -> bool:
        """Since this was last asked. Pods that overtake it do not count: it may be stuck."""
        since, self._asked[pod] = self._asked[pod], next(self._ticks)
        recent = takewhile(lambda move: move[0] > since, self._moves)
        return any(joined < self._joined[pod] for _, joined in recent)
