"""Valid pods and a node that between them set every field that the model reads."""

from contextlib import suppress

from core.sandbox.api import RequestFailed
from tests import builders

# Those that the API server drops, since they came later.
NEWER_FIELDS = {
    *("PodSpec.workload_ref", "PodSpec.scheduling_group"),
    *("PodStatus.resources", "PodStatus.allocated_resources"),
    *("Container.restart_policy_rules", "RestartRule.action", "Mount.bind_mount_options"),
    "NodeStatus.declared_features",
}

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SIZE = {"requests": {"cpu": "250m"}, "limits": {"cpu": "2", "memory": "1536Mi"}}
_RULE = {"key": "tier", "operator": "In", "values": ["a", "b"]}
_NODE_TERM = {
    "matchExpressions": [_RULE],
    "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["other"]}],
}
_POD_TERM = {
    "topologyKey": "zone",
    "labelSelector": {"matchLabels": {"app": "x", "empty": ""}, "matchExpressions": [_RULE]},
    "namespaces": ["one", "two"],
    "namespaceSelector": {},
}
_NEAR = {_REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": 7, "podAffinityTerm": _POD_TERM}]}
_SPREAD = {"maxSkew": 2, "topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "x"}}}
_VOLUMES = {
    "awsElasticBlockStore": {"volumeID": "ebs"},
    "azureDisk": {"diskName": "disk", "diskURI": "https://example.com/vhds/disk.vhd"},
    "cinder": {"volumeID": "cinder"},
    "configMap": {"name": "settings"},
    "ephemeral": {
        "volumeClaimTemplate": {
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
        }
    },
    "gcePersistentDisk": {"pdName": "gce", "readOnly": True},
    "iscsi": {"targetPortal": "a:1", "iqn": "iqn.2001-04.com.example:a", "readOnly": True},
    "persistentVolumeClaim": {"claimName": "data"},
    "portworxVolume": {"volumeID": "portworx"},
    "rbd": {"monitors": ["a", "b"], "image": "image", "pool": "pool", "readOnly": True},
}
_STARTED = {"resources": _SIZE, "allocatedResources": {"cpu": "300m"}}

POD_STATUS = {
    "phase": "Running",
    "conditions": [{"type": "Ready", "status": "False", "reason": "Why", "message": "Größe"}],
    "containerStatuses": [{"name": "main", **_STARTED}],
    "initContainerStatuses": [{"name": "sidecar", **_STARTED}],
    "resourceClaimStatuses": [{"name": "made", "resourceClaimName": "generated"}],
}


def full_node():
    made = builders.node("full", taints=[builders.taint("kind", value="odd")])
    made["spec"]["unschedulable"] = True
    return made


def full_pods(api, namespace):
    rank = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -5}
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    for each in (rank, runtime | {"overhead": {"podFixed": {"cpu": "10m"}}}):
        with suppress(RequestFailed):
            api.create(each | {"metadata": {"name": "full"}})
    stored = api.get("Namespace", namespace)["metadata"]
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": namespace, "uid": stored["uid"]}
    port = {"containerPort": 80, "hostPort": 80, "hostIP": "127.0.0.1", "protocol": "UDP"}
    spec = {
        "schedulerName": "nobody",
        "priorityClassName": "full",
        "runtimeClassName": "full",
        "imagePullSecrets": [{"name": "pull"}],
        "containers": [{"name": "main", "image": "i", "resources": _SIZE, "ports": [port]}],
        "initContainers": [{"name": "sidecar", "image": "i", "restartPolicy": "Always"}],
        "resources": {"requests": {"cpu": "1"}},
        "nodeSelector": {"pool": "a"},
        "hostNetwork": True,
        "tolerations": [{"key": "k", "operator": "Equal", "value": "v", "effect": "NoSchedule"}],
        "affinity": {
            "nodeAffinity": {
                _REQUIRED: {"nodeSelectorTerms": [_NODE_TERM]},
                _PREFERRED: [{"weight": 3, "preference": _NODE_TERM}],
            },
            "podAffinity": _NEAR,
            "podAntiAffinity": {_REQUIRED: [_POD_TERM]},
        },
        "topologySpreadConstraints": [
            {**_SPREAD, "whenUnsatisfiable": "DoNotSchedule", "minDomains": 3},
            {
                **_SPREAD,
                "whenUnsatisfiable": "ScheduleAnyway",
                "matchLabelKeys": ["revision"],
                "nodeAffinityPolicy": "Ignore",
                "nodeTaintsPolicy": "Honor",
            },
        ],
        "volumes": [{"name": kind.lower(), kind: source} for kind, source in _VOLUMES.items()],
        "resourceClaims": [
            {"name": "shared", "resourceClaimName": "claim"},
            {"name": "made", "resourceClaimTemplateName": "template"},
        ],
    }
    meta = {"ownerReferences": [owner | {"controller": True}]}
    notes = {"note": "naïve", "empty": ""}
    common = {"namespace": namespace, "labels": {"app": "x"}, "annotations": notes, "meta": meta}
    gated = {"schedulerName": "nobody", "schedulingGates": [{"name": "gate"}]}
    return [
        builders.pod("bound", **common, **spec, nodeName="full"),
        builders.pod("waiting", **common, schedulerName="nobody", hostUsers=False),
        builders.pod("gated", **common, **gated),
    ]
