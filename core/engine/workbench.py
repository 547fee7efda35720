"""What the parts of the engine share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from core.config.settings import Settings
from core.engine.books import Books
from core.engine.timers import Timers
from core.engine.waiting import WaitingRoom
from core.model.actions import Action
from core.model.tracked import Awaited, TrackedPod


@dataclass(slots=True)
class Workbench:
    books: Books
    waiting: WaitingRoom
    timers: Timers
    actions: list[Action]
    # Puts a waiting pod in the line where it now belongs, awake, and holds the room it awaits.
    requeue: Callable[[TrackedPod], None]
    settings: Settings = field(default_factory=Settings)

    def reserve(self, pod: TrackedPod, awaited: Awaited | None) -> None:
        """Hold room for a waiting pod, or stop. Any earlier hold and nomination ends."""
        pod.awaits = awaited
        if pod.nominee:
            # It is told afresh, since the stored nomination is cleared along with a condition.
            pod.nominee, pod.refusal = "", None
        self.requeue(pod)
