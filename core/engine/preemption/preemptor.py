"""When a refused pod or gang preempts, and its wait for the room that it has paid for.

    refused --old enough, owed, and a plan exists--> nominated --victims gone--> bound
       ^                                               |   ^
       +---- no plan <-- nothing is leaving any more --+   +-- a further round

A nomination is all that a restart needs: while pods leave its node, nobody evicts again.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count

from core.engine.gangs.gangs import Gangs
from core.engine.preemption.evictions import Evictions
from core.engine.preemption.laws import (
    ForDaemon,
    Scope,
    between_queues,
    is_owed_anything,
    may_preempt,
)
from core.engine.preemption.residents import stuck_under
from core.engine.preemption.search import Plan, Search, is_going
from core.engine.preemption.survey import Survey
from core.engine.witness import Lap
from core.engine.workbench import Workbench
from core.model import keys
from core.model.daemonsets import DaemonSet
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.tracked import Awaited, Purpose, TrackedPod
from core.placement.devices.allocations import Allocations
from core.placement.devices.allowances import Allowances
from core.queues.order import Line
from core.queues.tree import Queue

# Only someone who takes the freed room, such as another scheduler, makes a pod evict again.
MAX_ROUNDS = 3
_ROUNDS = {str(number): number for number in range(MAX_ROUNDS + 1)}
_ROUND_SECONDS = 5
_RECHECK_SECONDS = 15
# Askers without a plan try again this long after a pod has come or gone, and longer if many do.
_RETRY_SECONDS = 2
_RETRY_SECONDS_EACH = 0.05
_NO_ROOM = {Reason.UNSCHEDULABLE, Reason.WAITING_FOR_TURN}


class Preemptor:
    def __init__(self, bench: Workbench, evictions: Evictions, gangs: Gangs) -> None:
        self._bench = bench
        self._books = bench.books
        self._timers = bench.timers
        self._evictions = evictions
        self._gangs = gangs
        # Lines without a plan. Those that no node could take as it is are `False`.
        self._hopeful: dict[Line, bool] = bench.waiting.notebook()
        self._seen = self._changes
        self._retried = 0
        self._serial = count(1)
        # They serve a run of alike askers within one slice, in which nobody else evicts.
        self._surveys: tuple[Hashable, dict[Hashable, Survey]] = (None, {})

    @property
    def _changes(self) -> tuple[int, int]:
        return self._books.moves, self._books.cluster.table.revision

    def tick(self) -> None:
        """Call it at the end of each slice."""
        self._surveys = (None, {})
        if self._hopeful and self._seen != self._changes and self not in self._timers:
            seconds = _RETRY_SECONDS + _RETRY_SECONDS_EACH * self._retried
            self._timers.after(seconds, self, self._retry)

    def take_turn(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> bool:
        """Act for pods that were just refused. Says no if they are simply to be told."""
        if not any(pod.has_claim for pod in pods):
            return self._preempt(line, pods, refusal)
        if not all(pod.has_claim for pod in pods) or not self._wait(pods, refusal):
            # In the same turn, so that nobody slips into the part of the room that is free.
            for pod in pods:
                self._bench.reserve(pod, None)
            if again := self._bench.waiting.line_of(pods[0]):
                self._preempt(again, pods, refusal)
        return True

    def refused(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> None:
        """They were told, and sleep in that line. See that they wake when they could preempt."""
        queues = line.application.queue.lineage
        if not (pods[0].is_daemon or any(queue.terms.guaranteed for queue in queues)):
            return
        if (seconds := self._seconds_to_wait(line, pods)) > 0:
            self._bench.waiting.wake_after(seconds, line)
        # A DaemonSet may be seen after its pod, which then has no delay to wait out.
        if seconds <= 0 or pods[0].is_daemon:
            if not self._hopeful:
                self._seen = self._changes
            self._hopeful[line] = _could_help(refusal)

    def _preempt(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> bool:
        scope = self._scope(line, pods, refusal)
        if scope is None or self._seconds_to_wait(line, pods) > 0:
            return False
        alike = line.whole or (line.application, pods[0].shape, pods[0].device_likeness)
        if self._surveys[0] != alike:
            self._surveys = (alike, {})
        search = Search(self._books, scope, self._gangs.of, self._timers.now, self._surveys[1])
        plan = search.run(pods)
        # A search that was cut short may keep victims that it could have spared.
        spent = self._books.cluster.index(Allowances).spent
        if spent and any(pod.devices and pod.shape.namespace in spent for pod in pods):
            plan = None
        if plan:
            self._carry_out(plan, scope)
            if plan.losses and not line.whole and refusal.reason in _NO_ROOM:
                # Its victims are still there, so another turn would only find the same.
                self._wait(pods, refusal)
        else:
            self._surveys = (None, {})
        self._books.witness.lap(Lap.PREEMPTION)
        return plan is not None

    def _scope(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> Scope | None:
        if not _could_help(refusal) or max(map(_rounds, pods)) >= MAX_ROUNDS:
            return None
        if self._needs_its_node(pods):
            return ForDaemon(pods[0]) if may_preempt(pods[0]) else None
        if not is_owed_anything(line.application.queue):
            return None
        return between_queues(self._books.ledger, pods, line.demand)

    def _needs_its_node(self, pods: Sequence[TrackedPod]) -> bool:
        """Anyone can name a DaemonSet as a pod's owner, so that one must exist."""
        meta = pods[0].pod.metadata
        if len(pods) > 1 or not pods[0].is_daemon or not (owner := meta.controller):
            return False
        found = self._books.cluster.objects(DaemonSet).get(f"{meta.namespace}/{owner.name}")
        is_genuine = found is not None and found.metadata.uid == owner.uid
        return is_genuine and not self._books.ledger.over_quota(pods[0])

    def _seconds_to_wait(self, line: Line, pods: Sequence[TrackedPod]) -> float:
        delay = line.application.queue.terms.properties.preemption_delay_seconds
        due = min(pod.pod.metadata.created for pod in pods) + delay
        due *= not self._needs_its_node(pods)
        return max(due, *(pod.preempts_after for pod in pods)) - self._timers.now

    def _carry_out(self, plan: Plan, scope: Scope) -> None:
        """The askers are queued as nominated, and are yet to be told so."""
        message = (
            "Preempted to make room for a DaemonSet's pod."
            if isinstance(scope, ForDaemon)
            else f"Preempted to give queue {next(iter(plan.nodes)).queue} its guaranteed resources."
        )
        rounds = str(max(map(_rounds, plan.nodes)) + bool(plan.losses))
        serial = next(self._serial)
        for pod, node in plan.nodes.items():
            pod.notes[keys.PREEMPTIONS] = rounds
            pod.preempts_after, pod.refusal = self._timers.now + _ROUND_SECONDS, None
            self._bench.reserve(pod, Awaited(node, Purpose.CLAIM, serial))
            pod.nominee = node
        self._evictions.begin(plan.losses, message, plan.nodes)

    def _wait(self, pods: Sequence[TrackedPod], refusal: Refusal) -> bool:
        """Keep the claims while their room may still come, or until the next round is due."""
        table, now = self._books.cluster.table, self._timers.now
        rows = dict.fromkeys(table.by_name[pod.awaits.node] for pod in pods if pod.awaits)
        topics: set[Hashable] = {Node, *rows}
        if refusal.reason is Reason.QUOTA_EXCEEDED:
            lineage = self._books.ledger.application_of[pods[-1]].queue.lineage
            short = [queue for queue in lineage if queue.account in refusal.topics]
            is_coming = any(q.account.leaving != stuck_under(self._books, q, now) for q in short)
            topics.update(refusal.topics, ((queue.account, -1) for queue in short))
        else:
            is_coming = any(is_going(each, now) for row in rows for each in row.pods)
            if not is_coming and any(pod.devices for pod in pods):
                draining = self._books.cluster.index(Allocations).draining_nodes()
                is_coming = any(row.name in draining for row in rows)
        seconds = _RECHECK_SECONDS if is_coming else max(pod.preempts_after for pod in pods) - now
        if seconds <= 0 or not all(row.node for row in rows):
            return False
        waits = replace(
            refusal,
            message=f"{refusal.message} It waits for pods that are leaving.",
            counts=(),
            gist=Purpose.CLAIM,
            new_node_could_help=False,
            waits_for_room=False,
            topics=frozenset(topics),
            personal=False,
            brief=False,
        )
        # Room that other askers have paid for comes and goes, and is not worth a write each time.
        said = pods[0].refusal
        if said and said.gist is Purpose.CLAIM and {said.reason, waits.reason} <= _NO_ROOM:
            waits = replace(said, topics=waits.topics)
        self._bench.waiting.wake_after(seconds, self._bench.waiting.refuse(pods[0], waits))
        return True

    def _retry(self) -> None:
        nodes_changed, self._seen = self._seen[1] != self._changes[1], self._changes
        owed: dict[Queue, bool] = {}
        self._retried = 0
        for line, could_help in list(self._hopeful.items()):
            if (queue := line.application.queue) not in owed:
                owed[queue] = is_owed_anything(queue)
            self._hopeful[line] = could_help or nodes_changed
            if self._hopeful[line] and (owed[queue] or line.is_urgent):
                del self._hopeful[line]
                self._bench.waiting.wake(line)
                self._retried += 1


def _could_help(refusal: Refusal) -> bool:
    return refusal.eviction_could_help or refusal.reason is Reason.QUOTA_EXCEEDED


def _rounds(pod: TrackedPod) -> int:
    text = pod.notes.get(keys.PREEMPTIONS) or pod.pod.metadata.annotations.get(keys.PREEMPTIONS, "")
    return _ROUNDS.get(text, 0)
