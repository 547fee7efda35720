"""JSON Patch operations that touch one field each and leave its neighbours alone.

A patch that does not apply fails the request, and `add` needs the parent to exist. An empty map or
list may be absent from the object, so it is written whole.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from jsonpatch import JsonPatch
from jsonpointer import escape

from webhook.review import Operation, Patch


def _checked(op: str, path: str) -> Operation:
    operation = {"op": op, "path": path}
    JsonPatch([operation])
    return operation


# Checking is an eighth of a review's cost, and every pod gets the same few additions.
_checked_once = lru_cache(maxsize=1024)(_checked)


def add(path: str, value: object) -> Operation:
    """Sets a field, whether or not it is there."""
    return _checked_once("add", path) | {"value": value}


def remove(path: str) -> Operation:
    return _checked("remove", path)


def set_entries(path: str, present: Mapping[str, str], wanted: Mapping[str, str]) -> Patch:
    if wanted and not present:
        return [add(path, wanted)]
    return [
        add(f"{path}/{escape(key)}", value)
        for key, value in wanted.items()
        if present.get(key) != value
    ]


def remove_entries(path: str, names: Iterable[str]) -> Patch:
    return [remove(f"{path}/{escape(name)}") for name in names]


def append_items(path: str, present: Sequence[object], new: Sequence[object]) -> Patch:
    if new and not present:
        return [add(path, new)]
    return [add(f"{path}/-", item) for item in new]
