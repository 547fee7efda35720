"""The installation under examination. What several checks need is read once, when first asked for.

So a read that the caller may not make costs only the checks that depend on it.
"""

from contextlib import suppress
from typing import Any, TypeVar

from core.config.filtering import is_processed
from core.config.keeper import Keeper
from core.kube.asking import listed, named
from core.kube.errors import KubeError
from core.kube.transport import Transport
from core.model.hooks import NAME, Registration
from core.model.objects import ApiObject, ConfigMap, Meta, Namespace
from core.model.pods import Pod
from core.model.selectors import matches
from core.server.sources import NOT_ENDED
from core.server.yunikorn import settings_configmaps

K = TypeVar("K", bound=ApiObject)

SCHEDULER = "corral-scheduler"
WEBHOOK = "corral-webhook"
REINSTALL = "install the chart again: helm upgrade --install, or kubectl apply of install.yaml"

_MANAGED_HOOK = "managed.pods.corral.internal"


class _Account(ApiObject, frozen=True):
    PLURAL = "serviceaccounts"


class Site:
    def __init__(self, transport: Transport, namespace: str, candidates: list[str]) -> None:
        self.transport = transport
        self.namespace = namespace
        # Namespaces to check as if they had opted in.
        self.candidates = candidates
        self.kubectl = f"kubectl -n {namespace}"
        self._lists: dict[type[ApiObject], list[Any]] = {}
        self._configmaps: list[ConfigMap] | None = None
        self._keeper: Keeper | None = None
        self._pods: list[Pod] | None = None

    async def every(self, kind: type[K]) -> list[K]:
        if kind not in self._lists:
            self._lists[kind] = await listed(self.transport, kind)
        return self._lists[kind]

    async def pods(self) -> list[Pod]:
        """Those that have not ended."""
        if self._pods is None:
            self._pods = await listed(self.transport, Pod, fields=NOT_ENDED)
        return self._pods

    async def is_installed(self) -> bool:
        """In whole or in part. If the caller may not look, each check will say so."""
        with suppress(KubeError):
            account = await named(self.transport, _Account, SCHEDULER, self.namespace)
            return bool(account or (await self.registration()).webhooks)
        return True

    async def configmaps(self) -> list[ConfigMap]:
        if self._configmaps is None:
            self._configmaps = await settings_configmaps(self.transport, self.namespace)
        return self._configmaps

    async def keeper(self) -> Keeper:
        """It holds the settings that a scheduler would start with."""
        if self._keeper is None:
            configmaps = await self.configmaps()
            self._keeper = Keeper()
            self._keeper.update(configmaps)
        return self._keeper

    async def registration(self) -> Registration:
        """One with no hooks if there is none."""
        return await named(self.transport, Registration, NAME) or Registration()

    async def selected(self) -> list[Meta]:
        """The namespaces for whose every pod the API server calls the webhook."""
        return [
            namespace.metadata
            for hook in (await self.registration()).webhooks
            if hook.name == _MANAGED_HOOK
            for namespace in await self.every(Namespace)
            if matches(hook.namespace_selector.requirements, namespace.metadata.labels)
        ]

    async def managed(self) -> list[Meta]:
        """Those whose pods become Corral's, and the candidates."""
        settings = (await self.keeper()).settings
        names = {each.name for each in await self.selected() if is_processed(each, settings)}
        names.update(self.candidates)
        return [
            each.metadata for each in await self.every(Namespace) if each.metadata.name in names
        ]
