"""What the API server asks of the webhook's certificate."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from cryptography import x509
from cryptography.x509 import verification

SERVICE = "corral-webhook"

# The API server asks less of a certificate than a browser does, and so must we of an operator's.
_ANY = verification.ExtensionPolicy.permit_all()
_CA_POLICY = _ANY.require_present(x509.BasicConstraints, verification.Criticality.AGNOSTIC, None)
_SERVING_POLICY = _ANY.require_present(
    x509.SubjectAlternativeName, verification.Criticality.AGNOSTIC, None
)


@lru_cache(maxsize=32)
def read_pem(text: bytes) -> tuple[x509.Certificate, ...]:
    """The certificates in it, or none if it is damaged. Anything else in it is left out."""
    try:
        return tuple(x509.load_pem_x509_certificates(text))
    except (ValueError, x509.InvalidVersion):
        return ()


def service_host(namespace: str) -> str:
    """The name that the API server expects on the certificate."""
    return f"{SERVICE}.{namespace}.svc"


def verify(
    authorities: Sequence[x509.Certificate],
    serving: x509.Certificate,
    chain: list[x509.Certificate],
    host: str,
    now: datetime,
) -> None:
    """Raises `VerificationError` unless one of the authorities vouches for it as that host."""
    policy = (
        verification.PolicyBuilder()
        .store(verification.Store(list(authorities)))
        .time(now)
        .extension_policies(ca_policy=_CA_POLICY, ee_policy=_SERVING_POLICY)
    )
    policy.build_server_verifier(x509.DNSName(host)).verify(serving, chain)
