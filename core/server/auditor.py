"""When the engine's books are audited: some time after they change, and a step at a time."""

from collections.abc import Iterator
from math import inf

from core.engine.engine import Engine

PERIOD_SECONDS = 600


class Auditor:
    def __init__(self, engine: Engine) -> None:
        self.audits = 0
        # The first disagreement found. One is enough to distrust the books.
        self.drift = ""
        self._engine = engine
        self._has_news = False
        self._due = inf
        self._steps: Iterator[str] | None = None

    def note_change(self) -> None:
        self._has_news = True

    @property
    def wake_at(self) -> float:
        return -inf if self._steps else self._due

    def step(self, now: float) -> None:
        if self._steps is None and now >= self._due:
            self._steps = self._engine.audit_in_steps()
            self._has_news, self._due = False, inf
        if self._has_news and self._due == inf:
            self._due = now + PERIOD_SECONDS
        if self._steps and (finding := next(self._steps, None)) != "":
            self._steps, self.drift = None, finding or ""
            self.audits += 1
