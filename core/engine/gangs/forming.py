"""A gang before its start: waiting for members, choosing the starters, and timing out."""

from collections.abc import Callable
from functools import partial
from heapq import nsmallest

from core.engine.choosing import choose_node
from core.engine.gangs.clock import Clock
from core.engine.gangs.gang import Gang
from core.engine.gangs.orders import Orders
from core.engine.gangs.packing import needs, over_quota
from core.engine.gangs.record import seniority
from core.engine.gangs.successes import is_last_wave
from core.engine.gangs.timeouts import time_out
from core.engine.preemption.laws import between_queues
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.reasons import Reason, Refusal
from core.model.resources import add_to
from core.model.tracked import Party, Precedence, TrackedPod

# Placeholders are made only after this long without a new member.
QUIET_SECONDS = 2
# Most gangs are whole within this time, and their pods are spared a condition and an Event.
_SILENT_SECONDS = 3
_TIMERS = ("quiet", "silent")


class Forming:
    def __init__(
        self, bench: Workbench, removals: Removals, orders: Orders, touch: Callable[[Gang], None]
    ) -> None:
        self._bench = bench
        self._timers = bench.timers
        self._removals = removals
        self._orders = orders
        self._touch = touch
        self._clock = Clock(bench, touch)

    def wait_for_more(self, gang: Gang) -> None:
        if gang.start is None and not gang.is_loose:
            gang.is_quiet = gang.is_last_wave = False
            self._timers.after(QUIET_SECONDS, (gang, "quiet"), partial(self._go_quiet, gang))

    def review(self, gang: Gang) -> None:
        assert gang.spec
        if not gang.spec.has_sizes:
            # A timeout would only take away its placeholders, and it has none.
            self._clock.stop(gang)
        elif self._clock.has_run_out(gang):
            self._time_out(gang)
            return
        if not gang.is_overdue and (gang, "silent") not in self._timers:
            self._timers.after(_SILENT_SECONDS, (gang, "silent"), partial(self._speak_up, gang))
        self._drop_surplus(gang)
        gang.is_last_wave = gang.is_quiet and is_last_wave(self._bench.books.cluster, gang)
        if (
            (missing := gang.missing())
            and not gang.is_quiet
            and (gang, "quiet") not in self._timers
        ):
            self.wait_for_more(gang)
        if not missing:
            self._orders.stop(gang)
            self._line_up(gang, self._starters(gang))
        elif not gang.spec.has_sizes:
            self._orders.stop(gang)
            self._line_up(gang, None)
        elif not gang.is_quiet or gang in self._orders:
            self._line_up(gang, None)
            self._orders.top_up(gang, missing)
        else:
            self._line_up(gang, self._starters(gang))

    def take_turn(self, gang: Gang, pod: TrackedPod) -> bool:
        """Says no only for starters that are all there."""
        waiting = self._bench.waiting
        if gang.starters is None or pod.party is not gang.starters:
            if gang.is_overdue or self._orders.failure(gang):
                waiting.refuse(pod, self.objection(gang))
            else:
                waiting.rest(pod, frozenset((gang,)))
            return True
        if not (missing := gang.missing()):
            return False
        # A gang that may preempt for its quota needs its placeholders to do that with.
        books, party = self._bench.books, gang.starters
        refusal = over_quota(books, party)
        if refusal and not between_queues(books.ledger, party.members, party.demand):
            self._stop_clock(gang)
            waiting.refuse(pod, refusal)
            return True
        if not refusal:
            if self._orders.crowd_out(party):
                waiting.rest(pod, frozenset((self._orders,)))
                return True
            self._start_clock(gang, party)
        self._line_up(gang, None)
        self._orders.begin(gang, missing, party)
        return True

    def objection(self, gang: Gang) -> Refusal:
        assert gang.spec
        total = sum(group.minimum for group in gang.spec.groups.values())
        missing, failure = gang.missing(), self._orders.failure(gang)
        if not missing:
            message = f"Gang {gang.name} has yet to start with its first {total} pods."
        else:
            lacks = ", ".join(f"{count} of {name}" for name, count in missing.items())
            message = f"{needs(gang.name, total)}, and lacks {lacks}."
            message += f" A placeholder was refused: {failure}" if failure else ""
        gist = (gang.name, bool(missing), bool(failure))
        return Refusal(Reason.WAITING_FOR_GANG, message, gist=gist, topics=frozenset((gang,)))

    def refused(self, gang: Gang, refusal: Refusal) -> None:
        if refusal.reason is Reason.QUOTA_EXCEEDED:
            self._stop_clock(gang)
        elif gang.starters:
            self._start_clock(gang, gang.starters)

    def stop(self, gang: Gang) -> None:
        """Whatever comes next, each waiting member is looked at afresh."""
        for name in _TIMERS:
            self._timers.cancel((gang, name))
        self._clock.stop(gang)
        self._orders.stop(gang)
        self._line_up(gang, None)
        self._bench.books.cluster.news.append(gang)
        for pod in gang.waiting():
            self._bench.requeue(pod)

    def _starters(self, gang: Gang) -> Party:
        """The oldest of each group. Placeholders come first, to be bound before any driver runs."""
        assert gang.spec
        assert gang.originator
        spares: list[TrackedPod] = []
        real: list[TrackedPod] = []
        demand: dict[str, int] = {}
        for name, group in gang.spec.groups.items():
            roll = gang.rolls[name]
            needed = max(group.minimum - roll.holders, 0)
            real += nsmallest(needed, roll.waiting, key=lambda pod: seniority(pod.pod.metadata))
            spares += roll.waiting_spares
        for name, count in gang.missing().items():
            add_to(demand, gang.spec.groups[name].request, count)
        for pod in (*spares, *real):
            add_to(demand, pod.request)
        own_group = gang.groups[gang.originator]
        if not real and gang.rolls[own_group].placed_spares:
            # YuniKorn gives the originator a placeholder too. That room must not count twice.
            real += [] if spares else [gang.originator]
        elif not real or not gang.minimum(own_group):
            real.append(gang.originator)
            add_to(demand, gang.originator.request)
        precedence = Precedence.URGENT if gang.has_holders else Precedence.ORDINARY
        return Party(gang.name, precedence, (*spares, *real), demand)

    def _drop_surplus(self, gang: Gang) -> None:
        """A member that arrives takes the place of a placeholder that has no node yet.

        One that arrives after its gang has given them up must not count as a member.
        """
        assert gang.spec
        for name, roll in list(gang.rolls.items()):
            wanted = max(gang.minimum(name) - roll.holders - len(roll.waiting), 0)
            wanted *= gang.spec.has_sizes
            if len(roll.waiting_spares) > wanted:
                for spare in list(roll.waiting_spares)[wanted:]:
                    self._removals.delete(spare)

    def _line_up(self, gang: Gang, party: Party | None) -> None:
        before = gang.starters
        if before and party and (before.members, before.demand) == (party.members, party.demand):
            return
        gang.starters = party
        if before is not party and gang.is_overdue:
            self._bench.books.cluster.news.append(gang)
        for pod in before.members if before else ():
            if pod in gang.groups and not pod.node:
                pod.party = gang.party(gang.groups[pod])
                self._bench.reserve(pod, None)
        for pod in party.members if party else ():
            pod.party = party
            self._bench.requeue(pod)

    def _start_clock(self, gang: Gang, party: Party) -> None:
        """It runs from when the gang is within quota and one member would fit."""
        if gang.deadline is not None or not (gang.spec and gang.spec.has_sizes):
            return
        kinds = {pod.shape: pod for pod in party.members}.values()
        fits = (not isinstance(choose_node(self._bench.books, pod), Refusal) for pod in kinds)
        if party.precedence is Precedence.URGENT or any(fits):
            self._clock.start(gang)

    def _stop_clock(self, gang: Gang) -> None:
        """Waiting for quota is no failure, unless some of the gang holds room meanwhile."""
        if not gang.has_holders:
            self._clock.stop(gang)

    def _time_out(self, gang: Gang) -> None:
        if gang.has_holders or not over_quota(self._bench.books, self._starters(gang)):
            gang.is_loose, gang.is_bare = not gang.reference, bool(gang.reference)
            time_out(self._bench, self._removals, gang)
        self.stop(gang)
        self._touch(gang)

    def _go_quiet(self, gang: Gang) -> None:
        gang.is_quiet = True
        self._touch(gang)

    def _speak_up(self, gang: Gang) -> None:
        gang.is_overdue = True
        self._bench.books.cluster.news.append(gang)
