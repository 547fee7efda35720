"""How a worker gets from the certificate that it serves to the one in the Secret. No I/O.

    the Secret changes        caBundle: old + new     serving: old
    a sixth of the overlap    caBundle: old + new     serving: new
    the overlap               caBundle: new           serving: new

The first wait lets every API server learn of the new CA, and the second lets every replica switch.
It is the same whoever changed the Secret: a renewal, an operator or cert-manager.

Workers share no state but the Secret and the bundles, and each times the waits from what it has
seen itself, so a restart can only lengthen them. They cannot fight: until its own waits are over, a
worker only adds to a bundle.
"""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509

from core.kube.trust import read_pem
from webhook.certificates import Certificates, write_pem

_LEAD_SHARE = 1 / 6
_MAX_OTHER_CAS = 16  # Bounds a bundle while something replaces the Secret over and over.


class Handover:
    """`serving` is for the next connection. Once `ready`, API servers have reason to trust it."""

    def __init__(self, certificates: Certificates, overlap_seconds: float) -> None:
        self.serving = certificates
        self.ready = False
        self._target = certificates
        self._lead_seconds = overlap_seconds * _LEAD_SHARE
        self._whole_seconds = self._lead_seconds + overlap_seconds
        self._published_at: float | None = None
        self._finished = False

    def observe(
        self, stored: Certificates | None, bundles: Sequence[bytes], now: float, date: datetime
    ) -> None:
        """`stored` must have been read after every hook's bundle, and is None if it is unusable.

        Otherwise the CA of a newer Secret could be taken for a retired one. `now` is monotonic.
        """
        if stored != self._target:
            self._target = stored or self._target
            self._published_at, self._finished = None, False
        published = bool(bundles) and all(trusts(each, self._target) for each in bundles)
        if not published:
            self._published_at = None
        elif self._published_at is None:
            self._published_at = now
        waited = self._has_waited(self._lead_seconds, now)
        withdrawn = published and not any(trusts(each, self.serving) for each in bundles)
        if waited or withdrawn or not self.ready or self.serving.expires < date:
            self.serving = self._target
        # With no other CA about, no other replica could take the calls meanwhile.
        alone = published and not self._others(bundles, date)
        self.ready |= waited or alone
        self._finished |= self._has_waited(self._whole_seconds, now)

    def bundle(self, present: Sequence[bytes], date: datetime) -> bytes | None:
        """What to write to the hooks of one configuration, or None if theirs will do."""
        if self._finished:
            wanted = write_pem(read_pem(self._target.ca_bundle))
            return None if all(each == wanted for each in present) else wanted
        if all(trusts(each, self._target) and trusts(each, self.serving) for each in present):
            return None
        needed = read_pem(self._target.ca_bundle) + read_pem(self.serving.ca_bundle)
        return write_pem(dict.fromkeys([*needed, *self._others(present, date)[:_MAX_OTHER_CAS]]))

    def seconds_to_next_step(self, now: float) -> float:
        """Infinite if only a change in the cluster can bring one."""
        if self._published_at is None or self._finished:
            return float("inf")
        switched = self.ready and self.serving == self._target
        wait = self._whole_seconds if switched else self._lead_seconds
        return max(0, self._published_at + wait - now)

    def _has_waited(self, seconds: float, now: float) -> bool:
        return self._published_at is not None and now >= self._published_at + seconds

    def _others(self, bundles: Sequence[bytes], date: datetime) -> list[x509.Certificate]:
        """The published CAs, beside the Secret's, that another replica may still depend on."""
        found = dict.fromkeys(ca for bundle in bundles for ca in read_pem(bundle))
        ours = read_pem(self._target.ca_bundle)
        return [ca for ca in found if ca not in ours and ca.not_valid_after_utc >= date]


def trusts(bundle: bytes, certificates: Certificates) -> bool:
    return set(read_pem(certificates.ca_bundle)) <= set(read_pem(bundle))
