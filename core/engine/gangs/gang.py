"""One gang: who is in it, and how far it has come.

    forming --every member has a node in one trial--> started --none has a node any more--> forming
       +--timeout--> loose (soft), or its pods are failed (hard)

Pods that are on their way out are no members.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from core.engine.gangs.record import Start
from core.model import keys
from core.model.applications import is_generated
from core.model.dialects import Reference, reference_in
from core.model.gangs import GangSpec
from core.model.placeholders import is_placeholder
from core.model.topology import FOR_A_POD_SET, PodSet, topology_in
from core.model.tracked import Party, Precedence, TrackedPod

# Dicts serve as ordered sets.
Pods = dict[TrackedPod, None]
# The namespace, and the application's id, the UID of the pods' controller or a group's name.
Key = tuple[str, str]
# The task group of a declared gang's pods, unless their task has a minimum of its own.
MEMBERS = "members"


@dataclass(slots=True)
class Roll:
    """The members of one task group. A spare is a placeholder that is not being swapped."""

    waiting: Pods = field(default_factory=dict)
    placed: Pods = field(default_factory=dict)
    waiting_spares: Pods = field(default_factory=dict)
    placed_spares: Pods = field(default_factory=dict)

    @property
    def holders(self) -> int:
        return len(self.placed) + len(self.placed_spares)


class Gang:
    def __init__(self, key: Key, name: str) -> None:
        self.key = key
        self.name = name
        self.rolls: defaultdict[str, Roll] = defaultdict(Roll)
        self.groups: dict[TrackedPod, str] = {}
        self._sets: dict[TrackedPod, Pods] = {}
        # The real members that carry the definition. The first speaks for the gang.
        self.declarers: Pods = {}
        self.spec: GangSpec | None = None
        self.flaw = ""
        # The object that declares it, if its pods do not, and the tasks that this names.
        self.reference: Reference | None = None
        self.tasks: Collection[str] = ()
        self._parties: dict[tuple[str, Precedence], Party] = {}
        self.reset()

    def reset(self) -> None:
        """Back to forming."""
        self.start: Start | None = None
        # After a timeout: its pods are placed singly, or it goes without placeholders.
        self.is_loose = self.is_bare = False
        # While it forms: the pods that would start, and how long it has waited for what.
        self.starters: Party | None = None
        self.is_quiet = self.is_overdue = self.is_last_wave = False
        self.deadline: float | None = None
        self.timekeeper: TrackedPod | None = None
        # Once started: the pods that the start was made of, and the others that go first.
        self.owed: Pods = {}
        self.hurried: Pods = {}
        self.expires_at = 0.0
        self.is_expired = False
        self.mismatched: set[str] = set()

    @property
    def originator(self) -> TrackedPod | None:
        return next(iter(self.declarers), None)

    @property
    def is_forming(self) -> bool:
        return self.spec is not None and self.start is None and not self.is_loose

    @property
    def has_holders(self) -> bool:
        return any(roll.holders for roll in self.rolls.values())

    @property
    def has_real_members(self) -> bool:
        return any(roll.waiting or roll.placed for roll in self.rolls.values())

    def group_of(self, pod: TrackedPod) -> str:
        annotations = pod.pod.metadata.annotations
        if self.reference is None:
            return annotations.get(keys.TASK_GROUP_NAME, "")
        task = annotations.get(keys.VOLCANO_TASK, MEMBERS)
        return task if task in self.tasks else MEMBERS

    def enrol(self, pod: TrackedPod) -> None:
        """File a pod by what it is now."""
        self._sets.pop(pod, {}).pop(pod, None)
        meta = pod.pod.metadata
        group = self.groups[pod] = self.group_of(pod)
        roll = self.rolls[group]
        if is_placeholder(meta):
            pods = roll.placed_spares if pod.node else roll.waiting_spares
        else:
            pods = roll.placed if pod.node else roll.waiting
            if self.reference or keys.TASK_GROUPS in meta.annotations:
                self.declarers[pod] = None
            else:
                self.declarers.pop(pod, None)
        pods[pod] = None
        self._sets[pod] = pods

    def strike(self, pod: TrackedPod) -> None:
        del self._sets.pop(pod)[pod], self.groups[pod]
        for pods in (self.declarers, self.owed, self.hurried):
            pods.pop(pod, None)
        if pod is self.timekeeper:
            self.timekeeper = None

    def party(self, group: str, precedence: Precedence = Precedence.ORDINARY) -> Party:
        """For members that are placed singly, or that wait for the start."""
        key = (group, precedence)
        return self._parties.get(key) or self._parties.setdefault(key, Party(self.name, precedence))

    def pod_set(self, pod: TrackedPod) -> PodSet | None:
        if self.spec is None:
            return None
        if self.spec.topology:
            return PodSet(self.key, "", self.spec.topology)
        annotations = pod.pod.metadata.annotations
        if (topology := topology_in(annotations, FOR_A_POD_SET)) is None:
            return None
        names = (keys.KUEUE_POD_SET_GROUP, keys.VOLCANO_TASK)
        name = next(filter(None, map(annotations.get, names)), self.groups[pod])
        return PodSet(self.key, name, topology)

    def minimum(self, group: str) -> int:
        return self.spec.minimum(group) if self.spec and not self.is_loose else 0

    def needed(self, pod: TrackedPod) -> int:
        """Unless its group has more holders than this, the gang cannot spare that pod."""
        group = self.groups[pod]
        if not (self.spec and self.spec.is_declared and group in self.spec.groups):
            return self.minimum(group)
        # A declared gang's placeholders may stand for something beyond its members.
        spares = self.rolls[group].placed_spares
        return (
            self.minimum(group) - self.spec.groups[group].extra + len(spares) * (pod not in spares)
        )

    def missing(self) -> Counter[str]:
        """The members of each group for which there is neither a pod nor a placeholder."""
        missing: Counter[str] = Counter()
        for group in self.spec.groups if self.spec and not self.is_last_wave else ():
            roll = self.rolls[group]
            present = roll.holders + len(roll.waiting) + len(roll.waiting_spares)
            missing[group] = self.minimum(group) - present
        return +missing

    def waiting(self) -> list[TrackedPod]:
        return [pod for pod in self.groups if not pod.node]

    def holders(self) -> list[TrackedPod]:
        return [pod for pod in self.groups if pod.node]

    def spares(self) -> Iterator[TrackedPod]:
        for roll in self.rolls.values():
            yield from (*roll.waiting_spares, *roll.placed_spares)


def declared_key(reference: Reference) -> Key:
    """No application has such an id, short of an annotation that spells it out."""
    namespace = reference.key.partition("/")[0]
    return namespace, f"{reference.kind.TITLE} {reference.uid or reference.name}"


def gang_key(pod: TrackedPod) -> Key | None:
    """Unrelated Jobs share a generated id, so there each controller's pods are a gang."""
    meta = pod.pod.metadata
    annotations = meta.annotations
    if keys.TASK_GROUP_NAME not in annotations and keys.TASK_GROUPS not in annotations:
        reference = reference_in(meta)
        return declared_key(reference) if reference and pod.queue and not pod.is_leaving else None
    if not pod.queue or pod.is_leaving:
        return None
    owner = meta.controller if is_generated(meta) else None
    name = owner.uid if owner and owner.kind != "Pod" else pod.application
    return meta.namespace, annotations.get(keys.GANG_OF, name)


def gang_name(pod: TrackedPod) -> str:
    owner = pod.pod.metadata.controller if is_generated(pod.pod.metadata) else None
    return owner.name if owner else pod.application
