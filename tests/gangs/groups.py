"""PodGroups of both dialects, and their pods."""

from core.model import keys
from tests.builders import metadata, quantities
from tests.queues.trees import member

VOLCANO, PLUGINS = "scheduling.volcano.sh/v1beta1", "scheduling.x-k8s.io/v1alpha1"


def pod_group(
    name, size, dialect=VOLCANO, *, cpu=None, namespace="default", annotations=None, **spec
):
    resources = {"minResources": quantities(cpu)} if cpu else {}
    return {
        "apiVersion": dialect,
        "kind": "PodGroup",
        "metadata": metadata(name, namespace, None, annotations),
        "spec": {"minMember": size, **resources, **spec},
    }


def group_member(name, dialect=VOLCANO, queue="", *, task="", **fields):
    """Its group is its name up to a dash. It names no application unless `app` is given."""
    pod = member(name, queue, **{"app": ""} | fields)
    meta, group = pod["metadata"], name.partition("-")[0]
    if dialect == VOLCANO:
        meta["annotations"] |= {keys.VOLCANO_GROUP: group, keys.VOLCANO_TASK: task}
    else:
        meta.setdefault("labels", {})[keys.COSCHEDULING_GROUP] = group
    return pod


def group_members(group, count, dialect=VOLCANO, queue="", **fields):
    return [group_member(f"{group}-{number}", dialect, queue, **fields) for number in range(count)]
