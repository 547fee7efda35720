"""Every pod in the cluster, filed where its latest version belongs.

One with a node is charged there, whether or not Corral chose it. One of ours without a node joins a
line, and `turns.py` takes it from there.
"""

from core.config.settings import Settings
from core.engine.membership import arrival_order
from core.engine.parts import Parts
from core.model import keys
from core.model.actions import Notify
from core.model.pods import Pod
from core.model.shapes import Shapes
from core.model.tracked import Awaited, Purpose, TrackedPod, current_request
from core.placement.mix import Mix
from core.queues.applications import Application


class Roster:
    def __init__(self, parts: Parts) -> None:
        self.pods: dict[str, TrackedPod] = {}
        self._parts = parts
        self._books = parts.books
        self._membership = parts.membership
        self._shapes = Shapes()
        self._mix = parts.books.cluster.index(Mix)

    def set_dormant(self, *, dormant: bool) -> None:
        """What the leader wrote on waiting pods is read only on waking, as after a restart."""
        parts = self._parts
        parts.is_dormant = parts.quota_cuts.is_dormant = dormant
        parts.gangs.set_dormant(dormant=dormant)
        parts.evictions.must_resume = not dormant
        parts.quota_cuts.touch(self._books.ledger.tree)
        for tracked in [each for each in self.pods.values() if not each.node and not dormant]:
            parts.waiting.remind(tracked)
            if _resume_claim(tracked) or tracked.claims or tracked.devices:
                parts.bench.requeue(tracked)

    def observe(self, pod: Pod) -> None:
        parts = self._parts
        meta = pod.metadata
        if pod.has_ended:
            self.forget(meta.uid)
            return
        if parts.is_dormant and (application := self._membership.misplaced(pod)):
            self._move(application, pod)
        tracked = self.pods.get(meta.uid)
        if tracked is None:
            shape = self._shapes.of(pod)
            tracked = self.pods[meta.uid] = TrackedPod(pod, shape, shape.request)
            if not parts.is_dormant:
                _resume_claim(tracked)
            self._file(tracked, pod.spec.node_name)
            return
        if tracked.is_binding and tracked.node == pod.spec.node_name:
            note = f"Successfully assigned {pod.metadata.key} to {tracked.node}"
            parts.actions.append(Notify(pod, "Scheduled", "Binding", note))
            self._books.moves += 1
        parts.evictions.touch(tracked)
        said = tracked.refusal
        if _counts_the_same(tracked, pod):
            tracked.pod = pod
            self._show(tracked)
        else:
            self._refile_one(tracked, pod)
        if pod.spec.node_name or not tracked.is_ours_to_place:
            tracked.refusal = None
        if tracked.claims:
            parts.volumes.pod_changed(tracked)
        if tracked.devices:
            parts.devices.pod_changed(tracked)
        if tracked.refusal is said:
            parts.waiting.remind(tracked)
        if tracked.is_leaving and not tracked.node:
            parts.removals.remind(tracked)

    def forget(self, uid: str) -> None:
        parts = self._parts
        if tracked := self.pods.pop(uid, None):
            parts.volumes.forget(tracked)
            self._mix.drop(tracked)
            parts.timers.cancel(tracked)
            parts.waiting.discard(tracked)
            parts.holding.update(tracked, wanted=False)
            tracked.awaits = None
            if node := tracked.node:
                self._books.release(tracked)
                parts.quota_cuts.moved(tracked)
            if tracked.devices:
                parts.claimants.forget(tracked)
                parts.devices.forget(tracked, node)
            parts.removals.forget(tracked)
            parts.evictions.forget(tracked)
            parts.gangs.forget(tracked, node)
            self._membership.leave(tracked)
            self._books.witness.pod_gone(tracked)

    def configure(self, settings: Settings) -> None:
        parts = self._parts
        before, parts.bench.settings = self._membership.settings, settings
        self._membership.configure(settings)
        parts.gangs.settings_changed(before)
        parts.quota_cuts.touch(self._books.ledger.tree)
        if (before.scheduler_names, before.unique_application_ids) != (
            settings.scheduler_names,
            settings.unique_application_ids,
        ):
            self._refile(
                [
                    each
                    for each in self.pods.values()
                    if not each.queue or not each.node or not self._membership.is_ours(each)
                ]
            )

    def catch_up(self) -> None:
        """Act on what has changed in the queues since the last call."""
        parts = self._parts
        if self._membership.is_stale:
            self._refile(self._membership.reconsider())
            if self._membership.has_new_terms:
                self._membership.has_new_terms = False
                parts.waiting.wake_all()
        while parts.claimants.is_stale:
            self._refile(parts.claimants.review())

    def _move(self, application: Application, bound: Pod) -> None:
        """The leader placed it by what it knew, and its Binding's record wins."""
        joined = self._books.ledger.application_of
        pods = [each for each in joined if joined[each] is application]
        for each in pods:
            self.forget(each.pod.metadata.uid)
        self._membership.close(application)
        for pod in (bound, *(p.pod for p in pods if p.pod.metadata.uid != bound.metadata.uid)):
            self.observe(pod)

    def _refile(self, pods: list[TrackedPod]) -> None:
        for tracked in sorted(pods, key=lambda each: arrival_order(each.pod)):
            self._refile_one(tracked, tracked.pod)
            for waits in (self._parts.volumes, self._parts.devices):
                waits.pod_changed(tracked)

    def _refile_one(self, tracked: TrackedPod, pod: Pod) -> None:
        """Take a pod out of wherever it is counted, and file this version of it."""
        parts = self._parts
        node = pod.spec.node_name or tracked.node
        parts.waiting.discard(tracked)
        parts.holding.update(tracked, wanted=False)
        if tracked.node:
            self._books.release(tracked)
        if node:
            parts.timers.cancel(tracked)
        if pod is not tracked.pod:
            tracked.pod, tracked.shape = pod, self._shapes.of(pod)
        self._file(tracked, node)

    def _file(self, tracked: TrackedPod, node: str) -> None:
        parts = self._parts
        pod = tracked.pod
        if pod.spec.resource_claims:
            parts.claimants.file(tracked, is_ours=self._membership.is_ours(tracked))
        tracked.request = current_request(pod, tracked.shape, tracked.claimed)
        self._mix.put(tracked)
        tracked.is_leaving |= bool(pod.metadata.deletion_timestamp)
        if parts.is_dormant:
            tracked.refusal = None  # No turn will come to replace an outdated rejection.
        if not node and not pod.is_ready_to_place:
            self._membership.leave(tracked)
        elif rejection := self._membership.file(tracked, has_node=bool(node)):
            parts.waiting.tell(tracked, rejection)
        if node:
            tracked.awaits = None
            self._books.charge(tracked, node)
            parts.quota_cuts.moved(tracked)
        parts.changed(tracked)
        self._show(tracked)

    def _show(self, tracked: TrackedPod) -> None:
        self._books.witness.pod_changed(tracked, self._books.ledger.application_of.get(tracked))


