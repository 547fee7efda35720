"""Checks stored placements against Kubernetes' rules, sharing no code with Corral.

A rule takes the whole placement and yields a sentence for each fault, so a rule about several
nodes fits as well as one about a single pod. Add it to RULES.
"""

from collections import Counter, defaultdict
from functools import cache
from itertools import combinations

from kubernetes.utils import parse_quantity

from tests.bench.device_rules import devices
from tests.bench.placement import (
    Placement,
    meets_node_affinity,
    meets_node_selector,
    name_of,
    untolerated,
)
from tests.bench.topology_rules import anti_affinity, spread
from tests.bench.volume_rules import volumes

amount = cache(parse_quantity)


def faults(nodes, pods, others=()):
    """`others` are the claims, volumes, CSINodes and namespaces that the pods refer to."""
    placement = Placement(nodes, pods, others)
    return [fault for rule in RULES for fault in rule(placement)]


def known_nodes(placement):
    for name in placement.pods_on.keys() - placement.nodes.keys():
        yield f"pods are bound to {name}, which does not exist"


def resources(placement):
    for node, pods in placement.by_node():
        used = Counter(pods=len(pods))
        for pod in pods:
            used.update(_request(pod["spec"]))
        for resource, total in used.items():
            room = amount(node["status"]["allocatable"].get(resource, "0"))
            if total > room:
                yield f"{name_of(node)} has {room} {resource}, and its pods ask for {total}"


def taints(placement):
    for pod, node in placement.pairs():
        for taint in untolerated(pod["spec"], node):
            yield f"{name_of(pod)} does not tolerate {taint['key']} on {name_of(node)}"


def node_selection(placement):
    for pod, node in placement.pairs():
        if not meets_node_selector(pod["spec"], node):
            yield f"{name_of(node)} does not match the node selector of {name_of(pod)}"
        if not meets_node_affinity(pod["spec"], node):
            yield f"{name_of(node)} does not match the node affinity of {name_of(pod)}"


def host_ports(placement):
    for node, pods in placement.by_node():
        claims = defaultdict(list)
        for pod in pods:
            sidecars = filter(_is_sidecar, pod["spec"].get("initContainers", ()))
            for container in (*pod["spec"]["containers"], *sidecars):
                for port in container.get("ports", ()):
                    if port.get("hostPort"):
                        key = port["hostPort"], port.get("protocol", "TCP")
                        claims[key].append(port.get("hostIP") or "0.0.0.0")
        for (number, protocol), addresses in claims.items():
            if any(a == b or "0.0.0.0" in (a, b) for a, b in combinations(addresses, 2)):
                yield f"host port {number}/{protocol} is taken twice on {name_of(node)}"


RULES = (
    known_nodes,
    resources,
    taints,
    node_selection,
    host_ports,
    anti_affinity,
    spread,
    volumes,
    devices,
)


def _amounts(quantities):
    return Counter({resource: amount(text) for resource, text in quantities.items()})


def _asked(holder):
    return _amounts(holder.get("resources", {}).get("requests", {}))


def _is_sidecar(container):
    return container.get("restartPolicy") == "Always"


def _request(spec):
    sidecars, start_peak = Counter(), Counter()
    for container in spec.get("initContainers", ()):
        start_peak |= sidecars + _asked(container)
        if _is_sidecar(container):
            sidecars += _asked(container)
    containers = sum(map(_asked, spec["containers"]), sidecars) | start_peak
    return Counter({**containers, **_asked(spec)}) + _amounts(spec.get("overhead", {}))
