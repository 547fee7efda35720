"""A cluster in memory that carries out an engine's orders, on a clock that jumps ahead.

Every write succeeds at once, a deleted pod is gone at once, and a volume is provisioned as soon
as it is asked for. No pod ends, and no controller replaces one, unless the caller sees to it.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from core.engine.gangs.forming import QUIET_SECONDS
from core.engine.preemption.search import is_going
from core.model import keys
from core.model.actions import Action, Bind, Create, Delete, Mark, Patch, SayWhy
from core.model.devices import ResourceClaim, ResourceClaimStatus, claim_uses
from core.model.disruption import PriorityClass
from core.model.events import Deleted, Observed
from core.model.objects import ApiObject, Meta
from core.model.pods import Pod
from core.model.reasons import Reason
from core.model.storage import (
    ClaimReference,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeSpec,
)
from core.model.tracked import TrackedPod
from core.simulate.manifests import Json
from core.simulate.snapshot import Snapshot
from core.simulate.writes import as_patch, merge

_Object = TypeVar("_Object", bound=ApiObject)
# Time for a gang to be given its placeholders.
MOMENT_SECONDS = QUIET_SECONDS + 1
_BUDGET = 64
# Time for gangs to gather and for a preemption to be tried again.
_SETTLING_SECONDS = 60


class StandIn:
    def __init__(self, snapshot: Snapshot) -> None:
        self.now = snapshot.taken
        self.engine = snapshot.engine()
        # Told of each order before it is carried out.
        self.onlooker: Callable[[Action], object] = lambda _: None
        self._objects: dict[type[ApiObject], dict[str, Any]] = {}
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = count(1)
        for each in snapshot.objects:
            self.all(type(each))[each.metadata.key] = each
        self._decide(0)
        heads: dict[object, TrackedPod] = {}
        for pod in self.engine.inquiry().pods.values():
            meta, said = pod.pod.metadata, pod.pod.scheduled_condition
            if meta.deletion_timestamp and is_going(pod, self.now):
                self.at(meta.deletion_timestamp.timestamp(), partial(self.delete, pod.pod))
            elif said and said.status == "False":
                heads.setdefault((pod.application, pod.shape), pod)
        # The scheduler tries the first of pods that are alike, and has run out of patience for it.
        for pod in heads.values():
            pod.refused_at = pod.pod.metadata.created

    def warm_up(self) -> None:
        """Come to know what the scheduler does and has not stored, ahead of a change.

        That is its reservations, and which gangs have stopped waiting for more members.
        """
        waiting = (pod for pod in self.engine.inquiry().pods.values() if not pod.node)
        if any(
            (said := pod.pod.scheduled_condition)
            and (pod.party or said.reason == Reason.WAITING_FOR_TURN)
            for pod in waiting
        ):
            self.run(MOMENT_SECONDS)

    def all(self, kind: type[_Object]) -> dict[str, _Object]:
        """By `Meta.key`."""
        return self._objects.setdefault(kind, {})

    @property
    def horizon_seconds(self) -> float:
        """Long enough for every preemption that the queues allow to have happened."""
        ledger = self.engine.inquiry().books.ledger
        terms = [each for queue in ledger.tree for each in (queue.terms, queue.config.template)]
        delays = [each.properties.preemption_delay_seconds for each in terms]
        if ledger.partition.quota_preemption:
            delays += (each.properties.quota_preemption_delay_seconds for each in terms)
        return max(delays) + _SETTLING_SECONDS

    def create(self, new: _Object) -> _Object:
        """With a UID, an age and, for a pod without a priority, that of its class."""
        uid, created = f"simulated-{next(self._serial)}", datetime.fromtimestamp(self.now, UTC)
        new = replace(new, metadata=replace(new.metadata, uid=uid, creation_timestamp=created))
        if (
            isinstance(new, Pod)
            and not new.spec.priority
            and (its := self.priority_class(new.spec.priority_class_name))
        ):
            spec = replace(new.spec, priority_class_name=its.metadata.name, priority=its.value)
            return self.put(  # type: ignore[return-value]
                Pod(new.metadata, replace(spec, preemption_policy=its.preemption_policy))
            )
        new = self.put(new)
        if isinstance(new, PersistentVolumeClaim):
            self._admit_claim(new)
        return new

    def priority_class(self, name: str) -> PriorityClass | None:
        classes = self.all(PriorityClass)
        if name:
            return classes.get(name)
        return next((each for each in classes.values() if each.global_default), None)

    def put(self, new: _Object) -> _Object:
        version = f"simulated-{next(self._serial)}"
        new = replace(new, metadata=replace(new.metadata, resource_version=version))
        self.all(type(new))[new.metadata.key] = new
        self.engine.apply(Observed(new))
        return new

    def patch(self, target: _Object, changes: Json) -> _Object:
        json = msgspec.to_builtins(self.all(type(target))[target.metadata.key])
        merge(json, changes)
        return self.put(msgspec.convert(json, type(target)))

    def delete(self, target: ApiObject) -> None:
        if stored := self.stored(target):
            del self.all(type(target))[target.metadata.key]
            self.engine.apply(Deleted(stored))
            if isinstance(stored, Pod):
                self._free_claims(stored)

    def stored(self, target: _Object) -> _Object | None:
        """Its latest version, unless it is gone."""
        found = self.all(type(target)).get(target.metadata.key)
        return found if found and found.metadata.uid == target.metadata.uid else None

    def at(self, time: float, callback: Callable[[], object]) -> None:
        heappush(self._agenda, (time, next(self._serial), callback))

    @property
    def next_on_agenda(self) -> float | None:
        return self._agenda[0][0] if self._agenda else None

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Let that much time pass, or less if `until` holds at a moment when all is quiet."""
        end = self.now + seconds
        while True:
            while self._agenda and self._agenda[0][0] <= self.now:
                heappop(self._agenda)[2]()
            while (due := self.engine.wake_at) is not None and due <= self.now:
                self._decide(_BUDGET)
            if until():
                return
            following = min(inf if each is None else each for each in (due, self.next_on_agenda))
            self.now = max(self.now, min(following, end))
            if following > end:
                return

    def _decide(self, budget: int) -> None:
        for action in self.engine.decide(self.now, budget):
            self.onlooker(action)
            match action:
                case SayWhy(annotations=notes, nominee=None) if not notes:
                    pass  # The engine remembers what it said, and nobody else reads it here.
                case Bind() | Mark() | SayWhy() | Patch():
                    self._write(as_patch(action), is_guarded=not isinstance(action, Bind | Mark))
                case Create(json):
                    self.create(msgspec.convert(json, Pod))
                case Delete(pod):
                    self.delete(pod)

    def _write(self, patch: Patch, *, is_guarded: bool) -> None:
        stored, version = self.stored(patch.target), patch.target.metadata.resource_version
        if stored is None or (is_guarded and stored.metadata.resource_version != version):
            return
        match self.patch(stored, patch.changes):
            case PersistentVolume(spec=VolumeSpec(claim_ref=ClaimReference() as ref)) as volume:
                if claim := self.all(PersistentVolumeClaim).get(ref.key):
                    self._bind_claim(claim, volume)
            case PersistentVolumeClaim(selected_node=str(), is_bound=False) as claim:
                self._provision(claim)

    def _admit_claim(self, claim: PersistentVolumeClaim) -> None:
        classes = self.all(StorageClass)
        defaults = (
            name
            for name, each in classes.items()
            if each.metadata.annotations.get(keys.DEFAULT_CLASS) == "true"
        )
        if volume := self.all(PersistentVolume).get(claim.spec.volume_name):
            self._bind_claim(claim, volume)
        elif its := classes.get(claim.class_name or next(defaults, "")):
            claim = self.patch(claim, {"spec": {"storageClassName": its.metadata.name}})
            if its.can_provision and not its.waits_for_consumer:
                self._provision(claim)

    def _provision(self, claim: PersistentVolumeClaim) -> None:
        meta = claim.metadata
        ref = ClaimReference(meta.namespace, meta.name, meta.uid)
        spec = VolumeSpec(claim_ref=ref, storage_class_name=claim.class_name)
        self._bind_claim(claim, self.create(PersistentVolume(Meta(meta.uid), spec)))

    def _free_claims(self, pod: Pod) -> None:
        for use in claim_uses(pod):
            if (claim := self.all(ResourceClaim).get(use.key)) and claim.is_reserved_for(pod):
                left = tuple(c for c in claim.status.reserved_for if c.uid != pod.metadata.uid)
                status = ResourceClaimStatus(claim.status.allocation if left else None, left)
                self.put(replace(claim, status=status))

    def _bind_claim(self, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
        done = {"annotations": {keys.BIND_COMPLETED: "yes"}}
        bound = {"spec": {"volumeName": volume.metadata.name}, "status": {"phase": "Bound"}}
        self.patch(claim, {"metadata": done, **bound})
