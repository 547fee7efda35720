"""Selectors and tolerations, for every node at once. The masks may be shared: do not write."""

from collections.abc import Iterable

import numpy as np

from core.model.pods import PodSpec
from core.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, equalities
from core.model.taints import Toleration, repelling
from core.placement.columns import MISSING, Column, Mask
from core.placement.table import NodeTable


def nodes_selected_by(table: NodeTable, spec: PodSpec) -> Mask:
    """By `nodeSelector` and required node affinity. Both must hold."""
    mask = nodes_labelled(table, equalities(spec.node_selector))
    required = spec.affinity.node_affinity.required
    return mask if required is None else mask & nodes_matching(table, required)


def nodes_tolerated_by(table: NodeTable, tolerations: tuple[Toleration, ...]) -> Mask:
    return table.memo(
        (nodes_tolerated_by, tolerations),
        lambda: table.taints.where(lambda taints: not repelling(taints or (), tolerations)),
    )


def nodes_named(table: NodeTable, names: Iterable[str]) -> Mask:
    mask = np.zeros(table.size, np.bool_)
    mask[[table.by_name[name].index for name in names if name in table.by_name]] = True
    return mask


def nodes_matching(table: NodeTable, selector: NodeSelector) -> Mask:
    def compute() -> Mask:
        mask = np.zeros(table.size, np.bool_)
        for term in selector.node_selector_terms:
            mask |= nodes_matching_term(table, term)
        return mask

    return table.memo(selector, compute)


def nodes_matching_term(table: NodeTable, term: NodeSelectorTerm) -> Mask:
    if not term.match_expressions and not term.match_fields:
        return np.zeros(table.size, np.bool_)
    mask = nodes_labelled(table, term.match_expressions)
    for field in term.match_fields:
        mask = mask & _named(table, field)
    return mask


def nodes_labelled(table: NodeTable, requirements: tuple[Requirement, ...]) -> Mask:
    def compute() -> Mask:
        mask = table.present.copy()
        for requirement in requirements:
            mask &= meeting(table.label(requirement.key), requirement)
        return mask

    return table.memo(requirements, compute)


def meeting(column: Column[str], requirement: Requirement) -> Mask:
    # A label such as the host name has a value for each node, too many to ask about one by one.
    match requirement.operator:
        case "In":
            return column.among(requirement.values)
        case "NotIn":
            return ~column.among(requirement.values)
        case "Exists" | "DoesNotExist":
            has: Mask = column.ids != MISSING
            return has if requirement.operator == "Exists" else ~has
    return column.where(requirement.accepts)


def _named(table: NodeTable, field: Requirement) -> Mask:
    if field.key != "metadata.name" or field.operator not in ("In", "NotIn"):
        return np.zeros(table.size, np.bool_)
    mask = nodes_named(table, field.values)
    return mask if field.operator == "In" else ~mask
