"""Which pods an affinity term or a spread constraint is about, as values that pods can share."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec

from core.model.objects import Meta
from core.model.pods import PodAffinityTerm, PodSpec
from core.model.selectors import LabelSelector, Requirement, matches

# Facts about a pod that a query treats like labels. No real label has such a key.
NAMESPACE = "/namespace"
CONTROLLER = "/controller"

NamespaceLabels = Callable[[str], Mapping[str, str]]

_NOTHING = (Requirement(NAMESPACE, "In", ()),)


def facts_of(meta: Meta) -> dict[str, str]:
    controller = meta.controller
    return {
        **meta.labels,
        NAMESPACE: meta.namespace,
        CONTROLLER: controller.uid if controller else "",
    }


def fact_of(meta: Meta, key: str) -> str | None:
    if key == NAMESPACE:
        return meta.namespace
    return facts_of(meta)[key] if key == CONTROLLER else meta.labels.get(key)


class Scope(NamedTuple):
    """The namespaces that are named, and those that the selector matches."""

    names: tuple[str, ...]
    selector: tuple[Requirement, ...]


class Query(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    requirements: tuple[Requirement, ...]
    scopes: tuple[Scope, ...] = ()
    skips_terminating: bool = False

    def matches(self, facts: Mapping[str, str], labels_of: NamespaceLabels) -> bool:
        return matches(self.requirements, facts) and self.reaches(facts[NAMESPACE], labels_of)

    def reaches(self, namespace: str, labels_of: NamespaceLabels) -> bool:
        return not self.scopes or all(
            namespace in scope.names or matches(scope.selector, labels_of(namespace))
            for scope in self.scopes
        )


def requirements_of(selector: LabelSelector | None) -> tuple[Requirement, ...]:
    return _NOTHING if selector is None else selector.requirements


def peers_in(namespace: str, requirements: tuple[Requirement, ...]) -> Query:
    """The pods that a spread constraint counts."""
    return Query((*requirements, Requirement(NAMESPACE, "In", (namespace,))), (), True)


class Term(NamedTuple):
    query: Query
    topology_key: str
    # Above zero it attracts and below zero it repels. Zero marks a required anti-affinity.
    weight: int = 0


class Terms:
    """A spec's pod affinity and anti-affinity. `namespace` is that of the pod carrying them."""

    def __init__(self, namespace: str, spec: PodSpec) -> None:
        near, apart = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity

        def term(source: PodAffinityTerm, weight: int) -> Term:
            return Term(_query(namespace, source), source.topology_key, weight)

        self.near = tuple(term(each, 1) for each in near.required)
        self.apart = tuple(term(each, 0) for each in apart.required)
        self.preferred = tuple(
            term(each.pod_affinity_term, sign * each.weight)
            for sign, source in ((1, near), (-1, apart))
            for each in source.preferred
            if each.weight
        )
        # A neighbour counts for required affinity only if it meets every term at once.
        self.neighbours = _all_of(each.query for each in self.near)
        self.carried = self.near + self.apart + self.preferred


def _query(namespace: str, term: PodAffinityTerm) -> Query:
    requirements = requirements_of(term.label_selector)
    if term.namespace_selector is None:
        return Query((*requirements, Requirement(NAMESPACE, "In", term.namespaces or (namespace,))))
    selector = term.namespace_selector.requirements
    return Query(requirements, (Scope(term.namespaces, selector),) if selector else ())


def _all_of(queries: Iterable[Query]) -> Query:
    requirements: tuple[Requirement, ...] = ()
    scopes: tuple[Scope, ...] = ()
    for query in queries:
        requirements += query.requirements
        scopes += query.scopes
    return Query(requirements, scopes)
