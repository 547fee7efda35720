"""The aiohttp transport. Watches and writes have separate pools, so neither waits for the other."""

import asyncio
import time
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn, Self

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from core.kube.calls import CONNECT_SECONDS, Request
from core.kube.credentials import Credentials
from core.kube.errors import ApiError, KubeError, Unreachable, cause_of
from core.kube.watch import Change, Watch
from core.kube.wire.replies import api_error

Deliver = Callable[[Change], object]

_KEEP_ALIVE_SECONDS = 75  # The API server closes an idle connection after 90.
_READ_BUFFER_BYTES = 2**18
_OBJECTS_A_TURN = 100
_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)


class _Connector(aiohttp.TCPConnector):
    """Asks whether a write may start as late as it can: connecting can take seconds."""

    def __init__(self, may_write: Callable[[], bool]) -> None:
        super().__init__(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS)
        self._may_write = may_write

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(req, *args, **kwargs)
        if req.method != "GET" and not self._may_write():
            connection.release()
            raise Unreachable("the Lease was not renewed in time", sent=False)
        return connection


class Transport:
    def __init__(self, credentials: Credentials) -> None:
        self.may_write: Callable[[], bool] = lambda: True
        self._credentials = credentials
        self._watches = self._session()
        self._writes = self._session()
        self._refreshing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._watches.close()
        await self._writes.close()

    async def send(self, request: Request) -> bytes | KubeError:
        """The body of a successful reply, or what went wrong."""
        try:
            async with await self._open(self._writes, request) as reply:
                return await reply.read()
        except _NETWORK_ERRORS as error:
            return self._unreachable(error)
        except KubeError as error:
            return error

    async def sync(self, watch: Watch, deliver: Deliver) -> None:
        """Deliver the first list, or raise `KubeError`. Only a busy server gets more tries."""
        while not watch.synced:
            try:
                await self._advance(watch, deliver)
            except ApiError as error:
                await asyncio.sleep(watch.first_list_failed(error, time.monotonic()))

    async def follow(self, watch: Watch, deliver: Deliver, heard: Callable[[], None]) -> NoReturn:
        """Deliver every change for ever. `heard` follows each batch or fault."""
        while True:
            try:
                await self._advance(watch, deliver, heard)
            except KubeError as error:
                pause = watch.failed(error, time.monotonic())
                heard()
                await asyncio.sleep(pause)

    async def _advance(
        self, watch: Watch, deliver: Deliver, heard: Callable[[], None] = lambda: None
    ) -> None:
        try:
            async with await self._ask(watch, deliver) as reply:
                watch.answered(reply.content_type)
                chunk = b""
                while True:
                    for change in watch.feed(chunk):
                        deliver(change)
                    heard()
                    if not (chunk := await reply.content.readany()):
                        break
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from error
        for change in watch.ended(time.monotonic()):
            deliver(change)
        heard()

    async def _ask(self, watch: Watch, deliver: Deliver) -> aiohttp.ClientResponse:
        request = watch.request(time.monotonic())
        opening = asyncio.create_task(self._open(self._watches, request))
        try:
            while list(map(deliver, watch.unread(_OBJECTS_A_TURN))):  # noqa: ASYNC110 (no wait)
                await asyncio.sleep(0)
            async with asyncio.timeout(request.open_seconds):
                return await opening
        except BaseException:
            opening.cancel()
            opening.add_done_callback(_hang_up)
            raise

    async def _open(
        self, session: aiohttp.ClientSession, request: Request, *, retry: bool = True
    ) -> aiohttp.ClientResponse:
        credentials = self._credentials
        if credentials.is_stale:
            self._refresh()  # Tokens rotate well before they expire, so nothing waits for this.
        headers = credentials.headers
        reply = await session.request(
            request.method,
            URL(credentials.server + request.path, encoded=True),
            data=request.body,
            headers=[*headers, *request.headers.items()],
            ssl=credentials.ssl_context,
            server_hostname=credentials.server_name,
            proxy=credentials.proxy,
            timeout=_timeout(request.deadline_seconds),
            allow_redirects=False,
        )
        if reply.status < 300:
            return reply
        body = await reply.read()
        if reply.status == 401 and retry:
            if headers is credentials.headers:
                await asyncio.shield(self._refresh(was_rejected=True))
            return await self._open(session, request, retry=False)
        raise api_error(reply.status, body, reply.headers.get("Retry-After", ""))

    def _refresh(self, *, was_rejected: bool = False) -> asyncio.Task[None]:
        if self._refreshing is None or self._refreshing.done():
            refresh = asyncio.to_thread(self._credentials.refresh, was_rejected=was_rejected)
            self._refreshing = asyncio.create_task(refresh)
        return self._refreshing

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(
            f"cannot reach the API server at {self._credentials.server}: {_cause(error)}",
            sent=not isinstance(error, _NOT_CONNECTED),
        )

    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=_Connector(lambda: self.may_write()),  # noqa: PLW0108 (it is set later)
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_READ_BUFFER_BYTES,
        )


def _hang_up(opening: asyncio.Task[aiohttp.ClientResponse]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().close()


@cache
def _timeout(deadline_seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=deadline_seconds)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
        return "the connection was cut"
    return cause_of(error)
