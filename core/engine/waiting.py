"""The waiting room: which pods are worth trying now, and what each has been told."""

from collections.abc import Hashable
from functools import partial
from typing import Any

from core.engine.books import Books
from core.engine.shares import Shares
from core.engine.sleepers import Sleepers
from core.engine.timers import Timers
from core.model.actions import Action, SayWhy
from core.model.nodes import Node
from core.model.reasons import Refusal
from core.model.resources import Amounts
from core.model.storage import PersistentVolumeClaim
from core.model.tracked import TrackedPod
from core.placement.storage.likeness import storage_likeness
from core.queues.backlog import Backlog
from core.queues.order import Line


class WaitingRoom:
    def __init__(self, books: Books, timers: Timers, actions: list[Action]) -> None:
        self._cluster = books.cluster
        self._ledger = books.ledger
        self._order = books.ledger.order
        self._timers = timers
        self._actions = actions
        self._backlog = Backlog(self._order)
        self.shares = Shares(timers, self.tell)
        self._sleepers = Sleepers(self._cluster.table, self._order)
        # Pods that share a line because their claims are alike, by the topic of each claim.
        self._alike: dict[Hashable, TrackedPod] = {}
        self._notebooks: list[dict[Line, Any]] = []

    @property
    def is_restless(self) -> bool:
        is_stale = self._cluster.news or self.shares.is_stale or self._sleepers.has_hopefuls
        return bool(is_stale or self._order.first())

    def notebook(self) -> dict[Line, Any]:
        """An empty dict, from which each line is struck when its last pod leaves."""
        self._notebooks.append({})
        return self._notebooks[-1]

    def line_of(self, pod: TrackedPod) -> Line | None:
        return self._backlog.line_of(pod)

    def add(self, pod: TrackedPod, likeness: Hashable = None) -> Line:
        if pod.awaited_node or (pod.storage and likeness is None):
            likeness = pod
        line = self._backlog.add(pod, self._ledger.application_of[pod], likeness)
        self._sleepers.forget(line)
        return line

    def discard(self, pod: TrackedPod) -> None:
        if line := self._backlog.line_of(pod):
            self._backlog.remove(pod)
            self.shares.pod_left(line, pod)
            for key in pod.claims:
                if self._alike.get(topic := (PersistentVolumeClaim, key)) is pod:
                    del self._alike[topic]
            if not line.pods:
                self._sleepers.forget(line)
                self._timers.cancel((self, line))
                for notebook in self._notebooks:
                    notebook.pop(line, None)

    def wake(self, line: Line) -> None:
        self._sleepers.wake(line)

    def wake_after(self, seconds: float, line: Line) -> None:
        self._timers.at(self._timers.now + seconds, (self, line), partial(self.wake, line))

    def wake_all(self) -> None:
        """After a change of settings."""
        for line in self._backlog:
            if not self._sleepers.is_still_capped(line) or _has_a_guarantee(line):
                self._sleepers.wake(line)
        self.shares.go_stale()

    def next_line(self) -> Line | None:
        """The line whose turn it is. It keeps its turn until it is refused or has no pods."""
        if self._cluster.news:
            self._read_news()
        return self._sleepers.first()

    def refuse(self, pod: TrackedPod, refusal: Refusal) -> Line:
        """Tell the pod, and those like it. They sleep in that line until something could help."""
        line = self._backlog.line_of(pod)
        assert line is not None
        labels = frozenset(pod.pod.metadata.labels.items()) if refusal.personal else None
        if pod.storage and not line.whole:
            line = self._regroup(pod, line, labels)
        elif refusal.personal and not line.whole:
            self.discard(pod)
            line = self.add(pod, labels)
        self._announce(line, line.refusal if refusal.brief and line.refusal else refusal)
        self._order.sleep(line)
        room = _least_request(line) if refusal.waits_for_room else {}
        self._sleepers.file(line, room, refusal.topics)
        return line

    def rest(self, pod: TrackedPod, topics: frozenset[Hashable]) -> None:
        """Let its line sleep without a word."""
        line = self._backlog.line_of(pod)
        assert line is not None
        self._order.sleep(line)
        self._sleepers.file(line, {}, topics)

    def tell(self, pod: TrackedPod, refusal: Refusal) -> None:
        if not refusal.says_the_same(pod.refusal):
            pod.refusal = refusal
            self.remind(pod)

    def remind(self, pod: TrackedPod) -> None:
        """Write the pod's refusal unless the stored pod already says it."""
        if (refusal := pod.refusal) is None:
            return
        said = pod.pod.scheduled_condition
        nominee = None if pod.nominee == pod.pod.status.nominated_node_name else pod.nominee
        notes = {k: v for k, v in pod.notes.items() if pod.pod.metadata.annotations.get(k) != v}
        is_said = said and (said.reason, said.message) == (refusal.reason, refusal.message)
        if notes or nominee is not None or not is_said:
            self._actions.append(SayWhy(pod.pod, refusal.reason, refusal.message, notes, nominee))

    def _announce(self, line: Line, refusal: Refusal) -> None:
        if refusal.new_node_could_help and line.application.is_limited:
            self.shares.enter(line, refusal)
        else:
            is_news = self.shares.leave(line) or not refusal.says_the_same(line.refusal)
            for each in line.pods if is_news else line.newcomers:
                self.tell(each, refusal)
            line.newcomers.clear()
        line.refusal = refusal

    def _regroup(self, pod: TrackedPod, line: Line, labels: Hashable) -> Line:
        """Put a refused pod with storage in the line of those whose claims ask for the same."""
        topics = [(PersistentVolumeClaim, key) for key in pod.claims]
        is_shared = any(self._alike.get(topic, pod) is not pod for topic in topics)
        claims = None if is_shared else storage_likeness(self._cluster, pod)
        if claims is None and topics and self._alike.get(topics[0]) is not pod:
            return line
        self.discard(pod)
        if claims is None:
            return self.add(pod)
        self._alike.update(dict.fromkeys(topics, pod))
        return self.add(pod, (labels, claims))

    def _read_news(self) -> None:
        topics = dict.fromkeys(self._cluster.news)
        self._cluster.news.clear()
        self.shares.hear(topics)
        if Node in topics:
            self._order.touch_queues()
        for topic in topics if self._alike else ():
            if pod := self._alike.get(topic):
                self.discard(pod)
                self.add(pod)
        self._sleepers.hear(topics)


def _least_request(line: Line) -> Amounts:
    """Less room than this helps none of the pods that its turn is for."""
    first, *others = {pod.shape: pod.request for pod in line.askers}.values()
    if not others:
        return first
    least = {name: min(n, *(each.get(name, 0) for each in others)) for name, n in first.items()}
    return {name: amount for name, amount in least.items() if amount}


def _has_a_guarantee(line: Line) -> bool:
    return any(queue.terms.guaranteed for queue in line.application.queue.lineage)
