"""The smallest change found that lets a waiting pod run.

The pod's obstacle is eased a step at a time and the engine is run after each step, so whatever
the pods ahead of it would take first is paid for. The sum of the steps is then tried on the
untouched snapshot, and offered only if the pod gets a node there.
"""

from dataclasses import dataclass, field
from itertools import filterfalse

from msgspec.structs import replace

from core.engine.gangs.kinds import room_for
from core.engine.preemption.victims import can_ever_go
from core.engine.questions.inquiry import Inquiry
from core.model.errors import InvalidInput
from core.model.nodes import Node
from core.model.objects import Namespace
from core.model.pods import Pod
from core.model.quantity import format_amount
from core.model.reasons import Reason
from core.model.resources import add_to, describe
from core.model.shapes import Shape
from core.model.taints import CORDON, Toleration
from core.model.tracked import TrackedPod
from core.placement.choice import curable_nodes, fits_on, suitable_nodes
from core.placement.table import Row
from core.simulate.admission import admitted, afresh
from core.simulate.ceilings import Ceiling, ceilings_of, raise_ceilings
from core.simulate.changes import add_nodes, uncordon
from core.simulate.edits import Edit, cut_to_fit, in_another_queue, nearest_healthy
from core.simulate.snapshot import Snapshot
from core.simulate.stand_in import MOMENT_SECONDS, StandIn

_MOST_STEPS = 200
_MOST_TRIALS = 3
_MOST_VAIN_NODES = 6
# Steps are single up to this many. Then each adds this fraction, which bounds the overshoot.
_SINGLE_STEPS = 64
_GROWTH = 8


@dataclass(slots=True)
class Remedy:
    # Each with its old amount and its new.
    ceilings: dict[Ceiling, tuple[int, int]] = field(default_factory=dict)
    uncordoned: list[str] = field(default_factory=list)
    # How many, by the node that they are like.
    nodes: dict[str, int] = field(default_factory=dict)
    # Where no node is large enough: the amounts that the copies of one have in place of its own.
    enlarged: dict[str, dict[str, int]] = field(default_factory=dict)
    # The pod to submit in its place, and how that differs.
    pod: Pod | None = None
    edits: list[str] = field(default_factory=list)

    def steps(self) -> list[str]:
        steps = [f"submit the pod again {' and '.join(self.edits)}"] if self.edits else []
        for ceiling, amounts in self.ceilings.items():
            old, new = (format_amount(ceiling.resource, each) for each in amounts)
            steps.append(f"raise {ceiling} from {old} to {new}")
        steps += (f"uncordon node {name}" for name in self.uncordoned)
        for like, number in self.nodes.items():
            but = f" but with {describe(room)}" if (room := self.enlarged.get(like)) else ""
            steps.append(f"add {number} node{'s' * (number > 1)} like {like}{but}")
        return steps

    def apply(self, cluster: StandIn, pod: Pod) -> Pod:
        """Gives the pod that should now run."""
        if self.pod:
            cluster.delete(pod)
            pod = cluster.create(self.pod)
        _raise(cluster, {ceiling: new for ceiling, (_, new) in self.ceilings.items()})
        for name in self.uncordoned:
            uncordon(cluster, name)
        for like, number in self.nodes.items():
            add_nodes(cluster, like, number, self.enlarged.get(like))
        return pod


def find_remedy(snapshot: Snapshot, cluster: StandIn, pod: Pod) -> Remedy | None:
    """`cluster` is the snapshot at rest, with the pod still waiting. It is used up."""
    search = _Search(cluster, pod)
    try:
        for number in range(_MOST_TRIALS):
            if not search.ease():
                return None
            if number == 0 and search.remedy.pod:
                # They may have been raised for the pod as it was, before it was cut down.
                search.remedy.ceilings.clear()
            search.cluster = trial = StandIn(snapshot)
            trial.warm_up()
            search.pod = search.remedy.apply(trial, pod)
            trial.run(trial.horizon_seconds, until=search.has_node)
            if search.has_node():
                return search.remedy
    except (InvalidInput, LookupError):
        return None
    return None


