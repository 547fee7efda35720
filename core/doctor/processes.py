"""Whether both Deployments are up, and a scheduler leads."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from core.doctor.findings import Finding, Level
from core.doctor.site import REINSTALL, SCHEDULER, WEBHOOK, Site
from core.kube.asking import named
from core.model import keys
from core.model.objects import ApiObject, Value


class _Counts(Value, frozen=True):
    replicas: int = 0
    ready_replicas: int = 0


class Deployment(ApiObject, frozen=True):
    API_VERSION = "apps/v1"
    PLURAL = "deployments"

    spec: _Counts = _Counts()
    status: _Counts = _Counts()


class _Tenure(Value, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: datetime | None = None


class Lease(ApiObject, frozen=True):
    API_VERSION = "coordination.k8s.io/v1"
    PLURAL = "leases"

    spec: _Tenure = _Tenure()


async def check_replicas(site: Site) -> AsyncIterator[Finding]:
    """The Lease and the dry run say whether Corral works. This says whether it has a spare."""
    for name in (SCHEDULER, WEBHOOK):
        deployment = await named(site.transport, Deployment, name, site.namespace)
        if deployment is None:
            yield Finding(Level.ERROR, f"there is no Deployment {name}", REINSTALL)
            continue
        ready, wanted = deployment.status.ready_replicas, deployment.spec.replicas
        state = f"{name} has {ready} of {wanted} replicas ready"
        if ready < wanted:
            pods = f"pods -l app.kubernetes.io/component={name.removeprefix('corral-')}"
            yield Finding(Level.WARNING, state, f"see why: {site.kubectl} describe {pods}")
        elif wanted < 2:
            scale = f"{site.kubectl} scale deployment {name} --replicas=2"
            scale = scale if wanted else f"unless it runs elsewhere, as in the sandbox: {scale}"
            yield Finding(Level.WARNING, f"{state}, so none is spare", scale)
        else:
            yield Finding(Level.OK, state)


async def check_lease(site: Site) -> AsyncIterator[Finding]:
    lease = await named(site.transport, Lease, keys.LEASE, site.namespace) or Lease()
    holder, renewed = lease.spec.holder_identity, lease.spec.renew_time
    fix = f"see why: {site.kubectl} logs deployment/{SCHEDULER}"
    if not holder or renewed is None:
        yield Finding(Level.ERROR, "no scheduler holds the Lease, so no pod is placed", fix)
        return
    age_seconds = (datetime.now(UTC) - renewed).total_seconds()
    if age_seconds > lease.spec.lease_duration_seconds:
        lapsed = f"{holder} last renewed the Lease {age_seconds:.0f} s ago by this machine's clock"
        yield Finding(Level.ERROR, f"{lapsed}, so no pod is placed", fix)
    else:
        yield Finding(Level.OK, f"{holder} leads")
