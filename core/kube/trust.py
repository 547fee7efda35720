"""What the API server asks of the webhook's certificate."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509 import verification

from core.model.errors import InvalidInput

SERVICE = "corral-webhook"
FILES = ("ca.crt", "tls.crt", "tls.key")  # Of its Secret.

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


def check_files(ca_bundle: bytes, certificate: bytes, key: bytes) -> None:
    """Raises `InvalidInput` unless each of `FILES` can be read, and the key fits."""
    if not read_pem(ca_bundle):
        raise InvalidInput("ca.crt is missing or is not PEM")
    if not (chain := read_pem(certificate)):
        raise InvalidInput("tls.crt is missing or is not PEM")
    try:
        belongs = load_pem_private_key(key, password=None).public_key() == chain[0].public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InvalidInput("tls.key is missing or is not PEM, or is encrypted") from None
    if not belongs:
        raise InvalidInput("the key does not belong to the certificate")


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
