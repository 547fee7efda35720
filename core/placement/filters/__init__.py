"""The rules that keep a pod off a node, one a file."""

from core.placement.filters import (
    devices,
    host_ports,
    node_affinity,
    pod_affinity,
    resources,
    spread,
    taints,
    topology,
    unsupported,
    volume_binding,
    volume_limits,
    volume_restrictions,
    volume_zone,
)
from core.placement.veto import Filter

# Those that read nothing but the node itself.
NODE_FILTERS: tuple[Filter, ...] = (taints.check_cordon, taints.check, node_affinity.check)

# In kube-scheduler's order, since a node is counted under the first filter that rules it out.
FILTERS: tuple[Filter, ...] = (
    unsupported.check,
    *NODE_FILTERS,
    host_ports.check,
    resources.check,
    volume_restrictions.check,
    volume_limits.check,
    volume_binding.check,
    volume_zone.check,
    spread.check_labels,
    spread.check_skew,
    pod_affinity.check_affinity,
    pod_affinity.check_anti_affinity,
    pod_affinity.check_symmetry,
    devices.check,
    # Last, so that it counts only the nodes that an autoscaler would think the pod fits.
    topology.check,
)
