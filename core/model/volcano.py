"""Volcano's PodGroup."""

from core.model import groups, keys
from core.model.objects import ApiObject, Meta, Value


class Spec(Value, frozen=True):
    min_member: int = 0
    min_task_member: dict[str, int] | None = None
    min_resources: groups.Quantities | None = None
    queue: str = ""


class SucceededPod(ApiObject, frozen=True):
    """Volcano counts these towards a group's minimum, and scheduler-plugins does not."""

    PLURAL = "pods"
    FIELD_SELECTOR = "status.phase=Succeeded"


class PodGroup(groups.PodGroup, frozen=True):
    API_VERSION = "scheduling.volcano.sh/v1beta1"
    TITLE = "Volcano PodGroup"
    ADMITTED = "Inqueue"
    STATUS_SUBRESOURCE = ""

    spec: Spec = Spec()

    @property
    def queue(self) -> str:
        return _named(self.spec.queue)

    def declaration(self) -> groups.Declaration:
        spec = self.spec
        tasks = {name: n for name, n in (spec.min_task_member or {}).items() if n > 0}
        # As in Volcano, the tasks' minimums count only if the group's covers them.
        tasks = tasks if sum(tasks.values()) <= spec.min_member else {}
        return groups.declared(spec.min_member, spec.min_resources, tasks)


def queue_on(pod: Meta) -> str:
    return _named(
        pod.labels.get(keys.VOLCANO_QUEUE)
        or pod.annotations.get(keys.VOLCANO_QUEUE)
        or pod.annotations.get(keys.VOLCANO_SCHEDULING_QUEUE, "")
    )


def _named(queue: str) -> str:
    """Volcano fills in `default` where nobody named a queue, which must not outrank any rule."""
    return "" if queue == "default" else queue
