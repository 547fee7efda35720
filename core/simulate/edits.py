"""How a waiting pod's owner could write it differently, so that it has a queue or fits a node."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from core.engine.questions.inquiry import Inquiry
from core.engine.questions.misses import Miss, nearest_misses
from core.model import keys
from core.model.nodes import Health, Node, health_of
from core.model.pods import Container, Pod, PodSpec, Requirements
from core.model.quantity import format_amount
from core.model.resources import Amounts, describe
from core.model.taints import Toleration, repelling
from core.model.tracked import TrackedPod
from core.placement.matching import nodes_selected_by

_LOOKED_AT_NODES = 200


class Edit(NamedTuple):
    pod: Pod
    # Each follows "submit the pod again".
    differences: list[str]


def in_another_queue(inquiry: Inquiry, pod: TrackedPod) -> Edit | None:
    paths = (queue.path for queue in inquiry.books.ledger.tree if not queue.config.is_parent)
    path = next((p for p in paths if inquiry.membership.next_queue(pod, p) == p), None)
    if path is None:
        return None
    meta = pod.pod.metadata
    labels = meta.labels | dict.fromkeys(
        {keys.QUEUE, *meta.labels.keys() & {keys.SHORT_QUEUE}}, path
    )
    edited = replace(pod.pod, metadata=replace(meta, labels=labels))
    return Edit(edited, [f"with the label {keys.QUEUE}={path}"])


def cut_to_fit(inquiry: Inquiry, pod: TrackedPod) -> Edit | None:
    """For a pod that no node would take even if empty: to fit the nearest healthy one."""
    cluster, spec, edits = inquiry.books.cluster, pod.pod.spec, []
    if pod.party or not (miss := nearest_healthy(inquiry, pod, among=cluster.objects(Node))):
        return None
    node = cluster.objects(Node)[miss.node]
    if taints := repelling(node.taints, spec.tolerations):
        added = (Toleration(each.key, "Equal", each.value, each.effect) for each in taints)
        spec = replace(spec, tolerations=(*spec.tolerations, *added))
        edits.append(f"with a toleration for {', '.join(map(str, taints))}")
    labels = node.metadata.labels
    if unmet := {k: v for k, v in spec.node_selector.items() if labels.get(k) != v}:
        kept = {k: v for k, v in spec.node_selector.items() if k not in unmet}
        spec = replace(spec, node_selector=kept)
        edits.append(f"without the node selector {','.join(map('='.join, unmet.items()))}")
    row = cluster.table.by_name[miss.node]
    if not nodes_selected_by(cluster.table, spec)[row.index]:
        nodes_wanted = replace(spec.affinity.node_affinity, required=None)
        spec = replace(spec, affinity=replace(spec.affinity, node_affinity=nodes_wanted))
        edits.append("without its required node affinity")
    too_much = [name for name, n in pod.request.items() if row.room(name) < n]
    if cut := {name: miss.free[name] or row.allocatable.get(name, 0) for name in too_much}:
        if not all(cut.values()):
            return None
        spec = _asking_for(spec, {**pod.shape.request, **cut})
        edits.append(f"asking for {describe(cut)} in all")
    return Edit(replace(pod.pod, spec=spec), edits) if edits else None


def nearest_healthy(inquiry: Inquiry, pod: TrackedPod, among: Collection[str]) -> Miss | None:
    cluster = inquiry.books.cluster
    for miss in nearest_misses(cluster, pod, _LOOKED_AT_NODES):
        if miss.node in among and health_of(cluster.objects(Node)[miss.node])[0] is Health.HEALTHY:
            return miss
    return None


def _asking_for(spec: PodSpec, request: Amounts) -> PodSpec:
    """The first container stands for the whole pod."""
    amounts = {name: format_amount(name, n) for name, n in request.items() if name != "pods"}
    first, *others = spec.containers or (Container(),)
    return replace(
        spec,
        containers=(
            replace(first, resources=Requirements(amounts)),
            *(replace(each, resources=Requirements()) for each in others),
        ),
        init_containers=tuple(replace(e, resources=Requirements()) for e in spec.init_containers),
        resources=None,
        overhead={},
    )
