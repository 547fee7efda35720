"""The webhook process: gunicorn's settings, and the wiring of each worker after the fork.

gevent must have patched the standard library before this module is imported.
"""

import gc
import logging
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

import gevent
from flask import Flask
from gunicorn.app.base import BaseApplication

from core.kube.blocking import BlockingClient
from core.kube.credentials import Credentials
from core.kube.errors import KubeError
from core.model.errors import InvalidInput
from webhook.app import create_app
from webhook.caches import LiveSettings, Namespaces
from webhook.handover import Handover
from webhook.logs import SharedLog
from webhook.publisher import Publisher
from webhook.secret import Store
from webhook.worker import Worker

log = logging.getLogger(__name__)

_GUNICORN = {
    "worker_class": Worker,
    "worker_connections": 4096,
    # The API server keeps a connection for 90 s. Closing first would race with its next call.
    "keepalive": 120,
    "graceful_timeout": 15,
    "loglevel": "warning",
    "logger_class": SharedLog,
    "control_socket_disable": True,
}


class Server(BaseApplication):  # type: ignore[misc]
    """Creating one raises `KubeError` or `InvalidInput` if the webhook could not do its job."""

    def __init__(
        self,
        credentials: Credentials,
        namespace: str,
        listener: socket.socket,
        workers: int,
        overlap_seconds: float,
    ) -> None:
        self._credentials = credentials
        self._namespace = namespace
        self._overlap_seconds = overlap_seconds
        self._read_certificates(BlockingClient(credentials))
        self._options = _GUNICORN | {"bind": f"fd://{listener.detach()}", "workers": workers}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Runs in each worker."""
        client = BlockingClient(self._credentials)
        namespaces = Namespaces(client)
        settings = LiveSettings(client, self._namespace)
        # A worker that replaces another may start many renewals after the master read these.
        with suppress(KubeError, InvalidInput):
            self._read_certificates(client)
        handover = Handover(self._certificates, self._overlap_seconds)
        self._publisher = publisher = Publisher(client, self._store, handover, settings)
        for task in (namespaces.run, settings.run, *publisher.tasks):
            gevent.spawn(_run_or_exit, task)
        app = create_app(namespaces, settings, publisher, self._namespace)
        # Spares the collector a walk through the imported modules in the middle of a burst.
        gc.freeze()
        return app

    def tls(self) -> ssl.SSLContext:
        return self._publisher.tls

    def _read_certificates(self, client: BlockingClient) -> None:
        self._store = Store.find(client, self._namespace)
        self._certificates = self._store.current(client)


def _run_or_exit(task: Callable[[], object]) -> None:
    """A worker without its watches would answer from stale caches, so gunicorn gets a new one."""
    try:
        task()
    except Exception:
        log.exception("a background task failed; restarting the worker")
        gevent.sleep(1)
        os._exit(1)
