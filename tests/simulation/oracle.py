"""The guarantees, checked by counting stored JSON. It imports nothing of the scheduler's.

A scheduler acts on what it has been told. So a Binding may use any quota that was in force from
when its pod was made, or that some replica then still believed to be. Likewise it need not allow
for another scheduler's pod of which some replica had not heard by then.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.simulation.clock import Violation
from tests.simulation.cluster import STRANGER
from tests.simulation.counting import (
    allocatable,
    leaf_of,
    payers_of,
    request_of,
    selects,
    slot_holders,
    usage,
)
from tests.simulation.quotas import SLOTS, SYSTEM, edition_of
from tests.simulation.rest import Rest
from tests.simulation.store import condition_of, has_ended, is_terminating, name_of, node_of
from tests.simulation.workloads.base import is_placeholder

# After this long, nothing that went wrong with a call or a process still holds up a write.
_AFTERMATH_SECONDS = 30


@dataclass
class _Belief:
    edition: int = 0  # Of the queue file.
    strangers: set = field(default_factory=set)  # The names of other schedulers' pods.


class Oracle:
    def __init__(self, cluster, quotas, network, counts):
        self._cluster, self._store, self._quotas = cluster, cluster.store, quotas
        self._network, self._counts = network, counts
        self._nodes = {}  # Every one that there has been.
        self._beliefs = defaultdict(_Belief)  # By replica.
        # What every replica knew when each pod was made, and when each workload's first was.
        self._known, self._known_first = {}, {}
        self._store.listeners["nodes"].append(self._node_changed)
        self._store.listeners["pods"].append(self._pod_changed)
        network.api.auditors.append(self._check_write)

    @property
    def is_undisturbed(self):
        return self._cluster.clock.now > self._network.disturbed_at + _AFTERMATH_SECONDS

    def heard(self, replica, subject):
        if subject.metadata.name == "yunikorn-configs":
            self._beliefs[replica].edition = edition_of(subject.data.get("queues.yaml", ""))
        elif subject.metadata.name.startswith(STRANGER):
            self._beliefs[replica].strangers.add(subject.metadata.name)

    def live_pods(self):
        return [pod for pod in self._store.all("pods") if not has_ended(pod)]

    def used(self):
        return usage((pod, node_of(pod)) for pod in self.live_pods() if node_of(pod))

    def check_books(self, replica):
        """Each total equals a recount of the pods that it is said to be made of."""
        engine = replica.pilot.engine
        if drift := engine.audit():
            raise Violation("books", f"{replica}: {drift}")
        for node in engine.nodes():
            pods = engine.pods_on(node.node.metadata.name)
            recount = sum(int(p.pod.spec.containers[0].resources.requests["cpu"]) for p in pods)
            if 1000 * recount != _booked_on(node):
                raise Violation("books", f"{replica} is wrong about {node.node.metadata.name}")

    def complaints(self, leader):
        """Pairs of a rule and a detail, for all that must not last once faults have stopped."""
        if leader is None:
            yield "leader", "nobody leads"
            return
        used = self.used()
        rest = Rest(
            used,
            slot_holders(self.live_pods()),
            self._cluster,
            self._quotas,
            may_evict=not self._counts["denial"],
        )
        for workload in self._cluster.workloads.values():
            yield from workload.complaints()
            yield from rest.complaints(workload)
        yield from self._differences(leader.pilot.engine, used)

    def _differences(self, engine, used):
        booked = {node.node.metadata.name: _booked_on(node) for node in engine.nodes()}
        if sorted(booked) != sorted(map(name_of, self._store.all("nodes"))):
            yield "books", f"they have the nodes {sorted(booked)}"
        if odd := engine.view().pods.keys() ^ {pod["metadata"]["uid"] for pod in self.live_pods()}:
            yield "books", f"they and the cluster differ in the pods {sorted(odd)}"
        queues = list(engine.queues().children)
        for queue in queues:
            queues += queue.children
            booked[queue.path] = queue.used.get("cpu", 0)
        for payer, millicores in booked.items():
            if millicores != 1000 * used[payer, "cpu"]:
                yield "books", f"{payer} has {millicores}m in them, and {used[payer, 'cpu']} stored"

    def _node_changed(self, old, new):
        self._nodes[name_of(new or old)] = new or old

    def _pod_changed(self, old, new):
        if old is None:
            beliefs = [each for replica, each in self._beliefs.items() if replica.is_alive]
            known = _Belief(min((each.edition for each in beliefs), default=0))
            known.strangers = set.intersection(*[each.strangers for each in beliefs] or [set()])
            self._known[name_of(new)] = known
            self._known_first.setdefault(self._cluster.workload_of(new), known)
            self._counts["placeholders" if is_placeholder(new) else "pods"] += 1
        elif new and node_of(new) and not node_of(old):
            self._counts["binds"] += 1
            self._check_binding(new)

    def _check_binding(self, pod):
        name, node, workload = (
            name_of(pod),
            self._nodes[node_of(pod)],
            self._cluster.workload_of(pod),
        )
        known = self._known[name]
        pods = [
            each for each in self.live_pods() if leaf_of(each) or name_of(each) in known.strangers
        ]
        used = usage((each, node_of(each)) for each in pods if node_of(each))
        for resource in request_of(pod):
            if used[node_of(pod), resource] > allocatable(node, resource):
                raise Violation("nodes", f"{name} overdraws the {resource} of {node_of(pod)}")
        for payer in payers_of(pod):
            if used[payer, "cpu"] > self._quotas.most(payer, known.edition):
                raise Violation("quotas", f"{name} takes {payer} to {used[payer, 'cpu']} cores")
        holders = slot_holders(pods)
        slots = self._quotas.most(SLOTS, self._known_first[workload].edition)
        if workload.name in holders and len(holders) > slots:
            raise Violation("quotas", f"{name} makes {len(holders)} applications")
        workload.check_binding(pod, self)
        if not selects(pod, node) or not workload.allows(pod, node):
            raise Violation("rules", f"{name} may not use {node_of(pod)}")

    def _check_write(self, sender, method, address, stored, body):
        if address.plural == "leases":
            return
        holder = self._store.all("leases")[0]["spec"].get("holderIdentity")
        if holder != sender.name and address.subresource != "status":
            raise Violation("leader", f"{sender} wrote to {address[:4]} while {holder!r} led")
        if (
            method == "DELETE"
            and stored
            and stored["metadata"]["uid"] == body["preconditions"]["uid"]
        ):
            self._check_deletion(stored)

    def _check_deletion(self, pod):
        workload = self._cluster.workload_of(pod)
        if is_placeholder(pod) or is_terminating(pod) or (workload and workload.may_be_released):
            return
        self._counts["evictions"] += 1
        if not condition_of(pod, "DisruptionTarget") or leaf_of(pod) in (None, SYSTEM):
            raise Violation("evictions", f"{name_of(pod)} is unmarked, or may never be a victim")


def _booked_on(node):
    return node.allocated.get("cpu", 0) + node.occupied.get("cpu", 0)
