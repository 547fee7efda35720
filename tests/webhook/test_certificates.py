import ssl
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from core.model.errors import InvalidInput
from webhook.certificates import check, issue, server_context, service_host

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
        (replace(OURS, key=b""), "missing or is not PEM"),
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
