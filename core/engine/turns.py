"""One line's turn: its first pod, or its whole gang, is placed, makes room, or is told why not."""

from core.engine.books import Trial
from core.engine.choosing import choose_within_quota
from core.engine.gangs.packing import place_whole
from core.engine.parts import Parts
from core.engine.preemption.preemptor import Preemptor
from core.engine.reservations import Reservations
from core.engine.witness import Lap
from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.queues.order import Line


class Turns:
    def __init__(self, parts: Parts) -> None:
        self._binder = parts.binder
        self._gangs = parts.gangs
        self._books = parts.books
        self._waiting = parts.waiting
        self.preemptor = Preemptor(parts.bench, parts.evictions, parts.gangs)
        self._reservations = Reservations(parts.bench, parts.gangs)

    def take(self, line: Line) -> int:
        """Gives the number of pods that were tried."""
        pod, pods = line.pods.first(), line.askers
        if pod.party and self._gangs.intervene(pod):
            return 1
        overtaken = self._reservations.overtaken_by(line)
        with Trial(self._books) as trial:
            refusal = self._place(trial, pod)
            if not refusal and not overtaken:
                trial.commit()
        self._books.witness.lap(Lap.TRY)
        if refusal:
            self._refuse(line, refusal)
        elif overtaken:
            self._reservations.reserve(overtaken)
        else:
            if line.whole:
                self._gangs.started(pod)
            for each in pods:
                self._binder.bind(each)
        return len(pods)

    def rehearse(self, pod: TrackedPod) -> str | Refusal:
        """The node that a waiting pod would get in its turn, or why there is none."""
        if pod.party and (answer := self._gangs.foresee(pod)):
            return answer
        with Trial(self._books) as trial:
            return self._place(trial, pod) or pod.node

    def _place(self, trial: Trial, pod: TrackedPod) -> Refusal | None:
        if pod.party and pod.party.members:
            return place_whole(self._books, trial, pod.party)
        if pod.tried_nodes:
            trial.lift(pod)
        answer = choose_within_quota(self._books, pod)
        if isinstance(answer, Refusal):
            return answer
        trial.charge(pod, answer)
        return None

    def _refuse(self, line: Line, refusal: Refusal) -> None:
        pod, pods = line.pods.first(), line.askers
        for each in pods:
            if each.claims:
                refusal = self._binder.volumes.refused(each, refusal)
            if each.devices:
                refusal = self._binder.devices.refused(each, refusal)
        if line.whole:
            self._gangs.refused(pod, refusal)
        if not self.preemptor.take_turn(line, pods, refusal):
            line = self._waiting.refuse(pod, refusal)
            self.preemptor.refused(line, pods, refusal)
            self._reservations.refused(line, refusal)
