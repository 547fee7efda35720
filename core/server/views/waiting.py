"""Who waits, and for what."""

from dataclasses import dataclass

from core.model.tracked import TrackedPod
from core.server.journal.journal import Journal
from core.server.journal.stories import Story
from core.server.views.allocations import reason_of
from core.server.web.pacing import PAUSE, Work, batches

_PODS_AT_ONCE = 500


@dataclass(slots=True)
class Waiters:
    """An application's pods that give one reason, which is empty for those not yet tried."""

    story: Story
    reason: str
    pod: TrackedPod  # The first of them to arrive.
    count: int = 0


def waiting_pods(journal: Journal) -> Work[list[Waiters]]:
    found: list[Waiters] = []
    for story in list(journal.stories.values()):
        if story.bound < len(story.pods):
            by_reason: dict[str, Waiters] = {}
            for some in batches(list(story.pods), _PODS_AT_ONCE):
                for pod in some:
                    if (pod.refusal or not pod.node) and pod in story.pods:
                        if (reason := reason_of(pod)) not in by_reason:
                            by_reason[reason] = Waiters(story, reason, pod)
                        by_reason[reason].count += 1
                yield PAUSE
            found += by_reason.values()
    return found
