"""What may change on a pod once it exists, by an update, a subresource or a Binding."""

from core.model.objects import Meta
from webhook import marks
from webhook.callers import Caller
from webhook.patches import set_entries
from webhook.review import Consent, NewPod, Refusal, Verdict
from webhook.stamps import stamp_on_edit, stamp_warnings

_FORBIDDEN = 403


def review_update(old_pod: NewPod, new_pod: NewPod, caller: Caller) -> Verdict:
    if caller.is_scheduler or old_pod.spec.scheduler_name not in caller.settings.scheduler_names:
        return Consent()
    old, new = old_pod.metadata, new_pod.metadata
    if changed := marks.user_changes(old, new):
        return Refusal(f"{changed[0]} cannot change once the pod exists", _FORBIDDEN)
    if changed := marks.scheduler_changes(old, new):
        return Refusal(f"only Corral's scheduler may change {changed[0]}", _FORBIDDEN)
    if marks.daemon_sets(new) - marks.daemon_sets(old) and not caller.runs_daemon_sets:
        return Refusal("only its controller may make a DaemonSet a pod's owner", _FORBIDDEN)
    if not (changed := marks.filing_changes(old, new)):
        return Consent()
    if old_pod.spec.node_name:
        return Refusal(f"{changed[0]} cannot change once the pod has a node", _FORBIDDEN)
    stamp = stamp_on_edit(old, new, caller, takes_over=True)
    patch = set_entries("/metadata/annotations", new.annotations, stamp)
    return Consent(patch, stamp_warnings(new, stamp))


def review_binding(binding: Meta, *, is_managed: bool) -> Verdict:
    """The API server calls for no one who may bind in every namespace, so this is a tenant's.

    It copies a Binding's annotations and labels onto the pod.
    """
    if is_managed:
        return Refusal(
            "only a scheduler may bind a pod in a namespace that Corral manages; "
            "set spec.nodeName when creating the pod instead",
            _FORBIDDEN,
        )
    for changes in (marks.user_changes, marks.scheduler_changes, marks.filing_changes):
        if changed := changes(Meta(), binding):
            return Refusal(f"only a scheduler's Binding may carry {changed[0]}", _FORBIDDEN)
    return Consent()
