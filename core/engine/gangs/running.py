"""A gang after its start: completing a partial one, and letting go of placeholders in time."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from core.engine.gangs.gang import Gang
from core.engine.gangs.record import Start, recorded_start, seniority
from core.engine.gangs.timeouts import report, time_out
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.placeholders import is_placeholder
from core.model.tracked import Precedence, TrackedPod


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
        deadline = self._bench.timers.now + gang.spec.timeout_seconds
        gang.start = Start(deadline, any(gang.spares()), last)
        gang.veteran = gang.controller
        if gang.start.has_placeholders:
            report(self._bench, gang, "GangReservationComplete", f"Gang {gang.name} has its room.")

    def adopt(self, gang: Gang) -> None:
        """Take up a start that an earlier scheduler made, if there was one."""
        if not any(roll.holders for roll in gang.rolls.values()):
            return
        assert gang.spec
        assert gang.originator
        starts = filter(None, (recorded_start(pod.pod.metadata) for pod in gang.holders()))
        start = gang.start = max(starts, key=lambda each: each.deadline, default=None)
        if start:
            gang.veteran = gang.controller
            gang.owed = {
                pod: None
                for pod in gang.waiting()
                if is_placeholder(meta := pod.pod.metadata)
                or start.includes(gang.groups[pod], meta)
            }
        elif any(roll.placed for roll in gang.rolls.values()) or all(
            gang.rolls[name].holders >= gang.minimum(name) for name in gang.spec.groups
        ):
            # YuniKorn records nothing, but binds no real pod before the gang is whole.
            deadline = gang.originator.pod.metadata.created + gang.spec.timeout_seconds
            gang.start = Start(deadline, has_placeholders=any(gang.spares()))

    def review(self, gang: Gang) -> None:
        assert gang.start
        self._drop_surplus(gang)
        gang.owed = {pod: None for pod in gang.owed if not pod.pod.spec.node_name}
        is_partial = any(not pod.node for pod in gang.owed)
        has_spares = any(roll.placed_spares or roll.waiting_spares for roll in gang.rolls.values())
        if not any(roll.holders for roll in gang.rolls.values()) and not self._is_swapping(gang):
            self.end(gang)
            return
        if gang.start.deadline <= self._bench.timers.now:
            self._expire(gang, is_partial=is_partial, has_spares=has_spares)
        elif is_partial or has_spares or gang.hurried:
            self._bench.timers.at(gang.start.deadline, (self, gang), partial(self._touch, gang))
        self._hurry(gang)

    def end(self, gang: Gang) -> None:
        self._bench.timers.cancel((self, gang))
        pods = [*gang.hurried, *gang.owed]
        gang.reset()
        for pod in pods:
            self._set_precedence(gang, pod, Precedence.ORDINARY)

    def _is_swapping(self, gang: Gang) -> bool:
        return any(pod.replaces or pod.awaits for pod in gang.hurried if not pod.node)

    def _drop_surplus(self, gang: Gang) -> None:
        for name, roll in list(gang.rolls.items()):
            spares = len(roll.waiting_spares) + len(roll.placed_spares)
            if (surplus := min(len(roll.placed) + spares - gang.minimum(name), spares)) > 0:
                for spare in [*roll.waiting_spares, *roll.placed_spares][:surplus]:
                    self._removals.delete(spare)

    def _expire(self, gang: Gang, *, is_partial: bool, has_spares: bool) -> None:
        gang.is_expired = True
        if is_partial:
            time_out(self._bench, self._removals, gang)
            gang.hurried |= gang.owed
            gang.owed = {}
        elif has_spares:
            spares = list(gang.spares())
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
