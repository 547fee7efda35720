"""Node selectors, evaluated for every node at once. The masks may be shared: do not write."""

import numpy as np

from core.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from core.placement.columns import MISSING, Mask
from core.placement.table import NodeTable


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
            mask &= _labelled(table, requirement)
        return mask

    return table.memo(requirements, compute)


def _labelled(table: NodeTable, requirement: Requirement) -> Mask:
    # A label such as the host name has a value for each node, too many to ask about one by one.
    column = table.label(requirement.key)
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
    mask = np.zeros(table.size, np.bool_)
    if field.key != "metadata.name" or field.operator not in ("In", "NotIn"):
        return mask
    mask[[table.by_name[name].index for name in field.values if name in table.by_name]] = True
    return mask if field.operator == "In" else ~mask
