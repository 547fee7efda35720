"""Who leads: a state machine without I/O, over one Lease.

A transport repeats this until `is_over`: at `wake_at`, send what `request` gives and hand the reply
to `settle`. The loop calls `vouch`, `may_write` and `resign`, and may do so from another thread:
those only set or read single values. Times are from any monotonic clock.

     0 s  a renewal is sent
     4 s  no further write starts
    14 s  the API server has abandoned the last one, and a standby starts to catch up
    15 s  the standby may take over

So a leader's writes have landed or died before the next one reads the cluster. Expiry is counted
from when we saw the record change, never from its timestamps, so clocks need not agree.

A leader that cannot renew has not lost yet. Every write names the version last read, so a renewal
that succeeds, however late, proves that nobody led in between.
"""

import logging
from math import inf
from random import Random
from typing import Any

import msgspec

from core.kube import writes
from core.kube.calls import Backoff, Request
from core.kube.errors import KubeError, status_of
from core.kube.replies import Reply, read
from core.model import keys
from core.model.objects import Value

log = logging.getLogger(__name__)

DURATION_SECONDS = 15
CATCH_UP_SECONDS = 1
RENEW_DEADLINE_SECONDS = DURATION_SECONDS - CATCH_UP_SECONDS - writes.SERVER_TIMEOUT_SECONDS
RENEW_SECONDS = 1.5
STUCK_SECONDS = 30  # A loop that has been unable to lead for this long lets the Lease expire.

_READ_SECONDS = 0.5
_CALL_SECONDS = 4
_BACKOFF = Backoff(0.5, 0.5)
_RELEASED_SECONDS = 1  # The duration that marks a Lease as given up, as in client-go.
_RELEASE_CALLS = 4
_LOG_SECONDS = 30


