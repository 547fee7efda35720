"""Holding each node's room for the DaemonSet pods that belong there and have not landed.

A hold lasts `HOLD_SECONDS`, so that a pod that can never land does not idle its room for ever.
The time starts again when the node's taints or the DaemonSet's template change.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

import numpy as np

from core.engine.timers import Timers
from core.model.daemonsets import STARTING_UP, DaemonSet
from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.shapes import Shape
from core.model.tracked import Purpose, TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.filters.resources import big_enough
from core.placement.holds import Hold, Holds, stand_in
from core.placement.matching import nodes_named, nodes_selected_by, nodes_tolerated_by
from core.placement.table import Row
from core.placement.tally import Tally

HOLD_SECONDS = 300
# Most pods land within this. Until then, a backlog is not rewritten to say that it waits for one.
_BRIEF_SECONDS = 10

# A DaemonSet's namespace and UID. A pod that claims an owner in another namespace has none.
_Owner = tuple[str, str]


@dataclass(slots=True)
class _Daemon:
    model: TrackedPod
    # The nodes that miss its pod, whether the hold there still stands or has lapsed.
    missing: set[str] = field(default_factory=set)
    # The same as rows, so that a pod's landing costs no pass over them. Any node's change ends it.
    rows: Mask | None = None


class Daemons(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._daemons: dict[_Owner, _Daemon] = {}
        self._landed: dict[_Owner, Tally] = {}
        self._pending: dict[tuple[_Owner, str], TrackedPod] = {}
        self._stale: dict[_Owner, None] = {}
        self._restarts: list[tuple[_Owner, str]] = []

    @property
    def is_stale(self) -> bool:
        return bool(self._stale)

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if owner := _owner_of(pod):
            self._landed.setdefault(owner, Tally()).add(row.index, sign)
            if not self._landed[owner]:
                del self._landed[owner]
            self._stale[owner] = None

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(subject := new or old, DaemonSet):
            self._daemon_changed(subject, exists=new is not None)
        elif isinstance(subject, Node) and not (
            isinstance(old, Node) and new and subject.places_like(old)
        ):
            for owner, daemon in self._daemons.items():
                self._stale[owner] = daemon.rows = None
            if not isinstance(old, Node) or old.spec != subject.spec:
                self._restarts += [(owner, subject.metadata.name) for owner in self._daemons]

    def expect(self, pod: TrackedPod, *, pending: bool) -> None:
        """A real pod is held in place of its template, since admission may have enlarged it."""
        if (owner := _owner_of(pod)) is None:
            return
        key = (owner, pod.shape.pinned_node)
        if pending:
            self._pending[key] = stand_in(pod)
        elif key in self._pending and self._pending[key].pod.metadata.uid == pod.pod.metadata.uid:
            del self._pending[key]
        holds = self.cluster.index(Holds)
        if pending and (hold := holds.get(key)):
            holds.put(key, replace(hold, pod=self._pending[key]))

    def refresh(self, timers: Timers) -> None:
        """Bring the holds up to date. Call it before placing any pod, and outside any trial."""
        for owner, node in self._restarts:
            if (daemon := self._daemons.get(owner)) and node in daemon.missing:
                daemon.missing.remove(node)
                self._end((owner, node), timers)
        self._restarts.clear()
        for owner in self._stale:
            if daemon := self._daemons.get(owner):
                self._refresh(owner, daemon, timers)
        self._stale.clear()

    def _daemon_changed(self, source: DaemonSet, *, exists: bool) -> None:
        meta = source.metadata
        owner, pod = (meta.namespace, meta.uid), source.model_pod()
        shape = Shape(meta.namespace, pod.spec)
        daemon = self._daemons.get(owner)
        wanted = exists and not meta.deletion_timestamp and not shape.flaw
        if daemon and wanted and daemon.model.pod == pod:
            return
        if daemon:
            for node in self._daemons.pop(owner).missing:
                self.cluster.index(Holds).drop((owner, node))
        if wanted:
            self._daemons[owner] = _Daemon(TrackedPod(pod, shape, shape.request))
            self._stale[owner] = None

    def _refresh(self, owner: _Owner, daemon: _Daemon, timers: Timers) -> None:
        table = self.cluster.table
        wanting = self._belongs(daemon.model)
        if landed := self._landed.get(owner):
            wanting &= landed.column(table.size) == 0

        def names(rows: Mask) -> set[str]:
            return {table.row_at(index).name for index in np.flatnonzero(rows).tolist()}

        if daemon.rows is None or len(daemon.rows) != table.size:
            missing = names(wanting)
            ended, begun = daemon.missing - missing, missing - daemon.missing
        else:
            ended, begun = names(daemon.rows & ~wanting), names(wanting & ~daemon.rows)
        for node in sorted(ended):
            self._end((owner, node), timers)
        for node in sorted(begun):
            key = (owner, node)
            pod = self._pending.get(key, daemon.model)
            self.cluster.index(Holds).put(key, Hold(pod, node, inf, Purpose.DAEMON, brief=True))
            timers.after(_BRIEF_SECONDS, key, partial(self._linger, key, timers))
        daemon.missing -= ended
        daemon.missing |= begun
        daemon.rows = wanting

    def _belongs(self, model: TrackedPod) -> Mask:
        table, spec = self.cluster.table, model.pod.spec
        mask = nodes_selected_by(table, spec) & big_enough(table, model.request)
        if spec.node_name:
            mask &= nodes_named(table, (spec.node_name,))
        return mask & nodes_tolerated_by(table, spec.tolerations + STARTING_UP)

    def _linger(self, key: Hashable, timers: Timers) -> None:
        holds = self.cluster.index(Holds)
        if hold := holds.get(key):
            holds.put(key, replace(hold, brief=False))
            timers.after(HOLD_SECONDS - _BRIEF_SECONDS, key, partial(holds.drop, key))

    def _end(self, key: Hashable, timers: Timers) -> None:
        self.cluster.index(Holds).drop(key)
        timers.cancel(key)


def _owner_of(pod: TrackedPod) -> _Owner | None:
    meta = pod.pod.metadata
    owner = meta.controller
    return (meta.namespace, owner.uid) if owner and owner.is_daemon_set else None
