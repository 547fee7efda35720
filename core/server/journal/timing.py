"""How long things took. Each pod adds several figures, so these take no lock as Prometheus's do."""

import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable

from core.engine.witness import Lap

DECIDING_SECONDS = (0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
WAITING_SECONDS = (1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0)
KEPT_MINUTES = 1440
# Each pod has both, and looking a member up costs more than the rest of a lap.
_TURN, _TRY = Lap.TURN, Lap.TRY


class Histogram:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.sum = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.sum += seconds


class Stopwatch:
    def __init__(self) -> None:
        self.laps = {lap: Histogram(DECIDING_SECONDS) for lap in Lap}
        # A turn and the try that followed it.
        self.attempts = Histogram(DECIDING_SECONDS)
        self._cycle_began = self._turn_began = self._last = 0.0

    def lap(self, ended: Lap) -> None:
        now = time.perf_counter()
        if ended is _TURN:
            self._turn_began = self._last
        elif ended is _TRY:
            self.attempts.add(now - self._turn_began)
        elif ended is Lap.PAUSE:
            self._cycle_began = now
        elif ended is Lap.CYCLE:
            self._last = self._cycle_began
        self.laps[ended].add(now - self._last)
        self._last = now


class Minutes:
    """Some totals at each minute of the last day. It needs no timer, as they only move in steps."""

    def __init__(self, now: float, totals: Callable[[], tuple[int, int]]) -> None:
        self._totals = totals
        self._kept: deque[tuple[int, tuple[int, int]]] = deque(maxlen=KEPT_MINUTES)
        self._next = int(now) // 60 * 60 + 60

    def catch_up(self, now: float) -> None:
        """Call it before the totals change."""
        if now >= self._next:
            passed, totals = range(self._next, int(now) + 1, 60), self._totals()
            self._kept.extend((minute, totals) for minute in passed[-KEPT_MINUTES:])
            self._next = passed[-1] + 60

    def until(self, now: float) -> list[tuple[int, tuple[int, int]]]:
        self.catch_up(now)
        return list(self._kept)
