import msgspec
import pytest

from core.kube.errors import ApiError
from core.model.errors import InvalidInput
from webhook.secret import shared_certificates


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
    api.rival = lambda: won.append(shared_certificates(api, "corral"))
    assert [shared_certificates(api, "corral")] == won


def test_a_damaged_secret_is_named_and_left_as_it_is():
    stored = {"metadata": {"name": "certs", "namespace": "corral"}, "data": {"tls.key": "eA=="}}
    api = OneSecret(stored)
    with pytest.raises(InvalidInput, match=r"Secret corral/certs: .*delete it"):
        shared_certificates(api, "corral")
    assert api.stored is stored
