"""What `certs status` and `certs rotate` do, with the operator's own credentials.

A rotation is one write, to the Secret. The running webhook does the rest (see `handover`), so the
command only watches from then on, and ending it at any point harms nothing.
"""

import time
from collections.abc import Callable
from enum import StrEnum

from core.kube.blocking import BlockingClient
from core.kube.trust import read_pem, service_host
from core.model.errors import InvalidInput
from core.model.hooks import NAME, Registration, Validation
from webhook.certificates import Certificates
from webhook.handover import trusts
from webhook.registration import read_configuration
from webhook.secret import Store

_POLL_SECONDS = 0.5

Say = Callable[[str], object]


class Trust(StrEnum):
    MISSING = "lacks this certificate's CA"
    OVERLAPPING = "holds this certificate's CA and an earlier one; a rotation is under way"
    SETTLED = "holds this certificate's CA and no other"


def trust_in(certificates: Certificates, bundles: list[bytes]) -> Trust:
    if not all(trusts(each, certificates) for each in bundles):
        return Trust.MISSING
    ours = set(read_pem(certificates.ca_bundle))
    alone = all(set(read_pem(each)) == ours for each in bundles)
    return Trust.SETTLED if alone else Trust.OVERLAPPING


class Installation:
    def __init__(self, client: BlockingClient, namespace: str) -> None:
        self._client = client
        self._store = Store.find(client, namespace)

    def status(self, say: Say) -> None:
        store = self._store
        certificates = store.usable(store.read(self._client))
        trust = self._trust_in(certificates)
        renewal = f"from {certificates.renewal:%Y-%m-%d}, by the webhook"
        say(f"Secret:    {store.namespace}/{store.name}")
        say(f"Valid for: {service_host(store.namespace)}")
        say(f"Expires:   {certificates.expires:%Y-%m-%d %H:%M} UTC")
        say(f"Renewal:   {'by whoever fills the Secret' if store.external else renewal}")
        say(f"caBundle:  {trust}")
        if trust is Trust.MISSING:
            raise InvalidInput("the CA is not published; check that the webhook is running")

    def rotate(self, timeout_seconds: float, say: Say) -> None:
        store = self._store
        if store.external:
            raise InvalidInput(
                f"the certificate comes from Secret {store.namespace}/{store.name}, which Corral "
                "does not write; renew it there, and the webhook follows"
            )
        stored = store.read(self._client)
        if stored is None:
            raise InvalidInput(
                f"Secret {store.namespace}/{store.name} does not exist; check --system-namespace, "
                "and that the webhook is running"
            )
        try:
            under_way = self._trust_in(store.usable(stored)) is not Trust.SETTLED
        except InvalidInput:
            under_way = False
        if under_way:
            say("An earlier rotation is not finished; waiting for that one.")
        else:
            store.replace(self._client, stored)
            say("Stored a new CA and certificate. The webhook finishes even if you interrupt this.")
        self._wait(time.monotonic() + timeout_seconds, say)

    def _wait(self, deadline: float, say: Say) -> None:
        last = Trust.MISSING
        while True:
            certificates = self._store.usable(self._store.read(self._client))
            trust = self._trust_in(certificates)
            if trust is Trust.SETTLED:
                say(f"Withdrew the old CA. The new one expires on {certificates.expires.date()}.")
                return
            if trust is Trust.OVERLAPPING and trust is not last:
                say("Both CAs are trusted while the replicas switch.")
            if time.monotonic() >= deadline:
                raise InvalidInput(
                    f"gave up waiting: caBundle {trust}. Check that the webhook is running; "
                    "it finishes the rotation on its own"
                )
            last = trust
            time.sleep(_POLL_SECONDS)

    def _trust_in(self, certificates: Certificates) -> Trust:
        if not (bundles := read_configuration(self._client, Registration).bundles):
            raise InvalidInput(f"MutatingWebhookConfiguration {NAME} does not exist")
        bundles += read_configuration(self._client, Validation).bundles
        return trust_in(certificates, bundles)
