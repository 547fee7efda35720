"""Changes that an operator makes to a cluster, made to a stand-in."""

from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from core.config.configmaps import overlay
from core.config.findings import Kind, errors_in, summary
from core.config.review import review_configmap
from core.config.settings import queue_file_key
from core.engine.preemption.victims import can_ever_go
from core.model import keys
from core.model.devices import ResourceSlice
from core.model.errors import InvalidInput, quoted
from core.model.nodes import Health, Node, NodeSpec, health_of
from core.model.objects import ApiObject, ConfigMap, Meta
from core.model.pods import Pod
from core.model.quantity import format_amount
from core.model.resources import Amounts
from core.model.storage import CSINode
from core.model.taints import CORDON
from core.simulate.admission import afresh
from core.simulate.stand_in import StandIn

_HOSTNAME = "kubernetes.io/hostname"


def node_named(cluster: StandIn, name: str) -> Node:
    if (node := cluster.all(Node).get(name)) is None:
        raise InvalidInput(f"there is no node {quoted(name)}")
    return node


def add_nodes(cluster: StandIn, like: str, number: int, room: Amounts | None = None) -> list[Node]:
    """Healthy copies of a node, with copies of its devices and its DaemonSets' and static pods.

    `room` replaces some of its allocatable amounts.
    """
    model = node_named(cluster, like)
    more = {name: format_amount(name, amount) for name, amount in (room or {}).items()}
    status = replace(model.status, allocatable=model.status.allocatable | more)
    spec = NodeSpec(
        taints=tuple(
            taint
            for taint in model.spec.taints
            if health_of(Node(spec=NodeSpec(taints=(taint,))))[0] is Health.HEALTHY
        )
    )
    fixtures = [each.pod for each in cluster.engine.pods_on(like) if not can_ever_go(each)]
    slices = [each for each in cluster.all(ResourceSlice).values() if each.spec.node_name == like]
    names = (f"{like}-new-{serial}" for serial in count(1))
    added: list[Node] = []
    while len(added) < number:
        if (name := next(names)) in cluster.all(Node):
            continue
        labels = model.metadata.labels | {_HOSTNAME: name}
        added.append(cluster.create(Node(Meta(name, labels=labels), spec, status)))
        if drivers := cluster.all(CSINode).get(like):
            cluster.create(replace(drivers, metadata=replace(drivers.metadata, name=name)))
        for each in slices:
            pool = replace(each.spec.pool, name=f"{each.spec.pool.name}-{name}")
            devices = replace(each.spec, node_name=name, pool=pool)
            cluster.create(ResourceSlice(Meta(f"{each.metadata.name}-{name}"), devices))
        for pod in fixtures:
            meta = replace(pod.metadata, name=f"{pod.metadata.name}-{name}")
            cluster.create(Pod(meta, replace(pod.spec, node_name=name)))
    return added


def uncordon(cluster: StandIn, name: str) -> None:
    node = node_named(cluster, name)
    taints = tuple(taint for taint in node.spec.taints if taint.key != CORDON.key)
    cluster.put(replace(node, spec=NodeSpec(taints=taints)))


def drain(cluster: StandIn, names: list[str]) -> dict[str, str]:
    """As `kubectl drain` does. Gives the UID of each pod that goes, with its replacement's."""
    for name in names:
        cluster.patch(node_named(cluster, name), {"spec": {"unschedulable": True}})
    pods = [each for name in names for each in cluster.engine.pods_on(name) if can_ever_go(each)]
    comes_back = {each: bool(each.queue) and not each.is_leaving for each in pods}
    for each in pods:
        cluster.delete(each.pod)
    heirs = {}
    for each in pods:
        owner, uid = each.pod.metadata.controller, each.pod.metadata.uid
        # A placeholder or a Spark executor is a pod's, and no controller makes a copy of it.
        is_copied = comes_back[each] and owner is not None and owner.kind != "Pod"
        heirs[uid] = cluster.create(afresh(each.pod)).metadata.uid if is_copied else ""
    return heirs


def home_of_queue_file(objects: Iterable[ApiObject]) -> tuple[str, str] | None:
    """The ConfigMap and the key to put a new file in, unless a gzipped one would win over it."""
    entries = overlay(each for each in objects if isinstance(each, ConfigMap))
    key, last = queue_file_key(entries), keys.SETTINGS_CONFIGMAPS[-1]
    entry = entries.get(key)
    if entry and isinstance(entry.content, str):
        return entry.configmap, key
    return None if entry and entry.configmap == last else (last, key)


def put_queue_file(cluster: StandIn, text: str) -> list[str]:
    """Into the ConfigMap that overrides the others."""
    stored, name = cluster.all(ConfigMap).values(), keys.SETTINGS_CONFIGMAPS[-1]
    key = queue_file_key(overlay(stored))
    old = next((each for each in stored if each.metadata.name == name), ConfigMap(Meta(name)))
    zipped = {k: v for k, v in old.binary_data.items() if k.removesuffix(".gz") != key}
    return put_settings(cluster, ConfigMap(old.metadata, old.data | {key: text}, zipped))


def put_settings(cluster: StandIn, new: ConfigMap) -> list[str]:
    """Gives the webhook's warnings of mistakes, and raises `InvalidInput` for what it refuses."""
    stored = cluster.all(ConfigMap).values()
    if errors := errors_in(findings := review_configmap(new, stored)):
        raise InvalidInput(summary(errors))
    namespace = next((each.metadata.namespace for each in stored), keys.SYSTEM_NAMESPACE)
    cluster.put(replace(new, metadata=Meta(new.metadata.name, namespace)))
    return [str(each) for each in findings if each.kind is Kind.WARNING]
