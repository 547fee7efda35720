"""Pods between the choice of a node and their Binding, while their device claims are written.

    charged --begin()--> attempt --the watch shows every claim reserved for it--> Binding
    waiting <--back-off----+ the node, a claim or a device fell through

A pod that does not get its Binding is taken off its claims again. Once a bound pod has ended, that
is the work of Kubernetes' own claim controller.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from core.engine.devices.writes import ClaimWrites
from core.engine.timers import backoff_seconds
from core.engine.workbench import Workbench
from core.model.devices import ResourceClaim
from core.model.multimap import Multimap
from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.placement.choice import suitable_nodes
from core.placement.devices.allocations import Allocations
from core.placement.devices.allowances import Allowances, told_to_wait
from core.placement.devices.claims import claims_of, waiting_for
from core.placement.filters import devices
from core.placement.matching import nodes_matching

# Most claims are made within this time, and their pods are spared a condition and an Event.
_QUIET_SECONDS = 2
# Writes that take longer are reported, and a claim that takes longer to be freed is not awaited.
_SLOW_SECONDS = 60
_LONGEST_BACKOFF_SECONDS = 30
# These name a fault of the pod's own, whatever its namespace has spent.
_CERTAIN = (Reason.UNSUPPORTED, Reason.WAITING_FOR_VOLUME)


class DeviceWaits:
    def __init__(
        self,
        bench: Workbench,
        *,
        send: Callable[[TrackedPod], None],
        release: Callable[[TrackedPod], None],
    ) -> None:
        self._bench = bench
        self._cluster = bench.books.cluster
        self._claims = self._cluster.objects(ResourceClaim)
        self._timers = bench.timers
        self._send = send
        self._release = release
        self._writes = ClaimWrites(bench, self._advance)
        # Each attempt under way with its claims' keys, and the other way round.
        self._attempts: dict[TrackedPod, list[str]] = {}
        self._waiters: Multimap[str, TrackedPod] = Multimap()
        self._overdue: set[TrackedPod] = set()
        # Pods that have a node which the watch is yet to show. They may be using their devices.
        self._bound: set[TrackedPod] = set()

    def admits(self, pod: TrackedPod) -> bool:
        """Whether a pod with claims may stand in line."""
        if pod.party or pod in self._overdue or all(use.key in self._claims for use in pod.devices):
            self._timers.cancel((self, pod))
            return True
        if (self, pod) not in self._timers:
            self._timers.after(_QUIET_SECONDS, (self, pod), partial(self._speak_up, pod))
        return False

    def expect(self, pod: TrackedPod) -> None:
        """A waiting pod may have claims from before a restart, and never get a turn to use them."""
        claims = filter(None, (self._claims.get(use.key) for use in pod.devices))
        if (pod, "idle") not in self._timers and any(c.is_reserved_for(pod.pod) for c in claims):
            self._timers.after(_SLOW_SECONDS, (pod, "idle"), partial(self._undo, pod))

    def begin(self, pod: TrackedPod) -> None:
        """Send a charged pod, once its claims are reserved for it."""
        keys = self._attempts[pod] = [use.key for use in pod.devices]
        for key in keys:
            self._waiters.add(key, pod)
            self._writes.keep(key, pod)
        self._timers.cancel((pod, "idle"))
        slow = _error("Writing this pod's device claims is slow, and is being retried.")
        self._timers.after(_SLOW_SECONDS, (self, pod), partial(self._bench.waiting.tell, pod, slow))
        self._review(pod)
        for key in keys:
            self._pursue(key)

    def bind_rejected(self, pod: TrackedPod, *, is_bound: bool) -> None:
        if is_bound:
            self._bound.add(pod)
        self._undo(pod)

    def refused(self, pod: TrackedPod, refusal: Refusal) -> Refusal:
        """Devices allocated earlier, perhaps before a restart, must not strand the pod."""
        namespace = pod.pod.metadata.namespace
        if namespace in self._cluster.index(Allowances).spent and refusal.reason not in _CERTAIN:
            # The try may have been cut short, or its claims overcounted against a quota.
            return told_to_wait(namespace)
        for use in pod.devices:
            claim = self._claims.get(use.key)
            if claim is None or claim.status.allocation is None or pod in self._bound:
                continue
            others = len(claim.status.reserved_for) - (is_own := claim.is_reserved_for(pod.pod))
            is_idle = not others and use.key not in self._cluster.index(Allocations).charged
            is_in_the_way = claim.status.allocation.node_selector and refusal.counts
            if is_own or (is_idle and is_in_the_way):
                self._writes.undo(use.key, pod)
                self._pursue(use.key)
                if is_idle:
                    refusal = waiting_for(use, "is being freed, since the pod cannot start with it")
        # The search for victims that follows may be cut short too.
        refusal = replace(refusal, topics=refusal.topics | {(Allowances, namespace)})
        return refusal if pod.party else self._narrowed(pod, refusal)

    def _narrowed(self, pod: TrackedPod, refusal: Refusal) -> Refusal:
        """While no node that suits the pod has devices for it, other room is no news."""
        vetoes = devices.check(self._cluster, pod) if refusal.waits_for_room else ()
        if not vetoes or isinstance(vetoes, Refusal):
            return refusal
        nodes, topics = suitable_nodes(self._cluster, pod), {Node, *refusal.topics}
        for veto in vetoes:
            nodes &= veto.allowed
            topics.update(veto.topics)
        if nodes.any():
            return refusal
        return replace(refusal, waits_for_room=False, topics=frozenset(topics))

    def pod_changed(self, pod: TrackedPod) -> None:
        if pod.pod.spec.node_name:
            for use in pod.devices:
                self._writes.keep(use.key, pod)
            for key in self._end(pod):
                self._pursue(key)
        elif not pod.is_ours_to_place and pod in self._attempts:
            self._end(pod)
            self._release(pod)
            self._undo(pod)

    def forget(self, pod: TrackedPod, node: str) -> None:
        """It has just been released from that node, if any."""
        self._overdue.discard(pod)
        self._bound.discard(pod)
        if self._end(pod):
            self._undo(pod)
        allocations = self._cluster.index(Allocations)
        for key in allocations.forget(pod, node):
            self._timers.after(_SLOW_SECONDS, (self, key), partial(allocations.stop_awaiting, key))

    def changed(self, kind: type[ApiObject], key: str) -> None:
        if kind is ResourceClaim:
            if key not in self._claims or self._claims[key].status.allocation is None:
                self._timers.cancel((self, key))
            if key in self._waiters or key in self._writes:
                self._advance(key)

    def patch_rejected(self, target: ApiObject, cause: str) -> None:
        if isinstance(target, ResourceClaim) and self._writes.is_under_way(target):
            seconds = self._writes.rejected(target)
            message = f"A write for this pod's device claims failed, and is being retried: {cause}"
            for pod in self._waiters.at(target.metadata.key):
                self._retry(pod, _error(message), seconds)

    def _undo(self, pod: TrackedPod) -> None:
        for use in pod.devices:
            if pod not in self._bound:
                self._writes.undo(use.key, pod)
            self._pursue(use.key)

    def _advance(self, key: str) -> None:
        for pod in self._waiters.at(key):
            if pod in self._attempts:
                self._review(pod)
        self._pursue(key)

    def _pursue(self, key: str) -> None:
        """Pods that lack devices for it are yet to be reviewed, which comes back here."""
        pods, claim = self._waiters.get(key, {}), self._claims.get(key)
        if not pods or (claim and self._cluster.index(Allocations).of(claim)):
            self._writes.pursue(key, pods)

    def _review(self, pod: TrackedPod) -> None:
        claims = claims_of(self._cluster, pod)
        if isinstance(claims, Refusal):
            self._retry(pod, claims)
            return
        for use, claim in zip(pod.devices, claims, strict=True):
            if fault := self._fault(claim, pod):
                self._retry(pod, waiting_for(use, f"{fault}. It will be tried again"))
                return
        if all(c.is_reserved_for(pod.pod) and not self._writes.is_under_way(c) for c in claims):
            self._end(pod)
            pod.refusal = None
            self._send(pod)

    def _fault(self, claim: ResourceClaim, pod: TrackedPod) -> str:
        allocations, table = self._cluster.index(Allocations), self._cluster.table
        row, hold = table.by_name[pod.node], allocations.holds.get(claim.metadata.key)
        if row.node is None:
            return f"was being allocated for {pod.node}, which went away"
        allocation = allocations.of(claim)
        if allocation is None or (hold and not allocations.is_on_offer(hold)):
            return "lost the devices that were chosen for it"
        if allocations.is_contested(allocation):
            return "names a device that another claim has too"
        if (nodes := allocation.node_selector) and not nodes_matching(table, nodes)[row.index]:
            return "was allocated for another node"
        return ""

    def _retry(self, pod: TrackedPod, refusal: Refusal, at_least: float = 0) -> None:
        self._end(pod)
        self._release(pod)
        self._undo(pod)
        self._bench.waiting.tell(pod, refusal)
        seconds = at_least + backoff_seconds(pod.rejected_binds, _LONGEST_BACKOFF_SECONDS)
        pod.rejected_binds += 1
        self._timers.after(seconds, pod, partial(self._bench.requeue, pod))

    def _end(self, pod: TrackedPod) -> list[str]:
        self._timers.cancel((self, pod))
        self._timers.cancel((pod, "idle"))
        keys = self._attempts.pop(pod, [])
        for key in keys:
            self._waiters.remove(key, pod)
        return keys

    def _speak_up(self, pod: TrackedPod) -> None:
        self._overdue.add(pod)
        self._bench.requeue(pod)


def _error(message: str) -> Refusal:
    return Refusal(Reason.SCHEDULER_ERROR, message)
