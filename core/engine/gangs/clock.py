"""The deadline of a gang that has yet to start. One waiting member carries it, for a restart."""

from collections.abc import Callable
from functools import partial

from core.engine.gangs.gang import Gang
from core.engine.gangs.record import LAST_TRY_SECONDS, recorded_deadline
from core.engine.workbench import Workbench
from core.model import keys
from core.model.annotations import format_time
from core.model.tracked import TrackedPod

_RECHECK_SECONDS = 5


class Clock:
    def __init__(self, bench: Workbench, touch: Callable[[Gang], None]) -> None:
        self._bench = bench
        self._timers = bench.timers
        self._touch = touch

    def start(self, gang: Gang) -> None:
        assert gang.spec
        self._set(gang, self._timers.now + gang.spec.timeout_seconds)

    def has_run_out(self, gang: Gang) -> bool:
        """Also takes up a recorded deadline, and hands it on if its carrier has gone."""
        if gang.deadline is not None:
            self._set(gang, gang.deadline)
        elif gang.timekeeper and (recorded := recorded_deadline(gang.timekeeper)):
            self._set(gang, max(recorded, self._timers.now + LAST_TRY_SECONDS))
        else:
            gang.timekeeper = None
        if gang.deadline is None or gang.deadline > self._timers.now:
            return False
        # Giving up while its victims leave would have cost them their place for nothing.
        if is_nominated := any(pod.nominee for pod in gang.waiting()):
            self._timers.after(_RECHECK_SECONDS, (self, gang), partial(self._touch, gang))
        return not is_nominated

    def stop(self, gang: Gang) -> None:
        """A deadline that has had its effect stays on record."""
        self._timers.cancel((self, gang))
        if gang.timekeeper and not (gang.is_loose or gang.is_bare):
            self._write(gang.timekeeper, None)
        gang.deadline = gang.timekeeper = None

    def _set(self, gang: Gang, deadline: float) -> None:
        gang.deadline = deadline
        if deadline > self._timers.now:
            self._timers.at(deadline, (self, gang), partial(self._touch, gang))
        if not gang.timekeeper and gang.originator:
            gang.timekeeper = gang.originator
            self._write(gang.timekeeper, deadline)

    def _write(self, pod: TrackedPod, deadline: float | None) -> None:
        pod.notes |= {keys.GANG_DEADLINE: format_time(deadline)}
        if not pod.node:
            self._bench.waiting.remind(pod)
