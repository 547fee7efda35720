"""Kubernetes objects in a file, as kubectl prints them or people write them."""

from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from core.config.documents import load_documents
from core.engine.engine import WATCHED
from core.model.dialects import POD_GROUPS
from core.model.errors import InvalidInput, quoted
from core.model.objects import ApiObject, ConfigMap
from core.simulate.limit_ranges import LimitRange

Json = dict[str, Any]
T = TypeVar("T")


def resource_of(kind: type[ApiObject]) -> str:
    """As kubectl spells it, such as `daemonsets.apps`."""
    return f"{kind.PLURAL}.{kind.API_VERSION.rpartition('/')[0]}".rstrip(".")


_READ: tuple[type[ApiObject], ...] = (ConfigMap, LimitRange, *WATCHED, *POD_GROUPS)
KINDS = {resource_of(kind): kind for kind in _READ}


def kind_named(api_version: str, name: str) -> type[ApiObject] | None:
    """It guesses the plural the way that Kubernetes' clients do."""
    group, stem = api_version.rpartition("/")[0], name.lower()
    plurals = (f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")
    return next(filter(None, (KINDS.get(f"{each}.{group}".rstrip(".")) for each in plurals)), None)


def documents_in(text: str, limit: int) -> list[Json]:
    """Every scalar is a text, for `converted` to read, and nulls are left out."""
    documents = [_without_nulls(each) for each in load_documents(text, limit)]
    if not all(isinstance(each, dict) for each in documents):
        raise InvalidInput("expected Kubernetes objects, as JSON or YAML")
    return documents


def objects_in(documents: list[Json]) -> Iterator[Json]:
    """With lists unpacked. The API server names the kind on a list, and not on its items."""
    for document in documents:
        kind = document.get("kind") if isinstance(document, dict) else None
        if not isinstance(kind, str) or not isinstance(document.get("apiVersion", ""), str):
            raise InvalidInput("expected Kubernetes objects, each with an apiVersion and a kind")
        if kind.endswith("List") and isinstance(items := document.get("items", []), list):
            shared = {"kind": kind.removesuffix("List"), "apiVersion": document.get("apiVersion")}
            given = {key: value for key, value in shared.items() if value}
            yield from objects_in([given | it if isinstance(it, dict) else it for it in items])
        else:
            yield document


def title_of(item: Json) -> str:
    meta = item.get("metadata")
    return f"{item.get('kind')} {quoted(meta.get('name', '') if isinstance(meta, dict) else '')}"


def converted(value: object, kind: type[T], title: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{title}: {error}") from None


def _without_nulls(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    return [_without_nulls(each) for each in node] if isinstance(node, list) else node