class _Spec(Value, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    lease_transitions: int = 0
    acquire_time: str | None = None
    renew_time: str | None = None


class _Record(Value, frozen=True):
    metadata: dict[str, Any]  # Whole, since an update replaces it.
    spec: _Spec = _Spec()


class Lease:
    def __init__(self, namespace: str, identity: str, random: Random | None = None) -> None:
        """`identity` must be one that no other process has had."""
        self.is_held = False
        # Why it is no longer ours. The process must then end.
        self.loss = ""
        # From this time on, no write of another leader can land. It is fixed once `is_held`.
        self.quiet_at = inf
        self._free_at = inf
        self._identity = identity
        self._random = random or Random()
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{keys.LEASE}"
        self._absent = self._record = _Record({"name": keys.LEASE, "namespace": namespace})
        self._must_read = True
        self._is_writing = False
        self._may_have_written = False
        self._due = self._asked_at = self._renewed_at = self._logged_at = -inf
        self._vouched_until = -inf
        self._is_candidate = False
        self._calls_left = inf  # Finite once it has resigned.

    def vouch(self, now: float, *, can_lead: bool) -> None:
        """The loop is alive. It says whether it knows the cluster well enough to schedule."""
        if can_lead:
            self._vouched_until = now + STUCK_SECONDS
        self._is_candidate = can_lead

    def may_write(self, now: float) -> bool:
        return now < self._renewed_at + RENEW_DEADLINE_SECONDS

    def resign(self, *, release: bool) -> None:
        """Release only once no write of ours can land any more. Otherwise the Lease expires."""
        self._calls_left = _RELEASE_CALLS if release else 0

    @property
    def is_over(self) -> bool:
        may_be_ours = self._names_us or self._may_have_written
        return bool(self.loss) or self._calls_left <= 0 or (self._has_resigned and not may_be_ours)

    @property
    def wake_at(self) -> float:
        if self._has_resigned:
            return -inf
        claim_at = max(self._free_at, self._asked_at)
        if not self.is_held and not self._must_read and self._wants_it(claim_at):
            return min(self._due, claim_at)
        return self._due

    def request(self, now: float, unix_seconds: float) -> Request:
        self._asked_at = now
        has_resigned = self._has_resigned
        is_wanted = self._names_us and not self.is_over if has_resigned else self._wants_it(now)
        self._is_writing = is_wanted and not self._must_read
        path = f"{self._path}?timeout={_CALL_SECONDS}s"
        if not self._is_writing:
            return Request("GET", path, _CALL_SECONDS)
        self._may_have_written = True
        spec = self._next_spec(writes.timestamp(unix_seconds, "microseconds"), has_resigned)
        # An update creates a Lease that is absent, and unlike a POST can be granted for one name.
        body = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": spec}
        body["metadata"] = self._record.metadata
        return Request("PUT", path, _CALL_SECONDS, msgspec.json.encode(body))

    def settle(self, reply: Reply, now: float) -> KubeError | None:
        """Take in the reply to the last request. Gives the error, if it was a failure."""
        if self._has_resigned:
            self._calls_left -= 1
        record = read(reply, _Record)
        if isinstance(record, KubeError) and status_of(record) == 404 and not self._is_writing:
            record = self._absent
        if isinstance(record, KubeError):
            self._failed(record, now)
            return record
        self._must_read = self._may_have_written = False
        self._see(record, now)
        if self._is_writing and self._names_us:
            if not self.is_held:
                log.info("leading, as %s", self._identity)
            elif not self.may_write(now):
                log.warning("the Lease was renewed late, and no write started meanwhile")
            self.is_held, self._renewed_at = True, self._asked_at
            self._due = self._asked_at + RENEW_SECONDS
        else:
            self._due = now if self._names_us and self._wants_it(now) else now + _READ_SECONDS
        return None

    @property
    def _has_resigned(self) -> bool:
        return self._calls_left != inf

    @property
    def _names_us(self) -> bool:
        return self._record.spec.holder_identity == self._identity

    def _wants_it(self, now: float) -> bool:
        is_within_reach = self._names_us or (self._is_candidate and now >= self._free_at)
        return is_within_reach and now < self._vouched_until

    def _next_spec(self, time: str, has_resigned: bool) -> _Spec:
        old = self._record.spec
        if has_resigned:
            return _Spec("", _RELEASED_SECONDS, old.lease_transitions, old.acquire_time, time)
        if self._names_us:
            return msgspec.structs.replace(old, renew_time=time)
        transitions = old.lease_transitions + (self._record is not self._absent)
        return _Spec(self._identity, DURATION_SECONDS, transitions, time, time)

    def _see(self, record: _Record, now: float) -> None:
        is_first, old, self._record = self._free_at == inf, self._record, record
        if self._names_us or (record == old and not is_first):
            return
        holder, seconds = record.spec.holder_identity, record.spec.lease_duration_seconds
        if record is self._absent:
            seconds = old.spec.lease_duration_seconds
        # A holder that was deleted or wiped by hand may not know yet, and is waited out.
        self._free_at = now + (seconds if holder or seconds > _RELEASED_SECONDS else 0)
        self.quiet_at = max(now, self._free_at - CATCH_UP_SECONDS)
        if self.is_held:
            self.is_held, self._renewed_at = False, -inf
            if not self._has_resigned:
                self.loss = f"{holder} holds it now" if holder else "it was deleted or cleared"
        elif holder and holder != old.spec.holder_identity:
            log.info("standing by, while %s leads", holder)

    def _failed(self, error: KubeError, now: float) -> None:
        self._must_read = True
        self._due = now + _BACKOFF.seconds(1, error, self._random)
        # The second is the answer to creating one that has come to exist.
        if status_of(error) == 409 or (status_of(error) == 422 and self._record is self._absent):
            return
        if self._has_resigned:
            self._calls_left = 0
        if self._free_at != inf and now - self._logged_at >= _LOG_SECONDS:
            self._logged_at = now
            log.warning("cannot %s the Lease: %s", "write" if self._is_writing else "read", error)
