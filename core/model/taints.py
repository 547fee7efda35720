"""Taints and tolerations."""

import re
from collections.abc import Iterable

from core.model.objects import Value
from core.model.selectors import Requirement

# Stricter than a node selector's: no plus sign, and no leading zero.
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


class Taint(Value, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return (
            f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"
        )


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            bound = Requirement(self.key, self.operator, (self.value,))
            return bool(_INTEGER.fullmatch(taint.value)) and bound.accepts(taint.value)
        return self.operator == "Exists" or (
            self.operator in ("", "Equal") and self.value == taint.value
        )


CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


def repelling(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> list[Taint]:
    """The taints that keep a pod with these tolerations from being placed."""
    return [
        taint
        for taint in taints
        if taint.effect in ("NoSchedule", "NoExecute") and not tolerated(taint, tolerations)
    ]
