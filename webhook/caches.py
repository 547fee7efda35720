"""What a worker knows of the cluster. Watches feed it, so a review rarely costs an API call."""

import logging
import threading
from collections.abc import Callable
from typing import NoReturn
from urllib.parse import quote

import msgspec

from core.config.keeper import Keeper
from core.config.settings import Settings
from core.kube.blocking import BlockingClient
from core.kube.watch import Change, Watch
from core.model import keys
from core.model.actions import Log
from core.model.events import Observed
from core.model.objects import ConfigMap, Meta, Namespace

log = logging.getLogger(__name__)


def _opted_in(namespace: Meta) -> bool:
    return namespace.labels.get(keys.ENABLED) == "true"


class Namespaces:
    """An entry can lag behind the API server, which has just matched its own, newer copy."""

    def __init__(self, client: BlockingClient) -> None:
        self.watch = Watch(Namespace)
        self._client = client
        self._known: dict[str, Meta] = {}

    def run(self) -> NoReturn:
        self._client.follow(self.watch, self.apply)

    def apply(self, change: Change) -> None:
        meta = change.object.metadata
        if isinstance(change, Observed):
            self._known[meta.name] = meta
        else:
            self._known.pop(meta.name, None)

    def get(self, name: str) -> Meta:
        """Raises `KubeError` if it is not cached and cannot be read."""
        return self._known.get(name) or self._read(name)

    def opted_in(self, name: str) -> Meta | None:
        """Only the API server's word is taken for a no."""
        if (cached := self._known.get(name)) and _opted_in(cached):
            return cached
        fresh = self._read(name)
        return fresh if _opted_in(fresh) else None

    def _read(self, name: str) -> Meta:
        """The answer is not cached: the watch may by then have delivered a newer one."""
        stored = self._client.request("GET", Namespace.path(name=quote(name, safe="")))
        return msgspec.convert(stored, Namespace).metadata


class LiveSettings:
    """The last good settings. `current` means nothing until `loaded` is set."""

    def __init__(self, client: BlockingClient, namespace: str) -> None:
        self.current = Settings()
        self.loaded = threading.Event()
        self.on_change: Callable[[], None] = lambda: None
        self._client = client
        self._watch = Watch(ConfigMap, namespace=namespace)
        self.configmaps: dict[str, ConfigMap] = {}
        self._keeper = Keeper()

    @property
    def is_shared(self) -> bool:
        """Whether every replica holds these settings, whenever it started."""
        return self._keeper.is_shared and self._watch.current

    def run(self) -> NoReturn:
        self._client.follow(self._watch, self.apply, self.load)

    def apply(self, change: Change) -> None:
        name = change.object.metadata.name
        if name not in (*keys.SETTINGS_CONFIGMAPS, keys.STATE_CONFIGMAP):
            return
        if isinstance(change, Observed) and isinstance(change.object, ConfigMap):
            self.configmaps[name] = change.object
        else:
            self.configmaps.pop(name, None)
        if self.loaded.is_set():
            self.load()

    def load(self) -> None:
        for action in self._keeper.update(self.configmaps.values()):
            if isinstance(action, Log):
                log.log(logging.WARNING if action.warning else logging.INFO, "%s", action.message)
        self.current = self._keeper.settings
        self.loaded.set()
        self.on_change()
