"""Features that a pod's spec implies. A kubelet that does not declare one fails or ignores it."""

from collections.abc import Iterator
from functools import partial

from core.model.nodes import Node
from core.model.pods import PodSpec
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.matching import nodes_named
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    return [
        cluster.table.memo((check, feature), partial(_veto, cluster, feature))
        for feature in _implied_by(pod.shape.spec)
    ]


def _implied_by(spec: PodSpec) -> Iterator[str]:
    if spec.host_network and not spec.host_users:
        yield "UserNamespacesHostNetworkSupport"
    for container in spec.containers + spec.init_containers:
        for rule in container.restart_policy_rules:
            if rule.action == "RestartAllContainers":
                yield "RestartAllContainersOnContainerExits"
        for mount in container.volume_mounts:
            if mount.bind_mount_options:
                yield "VolumeBindMountOptions"


def _veto(cluster: Cluster, feature: str) -> Veto:
    nodes = cluster.objects(Node).items()
    declaring = (name for name, node in nodes if feature in node.status.declared_features)
    cause = f"node(s) didn't declare the feature {feature}"
    return Veto(cause, nodes_named(cluster.table, declaring))
