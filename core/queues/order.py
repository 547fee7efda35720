"""Whose turn it is: down the tree by priority and fair share, then by the leaf's policy.

Each queue keeps its children and applications in heaps. A change marks one application, and only
the keys on its way to the root are worked out again, when a turn is next asked for.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from core.model.reasons import Refusal
from core.model.resources import Amounts
from core.model.tracked import TrackedPod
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
    priority: int
    # Whether it goes ahead of every queue.
    is_urgent: bool
    pods: Heap[TrackedPod] = field(default_factory=Heap)
    # The last answer, and the pods that have joined since. A dict serves as an ordered set.
    refusal: Refusal | None = None
    newcomers: dict[TrackedPod, None] = field(default_factory=dict)


@dataclass(slots=True)
class _Rank:
    """What waits directly under one application or queue."""

    # All of it, highest priority first, since pods that cannot be placed lend their priority too.
    waiting: Heap[Any] = field(default_factory=Heap)
    awake: Heap[Any] = field(default_factory=Heap)


class Order:
    def __init__(self, root: Queue, capacity: Amounts) -> None:
        self._root = root
        self._capacity = capacity
        self._urgent: Heap[Line] = Heap()
        self._ranks: dict[Application | Queue, _Rank] = {}
        self._stale_applications: dict[Application, None] = {}
        self._stale_queues: dict[Queue, None] = {}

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
        queues = [self._root]
        for queue in queues:
            if rank := self._ranks.get(queue):
                queues += (each for each in rank.awake if isinstance(each, Queue))
        self._stale_queues |= dict.fromkeys(queues)

    def touch_all(self) -> None:
        self._stale_applications |= {
            each: None for each in self._ranks if isinstance(each, Application)
        }

    def _awake(self, line: Line) -> Heap[Line]:
        return self._urgent if line.is_urgent else self._rank(line.application).awake

    def _rank(self, of: Application | Queue) -> _Rank:
        return self._ranks.get(of) or self._ranks.setdefault(of, _Rank())

    def _refresh(self) -> None:
        queues = self._stale_queues
        for application in self._stale_applications:
            self._file(application, application.queue)
            queues |= dict.fromkeys(application.queue.lineage)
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
        if not rank.waiting:
            del self._ranks[item]
            above.waiting.discard(item)
            above.awake.discard(item)
            return
        priority = -rank.waiting.first_key()
        if isinstance(item, Queue):
            priority = _shown_priority(item, priority)
        above.waiting.put(item, -priority)
        if not rank.awake:
            above.awake.discard(item)
            return
        fairness, tie = self._by_share(item) if isinstance(item, Queue) else _by_policy(item)
        by_priority = parent.terms.properties.sorts_by_priority
        keys = (-priority, fairness) if by_priority else (fairness, -priority)
        # A leaf that the file has made a parent has both kinds, and its applications go first.
        above.awake.put(item, (isinstance(item, Queue), keys, tie))

    def _by_share(self, queue: Queue) -> tuple[Any, Any]:
        share = 0.0
        for name, amount in queue.account.used.items():
            if name != APPLICATIONS:
                whole = self._measure(queue, name)
                share = max(share, amount / whole if whole else 1.0)
        pending = queue.pending
        return share, (
            -pending.get("cpu", 0),
            -pending.get("memory", 0),
            -pending["pods"],
            queue.path,
        )

    def _measure(self, queue: Queue, name: str) -> int:
        if name in queue.terms.guaranteed:
            return queue.terms.guaranteed[name]
        for each in queue.lineage:
            if name in each.account.caps:
                return each.account.caps[name]
        return self._capacity.get(name, 0)


def _shown_priority(queue: Queue, inside: int) -> int:
    properties = queue.terms.properties
    shown = properties.priority_offset + (0 if properties.is_priority_fence else inside)
    return max(-_INT32, min(shown, _INT32 - 1))


def _by_policy(application: Application) -> tuple[Any, Any]:
    terms, key = application.queue.terms, application.key
    tie = (application.submitted, *key[:2], application.user.name, application.user.member_of)
    if terms.properties.sort_policy == "fifo":
        return application.submitted, tie
    shares = (n / (terms.guaranteed.get(name) or 1) for name, n in application.used.items())
    return sorted(shares, reverse=True), tie
