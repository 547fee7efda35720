"""The victims that a trial has taken so far, and what each further one would cost."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from typing import Any

from core.engine.books import Books, Trial
from core.engine.gangs.gang import Gang
from core.engine.preemption.laws import Scope
from core.engine.preemption.survey import Cost
from core.engine.preemption.victims import (
    NEEDED_BY_GANG,
    ORIGINATOR,
    Budgets,
    base_rank,
    can_ever_go,
)
from core.model.placeholders import is_placeholder
from core.model.resources import Amounts, add_to
from core.model.tracked import TrackedPod


@dataclass(frozen=True, slots=True, eq=False)
class Loss:
    """Pods that go together, each with the node it is on: one pod, or a whole gang."""

    pods: dict[TrackedPod, str]
    breaks: int
    rank: int
    whole: Gang | None = None


def cost_of(losses: Iterable[Loss]) -> Cost:
    breaks = rank = pods = 0
    for loss in losses:
        breaks, rank, pods = breaks + loss.breaks, max(rank, loss.rank), pods + len(loss.pods)
    return breaks, rank, pods


class Toll:
    def __init__(
        self, books: Books, trial: Trial, scope: Scope, gangs: Mapping[TrackedPod, Gang]
    ) -> None:
        self.losses: list[Loss] = []
        # The askers' device claims. Evicting a pod that shares one would not free its devices.
        self.kept_claims: set[str] = set()
        self._books = books
        self._trial = trial
        self._scope = scope
        self._gangs = gangs
        self._budgets = books.cluster.index(Budgets)
        # By budget, and by gang and task group.
        self._taken: Counter[Any] = Counter()

    def take_until(
        self,
        candidates: Iterable[TrackedPod],
        shortfall: Callable[[], Amounts],
        is_enough: Callable[[], bool] = lambda: True,
    ) -> bool:
        """Take the least bad pods that help most, until nothing is short and it is enough."""
        whole = short = shortfall()
        if not short and is_enough():
            return True
        losses = ((pod, self.loss_of(pod)) for pod in candidates)
        heap = [(_order(pod, loss, short, whole), pod) for pod, loss in losses if loss]
        heapify(heap)
        idle: list[TrackedPod] = []
        # A pod only gets worse as others go, so one that is still best when looked at again is.
        while short and heap:
            order, pod = heappop(heap)
            if not (loss := self.loss_of(pod)):
                continue
            if not self._makes_up(pod, short):
                idle.append(pod)
            elif (now := _order(pod, loss, short, whole)) > order:
                heappush(heap, (now, pod))
            else:
                self.take(loss)
                short = shortfall()
        if short:
            return False
        return is_enough() or self._take_blockers([*idle, *(p for _, p in sorted(heap))], is_enough)

    def _makes_up(self, pod: TrackedPod, short: Amounts) -> bool:
        application = self._books.ledger.application_of.get(pod)
        return any(
            application is None or self._scope.has_spare(application.queue, name)
            for name in short.keys() & pod.request.keys()
        )

    def _take_blockers(self, pods: list[TrackedPod], is_enough: Callable[[], bool]) -> bool:
        """A port or an affinity is in the way. Mostly that is one pod's doing."""
        for alone in (True, False):
            for pod in pods:
                if loss := self.loss_of(pod):
                    self.take(loss)
                    if is_enough():
                        return True
                    if alone:
                        self.spare(loss)
        return False

    def loss_of(self, pod: TrackedPod) -> Loss | None:
        """What would go if this pod did, unless it may not."""
        if not self._may_go(pod):
            return None
        if not self._scope.evicts:
            return Loss({pod: pod.node}, 0, 0)
        pods, rank, whole = [pod], base_rank(self._books.cluster, pod), None
        if (gang := self._gangs.get(pod)) and gang.spec and not gang.is_loose:
            group = gang.groups[pod]
            is_needed = gang.rolls[group].holders - self._taken[gang, group] <= gang.needed(pod)
            if pod is gang.originator and not pod.is_originator:
                rank += ORIGINATOR
            if gang.spec.goes_whole and is_needed:
                pods, whole = gang.holders(), gang
                if not all(map(self._may_go, pods)) or any(p.replaces for p in gang.hurried):
                    return None
                rank = max(NEEDED_BY_GANG, *(base_rank(self._books.cluster, p) for p in pods))
            if is_needed and pod is not gang.originator and not pod.is_originator and not whole:
                rank += NEEDED_BY_GANG
        queue = self._books.ledger.application_of[pod].queue
        if not self._scope.allows(queue, _total(pods), is_whole_gang=whole is not None):
            return None
        return Loss({each: each.node for each in pods}, self._breaks(pods), rank, whole)

    def take(self, loss: Loss) -> None:
        for pod in loss.pods:
            self._trial.release(pod)
        self._count(loss, +1)
        self.losses.append(loss)

    def spare(self, loss: Loss) -> None:
        for pod, node in loss.pods.items():
            self._trial.charge(pod, node)
        self._count(loss, -1)
        self.losses.remove(loss)

    def reprieve(self, losses: list[Loss], holds_up: Callable[[Loss], bool]) -> None:
        """Spare each of them that turns out not to be needed, the worst first."""
        for loss in sorted(losses, key=lambda each: cost_of((each,)))[::-1]:
            gang = self._gangs.get(next(iter(loss.pods)))
            if gang and not loss.whole and any(each.whole is gang for each in self.losses):
                continue
            self.spare(loss)
            if not holds_up(loss):
                self.take(loss)

    def rewind(self, losses: list[Loss]) -> None:
        """Forget all but those, after the trial was undone to where they were all there was."""
        for loss in self.losses[len(losses) :]:
            self._count(loss, -1)
        self.losses = list(losses)

    def _may_go(self, pod: TrackedPod) -> bool:
        if not pod.node or pod.is_leaving or not can_ever_go(pod):
            return False
        if not self._scope.evicts:
            return not pod.awaits
        if not self.kept_claims.isdisjoint(use.key for use in pod.devices):
            return False
        application = self._books.ledger.application_of.get(pod)
        is_swapped = pod not in self._gangs and is_placeholder(pod.pod.metadata)
        return (
            application is not None
            and not (pod.is_binding or pod.is_spared or is_swapped)
            and pod.shape.spec.priority <= self._scope.limit(application.queue)
        )

    def _breaks(self, pods: list[TrackedPod]) -> int:
        breaks = 0
        taken: dict[str, int] = {}
        for budgets in filter(None, map(self._budgets.covering, pods)):
            add_to(taken, dict.fromkeys(budgets, 1))
            breaks += any(self._taken[key] + taken[key] > left for key, left in budgets.items())
        return breaks

    def _count(self, loss: Loss, sign: int) -> None:
        for pod in loss.pods if self._scope.evicts else ():
            for key in self._budgets.covering(pod):
                self._taken[key] += sign
            if gang := self._gangs.get(pod):
                self._taken[gang, gang.groups[pod]] += sign


def _total(pods: list[TrackedPod]) -> Amounts:
    if len(pods) == 1:
        return pods[0].request
    total: dict[str, int] = {}
    for pod in pods:
        add_to(total, pod.request)
    return total


def _order(pod: TrackedPod, loss: Loss, short: Amounts, whole: Amounts) -> tuple[Any, ...]:
    """Then come a pod that does no work, the lowest priority, and the newest."""
    near = [each for each, node in loss.pods.items() if node == loss.pods[pod]]
    cover = sum(
        min(sum(each.request.get(name, 0) for each in near), amount) / whole[name]
        for name, amount in short.items()
    )
    meta = pod.pod.metadata
    ties = (not is_placeholder(meta), pod.shape.spec.priority, -meta.created, meta.uid)
    return loss.breaks, loss.rank, -cover / len(loss.pods), *ties
