"""One write's way to a definite end: what to send, and what each reply means. No I/O.

A timeout is not a refusal. A Binding whose reply was lost can land after a read has shown the pod
unbound, so its room is given back only after a read that began once it could land no more.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum
from math import inf
from typing import ClassVar

from core.kube import writes
from core.kube.calls import Backoff, Request
from core.kube.errors import KubeError, is_refusal, may_have_landed, status_of
from core.kube.replies import Reply, read
from core.model.actions import Bind, Create, Delete, Mark, Notify, Patch, SayWhy, Store
from core.model.events import (
    BindDelayed,
    BindRejected,
    CreateRejected,
    DeleteRejected,
    Event,
    PatchRejected,
)
from core.model.pods import Pod

_QUIET_THROTTLES = 4  # Saying why is one more write for a server that is asking for fewer.
_EVENT_ATTEMPTS = 5
_CREATE_ATTEMPTS = 3


class Kind(StrEnum):
    """Most urgent first."""

    BIND = "bind"
    DELETE = "delete"
    PATCH = "patch"
    CREATE = "create"
    CONDITION = "condition"
    EVENT = "event"


class Outcome(StrEnum):
    OK = "ok"
    OBSOLETE = "obsolete"  # The object has changed or gone.
    REFUSED = "refused"
    DROPPED = "dropped"
    RETRIED = "retried"  # After a back-off.
    CHECKED = "checked"  # It takes a further request, which is not a failure in itself.


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    error: KubeError | None = None
    event: Event | None = None
    not_before: float = 0


_OK = Verdict(Outcome.OK)


class Delivery(ABC):
    KIND: ClassVar[Kind]
    BACKOFF: ClassVar[Backoff]

    key: Hashable  # A later delivery of this kind with the same key replaces this one.
    subject: str
    failures = 0

    @abstractmethod
    def request(self, now: float) -> Request: ...

    @abstractmethod
    def judge(self, reply: Reply, now: float) -> Verdict: ...

    def may_still_land(self, error: KubeError) -> bool:
        return may_have_landed(error)


class BindDelivery(Delivery):
    KIND = Kind.BIND
    BACKOFF = Backoff(1, 10)

    _refusal: KubeError | None = None  # While it is set, the next request reads the pod.
    _may_land_until = -inf
    _asked_at = 0.0

    def __init__(self, bind: Bind) -> None:
        self._bind = bind
        self._uid = self.key = bind.pod.metadata.uid
        self.subject = bind.pod.metadata.key

    def request(self, now: float) -> Request:
        self._asked_at = now
        return writes.reading(self._bind.pod) if self._refusal else writes.binding(self._bind)

    def judge(self, reply: Reply, now: float) -> Verdict:
        if self._refusal:
            return self._judge_reading(reply, self._refusal)
        if isinstance(reply, bytes):
            return _OK
        if self.may_still_land(reply):
            self._may_land_until = now + writes.DEADLINE_SECONDS
        if not is_refusal(reply):
            return self._retry(reply)
        if self._may_land_until > -inf:
            self._refusal = reply
            return Verdict(Outcome.CHECKED)
        return self._gone() if status_of(reply) == 404 else self._refused(reply)

    def may_still_land(self, error: KubeError) -> bool:
        """To a Binding, the API server also answers 409 when etcd times out or hangs up."""
        return may_have_landed(error) or status_of(error) == 409

    def _judge_reading(self, reply: Reply, refusal: KubeError) -> Verdict:
        if isinstance(pod := read(reply, Pod), KubeError):
            return self._gone() if status_of(pod) == 404 else self._retry(pod)
        if pod.metadata.uid != self._uid:
            return self._gone()
        if pod.spec.node_name == self._bind.node:
            return _OK
        if pod.spec.node_name:
            cause = f"the pod is already bound to {pod.spec.node_name}"
            return Verdict(Outcome.OBSOLETE, event=BindRejected(self._uid, cause, is_bound=True))
        if self._asked_at < self._may_land_until and not pod.metadata.deletion_timestamp:
            return Verdict(Outcome.CHECKED, not_before=self._may_land_until)
        return self._refused(refusal)

    def _retry(self, error: KubeError) -> Verdict:
        self._refusal = None
        quiet = status_of(error) == 429 and self.failures < _QUIET_THROTTLES
        # Errors of the network name addresses and ports, which would rewrite the pod each time.
        cause = str(error) if status_of(error) else "the API server did not answer"
        return Verdict(Outcome.RETRIED, error, None if quiet else BindDelayed(self._uid, cause))

    def _refused(self, error: KubeError) -> Verdict:
        return Verdict(Outcome.REFUSED, error, BindRejected(self._uid, str(error)))

    def _gone(self) -> Verdict:
        return Verdict(Outcome.OBSOLETE, event=BindRejected(self._uid, "the pod is gone"))


class PatchDelivery(Delivery):
    """It is guarded by a version, so sending it again after a lost reply does no harm."""

    KIND = Kind.PATCH
    BACKOFF = Backoff(1, 10)

    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self.key = patch.target.metadata.uid
        self.subject = patch.target.metadata.key

    def request(self, now: float) -> Request:
        return writes.patch(self._patch)

    def judge(self, reply: Reply, now: float) -> Verdict:
        if isinstance(reply, bytes):
            return _OK
        if status_of(reply) in (404, 409):
            return Verdict(Outcome.OBSOLETE)
        if is_refusal(reply):
            return Verdict(Outcome.REFUSED, reply, PatchRejected(self._patch.target, str(reply)))
        return Verdict(Outcome.RETRIED, reply)


class DeleteDelivery(Delivery):
    """A victim is marked first, so that its controller can tell why it went."""

    KIND = Kind.DELETE
    BACKOFF = Backoff(1, 10)

    def __init__(self, delete: Mark | Delete, unix_seconds: float) -> None:
        self._delete = delete
        self._unix_seconds = unix_seconds
        self._is_marking = delete.disruption not in ("", delete.pod.disruption)
        self._uid = self.key = delete.pod.metadata.uid
        self.subject = delete.pod.metadata.key

    def request(self, now: float) -> Request:
        if self._is_marking or isinstance(self._delete, Mark):
            return writes.disruption(self._delete, self._unix_seconds)
        return writes.deletion(self._delete)

    def judge(self, reply: Reply, now: float) -> Verdict:
        # A mark for a pod that was replaced is invalid. The deletion then finds that out.
        if self._is_marking and (isinstance(reply, bytes) or status_of(reply) in (409, 422)):
            if isinstance(self._delete, Mark):
                return _OK if isinstance(reply, bytes) else Verdict(Outcome.OBSOLETE)
            self._is_marking = False
            return Verdict(Outcome.CHECKED)
        if isinstance(reply, bytes):
            return _OK
        if status_of(reply) in (404, 409):
            return Verdict(Outcome.OBSOLETE)
        if is_refusal(reply):
            return Verdict(Outcome.REFUSED, reply, DeleteRejected(self._uid, str(reply)))
        return Verdict(Outcome.RETRIED, reply)


class CreateDelivery(Delivery):
    """The pod has a name, so sending it again after a lost reply makes no second one."""

    KIND = Kind.CREATE
    BACKOFF = Backoff(1, 10)

    def __init__(self, create: Create) -> None:
        self._create = create
        self.key = self.subject = create.key

    def request(self, now: float) -> Request:
        return writes.creation(self._create)

    def judge(self, reply: Reply, now: float) -> Verdict:
        if isinstance(reply, bytes) or (status_of(reply) == 409 and "already exists" in str(reply)):
            return _OK
        # Any other conflict is between two updates of a ResourceQuota.
        is_final = is_refusal(reply) and status_of(reply) != 409
        if is_final or self.failures + 1 >= _CREATE_ATTEMPTS:
            return Verdict(Outcome.REFUSED, reply, CreateRejected(self.subject, str(reply)))
        return Verdict(Outcome.RETRIED, reply)


class StoreDelivery(Delivery):
    """Even a refusal is retried: a missing permission can be granted later."""

    KIND = Kind.PATCH
    BACKOFF = Backoff(1, 60)

    def __init__(self, store: Store) -> None:
        self._store = store
        self.key = self.subject = store.configmap.metadata.key

    def request(self, now: float) -> Request:
        return writes.store(self._store)

    def judge(self, reply: Reply, now: float) -> Verdict:
        return _OK if isinstance(reply, bytes) else Verdict(Outcome.RETRIED, reply)


class ConditionDelivery(Delivery):
    KIND = Kind.CONDITION
    BACKOFF = Backoff(1, 60)

    def __init__(self, say: SayWhy, unix_seconds: float) -> None:
        self.say = say
        self.unix_seconds = unix_seconds
        self.key = say.pod.metadata.uid
        self.subject = say.pod.metadata.key

    def request(self, now: float) -> Request:
        return writes.condition(self.say, self.unix_seconds)

    def judge(self, reply: Reply, now: float) -> Verdict:
        if isinstance(reply, bytes):
            return _OK
        if status_of(reply) in (404, 409):
            return Verdict(Outcome.OBSOLETE)
        # A missing permission can be granted later, and the engine will not ask twice.
        final = is_refusal(reply) and status_of(reply) != 403
        return Verdict(Outcome.REFUSED if final else Outcome.RETRIED, reply)


class NominationDelivery(ConditionDelivery):
    """Evictions wait for it, so it does not queue behind a backlog's conditions."""

    KIND = Kind.PATCH
    BACKOFF = Backoff(1, 10)


class EventDelivery(Delivery):
    KIND = Kind.EVENT
    BACKOFF = Backoff(1, 30)

    count = 1

    def __init__(self, notify: Notify, unix_seconds: float, serial: int, instance: str) -> None:
        self._notify = notify
        self._unix_seconds = unix_seconds
        self._serial = serial
        self._instance = instance
        self.key = (notify.regarding.metadata.uid, notify.reason, notify.note)
        self.subject = notify.regarding.metadata.key

    def request(self, now: float) -> Request:
        return writes.event(
            self._notify,
            self._unix_seconds,
            serial=self._serial,
            count=self.count,
            instance=self._instance,
        )

    def judge(self, reply: Reply, now: float) -> Verdict:
        if isinstance(reply, bytes) or status_of(reply) == 409:
            return _OK
        if status_of(reply) == 404 or "is being terminated" in str(reply):  # Its namespace.
            return Verdict(Outcome.OBSOLETE)
        if is_refusal(reply):
            return Verdict(Outcome.REFUSED, reply)
        again = self.failures + 1 < _EVENT_ATTEMPTS
        return Verdict(Outcome.RETRIED if again else Outcome.DROPPED, reply)
