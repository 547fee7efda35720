"""A gang after its start: completing a partial one, and letting go of placeholders in time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from core.engine.gangs.gang import Gang
from core.engine.gangs.record import LAST_TRY_SECONDS, Start, recorded_start, seniority
from core.engine.gangs.timeouts import report, time_out
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.placeholders import is_placeholder
from core.model.reasons import Reason
from core.model.tracked import Precedence, TrackedPod

# For starters that are still on their way to a node after the deadline, as behind a slow volume.
_RECHECK_SECONDS = 10


class Running:
    def __init__(self, bench: Workbench, removals: Removals, touch: Callable[[Gang], None]) -> None:
        self._bench = bench
        self._removals = removals
        self._touch = touch

    def begin(self, gang: Gang) -> None:
        assert gang.spec
        gang.owed = dict.fromkeys(gang.holders())
        last: dict[str, tuple[float, str]] = {}
        for pod in gang.owed:
            group, meta = gang.groups[pod], pod.pod.metadata
            pod.party = gang.party(group, Precedence.URGENT)
            if not is_placeholder(meta):
                last[group] = max(last.get(group, (0, "")), seniority(meta))
        gang.expires_at = self._bench.timers.now + gang.spec.timeout_seconds
        gang.start = Start(gang.expires_at, any(gang.spares()), last)
        if gang.start.has_placeholders:
            report(self._bench, gang, "GangReservationComplete", f"Gang {gang.name} has its room.")

    def adopt(self, gang: Gang) -> None:
        """Take up a start that an earlier scheduler made, if there was one."""
        if not gang.has_holders:
            return
        assert gang.spec
        assert gang.originator
        now, timeout = self._bench.timers.now, gang.spec.timeout_seconds
        starts = filter(None, (recorded_start(pod.pod.metadata) for pod in gang.holders()))
        if start := max(starts, key=lambda each: each.deadline, default=None):
            gang.owed = dict.fromkeys(self._left_behind(gang, start))
        elif any(roll.placed for roll in gang.rolls.values()):
            # YuniKorn records nothing, but binds no real pod before the gang is whole.
            start = Start(gang.originator.pod.metadata.created + timeout, any(gang.spares()))
        elif all(gang.rolls[name].holders >= gang.minimum(name) for name in gang.spec.groups):
            start = Start(now + timeout, has_placeholders=True)
        if start:
            gang.start, gang.expires_at = start, max(start.deadline, now + LAST_TRY_SECONDS)

    def joined(self, gang: Gang, pod: TrackedPod) -> None:
        """Creation times are whole seconds, so a restart could take a latecomer for a starter."""
        if gang.start and gang.start.includes(gang.group_of(pod), pod.pod.metadata):
            pod.notes |= gang.start.annotations()

    def review(self, gang: Gang) -> None:
        self._drop_surplus(gang)
        gang.owed = {pod: None for pod in gang.owed if not pod.pod.spec.node_name}
        if not gang.has_holders and not any(p.replaces or p.has_claim for p in gang.waiting()):
            self.end(gang)
            return
        now = self._bench.timers.now
        if gang.expires_at <= now:
            self._expire(gang)
        self._hurry(gang)
        if gang.owed or (not gang.is_expired and (gang.hurried or any(gang.spares()))):
            due = now + _RECHECK_SECONDS if gang.is_expired else gang.expires_at
            self._bench.timers.at(due, (self, gang), partial(self._touch, gang))

    def end(self, gang: Gang) -> None:
        """What was held for single members would be of no use to the next start."""
        self._bench.timers.cancel((self, gang))
        gang.reset()
        for pod in gang.waiting():
            pod.party = gang.party(gang.groups[pod])
            self._bench.reserve(pod, None)

    def _left_behind(self, gang: Gang, start: Start) -> Iterator[TrackedPod]:
        for name, roll in gang.rolls.items():
            real = (pod for pod in roll.waiting if start.includes(name, pod.pod.metadata))
            short = max(gang.minimum(name) - roll.holders, 0)
            yield from islice(chain(real, roll.waiting_spares), short)

    def _drop_surplus(self, gang: Gang) -> None:
        for name, roll in list(gang.rolls.items()):
            spares = len(roll.waiting_spares) + len(roll.placed_spares)
            if (surplus := min(len(roll.placed) + spares - gang.minimum(name), spares)) > 0:
                for spare in [*roll.waiting_spares, *roll.placed_spares][:surplus]:
                    self._removals.delete(spare)

    def _expire(self, gang: Gang) -> None:
        gang.is_expired = True
        if any(map(_is_stuck, gang.owed)):
            time_out(self._bench, self._removals, gang)
            gang.hurried |= gang.owed
            gang.owed = {}
        elif spares := list(gang.spares()):
            note = f"{len(spares)} placeholder(s) of gang {gang.name} were not used in time."
            report(self._bench, gang, "PlaceholderTimeOut", note, warning=True)
            for spare in spares:
                self._removals.delete(spare)

    def _hurry(self, gang: Gang) -> None:
        """As many members go first as each group is short of its minimum.

        While placeholders may stand, the room is theirs, even if a restart cut a swap in two.
        """
        assert gang.start
        has_room = gang.start.has_placeholders and not gang.is_expired
        wanted = dict.fromkeys(gang.owed, Precedence.URGENT)
        for name, roll in gang.rolls.items():
            for pod in islice(roll.waiting, max(gang.minimum(name) - len(roll.placed), 0)):
                wanted.setdefault(pod, Precedence.URGENT if has_room else Precedence.AHEAD)
        before, gang.hurried = gang.hurried, dict.fromkeys(wanted)
        for pod in {**before, **gang.hurried}:
            self._set_precedence(gang, pod, wanted.get(pod, Precedence.ORDINARY))

    def _set_precedence(self, gang: Gang, pod: TrackedPod, precedence: Precedence) -> None:
        if pod.party is not (party := gang.party(gang.groups[pod], precedence)):
            pod.party = party
            self._bench.requeue(pod)


def _is_stuck(pod: TrackedPod) -> bool:
    return not pod.node or (
        pod.refusal is not None and pod.refusal.reason is Reason.SCHEDULER_ERROR
    )
