"""The protobuf number of each field that the model reads of pods and nodes.

They are those of `generated.proto` in k8s.io/api and k8s.io/apimachinery, and never change. A pair
is a field of a message that JSON shows inline.
"""

from core.model import disks, nodes, objects, pods, selectors, taints

Number = int | tuple[int, int]

_OBJECT: dict[str, Number] = {"metadata": 1, "spec": 2, "status": 3}
_AFFINITY: dict[str, Number] = {"required": 1, "preferred": 2}

NUMBERS: dict[type, dict[str, Number]] = {
    objects.Meta: {
        "name": 1,
        "namespace": 3,
        "uid": 5,
        "resource_version": 6,
        "generation": 7,
        "creation_timestamp": 8,
        "deletion_timestamp": 9,
        "labels": 11,
        "annotations": 12,
        "owner_references": 13,
    },
    objects.OwnerReference: {"kind": 1, "name": 3, "uid": 4, "api_version": 5, "controller": 6},
    selectors.Requirement: {"key": 1, "operator": 2, "values": 3},
    selectors.LabelSelector: {"match_labels": 1, "match_expressions": 2},
    selectors.NodeSelector: {"node_selector_terms": 1},
    selectors.NodeSelectorTerm: {"match_expressions": 1, "match_fields": 2},
    taints.Taint: {"key": 1, "value": 2, "effect": 3},
    taints.Toleration: {"key": 1, "operator": 2, "value": 3, "effect": 4},
    nodes.Node: _OBJECT,
    nodes.NodeSpec: {"unschedulable": 4, "taints": 5},
    nodes.NodeStatus: {"allocatable": 2, "declared_features": 14},
    pods.Pod: _OBJECT,
    pods.PodSpec: {
        "volumes": 1,
        "containers": 2,
        "node_selector": 7,
        "node_name": 10,
        "host_network": 11,
        "image_pull_secrets": 15,
        "affinity": 18,
        "scheduler_name": 19,
        "init_containers": 20,
        "tolerations": 22,
        "priority_class_name": 24,
        "priority": 25,
        "preemption_policy": 31,
        "overhead": 32,
        "topology_spread_constraints": 33,
        "host_users": 37,
        "scheduling_gates": 38,
        "resource_claims": 39,
        "resources": 40,
        "workload_ref": 42,
        "scheduling_group": 43,
    },
    pods.Container: {
        "name": 1,
        "ports": 6,
        "resources": 8,
        "restart_policy": 24,
        "restart_policy_rules": 25,
    },
    pods.Requirements: {"limits": 1, "requests": 2},
    pods.Port: {"host_port": 2, "container_port": 3, "protocol": 4, "host_ip": 5},
    pods.Affinity: {"node_affinity": 1, "pod_affinity": 2, "pod_anti_affinity": 3},
    pods.NodeAffinity: _AFFINITY,
    pods.NodePreference: {"weight": 1, "preference": 2},
    pods.PodAffinity: _AFFINITY,
    pods.PodPreference: {"weight": 1, "pod_affinity_term": 2},
    pods.PodAffinityTerm: {
        "label_selector": 1,
        "namespaces": 2,
        "topology_key": 3,
        "namespace_selector": 4,
    },
    pods.SpreadConstraint: {
        "max_skew": 1,
        "topology_key": 2,
        "when_unsatisfiable": 3,
        "label_selector": 4,
        "min_domains": 5,
        "node_affinity_policy": 6,
        "node_taints_policy": 7,
        "match_label_keys": 8,
    },
    pods.Present: {},
    pods.Named: {"name": 1},
    pods.DeviceClaimName: {"name": 1, "resource_claim_name": 3, "resource_claim_template_name": 4},
    pods.DeviceClaimStatus: {"name": 1, "resource_claim_name": 2},
    pods.Volume: {
        "name": 1,
        "gce_persistent_disk": (2, 3),
        "aws_elastic_block_store": (2, 4),
        "iscsi": (2, 8),
        "persistent_volume_claim": (2, 10),
        "rbd": (2, 11),
        "cinder": (2, 13),
        "azure_disk": (2, 22),
        "portworx_volume": (2, 24),
        "ephemeral": (2, 29),
    },
    pods.ClaimSource: {"claim_name": 1},
    disks.NumberedDisk: {"volume_id": 1},
    disks.GceDisk: {"pd_name": 1, "read_only": 4},
    disks.AzureDisk: {"uri": 2},
    disks.IscsiDisk: {"iqn": 2, "read_only": 6},
    disks.RbdDisk: {"monitors": 1, "image": 2, "pool": 4, "read_only": 8},
    pods.PodStatus: {
        "phase": 1,
        "conditions": 2,
        "container_statuses": 8,
        "init_container_statuses": 10,
        "nominated_node_name": 11,
        "resource_claim_statuses": 15,
        "allocated_resources": 19,
        "resources": 20,
    },
    pods.Condition: {"type": 1, "status": 2, "reason": 5, "message": 6},
    pods.ContainerStatus: {"name": 1, "allocated_resources": 10, "resources": 11},
}

# Maps whose values are messages around the text of a quantity.
QUANTITIES = {"allocatable", "allocated_resources", "limits", "overhead", "requests"}
