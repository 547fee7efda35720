"""What reading a file turns up, each thing with the place where it stands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from core.config.documents import Node, as_list, as_map, as_texts
from core.model.errors import InvalidInput, quoted

MAX_FINDINGS_OF_A_KIND = 1000
_SUMMARISED = 5

T = TypeVar("T")


class Kind(StrEnum):
    ERROR = "error"
    WARNING = "warning"  # Probably not what its author meant.
    DIFFERS = "differs"  # From what it means to YuniKorn.
    NO_EFFECT = "no effect"


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.kind is Kind.ERROR]


def summary(findings: list[Finding]) -> str:
    """One line of bounded length."""
    more = len(findings) - _SUMMARISED
    return "; ".join(map(str, findings[:_SUMMARISED])) + (f"; and {more} more" if more > 0 else "")


class Place:
    """Somewhere in a file. All the places in one file add to the same findings."""

    __slots__ = ("_found", "name")

    def __init__(self, name: str = "", found: dict[Kind, list[Finding]] | None = None) -> None:
        self.name = name
        self._found = found or {kind: [] for kind in Kind}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for kind in Kind for finding in self._found[kind])

    def at(self, field: str) -> "Place":
        return Place(f"{self.name}: {field}" if self.name else field, self._found)

    def report(self, kind: Kind, message: str) -> None:
        if len(found := self._found[kind]) < MAX_FINDINGS_OF_A_KIND:
            found.append(Finding(kind, self.name, message))

    def error(self, message: str) -> None:
        self.report(Kind.ERROR, message)

    def read(self, node: Node, parse: Callable[[Node], T], otherwise: T) -> T:
        """A bad value is reported and gives `otherwise`, so that the rest is still checked."""
        try:
            return parse(node)
        except InvalidInput as error:
            self.error(str(error))
            return otherwise

    def map(self, node: Node) -> dict[str, Node]:
        return self.read(node, as_map, None) or {}


class Fields:
    """A mapping whose keys are known in advance."""

    __slots__ = ("_nodes", "place")

    def __init__(self, node: Node, known: tuple[str, ...], place: Place) -> None:
        self.place = place
        self._nodes: dict[str, Node] = {}
        for written, value in place.map(node).items():
            key = written.lower()
            if key not in known:
                place.error(f"unknown key {quoted(written)}; the keys are {', '.join(known)}")
            elif key in self._nodes:
                place.error(f"duplicate key {quoted(written)}")
            else:
                self._nodes[key] = value
                if key != written:
                    place.report(Kind.DIFFERS, f"{written} is read as {key}; YuniKorn refuses it")

    def node(self, key: str) -> Node:
        return self._nodes.get(key)

    def get(self, key: str, parse: Callable[[Node], T], default: T) -> T:
        node = self._nodes.get(key)
        return default if node is None else self.place.at(key).read(node, parse, default)

    def items(self, key: str) -> list[Node]:
        return self.get(key, as_list, None) or []

    def texts(self, key: str) -> list[str]:
        return self.get(key, as_texts, None) or []

    def map(self, key: str) -> dict[str, Node]:
        return self.get(key, as_map, None) or {}

    def within(self, key: str, known: tuple[str, ...]) -> "Fields":
        return Fields(self._nodes.get(key), known, self.place.at(key))
