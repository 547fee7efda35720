"""Placeholders: the pods that stand in for a gang's missing members."""

import re
from dataclasses import dataclass
from hashlib import blake2s
from typing import Any

import msgspec

from core.model import keys
from core.model.annotations import is_true
from core.model.gangs import TaskGroup
from core.model.labels import is_label_name
from core.model.objects import Meta
from core.model.pods import Pod, PodSpec
from core.model.resources import Amounts
from core.model.topology import FOR_A_POD_SET

_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")
_ROUTING = (keys.APP_ID, keys.SHORT_APP_ID, keys.QUEUE, keys.SHORT_QUEUE)


@dataclass(frozen=True, slots=True)
class Pause:
    """The container that a placeholder runs. An id of zero is unset."""

    image: str
    user: int = 0
    group: int = 0
    fs_group: int = 0


def is_placeholder(meta: Meta) -> bool:
    """Corral deletes these, so a pod that merely carries the label `placeholder` is not one."""
    return keys.TASK_GROUP_NAME in meta.annotations and is_flagged(meta)


def is_flagged(meta: Meta) -> bool:
    annotations = meta.annotations
    flag = (
        annotations.get(keys.PLACEHOLDER)
        or annotations.get(keys.PUBLIC_PLACEHOLDER)
        or meta.labels.get(keys.SHORT_PLACEHOLDER, "")
    )
    return is_true(flag)


def placeholder_name(application: str, group: str, salt: str) -> str:
    parts = (_NOT_IN_A_NAME.sub("-", part.lower()) for part in (application[:28], group[:20]))
    return f"tg-{'-'.join(parts)}-{blake2s(salt.encode(), digest_size=5).hexdigest()}"


def placeholder(
    name: str, group: TaskGroup, originator: Pod, pause: Pause, marks: dict[str, str]
) -> dict[str, Any]:
    """The pod to create. `marks` file it beside the originator: its application, queue and user."""
    meta, spec = originator.metadata, originator.spec
    routes = {k: v for k, v in marks.items() if k in _ROUTING and is_label_name(v)}
    copied = [keys.TASK_GROUPS, keys.GANG_OPTIONS]
    if meta.annotations.get(keys.TASK_GROUP_NAME, group.name) == group.name:
        copied += (*FOR_A_POD_SET, keys.KUEUE_POD_SET_GROUP, keys.VOLCANO_TASK)
    annotations = {
        # It is created with the scheduler's rights, so a group may not speak for the scheduler.
        **{k: v for k, v in group.annotations.items() if not k.startswith("corral/")},
        **{key: meta.annotations[key] for key in copied if key in meta.annotations},
        **marks,
        keys.PLACEHOLDER: "true",
        keys.TASK_GROUP_NAME: group.name,
    }
    annotations.pop(keys.MIRROR, None)
    ids = {"runAsUser": pause.user, "runAsGroup": pause.group, "fsGroup": pause.fs_group}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": meta.namespace,
            "labels": {k: v for k, v in group.labels.items() if k not in _ROUTING} | routes,
            "annotations": annotations,
            # A pod that has a controller is never adopted, whichever selectors its labels match.
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "Pod", "name": meta.name, "uid": meta.uid}
                | {"controller": True}
            ],
        },
        "spec": {
            **group.placement,
            "schedulerName": spec.scheduler_name,
            # Never `priority` or `preemptionPolicy`, which the API server takes from the class.
            "priorityClassName": spec.priority_class_name,
            "imagePullSecrets": [{"name": secret.name} for secret in spec.image_pull_secrets],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
            | {key: number for key, number in ids.items() if number},
            "containers": [_container(group, pause)],
        },
    }


def placement_like(spec: PodSpec, size: Amounts, *, same_nodes: bool) -> dict[str, Any]:
    """For a placeholder of that size, beside a member. A device often comes with a taint."""
    devices = [{"key": name, "operator": "Exists"} for name in size if "/" in name]
    placement = {"tolerations": [*msgspec.to_builtins(spec.tolerations), *devices]}
    nodes = {"nodeAffinity": msgspec.to_builtins(spec.affinity.node_affinity)}
    return placement | (
        {"nodeSelector": spec.node_selector, "affinity": nodes} if same_nodes else {}
    )


def _container(group: TaskGroup, pause: Pause) -> dict[str, Any]:
    size = {name: text for name, text in group.quantities.items() if name != "pods"}
    return {
        "name": "pause",
        "image": pause.image,
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": size, "limits": size},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "privileged": False,
            "readOnlyRootFilesystem": True,
        },
    }
