"""YAML as dicts, lists and texts. A scalar keeps its spelling, and only a null becomes `None`.

The values are put together from libyaml's events. Its composer would recurse without a bound on
deep input, and it calls back into Python three times for each node.
"""

from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, MappingStartEvent, ScalarEvent

from core.config import values
from core.model.errors import InvalidInput, quoted

# With every alias written out.
MAX_CHARACTERS = 2 * 2**20
MAX_NESTING = 80

Node = str | list["Node"] | dict[str, "Node"] | None

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_FLAGS = {"yes": "true", "y": "true", "on": "true", "no": "false", "n": "false", "off": "false"}
_MERGE = "<<"


def too_large(limit: int) -> str:
    return f"larger than the limit of {limit >> 20} MiB"


TOO_LARGE = too_large(MAX_CHARACTERS)


def load_documents(text: str, limit: int = MAX_CHARACTERS) -> list[Node]:
    """Those that are not empty. An alias shares its anchor's value, so change none of them."""
    if len(text) > limit:
        raise InvalidInput(f"the text is {too_large(limit)}")
    try:
        return _Loader(text, limit).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # Quoting the line shows up a tab or a no-break space, which libyaml does not name.
        written = "".join(text.splitlines()[line - 1 : line])
        where = f" in {quoted(written)}" if written else ""
        raise InvalidInput(f"line {line}: not valid YAML: {error.problem}{where}") from None
    except (yaml.reader.ReaderError, UnicodeError) as error:
        raise InvalidInput(f"not valid YAML: {str(error).splitlines()[0]}") from None


def as_text(node: Node) -> str:
    if isinstance(node, list | dict):
        raise InvalidInput(f"expected a single value, not {_described(node)}")
    return node or ""


def as_texts(node: Node) -> list[str]:
    return [as_text(item).strip() for item in as_list(node)]


def as_flag(node: Node) -> bool:
    text = as_text(node).strip()
    return values.boolean(_FLAGS.get(text.lower(), text))


def as_list(node: Node) -> list[Node]:
    if isinstance(node, str | dict):
        raise InvalidInput(f"expected a list, not {_described(node)}")
    return node or []


def as_map(node: Node) -> dict[str, Node]:
    if isinstance(node, str | list):
        raise InvalidInput(f"expected keys and values, not {_described(node)}")
    return node or {}


def _described(node: Node) -> str:
    if isinstance(node, str):
        return quoted(node)
    return "a list" if isinstance(node, list) else "keys and values"


class _Loader:
    def __init__(self, text: str, limit: int) -> None:
        self._limit = limit
        self._next: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self._expanded = len(text)
        # Each with the characters that it stands for.
        self._anchors: dict[str, tuple[Node, int]] = {}

    def documents(self) -> list[Node]:
        documents: list[Node] = []
        while (event := self._next()) is not None:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 1)) is not None:
                documents.append(node)
        return documents

    def _node(self, event: Any, depth: int) -> Node:
        kind, before, last = type(event), self._expanded, event
        node: Node
        if kind is ScalarEvent:
            node = None if event.value in _NULLS and event.implicit[0] else event.value
        elif kind is AliasEvent:
            return self._alias(event)
        elif depth > MAX_NESTING:
            raise _error(event, f"nested deeper than the limit of {MAX_NESTING} levels")
        elif kind is MappingStartEvent:
            node, last = self._mapping(depth + 1)
        else:
            node = []
            while type(last := self._next()) is not yaml.SequenceEndEvent:
                node.append(self._node(last, depth + 1))
        if event.anchor:
            written = last.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = node, written + self._expanded - before
        return node

    def _alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            raise _error(event, f"no anchor {quoted(event.anchor)} ends before this alias")
        node, characters = self._anchors[event.anchor]
        self._expanded += characters
        if self._expanded > self._limit:
            cause = f"with its aliases written out, the text is {too_large(self._limit)}"
            raise _error(event, cause)
        return node

    def _mapping(self, depth: int) -> tuple[dict[str, Node], Any]:
        mapping: dict[str, Node] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            is_simple = type(event) is ScalarEvent and not event.anchor
            key = event.value if is_simple else self._node(event, depth)
            if not isinstance(key, str):
                raise _error(event, "a key must be a single value")
            if key in mapping:
                raise _error(event, f"duplicate key {quoted(key)}")
            mapping[key] = value = self._node(self._next(), depth)
            if key == _MERGE and not all(isinstance(each, dict) for each in _listed(value)):
                raise _error(event, f"{_MERGE} takes keys and values, or a list of those")
        if _MERGE in mapping:
            for merged in _listed(mapping.pop(_MERGE)):
                for key, value in as_map(merged).items():
                    mapping.setdefault(key, value)
        return mapping, event


def _listed(node: Node) -> list[Node]:
    return node if isinstance(node, list) else [node]


def _error(event: Any, message: str) -> InvalidInput:
    return InvalidInput(f"line {event.start_mark.line + 1}: {message}")
