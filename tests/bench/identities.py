"""Gives every contender the same standing with the API server.

Each has a ServiceAccount token and goes through RBAC. Priority and Fairness puts all of them at
the level that kube-scheduler gets by default, and counts their writes under one flow schema.
"""

import re

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox.install import SCHEDULER

PEER_ACCOUNT = "bench-peer"
PRIORITY_LEVEL = "workload-high"
WRITES = "bench-writes"

_WRITTEN = ["", "events.k8s.io", "resource.k8s.io"]
_DISPATCHED = "apiserver_flowcontrol_dispatched_requests_total"
_WRITE_COUNT = re.compile(rf'{_DISPATCHED}{{flow_schema="{WRITES}".*}} (\S+)'.encode())


def objects():
    peer = {"name": PEER_ACCOUNT, "namespace": SYSTEM_NAMESPACE}
    yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": peer}
    for role in ("system:kube-scheduler", "system:volume-scheduler"):
        yield {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": f"{PEER_ACCOUNT}:{role}"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", **peer}],
        }
    yield _flow_schema(WRITES, 2, ["create", "update", "patch", "delete"], _WRITTEN)
    yield _flow_schema("bench-rest", 3, ["*"], ["*"])


def count_writes(metrics):
    """Write requests by contenders so far, refused ones too, from the API server's metrics."""
    return sum(map(float, _WRITE_COUNT.findall(metrics)))


def _flow_schema(name, precedence, verbs, groups):
    subjects = [
        {"kind": "ServiceAccount", "serviceAccount": {"name": each, "namespace": SYSTEM_NAMESPACE}}
        for each in (SCHEDULER, PEER_ACCOUNT)
    ]
    anywhere = {"resources": ["*"], "namespaces": ["*"], "clusterScope": True}
    rules = [{"verbs": verbs, "apiGroups": groups, **anywhere}]
    return {
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
        "kind": "FlowSchema",
        "metadata": {"name": name},
        "spec": {
            "matchingPrecedence": precedence,
            "priorityLevelConfiguration": {"name": PRIORITY_LEVEL},
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [{"subjects": subjects, "resourceRules": rules}],
        },
    }
