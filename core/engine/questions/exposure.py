"""Whether a running pod could be preempted, found by asking on behalf of each other queue."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from core.engine.books import Books, Trial
from core.engine.gangs.gang import Gang
from core.engine.preemption.laws import between_queues, can_lose, is_owed_anything
from core.engine.preemption.tolls import Toll
from core.engine.preemption.victims import can_ever_go
from core.model.shapes import Shape
from core.model.tracked import TrackedPod
from core.queues.applications import Application
from core.queues.tree import Queue

_HIGHEST_PRIORITY = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Exposure:
    is_preemptible: bool
    why: str


def exposure(books: Books, gangs: Mapping[TrackedPod, Gang], pod: TrackedPod) -> Exposure:
    """By other queues, as usage stands. A lowered maximum and a DaemonSet's pod are left aside."""
    ledger = books.ledger
    application = ledger.application_of.get(pod)
    if application is None:
        return Exposure(False, "Corral evicts only its own pods")
    home, priority = application.queue, pod.shape.spec.priority
    owed = [
        queue
        for queue in ledger.tree
        if queue is not home and not queue.config.is_parent and is_owed_anything(queue)
    ]
    for whose, least in (("", priority), (" of a high enough priority", _HIGHEST_PRIORITY)):
        if taker := next((q for q in owed if _could_take(books, gangs, pod, q, least)), None):
            return Exposure(True, f"by a pod{whose} in {taker.path}, which is below its guarantee")
    if not can_ever_go(pod):
        return Exposure(False, "it would come straight back to its node")
    if not ledger.partition.preemption or home.terms.properties.preemption_policy == "disabled":
        return Exposure(False, f"preemption is off for {home.path}")
    if keeper := next((each for each in home.lineage if not can_lose(each, pod.request)), None):
        return Exposure(False, f"{keeper.path} needs it to keep its guarantee")
    return Exposure(False, "no queue that could take its room is below a guarantee")


def _could_take(
    books: Books, gangs: Mapping[TrackedPod, Gang], pod: TrackedPod, queue: Queue, priority: int
) -> bool:
    """Whether the smallest pod of that queue that wants the same resources may evict this one."""
    ledger, own = books.ledger, books.ledger.application_of[pod]
    spec = replace(pod.shape.spec, priority=priority, preemption_policy="")
    asker = TrackedPod(pod.pod, Shape("", spec), dict.fromkeys(pod.request, 1))
    ledger.application_of[asker] = Application(("", ""), own.user, queue, 0)
    try:
        scope = between_queues(ledger, [asker], asker.request)
    finally:
        del ledger.application_of[asker]
    return scope is not None and Toll(books, Trial(books), scope, gangs).loss_of(pod) is not None
