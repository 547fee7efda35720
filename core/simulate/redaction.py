"""Making an object fit for a bug report.

Decoding has already dropped every field that Corral does not read, such as commands and
environments. What remains are the fields that take any text. Of those only what is known to be
needed is kept, so a new way of copying a spec into an annotation leaks nothing.
"""

from functools import lru_cache
from typing import Any

import msgspec

from core.config.settings import KEYS
from core.model import keys
from core.model.devices import DeviceClass, ResourceClaim
from core.model.errors import InvalidInput
from core.model.gangs import gang_spec
from core.model.objects import ApiObject, ConfigMap, Meta
from core.simulate.manifests import Json

_KNOWN = frozenset(
    value for name, value in vars(keys).items() if name.isupper() and isinstance(value, str)
)
_INVALID = "(left out of the snapshot, since it is not valid)"


def redacted(stored: ApiObject, queue_file_key: str) -> Json:
    json: Json = msgspec.to_builtins(stored)
    _strip_metadata(json)
    if isinstance(stored, ConfigMap) and stored.metadata.name != keys.STATE_CONFIGMAP:
        read = {queue_file_key, *KEYS}
        for field in json.keys() & {"data", "binaryData"}:
            json[field] = {k: v for k, v in json[field].items() if k.removesuffix(".gz") in read}
    for condition in json.get("status", {}).get("conditions", ()):
        if condition.get("type") != "PodScheduled":
            condition.pop("message", None)
    if isinstance(stored, DeviceClass | ResourceClaim):
        # A driver's parameters can be any text.
        allocation = json.get("status", {}).get("allocation", {})
        spec = json.get("spec", {})
        for holder in (spec, spec.get("devices", {}), allocation.get("devices", {})):
            holder.pop("config", None)
    return json


def _strip_metadata(json: Json) -> None:
    """Also that of a template, however deep in the spec it is."""
    json.pop("imagePullSecrets", None)
    if annotations := json.get("metadata", {}).get("annotations"):
        json["metadata"]["annotations"] = kept = _needed(annotations)
        if keys.TASK_GROUPS in kept:
            kept[keys.TASK_GROUPS] = _task_groups(kept[keys.TASK_GROUPS])
    for key, value in json.items():
        if key != "metadata" and isinstance(value, dict):
            _strip_metadata(value)


def _needed(annotations: dict[str, str]) -> dict[str, str]:
    return {k: v for k, v in annotations.items() if k in _KNOWN or k.startswith("corral/")}


@lru_cache(maxsize=256)
def _task_groups(text: str) -> str:
    """Each group may carry annotations for its placeholders."""
    try:
        spec = gang_spec(Meta(annotations={keys.TASK_GROUPS: text}))
    except InvalidInput:
        return _INVALID
    groups: list[dict[str, Any]] = [
        {"name": each.name, "minMember": each.minimum, "minResource": each.quantities}
        | {"labels": each.labels, "annotations": _needed(each.annotations), **each.placement}
        for each in (spec.groups.values() if spec else ())
    ]
    return msgspec.json.encode(groups).decode()
