"""The annotations by which a namespace sets the terms of its dynamic queue."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from core.config import values
from core.config.documents import Node
from core.config.findings import Place, errors_in
from core.config.partition import Caps, Quota, Terms
from core.config.quotas import application_count, read_resources
from core.model import keys
from core.model.annotations import word_in
from core.model.errors import InvalidInput, quoted
from core.model.objects import Meta

T = TypeVar("T")


def namespace_terms(namespace: Meta, base: Terms) -> Terms:
    """A quota or a guarantee replaces both of those in `base`. Raises `InvalidInput`."""

    def annotated(key: str, parse: Callable[[str], T], otherwise: T) -> T:
        text = word_in(namespace.annotations, key)
        with values.blaming_annotation(key, namespace):
            return parse(text) if text else otherwise

    none: Caps = {}
    caps = annotated(keys.NAMESPACE_QUOTA, _resource_map, none) or {
        **annotated(keys.NAMESPACE_MAX_CPU, lambda text: _resources({"cpu": text}), none),
        **annotated(keys.NAMESPACE_MAX_MEMORY, lambda text: _resources({"memory": text}), none),
    }
    written = annotated(keys.NAMESPACE_GUARANTEED, _resource_map, none)
    guaranteed = {name: amount for name, amount in written.items() if amount}
    count = annotated(keys.NAMESPACE_MAX_APPS, application_count, 0) or base.quota.max_applications
    if caps or guaranteed:
        return Terms(guaranteed, Quota(caps, count), base.properties)
    return replace(base, quota=Quota(base.quota.max, count))


# Every new application needs its namespace's parsed. The key is the text, so none is ever stale.
@lru_cache(maxsize=1024)
def _resource_map(text: str) -> Caps:
    try:
        # A bare number keeps its spelling, as in a queue file.
        node = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_unique)
    except (json.JSONDecodeError, RecursionError):
        node = None
    if not isinstance(node, dict) or not all(isinstance(each, str) for each in node.values()):
        raise InvalidInput(f'{quoted(text)} is not of the form {{"cpu": "4", "memory": "8Gi"}}')
    return _resources(node)


def _unique(pairs: list[tuple[str, Node]]) -> dict[str, Node]:
    mapping: dict[str, Node] = {}
    for key, value in pairs:
        if key in mapping:
            raise InvalidInput(f"duplicate key {quoted(key)}")
        mapping[key] = value
    return mapping


def _resources(quantities: dict[str, Node]) -> Caps:
    place = Place()
    amounts = read_resources(quantities, place)
    if errors := errors_in(place.findings):
        raise InvalidInput(errors[0].message)
    return amounts
