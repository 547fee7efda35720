"""Holding room for a large pod or gang that smaller ones would starve.

Room is held only once a pod is about to overtake one that was ahead of it, and then on the nodes
where the fewest pods have to end. A reservation covers every member or none, on nodes that no
other of its priority or above has, so two never wait for each other.
"""

from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from math import inf

from core.engine.gangs.gangs import Gangs
from core.engine.preemption.laws import Scope
from core.engine.preemption.search import Search
from core.engine.workbench import Workbench
from core.model.reasons import Reason, Refusal
from core.model.resources import add_to
from core.model.tracked import Awaited, Purpose, TrackedPod
from core.placement.choice import curable_nodes
from core.placement.holds import Holds
from core.queues.order import Line
from core.queues.tree import Queue

LAPSE_SECONDS = 15 * 60
# A pod of equal priority may overtake for this long, since most waits are over by then.
PATIENCE_SECONDS = 2
MOST = 32
MOST_A_QUEUE = 8

_CHECK_SECONDS = 30
_LOOKED_AT = 4
# A search that finds no place delays the pod that it was made ahead of.
_VAIN_SEARCHES_A_SECOND = 8


@dataclass(slots=True, eq=False)
class _Reservation:
    rooms: dict[TrackedPod, Awaited]
    queue: Queue
    priority: float
    grew_at: float
    lacking: float = 0

    @property
    def is_live(self) -> bool:
        pod, room = next(iter(self.rooms.items()))
        return pod.awaits is room


class Reservations:
    def __init__(self, bench: Workbench, gangs: Gangs) -> None:
        self._bench = bench
        self._books = bench.books
        self._timers = bench.timers
        self._gangs = gangs
        # The lines that wait for pods to end, each with when it may next reserve.
        self._starving: dict[Line, float] = bench.waiting.notebook()
        self._held: list[_Reservation] = []
        self._vain_at = deque([-inf], _VAIN_SEARCHES_A_SECOND)
        self._serial = count()
        self._moves_checked = 0

    def refused(self, line: Line, refusal: Refusal) -> None:
        pod = line.pods.first()
        pod.refused_at = min(pod.refused_at, self._timers.now)
        lacks_room = refusal.eviction_could_help and not pod.is_daemon
        if pod.awaits:
            self._starving.pop(line, None)
            if not lacks_room:
                for reservation in [each for each in self._held if pod in each.rooms]:
                    self._end(reservation)
        elif lacks_room and refusal.reason in (Reason.UNSCHEDULABLE, Reason.WAITING_FOR_TOPOLOGY):
            self._starving.setdefault(line, 0)
        else:
            self._starving.pop(line, None)

    def overtaken_by(self, line: Line) -> Line | None:
        """A starving line that is ahead of this one. Each call looks at a few, in rotation."""
        now = self._timers.now
        if not self._starving or now < self._vain_at[0] + 1:
            return None
        for other in list(islice(self._starving, _LOOKED_AT)):
            not_before = self._starving[other] = self._starving.pop(other)
            pod = other.pods.first()
            pod.refused_at = min(pod.refused_at, now)
            is_due = other.priority > line.priority or now >= pod.refused_at + PATIENCE_SECONDS
            if (
                other is not line
                and not pod.awaits
                and is_due
                and now >= max(not_before, pod.reserves_after)
                and self._books.ledger.order.first_of((line, other)) is other
                and self._has_a_place(other)
            ):
                return other
        return None

    def reserve(self, line: Line) -> None:
        books, now, pods = self._books, self._timers.now, line.askers
        within = books.cluster.table.present.copy()
        # An older reservation keeps out none of a newer one's pods, so waits form no circle.
        lowest = min(pod.shape.spec.priority for pod in pods)
        for other in self._held:
            for hold in filter(None, map(books.holds.get, other.rooms)):
                if hold.priority >= lowest:
                    within[books.cluster.table.by_name[hold.node].index] = False
        plan = None
        if not books.ledger.over_quota(pods[-1], line.demand):
            plan = Search(books, Scope(), self._gangs.of, now).run(pods, within)
        if plan is None:
            self._starving[line] = now + _CHECK_SECONDS
            self._vain_at.append(now)
            return
        if crowd := self._crowd(line):
            self._end(min(crowd, key=lambda each: each.priority))
        serial = next(self._serial)
        rooms = {pod: Awaited(node, Purpose.RESERVED, serial) for pod, node in plan.nodes.items()}
        reservation = _Reservation(rooms, line.application.queue, line.priority, now)
        self._held.append(reservation)
        for pod, room in rooms.items():
            self._bench.reserve(pod, room)
        reservation.lacking = self._lacking(reservation)
        self._timers.after(_CHECK_SECONDS, reservation, partial(self._check, reservation))

    def _has_a_place(self, line: Line) -> bool:
        for reservation in [each for each in self._held if not each.is_live]:
            self._end(reservation)
        crowd = self._crowd(line)
        return not crowd or any(each.priority < line.priority for each in crowd)

    def _crowd(self, line: Line) -> list[_Reservation]:
        """The reservations of which one must end before the line can have its own."""
        own = [each for each in self._held if each.queue is line.application.queue]
        return own if len(own) >= MOST_A_QUEUE else self._held if len(self._held) >= MOST else []

    def _check(self, reservation: _Reservation) -> None:
        now = self._timers.now
        # The pods that it keeps waiting may by now wait for another reason, if anything moved.
        if self._moves_checked != self._books.moves:
            self._moves_checked = self._books.moves
            self._books.cluster.news.append(Holds)
        if not reservation.is_live or not self._still_suits(reservation):
            self._end(reservation)
            return
        if (lacking := self._lacking(reservation)) < reservation.lacking:
            reservation.lacking, reservation.grew_at = lacking, now
        if now < reservation.grew_at + LAPSE_SECONDS:
            self._timers.after(_CHECK_SECONDS, reservation, partial(self._check, reservation))
            return
        for pod in reservation.rooms:
            pod.reserves_after = now + LAPSE_SECONDS
        self._end(reservation)

    def _still_suits(self, reservation: _Reservation) -> bool:
        cluster, pod = self._books.cluster, next(iter(reservation.rooms))
        line = self._bench.waiting.line_of(pod)
        # A member may have gone since its gang was last reviewed, and its node's row with it.
        if not all(map(self._books.holds.get, reservation.rooms)):
            return False
        if line is None or self._books.ledger.over_quota(pod, line.demand):
            return False
        kinds = {pod.kind: pod for pod in reservation.rooms}
        masks = {kind: curable_nodes(cluster, pod) for kind, pod in kinds.items()}
        rows = cluster.table.by_name
        return all(
            masks[pod.kind][rows[room.node].index] or pod.shape.terms.near
            for pod, room in reservation.rooms.items()
        )

    def _lacking(self, reservation: _Reservation) -> float:
        wanted: dict[str, dict[str, int]] = {}
        for pod, room in reservation.rooms.items():
            add_to(wanted.setdefault(room.node, {}), pod.request)
        rows = self._books.cluster.table.by_name
        return sum(
            max(1 - rows[node].free(name) / amount, 0)
            for node, request in wanted.items()
            for name, amount in request.items()
        )

    def _end(self, reservation: _Reservation) -> None:
        self._held.remove(reservation)
        self._timers.cancel(reservation)
        for pod, room in reservation.rooms.items():
            if pod.awaits is room:
                self._bench.reserve(pod, None)
