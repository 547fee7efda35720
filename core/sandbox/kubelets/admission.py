"""The checks that a kubelet makes before it runs a pod, with a real kubelet's reasons.

They judge the scheduler's work, so they share the model with it but none of its filters.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from core.model.errors import InvalidInput
from core.model.nodes import Node
from core.model.pods import Pod, PodSpec
from core.model.resources import Amounts, amounts_of, request_of
from core.model.selectors import NodeSelectorTerm, equalities, matches
from core.model.taints import tolerated

HostPort = tuple[str, int, str]  # Protocol, port, address.

_ANY_ADDRESS = "0.0.0.0"


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str
    message: str


def judge(pod: Pod, node: Node, used: Amounts, ports: Collection[HostPort]) -> Refusal | None:
    """Why the node, with this much in use, cannot run the pod. `None` if it can."""
    try:
        return next(_refusals(pod, node, used, ports), None)
    except InvalidInput as error:
        return Refusal("UnexpectedAdmissionError", str(error))


def host_ports(spec: PodSpec) -> list[HostPort]:
    return [
        (port.protocol or "TCP", port.host_port, port.host_ip or _ANY_ADDRESS)
        for container in (*spec.containers, *(c for c in spec.init_containers if c.is_sidecar))
        for port in container.ports
        if port.host_port
    ]


def _refusals(
    pod: Pod, node: Node, used: Amounts, ports: Collection[HostPort]
) -> Iterator[Refusal]:
    room = amounts_of(node.status.allocatable)
    for name, wanted in request_of(pod).items():
        taken, capacity = used.get(name, 0), room.get(name, 0)
        if taken + wanted > capacity:
            yield Refusal(
                f"OutOf{name}",
                f"{name}: requested {wanted}, used {taken}, capacity {capacity}",
            )
    if not _selects(pod.spec, node):
        yield Refusal("NodeAffinity", "the node does not match its selector or required affinity")
    for port in host_ports(pod.spec):
        if any(_clash(port, other) for other in ports):
            yield Refusal("NodePorts", f"host port {port[1]}/{port[0]} is taken")
    for taint in node.taints:
        if taint.effect == "NoExecute" and not tolerated(taint, pod.spec.tolerations):
            yield Refusal("TaintToleration", f"it does not tolerate the taint {taint}")


def _clash(one: HostPort, other: HostPort) -> bool:
    return one == other or (one[:2] == other[:2] and _ANY_ADDRESS in (one[2], other[2]))


def _selects(spec: PodSpec, node: Node) -> bool:
    required = spec.affinity.node_affinity.required
    return matches(equalities(spec.node_selector), node.metadata.labels) and (
        required is None or any(_holds(term, node) for term in required.node_selector_terms)
    )


def _holds(term: NodeSelectorTerm, node: Node) -> bool:
    return (
        term != NodeSelectorTerm()
        and matches(term.match_expressions, node.metadata.labels)
        and matches(term.match_fields, {"metadata.name": node.metadata.name})
    )
