"""The engine: told facts with `apply`, it answers `decide` with orders.

It is deterministic: the same events and times give the same actions. One loop owns it, so it has
no locks. Watches have no order among themselves, so any object may be seen before one it names.
"""

from collections.abc import Iterator

from core.config.guarantees import GuaranteeAlarm
from core.config.keeper import Keeper
from core.engine.audit import audit_steps
from core.engine.choosing import nodes_open_to
from core.engine.membership import arrival_order
from core.engine.node_news import node_news
from core.engine.parts import Parts
from core.engine.questions.inquiry import Inquiry
from core.engine.questions.view import View
from core.engine.reports import (
    NodeReport,
    QueueReport,
    report_node,
    report_queue,
)
from core.engine.roster import Roster
from core.engine.turns import Turns
from core.engine.witness import Lap, Witness
from core.model.actions import Action, Log
from core.model.daemonsets import DaemonSet
from core.model.devices import DEVICE_KINDS
from core.model.disruption import PodDisruptionBudget, PriorityClass
from core.model.events import (
    BindDelayed,
    BindRejected,
    CreateRejected,
    Deleted,
    DeleteRejected,
    Event,
    Observed,
    PatchRejected,
)
from core.model.groups import Group, PodGroup
from core.model.jobs import Job
from core.model.nodes import Node
from core.model.objects import ApiObject, ConfigMap, Namespace
from core.model.pods import Pod
from core.model.reasons import Refusal
from core.model.services import Service
from core.model.storage import STORAGE_KINDS
from core.model.tracked import TrackedPod
from core.placement.devices.allowances import Allowances

# The kinds to watch across the cluster. The settings ConfigMaps and PodGroups come on top.
WATCHED: tuple[type[ApiObject], ...] = (
    Namespace,
    Service,
    DaemonSet,
    Job,
    PriorityClass,
    PodDisruptionBudget,
    Node,
    *STORAGE_KINDS,
    *DEVICE_KINDS,
    Pod,
)


