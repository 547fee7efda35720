"""Checks stored placements against Kubernetes' rules, sharing no code with Corral.

A rule takes the whole placement and yields a sentence for each fault, so a rule about several
nodes fits as well as one about a single pod. Add it to RULES.
"""

from collections import Counter, defaultdict
from functools import cache
from itertools import combinations

from kubernetes.utils import parse_quantity

amount = cache(parse_quantity)


class Placement:
    """The API server's JSON for nodes, and for the pods that hold room on them."""

    def __init__(self, nodes, pods):
        self.nodes = {node["metadata"]["name"]: node for node in nodes}
        self.pods_on = defaultdict(list)
        for pod in pods:
            finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
            if pod["spec"].get("nodeName") and not finished:
                self.pods_on[pod["spec"]["nodeName"]].append(pod)

    def by_node(self):
        return ((node, self.pods_on.get(name, ())) for name, node in self.nodes.items())

    def pairs(self):
        return ((pod, node) for node, pods in self.by_node() for pod in pods)


def faults(nodes, pods):
    placement = Placement(nodes, pods)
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
                yield f"{_name(node)} has {room} {resource}, and its pods ask for {total}"


def taints(placement):
    for pod, node in placement.pairs():
        present = list(node["spec"].get("taints", ()))
        if node["spec"].get("unschedulable"):
            present.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
        tolerations = pod["spec"].get("tolerations", ())
        for taint in present:
            if taint["effect"] == "PreferNoSchedule":
                continue
            if not any(_tolerates(toleration, taint) for toleration in tolerations):
                yield f"{_name(pod)} does not tolerate {taint['key']} on {_name(node)}"


def node_selection(placement):
    for pod, node in placement.pairs():
        labels = node["metadata"].get("labels", {})
        if not pod["spec"].get("nodeSelector", {}).items() <= labels.items():
            yield f"{_name(node)} does not match the node selector of {_name(pod)}"
        affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
        required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
        if required and not any(_term_holds(term, node) for term in required["nodeSelectorTerms"]):
            yield f"{_name(node)} does not match the node affinity of {_name(pod)}"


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
                yield f"host port {number}/{protocol} is taken twice on {_name(node)}"


RULES = (known_nodes, resources, taints, node_selection, host_ports)


def _name(obj):
    return "/".join(filter(None, (obj["metadata"].get("namespace"), obj["metadata"]["name"])))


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


def _tolerates(toleration, taint):
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("key") not in (None, "", taint["key"]):
        return False
    if toleration.get("operator") == "Exists":
        return True
    return toleration.get("value", "") == taint.get("value", "")


def _term_holds(term, node):
    labels, fields = node["metadata"].get("labels", {}), {"metadata.name": _name(node)}
    verdicts = [_holds(expression, labels) for expression in term.get("matchExpressions", ())]
    verdicts += [_holds(expression, fields) for expression in term.get("matchFields", ())]
    return bool(verdicts) and all(verdicts)


def _holds(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values", ())
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case operator:
            if value is None or not value.removeprefix("-").isdecimal():
                return False
            return {"Gt": int(value) > int(values[0]), "Lt": int(value) < int(values[0])}[operator]
