"""What becomes of a new pod. It has nothing to add to its own output.

Marks that the caller may not write are dropped rather than refused, so that a copy of a running
pod can be created, and so that a template that carries them does not stall its controller.
"""

from core.config.filtering import is_labelled
from core.config.pools import NodePool, namespace_pool
from core.config.settings import Settings
from core.model import keys
from core.model.annotations import is_true
from core.model.applications import generated_application, named_application
from core.model.errors import quoted
from core.model.gangs import gang_spec
from core.model.objects import Meta
from core.model.placeholders import is_flagged
from webhook.callers import Caller
from webhook.marks import is_schedulers
from webhook.nodes import join_pool, pin_to_node
from webhook.patches import add, remove, remove_entries, set_entries
from webhook.review import Consent, NewPod, Patch
from webhook.stamps import stamp_on_creation, stamp_warnings

_ANNOTATIONS = "/metadata/annotations"


def review_new_pod(pod: NewPod, caller: Caller, managed: Meta | None) -> Consent:
    meta, settings = pod.metadata, caller.settings
    if keys.MIRROR in meta.annotations and caller.may_mirror:
        return Consent()
    is_daemon = caller.runs_daemon_sets and any(o.is_daemon_set for o in meta.owner_references)
    if pod.spec.scheduler_name not in settings.scheduler_names and (is_daemon or managed is None):
        return Consent()
    if not settings.gangs_disabled and not caller.is_scheduler:
        gang_spec(meta)
    patch, warnings = _keep_honest(meta, caller)
    if managed is not None:
        pool = NodePool() if is_daemon else namespace_pool(managed, settings.default_pool)
        patch += _set_scheduler(pod, settings.scheduler_names[0])
        if is_labelled(managed, settings):
            patch += _label(meta, managed.name, settings)
        patch += join_pool(pod.spec, pool)
        patch += pin_to_node(pod.spec)
    return Consent(patch + _strip_placeholder(pod), warnings)


def _keep_honest(meta: Meta, caller: Caller) -> tuple[Patch, list[str]]:
    """Stamps the user, and takes away whatever else the scheduler would wrongly believe."""
    wanted = stamp_on_creation(meta, caller)
    warnings = stamp_warnings(meta, wanted)
    forged: list[str] = []
    if not caller.is_scheduler:
        # The label stays, since a controller may select on it. The annotation outranks it.
        if is_true(meta.labels.get(keys.SHORT_PLACEHOLDER, "")):
            wanted[keys.PLACEHOLDER] = "false"
        forged = [
            key
            for key in meta.annotations
            if (is_schedulers(key) or key == keys.MIRROR) and key not in wanted
        ]
    patch = set_entries(_ANNOTATIONS, meta.annotations, wanted)
    if forged:
        patch += remove_entries(_ANNOTATIONS, forged)
        warnings.append(f"dropped annotations that you may not set: {quoted(', '.join(forged))}")
    if meta.owner_references and not caller.runs_daemon_sets:
        owners = [index for index, each in enumerate(meta.owner_references) if each.is_daemon_set]
        patch += [remove(f"/metadata/ownerReferences/{index}") for index in reversed(owners)]
        if owners:
            warnings.append("dropped the DaemonSet owner, which only its controller may set")
    return patch, warnings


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
    if not is_flagged(pod.metadata):
        return []
    fields = {"priority": pod.spec.priority, "preemptionPolicy": pod.spec.preemption_policy}
    return [remove(f"/spec/{name}") for name, value in fields.items() if value is not None]
