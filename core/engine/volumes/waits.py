"""Pods between the choice of a node and their Binding, while their claims are being bound.

    charged --begin()--> attempt --every claim is bound--> Binding
                          |   +--timed out for the last time--> Failed
    waiting <--back-off---+ timed out, or the node, a claim or a volume fell through

A pod keeps its room for the whole attempt. Only timeouts count towards failing it.
"""

from collections.abc import Callable
from functools import partial

from core.engine.removals import Removals
from core.engine.timers import backoff_seconds
from core.engine.volumes.line import VolumeLine
from core.engine.volumes.record import VolumeRecord
from core.engine.volumes.writes import VolumeWrites, is_pinned_by_us
from core.engine.workbench import Workbench
from core.model.multimap import Multimap
from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.reasons import Reason, Refusal
from core.model.storage import PersistentVolume, PersistentVolumeClaim
from core.model.tracked import TrackedPod
from core.placement.choice import curable_nodes
from core.placement.filters import NODE_FILTERS, volume_binding, volume_zone
from core.placement.storage.claims import claims_of, named, waiting_for
from core.placement.storage.stock import Stock

FAILED = "VolumeBindFailed"

# Most volumes come within this time, and their pods are spared a condition and an Event.
_QUIET_SECONDS = 2
_LONGEST_BACKOFF_SECONDS = 30
# What can turn against a pod while it holds its room. No eviction lifts any of them.
_RECHECKED = (*NODE_FILTERS, volume_binding.check, volume_zone.check)

_Subject = tuple[type[ApiObject], str]


