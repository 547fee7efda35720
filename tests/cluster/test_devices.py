"""Device claims beside Kubernetes' own claim controller."""

import pytest

from core.model import keys
from core.model.resources import class_resource
from core.sandbox.api import RequestFailed
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for
from tests import builders
from tests.builders import node, pod, taint
from tests.cluster.settings import put_settings, stored_settings
from tests.cluster.versions import needs_device_claims
from tests.devices.objects import (
    claim_template,
    consumers,
    device,
    device_claim,
    device_class,
    device_slice,
    devices_in,
    from_template,
    option,
    using,
)
from tests.gangs.jobs import gang
from tests.preemption.scenes import loose, queue
from tests.queues.trees import tree

pytestmark = needs_device_claims


class Scene:
    """Nodes a and b with four devices each. Class and driver are named for the namespace."""

    def __init__(self, cluster, name):
        self.api, self.name, self.driver = cluster.api, name, f"{name}.example.com"
        config = [{"opaque": {"driver": self.driver, "parameters": {"mode": "exclusive"}}}]
        self.api.create(device_class(name, driver=self.driver, config=config))
        for host, memory in (("a", "16Gi"), ("b", "80Gi")):
            cluster.add_node(node(host, cpu="16"))
            own = [device(f"gpu-{n}", memory=memory, numa=n % 2) for n in range(4)]
            self.api.create(device_slice(host, own, driver=self.driver))

    def option(self, count=1, *expressions):
        return option(count, *expressions, class_name=self.name)

    def template(self, name, *requests, **fields):
        self.api.create(claim_template(name, *requests, namespace=self.name, **fields))
        return {"namespace": self.name, "resourceClaims": from_template(name)}

    def pod(self, name):
        return self.api.get("Pod", name, self.name)

    def node_of(self, name):
        return wait_for(lambda: self.pod(name)["spec"].get("nodeName"), f"{name} to be bound")

    def says(self, name, reason):
        def message():
            conditions = self.pod(name)["status"].get("conditions", ())
            return next((c["message"] for c in conditions if c.get("reason") == reason), None)

        return wait_for(message, f"{name} to say {reason}")

    def claim_of(self, name):
        self.node_of(name)
        (made,) = self.pod(name)["status"]["resourceClaimStatuses"]
        return self.api.get("ResourceClaim", made["resourceClaimName"], self.name)


@pytest.fixture
def scene(cluster, namespace):
    yield Scene(cluster, namespace())
    cluster.api.delete("ResourceSlice", "")


def test_claims_from_templates_get_the_devices_that_they_describe(scene):
    large = f'device.capacity["{scene.driver}"].memory.isGreaterThan(quantity("40Gi"))'
    either = [scene.option(5), scene.option(2, large)]
    pair = scene.template("pair", either, constraints=[{"matchAttribute": f"{scene.driver}/numa"}])
    scene.api.create(pod("pair", **pair))
    claim = scene.claim_of("pair")
    assert devices_in(claim) == ["b/gpu-0", "b/gpu-2"]
    (config,) = claim["status"]["allocation"]["devices"]["config"]
    assert (config["requests"], config["opaque"]["parameters"]) == (
        ["r0/o1"],
        {"mode": "exclusive"},
    )

    whole = scene.template("whole", scene.option("All"))
    scene.api.create(pod("first", **whole))
    assert scene.node_of("first") == "a"
    scene.api.create(pod("second", **whole))
    assert "2 cannot allocate all claims" in scene.says("second", "Unschedulable")
    scene.api.delete("Pod", "pair", scene.name, grace=0)
    assert devices_in(scene.claim_of("second")) == [f"b/gpu-{number}" for number in range(4)]


def test_a_slice_that_is_emptied_offers_nothing_and_an_empty_claim_needs_nothing(scene):
    for host in "ab":
        scene.api.patch("ResourceSlice", f"{host}-{scene.driver}", {"spec": {"devices": []}})
    scene.api.create(device_claim("empty", namespace=scene.name) | {"spec": {}})
    scene.api.create(pod("empty", namespace=scene.name, resourceClaims=using("empty")))
    assert scene.node_of("empty")
    scene.api.create(pod("one", **scene.template("one", scene.option())))
    scene.says("one", "Unschedulable")


def test_a_selector_that_corral_cannot_run_is_named(scene):
    odd = scene.option(1, "[1, 2].isSorted()")
    scene.api.create(pod("odd", **scene.template("odd", odd)))
    assert "isSorted" in scene.says("odd", "Unsupported")


