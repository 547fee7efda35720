"""Pods that show a queue or a namespace to have been left out, as in a migration."""

from collections import defaultdict
from collections.abc import AsyncIterator

from core.doctor.findings import Finding, Level, some
from core.doctor.site import Site
from core.model import keys
from core.model.pods import Pod
from core.model.reasons import Reason

_LASTING = (Reason.QUEUE_REJECTED, Reason.UNSUPPORTED, Reason.SCHEDULER_ERROR)


async def check(site: Site) -> AsyncIterator[Finding]:
    names = (await site.keeper()).settings.scheduler_names
    ours = [pod for pod in await site.pods() if pod.spec.scheduler_name in names]
    stuck: dict[str, list[Pod]] = defaultdict(list)
    waiting = [pod for pod in ours if not pod.spec.node_name]
    for pod in waiting:
        if (said := pod.scheduled_condition) and said.reason in _LASTING:
            stuck[said.reason].append(pod)
    for reason, pods in sorted(stuck.items()):
        where, first = some({pod.metadata.namespace for pod in pods}), pods[0].metadata
        yield Finding(
            Level.WARNING,
            f"{len(pods)} pod(s) say {reason}, in {where}",
            f"see what would help: corral why {first.name} -n {first.namespace}",
        )
    if not stuck:
        yield Finding(Level.OK, f"{len(waiting)} pod(s) wait, and none is rejected or unsupported")
    managed = {each.name for each in await site.managed()}
    if outside := {pod.metadata.namespace for pod in ours} - managed:
        yield Finding(
            Level.NOTE,
            f"pods name Corral in namespaces that are not managed: {some(outside)}",
            "if YuniKorn's webhook wrote that name, new pods there will escape the quotas until "
            f"you run: kubectl label namespace NAME {keys.ENABLED}=true",
        )
