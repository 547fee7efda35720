"""Members that have succeeded, and so will not be there for their gang's next start."""

from collections import Counter

from core.engine.gangs.declared import find
from core.engine.gangs.gang import Gang
from core.model import keys, volcano
from core.model.dialects import Reference, job_reference, volcano_group_of
from core.model.jobs import Job
from core.model.objects import ApiObject
from core.placement.cluster import Cluster, Index


class Successes(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # For each Volcano PodGroup, its stored pods that have succeeded, by task.
        self.by_group: dict[Reference, Counter[str]] = {}
        # The groups whose counts have changed. Whoever acts on that empties it.
        self.changed_groups: dict[Reference, None] = {}

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        for pod, sign in ((old, -1), (new, +1)):
            if not isinstance(pod, volcano.SucceededPod) or pod.metadata.deletion_timestamp:
                continue
            if group := volcano_group_of(pod.metadata):
                tasks = self.by_group.setdefault(group, Counter())
                tasks[pod.metadata.annotations.get(keys.VOLCANO_TASK, "")] += sign
                if not tasks.total():
                    del self.by_group[group]
                self.changed_groups[group] = None


def is_last_wave(cluster: Cluster, gang: Gang) -> bool:
    """Whether successes make up for all the members that a forming gang lacks."""
    assert gang.originator
    waiting = Counter({name: len(roll.waiting) for name, roll in gang.rolls.items()})
    if gang.reference and (succeeded := cluster.index(Successes).by_group.get(gang.reference)):
        group = find(cluster, gang.reference)
        assert group
        declared, present = group.declaration(), waiting + succeeded
        return present.total() >= declared.minimum and present >= Counter(declared.tasks)
    reference = job_reference(gang.originator.pod.metadata)
    job = find(cluster, reference) if reference else None
    return isinstance(job, Job) and job.succeeded > 0 and job.wave <= waiting.total()