def test_a_denied_binding_takes_its_pod_off_the_claim_and_frees_an_unused_one(scene):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods/binding"]}]},
        "validations": [{"expression": "!request.name.startsWith('denied')"}],
    }
    guards = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {
            "policyName": scene.name,
            "validationActions": ["Deny"],
        },
    }
    for kind, spec in guards.items():
        version, meta = "admissionregistration.k8s.io/v1", {"name": scene.name}
        scene.api.create({"apiVersion": version, "kind": kind, "metadata": meta, "spec": spec})
    try:
        wait_for(lambda: is_denied(scene), "the policy to be in force")
        for name in ("shared", "own"):
            scene.api.create(device_claim(name, scene.option(), namespace=scene.name))
        scene.api.create(pod("fine", namespace=scene.name, resourceClaims=using("shared")))
        scene.node_of("fine")
        scene.api.create(pod("denied", namespace=scene.name, resourceClaims=using("shared", "own")))
        scene.says("denied", "SchedulerError")

        def is_undone():
            own, shared = scene.api.list("ResourceClaim", scene.name)
            return not devices_in(own) and devices_in(shared) and consumers(shared) == ["fine"]

        wait_for(is_undone, "the claims to be as they were")
    finally:
        for kind in guards:
            scene.api.delete(kind, scene.name)
    assert scene.node_of("denied") == scene.node_of("fine")


def is_denied(scene):
    binding = {"metadata": {"name": "denied"}, "target": {"name": "a"}}
    path = scene.api.path("Pod", "denied", scene.name)
    with pytest.raises(RequestFailed) as refusal:
        scene.api.request("POST", f"{path}/binding?dryRun=All", binding)
    return "denied request" in refusal.value.message


def test_a_gang_takes_back_its_queues_devices_after_a_restart(scene, cluster):
    share = {class_resource(scene.name): 4}
    owner = queue("owner", share, share, preemption_delay="1s")
    put_settings(scene.api, tree(owner, queue("borrower"))["data"])
    wait_for(lambda: stored_settings(scene.api), "the queues to be in force")
    two = scene.template("two", scene.option(2))

    def create(each):
        del each["metadata"]["annotations"][keys.USER_INFO]
        scene.api.create(each)

    for number in range(4):
        create(loose(f"borrower-{number}", "root.borrower", terminationGracePeriodSeconds=1, **two))
    for number in range(4):
        scene.node_of(f"borrower-{number}")
    cluster.scheduler.kill()
    cluster.start_scheduler()
    for each in gang("job", 2, "root.owner", **two):
        create(each)
    taken = {name for each in ("job-0", "job-1") for name in devices_in(scene.claim_of(each))}
    assert len(taken) == 4
    create(loose("more", "root.owner", **two))
    assert "uses 4 of at most 4" in scene.says("more", "QuotaExceeded")
    names = [each["metadata"]["name"] for each in scene.api.list("Pod", scene.name)]
    assert sum(name.startswith("borrower") for name in names) == 2


def test_device_taints_and_resources_that_devices_back_where_their_gates_are_on():
    gates = ["--feature-gates=DRADeviceTaints=true,DRAExtendedResource=true"]
    with Sandbox(controllers=False, api_server_flags=gates) as box:
        box.install()
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            box.api.delete(kind, "")
        box.add_namespace(builders.namespace("new"))
        scene, hot = Scene(box, "new"), {"taints": [taint("hot", "NoExecute")]}
        for host in "ab":
            tainted = {"spec": {"devices": [device("gpu-0", fields=hot)]}}
            box.api.patch("ResourceSlice", f"{host}-{scene.driver}", tainted)
        box.api.patch("DeviceClass", "new", {"spec": {"extendedResourceName": "example.com/gpu"}})
        hardy = [
            {"key": "hot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}
        ]
        for name, tolerations in (("plain", []), ("hardy", hardy)):
            request = scene.option() | {"tolerations": tolerations}
            box.api.create(device_claim(name, request, namespace="new"))
            box.api.create(pod(name, namespace="new", resourceClaims=using(name)))
        box.start_scheduler()
        assert "cannot allocate all claims" in scene.says("plain", "Unschedulable")
        scene.node_of("hardy")
        allocation = box.api.get("ResourceClaim", "hardy", "new")["status"]["allocation"]
        assert allocation["devices"]["results"][0]["tolerations"] == hardy

        box.api.create(
            device_slice("a", [device("gpu-1")], name="cool", driver=scene.driver, generation=2)
        )
        assert scene.node_of("plain") == "a"
        box.api.create(pod("backed", namespace="new", extra={"example.com/gpu": 1}))
        assert "spec.resourceClaims" in scene.says("backed", "Unsupported")
