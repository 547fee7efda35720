"""Every field of the objects that decide placement has been considered.

The `kubernetes` client's models follow the newest API. When a new pin brings a new field, read
what kube-scheduler does with it: then honour it, have it say `Unsupported`, or list it here.
"""

import msgspec
import pytest
from kubernetes import client

from core.model import devices, nodes, pods, storage, taints

# For each of the client's models: Corral's struct, and the fields that it is right to leave unread.
MODELS = {
    "V1PodSpec": (
        pods.PodSpec,
        # For the kubelet or a controller.
        "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks "
        "ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostname "
        "hostnameOverride os readinessGates restartPolicy securityContext serviceAccount "
        "serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain "
        "terminationGracePeriodSeconds "
        # Admission turns it into overhead, a node selector and tolerations.
        "runtimeClassName",
    ),
    "V1Container": (
        pods.Container,
        "args command env envFrom image imagePullPolicy lifecycle livenessProbe readinessProbe "
        "resizePolicy securityContext startupProbe stdin stdinOnce terminationMessagePath "
        "terminationMessagePolicy tty volumeDevices workingDir",
    ),
    "V1VolumeMount": (
        pods.Mount,
        "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
    ),
    "V1Toleration": (taints.Toleration, "tolerationSeconds"),
    "V1TopologySpreadConstraint": (pods.SpreadConstraint, ""),
    # The API server folds these into the selector.
    "V1PodAffinityTerm": (pods.PodAffinityTerm, "matchLabelKeys mismatchLabelKeys"),
    "V1PodResourceClaim": (pods.DeviceClaimName, ""),
    "V1NodeSpec": (
        nodes.NodeSpec,
        # The policy is about preempting for a resize, which Corral never does.
        "configSource externalID podCIDR podCIDRs providerID podPreemptionPolicy",
    ),
    "V1NodeStatus": (
        nodes.NodeStatus,
        "addresses capacity conditions config daemonEndpoints features images nodeInfo phase "
        "runtimeHandlers volumesAttached volumesInUse",
    ),
    "V1CSIDriverSpec": (
        storage.DriverSpec,
        "attachRequired fsGroupPolicy nodeAllocatableUpdatePeriodSeconds podInfoOnMount "
        "requiresRepublish seLinuxMount serviceAccountTokenInSecrets tokenRequests "
        "volumeLifecycleModes",
    ),
    "V1CSINodeDriver": (storage.NodeDriver, "nodeID topologyKeys"),
    "V1DeviceClassSpec": (devices.DeviceClassSpec, ""),
    # The rest go with a field that makes the device `Unsupported`.
    "V1ResourceSliceSpec": (
        devices.SliceSpec,
        "partitionTypeAttribute perDeviceNodeSelection sharedCounters",
    ),
    "V1Device": (devices.Device, "allNodes nodeName nodeSelector bindingFailureConditions"),
    "V1DeviceAttribute": (devices.Attribute, "bools ints strings versions"),
    "V1DeviceCapacity": (devices.Capacity, "requestPolicy"),
    "V1DeviceTaintRuleSpec": (devices.TaintRuleSpec, ""),
    "V1DeviceTaintSelector": (devices.TaintSelector, ""),
    "V1DeviceToleration": (devices.DeviceToleration, ""),
    "V1DeviceClaim": (devices.DeviceClaim, ""),
    "V1DeviceRequest": (devices.DeviceRequest, ""),
    "V1ExactDeviceRequest": (devices.ExactRequest, ""),
    "V1DeviceSubRequest": (devices.ExactRequest, ""),
    # A constraint without `matchAttribute` is `Unsupported`.
    "V1DeviceConstraint": (devices.Constraint, "distinctAttribute"),
    "V1DeviceRequestAllocationResult": (
        devices.Result,
        "bindingFailureConditions consumedCapacity skipNodeOperations",
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_field_is_read_or_known_not_to_matter(name):
    struct, unread = MODELS[name]
    read = {field.encode_name for field in msgspec.structs.fields(struct)}
    assert set(getattr(client, name).attribute_map.values()) - read == set(unread.split())
