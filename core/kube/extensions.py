"""Watching a kind that is served only while its CustomResourceDefinition exists.

The definition is watched by name, so nothing polls while there is none. No watch here counts
towards readiness: the scheduler does its job without them.
"""

import asyncio
import logging
from collections.abc import Callable

from core.kube.errors import ApiError
from core.kube.transport import Deliver, Transport
from core.kube.watch import Change, Watch
from core.model import volcano
from core.model.events import Observed
from core.model.objects import ApiObject, Value
from core.model.pods import Condition

log = logging.getLogger(__name__)


class _Version(Value, frozen=True):
    name: str = ""
    served: bool = False


class _Spec(Value, frozen=True):
    versions: tuple[_Version, ...] | None = None


class _Status(Value, frozen=True):
    conditions: tuple[Condition, ...] | None = None


class Definition(ApiObject, frozen=True):
    API_VERSION = "apiextensions.k8s.io/v1"
    PLURAL = "customresourcedefinitions"

    spec: _Spec = _Spec()
    status: _Status = _Status()

    def serves(self, version: str) -> bool:
        said = {(each.type, each.status) for each in self.status.conditions or ()}
        versions = self.spec.versions or ()
        return ("Established", "True") in said and _Version(version, served=True) in versions


class Extension:
    def __init__(self, kind: type[ApiObject]) -> None:
        group, _, self._version = kind.API_VERSION.partition("/")
        self._name = f"{kind.PLURAL}.{group}"
        self._definition = Watch(Definition, field_selector=f"metadata.name={self._name}")
        self._watches = [Watch(kind)]
        # Only Volcano counts these, so other clusters are spared the watch.
        if kind is volcano.PodGroup:
            ended = volcano.SucceededPod
            self._watches.append(Watch(ended, field_selector=ended.FIELD_SELECTOR))
        self._is_served = False

    async def load(self, transport: Transport, deliver: Deliver) -> None:
        """List the objects, if the API server will. Raises `KubeError` if it does not answer."""
        try:
            for watch in self._watches:
                await transport.sync(watch, deliver)
        except ApiError as error:
            if error.status != 404:
                log.warning("going on without %s: %s", self._name, error)

    async def follow(
        self, transport: Transport, deliver: Deliver, heard: Callable[[], None]
    ) -> None:
        """Deliver every change for ever."""
        readers: list[asyncio.Task[None]] = []

        def note(change: Change) -> None:
            found = change.object if isinstance(change, Observed) else None
            self._is_served = isinstance(found, Definition) and found.serves(self._version)

        def adjust() -> None:
            if self._is_served and not readers:
                log.info("watching %s", self._name)
                for watch in self._watches:
                    readers.append(tasks.create_task(transport.follow(watch, deliver, heard)))
            elif not self._is_served and self._definition.synced:
                while readers:
                    readers.pop().cancel()
                for watch in self._watches:
                    for change in watch.clear():
                        deliver(change)
                        heard()

        async with asyncio.TaskGroup() as tasks:
            await transport.follow(self._definition, note, adjust)
