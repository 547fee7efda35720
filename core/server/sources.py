"""What the engine is fed from: one watch for each kind that it reads."""

import asyncio

from core.engine.engine import WATCHED
from core.kube.credentials import Credentials
from core.kube.transport import Deliver, Transport
from core.kube.watch import Change, Watch
from core.model import keys
from core.model.events import Observed
from core.model.objects import ApiObject, ConfigMap
from core.model.pods import Pod

NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"


def watches(system_namespace: str) -> list[Watch]:
    settings = [
        Watch(ConfigMap, namespace=system_namespace, field_selector=f"metadata.name={name}")
        for name in (*keys.SETTINGS_CONFIGMAPS, keys.STATE_CONFIGMAP)
    ]
    return settings + [
        Watch(kind, field_selector=NOT_ENDED if kind is Pod else "") for kind in WATCHED
    ]


async def load(transport: Transport, sources: list[Watch], deliver: Deliver) -> None:
    """List everything, or raise `KubeError`.

    Settings come first and pods last, so that the engine files each pod once, under the right
    scheduler and on a node that it knows, and the busiest list is the freshest.
    """
    for watch in sorted(sources, key=lambda each: each.kind is Pod):
        await transport.sync(watch, deliver)


def listed(credentials: Credentials, sources: list[Watch]) -> list[ApiObject]:
    """What the cluster holds now. Nothing is written."""
    found: dict[tuple[type, str], ApiObject] = {}

    def keep(change: Change) -> None:
        key = type(change.object), change.object.metadata.key
        if isinstance(change, Observed):
            found[key] = change.object
        else:
            found.pop(key, None)

    async def fill() -> None:
        async with Transport(credentials) as transport:
            await load(transport, sources, keep)

    asyncio.run(fill())
    return list(found.values())
