"""Keeps the webhook configurations, and the certificate being served, in step with the Secret.

Every worker of every replica runs one, and `handover` decides. A turn reads the Secret after the
configurations, and writes only over the version of a configuration that it looked at.
"""

import logging
import threading
import time
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

import gevent
import gevent.event

from core.kube.blocking import BlockingClient
from core.kube.errors import ApiError, KubeError
from core.kube.watch import Change, Watch
from core.model.errors import InvalidInput
from core.model.events import Observed
from core.model.hooks import NAME, Registration, Validation
from core.model.objects import Secret
from webhook.caches import LiveSettings
from webhook.certificates import Certificates, server_context
from webhook.handover import Handover
from webhook.patches import add
from webhook.registration import BY_NAME, disown, publish_bundle, publish_names
from webhook.review import Patch
from webhook.secret import Store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
# Renewals fall due, and watches die, in silence. Well under the default overlap.
_RECHECK_SECONDS = 30
_PAUSE_SECONDS = 0.25  # Bounds the writes if something else keeps undoing them.
_STUCK_SECONDS = 180  # Several times a turn in which every call times out.


class Publisher:
    """`tls` is the context for the next connection. Each of `tasks` needs a greenlet."""

    def __init__(
        self, client: BlockingClient, store: Store, handover: Handover, settings: LiveSettings
    ) -> None:
        self.tls = server_context(handover.serving)
        self.tasks = (
            self._watch_registration,
            self._watch_validation,
            self._watch_secret,
            self.run,
        )
        self._client = client
        self._store = store
        self._handover = handover
        self._settings = settings
        self._found: dict[type[Registration], Registration] = {}
        self._fault = ""
        self._turned_at = time.monotonic()
        self._due = threading.Event()
        self._store_changed = gevent.event.Event()
        settings.on_change = self._due.set

    @property
    def published(self) -> bool:
        """It stays true once it has been."""
        return self._handover.ready

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._turned_at > _STUCK_SECONDS

    @property
    def expires(self) -> datetime:
        return self._handover.serving.expires

    def run(self) -> NoReturn:
        while True:
            self._turned_at = now = time.monotonic()
            self._due.wait(min(_RECHECK_SECONDS, self._handover.seconds_to_next_step(now)))
            self._due.clear()
            try:
                wrote = self._turn()
            except KubeError as error:
                log.warning("cannot keep the certificate and its caBundle current: %s", error)
                time.sleep(_PAUSE_SECONDS)
                self._due.wait(_RETRY_SECONDS)
                self._due.set()
            else:
                time.sleep(_PAUSE_SECONDS if wrote else 0)

    def _watch_registration(self) -> NoReturn:
        watch = Watch(Registration, field_selector=BY_NAME)
        self._client.follow(watch, partial(self._apply, Registration), self._warn_if_absent)

    def _watch_validation(self) -> NoReturn:
        watch = Watch(Validation, field_selector=BY_NAME)
        self._client.follow(watch, partial(self._apply, Validation))

    def _watch_secret(self) -> NoReturn:
        while True:
            self._store_changed.clear()
            selector = f"metadata.name={self._store.name}"
            watch = Watch(Secret, namespace=self._store.namespace, field_selector=selector)
            watcher = gevent.spawn(self._client.follow, watch, lambda _: self._due.set())
            gevent.wait([watcher, self._store_changed], count=1)
            watcher.kill()
            watcher.get()  # Raises if it had failed.

    def _apply(self, kind: type[Registration], change: Change) -> None:
        if isinstance(change, Observed) and isinstance(change.object, Registration):
            self._found[kind] = change.object
        else:
            self._found.pop(kind, None)
            self._warn_if_absent()
        self._due.set()

    def _warn_if_absent(self) -> None:
        if Registration not in self._found:
            log.warning("no pod is rewritten until MutatingWebhookConfiguration %s exists", NAME)

    def _turn(self) -> bool:
        """Says whether it wrote. The watch then brings the outcome, and with it another turn."""
        # Without the mutating one there is nothing to be ready for, and maybe an uninstall.
        found = dict(self._found) if Registration in self._found else {}
        if found and (external := found[Registration].external_secret) != self._store.external:
            self._store = Store(self._store.namespace, external)
            self._store_changed.set()
        stored, date = self._read_secret(), datetime.now(UTC)
        bundles = [bundle for each in found.values() for bundle in each.bundles]
        before = self._handover.serving
        self._handover.observe(stored, bundles, time.monotonic(), date)
        if self._handover.serving != before:
            self.tls = server_context(self._handover.serving)
            log.info("serving a new certificate, which expires on %s", self.expires.date())

        wrote = False
        for kind in (Registration, Validation):
            if registration := found.get(kind):
                bundle = self._handover.bundle(registration.bundles, date)
                patch = publish_bundle(registration, bundle) if bundle else []
                if kind is Registration and self._settings.is_shared:
                    patch += publish_names(registration, self._settings.current.scheduler_names)
                wrote |= self._write(registration, patch or disown(registration))
        return wrote

    def _read_secret(self) -> Certificates | None:
        try:
            stored = self._store.current(self._client)
        except InvalidInput as error:
            if str(error) != self._fault:
                log.warning("keeping the last good certificate: %s", error)
            self._fault = str(error)
            return None
        self._fault = ""
        return stored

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
