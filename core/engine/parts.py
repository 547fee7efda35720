"""The engine's parts, made and joined in one place."""

from core.engine.binder import Binder
from core.engine.books import Books
from core.engine.daemons import Daemons
from core.engine.devices.claimants import Claimants
from core.engine.gangs.gangs import Gangs
from core.engine.holding import Holding
from core.engine.membership import Membership
from core.engine.preemption.evictions import Evictions
from core.engine.preemption.quota_cuts import QuotaCuts
from core.engine.removals import Removals
from core.engine.timers import Timers
from core.engine.waiting import WaitingRoom
from core.engine.witness import Witness
from core.engine.workbench import Workbench
from core.model.actions import Action
from core.model.tracked import TrackedPod


class Parts:
    def __init__(self, witness: Witness | None) -> None:
        self.is_dormant = False
        self.actions: list[Action] = []
        self.books = Books(witness)
        self.timers = Timers()
        self.daemons = self.books.cluster.index(Daemons)
        self.waiting = WaitingRoom(self.books, self.timers, self.actions)
        self.membership = Membership(self.books, self.timers)
        self.bench = Workbench(self.books, self.waiting, self.timers, self.actions, self._requeue)
        self.removals = Removals(self.bench, self.changed)
        self.gangs = Gangs(self.bench, self.removals)
        self.evictions = Evictions(self.bench, self.removals, self.gangs)
        self.quota_cuts = QuotaCuts(self.bench, self.evictions, self.gangs)
        self.claimants = Claimants(self.books, self.gangs.of)
        self.holding = Holding(self.books, self.evictions)
        self.binder = Binder(
            self.bench,
            membership=self.membership,
            gangs=self.gangs,
            claimants=self.claimants,
            removals=self.removals,
            holding=self.holding,
        )
        self.volumes, self.devices = self.binder.volumes, self.binder.devices

    @property
    def is_stale(self) -> bool:
        """Whether any has something to review."""
        return (
            self.daemons.is_stale
            or self.membership.is_stale
            or self.gangs.is_stale
            or self.quota_cuts.is_stale
            or self.evictions.is_stale
            or self.claimants.is_stale
        )

    def changed(self, pod: TrackedPod) -> None:
        self.gangs.update(pod)
        self._requeue(pod)

    def _requeue(self, pod: TrackedPod) -> None:
        self.waiting.discard(pod)
        if pod in self.timers:
            self.holding.update(pod, wanted=pod.is_ours_to_place)
        elif not pod.node:
            self._join_a_line(pod)
            self.holding.update(pod, wanted=pod.pod.is_ready_to_place and not pod.is_leaving)

    def _join_a_line(self, pod: TrackedPod) -> None:
        if pod.devices and pod.application:
            self.claimants.touch(pod)
            if not self.is_dormant:
                self.devices.expect(pod)
        if (
            pod.queue
            and pod.is_ours_to_place
            and (not pod.devices or self.is_dormant or self.devices.admits(pod))
        ):
            if pod.claims and not self.is_dormant:
                self.volumes.expect(pod)
            self.waiting.add(pod)
