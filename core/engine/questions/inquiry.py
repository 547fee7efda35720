"""Fuller answers about one pod. They come from the parts that decide, and change nothing."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from core.config.keeper import Keeper
from core.engine.parts import Parts
from core.engine.questions.exposure import Exposure, exposure
from core.engine.questions.misses import Miss, nearest_misses
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.queues.applications import Application

_NAMED_MISSES = 3


@dataclass(frozen=True, slots=True)
class Obstacle:
    refusal: Refusal
    misses: list[Miss]
    # By task group, the members of a gang yet to start that have no pod of their own.
    missing: Counter[str]


class Inquiry:
    def __init__(
        self,
        parts: Parts,
        pods: dict[str, TrackedPod],
        keeper: Keeper,
        explain: Callable[[str], str | Refusal],
    ) -> None:
        self.keeper = keeper
        self.pods = pods
        self.books = parts.books
        self.membership = parts.membership
        self._gangs = parts.gangs.of
        self._waiting = parts.waiting
        self._explain = explain

    def askers(self, pod: TrackedPod) -> tuple[TrackedPod, ...]:
        """The pods on whose answer it depends: its gang's starters, or else itself."""
        gang = self._gangs.get(pod)
        return gang.starters.members if gang and gang.is_forming and gang.starters else (pod,)

    def obstacle(self, pod: TrackedPod) -> Obstacle | str:
        """What keeps a waiting pod from a node, or the node that it would get in its turn."""
        askers = self.askers(pod)
        answer = self._explain((pod if pod in askers else askers[-1]).pod.metadata.uid)
        if isinstance(answer, str) and pod not in askers:
            answer = self._explain(pod.pod.metadata.uid)
        if isinstance(answer, str):
            return answer
        misses: list[Miss] = []
        if answer.reason is Reason.UNSCHEDULABLE:
            kinds = {each.shape: each for each in (*askers, pod)}.values()
            found = [nearest_misses(self.books.cluster, each, _NAMED_MISSES) for each in kinds]
            misses = next(filter(None, found), misses)
        return Obstacle(answer, misses, self._missing(pod))

    def exposure(self, pod: TrackedPod) -> Exposure:
        return exposure(self.books, self._gangs, pod)

    def place_in_line(self, pod: TrackedPod) -> tuple[int, int] | None:
        """Counting from 1 among the pods that wait in its queue, and how many those are."""
        if (own := self._waiting.line_of(pod)) is None:
            return None
        order, rank = self.books.ledger.order, _rank(pod)
        is_ahead: dict[tuple[Application, bool], bool] = {}
        ahead = total = 0
        for other in self.pods.values():
            if other.queue == pod.queue and (line := self._waiting.line_of(other)):
                total += 1
                if line.application is own.application and line.is_urgent == own.is_urgent:
                    ahead += (-line.priority, *_rank(other)) < (-own.priority, *rank)
                    continue
                if (key := (line.application, line.is_urgent)) not in is_ahead:
                    is_ahead[key] = order.first_of((own, line)) is line
                ahead += is_ahead[key]
        return ahead + 1, total

    def _missing(self, pod: TrackedPod) -> Counter[str]:
        gang, missing = self._gangs.get(pod), Counter[str]()
        if gang and gang.spec and gang.is_forming:
            for name in gang.spec.groups:
                roll = gang.rolls[name]
                missing[name] = gang.minimum(name) - len(roll.waiting) - len(roll.placed)
        return +missing


def _rank(pod: TrackedPod) -> tuple[float, str]:
    return pod.pod.metadata.created, pod.pod.metadata.key
