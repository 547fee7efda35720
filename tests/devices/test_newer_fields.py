"""Device taints, and the other parts of `resource.k8s.io/v1` that are off in Kubernetes 1.34."""

import pytest

from tests.builders import metadata, node, pod, taint
from tests.devices.objects import (
    DRIVER,
    device,
    device_claim,
    device_class,
    device_slice,
    devices_of,
    gpus,
    option,
    submit,
    using,
)
from tests.devices.test_allocation import allocation, machines

GPU = "example.com/gpu"
HOT = {"taints": [taint("hot", "NoExecute")]}


def rule(**spec):
    fields = {"metadata": metadata("rule"), "spec": {"taint": taint("repair"), **spec}}
    return {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceTaintRule", **fields}


def allocated(name, **result):
    own = {"request": "r0", "driver": DRIVER, "pool": "a", "device": "gpu-0", **result}
    return device_claim(name) | {"status": {"allocation": {"devices": {"results": [own]}}}}


def test_a_tainted_device_goes_only_to_a_request_that_tolerates_it(world):
    machines(world, a=[device("x", fields=HOT)])
    submit(world, "plain")
    submit(world, "other", option(tolerations=[{"key": "cold", "operator": "Exists"}]))
    assert world.reason("plain") == world.reason("other") == "Unschedulable"
    hardy = [{"key": "hot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]
    submit(world, "hardy", option(tolerations=hardy))
    (result,) = allocation(world, "hardy")["devices"]["results"]
    assert (result["device"], list(result["tolerations"])) == ("x", hardy)


@pytest.mark.parametrize("effect", ["None", "Unheard"])
def test_a_taint_of_any_other_effect_only_informs(world, effect):
    machines(world, a=[device("x", fields={"taints": [taint("hot", effect)]})])
    submit(world, "p")
    assert world.node_of("p") == "a"


def test_all_devices_cannot_be_had_where_one_is_tainted(world):
    machines(world, a=[device("x"), device("y", fields=HOT)])
    submit(world, "p", option("All"))
    assert world.reason("p") == "Unschedulable"


@pytest.mark.parametrize("is_rule_first", [True, False])
@pytest.mark.parametrize(
    ("spec", "left"),
    [
        ({}, 4),
        ({"deviceSelector": {}}, 0),
        ({"deviceSelector": {"driver": "other.example.com"}}, 4),
        ({"deviceSelector": {"driver": DRIVER, "pool": "a"}}, 2),
        ({"deviceSelector": {"pool": "b", "device": "gpu-1"}}, 3),
    ],
)
def test_a_rule_taints_the_devices_that_it_selects_until_it_goes(world, spec, left, is_rule_first):
    world.add(*[rule(**spec)] * is_rule_first)
    machines(world, a=gpus(2), b=gpus(2))
    submit(world, "greedy", option(3))
    assert world.reason("greedy") == "Unschedulable"
    world.add(rule(**spec))
    for name in "pqrs":
        submit(world, name)
    assert len(world.bound()) == left
    world.delete("rule", "DeviceTaintRule")
    assert len(world.bound()) == 4


def test_a_slice_whose_devices_skip_the_kubelet_is_not_given_out(world):
    skipping = device_slice("a", gpus(1), nodeName="a", skipNodeOperations=["*"])
    world.add(node("a"), device_class(), skipping)
    submit(world, "p")
    assert "skipNodeOperations" in world.says("p")[1]


def test_a_request_for_a_device_to_share_is_not_taken_for_want_of_a_node(world):
    machines(world, a=[device("x", fields={"allowMultipleAllocations": True})])
    submit(world, "p", option(1, "device.allowMultipleAllocations"))
    assert world.reason("p") == "Unsupported"


def test_a_pod_may_use_a_share_of_a_device_that_another_scheduler_gave_out(world):
    machines(world, a=gpus(1, fields={"allowMultipleAllocations": True}))
    world.add(allocated("one", shareID="1"), allocated("two", shareID="2"))
    world.add(pod("p", resourceClaims=using("one")))
    assert (world.node_of("p"), devices_of(world, "one")) == ("a", ["a/gpu-0"])


def test_a_pod_is_not_bound_ahead_of_the_conditions_in_its_claims_allocation(world):
    machines(world, a=gpus(1))
    world.add(allocated("c", bindingConditions=["Attached"]), pod("p", resourceClaims=using("c")))
    reason, message = world.says("p")
    assert reason == "Unsupported"
    assert "bindingConditions" in message


@pytest.mark.parametrize("resource", [GPU, "deviceclass.resource.kubernetes.io/gpu"])
def test_a_resource_that_only_devices_serve_buys_one_node_and_no_more(world, resource):
    world.add(node("a"), device_class(extendedResourceName=GPU), pod("p", extra={resource: 1}))
    message = f"0/1 nodes are available: 1 Insufficient {resource}."
    assert world.says("p") == ("Unschedulable", message)
    world.add(node("b"))
    world.settle()
    world.add(device_slice("b", gpus(1)))
    reason, message = world.says("p")
    assert reason == "Unsupported"
    assert "spec.resourceClaims" in message
    world.add(node("plugin", extra={resource: 1}))
    assert world.node_of("p") == "plugin"


def test_a_claim_in_a_cluster_without_the_api_names_the_version_that_it_needs(world):
    world.add(node("a"), pod("p", resourceClaims=using("c")))
    world.advance(5)
    assert "claims need Kubernetes 1.34" in world.says("p")[1]
    machines(world, a=gpus(1))
    assert world.says("p")[1] == 'resourceclaim "c" not found.'
