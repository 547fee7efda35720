"""The validator's rules about where pods are in relation to each other.

They judge the end state, so they assume that no pod was removed or relabelled on the way, and
that all the pods that a spread constraint counts carry it.
"""

import json
from collections import defaultdict

from tests.bench.placement import (
    REQUIRED,
    labels_of,
    meets_node_affinity,
    meets_node_selector,
    name_of,
    selects,
    untolerated,
)

_DECIDES_DOMAINS = ("topologySpreadConstraints", "nodeSelector", "affinity", "tolerations")


def anti_affinity(placement):
    shunned_by_term = {}
    for pod, node in placement.pairs():
        for term in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
            key = json.dumps([pod["metadata"]["namespace"], term])
            if key not in shunned_by_term:
                shunned_by_term[key] = _shunned(placement, pod, term)
            domain = labels_of(node).get(term["topologyKey"])
            if others := [each for each in shunned_by_term[key][domain] if each is not pod]:
                yield f"{name_of(pod)} has anti-affinity to {name_of(others[0])}, also in {domain}"


def spread(placement):
    judged = set()
    for pod, node in placement.pairs():
        for constraint in pod["spec"].get("topologySpreadConstraints", ()):
            if constraint["whenUnsatisfiable"] != "DoNotSchedule":
                continue
            if constraint["topologyKey"] not in labels_of(node):
                yield f"{name_of(pod)} is spread by a label that {name_of(node)} lacks"
            fields = [pod["spec"].get(field) for field in _DECIDES_DOMAINS]
            own = [labels_of(pod).get(key) for key in constraint.get("matchLabelKeys", ())]
            key = json.dumps([pod["metadata"]["namespace"], constraint, own, fields])
            if key not in judged:
                judged.add(key)
                yield from _skew(placement, pod, constraint)


def _shunned(placement, pod, term):
    by_domain = defaultdict(list)
    for other in placement.selected(term.get("labelSelector")):
        node = placement.node_of(other)
        if node and term["topologyKey"] in labels_of(node) and _covers(placement, pod, term, other):
            by_domain[labels_of(node)[term["topologyKey"]]].append(other)
    return by_domain


def _covers(placement, pod, term, other):
    namespace, named = other["metadata"]["namespace"], term.get("namespaces")
    if "namespaceSelector" not in term:
        return namespace in (named or [pod["metadata"]["namespace"]])
    stored = placement.others.get(("Namespace", namespace), {"metadata": {}})
    return namespace in (named or ()) or selects(term["namespaceSelector"], labels_of(stored))


def _skew(placement, pod, constraint):
    key = constraint["topologyKey"]
    domains = {
        name: labels_of(node)[key]
        for name, node in placement.nodes.items()
        if _is_counted(pod["spec"], constraint, node)
    }
    counts, unbound = dict.fromkeys(domains.values(), 0), 0
    own = {each: labels_of(pod).get(each) for each in constraint.get("matchLabelKeys", ())}
    for other in placement.selected(constraint.get("labelSelector")):
        alike = all(value in (None, labels_of(other).get(each)) for each, value in own.items())
        if alike and other["metadata"]["namespace"] == pod["metadata"]["namespace"]:
            if "nodeName" not in other["spec"]:
                unbound += 1
            elif other["spec"]["nodeName"] in domains:
                counts[domains[other["spec"]["nodeName"]]] += 1
    most = max(counts.values(), default=0)
    floor = most - constraint["maxSkew"]
    too_few_domains = len(counts) < constraint.get("minDomains", 1)
    # A scheduler that was stopped may have placed pods whose binds never arrived.
    missing = sum(floor - count for count in counts.values() if count < floor)
    if missing > unbound or (too_few_domains and floor > 0):
        yield f"the spread of {name_of(pod)} by {key} is too uneven, with {most} in one domain"


def _is_counted(spec, constraint, node):
    for each in spec["topologySpreadConstraints"]:
        hard = each["whenUnsatisfiable"] == "DoNotSchedule"
        if hard and each["topologyKey"] not in labels_of(node):
            return False
    if constraint.get("nodeTaintsPolicy") == "Honor" and untolerated(spec, node):
        return False
    return constraint.get("nodeAffinityPolicy") == "Ignore" or (
        meets_node_selector(spec, node) and meets_node_affinity(spec, node)
    )
