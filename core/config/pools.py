"""Node pools: the selector and tolerations that keep a namespace's pods to certain nodes.

They are checked here as strictly as the API server will check them on a pod, so that a mistake is
blamed on the annotation or setting that holds it and not on the pod.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeVar

import msgspec

from core.config import values
from core.model import keys
from core.model.annotations import word_in
from core.model.errors import InvalidInput, quoted
from core.model.labels import check_label_key, check_label_value
from core.model.objects import Meta, Value
from core.model.selectors import NodeSelectorTerm, Requirement

MAX_ENTRIES = 64
# Every pod needs its pool parsed. The key is the text, so an entry is never stale.
_CACHED_POOLS = 256

T = TypeVar("T")
Selector = tuple[tuple[str, str], ...]


class PoolToleration(Value, frozen=True, forbid_unknown_fields=True):
    """A whole toleration. A misspelt field is an error, since dropping it would widen the rest."""

    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


@dataclass(frozen=True, slots=True)
class NodePool:
    selector: Selector = ()
    tolerations: tuple[PoolToleration, ...] = ()


@lru_cache(maxsize=_CACHED_POOLS)
def parse_selector(text: str) -> Selector:
    """Reads `key=value,key2=value2`."""
    selector: dict[str, str] = {}
    entries = values.items(text)
    _check_count(len(entries))
    for entry in entries:
        key, equals, value = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InvalidInput(f"{quoted(entry)} is not of the form key=value")
        check_label_key(key)
        check_label_value(value)
        if selector.setdefault(key, value) != value:
            raise InvalidInput(f"{key} is both {quoted(selector[key])} and {quoted(value)}")
    return tuple(selector.items())


@lru_cache(maxsize=_CACHED_POOLS)
def parse_tolerations(text: str) -> tuple[PoolToleration, ...]:
    """Reads a JSON list of tolerations."""
    try:
        tolerations = msgspec.json.decode(text or "[]", type=tuple[PoolToleration, ...])
    except msgspec.DecodeError as error:
        raise InvalidInput(f"not a JSON list of tolerations: {quoted(str(error))}") from None
    _check_count(len(tolerations))
    for toleration in tolerations:
        _check_toleration(toleration)
    return tuple(dict.fromkeys(tolerations))


def namespace_pool(namespace: Meta, default: NodePool) -> NodePool:
    """Each annotation that is present, even if empty, replaces its half of the default."""

    def annotated(key: str, parse: Callable[[str], T], otherwise: T) -> T:
        if key not in namespace.annotations:
            return otherwise
        with values.blaming_annotation(key, namespace):
            return parse(word_in(namespace.annotations, key))

    return NodePool(
        annotated(keys.NODE_SELECTOR, parse_selector, default.selector),
        annotated(keys.TOLERATIONS, parse_tolerations, default.tolerations),
    )


def check_fits_pool(
    own_selector: dict[str, str], terms: tuple[NodeSelectorTerm, ...], selector: dict[str, str]
) -> None:
    """Raises `InvalidInput` if a pod asks for nodes that cannot have the pool's selector."""
    for key, value in selector.items():
        if (own := own_selector.get(key, value)) != value:
            raise InvalidInput(
                f"the pod's nodeSelector has {key}={quoted(own)}, but its namespace's node pool "
                f"has {key}={quoted(value)}; remove it from the pod or make them agree"
            )
    conflicts = [_conflict(term, selector) for term in terms]
    if conflicts and all(conflicts) and (first := conflicts[0]):
        raise InvalidInput(
            f"the pod's node affinity requires {first.key} {quoted(first.operator)} "
            f"{quoted(list(first.values))}, but its namespace's node pool has "
            f"{first.key}={quoted(selector[first.key])}; remove it from the pod or make them agree"
        )


def _conflict(term: NodeSelectorTerm, selector: dict[str, str]) -> Requirement | None:
    for each in term.match_expressions:
        if each.key in selector and not each.accepts(selector[each.key]):
            return each
    return None


def _check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise InvalidInput(f"{count} entries are more than the limit of {MAX_ENTRIES}")


def _check_toleration(toleration: PoolToleration) -> None:
    if toleration.key:
        check_label_key(toleration.key)
    elif toleration.operator != "Exists":
        raise InvalidInput("a toleration without a key needs the operator Exists")
    check_label_value(toleration.value)
    if toleration.operator == "Exists" and toleration.value:
        raise InvalidInput(f"the operator Exists takes no value, but has {toleration.value!r}")
    if (seconds := toleration.toleration_seconds) is not None:
        if toleration.effect != "NoExecute":
            raise InvalidInput("tolerationSeconds needs the effect NoExecute")
        if abs(seconds) >= 2**63:
            raise InvalidInput(f"tolerationSeconds {quoted(seconds)} is out of range")
