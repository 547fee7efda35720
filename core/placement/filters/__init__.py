"""The rules that keep a pod off a node, one a file. A new one needs only its line here."""

from pkgutil import resolve_name

from core.placement.veto import Filter


def _named(*names: str) -> tuple[Filter, ...]:
    return tuple(resolve_name(f"{__name__}.{name}") for name in names)


# Those that read nothing but the node and the pod's shape.
NODE_FILTERS = _named(
    "taints:check_cordon",
    "taints:check",
    "node_affinity:check",
    "node_features:check",
)

# In kube-scheduler's order, since a node is counted under the first filter that rules it out.
FILTERS = (
    *_named("unsupported:check"),
    *NODE_FILTERS,
    *_named(
        "host_ports:check",
        "device_resources:check",
        "resources:check",
        "volume_restrictions:check",
        "volume_drivers:check",
        "volume_limits:check",
        "volume_binding:check",
        "volume_zone:check",
        "spread:check_labels",
        "spread:check_skew",
        "pod_affinity:check_affinity",
        "pod_affinity:check_anti_affinity",
        "pod_affinity:check_symmetry",
        "devices:check",
        # Last, so that it counts only the nodes that an autoscaler would think the pod fits.
        "topology:check",
    ),
)
