"""Simulated time, and the history of a run."""

from datetime import UTC, datetime
from heapq import heappop, heappush
from itertools import count

EPOCH = 1_800_000_000


class Violation(AssertionError):
    """A guarantee was broken. `rule` is its name."""

    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


class Clock:
    def __init__(self, history=None):
        """Given a list, it writes the history there."""
        self.now = 0.0
        self.history = history
        self._due = []
        self._serial = count()

    def at(self, time, call, *args):
        """Calls that are due together are made in the order that they were planned."""
        heappush(self._due, (max(time, self.now), next(self._serial), call, args))

    def after(self, seconds, call, *args):
        heappush(self._due, (self.now + seconds, next(self._serial), call, args))

    def run(self, seconds):
        end, due = self.now + seconds, self._due
        while due and due[0][0] <= end:
            self.now, _, call, args = heappop(due)
            call(*args)
        self.now = end

    def timestamp(self, ahead=0):
        """In whole seconds, as the API server writes them."""
        return datetime.fromtimestamp(EPOCH + int(self.now + ahead), UTC).isoformat()

    def note(self, *words):
        if self.history is not None:
            self.history.append(f"{self.now:8.3f} {' '.join(map(str, words))}")
