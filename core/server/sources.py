"""What the engine is fed from: one watch for each kind that it reads."""

import asyncio

from core.engine.engine import WATCHED, Engine
from core.kube.credentials import Credentials
from core.kube.transport import Deliver, Transport
from core.kube.watch import Watch
from core.model import keys
from core.model.objects import ConfigMap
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


def snapshot(credentials: Credentials, system_namespace: str) -> Engine:
    """The cluster as it is now, in an engine that can answer questions. Nothing is written."""
    engine = Engine()

    async def fill() -> None:
        async with Transport(credentials) as transport:
            await load(transport, watches(system_namespace), engine.apply)

    asyncio.run(fill())
    return engine
