"""Pods that Corral ends: victims, placeholders, and those whose gang or volumes timed out.

From the order on, such a pod counts as leaving. It keeps its room until the watch shows it gone.
"""

from collections.abc import Callable
from functools import partial

from core.engine.workbench import Workbench
from core.model.actions import Delete, Notify, failure
from core.model.placeholders import is_placeholder
from core.model.tracked import TrackedPod

_RETRY_SECONDS = 15


class Removals:
    def __init__(self, bench: Workbench, changed: Callable[[TrackedPod], None]) -> None:
        self._bench = bench
        self._changed = changed
        self._victims: set[TrackedPod] = set()
        self._failing: dict[TrackedPod, tuple[str, str]] = {}

    def condemn(self, pod: TrackedPod) -> None:
        """It is a victim, though nothing is ordered yet."""
        if pod not in self._victims:
            self._victims.add(pod)
            self._set_leaving(pod, leaving=True)

    def pardon(self, pod: TrackedPod) -> None:
        self._victims.discard(pod)
        self._set_leaving(pod, leaving=bool(pod.pod.metadata.deletion_timestamp))
        # Whoever waits for its room must look again, even from under a quota.
        books = self._bench.books
        books.cluster.news.append(books.cluster.table.by_name.get(pod.node))
        if application := books.ledger.application_of.get(pod):
            books.cluster.news.extend((account, -1) for account in application.accounts)

    def evict(self, pod: TrackedPod, message: str) -> None:
        self.condemn(pod)
        self._bench.books.witness.pod_evicted(pod)
        event = Notify(pod.pod, "Preempted", "Preempting", message)
        self._bench.actions.extend((Delete(pod.pod, message), event))

    def delete(self, pod: TrackedPod) -> None:
        self._set_leaving(pod, leaving=True)
        self.order_deletion(pod)

    def order_deletion(self, pod: TrackedPod) -> None:
        self._bench.actions.append(Delete(pod.pod))

    def fail(self, pod: TrackedPod, reason: str, message: str) -> None:
        self._failing[pod] = reason, message
        self._set_leaving(pod, leaving=True)
        self._bench.actions.append(Notify(pod.pod, reason, "Scheduling", message, warning=True))
        self.remind(pod)

    def remind(self, pod: TrackedPod) -> None:
        """Failing a pod is guarded by its version, so each new one needs the order again."""
        if pod in self._failing:
            self._bench.actions.append(failure(pod.pod, *self._failing[pod], pod.notes))

    def rejected(self, pod: TrackedPod, cause: str) -> None:
        """A victim that may not be deleted stays. Anything else is tried until it goes."""
        if pod in self._victims:
            pod.is_spared = True
            self.pardon(pod)
            note = f"The scheduler could not evict this pod: {cause}"
            event = Notify(pod.pod, "PreemptionFailed", "Preempting", note, warning=True)
            self._bench.actions.append(event)
        elif pod.is_leaving or is_placeholder(pod.pod.metadata):
            # Any other is a victim whose mark was refused after it had been let off.
            again = self.remind if pod in self._failing else self.order_deletion
            self._bench.timers.after(_RETRY_SECONDS, (self, pod), partial(again, pod))

    def is_failing(self, pod: TrackedPod) -> bool:
        return pod in self._failing

    def forget(self, pod: TrackedPod) -> None:
        self._victims.discard(pod)
        self._failing.pop(pod, None)
        self._bench.timers.cancel((self, pod))

    def _set_leaving(self, pod: TrackedPod, *, leaving: bool) -> None:
        self._bench.books.set_leaving(pod, leaving=leaving)
        if not pod.node:
            pod.refusal = None
        self._changed(pod)
