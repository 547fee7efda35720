"""One gang: who is in it, and how far it has come.

    forming --every member has a node in one trial--> started --none has a node any more--> forming
       +--timeout--> loose (soft), or its pods are failed (hard)

Pods that are on their way out are no members.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from core.engine.gangs.record import Start
from core.model import keys
from core.model.applications import is_generated
from core.model.gangs import GangSpec
from core.model.placeholders import is_placeholder
from core.model.topology import FOR_A_POD_SET, PodSet, topology_in
from core.model.tracked import Party, Precedence, TrackedPod

# Dicts serve as ordered sets.
Pods = dict[TrackedPod, None]
# The namespace, and the application's id or else the UID of the pods' controller.
Key = tuple[str, str]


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
        # The controller whose gang has already had its start, so that its last pods need none.
        self.veteran = ""
        self._parties: dict[tuple[str, Precedence], Party] = {}
        self.reset()

    def reset(self) -> None:
        """Back to forming."""
        self.start: Start | None = None
        self.is_loose = False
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
    def controller(self) -> str:
        """The UID of what made the originator, if anything did."""
        owner = self.originator.pod.metadata.controller if self.originator else None
        return owner.uid if owner else ""

    @property
    def is_forming(self) -> bool:
        return self.spec is not None and self.start is None and not self.is_loose

    @property
    def has_holders(self) -> bool:
        return any(roll.holders for roll in self.rolls.values())

    @property
    def has_real_members(self) -> bool:
        return any(roll.waiting or roll.placed for roll in self.rolls.values())

    def enrol(self, pod: TrackedPod) -> None:
        """File a pod by what it is now."""
        self._sets.pop(pod, {}).pop(pod, None)
        meta = pod.pod.metadata
        group = self.groups[pod] = group_of(pod)
        roll = self.rolls[group]
        if is_placeholder(meta):
            pods = roll.placed_spares if pod.node else roll.waiting_spares
        else:
            pods = roll.placed if pod.node else roll.waiting
            if keys.TASK_GROUPS in meta.annotations:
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


def group_of(pod: TrackedPod) -> str:
    return pod.pod.metadata.annotations.get(keys.TASK_GROUP_NAME, "")


def gang_key(pod: TrackedPod) -> Key | None:
    """Unrelated Jobs share a generated id, so there each controller's pods are a gang."""
    meta = pod.pod.metadata
    annotations = meta.annotations
    if keys.TASK_GROUP_NAME not in annotations and keys.TASK_GROUPS not in annotations:
        return None
    if not pod.queue or pod.is_leaving:
        return None
    owner = meta.controller if is_generated(meta) else None
    name = owner.uid if owner and owner.kind != "Pod" else pod.application
    return meta.namespace, annotations.get(keys.GANG_OF, name)


def gang_name(pod: TrackedPod) -> str:
    owner = pod.pod.metadata.controller if is_generated(pod.pod.metadata) else None
    return owner.name if owner else pod.application
