"""What pods with the same scheduling fields share, worked out once."""

from functools import cached_property
from weakref import WeakValueDictionary

import msgspec

from core.model.errors import InvalidInput
from core.model.pods import Affinity, Pod, PodSpec, PodStatus, SpreadConstraint
from core.model.queries import Query, Terms, peers_in, requirements_of
from core.model.resources import MAX_AMOUNT, Amounts, is_class_resource, request_of
from core.model.selectors import NodeSelector

ANY_ADDRESS = "0.0.0.0"
_NO_TERMS = Terms("", PodSpec())


class Shape:
    """A namespace and a spec, less the spec's node and volumes. Compared by identity."""

    def __init__(self, namespace: str, spec: PodSpec) -> None:
        self.namespace = namespace
        self.spec = spec
        self.request: Amounts = {"pods": 1}
        self.flaw = ""
        self._last_sized: tuple[PodStatus, Amounts] | None = None
        try:
            self.request = request_of(Pod(spec=spec))
        except InvalidInput as error:
            self.flaw = str(error)
        for name, amount in self.request.items():
            if amount > MAX_AMOUNT:
                self.flaw = f"{name}: the request is beyond what any node can have"
            elif is_class_resource(name):
                self.flaw = f"{name}: ask for these with a claim, under spec.resourceClaims"

    def request_given(self, status: PodStatus) -> Amounts:
        """Its own request, unless a resize makes that of a pod with this status differ."""
        if not status.container_statuses and not status.init_container_statuses:
            return self.request
        if self._last_sized is None or self._last_sized[0] != status:
            try:
                sized: Amounts = request_of(Pod(spec=self.spec, status=status))
            except InvalidInput:
                sized = self.request
            self._last_sized = status, self.request if sized == self.request else sized
        return self._last_sized[1]

    @cached_property
    def spreads(self) -> dict[str, list[tuple[SpreadConstraint, Query]]]:
        """By `whenUnsatisfiable`, each constraint with the pods that its selector counts."""
        found: dict[str, list[tuple[SpreadConstraint, Query]]] = {}
        for each in self.spec.topology_spread_constraints:
            peers = peers_in(self.namespace, requirements_of(each.label_selector))
            found.setdefault(each.when_unsatisfiable, []).append((each, peers))
        return found

    @cached_property
    def terms(self) -> Terms:
        return _NO_TERMS if self.spec.affinity == Affinity() else Terms(self.namespace, self.spec)

    @cached_property
    def pinned_node(self) -> str:
        """The one node that its affinity names, as on a DaemonSet's pod, or an empty string."""
        match self.spec.affinity.node_affinity.required:
            case NodeSelector((term,)):
                for field in term.match_fields:
                    if field.operator == "In" and len(field.values) == 1:
                        return field.values[0]
        return ""

    @cached_property
    def host_ports(self) -> frozenset[tuple[str, int, str]]:
        """Protocol, port and address. Ordinary init containers are done before these matter."""
        spec = self.spec
        running = (*spec.containers, *(c for c in spec.init_containers if c.is_sidecar))
        return frozenset(
            (port.protocol or "TCP", number, port.host_ip or ANY_ADDRESS)
            for container in running
            for port in container.ports
            # The API server makes this copy on pods, but not on templates.
            if (number := port.host_port or (port.container_port if spec.host_network else 0))
        )


class Shapes:
    """Interns shapes. Apart from the latest, one lives only as long as some pod has it."""

    def __init__(self) -> None:
        self._known: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()
        self._latest = Shape("", PodSpec())

    def of(self, pod: Pod) -> Shape:
        namespace = pod.metadata.namespace
        spec = msgspec.structs.replace(pod.spec, node_name="", volumes=())
        if spec != self._latest.spec or namespace != self._latest.namespace:
            key = msgspec.msgpack.encode((namespace, spec))
            self._latest = self._known.get(key) or Shape(namespace, spec)
            self._known[key] = self._latest
        return self._latest
