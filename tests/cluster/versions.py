"""What the sandbox's Kubernetes has, since the tests can run on an older one."""

import pytest

from core.sandbox.binaries import kubernetes_version


def is_at_least(minor):
    return int(kubernetes_version().split(".")[1]) >= minor


def since(minor, feature):
    reason = f"Kubernetes {kubernetes_version()} lacks {feature}, which came in 1.{minor}"
    return pytest.mark.skipif(not is_at_least(minor), reason=reason)


HAS_DEVICE_CLAIMS = is_at_least(34)
needs_device_claims = since(34, "device claims in resource.k8s.io/v1")
