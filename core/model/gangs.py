"""What a gang's annotations declare: its task groups, its timeout and its style."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from core.model import keys
from core.model.annotations import trimmed, word_in
from core.model.errors import InvalidInput, quoted
from core.model.labels import check_label_key, check_label_value
from core.model.objects import Meta, Value
from core.model.pods import Affinity, SpreadConstraint
from core.model.resources import MAX_AMOUNT, Amounts, amounts_of
from core.model.taints import Toleration
from core.model.topology import FOR_THE_GANG, Topology, check_topology, topology_in

MAX_GROUPS = 100
MAX_MEMBERS = 20_000
DEFAULT_TIMEOUT_SECONDS = 900

_MAX_DEPTH = 16
_SECONDS = re.compile(r"\+?[0-9]{1,9}")
_RESOURCE = re.compile(r"cpu|memory|ephemeral-storage|pods|hugepages-.+|.+/.+")
# Their keys are the user's own, and keep their case.
_MAPS = ("minResource", "labels", "annotations", "nodeSelector", "matchLabels")
_PLACEMENT = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
_FIELDS = {
    name.lower(): name
    for name in (
        *_MAPS,
        *_PLACEMENT,
        *("name", "minMember", "key", "operator", "value", "values", "effect", "weight"),
        *("tolerationSeconds", "nodeAffinity", "podAffinity", "podAntiAffinity", "preference"),
        "requiredDuringSchedulingIgnoredDuringExecution",
        "preferredDuringSchedulingIgnoredDuringExecution",
        *("nodeSelectorTerms", "matchExpressions", "matchFields", "podAffinityTerm"),
        *("labelSelector", "namespaces", "namespaceSelector", "topologyKey", "matchLabelKeys"),
        *("mismatchLabelKeys", "maxSkew", "whenUnsatisfiable", "minDomains"),
        *("nodeAffinityPolicy", "nodeTaintsPolicy"),
    )
}


class _Declared(Value, frozen=True):
    """Checks the types of one entry of `task-groups`."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=253)]
    min_member: Annotated[int, msgspec.Meta(ge=0, le=MAX_MEMBERS)]
    min_resource: dict[str, str | int | float]
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    affinity: Affinity = Affinity()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()


@dataclass(frozen=True, slots=True)
class TaskGroup:
    name: str
    minimum: int
    # One member's size: as it was written, and as it is charged. Empty if it is unknown.
    quantities: dict[str, str]
    request: Amounts
    labels: dict[str, str]
    annotations: dict[str, str]
    # The fields of a pod's spec that say where it may run, as JSON.
    placement: dict[str, Any]
    # So many of the minimum are needed only for the start, and can be lost later.
    extra: int = 0


@dataclass(frozen=True, slots=True)
class GangSpec:
    groups: dict[str, TaskGroup]
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    # At the timeout a hard gang fails, and a soft one's pods go on singly.
    is_hard: bool = False
    # Whether preemption takes all of its pods rather than leave it below its minimum.
    goes_whole: bool = False
    topology: Topology | None = None
    # By a PodGroup or a Job. Its sizes are estimates, and it never starts below its minimum.
    is_declared: bool = False

    @property
    def has_sizes(self) -> bool:
        """Whether placeholders can stand in for missing members."""
        return all(group.request for group in self.groups.values())

    def minimum(self, group: str) -> int:
        return self.groups[group].minimum if group in self.groups else 0


def gang_spec(meta: Meta) -> GangSpec | None:
    """The gang that a pod or template declares. Raises `InvalidInput`, naming the field."""
    annotations = meta.annotations
    is_whole = goes_whole(annotations, by_default=False)
    check_topology(annotations)
    try:
        groups = _task_groups(annotations.get(keys.TASK_GROUPS, ""))
    except InvalidInput as error:
        raise InvalidInput(f"{keys.TASK_GROUPS}: {error}") from None
    if not groups:
        return None
    words = annotations.get(keys.GANG_OPTIONS, "").lower().split()
    options = dict(word.partition("=")[::2] for word in words)
    seconds = options.get("placeholdertimeoutinseconds", "")
    timeout = int(seconds) if _SECONDS.fullmatch(seconds) else 0
    is_hard = options.get("gangschedulingstyle") == "hard"
    topology = topology_in(annotations, FOR_THE_GANG)
    return GangSpec(groups, timeout or DEFAULT_TIMEOUT_SECONDS, is_hard, is_whole, topology)


