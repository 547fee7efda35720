"""A simulated autoscaler with one group of alike nodes. It never scales down.

Like Cluster Autoscaler, it tries each `Unschedulable` pod on the group's nodes, those still
starting included, and buys a node only for what is left over. It judges by a kubelet's checks and
by taints, and shares no filter with the scheduler.

A new node is not ready until the network DaemonSet's pod runs on it.
"""

import itertools
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import msgspec

from core.model.errors import InvalidInput
from core.model.nodes import Node
from core.model.objects import OwnerReference
from core.model.pods import Pod
from core.model.reasons import Reason
from core.model.resources import add_to, request_of
from core.model.taints import tolerated
from core.sandbox import nodes
from core.sandbox.api import Api, Json, RequestFailed
from core.sandbox.kubelets.admission import HostPort, host_ports, judge

log = logging.getLogger(__name__)

GROUP_LABEL = "corral/autoscaled"
NETWORK_LABEL = "corral/network"

_STARTING = "corral/starting"
_NOT_READY = "node.kubernetes.io/not-ready"
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_SCAN_SECONDS = 0.5


def network_daemonset(namespace: str = "kube-system", scheduler_name: str = "corral") -> Json:
    """A stand-in for a network plugin, on the group's nodes. Its pods' label is what counts."""
    labels = {NETWORK_LABEL: "true"}
    agent = {"name": "agent", "image": "pause", "resources": {"requests": {"cpu": "250m"}}}
    spec = {
        "schedulerName": scheduler_name,
        "hostNetwork": True,
        "nodeSelector": {GROUP_LABEL: "true"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [agent],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "network", "namespace": namespace},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


class _Room:
    """A node as it will be once it is ready and its DaemonSets' pods have landed."""

    def __init__(self, node: Json, pods: Sequence[Pod], daemonsets: Iterable[Json]) -> None:
        self._node = msgspec.convert(node, Node)
        starting = _STARTING in self._node.metadata.annotations
        self._taints = [
            taint
            for taint in self._node.taints
            if taint.effect != "PreferNoSchedule" and not (starting and taint.key == _NOT_READY)
        ]
        self._used: dict[str, int] = {}
        self._ports: list[HostPort] = []
        for pod in pods:
            self._charge(pod)
        landed = {_owner(pod).uid for pod in pods}
        for daemonset in daemonsets:
            if daemonset["metadata"]["uid"] not in landed:
                self.take(msgspec.convert(daemonset["spec"]["template"], Pod))

    def take(self, pod: Pod) -> bool:
        """Charge the pod if it fits."""
        if not all(tolerated(taint, pod.spec.tolerations) for taint in self._taints):
            return False
        if judge(pod, self._node, self._used, self._ports):
            return False
        self._charge(pod)
        return True

    def _charge(self, pod: Pod) -> None:
        try:
            add_to(self._used, request_of(pod))
        except InvalidInput:  # Its kubelet is about to refuse it.
            return
        self._ports += host_ports(pod.spec)


def nodes_to_buy(
    template: Json,
    max_nodes: int,
    group: Sequence[Json],
    pods: Sequence[Pod],
    daemonsets: Sequence[Json],
) -> list[Json]:
    """The copies of `template` to add to `group` for the pods that say `Unschedulable`."""
    pods_on = defaultdict(list)
    for pod in pods:
        pods_on[pod.spec.node_name].append(pod)
    present = {node["metadata"]["name"]: node for node in group}
    rooms = [_Room(node, pods_on[name], daemonsets) for name, node in present.items()]
    names = (f"{template['metadata']['name']}-{number}" for number in itertools.count(1))
    on_offer = (_new_node(template, name) for name in names if name not in present)
    bought: list[Json] = []
    offer = next(on_offer)
    for pod in filter(_asks_for_a_node, pods):
        if len(rooms) >= max_nodes:
            break
        if any(room.take(pod) for room in rooms):
            continue
        if (room := _Room(offer, (), daemonsets)).take(pod):
            rooms.append(room)
            bought.append(offer)
            offer = next(on_offer)
    return bought


def main() -> NoReturn:
    """Arguments: the API server's URL, its CA, a file with a token, the template, the maximum."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    url, ca, token_file, template, max_nodes = sys.argv[1:]
    api = Api(url, Path(ca), Path(token_file).read_text())
    log.info("ready")
    while True:
        try:
            _scan(api, msgspec.json.decode(template), int(max_nodes))
        except RequestFailed as error:
            # Nothing is remembered between scans, so the next one makes up for it.
            log.warning("%s", error)
        time.sleep(_SCAN_SECONDS)


def _scan(api: Api, template: Json, max_nodes: int) -> None:
    group = api.list("Node", labelSelector=GROUP_LABEL)
    if starting := [node for node in group if _STARTING in node["metadata"].get("annotations", ())]:
        running = _pods(api, labelSelector=NETWORK_LABEL, fieldSelector="status.phase=Running")
        networked = {pod.spec.node_name for pod in running}
        for node in starting:
            if node["metadata"]["name"] in networked:
                _make_ready(api, node["metadata"]["name"])
    if len(group) >= max_nodes:
        return
    if any(map(_asks_for_a_node, _pods(api, fieldSelector=f"spec.nodeName=,{_UNFINISHED}"))):
        # One list, so that a pod that is bound meanwhile is not counted twice.
        pods = _pods(api, fieldSelector=_UNFINISHED)
        for node in nodes_to_buy(template, max_nodes, group, pods, api.list("DaemonSet")):
            nodes.register(api, node)
            log.info("added %s", node["metadata"]["name"])


def _pods(api: Api, **query: str) -> list[Pod]:
    return msgspec.convert(api.list("Pod", **query), list[Pod])


def _owner(pod: Pod) -> OwnerReference:
    return pod.metadata.controller or OwnerReference()


def _asks_for_a_node(pod: Pod) -> bool:
    said = pod.scheduled_condition
    return (
        said is not None
        and said.reason == Reason.UNSCHEDULABLE
        and not (pod.spec.node_name or pod.metadata.deletion_timestamp)
        and _owner(pod).kind != "DaemonSet"
    )


def _new_node(template: Json, name: str) -> Json:
    own_labels = {"kubernetes.io/hostname": name, GROUP_LABEL: "true"}
    labels = template["metadata"].get("labels", {}) | own_labels
    taints = [*template["spec"].get("taints", ()), {"key": _NOT_READY, "effect": "NoSchedule"}]
    return template | {
        "metadata": {"name": name, "labels": labels, "annotations": {_STARTING: "true"}},
        "spec": template["spec"] | {"taints": taints},
    }


def _make_ready(api: Api, name: str) -> None:
    healthy = {"status": {"conditions": nodes.conditions([])}}
    node = api.patch("Node", name, healthy, subresource="status")
    # The node controller would lift the taints too, but takes seconds over it.
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["key"] != _NOT_READY]
    meta = {"annotations": {_STARTING: None}}
    api.patch("Node", name, {"metadata": meta, "spec": {"taints": taints}})
    log.info("readied %s", name)
