"""Credentials, and the promises that both transports keep."""

import asyncio
import base64
import json
import socket
import time
from types import SimpleNamespace

import pytest

from core.kube import credentials as credentials_module
from core.kube.blocking import BlockingClient
from core.kube.calls import Request
from core.kube.credentials import Credentials
from core.kube.errors import ApiError, BadCredentials, KubeError, Unreachable, may_have_landed
from core.kube.transport import Transport
from core.kube.watch import Watch
from core.model.events import Observed
from core.model.nodes import Node
from core.sandbox.processes import free_port
from tests.builders import node
from tests.kube.stand_in import kubeconfig, listing, serving


def blocking_get(credentials, seconds=30):
    return BlockingClient(credentials).request("GET", "/", timeout_seconds=seconds)


def async_get(credentials, seconds=30):
    async def get():
        async with Transport(credentials) as transport:
            return await transport.send(Request("GET", "/", seconds))

    if isinstance(reply := asyncio.run(get()), KubeError):
        raise reply
    return json.loads(reply)


both = pytest.mark.parametrize("get", [blocking_get, async_get])


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Refreshes are waited for, however busy the machine is."""
    for name in ("_REFRESH_SECONDS", "_REJECTED_SECONDS"):
        monkeypatch.setattr(credentials_module, name, 60)


def echo_token(request):
    token = request.headers["Authorization"].split()[1]
    return (401 if token == "expired" else 200), token.join('""').encode()


@both
def test_the_token_is_read_again_after_a_401(get, tmp_path):
    (token := tmp_path / "token").write_text("expired")
    with serving(echo_token) as url:
        credentials = Credentials(kubeconfig(tmp_path, url, tokenFile="token"))
        with pytest.raises(ApiError, match="401"):
            get(credentials)
        token.write_text("new\r\n")
        assert get(credentials) == "new"


@both
def test_the_token_is_read_again_after_a_minute(get, tmp_path, monkeypatch):
    (token := tmp_path / "token").write_text("old")
    with serving(echo_token) as url:
        credentials = Credentials(kubeconfig(tmp_path, url, tokenFile="token"))
        token.write_text("new")
        assert get(credentials) == "old"
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 60)
        monkeypatch.setattr(credentials_module, "time", later)
        get(credentials)
        assert get(credentials) == "new"


@both
def test_a_silent_server_meets_the_deadline_and_leaves_the_outcome_unknown(get, tmp_path):
    with serving(lambda _: None) as url, pytest.raises(Unreachable, match=url) as caught:
        get(Credentials(kubeconfig(tmp_path, url)), seconds=0.1)
    assert may_have_landed(caught.value)


@both
def test_a_request_that_found_no_server_is_known_not_to_have_landed(get, tmp_path):
    with pytest.raises(Unreachable, match="Connection refused") as caught:
        get(Credentials(kubeconfig(tmp_path, f"http://127.0.0.1:{free_port()}")))
    assert not may_have_landed(caught.value)


@both
def test_a_proxy_gets_the_password_in_its_url(get, tmp_path):
    with serving(lambda request: (200, [request.headers["Proxy-Authorization"]])) as url:
        credentials = Credentials(kubeconfig(tmp_path, url))
        credentials.proxy = url.replace("//", "//ann:p%40ss@")
        assert get(credentials) == [f"Basic {base64.b64encode(b'ann:p@ss').decode()}"]


def test_the_blocking_loop_follows_a_watch_through_a_relist(tmp_path):
    gone = b'{"type": "ERROR", "object": {"code": 410}}\n'
    replies, changes = iter([listing(node("a")), gone, listing()]), []

    def deliver(change):
        changes.append(type(change).__name__)
        if len(changes) == 3:
            raise InterruptedError

    with serving(lambda _: (200, next(replies))) as url, pytest.raises(InterruptedError):
        BlockingClient(Credentials(kubeconfig(tmp_path, url))).follow(
            Watch(Node), deliver, lambda: changes.append("listed")
        )
    assert changes == ["Observed", "listed", "Deleted"]


@pytest.mark.parametrize("fault", ["expiry", "cancellation"])
def test_a_list_that_starts_over_in_mid_page_leaves_what_the_server_holds(fault, tmp_path):
    def page(uid, names, more=""):
        items = [{"metadata": {"name": name, "uid": uid}} for name in names]
        return 200, {"metadata": {"resourceVersion": "1", "continue": more}, "items": items}

    firsts = iter([page("old", map(str, range(450)), "stale"), page("new", ["1", "449"], "fresh")])
    watch, held = Watch(Node), {}

    def respond(request):
        if "continue=stale" in request.path:
            return (410, {"message": "expired"}) if fault == "expiry" else None
        return page("new", ["last"]) if "continue=" in request.path else next(firsts)

    def deliver(change):
        meta = change.object.metadata
        if isinstance(change, Observed):
            assert held.setdefault(meta.name, meta.uid) == meta.uid
        else:
            assert held.pop(meta.name) == meta.uid

    async def sync(url):
        async with Transport(Credentials(kubeconfig(tmp_path, url))) as transport:
            if fault == "cancellation":
                abandoned = asyncio.create_task(transport.sync(watch, deliver))
                while not held:  # noqa: ASYNC110 (it must come between two turns)
                    await asyncio.sleep(0)
                assert len(held) < 450
                watch.catch_up()
                abandoned.cancel()
            await transport.sync(watch, deliver)

    with serving(respond) as url:
        asyncio.run(sync(url))
    assert held == dict.fromkeys(["1", "449", "last"], "new")


def test_a_failed_refresh_keeps_the_old_token(tmp_path):
    credentials = Credentials(path := kubeconfig(tmp_path, "http://127.0.0.1:1"))
    path.unlink()
    credentials.refresh()
    assert dict(credentials.headers)["Authorization"] == "Bearer secret"


def test_a_switch_to_another_cluster_never_sends_its_token_to_this_one(tmp_path):
    credentials = Credentials(kubeconfig(tmp_path, "http://127.0.0.1:1"))
    kubeconfig(tmp_path, "http://127.0.0.1:2", token="other")
    credentials.refresh()
    assert dict(credentials.headers)["Authorization"] == "Bearer secret"


def test_a_kubeconfig_saved_on_windows_reads_the_same(tmp_path):
    path = kubeconfig(tmp_path, "http://127.0.0.1:1/")
    path.write_text("\ufeff" + path.read_text(), newline="\r\n")
    assert Credentials(path).server == "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("users:\n  token: secret: x", "line 2 is not valid YAML"),
        ("just words", "clusters, contexts and users"),
        ("clusters: []", "current-context"),
    ],
)
def test_a_broken_kubeconfig_is_named_with_the_cause_and_never_quoted(tmp_path, text, cause):
    (path := tmp_path / "config").write_text(text)
    with pytest.raises(BadCredentials, match=cause) as caught:
        Credentials(path)
    assert str(path) in str(caught.value)
    assert "secret" not in str(caught.value)


def test_a_write_is_not_sent_once_it_is_no_longer_allowed_but_a_read_is(tmp_path):
    heard = []

    async def send_both(url):
        async with Transport(Credentials(kubeconfig(tmp_path, url))) as transport:
            transport.may_write = lambda: False
            return [await transport.send(Request(method, "/", 5)) for method in ("PUT", "GET")]

    with serving(lambda request: heard.append(request.command) or (200, b"ok")) as url:
        write, read = asyncio.run(send_both(url))
    assert (write.sent, read, heard) == (False, b"ok", ["GET"])


@both
def test_a_server_may_be_behind_a_path(get, tmp_path):
    with serving(lambda request: (200, [request.path])) as url:
        assert get(Credentials(kubeconfig(tmp_path, f"{url}/clusters/a"))) == ["/clusters/a/"]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n7", 7),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n4\r\n1\r\n2\r\n0\r\n\r\n", 42),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n7", Unreachable),
        (b"SSH-2.0-server\r\n\r\n", Unreachable),
        (b"", Unreachable),
    ],
)
def test_any_answer_is_a_body_or_our_own_error(said, expected, tmp_path):
    def respond(request):
        request.wfile.write(said)
        request.connection.shutdown(socket.SHUT_WR)

    with serving(respond) as url:
        try:
            answer = async_get(Credentials(kubeconfig(tmp_path, url)))
        except KubeError as error:
            answer = type(error)
    assert answer == expected
