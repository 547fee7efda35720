"""Carrying evictions out in an order that a crash cannot spoil.

    chosen --the askers' nominations are stored--> marking --whole gangs are marked--> deleted

So a restart finds the room held for whoever paid for it, and finds every pod that is left of a
half-deleted gang marked. Victims count as leaving from the start. Until the last step they can
still be let off.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from core.engine.gangs.gang import Gang
from core.engine.gangs.gangs import Gangs
from core.engine.preemption.tolls import Loss
from core.engine.preemption.victims import Budgets
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model import keys
from core.model.actions import Mark
from core.model.tracked import Awaited, TrackedPod

# Writes that have not come back through the watch by then call the eviction off.
PATIENCE_SECONDS = 60
_WHOLE = " Its whole gang goes."


@dataclass(slots=True, eq=False)
class _Batch:
    # Each with the message that it gets.
    victims: dict[TrackedPod, str]
    claims: dict[TrackedPod, Awaited | None]
    unmarked: list[TrackedPod] | None = None
    gone: set[TrackedPod] = field(default_factory=set)


class Evictions:
    def __init__(self, bench: Workbench, removals: Removals, gangs: Gangs) -> None:
        self._bench = bench
        self._removals = removals
        self._gangs = gangs
        self._batch_of: dict[TrackedPod, _Batch] = {}
        self._stale: dict[_Batch, None] = {}
        # Whether to look for what an earlier scheduler left half done.
        self.must_resume = True

    @property
    def is_stale(self) -> bool:
        return bool(self._stale) or self.must_resume

    @property
    def _budgets(self) -> Budgets:
        return self._bench.books.cluster.index(Budgets)

    def begin(
        self, losses: Sequence[Loss], message: str, askers: Iterable[TrackedPod] = ()
    ) -> None:
        """The askers must have their claims already."""
        wholes = dict.fromkeys(loss.whole for loss in losses if loss.whole)
        victims = {
            pod: message + _WHOLE * (self._gangs.of.get(pod) in wholes)
            for loss in losses
            for pod in loss.pods
        }
        if victims:
            self._begin(_Batch(victims, {pod: pod.awaits for pod in askers}), wholes)

    def touch(self, pod: TrackedPod) -> None:
        """Its stored version or its claim has changed."""
        if batch := self._batch_of.get(pod):
            self._stale[batch] = None

    def forget(self, pod: TrackedPod) -> None:
        if batch := self._batch_of.pop(pod, None):
            batch.gone.add(pod)
            self._stale[batch] = None

    def rejected(self, pod: TrackedPod) -> None:
        """A victim stays after all. If it could not be marked, its gang cannot go whole."""
        self._budgets.refund(pod)
        if batch := self._batch_of.get(pod):
            self._call_off(batch)

    def review(self) -> None:
        if self.must_resume:
            self.must_resume = False
            self._resume()
        while self._stale:
            batch = next(iter(self._stale))
            del self._stale[batch]
            self._review(batch)

    def _begin(self, batch: _Batch, wholes: Iterable[Gang]) -> None:
        for pod in batch.victims:
            self._budgets.spend(pod)
            self._removals.condemn(pod)
        for gang in wholes:
            self._gangs.evicted(gang)
        self._batch_of |= dict.fromkeys((*batch.victims, *batch.claims), batch)
        self._bench.timers.after(PATIENCE_SECONDS, batch, partial(self._call_off, batch))
        self._stale[batch] = None

    def _review(self, batch: _Batch) -> None:
        if batch.unmarked is None:
            if any(pod.awaits is not claim for pod, claim in batch.claims.items()):
                self._call_off(batch)
                return
            if not all(map(_is_nominated, batch.claims)):
                return
            batch.unmarked = [p for p, message in batch.victims.items() if message.endswith(_WHOLE)]
            self._bench.actions.extend(Mark(p.pod, batch.victims[p]) for p in self._unmarked(batch))
        if not self._unmarked(batch):
            for pod in self._close(batch):
                self._removals.evict(pod, batch.victims[pod])

    def _unmarked(self, batch: _Batch) -> list[TrackedPod]:
        batch.unmarked = [
            pod
            for pod in batch.unmarked or ()
            if pod not in batch.gone and pod.pod.disruption != batch.victims[pod]
        ]
        return batch.unmarked

    def _call_off(self, batch: _Batch) -> None:
        for pod in self._close(batch):
            self._budgets.refund(pod)
            self._removals.pardon(pod)
        # A round in which no victim was touched does not count.
        for pod in batch.claims if batch.unmarked is None else ():
            pod.notes[keys.PREEMPTIONS] = str(int(pod.notes[keys.PREEMPTIONS] or 1) - 1)

    def _close(self, batch: _Batch) -> list[TrackedPod]:
        """Gives the victims that nobody else has deleted meanwhile."""
        self._bench.timers.cancel(batch)
        self._stale.pop(batch, None)
        for pod in (*batch.victims, *batch.claims):
            if self._batch_of.get(pod) is batch:
                del self._batch_of[pod]
        left = (pod for pod in batch.victims if pod not in batch.gone)
        return [pod for pod in left if not pod.pod.metadata.deletion_timestamp]

    def _resume(self) -> None:
        """A gang with an unmarked member has lost nobody yet, and is left alone."""
        for gang in dict.fromkeys(self._gangs.of.values()):
            victims = {pod: pod.pod.disruption for pod in gang.holders()}
            if victims and all(message.endswith(_WHOLE) for message in victims.values()):
                self._begin(_Batch(victims, {}), (gang,))


def _is_nominated(pod: TrackedPod) -> bool:
    rounds = pod.pod.metadata.annotations.get(keys.PREEMPTIONS)
    stored = pod.pod.status.nominated_node_name, rounds
    return stored == (pod.nominee, pod.notes[keys.PREEMPTIONS])
