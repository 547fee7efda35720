"""When a refused pod or gang preempts, and its wait for the room that it has paid for.

    refused --old enough, owed, and a plan exists--> nominated --victims gone--> bound
       ^                                                 |
       +------- back-off <-- nothing is leaving any more, and it still does not fit

A nomination is all that a restart needs: while pods leave its node, nobody evicts again.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from core.engine.gangs.gangs import Gangs
from core.engine.preemption.laws import (
    ForDaemon,
    Scope,
    between_queues,
    is_owed_anything,
    may_preempt,
)
from core.engine.preemption.search import Plan, Search, is_going
from core.engine.preemption.survey import Survey
from core.engine.preemption.victims import Budgets
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model import keys
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.shapes import Shape
from core.model.tracked import Awaited, Purpose, TrackedPod
from core.queues.order import Line
from core.queues.tree import Queue

# Only someone who takes the freed room, such as another scheduler, makes a pod evict again.
MAX_ROUNDS = 3
_BACKOFF_SECONDS = 5
_RECHECK_SECONDS = 15
# Askers without a plan try again this long after a pod has come or gone, and longer if many do.
_RETRY_SECONDS = 2
_RETRY_SECONDS_EACH = 0.05


class Preemptor:
    def __init__(self, bench: Workbench, removals: Removals, gangs: Gangs) -> None:
        self._bench = bench
        self._books = bench.books
        self._timers = bench.timers
        self._removals = removals
        self._gangs = gangs
        self._hopeful: dict[Line, None] = bench.waiting.notebook()
        self._seen_moves = 0
        self._retried = 0
        # They serve one line for one slice, in which nothing but its own evictions happen.
        self._surveys: tuple[Hashable, dict[Shape, Survey]] = (None, {})

    def tick(self) -> None:
        """Call it at the end of each slice."""
        self._surveys = (None, {})
        if self._hopeful and self._seen_moves != self._books.moves and self not in self._timers:
            seconds = _RETRY_SECONDS + _RETRY_SECONDS_EACH * self._retried
            self._timers.after(seconds, self, self._retry)

    def take_turn(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> bool:
        """Act for pods that were just refused. Says no if they are simply to be told."""
        if any(pod.has_claim for pod in pods):
            self._wait(pods, refusal)
            return True
        scope = self._scope(line, pods, refusal)
        if scope is None or self._seconds_to_wait(line, pods) > 0:
            return False
        if self._surveys[0] is not line:
            self._surveys = (line, {})
        plan = self.plan(pods, scope, self._surveys[1])
        if plan:
            self._carry_out(plan)
        return plan is not None

    def plan(
        self, pods: Sequence[TrackedPod], scope: Scope, surveys: dict[Shape, Survey] | None = None
    ) -> Plan | None:
        return Search(self._books, scope, self._gangs.of, self._timers.now, surveys).run(pods)

    def refused(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> None:
        """They were told, and sleep in that line. See that they wake when they could preempt."""
        queues = line.application.queue.lineage
        if not _could_help(refusal) or not (
            pods[0].is_daemon or any(queue.terms.guaranteed for queue in queues)
        ):
            return
        if (seconds := self._seconds_to_wait(line, pods)) > 0:
            self._bench.waiting.wake_after(seconds, line)
        else:
            if not self._hopeful:
                self._seen_moves = self._books.moves
            self._hopeful[line] = None

    def _scope(self, line: Line, pods: Sequence[TrackedPod], refusal: Refusal) -> Scope | None:
        if not _could_help(refusal) or max(map(_rounds, pods)) >= MAX_ROUNDS:
            return None
        if pods[0].is_daemon and refusal.reason is not Reason.QUOTA_EXCEEDED:
            return ForDaemon(pods[0]) if may_preempt(pods[0]) else None
        if not is_owed_anything(line.application.queue):
            return None
        return between_queues(self._books.ledger, pods, line.demand)

    def _seconds_to_wait(self, line: Line, pods: Sequence[TrackedPod]) -> float:
        delay = line.application.queue.terms.properties.preemption_delay_seconds
        due = 0 if pods[0].is_daemon else min(pod.pod.metadata.created for pod in pods) + delay
        return max(due, *(pod.preempts_after for pod in pods)) - self._timers.now

    def _carry_out(self, plan: Plan) -> None:
        """The askers are queued as nominated, and are told so at their next turn."""
        asker = next(iter(plan.nodes))
        message = (
            "Preempted to make room for a DaemonSet's pod."
            if asker.is_daemon
            else f"Preempted to give queue {asker.queue} its guaranteed resources."
        )
        budgets = self._books.cluster.index(Budgets)
        for loss in plan.losses:
            for victim in loss.pods:
                budgets.spent.update(budgets.covering(victim).keys())
                self._removals.evict(victim, message)
            if loss.whole:
                self._gangs.evicted(loss.whole)
        rounds = str(max(map(_rounds, plan.nodes)) + bool(plan.losses))
        for pod, node in plan.nodes.items():
            pod.notes[keys.PREEMPTIONS] = rounds
            self._bench.reserve(pod, Awaited(node, Purpose.CLAIM))
            pod.nominee = node

    def _wait(self, pods: Sequence[TrackedPod], refusal: Refusal) -> None:
        table, now = self._books.cluster.table, self._timers.now
        rows = [table.by_name[pod.awaits.node] for pod in pods if pod.awaits]
        topics: set[Hashable] = {Node, *rows}
        is_coming = any(is_going(each, now) for row in rows for each in row.pods)
        if refusal.reason is Reason.QUOTA_EXCEEDED:
            accounts = self._books.ledger.application_of[pods[-1]].accounts
            short = [account for account in accounts if account in refusal.topics]
            is_coming = any(account.leaving for account in short)
            topics.update((account, -1) for account in short)
        if not is_coming or not all(row.node for row in rows):
            for pod in pods:
                pod.preempts_after = now + _BACKOFF_SECONDS * bool(pod.nominee)
                self._bench.reserve(pod, None)
            return
        waits = replace(
            refusal,
            message=f"{refusal.message} It waits for pods that are leaving.",
            counts=(),
            gist=Purpose.CLAIM,
            new_node_could_help=False,
            waits_for_room=False,
            topics=frozenset(topics),
            personal=False,
        )
        line = self._bench.waiting.refuse(pods[0], waits)
        self._bench.waiting.wake_after(_RECHECK_SECONDS, line)

    def _retry(self) -> None:
        self._seen_moves = self._books.moves
        owed: dict[Queue, bool] = {}
        self._retried = 0
        for line in list(self._hopeful):
            if (queue := line.application.queue) not in owed:
                owed[queue] = is_owed_anything(queue)
            if owed[queue] or line.is_urgent:
                del self._hopeful[line]
                self._bench.waiting.wake(line)
                self._retried += 1


def _could_help(refusal: Refusal) -> bool:
    return refusal.eviction_could_help or refusal.reason is Reason.QUOTA_EXCEEDED


def _rounds(pod: TrackedPod) -> int:
    text = pod.notes.get(keys.PREEMPTIONS) or pod.pod.metadata.annotations.get(keys.PREEMPTIONS, "")
    return int(text) if text in tuple(map(str, range(MAX_ROUNDS + 1))) else 0
