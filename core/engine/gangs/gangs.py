"""Every gang: following its members, and moving it on when they change.

A change only marks a gang. It is reviewed once a slice, so a burst of members costs one review.
"""

from collections.abc import Collection
from functools import partial
from weakref import WeakValueDictionary

from core.config.settings import Settings
from core.engine.gangs.declared import absence, declared_spec, find
from core.engine.gangs.forming import Forming
from core.engine.gangs.gang import Gang, Key, declared_key, gang_key, gang_name
from core.engine.gangs.orders import Orders
from core.engine.gangs.packing import over_quota
from core.engine.gangs.phases import Phases
from core.engine.gangs.record import recorded_deadline
from core.engine.gangs.running import Running
from core.engine.gangs.successes import Successes
from core.engine.gangs.swaps import Swaps
from core.engine.membership import COMPLETING_SECONDS
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.dialects import Reference, job_reference, reference_in
from core.model.errors import InvalidInput
from core.model.gangs import GangSpec, gang_spec
from core.model.groups import Group
from core.model.jobs import Job
from core.model.placeholders import is_placeholder
from core.model.reasons import Reason, Refusal
from core.model.topology import PodSet
from core.model.tracked import TrackedPod
from core.placement.pod_sets import PodSets


class Gangs:
    def __init__(self, bench: Workbench, removals: Removals) -> None:
        self.of: dict[TrackedPod, Gang] = {}
        self._bench = bench
        self._removals = removals
        self._by_key: dict[Key, Gang] = {}
        self._stale: dict[Gang, None] = {}
        # The forming gang, if any, whose originator each Job made.
        self._by_job: WeakValueDictionary[Reference, Gang] = WeakValueDictionary()
        self._is_dormant = False
        self._succeeded = bench.books.cluster.index(Successes).changed_groups
        self.orders = Orders(bench, removals, self.touch)
        self.swaps = Swaps(bench, removals, self.update)
        self.phases = Phases(bench, lambda reference: self._by_key.get(declared_key(reference)))
        self._forming = Forming(bench, removals, self.orders, self.touch)
        self._running = Running(bench, removals, self.touch)

    @property
    def is_stale(self) -> bool:
        return bool(self._stale or self._succeeded) or self.phases.is_stale

    def settings_changed(self, before: Settings) -> None:
        if before.gangs_disabled != self._bench.settings.gangs_disabled:
            self._touch_all()
        self.phases.touch_all()

    def set_dormant(self, *, dormant: bool) -> None:
        """Dormant gangs are followed and not reviewed, so they wake as after a restart."""
        self._is_dormant = self.phases.is_dormant = dormant
        # The quiet outlasts a last try, so a gang that has timed out gets no new placeholders.
        for gang in self._by_key.values():
            self._forming.wait_for_more(gang)
        self._touch_all()
        self.phases.touch_all()

    def group_changed(self, group: Group) -> None:
        """A PodGroup or a Job came, changed or went."""
        meta = group.metadata
        reference = Reference(type(group), meta.key, meta.uid if isinstance(group, Job) else "")
        self.phases.touch(reference)
        if gang := self._by_key.get(declared_key(reference)):
            self.touch(gang)
        if (gang := self._by_job.get(reference)) and gang.is_forming:
            self.touch(gang)

    def touch(self, gang: Gang) -> None:
        if not self._is_dormant:
            self._stale[gang] = None
        elif not gang.groups and self._by_key.get(gang.key) is gang:
            del self._by_key[gang.key]

    def update(self, pod: TrackedPod) -> None:
        """Call it when a pod has changed, or has got or lost its node, before it is queued."""
        key = None if pod in self.swaps else gang_key(pod)
        gang = self.of.get(pod)
        if gang and (gang.key != key or gang.groups[pod] != gang.group_of(pod)):
            self._strike(pod, gang)
            gang = None
        if key is None:
            return
        if gang is None:
            gang = self.of[pod] = self._gang_for(key, pod)
            pod.party = gang.party(gang.group_of(pod))
            if is_placeholder(pod.pod.metadata):
                self.orders.arrived(gang, pod)
            elif not pod.node:
                self._forming.wait_for_more(gang)
                self._running.joined(gang, pod)
        if not (pod.node or gang.start or gang.deadline) and recorded_deadline(pod):
            gang.timekeeper = pod
        gang.enrol(pod)
        self._assign(pod, gang.pod_set(pod))
        self.touch(gang)

    def forget(self, pod: TrackedPod, node: str) -> None:
        """`node` is where it was charged."""
        self.swaps.gone(pod, node)
        if gang := self.of.get(pod):
            self._strike(pod, gang)
            if is_placeholder(pod.pod.metadata):
                # One that a kubelet has failed drops out of the watch, but is still stored.
                self._removals.order_deletion(pod)

    def review(self) -> None:
        while self._succeeded:
            gang = self._by_key.get(declared_key(self._succeeded.popitem()[0]))
            if gang and gang.is_forming:
                self.touch(gang)
        while self._stale:
            gang = next(iter(self._stale))
            del self._stale[gang]
            self._review(gang)
        self.phases.review()

    def intervene(self, pod: TrackedPod) -> bool:
        """Take a member's turn if it is not simply to be placed. Says whether it did."""
        gang = self.of[pod]
        if gang in self._stale and (gang.is_forming or (gang.start and not gang.has_holders)):
            # It has lost a member within this slice, so this line may be the wrong one.
            self.review()
            return True
        if gang.flaw:
            self._bench.waiting.refuse(pod, self.objection(pod))
            return True
        if gang.is_forming:
            return self._forming.take_turn(gang, pod)
        return self.swaps.take_turn(gang, pod)

    def foresee(self, pod: TrackedPod) -> str | Refusal | None:
        """What `intervene` would lead to, unless the pod is simply to be placed."""
        gang = self.of[pod]
        if gang.flaw or (gang.is_forming and pod.party is not gang.starters):
            return self.objection(pod)
        if gang.is_forming and gang.starters:
            if not gang.missing():
                return None
            return over_quota(self._bench.books, gang.starters) or self.objection(pod)
        if is_placeholder(pod.pod.metadata) or pod.awaits:
            return None
        spares = [pod.replaces] if pod.replaces else self.swaps.spares_for(gang, pod)
        return spares[0].node if spares else None

    def objection(self, pod: TrackedPod) -> Refusal:
        """Why a member that is not among its gang's starters waits."""
        gang = self.of[pod]
        if gang.flaw:
            return Refusal(Reason.WAITING_FOR_GANG, gang.flaw)
        return self._forming.objection(gang)

    def refused(self, pod: TrackedPod, refusal: Refusal) -> None:
        self._forming.refused(self.of[pod], refusal)

    def started(self, pod: TrackedPod) -> None:
        """The starters of this pod's gang have just been charged."""
        gang = self.of[pod]
        self._forming.stop(gang)
        self._running.begin(gang)

    def evicted(self, gang: Gang) -> None:
        """It went whole, so none of its waiting pods may run before the next start."""
        self._review(gang)

    def record(self, pod: TrackedPod) -> dict[str, str]:
        """The annotations for a member's Binding."""
        gang = self.of.get(pod)
        return gang.start.annotations() if gang and gang.start else {}

    def owes(self, pod: TrackedPod) -> bool:
        """Whether its gang's start stays partial for as long as this pod has no node."""
        return pod in self.of and pod in self.of[pod].owed

    def _touch_all(self) -> None:
        for gang in list(self._by_key.values()):
            self.touch(gang)

    def _gang_for(self, key: Key, pod: TrackedPod) -> Gang:
        if key not in self._by_key:
            self._by_key[key] = Gang(key, gang_name(pod))
        self._bench.timers.cancel(gang := self._by_key[key])
        # After a restart, a placeholder may be seen before any pod that names the group.
        if not gang.reference and (reference := reference_in(pod.pod.metadata)):
            gang.reference, gang.name = reference, reference.name
        return gang

    def _strike(self, pod: TrackedPod, gang: Gang) -> None:
        del self.of[pod]
        gang.strike(pod)
        pod.party = None
        # A placeholder marks its domain until its heir is there.
        if pod not in self.swaps:
            self._assign(pod, None)
        if not pod.is_leaving:
            # Something that deletes placeholders at once must not be raced.
            self._forming.wait_for_more(gang)
        self.touch(gang)

    def _assign(self, pod: TrackedPod, pod_set: PodSet | None) -> bool:
        """Says whether that is a change."""
        if is_new := pod.pod_set != pod_set:
            self._bench.books.cluster.index(PodSets).assign(pod, pod_set)
        return is_new

    def _review(self, gang: Gang) -> None:
        was_forming, flaw = gang.is_forming, gang.flaw
        self._read_definition(gang)
        if gang.is_forming:
            was_forming = True
            self._running.adopt(gang)
        if (was_forming, flaw) != (gang.is_forming, gang.flaw):
            self._forming.stop(gang)
        if gang.start:
            self._running.review(gang)
            if not gang.start:
                self._read_definition(gang)
        if gang.reference:
            self.phases.touch(gang.reference)
        if not gang.has_real_members:
            self._end(gang)
        elif gang.is_forming:
            if gang.originator and (job := job_reference(gang.originator.pod.metadata)):
                self._by_job[job] = gang
            self._forming.review(gang)
        elif not gang.start:
            for spare in list(gang.spares()):
                self._removals.delete(spare)

    def _read_definition(self, gang: Gang) -> None:
        before, gang.flaw = gang.spec, ""
        if self._bench.settings.gangs_disabled:
            gang.spec = None
        elif originator := gang.originator:
            try:
                gang.spec = self._spec_of(gang, originator)
            except InvalidInput as error:
                # Work that already runs, perhaps from before Corral, is not held up.
                if not originator.node:
                    gang.spec, gang.flaw = None, str(error)
        elif not gang.start:
            gang.spec = None
        if gang.start and not gang.spec:
            self._running.end(gang)
        if not before or not gang.spec or before.topology != gang.spec.topology:
            for pod in gang.groups if before or gang.spec else ():
                if self._assign(pod, gang.pod_set(pod)) and not pod.node:
                    self._bench.requeue(pod)

    def _spec_of(self, gang: Gang, originator: TrackedPod) -> GangSpec | None:
        """Raises `InvalidInput`, with all that its pods are to say."""
        group = None
        if gang.reference and not (group := find(self._bench.books.cluster, gang.reference)):
            raise InvalidInput(absence(gang.reference))
        try:
            if group is None:
                return gang_spec(originator.pod.metadata)
            declaration = group.declaration()
            if declaration.tasks.keys() != set(gang.tasks):
                self._regroup(gang, declaration.tasks)
            return declared_spec(gang, group, declaration)
        except InvalidInput as error:
            raise InvalidInput(f"The definition of gang {gang.name} is invalid. {error}.") from None

    def _regroup(self, gang: Gang, tasks: Collection[str]) -> None:
        gang.tasks = tasks
        for pod in list(gang.groups):
            gang.enrol(pod)
            self._assign(pod, gang.pod_set(pod))

    def _end(self, gang: Gang) -> None:
        for spare in list(gang.spares()):
            self._removals.delete(spare)
        self._forming.stop(gang)
        self._running.end(gang)
        gang.rolls.clear()
        forget = partial(self._by_key.pop, gang.key)
        if self._by_key.get(gang.key) is gang:
            self._bench.timers.after(COMPLETING_SECONDS, gang, forget)
