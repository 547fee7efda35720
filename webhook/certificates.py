"""Making the webhook's CA and serving certificate, and turning them into a TLS context.

Keys are ECDSA P-256: a burst of admissions is a burst of handshakes, and RSA signs far slower.
"""

import secrets
import ssl
import tempfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from core.model.errors import InvalidInput

SERVICE = "corral-webhook"

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Certificates:
    """All in PEM. The keys stay out of `repr`, and so out of logs."""

    ca_bundle: bytes
    ca_key: bytes = field(repr=False)
    certificate: bytes
    key: bytes = field(repr=False)


def service_host(namespace: str) -> str:
    """The name that the API server expects on the certificate."""
    return f"{SERVICE}.{namespace}.svc"


def issue(host: str, now: datetime) -> Certificates:
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_name = _name(f"{SERVICE}-ca@{int(now.timestamp())}")

    def draft(subject: x509.Name, owner: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        is_ca = owner is ca_key
        authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
        return (
            x509.CertificateBuilder()
            .issuer_name(ca_name)
            .subject_name(subject)
            .public_key(owner.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + _LIFETIME)
            .add_extension(x509.BasicConstraints(is_ca, 0 if is_ca else None), critical=True)
            .add_extension(_key_usage(is_ca=is_ca), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(owner.public_key()), False)
            .add_extension(authority, critical=False)
        )

    ca = draft(ca_name, ca_key).sign(ca_key, hashes.SHA256())
    serving = (
        draft(_name(SERVICE), key)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    return Certificates(
        ca.public_bytes(Encoding.PEM), _pem(ca_key), serving.public_bytes(Encoding.PEM), _pem(key)
    )


def check(certificates: Certificates, host: str, now: datetime) -> None:
    """Raises `InvalidInput` unless a client that trusts the bundle would accept them for `host`."""
    try:
        store = verification.Store(x509.load_pem_x509_certificates(certificates.ca_bundle))
        serving, *chain = x509.load_pem_x509_certificates(certificates.certificate)
        key = serialization.load_pem_private_key(certificates.key, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InvalidInput("a certificate or the key is missing or is not PEM") from None
    if key.public_key() != serving.public_key():
        raise InvalidInput("the key does not belong to the certificate")
    if serving.not_valid_after_utc < now:
        raise InvalidInput(f"the certificate expired on {serving.not_valid_after_utc:%Y-%m-%d}")
    policy = verification.PolicyBuilder().store(store).time(now)
    try:
        policy.build_server_verifier(x509.DNSName(host)).verify(serving, chain)
    except verification.VerificationError as error:
        raise InvalidInput(f"the certificate is not valid for {host}: {error}") from None


def server_context(certificates: Certificates) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # The API server never resumes a session, so tickets would only add to each handshake.
    context.num_tickets = 0
    # `ssl` loads keys from files only. This one is encrypted with a password that is never
    # stored, so even a kill at the worst moment leaves nothing readable behind.
    password = secrets.token_hex().encode()
    key = serialization.load_pem_private_key(certificates.key, password=None)
    encryption = serialization.BestAvailableEncryption(password)
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))
        file.write(certificates.certificate)
        file.flush()
        context.load_cert_chain(file.name, password=password)
    return context


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())


def _key_usage(*, is_ca: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_ca,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
