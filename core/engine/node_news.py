"""What people should hear when a node changes."""

from collections.abc import Iterator

from core.model.actions import Action, Log, Notify
from core.model.nodes import Health, Node, health_of, room_of


def node_news(old: Node | None, new: Node) -> Iterator[Action]:
    if old is None or old.status != new.status:
        for flaw in room_of(new)[1]:
            yield Log(f"Node {new.metadata.name} is counted without {flaw}", warning=True)
    if old is None or old.spec == new.spec:
        return
    (before, _), (health, taints) = health_of(old), health_of(new)
    if health is not before:
        because = f" because of {', '.join(map(str, taints))}" if taints else ""
        note = f"Node {new.metadata.name} went from {before} to {health}{because}"
        warning = health is not Health.HEALTHY
        yield Notify(new, "NodeHealthChanged", "ReportHealth", note, warning)
