"""One quick pass on each older Kubernetes. `CORRAL_SANDBOX_KUBERNETES` runs the rest on it."""

import pytest

from core.model import keys
from core.sandbox.binaries import VERSION_VARIABLE, VERSIONS
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for
from tests.builders import namespace, node, pod
from tests.devices.objects import using

# As on the clusters that turn device claims on early. Without the gate, pods cannot have any.
BETA_CLAIMS = (
    "--feature-gates=DynamicResourceAllocation=true",
    "--runtime-config=resource.k8s.io/v1beta1=true",
)


@pytest.mark.parametrize("version", VERSIONS[:-1])
def test_pods_are_admitted_and_bound_and_one_with_a_claim_says_why_not(version, monkeypatch):
    monkeypatch.setenv(VERSION_VARIABLE, version)
    with Sandbox(controllers=False, api_server_flags=BETA_CLAIMS) as box:
        assert box.api.request("GET", "/version")["gitVersion"].startswith(f"v{version}")
        box.install()
        box.start_webhook()
        box.start_scheduler()
        box.add_node(node("a"))
        box.add_namespace(namespace("old", labels={keys.ENABLED: "true"}))
        box.api.create(pod("claimant", namespace="old", resourceClaims=using("gpu")))
        box.api.create(pod("plain", namespace="old", schedulerName="default-scheduler"))

        def stored(name):
            return box.api.get("Pod", name, "old")

        assert wait_for(lambda: stored("plain")["spec"].get("nodeName"), "a Binding") == "a"
        (said,) = wait_for(lambda: stored("claimant")["status"].get("conditions"), "a condition")
        assert "claims need Kubernetes 1.34" in said["message"]
        assert "serves no resourceclaims" in box.scheduler.log.read_text()
