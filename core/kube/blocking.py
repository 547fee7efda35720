"""The blocking transport, for greenlets and threads. Create it after any fork."""

import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from urllib.parse import unquote

import msgspec
import urllib3

from core.kube.calls import CONNECT_SECONDS, JSON, Request
from core.kube.credentials import Credentials
from core.kube.errors import KubeError, Unreachable, cause_of
from core.kube.replies import Reply, expect
from core.kube.watch import Change, Watch
from core.kube.wire.replies import api_error

_CONNECTIONS = 16
_CHUNK_BYTES = 2**16


class BlockingClient:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._pools: dict[ssl.SSLContext, urllib3.PoolManager] = {}

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = JSON,
        timeout_seconds: float = 5,
    ) -> Any:
        """One JSON call. It raises `ApiError` (see its `status`) or `Unreachable`."""
        encoded = None if body is None else msgspec.json.encode(body)
        return expect(
            self.send(Request(method, path, timeout_seconds, encoded, content_type)), object
        )

    def send(self, request: Request) -> Reply:
        try:
            with self._open(request) as reply:
                return reply.read()
        except KubeError as error:
            return error

    def follow(
        self,
        watch: Watch,
        deliver: Callable[[Change], object],
        listed: Callable[[], None] = lambda: None,
    ) -> NoReturn:
        """Deliver every change for ever, through any fault. `listed` follows the first list."""
        while True:
            try:
                if not watch.synced:
                    self.sync(watch, deliver)
                    listed()
                for change in self._advance(watch):
                    deliver(change)
            except KubeError as error:
                time.sleep(watch.failed(error, time.monotonic()))

    def sync(self, watch: Watch, deliver: Callable[[Change], object]) -> None:
        """Deliver the first list and return, or raise `KubeError`. `follow` can carry on."""
        while not watch.synced:
            for change in self._advance(watch):
                deliver(change)

    def _advance(self, watch: Watch) -> Iterator[Change]:
        with self._open(watch.request(time.monotonic())) as reply:
            watch.answered(reply.headers.get("Content-Type", ""))
            yield from watch.feed(b"")
            while chunk := reply.read1(_CHUNK_BYTES):
                yield from watch.feed(chunk)
        yield from watch.ended(time.monotonic())

    @contextmanager
    def _open(self, request: Request) -> Iterator[urllib3.BaseHTTPResponse]:
        if self._credentials.is_stale:
            self._credentials.refresh()
        try:
            reply = self._send(request)
            if reply.status == 401:
                reply.drain_conn()
                self._credentials.refresh(was_rejected=True)
                reply = self._send(request)
            try:
                if reply.status >= 300:
                    retry_after = reply.headers.get("Retry-After", "")
                    raise api_error(reply.status, reply.read(), retry_after)
                yield reply
            finally:
                # A reply that was read to its end has already given its connection back.
                reply.close()
                reply.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(
                f"cannot reach the API server at {self._credentials.server}: {cause_of(error)}",
                # A connection that was refused is one of these too.
                sent=not isinstance(error, urllib3.exceptions.ConnectTimeoutError),
            ) from error

    def _send(self, request: Request) -> urllib3.BaseHTTPResponse:
        deadline, headers = request.deadline_seconds, urllib3.HTTPHeaderDict(request.headers)
        for name, value in self._credentials.headers:
            # It is sent as Latin-1, and the API server reads UTF-8.
            headers.add(name, value.encode().decode("latin-1"))
        return self._pool().request(
            request.method,
            self._credentials.server + request.path,
            body=request.body,
            headers=headers,
            timeout=urllib3.Timeout(connect=min(deadline, CONNECT_SECONDS), read=deadline),
            retries=False,
            redirect=False,
            preload_content=False,
        )

    def _pool(self) -> urllib3.PoolManager:
        """The pool for today's certificates."""
        credentials = self._credentials
        context = credentials.ssl_context
        if context not in self._pools:
            options: dict[str, Any] = {
                "maxsize": _CONNECTIONS,
                "ssl_context": context,
                "cert_reqs": context.verify_mode,
                "server_hostname": credentials.server_name,
            }
            proxy = credentials.proxy
            self._pools = {
                context: urllib3.ProxyManager(proxy, proxy_headers=_login(proxy), **options)
                if proxy
                else urllib3.PoolManager(**options)
            }
        return self._pools[context]


def _login(proxy: str) -> dict[str, str]:
    """Unlike kubectl and aiohttp, urllib3 overlooks a password in the proxy's URL."""
    login = urllib3.util.parse_url(proxy).auth
    return urllib3.make_headers(proxy_basic_auth=login and unquote(login))
