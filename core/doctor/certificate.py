"""Whether the API server has been told to trust the certificate in the webhook's Secret."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from cryptography import x509
from cryptography.x509.verification import VerificationError

from core.doctor.findings import Finding, Level
from core.doctor.site import REINSTALL, WEBHOOK, Site
from core.kube.asking import named
from core.kube.trust import FILES, check_files, read_pem, service_host, verify
from core.model import keys
from core.model.errors import InvalidInput
from core.model.hooks import NAME, Registration, Validation
from core.model.objects import Secret

# Renewal is due with a third of the lifetime left, so by now it has failed for a long time.
_OVERDUE_SHARE = 0.1


async def check(site: Site) -> AsyncIterator[Finding]:
    external = (await site.registration()).external_secret
    name = external or keys.CERTIFICATES_SECRET
    logs = f"{site.kubectl} logs deployment/{WEBHOOK}"
    repair = f"a running webhook mends this by itself; see why it has not: {logs}"
    renew = f"put a new ca.crt, tls.crt and tls.key in Secret {name}" if external else repair
    secret = await named(site.transport, Secret, name, site.namespace) or Secret()
    if not (chain := read_pem(secret.data.get("tls.crt", b""))):
        yield Finding(Level.ERROR, f"Secret {name} is missing or has no certificate", renew)
        return
    now, expiry = datetime.now(UTC), chain[0].not_valid_after_utc
    if expiry < now:
        yield Finding(Level.ERROR, f"it expired on {expiry:%Y-%m-%d}", renew)
        return
    host, faults = service_host(site.namespace), []
    try:
        check_files(*(secret.data.get(file, b"") for file in FILES))
    except InvalidInput as error:
        faults.append(Finding(Level.ERROR, f"Secret {name} cannot be served: {error}", renew))
    for kind in (Registration, Validation):
        hooks = await named(site.transport, kind, NAME)
        if hooks is None:
            faults.append(Finding(Level.ERROR, f"there is no {kind.PLURAL}/{NAME}", REINSTALL))
        elif not all(_vouches(bundle, chain, host, now) for bundle in set(hooks.bundles)):
            message = f"the caBundle of {kind.PLURAL}/{NAME} does not vouch for it as {host}"
            faults.append(Finding(Level.ERROR, message, f"see why: {logs}"))
    if expiry - now < (expiry - chain[0].not_valid_before_utc) * _OVERDUE_SHARE:
        faults.append(Finding(Level.WARNING, f"it expires on {expiry:%Y-%m-%d}", renew))
    for finding in faults or [Finding(Level.OK, f"trusted, and valid until {expiry:%Y-%m-%d}")]:
        yield finding


def _vouches(bundle: bytes, chain: tuple[x509.Certificate, ...], host: str, now: datetime) -> bool:
    if not (authorities := read_pem(bundle)):
        return False
    try:
        verify(authorities, chain[0], list(chain[1:]), host, now)
    except VerificationError:
        return False
    return True
