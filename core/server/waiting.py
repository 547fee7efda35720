"""Who waits, and for what."""

from dataclasses import dataclass

from core.engine.view import View
from core.model.applications import application_of
from core.model.pods import Pod
from core.model.shapes import Shapes
from core.model.tracked import TrackedPod
from core.model.users import user_of
from core.server.allocations import reason_of
from core.server.journal.journal import Journal
from core.server.journal.stories import Story
from core.server.pacing import PAUSE, Work, batches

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


def waiting_elsewhere(view: View, pods: list[Pod]) -> Work[list[Waiters]]:
    """The same for the pods that a standby keeps from its engine."""
    found: dict[tuple[str, str, str], Waiters] = {}
    settings, shapes = view.keeper.settings, Shapes()
    for pod in pods:
        if pod.spec.scheduler_name in settings.scheduler_names and pod.is_ready_to_place:
            meta, shape = pod.metadata, shapes.of(pod)
            name = application_of(meta, unique=settings.unique_application_ids)
            tracked = TrackedPod(pod, shape, shape.request, application=name)
            if (key := (meta.namespace, name, reason_of(tracked))) not in found:
                application = view.ledger.applications.get(key[:2])
                story = Story(meta.namespace, name, user_of(meta), meta.created, application)
                found[key] = Waiters(story, key[2], tracked)
            found[key].count += 1
        yield PAUSE
    return list(found.values())
