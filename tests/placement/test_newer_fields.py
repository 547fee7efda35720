"""Fields that affect placement and came after Kubernetes 1.34, so that no sandbox has them."""

import pkgutil

import pytest

from core.placement import filters
from tests.builders import container, mounts, node, pod, storage_object, taint
from tests.placement.test_volume_rules import DRIVER, bound, limit

RESTART_ALL = [{"action": "RestartAllContainers"}]
NO_EXEC = [{"name": "data", "mountPath": "/data", "bindMountOptions": ["noexec"]}]


def feasible(world, **spec):
    world.add(pod("probe", **spec))
    return sorted(world.engine.feasible(world.uid("probe")))


def test_every_filter_file_has_its_line():
    files = {f"{filters.__name__}.{each.name}" for each in pkgutil.iter_modules(filters.__path__)}
    assert {check.__module__ for check in filters.FILTERS} == files


@pytest.mark.parametrize(
    ("operator", "value", "tolerated"),
    [("Gt", "900", ["950"]), ("Lt", "900", ["0", "90"]), ("Gt", "-1", ["0", "90", "900", "950"])],
)
def test_a_toleration_compares_the_taints_value_as_a_number(world, operator, value, tolerated):
    for level in ("0", "90", "900", "950", "0950", "gold", "9" * 20):
        world.add(node(level, taints=[taint("sla", value=level)]))
    tolerations = [{"key": "sla", "operator": operator, "value": value}]
    assert feasible(world, tolerations=tolerations) == tolerated


@pytest.mark.parametrize(
    ("feature", "spec"),
    [
        ("UserNamespacesHostNetworkSupport", {"hostNetwork": True, "hostUsers": False}),
        ("VolumeBindMountOptions", {"containers": [container(volumeMounts=NO_EXEC)]}),
        (
            "RestartAllContainersOnContainerExits",
            {"initContainers": [container("init", restartPolicyRules=RESTART_ALL)]},
        ),
    ],
)
def test_a_pod_waits_for_a_node_that_declares_the_features_it_implies(world, feature, spec):
    world.add(node("a"), node("b"), pod("p", **spec))
    message = f"0/2 nodes are available: 2 node(s) didn't declare the feature {feature}."
    assert world.says("p") == ("Unschedulable", message)
    world.patch("b", {"status": {"declaredFeatures": ["Other", feature]}}, "Node")
    assert world.node_of("p") == "b"


def test_the_older_uses_of_those_fields_imply_no_feature(world):
    plain = container(restartPolicyRules=[{"action": "Restart"}], volumeMounts=[{"name": "data"}])
    world.add(node("a"), pod("p", containers=[plain], hostUsers=False), pod("q", hostNetwork=True))
    assert world.bound() == {"p": "a", "q": "a"}


def test_a_pod_that_is_resized_whole_holds_the_larger_size_until_the_kubelet_is_done(world):
    def sized(cpu):
        return {"resources": {"requests": {"cpu": cpu}}, "allocatedResources": {"cpu": cpu}}

    status = sized("3") | {"containerStatuses": [{"name": "main"}]}
    shrinking = pod("old", nodeName="a", resources={"requests": {"cpu": "1"}}, status=status)
    world.add(node("a", cpu="4"), shrinking, pod("new", cpu="2"))
    assert world.reason("new") == "Unschedulable"
    world.patch("old", {"status": sized("1")})
    assert world.node_of("new") == "a"


def test_an_attach_limit_may_change(world):
    world.add(node("a"), limit("a", 2), *bound("x"), *bound("y"), pod("p", volumes=mounts("x")))
    assert world.node_of("p") == "a"
    world.add(limit("a", 1), pod("q", volumes=mounts("y")))
    assert "exceed max volume count" in world.says("q")[1]
    world.add(limit("a", 2))
    assert world.node_of("q") == "a"


@pytest.mark.parametrize(
    ("change", "nodes"),
    [(limit("b", 9), "b"), (storage_object("CSIDriver", DRIVER, spec={}), "ab")],
    ids=["installed", "no longer insists"],
)
def test_a_driver_may_keep_pods_off_the_nodes_that_lack_it(world, change, nodes):
    world.add(storage_object("CSIDriver", DRIVER, spec={"preventPodSchedulingIfMissing": True}))
    world.add(node("a"), node("b"), limit("a", 9, "other.example.com"), *bound("x"))
    world.add(pod("p", volumes=mounts("x")), pod("plain"))
    assert f"2 node(s) lacked the CSI driver {DRIVER}" in world.says("p")[1]
    assert world.node_of("plain")
    world.add(change)
    assert world.node_of("p") in nodes


def test_a_member_of_a_native_pod_group_is_not_bound_alone(world):
    world.add(node("a"), pod("p", schedulingGroup={"podGroupName": "g"}))
    assert world.says("p") == ("Unsupported", "Corral does not implement spec.schedulingGroup.")
