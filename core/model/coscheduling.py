"""The PodGroup of scheduler-plugins."""

from core.model import groups
from core.model.objects import Value


class Spec(Value, frozen=True):
    min_member: int = 0
    min_resources: groups.Quantities | None = None
    schedule_timeout_seconds: int | None = None


class PodGroup(groups.PodGroup, frozen=True):
    API_VERSION = "scheduling.x-k8s.io/v1alpha1"
    TITLE = "scheduler-plugins PodGroup"
    ADMITTED = "Pending"
    STATUS_SUBRESOURCE = "status"

    spec: Spec = Spec()

    def declaration(self) -> groups.Declaration:
        spec = self.spec
        seconds = spec.schedule_timeout_seconds or 0
        return groups.declared(spec.min_member, spec.min_resources, {}, seconds)
