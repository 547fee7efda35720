"""Pods of Corral's that waiting will not help, as after a migration that left out a queue."""

from collections import defaultdict
from collections.abc import AsyncIterator

from core.doctor.findings import Finding, Level, some
from core.doctor.site import Site
from core.kube.asking import listed
from core.model.pods import Pod
from core.model.reasons import Reason

_LASTING = (Reason.QUEUE_REJECTED, Reason.UNSUPPORTED, Reason.SCHEDULER_ERROR)


async def check(site: Site) -> AsyncIterator[Finding]:
    names = (await site.keeper()).settings.scheduler_names
    pending = await listed(site.transport, Pod, fields="status.phase=Pending,spec.nodeName=")
    ours = [pod for pod in pending if pod.spec.scheduler_name in names]
    stuck: dict[str, list[Pod]] = defaultdict(list)
    for pod in ours:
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
        yield Finding(Level.OK, f"{len(ours)} pod(s) wait, and none is rejected or unsupported")
