"""What the engine is fed from: one watch for each kind that it reads."""

import time
from collections.abc import Sequence
from functools import partial
from random import Random

from core.engine.engine import WATCHED
from core.kube.blocking import BlockingClient
from core.kube.credentials import Credentials
from core.kube.errors import ApiError
from core.kube.watch import Change, Watch
from core.model import keys, volcano
from core.model.devices import DeviceTaintRule
from core.model.dialects import volcano_group_of
from core.model.events import Observed
from core.model.objects import ApiObject, ConfigMap
from core.model.pods import Pod

NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"
# With PodGroups in more namespaces than this, one list of the whole cluster is quicker.
_FEW_NAMESPACES = 16


def watches(system_namespace: str, random: Random | None = None) -> list[Watch]:
    watch = partial(Watch, random=random)
    settings = [
        watch(ConfigMap, namespace=system_namespace, field_selector=f"metadata.name={name}")
        for name in (*keys.SETTINGS_CONFIGMAPS, keys.STATE_CONFIGMAP)
    ]
    return settings + [
        # A bind that a new leader overlooks would overfill a node or a quota.
        watch(Pod, field_selector=NOT_ENDED, needs_proof=True) if kind is Pod else watch(kind)
        for kind in WATCHED
    ]


def listed(
    credentials: Credentials, sources: list[Watch], extras: Sequence[type[ApiObject]] = ()
) -> list[ApiObject]:
    """What the cluster holds now, with those extra kinds that it shows. Nothing is written."""
    found: dict[tuple[type, str], ApiObject] = {}

    def keep(change: Change) -> None:
        key = type(change.object), change.object.metadata.key
        if isinstance(change, Observed):
            found[key] = change.object
        else:
            found.pop(key, None)

    # Importing aiohttp would take longer than listing a small cluster does.
    client = BlockingClient(credentials)
    for watch in (*sources, *map(Watch, extras)):
        while not watch.synced:
            try:
                client.sync(watch, keep)
            except ApiError as error:
                # Few roles name the rules, and most clusters have none.
                if watch.kind in (*extras, DeviceTaintRule) and error.status in (403, 404):
                    break
                time.sleep(watch.first_list_failed(error, time.monotonic()))
    return list(found.values())


def with_successes(credentials: Credentials, objects: list[ApiObject]) -> list[ApiObject]:
    """Add the pods that count towards Volcano's groups. Where there is none, nothing is listed."""
    namespaces = {each.metadata.namespace for each in objects if isinstance(each, volcano.PodGroup)}
    if not namespaces:
        return objects
    kind = volcano.SucceededPod
    scopes = sorted(namespaces) if len(namespaces) <= _FEW_NAMESPACES else [""]
    sources = [Watch(kind, namespace=each, field_selector=kind.FIELD_SELECTOR) for each in scopes]
    found = [each for each in listed(credentials, sources) if volcano_group_of(each.metadata)]
    # One that has succeeded since the pods were listed must not count twice.
    ended = {each.metadata.uid for each in found}
    return [each for each in objects if each.metadata.uid not in ended] + found
