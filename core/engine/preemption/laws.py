"""Who may take whose room: guarantees, fences, and priorities across queues.

The asker's and the victim's branches part at some queue. Only the guarantees below that point
count: the asker must stay within those on its side, and the victim's side must keep its own.
"""

from collections.abc import Sequence
from math import inf

from core.model.resources import Amounts
from core.model.tracked import TrackedPod
from core.queues.accounts import APPLICATIONS
from core.queues.ledger import Ledger
from core.queues.tree import Queue


class Scope:
    """Whose pods a search may take. This one knows no law, and is for pods that end unaided."""

    # Whether the pods will really be evicted, so that quota is won too and victims are spared.
    evicts = False

    def limit(self, queue: Queue | None) -> float:
        """The highest priority that may be taken from a leaf, or from other schedulers."""
        return inf

    def protected(self, queue: Queue) -> set[str]:
        """No pod of that leaf that uses one of these resources may go."""
        return set()

    def allows(self, queue: Queue, loss: Amounts, *, is_whole_gang: bool) -> bool:
        return True

    def has_spare(self, queue: Queue, name: str) -> bool:
        """Whether that leaf's pods may go for the sake of this resource."""
        return True


class ForDaemon(Scope):
    """A DaemonSet's pod has no other node, so neither guarantees nor fences stop it."""

    evicts = True

    def __init__(self, pod: TrackedPod) -> None:
        self._priority = pod.shape.spec.priority

    def limit(self, queue: Queue | None) -> float:
        return self._priority if queue else -inf


class BetweenQueues(Scope):
    evicts = True

    def __init__(self, forks: dict[Queue, float | None]) -> None:
        # The asker's lineage, with its priority among the children of each queue that it may
        # take from.
        self._forks = forks

    def limit(self, queue: Queue | None) -> float:
        if queue is None or queue.terms.properties.preemption_policy == "disabled":
            return -inf
        side = self._side(queue)
        priority = self._forks[side[-1].lineage[1]] if side else None
        if priority is None:
            return -inf
        for each in reversed(side):
            properties = each.terms.properties
            if not properties.is_priority_fence:
                priority -= properties.priority_offset
            elif properties.priority_offset > priority:
                return -inf
            else:
                priority = inf
        return priority

    def protected(self, queue: Queue) -> set[str]:
        at_or_below = (each for each in self._side(queue) if not _is_above(each))
        return {name for each in at_or_below for name in each.terms.guaranteed}

    def allows(self, queue: Queue, loss: Amounts, *, is_whole_gang: bool) -> bool:
        return all(can_lose(each, loss, is_whole_gang=is_whole_gang) for each in self._side(queue))

    def has_spare(self, queue: Queue, name: str) -> bool:
        return all(
            each.account.staying(name) > each.terms.guaranteed.get(name, -1)
            for each in self._side(queue)
        )

    def _side(self, queue: Queue) -> list[Queue]:
        return [each for each in queue.lineage if each not in self._forks]


def between_queues(
    ledger: Ledger, askers: Sequence[TrackedPod], demand: Amounts
) -> BetweenQueues | None:
    """What the askers may take, if they will be within a guarantee once all of them run."""
    application = ledger.application_of[askers[-1]]
    if not ledger.partition.preemption or not all(map(may_preempt, askers)):
        return None
    slot = {} if ledger.has_slot(application) else {APPLICATIONS: 1}
    if any(account.short_of(slot) for account in application.accounts) or any(
        limit.short_of(demand) for limit in application.limits
    ):
        return None
    forks: dict[Queue, float | None] = dict.fromkeys(application.queue.lineage)
    priority, is_owed = float(min(pod.shape.spec.priority for pod in askers)), False
    for queue in application.queue.lineage:
        if is_owed:
            forks[queue] = priority
        properties, guaranteed = queue.terms.properties, queue.terms.guaranteed
        if properties.preemption_policy == "fence" or any(
            name in demand and queue.account.expected(name) + demand[name] > amount
            for bounds in (guaranteed, queue.account.caps)
            for name, amount in bounds.items()
        ):
            break
        is_owed |= not demand.keys().isdisjoint(guaranteed)
        priority = properties.priority_offset + (0 if properties.is_priority_fence else priority)
    return BetweenQueues(forks) if is_owed else None


def may_preempt(pod: TrackedPod) -> bool:
    return pod.shape.spec.preemption_policy != "Never"


def is_owed_anything(leaf: Queue) -> bool:
    return any(
        queue.account.expected(name) < amount
        for queue in leaf.lineage
        for name, amount in queue.terms.guaranteed.items()
    )


def can_lose(queue: Queue, loss: Amounts, *, is_whole_gang: bool = False) -> bool:
    """A queue is above its guarantee if it is in one resource, and then falls below it in none.

    A gang that goes whole may take it below, or it could hold borrowed room for ever.
    """
    surpluses = [
        (queue.account.staying(name) - amount, loss[name])
        for name, amount in queue.terms.guaranteed.items()
        if name in loss
    ]
    if not surpluses:
        return True
    return any(surplus > 0 for surplus, _ in surpluses) and (
        is_whole_gang or not any(0 <= surplus < lost for surplus, lost in surpluses)
    )


def _is_above(queue: Queue) -> bool:
    return any(queue.account.staying(name) > n for name, n in queue.terms.guaranteed.items())
