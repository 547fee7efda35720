import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from core.server.web import access
from tests.server.served import P

NODES = P + "/nodes"
OUTSIDE = {"peer": "192.0.2.1", "local": "192.0.2.2"}


def status(path, *, listen="0.0.0.0", peer="127.0.0.1", local="127.0.0.1", **headers):
    """No socket is opened: the addresses are only what the request claims to have come by."""
    ends = {"peername": (peer, 1), "sockname": (local, 9080)}
    headers = {key.replace("_", "-"): value for key, value in headers.items()}
    request = make_mocked_request(
        "GET",
        path,
        {"host": "localhost:9080"} | headers,
        transport=SimpleNamespace(get_extra_info=ends.get),
    )

    async def handler(_):
        return 200

    try:
        return asyncio.run(access.guard(listen, None)(request, handler))
    except web.HTTPError as error:
        return error.status


def test_off_loopback_only_probes_and_metrics_answer_without_a_token():
    for path in ("/healthz", "/readyz", "/metrics", "/ws/v1/metrics"):
        assert status(path, **OUTSIDE, host="192.0.2.2:9080") == 200
    for path in (NODES, "/", "/dashboard/overview", "/debug/fullstatedump"):
        assert status(path, **OUTSIDE) == 401


def test_an_outsider_relayed_over_loopback_is_still_an_outsider():
    assert status(NODES, peer="127.0.0.6", local="192.0.2.2") == 401
    assert status(NODES, x_forwarded_for="127.0.0.1, 192.0.2.1") == 401
    assert status(NODES, x_forwarded_for="::1") == 200


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "127.0.0.1:9080", "[::1]:9080"])
def test_loopback_answers_to_its_own_names(host):
    assert status(NODES, host=host) == status(NODES, host=host, origin=f"http://{host}") == 200


@pytest.mark.parametrize("host", ["", "example.test", "localhost.example.test", "a@localhost", "["])
def test_loopback_answers_to_no_other_name(host):
    assert status(NODES, host=host) == status("/metrics", listen="127.0.0.1", host=host) == 403


@pytest.mark.parametrize("origin", ["http://example.test", "http://localhost:3000", "null"])
def test_no_other_origin_may_ask(origin):
    assert status(NODES, origin=origin) == 403


@pytest.fixture
def reviews(served):
    """A token is its owner's name. Kubernetes knows `ann` and `bob`, and authorises `ann`."""
    asked = []

    def review(request):
        asked.append(spec := json.loads(request.body)["spec"])
        if "token" in spec:
            owner = {"username": spec["token"], "groups": ["staff"]}
            verdict = {"authenticated": spec["token"] in ("ann", "bob"), "user": owner}
        else:
            verdict = {"allowed": (spec["user"], spec["groups"]) == ("ann", ["staff"])}
        return json.dumps({"status": verdict}).encode()

    served.review = review
    return asked


def with_token(served, token):
    headers = {"Host": "corral-scheduler", "Authorization": f"Bearer {token}"}
    return served.request(NODES, headers=headers).status


def test_a_verdict_on_a_token_is_remembered_for_a_while(served, reviews, monkeypatch):
    for _ in range(3):
        assert [with_token(served, name) for name in ("ann", "bob", "eve")] == [200, 403, 401]
    assert len(reviews) == 5
    monkeypatch.setattr(access, "REMEMBERED_SECONDS", 0)
    assert (with_token(served, "ann"), len(reviews)) == (200, 7)


def test_a_token_that_could_not_be_reviewed_is_refused_and_then_reviewed_again(served, request):
    assert with_token(served, "ann") == 503
    request.getfixturevalue("reviews")
    assert with_token(served, "ann") == 200


def test_many_new_tokens_are_turned_away_while_known_ones_pass(served, reviews, monkeypatch):
    monkeypatch.setattr(access, "time", SimpleNamespace(monotonic=lambda: 5.0))
    assert with_token(served, "ann") == 200
    assert [with_token(served, n) for n in range(25)] == [401] * 19 + [429] * 6
    assert with_token(served, "ann") == 200
    monkeypatch.setattr(access, "REMEMBERED_SECONDS", 0)
    assert [with_token(served, token) for token in ("ann", 0)] == [200, 429]
