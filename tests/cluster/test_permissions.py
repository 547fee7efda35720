"""The chart grants nothing that the tests could do without."""

import pytest

from core.doctor.permissions import granted
from core.kube.asking import Right
from core.sandbox.install import SCHEDULER, WEBHOOK
from core.sandbox.waiting import wait_for
from tests.cluster.audit import needless, requests_by
from tests.cluster.versions import needs_device_claims

# No Kubernetes that the sandbox has asks for these.
FOR_NEWER_VERSIONS = {
    Right("patch", "resourceclaims/binding", "resource.k8s.io"),
    Right("watch", "devicetaintrules", "resource.k8s.io"),
}


@needs_device_claims
@pytest.mark.after_every_cluster_test
@pytest.mark.parametrize("account", [SCHEDULER, WEBHOOK])
def test_every_permission_is_needed_by_some_test(account, audit_folder):
    unused = needless(granted(account, "corral"), requests_by(account, audit_folder))
    unused -= FOR_NEWER_VERSIONS
    assert not unused, (
        f"no test in tests/cluster needs {account} to {'; '.join(map(str, sorted(unused)))}. "
        "Add one in which the real process does so, or take that out of the chart."
    )


def test_the_audit_tells_a_needed_grant_from_an_idle_or_a_redundant_one(cluster, audit_folder):
    watching = Right("watch", "nodes")
    wait_for(lambda: watching in requests_by(SCHEDULER, audit_folder), "a watch to be logged")
    narrow = Right("list", "pods", namespace="corral")
    idle = {Right("delete", "nodes"), narrow}
    grants = {watching, Right("list", "pods"), *idle}
    assert needless(grants, requests_by(SCHEDULER, audit_folder)) == idle
