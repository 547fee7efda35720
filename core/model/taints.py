"""Taints and tolerations."""

from collections.abc import Iterable

from core.model.objects import Value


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