class Engine:
    def __init__(self, witness: Witness | None = None) -> None:
        self._parts = parts = Parts(witness)
        self._roster = Roster(parts)
        self._turns = Turns(parts)
        self._actions = parts.actions
        self._books = parts.books
        self._cluster = parts.books.cluster
        self._allowances = self._cluster.index(Allowances)
        self.witness = parts.books.witness
        self._keeper = Keeper()
        self._alarm = GuaranteeAlarm()
        # Pods seen before the first decision or question. Lists come in no useful order.
        self._early: dict[str, Pod] | None = {}

    def apply(self, event: Event) -> None:
        match event:
            case Observed(Pod() as pod) if self._early is not None:
                self._early[pod.metadata.uid] = pod
            case Deleted(Pod() as pod) if self._early is not None:
                self._early.pop(pod.metadata.uid, None)
            case Observed(Pod() as pod):
                self._roster.observe(pod)
            case Deleted(Pod() as pod):
                self._roster.forget(pod.metadata.uid)
            case Observed(found):
                self._store(found, found)
            case Deleted(gone):
                self._store(gone, None)
            case _:
                self._write_failed(event)

    def decide(self, now: float, budget: int) -> list[Action]:
        """Try about `budget` pods. `now` is Unix time. Call it once every watch has synced."""
        parts = self._parts
        self.witness.lap(Lap.PAUSE)
        for namespace in self._allowances.refill(now):
            parts.claimants.recount(namespace)
        self._catch_up()
        parts.timers.run(now)
        parts.gangs.review()
        parts.evictions.review()
        parts.quota_cuts.review()
        tried, spent = 0, len(self._allowances.spent)
        # A namespace that has just used up its allowance has made this slice long enough.
        while tried < budget and len(self._allowances.spent) == spent:
            self._catch_up()
            line = parts.waiting.next_line()
            if line is None or parts.is_dormant:
                # In a slice of its own, so that no Binding waits for it.
                if not tried and parts.waiting.shares.is_stale:
                    parts.waiting.shares.deal()
                break
            self.witness.lap(Lap.TURN)
            tried += self._turns.take(line)
        self._turns.preemptor.tick()
        actions = self._actions.copy()
        self._actions.clear()
        self.witness.lap(Lap.CYCLE)
        return actions

    @property
    def wake_at(self) -> float | None:
        """When `decide` next has work: 0 for now, `None` for not before the next event."""
        is_stale = self._early is not None or self._parts.is_stale
        is_restless = (
            self._cluster.news if self._parts.is_dormant else self._parts.waiting.is_restless
        )
        busy = self._actions or is_stale or is_restless
        if busy:
            return 0.0
        due = self._parts.timers.next_due, self._allowances.next_due
        return min((each for each in due if each is not None), default=None)

    def explain(self, uid: str) -> str | Refusal:
        """The node that a known pod has or would get right now, or why there is none."""
        self._catch_up()
        self._parts.gangs.review()
        pod = self._roster.pods[uid]
        if not pod.queue and pod.refusal:
            return pod.refusal
        return pod.node or self._turns.rehearse(pod)

    def inquiry(self) -> Inquiry:
        """For fuller answers than `explain` gives. It holds until the next event or decision."""
        self._catch_up()
        self._parts.gangs.review()
        return Inquiry(self._parts, self._roster.pods, self._keeper, self.explain)

    def feasible(self, uid: str) -> set[str]:
        """The nodes that Kubernetes' rules allow a known pod that has none."""
        self._catch_up()
        return nodes_open_to(self._books, self._roster.pods[uid])

    def view(self) -> View:
        self._catch_up()
        return View(self._cluster, self._books.ledger, self._roster.pods, self._keeper)

    def nodes(self) -> list[NodeReport]:
        self._catch_up()
        rows, nodes = self._cluster.table.by_name, self._cluster.objects(Node)
        return [report_node(nodes[name], rows[name]) for name in sorted(nodes)]

    def pods_on(self, node: str) -> list[TrackedPod]:
        self._catch_up()
        row = self._cluster.table.by_name.get(node)
        return list(row.pods) if row else []

    def queues(self) -> QueueReport:
        self._catch_up()
        return report_queue(self._books.ledger.tree.root)

    def settings_warnings(self) -> list[str]:
        """Why the settings in force are not those in the ConfigMaps, if they are not."""
        self._catch_up()
        return self._keeper.warnings

    def audit(self) -> list[str]:
        """Where the books disagree with a recount. Anything here is a bug in Corral."""
        self._catch_up()
        return self._books.audit(self._roster.pods.values())

    def audit_in_steps(self) -> Iterator[str]:
        """The same among empty strings, at each of which other calls may come in between."""
        self._catch_up()
        return audit_steps(self._cluster, self._books.ledger, self._roster.pods.values())

    def set_dormant(self, *, dormant: bool) -> None:
        """A dormant engine keeps its books and tries no pod. Its orders are to be dropped."""
        self._actions[:] = [action for action in self._actions if isinstance(action, Log)]
        self._roster.set_dormant(dormant=dormant)
        if not dormant and self._early is None:
            self._configure()  # It asks anew to store the settings.

    def _catch_up(self) -> None:
        if self._early is not None:
            early, self._early = self._early, None
            self._configure()
            for pod in sorted(early.values(), key=arrival_order):
                self._roster.observe(pod)
        self._roster.catch_up()
        self._parts.daemons.refresh(self._parts.timers)

    def _write_failed(self, event: Event) -> None:
        parts, pods = self._parts, self._roster.pods
        match event:
            case BindDelayed(uid, cause) if uid in pods:
                parts.binder.delayed(pods[uid], cause)
            case BindRejected(uid, cause, is_bound) if uid in pods:
                parts.binder.rejected(pods[uid], cause, is_bound=is_bound)
            case CreateRejected(key, cause):
                parts.gangs.orders.rejected(key, cause)
            case DeleteRejected(uid, cause) if uid in pods:
                parts.removals.rejected(pods[uid], cause)
                parts.evictions.rejected(pods[uid])
                parts.gangs.swaps.failed(pods[uid], cause)
            case PatchRejected(target, cause):
                if (pod := pods.get(target.metadata.uid)) and parts.removals.is_failing(pod):
                    parts.removals.rejected(pod, cause)
                if isinstance(target, PodGroup):
                    parts.gangs.phases.rejected(target)
                parts.volumes.patch_rejected(target, cause)
                parts.devices.patch_rejected(target, cause)

    def _store(self, subject: ApiObject, new: ApiObject | None) -> None:
        key = subject.metadata.key
        if isinstance(subject, Node):
            old = self._cluster.objects(Node).get(key)
            self.witness.node_changed(old, subject if new else None)
            self._actions += node_news(old, subject) if new else ()
        self._cluster.put(type(subject), key, new)
        for part in (self._parts.volumes, self._parts.claimants, self._parts.devices):
            part.changed(type(subject), key)
        if isinstance(new, DaemonSet):
            self._books.moves += 1
        elif isinstance(new, Namespace):
            self._parts.membership.namespace_changed(new.metadata)
            self._parts.gangs.phases.touch_all(new.metadata.name)
        elif isinstance(subject, Group):
            self._parts.gangs.group_changed(subject)
            if isinstance(subject, PodGroup):
                self._parts.membership.group_changed(subject.metadata)
        elif isinstance(subject, ConfigMap) and self._early is None:
            self._configure()
        elif isinstance(subject, Node) and self._early is None:
            self._check_guarantees()

    def _configure(self) -> None:
        self._actions += self._keeper.update(self._cluster.objects(ConfigMap).values())
        if self._keeper.settings != self._parts.membership.settings:
            self._roster.configure(self._keeper.settings)
        self.witness.queues_configured(self._books.ledger.tree)
        self._check_guarantees()

    def _check_guarantees(self) -> None:
        self._actions += self._alarm.check(
            self._books.ledger.partition, self._cluster.table.capacity
        )
