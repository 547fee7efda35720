"""The mutations that say where a pod may run: its node pool, and a pin in place of `nodeName`."""

from core.config.pools import NodePool, PoolToleration
from core.model.errors import InvalidInput, quoted
from core.model.selectors import NodeSelectorTerm, Requirement
from core.model.taints import Toleration
from webhook.patches import add, append_items, remove, set_entries
from webhook.review import NewPodSpec, Patch

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_AFFINITY = "/spec/affinity/nodeAffinity"


def join_pool(spec: NewPodSpec, pool: NodePool) -> Patch:
    """Raises `InvalidInput` if the pod asks for nodes that cannot be in the pool."""
    selector = dict(pool.selector)
    _check_selector(spec, selector)
    _check_affinity(spec, selector)
    missing = [each for each in pool.tolerations if not _has(spec, each)]
    return [
        *set_entries("/spec/nodeSelector", spec.node_selector, selector),
        *append_items("/spec/tolerations", spec.tolerations, missing),
    ]


def pin_to_node(spec: NewPodSpec) -> Patch:
    """Turns `nodeName`, which skips the scheduler and so every quota, into a required affinity."""
    if not spec.node_name:
        return []
    pin = [Requirement("metadata.name", "In", (spec.node_name,))]
    required = {"nodeSelectorTerms": [{"matchFields": pin}]}
    patch = [remove("/spec/nodeName")]
    if spec.affinity is None:
        patch.append(add("/spec/affinity", {"nodeAffinity": {_REQUIRED: required}}))
    elif spec.affinity.node_affinity is None:
        patch.append(add(_NODE_AFFINITY, {_REQUIRED: required}))
    elif spec.affinity.node_affinity.required is None:
        patch.append(add(f"{_NODE_AFFINITY}/{_REQUIRED}", required))
    # Terms are alternatives, so each gets the pin. An empty one matches no node and stays so.
    for index, term in enumerate(_required_terms(spec)):
        if term.match_expressions or term.match_fields:
            path = f"{_NODE_AFFINITY}/{_REQUIRED}/nodeSelectorTerms/{index}/matchFields"
            patch += append_items(path, term.match_fields, pin)
    return patch


def _has(spec: NewPodSpec, wanted: PoolToleration) -> bool:
    """`tolerationSeconds` is left out: a pod that already tolerates the taint keeps its own."""
    operators = (wanted.operator,) if wanted.operator == "Exists" else ("", "Equal")
    return any(
        Toleration(wanted.key, operator, wanted.value, wanted.effect) in spec.tolerations
        for operator in operators
    )


def _required_terms(spec: NewPodSpec) -> tuple[NodeSelectorTerm, ...]:
    affinity = spec.affinity.node_affinity if spec.affinity else None
    return affinity.required.node_selector_terms if affinity and affinity.required else ()


def _check_selector(spec: NewPodSpec, selector: dict[str, str]) -> None:
    for key, value in selector.items():
        if (own := spec.node_selector.get(key, value)) != value:
            raise InvalidInput(
                f"the pod's nodeSelector has {key}={quoted(own)}, but its namespace's node pool "
                f"has {key}={quoted(value)}; remove it from the pod or make them agree"
            )


def _check_affinity(spec: NewPodSpec, selector: dict[str, str]) -> None:
    conflicts = [_conflict(term, selector) for term in _required_terms(spec)]
    if conflicts and all(conflicts) and (first := conflicts[0]):
        raise InvalidInput(
            f"the pod's node affinity requires {first.key} {quoted(first.operator)} "
            f"{quoted(list(first.values))}, but its namespace's node pool has "
            f"{first.key}={quoted(selector[first.key])}; remove it from the pod or make them agree"
        )


def _conflict(term: NodeSelectorTerm, selector: dict[str, str]) -> Requirement | None:
    for each in term.match_expressions:
        if each.key in selector and not each.accepts(selector[each.key]):
            return each
    return None
