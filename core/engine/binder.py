"""A pod's way from the node that was chosen for it to its Binding, and back if that fails.

    bind ──> its volumes are provisioned ──> its devices are allocated ──> the Binding is sent

A pod takes room all that while: the watch may confirm it seconds later, and until then the next
pod would be offered the same room.
"""

from core.engine.devices.claimants import Claimants
from core.engine.devices.waits import DeviceWaits
from core.engine.gangs.gangs import Gangs
from core.engine.holding import Holding
from core.engine.membership import Membership
from core.engine.removals import Removals
from core.engine.timers import backoff_seconds
from core.engine.volumes.waits import VolumeWaits
from core.engine.workbench import Workbench
from core.model.actions import Bind
from core.model.reasons import Reason, Refusal
from core.model.tracked import Awaited, Purpose, TrackedPod

_LONGEST_BACKOFF_SECONDS = 10


class Binder:
    def __init__(
        self,
        bench: Workbench,
        *,
        membership: Membership,
        gangs: Gangs,
        claimants: Claimants,
        removals: Removals,
        holding: Holding,
    ) -> None:
        self._bench = bench
        self._membership = membership
        self._gangs = gangs
        self._claimants = claimants
        self._holding = holding
        self.volumes = VolumeWaits(bench, removals, send=self._allocate, release=self._unseat)
        self.devices = DeviceWaits(bench, send=self._send, release=self._unseat)

    def bind(self, pod: TrackedPod) -> None:
        """Send a pod to the node that it has just been charged to."""
        self._bench.waiting.discard(pod)
        self._holding.update(pod, wanted=False)
        pod.refusal = pod.awaits = None
        if pod.party:
            self._bench.timers.cancel(pod)
            self._gangs.update(pod)
        if pod.devices:
            self._claimants.touch(pod)
        if pod.claims:
            self.volumes.begin(pod)
        else:
            self._allocate(pod)

    def delayed(self, pod: TrackedPod, cause: str) -> None:
        if pod.is_binding and pod.is_ours_to_place:
            message = f"Binding to {pod.node} failed, and is being retried: {cause}"
            self._bench.waiting.tell(pod, Refusal(Reason.SCHEDULER_ERROR, message))

    def rejected(self, pod: TrackedPod, cause: str, *, is_bound: bool) -> None:
        if not pod.is_binding:
            return
        self.delayed(pod, cause)
        self._unseat(pod)
        if pod.devices:
            self.devices.bind_rejected(pod, is_bound=is_bound)
        seconds = backoff_seconds(pod.rejected_binds, _LONGEST_BACKOFF_SECONDS)
        pod.rejected_binds += 1
        self._bench.timers.after(seconds, pod, lambda: self._bench.requeue(pod))

    def _allocate(self, pod: TrackedPod) -> None:
        if pod.devices:
            self.devices.begin(pod)
        else:
            self._send(pod)

    def _send(self, pod: TrackedPod) -> None:
        record = self._membership.record(pod) | self._gangs.record(pod)
        self._bench.actions.append(Bind(pod.pod, pod.node, record))

    def _unseat(self, pod: TrackedPod) -> None:
        """It will not be bound there after all. A gang that started with it keeps the room."""
        node = pod.node
        if self._gangs.owes(pod):
            pod.awaits = Awaited(node, Purpose.CLAIM)
        self._bench.books.release(pod)
        self._claimants.touch(pod)
        self._gangs.swaps.unseated(pod, node)
        self._holding.update(pod, wanted=pod.is_ours_to_place)
        self._gangs.update(pod)
