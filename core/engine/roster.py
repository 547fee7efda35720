"""Every pod in the cluster, and its way from waiting to bound.

    waiting --bind()--> binding --the watch shows a node--> bound
       ^                   |
       +---- back-off <----+ BindRejected

A pod with unbound claims spends the first part of *binding* in `volumes/`, and one with device
claims the next in `devices/waits.py`.

A pod takes room from `bind()` on: the watch may confirm it seconds later, and until then the next
pod would be offered the same room. Whatever node the watch reports is accepted, ours or not.
"""

from math import inf

from core.config.settings import Settings
from core.engine.books import Books
from core.engine.daemons import Daemons
from core.engine.devices.claimants import Claimants
from core.engine.devices.waits import DeviceWaits
from core.engine.gangs.gangs import Gangs
from core.engine.membership import Membership, arrival_order
from core.engine.preemption.evictions import Evictions
from core.engine.preemption.quota_cuts import QuotaCuts
from core.engine.removals import Removals
from core.engine.timers import Timers
from core.engine.volumes.waits import VolumeWaits
from core.engine.waiting import WaitingRoom
from core.engine.workbench import Workbench
from core.model import keys
from core.model.actions import Action, Bind, Notify
from core.model.groups import PodGroup
from core.model.objects import ApiObject
from core.model.pods import Pod
from core.model.reasons import Reason, Refusal
from core.model.shapes import Shapes
from core.model.tracked import Awaited, Purpose, TrackedPod, current_request
from core.placement.holds import Hold
from core.placement.mix import Mix
from core.queues.applications import Application

_LONGEST_BACKOFF_SECONDS = 10


