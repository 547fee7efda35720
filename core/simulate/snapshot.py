"""What the scheduler sees at one moment, and the file that keeps it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from core.config.configmaps import overlay
from core.config.settings import queue_file_key
from core.engine.engine import Engine
from core.model import keys
from core.model.dialects import volcano_group_of
from core.model.errors import InvalidInput, quoted
from core.model.events import Observed
from core.model.objects import ApiObject, ConfigMap, Meta, Namespace
from core.model.pods import Pod
from core.model.volcano import SucceededPod
from core.simulate.manifests import (
    KINDS,
    Json,
    converted,
    documents_in,
    kind_named,
    objects_in,
    title_of,
)
from core.simulate.redaction import redacted

KIND = "CorralSnapshot"
FORMAT = 1
MAX_BYTES = 2**31

_SETTINGS = (*keys.SETTINGS_CONFIGMAPS, keys.STATE_CONFIGMAP)
# Pods that have succeeded are a kind of their own here, though not in the API.
_SECTIONS = KINDS | {"succeededpods": SucceededPod}
_SECTION_OF = {kind: name for name, kind in _SECTIONS.items()}


@dataclass(frozen=True, slots=True)
class Snapshot:
    taken: float  # Unix time.
    objects: list[ApiObject]
    # What an answer from it may get wrong.
    warnings: list[str] = field(default_factory=list)

    def engine(self) -> Engine:
        engine = Engine()
        for each in self.objects:
            engine.apply(Observed(each))
        return engine


def as_document(snapshot: Snapshot) -> Json:
    """Only the fields that Corral reads are in the objects at all."""
    objects: dict[str, list[Json]] = {}
    configmaps = (each for each in snapshot.objects if isinstance(each, ConfigMap))
    file_key = queue_file_key(overlay(configmaps))
    for each in snapshot.objects:
        objects.setdefault(_SECTION_OF[type(each)], []).append(redacted(each, file_key))
    return {
        "kind": KIND,
        "format": FORMAT,
        "taken": datetime.fromtimestamp(snapshot.taken, UTC).isoformat(),
        "warnings": snapshot.warnings,
        "objects": objects,
    }


def read_snapshot(text: str, system_namespace: str) -> Snapshot:
    """Corral's own file, or objects as kubectl prints them."""
    documents = _documents(text)
    if len(documents) == 1 and documents[0].get("kind") == KIND:
        return _own(documents[0])
    found: list[ApiObject] = []
    unread = set()
    for item in objects_in(documents):
        if kind := kind_named(item.get("apiVersion", ""), item["kind"]):
            found.append(converted(item, kind, title_of(item)))
        else:
            unread.add(quoted(item["kind"]))
    if not found:
        raise InvalidInput(
            "it holds no nodes or pods; save it with `corral snapshot`, or with "
            "`kubectl get nodes,pods -A -o json`"
        )
    snapshot = _from_kubectl(found, system_namespace)
    if unread:
        snapshot.warnings.append(f"these kinds are not read: {', '.join(sorted(unread)[:10])}")
    return snapshot


def _documents(text: str) -> list[Json]:
    """JSON is also YAML, but is read a hundred times faster."""
    with suppress(msgspec.DecodeError, RecursionError):
        return [msgspec.json.decode(text, type=dict[str, Any])]
    return documents_in(text, MAX_BYTES)


def _own(document: Json) -> Snapshot:
    if str(version := document.get("format")) != str(FORMAT):
        raise InvalidInput(f"its format is {quoted(version)}, and this Corral reads {FORMAT}")
    taken = converted(document.get("taken"), datetime, "taken")
    if not 1970 <= taken.year < 9999:
        raise InvalidInput(f"taken: no snapshot is from the year {taken.year}")
    warnings = converted(document.get("warnings", []), list[str], "warnings")
    objects: list[ApiObject] = []
    for name, items in converted(document.get("objects"), Json, "objects").items():
        if kind := _SECTIONS.get(name):
            objects += converted(items, list[kind], name)  # type: ignore[valid-type]
        else:
            warnings.append(f"this Corral does not read the file's {quoted(name)}")
    return Snapshot(taken.timestamp(), _identified(objects), warnings)


def _from_kubectl(found: list[ApiObject], system_namespace: str) -> Snapshot:
    objects = [
        each
        for each in _identified(found)
        if not isinstance(each, ConfigMap)
        or (each.metadata.name in _SETTINGS and each.metadata.namespace in ("", system_namespace))
    ]
    objects += [
        SucceededPod(each.metadata)
        for each in objects
        if isinstance(each, Pod)
        and each.status.phase == "Succeeded"
        and volcano_group_of(each.metadata)
    ]
    warnings = []
    if not any(isinstance(each, ConfigMap) for each in objects):
        warnings.append("the file holds no settings, so the default queues are assumed")
    known = {each.metadata.name for each in objects if isinstance(each, Namespace)}
    needed = {each.metadata.namespace for each in objects if isinstance(each, Pod)}
    if unknown := sorted(needed - known):
        warnings.append("the file lacks namespaces, so their quotas and node pools are unknown")
        objects += map(opted_in, unknown)
    return Snapshot(max(each.metadata.created for each in found), objects, warnings)


def opted_in(name: str) -> Namespace:
    return Namespace(Meta(name, labels={keys.ENABLED: "true"}))


def _identified(objects: Iterable[ApiObject]) -> list[ApiObject]:
    """The engine tells pods apart by UID, which one that was written by hand lacks."""
    by_key: dict[tuple[type, str], ApiObject] = {}
    for each in objects:
        meta = each.metadata
        if isinstance(each, Pod) and not (meta.uid and meta.namespace):
            meta = replace(meta, namespace=meta.namespace or "default")
            by_key[Pod, meta.key] = replace(each, metadata=replace(meta, uid=meta.uid or meta.key))
        else:
            by_key[type(each), meta.key] = each
    return list(by_key.values())
