"""Stamping a workload's pod template, so that its controller's pods run as the workload's user.

Nothing else in a template is touched: each pod gets the rest when it is created.
"""

from core.model import keys
from core.model.gangs import gang_spec
from core.model.objects import Meta
from core.model.topology import FOR_A_POD_SET, FOR_THE_GANG
from webhook.callers import Caller
from webhook.marks import filing_changes
from webhook.patches import add, set_entries
from webhook.review import Consent, Request, Template
from webhook.stamps import stamp_on_creation, stamp_on_edit, stamp_warnings

_GANG_KEYS = (keys.TASK_GROUPS, keys.DISRUPTION, *FOR_THE_GANG, *FOR_A_POD_SET)


def review_workload(request: Request, caller: Caller, *, is_managed: bool) -> Consent:
    # A Deployment whose ReplicaSet differs from its template makes another, without end.
    if request.kind.kind == "ReplicaSet" and caller.is_controller:
        return Consent()
    spec = request.workload().spec
    path, template = spec.template_path, spec.pod_template
    if template is None or not (
        is_managed or template.spec.scheduler_name in caller.settings.scheduler_names
    ):
        return Consent()
    meta, before = template.metadata or Meta(), None
    if request.operation == "UPDATE" and (old := request.old_workload().spec.pod_template):
        before = old.metadata or Meta()
        takes_over = _what_runs(old) != _what_runs(template) or bool(filing_changes(before, meta))
        stamp = stamp_on_edit(before, meta, caller, takes_over=takes_over)
    else:
        stamp = stamp_on_creation(meta, caller)
    # A workload from before Corral must stay editable, if only to scale it down.
    is_new = before is None or _gang_words(before) != _gang_words(meta)
    if is_new and not caller.settings.gangs_disabled:
        gang_spec(meta)
    patch = set_entries(f"{path}/metadata/annotations", meta.annotations, stamp)
    if patch and template.metadata is None:
        patch.insert(0, add(f"{path}/metadata", {}))
    return Consent(patch, stamp_warnings(meta, stamp, before))


def _gang_words(meta: Meta) -> object:
    return list(map(meta.annotations.get, _GANG_KEYS))


def _what_runs(template: Template) -> object:
    """The scheduler counts, since a template that named another was never checked."""
    spec = template.spec
    return spec.scheduler_name, spec.containers, spec.init_containers