class VolumeWaits:
    def __init__(
        self,
        bench: Workbench,
        removals: Removals,
        *,
        send: Callable[[TrackedPod], None],
        release: Callable[[TrackedPod], None],
    ) -> None:
        self._bench = bench
        self._cluster = bench.books.cluster
        self._waiting = bench.waiting
        self._timers = bench.timers
        self._removals = removals
        self._send = send
        self._release = release
        self._writes = VolumeWrites(self._cluster, bench.actions)
        self._line = VolumeLine()
        self._records: dict[TrackedPod, VolumeRecord] = {}
        # Each attempt under way, with the objects that it rests on.
        self._attempts: dict[TrackedPod, set[_Subject]] = {}
        self._watchers: Multimap[_Subject, TrackedPod] = Multimap()

    def expect(self, pod: TrackedPod) -> None:
        """A pod that is about to stand in line learns what it has tried before."""
        pod.tried_nodes = frozenset(self._record(pod).nodes)

    def begin(self, pod: TrackedPod) -> None:
        """Send a pod that has just been charged, once its claims are bound."""
        claims = self._cluster.objects(PersistentVolumeClaim)
        if all(claims[key].is_bound for key in pod.claims):
            self._send(pod)
            return
        holds = self._cluster.index(Stock).commit(pod)
        record, now = self._record(pod), self._timers.now
        # Pods that share a claim time out together, or each would keep it pinned for the other.
        sharers = [self._record(other).deadline for hold in holds for other in hold.pods]
        deadline = now + self._bench.settings.volume_bind_seconds
        record.deadline = deadline = min([deadline, *(d for d in sharers if d is not None)])
        pod.notes |= record.annotations()
        self._attempts[pod] = set()
        self._line.join(pod)
        if deadline <= now:
            self._time_out(pod)
            return
        self._timers.after(deadline - now, (pod, "deadline"), partial(self._time_out, pod))
        said = pod.pod.scheduled_condition
        if record.setbacks or (said and said.reason != Reason.WAITING_FOR_VOLUME):
            self._say_waiting(pod)
        else:
            self._keep_quiet(pod, now + (deadline - now) / 4)
        self._watch(pod, (Node, pod.node))
        for key in pod.claims:
            self._watch(pod, (PersistentVolumeClaim, key))
        for hold in holds:
            if hold.volume:
                self._watch(pod, (PersistentVolume, hold.volume))
        self._review(pod)

    def refused(self, pod: TrackedPod, refusal: Refusal) -> Refusal:
        """A node that we chose earlier, perhaps before a restart, must not strand the pod."""
        if refusal.reason is not Reason.UNSCHEDULABLE:
            return refusal
        if (record := self._record(pod)).deadline is not None:
            record.deadline = None
            pod.notes |= record.annotations()
        claims = self._cluster.objects(PersistentVolumeClaim)
        ours = [key for key in pod.claims if key in claims and is_pinned_by_us(claims[key])]
        if freed := [key for key in ours if self._writes.unpin(key)]:
            return waiting_for(freed[0], "is being freed from a node that cannot take the pod")
        return refusal

    def pod_changed(self, pod: TrackedPod) -> None:
        if pod.pod.spec.node_name or not pod.is_ours_to_place:
            was_waiting = pod in self._attempts
            self.forget(pod)
            if was_waiting and pod.is_binding:
                self._release(pod)

    def forget(self, pod: TrackedPod) -> None:
        """Its claims are left as they are, for a pod that replaces it."""
        self._end(pod)
        self._records.pop(pod, None)

    def changed(self, kind: type[ApiObject], key: str) -> None:
        for pod in self._watchers.at((kind, key)):
            if kind is not Node:
                self._line.moved(pod)
            self._review(pod)
        if kind is PersistentVolumeClaim:
            self._writes.claim_changed(key)

    def patch_rejected(self, target: ApiObject, cause: str) -> None:
        key = target.metadata.key
        if isinstance(target, PersistentVolumeClaim):
            self._writes.rejected(key)
        for pod in self._watchers.at((type(target), key)):
            message = f"A write for this pod's volumes failed, and is being retried: {cause}"
            self._retry(pod, Refusal(Reason.SCHEDULER_ERROR, message))

    def _review(self, pod: TrackedPod) -> None:
        """Move an attempt on, after any change to something that it rests on."""
        row = self._cluster.table.by_name[pod.node]
        if row.node is None:
            self._setback(pod, f"Node {pod.node} went away while volumes were being bound")
            return
        stored = self._cluster.objects(PersistentVolumeClaim)
        volumes = [stored[key].spec.volume_name for key in pod.claims if key in stored]
        unseen = [n for n in volumes if n and n not in self._cluster.objects(PersistentVolume)]
        for name in unseen:
            self._watch(pod, (PersistentVolume, name))
        if any(key not in stored or stored[key].metadata.deletion_timestamp for key in pod.claims):
            refusal = claims_of(self._cluster, pod)
            assert isinstance(refusal, Refusal)
            self._retry(pod, refusal)
            return
        for hold in self._cluster.index(Stock).holds_of[pod]:
            claim = stored[hold.claim]
            if not claim.spec.volume_name and (fault := self._writes.pursue(hold, claim)):
                self._setback(pod, f"{named(hold.claim)} {fault}")
                return
        if unseen or not all(stored[key].is_bound for key in pod.claims):
            return
        if not curable_nodes(self._cluster, pod, _RECHECKED)[row.index]:
            self._setback(pod, f"Its claims are bound, but {pod.node} no longer suits the pod")
            return
        self._end(pod)
        self._record(pod).deadline = None
        pod.refusal = None
        self._send(pod)

    def _keep_quiet(self, pod: TrackedPod, at_most_until: float) -> None:
        def look_again() -> None:
            if self._timers.now < at_most_until and self._line.has_moved_ahead_of(pod):
                self._keep_quiet(pod, at_most_until)
            else:
                self._say_waiting(pod)

        seconds = min(_QUIET_SECONDS, at_most_until - self._timers.now)
        self._timers.after(seconds, (pod, "say"), look_again)

    def _say_waiting(self, pod: TrackedPod) -> None:
        message = f"Waiting for {self._late_claims(pod)} to be bound, with room held on {pod.node}."
        self._waiting.tell(pod, Refusal(Reason.WAITING_FOR_VOLUME, message))

    def _time_out(self, pod: TrackedPod) -> None:
        record, limit = self._record(pod), self._bench.settings.volume_bind_attempts
        record.timeouts += 1
        count = f"attempt {record.timeouts}" + (f" of {limit}" if limit else "")
        cause = f"Timed out waiting for {self._late_claims(pod)} on {pod.node} ({count})"
        if not limit or record.timeouts < limit:
            self._setback(pod, cause)
            return
        self._give_back(pod)
        self._removals.fail(pod, FAILED, f"{cause}.")

    def _setback(self, pod: TrackedPod, cause: str) -> None:
        self._retry(pod, Refusal(Reason.WAITING_FOR_VOLUME, f"{cause}. It will be tried again."))

    def _retry(self, pod: TrackedPod, refusal: Refusal) -> None:
        self._give_back(pod)
        self._waiting.tell(pod, refusal)
        record = self._record(pod)
        seconds = backoff_seconds(record.setbacks, _LONGEST_BACKOFF_SECONDS)
        record.setbacks += 1
        self._timers.after(seconds, pod, partial(self._bench.requeue, pod))

    def _give_back(self, pod: TrackedPod) -> None:
        record = self._record(pod)
        record.deadline = None
        record.tried(pod.node)
        pod.notes |= record.annotations()
        claims = [hold.claim for hold in self._cluster.index(Stock).holds_of[pod] if hold.node]
        self._end(pod)
        self._release(pod)
        for key in claims:
            self._writes.unpin(key)

    def _end(self, pod: TrackedPod) -> None:
        if (subjects := self._attempts.pop(pod, None)) is None:
            return
        self._line.leave(pod)
        self._cluster.index(Stock).let_go(pod)
        self._timers.cancel((pod, "deadline"))
        self._timers.cancel((pod, "say"))
        for subject in subjects:
            self._watchers.remove(subject, pod)

    def _watch(self, pod: TrackedPod, subject: _Subject) -> None:
        self._attempts[pod].add(subject)
        self._watchers.add(subject, pod)

    def _late_claims(self, pod: TrackedPod) -> str:
        stored = self._cluster.objects(PersistentVolumeClaim)
        late = [key for key in pod.claims if not stored[key].is_bound]
        return ", ".join(map(named, late or pod.claims))

    def _record(self, pod: TrackedPod) -> VolumeRecord:
        if pod not in self._records:
            self._records[pod] = VolumeRecord.read(pod.pod)
        return self._records[pod]
