"""The Secret through which every replica and worker shares one set of certificates.

Whoever writes it first wins: a create fails if it exists, an update if it has changed, and the
loser reads what the winner stored.
"""

import logging
from dataclasses import astuple
from datetime import UTC, datetime

import msgspec

from core.kube.blocking import BlockingClient
from core.kube.errors import ApiError
from core.model.errors import InvalidInput
from core.model.objects import ApiObject
from webhook.certificates import Certificates, check, issue, service_host

log = logging.getLogger(__name__)

NAME = "corral-webhook-certs"
_FILES = ("ca.crt", "ca.key", "tls.crt", "tls.key")  # In the order of `Certificates`.


class Secret(ApiObject, frozen=True):
    PLURAL = "secrets"

    data: dict[str, bytes] = {}


def shared_certificates(client: BlockingClient, namespace: str) -> Certificates:
    """The stored certificates, made first if there are none. Unusable ones are not overwritten."""
    try:
        return _read_or_make(client, namespace)
    except ApiError as error:
        if error.status != 409:
            raise
    return _read_or_make(client, namespace)


def _read_or_make(client: BlockingClient, namespace: str) -> Certificates:
    host, now, path = service_host(namespace), datetime.now(UTC), Secret.path(namespace, NAME)
    try:
        stored = client.request("GET", path)
    except ApiError as error:
        if error.status != 404:
            raise
        stored = None
    if stored and stored.get("data"):
        return _read(msgspec.convert(stored, Secret), host, now)

    made = issue(host, now)
    data = dict(zip(_FILES, astuple(made), strict=True))
    if stored:
        client.request("PUT", path, stored | {"data": data})
    else:
        metadata = {"name": NAME, "labels": {"app.kubernetes.io/name": "corral"}}
        secret = {"metadata": metadata, "type": "kubernetes.io/tls", "data": data}
        client.request("POST", Secret.path(namespace), secret)
    log.info("made a CA and a serving certificate, and stored them in Secret %s", NAME)
    return made


def _read(secret: Secret, host: str, now: datetime) -> Certificates:
    certificates = Certificates(*(secret.data.get(file, b"") for file in _FILES))
    try:
        check(certificates, host, now)
    except InvalidInput as error:
        raise InvalidInput(
            f"Secret {secret.metadata.key}: {error}; delete it, and the webhook makes a new one"
        ) from None
    return certificates