def goes_whole(annotations: Mapping[str, str], *, by_default: bool) -> bool:
    word = word_in(annotations, keys.DISRUPTION).lower()
    if word not in ("", "all", "single"):
        raise InvalidInput(f"{keys.DISRUPTION}: {quoted(word)} is neither all nor single")
    return word == "all" if word else by_default


def is_resource(name: str) -> bool:
    """Whether a pod can ask for it."""
    return _RESOURCE.fullmatch(name) is not None


@lru_cache(maxsize=256)
def _task_groups(text: str) -> dict[str, TaskGroup]:
    try:
        entries = msgspec.json.decode(trimmed(text) or "[]", type=list | None)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"not a JSON list of task groups ({error})") from None
    if len(entries or ()) > MAX_GROUPS:
        raise InvalidInput(f"{len(entries)} groups are more than the limit of {MAX_GROUPS}")
    groups: dict[str, TaskGroup] = {}
    for number, entry in enumerate(entries or (), 1):
        try:
            group = _task_group(_respelled(entry, _MAX_DEPTH))
        except (InvalidInput, msgspec.ValidationError) as error:
            raise InvalidInput(f"group {number}: {str(error).replace('$.', '')}") from None
        if groups.setdefault(group.name, group) is not group:
            raise InvalidInput(f"group {number}: the name {quoted(group.name)} is used twice")
    if (total := sum(group.minimum for group in groups.values())) > MAX_MEMBERS:
        raise InvalidInput(f"minMember adds up to {total}, more than the limit of {MAX_MEMBERS}")
    return groups


def _task_group(entry: Any) -> TaskGroup:
    declared = msgspec.convert(entry, _Declared)
    _check_labels("minResource", dict.fromkeys(declared.min_resource, ""))
    _check_labels("labels", declared.labels)
    _check_labels("nodeSelector", declared.node_selector)
    if unknown := [name for name in declared.min_resource if not is_resource(name)]:
        raise InvalidInput(
            f"minResource: {quoted(unknown[0])} is not a resource that a pod can ask for, "
            "such as cpu, memory or nvidia.com/gpu"
        )
    quantities = {name: str(amount).strip() for name, amount in declared.min_resource.items()}
    try:
        request = {name: amount for name, amount in amounts_of(quantities).items() if amount}
    except InvalidInput as error:
        raise InvalidInput(f"minResource: {error}") from None
    if huge := [name for name, amount in request.items() if amount > MAX_AMOUNT]:
        raise InvalidInput(f"minResource: {quoted(huge[0])} is beyond what any node can have")
    return TaskGroup(
        declared.name,
        declared.min_member,
        quantities,
        dict(sorted((request | {"pods": 1}).items())),
        declared.labels,
        declared.annotations,
        {name: entry[name] for name in _PLACEMENT if name in entry},
    )


def _check_labels(field: str, labels: dict[str, str]) -> None:
    """The API server would refuse every placeholder, long after the job was admitted."""
    try:
        for key, value in labels.items():
            check_label_key(key)
            check_label_value(value)
    except InvalidInput as error:
        raise InvalidInput(f"{field}: {error}") from None


def _respelled(json: Any, depth: int) -> Any:
    """Go reads keys in any case, and operators rely on it. Nulls and unknown keys are dropped."""
    if not depth:
        raise InvalidInput(f"it is nested more than {_MAX_DEPTH} deep")
    if isinstance(json, list):
        return [_respelled(each, depth - 1) for each in json]
    if not isinstance(json, dict):
        return json
    known = ((_FIELDS.get(key.lower()), value) for key, value in json.items())
    return {
        key: value if key in _MAPS else _respelled(value, depth - 1)
        for key, value in known
        if key and value is not None
    }
