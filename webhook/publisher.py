"""Keeps the webhook configuration, and the certificate being served, in step with the Secret.

Every worker of every replica runs one. They cannot fight: each reads the Secret again before it
corrects a `caBundle`, and writes only over the version of the configuration that it looked at.
"""

import logging
import threading
import time
from typing import NoReturn

from core.kube.blocking import BlockingClient
from core.kube.errors import ApiError, KubeError
from core.kube.watch import Change, Watch
from core.model.errors import InvalidInput
from core.model.events import Observed
from webhook.caches import LiveSettings, follow
from webhook.certificates import Certificates, server_context
from webhook.patches import add
from webhook.registration import NAME, Registration, Validation, publish_bundle, publish_names
from webhook.review import Patch
from webhook.secret import shared_certificates

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
_RECHECK_SECONDS = 30
_PAUSE_SECONDS = 0.25  # Bounds the writes if something else keeps undoing them.


class Publisher:
    """`tls` is the context for the next connection. `published` stays true once it has been."""

    def __init__(
        self,
        client: BlockingClient,
        namespace: str,
        certificates: Certificates,
        settings: LiveSettings,
    ) -> None:
        self.tls = server_context(certificates)
        self.published = False
        self._client = client
        self._namespace = namespace
        self._certificates = certificates
        self._settings = settings
        self._registration: Registration | None = None
        self._validation: Validation | None = None
        self._due = threading.Event()
        settings.on_change = self._due.set

    def watch(self) -> NoReturn:
        watch = Watch(Registration, field_selector=f"metadata.name={NAME}")
        follow(self._client, watch, self._apply, self._warn_if_absent)

    def watch_validation(self) -> NoReturn:
        watch = Watch(Validation, field_selector=f"metadata.name={NAME}")
        self._client.follow(watch, self._apply_validation)

    def run(self) -> NoReturn:
        while True:
            # Settings can become shared without changing. A turn with nothing to do makes no call.
            self._due.wait(_RECHECK_SECONDS)
            self._due.clear()
            try:
                wrote = self._reconcile() | self._reconcile_validation()
            except (KubeError, InvalidInput) as error:
                log.warning("cannot update webhook configuration %s: %s", NAME, error)
                self._due.set()
                time.sleep(_RETRY_SECONDS)
            else:
                time.sleep(_PAUSE_SECONDS if wrote else 0)

    def _apply(self, change: Change) -> None:
        if isinstance(change, Observed) and isinstance(change.object, Registration):
            self._registration = change.object
            self._due.set()
        else:
            self._registration = None
            self._warn_if_absent()

    def _apply_validation(self, change: Change) -> None:
        found = change.object if isinstance(change, Observed) else None
        self._validation = found if isinstance(found, Validation) else None
        self._due.set()

    def _warn_if_absent(self) -> None:
        if self._registration is None:
            log.warning("no pod is rewritten until MutatingWebhookConfiguration %s exists", NAME)

    def _reconcile(self) -> bool:
        """Says whether it wrote. The watch then brings the outcome, and with it another turn."""
        if (registration := self._registration) is None:
            return False
        patch = self._bundle_patch(registration)
        self.published |= not patch
        if self._settings.is_shared:
            patch += publish_names(registration, self._settings.current.scheduler_names)
        return self._write(registration, patch)

    def _reconcile_validation(self) -> bool:
        validation = self._validation
        return validation is not None and self._write(validation, self._bundle_patch(validation))

    def _bundle_patch(self, registration: Registration) -> Patch:
        if publish_bundle(registration, self._certificates.ca_bundle):
            self._adopt(shared_certificates(self._client, self._namespace))
        return publish_bundle(registration, self._certificates.ca_bundle)

    def _write(self, registration: Registration, patch: Patch) -> bool:
        if not patch:
            return False
        unchanged = add("/metadata/resourceVersion", registration.metadata.resource_version)
        try:
            self._client.request(
                "PATCH",
                registration.path(name=NAME),
                [unchanged, *patch],
                content_type="application/json-patch+json",
            )
        except ApiError as error:
            if error.status != 409:
                raise
        return True

    def _adopt(self, certificates: Certificates) -> None:
        if certificates != self._certificates:
            self.tls, self._certificates = server_context(certificates), certificates
            log.info("serving the new certificate from the Secret")
