"""Whom the templates in managed namespaces run as.

A stamp that the webhook wrote looks like one that was there before it, so all are listed.
"""

from collections import defaultdict
from collections.abc import AsyncIterator

from core.doctor.findings import Finding, Level, some
from core.doctor.site import Site
from core.model import keys
from core.model.errors import quoted
from core.model.objects import ApiObject, Meta, Value
from core.model.users import User, user_of


class _Scheduling(Value, frozen=True):
    scheduler_name: str = ""


class _Template(Value, frozen=True):
    metadata: Meta = Meta()
    spec: _Scheduling = _Scheduling()


class _Spec(Value, frozen=True):
    template: _Template = _Template()
    job_template: "_Workload | None" = None


class _Workload(ApiObject, frozen=True):
    spec: _Spec = _Spec()

    @property
    def template(self) -> _Template:
        return (self.spec.job_template or self).spec.template


_KINDS: list[type[_Workload]] = [
    type(plural, (_Workload,), {"API_VERSION": version, "PLURAL": plural})
    for version, plurals in {
        "apps/v1": ("daemonsets", "deployments", "replicasets", "statefulsets"),
        "batch/v1": ("cronjobs", "jobs"),
        "v1": ("replicationcontrollers",),
    }.items()
    for plural in plurals
]


async def check(site: Site) -> AsyncIterator[Finding]:
    settings = (await site.keeper()).settings
    managed = {each.name for each in await site.managed()}
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for kind in _KINDS:
        for workload in await site.every(kind):
            meta, template = workload.metadata, workload.template
            names_us = template.spec.scheduler_name in settings.scheduler_names
            if names_us or meta.namespace in managed:
                is_named = settings.bypass_auth or template.metadata.annotations.get(keys.USER_INFO)
                who = _spelled(user_of(template.metadata)) if is_named else ""
                found[meta.namespace, who].append(f"{kind.PLURAL}/{meta.name}")
    for (namespace, who), workloads in sorted(found.items()):
        yield Finding(
            Level.NOTE,
            f"in {namespace}, running as {who or 'their controller'}: {some(workloads)}",
            "if that is wrong, have the right user create them again",
        )
    if not found:
        yield Finding(Level.OK, "no workload's template is handed to Corral")


def _spelled(user: User) -> str:
    return f"{quoted(user.name)} (groups {', '.join(map(quoted, user.member_of))})"