class Roster:
    def __init__(
        self, books: Books, waiting: WaitingRoom, timers: Timers, actions: list[Action]
    ) -> None:
        self.pods: dict[str, TrackedPod] = {}
        self.is_dormant = False
        self.membership = Membership(books, timers)
        self._books = books
        self._waiting = waiting
        self._timers = timers
        self._actions = actions
        self._shapes = Shapes()
        self._mix = books.cluster.index(Mix)
        self.bench = Workbench(books, waiting, timers, actions, self._requeue)
        self.removals = Removals(self.bench, self._changed)
        self.gangs = Gangs(self.bench, self.removals)
        self.evictions = Evictions(self.bench, self.removals, self.gangs)
        self.quota_cuts = QuotaCuts(self.bench, self.evictions, self.gangs)
        self.claimants = Claimants(books, self.gangs.of)
        self.volumes = VolumeWaits(
            self.bench, self.removals, send=self._send_with_devices, release=self._unseat
        )
        self.devices = DeviceWaits(self.bench, send=self._send, release=self._unseat)

    @property
    def is_stale(self) -> bool:
        parts = (self.membership, self.gangs, self.quota_cuts, self.evictions, self.claimants)
        return any(part.is_stale for part in parts)

    def set_dormant(self, *, dormant: bool) -> None:
        """What the leader wrote on waiting pods is read only on waking, as after a restart."""
        self.is_dormant = self.quota_cuts.is_dormant = dormant
        self.gangs.set_dormant(dormant=dormant)
        self.evictions.must_resume = not dormant
        self.quota_cuts.touch(self._books.ledger.tree)
        for tracked in [each for each in self.pods.values() if not each.node and not dormant]:
            self._waiting.remind(tracked)
            if _resume_claim(tracked) or tracked.claims or tracked.devices:
                self._requeue(tracked)

    def observe(self, pod: Pod) -> None:
        meta = pod.metadata
        if pod.has_ended:
            self.forget(meta.uid)
            return
        if self.is_dormant and (application := self.membership.misplaced(pod)):
            self._move(application, pod)
        tracked = self.pods.get(meta.uid)
        if tracked is None:
            shape = self._shapes.of(pod)
            tracked = self.pods[meta.uid] = TrackedPod(pod, shape, shape.request)
            if not self.is_dormant:
                _resume_claim(tracked)
            self._file(tracked, pod)
            return
        if tracked.is_binding and tracked.node == pod.spec.node_name:
            note = f"Successfully assigned {pod.metadata.key} to {tracked.node}"
            self._actions.append(Notify(pod, "Scheduled", "Binding", note))
            self._books.moves += 1
        self.evictions.touch(tracked)
        said = tracked.refusal
        if _counts_the_same(tracked, pod):
            tracked.pod = pod
            self._show(tracked)
        else:
            self._file(tracked, pod)
        if pod.spec.node_name or not self._is_ours_to_place(tracked):
            tracked.refusal = None
        if tracked.claims:
            self.volumes.pod_changed(tracked, is_ours_to_place=self._is_ours_to_place(tracked))
        if tracked.devices:
            self.devices.pod_changed(tracked, is_ours_to_place=self._is_ours_to_place(tracked))
        if tracked.refusal is said:
            self._waiting.remind(tracked)
        if tracked.is_leaving and not tracked.node:
            self.removals.remind(tracked)

    def forget(self, uid: str) -> None:
        if tracked := self.pods.pop(uid, None):
            self.volumes.forget(tracked)
            self._mix.drop(tracked)
            self._timers.cancel(tracked)
            self._waiting.discard(tracked)
            self._hold_room(tracked, wanted=False)
            tracked.awaits = None
            if node := tracked.node:
                self._books.release(tracked)
                self.quota_cuts.moved(tracked)
            if tracked.devices:
                self.claimants.forget(tracked)
                self.devices.forget(tracked, node)
            self.removals.forget(tracked)
            self.evictions.forget(tracked)
            self.gangs.forget(tracked, node)
            self.membership.leave(tracked)
            self._books.witness.pod_gone(tracked)

    def configure(self, settings: Settings) -> None:
        before, self.bench.settings = self.membership.settings, settings
        self.membership.configure(settings)
        self.gangs.settings_changed(before)
        self.quota_cuts.touch(self._books.ledger.tree)
        if (before.scheduler_names, before.unique_application_ids) != (
            settings.scheduler_names,
            settings.unique_application_ids,
        ):
            self._refile(
                [
                    each
                    for each in self.pods.values()
                    if not each.queue or not each.node or not self.membership.is_ours(each)
                ]
            )

    def catch_up(self) -> None:
        """Act on what has changed in the queues since the last call."""
        if self.membership.is_stale:
            self._refile(self.membership.reconsider())
            if self.membership.has_new_terms:
                self.membership.has_new_terms = False
                self._waiting.wake_all()
        while self.claimants.is_stale:
            self._refile(self.claimants.review())

    def _move(self, application: Application, bound: Pod) -> None:
        """The leader placed it by what it knew, and its Binding's record wins."""
        joined = self._books.ledger.application_of
        pods = [each for each in joined if joined[each] is application]
        for each in pods:
            self.forget(each.pod.metadata.uid)
        self.membership.close(application)
        for pod in (bound, *(p.pod for p in pods if p.pod.metadata.uid != bound.metadata.uid)):
            self.observe(pod)

    def _refile(self, pods: list[TrackedPod]) -> None:
        for tracked in sorted(pods, key=lambda each: arrival_order(each.pod)):
            self._file(tracked, tracked.pod)
            for waits in (self.volumes, self.devices):
                waits.pod_changed(tracked, is_ours_to_place=self._is_ours_to_place(tracked))

    def bind(self, tracked: TrackedPod) -> None:
        """Send a pod to the node that it has just been charged to."""
        self._waiting.discard(tracked)
        self._hold_room(tracked, wanted=False)
        tracked.refusal = tracked.awaits = None
        if tracked.party:
            self._timers.cancel(tracked)
            self.gangs.update(tracked)
        if tracked.devices:
            self.claimants.touch(tracked)
        if tracked.claims:
            self.volumes.begin(tracked)
        else:
            self._send_with_devices(tracked)

    def _send_with_devices(self, tracked: TrackedPod) -> None:
        if tracked.devices:
            self.devices.begin(tracked)
        else:
            self._send(tracked)

    def _send(self, tracked: TrackedPod) -> None:
        record = self.membership.record(tracked) | self.gangs.record(tracked)
        self._actions.append(Bind(tracked.pod, tracked.node, record))

    def bind_delayed(self, uid: str, cause: str) -> None:
        if (tracked := self.pods.get(uid)) and tracked.is_binding:
            self._report(tracked, cause)

    def bind_rejected(self, uid: str, cause: str, *, is_bound: bool) -> None:
        if (tracked := self.pods.get(uid)) and tracked.is_binding:
            self._report(tracked, cause)
            self._unseat(tracked)
            if tracked.devices:
                self.devices.bind_rejected(tracked, is_bound=is_bound)
            seconds = min(2 ** min(tracked.rejected_binds, 8), _LONGEST_BACKOFF_SECONDS)
            tracked.rejected_binds += 1
            self._timers.after(seconds, tracked, lambda: self._queue(tracked))

    def delete_rejected(self, uid: str, cause: str) -> None:
        if tracked := self.pods.get(uid):
            self.removals.rejected(tracked, cause)
            self.evictions.rejected(tracked)
            self.gangs.swaps.failed(tracked, cause)

    def patch_rejected(self, target: ApiObject, cause: str) -> None:
        if (tracked := self.pods.get(target.metadata.uid)) and self.removals.is_failing(tracked):
            self.removals.rejected(tracked, cause)
        if isinstance(target, PodGroup):
            self.gangs.phases.rejected(target)
        self.volumes.patch_rejected(target, cause)
        self.devices.patch_rejected(target, cause)

    def _unseat(self, tracked: TrackedPod) -> None:
        """It will not be bound there after all. A gang that started with it keeps the room."""
        node = tracked.node
        if self.gangs.owes(tracked):
            tracked.awaits = Awaited(node, Purpose.CLAIM)
        self._books.release(tracked)
        self.claimants.touch(tracked)
        self.gangs.swaps.unseated(tracked, node)
        self._hold_room(tracked, wanted=self._is_ours_to_place(tracked))
        self.gangs.update(tracked)

    def _changed(self, tracked: TrackedPod) -> None:
        self.gangs.update(tracked)
        self._requeue(tracked)

    def _requeue(self, tracked: TrackedPod) -> None:
        self._waiting.discard(tracked)
        if tracked in self._timers:
            self._hold_room(tracked, wanted=self._is_ours_to_place(tracked))
        elif not tracked.node:
            self._queue(tracked)

    def _report(self, tracked: TrackedPod, cause: str) -> None:
        if self._is_ours_to_place(tracked):
            message = f"Binding to {tracked.node} failed, and is being retried: {cause}"
            self._waiting.tell(tracked, Refusal(Reason.SCHEDULER_ERROR, message))

    def _file(self, tracked: TrackedPod, pod: Pod) -> None:
        """Take a pod out of wherever it is counted, and put it where this version belongs."""
        node = pod.spec.node_name or tracked.node
        self._waiting.discard(tracked)
        self._hold_room(tracked, wanted=False)
        if tracked.node:
            self._books.release(tracked)
        if pod is not tracked.pod:
            tracked.pod, tracked.shape = pod, self._shapes.of(pod)
        if pod.spec.resource_claims:
            self.claimants.file(tracked, is_ours=self.membership.is_ours(tracked))
        tracked.request = current_request(pod, tracked.shape, tracked.claimed)
        self._mix.put(tracked)
        tracked.is_leaving |= bool(pod.metadata.deletion_timestamp)
        if self.is_dormant:
            tracked.refusal = None  # No turn will come to replace an outdated rejection.
        if not node and not pod.is_ready_to_place:
            self.membership.leave(tracked)
        elif rejection := self.membership.file(tracked, has_node=bool(node)):
            self._waiting.tell(tracked, rejection)
        if node:
            self._timers.cancel(tracked)
            tracked.awaits = None
            self._books.charge(tracked, node)
            self.quota_cuts.moved(tracked)
        self._changed(tracked)
        self._show(tracked)

    def _show(self, tracked: TrackedPod) -> None:
        self._books.witness.pod_changed(tracked, self._books.ledger.application_of.get(tracked))

    def _queue(self, tracked: TrackedPod) -> None:
        if tracked.devices and tracked.application:
            self.claimants.touch(tracked)
            if not self.is_dormant:
                self.devices.expect(tracked)
        if (
            tracked.queue
            and self._is_ours_to_place(tracked)
            and (not tracked.devices or self.is_dormant or self.devices.admits(tracked))
        ):
            if tracked.claims and not self.is_dormant:
                self.volumes.expect(tracked)
            self._waiting.add(tracked)
        self._hold_room(tracked, wanted=tracked.pod.is_ready_to_place and not tracked.is_leaving)

    def _hold_room(self, tracked: TrackedPod, *, wanted: bool) -> None:
        """For a pod without a node that awaits one, or that a DaemonSet made for one."""
        hold, priority = None, tracked.shape.spec.priority
        if tracked.is_daemon:
            self._books.cluster.index(Daemons).expect(tracked, pending=wanted)
        if wanted and (awaits := tracked.awaits) and tracked.queue:
            hold = Hold(
                tracked, awaits.node, inf if tracked.has_claim else priority, awaits.purpose
            )
        elif wanted and (node := tracked.awaited_node) and not tracked.is_daemon:
            hold = Hold(tracked, node, priority, Purpose.NOMINATED)
        if hold or self._books.holds.get(tracked):
            self._books.hold(tracked, hold)
            self.evictions.touch(tracked)

    @staticmethod
    def _is_ours_to_place(tracked: TrackedPod) -> bool:
        return (
            bool(tracked.application) and tracked.pod.is_ready_to_place and not tracked.is_leaving
        )


