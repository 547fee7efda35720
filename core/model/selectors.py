"""Label selectors and node selectors, and what they mean for one set of labels."""

import re
from collections.abc import Mapping

from core.model.objects import Value

_INTEGER = re.compile(r"[+-]?[0-9]{1,64}")


class Requirement(Value, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label's value, or `None` for a missing label, meets this requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if len(self.values) == 1:
                have, bound = _int64(value), _int64(self.values[0])
                if have is None or bound is None:
                    return False
                return have > bound if self.operator == "Gt" else have < bound
        return False


class LabelSelector(Value, frozen=True):
    """An empty selector matches everything. Where one may be absent, `None` matches nothing."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return equalities(self.match_labels) + self.match_expressions


class NodeSelectorTerm(Value, frozen=True):
    """All of its requirements must hold. An empty term matches no node."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Value, frozen=True):
    """Any of its terms may hold."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


def equalities(labels: Mapping[str, str]) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def matches(requirements: tuple[Requirement, ...], labels: Mapping[str, str]) -> bool:
    for each in requirements:  # noqa: SIM110 (a generator takes three times as long)
        if not each.accepts(labels.get(each.key)):
            return False
    return True


def _int64(text: str | None) -> int | None:
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return number if -(2**63) <= (number := int(text)) < 2**63 else None
