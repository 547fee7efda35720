"""The status of PodGroups. Some controllers create no pod until it has left `Pending`.

A group without pods has no user yet and holds nothing. So it is admitted unless it could never be
within the quota of the queue that it names, and its pods then wait like any others.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from core.config.filtering import is_processed
from core.engine.gangs.gang import Gang
from core.engine.workbench import Workbench
from core.model import keys
from core.model.actions import Patch
from core.model.dialects import POD_GROUPS, Reference
from core.model.errors import InvalidInput
from core.model.groups import PodGroup
from core.model.objects import Namespace
from core.model.quantity import format_amount

_PENDING, _RUNNING, _REFUSED = "Pending", "Running", "Unschedulable"
_RETRY_SECONDS = 15


class Phases:
    def __init__(self, bench: Workbench, gang_of: Callable[[Reference], Gang | None]) -> None:
        self.is_dormant = False
        self._bench = bench
        self._cluster = bench.books.cluster
        self._gang_of = gang_of
        self._stale: dict[Reference, None] = {}
        # The last write ordered for each group: the version that it was for, and what it said.
        self._ordered: dict[Reference, tuple[str, tuple[str, str]]] = {}
        # The last phase of ours that was stored. Another controller may refine it since.
        self._stored: dict[Reference, str] = {}

    @property
    def is_stale(self) -> bool:
        return bool(self._stale)

    def touch(self, reference: Reference) -> None:
        if reference.kind in POD_GROUPS and not self.is_dormant:
            self._stale[reference] = None

    def touch_all(self, namespace: str | None = None) -> None:
        for kind in () if self.is_dormant else POD_GROUPS:
            for key, group in self._cluster.objects(kind).items():
                if namespace in (None, group.metadata.namespace):
                    self.touch(Reference(kind, key))

    def rejected(self, group: PodGroup) -> None:
        reference = Reference(type(group), group.metadata.key)
        self._bench.timers.after(_RETRY_SECONDS, (self, reference), partial(self._retry, reference))

    def review(self) -> None:
        stale, self._stale = self._stale, {}
        for reference in stale:
            group = self._cluster.objects(reference.kind).get(reference.key)
            if isinstance(group, PodGroup) and not group.metadata.deletion_timestamp:
                self._review(reference, group)
            else:
                self._ordered.pop(reference, None)
                self._stored.pop(reference, None)

    def _retry(self, reference: Reference) -> None:
        self._ordered.pop(reference, None)
        self.touch(reference)

    def _review(self, reference: Reference, group: PodGroup) -> None:
        gang, stored = self._gang_of(reference), group.status.phase
        has_pods = gang is not None and gang.has_real_members
        if not has_pods and not self._is_opted_in(group.metadata.namespace):
            return
        is_held = stored in ("", _PENDING) and stored != group.ADMITTED
        if not (has_pods or is_held or stored == _RUNNING):
            return
        objection = self._objection(group) if is_held and not has_pods else ""
        has_nodes = gang is not None and gang.has_holders
        phase = _PENDING if objection else _RUNNING if has_nodes else group.ADMITTED
        said = (each.message for each in group.status.conditions or () if each.type == _REFUSED)
        was_objection = next(said, "") if is_held else ""
        if (stored, was_objection) == (phase, objection):
            self._stored[reference] = phase
            return
        order = group.metadata.resource_version, (phase, objection)
        is_refined = not is_held and self._stored.get(reference) == phase
        if not is_refined and self._ordered.get(reference) != order:
            self._ordered[reference] = order
            status: dict[str, object] = {"phase": phase}
            if objection != was_objection:
                why = {"type": _REFUSED, "status": "True", "reason": "QuotaExceeded"}
                status["conditions"] = [why | {"message": objection}] if objection else None
            self._bench.actions.append(Patch(group, {"status": status}, group.STATUS_SUBRESOURCE))

    def _is_opted_in(self, name: str) -> bool:
        namespace = self._cluster.objects(Namespace).get(name)
        if namespace is None or namespace.metadata.labels.get(keys.ENABLED) != "true":
            return False
        return is_processed(namespace.metadata, self._bench.settings)

    def _objection(self, group: PodGroup) -> str:
        """An invalid group is admitted, so that its pods can say what is wrong."""
        name = group.queue.lower()
        queue = self._bench.books.ledger.tree.get(f"root.{name.removeprefix('root.')}")
        rules = self._bench.settings.partition.rules
        is_obeyed = bool(rules) and rules[0].name == "provided"
        with suppress(InvalidInput):
            needs = group.declaration().resources
            for account in (each.account for each in queue.lineage) if queue and is_obeyed else ():
                for resource, cap in account.caps.items():
                    if needs.get(resource, 0) > cap:
                        most, asked = (format_amount(resource, n) for n in (cap, needs[resource]))
                        return f"{account.title} allows {most} {resource}, and this needs {asked}."
        return ""