def _resume_claim(tracked: TrackedPod) -> bool:
    """Says whether an earlier scheduler evicted pods for it."""
    pod = tracked.pod
    if (node := pod.status.nominated_node_name) and keys.PREEMPTIONS in pod.metadata.annotations:
        tracked.awaits, tracked.nominee = Awaited(node, Purpose.CLAIM), node
    return tracked.awaits is not None


def _counts_the_same(tracked: TrackedPod, pod: Pod) -> bool:
    """Whether a new version changes nothing in the books. Most updates do not."""
    old = tracked.pod
    if (
        old.metadata.labels != pod.metadata.labels
        or old.metadata.owner_references != pod.metadata.owner_references
        or bool(old.metadata.deletion_timestamp) != bool(pod.metadata.deletion_timestamp)
        or old.status.resource_claim_statuses != pod.status.resource_claim_statuses
    ):
        return False
    if not pod.spec.node_name:
        return (
            old.spec == pod.spec
            and old.metadata.annotations == pod.metadata.annotations
            and old.status.nominated_node_name == pod.status.nominated_node_name
        )
    # Once bound, a pod can be resized; nothing else that others must reckon with can change.
    return (
        tracked.node == pod.spec.node_name
        and old.spec.containers == pod.spec.containers
        and old.spec.init_containers == pod.spec.init_containers
        and old.spec.resources == pod.spec.resources
        and tracked.request == current_request(pod, tracked.shape, tracked.claimed)
    )
