"""Dry runs through the API server, which prove the whole way to the webhook and back."""

from collections.abc import AsyncIterator
from typing import Any

from core.doctor.findings import Finding, Level
from core.doctor.site import REINSTALL, WEBHOOK, Site
from core.kube.asking import posted
from core.kube.errors import ApiError
from core.model import keys
from core.model.objects import ConfigMap
from core.model.pods import Pod

_DRY_RUN = "?dryRun=All"


async def check(site: Site) -> AsyncIterator[Finding]:
    yield await _try_pod(site)
    yield await _try_bad_settings(site)


async def _try_pod(site: Site) -> Finding:
    """It names Corral, so the webhook is called in any namespace that is not trusted."""
    settings = (await site.keeper()).settings
    usable = [each.name for each in await site.managed() if not each.deletion_timestamp]
    namespace = next(iter(usable), "default")
    probe = _probe(settings.scheduler_names[0])
    try:
        pod = await posted(site.transport, Pod.path(namespace) + _DRY_RUN, probe, Pod)
    except ApiError as error:
        if "failed calling webhook" in error.message and ".corral.internal" in error.message:
            return Finding(Level.ERROR, f"pods are refused: {error.message}", _reach(site))
        if error.status == 403 and "cannot create resource" in error.message:
            raise
        message = f"a trial pod in {namespace} was refused: {error.message}"
        return Finding(Level.WARNING, message, "check that this namespace's own pods are admitted")
    if keys.BOUND_QUEUE in pod.metadata.annotations:
        message = f"a trial pod in {namespace} bypassed the webhook, so pods can escape quotas"
        return Finding(Level.ERROR, message, REINSTALL)
    return Finding(Level.OK, f"the webhook rewrote a trial pod in {namespace}")


async def _try_bad_settings(site: Site) -> Finding:
    """This hook fails open, so nothing else would show that it is not reached."""
    bad = {"metadata": {"name": "corral-config"}, "data": {"service.schedulerNames": "?"}}
    try:
        await posted(site.transport, ConfigMap.path(site.namespace) + _DRY_RUN, bad, ConfigMap)
    except ApiError as error:
        if "settings.corral.internal" in error.message and "denied" in error.message:
            return Finding(Level.OK, "the webhook refused trial settings that are bad")
        # Admission comes before the check that the name is free.
        if error.status != 409:
            raise
    return Finding(Level.WARNING, "bad settings are not refused when applied", _reach(site))


def _reach(site: Site) -> str:
    return (
        f"see {site.kubectl} logs deployment/{WEBHOOK}; if its pods are ready and the certificate "
        "is trusted, let the API server reach them on port 9089"
    )


def _probe(scheduler_name: str) -> dict[str, Any]:
    """Fit for the strictest namespace. Under any settings, the webhook drops its annotation."""
    amounts = {"cpu": "100m", "memory": "64Mi"}
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {
        "name": "probe",
        "image": "corral-doctor:dry-run",
        "resources": {"requests": amounts, "limits": amounts},
        "securityContext": security,
    }
    return {
        "metadata": {"generateName": "corral-doctor-", "annotations": {keys.BOUND_QUEUE: "root"}},
        "spec": {"schedulerName": scheduler_name, "containers": [container]},
    }
