"""Whoever keeps a history of what the engine does. Nothing that it learns flows back."""

from enum import IntEnum, auto

from core.model.nodes import Node
from core.model.tracked import TrackedPod
from core.queues.applications import Application
from core.queues.tree import QueueTree


class Lap(IntEnum):
    """What has just ended within one call of `decide`."""

    PAUSE = auto()  # The time since the last call.
    TURN = auto()  # Finding whose turn it is.
    TRY = auto()  # Looking for a node.
    PREEMPTION = auto()
    CYCLE = auto()  # The call itself.


class Witness:
    """This one remembers nothing. None is ever told of a trial."""

    def pod_changed(self, pod: TrackedPod, application: Application | None) -> None:
        """It may have joined or left an application, been rejected or been bound. Or nothing."""

    def pod_gone(self, pod: TrackedPod) -> None:
        pass

    def pod_evicted(self, pod: TrackedPod) -> None:
        pass

    def placeholder_replaced(self, placeholder: TrackedPod) -> None:
        pass

    def gang_timed_out(self, pods: list[TrackedPod], *, is_hard: bool) -> None:
        pass

    def application_finished(self, application: Application) -> None:
        pass

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        pass

    def queues_configured(self, tree: QueueTree) -> None:
        pass

    def lap(self, ended: Lap) -> None:
        pass
