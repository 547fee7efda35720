import ssl
import tempfile
from contextlib import suppress
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from core.kube.trust import read_pem, service_host
from core.model.errors import InvalidInput
from webhook.certificates import Certificates, check, issue, server_context, write_pem

NOW = datetime.now(UTC)
HOST = service_host("n" * 63)
OURS, OTHERS = issue(HOST, NOW), issue(HOST, NOW)


def test_a_strict_client_that_trusts_the_bundle_accepts_the_server():
    trust = ssl.create_default_context(cadata=OURS.ca_bundle.decode())
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trust.wrap_bio(down, up, server_hostname=HOST)
    server = server_context(OURS).wrap_bio(up, down, server_side=True)
    for side in (client, server) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    assert client.getpeercert()["subjectAltName"] == (("DNS", HOST),)


def test_keys_are_neither_printed_nor_left_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    server_context(OURS)
    assert list(tmp_path.iterdir()) == []
    assert "PRIVATE" not in repr(OURS)


@pytest.mark.parametrize(
    ("certificates", "cause"),
    [
        (replace(OURS, key=b""), "tls.key is missing or is not PEM"),
        (replace(OURS, ca_bundle=b""), "ca.crt is missing"),
        (replace(OURS, certificate=OURS.key), "tls.crt is missing"),
        (replace(OURS, key=OTHERS.key), "does not belong"),
        (replace(OURS, ca_bundle=OTHERS.ca_bundle), "not valid for"),
        (issue(service_host("elsewhere"), NOW), "not valid for"),
        (issue(HOST, NOW - timedelta(days=4000)), "expired on"),
    ],
)
def test_unusable_certificates_name_their_fault(certificates, cause):
    with pytest.raises(InvalidInput, match=cause):
        check(certificates, HOST, NOW)


def test_a_replica_whose_clock_lags_accepts_new_certificates_from_a_bundle_of_several():
    both = replace(OURS, ca_bundle=issue(HOST, NOW - timedelta(days=1)).ca_bundle + OURS.ca_bundle)
    assert check(both, HOST, NOW - timedelta(minutes=10)) is None


def self_signed(key, is_ca):
    """As cert-manager's self-signed issuer or `openssl req -x509` makes it: its own CA."""
    name = x509.Name.from_rfc4514_string("O=corral")
    builder = x509.CertificateBuilder(
        name,
        name,
        key.public_key(),
        1,
        NOW - timedelta(days=1),
        NOW + timedelta(days=90),
    ).add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
    builder = builder.add_extension(x509.BasicConstraints(is_ca, None), critical=True)
    pem = write_pem([builder.sign(key, hashes.SHA256())])
    form = (Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return Certificates(pem, pem, key.private_bytes(*form))


@pytest.mark.parametrize("is_ca", [False, True])
def test_an_operators_self_signed_certificate_is_accepted(is_ca):
    theirs = self_signed(rsa.generate_private_key(65537, 2048), is_ca)
    check(theirs, HOST, NOW)
    assert theirs.expires.date() == (NOW + timedelta(days=90)).date()
    with pytest.raises(InvalidInput, match="not valid for"):
        check(theirs, "another.host", NOW)


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem: pem.replace(b"\n", b"\r\n"),
        lambda pem: b"\xef\xbb\xbf" + pem,
        lambda pem: b"subject=a comment\n\n" + pem.strip(),
    ],
    ids=["CRLF", "byte-order mark", "comment"],
)
def test_files_as_editors_save_them_give_the_same_bundle(saved):
    theirs = Certificates(*map(saved, astuple(OURS)))
    check(theirs, HOST, NOW)
    assert write_pem(read_pem(theirs.ca_bundle)) == OURS.ca_bundle
