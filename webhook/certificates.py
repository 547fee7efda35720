"""Making the webhook's CA and serving certificate, and turning them into a TLS context.

Keys are ECDSA P-256: a burst of admissions is a burst of handshakes, and RSA signs far slower.
A CA signs one certificate and its key is then thrown away, so nobody can ever sign a second.
"""

import secrets
import ssl
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from core.kube.trust import SERVICE, check_files, read_pem, verify
from core.model.errors import InvalidInput

_LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Certificates:
    """All in PEM, in the order of `FILES`. The key stays out of `repr`, and so out of logs."""

    ca_bundle: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    @property
    def expires(self) -> datetime:
        """When the certificate, or the last CA that could vouch for it, runs out."""
        last_ca = max(each.not_valid_after_utc for each in read_pem(self.ca_bundle))
        return min(last_ca, *(each.not_valid_after_utc for each in read_pem(self.certificate)))

    @property
    def renewal(self) -> datetime:
        """When a third of the lifetime is left."""
        return (
            self.expires - (self.expires - read_pem(self.certificate)[0].not_valid_before_utc) / 3
        )


def write_pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(Encoding.PEM) for each in certificates)


def issue(host: str, now: datetime) -> Certificates:
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_name = _name(f"{SERVICE}-ca-{secrets.token_hex(4)}")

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
    return Certificates(write_pem([ca]), write_pem([serving]), _pem(key))


def check(certificates: Certificates, host: str, now: datetime) -> None:
    """Raises `InvalidInput` unless a client that trusts the bundle would accept them for `host`."""
    check_files(certificates.ca_bundle, certificates.certificate, certificates.key)
    serving, *chain = read_pem(certificates.certificate)
    if certificates.expires < now:
        raise InvalidInput(f"the certificate expired on {certificates.expires:%Y-%m-%d}")
    try:
        verify(read_pem(certificates.ca_bundle), serving, chain, host, now)
        server_context(certificates)
    except (verification.VerificationError, ssl.SSLError) as error:
        raise InvalidInput(f"the certificate is not valid for {host}: {error}") from None


@lru_cache(maxsize=2)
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
        file.write(write_pem(read_pem(certificates.certificate)))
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
