"""Things to do after a delay. Events carry no time, so a delay starts at the next decision."""

from collections.abc import Callable, Hashable

from core.queues.heap import Heap


def backoff_seconds(failures: int, longest_seconds: float, first_seconds: float = 1) -> float:
    """The pause before a retry that follows so many earlier failures."""
    return min(first_seconds * 2.0 ** min(failures, 16), longest_seconds)


class Timers:
    def __init__(self) -> None:
        # The time of the latest decision.
        self.now = 0.0
        self._unstarted: dict[Hashable, float] = {}
        self._due: Heap[Hashable] = Heap()
        self._callbacks: dict[Hashable, Callable[[], object]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._callbacks

    @property
    def next_due(self) -> float | None:
        if self._unstarted:
            return 0.0
        return self._due.first_key() if self._due else None

    def after(self, seconds: float, key: Hashable, callback: Callable[[], object]) -> None:
        """Replaces any timer with the same key."""
        self._due.discard(key)
        self._unstarted[key] = seconds
        self._callbacks[key] = callback

    def at(self, time: float, key: Hashable, callback: Callable[[], object]) -> None:
        self._unstarted.pop(key, None)
        self._due.put(key, time)
        self._callbacks[key] = callback

    def cancel(self, key: Hashable) -> None:
        if self._callbacks.pop(key, None) is not None:
            self._unstarted.pop(key, None)
            self._due.discard(key)

    def run(self, now: float) -> None:
        self.now = now
        for key, seconds in self._unstarted.items():
            self._due.put(key, now + seconds)
        self._unstarted.clear()
        while self._due and self._due.first_key() <= now:
            key = self._due.first()
            self._due.discard(key)
            self._callbacks.pop(key)()
