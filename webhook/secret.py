"""The Secret through which every replica and worker shares one set of certificates.

Whoever writes it first wins: a create fails if it exists, an update if it has changed, and the
loser reads what the winner stored. A write replaces the CA, the certificate and the key at once,
and `handover` takes the replicas from the old to the new.
"""

import logging
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import msgspec

from core.kube.blocking import BlockingClient
from core.kube.errors import ApiError
from core.kube.trust import FILES, service_host
from core.model import keys
from core.model.errors import InvalidInput
from core.model.hooks import Registration
from core.model.objects import Secret
from webhook.certificates import Certificates, check, issue
from webhook.registration import read_configuration

log = logging.getLogger(__name__)

NAME = keys.CERTIFICATES_SECRET

Stored = dict[str, Any] | None  # The Secret as the API server sent it, if there is one.


@dataclass(frozen=True, slots=True)
class Store:
    """`external` names a Secret that someone else fills, and that is never written."""

    namespace: str
    external: str = ""

    @classmethod
    def find(cls, client: BlockingClient, namespace: str) -> "Store":
        return cls(namespace, read_configuration(client, Registration).external_secret)

    @property
    def name(self) -> str:
        return self.external or NAME

    def current(self, client: BlockingClient) -> Certificates:
        """Usable certificates. Our own are first made, repaired or renewed, as need be."""
        try:
            return self._current(client)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
        return self._current(client)

    def read(self, client: BlockingClient) -> Stored:
        try:
            stored: Stored = client.request("GET", self._path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None
        return stored

    def usable(self, stored: Stored) -> Certificates:
        """Raises `InvalidInput`, naming the Secret and its fault."""
        secret = f"Secret {self.namespace}/{self.name}"
        if stored is None:
            raise InvalidInput(f"{secret} does not exist")
        data = msgspec.convert(stored, Secret).data
        certificates = Certificates(*(data.get(file, b"") for file in FILES))
        try:
            check(certificates, service_host(self.namespace), datetime.now(UTC))
        except InvalidInput as error:
            raise InvalidInput(f"{secret}: {error}") from None
        return certificates

    def replace(self, client: BlockingClient, stored: Stored) -> Certificates:
        """Raises `ApiError` if the Secret is no longer as `stored` has it."""
        made = issue(service_host(self.namespace), datetime.now(UTC))
        data = dict(zip(FILES, astuple(made), strict=True))
        if stored:
            client.request("PUT", self._path, stored | {"data": stored.get("data", {}) | data})
        else:
            metadata = {"name": self.name, "labels": {"app.kubernetes.io/name": "corral"}}
            secret = {"metadata": metadata, "type": "kubernetes.io/tls", "data": data}
            client.request("POST", Secret.path(self.namespace), secret)
        return made

    @property
    def _path(self) -> str:
        return Secret.path(self.namespace, quote(self.name, safe=""))

    def _current(self, client: BlockingClient) -> Certificates:
        stored = self.read(client)
        if self.external:
            return self.usable(stored)
        try:
            certificates = self.usable(stored)
        except InvalidInput as error:
            return self._replace_because(client, stored, str(error))
        if datetime.now(UTC) < certificates.renewal:
            return certificates
        cause = f"the certificate expires on {certificates.expires:%Y-%m-%d}"
        try:
            return self._replace_because(client, stored, cause)
        except ApiError as error:
            if error.status in (404, 409):
                raise
            # A renewal that is denied must not stop a replica whose certificate still works.
            log.warning("%s, and Secret %s cannot be renewed: %s", cause, self.name, error)
            return certificates

    def _replace_because(self, client: BlockingClient, stored: Stored, cause: str) -> Certificates:
        made = self.replace(client, stored)
        log.info("made a CA and a serving certificate, because %s", cause)
        return made
