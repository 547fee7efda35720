"""What becomes of a new pod: a function from a request and settings to a patch or a refusal.

It does no I/O, gives a dry run the same answer, and has nothing to add to its own output.
"""

from core.config.pools import NodePool, namespace_pool
from core.config.settings import Settings
from core.config.values import is_true
from core.model import keys
from core.model.applications import generated_application, named_application
from core.model.errors import InvalidInput
from core.model.objects import Meta
from webhook.nodes import join_pool, pin_to_node
from webhook.patches import add, remove, set_entries
from webhook.review import NewPod, Patch, Refusal, Request

# The second is its identity where controllers have no ServiceAccounts of their own.
DAEMON_SET_CONTROLLERS = (
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:kube-controller-manager",
)


def mutate(request: Request, settings: Settings, managed: Meta | None) -> Patch | Refusal:
    """`managed` is the request's namespace, or `None` if Corral does not manage that one."""
    try:
        return _mutate_pod(request, request.pod(), settings, managed)
    except InvalidInput as error:
        return Refusal(str(error))


def _mutate_pod(request: Request, pod: NewPod, settings: Settings, managed: Meta | None) -> Patch:
    names_us = pod.spec.scheduler_name in settings.scheduler_names
    if keys.MIRROR in pod.metadata.annotations:
        return []
    if managed is None:
        return _strip_placeholder(pod) if names_us else []
    is_daemon = any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references)
    if is_daemon and not names_us and request.user_info.username in DAEMON_SET_CONTROLLERS:
        return []
    pool = NodePool() if is_daemon else namespace_pool(managed, settings.default_pool)
    return [
        *_set_scheduler(pod, settings.scheduler_names[0]),
        *_label(pod.metadata, request.namespace, settings),
        *join_pool(pod.spec, pool),
        *pin_to_node(pod.spec),
        *_strip_placeholder(pod),
    ]


def _set_scheduler(pod: NewPod, name: str) -> Patch:
    return [] if pod.spec.scheduler_name == name else [add("/spec/schedulerName", name)]


def _label(meta: Meta, namespace: str, settings: Settings) -> Patch:
    labels: dict[str, str] = {}
    if not named_application(meta):
        generated = generated_application(namespace, unique=settings.unique_application_ids)
        labels = {keys.APP_ID: generated, keys.SHORT_APP_ID: generated}
    for long, short in ((keys.APP_ID, keys.SHORT_APP_ID), (keys.QUEUE, keys.SHORT_QUEUE)):
        if value := meta.labels.get(long):
            labels[short] = value
    return set_entries("/metadata/labels", meta.labels, labels)


def _strip_placeholder(pod: NewPod) -> Patch:
    """The API server derives both fields again, from whichever class the pod ends up with."""
    if not _is_placeholder(pod.metadata):
        return []
    fields = {"priority": pod.spec.priority, "preemptionPolicy": pod.spec.preemption_policy}
    return [remove(f"/spec/{name}") for name, value in fields.items() if value is not None]


def _is_placeholder(meta: Meta) -> bool:
    flag = (
        meta.annotations.get(keys.PLACEHOLDER)
        or meta.annotations.get(keys.PUBLIC_PLACEHOLDER)
        or meta.labels.get(keys.SHORT_PLACEHOLDER, "")
    )
    return is_true(flag)
