"""Every check, in the order in which one fault explains the next."""

import asyncio
from collections.abc import AsyncIterator, Callable

from core.doctor import (
    admission,
    certificate,
    conflicts,
    identities,
    namespaces,
    permissions,
    pods,
    processes,
    settings,
    sharing,
)
from core.doctor.findings import Finding, Level
from core.doctor.site import Site
from core.kube.asking import named
from core.kube.credentials import Credentials
from core.kube.errors import ApiError, KubeError, status_of
from core.kube.transport import Transport
from core.model.errors import InvalidInput
from core.model.objects import Namespace

# A check that finds nothing says so, with the figures that it went by.
CHECKS: dict[str, Callable[[Site], AsyncIterator[Finding]]] = {
    "conflicts": conflicts.check,
    "permissions": permissions.check,
    "replicas": processes.check_replicas,
    "lease": processes.check_lease,
    "certificate": certificate.check,
    "admission": admission.check,
    "settings": settings.check,
    "namespaces": namespaces.check,
    "identities": identities.check,
    "nodes": sharing.check,
    "pods": pods.check,
}
# Before an install, as when a migration is prepared, five checks would each fail for that cause.
_NOT_INSTALLED: dict[str, list[Finding]] = {
    "permissions": [],
    "replicas": [Finding(Level.ERROR, "Corral is not installed", "install the chart when ready")],
    "lease": [],
    "certificate": [],
    "admission": [],
}


def examine(
    credentials: Credentials, system_namespace: str, candidates: list[str]
) -> dict[str, list[Finding]]:
    """The findings of each check. Raises if there is no cluster, or no such namespace in it."""

    async def run() -> dict[str, list[Finding]]:
        async with Transport(credentials) as transport:
            for name in (system_namespace, *candidates):
                await _require_namespace(transport, name, is_system=name == system_namespace)
            site = Site(transport, system_namespace, candidates)
            said = {} if await site.is_installed() else _NOT_INSTALLED
            return {
                name: said[name] if name in said else await _findings(check(site))
                for name, check in CHECKS.items()
            }

    return asyncio.run(run())


async def _require_namespace(transport: Transport, name: str, *, is_system: bool) -> None:
    try:
        if await named(transport, Namespace, name) is None:
            hint = "; install Corral, or name its own with --system-namespace" if is_system else ""
            raise InvalidInput(f"there is no namespace {name}{hint}")
    except ApiError as error:
        if error.status != 403:
            raise


async def _findings(check: AsyncIterator[Finding]) -> list[Finding]:
    found = []
    try:
        async for finding in check:
            found.append(finding)
    except KubeError as error:
        how = "as a cluster administrator" if status_of(error) == 403 else "once that is mended"
        found.append(Finding(Level.UNCHECKED, str(error), f"run this again {how}"))
    return found
