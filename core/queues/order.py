"""Whose turn it is: down the tree by priority and fair share, then by the leaf's policy.

Each queue keeps its children and applications in heaps. A change marks one application, and only
the keys on its way to the root are worked out again, when a turn is next asked for.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from core.config.partition import Terms
from core.model.reasons import Refusal
from core.model.resources import Amounts
from core.model.tracked import Party, TrackedPod
from core.queues.accounts import APPLICATIONS
from core.queues.applications import Application
from core.queues.heap import Heap
from core.queues.tree import Queue

_INT32 = 2**31


@dataclass(slots=True, eq=False)
class Line:
    """Waiting pods that would get the same answer. It is tried, sleeps and wakes as a whole."""

    key: Hashable
    application: Application
    priority: float
    # Whether it goes ahead of every queue.
    is_urgent: bool
    # For a gang's starters, who get their answer together.
    whole: Party | None = None
    pods: Heap[TrackedPod] = field(default_factory=Heap)
    # The last answer, and the pods that have joined since. A dict serves as an ordered set.
    refusal: Refusal | None = None
    newcomers: dict[TrackedPod, None] = field(default_factory=dict)

    @property
    def askers(self) -> Sequence[TrackedPod]:
        """The pods that its next turn is for."""
        return self.whole.members if self.whole else (self.pods.first(),)

    @property
    def demand(self) -> Amounts:
        return self.whole.demand if self.whole else self.pods.first().request


@dataclass(slots=True)
class _Rank:
    """What waits directly under one application or queue."""

    # All of it, highest priority first, since pods that cannot be placed lend their priority too.
    waiting: Heap[Any] = field(default_factory=Heap)
    awake: Heap[Any] = field(default_factory=Heap)
    # The priority that it shows its parent, once filed there.
    priority: float | None = None
    # Its place among its siblings, and the epoch in which that was worked out, if it still holds.
    key: Any = None
    epoch: int | None = None
    # An only child, whose key in `awake` is left stale until there is another to compare it with.
    lone: Any = None


class Order:
    def __init__(self, root: Queue, capacity: Amounts) -> None:
        self._root = root
        self._capacity = capacity
        self._urgent: Heap[Line] = Heap()
        self._ranks: dict[Application | Queue, _Rank] = {}
        self._stale_applications: dict[Application, None] = {}
        self._stale_queues: dict[Queue, None] = {}
        # Counts changes of the cluster's capacity, each of which outdates every queue's key.
        self._epoch = 0

    def first(self) -> Line | None:
        if self._urgent:
            return self._urgent.first()
        self._refresh()
        found: Any = self._root
        while not isinstance(found, Line):
            rank = self._ranks.get(found)
            if rank is None or not rank.awake:
                return None
            found = rank.awake.first()
        return found

    def first_of(self, lines: Collection[Line]) -> Line:
        """The one that would go first if all of them were awake."""
        self._refresh()
        if not (rivals := [line for line in lines if line.is_urgent]):
            applications = {line.application for line in lines}
            homes = {application.queue for application in applications}
            on_the_way = {queue for home in homes for queue in home.lineage}
            queue = self._root
            while queue not in homes:
                queue = min(on_the_way.intersection(queue.children.values()), key=self._key)
            first = min((each for each in applications if each.queue is queue), key=self._key)
            rivals = [line for line in lines if line.application is first]
        return min(rivals, key=lambda line: line.pods.first_key())

    def priority_of(self, queue: Queue) -> int:
        """As its parent sees it. With nothing waiting it is the lowest."""
        self._refresh()
        rank = self._ranks.get(queue)
        return int(_priority(queue, rank)) if rank and rank.waiting else -_INT32

    def is_awake(self, line: Line) -> bool:
        return line in self._awake(line)

    def wake(self, line: Line) -> None:
        """Also call it when an awake line's first pod changes."""
        self._awake(line).put(line, line.pods.first_key())
        self._rank(line.application).waiting.put(line, -line.priority)
        self.touch(line.application)

    def sleep(self, line: Line) -> None:
        self._awake(line).discard(line)
        if not line.pods:
            self._rank(line.application).waiting.discard(line)
        self.touch(line.application)

    def touch(self, application: Application) -> None:
        """Its usage, its pending work or its age has changed."""
        self._stale_applications[application] = None

    def touch_queues(self) -> None:
        """The cluster's capacity has changed, which shares are measured against."""
        self._epoch += 1
        queues = [self._root]
        for queue in queues:
            if rank := self._ranks.get(queue):
                queues += (each for each in rank.awake if isinstance(each, Queue))
        self._stale_queues |= dict.fromkeys(queues)

    def touch_revised(self, old_terms: Mapping[Queue, Terms]) -> None:
        """Those queues have new terms, which any queue below them may be measured against."""
        resorted = {
            queue
            for queue, old in old_terms.items()
            if old.properties != queue.terms.properties or old.properties.sort_policy == "fair"
        }
        for each in self._ranks:
            if isinstance(each, Queue):
                self._stale_queues[each] = None
            elif each.queue in resorted:
                self.touch(each)

    def _awake(self, line: Line) -> Heap[Line]:
        return self._urgent if line.is_urgent else self._rank(line.application).awake

    def _rank(self, of: Application | Queue) -> _Rank:
        return self._ranks.get(of) or self._ranks.setdefault(of, _Rank())

    def _refresh(self) -> None:
        queues = self._stale_queues
        for application in self._stale_applications:
            self._file(application, application.queue)
            queue: Queue | None = application.queue
            while queue and queue not in queues:
                queues[queue], queue = None, queue.parent
        self._stale_applications.clear()
        for queue in sorted(queues, key=lambda each: -len(each.lineage)):
            if queue.parent:
                self._file(queue, queue.parent)
        queues.clear()

    def _file(self, item: Application | Queue, parent: Queue) -> None:
        rank = self._ranks.get(item)
        if rank is None:
            return
        above = self._rank(parent)
        lone, above.lone = above.lone, None
        if lone and lone is not item:
            above.awake.put(lone, self._key(lone))
        if not rank.waiting:
            del self._ranks[item]
            above.waiting.discard(item)
            above.awake.discard(item)
            return
        if (priority := _priority(item, rank)) != rank.priority:
            rank.priority = priority
            above.waiting.put(item, -priority)
        rank.epoch = None
        if not rank.awake:
            above.awake.discard(item)
        elif len(above.awake) == 1 and item in above.awake:
            above.lone = item
        else:
            above.awake.put(item, self._key(item))

    def _key(self, item: Application | Queue) -> Any:
        rank = self._ranks[item]
        if rank.epoch != self._epoch:
            if isinstance(item, Queue):
                parent, (fairness, tie) = item.lineage[1], self._by_share(item)
            else:
                parent, (fairness, tie) = item.queue, _by_policy(item)
            # Both are tuples of numbers, so that keys made under two policies can be compared.
            keys = ((-(rank.priority or 0),), fairness)
            if not parent.terms.properties.sorts_by_priority:
                keys = keys[::-1]
            # A leaf that the file has made a parent has both kinds, and its applications go first.
            rank.key, rank.epoch = (isinstance(item, Queue), *keys, *tie), self._epoch
        return rank.key

    def _by_share(self, queue: Queue) -> tuple[Any, Any]:
        share, guaranteed = 0.0, queue.terms.guaranteed
        for name, amount in queue.account.used.items():
            if name != APPLICATIONS:
                whole = guaranteed[name] if name in guaranteed else self._most(queue, name)
                if (part := amount / whole if whole else 1.0) > share:
                    share = part
        pending = queue.pending
        return (share,), (
            -pending.get("cpu", 0),
            -pending.get("memory", 0),
            -pending.get("pods", 0),
            queue.path,
        )

    def _most(self, queue: Queue, name: str) -> int:
        for each in queue.lineage:
            if name in each.account.caps:
                return each.account.caps[name]
        return self._capacity.get(name, 0)


def _priority(item: Application | Queue, rank: _Rank) -> float:
    inside: float = -rank.waiting.first_key()
    if isinstance(item, Application):
        return inside
    properties = item.terms.properties
    shown = properties.priority_offset + (0 if properties.is_priority_fence else inside)
    return max(-_INT32, min(shown, _INT32 - 1))


def _by_policy(application: Application) -> tuple[Any, Any]:
    terms, key = application.queue.terms, application.key
    tie = (application.submitted, *key[:2], application.user.name, application.user.member_of)
    if terms.properties.sort_policy == "fifo":
        return (application.submitted,), tie
    shares = (n / (terms.guaranteed.get(name) or 1) for name, n in application.used.items())
    return tuple(sorted(shares, reverse=True)), tie
