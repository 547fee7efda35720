"""What the webhook would make of a new pod, as far as its namespace and the settings tell."""

from msgspec.structs import replace

from core.config.filtering import is_processed
from core.config.pools import check_fits_pool, namespace_pool
from core.config.settings import Settings
from core.model import keys
from core.model.gangs import gang_spec
from core.model.objects import Meta
from core.model.pods import Pod, PodSpec
from core.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from core.model.taints import Toleration
from core.model.users import User, format_user

# What the scheduler wrote on an earlier pod, of which this one may be a copy.
_RECORDS = frozenset(
    (
        *(keys.BOUND_QUEUE, keys.BOUND_APPLICATION, keys.BOUND_USER, keys.BOUND_SUBMITTED),
        *(keys.GANG_START, keys.GANG_DEADLINE, keys.PREEMPTIONS),
        *(keys.VOLUME_ATTEMPTS, keys.VOLUME_DEADLINE, keys.VOLUME_NODES),
    )
)


def afresh(pod: Pod) -> Pod:
    """As it was before any scheduler saw it."""
    annotations = {k: v for k, v in pod.metadata.annotations.items() if k not in _RECORDS}
    meta = replace(pod.metadata, annotations=annotations, deletion_timestamp=None)
    return Pod(meta, replace(pod.spec, node_name=""))


def admitted(pod: Pod, namespace: Meta, settings: Settings, user: User | None) -> Pod:
    """Raises `InvalidInput` for a pod that it would refuse. Without a user, any stamp stays."""
    is_managed = namespace.labels.get(keys.ENABLED) == "true" and is_processed(namespace, settings)
    if not is_managed and pod.spec.scheduler_name not in settings.scheduler_names:
        return pod
    if not settings.gangs_disabled:
        gang_spec(pod.metadata)
    meta, spec = afresh(pod).metadata, pod.spec
    if user and not settings.bypass_auth:
        meta = replace(meta, annotations=meta.annotations | {keys.USER_INFO: format_user(user)})
    if not is_managed:
        return Pod(meta, spec)
    pool, required = namespace_pool(namespace, settings.default_pool), _required(spec)
    check_fits_pool(spec.node_selector, required, dict(pool.selector))
    added = (Toleration(t.key, t.operator, t.value, t.effect) for t in pool.tolerations)
    spec = replace(
        _pinned(spec) if spec.node_name else spec,
        scheduler_name=settings.scheduler_names[0],
        node_selector=spec.node_selector | dict(pool.selector),
        tolerations=tuple(dict.fromkeys((*spec.tolerations, *added))),
    )
    return Pod(meta, spec)


def _required(spec: PodSpec) -> tuple[NodeSelectorTerm, ...]:
    required = spec.affinity.node_affinity.required
    return required.node_selector_terms if required else ()


def _pinned(spec: PodSpec) -> PodSpec:
    pin = (Requirement("metadata.name", "In", (spec.node_name,)),)
    terms = tuple(
        replace(term, match_fields=term.match_fields + pin) if term != NodeSelectorTerm() else term
        for term in _required(spec)
    )
    required = NodeSelector(terms or (NodeSelectorTerm(match_fields=pin),))
    nodes = replace(spec.affinity.node_affinity, required=required)
    return replace(spec, node_name="", affinity=replace(spec.affinity, node_affinity=nodes))
