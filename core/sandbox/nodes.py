"""Simulated nodes, registered as a kubelet would register them."""

from datetime import UTC, datetime

from core.sandbox.api import Api, Json

_HEALTHY = {
    "Ready": "True",
    "MemoryPressure": "False",
    "DiskPressure": "False",
    "PIDPressure": "False",
    "NetworkUnavailable": "False",
}
# The node controller takes these taints off any node whose conditions do not bear them out.
_CONDITION_BY_TAINT = {
    "node.kubernetes.io/not-ready": {"Ready": "False"},
    "node.kubernetes.io/unreachable": {"Ready": "Unknown"},
    "node.kubernetes.io/memory-pressure": {"MemoryPressure": "True"},
    "node.kubernetes.io/disk-pressure": {"DiskPressure": "True"},
    "node.kubernetes.io/pid-pressure": {"PIDPressure": "True"},
    "node.kubernetes.io/network-unavailable": {"NetworkUnavailable": "True"},
}


def simulated_node(name: str, room: dict[str, str], labels: dict[str, str] | None = None) -> Json:
    """The JSON of a Linux node with this much allocatable room, and 110 pod slots unless given."""
    room = {"pods": "110"} | room
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": standard | (labels or {})},
        "spec": {},
        "status": {"capacity": room, "allocatable": room},
    }


def register(api: Api, node: Json) -> Json:
    """Create the node with exactly its own taints. It is healthy unless those say otherwise."""
    taints = node.get("spec", {}).get("taints") or []
    status = {"conditions": conditions(taints), **node.get("status", {})}
    created = api.create(node | {"status": status})
    # Admission has added the not-ready taint, which only a running controller would remove.
    return api.patch("Node", created["metadata"]["name"], {"spec": {"taints": taints}})


def conditions(taints: list[Json]) -> list[Json]:
    """The conditions of a node that has these taints."""
    statuses = dict(_HEALTHY)
    for taint in taints:
        statuses |= _CONDITION_BY_TAINT.get(taint["key"], {})
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return [
        {"type": name, "status": status, "lastHeartbeatTime": now, "lastTransitionTime": now}
        for name, status in statuses.items()
    ]
