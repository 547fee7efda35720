"""What YuniKorn 1.9 leaves in a cluster, as far as Corral reads it."""

import json

from core.model import keys
from tests import builders
from tests.gangs import jobs

SCHEDULER_LABELS = {"app": "yunikorn", "component": "yunikorn-scheduler"}
HOOKS = {
    "MutatingWebhookConfiguration": "yunikorn-admission-controller-mutations",
    "ValidatingWebhookConfiguration": "yunikorn-admission-controller-validations",
}


def hook_configuration(kind):
    """Without its hooks, since no admission controller is there to call."""
    meta = builders.metadata(HOOKS[kind], labels={"app": "yunikorn"})
    return {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": meta}


def scheduler_pod(namespace):
    return builders.pod(
        "yunikorn-scheduler-1",
        namespace=namespace,
        labels=SCHEDULER_LABELS,
        schedulerName="default-scheduler",
    )


def deployment(name, node):
    labels = {"app": "yunikorn", "component": name}
    spec = {"containers": [builders.container()], "nodeName": node}
    spec["terminationGracePeriodSeconds"] = 0
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": builders.metadata(name, "yunikorn"),
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
    }


def pod(name, application, queue, *, annotations=None, **fields):
    """As its admission controller leaves one."""
    labels = {keys.APP_ID: application, keys.SHORT_APP_ID: application, keys.QUEUE: queue}
    annotations = builders.run_by("alice", "ml") | (annotations or {})
    return builders.pod(
        name, labels=labels, annotations=annotations, schedulerName="yunikorn", **fields
    )


def member_of(group, **sizes):
    """The annotations of a member of one of these task groups, whose pods take a core each."""
    groups = [jobs.group(name, size) for name, size in sizes.items()]
    return {
        keys.TASK_GROUP_NAME: group,
        keys.TASK_GROUPS: json.dumps(groups),
    }


def placeholder(originator, group, serial, node):
    """`originator` is the stored pod."""
    meta = originator["metadata"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]}
    annotations = {
        keys.PLACEHOLDER: "true",
        keys.TASK_GROUP_NAME: group,
        keys.TASK_GROUPS: meta["annotations"][keys.TASK_GROUPS],
    }
    return builders.pod(
        f"tg-{meta['labels'][keys.APP_ID]}-{group}-{serial:010}",
        namespace=meta["namespace"],
        cpu=1,
        labels={key: meta["labels"][key] for key in (keys.APP_ID, keys.QUEUE)},
        annotations=annotations,
        meta={"ownerReferences": [owner | {"controller": False, "blockOwnerDeletion": True}]},
        schedulerName="yunikorn",
        nodeName=node,
        restartPolicy="Never",
        terminationGracePeriodSeconds=0,
    )