def _resume_claim(tracked: TrackedPod) -> bool:
    """Says whether an earlier scheduler evicted pods for it."""
    pod = tracked.pod
    if (node := pod.status.nominated_node_name) and keys.PREEMPTIONS in pod.metadata.annotations:
        tracked.awaits, tracked.nominee = Awaited(node, Purpose.CLAIM), node
    return tracked.awaits is not None


def _counts_the_same(tracked: TrackedPod, pod: Pod) -> bool:
    """Whether a new version changes nothing in the books. Most updates do not."""
    old = tracked.pod
    if (
        old.metadata.labels != pod.metadata.labels
        or old.metadata.owner_references != pod.metadata.owner_references
        or bool(old.metadata.deletion_timestamp) != bool(pod.metadata.deletion_timestamp)
        or old.status.resource_claim_statuses != pod.status.resource_claim_statuses
    ):
        return False
    if not pod.spec.node_name:
        return (
            old.spec == pod.spec
            and old.metadata.annotations == pod.metadata.annotations
            and old.status.nominated_node_name == pod.status.nominated_node_name
        )
    # Once bound, a pod can be resized; nothing else that others must reckon with can change.
    return (
        tracked.node == pod.spec.node_name
        and old.spec.containers == pod.spec.containers
        and old.spec.init_containers == pod.spec.init_containers
        and old.spec.resources == pod.spec.resources
        and tracked.request == current_request(pod, tracked.shape, tracked.claimed)
    )
