"""Nodes on which another scheduler works too. It does not know what room Corral holds."""

from collections.abc import AsyncIterator

from core.doctor.findings import Finding, Level, some
from core.doctor.site import Site
from core.model import keys
from core.model.pods import Pod


async def check(site: Site) -> AsyncIterator[Finding]:
    names = (await site.keeper()).settings.scheduler_names
    pods = [pod for pod in await site.pods() if pod.spec.node_name]
    ours = {pod.spec.node_name for pod in pods if pod.spec.scheduler_name in names}
    others = [
        pod
        for pod in pods
        if pod.spec.node_name in ours
        and pod.spec.scheduler_name not in names
        and not _is_infrastructure(pod, site)
    ]
    if not others:
        yield Finding(Level.OK, f"Corral's pods are on {len(ours)} node(s), and none is shared")
        return
    yield Finding(
        Level.WARNING,
        "another scheduler can take the room held for a gang or a large pod on "
        f"{some({pod.spec.node_name for pod in others})}, where "
        f"{some({pod.spec.scheduler_name for pod in others})} placed pods of "
        f"{some({pod.metadata.namespace for pod in others})}",
        "opt those namespaces in, or taint Corral's nodes and give its namespaces a node pool "
        f"({keys.NODE_SELECTOR} and {keys.TOLERATIONS})",
    )


def _is_infrastructure(pod: Pod, site: Site) -> bool:
    """Every cluster has these on its nodes, and their number does not follow the load."""
    meta = pod.metadata
    return (
        meta.namespace in ("kube-system", site.namespace)
        or keys.MIRROR in meta.annotations
        or any(owner.is_daemon_set for owner in meta.owner_references)
    )