def _stride(so_far: int) -> int:
    return 1 if so_far < _SINGLE_STEPS else so_far // _GROWTH


def _raise(cluster: StandIn, amounts: dict[Ceiling, int]) -> None:
    raise_ceilings(cluster, amounts, cluster.engine.inquiry().keeper.queue_file or "")


class _Search:
    def __init__(self, cluster: StandIn, pod: Pod) -> None:
        self.cluster = cluster
        self.pod = pod
        self.remedy = Remedy()
        self._real_nodes = set(cluster.all(Node))
        self._raised = 0
        self._vain: list[Node] = []

    def has_node(self) -> bool:
        stored = self.cluster.stored(self.pod)
        return stored is not None and bool(stored.spec.node_name)

    def ease(self) -> bool:
        for _ in range(_MOST_STEPS):
            if self.has_node():
                return True
            inquiry = self.cluster.engine.inquiry()
            pod = inquiry.pods.get(self.pod.metadata.uid)
            if pod is None or not self._step(inquiry, pod):
                return False
            self.cluster.run(0)
        return self.has_node()

    def _step(self, inquiry: Inquiry, pod: TrackedPod) -> bool:
        obstacle = inquiry.obstacle(pod)
        reason = None if isinstance(obstacle, str) else obstacle.refusal.reason
        if reason is Reason.QUOTA_EXCEEDED:
            return self._raise_quota(inquiry, pod)
        if reason is Reason.QUEUE_REJECTED:
            return not self.remedy.pod and self._resubmit(inquiry, in_another_queue(inquiry, pod))
        if reason in (Reason.UNSCHEDULABLE, Reason.WAITING_FOR_TURN, Reason.WAITING_FOR_TOPOLOGY):
            return (
                self._uncordon(inquiry, pod)
                or self._add_nodes(inquiry, pod)
                or self._resubmit(inquiry, cut_to_fit(inquiry, pod))
                or self._add_larger_nodes(inquiry, pod)
            )
        if reason is None or (reason is Reason.WAITING_FOR_GANG and pod.party):
            self.cluster.run(MOMENT_SECONDS, until=self.has_node)
            return True
        return False

    def _raise_quota(self, inquiry: Inquiry, pod: TrackedPod) -> bool:
        party = inquiry.askers(pod)[-1].party
        application = inquiry.books.ledger.application_of[pod]
        demand = application.demand(party.demand if party and party.members else pod.request)
        times = _stride(self._raised)
        self._raised += times
        wanted: dict[Ceiling, int] = {}
        for ceiling, account in ceilings_of(application):
            name, cap = ceiling.resource, account.caps[ceiling.resource]
            if name in demand and (lack := demand[name] * times - account.rest()[name]) > 0:
                wanted[ceiling] = cap + lack
                old = self.remedy.ceilings.get(ceiling, (cap,))[0]
                self.remedy.ceilings[ceiling] = old, cap + lack
        _raise(self.cluster, wanted)
        return bool(wanted)

    def _uncordon(self, inquiry: Inquiry, pod: TrackedPod) -> bool:
        """If a node has room and lacks nothing else, that beats buying one."""
        cluster, spec = inquiry.books.cluster, pod.shape.spec
        lenient = replace(spec, tolerations=(*spec.tolerations, Toleration(CORDON.key, "Exists")))
        twin = TrackedPod(pod.pod, Shape(pod.shape.namespace, lenient), pod.request)
        rows = (row for row in cluster.table.by_name.values() if row.node)
        for row in rows:
            if row.node and row.node.spec.unschedulable and fits_on(cluster, twin, row):
                self.remedy.uncordoned.append(row.name)
                uncordon(self.cluster, row.name)
                return True
        return False

    def _add_nodes(self, inquiry: Inquiry, pod: TrackedPod) -> bool:
        while len(self._vain) < _MOST_VAIN_NODES and (model := self._model(inquiry, pod)):
            if self._copy(model.metadata.name, self._kinds(inquiry, pod)):
                return True
            self._vain.append(model)
        return False

    def _add_larger_nodes(self, inquiry: Inquiry, pod: TrackedPod) -> bool:
        """The last resort: no node is large enough, or has the device at all."""
        needy = self._neediest(inquiry, pod)
        like = next(iter(self.remedy.enlarged), "")
        if not like and (nearest := nearest_healthy(inquiry, needy, among=self._real_nodes)):
            row = inquiry.books.cluster.table.by_name[nearest.node]
            fixed = dict(needy.request)
            for each in filterfalse(can_ever_go, self.cluster.engine.pods_on(row.name)):
                add_to(fixed, each.request)
            room = {name: fixed[name] for name in needy.request if row.room(name) < fixed[name]}
            if room and row.name not in self.remedy.nodes:
                like, self.remedy.enlarged[row.name] = row.name, room
        return bool(like) and self._copy(like, [needy])

    def _copy(self, like: str, askers: list[TrackedPod]) -> bool:
        """The new nodes stay only if one of the askers fits them."""
        number = _stride(sum(self.remedy.nodes.values()))
        added = add_nodes(self.cluster, like, number, self.remedy.enlarged.get(like))
        # A gang leaves its new nodes empty until there are enough of them.
        if any(self._fits(asker, added[0]) for asker in askers):
            add_to(self.remedy.nodes, {like: number})
            return True
        for node in added:
            for each in self.cluster.engine.pods_on(node.metadata.name):
                self.cluster.delete(each.pod)
            self.cluster.delete(node)
        return False

    def _fits(self, pod: TrackedPod, node: Node) -> bool:
        cluster = self.cluster.engine.inquiry().books.cluster
        return fits_on(cluster, pod, cluster.table.by_name[node.metadata.name])

    @staticmethod
    def _kinds(inquiry: Inquiry, pod: TrackedPod) -> list[TrackedPod]:
        return list({each.shape: each for each in inquiry.askers(pod)}.values())

    def _neediest(self, inquiry: Inquiry, pod: TrackedPod) -> TrackedPod:
        """Of a gang, a member of the kind that most lacks places."""
        cluster, askers = inquiry.books.cluster, inquiry.askers(pod)

        def spare_places(kind: TrackedPod) -> int:
            wanted = sum(each.shape is kind.shape for each in askers)
            return room_for(cluster.table, kind.request, suitable_nodes(cluster, kind)) - wanted

        return min(self._kinds(inquiry, pod), key=spare_places)

    def _model(self, inquiry: Inquiry, pod: TrackedPod) -> Node | None:
        """The smallest node that would take it if empty."""
        cluster, needy = inquiry.books.cluster, self._neediest(inquiry, pod)
        curable, tried = curable_nodes(cluster, needy), [_build(each) for each in self._vain]
        rows = [row for row in cluster.table.by_name.values() if row.name in self._real_nodes]
        rows = [row for row in rows if curable[row.index] and not needy.shape.pinned_node]
        rows.sort(key=lambda row: (row.name not in self.remedy.nodes, _size(row, needy), row.name))
        return next((row.node for row in rows if row.node and _build(row.node) not in tried), None)

    def _resubmit(self, inquiry: Inquiry, edit: Edit | None) -> bool:
        if edit is None:
            return False
        edited, edits = edit
        namespace = self.cluster.all(Namespace)[edited.metadata.namespace].metadata
        if set(edits) & set(self.remedy.edits):
            return False  # The webhook has put back what was taken out.
        self.remedy.pod = admitted(afresh(edited), namespace, inquiry.membership.settings, None)
        self.remedy.edits += edits
        self.cluster.delete(self.pod)
        self.pod = self.cluster.create(self.remedy.pod)
        return True


def _build(node: Node) -> tuple[object, ...]:
    """What a copy of it would have in common with it."""
    labels = {k: v for k, v in node.metadata.labels.items() if v != node.metadata.name}
    return labels, node.spec, node.status


def _size(row: Row, pod: TrackedPod) -> tuple[int, float]:
    """Devices that the pod does not use would be bought in vain."""
    idle = sum("/" in name and name not in pod.request for name, n in row.allocatable.items() if n)
    return idle, sum(row.room(name) / n for name, n in pod.shape.request.items() if name != "pods")
