"""How a pod names the object that declares its gang."""

from collections.abc import Mapping
from typing import NamedTuple

from core.model import coscheduling, keys, volcano
from core.model.annotations import word_in
from core.model.errors import InvalidInput, quoted
from core.model.groups import Group, PodGroup
from core.model.jobs import Job, job_of
from core.model.objects import Meta
from core.model.topology import FOR_THE_GANG

POD_GROUPS: tuple[type[PodGroup], ...] = (volcano.PodGroup, coscheduling.PodGroup)


class Reference(NamedTuple):
    kind: type[Group]
    # As in `Meta.key`.
    key: str
    # Empty where any object of that name will do.
    uid: str = ""

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


def reference_in(pod: Meta) -> Reference | None:
    """Task groups come first, since they say most."""
    annotations = pod.annotations
    if keys.TASK_GROUP_NAME in annotations or keys.TASK_GROUPS in annotations:
        return None
    if keys.VOLCANO_GROUP in annotations and (name := word_in(annotations, keys.VOLCANO_GROUP)):
        return Reference(volcano.PodGroup, f"{pod.namespace}/{name}")
    if name := pod.labels.get(keys.COSCHEDULING_GROUP, ""):
        return Reference(coscheduling.PodGroup, f"{pod.namespace}/{name}")
    if keys.GANG in annotations and word_in(annotations, keys.GANG).lower() == "true":
        return job_reference(pod)
    return None


def volcano_group_of(pod: Meta) -> Reference | None:
    group = reference_in(pod)
    return group if group and group.kind is volcano.PodGroup else None


def job_reference(pod: Meta) -> Reference | None:
    job = job_of(pod)
    return Reference(Job, f"{pod.namespace}/{job.name}", job.uid) if job else None


def is_gang_job(annotations: Mapping[str, str]) -> bool:
    word = word_in(annotations, keys.GANG).lower()
    if word not in ("", "true", "false"):
        raise InvalidInput(f"{keys.GANG}: {quoted(word)} is neither true nor false")
    return word == "true"


def handed_down(job: Meta, template: Meta) -> dict[str, str]:
    """What a Job says about its gang and its template does not. Its pods may be seen first."""
    names = (keys.GANG, keys.DISRUPTION, *FOR_THE_GANG)
    lacking = (name for name in names if name not in template.annotations)
    return {name: job.annotations[name] for name in lacking if name in job.annotations}
