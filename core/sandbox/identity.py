"""The keys, tokens and kubeconfig files of one sandbox, all inside its private folder."""

import json
import secrets
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from core.sandbox.processes import LOOPBACK

ADMIN = "sandbox-admin"
KUBELETS = "sandbox-kubelets"
CONTROLLER_MANAGER = "system:kube-controller-manager"
KUBE_SCHEDULER = "system:kube-scheduler"

# The last two get their rights from the API server's built-in roles.
_GROUPS = {
    ADMIN: "system:masters",
    KUBELETS: "system:masters",
    CONTROLLER_MANAGER: "sandbox:control-plane",
    KUBE_SCHEDULER: "sandbox:control-plane",
}


class Identity:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Self-signed, so clients trust this one certificate as their CA.
        self.certificate = folder / "apiserver.crt"
        self.serving_key = folder / "apiserver.key"
        self.signing_key = folder / "service-accounts.key"
        self.token_file = folder / "tokens.csv"
        self.tokens = {user: secrets.token_hex(24) for user in _GROUPS}

        self.certificate.write_bytes(_self_signed(_new_key(self.serving_key)))
        _new_key(self.signing_key)
        self.token_file.write_text(
            "".join(
                f"{self.tokens[user]},{user},{user},{group}\n" for user, group in _GROUPS.items()
            )
        )

    def kubeconfig(self, server: str, token: str) -> Path:
        """Write a new kubeconfig file."""
        name = "corral-sandbox"
        cluster = {"server": server, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        path = self._folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return key


def _self_signed(key: ec.EllipticCurvePrivateKey) -> bytes:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "corral-sandbox")])
    hosts = [x509.IPAddress(ip_address(LOOPBACK)), x509.DNSName("localhost")]
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
