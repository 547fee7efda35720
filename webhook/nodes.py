"""The mutations that say where a pod may run: its node pool, and a pin in place of `nodeName`."""

from core.config.pools import NodePool, PoolToleration, check_fits_pool
from core.model.selectors import NodeSelectorTerm, Requirement
from core.model.taints import Toleration
from webhook.patches import add, append_items, remove, set_entries
from webhook.review import NewPodSpec, Patch

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_AFFINITY = "/spec/affinity/nodeAffinity"


def join_pool(spec: NewPodSpec, pool: NodePool) -> Patch:
    """Raises `InvalidInput` if the pod asks for nodes that cannot be in the pool."""
    selector = dict(pool.selector)
    check_fits_pool(spec.node_selector, _required_terms(spec), selector)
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
