"""Giving a placeholder's room to the real pod.

The placeholder stays charged until the watch shows it gone, so that its kubelet hears of that
before the real pod's Binding. At that moment the room and the quota are held for the real pod.
"""

from collections.abc import Callable
from itertools import islice

from core.engine.books import Trial
from core.engine.choosing import choose_within_quota
from core.engine.gangs.gang import Gang
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.actions import Notify
from core.model.placeholders import is_placeholder
from core.model.reasons import Reason, Refusal
from core.model.resources import describe
from core.model.tracked import Awaited, Purpose, TrackedPod
from core.placement.choice import fits_on, suitable_nodes

_SPARES_TRIED = 8


class Swaps:
    def __init__(
        self, bench: Workbench, removals: Removals, update: Callable[[TrackedPod], None]
    ) -> None:
        self._bench = bench
        self._books = bench.books
        self._removals = removals
        self._update = update
        self._heirs: dict[TrackedPod, TrackedPod] = {}

    def __contains__(self, placeholder: TrackedPod) -> bool:
        return placeholder in self._heirs

    def take_turn(self, gang: Gang, pod: TrackedPod) -> bool:
        """Says whether the pod now waits for a placeholder to go."""
        if not pod.replaces and not pod.awaits and not is_placeholder(pod.pod.metadata):
            if gang.rolls[gang.groups[pod]].placed_spares and not gang.reference:
                self._report_mismatch(gang, pod)
            if spares := self.spares_for(gang, pod):
                spare, *others = spares
                for other in others:
                    self._removals.delete(other)
                self._heirs[spare], pod.replaces = pod, spare
                self._update(spare)
                self._removals.order_deletion(spare)
        if pod.replaces:
            self._bench.waiting.discard(pod)
        return pod.replaces is not None

    def spares_for(self, gang: Gang, pod: TrackedPod) -> list[TrackedPod]:
        """One on a node that the pod fits, or else those that it cannot be placed beside."""
        if not (spares := gang.rolls[gang.groups[pod]].placed_spares):
            return []
        books, rows = self._books, self._books.cluster.table.by_name
        suitable = suitable_nodes(books.cluster, pod)
        for spare in islice((s for s in spares if suitable[rows[s.node].index]), _SPARES_TRIED):
            row = rows[spare.node]
            with Trial(books) as trial:
                trial.release(spare)
                if not books.ledger.over_quota(pod) and fits_on(books.cluster, pod, row):
                    return [spare]
        answer = choose_within_quota(books, pod)
        if isinstance(answer, Refusal) and (
            answer.eviction_could_help or answer.reason is Reason.QUOTA_EXCEEDED
        ):
            return self._in_the_way(pod, list(spares))
        return []

    def _in_the_way(self, pod: TrackedPod, spares: list[TrackedPod]) -> list[TrackedPod]:
        """Those on the node that it would get without any come first."""
        with Trial(self._books) as trial:
            for spare in spares:
                trial.release(spare)
            if not (node := self._node_for(pod)):
                return []
        spares.sort(key=lambda spare: spare.node != node)
        with Trial(self._books) as trial:
            for count, spare in enumerate(spares, 1):
                trial.release(spare)
                if self._node_for(pod):
                    return spares[:count]
        return []

    def gone(self, pod: TrackedPod, node: str) -> None:
        heir = self._heirs.pop(pod, None)
        if heir and heir.replaces is pod:
            heir.replaces = None
            self._books.witness.placeholder_replaced(pod)
            if heir.party and not heir.node:
                self._bench.reserve(heir, Awaited(node, Purpose.SWAP) if node else None)

    def unseated(self, pod: TrackedPod, node: str) -> None:
        """A placeholder whose own Binding has failed has no room to keep until it goes."""
        if pod in self._heirs:
            self._removals.delete(pod)
            self.gone(pod, node)

    def failed(self, pod: TrackedPod, cause: str) -> None:
        """The placeholder could not be deleted, and that is being tried again."""
        if (heir := self._heirs.get(pod)) and heir.party and not heir.node:
            message = f"Deleting this pod's placeholder failed, and is being retried: {cause}"
            self._bench.waiting.tell(heir, Refusal(Reason.SCHEDULER_ERROR, message))

    def _node_for(self, pod: TrackedPod) -> str:
        answer = choose_within_quota(self._books, pod)
        return "" if isinstance(answer, Refusal) else answer

    def _report_mismatch(self, gang: Gang, pod: TrackedPod) -> None:
        name = gang.groups[pod]
        if not gang.spec or name not in gang.spec.groups or name in gang.mismatched:
            return
        declared = gang.spec.groups[name].request
        if more := {key: n for key, n in pod.request.items() if n > declared.get(key, 0)}:
            gang.mismatched.add(name)
            less = describe({key: declared.get(key, 0) for key in more})
            note = f"This pod asks for {describe(more)}, but task group {name} declares {less}."
            event = Notify(pod.pod, "GangScheduling", "TaskGroupMismatch", note, warning=True)
            self._bench.actions.append(event)
