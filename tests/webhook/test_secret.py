from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from core.kube.errors import ApiError
from core.kube.trust import service_host
from core.model.errors import InvalidInput
from webhook.certificates import issue
from webhook.secret import Store

OURS, THEIRS = Store("corral"), Store("corral", "theirs")


def secret(days_old=0, namespace="corral", **changed):
    made = issue(service_host(namespace), datetime.now(UTC) - timedelta(days=days_old))
    data = {"ca.crt": made.ca_bundle, "tls.crt": made.certificate, "tls.key": made.key} | changed
    return msgspec.to_builtins({"metadata": {"resourceVersion": "1"}, "data": data})


UNUSABLE = [
    (None, "does not exist"),
    (secret(days_old=400), "expired on"),
    (secret(namespace="elsewhere"), "not valid for corral-webhook.corral.svc"),
    (secret(**{"tls.key": b"x"}), "tls.key is missing or is not PEM"),
]


class OneSecret:
    """An API server for one Secret. `rival` runs between our first read and our write."""

    def __init__(self, stored=None):
        self.stored = stored
        self.rival = None

    def request(self, method, path, body=None):
        if method == "GET":
            if self.stored is None:
                raise ApiError(404, "not found")
            return self.stored
        if rival := self.rival:
            self.rival = None
            rival()
            raise ApiError(409, "conflict")
        assert (method == "POST") == (self.stored is None)
        self.stored = msgspec.to_builtins(body)
        return self.stored


@pytest.mark.parametrize("stored", [None, {"metadata": {"resourceVersion": "1"}}])
def test_the_loser_of_a_race_serves_the_winners_certificates(stored):
    api, won = OneSecret(stored), []
    api.rival = lambda: won.append(OURS.current(api))
    assert [OURS.current(api)] == won


@pytest.mark.parametrize(("stored", "cause"), UNUSABLE)
def test_our_own_secret_is_repaired_and_the_log_says_why(stored, cause, caplog):
    caplog.set_level("INFO")
    api = OneSecret(stored)
    assert OURS.current(api) == OURS.usable(api.stored)
    assert cause in caplog.text


@pytest.mark.parametrize(("stored", "cause"), UNUSABLE)
def test_an_operators_secret_is_named_and_left_as_it_is(stored, cause):
    api = OneSecret(stored)
    with pytest.raises(InvalidInput, match=f"Secret corral/theirs.*{cause}"):
        THEIRS.current(api)
    assert api.stored is stored


@pytest.mark.parametrize(
    ("store", "days_old", "renewed"), [(OURS, 240, False), (OURS, 245, True), (THEIRS, 364, False)]
)
def test_only_our_own_is_renewed_and_with_a_third_of_its_life_left(store, days_old, renewed):
    api = OneSecret(stored := secret(days_old))
    store.current(api)
    assert (api.stored is not stored) == renewed


def test_a_denied_renewal_leaves_the_working_certificate_in_use(caplog):
    def deny():
        raise ApiError(403, "forbidden")

    api = OneSecret(stored := secret(days_old=300))
    api.rival = deny
    assert OURS.current(api) == OURS.usable(stored)
    assert "cannot be renewed" in caplog.text
