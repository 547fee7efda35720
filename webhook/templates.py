"""Stamping a workload's pod template, so that its controller's pods run as the workload's user.

A new Job also hands down what it says about its gang. Nothing else in a template is touched: each
pod gets the rest when it is created.
"""

from core.model import keys
from core.model.dialects import handed_down, is_gang_job
from core.model.errors import InvalidInput
from core.model.gangs import gang_spec
from core.model.objects import Meta
from core.model.topology import FOR_A_POD_SET, FOR_THE_GANG
from webhook.callers import Caller
from webhook.marks import filing_changes
from webhook.patches import add, set_entries
from webhook.review import Consent, Request, Template
from webhook.stamps import stamp_on_creation, stamp_on_edit, stamp_warnings

_JOINING = {keys.TASK_GROUPS, keys.TASK_GROUP_NAME, keys.GANG, keys.VOLCANO_GROUP}
_GANG_KEYS = (keys.TASK_GROUPS, keys.GANG, keys.DISRUPTION, *FOR_THE_GANG, *FOR_A_POD_SET)


def review_workload(request: Request, caller: Caller, *, is_managed: bool) -> Consent:
    # A Deployment whose ReplicaSet differs from its template makes another, without end.
    if request.kind.kind == "ReplicaSet" and caller.is_controller:
        return Consent()
    workload = request.workload()
    spec = workload.spec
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
    inherited: dict[str, str] = {}
    warnings = stamp_warnings(meta, stamp, before)
    if is_new and not caller.settings.gangs_disabled:
        # A CronJob's Jobs come by here themselves, and a stored Job's template is fixed.
        if request.kind.kind == "Job" and before is None:
            inherited = handed_down(workload.metadata or Meta(), meta)
        whole = Meta(labels=meta.labels, annotations=meta.annotations | inherited)
        warnings += _check_gang(whole, is_job=request.kind.group == "batch")
    patch = set_entries(f"{path}/metadata/annotations", meta.annotations, stamp | inherited)
    if patch and template.metadata is None:
        patch.insert(0, add(f"{path}/metadata", {}))
    return Consent(patch, warnings)


def _check_gang(template: Meta, *, is_job: bool) -> list[str]:
    """Raises `InvalidInput`, or gives warnings."""
    gang_spec(template)
    words = template.annotations
    if is_gang_job(words) and not is_job:
        raise InvalidInput(f"{keys.GANG} works only on a Job; use task groups or a PodGroup")
    is_member = words.keys() & _JOINING or keys.COSCHEDULING_GROUP in template.labels
    idle = [] if is_member else [name for name in FOR_THE_GANG if name in words]
    return [f"{name} has no effect unless these pods are a gang" for name in idle]


def _gang_words(meta: Meta) -> object:
    return list(map(meta.annotations.get, _GANG_KEYS))


def _what_runs(template: Template) -> object:
    """The scheduler counts, since a template that named another was never checked."""
    spec = template.spec
    return spec.scheduler_name, spec.containers, spec.init_containers
