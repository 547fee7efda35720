"""The life of every bound pod: watch events and the time go in, writes come out.

A pod's next write follows from its latest version alone, and each version earns at most one.
A write that loses a race is thus made afresh when the watch brings the version that won.

Room is taken on admission and given back only when the watch shows the pod ended or gone. Binds
come through that same watch, so a pod is judged against exactly what was there when it was bound.
"""

import heapq
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from core.kube.watch import Change
from core.model.errors import InvalidInput
from core.model.events import Deleted
from core.model.nodes import Node
from core.model.resources import Amounts, add_to, request_of
from core.sandbox.kubelets import writes
from core.sandbox.kubelets.admission import HostPort, Refusal, host_ports, judge
from core.sandbox.kubelets.pods import BoundPod
from core.sandbox.kubelets.writes import Write

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Run:
    pod: BoundPod
    started_at: float | None = None
    refusal: Refusal | None = None
    request: Amounts = field(default_factory=dict)
    ports: list[HostPort] = field(default_factory=list)
    answered_version: str = ""
    due_at: float = math.inf


@dataclass(slots=True)
class _Host:
    """Kept by name, since a pod can be seen before its node or outlive it."""

    node: Node | None = None
    used: dict[str, int] = field(default_factory=dict)
    ports: Counter[HostPort] = field(default_factory=Counter)
    arrivals: dict[str, _Run] = field(default_factory=dict)


class Kubelets:
    def __init__(self, read_node: Callable[[str], Node | None]) -> None:
        """`read_node` asks the API server, for when the node watch may be behind the pod watch."""
        self._read_node = read_node
        self._runs: dict[str, _Run] = {}
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        self._to_admit: set[str] = set()
        self._to_advance: dict[str, _Run] = {}
        self._timers: list[tuple[float, str]] = []

    @property
    def wake_at(self) -> float | None:
        return self._timers[0][0] if self._timers else None

    def apply(self, change: Change) -> None:
        match change.object:
            case Node() as node:
                self._hosts[node.metadata.name].node = None if isinstance(change, Deleted) else node
                self._to_admit.add(node.metadata.name)
            case BoundPod() as pod if isinstance(change, Deleted):
                self._forget(pod.metadata.uid)
            case BoundPod() as pod:
                self._observe(pod)

    def step(self, now: float) -> list[Write]:
        """Call it after each watch event, but not in the middle of a list."""
        for name in list(self._to_admit):
            self._admit(name, now)
            self._to_admit.remove(name)
        while self._timers and self._timers[0][0] <= now:
            if run := self._runs.get(heapq.heappop(self._timers)[1]):
                self._to_advance[run.pod.metadata.uid] = run
        runs, self._to_advance = self._to_advance.values(), {}
        due = []
        for run in runs:
            version = run.pod.metadata.resource_version
            if version != run.answered_version and (write := self._next_write(run, now)):
                run.answered_version = version
                due.append(write)
        return due

    def _observe(self, pod: BoundPod) -> None:
        uid = pod.metadata.uid
        run = self._to_advance[uid] = self._runs.setdefault(uid, _Run(pod))
        run.pod = pod
        if run.started_at is None and pod.status.phase == "Running":
            # It was started before this process was, or by hand.
            start = pod.status.start_time or pod.metadata.creation_timestamp
            run.started_at = start.timestamp() if start else 0
        self._charge(run, holds_room=run.started_at is not None and not pod.has_ended)
        arrivals = self._hosts[pod.spec.node_name].arrivals
        judged = run.started_at is not None or run.refusal
        if judged or pod.has_ended or pod.metadata.deletion_timestamp:
            arrivals.pop(uid, None)
        else:
            arrivals[uid] = run
            self._to_admit.add(pod.spec.node_name)

    def _forget(self, uid: str) -> None:
        if run := self._runs.pop(uid, None):
            self._charge(run, holds_room=False)
            self._hosts[run.pod.spec.node_name].arrivals.pop(uid, None)
            self._to_advance.pop(uid, None)

    def _charge(self, run: _Run, *, holds_room: bool) -> None:
        host = self._hosts[run.pod.spec.node_name]
        add_to(host.used, run.request, -1)
        host.ports -= Counter(run.ports)
        run.request, run.ports = {}, []
        if holds_room:
            run.ports = host_ports(run.pod.spec)
            with suppress(InvalidInput):  # Only a pod that skipped admission can be unreadable.
                run.request = request_of(run.pod)
        add_to(host.used, run.request)
        host.ports.update(run.ports)

    def _admit(self, name: str, now: float) -> None:
        """Judge the node's new pods. Without a node there is no kubelet, and they wait."""
        host = self._hosts[name]
        # A list comes in order of name. The sandbox's versions are numbers, in order of writing.
        for run in sorted(host.arrivals.values(), key=_version):
            if host.node is None:
                return
            if judge(run.pod, host.node, host.used, host.ports):
                host.node = self._read_node(name)
                if host.node is None:
                    return
                run.refusal = judge(run.pod, host.node, host.used, host.ports)
            meta = run.pod.metadata
            if refusal := run.refusal:
                log.warning(
                    "refused %s on %s: %s: %s", meta.key, name, refusal.reason, refusal.message
                )
            else:
                run.started_at = now
                self._charge(run, holds_room=True)
            self._to_advance[meta.uid] = host.arrivals.pop(meta.uid)

    def _next_write(self, run: _Run, now: float) -> Write | None:
        pod = run.pod
        deleted = pod.metadata.deletion_timestamp
        if pod.has_ended:
            return writes.removed(pod) if deleted else None
        if run.refusal:
            return writes.refused(pod, run.refusal)
        if run.started_at is None:
            return writes.killed(pod, now) if deleted else None
        if pod.status.phase != "Running":
            return writes.running(pod, run.started_at)
        ends_at, ending = _ending(pod, run.started_at)
        if ends_at <= now:
            return ending(pod, now)
        if ends_at < math.inf and ends_at != run.due_at:
            run.due_at = ends_at
            heapq.heappush(self._timers, (ends_at, pod.metadata.uid))
        return None


def _version(run: _Run) -> int:
    return int(run.pod.metadata.resource_version)


def _ending(pod: BoundPod, started_at: float) -> tuple[float, Callable[[BoundPod, float], Write]]:
    """When a running pod will end, and how."""
    endings = [(started_at + pod.run_seconds, writes.succeeded)]
    if pod.spec.active_deadline_seconds is not None:
        endings.append((started_at + pod.spec.active_deadline_seconds, writes.past_deadline))
    # The deletion timestamp is the end of the grace period.
    if deleted := pod.metadata.deletion_timestamp:
        endings.append(
            (0, writes.succeeded) if pod.heeds_sigterm else (deleted.timestamp(), writes.killed)
        )
    return min(endings, key=lambda each: each[0])
